"""The command line. Heavy libraries load only inside a command, so that `--help` is instant."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TextIO

from xlogic import __version__
from xlogic.cli import audit, check, demo, fairness, queries, rules, schema, summary, verify
from xlogic.cli.outcomes import UNDECIDED
from xlogic.errors import Disagreement, XlogicError

BAD_INPUT, INTERRUPTED = 2, 130


class Output:
    """A stream whose reader, such as `head`, may leave. Files are still written, and the exit status stays true."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(text)


def command_line() -> ArgumentParser:
    parser = ArgumentParser(prog="xlogic", description="Proved explanations of a classifier's decisions.")
    parser.add_argument("--version", action="version", version=f"xlogic {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for module in demo, queries, summary, audit, verify, fairness, rules, check, schema:
        module.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command_line()
    args = parser.parse_args(arguments)
    if args.command is None:
        parser.exit(BAD_INPUT, parser.format_help())
    with redirect_stdout(Output(sys.stdout)), redirect_stderr(Output(sys.stderr)):
        try:
            return int(args.run(args))
        except (XlogicError, OSError) as error:
            print(f"xlogic: error: {error}", file=sys.stderr)
            return UNDECIDED if isinstance(error, Disagreement) else BAD_INPUT
        except KeyboardInterrupt:
            print("xlogic: interrupted", file=sys.stderr)
            return INTERRUPTED

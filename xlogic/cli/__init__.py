"""The command line. Heavy libraries load only inside a command, so that `--help` is instant."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stdout
from traceback import format_tb

from xlogic import __version__
from xlogic.cli import audit, check, demo, fairness, notices, queries, rules, schema, summary, verify, whole
from xlogic.cli.options import Parser
from xlogic.cli.outcomes import UNDECIDED
from xlogic.cli.plugins import import_plugin
from xlogic.cli.streams import Output, each_level_once, reserved_stdout
from xlogic.errors import Disagreement, XlogicError
from xlogic.passwords import redacted

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 2, 4, 130


def command_line() -> ArgumentParser:
    parser = Parser(prog="xlogic", description="Proved explanations of a classifier's decisions.")
    parser.add_argument("--version", action="version", version=f"xlogic {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for module in demo, queries, notices, summary, audit, verify, fairness, whole, rules, check, schema:
        module.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A command prints its answer to `args.stdout`."""
    parser = command_line()
    args = parser.parse_args(arguments)
    if args.command is None:
        parser.exit(BAD_INPUT, parser.format_help())
    try:
        with (
            reserved_stdout(restore=arguments is not None) as args.stdout,
            each_level_once(),
            # The checker also runs by itself, so it prints to `sys.stdout`.
            redirect_stdout(args.stdout if args.command == "check" else sys.stdout),
        ):
            for plugin in getattr(args, "plugin", None) or ():
                import_plugin(plugin)
            return int(args.run(args))
    except (XlogicError, OSError) as error:
        return _failed(UNDECIDED if isinstance(error, Disagreement) else BAD_INPUT, f"error: {error}")
    except KeyboardInterrupt:
        return _failed(INTERRUPTED, "interrupted")
    except BaseException as error:  # Python would exit with 1, which means refuted. So might a library's own exit.
        frames = "".join(format_tb(error.__traceback__)).rstrip()
        return _failed(INTERNAL_ERROR, f"internal error, so there is no answer: {error!r}\n{frames}")


def _failed(status: int, message: str) -> int:
    print(f"xlogic: {redacted(message)}", file=Output(sys.stderr))
    return status

"""The command line. Heavy libraries load only inside a command, so that `--help` is instant."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from xlogic.cli import check, demo, fairness, queries, schema, summary, verify
from xlogic.errors import XlogicError

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="xlogic", description="Proved explanations of a classifier's decisions.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in demo, queries, schema, summary, verify, fairness, check:
        module.register(commands)
    args = parser.parse_args(arguments)
    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (XlogicError, OSError) as error:
        print(f"xlogic: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("xlogic: interrupted", file=sys.stderr)
        return INTERRUPTED

"""`xlogic check`: confirm certificates, with no solver and no search."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from xlogic.proofs import checker  # It needs only the standard library.


def register(commands: Any) -> None:
    parser = commands.add_parser("check", help="confirm certificates, and say what they prove")
    parser.set_defaults(run=_check)
    checker.add_arguments(parser)
    parser.add_argument("--model", type=Path, help="also confirm that they are about this model")
    parser.add_argument("--trust-pickle", action="store_true", help="load a pickle, which runs its code")


def _check(args: Namespace) -> int:
    if args.model is None:
        return checker.main(args.certificates, seconds=args.time_limit)
    from xlogic.files.models import load_model
    from xlogic.proofs.identity import confirm

    return checker.main(args.certificates, partial(confirm, load_model(args.model, args.trust_pickle)), args.time_limit)

"""`xlogic check`: confirm certificates, with no solver and no search."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any


def register(commands: Any) -> None:
    parser = commands.add_parser("check", help="confirm certificates, and say what they prove")
    parser.set_defaults(run=_check)
    parser.add_argument("certificates", nargs="+", metavar="CERTIFICATE")
    parser.add_argument("--model", type=Path, help="also confirm that they are about this model")
    parser.add_argument("--trust-pickle", action="store_true", help="load a pickle, which runs its code")


def _check(args: Namespace) -> int:
    from xlogic.proofs import checker

    if args.model is None:
        return checker.main(args.certificates)
    from xlogic.files.models import load_model
    from xlogic.proofs.identity import confirm

    return checker.main(args.certificates, partial(confirm, load_model(args.model, args.trust_pickle)))

"""`xlogic check`: check certificates, with no solver."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.options import PLUGIN, TRUST_PICKLE, add_command
from xlogic.errors import XlogicError
from xlogic.proofs import checker  # It needs only the standard library.
from xlogic.proofs.searching import SearchingJudge


def register(commands: Any) -> None:
    parser = add_command(commands, "check CERTIFICATE...", "check certificates, and say what they prove", _check)
    checker.add_arguments(parser)
    parser.add_argument("--model", type=Path, help="also hold them against this model, and replay their rows on it")
    parser.add_argument("--other", type=Path, help="with --model, the second model of a comparison")
    parser.add_argument("--trust-pickle", **TRUST_PICKLE)
    parser.add_argument("--plugin", **PLUGIN)


def _check(args: Namespace) -> int:
    if args.other and not args.model:
        raise XlogicError("--other needs --model")
    if args.model is None:
        return checker.main(args.certificates, SearchingJudge(), args.time_limit)
    from xlogic.files.models import load_model
    from xlogic.proofs.confirming import ModelJudge

    models = [load_model(path, args.trust_pickle) for path in (args.model, args.other) if path]
    return checker.main(args.certificates, ModelJudge(*models), args.time_limit)

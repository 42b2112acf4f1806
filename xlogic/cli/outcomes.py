"""What a command leaves behind besides its text: an exit status, and perhaps a certificate."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from xlogic.errors import QueryError

REFUTED, UNDECIDED = 1, 3
FORMS = {"certificate": ".json", "smtlib": ".smt2"}  # Each key names an option and an answer's method.


def exit_status(outcomes: Iterable[bool | None]) -> int:
    seen = set(outcomes)
    return REFUTED if False in seen else UNDECIDED if None in seen else 0


def add_proof_arguments(parser: Any) -> None:
    parser.add_argument("--certificate", type=Path, metavar="FILE", help="also save a certificate, for xlogic check")
    parser.add_argument("--smtlib", type=Path, metavar="FILE", help="also save what it claims, for an SMT solver")


def show(args: Namespace, answer: Any) -> None:
    """Print an answer as JSON if that is asked for, and otherwise as text."""
    print(json.dumps(answer.to_dict()) if args.json else answer, file=args.stdout)


def save_proofs(args: Namespace, answer: Any, time_limit: float) -> None:
    for form in FORMS:
        if path := getattr(args, form):
            certify(answer, path, time_limit, form)


def certify(answer: Any, path: Path, time_limit: float, form: str) -> None:
    """Writing a proof takes longer than solving did, so it gets three times the limit, and at least a minute."""
    try:
        getattr(answer, form)(path, max(60.0, 3 * time_limit))
    except QueryError as error:
        if not hasattr(answer, "holds"):
            raise
        # A verdict that cannot be certified still stands, so the exit status does not change.
        print(f"xlogic: {path}: {error}", file=sys.stderr)

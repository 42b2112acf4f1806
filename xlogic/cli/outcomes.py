"""What a command leaves behind besides its text: an exit status, and perhaps a certificate."""

import sys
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


def certify(answer: Any, path: Path | None, time_limit: float, form: str = "certificate") -> None:
    """Writing a proof takes longer than solving did, so it gets three times the limit, and at least a minute."""
    if path:
        getattr(answer, form)(path, max(60.0, 3 * time_limit))


def certify_verdict(verdict: Any, path: Path | None, time_limit: float, form: str) -> None:
    """A verdict that cannot be certified still stands, so that is reported without changing the exit status."""
    try:
        certify(verdict, path, time_limit, form)
    except QueryError as error:
        print(f"xlogic: {path}: {error}", file=sys.stderr)

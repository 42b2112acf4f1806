"""What a command leaves behind besides its text: an exit status, and perhaps a certificate."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

REFUTED, UNDECIDED = 1, 3


def exit_status(outcomes: Iterable[bool | None]) -> int:
    seen = set(outcomes)
    return REFUTED if False in seen else UNDECIDED if None in seen else 0


def certify(answer: Any, path: Path, time_limit: float) -> None:
    """Proving again takes longer than solving did."""
    answer.certificate(path, max(60.0, 3 * time_limit))

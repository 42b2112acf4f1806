"""Which of a model's levels or classes a person means by a value."""

import unicodedata
from collections.abc import Sequence
from typing import Any


def spelt(value: Any, known: Sequence[Any]) -> Any:
    """The known level or class that a value is, or that it spells, as "1.0" does 1. Else the value itself."""
    matches = [one for one in known if one == value] or [one for one in known if str(one) == str(value)]
    matches = matches or [one for one in known if _loosely(one) == _loosely(value)]
    return matches[0] if len(matches) == 1 else value


def _loosely(value: Any) -> str:
    """Without what a spreadsheet, an editor or a typist changes."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).removesuffix(".0")

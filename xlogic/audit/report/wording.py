"""What the findings and the page say alike."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from xlogic.render.values import counted

TONES = "bad", "doubt", "plain", "good"  # The worst comes first.


class Finding(NamedTuple):
    """One conclusion of an audit: a headline, and the sentences that support it."""

    topic: str
    tone: str  # One of TONES.
    headline: str
    details: list[str]


def percent(share: float) -> str:
    """A share as a percentage, which is never rounded to 0% or 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def decisions(count: int) -> str:
    return counted(count, "decision")


def span(line: Any, measure: str = "responsibility") -> str:
    """A score, or its bounds where time ran out."""
    written = percent if measure == "necessary" else "{:.2f}".format
    return " to ".join(dict.fromkeys(written(getattr(line, name)) for name in (measure, f"{measure}_upper")))


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last

"""What a reason requires of one feature."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from xlogic.model.features import is_missing
from xlogic.results.base import shown

# What would read as several levels, or as a condition's own words.
_AMBIGUOUS = re.compile(r'[,;"]| (and|n?or) |^(not |anywhere |missing$|\s|$)|\s$')


def quoted(level: Any) -> str:
    """A level in a condition, in quotes if it needs them."""
    is_ambiguous = isinstance(level, str) and _AMBIGUOUS.search(level)
    return json.dumps(level, ensure_ascii=False) if is_ambiguous else shown(level)


@dataclass(frozen=True)
class Condition:
    """The feature is one of `levels`, or lies between `low` and `high`, or, if `missing`, is missing."""

    feature: str
    value: Any  # In the row itself.
    levels: tuple[Any, ...] | None = None  # None for a range.
    low: float | None = None  # Inclusive, like `high`. None is unbounded.
    high: float | None = None
    missing: bool = False
    text: str = ""

    @classmethod
    def exactly(cls, feature: str, value: Any) -> "Condition":
        if is_missing(value):
            return cls(feature, value, (), missing=True, text=f"{feature} is missing")
        return cls(feature, value, (value,), text=f"{feature} = {quoted(value)}")

    def holds(self, value: Any) -> bool:
        if is_missing(value):  # Encoders count None as a level.
            return self.missing or (value is None and None in (self.levels or ()))
        if self.levels is not None:
            return value in self.levels
        return bool((self.low is None or self.low <= value) and (self.high is None or value <= self.high))

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

"""What a reason requires of one feature."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from xlogic.model.features import is_missing
from xlogic.render.values import shown

# A level is quoted if it would read as several levels, or as a condition's own words.
_AMBIGUOUS = re.compile(r'[,;"]| (and|n?or) |^(not |anywhere |missing$|\s|$)|\s$')


def quoted(level: Any) -> str:
    """A level in a condition, in quotes if it needs them."""
    is_ambiguous = isinstance(level, str) and _AMBIGUOUS.search(level)
    return json.dumps(level, ensure_ascii=False) if is_ambiguous else shown(level)


@dataclass(frozen=True)
class Condition:
    """What a reason or a rule requires of one feature.

    Attributes:
        feature: The feature's name.
        value: Its value in the explained row.
        levels: The values that are allowed, or None for a range.
        low: The least value of the range. None if it is unbounded below.
        high: The greatest value of the range. None if it is unbounded above.
        missing: Whether a missing value is allowed too.
        text: The condition in words, with its bounds rounded inwards. `str` gives the same.
    """

    feature: str
    value: Any
    levels: tuple[Any, ...] | None = None
    low: float | None = None
    high: float | None = None
    missing: bool = False
    text: str = ""

    @classmethod
    def exactly(cls, feature: str, value: Any) -> "Condition":
        """The condition that a `feature` has just this `value`."""
        if is_missing(value):
            return cls(feature, value, (), missing=True, text=f"{feature} is missing")
        return cls(feature, value, (value,), text=f"{feature} = {quoted(value)}")

    def holds(self, value: Any) -> bool:
        """Whether a `value` meets the condition."""
        if is_missing(value):  # Encoders count None as a level.
            return self.missing or (value is None and None in (self.levels or ()))
        if self.levels is not None:
            return value in self.levels
        return bool((self.low is None or self.low <= value) and (self.high is None or value <= self.high))

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name."""
        return asdict(self)

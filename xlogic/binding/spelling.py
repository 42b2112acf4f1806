"""Which of a model's levels or classes a person means by a value."""

from collections.abc import Sequence
from typing import Any

from xlogic.spelling import Spellings, as_retyped


def spelt(value: Any, known: Sequence[Any]) -> Any:
    """The known level or class that a value is, or that it spells, as "1.0" does 1. Else the value itself."""
    matches = [one for one in known if one == value]
    matches = matches or [known[k] for k in Spellings(map(str, known), (str, as_retyped)).find(str(value))]
    return matches[0] if len(matches) == 1 else value

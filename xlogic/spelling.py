"""Tell which known name or level a text spells."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_MISSING = {"", "?", "#n/a", "<na>", "n/a", "na", "nan", "nat", "none", "null", "\\n"}
_LETTER = r"[^\W\d_]"
_INVISIBLE = re.compile(r"[\u0300-\u036f\u00ad\u200b-\u200f\ufeff]")  # Accents, and marks of no width.
# What sets words apart goes. Signs stay, and so does what sets digits apart: A- is not A, nor 1-2 twelve.
_JOINTS = re.compile(rf"(?<={_LETTER})[-./']+(?={_LETTER})|(?<={_LETTER})\.$|(?<!\d) | (?!\d)")
_TYPOGRAPHY = str.maketrans("_\u2010\u2013\u2014\u2212\u2018\u2019\u201c\u201d", " ----''\"\"")


def tidy(text: str) -> str:
    """The text in plain characters, with single spaces inside and none around."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def is_missing(text: str) -> bool:
    return tidy(text).casefold() in _MISSING


def caseless(text: str) -> str:
    return tidy(text).casefold()


def _bare(text: str) -> str:
    unaccented = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text))
    words = caseless(unaccented.translate(_TYPOGRAPHY)).strip("'\"")
    return _JOINTS.sub("", _JOINTS.sub("", words)) or text.strip()


def unjoined(text: str) -> str:
    """For an identifier, in which no separator has a meaning: `x.1` is `X_1`."""
    return re.sub(r"[ _.\-]", "", caseless(text))


def as_retyped(text: str) -> str:
    """For a value from Python, where only case, spacing and type may differ: `1.0` is `1`."""
    return caseless(text).removesuffix(".0")


Form = Callable[[str], str]


class Spellings:
    """An index of known texts. Two texts match if one of the `forms`, strictest first, makes them equal.

    >>> Spellings(["One year", "Two year"]).find(" TWO_YEAR")
    [1]
    """

    def __init__(self, known: Iterable[str], forms: Sequence[Form] = (str, tidy, caseless, _bare)) -> None:
        self._indexes: dict[Form, dict[str, list[int]]] = {form: defaultdict(list) for form in forms}
        for position, text in enumerate(known):
            for form, index in self._indexes.items():
                index[form(text)].append(position)

    def find(self, text: str) -> list[int]:
        """The positions of the known texts that match most closely; several if it could be any of them."""
        return next((found for form, index in self._indexes.items() if (found := index.get(form(text)))), [])


def spelt(value: Any, known: Sequence[Any]) -> Any:
    """The known level or class that a value is, or that it spells, as "1.0" does 1. Else the value itself."""
    matches = [one for one in known if one == value]
    matches = matches or [known[k] for k in Spellings(map(str, known), (str, as_retyped)).find(str(value))]
    return matches[0] if len(matches) == 1 else value

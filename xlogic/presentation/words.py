"""Features and values as a letter says them: in the schema's words or, without those, in their own made readable."""

import re
import unicodedata
from typing import Any

import numpy as np

from xlogic.model.features import is_missing
from xlogic.render.values import printable, shown
from xlogic.schema import Attribute

# Words part at separators, and where a capital follows a small letter or begins a word after an abbreviation.
_BETWEEN_WORDS = re.compile(r"[-_\s]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_JOINERS = re.compile("([\u200c\u200d])")  # They are invisible, but part of the spelling of Persian and Indic names.
DIGITS = 4  # A person's own number is shown to this many significant digits, or to the cent if that is finer.
GROUPED = 10_000  # Smaller numbers get no comma unless they are money, since they may be years.


def one_line(value: Any) -> str:
    """Text that can neither start a line of its own nor steer a terminal."""
    parts = _JOINERS.split(" ".join(str(value).split()))
    return "".join(part if _JOINERS.fullmatch(part) else printable(part) for part in parts)


def label_of(name: str, attribute: Attribute | None) -> str:
    """The schema's label, or the name as words.

    >>> [label_of(name, None) for name in ("hours-per-week", "MonthlyCharges", "StreamingTV")]
    ['Hours per week', 'Monthly charges', 'Streaming TV']
    """
    if attribute and attribute.label:
        return one_line(attribute.label)
    text = " ".join(word.lower() if word.istitle() else word for word in _BETWEEN_WORDS.split(name) if word) or name
    return one_line(text[:1].upper() + text[1:])


def value_of(value: Any, attribute: Attribute, is_number: bool, *, exactly: bool = False) -> str:
    """A value in words. Advice gives its numbers `exactly`, since only those are known to work."""
    if is_missing(value):
        return "not provided"
    if value in attribute.level_labels:
        return one_line(attribute.level_labels[value])
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and np.isinf(value):  # As a ratio to 0 is.
        return "infinite" if value > 0 else "minus infinity"
    if isinstance(value, int | float) and (is_number or attribute.unit):
        return _amount(value if exactly else _rounded(value), one_line(attribute.unit or ""))
    return one_line(shown(value)) or "left blank"


def _rounded(number: float) -> float:
    return round(number, 2) if abs(number) >= 10 ** (DIGITS - 2) else float(f"{number:.{DIGITS}g}")


def _amount(number: float, unit: str) -> str:
    """A number with its unit.

    >>> _amount(-1250.5, "$"), _amount(1, "month(s)"), _amount(2019, ""), _amount(12.5, "%")
    ('-$1,250.50', '1 month', '2019', '12.5%')
    """
    digits = str(abs(number)) if isinstance(number, int) else np.format_float_positional(abs(number), trim="-")
    whole, point, part = digits.partition(".")
    sign, after = unit.partition(" ")[::2]
    is_money = any(unicodedata.category(character) == "Sc" for character in sign)
    whole = f"{int(whole):,}" if is_money or abs(number) >= GROUPED else whole
    if is_money:
        return f"{'-' * (number < 0)}{sign}{whole}{point}{part and part.ljust(2, '0')} {after}".rstrip()
    unit = unit.replace("(s)", "" if abs(number) == 1 else "s")
    return f"{'-' * (number < 0)}{whole}{point}{part}{'' if unit.startswith('%') else ' '}{unit}".rstrip()

"""Values as words, and as JSON."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from xlogic.model.features import is_missing, plain

ASSUMED = "Assumed:"


def printable(line: str) -> str:
    """A name must not be able to forge a line or move the terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def assumed(assumptions: Iterable[str]) -> list[str]:
    """The lines that every answer ends with."""
    return [ASSUMED, *(f"  {printable(one)}" for one in assumptions)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(parts: Iterable[object], separator: str = ", ") -> str:
    return separator.join(map(str, parts))


def shortened(old: Any, new: Any) -> tuple[Any, Any]:
    """Two computed values, to the cent or to four digits, unless that would hide their difference."""

    def short(value: Any) -> Any:
        if not isinstance(value, float):
            return value
        return round(value, 2) if abs(value) >= 100 else float(f"{value:.4g}")

    return (short(old), short(new)) if short(old) != short(new) else (old, new)


def denoised(value: Any) -> Any:
    """A value of the data without the last digits that arithmetic leaves, as in 2767.7200000000003.

    It is not for a new value or a bound, whose last digit may decide the class.
    """
    return float(f"{value:.15g}") if isinstance(value, float) and abs(value) < 1e15 else value


def moved(old: Any, new: Any, arrow: str) -> str:
    """A change in words. The old value keeps all its digits only where the new one is that near."""
    return f"{shown(old if denoised(old) == denoised(new) else denoised(old))} {arrow} {shown(new)}"


def shown(value: Any) -> str:
    """A whole number is shown without a decimal point, as long as a float holds all its digits."""
    if is_missing(value):
        return "missing"
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else str(value)


def rounded_down(ratio: float) -> str:
    """A ratio to two places. It is rounded down, so that 0.799 does not seem to meet a limit of 0.8."""
    return "unknown" if math.isnan(ratio) else f"{math.floor(round(100 * ratio, 6)) / 100:.2f}"


def as_json(value: Any) -> Any:
    """Plain JSON types. JSON has no NaN and no infinity, so both become null."""
    match value:
        case pd.DataFrame():
            is_named = None not in value.index.names  # Then it holds values, such as the sources of a formula.
            return as_json((value.reset_index(allow_duplicates=True) if is_named else value).to_dict("records"))
        case pd.Series() | Mapping():
            return {str(key): as_json(item) for key, item in value.items()}
        case _ if hasattr(value, "to_dict"):
            return as_json(value.to_dict())
        case list() | tuple():
            return list(map(as_json, value))
    value = plain(value)
    if is_missing(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)

"""Keys that are compared by what they say, since one table may hold as 7 what another holds as "7" or 7.0."""

import re
from collections.abc import Hashable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Ints
from xlogic.errors import DataError

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,39})(\.0)?")  # With a leading zero it is a code, which stays text.
_MIDNIGHT = " 00:00:00"


def canonical(value: Any) -> int | str:
    """A whole number as an int, and anything else as its text.

    >>> [canonical(value) for value in (7, "7", 7.0, " 7.0", "007", 7.5)]
    [7, 7, 7, 7, '007', '7.5']
    """
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating | Decimal) and np.isfinite(float(value)) and value == int(value):
        return int(value)
    if isinstance(value, date):
        return str(pd.Timestamp(value)).removesuffix(_MIDNIGHT)
    text = str(value).strip()
    return int(whole[1]) if (whole := _WHOLE.fullmatch(text)) else text


def coded(columns: Sequence[pd.Series]) -> tuple[Ints, list[Hashable]]:
    """Each row's position among the distinct keys, or -1 if a part of its key is missing; and those keys.

    A key of several columns is a tuple.
    """
    if len(columns) == 1:
        return _coded(columns[0])
    parts = [_coded(column) for column in columns]
    codes = np.stack([codes for codes, _ in parts], axis=1)
    is_whole, places = (codes >= 0).all(axis=1), np.full(len(codes), -1)
    distinct, places[is_whole] = np.unique(codes[is_whole], axis=0, return_inverse=True)
    return places, [tuple(keys[code] for code, (_, keys) in zip(row, parts, strict=True)) for row in distinct.tolist()]


def _coded(column: pd.Series) -> tuple[Ints, list[Hashable]]:
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise DataError(f"the column {column.name!r} holds lists or objects; give one value a cell") from None
    if distinct.dtype.kind in "iu":
        return codes, distinct.tolist()
    merged, keys = pd.factorize(np.array(list(map(canonical, distinct.tolist())), object))
    return np.append(merged, -1)[codes], keys.tolist()


def require_exact(column: pd.Series) -> None:
    """Refuse a key whose floats are too large to tell neighbouring whole numbers apart."""
    if column.dtype.kind == "f" and (abs(column) >= 2.0 ** (24 if column.dtype.itemsize == 4 else 53)).any():
        raise DataError(
            f"the key {column.name!r} holds floats as large as {abs(column).max():.0f}, which have lost digits; "
            "read it as integers or as text"
        )


def key_text(key: Hashable) -> str:
    return "/".join(map(str, key)) if isinstance(key, tuple) else str(key)

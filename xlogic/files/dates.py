"""Dates as people write them."""

import re
from contextlib import suppress

import pandas as pd
from dateutil import parser

from xlogic.errors import DataError
from xlogic.spelling import is_missing, tidy

# A day, a month and a year in some order. The parser itself would complete "May" or "3" with today's date.
_DATE = re.compile(r"\d+[-./]\d+[-./]\d+|\d+\W+[a-z]{3,9}\W+\d+|[a-z]{3,9}\W+\d+\W+\d+", re.I)


def moment(text: str, day_first: bool) -> pd.Timestamp | None:
    """The time that a text stands for, if it is a date with the day and the month in that order."""
    with suppress(ValueError, OverflowError):
        if _DATE.match(text):
            time = pd.Timestamp(parser.parse(text, dayfirst=day_first and not text[:4].isdigit()))
            # Where the order that it is asked for gives no date, the parser takes the other.
            first = re.match(r"(\d\d?)[-./]\d", text)
            return time if first is None or int(first[1]) == (time.day if day_first else time.month) else None
    return None


def in_iso_form(cells: pd.Series, name: str) -> pd.Series:
    """A column whose dates are written as 2024-12-31. One that holds anything but dates is left as it is."""
    if cells.dtype.kind != "O":
        return cells
    texts = pd.Series([one for one in cells.dropna().unique() if isinstance(one, str)], dtype=object)
    texts = texts[pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce").isna()]
    gaps = {text: None for text in texts if is_missing(text)}
    # A column writes all its dates in one order, so an order that some of them rule out is not the one.
    orders = ({text: moment(tidy(text), first) for text in texts if text not in gaps} for first in (False, True))
    fitting = [order for order in orders if None not in order.values()]
    if not fitting or texts.empty:
        return cells
    for text in (text for text, time in fitting[0].items() if time != fitting[-1][text]):
        raise DataError(
            f"{name} holds {text!r}, and none of its dates shows whether the day or the month comes first; "
            "write them as in 2024-12-31"
        )
    spelt = gaps | {text: str(time).removesuffix(" 00:00:00") for text, time in fitting[0].items()}
    return cells.astype(object).map(lambda cell: spelt.get(cell, cell))

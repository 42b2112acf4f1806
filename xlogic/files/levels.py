"""Read a column of categories under the model's spelling of its levels."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from xlogic.errors import DataError, suggestion
from xlogic.files.columns import Column, is_number
from xlogic.files.dates import moment
from xlogic.files.numerals import TRUTHS, readings
from xlogic.spelling import Spellings, is_missing, tidy

_log = logging.getLogger("xlogic")
_DURATION = re.compile(r"-?\d+ days?\b")  # As pandas writes one.


def read_levels(column: Column, levels: tuple) -> pd.Series:
    """Each value as the level that it spells, else as missing, else as a new level, which is reported.

    If the model knows None as a level, that is how it was given missing values.
    """
    knows_none = any(level is None for level in levels)
    levels = tuple(level for level in levels if level is not None)
    textual = not levels or any(isinstance(level, str) for level in levels)
    values, new, any_known = [], [], False
    for position, matches in enumerate(_matching_levels(column, levels)):
        text = column.texts[position]
        if len(matches) > 1:
            choices = " or ".join(map(repr, matches))
            raise DataError(f"{column.locate(position)} could be the level {choices}; write the one you mean")
        if matches:
            values.append(matches[0])
            any_known = True
            if isinstance(matches[0], str) and matches[0] != text:
                column.respelled[text] = matches[0]
        elif not text.strip() if column.typed else is_missing(text):
            values.append(np.nan)
        else:
            values.append(text.strip() if textual else _new_value(column, position, levels[0]))
            new.append(position)
    if new:
        _report(column, values, new, levels, any_known)
    filled = column.fill(values, dtype=object if textual and not any_known else None)
    return filled.astype(object).where(filled.notna(), None) if knows_none and filled.hasnans else filled


def _report(column: Column, values: list, new: list[int], levels: tuple, any_known: bool) -> None:
    hint = suggestion(column.texts[new[0]], levels)
    unknown = f"{column.locate(new[0])} is not a level that the model knows"
    if not any_known:
        raise DataError(f"{unknown}, nor is any other value of the column; {hint}")
    others = ", ".join(repr(column.texts[position]) for position in new[1:6])
    more = f" (nor {others}{', ...' if len(new) > 6 else ''})" if others else ""
    named = {(column.name, str(values[position])) for position in new[:6]}
    _log.warning("%s%s; %s", unknown, more, hint, extra={"levels": named})


def _matching_levels(column: Column, levels: tuple) -> list[list]:
    """For each distinct value, the levels that it could be: by its spelling, or else by what it stands for."""
    spellings = Spellings(map(str, levels))
    spelt = list(map(spellings.find, column.texts))
    if not all(spelt):
        # Spreadsheets turn the level "01" into 1, and pandas turns 1 into 1.0 beside a missing value.
        by_meaning = defaultdict(list)
        for position, level in enumerate(levels):
            for meaning in _meanings(level, day_first=False) if _is_plain(level) else ():
                by_meaning[meaning].append(position)

        def matched(day_first: bool) -> list[set[int]]:
            pairs = zip(spelt, column.values, strict=True)
            return [set(found or (at for m in _meanings(v, day_first) for at in by_meaning[m])) for found, v in pairs]

        # A column writes all its dates in one order, so an order that leaves more of them unknown is not the one.
        orders = [matched(False), matched(True)]
        most = max(sum(map(bool, order)) for order in orders)
        best = (order for order in orders if sum(map(bool, order)) == most)
        spelt = [sorted(set().union(*each)) for each in zip(*best, strict=True)]
    return [[levels[position] for position in positions] for positions in spelt]


def _is_plain(level: Any) -> bool:
    """False for a level such as "01/02/2021", which could stand for two dates."""
    return _meanings(level, day_first=False) == _meanings(level, day_first=True)


def _meanings(value: Any, day_first: bool) -> set[Any]:
    """The numbers, times or durations that a value is, or that its text could mean."""
    if is_number(value):
        number = value + 0  # A truth counts as 0 or 1.
        is_single = isinstance(number, float) and abs(number) < 1e38 and float(np.float32(number)) == number
        return {Decimal(str(number)), Decimal(str(np.float32(number) if is_single else number))}
    with suppress(ValueError, OverflowError):
        if isinstance(value, date):
            return {pd.Timestamp(value)}
        text = tidy(str(value))
        if isinstance(value, timedelta) or _DURATION.match(text):
            return {pd.Timedelta(value)}
        if (truth := TRUTHS.get(text.casefold())) is not None:
            return {Decimal(truth)}
        return readings(text) or {moment(text, day_first)} - {None}
    return set()


def _new_value(column: Column, position: int, like: Any) -> Any:
    """A value that is no level, in the type of the levels."""
    value = column.values[position]
    if is_number(value) and is_number(like):
        return value
    match [*_meanings(value, day_first=False) | _meanings(value, day_first=True)]:
        case [Decimal() as number] if is_number(like):
            return int(number) if float(number).is_integer() else float(number)
        case [pd.Timestamp() as time] if isinstance(like, date):
            return time.date() if type(like) is date else time
    raise DataError(f"{column.locate(position)} is not one of the model's levels, which are not text")

"""Read a column of categories under the model's spelling of its levels."""

import logging
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd

from xlogic.errors import DataError, suggestion
from xlogic.files.columns import Column
from xlogic.files.numerals import TRUTHS, readings
from xlogic.files.spelling import Spellings, is_missing, tidy

_log = logging.getLogger("xlogic")


def read_levels(column: Column, levels: tuple) -> pd.Series:
    """Each value as the level that it spells, else as missing, else as a new level, which is reported."""
    textual = any(isinstance(level, str) for level in levels)
    values, new, any_known = [], [], False
    for position, matches in enumerate(_matching_levels(column.texts, levels)):
        if len(matches) > 1:
            choices = " or ".join(map(repr, matches))
            raise DataError(f"{column.locate(position)} could be the level {choices}; write the one you mean")
        if matches:
            values.append(matches[0])
            any_known = True
        elif is_missing(column.texts[position]):
            values.append(np.nan)
        else:
            values.append(column.texts[position].strip() if textual else _new_number(column, position))
            new.append(position)
    if new:
        hint = suggestion(column.texts[new[0]], levels)
        if not any_known:
            raise DataError(
                f"{column.locate(new[0])} is not a level that the model knows, "
                f"nor is any other value of the column; {hint}"
            )
        others = ", ".join(repr(column.texts[position]) for position in new[1:6])
        more = f" (nor {others}{', ...' if len(new) > 6 else ''})" if others else ""
        _log.warning("%s is not a level that the model knows%s; %s", column.locate(new[0]), more, hint)
    return column.fill(values, dtype=object if textual and not any_known else None)


def _matching_levels(texts: list[str], levels: tuple) -> list[list]:
    spellings = Spellings(map(str, levels))
    # Spreadsheets turn the level "01" into 1, and pandas turns 1 into 1.0 beside a missing value.
    by_number = defaultdict(list)
    for position, level in enumerate(levels):
        for number in _numbers(str(level)) if isinstance(level, str) else {Decimal(str(level + 0))}:
            by_number[number].append(position)
    found = (
        spellings.find(text) or sorted({at for number in _numbers(text) for at in by_number[number]}) for text in texts
    )
    return [[levels[position] for position in positions] for positions in found]


def _numbers(text: str) -> set[Decimal]:
    truth = TRUTHS.get(tidy(text).casefold())
    return readings(text) if truth is None else {Decimal(truth)}


def _new_number(column: Column, position: int) -> float:
    numbers = readings(column.texts[position])
    if len(numbers) != 1:
        raise DataError(f"{column.locate(position)} is not one of the model's levels, which are not text")
    number = float(numbers.pop())
    return int(number) if number.is_integer() else number

"""Turn a file's cells into the values that the model expects."""

import logging
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xlogic.errors import DataError
from xlogic.files.columns import Column, Expected, is_number
from xlogic.files.hashed import read_hashed
from xlogic.files.levels import read_levels
from xlogic.files.numerals import TRUTHS, Numerals, decimal_mark
from xlogic.spelling import is_missing, tidy

_log = logging.getLogger("xlogic")
MOST_SHOWN = 3  # Respellings of one column; the rest are counted.
_PADDED_CODE = re.compile(r"\s*0\d")
Respelled = dict[str, dict[str, str]]  # For each column, the level that each text of another spelling was read as.


def cast(columns: dict[Expected, pd.Series], default_mark: str | None, typed: bool) -> dict[str, pd.Series]:
    """The values of each column. Numbers come last, since one column can settle another's decimal mark."""
    respelled: Respelled = {}
    read: dict[Expected, pd.Series | Numerals] = {}
    for expected, cells in columns.items():
        read[expected] = _unless_dropped(expected, cells, partial(_read, expected, cells, typed, respelled))
    if told := [f"in {name!r}, {_listed(changes)}" for name, changes in respelled.items() if changes]:
        _log.warning("values are read in the model's spelling: %s", "; ".join(told))
    mark = decimal_mark([column for column in read.values() if isinstance(column, Numerals)], default_mark)
    for expected, column in read.items():
        if isinstance(column, Numerals):
            read[expected] = _unless_dropped(expected, columns[expected], partial(column.read, mark))
    return {expected.name: column for expected, column in read.items()}


def as_read(cells: pd.Series) -> pd.Series:
    return cells.reset_index(drop=True).infer_objects()


def _unless_dropped(expected: Expected, cells: pd.Series, read: Callable[[], Any]) -> Any:
    """A column that the model drops is cast for the schema's sake, but nothing in it stops a file from being read."""
    try:
        return read()
    except DataError:
        if expected.required or expected.kind != "unknown":
            raise
        return as_read(cells)


def _listed(changes: dict[str, str]) -> str:
    shown = ", ".join(f"{text!r} as {level!r}" for text, level in list(changes.items())[:MOST_SHOWN])
    return f"{shown} and {len(changes) - MOST_SHOWN:,} more" if len(changes) > MOST_SHOWN else shown


def _read(expected: Expected, cells: pd.Series, typed: bool, respelled: Respelled) -> pd.Series | Numerals:
    if expected.kind in ("number", "unknown") and (stored := _stored_numbers(cells)) is not None:
        return stored
    if expected.kind == "unknown" and cells.dtype.kind in "mM":
        return as_read(cells)
    column = Column(expected.name, cells, typed)
    if expected.kind == "category":
        respelled[expected.name] = column.respelled
        levels, hashes = expected.levels, expected.hashes
        return read_hashed(column, hashes, levels) if hashes else _categories(column, levels)
    if expected.kind == "unknown" and typed and not all(map(is_number, column.values)):
        return column.fill(column.values)
    if _spells_truths(column):
        return _booleans(column)
    numerals = Numerals(column)
    if expected.kind == "number" or (numerals.marks and not any(map(_PADDED_CODE.match, column.texts))):
        return numerals
    return _texts(column)


def _stored_numbers(cells: pd.Series) -> pd.Series | None:
    """The column as it is, if the file has typed it as numbers; nullable types become NumPy's."""
    if cells.dtype.kind not in "biuf":
        return None
    if cells.dtype.kind != "f" and cells.hasnans:
        return pd.Series(cells.to_numpy(np.float64, na_value=np.nan))
    return pd.Series(cells.to_numpy(getattr(cells.dtype, "numpy_dtype", None)))


def _categories(column: Column, levels: tuple) -> pd.Series:
    if not levels:
        return _texts(column)
    if isinstance(column.cells.dtype, np.dtype) and column.cells.dtype.kind in "iuf":
        stored = column.cells.reset_index(drop=True)
        if not isinstance(levels[0], bool | np.bool_) and stored.dropna().isin(levels).all():
            return stored
    return read_levels(column, levels)


def _spells_truths(column: Column) -> bool:
    present = (tidy(text).casefold() for text in column.texts if not is_missing(text))
    return next(present, None) in TRUTHS and all(text in TRUTHS for text in present)


def _booleans(column: Column) -> pd.Series:
    filled = column.fill([TRUTHS.get(tidy(text).casefold(), np.nan) for text in column.texts])
    return filled if filled.dtype == bool else filled.astype(np.float64)


def _texts(column: Column) -> pd.Series:
    # With no levels to go by, None or NA may well be one.
    return column.fill([text.strip() or np.nan for text in column.texts])

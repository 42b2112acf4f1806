"""Turn a file's cells into the values that the model expects."""

import re

import numpy as np
import pandas as pd

from xlogic.files.columns import Column, Expected
from xlogic.files.levels import read_levels
from xlogic.files.numerals import TRUTHS, Numerals, decimal_mark
from xlogic.files.spelling import is_missing, tidy

_PADDED_CODE = re.compile(r"\s*0\d")


def cast(columns: dict[Expected, pd.Series], default_mark: str | None) -> dict[str, pd.Series]:
    """The values of each column. Numbers come last, since one column can settle another's decimal mark."""
    read = {expected.name: _read(expected, cells) for expected, cells in columns.items()}
    mark = decimal_mark([column for column in read.values() if isinstance(column, Numerals)], default_mark)
    return {name: column.read(mark) if isinstance(column, Numerals) else column for name, column in read.items()}


def _read(expected: Expected, cells: pd.Series) -> pd.Series | Numerals:
    if expected.kind in ("number", "unknown") and (stored := _stored_numbers(cells)) is not None:
        return stored
    if expected.kind == "unknown" and cells.dtype.kind in "mM":
        return cells.reset_index(drop=True)
    column = Column(expected.name, cells)
    if expected.kind == "category":
        return _categories(column, expected.levels)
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

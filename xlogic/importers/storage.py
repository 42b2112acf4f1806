"""How columns are held between steps: in a DataFrame, an array or a sparse matrix, and in which type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xlogic.importers.columns import Column, Columns


def common_type(columns: Columns) -> np.dtype:
    """The type of the array that scikit-learn makes of these columns."""
    dtypes = {column.dtype for column in columns}
    return np.result_type(*dtypes) if all(isinstance(d, np.dtype) for d in dtypes) else np.dtype(object)


def working_type(columns: Columns) -> np.dtype:
    """The type that scikit-learn computes in when it is given these columns together."""
    dtype = common_type(columns)
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def as_array(columns: Columns, dtype: Any = None) -> Columns:
    dtype = common_type(columns) if dtype is None and columns else dtype
    return [replace(column, dtype=dtype, framed=False) for column in columns]


def stored(column: Any, is_sparse: bool) -> Any:
    """The column in a dense array, or in a sparse matrix, which leaves out its zeros."""
    if not isinstance(column, Column) or is_sparse == (column.zeros is not None):
        return column
    return replace(column, zeros=column if is_sparse else None)


def cast_by_column(columns: Columns) -> Columns:
    """For an estimator that casts each column to float32 by itself."""
    return [replace(column, cast_once=column.raw and column.dtype.kind in "iu") for column in columns]


def cast_by_sklearn(columns: Columns) -> Columns:
    """scikit-learn goes through the common type, unless some column is boolean or nullable."""
    by_column = any(
        c.framed and (c.dtype.kind == "b" or (c.dtype.kind in "iuf" and not isinstance(c.dtype, np.dtype)))
        for c in columns
    )
    return cast_by_column(columns) if by_column or common_type(columns).kind in "iu" else columns


def as_category(column: Column, known: Any, unknown: float) -> Column:
    """A pandas category as the position of each value among the levels that a booster stores."""
    known = pd.Index(known)
    codes = column.numbered([*known, np.nan], unknown)
    return replace(codes.blanked(codes, len(known), len(known)), categories=known)


def by_position(column: Column, used: Sequence[int], unknown: float) -> Column:
    """A pandas category as its own codes, for a booster that stores no levels and whose splits use these codes."""
    least = max(2, max(used) + 1) if used else 0  # A column that is split had two levels or more.
    return as_category(column, column.dtype.categories, unknown).keyed(range(least))


def is_category(column: Column) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)

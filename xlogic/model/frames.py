"""Tables of other libraries, and sparse matrices, as pandas DataFrames."""

from collections.abc import Hashable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from xlogic.arrays import Array
from xlogic.errors import require


def by_name(rows: Any, encoded_by_steps: bool = False) -> Any:
    """Rows that name their columns as a pandas DataFrame, and anything else as it is.

    scikit-learn reads a null among text as None, which its steps tell from NaN, so such a null stays None.
    It does so among categories too, unlike the boosters; `encoded_by_steps` says which of them reads the rows.
    """
    if isinstance(rows, pd.DataFrame | pd.Series | dict):
        return rows
    if isinstance(rows, np.ndarray | np.void):
        return pd.DataFrame(np.atleast_1d(rows)) if rows.dtype.names else rows
    if isinstance(rows, list | tuple):
        records = [rows] if hasattr(rows, "_fields") else rows
        return pd.DataFrame(records) if records and hasattr(records[0], "_fields") else rows
    frame = nw.from_native(rows, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    is_frame = isinstance(frame, nw.DataFrame)
    if not is_frame and (isinstance(frame, nw.Series) or not hasattr(rows, "__arrow_c_stream__")):
        return rows
    require("pyarrow", "parquet")  # Every library converts to pandas by way of it.
    frame = frame if is_frame else nw.from_arrow(rows, backend="pyarrow")
    table, kinds = frame.to_pandas(), (nw.String, nw.Categorical, nw.Enum) if encoded_by_steps else (nw.String,)
    for name, dtype in frame.schema.items():
        if name in table and isinstance(dtype, kinds) and table[name].hasnans:
            table[name] = table[name].astype(object).where(table[name].notna(), None)
    return table


def out_of_index(table: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """The table with those of these names as columns too that only its index has."""
    levels = [name for name in names if name in table.index.names and name not in table.columns]
    return table.assign(**{str(name): table.index.get_level_values(name) for name in levels}) if levels else table


def densified(matrix: Any, absent: float) -> Array:
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    dense = np.full(matrix.shape, absent, np.result_type(matrix.dtype, absent))
    dense[entries.coords] = entries.data
    return dense


def sparse_table(matrix: Any, absent: float) -> pd.DataFrame:
    """A sparse matrix as sparse columns, in which `absent` stands where it has no entry."""
    stored = sparse.csc_matrix(matrix, dtype=np.result_type(matrix.dtype, absent), copy=True)
    stored.sum_duplicates()
    arrays = [column.array for _, column in pd.DataFrame.sparse.from_spmatrix(stored).items()]
    for array in arrays:
        array.fill_value = stored.dtype.type(absent).item()
    return pd.DataFrame(dict(enumerate(arrays)), copy=False)


def occurring(column: pd.Series) -> pd.Series:
    """A column with the same values. A sparse one is cut down to its entries, and one that stands for all its gaps."""
    if not isinstance(column.dtype, pd.SparseDtype):
        return column
    array = column.array
    gap = np.array([array.fill_value] * (array.npoints < len(array)), array.sp_values.dtype)
    return pd.Series(np.append(array.sp_values, gap), name=column.name)

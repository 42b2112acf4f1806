"""Groups of rows, by the values of a column."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from xlogic.errors import QueryError, suggestion
from xlogic.render.values import denoised, shown
from xlogic.spelling import Spellings

MOST_VALUES = 8  # A number with more values is cut into ranges, since a reader cannot compare more groups.


def column_named(table: pd.DataFrame, name: str, argument: str) -> Hashable:
    labels = list(map(str, table.columns))
    found = [k for k, label in enumerate(labels) if label == str(name)] or Spellings(labels).find(str(name))
    if len(found) != 1:
        raise QueryError(f"{argument} names {name!r}, which is not one column of the rows; {suggestion(name, labels)}")
    return table.columns[found[0]]


def grouped(column: pd.Series, ranges: int = 4, most: int | None = None) -> pd.Categorical:
    """Each value's group, named in words. If there are more than `most`, the smallest are merged into one."""
    column = column.astype(object).replace("", None)
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    is_numeric = numbers.count() == column.count() and pd.api.types.infer_dtype(column) != "boolean"
    if is_numeric and pd.api.types.infer_dtype(column) == "floating":  # Then 0.1 + 0.2 is in the group of 0.3.
        column = numbers = numbers.map(denoised)
    if is_numeric and numbers.nunique() > MOST_VALUES:
        edges = numbers.quantile(list(np.arange(1, ranges) / ranges), "lower").unique()
        parts = numbers.groupby(pd.Series(np.searchsorted(edges, numbers), numbers.index).where(numbers.notna()))
        ends = parts.agg(["min", "max"]).itertuples(index=False)
        codes = parts.ngroup().fillna(-1).to_numpy(int)
        names = [" to ".join(dict.fromkeys([shown(low), shown(high)])) for low, high in ends]
    else:
        texts = column.map(shown, na_action="ignore")
        in_order = texts[numbers.sort_values().index] if is_numeric else texts.sort_values()
        names = list(in_order.dropna().unique())
        codes = pd.Index(names).get_indexer(texts)
    if most is not None and len(names) > most:
        kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: most - 1])
        codes = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), np.where(codes < 0, -1, most - 1))
        names = [*(names[k] for k in kept), _unlike(f"{len(names) - len(kept):,} others", names)]
    if (codes < 0).any():
        codes, names = np.where(codes < 0, len(names), codes), [*names, _unlike("missing", names)]
    return pd.Categorical.from_codes(codes, names)


def _unlike(name: str, taken: list[str]) -> str:
    while name in taken:
        name = f"({name})"
    return name

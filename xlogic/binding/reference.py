"""What the data says of each feature, and the rows on which statements are counted."""

from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.binding.plausible.learning import Learner
from xlogic.model.features import Feature, Layout
from xlogic.model.frames import occurring
from xlogic.queries.context import Reference

MOST_CELLS = 10_000_000  # Of sparse data that are made dense at once: 80 MB, which a query copies a few times.
FEWEST_KEPT = 100  # However wide the rows, a count on fewer would say nothing.


def rows_at_once(table: pd.DataFrame) -> int:
    """How many rows to make dense together. A dense table is in memory already."""
    dtypes = table.dtypes.tolist()
    is_sparse = 2 * sum(isinstance(dtype, pd.SparseDtype) for dtype in dtypes) > len(dtypes)
    return max(MOST_CELLS // len(dtypes), FEWEST_KEPT) if is_sparse else max(len(table), 1)


def reference_of(layout: Layout, given: pd.DataFrame, labels: tuple[Any, ...]) -> tuple[Reference, Floats]:
    """The reference, and rows that hold each feature's extremes and any missing value.

    Of large sparse data only the first rows are kept. Ranges, medians and missing values still come from every row.
    """
    count = rows_at_once(table := layout.collapsed(given))
    if count >= len(table):
        rows = covering = layout.encode(table)
        finite = pd.DataFrame(np.where(np.isfinite(rows), rows, np.nan))
        lows, highs, medians = (each.to_numpy() for each in (finite.min(), finite.max(), finite.median()))
    else:
        rows = layout.encode(table.iloc[:count])
        lows, highs, medians, gaps = np.array([_summary(f, table[f.name]) for f in layout.features]).T
        covering = np.vstack([rows, lows, highs, np.where(gaps, np.nan, lows)])
    spreads = np.where(highs > lows, highs - lows, 1.0)
    return Reference(rows, spreads, medians, labels, given.iloc[:count], Learner(layout.features, rows)), covering


def _summary(feature: Feature, column: pd.Series) -> tuple[float, float, float, bool]:
    """The least, greatest and median of the finite values, and whether any value is missing."""
    values = feature.encode_all(occurring(column))
    counts = np.ones(len(values), int)
    counts[-1] += len(column) - len(values)
    order = np.argsort(values)
    order = order[np.isfinite(values[order])]
    if not len(order):
        return np.nan, np.nan, np.nan, True
    ends = np.cumsum(counts[order])
    middle = order[np.searchsorted(ends, [(ends[-1] - 1) // 2, ends[-1] // 2], "right")]
    return values[order[0]], values[order[-1]], values[middle].mean(), bool(np.isnan(values).any())

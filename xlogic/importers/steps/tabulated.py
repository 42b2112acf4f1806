"""Steps that are read by asking their own `transform`, one column at a time.

A step that treats each level by itself is asked about every level. One that is constant between known edges of a
number is asked on both sides of each edge. So its rules for missing, unseen and special values need no second copy.
"""

import warnings
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, above, below
from xlogic.importers.columns import Column
from xlogic.importers.constructors import REJECT, bins
from xlogic.importers.floats import at_most
from xlogic.importers.storage import working_type
from xlogic.model.features import is_missing

Transform = Callable[[pd.Series], Any]  # From one input column to a Series, a DataFrame or an array of outputs.
Outputs = dict[Hashable, Column]  # By the names that the transform gives them, or by position.


class _Table:
    """What a transform answers for each value that it has been asked about. It is asked about each only once."""

    def __init__(self, transform: Transform, dtype: Any, values: list[Any]) -> None:
        self._transform, self._dtype = transform, dtype
        self._rows: dict[Any, Array | None] = {}  # None means that the transform raises.
        self.dtypes: dict[Hashable, np.dtype] = {}
        self._error = ""
        self._learn(values)
        if not self.dtypes and self._error:
            raise ValueError(f"it rejects even the values that it was fitted on: {self._error}")

    def output(self, place: int, dtype: np.dtype, values: Array) -> Array:
        self._learn(given := values.tolist())
        rows = (self._rows[_key(value)] for value in given)
        made = np.array([REJECT if row is None else row[place] for row in rows], object)
        return made if dtype.kind == "O" else np.where(pd.isna(made), np.nan, made).astype(np.float64)

    def _learn(self, values: list[Any]) -> None:
        new = {key: value for value in values if (key := _key(value)) not in self._rows}.values()
        # A missing value goes by itself, since steps often reject it and it can change the type of a whole batch.
        for batch in [value for value in new if not is_missing(value)], *([v] for v in new if is_missing(v)):
            if batch:
                self._ask(batch)

    def _ask(self, values: list[Any]) -> None:
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                made = pd.DataFrame(self._transform(pd.Series(values, dtype=self._dtype)))
        except (ValueError, TypeError, LookupError) as error:
            self._error = str(error)
            if len(values) == 1:
                self._rows[_key(values[0])] = None
            else:
                self._ask(values[: len(values) // 2])
                self._ask(values[len(values) // 2 :])
            return
        self.dtypes = self.dtypes or {name: np.asarray(column).dtype for name, column in made.items()}
        self._rows.update(zip(map(_key, values), made.to_numpy(object), strict=True))


def _key(value: Any) -> Any:
    """It tells 1 from 1.0 and True, which a step may spell differently, and is the same for every NaN."""
    return type(value), None if is_missing(value) else value


def by_level(column: Column, transform: Transform, known: Iterable[Any], complete: bool = True) -> Outputs:
    """The outputs of a step that treats each level of a category by itself, whatever else is in the batch.

    `known` are the levels that the step stores. Unless they are `complete`, training may have had others, which the
    step treats alike.
    """
    known = [level for level in known if not is_missing(level)]
    table = _Table(transform, object, known or ["a level"])
    if column.raw and not complete:
        column = column.keyed(known, others=True)
    return {
        name: column.categorised(known, partial(table.output, place, dtype), dtype)
        for place, (name, dtype) in enumerate(table.dtypes.items())
    }


def by_bin(column: Column, transform: Transform, edges: Any) -> Outputs:
    """The outputs of a step that is constant between the edges of a number, and perhaps different on each.

    The step may put an edge in either bin, and may compare in float32 or in float64.
    """
    exact = np.asarray(edges, np.float64)
    exact = exact[np.isfinite(exact)]
    with np.errstate(over="ignore"):
        near = np.concatenate([exact, exact.astype(np.float32)])
    near = near[np.isfinite(near)]
    tops = np.unique([at_most([below(near), near], dtype) for dtype in (np.float32, np.float64)])
    probes = np.append(tops, [above(tops[-1]) if len(tops) else 0.0, np.nan])
    table = _Table(transform, working_type([column]), probes.tolist())

    def output(place: int, dtype: np.dtype) -> Column:
        values = table.output(place, dtype, probes)
        changes = np.flatnonzero(np.diff(pd.factorize(values[:-1])[0]))
        made = bins(column, tops[changes].tolist(), values[[*changes, -2]].tolist(), right=True, missing=values[-1])
        return replace(made, dtype=dtype)

    return {name: output(place, dtype) for place, (name, dtype) in enumerate(table.dtypes.items())}

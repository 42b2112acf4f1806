"""Decisions as they were really made, against which the model is checked.

Some things that decide a class are in no model file, such as XGBoost's `missing=`, a threshold, or a later override.
A proof about a row on which the model differs would explain a decision that nobody made, so such a row is refused.
"""

import logging
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Floats, Ints
from xlogic.binding.binding import Binding
from xlogic.binding.layout import as_table
from xlogic.errors import DataError, DecisionDiffers, suggestion
from xlogic.model.decision import UNSURE
from xlogic.model.features import is_missing, plain
from xlogic.model.frames import by_name
from xlogic.render.values import shown
from xlogic.spelling import spelt

UNKNOWN = -1  # In place of a class's position, where no decision is recorded.
CHUNK = 4096  # Rows that are encoded at once, so that wide sparse data is never dense as a whole.


class Decided(NamedTuple):
    """A row together with its own decision, as the position of a class."""

    row: Any
    decision: int


class Decisions:
    """The recorded decision on each of some rows. `given` is the name of one of their columns, or a value for each."""

    def __init__(self, given: Any, rows: Any, binding: Binding) -> None:
        self._table = as_table(rows, binding.layout.columns, binding.source)
        self._layout, self._classes = binding.layout, binding.reference.labels
        self.column = decision_column(given, self._table) if isinstance(given, str) else None
        values = _aligned(given, self._table) if self.column is None else self._table[self.column]
        self.made = _positions(values, self._classes)

    def warn_of_differences(self, binding: Binding) -> None:
        """A question about the whole model has no row to be refused on, so the count is logged once."""
        classes = np.concatenate(list(map(binding.classifier.classify, self._encoded())))
        if len(differing := np.flatnonzero((self.made != UNKNOWN) & (classes != UNSURE) & (classes != self.made))):
            logging.getLogger("xlogic").warning(
                "The model differs from %s of the %s recorded decisions, first in row %s; such rows are refused.",
                f"{len(differing):,}",
                f"{(self.made != UNKNOWN).sum():,}",
                differing[0],
            )

    def about(self, row: Any, values: Floats, binding: Binding) -> Sequence[int]:
        """A row's own decision if it carries one; otherwise those on the recorded rows that equal it."""
        if self.column is not None:
            if not isinstance(row, pd.Series | Mapping):
                row = as_table(row, binding.layout.columns, binding.source).astype(object).iloc[0]
            if self.column in row:
                return [_position(row[self.column], self._classes)]
        return self._by_values.get(_digest(values), ())

    @cached_property
    def _by_values(self) -> dict[bytes, tuple[int, ...]]:
        found: dict[bytes, tuple[int, ...]] = {}
        for key, made in zip(map(_digest, chain.from_iterable(self._encoded())), self.made.tolist(), strict=True):
            if made not in found.get(key, ()):
                found[key] = (*found.get(key, ()), made)
        return found

    def _encoded(self) -> Iterator[Floats]:
        table = self._layout.collapsed(self._table)
        return (self._layout.encode(table[first : first + CHUNK]) for first in range(0, len(table), CHUNK))


def _digest(values: Floats) -> bytes:
    """Equal for equal rows, whatever the sign of a zero or the bits of a NaN."""
    return blake2b(np.where(np.isnan(values), np.nan, values + 0.0).tobytes(), digest_size=16).digest()


def require_reproduced(made: Sequence[int], prediction: Any, classes: Sequence[Any]) -> None:
    for decision in (classes[k] for k in made if classes[k] != prediction):
        raise DecisionDiffers(
            f"the model predicts {shown(prediction)} for this row, but the recorded decision is {shown(decision)}, so "
            "the model cannot explain it. Check that this is the model that was used, with its threshold and "
            "preprocessing (XGBoost's own files do not keep `missing=`), and that the decision was not overridden",
            decision,
            prediction,
        )


def decision_column(name: str, table: pd.DataFrame) -> Hashable:
    if list(table.columns).count(label := spelt(name, list(table.columns))) != 1:
        raise DataError(f"decisions names {name!r}, which is not one column of the rows; {suggestion(name, table)}")
    return label


def without_decisions(data: Any, given: Any) -> Any:
    """For a model without column names, which reads every column that it is given."""
    name = given.column if isinstance(given, Decisions) else given
    data = by_name(data) if isinstance(name, str) else data
    is_column = isinstance(name, str) and isinstance(data, pd.DataFrame)
    return data.drop(columns=[decision_column(str(name), data)]) if is_column else data


def _aligned(given: Any, table: pd.DataFrame) -> pd.Series:
    """A Series whose index has the labels of the rows goes by label. Anything else goes by position."""
    if isinstance(given, pd.Series) and given.index.is_unique and table.index.isin(given.index).all():
        return given.reindex(table.index)
    values = np.asarray(given, object)
    if values.shape not in {(len(table),), (len(table), 1)}:
        raise DataError(
            f"decisions has the shape {values.shape}, but there are {len(table):,} rows; "
            "give one decision for each row, or the name of a column"
        )
    return pd.Series(values.ravel())


def _positions(values: pd.Series, classes: Sequence[Any]) -> Ints:
    places, distinct = pd.factorize(values)
    return np.array([*(_position(value, classes) for value in distinct), UNKNOWN])[places]


def _position(value: Any, classes: Sequence[Any]) -> int:
    if is_missing(value) or not str(value).strip():
        return UNKNOWN
    if (label := spelt(plain(value), classes)) not in classes:
        raise DataError(f"the decision {plain(value)!r} is not a class of the model; {suggestion(value, classes)}")
    return classes.index(label)

"""The data's rows as people: the groups that they belong to, and the class that the user's own model gives each."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Ints
from xlogic.binding.agreement import usual
from xlogic.binding.binding import Binding
from xlogic.claims.groups import grouped
from xlogic.clock import Deadline
from xlogic.errors import DataError
from xlogic.model.features import plain
from xlogic.render.values import joined
from xlogic.results.groups import title

REJECTED = -1  # It stands in place of a class for a row that the model does not take.
BLOCK_ROWS = 16_384  # Rows are predicted this many at a time, so that a deadline is missed by little.
FEWEST_ROWS = 20  # With fewer, one row moves a rate by more than five points.
MOST_NAMED = 5  # More small groups than this are only counted, since the column may be one of keys.


class Groups(NamedTuple):
    """Each row's group, or -1 if a value is missing, and what each group is called."""

    codes: Ints
    names: list[Any]  # Each is a value of the column, a range in words, or a tuple of those for several columns.

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def among(self, kept: Array) -> "Groups":
        """The same with no group for the other rows."""
        return Groups(np.where(kept, self.codes[: len(kept)], -1), self.names)

    @property
    def too_small(self) -> dict[str, int]:
        small = {
            title(name): int(size) for name, size in zip(self.names, self.sizes, strict=True) if size < FEWEST_ROWS
        }
        return small if len(small) <= MOST_NAMED else {f"{len(small):,} groups": sum(small.values())}

    def require_two(self, protected: Sequence[str]) -> None:
        if (self.sizes >= FEWEST_ROWS).sum() < 2:
            small = joined(f"{name} ({size})" for name, size in self.too_small.items())
            cause = f"and these have fewer: {small}" if small else "but has only one"
            raise DataError(
                f"{joined(protected, ' and ')} needs two groups of at least {FEWEST_ROWS} rows each to be compared, "
                f"{cause}; give more rows, or join small groups"
            )


class Population:
    """The rows on which statements are counted. Each is predicted at most once."""

    def __init__(self, binding: Binding, predict: Callable[[pd.DataFrame], Array]) -> None:
        self.binding, self._predict, self.table = binding, predict, binding.reference.table
        self._classes = np.zeros(0, np.int64)
        self._groups: dict[str, Groups] = {}

    def classes(self, deadline: Deadline) -> Ints:
        """The position of the class of each of the first rows: of as many as time allows, and of at least one block."""
        reference = self.binding.reference
        while (start := len(self._classes)) < len(reference.rows) and (deadline.remaining or not start):
            rows = reference.rows[start : start + BLOCK_ROWS]
            taken = np.flatnonzero(usual(self.binding.classifier, rows).all(axis=1))
            classes = np.full(len(rows), REJECTED)
            if len(taken):
                labels = pd.Index(reference.labels, dtype=object)
                classes[taken] = labels.get_indexer(
                    pd.Index(self._predict(self.table.iloc[start + taken]), dtype=object)
                )
            self._classes = np.append(self._classes, classes)
        return self._classes

    def column(self, name: str) -> pd.Series | None:
        """The data's values of a column or feature, or None if it lacks them."""
        layout, labels = self.binding.layout, list(map(str, self.table.columns))
        if name in labels:
            return self.table.iloc[:, labels.index(name)].reset_index(drop=True)
        if name in layout.names and name not in layout.unread:  # The model reads it as 0/1 columns.
            return layout.collapsed(self.table)[name].reset_index(drop=True)
        return None

    def groups(self, names: Sequence[str]) -> Groups:
        """A group for each combination of the columns' groups that some row has."""
        each = [self._groups_of(name) for name in names]
        if len(each) == 1:
            return each[0]
        codes = np.stack([one.codes for one in each], axis=1)
        is_known = (codes >= 0).all(axis=1)
        combinations, places = np.unique(codes[is_known], axis=0, return_inverse=True)
        joint = np.full(len(codes), -1)
        joint[is_known] = places
        return Groups(joint, [tuple(one.names[k] for one, k in zip(each, own, strict=True)) for own in combinations])

    def _groups_of(self, name: str) -> Groups:
        if name not in self._groups:
            if (column := self.column(name)) is None:
                raise DataError(f"the data has no column {name!r}, so its groups cannot be counted")
            self._groups[name] = groups_in(column)
        return self._groups[name]


def groups_in(column: pd.Series) -> Groups:
    """A number with many values is cut at its quartiles. Any other group is called by its value."""
    present = column.astype(object).replace("", None).dropna()
    some, codes = grouped(present), np.full(len(column), -1)
    codes[present.index] = some.codes
    ends = present.groupby(some.codes).agg(["first", "nunique"]).itertuples(index=False)
    return Groups(
        codes, [plain(one) if n == 1 else words for (one, n), words in zip(ends, some.categories, strict=True)]
    )

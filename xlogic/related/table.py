"""The table of one entity, wherever it lives, and the kind that is held in memory."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Ints, ranges
from xlogic.database import Database
from xlogic.errors import DataError, suggestion
from xlogic.related.cells import numbers
from xlogic.related.keys import coded, key_text, require_exact
from xlogic.spelling import Spellings, unjoined

MOST_LEVELS = 100  # A column with more values is taken to be open to any.


class Matches(NamedTuple):
    """The result of a join: pairs of a position among the keys that were asked for, and a position in `records`."""

    records: pd.DataFrame
    asked: Ints
    found: Ints


def label_of(name: str, labels: Sequence[Hashable]) -> Hashable | None:
    """The one label that spells a name. Case and separators count only where they tell labels apart."""
    found = Spellings(map(str, labels), (str, unjoined)).find(name)
    return labels[found[0]] if len(found) == 1 else None


class Table(ABC):
    """The records of an entity. `labels` are its columns, and `key` those that tell its records apart, if any do."""

    database: Database | None = None

    def __init__(self, entity: str, labels: Sequence[Hashable], key: Sequence[str]) -> None:
        self.entity, self.labels = entity, list(labels)
        self._spelt: dict[str, Hashable] = {}
        self.key = [self.label(name) for name in key]

    def label(self, name: str) -> Hashable:
        """The table's own spelling of a column that the schema names."""
        if name not in self._spelt:
            if (label := label_of(name, self.labels)) is None:
                if sum(unjoined(str(label)) == unjoined(name) for label in self.labels) > 1:
                    raise DataError(f"the table of {self.entity} has several columns called {name!r}; keep one")
                raise DataError(f"the table of {self.entity} has no column {name!r}; {suggestion(name, self.labels)}")
            self._spelt[name] = label
        return self._spelt[name]

    @abstractmethod
    def join(self, columns: Sequence[str], keys: Sequence[pd.Series]) -> Matches:
        """The records whose `columns` equal one of the rows of `keys`. A missing key matches none."""

    @abstractmethod
    def has_missing(self, column: str) -> bool: ...

    @abstractmethod
    def extremes(self, column: str) -> tuple[float, float]:
        """The least and the greatest number of a whole column. An empty one has NaN for both."""

    @abstractmethod
    def levels(self, column: str) -> tuple[Any, ...] | None:
        """The distinct values of a whole column, or None if there are more than MOST_LEVELS."""


def duplicate_key(table: Table, key: str, count: int) -> DataError:
    return DataError(
        f"{count:,} records of {table.entity} have the same key, {', '.join(map(str, table.key))} = {key}; "
        "remove the duplicates, or mend the schema's `key`"
    )


class FrameTable(Table):
    """A table in memory. The first join on some columns indexes them, so that later ones cost only what they find."""

    def __init__(self, entity: str, frame: pd.DataFrame, key: Sequence[str]) -> None:
        super().__init__(entity, frame.columns, key)
        self.frame = frame if self.key or frame.index.is_unique else frame.reset_index(drop=True)
        self._indexes: dict[tuple[str, ...], tuple[dict[Hashable, int], Ints, Ints]] = {}
        if self.key:
            self._require_key()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_indexes": {}}

    def _require_key(self) -> None:
        named, (codes, keys) = ", ".join(map(str, self.key)), self._coded(self.key)
        if (codes < 0).any():
            raise DataError(f"a record of {self.entity} has no {named}, which is its key; give it one, or remove it")
        if len(keys) < len(codes):
            counts = np.bincount(codes)
            code = int(np.argmax(counts > 1))
            raise duplicate_key(self, key_text(keys[code]), int(counts[code]))

    def _coded(self, labels: Sequence[Hashable]) -> tuple[Ints, list[Hashable]]:
        for label in labels:
            require_exact(self.frame[label])
        return coded([self.frame[label] for label in labels])

    def _index(self, columns: tuple[str, ...]) -> tuple[dict[Hashable, int], Ints, Ints]:
        """The code of each key, the records in the order of their codes, and where each code starts in that order."""
        if columns not in self._indexes:
            codes, keys = self._coded([self.label(column) for column in columns])
            order = np.argsort(codes, kind="stable")
            starts = np.searchsorted(codes[order], np.arange(len(keys) + 2))
            self._indexes[columns] = {key: code for code, key in enumerate(keys)}, order, starts
        return self._indexes[columns]

    def join(self, columns: Sequence[str], keys: Sequence[pd.Series]) -> Matches:
        code_of, order, starts = self._index(tuple(columns))
        places, distinct = coded(keys)
        absent = len(code_of)  # No record has this code.
        codes = np.array([*(code_of.get(key, absent) for key in distinct), absent])[places]
        counts = starts[codes + 1] - starts[codes]
        chosen, found = np.unique(order[ranges(starts[codes], starts[codes + 1])], return_inverse=True)
        return Matches(self.frame.iloc[chosen], np.repeat(np.arange(len(codes)), counts), found)

    def has_missing(self, column: str) -> bool:
        return bool(self.frame[self.label(column)].hasnans)

    def levels(self, column: str) -> tuple[Any, ...] | None:
        distinct = self.frame[self.label(column)].dropna().unique()
        return tuple(distinct) if len(distinct) <= MOST_LEVELS else None

    def extremes(self, column: str) -> tuple[float, float]:
        values = pd.Series(numbers(self.frame[self.label(column)].rename(f"{self.entity}.{column}")))
        return float(values.min()), float(values.max())

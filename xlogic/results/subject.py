"""What an answer is about."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Floats, same
from xlogic.model.bands import Bands
from xlogic.model.domain import Domain
from xlogic.model.features import Layout, Row, plain
from xlogic.render.values import moved
from xlogic.results.related import RelatedRecords
from xlogic.results.surrogate_check import StandIn
from xlogic.schema import Mapping


class Change(NamedTuple):
    """How one feature's value changes.

    Attributes:
        old: The value in the explained row.
        new: The value that it changes to.
    """

    old: Any
    new: Any

    def to_dict(self) -> dict[str, Any]:
        """Both values, by name."""
        return self._asdict()

    def __str__(self) -> str:
        return moved(self.old, self.new, "->")


class Changes(dict[str, Change]):
    """The features that change, by name. `derived` has the same for the columns that formulas compute from them."""

    derived: dict[str, Change]


class Subject(NamedTuple):
    """The row that a result is about, and all that is needed to speak of it.

    For an answer about the whole model, the row and the prediction mean nothing.
    """

    layout: Layout
    mapping: Mapping
    domain: Domain
    row: Row
    prediction: Any
    level: str
    certifier: Any = None  # This is a `proofs.writing.Certifier`, unless the answer was pickled.
    threshold: float | None = None
    stand_in: StandIn | None = None
    counted_on: tuple[int, int] | None = None  # If not all of the data is kept: how many rows are, and of how many.
    bands: Bands | None = None
    records: RelatedRecords | None = None  # It has them at the record level.

    def features_at(self, point: Floats) -> Floats:
        """The row that a point stands for. At the record level, a point says which records are deleted."""
        return self.records.features(self.row.values, point) if self.records else point

    def value(self, feature: int) -> Any:
        """The row's value of a feature. An integer stays exact, even if no float holds it."""
        given, own = self.row.raw[feature], self.layout.features[feature]
        return given if isinstance(given, int) and own.levels is None else plain(own.decode(self.row.values[feature]))

    def changes(self, point: Floats) -> Changes:
        """The features in which another row differs."""
        point = self.features_at(point)
        features, changed = self.layout.features, np.flatnonzero(~same(self.row.values, point)).tolist()
        changes = Changes(
            {features[v].name: Change(self.value(v), plain(features[v].decode(point[v]))) for v in changed}
        )
        ends = self.layout.completed(np.array([self.row.values, point]))[:, len(features) :].T
        changes.derived = {
            column.shown_as or column.name: Change(*(plain(column.decode(value)) for value in values))
            for column, values in zip(self.layout.derived, ends, strict=True)
            if (column.shown_as or not column.hidden) and not same(*values)
        }
        return changes

    def frame(self, *rows: Floats) -> pd.DataFrame:
        return self.layout.frame(np.array(list(map(self.features_at, rows))), self.row, with_sources=True)

    def members(self, groups: Iterable[str]) -> list[str]:
        """The features of some groups at this level."""
        features = self.mapping.groups(self.level)
        return list(dict.fromkeys(feature for group in groups for feature in features[group]))

    def entities(self, groups: Iterable[str]) -> tuple[str, ...]:
        if self.records:
            return tuple(entity for entity, frame in self.records.named(groups).items() if len(frame))
        if self.level == "entity":
            return tuple(group for group in groups if group not in self.mapping.unmapped)
        return self.mapping.entities_of(self.members(groups))

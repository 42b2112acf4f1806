"""A row's related records, as the answers at the record level speak of them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.model.domain import Domain
from xlogic.problem.aggregates import Aggregate, present_after


@dataclass(frozen=True, eq=False)
class RelatedRecords:
    """The records, numbered through the entities in turn. At this level a *point* says of each if it is deleted."""

    frames: dict[str, pd.DataFrame]
    columns: dict[str, list[Hashable]]  # Those that the schema declares, other than keys. Only they are ever shown.
    names: tuple[str, ...]
    parents: Ints
    aggregates: tuple[Aggregate, ...]  # The variable of each is a feature.

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def entities(self) -> Array:
        """Each record's entity."""
        return np.repeat(list(self.frames), [len(frame) for frame in self.frames.values()])

    def features(self, row: Floats, point: Floats | Bools) -> Floats:
        """A row's features after the deletions of a point."""
        values, present = row.copy(), present_after(point, self.parents)
        for one in self.aggregates:
            values[one.variable] = one.value(present)
        return values

    def deleted(self, point: Floats | Bools) -> tuple[str, ...]:
        return tuple(self.names[place] for place in np.flatnonzero(point).tolist())

    def taken_along(self, point: Floats | Bools) -> int:
        """How many records go only because an ancestor is deleted."""
        return int((~present_after(point, self.parents) & (point == 0)).sum())

    def described(self, names: Iterable[str]) -> dict[str, pd.DataFrame]:
        """Some records with only the columns that may be shown."""
        return {entity: frame[self.columns[entity]] for entity, frame in self.named(names).items()}

    def named(self, names: Iterable[str]) -> dict[str, pd.DataFrame]:
        """For each entity, those of its records that have these names, in their order and indexed by them."""
        places = np.array([self.index[name] for name in names], np.int64)
        frames, first = {}, 0
        for entity, frame in self.frames.items():
            own = places[(first <= places) & (places < first + len(frame))]
            frames[entity] = frame.iloc[own - first].set_axis([self.names[place] for place in own.tolist()])
            first += len(frame)
        return frames


@dataclass(frozen=True, eq=False)
class RecordDomain(Domain):
    """The rows that deleting records can give. `limits` says so in words."""

    limits: tuple[str, ...] = field(kw_only=True)

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        constraints = (constraint.label for constraint in self.constraints)
        return *self.limits, *self.formulas, *constraints, *(self.region.assumptions if self.region else ())

    @cached_property
    def ranges(self) -> tuple[str, ...]:
        return ()

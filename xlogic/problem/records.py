"""The problem of the record level: which of a row's related records to delete, so that it becomes a witness.

Each record has a variable, which is 0 while it is kept and 1 once it is deleted. A record is *present* if neither it
nor any of its ancestors is deleted. The present records give the aggregates their values, and those values make a
point of an ordinary problem over features, which says whether the point is a witness.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from math import fsum

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, same
from xlogic.model.grid import Grid
from xlogic.model.leaves import NO_LEAVES
from xlogic.model.space import Space
from xlogic.problem.problem import Problem

FUNCTIONS = "count", "sum", "mean", "min", "max"
COUNT, SUM, MEAN, MIN, MAX = range(5)
NOBODY = -1  # In place of a parent, a variable or an aggregate.
EPSILON, SINGLE_EPSILON = 2.0**-52, 2.0**-23
MOST_CORNERS = 256  # A point that rounding could move to more combinations of cells than this is left in doubt.


@dataclass(frozen=True, eq=False)
class Aggregate:
    """One aggregate of a row's records, and the variable that takes its value."""

    function: int
    values: Floats  # One for each record: NaN if the record does not count, and otherwise 1 in a count.
    variable: int = NOBODY
    stored: float | None = None  # The row's own value, which stands while every record that counts is present.
    single: bool = False  # Whether the variable is a float32.
    # If it is another aggregate with one more record, which is never deleted: that one's variable, and the record.
    extends: tuple[int, int] | None = None

    @cached_property
    def members(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def is_whole(self) -> bool:
        """Whether the values are whole numbers, and so small that no order of adding them rounds."""
        values = self.values[self.members]
        return bool((values % 1 == 0).all() and abs(values).sum() < (2.0**24 if self.single else 2.0**53))

    def exact(self, present: Bools) -> float:
        """The value with a sum rounded only once."""
        values = self.values[present & self.members]
        if self.function in (MIN, MAX):
            return float((np.min if self.function == MIN else np.max)(values)) if len(values) else np.nan
        total = fsum(values.tolist())
        return total if self.function != MEAN else total / len(values) if len(values) else np.nan

    def value(self, present: Bools) -> float:
        """The value that the model is given."""
        if self.stored is not None and present[self.members].all():
            return self.stored
        return float(np.float32(self.exact(present))) if self.single else self.exact(present)

    def doubt(self, present: Bools) -> float:
        """How far another order of addition could move the value."""
        counted = present & self.members
        is_stored = self.stored is not None and present[self.members].all()
        if self.function not in (SUM, MEAN) or self.is_whole or is_stored or counted.sum() < 2:
            return 0.0
        return EPSILON * float(abs(self.values[counted]).sum()) * (counted.sum() if self.function == SUM else 1)

    @cached_property
    def noise(self) -> float:
        """For any records, a bound on how far the model's value, or a solver's, lies from the true aggregate."""
        sizes = abs(self.values[self.members])
        largest = float(sizes.sum() if self.function <= SUM else sizes.max(initial=0.0))
        noise = float(np.nan_to_num(abs(self.value(self.members) - self.exact(self.members))))
        if self.function <= MEAN and not self.is_whole:
            noise += 4 * EPSILON * len(sizes) * float(sizes.sum())
        if self.function == MEAN or (self.function == SUM and not self.is_whole):
            noise += 2 * (SINGLE_EPSILON if self.single else EPSILON) * largest
        return noise


def present_after(deleted: Floats | Bools, parents: Ints) -> Bools:
    """The records that are left by some deletions."""
    present = np.append(np.asarray(deleted) == 0, True)  # The last entry is that of NOBODY.
    while (orphans := present[:-1] & ~present[parents]).any():
        present[:-1] &= ~orphans
    return present[:-1]


@dataclass(frozen=True, eq=False)
class RecordProblem:
    """A problem over features, together with the records that its aggregates are taken over."""

    features: Problem
    row: Floats  # A value for each of its variables. Those that no aggregate moves are held there.
    parents: Ints  # Each record's parent, which comes before it, or NOBODY.
    aggregates: tuple[Aggregate, ...]
    completed: Callable[[Floats], Floats]  # It brings up to date, in some points, what follows from the features.
    lead: Callable[[Floats], Floats]  # For some points, a guide to the search that is positive for a witness.
    spared: tuple[Bools, ...] = ()  # Sets of records, in each of which one must stay present.

    @cached_property
    def over_records(self) -> Problem:
        """The problem as the algorithms see it. Only its variables and its judge say anything."""
        nothing = Space.everything(Grid(np.zeros(1, np.int64), np.zeros(0)), np.zeros(0, bool), np.zeros(0, bool))
        space = nothing.with_indicators(len(self.parents))
        return Problem(space, NO_LEAVES, np.zeros(0), ((),), NO_LEAVES, (), self.verdict)

    @cached_property
    def moving(self) -> Ints:
        """The variables that are aggregates."""
        return np.array([one.variable for one in self.aggregates], np.int64)

    @cached_property
    def counts_of_spared(self) -> tuple[Aggregate, ...]:
        return tuple(Aggregate(COUNT, np.where(some, 1.0, np.nan)) for some in self.spared)

    @cached_property
    def held(self) -> Bools:
        """The features that no deletion changes."""
        held = np.ones(len(self.row), bool)
        held[self.moving] = held[[one.indicator for one in self.features.comparisons]] = False
        return held

    @property
    def is_linear(self) -> bool:
        """Whether a linear term reads a variable that deletions change."""
        return bool(self.features.sloped[~self.held].any())

    def present(self, deleted: Floats | Bools) -> Bools:
        return present_after(deleted, self.parents)

    def point(self, deleted: Floats | Bools) -> Floats:
        """The features after some deletions."""
        point, present = self.row.copy(), self.present(deleted)
        point[self.moving] = [one.value(present) for one in self.aggregates]
        return self.completed(point[None])[0]

    def verdict(self, deleted: Floats) -> bool | None:
        """Whether some deletions give a witness. None if that hangs on the order in which records are added up."""
        if not all(some[self.present(deleted)].any() for some in self.spared):
            return False
        points = list(islice(self._roundings(deleted), MOST_CORNERS + 1))
        verdicts = {self._verdict_at(point) for point in points}
        return verdicts.pop() if len(verdicts) == 1 and len(points) <= MOST_CORNERS else None

    def is_in_domain(self, deleted: Floats | Bools) -> bool:
        """Whether the aggregates are within their extents and obey the constraints after some deletions."""
        return self._is_inside(point := self.point(deleted)) and not len(self.features.broken_constraints(point))

    def _verdict_at(self, point: Floats) -> bool | None:
        return self._is_inside(point) and self.features.verdict(point)

    def _is_inside(self, point: Floats) -> bool:
        space, cells = self.features.space, self.features.space.locate(point)
        is_inside = space.open[cells] & ~(point < space.low[cells]) & ~(point > space.high[cells])
        is_inside &= same(space.snapped(point), point)
        return bool(is_inside[self.moving].all())

    def _roundings(self, deleted: Floats) -> Iterator[Floats]:
        """The point, and the extremes that rounding could move it to: across a cut, or along a linear term."""
        yield (point := self.point(deleted))
        space, doubts, present = self.features.space, np.zeros(len(point)), self.present(deleted)
        for one in self.aggregates:
            doubts[one.variable] = one.doubt(present)
        middle = point.copy()
        for one in (one for one in self.aggregates if doubts[one.variable]):
            middle[one.variable] = one.exact(present)
        with np.errstate(over="ignore"):
            low, high = (np.where(space.single, np.float32(end), end) for end in (middle - doubts, middle + doubts))
        cells = space.locate(point)
        slopes = [total.slopes[cells] for total in self.features.sums if total.slopes is not None]
        starts = [np.where(sign * slope > 0, high, low) for slope in slopes for sign in (1, -1)] or [point]
        straddling = np.flatnonzero(space.locate(low) != space.locate(high))
        for start, corner in product(starts, product(*zip(low[straddling], high[straddling], strict=True))):
            (variant := start.copy())[straddling] = corner
            if not same(variant, point).all():
                yield self.completed(variant[None])[0]

"""The problem of the record level: which of a row's related records to delete, so that it becomes a witness.

Each record has a variable, which is 0 while it is kept and 1 once it is deleted. A record is *present* if neither it
nor any of its ancestors is deleted. The present records give the aggregates their values, and those values make a
point of an ordinary problem over features, which says whether the point is a witness.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, same
from xlogic.model.definitions import Definitions
from xlogic.model.grid import LARGEST, Grid
from xlogic.model.leaves import NO_LEAVES
from xlogic.model.space import Space
from xlogic.problem.aggregates import COUNT, Aggregate, present_after
from xlogic.problem.problem import Problem
from xlogic.problem.tape import ANYTHING, Tape

MOST_CORNERS = 256  # A point that rounding could move to more combinations of cells than this is left in doubt.


@dataclass(frozen=True, eq=False)
class RecordProblem:
    """A problem over features, together with the records that its aggregates are taken over."""

    features: Problem
    row: Floats  # A value for each of its variables. Those that no aggregate moves are held there.
    parents: Ints  # Each record's parent, which comes before it, or NOBODY.
    aggregates: tuple[Aggregate, ...]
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
    def defined(self) -> Definitions:
        """The definitions that read an aggregate."""
        return self.features.definitions.downstream(self.moving) if self.features.definitions else Definitions()

    @cached_property
    def _tape(self) -> Tape:
        return Tape(self.defined, len(self.row), self.features.definitions or ())

    @cached_property
    def by_cells(self) -> Problem:
        """The problem over features with every variable free within its cell.

        Its judge would work a formula out from the sources' cells, so where there are formulas no tie is judged.
        """
        relaxed = self.features.relaxed()
        return replace(relaxed, judge=lambda _: True) if self.features.definitions else relaxed

    @cached_property
    def counts_of_spared(self) -> tuple[Aggregate, ...]:
        return tuple(Aggregate(COUNT, np.where(some, 1.0, np.nan)) for some in self.spared)

    @cached_property
    def held(self) -> Bools:
        """The variables that no deletion changes."""
        held = np.ones(len(self.row), bool)
        held[[*self.moving, *self.defined.variables, *(one.indicator for one in self.features.comparisons)]] = False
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
        return self._completed(point)

    def computed(self, points: Floats) -> Floats:
        """Some points with their defined variables brought up to date."""
        return np.clip(self.defined.computed(points), -LARGEST, LARGEST) if self.defined else points

    def _completed(self, point: Floats) -> Floats:
        """The same for one point, and for its indicators too."""
        point = self.computed(point[None])[0]
        for comparison in self.features.comparisons:
            point[comparison.indicator] = comparison.holds(point)
        return point

    def enclosed(self, low: Floats, high: Floats, may_be_missing: Bools) -> Floats:
        """Each variable's interval, with those of the defined ones worked out. NaN ends say that it has no number."""
        given = np.column_stack([np.fmin(low, np.inf), np.fmax(high, -np.inf), may_be_missing])
        given[self.defined.variables] = ANYTHING
        return self._tape.enclosed(given[None])[0]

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
        return bool(is_inside[self.moving].all() and (not self.defined or self.defined.allow(point[None], space)[0]))

    def _roundings(self, deleted: Floats) -> Iterator[Floats]:
        """The point, and the extremes that rounding could move it to: across a cut, or along a linear term."""
        yield (point := self.point(deleted))
        space, present, (low, high) = self.features.space, self.present(deleted), np.array([point, point])
        for one in self.aggregates:
            if doubt := one.doubt(present):
                ends = one.exact(present) + np.array([-doubt, doubt])
                low[one.variable], high[one.variable] = ends.astype(np.float32) if one.single else ends
        cells = space.locate(point)
        slopes = [total.slopes[cells] for total in self.features.sums if total.slopes is not None]
        starts = [np.where(sign * slope > 0, high, low) for slope in slopes for sign in (1, -1)] or [point]
        varied = np.flatnonzero(self._straddling(low, high) & (low < high))
        for start, corner in product(starts, product(*zip(low[varied], high[varied], strict=True))):
            (variant := start.copy())[varied] = corner
            if not same(variant, point).all():
                yield self._completed(variant)

    def _straddling(self, low: Floats, high: Floats) -> Bools:
        """The variables that lie in two cells between two points, and the sources of formulas that may do so."""
        space = self.features.space
        if not self.defined:
            return space.locate(low) != space.locate(high)
        low, high, _ = self.enclosed(low, high, np.isnan(low)).T
        is_wide = (space.locate(np.clip(low, -LARGEST, LARGEST)) != space.locate(np.clip(high, -LARGEST, LARGEST))) & (
            low < high
        )
        is_wide[self.defined.variables] |= self.features.sloped[self.defined.variables]
        return self.defined.ancestors(is_wide)

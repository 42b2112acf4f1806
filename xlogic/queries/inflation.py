"""Inflated explanations (Izza and others, 2024): each condition widened for as long as the box stays refuted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch

import numpy as np

from xlogic.arrays import Bools, Floats, below
from xlogic.clock import Deadline, Unsettled
from xlogic.problem.cost import Cost
from xlogic.queries.conditions import condition_of
from xlogic.queries.context import QueryContext
from xlogic.queries.moves import Moves
from xlogic.results import Abductive, Condition
from xlogic.results.obligations import BoxImpliesClass
from xlogic.solvers.oracle import Sat, TooClose
from xlogic.solvers.polishing import polished

MOST_ROUNDS = 20  # Each round moves a continuous bound to a nearer witness. A linear model needs only a few.


@singledispatch
def inflated(context: QueryContext, reason: Abductive, deadline: Deadline) -> Abductive:
    if reason.features is None:
        return reason
    fixed = [context.layout.index[condition.feature] for condition in reason.conditions]
    region = Region(context, fixed)
    region.box = reason.wider.box.copy() if reason.wider else region.box
    region.widened(fixed, deadline)
    if context.sure:
        region.context.refuted.add(region.box)
    coverage = _coverage(region, fixed, context.reference.rows)
    _, engine, proved = context.answered(reason.proved and region.is_widest)
    wider = BoxImpliesClass(region.context.model, region.box, context.label, conditions=region.conditions(fixed))
    return replace(reason, engine=engine, proved=proved, coverage=coverage, wider=wider)


def _coverage(region: "Region", fixed: Sequence[int], rows: Floats) -> float:
    """The share of the rows in a region. Each condition reads only its own column of the rows that are left."""
    grid, inside = region.context.space.grid, np.arange(len(rows))
    for v in fixed:
        cells = grid.cells(v)
        inside = inside[region.box[cells][np.searchsorted(grid.tops[cells], rows[inside, v])]]
    return len(inside) / len(rows)


def region_around(
    moves: Moves, point: Floats, label: int, deadline: Deadline
) -> tuple[tuple[Condition, ...], BoxImpliesClass | None]:
    """How far the changed values of a counterfactual may stray together, within the moves that are allowed.

    Also the claim that this makes, if there was time to widen them at all.
    """
    context, layout = moves.context, moves.context.layout
    changed = [layout.index[name] for name in context.subject.changes(point)]
    if not deadline.remaining:
        return tuple(
            Condition.exactly(name, change.new) for name, change in context.subject.changes(point).items()
        ), None
    allowed = moves.box & ~moves.space.grid.missing
    allowed[context.cells] &= moves.space.ordered & (moves.space.low < moves.space.high)[context.cells]
    reached = {v: cells for v in changed if (cells := allowed & (moves.space.grid.owners == v)).any()}
    ends = {v: (moves.space.low[cells].min(), moves.space.high[cells].max()) for v, cells in reached.items()}
    subject = context.subject._replace(row=layout.row_at(point))
    there = replace(context, subject=subject, values=context.model.completed(point), label=label)
    there = there.finer({v: np.array([below(max(low, -1e308)), high]) for v, (low, high) in ends.items()})
    region = Region(there, range(len(point)))
    space = there.space
    for v, (low, high) in ends.items():
        cells = space.grid.cells(v)
        is_between = (low <= space.low[cells]) & (space.high[cells] <= high)
        region.widest[cells] &= is_between if space.ordered[v] else allowed[moves.space.grid.cells(v)]
    region = region.widened(changed, deadline)
    return region.conditions(changed), BoxImpliesClass(region.context.model, region.box, label)


class Region:
    """A box round a row in which every point has the row's class."""

    def __init__(self, context: QueryContext, fixed: Sequence[int]) -> None:
        self.context, self.box, self.is_widest = context, context.space.fixing(context.cells[list(fixed)]), True
        self.widest = context.space.open.copy()

    def conditions(self, features: Sequence[int]) -> tuple[Condition, ...]:
        return tuple(condition_of(self.context, feature, self.box) for feature in features)

    def widened(self, features: Sequence[int], deadline: Deadline) -> "Region":
        """A level that the other conditions rule out is safe, but only misleads, and so is dropped in the end."""
        self._widen(features, deadline)
        if not self.context.model.domain.ties_features:
            return self
        categories = [v for v in features if not self.context.space.ordered[v]]
        try:
            impossible = self._impossible(self.box, categories, deadline)
            self.box[impossible] = False
            # Such a level may have stood in the way of another value, which may in turn make a level possible.
            again, is_growing = features, bool(impossible)
            while is_growing:
                size = self.box.sum()
                self._widen(again, deadline, only_possible=True)
                again, is_growing = categories, self.box.sum() > size
        except Unsettled:
            self.is_widest = False
        return self

    def _widen(self, features: Sequence[int], deadline: Deadline, only_possible: bool = False) -> None:
        for done, v in enumerate(features):
            turn = deadline.turn(len(features) - done, 2)  # Later features have less room, and are quicker.
            is_number = self.context.space.ordered[v]
            try:
                turn.check()
                for sign in (1, -1) if is_number and not np.isnan(self.context.values[v]) else ():
                    (self._stretch_value if self.context.model.continuous[v] else self._stretch_cells)(v, sign, turn)
                skipped = (
                    self._impossible(self.widest & ~self.box, [v], turn) if only_possible and not is_number else []
                )
                for cells in self._other_values(v):
                    self._try([cell for cell in cells if cell not in skipped], turn)
            except Unsettled:
                self.is_widest = False

    def _impossible(self, cells: Bools, categories: Sequence[int], deadline: Deadline) -> list[int]:
        """Those of some categories' cells that no point of the domain has together with the other conditions."""
        context, space = self.context, self.context.space
        anything = context.domain_oracle
        levels = np.setdiff1d(np.flatnonzero(cells & np.isin(space.grid.owners, categories)), context.cells).tolist()
        boxes = {cell: space.fixing(np.array([cell]), self.box) for cell in levels}
        return [cell for cell, box in boxes.items() if not isinstance(anything.solve(box, deadline), Sat)]

    def _try(self, cells: Sequence[int] | np.ndarray, deadline: Deadline) -> Floats | None:
        """Add some cells if that keeps the class. Else return a point that shows why not."""
        wider = self.box.copy()
        wider[cells] |= self.widest[cells]
        if (wider == self.box).all():
            return None
        space, new = self.context.space, np.flatnonzero(wider & ~self.box)
        # If one feature widens, the rest is refuted already. If several do, their new cells also meet the old ones.
        added = wider if np.ptp(space.grid.owners[new]) else space.fixing(new, wider)
        if not (context := self.context).refuted.hold(added):
            if isinstance(answer := context.oracle.solve(added, deadline), Sat):
                return answer.values
            context.refuted.add(wider if context.sure else added)
        self.box = wider
        return None

    def _other_values(self, v: int) -> list[list[int]]:
        """Each level, whole groups of a hierarchy first, and then missing."""
        feature, starts = self.context.layout.features[v], self.context.space.grid.starts
        hierarchy = self.context.subject.mapping.value_groups(feature.name).values()
        groups = sorted((values for level in hierarchy for values in level.values()), key=len, reverse=True)
        sets = [*groups, *([level] for level in feature.levels or ())]
        cells = ([starts[v] + int(feature.codes[x]) for x in some if x in feature.codes] for some in sets)
        return [*cells, [starts[v + 1] - 1]]

    def _beyond(self, v: int, sign: int) -> np.ndarray:
        """The cells on one side of the row's, nearest first."""
        own, starts = self.context.cells[v], self.context.space.grid.starts
        return np.arange(own + 1, starts[v + 1] - 1) if sign > 0 else np.arange(own - 1, starts[v] - 1, -1)

    def _stretch_cells(self, v: int, sign: int, deadline: Deadline) -> None:
        cells = self._beyond(v, sign)
        safe, most, trying = 0, len(cells), len(cells)
        while safe < most:
            if (witness := self._try(cells[:trying], deadline)) is None:
                safe = trying
            else:
                most = abs(self.context.space.locate(witness)[v] - self.context.cells[v]) - 1
            trying = (safe + most + 1) // 2

    def _stretch_value(self, v: int, sign: int, deadline: Deadline) -> None:
        """Stop just short of the nearest flip that is known, until none is left."""
        cells, own, spread = self._beyond(v, sign), self.context.values[v], self.context.reference.spreads[v]
        # A bound stops this share of the range before a flip, which is beyond the rounding of float64.
        short, edge = 1e-7, sign * np.inf
        for _ in range(MOST_ROUNDS):
            try:
                if (witness := self._try(cells, deadline)) is None:
                    return
                edge = own + sign * self._distance_to_flip(v, cells, witness, deadline)
            except TooClose:  # The bound is inside the rounding margin, which float32 makes wide.
                short, edge = 10 * short, self.context.space.low[cells[0]] if np.isinf(edge) else edge
            edge = own + sign * max(0.0, abs(edge - own) - short * spread)
            deadline.check()
            coarse = self.context.space.grid
            self.context = self.context.finer({v: np.array([edge if sign > 0 else below(edge)])})
            space = self.context.space
            self.box, self.widest = (box[coarse.parents_of(space.grid)] & space.open for box in (self.box, self.widest))
            cells = self._beyond(v, sign)
            cells = cells[space.grid.tops[cells] <= edge if sign > 0 else space.grid.bottoms[cells] >= edge]
        raise Unsettled

    def _distance_to_flip(self, v: int, cells: np.ndarray, witness: Floats, deadline: Deadline) -> float:
        problem, box = self.context.oracle.problem, self.box.copy()
        box[cells] |= self.widest[cells]
        cost = Cost(np.zeros(len(box)), np.eye(1, len(problem.space), v)[0], self.context.values)
        if problem.definitions:  # No linear programme follows a formula.
            spread = float(self.context.reference.spreads[v])
            in_shares = replace(cost, rates=cost.rates / spread)  # The precision of a least cost is meant for those.
            return spread * self.context.oracle.minimize(box, in_shares, deadline, known=witness).cost
        nearer = filter(problem.verdict, polished(problem, witness, box, cost))
        return min(float(abs(point[v] - self.context.values[v])) for point in (witness, *nearer))

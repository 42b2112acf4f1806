"""Contingencies found without a solver: where the class only just holds, almost any feature can flip it.

It is a beam search. Each round tries every move of one feature away from some points, and then follows, for each
number of changed groups, the moves that come nearest to a tie without losing the class.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, same
from xlogic.model.grid import HUGE
from xlogic.problem.single_moves import Moves, sums_after, weights_after
from xlogic.queries.context import QueryContext

FOLLOWED = 6  # This many points of each size are followed, so that a round costs about as much as one oracle call.
SIZES = 3  # From the smallest contingency up, this many sizes are followed. Larger ones are left to the solver.
MOST_VALUES = 400_000  # With this many for each point, the tables of a round take some 200 MB.
CLEARANCE = 3  # A number is moved to this many margins short of a tie, where the class is still sure.


class Proposal(NamedTuple):
    """A point that keeps the class and changes `size` other groups, and one that also changes this group and flips."""

    group: int
    size: int
    kept: Floats
    flipped: Floats


def suits(context: QueryContext) -> bool:
    """Whether no groups overlap, and the sums are of leaves and linear terms, and few enough."""
    problem = context.oracle.problem
    size = len(problem.sums) * (len(problem.space.open) + len(problem.leaves) // FOLLOWED // SIZES)
    return not (context.level.overlaps or problem.networks) and size <= MOST_VALUES


class NearTies:
    """The search around one row."""

    def __init__(self, context: QueryContext, start: Sequence[Floats]) -> None:
        self.context, self.problem, self.moves = context, context.oracle.problem, _moves(context)
        self.group_of = context.grouped.groups.of_cell[context.space.grid.starts[: len(context.row)]]
        self.points, self.seen = np.array([context.row, *start]), set[bytes]()
        self.least = len(np.unique(self.group_of[~same(start[0], context.row)])) - 1  # Of the flip's contingencies.

    def round(self, fewest: float, sizes: Floats) -> Iterator[Proposal]:
        """Pairs that are smaller than the groups' known sizes. No contingency is smaller than `fewest`."""
        context, points, moves = self.context, self.points, self.moves
        if not len(points):
            return
        self.seen |= {point.tobytes() for point in points}
        leads, is_allowed = self._leads(points), self._allowed(points)
        changes = ~same(points, context.row)
        by_group = changes @ (self.group_of[:, None] == np.arange(len(sizes) + 1)).astype(int)
        groups, counts = self.group_of[moves.variables], (by_group > 0).sum(axis=1)
        keeps = context.model.classifier.classify(points) == context.label
        is_pair = keeps[:, None] & is_allowed & (leads < 0) & (by_group[:, groups] == 0)
        yield from self._pairs(is_pair & (counts[:, None] < np.append(sizes, 0)[groups]), groups, counts, leads)
        in_group = by_group[:, groups] - changes[:, moves.variables] + ~same(moves.values, context.row[moves.variables])
        counts = counts[:, None] - (by_group[:, groups] > 0) + (in_group > 0)
        values, leads = self._nearer(leads)
        least = self.least = sizes[sizes > 0].min(initial=self.least)
        wanted = range(int(max(fewest, least - 1)), int(min(sizes.max(), least + SIZES)))
        leads = np.where(is_allowed & (leads > 0), leads, np.inf)
        self.points = np.array([one for size in wanted for one in self._closest(values, leads, counts == size)])

    def _leads(self, points: Floats) -> Floats:
        """How far each move leaves each point from another class. A tie counts as the decision rule says."""
        disjuncts = [[one for one in sums if not one.of_domain] for sums in self.problem.disjuncts]
        completed = np.array(list(map(self.context.model.completed, points)))
        after = sums_after(self.problem, [one for sums in disjuncts for one in sums], completed, self.moves)
        leads = np.full((len(points), len(self.moves.cells)), np.inf)
        for sums in disjuncts:
            own = [(one.margin + 1e-12) * (1 if one.strict else -1) - after[one] for one in sums]
            leads = np.minimum(leads, np.max(own, axis=0) if own else -np.inf)
        return leads

    def _allowed(self, points: Floats) -> Bools:
        """Which moves obey the constraints, as far as the features' cells can tell."""
        constraints, grid = self.problem.constraints, self.problem.space.grid
        if not constraints.tree_count or len(grid) > points.shape[1]:
            return np.ones((len(points), len(self.moves.cells)), bool)
        (met,) = weights_after(constraints, np.ones((len(constraints), 1)), grid, grid.locate(points))
        return np.asarray(met[:, self.moves.cells] == constraints.tree_count)

    def _pairs(self, is_pair: Bools, groups: Ints, counts: Ints, leads: Floats) -> Iterator[Proposal]:
        """For each group its smallest pair, if the model and the domain confirm it."""
        context, (point, move) = self.context, np.nonzero(is_pair)
        order = np.lexsort((leads[point, move], counts[point]))
        chosen = order[np.unique(groups[move[order]], return_index=True)[1]]
        point, move = point[chosen], move[chosen]
        flipped = self.points[point]
        flipped[np.arange(len(move)), self.moves.variables[move]] = self.moves.values[move]
        classes = context.model.classifier.classify(flipped) if len(move) else ()
        for k, label in enumerate(classes):
            kept = self.points[point[k]]
            if 0 <= label != context.label and context.obeys(kept) and context.obeys(flipped[k]):
                yield Proposal(int(groups[move[k]]), int(counts[point[k]]), kept, flipped[k])

    def _nearer(self, leads: Floats) -> tuple[Floats, Floats]:
        """The moves' values and leads. Where a cell holds a tie, the end that keeps the class is brought near to it."""
        moves, values = self.moves, np.broadcast_to(self.moves.values, leads.shape)
        lows = np.flatnonzero(moves.cells[1:] == moves.cells[:-1])
        if not len(lows):
            return values, leads
        values, leads = values.copy(), leads.copy()
        aim = CLEARANCE * max(total.margin for total in self.problem.sums) + 1e-9
        point, place = np.nonzero((leads[:, lows] > aim) != (leads[:, lows + 1] > aim))
        is_high = leads[point, lows[place] + 1] > aim
        kept, lost = (point, lows[place] + is_high), (point, lows[place] + ~is_high)
        slopes = (leads[kept] - leads[lost]) / (values[kept] - values[lost])
        tie = values[lost] + (aim - leads[lost]) / slopes
        near = self.context.space.rounded(moves.variables[kept[1]], tie, np.where(is_high, 1, -1))
        near = self.context.space.nearest(moves.cells[kept[1]], near)
        leads[kept], values[kept] = leads[lost] + slopes * (near - values[lost]), near
        return values, leads

    def _closest(self, values: Floats, leads: Floats, is_wanted: Bools) -> Iterator[Floats]:
        """The new points with the least leads. Moves with the same lead most likely reach the same leaves."""
        places = np.flatnonzero(is_wanted & (leads < np.inf))
        point, move = np.divmod(places, leads.shape[1])
        keys = leads.flat[places] + 1e-13 * (self.moves.variables[move] + point / len(leads))
        count = 0
        for k in np.unique(keys, return_index=True)[1][: 4 * FOLLOWED]:
            moved = self.points[point[k]].copy()
            moved[self.moves.variables[move[k]]] = values[point[k], move[k]]
            if count < FOLLOWED and moved.tobytes() not in self.seen and self.context.obeys(moved):
                self.seen.add(moved.tobytes())
                count += 1
                yield moved


def _moves(context: QueryContext) -> Moves:
    """To each open cell's value that is nearest to the row. Where values matter within cells, to both ends."""
    space, row = context.space, context.row
    cells = np.flatnonzero(space.open[: space.grid.starts[len(row)]])
    has_ends = context.model.continuous[space.grid.owners[cells]] & (space.low[cells] < space.high[cells])
    has_ends &= space.reach[cells] < HUGE  # The model may reject the far end of an unbounded cell.
    cells = np.repeat(cells, 1 + has_ends)
    variables, is_second = space.grid.owners[cells], np.append(False, cells[1:] == cells[:-1])
    ends = np.where(is_second, space.high[cells], space.low[cells])
    near = space.nearest(cells, np.where(np.isnan(row), context.reference.medians, row)[variables])
    return Moves(variables, cells, np.where(np.repeat(has_ends, 1 + has_ends), ends, near))

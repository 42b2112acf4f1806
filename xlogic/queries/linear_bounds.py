"""Lower bounds on all the contingencies of a linear model at once, from one pass over the cells.

A group's *gain* is the most that it can add to a sum, whatever the others do. If it has none, it never flips the class.
Otherwise its contingency must leave the sum short of a flip by no more than the gain. The values that one change can
give are known, and where those are far apart, as for counts and categories, they may all miss so narrow a band.

Among several classes, a group may help only a far one, and the contingency must come near that without giving way to
another. With F and G for what it adds to their two sums, every price p >= 0 gives the Lagrangian bound

    F - p * G >= needed_F - gain - p * room_G.

The left side is a sum over the changed groups, each of which is *worth* at most some amount. So a contingency of a
given size can hold only groups that are worth nearly as much as the best (reduced-cost fixing).
"""

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.model.classifier import Classifier
from xlogic.problem.problem import OWN_ROUNDING, Sum
from xlogic.problem.self_composition import adds_more
from xlogic.queries.context import QueryContext

NEAREST = 3  # So many of the nearest classes are given a price. The others are seldom in the way.
PRICES = np.geomspace(1 / 8, 8, 19).tolist()  # Any price is valid, and the scores of all classes have a like scale.
BOUNDLESS = 1e300  # It stands for infinity, and many of them can still be added.


def suits(context: QueryContext) -> bool:
    """Whether the sums have only linear terms, which read nothing but features, and no groups overlap."""
    problem, classifier = context.oracle.problem, context.model.classifier
    is_linear = type(classifier) is Classifier and not len(problem.leaves) and not context.level.overlaps
    has_tables = all(total.offsets is not None and not total.arguments for total in problem.sums)
    return is_linear and has_tables and len(context.space) == len(context.row)


def fewest_changes(context: QueryContext) -> Floats:
    """For each group, a lower bound on its contingency: 0, 1, 2 or infinity."""
    fewest = np.full(len(context.level), np.inf)
    for total in context.oracle.problem.sums:  # Some sum must come to hold that did not before.
        fewest = np.minimum(fewest, Rises(context, total).fewest())
    return fewest


class LagrangianBounds:
    """The bounds of one row, for each sum that can flip its class.

    A sum has its groups' `Rises.fewest`, and three tables with a line for each price: what each group is worth, the
    same from the highest down, and what each group's contingency must be worth.
    """

    def __init__(self, context: QueryContext) -> None:
        problem = context.oracle.problem
        rises = {total: Rises(context, total) for total in problem.sums}
        flipping = sorted((rises[sums[0]] for sums in problem.disjuncts if len(sums) == 1), key=lambda one: one.room)
        self.count, self.tables = len(context.level), []
        for own in rises.values():
            prices = [(own, 0.0), *((other, p) for other in flipping[:NEAREST] if other is not own for p in PRICES)]
            worth = np.array([own.worth(other, p) / (1 + p) for other, p in prices])
            needed = np.array([(own.needed - own.gains - p * other.room) / (1 + p) for other, p in prices])
            self.tables.append((own.fewest(), worth, -np.sort(-worth), needed))

    def useful(self, group: int, size: int) -> Ints:
        """The only groups that can be in a contingency of just this size, from the most promising down."""
        slack = np.full(self.count, -np.inf)
        for fewest, worth, best, needed in self.tables:
            if fewest[group] <= size and (best[:, :size].sum(axis=1) >= needed[:, group]).all():
                from_others = best[:, : max(size - 1, 0)].sum(axis=1) - needed[:, group]
                slack = np.maximum(slack, (worth + from_others[:, None]).min(axis=0))
        slack[group] = -np.inf
        return np.argsort(-slack, kind="stable")[: np.count_nonzero(slack >= 0)]


class Rises:
    """What a sum gains over the row's value when one variable moves within an open cell: base + slope * value."""

    def __init__(self, context: QueryContext, total: Sum) -> None:
        assert total.offsets is not None and total.slopes is not None
        space, cells = context.space, np.flatnonzero(context.space.open)
        self.context, self.variables = context, space.grid.owners[cells]
        self.groups = context.grouped.groups.of_cell[cells]
        terms = total.offsets[context.cells] + total.slopes[context.cells] * np.nan_to_num(context.values)
        self.slopes, self.ends = total.slopes[cells], np.nan_to_num([space.low[cells], space.high[cells]])
        self.bases = total.offsets[cells] - terms[self.variables]
        slack = total.margin + OWN_ROUNDING * (abs(terms).sum() + abs(total.constant))
        # A point that keeps the class lies at most `room` above the row, and one that flips at least `needed`.
        self.room, self.needed = slack - total.constant - terms.sum(), -slack - total.constant - terms.sum()
        self.helps = adds_more(total.offsets, total.slopes, space, cells, context.cells[self.variables])
        self.gains = self._by_group(self.bases + self.slopes * self.ends)

    def _by_group(self, at_ends: Floats) -> Floats:
        """The most that each group can add, given what a move to either end of each cell adds."""
        context, count = self.context, len(self.context.level)
        most = np.zeros(len(context.space))
        np.maximum.at(most, self.variables, at_ends.max(axis=0))
        return np.bincount(context.grouped.groups.of_cell[context.cells], most, count + 1)[:count].astype(float)

    def fewest(self) -> Floats:
        """The fewest other changes after which each group can make the sum hold, as far as single moves tell."""
        context, count, gains = self.context, len(self.context.level), self.gains
        nearest, is_whole = np.zeros(count + 1), context.space.unit[self.variables] == 1
        np.maximum.at(nearest, self.groups, _highest_below(self.room, self.bases, self.slopes, self.ends, is_whole))
        if any(len(members) > 1 for members in context.level.members):
            nearest[:] = self.room  # Several features can change for the price of one.
        best, second = np.sort(np.append(nearest, 0.0))[[-1, -2]]
        others = np.where(nearest[:count] == best, second, best)
        fewest = (gains < self.needed).astype(float) + (gains + others < self.needed)
        return np.where(np.bincount(self.groups, self.helps, count + 1)[:count] > 0, fewest, np.inf)

    def worth(self, other: "Rises", price: float) -> Floats:
        """The most that each group can add to this sum, less a price for what it adds to the other."""
        with np.errstate(all="ignore"):  # An unbounded variable is worth any amount.
            sizes = sum(p * (abs(one.bases) + abs(one.slopes * self.ends)) for one, p in ((self, 1), (other, price)))
            net = self.bases - price * other.bases + (self.slopes - price * other.slopes) * self.ends
            return self._by_group(np.nan_to_num(net + OWN_ROUNDING * sizes, nan=BOUNDLESS).clip(max=BOUNDLESS))


def _highest_below(limit: float, bases: Floats, slopes: Floats, ends: Floats, is_whole: Bools) -> Floats:
    """For each cell, a bound on the most that `base + slope * value` can be without passing a limit."""
    low, high = np.sort(bases + slopes * ends, axis=0)
    with np.errstate(all="ignore"):
        stepped = low + abs(slopes) * np.floor((limit - low) / abs(slopes) + 1e-6)
    # From a far end, the steps would be lost in rounding.
    within = np.where(is_whole & (abs(ends).max(axis=0) < 1e5), stepped, limit)
    return np.where(high <= limit, high, np.where(low <= limit, within, -np.inf))

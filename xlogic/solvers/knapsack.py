"""The cheapest point that satisfies one linear sum: a multiple-choice knapsack with continuous and whole variables.

    minimise sum_v cost_v(x_v)   subject to   sum_v gain_v(x_v) >= need,   gain_v = offset + slope * x_v in each cell

It is solved by branch and bound on the Lagrangian dual. For any multiplier m >= 0,

    m * need + sum_v min over x_v of (cost_v(x_v) - m * gain_v(x_v))

is a lower bound, and each minimum has a closed form in each cell. The best m is found by chords: given a minimiser that
falls short and one that suffices, m is set to the slope between them. If those two differ only in real numbers on one
line, a point between them attains the bound. Otherwise the variable in which they differ most is split.
"""

from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, above
from xlogic.clock import Deadline
from xlogic.model.space import Space, on_lattice
from xlogic.problem.cost import PRECISION, Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.solvers.oracle import Optimum

GAP = 1e-9  # A node is closed once its bound is within this share of the best cost, which is well within PRECISION.
MOST_CHORDS = 60  # On a quadratic cost each chord halves the bracket, so this reaches the precision of a float.
OWN_ROUNDING = 1e-13  # As a share of the largest gains, this is more than our own additions can lose.
UNBOUNDED = 1e30  # A cell that reaches this far has no best end.
WIDEST_TOLERANCE = 1e-3  # An answer whose cost the library's rounding leaves less certain than this is not proved.


class Choice(NamedTuple):
    """A point, with each variable's gain, the total of those, and its cost."""

    values: Floats
    gains: Floats
    gain: float
    cost: float


def linear_optimum(
    problem: Problem, box: Bools, cost: Cost, deadline: Deadline, squared: bool = False
) -> Optimum | None:
    """Bounds from the last linear sum of each disjunct, or None if one has no such sum. With `squared`, each term is.

    The bound is for the sum less its margin, and the witness is for the sum beyond its margin. If nothing else in the
    problem excludes that witness, only the library's rounding parts the two, and the optimum's precision says so.
    """
    sums = [[one for one in disjunct if one.slopes is not None and _is_plain(one)] for disjunct in problem.disjuncts]
    if not all(sums) or problem.space.reach[problem.sloped[problem.space.grid.owners]].max(initial=0) > UNBOUNDED:
        return None
    lower, sure, upper, best = np.inf, np.inf, np.inf, None
    for *_, total in sums:
        knapsack = Knapsack(replace(problem.space, open=box & problem.space.open), total, cost, squared)
        bound, found = knapsack.solve(-total.margin - knapsack.rounding, upper, deadline)
        lower = min(lower, bound)
        if found and not problem.verdict(found.values):
            bound, found = knapsack.solve(2 * total.margin + knapsack.rounding, upper, deadline)
        sure = min(sure, bound)
        if found and problem.verdict(found.values):
            upper, best = found.cost, found.values
    precision, size = PRECISION * cost.size(upper), cost.size(upper)
    if upper - sure <= precision < upper - lower <= WIDEST_TOLERANCE * size:
        precision = upper - lower
    return Optimum(best, upper, min(lower, upper), precision)


def _is_plain(total: Sum) -> bool:
    return not (len(total.trees) or total.implied or total.curves)


class Knapsack:
    """One sum and one cost. A node of the search is a `Space`, whose cells and ranges are those still allowed."""

    def __init__(self, space: Space, total: Sum, cost: Cost, squared: bool) -> None:
        assert total.offsets is not None and total.slopes is not None
        self.space, self.constant, self.offsets, self.slopes = space, total.constant, total.offsets, total.slopes
        self.cost, self.squared, owners = cost, squared, space.grid.owners
        self.rates, self.origin = cost.rates[owners], np.nan_to_num(cost.origin)[owners]
        self.units, self.anchors = space.unit[owners], space.anchor[owners]
        sizes = np.where(space.open, abs(self.offsets) + abs(self.slopes) * np.minimum(space.reach, UNBOUNDED), 0.0)
        self.rounding = OWN_ROUNDING * (abs(self.constant) + np.maximum.reduceat(sizes, space.grid.starts[:-1]).sum())

    def solve(self, least: float, upper: float, deadline: Deadline) -> tuple[float, Choice | None]:
        """A lower bound on the cost of a sum of at least `least`, and the best such point under `upper`."""
        need, best, order = least - self.constant, None, count()
        pending, closed = [(0.0, next(order), self.space)], np.inf
        while pending and pending[0][0] < upper * (1 - GAP) and deadline.remaining:
            space = heappop(pending)[2]
            if (dual := self._dual(space, need)) is None:
                continue
            bound, short, enough = dual
            found = self._between(space, short, enough, need)
            if found.cost < upper:
                upper, best = found.cost, found
            halves = self._halves(space, short, enough, found) if bound < upper * (1 - GAP) else []
            closed = closed if halves else min(closed, bound)
            for half in halves:
                heappush(pending, (bound, next(order), half))
        return min([closed, *(bound for bound, _, _ in pending[:1])]) * (1 - GAP), best

    def _dual(self, space: Space, need: float) -> tuple[float, Choice, Choice] | None:
        """The bound, and the minimisers on either side of the need. None if no point of the node has that much gain."""
        if not space.grid.holding(space.open).all() or (enough := self._minimiser(space, np.inf)).gain < need:
            return None
        if (short := self._minimiser(space, 0.0)).gain >= need:
            return short.cost, short, short
        bound = short.cost
        for _ in range(MOST_CHORDS):
            multiplier = max(enough.cost - short.cost, 0.0) / (enough.gain - short.gain)
            found = self._minimiser(space, multiplier)
            bound = max(bound, found.cost + multiplier * (need - found.gain))
            if bound >= (short.cost + multiplier * (need - short.gain)) * (1 - GAP / 10):
                break
            short, enough = (found, enough) if found.gain < need else (short, found)
        return bound, short, enough

    def _minimiser(self, space: Space, multiplier: float) -> Choice:
        """The point that minimises cost - multiplier * gain. At an infinite multiplier, that of the most gain."""
        with np.errstate(all="ignore"):
            pull = np.where(self.slopes == 0, 0.0, multiplier * self.slopes)
            if self.squared:
                wanted = self.origin + np.where(pull == 0, 0.0, pull / (2 * self.rates**2))
                near = on_lattice(np.round((wanted - self.anchors) / self.units), self.units, self.anchors)
                wanted = np.where((self.units > 0) & np.isfinite(near), near, wanted)
            else:
                wanted = np.where(abs(pull) > self.rates, np.sign(pull) * np.inf, self.origin)
            values = np.minimum(np.maximum(wanted, space.low), space.high)
            gains, costs = self._terms(slice(None), values)
            scores = np.where(space.open, -gains if multiplier == np.inf else costs - multiplier * gains, np.inf)
        grid = space.grid
        is_least = scores == np.minimum.reduceat(scores, grid.starts[:-1])[grid.owners]
        cells = (ties := np.flatnonzero(is_least))[np.searchsorted(ties, grid.starts[:-1])]
        return Choice(values[cells], gains[cells], gains[cells].sum(), costs[cells].sum())

    def _terms(self, cells: Ints | slice, values: Floats) -> tuple[Floats, Floats]:
        """The gain and the cost of a value in each of some cells."""
        values = np.where(np.isnan(values), self.origin[cells], values)
        costs = self.cost.fees[cells] + self.rates[cells] * abs(values - self.origin[cells])
        return self.offsets[cells] + self.slopes[cells] * values, costs**2 if self.squared else costs

    def _between(self, space: Space, short: Choice, enough: Choice, need: float) -> Choice:
        """The point on the way from `short` to `enough` that just meets the need, if it is one and is cheaper."""
        share = 1.0 if short is enough else (need + self.rounding / 2 - short.gain) / (enough.gain - short.gain)
        rising = np.where(enough.values >= short.values, 1, -1)
        on_way = short.values + min(share, 1.0) * (enough.values - short.values)
        values = np.where(
            space.ordered & ~np.isnan(on_way),
            space.rounded(np.arange(len(space)), on_way, rising),
            enough.values,
        )
        cells = space.locate(values)
        gains, costs = self._terms(cells, values)
        is_inside = space.open[cells].all() and not ((values < space.low[cells]) | (values > space.high[cells])).any()
        if is_inside and gains.sum() >= need and (costs.sum() <= enough.cost or space.single.any()):
            return Choice(values, gains, gains.sum(), costs.sum())
        return enough

    def _halves(self, space: Space, short: Choice, enough: Choice, found: Choice) -> list[Space]:
        """Two nodes that part the minimisers. Whole numbers and categories come first, since they cause the gap."""
        jumps = abs(enough.gains - short.gains)
        is_discrete = (jumps > 0) & ((space.unit > 0) | (space.locate(short.values) != space.locate(enough.values)))
        if jumps[v := int(np.argmax(jumps * is_discrete if is_discrete.any() else jumps))] <= self.rounding:
            return []
        is_own, (low, high) = space.grid.owners == v, sorted([short.values[v], enough.values[v]])
        if not space.ordered[v] or np.isnan(low + high):
            is_chosen = np.arange(len(is_own)) == space.locate(enough.values)[v]
            return [replace(space, open=space.open & (~is_own | side)) for side in (is_chosen, ~is_chosen)]
        cut = found.values[v] if low < found.values[v] < high else low / 2 + high / 2
        cut, free = cut if low <= cut < high else low, np.where(np.arange(len(space)) == v, 0.0, np.inf)
        far = np.full(len(space), np.inf)
        under = space.limited(-far, free + cut, space.unit, space.anchor)
        over = space.limited(above(cut) - free, far, space.unit, space.anchor)
        return [under, replace(over, open=over.open & ~(is_own & space.grid.missing))]

"""Best-first branch and bound. The problem's other requirements are met lazily, by splitting where a point breaks one.

The library rounds, so the sum is solved twice: with its margin added for the bound, and taken off for the witness.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, above
from xlogic.clock import Deadline
from xlogic.problem.cost import PRECISION, Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.rounding import margin_by_cell
from xlogic.solvers.knapsack.dual import CHOICE, ENOUGH, FOUND, GAP, PIECE, SHORT, bounded
from xlogic.solvers.oracle import Optimum

OWN_ROUNDING = 1e-13  # As a share of the largest gains, this is more than our own additions can lose.
UNBOUNDED = 1e30  # A cell that reaches this far has no best end.
WIDEST_TOLERANCE = 1e-2  # An answer whose cost the library's rounding leaves less certain than this is not proved.


class FinalOptimum(Optimum):
    """Only the library's rounding parts these bounds, so no further search can bring them nearer."""


class Best(NamedTuple):
    """A lower bound on the cost, and the cheapest point that was found, with its cost."""

    bound: float
    cost: float
    values: Floats | None


def linear_optimum(
    problem: Problem, box: Bools, cost: Cost, deadline: Deadline, squared: bool = False
) -> Optimum | None:
    """Bounds from the last linear sum of each disjunct, or None if one has no such sum. With `squared`, each term is.

    If nothing else in the problem excludes the witness, the optimum is final, and its precision states the rounding.
    """
    sums = [[one for one in disjunct if one.slopes is not None and _is_plain(one)] for disjunct in problem.disjuncts]
    if not all(sums) or problem.space.reach[problem.sloped[problem.space.grid.owners]].max(initial=0) > UNBOUNDED:
        return None
    lower, sure, upper, best = np.inf, np.inf, np.inf, None
    for disjunct, (*_, total) in zip(problem.disjuncts, sums, strict=True):
        knapsack = Knapsack(problem, disjunct, total, box, cost, squared)
        found = knapsack.solve(+1, upper, deadline)
        lower = min(lower, found.bound)
        if found.values is not None and not problem.verdict(found.values):
            found = knapsack.solve(-1, upper, deadline)
        sure = min(sure, found.bound)
        if found.values is not None and problem.verdict(found.values):
            upper, best = found.cost, found.values
    paid = np.inf if best is None else float((cost.each(best, problem.space) ** (1 + squared)).sum())
    precision, size = PRECISION * cost.size(paid), cost.size(paid)
    if not upper - sure <= precision:
        return Optimum(best, paid, min(lower, paid), precision)
    return FinalOptimum(best, paid, min(lower, paid), tolerance_of(paid - lower, size))


def tolerance_of(gap: float, size: float) -> float:
    """The precision to state for bounds that only the library's rounding parts, at a cost of this `Cost.size`."""
    return max(PRECISION * size, gap) if gap <= WIDEST_TOLERANCE * size else PRECISION * size


def _is_plain(total: Sum) -> bool:
    return not (len(total.trees) or total.implied or total.arguments)


class Knapsack:
    """One sum of a disjunct, and one cost."""

    def __init__(
        self, problem: Problem, disjunct: tuple[Sum, ...], total: Sum, box: Bools, cost: Cost, squared: bool
    ) -> None:
        assert total.offsets is not None and total.slopes is not None
        self.problem, self.space, self.total, self.squared = problem, problem.space, total, squared
        self.tables = [one for one in disjunct if one.offsets is not None and one.slopes is None and _is_plain(one)]
        space, cells = self.space, np.flatnonzero(box & self.space.open)
        self.pieces = pieces = np.empty(len(cells), PIECE)
        pieces["cell"], pieces["variable"] = cells, (owners := space.grid.owners[cells])
        pieces["origin"], is_missing = np.nan_to_num(cost.origin)[owners], space.grid.missing[cells]
        pieces["low"], pieces["high"] = np.where(is_missing, pieces["origin"], [space.low[cells], space.high[cells]])
        pieces["offset"], pieces["slope"] = total.offsets[cells], total.slopes[cells] * ~is_missing
        pieces["unit"], pieces["fee"], pieces["rate"] = space.unit[owners], cost.fees[cells], cost.rates[owners]
        self.margin, offsets, slopes = margin_by_cell(total, space)
        self.errors = offsets[cells], slopes[cells]
        sizes = space.open * (abs(total.offsets) + abs(total.slopes) * np.minimum(space.reach, UNBOUNDED))
        self.rounding = OWN_ROUNDING * (abs(total.constant) + np.maximum.reduceat(sizes, space.grid.starts[:-1]).sum())

    def solve(self, sign: int, upper: float, deadline: Deadline) -> Best:
        """The cheapest point under `upper` at which the sum may hold or, with a sign of -1, surely does."""
        pieces, best, order = self.pieces.copy(), None, count()
        pieces["offset"] += sign * self.errors[0]
        pieces["slope"] += sign * self.errors[1]
        need = -self.total.constant - sign * (self.margin + self.rounding)
        pending, closed, choices = [(0.0, next(order), pieces)], np.inf, np.empty((3, len(self.space)), CHOICE)
        while pending and pending[0][0] < upper * (1 - GAP) and deadline.remaining:
            pieces = heappop(pending)[2]
            bound = bounded(pieces, need, self.squared, upper, choices, kept := np.empty(len(pieces), bool))
            found, parts = choices[FOUND], None
            if bound < upper and (paid := found["cost"].sum()) < upper:
                cells = pieces["cell"][found["piece"]]
                if (parts := self._mending(pieces[kept], cells)) is None:
                    upper, best = paid, (pieces[found["piece"]], found["value"].copy())
            if parts is None and bound < upper * (1 - GAP):
                parts = self._halves(pieces, kept, choices)
            closed = min(closed, bound if parts is None else upper)
            for part in parts or ():
                heappush(pending, (bound, next(order), part))
        bound = min([closed, *(bound for bound, _, _ in pending[:1])]) * (1 - GAP)
        return Best(bound, upper, best and self._point(*best))

    def _point(self, pieces: Array, values: Floats) -> Floats:
        """Values that the variables can hold. One in float32 is rounded the way that gains."""
        space, directions = self.space, np.where(pieces["slope"] < 0, -1, 1)
        rounded = space.rounded(pieces["variable"], values, directions)
        return space.nearest(pieces["cell"], np.where(space.unit > 0, space.snapped(values), rounded))

    def _mending(self, pieces: Array, cells: Ints) -> list[Array] | None:
        """If these cells break a constraint or a sum of offsets, parts of a node that hold all points that do not."""
        constraints, grid = self.problem.constraints, self.space.grid
        for tree in constraints.missed(cells, grid)[:1] if constraints.tree_count else ():
            return [pieces[box[pieces["cell"]]] for box in self._boxes(tree)]
        for total in self.tables:
            assert total.offsets is not None
            if total.constant + total.offsets[cells].sum() < -total.margin - self.rounding:
                gains = total.offsets[pieces["cell"]] > total.offsets[cells][pieces["variable"]]
                return list(_first_to_gain(pieces, gains))
        return None

    def _boxes(self, tree: int) -> Iterator[Bools]:
        constraints, grid = self.problem.constraints, self.space.grid
        for leaf in range(*constraints.starts[tree : tree + 2]):
            runs = constraints.runs[slice(*constraints.run_starts[leaf : leaf + 2])]
            box = ~np.isin(grid.owners, grid.owners[runs[:, 0]])
            for low, high in runs:
                box[low:high] = True
            yield box

    def _halves(self, pieces: Array, kept: Bools, choices: Array) -> list[Array] | None:
        """Two nodes that part the minimisers. Whole numbers and categories come first, since they cause the gap."""
        short, enough = choices[SHORT], choices[ENOUGH]
        jumps = abs(enough["gain"] - short["gain"])
        discrete_jumps = jumps * ((self.space.unit > 0) | (short["piece"] != enough["piece"]))
        if jumps[v := (discrete_jumps if discrete_jumps.max() > self.rounding else jumps).argmax()] <= self.rounding:
            return None
        (first, low), (last, high) = sorted(one[["piece", "value"]][v].item() for one in (short, enough))
        sides, middle = np.arange(len(pieces)), (first + last) // 2
        is_other, under, over = pieces["variable"] != v, pieces.copy(), pieces.copy()
        if first == last:
            unit, cut = self.space.unit[v], choices[FOUND]["value"][v]
            cut = cut if low < cut < high else low / 2 + high / 2
            cut = low + unit * np.floor((cut - low) / unit + 1e-9) if unit else cut if cut < high else low
            under["high"][first], over["low"][first] = cut, min(cut + unit if unit else above(cut), high)
        return [
            under[kept & (is_other | (sides <= middle))],
            over[kept & (is_other | (sides >= middle + (first < last)))],
        ]


def _first_to_gain(pieces: Array, gains: Bools) -> Iterator[Array]:
    """For each variable that has a piece which gains, the node in which it is the first to lie in one."""
    variables = pieces["variable"]
    for v in np.unique(variables[gains]):
        yield pieces[np.where(variables == v, gains, (variables > v) | ~gains)]

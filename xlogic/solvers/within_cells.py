"""Values within cells, for continuous problems that SMT cannot take: those with curves, or with many trees.

A back end that knows only cells solves the relaxation (`Problem.relaxed`), and so lists every combination of cells
that may hold a witness. Around each, the leaves are fixed, and what is left is a small problem in the continuous
variables alone. That is solved by interval branch and bound. In a box of values each sum is bounded by a linear
function c + m.x, and for any price p >= 0 a witness within the budget has

    c + m.x + p * (budget - cost(x)) >= 0.

Each variable has its own concave term in that, so it is easily maximised, and it limits how far each variable can be
from its best value. A box that this neither refutes nor gives a witness for is halved.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, above
from xlogic.clock import Deadline
from xlogic.model.curves import RisingCurve
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Comparison, Problem, Sum
from xlogic.solvers.backend import Candidate, Refinement
from xlogic.solvers.oracle import TooClose, Unsat

SHARES = np.linspace(0.0, 1.0, 129)  # A curve or a path is sampled here. With numpy, fewer would take as long.
ZOOMS = 4  # Each one finds the first witness on a path 128 times more exactly.
ROUNDING = 1e-14  # As a share of the sizes of its terms, this is more than a bound's own arithmetic can lose.
SHRUNK = 0.5  # A box that has narrowed to this share in some variable is bounded again before it is halved.


class WithinCells(Refinement):
    """Searches the values round each candidate of the relaxation."""

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        problem, doubted = self.problem, False
        searched: dict[bytes, list[Room]] = {}  # By the cells of the other variables.
        for rough in self.discrete.candidates(box, budget, deadline):
            if isinstance(rough, Unsat):
                break
            cells = problem.space.locate(rough.values)
            rooms = searched.setdefault(cells[~problem.continuous].tobytes(), [])
            if any(room.holds(cells) for room in rooms):
                continue
            rooms.append(room := Room(problem, cells, box, budget))
            for disjunct in problem.disjuncts:
                for found in room.search(disjunct, deadline):
                    doubted |= not found.is_sure
                    yield found
        if doubted:
            raise TooClose
        yield Unsat()


def relaxation_of(problem: Problem) -> Problem:
    """The relaxation, in which the back end tells all the cells of a compared variable apart, and so lists them all."""
    grid, compared = problem.space.grid, np.flatnonzero(problem.continuous & ~problem.sloped).tolist()
    trees = [[{v: cell} for cell in np.eye(len(grid.tops[grid.cells(v)]), dtype=bool)] for v in compared]
    return problem.relaxed().obeying(*trees) if trees else problem.relaxed()


class Affine(NamedTuple):
    """constant + slopes.x, which the library knows to within a margin."""

    constant: float
    slopes: Floats
    margin: float


class Condition(NamedTuple):
    """A sum or a comparison in a room: it holds where the straight part and the curves add up to at least 0."""

    straight: Affine
    curves: tuple[tuple[Affine, RisingCurve], ...] = ()

    def least(self, points: Floats) -> Floats:
        """The least that the library can make of it at each point."""

        def lowest(part: Affine) -> Floats:
            return part.constant - part.margin + points @ part.slopes

        return lowest(self.straight) + sum(curve.bounds(lowest(argument))[0] for argument, curve in self.curves)

    def bound(self, low: Floats, high: Floats) -> tuple[float, Floats]:
        """The constant and the slopes of a linear function that is at least as high throughout a box."""
        constant, slopes = self.straight.constant + self.straight.margin, self.straight.slopes
        for argument, curve in self.curves:
            ends = argument.slopes * [low, high]
            least, most = ends.min(axis=0).sum(), ends.max(axis=0).sum()
            moves = least + (most - least) * SHARES
            heights = curve.bounds(argument.constant + argument.margin + moves)[1]
            slope = (heights[-1] - heights[0]) / (most - least) if most > least else 0.0
            # Between two samples the curve is no higher than at the second, and the line no lower than at the first.
            constant += (heights[1:] - slope * moves[:-1]).max()
            slopes = slopes + slope * argument.slopes
        return constant, slopes


class Room:
    """The values round some cells for which no leaf, line or fee changes. Only the `free` variables move in it."""

    def __init__(self, problem: Problem, cells: Ints, box: Bools, budget: Budget, *tables: Ints) -> None:
        """No entry of the `tables` changes in it either."""
        space, cost = problem.space, budget.cost
        self.problem, self.cells, self.budget = problem, cells, budget
        assert problem.instance is not None
        origin = problem.instance if cost is None else cost.origin
        self.point = np.where(problem.continuous, space.nearest(cells, origin), space.low[cells])
        self.free = free = np.flatnonzero(problem.continuous & ~np.isnan(self.point))
        self.reached = problem.leaves.meeting(space.fixing(cells), space.grid)
        limits = [box, cost.fees] if cost else [box]
        self.firsts, self.ends = problem.stretches(cells, problem.leaves.only(self.reached), *limits, *tables)
        self.low, self.high = space.low[self.firsts[free]], space.high[self.ends[free] - 1]
        self.origin = np.where(np.isnan(origin), self.point, origin)[free]
        self.rates = np.zeros(len(free)) if cost is None else np.where(np.isnan(origin), 0.0, cost.rates)[free]
        self.fixed_cost = 0.0
        if cost is not None:
            self.point = space.nearest(cells, origin)
            self.fixed_cost = float(
                cost.fees[cells].sum() + cost.rates @ np.nan_to_num(abs(self._placed(self.origin) - origin))
            )

    def holds(self, cells: Ints) -> bool:
        return bool(((self.firsts <= cells) & (cells < self.ends)).all())

    def search(self, disjunct: tuple[Sum, ...], deadline: Deadline) -> Iterator[Candidate]:
        """Witnesses, for as long as each lowers the budget. A point that is not sure ends a search left in doubt."""
        compared = (self._compared(one) for one in self.problem.comparisons if self.point[one.indicator])
        conditions = [*map(self._condition, disjunct), *filter(None, compared)]
        implied = np.array([total.implied for total in disjunct] + [False] * (len(conditions) - len(disjunct)), bool)
        needed = [one for one, is_implied in zip(conditions, implied, strict=True) if not is_implied]
        pending = [(self.low, self.high)]
        while pending:
            deadline.check()
            before = pending.pop()
            constants, slopes = self._bounds(conditions, *before)
            if (box := self._narrowed(constants, slopes, *before)) is None:
                continue
            (low, high), slopes = box, slopes[: len(conditions)][~implied]
            if (values := self._witness(needed, slopes, low, high)) is not None:
                amount = self.budget.amount
                yield Candidate(values, True)
                if self.budget.amount == amount:
                    return
                pending.append(box)
            elif (high - low < SHRUNK * (before[1] - before[0])).any():
                pending.append(box)
            elif halves := self._halves(needed, slopes, low, high):
                pending += halves
            elif (low < high).any() or self.problem.verdict(self._placed(low)) is None:
                yield Candidate(self._placed(np.clip(self.origin, low, high)))
                return

    def _affine(self, total: Sum) -> Affine:
        slopes = np.zeros(len(self.point)) if total.slopes is None else total.slopes[self.cells]
        if total.replay and not slopes.any():
            return Affine(total.replay(self.point), slopes[self.free], 0.0)
        constant = total.constant + total.weights[self.reached[self.problem.leaves.of_trees(total.trees)]].sum()
        constant += 0.0 if total.offsets is None else total.offsets[self.cells].sum()
        return Affine(float(constant), slopes[self.free], total.margin)

    def _condition(self, total: Sum) -> Condition:
        return Condition(self._affine(total), tuple((self._affine(one), curve) for one, curve in total.curves))

    def _compared(self, comparison: Comparison) -> Condition | None:
        """None if an operand is missing, so that it holds. Its margin lets points on its very edge be proposed."""
        if np.isnan(comparison.value(self.point)):
            return None
        slopes = np.zeros(len(self.point))
        slopes[[v for v, _ in comparison.terms]] = [float(factor) for _, factor in comparison.terms]
        slopes, reach = slopes[self.free], np.maximum(abs(self.low), abs(self.high))
        with np.errstate(over="ignore"):
            noise = min(max(comparison.epsilons) * float(abs(slopes) @ reach), comparison.max_rounding_error)
        return Condition(Affine(float(comparison.constant) + 2 * noise, slopes, 0.0))

    def _bounds(self, conditions: list[Condition], low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A linear bound on each condition, and one on their total, in which what two points share cancels."""
        bounds = [one.bound(low, high) for one in conditions] or [(0.0, np.zeros(len(low)))]
        constants, slopes = map(np.array, zip(*bounds, strict=True))
        if len(conditions) < 2:
            return constants, slopes
        return np.append(constants, constants.sum()), np.vstack([slopes, slopes.sum(axis=0)])

    def _narrowed(self, constants: Floats, slopes: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats] | None:
        """The part of a box that the priced bounds leave, or None. The best price is some variable's gain per cost."""
        prices, spare = np.zeros(len(constants)), 0.0
        if self.budget.amount < np.inf:
            paid, spare = self.rates > 0, self.budget.amount * (1 + 1e-13) - self.fixed_cost
            # The last row is the budget by itself.
            prices = np.append(np.column_stack([prices, abs(slopes[:, paid]) / self.rates[paid]]), 1.0)
            constants = np.append(np.repeat(constants, 1 + paid.sum()), 0.0)
            slopes = np.vstack([np.repeat(slopes, 1 + paid.sum(), axis=0), np.zeros(len(low))])
        rates = prices[:, None] * self.rates
        with np.errstate(all="ignore"):  # An unbounded variable gives infinities, and a NaN limits nothing.
            best = np.where(slopes > rates, high, np.where(slopes < -rates, low, np.clip(self.origin, low, high)))
            gains, fees = slopes * best, rates * abs(best - self.origin)
            slack = constants + prices * spare + (gains - fees).sum(axis=1)
            slack += ROUNDING * (abs(constants) + prices * abs(spare) + (abs(gains) + fees).sum(axis=1))
            if (slack < 0).any():
                return None
            loss_up = np.where(best >= self.origin, rates, -rates) - slopes
            loss_down = np.where(best <= self.origin, rates, -rates) + slopes
            high = np.fmin(high, np.fmin.reduce(np.where(loss_up > 0, best + slack[:, None] / loss_up, np.inf)))
            low = np.fmax(low, np.fmax.reduce(np.where(loss_down > 0, best - slack[:, None] / loss_down, -np.inf)))
        low, high = self._rounded(low, 1), self._rounded(high, -1)
        return (low, high) if (low <= high).all() else None

    def _rounded(self, values: Floats, direction: int | Ints) -> Floats:
        return self.problem.space.rounded(self.free, values, direction)

    def _placed(self, values: Floats) -> Floats:
        point = self.point.copy()
        point[self.free] = values
        return point

    def _witness(self, conditions: list[Condition], slopes: Floats, low: Floats, high: Floats) -> Floats | None:
        """The cheapest point of the box, or else the first on a path from it to meet the conditions that it fails."""
        near = np.clip(self.origin, low, high)
        fails = np.array([one.least(near) < 0 for one in conditions], bool)
        if fails.any() and (low < high).any():
            failing = [one for one, does in zip(conditions, fails, strict=True) if does]
            found = self._along_path(failing, slopes[fails].sum(axis=0), near, low, high)
            if found is None or any(one.least(found) < 0 for one in conditions if one.curves or one.straight.margin):
                return None
            near = found
        point, cost = self.problem.mended(self._placed(near)), self.budget.cost
        is_inside = ((self.low <= point[self.free]) & (point[self.free] <= self.high)).all()
        is_affordable = not cost or cost.of(point, self.problem.space) <= self.budget.amount * (1 + 1e-13)
        return point if is_inside and is_affordable and self.problem.verdict(point) else None

    def _along_path(
        self, failing: list[Condition], slopes: Floats, near: Floats, low: Floats, high: Floats
    ) -> Floats | None:
        """The path moves one variable after another to its best end, by falling gain per cost."""
        far = np.where(slopes > 0, high, np.where(slopes < 0, low, near))
        turns = np.argsort(np.argsort(self.rates / np.maximum(abs(slopes), 1e-300), kind="stable"))
        first, last = 0.0, float(len(near))
        for _ in range(ZOOMS):
            times = first + (last - first) * SHARES
            shares = np.clip(times[:, None] - turns, 0.0, 1.0)
            points = near * (1 - shares) + far * shares
            if not (clears := np.all([one.least(points) >= 0 for one in failing], axis=0)).any():
                return None
            place = int(clears.argmax())
            first, last = times[max(place - 1, 0)], times[place]
        moved = np.where(shares[place] > 0, points[place], near)
        return np.clip(self._rounded(moved, np.where(far >= near, 1, -1)), low, high)

    def _halves(
        self, conditions: list[Condition], slopes: Floats, low: Floats, high: Floats
    ) -> list[tuple[Floats, Floats]]:
        """The box halved in the variable that moves a condition most, the cheaper half last. Empty if it is tiny."""
        if not conditions or (low == high).all():
            return []
        middle = low / 2 + high / 2
        # A curve's line can be level while its arguments move, so those are counted too.
        parts = [part for one in conditions for part in (one.straight, *(argument for argument, _ in one.curves))]
        with np.errstate(over="ignore", invalid="ignore"):
            moves = np.nan_to_num([abs(part.slopes) * (high - low) for part in parts])
            sizes = [part.margin + ROUNDING * (abs(part.constant) + abs(part.slopes * middle).sum()) for part in parts]
            if (moves.sum(axis=1) <= sizes).all():
                return []
        v = int(moves.max(axis=0).argmax())
        is_own = np.arange(len(low)) == v
        top = np.where(is_own, self._rounded(middle, -1), high)
        top[v] = low[v] if not low[v] <= top[v] < high[v] else top[v]
        bottom = np.where(is_own, self._rounded(above(top), 1), low)
        halves = [(low, top), (bottom, high)]
        prefers_low = self.origin[v] <= top[v] if self.rates[v] else slopes[:, v].sum() <= 0
        return halves[::-1] if prefers_low else halves

"""The cheapest witness in a box, by a sequence of decision problems: is there a witness that costs at most b?

The budget b first rises geometrically from the lower bound, since small budgets are the quickest to refute. This is
the progression of MaxSAT solvers. Once a budget has a witness, each witness lowers it: to just below that witness's
cost if the back end can resume its search (linear SAT-UNSAT search), and halfway to the lower bound if it cannot
(binary search). Every refuted budget is a proved lower bound, so stopping at any time leaves valid bounds.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import NEVER, Deadline, OutOfTime, Unsettled
from xlogic.problem.cost import PRECISION, Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.oracle import Optimum, Sat, TooClose, Unsat
from xlogic.solvers.polishing import polished

if TYPE_CHECKING:
    from xlogic.solvers.backend import Backend

# An unproved answer is of little use without a witness, so this share of the time goes first to finding any one.
FIRST_WITNESS = 0.3
RISING = 0.8  # Rising budgets get this share of the rest. What is left goes to improving the best witness directly.
IMPROVING = 0.75  # Of that, this share goes to searching near the witness.
MOST_FREE = 9  # So many variables are free in one such search, or half of them if that is fewer.
MOST_NEIGHBOURHOODS = 500  # With more, they would only repeat.
FIRST_BUDGET = 1 / 32  # As a share of the upper bound. With GROWTH, that bound is then about eight budgets away.
GROWTH = 1.6  # Refuting a budget takes steeply longer as it grows, so the last one must not overshoot the optimum far.
WHOLE_GROWTH = 1.25  # Counts of changes are small, and this tries each of them up to 7.


class CostBounds:
    """Bounds on the least cost of a witness in a box, which close in from both sides."""

    def __init__(self, problem: Problem, box: Bools, cost: Cost, lower: float, known: Floats | None) -> None:
        self.problem, self.box, self.cost = problem, box, cost
        self.best: Floats | None = None
        self.upper = np.inf
        self.lower = lower  # It is proved that no witness costs less.
        self.searched = lower  # No sure witness costs less, though a point that cannot be replayed may.
        if known is not None:
            self._offer(known)

    def closed(self, backend: "Backend", deadline: Deadline) -> Optimum:
        self.find_any(backend, deadline.share(FIRST_WITNESS))
        self.raise_budget(backend, deadline.share(RISING))
        self._improve_locally(backend, deadline.share(IMPROVING))
        with suppress(OutOfTime):
            self._settle(backend, np.inf, deadline)
            self._bisect_doubts(backend, deadline)
        return Optimum(self.best, self.upper, min(self.lower, self.upper), PRECISION * self.cost.size(self.upper))

    def raise_budget(self, backend: "Backend", deadline: Deadline) -> None:
        """Settle rising budgets, until the bounds meet or the time is up."""
        space, cost = self.problem.space, self.cost
        dearest = np.maximum.reduceat(cost.least(space) * self.box, space.grid.starts[:-1]).sum()
        with suppress(OutOfTime):
            while not self._is_done and self.searched <= dearest:
                real = max(GROWTH * self.searched, FIRST_BUDGET * min(self.upper, dearest), 1e-9 * cost.scale)
                amount = np.floor(WHOLE_GROWTH * self.searched) if cost.whole else real
                self._settle(backend, max(amount, self.searched), deadline)
        if cost.whole and self.lower > dearest:  # No point of the box costs that much.
            self.lower = self.searched = np.inf

    @property
    def _just_below(self) -> float:
        """The budget whose refutation proves the best witness cheapest, to well within PRECISION."""
        if self.cost.whole or self.best is None:
            return self.upper - 1
        return min(self.upper - min(5e-7, 1e-7 * self.upper), self.upper * (1 - 1e-12))

    @property
    def _is_done(self) -> bool:
        return self.searched >= self.upper or self.searched > self._just_below

    def _offer(self, values: Floats) -> None:
        """Note a witness, after moving it as near to the origin as its leaves allow."""
        problem, cost = self.problem, self.cost
        values = _nearest_in_cells(problem, values, cost.origin)
        better = polished(problem, values, self.box, cost) if cost.rates[problem.continuous].any() else ()
        for point in values, *filter(problem.verdict, better):
            if (paid := cost.of(point, problem.space)) < self.upper:
                self.best, self.upper = point, paid

    def find_any(self, backend: "Backend", deadline: Deadline) -> None:
        """Unless the matter is settled, look for a first witness at any cost."""
        if self.best is not None or self.lower == np.inf:
            return
        with suppress(Unsettled):
            if isinstance(answer := backend.solve(self.box, deadline, Budget(self.cost)), Unsat):
                self.lower = self.searched = np.inf
            else:
                self._offer(taken_back(self.problem, answer.values, self.cost.origin, self.box, deadline))

    def _improve_locally(self, backend: "Backend", deadline: Deadline) -> None:
        """Large neighbourhood search: solve exactly for a few variables at a time, with the others as they are.

        It runs only once rising budgets have run out of time, when the first witness is often several times too dear.
        """
        if self._is_done or self.best is None or self.cost.whole or self.problem.continuous.any():
            return
        space, cost, random = self.problem.space, self.cost, np.random.default_rng(0)
        paying = np.flatnonzero(space.grid.holding(self.box & (cost.least(space) > 0)))
        for _ in range(MOST_NEIGHBOURHOODS):
            if self._is_done or not deadline.remaining:
                break
            held = random.permutation(paying)[min(MOST_FREE, len(paying) // 2) :]
            box, budget = space.fixing(space.locate(self.best)[held], self.box), Budget(cost, self._just_below)
            with suppress(Unsettled):
                answers = backend.witnesses(box, budget, deadline.share(0.1))
                while not self._is_done and isinstance(answer := next(answers), Sat):
                    self._offer(answer.values)
                    budget.amount = self._just_below

    def _settle(self, backend: "Backend", amount: float, deadline: Deadline) -> None:
        """Find the cheapest witness that costs at most this amount, or prove that there is none."""
        while not self._is_done and self.searched <= amount:
            budget, proved = Budget(self.cost, min(amount, self._just_below)), False
            with suppress(TooClose):
                answers = backend.witnesses(self.box, budget, deadline)
                while isinstance(answer := next(answers), Sat):
                    self._offer(answer.values)
                    if self._is_done:
                        return
                    lowered = self._just_below if backend.resumes else (self.searched + self._just_below) / 2
                    budget.amount = min(budget.amount, lowered)
                proved = True
            self.searched = np.floor(budget.amount) + 1 if self.cost.whole else np.nextafter(budget.amount, np.inf)
            self.lower = self.searched if proved else self.lower

    def _bisect_doubts(self, backend: "Backend", deadline: Deadline) -> None:
        """If points that cannot be replayed stopped the proof short, find the cost at which they begin."""
        doubtful = min(self.searched, self.upper)
        while not self.cost.whole and PRECISION * self.cost.size(self.upper) < doubtful - self.lower < np.inf:
            middle = (self.lower + doubtful) / 2
            if isinstance(next(backend.candidates(self.box, Budget(self.cost, middle), deadline)), Unsat):
                self.lower = middle
            else:
                doubtful = middle


def taken_back(problem: Problem, values: Floats, origin: Floats, box: Bools, deadline: Deadline = NEVER) -> Floats:
    """A witness without each change that it does not need, and with the others as small as their cells allow."""
    for variable in np.flatnonzero(box[problem.space.locate(origin)] & (values != origin)):
        if not deadline.remaining:  # Among thousands of records, each trial takes milliseconds.
            break
        trial = values.copy()
        trial[variable] = origin[variable]
        values = trial if problem.verdict(trial) else values
    return _nearest_in_cells(problem, values, origin)


def _nearest_in_cells(problem: Problem, values: Floats, origin: Floats) -> Floats:
    return np.where(problem.continuous, values, problem.space.nearest(problem.space.locate(values), origin))

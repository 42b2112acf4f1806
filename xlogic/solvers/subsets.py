"""A shortcut for a few changes among few groups: each set of groups that may change is tried in turn, as a box.

Where a group has several variables, its cost lies on an indicator, which reaches the trees only through constraints.
No bound follows those well, and the box of a set of groups needs none.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from math import comb

import numpy as np

from xlogic.arrays import Bools
from xlogic.clock import Deadline, OutOfTime
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Unsat

Search = Callable[[Bools, Budget, Deadline], Iterator[Candidate | Unsat]]
MOST_SETS = 2_000  # With more, a bound on the budget is the better bet.


class Subsets(Backend):
    """An incomplete back end, for a cost that counts changes. `search` lists the candidates of one box."""

    engine = "search"

    def __init__(self, problem: Problem, options: Options, search: Search) -> None:
        super().__init__(problem, options)
        self.search = search

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        assert budget.cost
        grid, is_paid, amount = self.problem.space.grid, budget.cost.fees > 0, budget.amount
        may_stay = grid.holding(box & ~is_paid)
        optional = np.flatnonzero(may_stay & grid.holding(box & is_paid))
        size = int(min(np.floor(amount) - (~may_stay).sum(), len(optional)))
        if size >= 0 and comb(len(optional), size) > MOST_SETS:
            raise OutOfTime
        for moved in combinations(optional, size) if size >= 0 else ():
            stays = may_stay.copy()
            stays[list(moved)] = False
            own = self.problem.constraints.supporting(box & ~(is_paid & stays[grid.owners]), grid)
            for found in self.search(own, Budget(budget.cost), deadline) if grid.holding(own).all() else ():
                if isinstance(found, Candidate):
                    yield found
                if budget.amount != amount:
                    yield from self.candidates(box, budget, deadline)
                    return
        yield Unsat()

"""Branch and bound over records as an oracle, so that every algorithm above the oracle works on records."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import numpy as np

from xlogic.arrays import Bools
from xlogic.clock import Deadline, Unsettled
from xlogic.model.grid import Grid
from xlogic.model.leaves import NO_LEAVES
from xlogic.model.space import Space
from xlogic.problem.aggregates import COUNT, NOBODY, Aggregate
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.problem.records import RecordProblem
from xlogic.solvers import open_oracle
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.fast_deletion import DROPPED, KEPT, UNDECIDED, Deletion, FastDeletion
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle, Sat, Unsat
from xlogic.solvers.records.by_cells import CellBound
from xlogic.solvers.records.by_lines import LinearBound
from xlogic.solvers.records.search import ModelBound, Records

EFFORT = 400  # A batched deletion spends at most this many nodes on one question.


class RecordSearch(Backend, FastDeletion):
    """The oracle of a `RecordProblem`. The chosen engine answers its questions about cells."""

    resumes = True

    def __init__(self, problem: RecordProblem, options: Options, by_cells: Oracle | None = None) -> None:
        """`by_cells` is that of another search with the same features, if there is one."""
        super().__init__(problem.over_records, options)
        self.over, self.engine = problem, options.engine
        self.by_cells = None if problem.is_linear else by_cells or open_oracle(problem.by_cells, options)
        self.nodes, self._effort = 0, np.inf
        self._records = Records(problem, np.ones(len(problem.parents)))

    def records(self, cost: Cost | None) -> Records:
        """A cost is a fee for each deletion."""
        if cost is not None and not np.array_equal(prices := cost.fees[1::3], self._records.prices):
            self._records = Records(self.over, prices.copy())
        return self._records

    def bounds(self, records: Records) -> list[ModelBound]:
        if self.by_cells:
            return [CellBound(records, self.by_cells)]
        return [LinearBound(records, disjunct) for disjunct in self.over.features.disjuncts]

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        records, may_keep, may_delete = self.records(budget.cost), box[0::3], box[1::3]
        prepaid, last = float(records.prices[~may_keep].sum()), self.nodes + self._effort
        left = Budget(budget.cost, budget.amount - prepaid)
        for bound in self.bounds(records) if (may_keep | may_delete).all() else ():
            for kept in records.search(records.root(may_keep, may_delete), bound, left, deadline):
                if kept is not None:
                    yield Candidate(records.deletions(kept, may_keep, may_delete))
                    left.amount = budget.amount - prepaid
                elif (nodes := self.nodes + 1) > last:
                    raise Unsettled
                else:
                    self.nodes = nodes
        yield Unsat()

    def delete_in_batches(self, deletion: Deletion, deadline: Deadline) -> None:
        """Gallop: try twice as many records at once after a success, and half as many after a failure."""
        status, goal = deletion.status, deletion.goal.reshape(-1, 3)
        place, size = 0, 1
        while place < len(status) and deadline.remaining:
            batch, box = slice(place, place + size), deletion.box.copy()
            box.reshape(-1, 3)[deletion.order[batch]] = goal[deletion.order[batch]]
            answer = self._attempt(box, deletion, deadline)
            if type(answer) is type(deletion.evidence):
                assert answer is not None
                deletion.box, deletion.evidence, status[batch] = box, answer, DROPPED
                place, size = place + size, 2 * size
            elif size > 1:
                size //= 2
            else:
                status[place], place = UNDECIDED if answer is None else KEPT, place + 1

    def _attempt(self, box: Bools, deletion: Deletion, deadline: Deadline) -> Sat | Unsat | None:
        if isinstance(known := deletion.evidence, Sat) and box[self.problem.space.locate(known.values)].all():
            return known
        try:
            self._effort = EFFORT
            with suppress(Unsettled):
                return self.solve(box, deadline)
            return None
        finally:
            self._effort = np.inf


@cache
def warm_up() -> None:
    """Load or compile the kernels, which takes too long to come out of a query's time limit."""
    space = Space.everything(Grid.cut_at([np.zeros(0)]), np.ones(1, bool), np.zeros(1, bool))
    features = Problem(space, NO_LEAVES, np.zeros(0), ((),), NO_LEAVES, (), bool)
    count = Aggregate(COUNT, np.ones(1), 0)
    records = Records(RecordProblem(features, np.ones(1), np.full(1, NOBODY), (count,), np.ravel), np.ones(1))
    records.narrow(node := records.root(np.ones(1, bool), np.ones(1, bool)), np.inf)
    records.relax(node, np.inf, records.no_rows)

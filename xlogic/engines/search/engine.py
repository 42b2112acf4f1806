"""The search behind the engine interface."""

from collections.abc import Iterator

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.engines.base import Engine, Limit, Walk, Witness
from xlogic.engines.search.kernel import FULL, PAUSED, REFUTED, Sweep, run
from xlogic.engines.search.state import enlarged, state_for
from xlogic.model.problem import Problem

QUOTA = 2_000_000  # Work between looks at the clock: some tens of milliseconds.
EFFORTS = (200_000, 2_000_000)  # What a sweep spends on one step, in each of its rounds.
MOST_BYTES = 600 * 2**20
NOTHING = np.zeros(0, np.int64)


class SearchEngine(Engine):
    name = "search"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.state = state_for(problem.with_offsets_as_trees())

    def candidates(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        space = self.problem.space
        self._begin(0.0 if limit.cost is None else limit.cost.least(space))
        search, resumed = Sweep(box, box, box, NOTHING, NOTHING, NOTHING, NOTHING), 0
        while True:
            deadline.check()
            self.state.progress["budget"] = limit.budget
            outcome, resumed = run(self.state, search, resumed, QUOTA, QUOTA)[0], 1
            if outcome == REFUTED:
                return
            if outcome == FULL and not self._enlarge():
                raise OutOfTime
            if outcome not in (FULL, PAUSED):
                yield space.low[self.state.point]

    def next_budget(self, lower: float, just_below: float) -> float:
        return just_below  # The search goes on from where it is, so small steps lose nothing.

    def sweep(self, walk: Walk, deadline: Deadline) -> None:
        """Steps that prove hard wait for a later round: once others are taken, most are plainly refused."""
        space, narrows = self.problem.space, isinstance(walk.evidence, Witness)
        witness = space.locate(walk.evidence.values) if isinstance(walk.evidence, Witness) else NOTHING
        sweep = Sweep(
            walk.box, walk.goal, walk.box.copy(), walk.steps.starts, walk.steps.variables, walk.fates, witness
        )
        self._begin(~walk.goal if narrows else 0.0)  # Without a budget, costs only break ties.
        self.state.progress["budget"] = np.inf
        for effort in EFFORTS:
            place = 0
            while place < len(walk.fates) and not walk.is_settled and deadline.remaining:
                outcome, place = run(self.state, sweep, place, effort, QUOTA)
                place += outcome == FULL and not self._enlarge()
        if isinstance(walk.evidence, Witness) and (witness != space.locate(walk.evidence.values)).any():
            walk.evidence = Witness(space.low[witness])

    def _begin(self, costs: Floats | Bools | float) -> None:
        self.state.cells["cost"][: len(self.problem.space.open)] = costs
        self.state.progress["way"] = 0  # So that an answer does not depend on earlier questions.

    def _enlarge(self) -> bool:
        if fits := 1.5 * sum(table.nbytes for table in self.state) < MOST_BYTES:
            self.state = enlarged(self.state, 1.5)
        return fits

"""The search behind the engine interface."""

from collections.abc import Iterator

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.engines.base import Engine, Limit
from xlogic.engines.search.kernel import CLOSE, FOUND, FULL, PAUSED, REFUTED
from xlogic.engines.search.proof import Step, step_of
from xlogic.engines.search.state import enlarged, state_for
from xlogic.engines.search.sweep import Sweep, run
from xlogic.engines.walk import Walk, Witness
from xlogic.model.problem import Problem

QUOTA = 2_000_000  # Work between looks at the clock: some tens of milliseconds.
EFFORTS = (200_000, 2_000_000)  # What a sweep spends on one step, in each of its rounds.
MOST_BYTES = 600 * 2**20
NOTHING, NO_OBSTACLES = np.zeros(0, np.int64), np.zeros((0, 1), np.uint64)


class SearchEngine(Engine):
    name = "search"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        lowered = problem.with_offsets_as_trees()
        self.state, self.tables = state_for(lowered), range(problem.leaves.tree_count, lowered.leaves.tree_count)
        self.costs: Floats | Bools | None = None

    def candidates(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        return (self.problem.space.low[self.state.point] for _ in self._outcomes(box, limit, deadline))

    def _outcomes(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[int]:
        self._charge(None if limit.cost is None else limit.cost.least(self.problem.space))
        search, resumed = Sweep(box, box, NOTHING, NOTHING, NOTHING, NOTHING, NO_OBSTACLES, NOTHING), 0
        while True:
            deadline.check()
            outcome, resumed = run(self.state, search, resumed, float(limit.budget), QUOTA, QUOTA)[0], 1
            if outcome == REFUTED:
                return
            if outcome == FULL and not self._enlarge():
                raise OutOfTime
            if outcome not in (FULL, PAUSED):
                yield outcome

    def proofs(self, box: Bools, limit: Limit, deadline: Deadline) -> list[list[Step]] | None:
        """For each way, the steps of its refutation. None if the box is not refuted."""
        space, steps = self.problem.space, [list[Step]() for _ in self.problem.ways]
        self.state.progress["recording"] = True
        try:
            for outcome in self._outcomes(box, limit, deadline):
                if outcome == FOUND or (
                    outcome == CLOSE and self.problem.judge(space.low[self.state.point]) is not False
                ):
                    return None
                steps[self.state.progress["way"][0]].append(step_of(self.state, self.problem, self.tables, outcome))
        finally:
            self.state.progress["recording"] = False
        return steps

    def next_budget(self, lower: float, just_below: float) -> float:
        return just_below  # The search goes on from where it is, so small steps lose nothing.

    def sweep(self, walk: Walk, deadline: Deadline) -> None:
        """Steps that prove hard wait for a later round: once others are taken, most are plainly refused."""
        space, steps, evidence = self.problem.space, walk.steps, walk.evidence
        witness = space.locate(evidence.values) if isinstance(evidence, Witness) else NOTHING
        obstacles = walk.obstacles.bits if walk.obstacles else NO_OBSTACLES
        sweep = Sweep(walk.box, walk.goal, steps.starts, steps.variables, walk.order, walk.fates, obstacles, witness)
        self._charge(~walk.goal if len(witness) else None)  # Without a budget, costs only break ties.
        for effort in EFFORTS:
            place = 0
            while place < len(walk.order) and not walk.is_settled and deadline.remaining:
                outcome, place = run(self.state, sweep, place, np.inf, effort, QUOTA)
                place += outcome == FULL and not self._enlarge()
        if isinstance(evidence, Witness) and space.locate(evidence.values).tobytes() != witness.tobytes():
            walk.evidence = Witness(space.low[witness])

    def _charge(self, costs: Floats | Bools | None) -> None:
        if costs is not self.costs:
            self.costs, self.state.cells["cost"][: len(self.problem.space.open)] = costs, 0 if costs is None else costs

    def _enlarge(self) -> bool:
        if fits := 1.5 * sum(table.nbytes for table in self.state) < MOST_BYTES:
            self.state = enlarged(self.state, 1.5)
        return fits

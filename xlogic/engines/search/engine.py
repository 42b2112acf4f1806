"""The search behind the engine interface."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.clock import Deadline, OutOfTime
from xlogic.compiled import Held, hold
from xlogic.engines.base import Engine, Limit
from xlogic.engines.halving.engine import HalvingEngine, suits
from xlogic.engines.halving.parts import tables_for
from xlogic.engines.search.climbing import points_for
from xlogic.engines.search.kernel import CLOSE, FOUND, FULL, PAUSED, REFUTED
from xlogic.engines.search.planning import Planner, guess
from xlogic.engines.search.proof import Step, step_of
from xlogic.engines.search.state import State, Ways, ways_of
from xlogic.engines.search.sweep import WAITING, Sweep, run
from xlogic.engines.search.workspace import Seat, Workspace
from xlogic.engines.walk import UNDECIDED, Guess, Obstacles, Steps, Walk, Witness
from xlogic.model.problem import Cost, Problem

QUOTA = 2_000_000  # Work between looks at the clock: some tens of milliseconds.
EFFORTS = (200_000, 2_000_000)  # What a sweep spends on one step, in each of its rounds.
MOST_GUESSES, MOST_GUESSED_RUNS = 100, 2_000_000  # Guessing needs 40 bytes a run.
TRIAL = 100  # Work for each run of the problem.
NOTHING, NO_OBSTACLES = np.zeros(0, np.int64), np.zeros((0, 1), np.uint64)


class SearchEngine(Engine):
    name = "search"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.lowered = problem.with_offsets_as_trees()
        self._scout: tuple[Cost, Engine | None] | None = None

    @cached_property
    def _ways(self) -> Ways:
        return ways_of(self.lowered)

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace.shared(self.lowered, self._ways)

    @cached_property
    def _seat(self) -> Seat:
        return self._workspace.seat(self._ways)

    @property
    def state(self) -> State:
        return self._seat.state

    @cached_property
    def _planner(self) -> tuple[Held[Planner], Sweep] | None:
        """It comes with the search of its box. With one tree or none the first bound is exact, so there is none."""
        leaves, sums = self.problem.leaves, {len(way) for way in self.problem.ways}
        if not (sums == {1} and leaves.tree_count > 1 and len(leaves.runs) < MOST_GUESSED_RUNS):
            return None
        index, goal = self._workspace.index, self.problem.space.open
        planner = Planner(index, points_for(index, self._ways), goal, goal.copy())
        return hold(planner), _search_of(planner.box)

    def scout(self, cost: Cost) -> Engine | None:
        """Each cost gets a new one, so that an answer does not depend on earlier questions."""
        if not self._scout or self._scout[0] is not cost:
            lowered = self.lowered
            self._scout = cost, HalvingEngine(self.problem, tables_for(lowered)) if suits(lowered, cost) else None
        return self._scout[1]

    def candidates(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        return (self.problem.space.low[self.state.point] for _ in self._outcomes(box, limit, deadline))

    def witnesses(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        """Only a point inside the margin needs replaying."""
        low, found = self.problem.space.low, self._outcomes(box, limit, deadline)
        return self._judged((low[self.state.point], outcome == FOUND) for outcome in found)

    def _outcomes(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[int]:
        deadline.check()
        self._workspace.charge(limit.cost)
        search, progress = _search_of(box), self.state.progress
        settled = self._from_implied_sum(search) if limit.budget == np.inf else None
        progress["from_last"] = settled is not None
        outcome = None if progress["recording"][0] else settled  # A proof is recorded from its start.
        while outcome != REFUTED:
            if outcome == FULL and not self._workspace.enlarge():
                raise OutOfTime
            if outcome is not None and outcome not in (FULL, PAUSED):
                yield outcome
            deadline.check()
            outcome = run(self._seat.held, search, int(outcome is not None), float(limit.budget), QUOTA, QUOTA)[0]

    def _from_implied_sum(self, search: Sweep) -> int | None:
        """A mixture that starts from an implied sum settles some boxes at once, but others far more slowly."""
        if not any(way[-1].implied for way in self.problem.ways if way):
            return None
        progress, effort = self.state.progress, min(TRIAL * len(self.problem.leaves.runs), QUOTA)
        recording, progress["recording"], progress["from_last"] = progress["recording"].copy(), False, True
        try:
            return outcome if (outcome := self._attempt(search, effort)) in (REFUTED, FOUND) else None
        finally:
            progress["recording"] = recording

    def _attempt(self, search: Sweep, effort: int) -> int:
        """Out of room, it starts afresh, so that the room which earlier questions left does not matter."""
        seat = self._seat
        while (outcome := run(seat.held, search, 0, np.inf, effort, effort)[0]) == FULL and self._workspace.enlarge():
            pass
        return outcome

    def proofs(self, box: Bools, limit: Limit, deadline: Deadline) -> list[list[Step]] | None:
        """For each way, the steps of its refutation. None if the box is not refuted."""
        space, steps = self.problem.space, [list[Step]() for _ in self.problem.ways]
        tables = range(self.problem.leaves.tree_count, self.lowered.leaves.tree_count)
        self.state.progress["recording"] = True
        try:
            for outcome in self._outcomes(box, limit, deadline):
                if outcome == FOUND or (
                    outcome == CLOSE and self.problem.judge(space.low[self.state.point]) is not False
                ):
                    return None
                steps[self.state.progress["way"][0]].append(step_of(self.state, self.problem, tables, outcome))
        finally:
            self.state.progress["recording"] = False
        return steps

    def next_budget(self, lower: float, just_below: float) -> float:
        return just_below  # The search goes on from where it is, so small steps lose nothing.

    def sweep(self, walk: Walk, deadline: Deadline) -> None:
        """Steps that prove hard wait for a later round: once others are taken, most are plainly refused."""
        space, evidence = self.problem.space, walk.evidence
        witness = space.locate(evidence.values) if isinstance(evidence, Witness) else NOTHING
        sweep = _sweep_of(walk, witness)
        self._workspace.charge(walk.preference)
        for effort in EFFORTS:
            place = 0
            while place < len(walk.order) and deadline.remaining:
                outcome, place = run(self._seat.held, sweep, place, np.inf, effort, QUOTA)
                place += outcome == FULL and not self._workspace.enlarge()
            if WAITING not in walk.fates.tolist():
                break
            walk.fates[walk.fates == WAITING] = UNDECIDED
        if len(witness):
            walk.evidence = Witness(space.low[witness])

    def guess(
        self, steps: Steps, order: Ints, fixed: Ints, home: Ints, obstacles: Obstacles | None, deadline: Deadline
    ) -> Guess | None:
        """One refutation settles all the steps. Each witness on the way to it corrects the guess."""
        if not self._planner:
            return None
        self._workspace.charge(None)
        (planner, search), way, cells = self._planner, -1, np.empty(len(home), np.int64)
        fates, listed = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
        walk = steps.starts, steps.all_variables, order, fixed, home, _bits_of(obstacles), fates
        for _ in range(MOST_GUESSES):
            if not deadline.remaining:
                break
            has_witness, count = guess(planner, *walk, way, cells, listed)
            numbers = frozenset(listed[:count].tolist())
            if has_witness:
                return Guess(numbers, Witness(self.problem.space.low[cells]))
            if (outcome := self._attempt(search, QUOTA)) == REFUTED:
                return Guess(numbers, None)
            if outcome != FOUND:
                break
            way, cells[:] = int(self.state.progress["way"][0]), self.state.point
        return None


def _bits_of(obstacles: Obstacles | None) -> Array:
    return obstacles.bits if obstacles else NO_OBSTACLES


def _sweep_of(walk: Walk, witness: Ints) -> Sweep:
    steps, obstacles = walk.steps, _bits_of(walk.obstacles)
    return Sweep(walk.box, walk.goal, steps.starts, steps.all_variables, walk.order, walk.fates, obstacles, witness)


def _search_of(box: Bools) -> Sweep:
    return Sweep(box, box, NOTHING, NOTHING, NOTHING, NOTHING, NO_OBSTACLES, NOTHING)

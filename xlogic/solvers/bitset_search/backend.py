"""The bitset search as a back end."""

from collections.abc import Iterator

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.bitset_search.kernel import (
    EXHAUSTED,
    FOUND,
    FRAME,
    FULL,
    PROGRESS,
    Memory,
    advance,
    part_costs,
    store_all,
)
from xlogic.solvers.bitset_search.parts import Tables, has_few_points, tables_for
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Unsat

QUOTA = 20_000_000  # This many words are visited between two looks at the clock, in some tens of milliseconds.
EFFORT = 4_000  # After this many words for each run of the problem, the dual bound is the better bet.
MOST_RUNS = 1_000_000  # On a larger problem, making the tables takes longer than the shortcut saves.
MOST_WORDS, MOST_DEPTH = 2**22, 2_000  # These keep the stored bit sets, and the stack of them, to 32 MB each.


def suits(problem: Problem) -> bool:
    """Whether the problem has one disjunct, and is not too large."""
    return len(problem.disjuncts) == 1 and len(problem.leaves.runs) <= MOST_RUNS


def suits_any_cost(problem: Problem) -> bool:
    """Whether the plain bound is the better one even for a distance, which leaves the boxes wider than a count does."""
    if suits_any_cost not in problem.derived:
        is_plain = suits(problem) and len(problem.sums) == 1 and not problem.curved
        sizes, space = np.diff(problem.leaves.starts), problem.space
        problem.derived[suits_any_cost] = (
            is_plain
            and problem.instance is None  # It is no relaxation, whose candidates may be rejected one after another.
            and has_few_points(space)
            and (sizes // 64 + 1).sum() * 2 * len(space.open) <= MOST_WORDS // 2
        )
    return bool(problem.derived[suits_any_cost])


class BitsetSearch(Backend):
    """An incomplete back end: it raises OutOfTime once it has spent its effort. The problem must have no offsets."""

    engine = "search"

    def __init__(self, problem: Problem, options: Options) -> None:
        super().__init__(problem, options)
        if tables_for not in problem.derived:
            problem.derived[tables_for] = tables_for(problem)
        self.tables = tables = problem.derived[tables_for]
        self.memory = _memory_for(tables, len(problem.space))
        if suits_any_cost(problem):  # Such a problem gets many short searches, which share the leaves of its parts.
            if store_all not in problem.derived:
                store_all(tables, self.memory)
                problem.derived[store_all] = {"slots": self.memory.slots, "allowed": self.memory.allowed}
            self.memory, self.resumes = self.memory._replace(**problem.derived[store_all]), True
        self.priced: tuple[Cost, Floats] | None = None  # The latest cost, and the least that it asks in each cell.
        self.effort = EFFORT * (len(tables.ends) // 2 + 1)

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        assert budget.cost
        memory, space, progress = self.memory, self.problem.space, self.memory.progress[0]
        if self.priced is None or self.priced[0] is not budget.cost:
            self.priced = budget.cost, budget.cost.fees if budget.cost.whole else budget.cost.least(space)
        memory.costs[:] = part_costs(self.tables.parts, np.where(box & self.tables.possible, self.priced[1], np.inf))
        memory.frames[0], progress["depth"] = (memory.costs[: len(space)].sum(), 0, 1), 0
        while progress["work"] < self.effort:
            deadline.check()
            amount = min(float(budget.amount), 1e300)
            outcome = advance(self.tables, memory, amount, int(progress["work"]) + QUOTA)
            if outcome == EXHAUSTED:
                yield Unsat()
                return
            if outcome == FOUND:
                yield Candidate(space.low[self.tables.parts["first"][memory.at[progress["depth"] + 1]]])
            if outcome == FULL or (outcome == FOUND and budget.amount >= amount):  # It cannot reject a point's leaves.
                break
        raise OutOfTime


def _memory_for(tables: Tables, variables: int) -> Memory:
    parts, shape = len(tables.parts), (len(tables.floors), tables.weights.shape[1] // 64)
    sets = min(parts, MOST_WORDS // (shape[0] * shape[1] + 1)) + 3
    depths = min(sets, MOST_DEPTH)
    allowed, live = np.empty((sets, *shape), np.uint64), np.empty((depths, *shape), np.uint64)
    at, progress = np.empty((depths, variables), np.uint32), np.zeros(1, PROGRESS)
    allowed[0] = live[0] = ~np.uint64(0)
    at[0], progress["stored"] = np.arange(variables), 1
    slots, entered = np.zeros(parts, np.uint32), np.zeros(variables + 1, np.uint32)
    return Memory(np.empty(parts), slots, allowed, np.zeros(depths, FRAME), at, live, entered, progress)

"""The search's working memory. An oracle owns it, and may let others whose problems differ only in their sums use it.

A model has a problem for each class, all over the same trees, and the tables of a large forest are too large to repeat.
"""

from functools import cached_property
from weakref import WeakSet

import numpy as np

from xlogic.compiled import hold
from xlogic.effort import EFFORT
from xlogic.heap import LARGE_BYTES, release_freed_memory
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.bnb.index import Index, index_for
from xlogic.solvers.bnb.state import Disjuncts, State, bytes_of_nodes, enlarged, most_sums, state_for

# The nodes below the root may take this many bytes, or this many times the root's own size if that is more.
# A search that needs more counts as out of time.
MOST_BYTES, MOST_ROOTS = 180 * 2**20, 3


class Seat:
    """One problem's place in a workspace: the shared tables, together with its own disjuncts."""

    def __init__(self, disjuncts: Disjuncts, shared: State) -> None:
        self.disjuncts = disjuncts
        self.share(shared)

    def share(self, shared: State) -> None:
        self.state = shared._replace(**self.disjuncts._asdict())
        self.held = hold(self.state)


class Workspace:
    """The tables that do not depend on the sums. They are made on first use, and one search uses them at a time."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._cost: Cost | None = None
        self._seats: WeakSet[Seat] = WeakSet()

    def fits(self, problem: Problem) -> bool:
        own = self.problem
        is_same = own.leaves is problem.leaves and own.constraints is problem.constraints and own.space is problem.space
        return is_same and most_sums(own) == most_sums(problem) and np.array_equal(own.quanta, problem.quanta)

    @cached_property
    def state(self) -> State:
        if self.problem.leaves.runs.nbytes > LARGE_BYTES:  # Building so large a problem leaves much freed memory.
            release_freed_memory()
        return state_for(self.problem)

    @cached_property
    def index(self) -> Index:
        index = index_for(self.problem)
        self._become(self.state._replace(snapshots=index.snapshots))
        return index

    def seat(self, disjuncts: Disjuncts) -> Seat:
        self._seats.add(seat := Seat(disjuncts, self.state))
        return seat

    def _become(self, state: State) -> None:
        self.state = state
        for seat in self._seats:
            seat.share(state)

    def charge(self, cost: Cost | None) -> None:
        """Give each cell its cost. Without a budget, costs only break ties between witnesses."""
        if cost is not self._cost:
            space, self._cost = self.problem.space, cost
            self.state.cells["cost"][: len(space.open)] = 0 if cost is None else cost.least(space)

    def report_nodes(self) -> None:
        """Add the nodes that were examined since the last report to the query's statistics."""
        EFFORT.nodes += self._examined[0]
        self._examined[0] = 0

    @cached_property
    def _examined(self) -> memoryview:
        return self.state.progress["examined"].data  # A single number is far quicker to reach this way.

    def enlarge(self) -> bool:
        """Make room below the deepest node, unless the nodes take too much already."""
        depth, root = int(self.state.progress["depth"][0]), bytes_of_nodes(self.state, 0)
        if bytes_of_nodes(self.state, depth) - root > (most := max(MOST_BYTES, MOST_ROOTS * root)):
            return False
        self._become(enlarged(self.state, depth, most))
        return True

"""The search's memory. Problems that differ only in their sums, as those of a model's classes do, take turns in one."""

from functools import cached_property
from weakref import WeakSet, WeakValueDictionary

import numpy as np

from xlogic.compiled import hold
from xlogic.engines.search.index import Index, index_for
from xlogic.engines.search.state import State, Ways, bytes_below, enlarged, state_for
from xlogic.model.problem import Cost, Problem

MOST_BYTES = 400 * 2**20  # Of the views below the whole problem's.


class Seat:
    """One problem's place in a workspace: the shared state, with its own ways."""

    def __init__(self, ways: Ways, shared: State) -> None:
        self.ways = ways
        self.share(shared)

    def share(self, shared: State) -> None:
        self.state = shared._replace(**self.ways._asdict())
        self.held = hold(self.state)


class Workspace:
    def __init__(self, problem: Problem, ways: Ways) -> None:
        self.problem, self.state = problem, state_for(problem, ways)
        self.cost: Cost | None = None
        self._seats: WeakSet[Seat] = WeakSet()

    @classmethod
    def shared(cls, problem: Problem, ways: Ways) -> "Workspace":
        """It holds on to its problem, so these identities are its own for as long as it lives."""
        key = id(problem.leaves), id(problem.rules), id(problem.space), ways.sums.shape[1]
        workspace = _IN_USE.get(key)
        if workspace is None or not np.array_equal(workspace.problem.grains, problem.grains):
            workspace = _IN_USE[key] = cls(problem, ways)
        return workspace

    @cached_property
    def index(self) -> Index:
        index = index_for(self.problem)
        self._become(self.state._replace(snapshots=index.snapshots))
        return index

    def seat(self, ways: Ways) -> Seat:
        self._seats.add(seat := Seat(ways, self.state))
        return seat

    def _become(self, state: State) -> None:
        self.state = state
        for seat in self._seats:
            seat.share(state)

    def charge(self, cost: Cost | None) -> None:
        """Without a budget, costs only break ties."""
        if cost is not self.cost:
            space, self.cost = self.problem.space, cost
            self.state.cells["cost"][: len(space.open)] = 0 if cost is None else cost.least(space)

    def enlarge(self) -> bool:
        """Make room below the deepest view, unless the views take too much already."""
        depth = int(self.state.progress["depth"][0])
        if bytes_below(self.state, depth) > MOST_BYTES:
            return False
        self._become(enlarged(self.state, depth))
        return True


_IN_USE: WeakValueDictionary[tuple[int, ...], Workspace] = WeakValueDictionary()

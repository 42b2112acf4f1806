"""The search for one model, class and grouping: rising budgets, the surveys between them, and the clock."""

from collections.abc import Callable, Hashable, Iterator, MutableMapping, Sequence

import numpy as np
from cachetools import LRUCache

from xlogic.arrays import Ints
from xlogic.clock import Deadline, OutOfTime
from xlogic.compiled import hold
from xlogic.effort import EFFORT
from xlogic.problem.problem import Problem
from xlogic.solvers.bitset_search.parts import has_few_points
from xlogic.solvers.oracle import TooClose
from xlogic.solvers.pivot_search.atlas import Atlas
from xlogic.solvers.pivot_search.kernel import CLOSE, EXHAUSTED, FOUND, QUOTA, advance
from xlogic.solvers.pivot_search.state import NO_GROUP, set_row, state_for
from xlogic.solvers.pivot_search.tables import tables_for

Judge = Callable[[Ints], bool | None]  # Whether the cells of two points are a pair. None if that is unknowable.
MOST_ATLASES = 200  # Each takes up to a megabyte.
# In a space of few points a group gets about a second of work. Else it gets what its two-point problem takes to build.
LONG_EFFORT, SHORT_EFFORT = 300_000_000, 1_000_000
REPLAY = 20_000  # A replay takes as long as this much work.


class PivotSearch:
    """An incomplete search: it raises OutOfTime once it has spent its effort."""

    def __init__(self, problem: Problem, groups: Sequence[Sequence[int]]) -> None:
        self.groups, self.state = groups, state_for(tables_for(problem, groups))
        self.held, self.progress = hold(self.state), self.state.progress[0]
        self.effort = LONG_EFFORT if has_few_points(problem.space) else SHORT_EFFORT
        self.atlases: MutableMapping[Hashable, Atlas] = LRUCache(MOST_ATLASES)

    def set_row(self, cells: Ints) -> None:
        set_row(self.held, cells)

    def sizes(
        self, group: int, size: int, judge: Judge, deadline: Deadline, is_shared: bool = False
    ) -> Iterator[tuple[float, Ints | None]]:
        """Rising lower bounds on a pivot's changes, from a known one. The last is infinite, or comes with a pair.

        If the atlas `is_shared` with other rows, they affect which of several smallest pairs is found.
        """
        key = group, *(self.state.origin[v] for v in (self.groups[group] if group != NO_GROUP else ()))
        atlas = self.atlases.setdefault(key, Atlas()) if is_shared else Atlas()
        self.progress["work"] = 0
        while size <= len(self.groups) and not atlas.is_empty:
            before = int(self.progress["work"])
            try:
                pair = self._within(atlas, group, size, judge, deadline)
            finally:
                atlas.credit += int(self.progress["work"]) - before
            if pair is not None:
                yield size, pair
                return
            yield (size := size + 1), None
            if group != NO_GROUP:
                atlas.extend(self.state, group, deadline)
        yield np.inf, None

    def _within(self, atlas: Atlas, group: int, size: int, judge: Judge, deadline: Deadline) -> Ints | None:
        """The cells of a pair with at most so many changes, if there is one."""
        outcome, is_doubted = None, False
        EFFORT.oracle_calls += 1
        while outcome != EXHAUSTED:
            deadline.check()
            if (work := int(self.progress["work"])) >= self.effort:
                raise OutOfTime
            limit, self.progress["nodes"] = min(work + QUOTA, self.effort), 0
            outcome = advance(self.held, atlas.regions, group, size, outcome is not None, limit)
            EFFORT.nodes += int(self.progress["nodes"])
            if outcome == FOUND or (outcome == CLOSE and (verdict := judge(self.state.pair))):
                return self.state.pair.copy()
            if outcome == CLOSE:
                self.progress["work"] += REPLAY
                is_doubted |= verdict is None
        if is_doubted:
            raise TooClose
        return None

"""The search for one model, class and grouping: rising budgets, each rival class in turn, surveys, and the clock."""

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
from xlogic.solvers.pivot_search.tables import tables_for, words_for

Judge = Callable[[Ints], bool | None]  # Whether the cells of two points are a pair. None if that is unknowable.
MOST_ATLASES = 200  # Each takes up to a megabyte.
# In a space of few points a group gets about a second of work. Else it gets what its two-point problem takes to build,
# which grows with both the sums and their trees.
LONG_EFFORT, SHORT_EFFORT = 300_000_000, 1_500_000
REPLAY = 30_000  # A replay takes as long as this much work.


class PivotSearch:
    """An incomplete search: it raises OutOfTime once it has spent its effort."""

    def __init__(self, problem: Problem, groups: Sequence[Sequence[int]]) -> None:
        self.groups, self.words, self.rivals = groups, words_for(problem, groups), len(problem.sums)
        self.state = state_for(tables_for(problem, groups))
        self.held, self.progress = hold(self.state), self.state.progress[0]
        self.is_small = has_few_points(problem.space)  # In a large space, no survey would end.
        self.effort = LONG_EFFORT if self.is_small else min(SHORT_EFFORT * self.rivals**2, LONG_EFFORT // 10)
        self.atlases: MutableMapping[Hashable, list[Atlas]] = LRUCache(MOST_ATLASES // self.rivals + 1)
        self.is_doubted = False  # Whether the question under way has met a pair that cannot be replayed.

    def set_row(self, cells: Ints) -> None:
        set_row(self.held, cells)

    def sizes(
        self, group: int, size: int, judge: Judge, deadline: Deadline, is_shared: bool = False
    ) -> Iterator[tuple[float, Ints | None]]:
        """Rising lower bounds on a pivot's changes, from a known one. The last is infinite, or comes with a pair.

        If the atlases are shared with other rows, those affect which of several smallest pairs is found.
        """
        atlases, self.progress["work"], self.is_doubted = [Atlas() for _ in range(self.rivals)], 0, False
        if is_shared and group != NO_GROUP:
            atlases = self.atlases.setdefault((group, *self.state.origin[list(self.groups[group])].tolist()), atlases)
        while size <= len(self.groups) and not all(atlas.is_empty for atlas in atlases):
            EFFORT.oracle_calls += 1
            if any(self._finds(atlas, group, rival, size, judge, deadline) for rival, atlas in enumerate(atlases)):
                yield size, self.state.pair.copy()
                return
            if self.is_doubted:
                raise TooClose
            yield (size := size + 1), None
            for rival, atlas in enumerate(atlases if self.is_small and group != NO_GROUP else ()):
                atlas.extend(self.state, group, rival, deadline)
        yield np.inf, None

    def _finds(self, atlas: Atlas, group: int, rival: int, size: int, judge: Judge, deadline: Deadline) -> bool:
        """Whether there is a pair with at most so many changes. It is then in the state."""
        outcome, progress = None, self.progress
        while outcome != EXHAUSTED:
            deadline.check()
            if (work := int(progress["work"])) >= self.effort:
                raise OutOfTime
            limit, progress["nodes"] = min(work + QUOTA, self.effort), 0
            outcome = advance(self.held, atlas.regions, group, rival, size, outcome is not None, limit)
            atlas.credit += int(progress["work"]) - work
            EFFORT.nodes += int(progress["nodes"])
            if outcome == FOUND or (outcome == CLOSE and (verdict := judge(self.state.pair))):
                return True
            if outcome == CLOSE:
                progress["work"] += REPLAY
                self.is_doubted |= verdict is None
        return False

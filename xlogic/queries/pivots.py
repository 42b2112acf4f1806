"""The search for pivots, put to one row. It settles contingencies on small trees with no two-point problem."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

from xlogic.arrays import Floats, Ints
from xlogic.clock import Deadline
from xlogic.model.decision import UNSURE
from xlogic.problem.problem import all_of
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.solvers.pivot_search.search import PivotSearch
from xlogic.solvers.pivot_search.state import NO_GROUP
from xlogic.solvers.pivot_search.tables import suits


@dataclass(frozen=True)
class Pivots:
    """The search, set to a row. It stays so until the next one is opened."""

    context: QueryContext
    search: PivotSearch

    @classmethod
    def of(cls, context: QueryContext, joined: Collection[int] = ()) -> "Pivots | None":
        """None if the search does not suit the model or the level. Groups that are `joined` become the last one."""
        if not (context.options.pivot_search and context.options.engine == "search"):
            return None
        groups = context.level.members
        if joined:
            others = (members for group, members in enumerate(groups) if group not in joined)
            groups = *others, tuple(v for group in sorted(joined) for v in groups[group])
        if (key := (context.label, groups)) not in (searches := context.cache.pivots):
            problem = context.oracle.problem
            searches[key] = PivotSearch(problem, groups) if suits(problem, groups) else None
        if not (search := searches[key]):
            return None
        search.set_row(context.cells)
        return cls(context, search)

    def flips(self, deadline: Deadline) -> Iterator[tuple[float, Floats | None]]:
        """Rising lower bounds on the changes of a flip. The last is infinite, or comes with one."""
        for size, pair in self.contingencies(NO_GROUP, 0, deadline):
            yield size, pair[1] if pair else None

    def contingencies(self, group: int, fewest: int, deadline: Deadline) -> Iterator[tuple[float, tuple[Floats, ...]]]:
        """The same for a group's contingency, with the point that keeps the class and the one that flips."""
        context, judge = self.context, partial(self._judge, group)
        for size, cells in self.search.sizes(group, fewest, judge, deadline, not context.shows_witnesses):
            points = () if cells is None else context.space.low[cells]
            yield size, tuple(map(partial(nearest, context), points) if context.shows_witnesses else points)

    def _judge(self, group: int, cells: Ints) -> bool | None:
        kept, flipped = self.context.space.low[cells]
        flips = self.context.oracle.problem.judge(flipped)
        if group == NO_GROUP:
            return flips
        label = self.context.class_of(kept)
        return all_of(flips, None if label == UNSURE else label == self.context.label)

"""A rule grown from one row: an inflated reason that widens first towards the rows still to be covered.

Widening one feature at a time as far as it goes leaves no room for the others. Taking in nearby rows first
balances the features, and the same coverage then takes about half as many rules.
"""

from contextlib import suppress

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.claims.rows import moved_to
from xlogic.clock import Deadline, Unsettled
from xlogic.model.paired import Paired
from xlogic.queries.conditions import within
from xlogic.queries.context import QueryContext
from xlogic.queries.inflation import Region
from xlogic.results import Condition
from xlogic.results.obligations import BoxImpliesClass
from xlogic.rules.rule import Rule

MOST_REFUSALS = 12  # The nearest rows come first, so after this many refusals the rest are given up.
CALL_SHARE = 0.25  # One hard oracle call may take only this share of a step's time, so that others are still made.


def grown(whole: QueryContext, point: Floats, label: int, wanted: Floats, seconds: float, end: Deadline) -> Rule:
    """The widest rule round a point that takes in what it can of the wanted rows, in their order.

    Out of time it is narrower, and still proved.
    """
    region, deadline = Growth(moved_to(whole, point, label)), Deadline.after(min(seconds, end.remaining))
    # The three steps get about equal parts of the time.
    region.take_in(region.context.space.grid.locate(wanted), deadline.share(0.4))
    region.drop_conditions(deadline.share(0.5))
    region.widened(region.narrowed(), deadline)
    conditions = tuple(_in_full(whole, condition) for condition in region.conditions(sorted(region.narrowed())))
    entities = whole.subject.mapping.entities_of(condition.feature for condition in conditions)
    return Rule(conditions, whole.labels[label], entities, BoxImpliesClass(region.context.model, region.box, label))


def _in_full(whole: QueryContext, condition: Condition) -> Condition:
    """A rule's text must say exactly what the rule does."""
    if condition.levels is not None:
        return condition
    feature = whole.layout.features[whole.layout.index[condition.feature]]
    return within(condition, *(None if end is None else feature.decode(end) for end in (condition.low, condition.high)))


class Growth(Region):
    """A region that starts as the row's own leaves, and can take in other rows of its class."""

    def __init__(self, context: QueryContext) -> None:
        super().__init__(context, range(len(context.layout.features)))
        if not context.model.classifier.linear:
            # The leaves say nothing of where a formula's sources may go.
            self.box |= self._same_leaves() & ~np.isin(context.space.grid.owners, context.layout.definitions.tied)

    def _stretch_value(self, v: int, sign: int, deadline: Deadline) -> None:
        """Each new cut builds the model again. For two models that costs far more than the last part of a cell adds."""
        is_paired = isinstance(self.context.model.classifier, Paired)
        (self._stretch_cells if is_paired else super()._stretch_value)(v, sign, deadline)

    def _same_leaves(self) -> Bools:
        """The points that every tree sends where it sends the row. So a tree needs no more rules than leaves."""
        space, (leaves, _) = self.context.space, self.context.model.leaves
        runs = leaves.runs[leaves.meeting(space.fixing(self.context.cells), space.grid)[leaves.run_owners]]
        firsts, ends = (np.bincount(edges, minlength=len(self.box) + 1) for edges in runs.T)
        allowing, own = np.cumsum(firsts - ends)[:-1], self.context.cells[space.grid.owners]
        same = space.open & (allowing == allowing[own])
        stretch = np.cumsum(space.open & ~same)  # A number's condition is a single range.
        return same & (~space.ordered[space.grid.owners] | space.grid.missing | (stretch == stretch[own]))

    def take_in(self, rows: Ints, deadline: Deadline) -> None:
        """Rows are given by their cells. More are tried at once for as long as that succeeds."""
        stride, refusals = 1, 0
        while refusals < MOST_REFUSALS and deadline.remaining and len(rows := rows[~self.box[rows].all(axis=1)]):
            if self._takes(self._hull(rows[:stride]), deadline.share(CALL_SHARE)):
                stride *= 2
            elif stride > 1:
                stride //= 2
            else:
                rows, refusals = rows[1:], refusals + 1

    def _hull(self, rows: Ints) -> Ints:
        """The cells of the smallest box of ranges and sets that holds this one and the rows."""
        space, hull = self.context.space, self.box.copy()
        hull[rows] = True
        for v in np.flatnonzero(space.ordered).tolist():
            numbers = hull[space.grid.cells(v)][:-1]
            numbers[:] = np.logical_or.accumulate(numbers) & np.logical_or.accumulate(numbers[::-1])[::-1]
        return np.flatnonzero(hull)

    def drop_conditions(self, deadline: Deadline) -> None:
        """Whole groups of the level first, and then single features."""
        owners, context = self.context.space.grid.owners, self.context
        groups = [members for group in context.order if len(members := context.level.members[group]) > 1]
        for features in *groups, *([v] for v in self.narrowed()):
            self._takes(np.flatnonzero(np.isin(owners, features)), deadline.share(CALL_SHARE))

    def narrowed(self) -> list[int]:
        """The features that the box narrows, least influential first."""
        context, space = self.context, self.context.space
        tested = set(space.grid.owners[space.open & ~self.box].tolist())
        return [v for v in dict.fromkeys(v for g in context.order for v in context.level.members[g]) if v in tested]

    def _takes(self, cells: Ints, deadline: Deadline) -> bool:
        with suppress(Unsettled):
            deadline.check()
            return self._try(cells, deadline) is None
        return False

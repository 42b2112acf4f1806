"""One search: depth first over nodes, each of which limits the aggregates and the records.

A node is narrowed by propagation, and closed if its linear relaxation has no point, or if the model has no witness
within its limits. Otherwise the relaxation's point is rounded, and offered if it looks like a witness. Then the node is
split: on an aggregate, if the model was credited with more than that point gives it, and otherwise on a kind of record.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline
from xlogic.compiled import hold
from xlogic.problem.cost import Budget
from xlogic.problem.records import MEAN, NOBODY, RecordProblem
from xlogic.solvers.records.ranges import measure, narrow
from xlogic.solvers.records.rows import relax
from xlogic.solvers.records.splits import split_range
from xlogic.solvers.records.tables import Node, kinds_of, tables_for

WHOLE = 1e-6  # A relaxation's count of records is whole if it is this near.
ROUNDINGS = np.array([[0.5], [WHOLE]])  # Added to it before it is cut off, these round it to the nearest, and down.


class Rounded(NamedTuple):
    """A node's fractional point, and two choices of records near it: the nearest, and one that deletes more."""

    fractional: Floats
    kept: Ints
    points: Floats
    costs: Floats


class ModelBound(Protocol):
    """What the model says about a node. Trees and linear terms each have their own."""

    def rows(self, node: Node) -> Floats:
        """Rows over the kinds, and a constant, that every witness in the node meets."""

    def allows(self, node: Node, deadline: Deadline) -> bool:
        """False if it is proved that the node's limits leave no witness."""

    def split(self, node: Node, point: Floats) -> list[Node]:
        """Parts of the node last allowed that would lessen its hopes for a point, or none. The best comes first."""


class Records:
    """A problem's records, sorted into kinds under some prices, and the steps of a search over them."""

    def __init__(self, problem: RecordProblem, prices: Floats) -> None:
        self.problem, self.prices, self.kinds = problem, prices, kinds_of(problem, prices)
        self.tables = tables_for(problem, self.kinds, prices)
        self.held = hold(self.tables)
        self.no_rows = np.zeros((0, len(self.tables.parents) + 1))
        self.multipliers = np.zeros(0)  # Those of the last relaxation that had no point.

    def root(self, may_keep: Bools, may_delete: Bools) -> Node:
        """Begin a search. Until the next begins, costs leave out the records that must be deleted."""
        tables, space = self.tables, self.problem.features.space
        tables.sizes[:] = np.bincount(self.kinds[may_keep], minlength=len(tables.sizes))
        fewest = np.bincount(self.kinds[~may_delete], minlength=len(tables.sizes))
        keep = np.array([np.where(self._idle, tables.sizes, fewest), tables.sizes])
        ends = np.repeat([[-np.inf], [np.inf]], len(tables.aggregates), axis=1)
        ends[0, : len(self.problem.spared)] = 1
        return Node(space.fixing(space.locate(self.problem.row)[self.problem.held]), ends, keep)

    @cached_property
    def _idle(self) -> Bools:
        """The kinds that count for nothing and have no children, so that deleting them cannot help."""
        return ~self.tables.values.any(axis=0) & (self.tables.families == 1)

    def deletions(self, kept: Ints, may_keep: Bools, may_delete: Bools) -> Floats:
        """The records that are deleted so as to keep so many of each kind: those that must be, and then the last."""
        free = np.flatnonzero(may_keep & may_delete)[::-1]
        free = free[np.argsort(self.kinds[free], kind="stable")]
        kinds, deleted = self.kinds[free], ~may_keep
        deleted[free] = np.arange(len(free)) - np.searchsorted(kinds, kinds) < (self.tables.sizes - kept)[kinds]
        goes_anyway = ~np.append(self.problem.present(deleted), True)[self.problem.parents]
        return (deleted & ~(goes_anyway & may_keep)).astype(float)

    def narrow(self, node: Node, budget: float) -> bool:
        return narrow(self.held, *node, budget, True)

    def relax(self, node: Node, budget: float, rows: Floats) -> Rounded | None:
        fractional, self.multipliers = np.empty(node.keep.shape[1]), np.empty(node.ends.size + 1 + len(rows))
        if not relax(self.held, node.ends, node.keep, budget, rows, fractional, self.multipliers):
            return None
        kept = (fractional + ROUNDINGS).astype(np.int64)
        return Rounded(fractional, kept, *self.measure(kept))

    def measure(self, kept: Ints) -> tuple[Floats, Floats]:
        """The point and the cost of each of some choices."""
        points, costs = self.problem.row[None].repeat(len(kept), axis=0), np.empty(len(kept))
        measure(self.held, kept, points, costs)
        return self.problem.completed(points), costs

    def split(self, node: Node, rounded: Rounded) -> list[Node]:
        """Split on the kind whose count is furthest from whole, or on any undecided one. Parents go first."""
        fewest, most = node.keep
        urgency = abs(rounded.fractional - rounded.kept[0])
        urgency += (self.tables.families > 1) * np.where(urgency > WHOLE, 1.0, WHOLE)
        kind = int(np.argmax(np.where(fewest < most, urgency, -1.0)))
        if fewest[kind] == most[kind]:
            return []
        cut, fewer, more = min(int(rounded.fractional[kind] + WHOLE), most[kind] - 1), node.copy(), node.copy()
        fewer.keep[1, kind], more.keep[0, kind] = cut, cut + 1
        return [fewer, more] if rounded.kept[0, kind] <= cut else [more, fewer]

    def search(self, root: Node, model: ModelBound, budget: Budget, deadline: Deadline) -> Iterator[Ints | None]:
        """Each choice that may be a witness, and None after each node. The budget may be lowered between them."""
        stack = [root]
        while stack:
            deadline.check()
            yield None
            node, amount = stack.pop(), float(budget.amount)
            rounded = self.narrow(node, amount) and self.relax(node, amount, model.rows(node))
            if not rounded:
                continue
            is_decided = not (node.keep[0] < node.keep[1]).any()
            looks_good = (rounded.costs <= amount) & ((self.problem.lead(rounded.points) >= 0) | is_decided)
            if looks_good.any():
                yield rounded.kept[np.argmax(looks_good)]
            if budget.amount < amount:
                stack.append(node)
            elif not is_decided and model.allows(node, deadline):
                stack += reversed(model.split(node, rounded.points[0]) or self.split(node, rounded))

    def ranges(self, node: Node) -> Floats:
        """For each variable, the least and the greatest value that the model can be given, unless it is missing."""
        aggregates, ranges = self.tables.aggregates, np.array([self.problem.row, self.problem.row])
        is_read = aggregates["variable"] != NOBODY
        ranges[:, aggregates["variable"][is_read]] = (node.ends + [[-1], [1]] * aggregates["noise"])[:, is_read]
        return ranges

    def split_source(self, node: Node, variable: int, point: Floats) -> list[Node]:
        """Halve the range of the aggregate that a variable is. A mean's counter takes turns with it."""
        aggregates = self.tables.aggregates
        for q in np.flatnonzero(aggregates["variable"] == variable).tolist():
            counter, values = aggregates["counter"][q], self.tables.values[q]
            (low, high), (fewest, most) = node.ends[:, [q, counter]].T
            if aggregates["function"][q] == MEAN and (most - fewest) * np.ptp(values) > (high - low) * most:
                return split_range(node, aggregates, counter, most)
            return split_range(node, aggregates, q, point[variable])
        return []

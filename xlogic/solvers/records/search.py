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
from xlogic.problem.aggregates import COUNT, MEAN, NOBODY, SUM
from xlogic.problem.cost import Budget
from xlogic.problem.records import RecordProblem
from xlogic.problem.tape import cells_meeting
from xlogic.solvers.records.kinds import kinds_of, tables_for
from xlogic.solvers.records.ranges import measure, narrow
from xlogic.solvers.records.rows import relax
from xlogic.solvers.records.splits import split_range
from xlogic.solvers.records.tables import Node

WHOLE = 1e-6  # A relaxation's count of records is whole if it is this near.
ROUNDINGS = np.array([[0.5], [WHOLE]])  # Added to it before it is cut off, these round it to the nearest, and down.
FRACTION = 1e-3  # A count that is further than this from a whole number is worth a split.
SIDES = np.array([[-1.0], [1.0]])


class Rounded(NamedTuple):
    """A node's fractional point, and two choices of records near it: the nearest, and one that deletes more."""

    fractional: Floats
    kept: Ints
    points: Floats
    costs: Floats

    @property
    def is_whole(self) -> bool:
        return bool((abs(self.fractional - self.kept[0]) <= WHOLE).all())


class Farkas(NamedTuple):
    """Why a node is empty: a multiplier for each row, and what a record of each kind then adds, with its family."""

    multipliers: Floats
    worths: Floats


class ModelBound(Protocol):
    """What the model says about a node. Trees and linear terms each have their own."""

    def rows(self, node: Node) -> Floats:
        """Rows over the kinds, and a constant, that every witness in the node meets."""

    def allows(self, node: Node, deadline: Deadline) -> bool:
        """False if it is proved that the node's limits leave no witness."""

    def split(self, node: Node, rounded: Rounded) -> list[Node]:
        """Parts of the node last allowed that would lessen its hopes for a point, or none. The best comes first."""


class Records:
    """A problem's records, sorted into kinds under some prices, and the steps of a search over them."""

    def __init__(self, problem: RecordProblem, prices: Floats, apart: bool = False) -> None:
        """Kept `apart`, as a proof has them, no two records share a kind and no two aggregates a counter."""
        self.problem, self.prices = problem, prices
        self.kinds = np.arange(len(prices)) if apart else kinds_of(problem, prices)
        self.tables = tables_for(problem, self.kinds, prices, apart)
        self.held = hold(self.tables)
        self.no_rows = np.zeros((0, len(self.tables.parents) + 1))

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
        if not narrow(self.held, node.box, node.ends, node.keep, budget, True):
            return False
        if self.problem.defined:
            space, defined = self.problem.features.space, self.problem.defined.variables
            node.box[self._defined_cells] &= cells_meeting(space, self.ranges(node))[self._defined_cells]
            return bool(space.grid.holding(node.box)[defined].all())
        return True

    @cached_property
    def _defined_cells(self) -> Bools:
        return np.isin(self.problem.features.space.grid.owners, self.problem.defined.variables)

    def relax(self, node: Node, budget: float, rows: Floats) -> Rounded | Farkas:
        fractional, multipliers = np.empty(node.keep.shape[1]), np.empty(node.ends.size + 1 + len(rows))
        if not relax(self.held, node.ends, node.keep, budget, rows, fractional, multipliers):
            return Farkas(multipliers, fractional)
        kept = (fractional + ROUNDINGS).astype(np.int64)
        return Rounded(fractional, kept, *self.measure(kept))

    def measure(self, kept: Ints) -> tuple[Floats, Floats]:
        """The point and the cost of each of some choices."""
        points, costs = self.problem.row[None].repeat(len(kept), axis=0), np.empty(len(kept))
        measure(self.held, kept, points, costs)
        return self.problem.computed(points), costs

    def split(self, node: Node, rounded: Rounded) -> list[Node]:
        """Split on a count that is not whole, or else on the kind that is furthest from whole. Parents go first."""
        if parts := self._split_count(node, rounded):
            return parts
        fewest, most = node.keep
        urgency = abs(rounded.fractional - rounded.kept[0])
        urgency += (self.tables.families > 1) * np.where(urgency > WHOLE, 1.0, WHOLE)
        kind = int(np.argmax(np.where(fewest < most, urgency, -1.0)))
        if fewest[kind] == most[kind]:
            return []
        cut, fewer, more = min(int(rounded.fractional[kind] + WHOLE), most[kind] - 1), node.copy(), node.copy()
        fewer.keep[1, kind], more.keep[0, kind] = cut, cut + 1
        return [fewer, more] if rounded.kept[0, kind] <= cut else [more, fewer]

    def _split_count(self, node: Node, rounded: Rounded) -> list[Node]:
        """Where one record is ruled out, a like one takes its place. A split on their number rules them all out."""
        present = rounded.fractional.copy()
        for kind in np.flatnonzero(self.tables.parents != NOBODY).tolist():
            present[kind] *= present[self.tables.parents[kind]]
        counts = self.tables.values[self.tables.aggregates["function"] == COUNT] @ present
        low, high = node.ends[:, : len(counts)]
        is_between = (abs(counts - counts.round()) > FRACTION) & (low < counts) & (counts < high)
        if not is_between.any():
            return []
        q, fewer, more = int(np.argmin(np.where(is_between, counts, np.inf))), node.copy(), node.copy()
        fewer.ends[1, q], more.ends[0, q] = np.floor(counts[q]), np.ceil(counts[q])
        return [fewer, more]

    def search(self, root: Node, model: ModelBound, budget: Budget, deadline: Deadline) -> Iterator[Ints | None]:
        """Each choice that may be a witness, and None after each node. The budget may be lowered between them."""
        stack = [root]
        while stack:
            deadline.check()
            yield None
            node, amount = stack.pop(), float(budget.amount)
            rounded = self.narrow(node, amount) and self.relax(node, amount, model.rows(node))
            if not isinstance(rounded, Rounded):
                continue
            is_decided = not (node.keep[0] < node.keep[1]).any()
            looks_good = (rounded.costs <= amount) & ((self.problem.lead(rounded.points) >= 0) | is_decided)
            if looks_good.any():
                yield rounded.kept[np.argmax(looks_good)]
            if budget.amount < amount:
                stack.append(node)
            elif not is_decided and model.allows(node, deadline):
                stack += reversed(model.split(node, rounded) or self.split(node, rounded))

    def ranges(self, node: Node) -> Floats:
        """For each variable, the least and the greatest value that the model can be given, and if it may be missing."""
        aggregates, problem = self.tables.aggregates, self.problem
        is_read, ranges = aggregates["variable"] != NOBODY, np.array([problem.row, problem.row])
        has_none = (aggregates["function"] > SUM) & (node.ends[1, aggregates["counter"]] < 1)
        ends = np.where(has_none, np.nan, node.ends + SIDES * aggregates["noise"])
        ranges[:, aggregates["variable"][is_read]] = ends[:, is_read]
        (low, high), may_be_missing = ranges, node.box[problem.features.space.grid.starts[1:] - 1]
        return (
            problem.enclosed(low, high, may_be_missing) if problem.defined else np.array([low, high, may_be_missing]).T
        )

    def split_source(self, node: Node, variable: int, point: Floats) -> list[Node]:
        """Halve the range of the aggregate that a variable is, or of the widest that its formula reads."""
        aggregates, is_source = self.tables.aggregates, np.arange(len(point) + 1) == variable
        sources = np.flatnonzero(self.problem.defined.ancestors(is_source)[aggregates["variable"]])
        low, high = node.ends[:, sources]
        for q in sources[np.argsort((low - high) / (abs(low) + abs(high) + 1e-300), kind="stable")].tolist():
            counter, value = aggregates["counter"][q], point[aggregates["variable"][q]]
            (low, high), (fewest, most) = node.ends[:, [q, counter]].T
            # A linear term's envelope of a mean tightens with its counter too, so the two take turns.
            is_enveloped = aggregates["function"][q] == MEAN and aggregates["variable"][q] == variable
            if is_enveloped and (most - fewest) * np.ptp(self.tables.values[q]) > (high - low) * most:
                return split_range(node, aggregates, counter, most)
            if parts := split_range(node, aggregates, q, value):
                return parts
        return []

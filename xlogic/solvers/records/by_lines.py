"""The bound of a model with linear terms: each sum of a disjunct becomes rows of the relaxation.

A count or a sum is linear in the records, so its term enters the row exactly. Any other term is credited with the most
that its range allows. A mean over `c` records is `t + sum((v - t) p) / c` for any `t`. With `t` at an end of its range
the sum has one sign, so putting an end of the counter's range for `c` gives a linear bound. Those are McCormick's
envelopes, and they are exact once the counter is decided. The node is split where the credit is furthest off.
"""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.clock import Deadline
from xlogic.problem.aggregates import MEAN, MIN, SUM
from xlogic.problem.problem import OWN_ROUNDING, Sum
from xlogic.solvers.records.search import Records, Rounded
from xlogic.solvers.records.splits import open_cells, split_cells
from xlogic.solvers.records.tables import Node

SLIGHT = 1e-9  # A credit that is off by less than this share of the sum's terms is not worth a split.


class LinearBound:
    """A `ModelBound` for one disjunct."""

    def __init__(self, records: Records, sums: tuple[Sum, ...]) -> None:
        self.records, self.sums, self.features = records, sums, records.problem.features
        self.space, self.grid = self.features.space, self.features.space.grid
        self.places = np.flatnonzero(records.tables.aggregates["variable"] >= 0)  # The aggregates that are variables.
        self.aggregates = records.tables.aggregates[self.places]
        self._zeros = np.zeros(len(self.space.open))
        self._credits: list[tuple[Sum, Floats, Floats, float]] = []  # By sum: what the last rows were made from.

    def allows(self, node: Node, deadline: Deadline) -> bool:
        constraints = self.features.constraints
        return not constraints.tree_count or bool(constraints.supporting(node.box, self.grid).any())

    def rows(self, node: Node) -> Floats:
        low, high, _ = self.records.ranges(node)[self.grid.owners].T
        ends = np.where(
            node.box & ~self.grid.missing, [np.fmax(low, self.space.low), np.fmin(high, self.space.high)], 0
        )
        self._credits = []
        return np.vstack([self.records.no_rows, *(row for total in self.sums for row in self._rows(total, node, ends))])

    def _rows(self, total: Sum, node: Node, ends: Floats) -> list[Floats]:
        """One row with each mean at its best, and two with its envelopes."""
        offsets, slopes = (self._zeros if table is None else table for table in (total.offsets, total.slopes))
        best = self._most(node, offsets + (slopes * ends).max(axis=0))
        slope, offset = self._most(node, slopes), self._most(node, offsets)
        is_straight = (slope == -self._most(node, -slopes)) & (offset == -self._most(node, -offsets)) & (slope != 0)
        trees, size = self._best_leaves(total, node), self._most(node, abs(offsets) + abs(slopes * ends).max(axis=0))
        self._credits.append((total, best, np.where(is_straight, slope, 0.0), trees))
        constant = total.constant + total.margin + trees + best.sum() + OWN_ROUNDING * (size.sum() + abs(trees))
        rows = np.tile(np.append(np.zeros(node.keep.shape[1]), constant), (3, 1))
        for q, one in zip(self.places.tolist(), self.aggregates, strict=True):
            if is_straight[v := one["variable"]] and one["function"] < MIN:
                chosen = slice(0 if one["function"] <= SUM else 1, 3)
                rows[chosen] += slope[v] * self._linear_forms(q, node, slope[v] > 0)
                rows[chosen, -1] += offset[v] - best[v] + abs(slope[v]) * one["noise"]
        return list(rows if (rows[0] != rows[1]).any() else rows[:1])

    def _linear_forms(self, q: int, node: Node, from_above: bool) -> Floats:
        """Rows that bound an aggregate from one side."""
        tables = self.records.tables
        values, counter = np.append(tables.values[q], 0.0), tables.aggregates["counter"][q]
        if tables.aggregates["function"][q] != MEAN:
            return values
        anchors, counts = node.ends[:, q, None], node.ends[:: 1 if from_above else -1, counter, None]
        forms = (values - anchors * np.append(tables.values[counter], 0.0)) / counts
        forms[:, -1:] = anchors
        return forms

    def _most(self, node: Node, table: Floats) -> Floats:
        """For each variable, a table's highest entry among its open cells."""
        return np.maximum.reduceat(np.where(node.box, table, -np.inf), self.grid.starts[:-1])

    def _best_leaves(self, total: Sum, node: Node) -> float:
        """The plain bound on a sum's trees."""
        if not len(total.trees):
            return 0.0
        leaves = self.features.leaves
        members, best = leaves.of_trees(total.trees), np.full(leaves.tree_count, -abs(total.weights).sum())
        is_open = leaves.meeting(node.box, self.grid)[members]
        np.maximum.at(best, leaves.owners[members[is_open]], total.weights[is_open])
        return float(best[total.trees].sum())

    def split(self, node: Node, rounded: Rounded) -> list[Node]:
        point = rounded.points[0]
        if not self._credits:
            return []
        cells, values = self.space.locate(point), [self.features.value_of(total, point) for total in self.sums]
        total, best, slopes, trees = self._credits[int(np.argmin(values))]
        own = np.zeros(len(point)) if total.offsets is None else total.offsets[cells]
        own = own + (0.0 if total.slopes is None else total.slopes[cells] * np.nan_to_num(point))
        gaps = np.where(self.records.problem.held, 0.0, best - own)
        for q, one in zip(self.places.tolist(), self.aggregates, strict=True):
            if slopes[v := one["variable"]] and one["function"] < MIN:
                gaps[v] = 0.0 if one["function"] <= SUM else abs(slopes[v]) * self._envelope_gap(q, node)
        tree_gap = trees - (min(values) - total.constant - own.sum())
        if tree_gap > gaps.max() or len(self.features.broken_constraints(point)):
            choices = np.add.reduceat(node.box, self.grid.starts[:-1]) * ~self.records.problem.held
            if choices.max() > 1:
                return self._halves(node, int(np.argmax(choices)), cells)
        for v in np.argsort(-gaps, kind="stable")[: (gaps > SLIGHT * abs(best).sum()).sum()].tolist():
            if parts := self._parts(node, v, bool(slopes[v]), cells, point):
                return parts
        return []

    def _envelope_gap(self, q: int, node: Node) -> float:
        (low, high), (fewest, most) = node.ends[:, [q, self.records.tables.aggregates["counter"][q]]].T
        return float((high - low) * (most - fewest) / (most + fewest) / 2)

    def _halves(self, node: Node, v: int, cells: Ints) -> list[Node]:
        own = open_cells(node.box, self.grid, v)
        cut = own[-1] if self.grid.missing[own[-1]] else own[len(own) // 2]
        return split_cells(node, self.grid, v, cut, cells[v])

    def _parts(self, node: Node, v: int, is_straight: bool, cells: Ints, point: Floats) -> list[Node]:
        """Split a variable's cells until it lies on one line, and then its range or its counter's."""
        if not is_straight and len(open_cells(node.box, self.grid, v)) > 1:
            return self._halves(node, v, cells)
        return self.records.split_source(node, v, point)

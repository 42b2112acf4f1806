"""The plausible region: the rows that look like the data.

A row is plausible if it keeps every *relation*, and the leaves that it reaches in a small ensemble of trees add up to
at least a *floor*. Every leaf is a multiple of UNIT, so the sum is never rounded. `binding.plausible` learns a region.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, starts_of
from xlogic.model.features import NEW_LEVEL, Feature
from xlogic.model.grid import Grid
from xlogic.model.leaves import CellSets, Leaves, edges_of, leaves_of
from xlogic.model.trees import LEAF, Trees

UNIT = 2.0**-6  # Leaves are log odds. This is fine beside their spread, and keeps them on the scale of a model's.


class Relation(NamedTuple):
    """The combinations of cells of one, two or three features that real rows have."""

    features: tuple[int, ...]
    allowed: Bools  # It has an axis for each feature.

    def holds(self, places: Ints) -> Bools:
        """Which rows keep it. A value's *place* is the number of its cell within its own feature."""
        return self.allowed[tuple(places[:, self.features].T)]

    @property
    def boxes(self) -> list[CellSets]:
        """The same as disjoint boxes."""
        return _boxes(self.features, self.allowed)


def keeping(relations: Sequence[Relation], places: Ints) -> Bools:
    """Which rows keep all of some relations."""
    return np.all([np.ones(len(places), bool), *(relation.holds(places) for relation in relations)], axis=0)


def _boxes(features: Sequence[int], allowed: Bools) -> list[CellSets]:
    """The cells of the first feature that allow the same of the others go together."""
    if len(features) == 1:
        return [{features[0]: allowed}] if allowed.any() else []
    slices, kinds = np.unique(allowed, axis=0, return_inverse=True)
    return [{features[0]: kinds == k} | box for k, rest in enumerate(slices) for box in _boxes(features[1:], rest)]


class Node(NamedTuple):
    """A test of one feature, with its children's positions in their tree, or else a leaf."""

    feature: int = LEAF
    goes_right: Bools = np.zeros(0, bool)  # For each of the feature's cells.
    children: tuple[int, int] = (0, 0)
    units: int = 0  # What a leaf adds, in multiples of UNIT.


def trees_of(trees: Sequence[Sequence[Node]], grid: Grid) -> Trees:
    nodes, starts = [node for tree in trees for node in tree], starts_of(list(map(len, trees)))
    edges = (edges_of(node.goes_right) for node in nodes)
    toggles = [grid.starts[n.feature] + some[some < len(n.goes_right)] for n, some in zip(nodes, edges, strict=True)]
    return Trees(
        starts,
        np.array([node.children for node in nodes], np.int64) + np.repeat(starts[:-1], np.diff(starts))[:, None],
        np.array([node.feature for node in nodes], np.int64),
        starts_of(list(map(len, toggles))),
        np.concatenate(toggles),
        np.array([[node.units * UNIT] for node in nodes]),
        np.zeros(len(trees), np.int64),
    )


def grid_of(features: Sequence[Feature], cuts: Sequence[Floats]) -> Grid:
    """A cell for each level of a category, as a model's grid has, and the given cuts of each number."""
    pairs = zip(features, cuts, strict=True)
    return Grid.cut_at([own if f.levels is None else np.arange(len(f.levels) - 1.0) for f, own in pairs])


@dataclass(frozen=True, eq=False)
class Region:
    """A plausible region over a model's features, with a grid of its own."""

    features: tuple[Feature, ...]
    grid: Grid
    nodes: tuple[tuple[Node, ...], ...]  # For each tree.
    floor: float
    relations: tuple[Relation, ...]
    share: float  # Of held-out real rows, it holds at least this.
    rows: int  # The size of the data that it was learnt from.
    is_widened: bool = False

    @cached_property
    def trees(self) -> Trees:
        return trees_of(self.nodes, self.grid)

    @cached_property
    def leaves(self) -> tuple[Leaves, Floats]:
        """The leaves of the trees, and the weight of each."""
        leaves, nodes, _ = leaves_of(self.trees, self.grid)
        return leaves, self.trees.values[nodes, 0]

    @cached_property
    def constraints(self) -> Leaves:
        """The relations, each as a tree whose leaves leave gaps."""
        return Leaves.from_boxes([relation.boxes for relation in self.relations], self.grid)

    def scores(self, rows: Floats) -> Floats:
        """The higher a row's score, the more it looks like the data."""
        return self.trees.scores(self.grid.locate(rows), np.zeros(1))[:, 0]

    def holds(self, rows: Floats) -> Bools:
        """Which rows lie in the region. One with a level that neither the model nor the data knows does not."""
        places = self.grid.locate(rows) - self.grid.starts[:-1]
        is_new = (rows == NEW_LEVEL) & [feature.levels is not None for feature in self.features]
        return (self.scores(rows) >= self.floor) & ~is_new.any(axis=1) & keeping(self.relations, places)

    def including(self, row: Floats) -> "Region":
        """The region widened to hold a row: the floor sinks to its score, and any relation that it breaks is let go."""
        if self.holds(row[None])[0]:
            return self
        places = self.grid.locate(row[None]) - self.grid.starts[:-1]
        kept = tuple(relation for relation in self.relations if relation.holds(places)[0])
        wider = replace(self, floor=min(self.floor, float(self.scores(row[None])[0])), relations=kept, is_widened=True)
        # These are slow to make, and so are handed on.
        constraints = {"constraints": self.constraints} if len(kept) == len(self.relations) else {}
        vars(wider).update(constraints, trees=self.trees, leaves=self.leaves)
        return wider

    @property
    def assumptions(self) -> tuple[str, ...]:
        """In plain words, what a proof over the region takes for granted."""
        related = "; ".join(f"{{{', '.join(names)}}}" for names in self._related)
        return (
            f"every row is plausible: it lies in a region that was learnt from {self.rows:,} rows so as to hold "
            f"{100 * self.share:g}% of held-out real ones{', and widened to hold the explained row' * self.is_widened}",
            *([f"these features keep the relations that they have in the data: {related}"] if related else []),
        )

    @property
    def _related(self) -> list[list[str]]:
        """The sets of features that relations join, directly or through others."""
        joined: list[set[int]] = []
        for own in (set(relation.features) for relation in self.relations if len(relation.features) > 1):
            joined = [*(some for some in joined if not some & own), own.union(*(some for some in joined if some & own))]
        return [[self.features[v].name for v in some] for some in sorted(map(sorted, joined))]

    def to_dict(self) -> dict[str, object]:
        return {"share": self.share, "rows": self.rows, "widened": self.is_widened, "related": self._related}

"""An estimator's trees over its own input columns, checked so that every walk down them ends at a leaf."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, owners_of, starts_of
from xlogic.errors import ModelError
from xlogic.model.trees import LEAF

# These limits keep the arrays that the search builds from a model within some gigabytes.
MOST_NODES, MOST_DEPTH, MOST_CONDITIONS = 100_000_000, 100_000, 500_000_000


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of all an estimator's trees, in joined arrays.

    A value goes right if it exceeds an odd number of its node's thresholds. So a test of a set of codes has several,
    and an ordinary test has one.
    """

    starts: Ints  # Each tree begins at one of these nodes, and the last entry is the number of nodes.
    children: Ints
    column: Ints  # It is LEAF at a leaf.
    missing_left: Bools
    thresholds: Floats  # They apply to the float64 value, whatever the library casts it to.
    threshold_nodes: Ints
    values: Floats
    first_score: Ints  # Each tree adds its leaves' values to the scores from this one on.

    @classmethod
    def of(
        cls,
        sizes: Sequence[int] | Ints,
        left: Array,
        right: Array,
        column: Array,
        threshold: Floats,
        missing_left: Array,
        values: Array,
        first_score: Sequence[int] | Ints,
        sets: Mapping[int, Floats] | None = None,
    ) -> "Nodes":
        """From the trees' joined arrays. Children count from their own root, and a leaf's left one is -1.

        `sets` gives the thresholds of the nodes that have not exactly one.
        """
        starts, sets, is_leaf = starts_of(sizes), sets or {}, left == -1
        lengths = set(map(len, (left, right, column, threshold, missing_left, values)))
        require_sound(lengths == {starts[-1]} and len(first_score) == len(sizes), "its arrays differ in length")
        require_sound(len(sizes) > 0 and np.diff(starts).all(), "it has no trees, or one with no nodes")
        require_sound((column[~is_leaf] >= 0).all(), "a node tests a column that does not exist")
        is_simple = ~is_leaf
        is_simple[list(sets)] = False
        nodes = cls(
            starts,
            _children(starts, np.stack([left, right], axis=1), is_leaf),
            np.where(is_leaf, LEAF, column).astype(np.int64),
            missing_left.astype(bool),
            np.concatenate([threshold[is_simple], *sets.values()]),
            np.append(np.flatnonzero(is_simple), np.repeat(list(sets), list(map(len, sets.values())))).astype(int),
            np.where(is_leaf[:, None], values.reshape(len(left), -1), np.float64(0)),
            np.asarray(first_score, np.int64),
        )
        require_sound(not is_leaf[nodes.threshold_nodes].any(), "a leaf has a test")
        require_sound(not np.isnan(nodes.thresholds).any(), "a threshold is not a number")
        require_sound(np.isfinite(nodes.values).all(), "a leaf is not a finite number")
        return nodes

    def column_cuts(self) -> tuple[Ints, Floats]:
        """Each threshold on one of the estimator's columns: that column, and its value."""
        return self.column[self.threshold_nodes], self.thresholds

    def last_column(self) -> int:
        return int(self.column.max())

    def require_within(self, columns: int, scores: int) -> None:
        require_sound(self.last_column() < columns, "a node tests a column that does not exist")
        fits = (self.first_score >= 0) & (self.first_score + self.values.shape[1] <= scores)
        require_sound(fits.all(), "a tree adds to a class that does not exist")
        _require_at_most(len(self.column), MOST_NODES, "nodes")
        level, depth, conditions = self.starts[:-1], 0, 0
        while len(level):
            is_leaf = self.column[level] == LEAF
            conditions += int(is_leaf.sum()) * min(depth, columns)
            _require_at_most(depth, MOST_DEPTH, "tests in a row")
            _require_at_most(conditions, MOST_CONDITIONS, "conditions on its leaves")
            level, depth = self.children[level[~is_leaf]].ravel(), depth + 1


def _require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(f"the model has too many {what}; the limit is {most:,}, so fit fewer or shallower trees")


def _children(starts: Ints, relative: Array, is_leaf: Bools) -> Ints:
    owners = owners_of(starts)
    inside = (relative > 0) & (relative < np.diff(starts)[owners, None])
    require_sound(inside[~is_leaf].all(), "a node's child is the root or lies outside its tree")
    children = relative + starts[owners, None]
    # A walk from the root could enter a cycle only at a node with two parents.
    require_sound(np.bincount(children[~is_leaf].ravel()).max(initial=0) <= 1, "a node has two parents")
    return children


def require_sound(holds: Any, fault: str) -> None:
    if not holds:
        raise ModelError(f"the model is damaged, or of an unknown format: {fault}; fit or export it again")


def sending(codes: Any, *, left: bool) -> Floats:
    """The thresholds of a node that sends these whole numbers one way and all others the other."""
    codes = np.unique(np.asarray(codes, np.float64))
    return np.concatenate([[-np.inf] if left else [], codes - 0.5, codes + 0.5])


def bits_of(words: Any) -> Ints:
    """The members of a set that is stored in 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little"))

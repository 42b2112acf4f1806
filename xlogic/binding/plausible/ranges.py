"""Trees that know the range of a number among similar rows, such as a price among customers with the same services.

A redrawn column has the same values as the real one, so no first split tells real rows from fakes, and a booster finds
such ties only by luck. A tree that predicts the number finds them at once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlogic.arrays import Array, Ints
from xlogic.model.features import Feature
from xlogic.model.grid import Grid
from xlogic.model.plausible import UNIT, Node

FEWEST_CELLS = 8  # The booster learns a number with fewer as easily as a category.
MOST_TREES = 10  # Each is as large as several of the booster's.
MOST_GROUPS, FEWEST_ROWS = 48, 40  # Of new rows, two in n lie beyond the range of a group of n, so n must be large.


def range_trees(features: Sequence[Feature], grid: Grid, real: Ints) -> list[tuple[Node, ...]]:
    """One for each of the numbers with the most cells."""
    counts = {v: len(np.unique(real[:, v])) for v, feature in enumerate(features) if feature.levels is None}
    numbers = sorted((v for v in counts if counts[v] >= FEWEST_CELLS), key=lambda v: -counts[v])[:MOST_TREES]
    return [_range_tree(v, features, np.diff(grid.starts), real) for v in numbers]


def _range_tree(v: int, features: Sequence[Feature], sizes: Ints, real: Ints) -> tuple[Node, ...]:
    """Each group of similar rows ends in a test of the number.

    A row beyond the group's range loses log(1 + n), where n of the group's rows would lie there if it were redrawn.
    """
    from sklearn.tree import DecisionTreeRegressor

    own = real[:, v]

    def codes_of(u: int) -> Array:
        """A level is read as its mean of the number, so that one split can part any levels that differ in it."""
        if features[u].levels is None:
            return np.arange(sizes[u], dtype=np.float32) * (u != v)
        totals, counts = (np.bincount(real[:, u], weights, sizes[u]) for weights in (own, None))
        return (totals / counts.clip(1)).astype(np.float32)

    codes = list(map(codes_of, range(len(features))))
    table = np.stack([code[column] for code, column in zip(codes, real.T, strict=True)], axis=1)
    grouping = DecisionTreeRegressor(max_leaf_nodes=MOST_GROUPS, min_samples_leaf=FEWEST_ROWS, random_state=0)
    tree: Any = grouping.fit(table, own).tree_
    groups, cells = grouping.apply(table), np.arange(sizes[v])
    nodes, leaves = [], list[Node]()
    for k, (u, left, right) in enumerate(zip(tree.feature, tree.children_left, tree.children_right, strict=True)):
        if left >= 0:
            nodes.append(Node(int(u), codes[u] > tree.threshold[k], (int(left), int(right))))
            continue
        seen, first = own[groups == k], tree.node_count + len(leaves)
        is_beyond = (cells < seen.min()) | (cells > seen.max())
        nodes.append(Node(v, is_beyond, (first, first + 1)))
        leaves += [Node(), Node(units=-round(np.log1p(len(seen) * is_beyond[own].mean()) / UNIT))]
    return (*nodes, *leaves)

"""The trees of TreeEnsembleClassifier, TreeEnsembleRegressor and TreeEnsemble, as onnxruntime walks them.

onnxruntime follows their indices blindly and recurses down them, so all are checked here before it gets the file.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, below, owners_of, starts_of
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.onnx.graph import Node, require_at_most
from xlogic.importers.onnx.tracing import refusal

ENSEMBLES = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")
# The tests, in the order in which TreeEnsemble numbers them.
MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(len(MODES))
MOST_DEPTH = 2_000  # onnxruntime recurses once for each test on a path, and a thread's stack may be small.
MOST_SCORES = 100_000_000  # Nodes times the scores that a leaf adds to. They take 8 bytes each.


class Terms(NamedTuple):
    """What the leaves add: for each weight, its leaf and its score."""

    leaf: Ints
    score: Ints
    weight: Array


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees in joined arrays, in the order in which they are added. Each tree's first node is its root."""

    starts: Ints
    mode: Ints
    column: Ints
    value: Array
    children: Ints  # For each node, where it leads if its test is true, and if it is false.
    missing_true: Bools
    terms: Terms
    members: dict[int, Array]  # The values that each MEMBER node tests for.

    @property
    def equalities(self) -> dict[int, Array]:
        """For each node that tests for equality, the values that it knows."""
        single = np.flatnonzero(np.isin(self.mode, (EQ, NEQ))).tolist()
        return {node: self.value[node : node + 1] for node in single} | self.members

    def always_gives(self, is_chosen: Bools) -> bool:
        """Whether some tree has one of these terms in every leaf."""
        lacks = self.mode == LEAF
        lacks[self.terms.leaf[is_chosen]] = False
        return not np.logical_or.reduceat(lacks, self.starts[:-1]).all()

    def body(self, terms: Terms, count: int, last: Array | None = None) -> Nodes:
        """The trees with these terms, for `count` scores. `last` has a constant for each, added after the trees."""
        owners, sizes = owners_of(self.starts), np.diff(self.starts)
        first = np.zeros(len(sizes), np.int64)
        first[owners[terms.leaf]] = terms.score
        is_narrow = (first[owners[terms.leaf]] == terms.score).all()  # Each tree adds to one score.
        width, first = (1, first) if is_narrow else (count, 0 * first)
        require_at_most(len(owners) * width, MOST_SCORES, "scores in its trees")
        values = np.zeros((len(owners), width))
        values[terms.leaf, terms.score - first[owners[terms.leaf]]] = terms.weight

        # A value goes right if it exceeds the threshold, or if it equals one of a set.
        true_is_left = np.isin(self.mode, (LEQ, LT, NEQ))
        children = np.where(true_is_left[:, None], self.children, self.children[:, ::-1]) - self.starts[owners, None]
        children[self.mode == LEAF] = -1
        value = self.value.astype(np.float64)
        threshold = np.where(np.isin(self.mode, (LT, GTE)), below(value), value)
        sets = {node: _around(some) for node, some in self.equalities.items()}
        missing_left = (self.missing_true | (self.mode == NEQ)) == true_is_left
        columns: list[Array] = [*children.T, self.column, threshold, missing_left, values]
        if last is not None and last.any():  # Each becomes a tree of one leaf.
            leaves = last.reshape(-1, width)
            padding = [np.full(len(leaves), fill) for fill in (-1, -1, 0, 0.0, False)]
            columns = list(map(np.concatenate, zip(columns, [*padding, leaves], strict=True)))
            sizes, first = np.append(sizes, [1] * len(leaves)), np.append(first, np.arange(len(leaves)))
        left, right, column, cuts, missing_left, values = columns
        return Nodes.of(sizes, left, right, column, cuts, missing_left, values, first, sets)


def _around(members: Array) -> Floats:
    distinct = np.unique(members.astype(np.float64))
    return np.append(below(distinct), distinct)


def read_ensemble(node: Node) -> Ensemble:
    trees = _newer(node) if node.operator == "TreeEnsemble" else _joined(_older(node))
    is_test = trees.mode != LEAF
    require_sound(np.bincount(trees.children[is_test].ravel()).max(initial=0) <= 1, "a node has two parents")
    require_sound(not np.isin(trees.starts, trees.children[is_test]).any(), "a node's child is the root")
    lengths = np.ones(len(is_test), np.int64)
    lengths[list(trees.members)] = list(map(len, trees.members.values()))
    level, depths = trees.starts[:-1], np.zeros(len(trees.starts) - 1, np.int64)
    while len(level := level[kept := is_test[level]]):
        depths = depths[kept] + lengths[level]
        require_at_most(int(depths.max()), MOST_DEPTH, "tests in a row")
        level, depths = trees.children[level].ravel(), np.repeat(depths, 2)
    require_sound((trees.column[is_test] >= 0).all(), "a node tests a column that does not exist")
    leaf, score, weight = trees.terms
    count = len(labels_of(node)) if node.operator == ENSEMBLES[0] else node.get("n_targets", default=0)
    require_at_most(count, MOST_SCORES // len(trees.starts), "classes or targets")
    require_sound(((score >= 0) & (score < count)).all(), "a tree adds to a class that does not exist")
    require_sound(len(np.unique(leaf * count + score)) == len(leaf), "a leaf has two weights for one class")
    require_sound(len(np.unique(leaf)) == (~is_test).sum(), "a leaf has no weight")
    require_sound(np.isfinite(weight).all(), "a leaf is not a finite number")
    return trees


def labels_of(node: Node) -> Array:
    """The classes that a classifier or a ZipMap names. They are empty for other operators."""
    spellings = (node.get(f"classlabels_{kind}") for kind in ("strings", "int64s", "ints"))
    return next((labels for labels in spellings if labels is not None and len(labels)), np.zeros(0, np.int64))


def _arrays(node: Node, prefix: str, *names: str) -> list[Array]:
    """Attributes that have an entry for each node, or each weight."""
    arrays = [node.get(f"{prefix}_{name}", f"{prefix}_{name}_as_tensor") for name in names]
    require_sound(all(array is not None and array.ndim == 1 for array in arrays), "its trees lack an array")
    require_sound(len(set(map(len, arrays))) == 1 and len(arrays[0]), "its arrays differ in length, or are empty")
    return arrays


def _missing_true(node: Node, count: int) -> Bools:
    flags = node.get("nodes_missing_value_tracks_true", default=np.zeros(count, int))
    require_sound(len(flags) in (0, count) and np.isin(flags, (0, 1)).all(), "its flags for missing values are garbled")
    return np.resize(flags, count) == 1


def _older(node: Node) -> Ensemble:
    """These operators name each node by a tree and a number, and list the leaves among the nodes."""
    names = "treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"
    tree, number, modes, column, value, if_true, if_false = _arrays(node, "nodes", *names)
    mode = np.select([modes == name for name in MODES], range(len(MODES)), MEMBER)
    require_sound((mode != MEMBER).all(), "a node is of an unknown kind")
    keys = _keys(tree, number)
    order = np.argsort(keys, kind="stable")
    require_sound(np.diff(keys := keys[order]).all(), "two nodes have the same number")

    def places(trees: Ints, numbers: Ints) -> Ints:
        found = np.searchsorted(keys, wanted := _keys(trees, numbers)) % len(keys)
        require_sound((keys[found] == wanted).all(), "it refers to a node that does not exist")
        return order[found]

    starts = np.concatenate([[0], np.flatnonzero(np.diff(tree)) + 1, [len(tree)]])
    require_sound(len(np.unique(tree[starts[:-1]])) == len(starts) - 1, "the nodes of a tree are not together")
    children = np.stack([places(tree, np.where(mode == LEAF, number, side)) for side in (if_true, if_false)], axis=1)
    prefix = "class" if node.operator == ENSEMBLES[0] else "target"
    owner, leaf, score, weight = _arrays(node, prefix, "treeids", "nodeids", "ids", "weights")
    counts = mode[leaf := places(owner, leaf)] == LEAF  # Old exporters gave tests weights too, which are ignored.
    terms = Terms(leaf[counts], score[counts], weight[counts])
    return Ensemble(starts, mode, column, value, children, _missing_true(node, len(mode)), terms, {})


def _keys(trees: Ints, numbers: Ints) -> Ints:
    require_sound(
        all(((ids >= 0) & (ids < 2**31)).all() for ids in (trees, numbers)), "a node's number is out of range"
    )
    return trees << 32 | numbers


def _newer(node: Node) -> Ensemble:
    """TreeEnsemble lists tests and leaves apart, in any order, and several tests may lead to one leaf."""
    names = "modes", "featureids", "splits", "truenodeids", "falsenodeids", "trueleafs", "falseleafs"
    mode, column, value, *sides = _arrays(node, "nodes", *names)
    score, weight = _arrays(node, "leaf", "targetids", "weights")
    children, is_leaf = np.stack(sides[:2], axis=1), np.stack(sides[2:], axis=1) != 0
    roots, tests = node.attributes["tree_roots"], len(mode)
    require_sound(np.isin(mode, range(LEAF)).all(), "a node is of an unknown kind")
    is_inside = (children >= 0) & (children < np.where(is_leaf, len(weight), tests))
    require_sound(is_inside.all() and len(roots) and np.isin(roots, range(tests)).all(), "a node does not exist")
    require_sound(np.bincount(np.append(children[~is_leaf], roots)).max() == 1, "a node has two parents")
    if ((children[roots, 0] == children[roots, 1]) & (is_leaf[roots, 0] != is_leaf[roots, 1])).any():
        # Some releases of onnxruntime take such a root for a leaf.
        raise refusal(node, "has a root whose two children have the same number", "export it with ai.onnx.ml 3")

    # Each branch that ends in a leaf gets a node of its own, after the tests. Then the nodes are sorted by tree.
    leaves = children[is_leaf]
    children[is_leaf] = tests + np.arange(len(leaves))
    reached: list[Ints] = []
    level, trees, owners = roots, np.arange(len(roots)), []
    while len(level):
        require_at_most(len(reached), MOST_DEPTH, "tests in a row")
        reached.append(level)
        owners.append(trees)
        level, trees = children[level[level < tests]].ravel(), np.repeat(trees[level < tests], 2)
    order = np.concatenate(reached)[np.argsort(np.concatenate(owners), kind="stable")]
    place = np.full(tests + len(leaves), -1)
    place[order] = np.arange(len(order))

    def arranged(array: Array, at_leaves: int) -> Array:
        return np.concatenate([array, np.full((len(leaves), *array.shape[1:]), at_leaves, array.dtype)])[order]

    sets, listed = np.flatnonzero(mode == MEMBER), node.get("membership_values", default=np.zeros(0))
    members = [some[~np.isnan(some)] for some in np.split(listed, np.flatnonzero(np.isnan(listed)))[: len(sets)]]
    require_sound(len(members) == len(sets) and all(map(len, members)), "a node tests for an empty set")
    ends = order[order >= tests]
    return Ensemble(
        starts_of(np.bincount(np.concatenate(owners))),
        arranged(mode.astype(np.int64), LEAF),
        arranged(column, 0),
        arranged(value, 0),
        place[arranged(children, 0)],
        arranged(_missing_true(node, tests), 0),
        Terms(place[ends], score[leaves[ends - tests]], weight[leaves[ends - tests]]),
        {int(place[one]): some for one, some in zip(sets, members, strict=True) if place[one] >= 0},
    )


def _joined(trees: Ensemble) -> Ensemble:
    """A set of levels is written as a chain of tests for equality with the same true child. Each becomes one node."""
    if_true, if_false = trees.children.T
    goes_on = (trees.mode == EQ) & (trees.mode[if_false] == EQ)
    for array in trees.column, if_true, trees.missing_true:
        goes_on &= array == array[if_false]
    if not goes_on.any():
        return trees
    is_kept = np.ones(len(goes_on), bool)
    is_kept[if_false[goes_on]] = False
    parents = np.bincount(np.append(trees.children[trees.mode != LEAF], trees.starts[:-1]), minlength=len(is_kept))
    require_sound((parents[~is_kept] == 1).all(), "a node has two parents")
    place, mode, children, members = np.cumsum(is_kept) - 1, trees.mode.copy(), trees.children.copy(), {}
    for head in np.flatnonzero(goes_on & is_kept).tolist():
        chain = [head]
        while goes_on[chain[-1]]:
            chain.append(if_false[chain[-1]])
        mode[head], children[head, 1], members[int(place[head])] = MEMBER, if_false[chain[-1]], trees.value[chain]
    return replace(
        trees,
        starts=np.append(place[trees.starts[:-1]], is_kept.sum()),
        mode=mode[is_kept],
        column=trees.column[is_kept],
        value=trees.value[is_kept],
        children=place[children[is_kept]],
        missing_true=trees.missing_true[is_kept],
        terms=trees.terms._replace(leaf=place[trees.terms.leaf]),
        members=members,
    )

"""Trees over cells, as flat arrays of nodes.

A node's test is a sorted list of *toggles*: cells go left up to the first toggle, right up to the second, and
so on. That one shape holds a threshold, a default direction for missing, and a set of levels.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlogic.arrays import Array, Floats, Ints, owners_of
from xlogic.compiled import compiled, inlined, unsigned

LEAF = -1
TOGETHER = 64  # This many trees stay in the cache while all the rows go down them.
EVERY = ~np.uint64(0)
Tests = tuple[Ints, Ints, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees."""

    starts: Ints  # Each tree's root, which is its first node, then the number of nodes.
    children: Ints  # (nodes, 2): left and right.
    variable: Ints  # What each node tests, or LEAF.
    toggle_starts: Ints
    toggles: Ints
    values: Floats  # (nodes, width): what a leaf adds to `width` consecutive scores. Zero elsewhere.
    first_score: Ints  # For each tree, the first of those scores.

    @classmethod
    def none(cls) -> "Trees":
        zero, empty = np.zeros(1, np.int64), np.zeros(0, np.int64)
        return cls(zero, empty.reshape(0, 2), empty, zero, empty, np.zeros((0, 1)), empty)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def tests(self) -> Tests:
        return self.children, self.variable, self.toggle_starts, self.toggles

    @cached_property
    def owners(self) -> Ints:
        """Each node's tree."""
        return owners_of(self.starts)

    def feeding(self, score: int) -> Ints:
        """The trees that add to a score."""
        return np.flatnonzero((self.first_score <= score) & (score < self.first_score + self.values.shape[1]))

    def addends(self, nodes: Ints, score: int) -> Floats:
        """What these leaves add to a score."""
        place = score - self.first_score[self.owners[nodes]]
        width = self.values.shape[1]
        return np.where((place >= 0) & (place < width), self.values[nodes, place % width], 0.0)

    def on_finer_grid(self, parents: Ints) -> "Trees":
        return replace(self, toggles=np.searchsorted(parents, self.toggles))

    def scores(self, cells: Ints, start: Array) -> Floats:
        """Each row's scores, added up tree by tree in the precision of `start`, as the libraries do."""
        totals = np.empty((len(cells), len(start)))
        totals[:] = start
        _add_leaves(totals, cells, self.starts, self.tests, self.values, self.first_score, start.itemsize == 4)
        return totals


@compiled
def _add_leaves(
    totals: Floats, cells: Ints, roots: Ints, tests: Tests, values: Floats, first_score: Ints, in_float32: bool
) -> None:
    """Consecutive rows often differ in few variables, so a tree is walked again only if its last path tested one."""
    changes = np.full(len(cells), EVERY)
    for row in range(1, len(cells)):
        changes[row] = _differing(cells[row - 1], cells[row])
    for first in range(0, len(first_score), TOGETHER):
        count = min(TOGETHER, len(first_score) - first)
        nodes, waiting, paths = np.empty(count, np.uint32), np.empty(count, np.uint32), np.full(count, EVERY)
        for row, total in enumerate(totals):
            _find_leaves(tests, roots[first:], cells[row], changes[row], nodes, paths, waiting)
            _add_values(total, values, nodes, first_score[first:], in_float32)


@inlined
def _add_values(total: Floats, values: Floats, leaves: Array, first_score: Ints, in_float32: bool) -> None:
    for tree, leaf in enumerate(leaves):
        for place in range(values.shape[1]):
            score = unsigned(first_score[tree] + place)
            added = total[score] + values[leaf, place]
            total[score] = np.float32(added) if in_float32 else added


@inlined
def _bit(variable: int) -> np.uint64:
    """A variable's bit in a set of variables. Two may share a bit, which costs only time."""
    return np.uint64(1) << np.uint64(variable & 63)


@inlined
def _differing(before: Ints, cells: Ints) -> np.uint64:
    bits = np.uint64(0)
    for v in range(len(cells)):
        bits |= _bit(v) * np.uint64(before[v] != cells[v])
    return bits


@inlined
def _find_leaves(
    tests: Tests, roots: Ints, cells: Ints, changed: np.uint64, nodes: Array, paths: Array, waiting: Array
) -> None:
    """Walk again each tree whose last path tested a changed variable.

    They go down together, a node at a time, so that none waits for memory or for a mispredicted turn.
    """
    children, variable, toggle_starts, toggles = tests
    count = unsigned(0)
    for tree in range(len(nodes)):
        waiting[count], count = tree, unsigned(count + ((paths[tree] & changed) != 0))
    for tree in waiting[:count]:
        nodes[tree], paths[tree] = roots[tree], 0
    while count:
        left = unsigned(0)
        for tree in waiting[:count]:
            node, v = nodes[tree], variable[nodes[tree]]
            if v != LEAF:  # It is one only in a tree with no test.
                side = side_of(toggles, toggle_starts[node], toggle_starts[node + 1], cells[unsigned(v)])
                nodes[tree], paths[tree], waiting[left] = children[node, side], paths[tree] | _bit(v), tree
                left = unsigned(left + (variable[nodes[tree]] != LEAF))
        count = left


@inlined
def side_of(toggles: Ints, first: int, end: int, cell: int) -> int:
    """The child that a cell goes to.

    Most tests have one toggle or two, and a loop over so few would be mispredicted.
    """
    if first == end:
        return unsigned(0)
    passed = (toggles[unsigned(first)] <= cell) + (toggles[unsigned(end - 1)] <= cell) * (end - first > 1)
    for place in range(first + 1, end - 1):
        passed += toggles[place] <= cell
    return unsigned(passed & 1)

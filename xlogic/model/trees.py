"""Trees over cells, as flat arrays of nodes.

A node's test is a sorted list of *toggles*: cells go left up to the first toggle, right up to the second, and
so on. That one shape holds a threshold, a default direction for missing, and a set of levels.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlogic.arrays import Array, Floats, Ints, owners_of
from xlogic.compiled import compiled, step

LEAF = -1


@dataclass(frozen=True, eq=False)
class Trees:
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
    def tests(self) -> tuple[Ints, Ints, Ints, Ints]:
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


@step
def _leaf_reached(tests: tuple[Ints, Ints, Ints, Ints], node: int, cells: Ints) -> int:
    children, variable, toggle_starts, toggles = tests
    while variable[node] != LEAF:
        side = 0
        for toggle in range(toggle_starts[node], toggle_starts[node + 1]):
            side ^= toggles[toggle] <= cells[variable[node]]
        node = children[node, side]
    return node


@compiled
def _add_leaves(
    totals: Floats,
    cells: Ints,
    roots: Ints,
    tests: tuple[Ints, Ints, Ints, Ints],
    values: Floats,
    first_score: Ints,
    in_float32: bool,
) -> None:
    for tree in range(len(first_score)):
        for row in range(len(cells)):
            leaf = _leaf_reached(tests, roots[tree], cells[row])
            for place in range(values.shape[1]):
                total = totals[row, first_score[tree] + place] + values[leaf, place]
                totals[row, first_score[tree] + place] = np.float32(total) if in_float32 else total

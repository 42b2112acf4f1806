"""Trees as the solvers see them: each a list of leaves, each leaf a box.

A leaf's box is a list of *runs* of consecutive cells. A point lies in the box if, for every variable that has
runs there, its cell lies in one of them. A point must lie in some leaf of every tree, so a tree whose leaves
do not cover the whole space is a constraint.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, owners_of, ranges, starts_of
from xlogic.clock import OutOfTime
from xlogic.compiled import compiled, inlined, signed
from xlogic.model.grid import Grid
from xlogic.model.trees import LEAF, Trees

END = np.dtype([("leaf", "u4"), ("low", "u4"), ("high", "u4")])
CellSets = dict[Any, Bools]  # A box: for some variables, which of their own cells it allows.


@dataclass(frozen=True, eq=False)
class Leaves:
    """The leaves of some trees, as flat arrays."""

    starts: Ints  # Each tree's first leaf, then the number of leaves.
    run_starts: Ints  # Each leaf's first run, then the number of runs.
    runs: Array  # (runs, 2): first cell and end, ascending within a leaf.

    def __post_init__(self) -> None:
        # Runs are most of a large model's memory, so they are kept in 32 bits.
        object.__setattr__(self, "runs", np.ascontiguousarray(self.runs, np.int32))

    @classmethod
    def from_boxes(cls, trees: Sequence[Sequence[CellSets]], grid: Grid) -> "Leaves":
        boxes = [
            [cell for v in sorted(box) for cell in grid.starts[v] + edges_of(box[v])] for tree in trees for box in tree
        ]
        runs = np.array([cell for box in boxes for cell in box], np.int64).reshape(-1, 2)
        return cls(starts_of([len(tree) for tree in trees]), starts_of([len(box) // 2 for box in boxes]), runs)

    @classmethod
    def joined(cls, parts: Sequence["Leaves"]) -> "Leaves":
        if len(filled := [part for part in parts if part.tree_count]) < 2:
            return (filled or parts)[0]
        sizes, run_counts, runs = zip(*((np.diff(p.starts), np.diff(p.run_starts), p.runs) for p in parts), strict=True)
        return cls(starts_of(np.concatenate(sizes)), starts_of(np.concatenate(run_counts)), np.concatenate(runs))

    def __len__(self) -> int:
        return len(self.run_starts) - 1

    @property
    def tree_count(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> Ints:
        """Each leaf's tree."""
        return owners_of(self.starts)

    @cached_property
    def run_owners(self) -> Ints:
        """Each run's leaf."""
        return owners_of(self.run_starts)

    def of_trees(self, trees: Ints) -> Ints:
        return ranges(self.starts[trees], self.starts[trees + 1])

    def meeting(self, box: Bools, grid: Grid) -> Bools:
        """Which leaves share a point with a box."""
        return _meeting(self.run_starts, self.runs, grid.owners, starts_of(box))

    def missed(self, cells: Ints, grid: Grid) -> Ints:
        """The trees that have no leaf at a point."""
        point = np.zeros(len(grid.tops), bool)
        point[cells] = True
        return np.flatnonzero(np.bincount(self.owners[self.meeting(point, grid)], minlength=self.tree_count) == 0)

    def supporting(self, box: Bools, grid: Grid) -> Bools:
        """The box made arc consistent: it loses each cell that no remaining leaf of some tree allows."""
        while True:
            alive = self.only(self.meeting(box, grid))
            narrower = box & _supported(alive.starts, alive.run_starts, alive.runs, grid.owners)
            if (narrower == box).all():
                return box
            box = narrower

    def ends(self, grid: Grid) -> tuple[Array, Ints]:
        """Each run listed twice, under its first cell and under its end, and where each cell's list starts."""
        return _ends(self.run_starts, self.runs, len(grid.tops))

    def by_variable(self, amounts: Floats, grid: Grid) -> Floats:
        """For each variable, the total over its runs of an amount for each leaf."""
        return _by_variable(self.run_starts, self.runs, grid.owners, amounts)

    def only(self, kept: Bools) -> "Leaves":
        if kept.all():
            return self
        sizes, counts = np.bincount(self.owners[kept], minlength=self.tree_count), np.diff(self.run_starts)
        return Leaves(starts_of(sizes), starts_of(counts[kept]), self.runs.compress(np.repeat(kept, counts), axis=0))

    def moved(self, destination: Ints) -> "Leaves":
        """The same leaves with whole variables moved: each cell goes to its destination."""
        return Leaves(self.starts, self.run_starts, _moved(self.run_starts, self.runs, destination))


NO_LEAVES = Leaves(np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros((0, 2)))


@compiled
def _meeting(run_starts: Ints, runs: Array, owners: Ints, open_before: Ints) -> Bools:
    meets = np.ones(len(run_starts) - 1, np.bool_)
    for leaf in range(len(meets)):
        hit, end = False, run_starts[leaf + 1]
        for run in range(run_starts[leaf], end):
            hit |= open_before[runs[run, 1]] > open_before[runs[run, 0]]
            if run + 1 == end or owners[runs[run + 1, 0]] != owners[runs[run, 0]]:
                meets[leaf], hit = meets[leaf] and hit, False
    return meets


@compiled
def _supported(starts: Ints, run_starts: Ints, runs: Array, owners: Ints) -> Bools:
    supported = np.ones(len(owners), np.bool_)
    for tree in range(len(starts) - 1):
        covered, testers = np.zeros(len(owners), np.bool_), np.zeros(owners[-1] + 1, np.int64)
        for leaf in range(starts[tree], starts[tree + 1]):
            for run in range(run_starts[leaf], run_starts[leaf + 1]):
                v = owners[runs[run, 0]]
                testers[v] += run == run_starts[leaf] or owners[runs[run - 1, 0]] != v
                for cell in range(runs[run, 0], runs[run, 1]):
                    covered[cell] = True
        for cell in range(len(owners)):
            supported[cell] &= covered[cell] or testers[owners[cell]] < starts[tree + 1] - starts[tree]
    return supported


@compiled
def _ends(run_starts: Ints, runs: Array, cells: int) -> tuple[Array, Ints]:
    starts, ends = np.zeros(cells + 3, np.int64), np.empty(runs.size, END)
    for cell in runs.ravel():
        starts[cell + 2] += 1
    starts = np.cumsum(starts)
    for leaf in range(len(run_starts) - 1):
        for run in range(run_starts[leaf], run_starts[leaf + 1]):
            for cell in runs[run, 0], runs[run, 1]:
                end = ends[starts[cell + 1]]
                end.leaf, end.low, end.high = leaf, runs[run, 0], runs[run, 1]
                starts[cell + 1] += 1
    return ends, starts[:-1]


@compiled
def _by_variable(run_starts: Ints, runs: Array, owners: Ints, amounts: Floats) -> Floats:
    totals = np.zeros(owners[-1] + 1)
    for leaf, amount in enumerate(amounts):
        for run in range(run_starts[leaf], run_starts[leaf + 1]):
            totals[owners[runs[run, 0]]] += amount
    return totals


@compiled
def _moved(run_starts: Ints, runs: Array, destination: Ints) -> Array:
    """Each leaf's runs are put back in order by insertion, since few of them move."""
    moved = np.empty_like(runs)
    for leaf in range(len(run_starts) - 1):
        for run in range(run_starts[leaf], run_starts[leaf + 1]):
            first, place = destination[runs[run, 0]], run
            while place > run_starts[leaf] and moved[place - 1, 0] > first:
                moved[place, 0], moved[place, 1], place = moved[place - 1, 0], moved[place - 1, 1], place - 1
            moved[place, 0], moved[place, 1] = first, first + runs[run, 1] - runs[run, 0]
    return moved


def edges_of(allowed: Bools) -> Ints:
    """The places at which a row of flags changes, which are the firsts and the ends of its runs."""
    return np.flatnonzero(np.diff(allowed, prepend=False, append=False))


class Reach(NamedTuple):
    """The points that leave their `cells` in at most `changes` variables. One whose cell is -1 is not counted."""

    cells: Ints
    changes: int

    def spare(self, leaves: Leaves, grid: Grid) -> Ints:
        """For each leaf, how many more changes a point in it can make. A leaf out of reach has fewer than none."""
        cells = np.pad(self.cells, (0, len(grid) - len(self.cells)), constant_values=-1)
        return self.changes - _misses(leaves.run_starts, leaves.runs, grid.owners, cells)


@compiled
def _misses(run_starts: Ints, runs: Array, owners: Ints, cells: Ints) -> Ints:
    misses = np.zeros(len(run_starts) - 1, np.int64)
    for leaf in range(len(misses)):
        previous = -1
        for run in range(run_starts[leaf], run_starts[leaf + 1]):
            v = owners[runs[run, 0]]
            misses[leaf] += ((v != previous) & (cells[v] >= 0)) - (runs[run, 0] <= cells[v] < runs[run, 1])
            previous = v
    return misses


def leaves_of(
    trees: Trees,
    grid: Grid,
    seeds: Leaves | None = None,
    most_runs: int = 2**31 - 2**20,
    roots: Ints | None = None,
    reach: Reach | None = None,
) -> tuple[Leaves, Ints, Ints]:
    """The leaves that a point can reach, with the node and the seed of each.

    Given `seeds`, each tree is walked once under each box that `seeds` lists for it, from the top or from that seed's
    node among `roots`. Leaves beyond a `reach` are left out. Past `most_runs` it gives up.
    """
    if seeds is None:
        seeds = Leaves(np.arange(len(trees) + 1), np.zeros(len(trees) + 1, np.int64), np.zeros((0, 2), np.int64))
    roots = trees.starts[seeds.owners] if roots is None else roots
    limit = (reach.cells, reach.spare(seeds, grid)) if reach else (np.full(len(grid), -1), 0 * roots)
    found, runs = _walk(trees.tests, grid.starts, roots, seeds.run_starts, seeds.runs, most_runs, *limit)
    if len(runs) > most_runs:
        raise OutOfTime
    nodes, seed, run_counts = np.ascontiguousarray(found.T, np.int64)
    sizes = np.bincount(seeds.owners[seed], minlength=len(trees))
    return Leaves(starts_of(sizes), starts_of(run_counts), runs), nodes, seed


@compiled
def _walk(
    tests: tuple[Ints, Ints, Ints, Ints],
    starts: Ints,
    roots: Ints,
    seed_starts: Ints,
    seed_runs: Array,
    most_runs: int,
    origin: Ints,
    spares: Ints,
) -> tuple[Array, Array]:
    """Walk the trees depth first. Returns a line for each leaf (node, seed, number of runs), and all their runs."""
    children, variable, toggle_starts, toggles = tests
    found, runs = np.empty((64, 3), np.int32), np.empty((64, 2), np.int32)
    pending, boxes = np.empty((64, 4), np.int32), np.empty((64, 2), np.int32)
    leaf_count = run_count = 0
    for seed in range(len(roots)):
        if run_count > most_runs:
            break
        size = seed_starts[seed + 1] - seed_starts[seed]
        boxes = _with_room(boxes, size)
        _copy_rows(seed_runs[seed_starts[seed] : seed_starts[seed + 1]], boxes)
        pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = roots[seed], 0, size, spares[seed]
        waiting = signed(spares[seed] >= 0)
        while waiting:
            waiting -= 1
            node, first, end = (
                signed(pending[waiting, 0]),
                signed(pending[waiting, 1]),
                signed(pending[waiting, 2]),
            )
            if variable[node] == LEAF:
                found, runs = _with_room(found, leaf_count + 1), _with_room(runs, run_count + end - first)
                found[leaf_count, 0], found[leaf_count, 1], found[leaf_count, 2] = node, seed, end - first
                run_count += _copy_rows(boxes[first:end], runs[run_count:])
                leaf_count += 1
                continue
            test = toggles[toggle_starts[node] : toggle_starts[node + 1]]
            span = starts[variable[node]], starts[variable[node] + 1]
            boxes = _with_room(boxes, end + 2 * (end - first + len(test) + 1))
            pending = _with_room(pending, waiting + 2)
            free, spare, cell = end, pending[waiting, 3], origin[variable[node]]
            is_unmoved = cell >= 0 and _allows(boxes[first:end], span, cell)
            for side in (1, 0):
                size = _narrow(boxes[first:end], span, test, side, boxes[free:])
                left = spare - (is_unmoved and size >= 0 and not _allows(boxes[free : free + size], span, cell))
                if size >= 0 and left >= 0:
                    pending[waiting, 0], pending[waiting, 3] = children[node, side], left
                    pending[waiting, 1], pending[waiting, 2] = free, free + size
                    waiting, free = waiting + 1, free + size
    return found[:leaf_count], runs[:run_count]


@compiled
def _with_room(table: Array, rows: int) -> Array:
    if rows <= len(table):
        return table
    larger = np.empty((2 * rows, table.shape[1]), np.int32)
    _copy_rows(table, larger)
    return larger


@inlined
def _copy_rows(source: Array, target: Array) -> int:
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]
    return len(source)


@inlined
def _allows(box: Array, span: tuple[int, int], cell: int) -> bool:
    """Whether a box allows a cell of the variable that spans these cells."""
    is_tested = is_inside = False
    for run in range(len(box)):
        is_tested |= span[0] <= box[run, 0] < span[1]
        is_inside |= box[run, 0] <= cell < box[run, 1]
    return is_inside or not is_tested


@inlined
def _narrow(box: Array, span: tuple[int, int], test: Ints, side: int, out: Array) -> int:
    """Write the part of a box on one side of a test. Returns its number of runs, or -1 if it is empty."""
    first = end = 0
    for run in range(len(box)):
        first += box[run, 0] < span[0]
        end += box[run, 0] < span[1]
    size = _copy_rows(box[:first], out)
    if first == end:
        size = _cut_run(span[0], span[1], test, side, out, size)
    for run in range(first, end):
        size = _cut_run(signed(box[run, 0]), signed(box[run, 1]), test, side, out, size)
    return size + _copy_rows(box[end:], out[size:]) if size > first else -1


@inlined
def _cut_run(first: int, end: int, test: Ints, side: int, out: Array, size: int) -> int:
    for stretch in range(side, len(test) + 1, 2):
        low = max(first, test[stretch - 1]) if stretch > 0 else first
        high = min(end, test[stretch]) if stretch < len(test) else end
        if low < high:
            out[size, 0], out[size, 1] = low, high
            size += 1
    return size

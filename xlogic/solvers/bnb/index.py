"""A bitset index for local search: the leaves that each cell allows, in memory that grows only with the number of runs.

A bit set for every cell would take cells * leaves bits. So only some cells have a snapshot, and the others are reached
from the last snapshot by toggling the leaves whose runs begin or end on the way.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import compiled, inlined, signed
from xlogic.model.leaves import Leaves
from xlogic.problem.problem import Problem
from xlogic.solvers.bnb.range_maximum import copy

ONE = np.uint64(1)
CELL = np.dtype([("snapshot", "u4"), ("first_toggle", "u4"), ("end_toggle", "u4")])
SPAN = np.dtype([("low", "u4"), ("high", "u4"), ("tree", "u4"), ("next", "u4")])
LEAF = np.dtype([("tree", "u4"), ("quantum", "f4")])


class Snapshots(NamedTuple):
    """The leaves that each cell allows."""

    cells: Array  # A cell allows the leaves of its snapshot, but for those that it toggles.
    toggles: Array
    masks: Array


NO_SNAPSHOTS = Snapshots(np.zeros(0, CELL), np.zeros(0, np.uint32), np.zeros((0, 0), np.uint64))


class Index(NamedTuple):
    """The snapshots, and for each variable the runs of the leaves that test it."""

    starts: Ints  # Each variable's first cell.
    snapshots: Snapshots
    tested: Array  # The leaves that test each variable.
    spans: Array  # By variable, the first open run of each leaf that tests it. Any others are chained to that.
    ranks: Array  # (variables, words): the span of the word's first such leaf.
    leaves: Array
    constraints: int  # The first tree that is a constraint.
    trees: int
    digits: int  # The number of variables that a leaf tests has at most this many binary digits.


def packed(flags: Array) -> Array:
    """Flags along the last axis as words, with at least one bit to spare."""
    padding = [(0, 0)] * (flags.ndim - 1) + [(0, 64 - flags.shape[-1] % 64)]
    return np.packbits(np.pad(flags, padding), axis=-1, bitorder="little").view("<u8")


def index_for(problem: Problem) -> Index:
    grid, leaves = problem.space.grid, Leaves.joined([problem.leaves, problem.constraints])
    ends, end_starts = leaves.ends(grid)
    cells, masks = _snapshots(grid.starts, ends, end_starts, len(leaves) // 64 + 1)
    table = np.zeros(len(leaves), LEAF)
    table["tree"], table["quantum"] = leaves.owners, np.append(problem.quanta, np.ones(len(problem.constraints)))
    ranks = np.append(0, np.bitwise_count(masks[: len(grid)]).cumsum()).astype(np.uint32)
    firsts = ranks[:: masks.shape[1]].copy()
    spans = _spans(leaves.run_starts, leaves.runs, leaves.owners, grid.owners, firsts, problem.space.open)
    snapshots = Snapshots(cells, ends["leaf"].copy(), masks)
    counts = problem.leaves.tree_count, leaves.tree_count, int(np.diff(leaves.run_starts).max(initial=1)).bit_length()
    return Index(grid.starts, snapshots, masks[: len(grid)], spans, ranks[:-1].reshape(len(grid), -1), table, *counts)


@compiled
def _snapshots(starts: Ints, ends: Array, end_starts: Ints, words: int) -> tuple[Array, Array]:
    """After the leaves that test each variable, a snapshot wherever toggling would take longer than copying."""
    variables, cells = len(starts) - 1, np.zeros(starts[-1], CELL)
    masks = np.zeros((2 * variables + len(ends) // words + 1, words), np.uint64)
    allowed, count = np.empty(words, np.uint64), variables
    for v in range(variables):
        for end in ends[end_starts[starts[v]] : end_starts[starts[v + 1]]]:
            masks[v, end.leaf >> 6] |= np.uint64(end.low >= starts[v]) << np.uint64(end.leaf & 63)
        for word in range(words):
            allowed[word] = ~masks[v, word]
        since = -words
        for c in range(starts[v], starts[v + 1]):
            for end in ends[end_starts[c] : end_starts[c + 1]]:
                allowed[end.leaf >> 6] ^= np.uint64(end.low >= starts[v]) << np.uint64(end.leaf & 63)
            if end_starts[c + 1] - since >= words:
                copy(allowed, masks[count])
                since, count = end_starts[c + 1], count + 1
            cells[c].snapshot, cells[c].first_toggle, cells[c].end_toggle = count - 1, since, end_starts[c + 1]
    return cells, masks


@compiled
def _spans(run_starts: Ints, runs: Array, trees: Ints, owners: Ints, places: Array, is_open: Bools) -> Array:
    """`places` holds where each variable's spans begin, and then where the chained ones do."""
    spans = np.zeros(len(runs), SPAN)
    for leaf in range(len(trees)):
        previous, last = -1, signed(0)
        for run in range(run_starts[leaf], run_starts[leaf + 1]):
            v, low, high = owners[runs[run, 0]], runs[run, 0], runs[run, 1]
            if not is_idle(runs, run, run_starts[leaf], owners, is_open):
                source = v if v != previous else len(places) - 1
                place, places[source] = signed(places[source]), places[source] + 1
                spans[place].low, spans[place].high, spans[place].tree = low, high, trees[leaf]
                if v == previous:
                    spans[last].next = place
                previous, last = v, place
    return spans


@inlined
def is_idle(runs: Array, run: int, first: int, owners: Ints, is_open: Bools) -> bool:
    """Whether a run only adds a closed cell to the leaf's run before it. The cell for missing is often one."""
    low = runs[run, 0]
    return run > first and owners[runs[run - 1, 0]] == owners[low] and runs[run, 1] == low + 1 and not is_open[low]


@inlined
def fetch(snapshots: Snapshots, c: int, allowed: Array) -> None:
    """Write the leaves that a cell allows."""
    cell = snapshots.cells[c]
    copy(snapshots.masks[cell.snapshot], allowed)
    for place in range(cell.first_toggle, cell.end_toggle):
        leaf = np.uint64(snapshots.toggles[place])
        allowed[leaf >> np.uint64(6)] ^= ONE << (leaf & np.uint64(63))

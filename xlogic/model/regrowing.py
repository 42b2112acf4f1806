"""Growing a tree of single-variable tests that equals a tree whose tests are tables over several variables.

A box is split until one leaf of the original holds all of it. That is checked on the tables themselves, so the result
is exact however the splits are chosen. Their choice only keeps it small.

Within a box, a test has a *slice* for each cell of each of its variables: the rest of its table at that cell. Cells
whose slices are alike in every undecided test stay together, and the variable that leaves the least to be decided is
split first. The tests of a symmetric tree can be taken in any order, so they all count. They often overlap, and the
new tree then has fewer leaves than the old.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints, starts_of
from xlogic.compiled import compiled, inlined
from xlogic.model.trees import LEAF

# An axis is one variable of one test. Its `groups` plus a cell is a place in `Tables.groups`, and its `slices` plus a
# group is the number of a slice.
AXIS = np.dtype([(name, "i8") for name in ("variable", "size", "stride", "groups", "slices")])
SLICE = np.dtype([("digest", "u8"), ("marked", "i8"), ("is_present", "?"), ("is_mixed", "?")], align=True)
UNDECIDED = 2  # In place of the side, 0 or 1, that a test sends a whole box to.
GROWTH = 2.0  # A guess at the factor by which each variable of an undecided test multiplies the leaves.
RESTORE = -2  # In place of a parent: the entry only gives a variable its earlier cells again.


class Tables(NamedTuple):
    """Tests, each as a table of the tuples that it sends right. An axis has a place for each group of cells."""

    starts: Ints  # Each test's first entry in `sides`.
    sides: Bools
    axis_starts: Ints
    axes: Array
    groups: Ints


def regrown(
    tables: Tables, tests: Ints, children: Ints, starts: Ints, cell_starts: Ints, most_nodes: int
) -> tuple[Ints, ...] | None:
    """The first five arrays of the new `Trees`, and each node's old node. None if there are too many nodes.

    `tests` has each old node's test, or LEAF.
    """
    slices = np.zeros(int(tables.axes["size"].sum()), SLICE)
    nodes, toggles = _grow(tables, slices, tests, children, starts, cell_starts, most_nodes)
    if len(nodes) > most_nodes:
        return None
    parent, side, variable, toggle_count, origin = np.ascontiguousarray(nodes.T)
    new_children, inner = np.full((len(nodes), 2), LEAF), np.flatnonzero(parent >= 0)
    new_children[parent[inner], side[inner]] = inner
    roots = np.append(np.flatnonzero(parent < 0), len(nodes))
    return roots, new_children, variable, starts_of(toggle_count), toggles, origin


@compiled
def _grow(
    tables: Tables, slices: Array, tests: Ints, children: Ints, starts: Ints, cell_starts: Ints, most_nodes: int
) -> tuple[Ints, Ints]:
    """A line for each new node, depth first (parent, side, variable, number of toggles, old node), and the toggles."""
    box = [np.arange(cell_starts[v], cell_starts[v + 1]) for v in range(len(cell_starts) - 1)]
    lines, toggles = [0][:0], [0][:0]
    # An entry gives a variable its cells, and their kinds. Those are halved until each has a node of its own.
    none = np.zeros(1, np.int64)
    pending = [(-1, 0, root, 0, box[0], none) for root in starts[-2::-1]]
    while pending and len(lines) <= 5 * most_nodes:
        parent, side, node, variable, cells, kinds = pending.pop()
        box[variable], known = cells, len(toggles)
        if parent == RESTORE:
            continue
        if kinds.min() == kinds.max():
            node, undecided = _undecided(tables, slices, tests, children, node, box)
            if not undecided:
                lines.extend([parent, side, LEAF, 0, node])
                continue
            variable, kinds = _best_split(tables, slices, undecided, box)
            cells = box[variable]
            pending.append((RESTORE, 0, 0, variable, cells, none))
        own, is_right = len(lines) // 5, 2 * kinds > kinds.min() + kinds.max()
        # Kinds are numbered as they come, so the first cell goes left. Cells outside the box go with their neighbours.
        toggles.extend([cells[k] for k in range(1, len(cells)) if is_right[k] != is_right[k - 1]])
        pending.append((own, 1, node, variable, cells[is_right], kinds[is_right]))
        pending.append((own, 0, node, variable, cells[~is_right], kinds[~is_right]))
        lines.extend([parent, side, variable, len(toggles) - known, node])
    return np.array(lines).reshape(-1, 5), np.array(toggles)


@compiled
def _undecided(
    tables: Tables, slices: Array, tests: Ints, children: Ints, node: int, box: list[Ints]
) -> tuple[int, list[int]]:
    """The last node that the whole box reaches, and the undecided tests from there that both outermost paths have."""
    undecided, left, right = [0][:0], node, node
    while tests[left] == tests[right] != LEAF:
        side = _survey(tables, slices, tests[left], box)
        if side == UNDECIDED:
            undecided.append(tests[left])
            left, right = children[left, 0], children[right, 1]
        else:
            left, right = children[left, side], children[right, side]
            node = node if undecided else left
    return node, undecided


@compiled
def _survey(tables: Tables, slices: Array, test: int, box: list[Ints]) -> int:
    """Note a test's slices in a box, and return the side that it sends the box to."""
    axes, offsets = tables.axes[tables.axis_starts[test] : tables.axis_starts[test + 1]], np.zeros(1, np.int64)
    for axis in axes:
        offsets = _extended(offsets, axis, tables.groups, box[axis.variable], slices)
    sides, rights = tables.sides[tables.starts[test] :], 0
    for offset in offsets:
        rights += sides[offset]
    if rights == 0 or rights == len(offsets):
        return min(rights, 1)
    rarer = 2 * rights < len(offsets)  # Either side tells the slices apart, and most tables are nearly constant.
    for offset in offsets:
        for axis in axes if sides[offset] == rarer else axes[:0]:
            group = offset // axis.stride % axis.size
            own = slices[axis.slices + group]
            own.digest += _scrambled(np.uint64(offset - group * axis.stride + 1))
            own.marked += 1
    for axis in axes:
        entries = len(offsets) // slices["is_present"][axis.slices : axis.slices + axis.size].sum()
        for own in slices[axis.slices : axis.slices + axis.size]:
            own.is_mixed = 0 < own.marked < entries
    return UNDECIDED


@compiled
def _extended(offsets: Ints, axis: np.record, groups: Ints, cells: Ints, slices: Array) -> Ints:
    """Some offsets into a table, each with each group of these cells along one more axis. Its slices are reset."""
    own, count = slices[axis.slices : axis.slices + axis.size], 0
    for one in own:
        one.digest, one.marked, one.is_present = 0, 0, False
    for cell in cells:
        count += not own[groups[axis.groups + cell]].is_present
        own[groups[axis.groups + cell]].is_present = True
    extended, end = np.empty(len(offsets) * count, np.int64), 0
    for group in range(axis.size):
        for offset in offsets if own[group].is_present else offsets[:0]:
            extended[end], end = offset + group * axis.stride, end + 1
    return extended


@compiled
def _best_split(tables: Tables, slices: Array, undecided: list[int], box: list[Ints]) -> tuple[int, Ints]:
    """The variable to split, and the kind of each of its cells in the box."""
    telling = [(0, 0)][:0]  # Each axis whose slices differ, with the number of such axes in its test.
    for test in undecided:
        axes = range(tables.axis_starts[test], tables.axis_starts[test + 1])
        differing = [a for a in axes if _differ(tables.axes[a], slices)]
        for a in differing:
            telling.append((a, len(differing)))  # numba cannot type this as an `extend`.
    variables = [tables.axes[a]["variable"] for a, _ in telling]
    least, variable, best = np.inf, LEAF, np.zeros(0, np.int64)
    for place, v in enumerate(variables):
        if variables.index(v) == place:
            own = [telling[k] for k in range(len(telling)) if variables[k] == v]
            kinds, count, growth = _kinds(tables, slices, own, box[v])
            if count > 1 and growth < least:
                least, variable, best = growth, v, kinds
    assert variable != LEAF  # It would take a collision of 64-bit digests.
    return variable, best


@compiled
def _kinds(tables: Tables, slices: Array, axes: list[tuple[int, int]], cells: Ints) -> tuple[Ints, int, float]:
    """Number a variable's cells by their slices. Also count those kinds, and guess how they would grow the tree."""
    kinds, digests, growth, kind = np.empty(len(cells), np.int64), [np.uint64(0)][:0], 0.0, 0
    for place, cell in enumerate(cells):
        digest, share = np.uint64(0), 1.0
        for a, _ in axes:
            digest = _scrambled(digest + _slice_at(tables, slices, a, cell).digest + np.uint64(1))
        if not place or digests[kind] != digest:  # Neighbouring cells of a number are mostly alike.
            kind = digests.index(digest) if digest in digests else len(digests)
        if kind == len(digests):
            for a, variables in axes:
                share /= GROWTH if _slice_at(tables, slices, a, cell).is_mixed else GROWTH**variables
            digests.append(digest)
            growth += share
        kinds[place] = kind
    return kinds, len(digests), growth


@inlined
def _slice_at(tables: Tables, slices: Array, axis: int, cell: int) -> np.record:
    return slices[tables.axes[axis].slices + tables.groups[tables.axes[axis].groups + cell]]


@inlined
def _differ(axis: np.record, slices: Array) -> bool:
    """Whether a test depends on a variable within the box that was last surveyed."""
    seen, digest = False, np.uint64(0)
    for own in slices[axis.slices : axis.slices + axis.size]:
        if own.is_present:
            if seen and own.digest != digest:
                return True
            seen, digest = True, own.digest
    return False


@inlined
def _scrambled(number: np.uint64) -> np.uint64:
    """Multiplications and shifts that spread each bit over the word, so that sums of the results seldom collide."""
    for _ in range(2):
        number *= np.uint64(0x9E3779B97F4A7C15)
        number ^= number >> np.uint64(31)
    return number

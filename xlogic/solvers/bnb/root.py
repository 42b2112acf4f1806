"""Setting the root node to a box. Most of its leaves then lie outside the box, so the others are listed."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xlogic.arrays import Array, Bools
from xlogic.compiled import inlined, signed, unsigned
from xlogic.solvers.bnb.index import ONE, fetch
from xlogic.solvers.bnb.nodes import is_excluded, note_open_cells
from xlogic.solvers.bnb.range_maximum import copy
from xlogic.solvers.bnb.state import NONE, Record, State


@inlined
def start(s: State, box: Bools) -> None:
    """The box must lie within the domain."""
    by_all = s.allowed[-1]
    copy(s.allowed[-2], by_all)
    for v in range(s.nodes[0].end_variable):
        variable, allowed, changed = s.variables[v], s.allowed[v], False
        for c in range(variable.first_cell, variable.end_cell):
            changed |= s.box[c] != box[c]
        if changed:
            for c in range(variable.first_cell, variable.end_cell):
                s.cells[c].open = s.box[c] = box[c]
            _find_allowed(s, variable, allowed)
        for word in range(len(by_all)):
            by_all[word] &= allowed[word]
    _list_open_leaves(s, by_all)
    progress = s.progress[0]
    # The disjunct that was tried last goes first: if it gave a witness, it is likely to again.
    progress.depth, progress.disjuncts_left, progress.disjunct = 0, len(s.disjuncts), progress.disjunct - 1


@inlined
def _find_allowed(s: State, variable: Record, allowed: Array) -> None:
    count = note_open_cells(s, variable)
    if count == 1 and len(s.snapshots.cells):
        fetch(s.snapshots, variable.only, allowed)
        return
    copy(s.allowed[-2], allowed)
    run = signed(variable.first_run)
    while run < variable.end_run and count < variable.widest:
        leaf = np.uint64(s.run_leaves[run])
        excluded, run = is_excluded(s, variable, run)
        allowed[leaf >> np.uint64(6)] &= ~(np.uint64(excluded) << (leaf & np.uint64(63)))


@inlined
def clear_slots(s: State) -> None:
    """Forget the leaves' places in the last child. Only the open ones can have had one."""
    trees = s.nodes[0].end_tree
    for k in range(s.trees[trees - 1].end_open if trees else unsigned(0)):
        s.slots[s.open_leaves[k]] = NONE


@inlined
def _list_open_leaves(s: State, bits: Array) -> None:
    trees, count = s.nodes[0].end_tree, unsigned(0)
    clear_slots(s)
    for word in range(len(bits)):
        left = bits[word]
        while left:
            s.open_leaves[count] = 64 * word + signed(trailing_zeros(left))  # type: ignore[call-arg]
            left, count = left & (left - ONE), unsigned(count + 1)
    place = unsigned(0)
    for t in range(trees):
        tree = s.trees[t]
        tree.first_open = place
        while place < count and s.open_leaves[place] < tree.end_leaf:
            place = unsigned(place + 1)
        tree.end_open = place

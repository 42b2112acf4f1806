"""Copying what the kept leaves say about one variable into a child node: its runs, blocks and edges.

Blocks are short, and the end of each loop over one would be mispredicted. So each function passes over them all at
once.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xlogic.arrays import Array
from xlogic.compiled import inlined, signed, unsigned
from xlogic.solvers.bnb.index import ONE
from xlogic.solvers.bnb.state import NONE, Record, State


@inlined
def keep_blocks(s: State, variable: Record, child: Record, count: int) -> None:
    """The variable's `count` open cells must be ranked. Until the cells are merged, the new edges are ranks."""
    first_run, first_block = child.end_run, child.end_block
    child.end_run = _copy_runs(s, variable.first_cell, count, first_run, _list_live_runs(s, variable, first_run))
    if child.end_run > first_run:
        child.end_block = _group_runs(s, first_run, child.end_run, first_block)
        runs, blocks = s.runs[first_run : child.end_run], s.blocks[first_block : child.end_block]
        first_edge = blocks[0].first_edge
        _mark_edges(runs, blocks, s.used, first_edge)
        child.end_edge = _copy_edges(s, variable.first_cell, first_edge, blocks[-1].last_edge, child.end_edge)
        _renumber_edges(runs, blocks, s.places, first_edge)
        _rejoin_leaves(s, first_run, child.end_run)


@inlined
def _list_live_runs(s: State, variable: Record, end: int) -> int:
    """List the runs of kept leaves, for now in place of their copies' leaves. A branch here would be mispredicted."""
    for r in range(variable.first_run, variable.end_run):
        s.run_leaves[end], end = r, unsigned(end + (s.slots[s.run_leaves[r]] != NONE))
    return end


@inlined
def _copy_runs(s: State, first: int, count: int, first_run: int, end_run: int) -> int:
    """Copy the listed runs. Join those that only closed cells part, and drop those that allow no open cell, or all."""
    runs, edges, rank, end = s.runs, s.edges, s.marks[0], first_run
    has_messages = s.progress[0].depth > 0
    for place in range(first_run, end_run):
        r, last = s.run_leaves[place], unsigned(end - 1)
        leaf, low, high = s.slots[s.run_leaves[r]], runs[r].low, runs[r].high
        follows = (end > first_run) & (s.run_leaves[last] == leaf)
        if follows and rank[edges[runs[last].high] - first] == rank[edges[low] - first]:
            end, low = last, runs[last].low
        runs[end].low, runs[end].high, runs[end].block = low, high, runs[r].block
        s.run_leaves[end], s.messages[end] = leaf, s.messages[r] if has_messages else 0.0
        width = rank[edges[high] - first] - rank[edges[low] - first]
        end = unsigned(end + ((width > 0) & (width < count)))
    return end


@inlined
def _group_runs(s: State, first_run: int, end_run: int, end_block: int) -> int:
    """Give the runs blocks of their own, which still point at the parent's edges."""
    previous, opening = unsigned(NONE), first_run
    for r in range(first_run, end_run):
        run = s.runs[r]
        source, is_new = s.blocks[run.block], run.block != previous
        end_block, opening = unsigned(end_block + is_new), r if is_new else opening
        previous, run.block = run.block, end_block - 1
        kept = s.blocks[run.block]
        kept.tree, kept.first_run, kept.end_run = s.trees[source.tree].slot, opening, r + 1
        kept.first_edge, kept.last_edge = source.first_edge, source.last_edge
    return end_block


@inlined
def _mark_edges(runs: Array, blocks: Array, used: Array, first_edge: int) -> None:
    """Set a bit for each edge that some run or block ends at."""
    for run in runs:
        _mark(used, run.low - first_edge)
        _mark(used, run.high - first_edge)
    for block in blocks:
        _mark(used, block.first_edge - first_edge)
        _mark(used, block.last_edge - first_edge)


@inlined
def _mark(bits: Array, place: int) -> None:
    bits[np.uint64(place) >> np.uint64(6)] |= ONE << (np.uint64(place) & np.uint64(63))


@inlined
def _copy_edges(s: State, first_cell: int, first_edge: int, last_edge: int, end: int) -> int:
    """Copy the marked edges, those with no open cell between them as one, and note the place of each."""
    previous = unsigned(NONE)
    for word in range(signed(last_edge - first_edge) // 64 + 1):
        left, s.used[word] = s.used[word], 0
        while left:
            edge = unsigned(64 * word + signed(trailing_zeros(left)))  # type: ignore[call-arg]
            rank, left = s.marks[0, s.edges[first_edge + edge] - first_cell], left & (left - ONE)
            end, previous = unsigned(end + (rank != previous)), rank
            s.edges[unsigned(end - 1)], s.places[edge] = rank, end - 1
    return end


@inlined
def _renumber_edges(runs: Array, blocks: Array, places: Array, first: int) -> None:
    for run in runs:
        run.low, run.high = places[run.low - first], places[run.high - first]
    for block in blocks:
        block.first_edge, block.last_edge = places[block.first_edge - first], places[block.last_edge - first]


@inlined
def _rejoin_leaves(s: State, first_run: int, end_run: int) -> None:
    """Give each leaf its message, once however many runs it has."""
    previous = unsigned(NONE)
    for r in range(first_run, end_run):
        leaf = s.run_leaves[r]
        s.leaves[leaf].adjusted += s.messages[r] * (leaf != previous)
        s.leaves[leaf].tests += leaf != previous
        previous = leaf

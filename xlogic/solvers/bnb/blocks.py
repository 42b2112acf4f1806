"""Filling the root node's tables: the leaves' runs, regrouped by variable and then by tree, by a counting sort."""

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import compiled, inlined, signed
from xlogic.solvers.bnb.index import is_idle

Flat = tuple[Ints, Ints, Array, Bools]  # The arrays of some Leaves, and the open cells.


@compiled
def fill_blocks(
    leaves: Flat, owners: Ints, variables: Array, blocks: Array, edges: Array, runs: Array, run_leaves: Array
) -> tuple[int, int, int]:
    """Returns the numbers of blocks, edges and runs. `variables` must know their cells."""
    last_tree = np.full(len(variables), -1)
    _deal(leaves, owners, variables, blocks, runs, run_leaves, last_tree, False)
    run_count = block_count = 0
    for variable in variables:
        sizes = signed(variable.end_run), signed(variable.end_block)
        variable.first_run = variable.end_run = run_count
        variable.first_block = variable.end_block = block_count
        run_count, block_count = run_count + sizes[0], block_count + sizes[1]
    last_tree[:] = -1
    _deal(leaves, owners, variables, blocks, runs, run_leaves, last_tree, True)
    places, edge_count = np.full(len(owners) + 1, -1), 0
    for variable in variables:
        for block in blocks[variable.first_block : variable.end_block]:
            own, first = runs[block.first_run : block.end_run], edge_count
            edge_count = _note_edge(edges, places, first, edge_count, variable.first_cell)
            edge_count = _note_edge(edges, places, first, edge_count, variable.end_cell)
            for run in own:
                edge_count = _note_edge(edges, places, first, edge_count, run.low)
                edge_count = _note_edge(edges, places, first, edge_count, run.high)
            edges[first:edge_count].sort()
            for edge in range(first, edge_count):
                places[edges[edge]] = edge
            for run in own:
                run.low, run.high = places[run.low], places[run.high]
            block.first_edge, block.last_edge = first, edge_count - 1
    return block_count, edge_count, run_count


@inlined
def _deal(
    leaves: Flat,
    owners: Ints,
    variables: Array,
    blocks: Array,
    runs: Array,
    run_leaves: Array,
    last_tree: Ints,
    fills: bool,
) -> None:
    """Advance each variable's ends past its runs and blocks, first only to count them. Runs still hold cells."""
    starts, run_starts, spans, is_open = leaves
    for tree in range(len(starts) - 1):
        for leaf in range(starts[tree], starts[tree + 1]):
            for r in range(run_starts[leaf], run_starts[leaf + 1]):
                if is_idle(spans, r, run_starts[leaf], owners, is_open):
                    continue
                v = owners[spans[r, 0]]
                variable, is_new = variables[v], last_tree[v] != tree
                if fills:
                    run, block = runs[variable.end_run], blocks[signed(variable.end_block) - 1 + is_new]
                    run_leaves[variable.end_run], run.low, run.high = leaf, spans[r, 0], spans[r, 1]
                    run.block = signed(variable.end_block) - 1 + is_new
                    block.tree, block.end_run = tree, variable.end_run + 1
                    block.first_run = variable.end_run if is_new else block.first_run
                variable.end_run, variable.end_block = variable.end_run + 1, variable.end_block + is_new
                last_tree[v] = tree


@inlined
def _note_edge(edges: Array, places: Ints, first: int, end: int, cell: int) -> int:
    """Add a cell to the block's edges unless it is there already."""
    if places[cell] >= first:
        return end
    edges[end], places[cell] = cell, end
    return end + 1

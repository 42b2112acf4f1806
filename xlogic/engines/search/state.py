"""The search's memory: a stack of *views*, each the problem cut down to one box.

A view is a range of each table below. It keeps only the leaves that are still possible, the variables that
are still undecided, and the cuts that still matter. View 0 is the whole problem and never changes shape.

A *block* is what one tree says about one variable: its `edges` divide the variable's cells into segments,
and its runs give the segments that each leaf allows.
"""

from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, starts_of
from xlogic.engines.search.blocks import fill_blocks
from xlogic.engines.search.index import NO_SNAPSHOTS, Snapshots, packed
from xlogic.model.leaves import Leaves
from xlogic.model.problem import ALWAYS, OWN_ROUNDING, Problem

Record = Any  # A row of one of the tables.
NONE = 2**32 - 1  # In place of an index.


def _record(floats: str, indexes: str, flags: str = "") -> np.dtype:
    # Unsigned indexes spare numba its check for negative ones.
    kinds = (floats, "f8"), (indexes, "u4"), (flags, "?")
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# `slot` is an item's index in the view being made below, or NONE. `first_x` and `end_x` delimit a range.
VIEW = _record(
    "spent price grain bound floor",
    "first_tree end_tree first_leaf end_leaf first_variable end_variable "
    "end_cell end_block end_edge end_run stage branch split_first split_end",
)
TREE = _record("best", "first_leaf end_leaf slot reached top id first_open end_open", "is_rule is_decided")
LEAF = _record("adjusted toll grain", "tests misses", "blocked")
VARIABLE = _record(
    "share", "id first_cell end_cell first_block end_block first_run end_run pick only widest", "ordered"
)
CELL = _record("cost gain", "id first_id side", "open")
BLOCK = _record("highest", "tree first_run end_run first_edge last_edge")
RUN = _record("", "low high block")
WAY = _record("scale", "first_term end_term sums")
TERM = np.dtype([("tree", "u4"), ("shift", "i8")], align=True)  # Leaf + shift is the leaf's place in `way_weights`.
SUM = _record("constant margin scale", "", "strict implied")
PROGRESS = np.dtype(
    [("budget", "f8"), *((name, "i8") for name in ("work", "depth", "way", "ways_left", "recording", "from_last"))]
)


class State(NamedTuple):
    views: Array
    mix: Floats  # (sums, views): how much of each sum is in the mixture that a view bounds.
    trees: Array
    leaves: Array
    weights: Floats  # (sums, leaves)
    slots: Array  # Each leaf's. These and `run_leaves` stand apart, as nothing else is read of a shut leaf.
    variables: Array
    cells: Array
    blocks: Array
    edges: Array  # The first cell of each segment, and the end of a block's last.
    segments: Floats  # A number for each segment, while its variable is being updated.
    runs: Array  # `low` and `high` are edges.
    run_leaves: Array
    messages: Floats  # Each run's. Those of view 0 are never touched, and so take no memory.
    ways: Array
    terms: Array
    sums: Array  # (ways, sums)
    way_weights: Floats
    progress: Array
    box: Bools  # What is open in view 0.
    allowed: Array  # As bits, the leaves of view 0 that each variable allows; that the domain does; that all do.
    open_leaves: Array  # Those last, listed.
    snapshots: Snapshots  # If there are any, they save a pass over a variable's runs.
    point: Ints  # The cell of each variable, once a point is found.
    surplus: Floats  # By how much each sum exceeds its floor at the picked point.
    scratch: Floats  # Rows as long as the largest variable.
    marks: Array
    used: Array  # A bit for each edge of one variable; all clear between uses.
    places: Array  # Where each of those edges is in the view below.


class Ways(NamedTuple):
    """The part of the state that depends on the sums."""

    ways: Array
    terms: Array
    sums: Array
    way_weights: Floats


STACKS = {
    "trees": "end_tree",
    "leaves": "end_leaf",
    "variables": "end_variable",
    "cells": "end_cell",
    "blocks": "end_block",
    "edges": "end_edge",
    "runs": "end_run",
}
# Tables of the same length.
COMPANIONS = {
    "views": ["mix"],
    "leaves": ["weights", "slots"],
    "edges": ["segments"],
    "runs": ["run_leaves", "messages"],
}


def state_for(problem: Problem, ways: Ways) -> State:
    grid, leaves = problem.space.grid, Leaves.joined([problem.leaves, problem.rules])
    most_blocks = min(len(leaves.runs), leaves.tree_count * len(grid))
    sizes = 64, leaves.tree_count, len(leaves), len(grid), len(grid.tops), most_blocks, len(leaves.runs)
    # Memory that is never touched costs nothing, so each stack starts with room for a few views.
    views, trees, leaf_table, variables, cells, blocks, runs = (
        np.zeros(4 * size + 64, kind)
        for size, kind in zip(sizes, (VIEW, TREE, LEAF, VARIABLE, CELL, BLOCK, RUN), strict=True)
    )
    edges = np.zeros(2 * len(leaves.runs) + 8 * most_blocks + 64, np.uint32)
    _set(trees, first_leaf=leaves.starts[:-1], end_leaf=leaves.starts[1:], id=(ids := np.arange(leaves.tree_count)))
    _set(trees, is_rule=ids >= problem.leaves.tree_count)
    _set(leaf_table, grain=np.append(problem.grains, np.ones(len(problem.rules))))
    _set(cells, id=(ids := np.arange(len(grid.tops))), first_id=ids, open=problem.space.open)
    _set(variables, id=np.arange(len(grid)), first_cell=grid.starts[:-1], end_cell=grid.starts[1:])
    widths = np.add.reduceat(problem.space.open, grid.starts[:-1])
    _set(variables, only=np.full(len(grid), NONE), ordered=problem.space.ordered, widest=widths)
    slots, run_leaves = np.zeros(len(leaf_table), np.uint32), np.zeros(len(runs), np.uint32)
    slots[: len(leaves)] = NONE
    flat = leaves.starts, leaves.run_starts, leaves.runs, problem.space.open
    counts = fill_blocks(flat, grid.owners, variables[: len(grid)], blocks, edges, runs, run_leaves)
    views[list(STACKS.values())][0] = *sizes[1:5], *counts
    sums = ways.sums
    widest = int(np.diff(grid.starts).max()) + 2
    mix = np.zeros((sums.shape[1], len(views)))
    return State(
        *(views, mix, trees, leaf_table, np.zeros((sums.shape[1], len(leaf_table))), slots, variables, cells, blocks),
        *(edges, np.zeros(len(edges)), runs, run_leaves, np.zeros(len(runs)), *ways),
        progress=np.zeros(1, PROGRESS),
        box=problem.space.open.copy(),
        allowed=np.tile(packed(leaves.meeting(problem.space.open, grid)), (len(grid) + 2, 1)),
        open_leaves=np.zeros(len(leaves), np.uint32),
        snapshots=NO_SNAPSHOTS,
        point=np.zeros(len(grid), np.int64),
        surplus=np.zeros(sums.shape[1]),
        scratch=np.zeros((max(widest.bit_length(), sums.shape[1]) + 2, max(widest, len(grid)))),
        marks=np.zeros((2, widest), np.uint32),
        used=np.zeros(counts[1] // 64 + 1, np.uint64),
        places=np.zeros(counts[1], np.uint32),
    )


def _set(table: Array, **fields: Array) -> None:
    for name, values in fields.items():
        table[name][: len(values)] = values


def ends_at(state: State, depth: int) -> dict[str, int]:
    """How much of each stack is in use down to a view."""
    view = state.views[depth]
    return {"views": depth + 1, **{name: int(view[end]) for name, end in STACKS.items()}}


def bytes_below(state: State, depth: int) -> int:
    """The memory of the views down to one, without view 0."""
    used, whole = ends_at(state, depth), ends_at(state, 0)
    parts = ((name, getattr(state, table)) for name in used for table in (name, *COMPANIONS.get(name, ())))
    return sum(table[..., whole[name] : used[name]].nbytes for name, table in parts)


def enlarged(state: State, depth: int) -> State:
    """The same state with room on every stack for a few more views as large as this one."""
    used, above = ends_at(state, depth), ends_at(state, depth - 1) if depth else {}
    longer: dict[str, Any] = {}
    for name, end in used.items():
        if len(getattr(state, name)) <= 2 * end - above.get(name, 0):
            for table in name, *COMPANIONS.get(name, ()):
                old = getattr(state, table)
                longer[table] = np.zeros((*old.shape[:-1], 2 * old.shape[-1]), old.dtype)
                longer[table][..., :end].view(np.uint8)[:] = old[..., :end].view(np.uint8)
    return state._replace(**longer)


def ways_of(problem: Problem) -> Ways:
    """Each way's trees, the rules included, and the weights that its sums give their leaves."""
    leaves = Leaves.joined([problem.leaves, problem.rules])
    listed = [way or (ALWAYS,) for way in problem.ways]
    rules = np.arange(problem.leaves.tree_count, leaves.tree_count)
    trees = [np.unique(np.concatenate([rules, *(total.trees for total in way)])) for way in listed]
    terms = np.zeros(sum(map(len, trees)), TERM)
    terms["tree"] = np.concatenate([rules[:0], *trees])
    places = starts_of(np.diff(leaves.starts)[terms["tree"]])
    terms["shift"] = places[:-1] - leaves.starts[terms["tree"]]
    ways, sums = np.zeros(len(listed), WAY), np.zeros((len(listed), max(map(len, listed), default=1)), SUM)
    weights, starts = np.zeros((sums.shape[1], places[-1])), starts_of(list(map(len, trees)))
    for w, way in enumerate(listed):
        first, members = places[starts[w]], leaves.of_trees(trees[w])
        for j, total in enumerate(way):
            own = leaves.of_trees(total.trees)
            weights[j, first + np.searchsorted(members, own)] = total.weights
            scale = total.scale(leaves)
            sums[w, j] = total.constant, total.margin + OWN_ROUNDING * scale, scale, total.strict, total.implied
        ways[w] = sums["scale"][w].max(), starts[w], starts[w + 1], len(way)
    return Ways(ways, terms, sums, weights)

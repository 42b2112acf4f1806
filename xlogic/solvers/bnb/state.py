"""The search's tables: a stack of *nodes*, each the problem cut down to one box.

A node is a range of each table below. It keeps only the leaves that are still possible, the variables that are still
undecided, and the cuts that still matter. Node 0, the root, is the whole problem and never changes shape.

A *run* is a range of one variable's cells that a leaf allows. A *block* is all the runs that one tree has on one
variable. Its *edges* divide the variable's cells into *segments*, within which that tree cannot tell cells apart.
"""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, starts_of
from xlogic.heap import untouched_zeros
from xlogic.model.curves import STEPS
from xlogic.model.leaves import Leaves
from xlogic.problem.problem import ALWAYS, OWN_ROUNDING, Problem, Sum
from xlogic.solvers.bnb.blocks import fill_blocks
from xlogic.solvers.bnb.index import NO_SNAPSHOTS, Snapshots, packed

Record = Any  # A row of one of the tables.
NONE = 2**32 - 1  # In place of an index.


def _record(floats: str, indexes: str, flags: str = "") -> np.dtype:
    # Unsigned indexes spare numba its check for negative ones.
    kinds = (floats, "f8"), (indexes, "u4"), (flags, "?")
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# In every record, `first_x` and `end_x` delimit a range of the table x, and `id` is the item's index in the problem.
# `slot` is the item's index in the child that is being made, or NONE. A node's `spent` is the cost of what is decided.
NODE = _record(
    "spent cost_multiplier quantum bound floor",
    "first_tree end_tree first_leaf end_leaf first_variable end_variable "
    "end_cell end_block end_edge end_run stage branch curve split_first split_end",
)
# `best` is the highest adjusted weight, `top_leaf` has it, and `reached` is the decoded point's leaf.
TREE = _record("best", "first_leaf end_leaf slot reached top_leaf id first_open end_open", "is_constraint is_decided")
# A leaf `tests` some variables, and the decoded point `misses` it in some of those.
LEAF = _record("adjusted min_extra_cost quantum", "tests misses", "blocked")
# `only` is the variable's one open cell, or NONE. `widest` is how many cells the domain leaves open.
VARIABLE = _record(
    "singleton_bound", "id first_cell end_cell first_block end_block first_run end_run decoded only widest", "ordered"
)
# A cell stands for the problem's cells from `first_id` on, of which `id` is the cheapest. `gain` is sum_t best_t.
CELL = _record("cost gain", "id first_id side", "open")
BLOCK = _record("highest", "tree first_run end_run first_edge last_edge")
RUN = _record("", "low high block")
# Its `sums` are the first of its `rows` of weights, and the arguments of their curves are the rest.
DISJUNCT = _record("scale", "first_term end_term sums rows")
TERM = np.dtype(
    [("tree", "u4"), ("shift", "i8")], align=True
)  # Leaf + shift is the leaf's place in `disjunct_weights`.
SUM = _record("constant margin scale", "", "strict implied curved weighted")
# A curve belongs to the sum `owner`. On a step, which takes arguments above `start`, it is from `least` to `most`.
# A `slight` gap between it and a line is not worth a split.
CURVE = _record("margin steepest slight", "owner first_step end_step")
STEP = _record("start least most", "")
# A curve's line at a node, where its argument is at least `low`. In a sum's own row, `intercept` is its curves' total.
# The decoded point's argument is `touching`. It is on `step`, and there the line is `gap` too high.
LINE = _record("slope intercept low touching gap", "first_step end_step step")
# Lines are added to the weights, so a steeper one than this, in units of the scales, could round by more than allowed.
STEEPEST = 300.0
_COUNTS = "work examined depth disjunct disjuncts_left recording starts_from_cut is_wide"
PROGRESS = np.dtype([("budget", "f8"), *((name, "i8") for name in _COUNTS.split())])


class State(NamedTuple):
    """All the tables.

    They are arrays of records, because numba passes those cheaply and keeps a record's fields together.
    """

    nodes: Array
    multipliers: Floats  # (sums, nodes): the multiplier mu of each sum.
    lines: Array  # (sums, nodes)
    trees: Array
    leaves: Array
    weights: Floats  # (sums, leaves)
    slots: Array  # One for each leaf. These and `run_leaves` stand apart, as nothing else is read of a pruned leaf.
    variables: Array
    cells: Array
    blocks: Array
    edges: Array  # The first cell of each segment, and the end of a block's last.
    segments: Floats  # A number for each segment, while its variable is being updated.
    runs: Array  # `low` and `high` are edges.
    run_leaves: Array
    messages: Floats  # One for each run. The root's are never touched, and so take no memory.
    disjuncts: Array
    terms: Array
    sums: Array  # (disjuncts, sums)
    disjunct_weights: Floats
    curves: Array  # (disjuncts, sums)
    steps: Array
    progress: Array
    box: Bools  # The cells that are open at the root.
    allowed: Array  # As bits, the root's leaves that each variable allows, then those that the domain does, and all do.
    open_leaves: Array  # The leaves that all allow, as a list.
    snapshots: Snapshots  # If there are any, they save a pass over a variable's runs.
    point: Ints  # The cell of each variable, once a point is found.
    surplus: Floats  # By how much each sum exceeds its floor at the decoded point.
    scratch: Floats  # Rows as long as the largest variable.
    marks: Array  # For one variable's cells: the rank of each among the open ones, and what it is merged into.
    used: Array  # A bit for each edge of one variable; all clear between uses.
    places: Array  # Where each of those edges is in the child.


class Disjuncts(NamedTuple):
    """The part of the state that depends on the sums."""

    disjuncts: Array
    terms: Array
    sums: Array
    disjunct_weights: Floats
    curves: Array
    steps: Array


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
    "nodes": ["multipliers", "lines"],
    "leaves": ["weights", "slots"],
    "edges": ["segments"],
    "runs": ["run_leaves", "messages"],
}


def most_sums(problem: Problem) -> int:
    return max([1, *(len(_rows(disjunct)) for disjunct in problem.disjuncts)])


def _rows(disjunct: tuple[Sum, ...]) -> list[Sum]:
    return [*disjunct, *(argument for total in disjunct for argument, _ in total.curves)]


def state_for(problem: Problem) -> State:
    """The tables with the root filled in, and no disjunct yet."""
    grid, leaves = problem.space.grid, Leaves.joined([problem.leaves, problem.constraints])
    most_blocks = min(len(leaves.runs), leaves.tree_count * len(grid))
    sizes = 64, leaves.tree_count, len(leaves), len(grid), len(grid.tops), most_blocks, len(leaves.runs)
    # Memory that is never touched costs nothing, so each stack starts with room for a few nodes.
    nodes, trees, leaf_table, variables, cells, blocks, runs = (
        untouched_zeros(4 * size + 64, kind)
        for size, kind in zip(sizes, (NODE, TREE, LEAF, VARIABLE, CELL, BLOCK, RUN), strict=True)
    )
    edges = untouched_zeros(2 * len(leaves.runs) + 8 * most_blocks + 64, np.uint32)
    _set(trees, first_leaf=leaves.starts[:-1], end_leaf=leaves.starts[1:], id=(ids := np.arange(leaves.tree_count)))
    _set(trees, is_constraint=ids >= problem.leaves.tree_count)
    _set(leaf_table, quantum=np.append(problem.quanta, np.ones(len(problem.constraints))))
    _set(cells, id=(ids := np.arange(len(grid.tops))), first_id=ids, open=problem.space.open)
    _set(variables, id=np.arange(len(grid)), first_cell=grid.starts[:-1], end_cell=grid.starts[1:])
    widths = np.add.reduceat(problem.space.open, grid.starts[:-1])
    _set(variables, only=np.full(len(grid), NONE), ordered=problem.space.ordered, widest=widths)
    slots, run_leaves = untouched_zeros(len(leaf_table), np.uint32), untouched_zeros(len(runs), np.uint32)
    slots[: len(leaves)] = NONE
    flat = leaves.starts, leaves.run_starts, leaves.runs, problem.space.open
    counts = fill_blocks(flat, grid.owners, variables[: len(grid)], blocks, edges, runs, run_leaves)
    nodes[list(STACKS.values())][0] = *sizes[1:5], *counts
    sums, disjuncts = most_sums(problem), disjuncts_of(replace(problem, disjuncts=()))
    widest = int(np.diff(grid.starts).max()) + 2
    multipliers = np.zeros((sums, len(nodes)))
    return State(
        nodes=nodes,
        multipliers=multipliers,
        lines=np.zeros(multipliers.shape, LINE),
        trees=trees,
        leaves=leaf_table,
        weights=untouched_zeros(sums * len(leaf_table), float).reshape(sums, -1),
        slots=slots,
        variables=variables,
        cells=cells,
        blocks=blocks,
        edges=edges,
        segments=untouched_zeros(len(edges), float),
        runs=runs,
        run_leaves=run_leaves,
        messages=untouched_zeros(len(runs), float),
        **disjuncts._asdict(),
        progress=np.zeros(1, PROGRESS),
        box=problem.space.open.copy(),
        allowed=np.tile(packed(leaves.meeting(problem.space.open, grid)), (len(grid) + 2, 1)),
        open_leaves=np.zeros(len(leaves), np.uint32),
        snapshots=NO_SNAPSHOTS,
        point=np.zeros(len(grid), np.int64),
        surplus=np.zeros(sums),
        scratch=np.zeros((max(widest.bit_length(), sums) + 2, max(widest, len(grid)))),
        marks=np.zeros((2, widest), np.uint32),
        used=np.zeros(counts[1] // 64 + 1, np.uint64),
        places=np.zeros(counts[1], np.uint32),
    )


def _set(table: Array, **fields: Array) -> None:
    for name, values in fields.items():
        table[name][: len(values)] = values


def ends_at(state: State, depth: int) -> dict[str, int]:
    """How much of each stack is in use down to a node."""
    node = state.nodes[depth]
    return {"nodes": depth + 1, **{name: int(node[end]) for name, end in STACKS.items()}}


def bytes_of_nodes(state: State, depth: int) -> int:
    """The memory of the nodes from the root down to one."""
    used = ends_at(state, depth)
    parts = ((name, getattr(state, table)) for name in used for table in (name, *COMPANIONS.get(name, ())))
    return sum(table[..., : used[name]].nbytes for name, table in parts)


def enlarged(state: State, depth: int, most_bytes: int) -> State:
    """The same state with room on every stack for a few more nodes as large as this one.

    A stack takes twice its memory while it is copied, so a large one gets at once all the room that it may ever use.
    """
    root, used, parent = ends_at(state, 0), ends_at(state, depth), ends_at(state, depth - 1) if depth else {}
    longer: dict[str, Any] = {}
    for name, end in used.items():
        if (length := len(getattr(state, name))) <= 2 * end - parent.get(name, 0):
            tables = {table: getattr(state, table) for table in (name, *COMPANIONS.get(name, ()))}
            size = sum(old.nbytes for old in tables.values())
            wanted = 2 * length if size < most_bytes // 8 else 2 * root[name] + length * most_bytes // size + 2
            for table, old in tables.items():
                longer[table] = untouched_zeros(old.size // length * wanted, old.dtype).reshape(*old.shape[:-1], -1)
                longer[table][..., :end].view(np.uint8)[:] = old[..., :end].view(np.uint8)
    return state._replace(**longer)


def disjuncts_of(problem: Problem) -> Disjuncts:
    """Each disjunct's trees, the constraints included, and the weights that its sums give their leaves."""
    leaves = Leaves.joined([problem.leaves, problem.constraints])
    listed = [disjunct or (ALWAYS,) for disjunct in problem.disjuncts]
    constraints = np.arange(problem.leaves.tree_count, leaves.tree_count)
    trees = [np.unique(np.concatenate([constraints, *(total.trees for total in _rows(one))])) for one in listed]
    terms = np.zeros(sum(map(len, trees)), TERM)
    terms["tree"] = np.concatenate([constraints[:0], *trees])
    places = starts_of(np.diff(leaves.starts)[terms["tree"]])
    terms["shift"] = places[:-1] - leaves.starts[terms["tree"]]
    disjuncts, sums = np.zeros(len(listed), DISJUNCT), np.zeros((len(listed), most_sums(problem)), SUM)
    weights, starts = np.zeros((sums.shape[1], places[-1])), starts_of(list(map(len, trees)))
    curves, steps = np.zeros(sums.shape, CURVE), [np.zeros(0, STEP)]

    @cache  # A vote has thousands of disjuncts, which are made of the same few sums.
    def placed(total: Sum, among: bytes) -> tuple[Ints, Record]:
        members, scale = leaves.of_trees(np.frombuffer(among, np.int64)), total.scale(leaves)
        flags = total.strict, total.implied, bool(total.curves), total.weights.any()
        record = total.constant, total.margin + OWN_ROUNDING * scale, scale, *flags
        return np.searchsorted(members, leaves.of_trees(total.trees)), record

    for w, disjunct in enumerate(listed):
        own, among = weights[:, places[starts[w]] :], trees[w].astype(np.int64).tobytes()
        for j, total in enumerate(rows := _rows(disjunct)):
            members, sums[w, j] = placed(total, among)
            own[j][members] = total.weights
        _add_curves(disjunct, sums[w], curves[w], steps)
        disjuncts[w] = sums["scale"][w, : len(disjunct)].max(), starts[w], starts[w + 1], len(disjunct), len(rows)
    return Disjuncts(disjuncts, terms, sums, weights, curves, np.concatenate(steps))


def _add_curves(disjunct: tuple[Sum, ...], sums: Array, curves: Array, steps: list[Array]) -> None:
    """Steps go by the total of an argument's weights. Each curve's highest value moves to its sum's constant."""
    owned = [(j, curve) for j, total in enumerate(disjunct) for _, curve in total.curves]
    for row, (j, curve) in enumerate(owned, len(disjunct)):
        (starts, least, most), argument, first = curve.staircase, sums[row], sum(map(len, steps))
        steps.append(own := np.zeros(len(starts), STEP))
        _set(
            own, start=starts - argument["constant"] - argument["margin"], least=least - most[-1], most=most - most[-1]
        )
        rise = most[-1] - least[0]
        curves[row] = (
            argument["margin"],
            STEEPEST * rise / argument["scale"],
            2 * rise / STEPS,
            j,
            first,
            first + len(starts),
        )
        sums["constant"][j] += most[-1]
        sums["margin"][j] += OWN_ROUNDING * (rise + abs(most[-1]))
        sums["scale"][j] += rise

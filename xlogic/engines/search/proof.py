"""The steps of a refutation, read off a recording search in the form that certificates hold."""

from math import frexp, ldexp
from typing import Any

import numpy as np

from xlogic.arrays import Ints
from xlogic.compiled import compiled, signed, step
from xlogic.engines.search.kernel import BOUNDED, SPLIT
from xlogic.engines.search.state import Record, State
from xlogic.model.problem import Problem

Step = dict[str, Any]  # Empty if the checker needs no help.
MIX_BITS, WEIGHT_BITS = 60, 80


def step_of(s: State, problem: Problem, tables: range, outcome: int) -> Step:
    """`tables` are the trees that stand for linear terms, which the checker bounds by itself."""
    view = s.views[s.progress["depth"][0]]
    if outcome == SPLIT:
        return _split(s, view, problem.space.grid.starts)
    if outcome == BOUNDED and view["first_variable"] < view["end_variable"] and view["bound"] > -np.inf:
        return _bound(s, view, problem.space.grid.starts, tables)
    return {}


def _split(s: State, view: Record, starts: Ints) -> Step:
    variable, first, end = s.variables[view["branch"]], view["split_first"], view["split_end"]
    own, order = starts[variable["id"]], 1 if first <= variable["pick"] < end else -1
    low = own if first == variable["first_cell"] else s.cells["first_id"][first]
    if end < variable["end_cell"]:
        high = s.cells["first_id"][end]
    else:  # Name the other side, since the checker's switches have no last cell for missing.
        low, high, order = own, low, -order
    return {"split": int(variable["id"]), "cells": [int(low - own), int(high - own)], "order": order}


def _bound(s: State, view: Record, starts: Ints, tables: range) -> Step:
    depth, way = int(s.progress["depth"][0]), s.progress["way"][0]
    mix = s.mix[: s.ways["sums"][way], depth].tolist()
    scale = 2.0 ** -frexp(max(mix))[1]
    exponent, blocks, segments = _messages(s, depth, starts, scale, tables.start, tables.stop)
    (trees, variables), (firsts, messages) = blocks.T.tolist(), segments.T.tolist()
    return {
        "mix": [round(share * scale * 2**MIX_BITS) for share in mix],
        "price": round(float(view["price"]) * scale * 2**MIX_BITS),
        "shift": exponent + MIX_BITS + WEIGHT_BITS,
        "trees": trees,
        "variables": variables,
        "firsts": firsts,
        "messages": messages,
    }


@compiled
def _messages(
    s: State, depth: int, starts: Ints, scale: float, first_table: int, end_table: int
) -> tuple[int, Ints, Ints]:
    """An exponent; each block that has messages (tree, variable); its segments (first cell, message over 2**it)."""
    view, above = s.views[depth], s.views[depth - 1]
    blocks = np.empty((view.end_block - above.end_block, 2), np.int64)
    segments, listed, count = np.empty((view.end_edge - above.end_edge, 2), np.int64), 0, 0
    # Messages are rounded as coarsely as the gap allows, which keeps them short.
    coarsest = max((view.floor - view.bound) / (4 * len(blocks)), -_by_segment(s, above, view) * 2.0**-60)
    exponent = max(frexp(coarsest * scale)[1] - 1, -MIX_BITS - WEIGHT_BITS)
    for variable in s.variables[view.first_variable : view.end_variable]:
        for block in s.blocks[variable.first_block : variable.end_block]:
            tree, end, says_something = signed(s.trees[block.tree].id), count, False
            for edge in range(block.first_edge, block.last_edge):
                cell = s.cells[s.edges[edge]].first_id - starts[variable.id] if end > count else 0
                amount = round(ldexp(s.segments[edge] * scale, -exponent))
                segments[end, 0], segments[end, 1], end = cell, amount, end + 1
                says_something |= amount != 0
            if says_something and not first_table <= tree < end_table:
                blocks[listed, 0], blocks[listed, 1] = (
                    tree - (end_table - first_table) * (tree >= end_table),
                    variable.id,
                )
                listed, count = listed + 1, end
    return exponent, blocks[:listed], segments[:count]


@step
def _by_segment(s: State, above: Record, view: Record) -> float:
    """Give each segment its message: the least that a live leaf which allows it has. Returns the least of all."""
    least = 0.0
    for edge in range(above.end_edge, view.end_edge):
        s.segments[edge] = 0.0
    for r in range(above.end_run, view.end_run):
        if s.leaves[s.run_leaves[r]].adjusted > -np.inf:
            least = min(least, s.messages[r])
            for edge in range(s.runs[r].low, s.runs[r].high):
                s.segments[edge] = min(s.segments[edge], s.messages[r])
    return least

"""The steps of a refutation, read off a recording search in the form that certificates hold.

A step is a split, or the multipliers and messages of a dual bound. They are rounded to integers, which is sound because
any values give a valid bound. docs/certificates.md has the format, and its keys "mix" and "price" are mu and rho.
"""

from math import frexp, ldexp
from typing import Any

import numpy as np

from xlogic.arrays import Ints
from xlogic.compiled import compiled, inlined, signed
from xlogic.problem.problem import Problem
from xlogic.solvers.bnb.kernel import BOUNDED, SPLIT
from xlogic.solvers.bnb.state import NONE, Record, State

Step = dict[str, Any]  # Empty if the checker needs no help.
MIX_BITS, WEIGHT_BITS = 60, 80  # The format fixes these numbers of binary places.


def step_of(s: State, problem: Problem, tables: range, outcome: int) -> Step:
    """`tables` are the trees that stand for linear terms, which the checker bounds by itself."""
    node = s.nodes[s.progress["depth"][0]]
    if outcome == SPLIT and node["curve"] != NONE:
        disjunct, row = s.progress["disjunct"][0], int(node["curve"])
        step = node["split_first"] - s.curves["first_step"][disjunct, row]
        return {"split": row - int(s.disjuncts["sums"][disjunct]), "step": int(step)}
    if outcome == SPLIT:
        return _split(s, node, problem.space.grid.starts)
    if outcome == BOUNDED and node["first_variable"] < node["end_variable"] and node["bound"] > -np.inf:
        return _bound(s, node, problem.space.grid.starts, tables)
    return {}


def _split(s: State, node: Record, starts: Ints) -> Step:
    variable, first, end = s.variables[node["branch"]], node["split_first"], node["split_end"]
    own, order = starts[variable["id"]], 1 if first <= variable["decoded"] < end else -1
    low = own if first == variable["first_cell"] else s.cells["first_id"][first]
    if end < variable["end_cell"]:
        high = s.cells["first_id"][end]
    else:  # Name the other side, since the checker's indicators have no last cell for missing.
        low, high, order = own, low, -order
    return {"split": int(variable["id"]), "cells": [int(low - own), int(high - own)], "order": order}


def _bound(s: State, node: Record, starts: Ints, tables: range) -> Step:
    depth, disjunct = int(s.progress["depth"][0]), s.progress["disjunct"][0]
    multipliers = s.multipliers[: s.disjuncts["sums"][disjunct], depth].tolist()
    scale = 2.0 ** -frexp(max(multipliers))[1]
    exponent, blocks, segments = _messages(s, depth, starts, scale, tables.start, tables.stop)
    (trees, variables), (firsts, messages) = blocks.T.tolist(), segments.T.tolist()
    rows = slice(*s.disjuncts[["sums", "rows"]][disjunct].tolist())
    slopes = (s.multipliers[s.curves["owner"][disjunct, rows], depth] * s.lines["slope"][rows, depth]).tolist()
    return ({"slopes": [round(slope * scale * 2**MIX_BITS) for slope in slopes]} if slopes else {}) | {
        "mix": [round(mu * scale * 2**MIX_BITS) for mu in multipliers],
        "price": round(float(node["cost_multiplier"]) * scale * 2**MIX_BITS),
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
    """Returns e, each block with messages (tree, variable), and its segments (first cell, message / 2**e)."""
    node, parent = s.nodes[depth], s.nodes[depth - 1]
    blocks = np.empty((node.end_block - parent.end_block, 2), np.int64)
    segments, listed, count = np.empty((node.end_edge - parent.end_edge, 2), np.int64), 0, 0
    # Messages are rounded as coarsely as the gap allows, which keeps them short.
    coarsest = max((node.floor - node.bound) / (4 * len(blocks)), -_by_segment(s, parent, node) * 2.0**-60)
    exponent = max(frexp(coarsest * scale)[1] - 1, -MIX_BITS - WEIGHT_BITS)
    for variable in s.variables[node.first_variable : node.end_variable]:
        for block in s.blocks[variable.first_block : variable.end_block]:
            tree, end, says_something = signed(s.trees[block.tree].id), count, False
            for edge in range(block.first_edge, block.last_edge):
                cell = s.cells[s.edges[edge]].first_id - starts[variable.id] if end > count else 0
                amount = round(ldexp(s.segments[edge] * scale, -exponent))
                segments[end, 0], segments[end, 1], end = cell, amount, end + 1
                says_something |= amount != 0
            if says_something and not first_table <= tree < end_table:
                blocks[listed, 0] = tree - (end_table - first_table) if tree >= end_table else tree
                blocks[listed, 1] = variable.id
                listed, count = listed + 1, end
    return exponent, blocks[:listed], segments[:count]


@inlined
def _by_segment(s: State, parent: Record, node: Record) -> float:
    """Give each segment its message: the least that a live leaf which allows it has. Returns the least of all."""
    least = 0.0
    for edge in range(parent.end_edge, node.end_edge):
        s.segments[edge] = 0.0
    for r in range(parent.end_run, node.end_run):
        if s.leaves[s.run_leaves[r]].adjusted > -np.inf:
            least = min(least, s.messages[r])
            for edge in range(s.runs[r].low, s.runs[r].high):
                s.segments[edge] = min(s.segments[edge], s.messages[r])
    return least

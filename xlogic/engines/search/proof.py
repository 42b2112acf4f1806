"""The steps of a refutation, read off a recording search in the form that certificates hold."""

from math import frexp
from typing import Any

import numpy as np

from xlogic.arrays import Ints, ranges, starts_of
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
    own, after = starts[variable["id"]], starts[variable["id"] + 1]
    low = own if first == variable["first_cell"] else s.cells["first_id"][first]
    high = after if end == variable["end_cell"] else s.cells["first_id"][end]
    order = 1 if first <= variable["pick"] < end else -1
    return {"split": int(variable["id"]), "cells": [int(low - own), int(high - own)], "order": order}


def _bound(s: State, view: Record, starts: Ints, tables: range) -> Step:
    depth, way = s.progress["depth"][0], s.progress["way"][0]
    above, mix = s.views[depth - 1], s.mix[: s.ways["sums"][way], depth]
    blocks = s.blocks[above["end_block"] : view["end_block"]]
    variables = s.variables[view["first_variable"] : view["end_variable"]]
    ids, trees = (
        np.repeat(variables["id"], variables["end_block"] - variables["first_block"]),
        s.trees["id"][blocks["tree"]],
    )
    firsts, lasts = (blocks[end].astype(np.int64) for end in ("first_edge", "last_edge"))
    # Messages are rounded as coarsely as the gap allows, which keeps them short.
    scale, messages = 2.0 ** -frexp(mix.max())[1], _by_segment(s, above, view)
    coarsest = max((view["floor"] - view["bound"]) / (4 * len(blocks)), -messages.min() * 2.0**-60)
    exponent = max(frexp(coarsest * scale)[1] - 1, -MIX_BITS - WEIGHT_BITS)
    amounts = np.round(np.ldexp(messages * scale, -exponent)).astype(np.int64)
    kept = np.logical_or.reduceat(amounts, firsts - above["end_edge"]) & (
        (trees < tables.start) | (trees >= tables.stop)
    )
    ids, trees, firsts, lasts = ids[kept], trees[kept].astype(np.int64), firsts[kept], lasts[kept]
    segments = ranges(firsts, lasts)
    cells = s.cells["first_id"][s.edges[segments]] - np.repeat(starts[ids], lasts - firsts)
    cells[starts_of(lasts - firsts)[:-1]] = 0
    return {
        "mix": [round(share * scale * 2**MIX_BITS) for share in mix.tolist()],
        "price": round(float(view["price"]) * scale * 2**MIX_BITS),
        "shift": exponent + MIX_BITS + WEIGHT_BITS,
        "trees": (trees - len(tables) * (trees >= tables.stop)).tolist(),
        "variables": ids.tolist(),
        "firsts": cells.tolist(),
        "messages": amounts[segments - above["end_edge"]].tolist(),
    }


def _by_segment(s: State, above: Record, view: Record) -> np.ndarray:
    """Each segment's message: the least that a live leaf which allows it was given."""
    runs = s.runs[above["end_run"] : view["end_run"]]
    is_live = s.leaves["adjusted"][runs["leaf"]] > -np.inf
    low, high = (runs[end][is_live].astype(np.int64) - above["end_edge"] for end in ("low", "high"))
    messages = np.zeros(view["end_edge"] - above["end_edge"])
    np.minimum.at(messages, ranges(low, high), np.repeat(runs["message"][is_live], high - low))
    return messages

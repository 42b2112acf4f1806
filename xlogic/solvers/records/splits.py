"""The ways to split a node on an aggregate. The parts cover it."""

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.model.grid import Grid
from xlogic.problem.aggregates import MIN
from xlogic.solvers.records.tables import Node

# Halving a range decides no record. So where few are undecided, trying them is sooner done than halving on and on.
RECORDS_A_HALVING = 3
NARROW = 8  # A range of fewer times its noise than this would not be narrower for a split.


def open_cells(box: Bools, grid: Grid, variable: int) -> Ints:
    return grid.starts[variable] + np.flatnonzero(box[grid.cells(variable)])


def split_cells(node: Node, grid: Grid, variable: int, cut: int, first: int) -> list[Node]:
    """The variable below a cell, from that cell on, and missing. The part that holds the cell `first` comes first."""
    start, end = grid.starts[variable], grid.starts[variable + 1]
    children = []
    for low, high in (start, cut), (cut, end - 1), (end - 1, end):
        if node.box[low:high].any():
            child = node.copy()
            child.box[start:low] = child.box[high:end] = False
            children.append(child)
    return sorted(children, key=lambda child: not child.box[first])


def split_range(node: Node, aggregates: Array, q: int, first: float) -> list[Node]:
    """The halves of an aggregate's range, that with the value `first` before the other. None if that would not pay.

    A range holds only while the aggregate is not missing, so that is decided first.
    """
    if RECORDS_A_HALVING * node.halvings >= (node.keep[1] - node.keep[0]).sum():
        return []
    one, (lower, upper) = aggregates[q], (node.copy()._replace(halvings=node.halvings + 1) for _ in range(2))
    (low, high), (fewest, most) = node.ends[:, q], node.ends[:, one["counter"]]
    if one["counter"] != q and fewest < 1 <= most:
        lower.ends[1, one["counter"]], upper.ends[0, one["counter"]] = 0, 1
        return [upper, lower]
    if most < 1 or not high - low > NARROW * one["noise"]:
        return []
    middle = np.floor((low + high) / 2) if one["is_whole"] else min((low + high) / 2, np.nextafter(high, low))
    lower.ends[1, q] = middle
    upper.ends[0, q] = (
        middle + 1 if one["is_whole"] else np.nextafter(middle, high) if one["function"] >= MIN else middle
    )
    return [upper, lower] if first > middle else [lower, upper]

"""The three ways to split a node. Each is also a step of a proof, as docs/certificates.md has them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import above
from xlogic.model.space import Space
from xlogic.solvers.relu.nodes import Node


class Split(NamedTuple):
    """Nodes that cover another, in the order in which they are searched."""

    halves: Iterable[Node]
    step: dict[str, Any]


def _ordered(one: Node, other: Node, in_order: bool, **step: Any) -> Split:
    return Split((one, other) if in_order else (other, one), step | {"order": 1 if in_order else -1})


def by_phase(node: Node, unit: int, active_first: bool) -> Split:
    active, inactive = node.copied(), node.copied()
    active.lower[unit], active.phases[unit] = 0.0, 1
    inactive.upper[unit], inactive.phases[unit] = 0.0, -1
    return _ordered(active, inactive, active_first, split=unit, phase=True)


def by_cells(node: Node, space: Space, first: int, end: int, likeliest: int) -> Split:
    """A run of one variable's cells, and its other cells. The half with the likeliest cell comes first."""
    v, inside, outside = int(space.grid.owners[first]), node.copied(), node.copied()
    inside.box[space.grid.cells(v)] = False
    inside.box[first:end], outside.box[first:end] = node.box[first:end], False
    start = int(space.grid.starts[v])
    return _ordered(inside, outside, first <= likeliest < end, split=v, cells=[int(first) - start, int(end) - start])


def between(node: Node, space: Space, cell: int, other: int) -> Split:
    """A split that parts two cells of a variable, halfway for a number. The half with the first cell comes first."""
    v, missing = space.grid.owners[cell], space.grid.missing
    if not space.ordered[v] or missing[cell] or missing[other]:
        alone = other if missing[other] else cell
        return by_cells(node, space, alone, alone + 1, cell)
    return by_cells(node, space, space.grid.starts[v], (cell + other + 1) // 2, cell)


def by_value(node: Node, space: Space, v: int, cut: float, likeliest: float) -> Split:
    """A number's values up to a cut, and those above it. A missing value stays in the first half."""
    under, over, cells = node.copied(), node.copied(), space.grid.cells(v)
    numbers, top, bottom = slice(cells.start, cells.stop - 1), cut, float(above(cut))
    if space.unit[v]:
        top, bottom = space.rounded(np.array([v, v]), np.array([top, bottom]), np.array([-1, 1])).tolist()
    under.high[numbers], over.low[numbers] = np.minimum(node.high[numbers], top), np.maximum(node.low[numbers], bottom)
    for half in under, over:
        half.box[numbers] &= half.low[numbers] <= half.high[numbers]
    over.box[cells.stop - 1] = False
    return _ordered(under, over, likeliest <= cut, split=v, at=cut)


def halved(node: Node, space: Space, v: int, cell: int, value: float) -> Split | None:
    """A number's range in two, or else one cell of a variable apart from the others. None if it has one value."""
    cells = space.grid.starts[v] + np.flatnonzero(node.box[space.grid.cells(v)])
    if len(cells) > 1 and (not space.ordered[v] or space.grid.missing[cells[-1]]):
        alone = cells[-1] if space.ordered[v] else cell
        return by_cells(node, space, alone, alone + 1, cell)
    if len(cells) > 1 and (node.low == node.high)[cells].all():  # Each may stand for all the values of its cell.
        return by_cells(node, space, space.grid.starts[v], cells[len(cells) // 2], cell)
    low, high = float(node.low[cells[0]]), float(node.high[cells[-1]])
    middle = low / 2 + high / 2
    return by_value(node, space, v, middle if middle < high else low, value) if low < high else None


def unmixed(node: Node, space: Space, v: int, cell: int, base: int, value: float, mean: float) -> Split | None:
    """A split after which a programme cannot give a variable the same mix of atoms."""
    cells = space.grid.starts[v] + np.flatnonzero(node.box[space.grid.cells(v)])
    if not space.ordered[v] or space.grid.missing[cells[-1]]:
        return halved(node, space, v, cell, value)
    if mean != value and node.low[cells[0]] <= mean < node.high[cells[-1]]:
        return by_value(node, space, v, mean, value)
    if len(cells) == 1:
        return halved(node, space, v, cell, value)
    is_last = cell > base or cell == cells[-1]  # The border is on the side of the base, which has the lower fee.
    return by_cells(node, space, space.grid.starts[v], cell + (not is_last), cell)

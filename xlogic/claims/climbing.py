"""Coordinate ascent over whole rows. It only finds good witnesses early: no proof rests on it."""

from collections.abc import Callable, Collection

import numpy as np

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain

MOST_PASSES = 8
STRIDES = np.outer([-1, 1], 0.7 ** np.arange(40)).ravel()  # As shares of its range, the moves of a continuous number.


def climbed(
    context: QueryContext, rows: Floats, values: Callable[[Floats], Floats], own: Collection[int], deadline: Deadline
) -> Floats:
    """Rows of the domain that move together, but for their `own` features. `values` takes many such sets of rows."""
    model, everyone = context.model, list(range(len(rows)))
    moves = [(v, some) for v in range(rows.shape[1]) for some in ([[k] for k in everyone] if v in own else [everyone])]
    best, idle = values(rows[None])[0], 0
    for v, some in moves * MOST_PASSES:
        if (idle := idle + 1) > len(moves) or not deadline.remaining:
            break
        options = options_of(context, v, rows[some[0], v])
        variants = np.repeat(rows[None], len(options), axis=0)
        variants[:, some, v] = options[:, None]
        if len(better := np.flatnonzero((found := values(variants)) > best)) and model.domain.ties_features:
            better = better[
                in_domain(model, variants[better].reshape(-1, rows.shape[1])).reshape(len(better), -1).all(axis=1)
            ]
        if len(better) and all(map(context.obeys, variants[top := better[found[better].argmax()]])):
            rows, best, idle = variants[top], found[top], int(not model.continuous[v])
    return rows


def options_of(context: QueryContext, v: int, value: float) -> Floats:
    """A value in each of a feature's cells, and more where the value matters within a cell."""
    space = context.space
    cells = space.grid.starts[v] + np.flatnonzero(space.open[space.grid.cells(v)])
    options = space.nearest(cells, np.full(len(cells), value))
    if not (context.model.continuous[v] and space.ordered[v]):
        return options
    near = space.rounded(np.full(len(STRIDES), v), value + STRIDES * context.reference.spreads[v], 1)
    is_inside = ((space.low[cells] <= near[:, None]) & (near[:, None] <= space.high[cells])).any(axis=1)
    return np.concatenate([options, space.low[cells], space.high[cells], near[is_inside]])

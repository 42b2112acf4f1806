"""Turning a solver's point into values that a person would write: 65.9, not 65.85000228881837."""

from collections.abc import Callable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import singledispatch

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.model.space import Space
from xlogic.queries.context import QueryContext

STRAY = 1e-3  # To get shorter, a value may move by this share of its range, which barely changes a cost.
HAIR = 1e-9  # A change by under this share of a range costs less than a solver can tell from nothing.


@singledispatch
def nearest(context: QueryContext, point: Floats, space: Space | None = None) -> Floats:
    """The features of a point, each as near to the row as its cell allows. A gap is filled near the median."""
    space, row = space or context.space, context.row
    cells = space.locate(point := context.model.point.read(point))
    near = space.nearest(cells, np.where(np.isnan(row), context.reference.medians, row))
    near = np.where(near == row, near, space.nearest(cells, space.snapped(near)))
    return np.where(context.model.continuous, point, near)


def without_hairs(context: QueryContext, point: Floats, accepts: Callable[[Floats], object], space: Space) -> Floats:
    """A point's features, with each number that it moves by a hair put back if the point is still accepted.

    Where a cut lies at the row's own value, a solver may cross it for free. Rounded, that would look like advice.
    """
    values, row = nearest(context, point, space), context.row
    is_real = context.model.point.read(space.ordered & (space.unit == 0))
    for v in np.flatnonzero(is_real & (values != row) & (abs(values - row) < HAIR * context.reference.spreads)):
        variant = np.where(np.arange(len(row)) == v, row, values)
        if space.open[space.locate(variant)[v]] and context.obeys(variant) and accepts(variant):
            point = values = variant
    return point


@singledispatch
def readable(
    context: QueryContext, point: Floats, accepts: Callable[[Floats], object], space: Space | None = None
) -> Floats:
    """The same, with each changed number shortened for as long as the point is still accepted."""
    space, row = space or context.space, context.row
    values = nearest(context, point, space)
    is_real = context.model.point.read(space.ordered & (space.unit == 0))
    changed = np.flatnonzero((values != row) & ~np.isnan(values) & is_real)
    strays = STRAY * context.reference.spreads

    def shorten(variables: list[int]) -> bool:
        for short in shorter(values[variables], strays[variables], ~(values < row)[variables]):
            variant = values.copy()
            variant[variables] = [context.layout.features[v].encode(x) for v, x in zip(variables, short, strict=True)]
            cells, new = space.locate(variant)[variables], variant[variables]
            is_inside = space.open[cells].all() and (space.nearest(cells, new) == new).all()
            if is_inside and context.obeys(variant) and accepts(variant):
                values[:] = variant
                return True
        return False

    # Numbers that a comparison ties together can only be shortened together.
    tied = sorted({v for comparison in context.model.comparisons for v, _ in comparison.terms} & set(changed.tolist()))
    done = tied if len(tied) > 1 and shorten(tied) else []
    for v in np.setdiff1d(changed, done).tolist():
        shorten([v])
    return values


def shorter(values: Floats, strays: Floats, upward: Bools) -> Iterator[Floats]:
    """Some values rounded up or down at the same decimal place, each within its stray, shortest first."""
    exact = [Decimal(repr(value)) for value in values.tolist()]
    modes = [ROUND_CEILING if up else ROUND_FLOOR for up in upward]
    first = Decimal(max(abs(values).max(), strays.max())).adjusted() + 1
    for place in range(first, first - 16, -1):  # A float has about 16 digits.
        unit = Decimal(1).scaleb(place)
        short = np.array([float(value.quantize(unit, mode)) for value, mode in zip(exact, modes, strict=True)])
        if (abs(short - values) <= strays).all():
            yield short + 0.0

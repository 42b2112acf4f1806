"""Turning a solver's point into values that a person would write: 65.9, not 65.85000228881837."""

from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import singledispatch

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.model.space import Space
from xlogic.problem.polynomials import bound_of, tangents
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

    def shorten(variables: list[int], followers: Sequence[int] = ()) -> bool:
        for short in shorter(values[variables], strays[variables], ~(values < row)[variables]):
            variant = values.copy()
            variant[variables] = [context.layout.features[v].encode(x) for v, x in zip(variables, short, strict=True)]
            variant[list(followers)] = _following(context, values, variant, list(followers)) if followers else []
            cells, new = space.locate(variant)[moved := [*variables, *followers]], variant[moved]
            is_inside = space.open[cells].all() and (space.nearest(cells, new) == new).all()
            is_inside &= (abs(new - values[moved]) <= strays[moved]).all() or not followers
            if is_inside and context.obeys(variant) and accepts(variant):
                values[:] = variant
                return True
        return False

    # Numbers that a comparison ties together can only be shortened together.
    tied = sorted({v for comparison in context.model.comparisons for v, _ in comparison.terms} & set(changed.tolist()))
    if any(map(bound_of, context.layout.definitions)):
        # Numbers that have just crossed a cut can move only onwards, so they go first and the others keep up.
        crossed = space.locate(values + 10 * HAIR * context.reference.spreads * np.sign(row - values))
        leading = [v for v in changed.tolist() if crossed[v] != space.locate(values)[v]]
        long = [v for v in changed.tolist() if v not in leading]
        long = long if leading and shorten(leading, long) else leading + long
        for place, v in enumerate(long):
            shorten([v], long[place + 1 :])
        return values
    done = tied if len(tied) > 1 and shorten(tied) else []
    for v in np.setdiff1d(changed, done).tolist():
        shorten([v])
    return values


def _following(context: QueryContext, values: Floats, variant: Floats, followers: list[int]) -> Floats:
    """The nearest values of some features at which each comparison and tie that was only just met is so again."""
    model = context.model
    point, rows = model.completed(values), [np.zeros(len(values))]
    lines = list(tangents(model.layout.definitions, point))
    for comparison in model.comparisons:
        lines.append((slopes := np.zeros(len(point)), comparison.value(point)))
        slopes[[v for v, _ in comparison.terms]] = [float(factor) for _, factor in comparison.terms]
    sizes = np.nan_to_num(abs(point))
    rows += [slopes[: len(values)] for slopes, surplus in lines if abs(surplus) <= HAIR * (abs(slopes) @ sizes)]
    moves = np.linalg.lstsq(np.array(rows)[:, followers], np.array(rows) @ np.nan_to_num(values - variant))[0]
    return np.array([float(f"{value:.14g}") for value in values[followers] + moves])


def shorter(values: Floats, strays: Floats, upward: Bools) -> Iterator[Floats]:
    """Some values rounded up or down at the same decimal place, each within its stray, shortest first."""
    floats, limits = values.tolist(), strays.tolist()
    exact, modes = [Decimal(repr(value)) for value in floats], [ROUND_CEILING if up else ROUND_FLOOR for up in upward]
    first = Decimal(max(*map(abs, floats), *limits)).adjusted() + 1
    for place in range(first, first - 16, -1):  # A float has about 16 digits.
        unit = Decimal(1).scaleb(place)
        short = [float(value.quantize(unit, mode)) for value, mode in zip(exact, modes, strict=True)]
        if all(abs(new - old) <= limit for new, old, limit in zip(short, floats, limits, strict=True)):
            yield np.array(short) + 0.0

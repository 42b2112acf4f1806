"""Turning a solver's point into values that a person would write: 65.9, not 65.85000228881837."""

from collections.abc import Callable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from xlogic.arrays import Floats
from xlogic.model.space import Space
from xlogic.queries.case import Case

STRAY = 1e-3  # How far a value may move to get shorter, as a share of its range in the data.


def nearest(case: Case, point: Floats, space: Space | None = None) -> Floats:
    """The features of a point, each as near to the row as its cell allows. A gap is filled near the median."""
    space, count = space or case.scope.space, len(case.subject.row.values)
    cells, row = space.locate(np.resize(point, len(space)))[:count], case.subject.row.values
    near = space.nearest(cells, np.where(np.isnan(row), case.reference.medians, row))
    near = np.where(
        near == row,
        near,
        np.clip(space.snapped(np.resize(near, len(space)))[:count], space.low[cells], space.high[cells]),
    )
    return np.where(case.scope.continuous, point[:count], near)


def readable(
    case: Case, point: Floats, accepts: Callable[[Floats], object], space: Space | None = None
) -> Floats:
    """The same, with each changed number shortened for as long as the point is still accepted."""
    space, row = space or case.scope.space, case.subject.row.values
    values = nearest(case, point, space)
    for v in np.flatnonzero(
        (values != row) & ~np.isnan(values) & (space.ordered & (space.unit == 0))[: len(row)]
    ):
        for short in shorter(values[v], STRAY * case.reference.spreads[v], upward=not values[v] < row[v]):
            trial = values.copy()
            trial[v] = case.scope.layout.features[v].encode(short)
            cell = space.locate(np.resize(trial, len(space)))[v]
            if (
                space.open[cell]
                and space.low[cell] <= trial[v] <= space.high[cell]
                and case.obeys(trial)
                and accepts(trial)
            ):
                values = trial
                break
    return values


def shorter(value: float, stray: float, *, upward: bool) -> Iterator[float]:
    """Decimals within `stray` of a value, on one side of it, shortest first."""
    exact, first = Decimal(repr(float(value))), Decimal(max(abs(value), stray)).adjusted() + 1
    for place in range(first, first - 16, -1):
        short = float(exact.quantize(Decimal(1).scaleb(place), ROUND_CEILING if upward else ROUND_FLOOR))
        if abs(short - value) <= stray:
            yield short + 0.0

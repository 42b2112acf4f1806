"""What a change of a row costs. Each cost gives every feature a term, and takes a norm of the terms."""

from collections.abc import Mapping

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Floats, same
from xlogic.problem.constraints import around
from xlogic.problem.cost import Cost
from xlogic.problem.model_on_domain import Cuts
from xlogic.queries.context import QueryContext, weights_of

NORMS = {"l1": 1, "l0": 1, "l2": 2, "linf": np.inf, "quantile": 1}
PERCENTILES = 100
MOST_WHOLE_VALUES = 200  # A linear model's whole number with no more values than this gets a cell for each under l2.


def distance_factors(context: QueryContext, weights: Mapping[str, float] | None) -> tuple[Floats, Floats]:
    """Each feature's fee and rate. A number costs its rate per unit, a category its fee, and filling a gap 1."""
    gaps = np.isnan(context.row)
    ordered = context.space.ordered[: len(gaps)]
    factors = weights_of(weights, context.layout.names, np.where(ordered, 1 / context.reference.spreads, 1.0))
    return np.where(ordered, gaps, factors), np.where(ordered & ~gaps, factors, 0.0)


def distance_of(context: QueryContext, grouped: GroupOracle, weights: Mapping[str, float] | None) -> Cost:
    """The terms of l1, l2 and linf: each number's change as a share of its range, and 1 for each changed category."""
    space = grouped.problem.space
    fees, rates = (np.pad(factors, (0, len(space) - len(factors))) for factors in distance_factors(context, weights))
    by_cell = fees[space.grid.owners]
    by_cell[grouped.cells] = 0
    spans = np.append(fees, rates[: len(context.reference.spreads)] * context.reference.spreads)
    return Cost(by_cell, rates, grouped.values, spans[spans > 0].min(initial=1.0))


def percentile_shift(context: QueryContext, v: int, values: Floats) -> Floats:
    """How far each value lies from the row's among the data's values, rounded up to whole percentiles.

    A value's rank is the middle of those that equal it. So leaving a value that most rows share is dear, not free.
    """
    seen, own = context.reference.sorted_column(v), context.row[v]
    both = np.append(values, own)
    ranks = np.searchsorted(seen, both, "left") + np.searchsorted(seen, both, "right")
    steps = np.ceil(PERCENTILES * abs(ranks[:-1] - ranks[-1]) / max(2 * len(seen), 1))
    return np.maximum(steps, values != own) / PERCENTILES


def quantile_terms(context: QueryContext, weights: Mapping[str, float] | None, v: int, values: Floats) -> Floats:
    """A number's shift in percentiles, or 1 for a changed category or a filled gap, times the feature's weight."""
    is_measured = context.space.ordered[v] and not np.isnan(context.row[v])
    terms = percentile_shift(context, v, values) if is_measured else ~same(values, context.row[v])
    return terms * weights_of(weights, context.layout.names)[v]


def quantile_cost(context: QueryContext, grouped: GroupOracle, weights: Mapping[str, float] | None) -> Cost:
    """Each cell costs what its nearest value does. The context must have the `cuts_for` this cost."""
    space, fees = grouped.problem.space, np.zeros(len(grouped.problem.space.open))
    values = space.nearest(np.arange(len(fees)), grouped.values[space.grid.owners])
    for v in range(len(context.row)):
        fees[space.grid.cells(v)] = quantile_terms(context, weights, v, values[space.grid.cells(v)])
    fees[grouped.cells] = 0
    factors = weights_of(weights, context.layout.names)
    return Cost(fees, np.zeros(len(space)), grouped.values, factors[factors > 0].min(initial=1.0))


def cuts_for(context: QueryContext, cost: str) -> Cuts:
    """Where values matter within cells, the cuts that make a cost the same throughout each cell, if there are any."""
    cuts: Cuts = {}
    for v in np.flatnonzero(context.model.continuous & ~np.isnan(context.row)).tolist():
        extent = context.model.domain.extents[v]
        if cost == "quantile":
            tops = np.unique(around(np.append(context.reference.sorted_column(v), context.row[v])))
            cuts[v] = tops[np.diff(percentile_shift(context, v, np.append(tops, np.inf))) != 0]
        elif cost == "l2" and extent.whole and extent.high - extent.low <= MOST_WHOLE_VALUES:
            cuts[v] = np.arange(extent.low, extent.high)
    return cuts

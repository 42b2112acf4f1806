"""Questions within a radius of the row, where a number's distance is its change as a share of its range in the data."""

from dataclasses import replace

import numpy as np

from xlogic.algorithms.norms import Norm, minimize
from xlogic.arguments import require_amount
from xlogic.arrays import Bools
from xlogic.clock import Deadline
from xlogic.problem.cost import PRECISION
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import Cache, QueryContext
from xlogic.queries.costs import distance_of
from xlogic.queries.readable import readable
from xlogic.results.robustness import Robustness


def within_radius(context: QueryContext, radius: float) -> QueryContext:
    """The context whose domain keeps each of the row's numbers within the radius.

    A missing one has no distance to keep.
    """
    require_amount("radius", radius)
    model, extents = context.model, list(context.model.domain.extents)
    for v, (value, reach) in enumerate(
        zip(context.row.tolist(), (radius * context.reference.spreads).tolist(), strict=True)
    ):
        if (own := extents[v]).levels is None and value == value:
            extents[v] = replace(own, low=max(own.low, value - reach), high=min(own.high, value + reach), missing=False)
    domain = replace(model.domain, extents=tuple(extents), radius=float(radius))
    model = ModelOnDomain(model.coarse, model.layout, domain, context.row, model.cuts)
    subject, cells = context.subject._replace(domain=domain), model.space.locate(context.values)
    return replace(context, subject=subject, model=model, cells=cells, cache=Cache())


def numbers_free(context: QueryContext) -> Bools:
    """The box in which only the numbers that the row has can change."""
    space = context.space
    held = np.flatnonzero(~space.ordered[: len(context.row)] | np.isnan(context.row))
    is_gap = space.grid.missing & (space.grid.owners < len(context.row))  # A formula may still give none.
    return space.fixing(context.cells[held], space.open & ~is_gap)


def robustness(context: QueryContext, deadline: Deadline) -> Robustness:
    """The least radius within which a change of numbers alone flips the class: the linf distance to another class."""
    grouped = context.counted(context.oracle.problem, [], context.values, context.oracle)
    norm = Norm(distance_of(context, grouped, None), np.inf)
    # A little time is kept back to make the witness readable.
    best = minimize(context.oracle, context.open, numbers_free(context), norm, deadline.share(0.97))
    point = None if best.values is None else readable(context, best.values, context.oracle.problem.judge)
    proved = best._replace(precision=PRECISION * norm.terms.size(best.cost)).proved  # A radius states no tolerance.
    return Robustness(*context.answered(proved), point, radius=best.cost, lower_bound=best.lower_bound)

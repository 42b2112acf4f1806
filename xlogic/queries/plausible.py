"""Narrowing one question to the plausible region, whether or not the Explainer assumes it."""

from dataclasses import replace

from xlogic.clock import Deadline
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import Cache, QueryContext


def within_region(context: QueryContext, deadline: Deadline, *, holding_row: bool = True) -> QueryContext:
    """The same context, in which every row is plausible. If `holding_row`, the region is widened to hold its row.

    The region is learnt on first use. That raises a DataError if the data does not suit, and OutOfTime.
    """
    model, known = context.model, context.cache.narrowed
    if model.domain.region:
        return context
    region = context.reference.region(deadline)
    own = region.including(context.row) if holding_row else region
    if own is not region or not known:
        narrowed = ModelOnDomain(model.coarse, model.layout, replace(model.domain, region=own), model.row, model.cuts)
        known = known if own is region else {}  # Only the region itself serves other rows too.
        known[own] = narrowed, Cache()
    narrowed, cache = known[own]
    subject = context.subject._replace(domain=replace(context.subject.domain, region=own))
    return replace(context, subject=subject, model=narrowed, cells=narrowed.space.locate(context.values), cache=cache)

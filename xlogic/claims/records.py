"""Claims at the record level: that some records force the class, and that deleting some flips it."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.claims.origins import Points, most_telling
from xlogic.claims.recourse import beside_nearest, checked, least_cost, recourse
from xlogic.claims.sufficiency import flip_outside, implies_class, suffices
from xlogic.claims.verdict import Finding
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.problem.cost import PRECISION
from xlogic.problem.problem import all_of
from xlogic.queries.context import listed
from xlogic.queries.counterfactual import Request
from xlogic.queries.records.context import RecordContext
from xlogic.queries.records.deletions import deletions_for
from xlogic.results import Recourse
from xlogic.results.obligations import IsAxp, IsCxp, Supporting, Uncertifiable


@most_telling.register
def _as_found(context: RecordContext, points: Points, *_: object) -> tuple[Points, None]:
    """Deletions have no origin in the data."""
    return points, None


@suffices.register
def _suffices(context: RecordContext, fixed: Collection[int], deadline: Deadline) -> tuple[Finding, None]:
    """No other row has these records, so nothing is counted on the data."""
    with suppress(Unsettled):
        if context.sure:
            points = flip_outside(fixed, context, deadline)
            return Finding(not points, (implies_class(context, fixed, *points),), points), None
    return Finding(), None


@implies_class.register
def _implies_class(context: RecordContext, fixed: Collection[int], point: Floats | None = None) -> IsAxp | IsCxp:
    if point is None:
        return IsAxp(context.subject, context.level.named(fixed), False, False, ())
    return IsCxp(context.subject, context.records.deleted(point), False, False, point)


@recourse.register
def _recourse(
    context: RecordContext,
    deadline: Deadline,
    proposed: Any,
    request: Request,
    claims_nearest: bool,
    tolerance: float | None,
) -> Recourse:
    """`proposed` names the records to delete."""
    request, _ = checked(context, request, tolerance)
    if not isinstance(proposed, str | list | tuple | set | frozenset):
        raise QueryError("at the record level, give the counterfactual as a list of the names of the records to delete")
    oracle, held, prices, _ = deletions_for(context, request)
    point: Array = np.isin(np.arange(len(held)), context.level.groups(listed(proposed), "the counterfactual"))
    violations = [f"{name} may not be deleted" for name in context.records.deleted(point & held)]
    if request.max_changes is not None and point.sum() > request.max_changes:
        violations.append(f"it makes more than {request.max_changes} deletions")
    if not oracle.over.is_in_domain(point):
        violations.append("it leaves the domain")
    flips, cost = oracle.over.verdict(point) if context.sure else None, None if violations else float(prices @ point)
    is_valid, slack = all_of(flips, not violations), (tolerance or 0.0) + PRECISION
    holds, nearest, best = beside_nearest(context, deadline, request, is_valid, cost, slack, claims_nearest)
    against = best.point if is_valid and best else point
    basis: list[Any] = [Uncertifiable("the proposed deletions do not give the class sought")]
    if is_valid:
        basis = [Supporting((IsCxp(context.subject, context.records.deleted(point), False, False, point),))]
        basis += [least_cost(best)] if best else []
    finding = Finding(holds, tuple(basis), (against,) if holds is False and against is not None else ())
    verdict = partial(Recourse, *finding.about(context), dict.fromkeys(context.records.deleted(point), "deleted"))
    return verdict(claims_nearest, flips, tuple(violations), nearest, cost, best)

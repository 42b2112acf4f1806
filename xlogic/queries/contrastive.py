"""One contrastive explanation, or CXp: minimal, or smallest."""

from collections.abc import Iterable
from dataclasses import replace

from xlogic.algorithms.deletion import CXp, extract_cxp
from xlogic.clock import Deadline, Unsettled
from xlogic.queries.context import QueryContext, over_records
from xlogic.queries.readable import readable
from xlogic.results import Contrastive
from xlogic.solvers.oracle import Unsat


@over_records
def contrastive(
    context: QueryContext,
    deadline: Deadline,
    smallest: bool = False,
    prefer: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> Contrastive:
    preferred, excluded = context.level.groups(prefer, "prefer"), context.level.groups(exclude, "exclude")
    found = _contrastive(context, deadline, smallest, preferred, excluded)
    return replace(found, excluded=context.level.named(excluded))


def _contrastive(
    context: QueryContext, deadline: Deadline, smallest: bool, preferred: list[int], excluded: list[int]
) -> Contrastive:
    if smallest:
        grouped = context.counting
        best = grouped.oracle.minimize(grouped.box(excluded), grouped.cost(), deadline)
        if best.values is None:
            return Contrastive(*context.answered(best.proved), None, smallest, None)
        return as_contrastive(context, CXp(grouped.changed(best.values), best.proved, best.values), smallest)
    try:
        answer = context.grouped.oracle.solve(box := context.grouped.box(excluded), deadline, context.grouped.nearby)
    except Unsettled:
        return Contrastive(*context.answered(False), None, smallest, None)
    if isinstance(answer, Unsat):
        return Contrastive(*context.answered(True), None, smallest, None)
    free = sorted(context.others(excluded), key=lambda group: group in preferred)
    cxp = extract_cxp(context.grouped, box, free, answer, deadline, keeps_order=bool(preferred))
    return as_contrastive(context, cxp)


def as_contrastive(context: QueryContext, cxp: CXp, smallest: bool = False) -> Contrastive:
    point = readable(context, cxp.point, context.oracle.problem.judge)
    assert context.oracle.problem.judge(point)
    return Contrastive(*context.answered(cxp.minimal), context.level.named(cxp.groups), smallest, point)

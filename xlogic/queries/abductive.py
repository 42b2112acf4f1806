"""One abductive explanation: minimal, or of least weight."""

from collections.abc import Iterable, Mapping

from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import Witness
from xlogic.queries.case import Case, weights_of
from xlogic.queries.duality import lightest_reason
from xlogic.queries.minimal import Reason, shrink_reason
from xlogic.results.reasons import Abductive


def abductive(
    case: Case,
    deadline: Deadline,
    smallest: bool = False,
    weights: Mapping[str, float] | None = None,
    prefer: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> Abductive:
    smallest = smallest or weights is not None
    if not (smallest or prefer or exclude):
        return as_abductive(case, shrink_reason(case.board, case.ranking, deadline))
    costs, preferred = weights_of(weights, case.level.names), case.level.groups(prefer, "prefer")
    excluded = case.level.groups(exclude, "exclude")
    allowed = sorted(case.in_order(set(case.order) - set(excluded)), key=lambda g: (g in preferred, -costs[g]))
    try:
        if excluded and isinstance(case.board.engine.find(case.board.box(allowed), deadline), Witness):
            return Abductive(*case.answered(True), None, smallest)
    except Unsettled:
        return Abductive(*case.answered(False), None, smallest)
    reason = shrink_reason(case.board, allowed, deadline, keeps_order=bool(preferred))
    return as_abductive(case, lightest_reason(case, reason, allowed, costs, deadline) if smallest else reason, smallest)


def as_abductive(case: Case, reason: Reason, smallest: bool = False) -> Abductive:
    return Abductive(*case.answered(reason.minimal), case.level.named(reason.groups), smallest)

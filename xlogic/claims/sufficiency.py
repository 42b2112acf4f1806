"""The claim that a row's values of some features force its class."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from xlogic.algorithms.deletion import extract_axp, extract_cxp
from xlogic.arrays import Floats, same
from xlogic.claims.rows import census
from xlogic.clock import Deadline, Unsettled
from xlogic.problem.problem import all_of
from xlogic.queries.abductive import as_abductive
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import readable
from xlogic.results.obligations import BoxImpliesClass
from xlogic.results.verdicts import Sufficiency, Tally
from xlogic.solvers.oracle import Unsat


class Finding(NamedTuple):
    holds: bool | None
    obligations: tuple[Any, ...]
    points: tuple[Floats, ...]


UNDECIDED = Finding(None, (), ())


def sufficiency(
    context: QueryContext, deadline: Deadline, names: Iterable[str], claims_minimal: bool = False
) -> Sufficiency:
    claimed = frozenset(context.level.groups(names, "features"))
    (sufficient, obligations, points), tally = suffices(context, claimed, deadline)
    minimal, repair = sufficient, None
    if sufficient is not None:
        others = [] if sufficient else context.in_order(set(context.order) - claimed)
        reason = extract_axp(context.grouped, others + context.in_order(claimed), deadline)
        repair = as_abductive(context, reason)
        if sufficient and reason.groups != claimed:
            minimal, obligations = False, (*obligations, _forces(context, reason.groups))
        elif sufficient:
            minimal, obligations = (True, (repair,)) if reason.minimal else (None, obligations)
    holds = all_of(sufficient, minimal) if claims_minimal else sufficient
    verdict = (*context.answered(minimal is not None), holds, () if holds is None else obligations, points)
    return Sufficiency(*verdict, context.level.named(claimed), claims_minimal, sufficient, minimal, repair, tally)


def suffices(context: QueryContext, fixed: Collection[int], deadline: Deadline) -> tuple[Finding, Tally]:
    """A counterexample is the data's most similar one or, if it has none, one with a minimal set of changes."""
    row = context.subject.row.values
    tally, failures, _ = census(
        context, context.label, deadline.share(0.5), context.held(fixed)
    )  # Half is for the proof.
    if not context.sure:
        return UNDECIDED, tally
    try:
        point = failures[same(failures, row).sum(axis=1).argmax()] if len(failures) else _flip(context, fixed, deadline)
    except Unsettled:
        return UNDECIDED, tally
    return Finding(point is None, (_forces(context, fixed, point),), () if point is None else (point,)), tally


def _flip(context: QueryContext, fixed: Collection[int], deadline: Deadline) -> Floats | None:
    grouped = context.grouped
    if isinstance(answer := grouped.oracle.solve(box := grouped.box(fixed), deadline, grouped.nearby), Unsat):
        return None
    flip = extract_cxp(grouped, box, context.in_order(set(context.order) - set(fixed)), answer, deadline.share(0.5))
    return readable(context, flip.point, context.oracle.problem.judge)


def _forces(context: QueryContext, fixed: Collection[int], counterexample: Floats | None = None) -> BoxImpliesClass:
    box = context.model.space.fixing(context.cells[context.held(fixed)])
    return BoxImpliesClass(context.model, box, context.label, counterexample)

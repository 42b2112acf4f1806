"""The claim that a row's values of some features force its class."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial, singledispatch

from xlogic.algorithms.deletion import extract_axp, extract_cxp
from xlogic.arrays import Floats, same
from xlogic.claims.origins import Points, most_telling
from xlogic.claims.rows import census
from xlogic.claims.verdict import Finding
from xlogic.clock import Deadline, Unsettled
from xlogic.problem.problem import all_of
from xlogic.queries.abductive import as_abductive
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import readable
from xlogic.results import Sufficiency
from xlogic.results.obligations import BoxImpliesClass, Uncertifiable
from xlogic.results.verdicts import Tally
from xlogic.solvers.oracle import Unsat


def sufficiency(context: QueryContext, deadline: Deadline, names: Iterable[str], claims_minimal: bool) -> Sufficiency:
    claimed = frozenset(context.level.groups(names, "features"))
    (sufficient, basis, points, origin), tally = suffices(context, claimed, deadline)
    minimal, repair = sufficient, None
    if sufficient is not None:
        others = [] if sufficient else context.others(claimed)
        reason = extract_axp(context.grouped, others + context.in_order(claimed), deadline)
        repair = as_abductive(context, reason)
        if sufficient and reason.groups != claimed:
            minimal, basis = False, (*basis, implies_class(context, reason.groups))
        elif sufficient and reason.minimal:
            basis = repair.obligations
        elif sufficient:
            minimal, basis = None, (*basis, Uncertifiable("the verdict is undecided")) if claims_minimal else basis
    finding = Finding(all_of(sufficient, minimal) if claims_minimal else sufficient, basis, points, origin)
    verdict = partial(Sufficiency, *finding.about(context, minimal is not None), context.level.named(claimed))
    return verdict(claims_minimal=claims_minimal, sufficient=sufficient, minimal=minimal, repair=repair, on_data=tally)


@singledispatch
def suffices(context: QueryContext, fixed: Collection[int], deadline: Deadline) -> tuple[Finding, Tally | None]:
    """A counterexample is the data's most similar one, or else has a minimal set of changes, plausible if possible."""
    tally, failures, _ = census(context, context.label, deadline, context.held(fixed))
    with suppress(Unsettled):
        if context.sure:
            likeness = same(failures, context.row).sum(axis=1)
            points = (failures[likeness.argmax()],) if len(failures) else flip_outside(fixed, context, deadline)
            points, origin = most_telling(context, points, deadline, partial(flip_outside, fixed))
            return Finding(not points, (implies_class(context, fixed, *points),), points, origin), tally
    return Finding(), tally


def flip_outside(fixed: Collection[int], context: QueryContext, deadline: Deadline) -> Points:
    grouped = context.grouped
    if isinstance(answer := grouped.oracle.solve(box := grouped.box(fixed), deadline, grouped.nearby), Unsat):
        return ()
    # The verdict is settled by now, so half of the time is kept for the repair.
    cxp = extract_cxp(grouped, box, context.others(fixed), answer, deadline.share(0.5))
    return (readable(context, cxp.point, context.oracle.problem.judge),)


@singledispatch
def implies_class(context: QueryContext, fixed: Collection[int], point: Floats | None = None) -> object:
    box = context.space.fixing(context.cells[held := context.held(fixed)])
    return BoxImpliesClass(context.model, box, context.label, point, tuple(map(context.exactly, held)))

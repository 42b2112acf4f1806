"""Claims about the part that one feature plays in a decision: none at all, or so much responsibility."""

from collections.abc import Callable

from xlogic.claims.names import at_least_zero
from xlogic.claims.sufficiency import suffices
from xlogic.clock import Deadline
from xlogic.queries.case import Case
from xlogic.queries.membership import relevant
from xlogic.results.grounds import Ignores, Uncertifiable
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility
from xlogic.results.verdicts import Irrelevance, Score


def irrelevance(case: Case, deadline: Deadline, name: str) -> Irrelevance:
    found = relevant(case, deadline, name)
    (group,) = case.level.groups(name, "feature")
    if found.holds is None:
        return Irrelevance(*case.answered(False), None, (), (), name, None)
    if isinstance(reason := found.explanation, Abductive):
        rest = set(case.level.groups(reason.features or (), "features")) - {group}
        points = suffices(case, rest, deadline)[0].points
        return Irrelevance(*case.answered(True), False, (reason,), points, name, reason)
    ground = (
        Uncertifiable("that a feature is in no sufficient reason rests on a search through them all")
        if case.may_matter(group)
        else Ignores(case.scope, case.scope.space.open, case.level.members[group])
    )
    return Irrelevance(*case.answered(True), True, (ground,), (), name, None)


def scored(
    case: Case,
    deadline: Deadline,
    query: Callable[[Case, Deadline], Responsibility],
    name: str,
    claimed: float,
    tolerance: float,
) -> Score:
    """Bounds can settle the claim even when the score is not known exactly."""
    case.level.groups([name], "feature")
    claimed, slack = at_least_zero(claimed, "the score"), at_least_zero(tolerance, "tolerance") + 1e-12
    found = query(case, deadline)
    cause, low, high = found.causes[name], claimed - slack, claimed + slack
    is_inside, is_outside = low <= cause.score and cause.upper <= high, cause.upper < low or high < cause.score
    if not case.sure or not (is_inside or is_outside):
        return Score(*case.answered(False), None, (), (), name, claimed, found)
    ground = found if found.proved else Uncertifiable("the responsibility was only bounded")
    points = (cause.kept, cause.flipped) if is_outside and cause.kept is not None and cause.flipped is not None else ()
    return Score(*case.answered(True), bool(is_inside), (ground,), points, name, claimed, found)

"""Claims about the part that one feature plays in a decision: none at all, or so much responsibility."""

from collections.abc import Callable

from xlogic.claims.names import at_least_zero
from xlogic.claims.sufficiency import suffices
from xlogic.clock import Deadline
from xlogic.queries.context import QueryContext
from xlogic.queries.membership import relevant
from xlogic.results.obligations import Independent, Uncertifiable
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility
from xlogic.results.verdicts import Irrelevance, Score


def irrelevance(context: QueryContext, deadline: Deadline, name: str) -> Irrelevance:
    found = relevant(context, deadline, name)
    (group,) = context.level.groups(name, "feature")
    if found.holds is None:
        return Irrelevance(*context.answered(False), None, (), (), name, None)
    if isinstance(reason := found.explanation, Abductive):
        rest = set(context.level.groups(reason.features or (), "features")) - {group}
        points = suffices(context, rest, deadline)[0].points
        return Irrelevance(*context.answered(True), False, (reason,), points, name, reason)
    ground = (
        Uncertifiable("that a feature is in no sufficient reason rests on a search through them all")
        if context.may_matter(group)
        else Independent(context.model, context.model.space.open, context.level.members[group])
    )
    return Irrelevance(*context.answered(True), True, (ground,), (), name, None)


def scored(
    context: QueryContext,
    deadline: Deadline,
    query: Callable[[QueryContext, Deadline], Responsibility],
    name: str,
    claimed: float,
    tolerance: float,
) -> Score:
    """Bounds can settle the claim even when the score is not known exactly."""
    context.level.groups([name], "feature")
    claimed, slack = at_least_zero(claimed, "the score"), at_least_zero(tolerance, "tolerance") + 1e-12
    found = query(context, deadline)
    cause, low, high = found.causes[name], claimed - slack, claimed + slack
    is_inside, is_outside = low <= cause.score and cause.upper <= high, cause.upper < low or high < cause.score
    if not context.sure or not (is_inside or is_outside):
        return Score(*context.answered(False), None, (), (), name, claimed, found)
    ground = found if found.proved else Uncertifiable("the responsibility was only bounded")
    points = (cause.kept, cause.flipped) if is_outside and cause.kept is not None and cause.flipped is not None else ()
    return Score(*context.answered(True), bool(is_inside), (ground,), points, name, claimed, found)

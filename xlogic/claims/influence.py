"""Claims about the part that one feature plays in a decision: none at all, or so much responsibility."""

from collections.abc import Callable

from xlogic.arguments import require_amount
from xlogic.claims.origins import most_telling
from xlogic.claims.sufficiency import suffices
from xlogic.claims.verdict import Finding
from xlogic.clock import Deadline
from xlogic.queries.context import QueryContext, over_records, require_over_records
from xlogic.queries.membership import relevant
from xlogic.results import Abductive, Irrelevance, Responsibility, Score
from xlogic.results.obligations import Independent, Supporting, Uncertifiable

Kind = Callable[[QueryContext, Deadline], Responsibility]


@over_records
def irrelevance(context: QueryContext, deadline: Deadline, name: str) -> Irrelevance:
    found = relevant(context, deadline, name)
    (group,) = context.level.groups(name, "feature")
    finding, reason = Finding(), None
    if found.holds and isinstance(reason := found.explanation, Abductive):
        rest = set(context.level.groups(reason.features or (), "features")) - {group}
        finding = suffices(context, rest, deadline)[0]._replace(holds=False, basis=found.obligations)
    elif found.holds is False and (context.may_matter(group) or context.subject.records):
        finding = Finding(True, found.obligations)
    elif found.holds is False:
        finding = Finding(True, (Supporting((Independent(context.model, context.level.members[group]),)),))
    return Irrelevance(*finding.about(context), name, reason if isinstance(reason, Abductive) else None)


@over_records
def scored(context: QueryContext, deadline: Deadline, kind: Kind, name: str, claimed: float, tolerance: float) -> Score:
    """Bounds can settle the claim even when the score is not known exactly."""
    context.level.groups([name], "feature")
    if context.subject.records:
        require_over_records(kind)
    require_amount("the score", claimed)
    require_amount("tolerance", tolerance)
    claimed, slack = float(claimed), float(tolerance) + 1e-12
    found = kind(context, deadline)
    cause, low, high = found.causes[name], claimed - slack, claimed + slack
    is_inside, is_outside = low <= cause.score and cause.upper <= high, cause.upper < low or high < cause.score
    basis = Supporting(found.obligations) if found.proved else Uncertifiable("the responsibility was only bounded")
    finding = Finding(bool(is_inside), (basis,), *most_telling(context, cause.pair if is_outside else (), deadline))
    verdict = (finding if context.sure and (is_inside or is_outside) else Finding()).about(context)
    return Score(*verdict, feature=name, claimed=claimed, responsibility=found)

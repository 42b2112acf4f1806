"""Whether a feature is in every reason, or in some."""

from contextlib import suppress

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.algorithms.marco import Extractor, Marco
from xlogic.clock import Deadline, Unsettled
from xlogic.queries.abductive import as_abductive
from xlogic.queries.context import QueryContext, over_records
from xlogic.queries.contrastive import as_contrastive
from xlogic.results import Membership


@over_records
def necessary(context: QueryContext, deadline: Deadline, name: str) -> Membership:
    """It is in every reason exactly when it can flip the class alone."""
    (group,) = context.level.groups(name, "feature")
    try:
        found = Extractor(context.grouped, context.ranking)(frozenset(context.order) - {group}, deadline)
    except Unsettled:
        return _verdict(context, name, "necessary", None)
    return _verdict(context, name, "necessary", isinstance(found, CXp), found)


@over_records
def relevant(context: QueryContext, deadline: Deadline, name: str) -> Membership:
    """It is in some reason exactly when it is in some CXp."""
    (group,) = context.level.groups(name, "feature")
    marco = Marco(context.grouped, context.ranking, axps_first=False)
    try:
        cxp = marco.cxp_with(group, deadline) if context.may_matter(group) else None
        # Without the CXp's groups the rest do not suffice, and with any one of them they do.
        reason = cxp and marco.extract(frozenset(context.order) - cxp.groups | {group}, deadline)
    except Unsettled:
        return _verdict(context, name, "relevant", None)
    return _verdict(context, name, "relevant", cxp is not None, reason)


def relevance(context: QueryContext, deadline: Deadline) -> list[bool | None]:
    """The same for every group, from one exploration. None where time ran out."""
    marco, holds = Marco(context.grouped, context.ranking, axps_first=False), dict.fromkeys(range(len(context.level)))
    for done, group in enumerate(reversed(context.order)):
        with suppress(Unsettled):
            # A group may take three times its part of the time, since what it finds settles others too.
            turn = deadline.turn(len(holds) - done, 3)
            holds[group] = group in marco.seen or (context.may_matter(group) and bool(marco.cxp_with(group, turn)))
    return [group in marco.seen or known for group, known in holds.items()]


def _verdict(
    context: QueryContext, name: str, question: str, holds: bool | None, found: AXp | CXp | None = None
) -> Membership:
    shown = found and (as_contrastive(context, found) if isinstance(found, CXp) else as_abductive(context, found))
    answered = context.answered(holds is not None)
    return Membership(*answered, name, question, holds if context.sure else None, shown or None)

"""Whether a feature is in every reason, or in some."""

from contextlib import suppress

from xlogic.clock import Deadline, Unsettled
from xlogic.queries.abductive import as_abductive
from xlogic.queries.case import Case
from xlogic.queries.contrastive import as_contrastive
from xlogic.queries.duality import Explorer, Prober
from xlogic.queries.minimal import Flip, Reason
from xlogic.results.reasons import Membership


def necessary(case: Case, deadline: Deadline, name: str) -> Membership:
    """It is in every reason exactly when it can flip the class alone."""
    (group,) = case.level.groups(name, "feature")
    try:
        found = Prober(case)(frozenset(case.order) - {group}, deadline)
    except Unsettled:
        return _verdict(case, name, "necessary", None)
    return _verdict(case, name, "necessary", isinstance(found, Flip), found)


def relevant(case: Case, deadline: Deadline, name: str) -> Membership:
    """It is in some reason exactly when it is in some minimal flip."""
    (group,) = case.level.groups(name, "feature")
    explorer = Explorer(case, reasons_first=False)
    try:
        flip = _flip_with(case, explorer, group, deadline)
        # Without the flip's groups the rest do not suffice, and with any one of them they do.
        reason = flip and explorer.probe(frozenset(case.order) - flip.groups | {group}, deadline)
    except Unsettled:
        return _verdict(case, name, "relevant", None)
    return _verdict(case, name, "relevant", flip is not None, reason)


def relevance(case: Case, deadline: Deadline) -> list[bool | None]:
    """The same for every group, from one exploration. None where time ran out."""
    explorer, holds = Explorer(case, reasons_first=False), dict.fromkeys(range(len(case.level)))
    for done, group in enumerate(reversed(case.order)):
        with suppress(Unsettled):
            turn = deadline.share(min(1.0, 3 / (len(holds) - done)))
            holds[group] = group in explorer.seen or _flip_with(case, explorer, group, turn) is not None
    return [group in explorer.seen or known for group, known in holds.items()]


def _flip_with(case: Case, explorer: Explorer, group: int, deadline: Deadline) -> Flip | None:
    """Each seed may be a reason with the group in it, and is probed without it."""
    while case.may_matter(group) and (seed := explorer.seeds.next(deadline, having=[group])) is not None:
        explorer.note(found := explorer.probe(seed - {group}, deadline))
        if isinstance(found, Flip) and group in found.groups:
            return found
    return None


def _verdict(
    case: Case, name: str, question: str, holds: bool | None, found: Reason | Flip | None = None
) -> Membership:
    shown = found and (as_contrastive(case, found) if isinstance(found, Flip) else as_abductive(case, found))
    return Membership(*case.answered(holds is not None), name, question, holds if case.sure else None, shown or None)

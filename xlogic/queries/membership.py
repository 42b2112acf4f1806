"""Whether a feature is in every reason, or in some."""

from xlogic.clock import Deadline, Unsettled
from xlogic.queries.abductive import as_abductive
from xlogic.queries.case import Case
from xlogic.queries.contrastive import as_contrastive
from xlogic.queries.duality import Explorer, probe
from xlogic.queries.minimal import Flip, Reason
from xlogic.results.reasons import Membership


def necessary(case: Case, deadline: Deadline, name: str) -> Membership:
    """It is in every reason exactly when it can flip the class alone."""
    (group,) = case.level.groups(name, "feature")
    try:
        found = probe(case, frozenset(case.order) - {group}, deadline)
    except Unsettled:
        return _verdict(case, name, "necessary", None)
    return _verdict(case, name, "necessary", isinstance(found, Flip), found)


def relevant(case: Case, deadline: Deadline, name: str) -> Membership:
    """Look for a sufficient set that is not sufficient without it. Every reason within that set contains it."""
    (group,) = case.level.groups(name, "feature")
    explorer = Explorer(case, reasons_first=False)
    try:
        while case.may_matter(group) and (seed := explorer.seeds.next(deadline, having=[group])) is not None:
            found = probe(case, seed - {group}, deadline)
            if isinstance(found, Flip) and group in found.groups:
                found = probe(case, frozenset(case.order) - found.groups | {group}, deadline)
                return _verdict(case, name, "relevant", True, found)
            explorer.note(found)
    except Unsettled:
        return _verdict(case, name, "relevant", None)
    return _verdict(case, name, "relevant", False)


def _verdict(
    case: Case, name: str, question: str, holds: bool | None, found: Reason | Flip | None = None
) -> Membership:
    shown = found and (as_contrastive(case, found) if isinstance(found, Flip) else as_abductive(case, found))
    return Membership(
        *case.answered(holds is not None), name, question, holds if case.sure else None, shown or None
    )

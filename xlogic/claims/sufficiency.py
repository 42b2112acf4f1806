"""The claim that a row's values of some features force its class."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from xlogic.arrays import Floats, same
from xlogic.claims.rows import census
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import Refuted
from xlogic.model.twins import all_of
from xlogic.queries.abductive import as_abductive
from xlogic.queries.case import Case
from xlogic.queries.minimal import shrink_flip, shrink_reason
from xlogic.queries.writing import readable
from xlogic.results.grounds import Forces
from xlogic.results.verdicts import Sufficiency, Tally


class Finding(NamedTuple):
    holds: bool | None
    grounds: tuple[Any, ...]
    points: tuple[Floats, ...]


UNDECIDED = Finding(None, (), ())


def sufficiency(case: Case, deadline: Deadline, names: Iterable[str], claims_minimal: bool = False) -> Sufficiency:
    claimed = frozenset(case.level.groups(names, "features"))
    (sufficient, grounds, points), tally = suffices(case, claimed, deadline)
    minimal, repair = sufficient, None
    if sufficient is not None:
        others = [] if sufficient else case.in_order(set(case.order) - claimed)
        reason = shrink_reason(case.board, others + case.in_order(claimed), deadline)
        repair = as_abductive(case, reason)
        if sufficient and reason.groups != claimed:
            minimal, grounds = False, (*grounds, _forces(case, reason.groups))
        elif sufficient:
            minimal, grounds = (True, (repair,)) if reason.minimal else (None, grounds)
    holds = all_of(sufficient, minimal) if claims_minimal else sufficient
    verdict = (*case.answered(minimal is not None), holds, () if holds is None else grounds, points)
    return Sufficiency(*verdict, case.level.named(claimed), claims_minimal, sufficient, minimal, repair, tally)


def suffices(case: Case, fixed: Collection[int], deadline: Deadline) -> tuple[Finding, Tally]:
    """A counterexample is the data's most similar one or, if it has none, one with a minimal set of changes."""
    row = case.subject.row.values
    tally, failures, _ = census(case, case.label, deadline.share(0.5), case.held(fixed))  # Half is for the proof.
    if not case.sure:
        return UNDECIDED, tally
    try:
        point = failures[same(failures, row).sum(axis=1).argmax()] if len(failures) else _flip(case, fixed, deadline)
    except Unsettled:
        return UNDECIDED, tally
    return Finding(point is None, (_forces(case, fixed, point),), () if point is None else (point,)), tally


def _flip(case: Case, fixed: Collection[int], deadline: Deadline) -> Floats | None:
    board = case.board
    if isinstance(answer := board.engine.find(box := board.box(fixed), deadline, board.nearby), Refuted):
        return None
    flip = shrink_flip(board, box, case.in_order(set(case.order) - set(fixed)), answer, deadline.share(0.5))
    return readable(case, flip.point, case.flips.problem.judge)


def _forces(case: Case, fixed: Collection[int], counterexample: Floats | None = None) -> Forces:
    box = case.scope.space.fixing(case.cells[case.held(fixed)])
    return Forces(case.scope, box, case.label, counterexample)

"""One contrastive explanation: minimal, or smallest."""

from collections.abc import Iterable

from xlogic.clock import Deadline, Unsettled
from xlogic.engines.descent import minimise
from xlogic.engines.walk import Refuted
from xlogic.queries.case import Case
from xlogic.queries.minimal import Flip, shrink_flip
from xlogic.queries.writing import readable
from xlogic.results.reasons import Contrastive


def contrastive(
    case: Case, deadline: Deadline, smallest: bool = False, prefer: Iterable[str] = (), exclude: Iterable[str] = ()
) -> Contrastive:
    preferred, excluded = case.level.groups(prefer, "prefer"), case.level.groups(exclude, "exclude")
    if smallest:
        board = case.counting
        best = minimise(board.engine, board.box(excluded), board.cost(), deadline)
        if best.values is None:
            return Contrastive(*case.answered(best.proved), None, smallest, None)
        return as_contrastive(case, Flip(board.changed(best.values), best.proved, best.values), smallest)
    try:
        answer = case.board.engine.find(box := case.board.box(excluded), deadline, case.board.nearby)
    except Unsettled:
        return Contrastive(*case.answered(False), None, smallest, None)
    if isinstance(answer, Refuted):
        return Contrastive(*case.answered(True), None, smallest, None)
    free = sorted(case.in_order(set(case.order) - set(excluded)), key=lambda group: group in preferred)
    return as_contrastive(case, shrink_flip(case.board, box, free, answer, deadline, keeps_order=bool(preferred)))


def as_contrastive(case: Case, flip: Flip, smallest: bool = False) -> Contrastive:
    point = readable(case, flip.point, case.flips.problem.judge)
    assert case.flips.problem.judge(point)
    return Contrastive(*case.answered(flip.minimal), case.level.named(flip.groups), smallest, point)

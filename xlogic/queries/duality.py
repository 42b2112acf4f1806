"""Reasons and flips are each other's minimal hitting sets, so each that is found points the way to the rest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from xlogic.arrays import Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.base import Witness
from xlogic.queries.case import Case
from xlogic.queries.minimal import Flip, Reason, shrink_flip, shrink_reason
from xlogic.queries.seeds import LightestSeeds, Seeds


def probe(case: Case, fixed: frozenset[int], deadline: Deadline) -> Reason | Flip:
    """A minimal reason within the fixed groups or, if there is none, a minimal flip outside them."""
    board = case.board
    answer = board.engine.find(board.box(fixed), deadline)
    found: Reason | Flip
    if isinstance(answer, Witness):
        found = shrink_flip(board, [group for group in case.order if group not in fixed], answer, deadline)
    else:
        found = shrink_reason(board, case.in_order(fixed), deadline)
    if not found.minimal:
        raise Unsettled
    return found


class Explorer:
    """Finds each reason and each flip once (MARCO; Liffiton and others, 2016). Its seeds are the fixed groups."""

    def __init__(self, case: Case, *, reasons_first: bool) -> None:
        self.case, self.seeds = case, Seeds(len(case.level), maximal=reasons_first)

    def note(self, found: Reason | Flip) -> None:
        (self.seeds.avoid if isinstance(found, Reason) else self.seeds.meet)(found.groups)

    def next(self, deadline: Deadline) -> Reason | Flip | None:
        if (seed := self.seeds.next(deadline)) is None:
            return None
        self.note(found := probe(self.case, seed, deadline))
        return found

    def all(self, deadline: Deadline) -> Iterator[Reason | Flip]:
        return iter(lambda: self.next(deadline), None)


def lightest_reason(
    case: Case, best: Reason, allowed: Sequence[int], weights: Floats, deadline: Deadline
) -> Reason:
    """Every reason meets every flip, so the lightest set that meets those found so far is a lower bound."""
    with suppress(Unsettled), LightestSeeds(weights, deadline) as seeds:
        for group in set(case.order) - set(allowed):
            seeds.avoid([group])
        while (seed := seeds.next()) is not None and seeds.weight(seed) < seeds.weight(best.groups):
            # Flips are cheaper than lightest sets, so gather some by extending the seed greedily.
            while isinstance(found := probe(case, seed, deadline), Flip):
                seeds.meet(found.groups)
                seed |= {
                    min(
                        found.groups & set(allowed), key=lambda group: (weights[group], -allowed.index(group))
                    )
                }
            best = min(found, best, key=lambda reason: seeds.weight(reason.groups))
        return best if best.minimal else shrink_reason(case.board, case.in_order(best.groups), deadline)
    return best._replace(minimal=False)

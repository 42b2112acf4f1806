"""Reasons and flips are each other's minimal hitting sets, so each that is found points the way to the rest."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from xlogic.arrays import Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import Guess, Obstacles, Refuted, Witness
from xlogic.queries.case import Case
from xlogic.queries.minimal import Flip, Reason, shrink_flip, shrink_reason, walked_reason
from xlogic.queries.seeds import LightestSeeds, Seeds


class Prober:
    """Turns any set of fixed groups into a minimal reason or a flip. Each one found shortens later deletions.

    Where flips only guide the search for reasons, `rough` spares the proofs that they are minimal.
    """

    def __init__(self, case: Case, *, rough: bool = False) -> None:
        self.board, self.order, self.rough = case.board, case.ranking, rough
        self.reasons, self.flips = Obstacles(len(self.order)), Obstacles(len(self.order))

    def __call__(self, fixed: frozenset[int], deadline: Deadline) -> Reason | Flip:
        """A reason within the fixed groups or, if there is none, a flip outside them."""
        guess = self.guess(fixed, deadline)
        found: Reason | Flip
        if guess and not guess.witness:
            found = Reason(guess.steps, True)
        elif guess and guess.witness and self.rough:
            found = Flip(guess.steps, False, guess.witness.values)
        elif not (found := self._walked(fixed, guess.witness if guess else None, deadline)).minimal:
            raise Unsettled
        (self.flips if isinstance(found, Flip) else self.reasons).add(found.groups)
        return found

    def guess(self, fixed: Iterable[int], deadline: Deadline) -> Guess | None:
        board, groups = self.board, np.fromiter(fixed, np.int64)
        return board.engine.guess(board.steps, self.order, groups, board.cells, self.flips, deadline)

    def _walked(self, fixed: frozenset[int], witness: Witness | None, deadline: Deadline) -> Reason | Flip:
        board, is_fixed = self.board, np.array([group in fixed for group in self.order.tolist()], bool)
        box = board.box(self.order[is_fixed])
        answer = witness or board.engine.find(box, deadline, board.nearby)
        if isinstance(answer, Refuted):
            return walked_reason(board, self.order[is_fixed], answer, deadline, self.flips)
        return shrink_flip(board, box, self.order[~is_fixed].tolist(), answer, deadline, self.reasons)


class Explorer:
    """Finds each reason and each flip once (MARCO; Liffiton and others, 2016). Its seeds are the fixed groups."""

    def __init__(self, case: Case, *, reasons_first: bool) -> None:
        self.probe, self.seeds = Prober(case, rough=reasons_first), Seeds(len(case.level), maximal=reasons_first)
        self.seen: set[int] = set()  # The groups of all that has been found.

    def note(self, found: Reason | Flip) -> None:
        (self.seeds.avoid if isinstance(found, Reason) else self.seeds.meet)(found.groups)
        self.seen |= found.groups

    def next(self, deadline: Deadline) -> Reason | Flip | None:
        if (seed := self.seeds.next(deadline)) is None:
            return None
        self.note(found := self.probe(seed, deadline))
        return found

    def all(self, deadline: Deadline) -> Iterator[Reason | Flip]:
        return iter(lambda: self.next(deadline), None)


def lightest_reason(case: Case, best: Reason, allowed: Sequence[int], weights: Floats, deadline: Deadline) -> Reason:
    """Every reason meets every flip, so the lightest set that meets those found so far is a lower bound."""
    probe, ranks = Prober(case, rough=True), {group: (weights[group], -place) for place, group in enumerate(allowed)}
    with suppress(Unsettled), LightestSeeds(weights, deadline) as seeds:
        for group in set(case.order) - set(allowed):
            seeds.avoid([group])
        while (seed := seeds.next()) is not None and seeds.weight(seed) < seeds.weight(best.groups):
            # Flips are cheaper than lightest sets, so gather some by extending the seed greedily.
            while isinstance(found := probe(seed, deadline), Flip):
                seeds.meet(found.groups)
                seed |= {min(found.groups & ranks.keys(), key=ranks.__getitem__)}
            best = min(found, best, key=lambda reason: seeds.weight(reason.groups))
        return best if best.minimal else shrink_reason(case.board, case.in_order(best.groups), deadline)
    return best._replace(minimal=False)

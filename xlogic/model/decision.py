"""Decision rules: how scores become a class, and which comparisons of scores bring a class about."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints

UNSURE = -1  # In place of a class, where the library's answer hangs on something that xlogic does not see.


class Lead(NamedTuple):
    """The claim that one score is above another, or, if not strict, at least level with it."""

    ahead: int
    behind: int
    strict: bool


Way = tuple[Lead, ...]  # Leads that together settle a class.


@dataclass(frozen=True)
class FirstMaximum:
    """The class with the highest score wins, and the earliest on a tie."""

    count: int
    link: Callable[[Floats], Floats] | None = None  # The library's monotone map before it compares scores.
    margin: float = 0.0  # A lead that rounding in the link cannot erase.
    blur: float = 0.0  # A lead that a softmax may erase or not, depending on the other scores.
    divisor: float = 1.0  # The commonest link: a mean.

    def decide(self, scores: Floats) -> Ints:
        winners = (self.link(scores) if self.link else scores / self.divisor).argmax(axis=1)
        if not self.blur:
            return winners
        earliest_near = (scores.max(axis=1, keepdims=True) - scores <= self.blur).argmax(axis=1)
        return np.where(earliest_near == winners, winners, UNSURE)

    def closest_call(self, scores: Floats) -> Floats:
        """The smallest lead that each row's class rests on."""
        ranked = np.sort(scores, axis=1)
        return ranked[:, -1] - ranked[:, -2] if self.count > 1 else np.full(len(scores), np.inf)

    def ways_to(self, target: int) -> list[Way]:
        return [tuple(Lead(target, other, other < target) for other in range(self.count) if other != target)]

    def ways_from(self, current: int) -> list[Way]:
        return [(Lead(rival, current, current < rival),) for rival in range(self.count) if rival != current]


@dataclass(frozen=True)
class PairwiseVotes:
    """Score 0 is zero. Each later score, one for each pair of classes, votes for the first if positive."""

    count: int
    margin: float = 0.0
    blur = 0.0

    def decide(self, scores: Floats) -> Ints:
        first, second = np.array(list(combinations(range(self.count), 2))).T
        winners = np.where(scores[:, 1:] > 0, first, second)
        return (np.expand_dims(winners, 2) == np.arange(self.count)).sum(axis=1).argmax(axis=1)

    def closest_call(self, scores: Floats) -> Floats:
        return abs(scores[:, 1:]).min(axis=1)

    def ways_to(self, target: int) -> list[Way]:
        return self._ways(lambda winners: winners == target)

    def ways_from(self, current: int) -> list[Way]:
        return self._ways(lambda winners: winners != current)

    def _ways(self, wanted: Callable[[Ints], Ints]) -> list[Way]:
        pairs = self.count * (self.count - 1) // 2
        outcomes = np.array(list(product([0.0], *[[1.0, -1.0]] * pairs)))

        def expand(good: Ints, score: int, way: Way) -> list[Way]:
            if good.all() or not good.any():
                return [way] if good.all() else []
            won, lost = np.split(good, 2)
            if (won == lost).all():
                return expand(won, score + 1, way)
            ahead, behind = (*way, Lead(score, 0, True)), (*way, Lead(0, score, False))
            return expand(won, score + 1, ahead) + expand(lost, score + 1, behind)

        return expand(wanted(self.decide(outcomes)), 1, ())


Rule = FirstMaximum | PairwiseVotes

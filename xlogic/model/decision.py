"""Decision rules: how scores become a class, and which comparisons of scores bring a class about."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints

UNSURE = -1  # In place of a class, where the library's answer hangs on something that xlogic does not see.


class ScoreComparison(NamedTuple):
    """The claim that one score is above another or, if not strict, at least equal to it."""

    ahead: int
    behind: int
    strict: bool


Disjunct = tuple[ScoreComparison, ...]  # Comparisons that together settle a class.


@dataclass(frozen=True)
class FirstMaximum:
    """The class with the highest score wins, and the earliest on a tie."""

    count: int
    link: Callable[[Floats], Floats] | None = None  # The library's monotone map before it compares scores.
    margin: float = 0.0  # A lead that rounding in the link cannot erase.
    softmax_tolerance: float = 0.0  # A lead that a softmax may erase or not, depending on the other scores.
    divisor: float = 1.0  # The commonest link: a mean.

    def decide(self, scores: Floats) -> Ints:
        winners = (self.link(scores) if self.link else scores / self.divisor).argmax(axis=1)
        if not self.softmax_tolerance:
            return winners
        earliest_near = (scores.max(axis=1, keepdims=True) - scores <= self.softmax_tolerance).argmax(axis=1)
        return np.where(earliest_near == winners, winners, UNSURE)

    def closest_call(self, scores: Floats) -> Floats:
        """The smallest lead that each row's class rests on."""
        ranked = np.sort(scores, axis=1)
        return ranked[:, -1] - ranked[:, -2] if self.count > 1 else np.full(len(scores), np.inf)

    def disjuncts_for(self, target: int) -> list[Disjunct]:
        """The class wins if it beats every other, so there is one disjunct."""
        return [tuple(ScoreComparison(target, other, other < target) for other in range(self.count) if other != target)]

    def disjuncts_against(self, current: int) -> list[Disjunct]:
        """The class loses if any rival beats it, so there is a disjunct for each rival."""
        return [(ScoreComparison(rival, current, current < rival),) for rival in range(self.count) if rival != current]


@dataclass(frozen=True)
class PairwiseVotes:
    """Score 0 is zero. Each later score, one for each pair of classes, votes for the first if positive."""

    count: int
    margin: float = 0.0
    softmax_tolerance = 0.0

    def decide(self, scores: Floats) -> Ints:
        first, second = np.array(list(combinations(range(self.count), 2))).T
        winners = np.where(scores[:, 1:] > 0, first, second)
        return (np.expand_dims(winners, 2) == np.arange(self.count)).sum(axis=1).argmax(axis=1)

    def closest_call(self, scores: Floats) -> Floats:
        return abs(scores[:, 1:]).min(axis=1)

    def disjuncts_for(self, target: int) -> list[Disjunct]:
        return self._disjuncts(lambda winners: winners == target)

    def disjuncts_against(self, current: int) -> list[Disjunct]:
        return self._disjuncts(lambda winners: winners != current)

    def _disjuncts(self, wanted: Callable[[Ints], Ints]) -> list[Disjunct]:
        """The paths of a decision tree over the votes that end in a wanted winner."""
        pairs = self.count * (self.count - 1) // 2
        outcomes = np.array(list(product([0.0], *[[1.0, -1.0]] * pairs)))

        def expand(good: Ints, score: int, disjunct: Disjunct) -> list[Disjunct]:
            if good.all() or not good.any():
                return [disjunct] if good.all() else []
            won, lost = np.split(good, 2)
            if (won == lost).all():
                return expand(won, score + 1, disjunct)
            ahead, behind = (*disjunct, ScoreComparison(score, 0, True)), (*disjunct, ScoreComparison(0, score, False))
            return expand(won, score + 1, ahead) + expand(lost, score + 1, behind)

        return expand(wanted(self.decide(outcomes)), 1, ())


@dataclass(frozen=True)
class Intervals:
    """The last score is a sum, and those before it are rising cuts. The class is the number of cuts below the sum."""

    count: int
    margin: float = 0.0
    softmax_tolerance, link, divisor = 0.0, None, 1.0

    def decide(self, scores: Floats) -> Ints:
        return (scores[:, -1:] > scores[:, :-1]).sum(axis=1)

    def closest_call(self, scores: Floats) -> Floats:
        return abs(scores[:, -1:] - scores[:, :-1]).min(axis=1)

    def disjuncts_for(self, target: int) -> list[Disjunct]:
        """The sum is above the cut before the class, and not above the one after it."""
        last = self.count - 1
        above, within = ScoreComparison(last, target - 1, True), ScoreComparison(target, last, False)
        return [(above,) * (target > 0) + (within,) * (target < last)]

    def disjuncts_against(self, current: int) -> list[Disjunct]:
        (needed,) = self.disjuncts_for(current)
        return [(ScoreComparison(behind, ahead, not strict),) for ahead, behind, strict in needed]


DecisionRule = FirstMaximum | PairwiseVotes | Intervals

"""Classifiers that are made of other classifiers, their *members*: by a sum of curves of their scores, or by a vote.

The members share one grid, and their trees and linear terms stand side by side. Scores are numbered in this order:
the *totals* that the rule reads, one score that is always zero, and then each member's own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from xlogic.arrays import Array, Floats, Ints, starts_of
from xlogic.model.classifier import Classifier, Linear
from xlogic.model.curves import Curve
from xlogic.model.decision import UNSURE, DecisionRule, Disjunct, FirstMaximum, ScoreComparison
from xlogic.model.grid import Grid
from xlogic.model.trees import Trees

Replay = Callable[[Sequence[Floats]], Array]  # From each member's scores to the last totals, as the library has them.
Coalition = tuple[tuple[int, int], ...]  # Members, each with the class that it votes for.


class Term(NamedTuple):
    """A curve of one score of one member."""

    member: int
    score: int
    curve: Curve


@dataclass(frozen=True, eq=False)
class Ensemble(Classifier):
    """What both kinds share. `scores` gives the totals."""

    members: tuple[Classifier, ...]
    firsts: Ints  # Each member's first score, then the number of scores.

    @classmethod
    def of(cls, members: Sequence[Classifier], start: Array, rule: DecisionRule, *more: object) -> Self:
        """Join members over the same features. `start` has each total's constant, and `more` are the other fields."""
        grid = Grid.cut_at([np.concatenate([m.grid.cuts(v) for m in members]) for v in range(len(members[0].grid))])
        members = tuple(member.on_grid(grid) for member in members)
        width = max(member.trees.values.shape[1] for member in members)
        # Leaves are padded to one width, and the padding must not reach the next member's scores.
        sizes = [max(len(m.start), m.trees.first_score.max(initial=-width) + width) for m in members]
        firsts = len(start) + 1 + starts_of(sizes)
        starts = [np.pad(member.start, (0, size - len(member.start))) for member, size in zip(members, sizes)]  # noqa: B905
        return cls(
            grid,
            reduce(np.logical_and, (member.accepted for member in members)),
            np.concatenate([start, [0.0], *starts], dtype=np.float64),
            _joined_trees([member.trees for member in members], firsts, width),
            _joined_terms([member.linear for member in members], firsts),
            rule,
            False,
            members,
            firsts,
            *more,
        )

    @property
    def zero(self) -> int:
        """The score that is always zero."""
        return int(self.firsts[0]) - 1

    def on_grid(self, grid: Grid) -> Self:
        return replace(super().on_grid(grid), members=tuple(member.on_grid(grid) for member in self.members))

    def member_of(self, score: int) -> Classifier:
        return self.members[self._place_of(score)]

    def _place_of(self, score: int) -> int:
        return int(np.searchsorted(self.firsts, score, side="right")) - 1

    def _scores_beside(self, score: int, values: Floats) -> tuple[Classifier, Floats, int]:
        """The member that has a score, all its scores at a point, and the number of its first."""
        member, row = self.member_of(score), values[None, : len(self.grid)]
        return member, member.scores(row, self.grid.locate(row))[0], int(self.firsts[self._place_of(score)])


def _joined_trees(parts: Sequence[Trees], firsts: Ints, width: int) -> Trees:
    nodes = starts_of([len(part.variable) for part in parts])
    return Trees(
        starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
        np.concatenate([part.children + first for part, first in zip(parts, nodes, strict=False)]),
        np.concatenate([part.variable for part in parts]),
        starts_of(np.concatenate([np.diff(part.toggle_starts) for part in parts])),
        np.concatenate([part.toggles for part in parts]),
        np.concatenate([np.pad(part.values, ((0, 0), (0, width - part.values.shape[1]))) for part in parts]),
        np.concatenate([part.first_score + first for part, first in zip(parts, firsts, strict=False)]),
    )


def _joined_terms(parts: Sequence[Linear | None], firsts: Ints) -> Linear | None:
    """The members share one bound on rounding: in each cell, the largest of theirs."""
    if not (given := [(part, first) for part, first in zip(parts, firsts, strict=False) if part]):
        return None
    offsets, slopes = np.zeros((2, len(given[0][0].offsets), firsts[-1]))
    for part, first in given:
        own = slice(first, first + part.offsets.shape[1])
        offsets[:, own], slopes[:, own] = part.offsets, part.slopes
    offset_errors, slope_errors = np.max([(part.offset_errors, part.slope_errors) for part, _ in given], axis=0)
    return Linear(offsets, slopes, offset_errors, slope_errors, 0.0)


@dataclass(frozen=True, eq=False)
class Summed(Ensemble):
    """Each total is its constant plus some terms, as in an average of probabilities."""

    terms: tuple[tuple[Term, ...], ...]  # Those of each of the last totals. Earlier ones, such as cuts, have none.
    replay: Replay | None  # It is given if every member is repeatable, and so is the arithmetic after them.

    def terms_of(self, total: int) -> tuple[Term, ...]:
        place = total - self.zero + len(self.terms)
        return self.terms[place] if place >= 0 else ()

    def signed_terms(self, comparison: ScoreComparison) -> list[tuple[int, Curve, int]]:
        """The terms of a difference of two totals: each one's score, its curve, and the sign that it is added with."""
        signed = ((term, sign) for k, sign in zip(comparison, (1, -1), strict=False) for term in self.terms_of(k))
        return [(int(self.firsts[term.member]) + term.score, term.curve, sign) for term, sign in signed]

    def drivers(self, comparison: ScoreComparison) -> list[tuple[int, int]]:
        terms = self.signed_terms(comparison)
        return [(k, self.zero) if sign == curve.direction else (self.zero, k) for k, curve, sign in terms]

    def replayed(self, score: int, direction: int, values: Floats) -> float:
        """A repeatable member's score at a point, times a direction."""
        _, scores, first = self._scores_beside(score, values)
        return direction * float(scores[0, score - first])

    @cached_property
    def curved(self) -> bool:
        return not all(term.curve.line for some in self.terms for term in some)

    @cached_property
    def straight_margin(self) -> int:
        """The multiple of a member's margin that also covers the rounding of a straight term, and of adding it."""
        return 1 + sum(map(len, self.terms))

    def scores(self, rows: Floats, cells: Ints) -> tuple[Floats, Floats]:
        scored = [member.scores(rows, cells) for member in self.members]
        low, high = np.tile(self.start[: self.zero], (2, len(rows), 1))
        for total in range(self.zero):
            for member, score, curve in self.terms_of(total):
                own, margin = scored[member][0][:, score], np.maximum(scored[member][1], 0.0)
                if curve.line:
                    margin = self.straight_margin * np.maximum(margin, self.members[member].margin)
                least, most = curve.bounds(own - margin, own + margin)
                low[:, total] += least
                high[:, total] += most
        totals, margins = (low + high) / 2, np.sort(high - low)[:, -2:].sum(axis=1) / 2 + self.rule.margin
        if self.replay and (close := self.rule.closest_call(totals) <= margins).any():
            replayed = self.replay([own[close] for own, _ in scored])
            totals[close, -replayed.shape[1] :], margins[close] = replayed, -1.0
        return totals, margins

    @cached_property
    def quanta(self) -> Floats:
        return np.zeros(len(self.trees.variable))


@dataclass(frozen=True)
class WeightedVotes(FirstMaximum):
    """The totals are the classes' votes. A class comes about when all the members of a coalition vote as it says."""

    coalitions: tuple[tuple[Coalition, ...], ...] = ()  # For each class.
    disjuncts: tuple[tuple[Disjunct, ...], ...] = ()  # The same, as comparisons of the members' scores.

    def disjuncts_for(self, target: int) -> list[Disjunct]:
        return list(self.disjuncts[target])

    def disjuncts_against(self, current: int) -> list[Disjunct]:
        return [disjunct for label, some in enumerate(self.disjuncts) if label != current for disjunct in some]


def tallies(votes: Ints, weights: Floats, count: int) -> Floats:
    """Each class's total in each row of votes, added up member by member. A vote that is UNSURE goes to none."""
    return reduce(np.add, (weight * (own[:, None] == np.arange(count)) for own, weight in zip(votes.T, weights)))  # noqa: B905


def winning_coalitions(weights: Floats, count: int) -> tuple[tuple[Coalition, ...], ...]:
    """For each class, the minimal sets of votes with which it wins whatever the other members do."""
    shape = (count,) * len(weights)
    winners = tallies(np.array(list(product(*map(range, shape)))), weights, count).argmax(axis=1).reshape(shape)

    def minimal(wins: Array) -> tuple[Coalition, ...]:
        for axis in range(wins.ndim):  # One more place on each axis stands for any vote.
            wins = np.concatenate([wins, wins.all(axis=axis, keepdims=True)], axis=axis)
        needed = wins.copy()
        for axis in range(wins.ndim):
            np.moveaxis(needed, axis, 0)[:count] &= ~np.moveaxis(wins, axis, 0)[count]
        return tuple(tuple(one for one in enumerate(votes) if one[1] < count) for votes in np.argwhere(needed).tolist())

    return tuple(minimal(winners == label) for label in range(count))


@dataclass(frozen=True, eq=False)
class Voted(Ensemble):
    """Each member gives its weight to the class that it predicts."""

    weights: Floats

    @classmethod
    def by(cls, members: Sequence[Classifier], weights: Floats) -> "Voted":
        count = members[0].rule.count
        joined, coalitions = (
            cls.of(members, np.zeros(count), FirstMaximum(count), weights),
            winning_coalitions(weights, count),
        )

        def comparisons(member: int, label: int) -> list[ScoreComparison]:
            (needed,), first = members[member].rule.disjuncts_for(label), int(joined.firsts[member])
            return [ScoreComparison(first + ahead, first + behind, strict) for ahead, behind, strict in needed]

        disjuncts = tuple(
            tuple(tuple(one for vote in coalition for one in comparisons(*vote)) for coalition in some)
            for some in coalitions
        )
        return replace(joined, rule=WeightedVotes(count, coalitions=coalitions, disjuncts=disjuncts))

    def scores(self, rows: Floats, cells: Ints) -> tuple[Floats, Floats]:
        """The margin is the weight of the votes that are unsure, with room for the rounding of the totals."""
        votes = np.stack([member.classify(rows, cells) for member in self.members], axis=1)
        unsure = (votes == UNSURE) @ self.weights
        return tallies(votes, self.weights, self.zero), np.where(unsure > 0, unsure + 1e-12 * self.weights.sum(), -1.0)

    def replayed(self, comparison: ScoreComparison, values: Floats) -> float:
        """For a repeatable member at a point: -1 if its vote does not rest on a comparison, and otherwise 1."""
        member, scores, first = self._scores_beside(comparison.ahead, values)
        label = int(member.rule.decide(scores)[0])
        own = comparison._replace(ahead=comparison.ahead - first, behind=comparison.behind - first)
        return 1.0 if label == UNSURE or own in member.rule.disjuncts_for(label)[0] else -1.0

    def verdict(self, values: Floats, disjuncts: Sequence[Disjunct], wanted: Callable[[int], bool]) -> bool | None:
        label = int(self.classify(values[None])[0])
        return None if label == UNSURE else wanted(label)

    @cached_property
    def quanta(self) -> Floats:
        return np.concatenate([member.quanta for member in self.members])

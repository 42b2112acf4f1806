"""Two models applied to one point, so that the trees which they share cancel.

Two separate sets of trees would be bounded separately, and the bound would not see that they mostly agree. So each
tree that has a match in the other model is walked together with it, and a leaf of the result is a pair of leaves.

Let K >= 0 be a sum by which the first model gives a class, and F >= 0 one by which the second gives another. Then
F + scale * K >= 0 for any positive scale. With the scale that turns one model's weights into the other's, the
shared trees add nearly nothing to that *difference cut*. If the two models also round alike, they can differ only
where some leaf helps, and the cut counts those leaves as in `self_composition`.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints, ranges, starts_of
from xlogic.clock import OutOfTime
from xlogic.model.classifier import Classifier
from xlogic.model.decision import ScoreComparison
from xlogic.model.leaves import Leaves, leaves_of
from xlogic.model.paired import Paired
from xlogic.model.trees import LEAF, Trees
from xlogic.problem.model_on_domain import ClassCondition, ModelOnDomain
from xlogic.problem.problem import OWN_ROUNDING, Problem, Sum
from xlogic.problem.self_composition import MOST_RUNS, difference_cut
from xlogic.problem.sums import added, by_leaf, shifted

Sums = dict[ScoreComparison, Sum]
NONE = -1  # In place of a tree or a leaf of a model that has no part in it.
LEAST_EPSILON = 1e-300  # It marks a cut as implied by the other sums, where no leaves are counted.


class Cut(NamedTuple):
    """One of the second model's sums, plus `scale` times one of the first's, each by its place in its disjunct."""

    lost: int
    kept: int
    scale: float = 1.0
    epsilon: float = 0.0  # If it is positive, the cut counts the leaves that help.
    tolerance: float = 0.0  # If it is positive, the cut must exceed it.


def matches(one: Trees, other: Trees) -> Ints:
    """For each of the other's trees, the same tree of the one, or else one that tests the same features, or NONE."""

    def tests(trees: Trees, nodes: slice) -> Hashable:
        return np.sort(trees.variable[nodes]).tobytes()

    def tests_and_leaves(trees: Trees, nodes: slice) -> Hashable:
        return tests(trees, nodes), np.sort(trees.values[nodes][trees.variable[nodes] == LEAF], None).astype(
            "f4"
        ).tobytes()

    found = np.full(len(other), NONE)
    for key in tests_and_leaves, tests:
        free: dict[Hashable, deque[int]] = defaultdict(deque)
        for tree in np.setdiff1d(np.arange(len(one)), found).tolist():
            free[key(one, slice(*one.starts[tree : tree + 2]))].append(tree)
        for tree in np.flatnonzero(found == NONE).tolist():
            if alike := free[key(other, slice(*other.starts[tree : tree + 2]))]:
                found[tree] = alike.popleft()
    return found


class TwoModels:
    """The trees of a paired classifier's members, walked together: the second's, and then the first's that are left."""

    def __init__(self, model: ModelOnDomain) -> None:
        assert isinstance(model.classifier, Paired)
        self.model, self.places, self.sides = model, model.classifier.places, model.sides
        (own, _), (theirs, nodes), grid = *(side.leaves for side in self.sides), model.space.grid
        first, second = (side.classifier.trees for side in self.sides)
        self.matches = matches(first, second)
        seeds, origins = _picked(own, self.matches)
        walked, reached, seed = leaves_of(second, grid, seeds, max(MOST_RUNS, 2 * len(theirs.runs)))
        alive, left = walked.meeting(model.space.open, grid), np.setdiff1d(np.arange(len(first)), self.matches)
        rest, rest_origins = _picked(own, left)
        self.leaves = Leaves.joined([walked.only(alive), rest])
        leaf_of = np.full(len(second.variable), NONE)
        leaf_of[nodes] = np.arange(len(nodes))
        # For each model: its own leaf in each leaf here, and the tree here that holds each of its own.
        self.origins = (
            np.append(origins[seed[alive]], rest_origins),
            np.append(leaf_of[reached[alive]], np.full(len(rest), NONE)),
        )
        homes = np.argsort(np.append(self.matches, left))[(self.matches == NONE).sum() :]
        self.homes = homes, np.arange(len(second))
        self.cuts: dict[tuple[int, bool], list[list[Cut]]] = {}  # Those of each disjunct of each problem so far.

    def differing(self, label: int, beyond_rounding: bool, judge: Callable[[Floats], bool | None]) -> Problem:
        """The points to which the first model gives a class, and the second another.

        With `beyond_rounding`, only those where the two models' scores are further apart than rounding can put them.
        """
        model, (one, other) = self.model, self.sides
        conditions = one.predicts(model.point, label), other.differs(model.point, self.places[label])
        keeping, losing = (
            [dict(zip(*pair, strict=True)) for pair in zip(own.disjuncts, self._placed(k, own).disjuncts, strict=True)]
            for k, own in enumerate(conditions)
        )
        if len(keeping) * len(losing) * len(self.leaves) > 10 * MOST_RUNS:
            raise OutOfTime
        disjuncts, self.cuts[label, beyond_rounding] = [], []
        for keeps, loses in product(keeping, losing):
            cuts = dict(filter(None, (self._cut(lost, loses, keeps, beyond_rounding) for lost in loses if keeps)))
            disjuncts.append((*loses.values(), *keeps.values(), *cuts.values()))
            self.cuts[label, beyond_rounding].append(list(cuts))
        both = replace(model.constrained(), leaves=self.leaves, quanta=self._quanta, disjuncts=tuple(disjuncts))
        return model.any_class().conjoined(both, judge)

    def _placed(self, k: int, condition: ClassCondition) -> Problem:
        own = self.sides[k].leaves[0]

        def placed(total: Sum) -> Sum:
            trees = np.sort(self.homes[k][total.trees])
            return replace(
                total, trees=trees, weights=by_leaf(total, own)[self.origins[k][self.leaves.of_trees(trees)]]
            )

        return self.sides[k].problem_of(condition).with_sums(placed)

    @cached_property
    def _nodes(self) -> list[Ints]:
        """For each model, its node in each leaf."""
        return [np.append(side.leaves[1], NONE)[self.origins[k]] for k, side in enumerate(self.sides)]

    @cached_property
    def _quanta(self) -> Floats:
        return np.minimum(
            *(np.append(side.classifier.quanta, 1.0)[self._nodes[k]] for k, side in enumerate(self.sides))
        )

    def _cut(self, lost: ScoreComparison, loses: Sums, keeps: Sums, beyond_rounding: bool) -> tuple[Cut, Sum] | None:
        flip, mirror = loses[lost], next((kept for kept in keeps if kept[:2] == (lost.behind, lost.ahead)), None)
        if mirror and not beyond_rounding and self.round_alike:
            total = self._counting_cut(lost, flip, keeps[mirror])
            return Cut(list(loses).index(lost), list(keeps).index(mirror), epsilon=total.strictness_epsilon), total
        kept = min(keeps, key=lambda one: (_likeness(self._terms(flip), self._terms(keeps[one])), one != mirror))
        flip, stay = self._unmoved(1, lost, flip), self._unmoved(0, kept, keeps[kept])
        is_plain = not (flip.arguments or stay.arguments)
        if not (is_plain or beyond_rounding):  # Nothing cancels under a curve or in a network.
            return None
        scale = _scale(self._terms(stay), self._terms(flip)) if is_plain else 1.0
        total = added(self.leaves, [(1.0, flip), (scale, stay)])
        tolerance = (2 * total.margin + 10 * OWN_ROUNDING * flip.scale(self.leaves)) * beyond_rounding
        cut = Cut(list(loses).index(lost), list(keeps).index(kept), scale, tolerance=tolerance)
        return cut, replace(shifted(total, -tolerance), strictness_epsilon=LEAST_EPSILON)

    def _unmoved(self, k: int, comparison: ScoreComparison, total: Sum) -> Sum:
        """A sum that is never rounded has had its constant moved half way between two of its values."""
        start = self.sides[k].classifier.start
        return (
            total
            if total.margin
            else replace(total, constant=float(start[comparison.ahead]) - float(start[comparison.behind]))
        )

    def _terms(self, total: Sum) -> Floats:
        """A sum's weights in the matched trees and its linear terms, each less the mean of its tree or its variable."""
        leaves, space = self.leaves, self.model.space
        is_matched = np.isin(leaves.owners, np.flatnonzero(self.matches != NONE))
        lines = np.zeros((2, len(space.open)))
        if (
            total.offsets is not None
            and total.slopes is not None
            and all(side.classifier.linear for side in self.sides)
        ):
            ends = np.nan_to_num(np.where(total.slopes != 0, [space.low, space.high], 0.0))
            lines = total.offsets + total.slopes * np.where(space.open, ends, 0.0)
        terms = np.concatenate([by_leaf(total, leaves)[is_matched], *lines[:, space.open]])
        owners = np.concatenate([leaves.owners[is_matched], *[leaves.tree_count + space.grid.owners[space.open]] * 2])
        return terms - np.bincount(owners, terms)[owners] / np.bincount(owners)[owners]

    @cached_property
    def round_alike(self) -> bool:
        """Whether both add their leaves in one order, from the same constants, and decide by the same rule."""
        one, other = (side.classifier for side in self.sides)
        if not all(type(own) is Classifier and own.repeatable and not own.linear for own in (one, other)):
            return False
        same_start = one.start.dtype == other.start.dtype and np.array_equal(one.start, other.start)
        same_rule = replace(one.rule, margin=0.0) == replace(other.rule, margin=0.0)
        in_order = (np.diff(self.matches[self.matches != NONE]) > 0).all()
        return bool(same_start and same_rule and in_order and self.places == tuple(sorted(self.places)))

    def _counting_cut(self, lost: ScoreComparison, flip: Sum, stay: Sum) -> Sum:
        def gain(score: int) -> Floats:
            one, other = (
                np.where(nodes == NONE, 0.0, side.classifier.trees.addends(nodes, score))
                for side, nodes in zip(self.sides, self._nodes, strict=True)
            )
            return other - one

        flip, stay = (added(self.leaves, [(1.0, one), (0.0, other)]) for one, other in ((flip, stay), (stay, flip)))
        helps = (gain(lost.ahead) > 0) | (gain(lost.behind) < 0)
        return difference_cut(flip, stay, helps[self.leaves.of_trees(flip.trees)], np.zeros(0, bool))


def _likeness(one: Floats, other: Floats) -> float:
    """The cosine of the angle between two lists of terms. It is -1 for sums that cancel."""
    return float(one @ other) / (float(np.linalg.norm(one) * np.linalg.norm(other)) or 1.0)


def _scale(ours: Floats, theirs: Floats) -> float:
    """The usual ratio of the terms. A few trees that differ would move a mean, and then none would cancel exactly."""
    telling = abs(ours) > abs(ours).max(initial=0.0) / 100
    ratio = float(np.median(-theirs[telling] / ours[telling])) if telling.any() else 1.0
    return 1.0 if ratio <= 0 or abs(ratio - 1) < 1e-9 else ratio


def _picked(leaves: Leaves, trees: Ints) -> tuple[Leaves, Ints]:
    """Some trees in this order, and the origin of each of their leaves. NONE gives a tree of one leaf and no test."""
    padded = Leaves.joined([leaves, Leaves(np.arange(2), np.zeros(2, np.int64), np.zeros((0, 2)))])
    trees = trees % padded.tree_count
    chosen = padded.of_trees(trees)
    runs = padded.runs[ranges(padded.run_starts[chosen], padded.run_starts[chosen + 1])]
    picked = Leaves(starts_of(np.diff(padded.starts)[trees]), starts_of(np.diff(padded.run_starts)[chosen]), runs)
    return picked, np.where(chosen == len(leaves), NONE, chosen)

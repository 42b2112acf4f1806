"""The one form of a classifier: each score is a constant plus trees and linear terms, and a rule decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.model.decision import UNSURE, DecisionRule, Disjunct, ScoreComparison
from xlogic.model.grid import Grid
from xlogic.model.leaves import Leaves, leaves_of
from xlogic.model.trees import Trees

if TYPE_CHECKING:  # The kernels would be compiled again after each edit to a file that this one imports.
    from xlogic.model.definitions import Definitions

FINEST_QUANTUM = 2.0**-16  # Weights that share no larger unit, as counts and votes do, are treated as any real numbers.


@dataclass(frozen=True, eq=False)
class Linear:
    """In each cell, a score gains `offset + slope * value`."""

    offsets: Floats  # (cells, scores)
    slopes: Floats  # (cells, scores)
    offset_errors: Floats  # In each cell, rounding adds at most `offset_error + slope_error * abs(value)`.
    slope_errors: Floats
    quantum: float  # The unit of all offsets and slopes, or 0 if they share none.

    def on_finer_grid(self, parents: Ints) -> "Linear":
        per_cell = self.offsets, self.slopes, self.offset_errors, self.slope_errors
        offsets, slopes, offset_errors, slope_errors = (part[parents] for part in per_cell)
        return Linear(offsets, slopes, offset_errors, slope_errors, self.quantum)

    def scores(self, cells: Ints, values: Floats) -> Floats:
        columns = zip(self.offsets.T, self.slopes.T, strict=True)
        return np.stack([(offsets[cells] + slopes[cells] * values).sum(axis=1) for offsets, slopes in columns], 1)

    def errors(self, cells: Ints, values: Floats) -> Floats:
        return self.offset_errors[cells] + self.slope_errors[cells] * abs(values)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A model over cells: score = start + the trees' leaves + the linear terms, and `rule` decides the class."""

    grid: Grid
    accepted: Bools  # The cells that the original model does not reject.
    start: Array  # Each score's constant, in the precision that the library adds in.
    trees: Trees
    linear: Linear | None
    rule: DecisionRule
    repeatable: bool  # Whether `scores` replays the library's rounding, whatever the batch or the threads.
    definitions: "Definitions | None" = field(default=None, kw_only=True)  # Those of its last variables.

    def completed(self, rows: Floats) -> Floats:
        """Rows of features, followed by the defined variables. Rows that have those already are left as they are."""
        return self.definitions.computed(rows) if self.definitions and rows.shape[1] < len(self.grid) else rows

    def split_at(self, cuts: dict[int, Floats]) -> Self:
        """The same classifier on a finer grid."""
        return self.on_grid(self.grid.split_at(cuts)) if cuts else self

    def on_grid(self, grid: Grid) -> Self:
        """The same classifier on a grid that has all its cuts."""
        parents = self.grid.parents_of(grid)
        linear = self.linear and self.linear.on_finer_grid(parents)
        trees = self.trees.on_finer_grid(parents)
        return replace(self, grid=grid, accepted=self.accepted[parents], trees=trees, linear=linear)

    def scores(self, rows: Floats, cells: Ints) -> tuple[Floats, Floats]:
        """Each row's scores, and the lead below which the library might rank them otherwise, or -1."""
        scores, margins = self.trees.scores(cells, self.start), np.full(len(rows), self.margin)
        whole: Bools | bool = True
        if self.linear:
            values = np.nan_to_num(rows)
            scores += self.linear.scores(cells, values)
            margins += 2 * self.linear.errors(cells, values).sum(axis=1)
            whole = ((values == np.round(values)) | ~self.sloped).all(axis=1)
        return scores, np.where(self.repeatable | (whole & (margins < self.quantum)), -1.0, margins)

    def classify(self, rows: Floats, cells: Ints | None = None) -> Ints:
        """Each row's class, or UNSURE."""
        rows = self.completed(rows)
        cells = self.grid.locate(rows) if cells is None or self.definitions else cells
        if self.repeatable:
            return self.rule.decide(self.trees.scores(cells, self.start))
        return self.decided(*self.scores(rows, cells))

    def decided(self, scores: Floats, margins: Floats) -> Ints:
        """Each row's class, or UNSURE where the winner's lead is within the margin."""
        return np.where(self.rule.closest_call(scores) > margins, self.rule.decide(scores), UNSURE)

    def verdict(self, values: Floats, disjuncts: Sequence[Disjunct], wanted: Callable[[int], bool]) -> bool | None:
        """Whether a point has a wanted class, which these disjuncts bring about. None if that is unknowable."""
        if (label := int(self.classify(values[None])[0])) != UNSURE:
            return wanted(label)
        (scores,), (margin,) = self.scores(rows := self.completed(values[None]), self.grid.locate(rows))
        best = max(
            (min(scores[one.ahead] - scores[one.behind] for one in disjunct) for disjunct in disjuncts),
            default=-np.inf,
        )
        return bool(best > 0) if abs(best) > max(margin, self.rule.softmax_tolerance) else None

    def drivers(self, comparison: ScoreComparison) -> list[tuple[int, int]]:
        """Pairs of scores. A comparison can come to hold only if the first of some pair rises, or the second falls."""
        return [comparison[:2]]

    @cached_property
    def reachable(self) -> tuple[Leaves, Ints]:
        """The leaves of the trees, and the node of each."""
        return leaves_of(self.trees, self.grid)[:2]

    @cached_property
    def sloped(self) -> Bools:
        """The variables whose value matters even within a cell."""
        slopes = self.linear.slopes if self.linear else np.zeros((len(self.grid.tops), 1))
        return self.grid.holding(np.count_nonzero(slopes, axis=1) > 0)

    @cached_property
    def margin(self) -> float:
        """How far rounding, outside the linear terms, can move the difference of two scores."""
        largest = np.maximum.reduceat(abs(self.trees.values).max(axis=1), self.trees.starts[:-1])
        worst = 0.0
        for score, start in enumerate(self.start):
            addends = largest[self.trees.feeding(score)]
            partial_sums = np.cumsum(addends if self.repeatable else np.sort(addends)[::-1]) + abs(start)
            worst = max(worst, float(partial_sums.sum()) + abs(float(start)))
        # Each addition errs by half an epsilon, in two scores. The last term covers our own float64 steps.
        # A sum that is not replayed is rounded apart by the library and by us.
        epsilon = float(np.finfo(self.start.dtype).eps) * (1 if self.repeatable else 2)
        return self.rule.margin + worst * (1.01 * epsilon + 1e-15)

    @cached_property
    def quanta(self) -> Floats:
        """For each node, a unit of which its values are multiples, so that they add up exactly; else 0."""
        # A constant score that is only compared with, such as a threshold, need not be a multiple.
        added = [bool(self.rule.margin) or len(self.trees.feeding(k)) > 0 for k in range(len(self.start))]
        quanta = np.minimum(quantum_of(self.trees.values).min(axis=1), quantum_of(self.start[added]).min(initial=1))
        return np.where(quanta > self.margin, quanta, 0.0)

    @cached_property
    def quantum(self) -> float:
        """The unit of all scores at whole values, or 0. No sum is rounded while the margin is below it."""
        return self.linear.quantum if self.linear else float(self.quanta.min(initial=1.0))


def quantum_of(values: Array) -> Floats:
    """The largest power of two, up to 1, that divides each value; 0 if that is very fine."""
    units = np.where(abs(values) < 2.0**20, values / FINEST_QUANTUM, 0.5)
    whole = units.astype(np.int64) | round(1 / FINEST_QUANTUM)
    return np.where(units == np.round(units), (whole & -whole) * FINEST_QUANTUM, 0.0)

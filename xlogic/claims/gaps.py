"""The gap between the scores of two rows that differ only in some features, as an objective.

Let a and b be the rows' raw numbers. The problem is self-composed, so in a - b every tree that sends both rows to one
leaf adds 0. The pairs with link(a) - link(b) >= gap are not a half-plane, so they are approached from outside, and
each candidate that falls short refines that outline:

- If the link is a line, logistic or exponential, they are a convex set, and each such candidate adds a tangent to it.
  That is the method of cutting planes.
- Under any other link it cuts off a quadrant, and what is left is a staircase with a disjunct for each step.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.claims.climbing import climbed, options_of
from xlogic.claims.extremes import Asking, Extreme, Lead
from xlogic.clock import Deadline
from xlogic.model.scoring import FORMS, Scorer, Shape
from xlogic.problem.builder import class_lost
from xlogic.problem.cost import PRECISION
from xlogic.problem.problem import Sum
from xlogic.problem.sums import added, shifted
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.queries.readable import nearest
from xlogic.solvers.oracle import TooClose

COARSEST = 1e-3  # However a model rounds, a gap is not called proved from further off than a few such shares of it.
Judge = Callable[[Floats], bool | None]
Scores = tuple[float, float]  # Of the lower row and of the higher one.


class Gap:
    """A witness is an array of two rows, of which the second is to have the higher score."""

    def __init__(self, context: QueryContext, scorer: Scorer, features: Ints) -> None:
        self.context, self.scorer, self.features = context, scorer, features
        self._down, self._up = Extreme(context, scorer, -1), Extreme(context, scorer, 1)
        low, high = scorer.bounds(np.array([-self._down.ceiling, self._up.ceiling]), 0.0)
        self.is_read = bool(self._up.problem.reads[features].any())
        self.ceiling = float(high[1] - low[0]) if self.is_read else 0.0
        self.is_continuous, self._ends = self._up.is_continuous, (float(low[0]), float(high[1]))
        size = max(1.0, *map(abs, self._ends))
        self._error = 2 * float(scorer.error(size) + (scorer.shape.error * size if scorer.shape else 0.0))
        self._margin = self._up.lead.margin + self._up.doubt + self._up.blur
        self._short: list[Scores] = []  # The candidates that fell short.

    def values(self, witnesses: Floats) -> Floats:
        return self.scorer.scores(witnesses[:, 1]) - self.scorer.scores(witnesses[:, 0])

    def value(self, witness: Floats) -> float:
        return float(self.values(witness[None])[0])

    def step(self, witness: Floats) -> float:
        """Countless pairs come within rounding of the widest, so those are not tried one by one."""
        value = self.value(witness)
        rounding = self._bounds(witness, self._margin)[1] - value
        size = max(value, min(self.ceiling, 1.0))
        return min(1.5 * rounding + self._error + PRECISION * size, COARSEST * size)

    def improved(self, witness: Floats, deadline: Deadline) -> Floats:
        return climbed(self.context, witness, self.values, self.features.tolist(), deadline)

    def exceeding(self, level: float, deadline: Deadline, known: Floats) -> Floats | None:
        least = self.value(known)
        return self._pair(level, known, lambda pair: self.value(pair) > least, deadline)

    def breaking(self, limit: float, deadline: Deadline, known: Floats) -> Floats | None:
        """A pair whose gap exceeds a limit, or None if there is none. Raises Unsettled."""
        return (
            None if limit >= self.ceiling else self._pair(limit, known, lambda one: self.breaks(one, limit), deadline)
        )

    def breaks(self, witness: Floats, limit: float) -> bool | None:
        least, most = self._bounds(witness, self._up.doubt)
        return True if least > limit else False if most <= limit or self._is_tied(witness) else None

    def widest_from(self, rows: Floats, deadline: Deadline) -> tuple[Floats, bool]:
        """For each row, how far the features can move its score, and whether every value of them was tried."""
        model, scores, widest = self.context.model, self.scorer.scores(rows), np.zeros(len(rows))
        for values in product(*(options_of(self.context, v, self.context.row[v]) for v in self.features)):
            if not deadline.remaining:
                return widest, False
            variants = rows.copy()
            variants[:, self.features] = values
            widest = np.fmax(widest, abs(self.scorer.scores(variants) - scores) * in_domain(model, variants))
        return widest, not model.continuous[self.features].any()

    def _is_tied(self, witness: Floats) -> bool:
        return not self._up.doubt and not np.ptp(self.scorer.raw(witness))

    def _bounds(self, witness: Floats, margin: float) -> tuple[float, float]:
        low, high = self.scorer.bounds(self.scorer.raw(witness), margin)
        return float(low[1] - high[0]), float(high[1] - low[0])

    @cached_property
    def twins(self) -> "Twins":
        return Twins(self.context, self.scorer, self.features)

    def outline(self, level: float, known: Floats) -> list[list[Sum]]:
        """Disjuncts that hold every pair whose gap exceeds a level."""
        guides = [*map(tuple, self.scorer.scores(known)[None].tolist()), *reversed(self._short)]
        if level <= self._error:
            return self.twins.cuts
        if (shape := self.scorer.shape) and not self.scorer.is_softmax:
            return self.twins.tangents(shape, level - self._error, guides)
        return self.twins.staircase(level, [*((low + high - level) / 2 for low, high in guides), *self._corners(level)])

    def _corners(self, level: float) -> Scores:
        return self._ends[0], self._ends[1] - level

    def _pair(self, level: float, known: Floats, judge: Judge, deadline: Deadline) -> Floats | None:
        deadline.check()
        twins, met = self.twins, set[Scores]()

        def is_news(point: Floats) -> bool | None:
            """To reject a pair is to reject its cells, which may hold other values. So the outline is refined first."""
            pair = twins.pair(point)
            return (self.is_continuous and self._bounds(pair, self._margin)[1] < level - 2 * self._error) or judge(pair)

        while (found := twins.witness(self.outline(level, known), is_news, deadline)) is not None:
            if judge(pair := twins.pair(found)):
                return pair
            low, high = self.scorer.scores(pair).tolist()
            if (low, high) in met:
                raise TooClose
            met.add((low, high))
            self._short.append((low, high))
            if judge(pair := self.improved(pair, deadline)) and self.value(pair) > level:
                return pair
        return None


class Twins(Asking):
    """The two rows as one problem. Its first point is the lower row, and that point's twin the higher one."""

    def __init__(self, context: QueryContext, scorer: Scorer, features: Ints) -> None:
        problem, self.twin = class_lost(context.model, scorer.label, features)
        super().__init__(context, replace(problem, quanta=np.zeros(len(problem.quanta))))
        self.low = Lead(scorer, -1, [sums[0] for sums in problem.disjuncts])
        self.high = Lead(scorer, 1, problem.disjuncts[0][1 : scorer.classifier.rule.count])
        # One of these holds wherever the twin's score is the higher. Two copies of a network have no difference cut.
        plain = [[added(problem.leaves, [(1, self.low.sums[0]), (1, self.high.sums[0])])]]
        self.cuts = [[sums[-1]] for sums in problem.disjuncts if sums[-1].implied] or plain

    def pair(self, point: Floats) -> Floats:
        return np.array([nearest(self.context, row) for row in (point, self.twin.read(point))])

    def tangents(self, shape: Shape, gap: float, guides: list[Scores]) -> list[list[Sum]]:
        """Each touches the convex set where it separates a guide from it."""
        form, (low,), (high,) = FORMS[shape.kind], self.low.sums, self.high.sums
        if gap >= form.high - form.low:
            return []

        def tangent(lower: float, higher: float) -> Sum:
            room = 1e-9 * min(form.high - gap - form.low, gap)
            ends = np.clip([lower, higher - gap], form.low + room, form.high - gap - room)
            b = float(ends.mean()) * (shape.kind != "line")
            weights = np.array([form.steepness(b), form.steepness(b + gap)])
            weights /= weights.max()
            raws = (form.inverse(np.array([b, b + gap])) - shape.intercept) / shape.slope
            return shifted(
                added(self.problem.leaves, [(weights[0], low), (weights[1], high)]), weights @ (raws * [1, -1])
            )

        return [[tangent(*guide) for guide in (guides[:1] if shape.kind == "line" else guides)]]

    def staircase(self, gap: float, corners: list[float]) -> list[list[Sum]]:
        """At each corner, the lower score is below it or the higher one is more than the gap above it."""
        steps = []
        for before, after in pairwise(sorted(set(corners))):
            sums = [self.high.above(self.high.level_of(before + gap)), self.low.above(self.low.level_of(-after))]
            cancelling = (
                [] if any(one.curves for one in sums) else [added(self.problem.leaves, [(1, one) for one in sums])]
            )
            steps.append(cancelling + sums)
        return steps

"""The pairs of rows whose scores are at least some gap apart, approached from outside by linear sums.

Let a and b be the two rows' raw numbers. The problem is self-composed, so in a - b every tree that sends both rows to
one leaf adds 0. But the pairs with link(a) - link(b) >= gap are not a half-plane. So the solver is given an *outline*
that holds them all, and a candidate that falls short of the gap is cut off it.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from xlogic.arrays import Floats, Ints
from xlogic.claims.asking import Asking, Disjuncts
from xlogic.claims.extremes import level_of
from xlogic.model.scoring import FORMS, Scorer
from xlogic.problem.builder import class_lost
from xlogic.problem.leads import Lead
from xlogic.problem.problem import Sum
from xlogic.problem.sums import added, shifted
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest

Scores = tuple[float, ...]  # Of the lower row and of the higher one.
FAN = (0.0, 0.25, -0.25, 1.0, -1.0, 6.0, -6.0)  # Where the first tangents touch, in log odds. The search starts from 0.
FIRST_PATIENCE = 400  # So many misses take about as long as a small search. It doubles with each new tangent.


class Twins(Asking):
    """The two rows as one problem. Its first point is the lower row, and that point's twin the higher one."""

    def __init__(self, context: QueryContext, scorer: Scorer, features: Ints) -> None:
        problem, self.twin = class_lost(context.model, scorer.label, features)
        super().__init__(context, replace(problem, quanta=np.zeros(len(problem.quanta))))
        self.low = Lead(scorer, -1, [sums[0] for sums in problem.disjuncts])
        self.high = Lead(scorer, 1, problem.disjuncts[0][1 : scorer.classifier.rule.count])
        # One of these holds wherever the twin's score is the higher. Two copies of a network have no difference cut.
        self.cuts = [[sums[-1]] for sums in problem.disjuncts if sums[-1].implied] or [[self.mixed(1.0, 1.0)]]

    def pair(self, point: Floats) -> Floats:
        return np.array([nearest(self.context, row) for row in (point, self.twin.read(point))])

    def mixed(self, of_high: float, of_low: float) -> Sum:
        """of_high * a - of_low * b."""
        return added(self.problem.leaves, [(of_low, self.low.sums[0]), (of_high, self.high.sums[0])])


class Tangents:
    """Under a line, a logistic link or exp the pairs are a convex set, which is solved by cutting planes.

    A tangent keeps its direction as the gap widens. Then only its constant changes, and the search can go on.
    """

    def __init__(self, twins: Twins, scorer: Scorer, ends: Scores) -> None:
        assert scorer.shape
        self.twins, self.shape, self.form = twins, scorer.shape, FORMS[scorer.shape.kind]
        self.patience, self.directions = FIRST_PATIENCE, dict[tuple[float, float], Sum]()

    def start(self, gap: float, known: Scores) -> None:
        fan, room = np.array(FAN[: 1 if self.twins.is_continuous else None]), self.form.high - gap
        for height in (room * expit(fan) if room < np.inf else max(known[0], 1e-6 * gap) * np.exp(fan)).tolist():
            self._touch(gap, height)

    def exclude(self, gap: float, short: Scores) -> None:
        """Any tangent between the two nearest pairs along the axes will do."""
        self._touch(gap, float(np.clip([short[0], short[1] - gap], self.form.low, self.form.high - gap).mean()))
        self.patience *= 2

    def _touch(self, gap: float, height: float) -> None:
        form, room = self.form, 1e-6 * min(self.form.high - gap - self.form.low, gap)
        if room > 0:
            height = min(max(height, form.low + room), form.high - gap - room)
            of_high, of_low = form.steepness(height + gap), form.steepness(height)
            direction = of_high / max(of_high, of_low), of_low / max(of_high, of_low)
            self.directions.setdefault(direction, self.twins.mixed(*direction))

    def disjuncts(self, gap: float) -> Disjuncts:
        form, (_, slope, intercept, _) = self.form, self.shape

        def tangent(of_high: float, of_low: float) -> Sum:
            height = form.touching(of_high / of_low, gap)
            a, b = (form.inverse(np.array([height + gap, height])) - intercept) / slope
            return shifted(self.directions[of_high, of_low], of_low * b - of_high * a)

        return [[tangent(*direction) for direction in self.directions]] if gap < form.high - form.low else []


class Staircase:
    """Under any other link, a candidate that falls short cuts off a quadrant. Each step that is left is a disjunct."""

    patience = 0

    def __init__(self, twins: Twins, scorer: Scorer, ends: Scores) -> None:
        self.twins, self.ends, self.middles = twins, ends, list[float]()

    def start(self, gap: float, known: Scores) -> None:
        self.exclude(gap, known)

    def exclude(self, gap: float, short: Scores) -> None:
        self.middles.append(sum(short) / 2)

    def disjuncts(self, gap: float) -> Disjuncts:
        """At each corner, the lower score is below it or the higher one is more than the gap above it."""
        corners = sorted({self.ends[0], self.ends[1] - gap, *(middle - gap / 2 for middle in self.middles)})
        return [self._step(before + gap, after) for before, after in pairwise(corners)]

    def _step(self, least: float, most: float) -> list[Sum]:
        high, low = self.twins.high, self.twins.low
        sums = [high.above(level_of(high, least)), low.above(level_of(low, -most))]
        is_plain = not any(one.arguments for one in sums)
        return [added(self.twins.problem.leaves, [(1, one) for one in sums]), *sums] if is_plain else sums

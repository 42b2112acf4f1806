"""A score's raw number as an objective: how high, or how low, it can be."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from xlogic.arrays import Bools, Floats
from xlogic.binding.binding import Binding
from xlogic.binding.scoring import scorer_of
from xlogic.claims.asking import Asking, Judge
from xlogic.claims.climbing import climbed
from xlogic.claims.names import class_named
from xlogic.claims.whole import among, conjuncts, over
from xlogic.clock import Deadline
from xlogic.errors import QueryError
from xlogic.importers.thresholds import FAR, last_zero
from xlogic.model.curves import Curve, Polyline
from xlogic.model.scoring import Scorer
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import ALWAYS, OWN_ROUNDING, Problem, Sum
from xlogic.problem.sums import plain_bound, shifted
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.render.values import joined, shown
from xlogic.solvers.oracle import TooClose

# exp, up to just beyond 1. Chords between heights that are squares all stray from it by about the same, below 1e-5.
_HEIGHTS = (np.arange(1, 517) / 512) ** 2
EXP = Curve((Polyline(np.log(_HEIGHTS), _HEIGHTS, EXP_ERROR := 1e-5),))


def scoring(whole: QueryContext, binding: Binding, target: object, where: str | None) -> tuple[QueryContext, Scorer]:
    """The context of a model's score, among the rows that meet a condition."""
    labels, memo = whole.labels, binding.reference.memo
    if binding.source.spec.score and target is not None:
        raise QueryError(
            "this model has one score, which its threshold or bands cut into classes; leave out the target"
        )
    if not binding.source.spec.score and target is None and len(labels) != 2:
        raise QueryError(f"the model has a score for each class; give one as the target: {joined(map(shown, labels))}")
    label = None if binding.source.spec.score else 1 if target is None else class_named(whole, target)
    if (key := (scoring, label)) not in memo:
        scorer, model = scorer_of(binding, label), whole.model
        memo[key] = scorer, ModelOnDomain(scorer.classifier, model.layout, model.domain, model.row)
    scorer, model = memo[key]
    return among(over(whole, model), conjuncts(where)), scorer


class Lead:
    """One point's raw number times a `sign`, given the sums of a problem that are its leads over each rival."""

    def __init__(self, scorer: Scorer, sign: int, sums: Sequence[Sum]) -> None:
        self.scorer, self.sign, start = scorer, sign, scorer.classifier.start.astype(np.float64)
        # A sum that is never rounded has had its constant moved half way between two of its values.
        constants = sign * (start[scorer.label] - np.delete(start[: len(sums) + 1], scorer.label))
        self.sums = [one if one.margin else replace(one, constant=k) for one, k in zip(sums, constants, strict=True)]

    @property
    def margin(self) -> float:
        return max(total.margin for total in self.sums)

    def blur(self, problem: Problem) -> float:
        """How far apart two values must be for a solver to tell them apart, given the bounds on its curves."""
        curves = [(own, curve) for total in self.sums for own, curve in total.curves]
        steps = np.linspace(-8, 8, 33)
        errors = (
            (curve.bounds(steps + own.margin)[1] - curve.bounds(steps - own.margin)[0]).max() for own, curve in curves
        )
        scale = max(total.scale(problem.leaves) for total in self.sums)
        return float(sum(errors)) + 10 * OWN_ROUNDING * scale + 2 * EXP_ERROR * len(self.sums) * self.scorer.is_softmax

    def above(self, level: float) -> Sum:
        """The sum that holds where it exceeds a level. Under a softmax that is sign * (1 - sum(exp(-sign * lead)))."""
        if not self.scorer.is_softmax:
            return replace(shifted(self.sums[0], -level), strict=True)
        curves = tuple((shifted(total, -level), EXP.signed[-self.sign]) for total in self.sums)
        return replace(ALWAYS, constant=float(self.sign), curves=curves)

    def ceiling(self, problem: Problem, box: Bools) -> float:
        bounds = np.array([plain_bound(problem, total, box) for total in self.sums])
        return float(-self.sign * logsumexp(-self.sign * bounds))

    def level_of(self, score: float) -> float:
        """The highest level up to which the library's score, times the sign, is surely at most this."""

        def may_exceed(levels: Floats) -> Bools:
            return self.sign * self.scorer.bounds(self.sign * levels, 0.0)[self.sign > 0] > score

        return float(np.clip(last_zero(may_exceed, self.scorer.dtype), -FAR, FAR))


class Extreme(Asking):
    """The objective `sign * raw`. A witness is an array of one row."""

    def __init__(self, context: QueryContext, scorer: Scorer, sign: int) -> None:
        problem = (context.model.is_class if sign > 0 else context.model.not_class)(scorer.label)
        super().__init__(context, problem)
        self.lead = Lead(scorer, sign, [one for sums in problem.disjuncts for one in sums if not one.of_domain])
        self.scorer, self.sign, self.ceiling = scorer, sign, self.lead.ceiling(problem, self.box)
        self.doubt = 0.0 if scorer.classifier.repeatable else self.lead.margin

    def values(self, witnesses: Floats) -> Floats:
        return self.sign * self.scorer.raw(witnesses[:, 0])

    def value(self, witness: Floats) -> float:
        return float(self.values(witness[None])[0])

    @cached_property
    def blur(self) -> float:
        return self.lead.blur(self.problem)

    def step(self, witness: Floats) -> float:
        """Where the library's arithmetic is replayed, every row within rounding of the best one is tried."""
        return self.blur + 2 * self.doubt + 1e-12 * abs(self.value(witness))

    def improved(self, witness: Floats, deadline: Deadline) -> Floats:
        return climbed(self.context, witness, self.values, (), deadline)

    def exceeding(self, level: float, deadline: Deadline, known: Floats) -> Floats | None:
        least = self.value(known)
        return self._row(level, lambda row: self.value(row) > least, deadline)

    def breaking(self, limit: float, deadline: Deadline) -> Floats | None:
        """A row whose score, times the sign, exceeds a limit, or None if there is none. Raises Unsettled."""
        if (level := self.lead.level_of(limit)) >= self.ceiling:
            return None
        return self._row(level, lambda row: self.breaks(row, limit), deadline)

    def breaks(self, witness: Floats, limit: float) -> bool | None:
        low, high = sorted(
            self.sign * float(end) for end in self.scorer.bounds(self.scorer.raw(witness)[0], self.doubt)
        )
        return True if low > limit else False if high <= limit else None

    def _row(self, level: float, judge: Judge, deadline: Deadline) -> Floats | None:
        read = self.context.model.point.read
        found = self.witness([[self.lead.above(level)]], lambda point: judge(read(point)[None]), deadline)
        if found is not None and not judge(found := nearest(self.context, found)[None]):
            raise TooClose  # The solver is sure of the raw number, and the link's own rounding is what is in doubt.
        return found

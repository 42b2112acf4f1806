"""A score's raw number as sums of a problem."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from xlogic.arrays import Bools
from xlogic.model.curves import Curve, Polyline
from xlogic.model.scoring import Scorer
from xlogic.problem.problem import ALWAYS, OWN_ROUNDING, Problem, Sum
from xlogic.problem.sums import plain_bound, shifted

# exp, up to just beyond 1. Chords between heights that are squares all stray from it by about the same, below 1e-5.
_HEIGHTS = (np.arange(1, 517) / 512) ** 2
EXP = Curve((Polyline(np.log(_HEIGHTS), _HEIGHTS, EXP_ERROR := 1e-5),))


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

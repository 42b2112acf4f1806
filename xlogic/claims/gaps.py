"""The gap between the scores of two rows that differ only in some features, as an objective."""

from functools import cached_property
from itertools import product

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.claims.asking import Disjuncts, Judge
from xlogic.claims.climbing import climbed, options_of
from xlogic.claims.extremes import Extreme
from xlogic.claims.outlines import Scores, Staircase, Tangents, Twins
from xlogic.clock import Deadline
from xlogic.model.scoring import Scorer
from xlogic.problem.cost import PRECISION
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.solvers.oracle import TooClose

COARSEST = 1e-3  # However a model rounds, a gap is not called proved from further off than a few such shares of it.
NARROWEST = 1e-15  # A gap below this is lost in the rounding of a probability, so no tangent can be drawn for it.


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
        self._outline: Tangents | Staircase | None = None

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

        def is_better(pair: Floats) -> bool | None:
            """One that is no better may still exceed the level in the library's own arithmetic."""
            return self.value(pair) > least or self.breaks(pair, level)

        return self._pair(level, known, is_better, deadline)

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
    def twins(self) -> Twins:
        return Twins(self.context, self.scorer, self.features)

    def outline(self, level: float, known: Floats) -> Disjuncts:
        """Disjuncts that hold every pair whose gap exceeds a level."""
        if level <= self._error + NARROWEST:
            return self.twins.cuts
        if self._outline is None:
            kind = Staircase if self.scorer.is_softmax or not self.scorer.shape else Tangents
            self._outline = kind(self.twins, self.scorer, self._ends)
            self._outline.start(level - self._error, tuple(self.scorer.scores(known).tolist()))
        return self._outline.disjuncts(level - self._error)

    def _pair(self, level: float, known: Floats, judge: Judge, deadline: Deadline) -> Floats | None:
        deadline.check()
        twins, met, outline, misses = self.twins, set[Scores](), self.outline(level, known), 0

        def is_news(point: Floats) -> bool | None:
            """To reject a pair is to reject its cells, which may hold other values. So the outline is refined first."""
            pair = twins.pair(point)
            return (self.is_continuous and self._bounds(pair, self._margin)[1] < level - 2 * self._error) or judge(pair)

        while (found := twins.witness(outline, is_news, deadline)) is not None:
            if verdict := judge(pair := twins.pair(found)):
                return pair
            scores = tuple(self.scorer.scores(pair).tolist())
            if verdict is None or (scores in met and not twins.resumes):
                raise TooClose
            # A better outline means a new search, so a search that can go on puts up with some misses first.
            if self._outline and (not twins.resumes or (misses := misses + 1) > self._outline.patience):
                self._outline.exclude(level - self._error, scores)
                if judge(pair := self.improved(pair, deadline)) and self.value(pair) > level:
                    return pair
                outline, misses = self.outline(level, known), 0
            met.add(scores)
        return None

"""A score's raw number as an objective: how high, or how low, it can be."""

from functools import cached_property

import numpy as np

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
from xlogic.model.scoring import Scorer
from xlogic.problem.leads import Lead
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.render.values import joined, shown
from xlogic.solvers.oracle import TooClose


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


def level_of(lead: Lead, score: float) -> float:
    """The highest level of a lead up to which the library's score, times the lead's sign, is surely at most this."""

    def may_exceed(levels: Floats) -> Bools:
        return lead.sign * lead.scorer.bounds(lead.sign * levels, 0.0)[lead.sign > 0] > score

    return float(np.clip(last_zero(may_exceed, lead.scorer.dtype), -FAR, FAR))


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
        if (level := level_of(self.lead, limit)) >= self.ceiling:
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

"""Putting an answer about the surrogate to the opaque model: its witnesses by replay, the rest by perturbation."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta

from xlogic.arrays import Array, Bools, Floats, same
from xlogic.claims.rows import fitting, in_domain
from xlogic.claims.whole import among, conjuncts
from xlogic.errors import DataError
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import QueryContext
from xlogic.queries.moves import ranks_of
from xlogic.results.base import Answer, Changed
from xlogic.results.condition import Condition
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.properties import Fairness, Implication, Monotonicity
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility
from xlogic.results.surrogate_check import Alternative, Perturbation, SurrogateCheck
from xlogic.results.verdicts import DecisionFairness, Judgement, Recourse, Sufficiency
from xlogic.rules.ruleset import RuleSet
from xlogic.surrogate.alternative import alternative
from xlogic.surrogate.opaque import Opaque

SPARE = 4  # Rows drawn for each that is wanted, since constraints rule some out.


@dataclass(frozen=True)
class Trier:
    opaque: Opaque
    samples: int
    confidence: float
    context: QueryContext
    held_out: Floats  # Tests are made from these rows, since the surrogate has not seen them.

    def tried(self, answer: Any) -> Any:
        """An answer, and those inside it, with a trial each and never `proved`. Anything else is left as it is."""
        if type(answer) is tuple:
            return tuple(map(self.tried, answer))
        if not isinstance(answer, Answer) or answer.surrogate or not answer.subject.stand_in:
            return answer
        parts = {
            f.name: self.tried(part) for f in fields(answer) if isinstance(part := getattr(answer, f.name), Answer)
        }
        replayed = {name: self._replays(points) for name, points in _witnesses(answer).items()}
        holds = getattr(answer, "holds", None)
        trial = SurrogateCheck(answer.subject.stand_in, answer.proved, holds, replayed, self._perturbation(answer))
        if isinstance(answer, Counterfactual) and trial.confirmed is False:
            trial = replace(trial, alternative=self._alternative(answer))
        if isinstance(answer, Judgement) and trial.confirmed is False:
            parts["holds"] = None
        return replace(answer, proved=False, surrogate=trial, **parts)

    def _classes(self, points: Floats) -> Array:
        return self.opaque.predict(self.context.subject.frame(*points)) if len(points) else np.zeros(0)

    def _replays(self, points: Sequence[Floats]) -> bool:
        own = [self.context.reference.labels[self.context.class_of(point)] for point in points]
        try:
            return bool(self.opaque.predict(self.context.subject.frame(*points)).tolist() == own)
        except DataError:  # The surrogate takes rows that the opaque model does not.
            return False

    def _alternative(self, found: Counterfactual) -> Alternative | None:
        subject, request = self.context.subject, found.request
        if request is None or found.point is None:
            return None

        def flips(rows: Floats) -> Bools:
            classes = self._classes(rows)
            return classes != subject.prediction if request.target is None else classes == request.target

        with suppress(DataError):
            point = alternative(self.context, request, found.point, flips)
            return None if point is None else Alternative(subject.frame(point), subject.changes(point))
        return None

    def _perturbation(self, answer: Answer) -> Perturbation | None:
        context, groups = self.context, self.context.level.names
        match answer:
            case Abductive(features=tuple()):
                return self._sufficient(answer.conditions)
            case Sufficiency(sufficient=True):
                return self._sufficient(self._fixing(answer.features))
            case DecisionFairness(holds=True):
                return self._sufficient(self._fixing(set(groups) - set(answer.protected)))
            case Implication(holds=True):
                return self._always(
                    answer.obligations[0].model, self._draws(answer.obligations[0].model), answer.target
                )
            case Fairness(holds=True):
                first, second = self._pairs(answer.obligations[0].model, list(answer.obligations[0].features))
                return self._tally(self._classes(first) != self._classes(second), first, second)
            case Monotonicity(holds=True):
                return self._monotone(answer, among(context, conjuncts(answer.where)).model)
            case RuleSet():
                rows = self._draws(answer.model)
                said = answer.predict(context.subject.frame(*rows)) if len(rows) else np.zeros(0)
                fired = np.flatnonzero(pd.notna(said))[: self.samples]
                return self._tally(self._classes(rows[fired]) != said[fired], rows[fired])
        return None

    def _fixing(self, groups: Iterable[str]) -> list[Condition]:
        subject, held = self.context.subject, self.context.held(self.context.level.groups(groups, "features"))
        return [Condition.exactly(subject.layout.names[v], subject.value(v)) for v in held]

    def _draws(self, model: ModelOnDomain | None = None) -> Floats:
        """Different rows, in a random order that is always the same."""
        rows = self.held_out[in_domain(model, self.held_out)] if model else self.held_out
        return rows[np.random.default_rng(0).choice(len(rows), min(len(rows), SPARE * self.samples), replace=False)]

    def _sufficient(self, conditions: Iterable[Condition]) -> Perturbation:
        """In each row, a value that breaks a condition gives way to the explained row's."""
        subject, rows = self.context.subject, self._draws()
        for condition in conditions:
            feature = subject.layout.features[v := subject.layout.index[condition.feature]]
            values, places = np.unique(rows[:, v], return_inverse=True)
            is_met = np.array([condition.holds(feature.decode(value)) for value in values], bool)[places]
            rows[~is_met, v] = subject.row.values[v]
        return self._always(self.context.model, rows, subject.prediction)

    def _always(self, model: ModelOnDomain, rows: Floats, label: Any) -> Perturbation:
        rows = rows[in_domain(model, rows)][: self.samples]
        return self._tally(self._classes(rows) != label, rows)

    def _pairs(self, model: ModelOnDomain, features: list[int]) -> tuple[Floats, Floats]:
        """Rows, and the same with some features taken from others."""
        first, donors = self._draws(model), self.context.reference.rows
        donors = donors[fitting(model.space, donors)[:, features].all(axis=1)]
        second = first.copy()
        second[:, features] = donors[np.random.default_rng(1).choice(len(donors), len(first))][:, features]
        usable = np.flatnonzero(in_domain(model, second) & ~same(first, second).all(axis=1))[: self.samples]
        return first[usable], second[usable]

    def _monotone(self, claim: Monotonicity, model: ModelOnDomain) -> Perturbation:
        v = model.layout.index[claim.feature]
        pairs = np.array(self._pairs(model, [v]))
        pairs = pairs[:, ~np.isnan(pairs[:, :, v]).any(axis=0)]
        ranks = pairs[:, :, v] if model.space.ordered[v] else ranks_of(self.context, v)[pairs[:, :, v].astype(int)]
        rise = (ranks[1] - ranks[0]) * (1 if claim.direction == "up" else -1)
        first, second = np.where((rise > 0)[:, None], pairs, pairs[::-1])[:, abs(rise) > 0]
        is_lost = (self._classes(first) == claim.target) & (self._classes(second) != claim.target)
        return self._tally(is_lost, first, second)

    def _tally(self, failed: Bools, *rows: Floats) -> Perturbation:
        """The bound is Clopper and Pearson's, one-sided."""
        count, failures = len(failed), int(failed.sum())
        upper = 1.0 if failures == count else float(beta.ppf(self.confidence, failures + 1, count - failures))
        example = self.context.subject.frame(*(some[failed.argmax()] for some in rows)) if failures else None
        return Perturbation(count, failures, upper, self.confidence, example)


def _witnesses(answer: Answer) -> dict[str, Sequence[Floats]]:
    match answer:
        case Changed(point=np.ndarray() as point):
            return {"the changed row": [point]}
        case Responsibility():
            return {name: [kept, flipped] for name, kept, flipped in answer.witnessed()}
        case Recourse(feasible=True):
            layout, proposed = answer.subject.layout, answer.subject.row.values.copy()
            for name, value in answer.changes.items():
                proposed[layout.index[name]] = layout.features[layout.index[name]].encode(value)
            cheaper = {"the cheaper row": answer.points} if answer.flips and answer.points else {}
            return {"the proposed row": [proposed], **cheaper}
        case Judgement(points=(_, *_)) if not isinstance(answer, Recourse):
            return {"the counterexample": answer.points}
    return {}

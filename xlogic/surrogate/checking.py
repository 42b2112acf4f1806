"""Putting an answer's obligations to the opaque model: its witnesses by replay, and the rest by perturbation."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import beta

from xlogic.arrays import Array, Bools, Floats, same
from xlogic.claims.rows import fitting, in_domain
from xlogic.errors import DataError
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import QueryContext
from xlogic.queries.moves import ranks_of
from xlogic.results import Answer, Condition, SurrogateCheck
from xlogic.results.obligations import BoxImpliesClass, Independent, IsAxp, IsMonotone, IsNearest, Replayed, RulesHold
from xlogic.results.surrogate_check import Alternative, Perturbation
from xlogic.rules.rule import first_fired, passing
from xlogic.surrogate.alternative import alternative
from xlogic.surrogate.opaque import Opaque

SPARE = 4  # So many rows are drawn for each that is wanted, since constraints rule some out.


@dataclass(frozen=True)
class OpaqueTester:
    """Tests the answers about one row of a surrogate, or about all of it, on the opaque model."""

    opaque: Opaque
    samples: int
    confidence: float
    context: QueryContext
    held_out: Floats  # Tests are made from these rows, since the surrogate has not seen them.

    def checked(self, answer: Any) -> Any:
        """An answer, and those inside it, each with its check and never `proved`. Anything else is left as it is."""
        if type(answer) is tuple:
            return tuple(map(self.checked, answer))
        if not isinstance(answer, Answer) or answer.surrogate or not (stand_in := answer.subject.stand_in):
            return answer
        inner = {name: part for name, part in vars(answer).items() if isinstance(part, Answer) or type(part) is tuple}
        fields = {name: self.checked(part) for name, part in inner.items()}
        obligations, holds = answer.obligations, getattr(answer, "holds", None)
        replayed = {one.name: self._replays(one.points) for one in obligations if isinstance(one, Replayed)}
        perturbation = next(filter(None, map(self._perturbation, obligations)), None)
        check = SurrogateCheck(stand_in.opaque, stand_in.fidelity, answer.proved, holds, replayed, perturbation)
        if check.confirmed is False and holds is not None:
            fields["holds"] = None
        if check.confirmed is False and isinstance(obligations[0], IsNearest) and not obligations[0].avoided:
            check = replace(check, alternative=self._alternative(obligations[0]))
        return replace(answer, proved=False, surrogate=check, **fields)

    def _classes(self, points: Sequence[Floats] | Floats) -> Array:
        return self.opaque.predict(self.context.subject.frame(*points)) if len(points) else np.zeros(0)

    def _replays(self, points: Sequence[Floats]) -> bool:
        own = [self.context.labels[self.context.class_of(point)] for point in points]
        try:
            return bool(self._classes(points).tolist() == own)
        except DataError:  # The surrogate takes rows that the opaque model does not.
            return False

    def _alternative(self, nearest: IsNearest) -> Alternative | None:
        subject, request, start, *_ = nearest

        def flips(rows: Floats) -> Bools:
            classes = self._classes(rows)
            return classes != subject.prediction if request.target is None else classes == request.target

        with suppress(DataError):
            if start is not None and (point := alternative(self.context, request, start, flips)) is not None:
                return Alternative(subject.frame(point), subject.changes(point))
        return None

    def _perturbation(self, obligation: Any) -> Perturbation | None:
        """The test of an obligation, if it is about all the rows of some set."""
        match obligation:
            case IsAxp(conditions=given) | BoxImpliesClass(counterexample=None, conditions=tuple(given)):
                return self._always(self.context.model, self._meeting(given), self.context.label)
            case BoxImpliesClass(model, _, label, None):
                return self._always(model, self._draws(model), label)
            case Independent(model, features, ()):
                first, second = self._pairs(model, list(features))
                return self._tally(self._classes(first) != self._classes(second), first, second)
            case IsMonotone(pair=()):
                return self._monotone(obligation)
            case RulesHold(model, rules):
                places = first_fired(rules, model, rows := self._draws(model))
                fired = np.flatnonzero(places >= 0)[: self.samples]
                said = np.array([rule.prediction for rule in rules], object)[places[fired]]
                return self._tally(self._classes(rows[fired]) != said, rows[fired])
        return None

    def _draws(self, model: ModelOnDomain | None = None) -> Floats:
        """Different rows, in a random order that is always the same."""
        rows = self.held_out[in_domain(model, self.held_out)] if model else self.held_out
        return rows[np.random.default_rng(0).choice(len(rows), min(len(rows), SPARE * self.samples), replace=False)]

    def _meeting(self, conditions: Iterable[Condition]) -> Floats:
        """Rows in which each value that breaks a condition has given way to the explained row's."""
        layout, rows = self.context.layout, self._draws()
        for condition in conditions:
            feature = layout.features[v := layout.index[condition.feature]]
            rows[~passing(condition, feature, rows[:, v]), v] = self.context.row[v]
        return rows

    def _always(self, model: ModelOnDomain, rows: Floats, label: int) -> Perturbation:
        rows = rows[in_domain(model, rows)][: self.samples]
        return self._tally(self._classes(rows) != self.context.labels[label], rows)

    def _pairs(self, model: ModelOnDomain, features: list[int]) -> tuple[Floats, Floats]:
        """Rows, and the same with some features taken from others."""
        first, donors = self._draws(model), self.context.reference.rows
        donors = donors[fitting(model.space, donors)[:, features].all(axis=1)]
        second = first.copy()
        second[:, features] = donors[np.random.default_rng(1).choice(len(donors), len(first))][:, features]
        usable = np.flatnonzero(in_domain(model, second) & ~same(first, second).all(axis=1))[: self.samples]
        return first[usable], second[usable]

    def _monotone(self, claim: IsMonotone) -> Perturbation:
        model, v, sign, label, *_ = claim
        pairs, target = np.array(self._pairs(model, [v])), self.context.labels[label]
        pairs = pairs[:, ~np.isnan(pairs[:, :, v]).any(axis=0)]
        ranks = pairs[:, :, v] if model.space.ordered[v] else ranks_of(self.context, v)[pairs[:, :, v].astype(int)]
        rise = (ranks[1] - ranks[0]) * sign
        first, second = np.where((rise > 0)[:, None], pairs, pairs[::-1])[:, abs(rise) > 0]
        return self._tally((self._classes(first) == target) & (self._classes(second) != target), first, second)

    def _tally(self, failed: Bools, *rows: Floats) -> Perturbation:
        """The bound is Clopper and Pearson's, one-sided."""
        count, failures = len(failed), int(failed.sum())
        upper = 1.0 if failures == count else float(beta.ppf(self.confidence, failures + 1, count - failures))
        example = self.context.subject.frame(*(some[failed.argmax()] for some in rows)) if failures else None
        return Perturbation(count, failures, upper, self.confidence, example)

"""How high and how low a score can be, and how far some features can move it. Each is also a claim with a limit."""

from collections.abc import Callable, Iterable
from functools import partial
from math import isfinite
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from xlogic.algorithms.maximising import maximum
from xlogic.arrays import Floats, Ints
from xlogic.binding.binding import Binding
from xlogic.claims.extremes import Extreme, scoring
from xlogic.claims.fairness import blocking_constraints
from xlogic.claims.gaps import Gap
from xlogic.claims.names import names_of, protected_features
from xlogic.claims.origins import Points, most_telling
from xlogic.claims.rows import lifelike, lifelike_pair
from xlogic.claims.undecided import first_found, why_undecided
from xlogic.claims.verdict import Finding
from xlogic.claims.whole import witness
from xlogic.clock import Deadline, OutOfTime, Unsettled
from xlogic.errors import QueryError
from xlogic.model.scoring import Scorer
from xlogic.queries.context import QueryContext, place_of
from xlogic.queries.domain_rows import in_domain
from xlogic.queries.readable import nearest, readable
from xlogic.results import ScoreClaim, ScoreRange, Sensitivity, SensitivityClaim
from xlogic.results.obligations import GapAtMost, ScoreWithin

Verdict = TypeVar("Verdict")
FEW_ROWS, MANY_ROWS = 256, 50_000  # Of the data, so many are tried to start a search from, and to refute a claim.
NO_ROW = "no row of the domain meets the condition, so there is no score to bound; check where"


def score_range(
    whole: QueryContext, deadline: Deadline, binding: Binding, where: str | None, target: Any
) -> ScoreRange:
    context, scorer = scoring(whole, binding, target, where)
    rows = _required(context, deadline)
    (low, lowest, is_least), (high, highest, is_greatest) = (
        _end(Extreme(context, scorer, sign), rows, deadline.turn(waiting, 1.3)) for sign, waiting in ((-1, 2), (1, 1))
    )
    points, proved = (*lowest, *highest), is_least and is_greatest
    basis = (ScoreWithin(context.model, scorer, (low, high), points),)
    return partial(ScoreRange, *context.answered(proved))(*_about(scorer, where, points), basis, points, low, high)


def _end(objective: Extreme, rows: Floats, deadline: Deadline) -> tuple[float, Points, bool]:
    """One end of a range, the nearest row to it if there are `rows` to start from, and whether that reaches it."""
    scorer, sign, upper, points = objective.scorer, objective.sign, objective.ceiling, tuple[Floats, ...]()
    if len(rows):
        best, upper, proved = maximum(objective, _best(objective, rows[:, None]), deadline)
        least = objective.value(best)
        points = (readable(objective.context, best[0], lambda row: objective.value(row[None]) >= least),)
        if proved:
            return float(scorer.scores(points[0][None])[0]), points, True
    return float(scorer.bounds(np.array(sign * upper), 0.0)[sign > 0]), points, False


def score_claim(
    whole: QueryContext, deadline: Deadline, binding: Binding, least: Any, most: Any, where: str | None, target: Any
) -> ScoreClaim:
    context, scorer = scoring(whole, binding, target, where)
    least, most = _limit(least, "at_least", scorer), _limit(most, "at_most", scorer)
    if least is None and most is None:
        raise QueryError("the claim has no limit; give at_least, at_most or both")
    if least is not None and most is not None and least > most:
        raise QueryError(f"at_least is {least:g}, which is above at_most, {most:g}; swap them")
    limits = {sign: sign * limit for sign, limit in zip((-1, 1), (least, most), strict=True) if limit is not None}

    def refuting(within: QueryContext, turn: Deadline) -> Points:
        rows = _starts(within, MANY_ROWS, turn)[:, None]
        objectives = [(Extreme(within, scorer, sign), limit) for sign, limit in limits.items()] if len(rows) else []
        real = (row for objective, limit in objectives if objective.breaks(row := _best(objective, rows), limit))
        return tuple(next(real, ())) or first_found([partial(_beyond, *one) for one in objectives], turn)

    def basis(points: Points) -> tuple[ScoreWithin]:
        ends = -limits.get(-1, np.inf), limits.get(1, np.inf)
        return (ScoreWithin(context.model, scorer, ends, points, refuted=bool(points)),)

    return _judged(ScoreClaim, context, scorer, where, deadline, refuting, basis)(at_least=least, at_most=most)


def _beyond(objective: Extreme, limit: float, deadline: Deadline) -> Points:
    if (row := objective.breaking(limit, deadline)) is None:
        return ()
    return (lifelike(objective.context, row[0], lambda one: objective.breaks(one[None], limit)),)


def sensitivity(
    whole: QueryContext, deadline: Deadline, binding: Binding, given: Iterable[str], where: str | None, target: Any
) -> Sensitivity:
    features, (context, scorer) = _features(whole, given), scoring(whole, binding, target, where)
    rows, gap, pair = _required(context, deadline), Gap(context, scorer, features), tuple[Floats, ...]()
    blocked, upper, proved = _blocked_by(whole, context, features, deadline.share(0.1)), gap.ceiling, False
    if len(rows):
        best, upper, proved = maximum(gap, _best(gap, _pairs(context, scorer, rows, features)), deadline)
        widest = gap.value(best)
        pair = lifelike_pair(context, best[0], best[1], features, lambda *two: gap.value(np.array(two)) >= widest)
    reached = gap.value(np.array(pair)) if pair else 0.0
    basis = (GapAtMost(context.model, scorer, tuple(features.tolist()), upper := max(upper, reached), pair),)
    answered, names = context.answered(proved and blocked is not None), _names(context, features)
    return partial(Sensitivity, *answered)(
        *_about(scorer, where, pair), basis, pair, names, reached, upper, blocked or ()
    )


def sensitivity_claim(
    whole: QueryContext,
    deadline: Deadline,
    binding: Binding,
    given: Iterable[str],
    most: Any,
    where: str | None,
    target: Any,
) -> SensitivityClaim:
    """As with fairness, a proof that rests on changes being forbidden is not reported as holding."""
    features, (context, scorer) = _features(whole, given), scoring(whole, binding, target, where)
    if (limit := _limit(most, "at_most", scorer)) is None or limit < 0:
        raise QueryError(f"at_most is {most!r}; give the widest gap that is allowed, which is at least 0")
    blocked = _blocked_by(whole, context, features, deadline.share(0.1))

    def refuting(within: QueryContext, turn: Deadline) -> Points:
        if not len(rows := _starts(within, MANY_ROWS // 10, turn)):
            return ()
        gap = Gap(within, scorer, features)
        if gap.breaks(pair := _best(gap, _pairs(within, scorer, rows, features)), limit):
            return tuple(pair) if (rows == pair[0]).all(axis=1).any() else tuple(pair[::-1])
        if not gap.breaks(pair := gap.improved(pair, turn.share(0.3)), limit):
            if (found := gap.breaking(limit, turn, pair)) is None:
                return ()
            pair = found
        return lifelike_pair(within, pair[0], pair[1], features, lambda *two: gap.breaks(np.array(two), limit))

    def basis(pair: Points) -> tuple[GapAtMost] | None:
        if not pair and blocked is None:
            raise OutOfTime
        own = GapAtMost(context.model, scorer, tuple(features.tolist()), limit, pair, refuted=bool(pair))
        return None if blocked and not pair else (own,)

    verdict = _judged(SensitivityClaim, context, scorer, where, deadline, refuting, basis)
    return verdict(features=_names(context, features), at_most=limit, blocked_by=blocked or ())


def _judged(
    kind: Callable[..., Verdict],
    context: QueryContext,
    scorer: Scorer,
    where: str | None,
    deadline: Deadline,
    refuting: Callable[[QueryContext, Deadline], Points],
    basis: Callable[[Points], tuple[Any, ...] | None],
) -> Callable[..., Verdict]:
    """A verdict on a claim about a score, which lacks only the fields of its own kind."""
    finding, vacuous, why = Finding(), False, None
    try:
        if not (vacuous := not len(_starts(context, FEW_ROWS, deadline))):
            points, origin = most_telling(context, refuting(context, deadline), deadline, refuting)
            finding = Finding(not points, own, points, origin) if (own := basis(points)) else finding
    except Unsettled as stop:
        why = why_undecided(stop, context, deadline)
    return partial(kind, *finding.about(context), (), vacuous, *_about(scorer, where, finding.points), why=why)


def _about(scorer: Scorer, where: str | None, rows: Points) -> tuple[str, Any, str | None, tuple[float, ...]]:
    return scorer.measure, scorer.target, where, tuple(scorer.scores(np.array(rows)).tolist()) if rows else ()


def _limit(given: Any, argument: str, scorer: Scorer) -> float | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, Real) or not isfinite(given):
        raise QueryError(f"{argument} is {given!r}; it must be a finite number")
    if scorer.measure == "probability" and not 0 <= float(given) <= 1:
        raise QueryError(f"{argument} is {given:g}, but the score is a probability; give 3 points as 0.03")
    return float(given)


def _features(whole: QueryContext, given: Iterable[str]) -> Ints:
    if not (names := names_of(given, "features")):
        raise QueryError("no feature is named; give those whose change is to be measured")
    levels = whole.subject.level, "feature", "attribute", "entity"
    known = [name for level in levels for name in whole.subject.mapping.groups(level)]
    return protected_features(whole, [known[place_of(name, known, "features")] for name in names])


def _names(context: QueryContext, features: Ints) -> tuple[str, ...]:
    return tuple(context.layout.names[v] for v in features)


def _blocked_by(
    whole: QueryContext, context: QueryContext, features: Ints, deadline: Deadline
) -> tuple[str, ...] | None:
    """None if there was no time to tell."""
    try:
        return tuple(
            one.label for one in blocking_constraints(context, features, len(whole.model.domain.constraints), deadline)
        )
    except Unsettled:
        return None


def _starts(context: QueryContext, most: int, deadline: Deadline) -> Floats:
    """Some of the data's rows that lie in the domain, or else a solver's. None exists if it is empty."""
    data = context.reference.rows
    for rows in data[:: 1 + len(data) // most], data:
        if len(rows := rows[in_domain(context.model, rows)]):
            return rows[:most]
    found = witness(context, context.model.any_class(), deadline)
    return data[:0] if found is None else nearest(context, found)[None]


def _required(context: QueryContext, deadline: Deadline) -> Floats:
    """The same for a question that has no answer without a row. Then it is empty only if time ran out."""
    try:
        if not len(rows := _starts(context, FEW_ROWS, deadline)):
            raise QueryError(NO_ROW)
    except Unsettled:
        return context.reference.rows[:0]
    return rows


def _best(objective: Extreme | Gap, witnesses: Floats) -> Floats:
    return witnesses[objective.values(witnesses).argmax()]


def _pairs(context: QueryContext, scorer: Scorer, rows: Floats, features: Ints) -> Floats:
    """Each row with the same row under another's values of the features, the lower score first."""
    others = rows.copy()
    others[:, features] = rows[np.random.default_rng(0).permutation(len(rows))][:, features]
    pairs = np.stack([rows, np.where(in_domain(context.model, others)[:, None], others, rows)], axis=1)
    falls = scorer.raw(pairs[:, 0]) > scorer.raw(pairs[:, 1])
    return np.where(falls[:, None, None], pairs[:, ::-1], pairs)

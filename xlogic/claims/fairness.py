"""Fairness as no direct dependence: no two points that differ only in protected features get different classes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.claims.affected import Affected
from xlogic.claims.names import protected_features
from xlogic.claims.rows import lifelike, lifelike_pair
from xlogic.claims.whole import among, conjuncts, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import Constraint, names_in
from xlogic.model.classifier import UNSURE
from xlogic.model.rules import outside
from xlogic.model.twins import twin_domain, twin_problem
from xlogic.queries.case import Case
from xlogic.results.grounds import Ignores
from xlogic.results.properties import Fairness

NO_CELLS = np.zeros(0, np.int64)


def fairness(whole: Case, deadline: Deadline, protected: Iterable[str] | None, where: str | None) -> Fairness:
    """A proof that rests on changes being forbidden, or on there being none, is not reported as holding."""
    features, case = protected_features(whole, protected), among(whole, conjuncts(where))
    scope, affected = case.scope, Affected(case, features)
    names = tuple(scope.layout.names[v] for v in features)
    # A pair from the data is the most telling one, but most of the time is kept for the proof.
    affected.try_each_value(deadline.share(0.3))
    pair, has_no_pair = None, False
    with suppress(Unsettled):
        pair = _pair_in_data(affected) or _any_pair(case, features, deadline.share(0.9))
        has_no_pair = pair is None
    blocking, vacuous, is_fair = [], False, False
    with suppress(Unsettled):
        blocking = list(_blocking(case, features, len(whole.scope.domain.constraints), deadline))
        vacuous = has_no_pair and not any(_can_differ(case, features, v, deadline) for v in features)
        is_fair = has_no_pair and not blocking and not vacuous
    affected.cleared |= has_no_pair
    last = deadline.share(0.9)  # Listing the rows that are found takes time too.
    affected.try_each_value(last)
    affected.search_the_rest(last)
    pair = _pair_in_data(affected) or pair

    holds = False if pair else True if is_fair else None
    return Fairness(
        *case.answered(holds is not None and affected.is_complete),
        holds=holds,
        grounds=() if holds is None else (Ignores(scope, scope.space.open, tuple(features.tolist()), pair),),
        points=pair or (),
        predictions=tuple(case.reference.labels[case.class_of(point)] for point in pair or ()),
        protected=names,
        where=where,
        affected=affected.found,
        all_affected=affected.is_complete,
        blocked_by=tuple(constraint.label for constraint in blocking),
        stand_ins=_stand_ins(names, blocking),
        vacuous=vacuous,
    )


def _stand_ins(protected: tuple[str, ...], blocking: list[Constraint]) -> dict[str, tuple[str, ...]]:
    """For each protected feature in a blocking constraint, the unprotected features in those constraints."""
    tied = [names_in(constraint.condition) for constraint in blocking]
    return {
        name: tuple(sorted(set().union(*own) - set(protected)))
        for name in protected
        if (own := [some for some in tied if name in some])
    }


def _disagree(case: Case, first: Floats, second: Floats) -> bool:
    return len({case.class_of(first), case.class_of(second)} - {UNSURE}) == 2


def _pair_in_data(affected: Affected) -> tuple[Floats, Floats] | None:
    case = affected.case
    for row, partner in affected.pairs():
        if _disagree(case, row, partner):
            return row, lifelike(case, partner, partial(_disagree, case, row), like=row)
    return None


def _any_pair(case: Case, features: Ints, deadline: Deadline) -> tuple[Floats, Floats] | None:
    """Of two different classes, one is not the last, so the last need not be asked about."""
    settled = True
    for label in range(len(case.reference.labels) - 1):
        if not case.scope.leaving(label).reads[features].any():
            continue
        problem, twin = twin_problem(case.scope, label, features, NO_CELLS)
        try:
            found = witness(case, problem, deadline)
        except Unsettled:
            settled = False
            continue
        if found is not None and _disagree(case, found[twin.variables], found):
            return lifelike_pair(case, found[twin.variables], found, features, partial(_disagree, case))
        settled &= found is None
    if not settled:
        raise Unsettled
    return None


def _blocking(case: Case, features: Ints, declared: int, deadline: Deadline) -> Iterator[Constraint]:
    """Those of the first `declared` constraints that a change of the features alone can break.

    One that speaks only of them does not count: it just says which values they can take.
    """
    scope = case.scope
    own = {scope.layout.names[v] for v in features}
    rules = list(zip(scope.domain.constraints, scope.trees_of_rules, strict=True))
    inner = [boxes for constraint, boxes in rules if names_in(constraint.condition) <= own]
    both, twin = twin_domain(scope, features, NO_CELLS)
    from_obedient = replace(both, rules=twin.of_leaves(scope.rules, both.space)[0])
    for constraint, boxes in rules[:declared]:
        names = names_in(constraint.condition)
        breaking = from_obedient.obeying(*inner, *map(outside, boxes)) if names & own and names - own else None
        if breaking and witness(case, breaking, deadline) is not None:
            yield constraint


def _can_differ(case: Case, features: Ints, v: int, deadline: Deadline) -> bool:
    if case.scope.layout.features[v].unread:  # It can in any row, though its values are not kept.
        return witness(case, case.scope.anything(), deadline) is not None
    problem, twin = twin_domain(case.scope, features, NO_CELLS)
    space, cells = case.scope.space, case.scope.space.grid.cells(v)
    is_wide = space.low[cells] < space.high[cells]
    apart = [{v: cell, int(twin.variables[v]): ~cell | is_wide} for cell in np.eye(len(is_wide), dtype=bool)]
    return witness(case, problem.obeying(apart), deadline) is not None

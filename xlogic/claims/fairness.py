"""Fairness as no direct dependence: no two points that differ only in protected features get different classes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.claims.affected import Affected
from xlogic.claims.group_rates import rates_beside
from xlogic.claims.names import absent_columns, names_of, protected_features
from xlogic.claims.origins import most_telling
from xlogic.claims.population import Population
from xlogic.claims.rows import lifelike, lifelike_pair
from xlogic.claims.verdict import Finding
from xlogic.claims.whole import among, conjuncts, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import Constraint, names_in
from xlogic.model.decision import UNSURE
from xlogic.model.features import Layout
from xlogic.model.leaves import NO_LEAVES
from xlogic.problem.boxes import outside
from xlogic.problem.builder import ProblemBuilder, class_lost
from xlogic.queries.context import QueryContext
from xlogic.results import Fairness
from xlogic.results.obligations import Independent


def fairness(
    whole: QueryContext, deadline: Deadline, population: Population, protected: Iterable[str] | None, where: str | None
) -> Fairness:
    """The verdict, with the groups' rates beside it, since a model that ignores a column may still follow it."""
    protected = None if protected is None else names_of(protected, "protected")
    features, context = protected_features(whole, protected), among(whole, conjuncts(where))
    groups, absent = (
        rates_beside(whole, deadline.share(0.2), population, protected, where),
        absent_columns(whole, protected),
    )
    verdict = _dependence(whole, context, deadline, features, where) if len(features) else _unseen(context, where)
    return replace(verdict, protected=(*verdict.protected, *absent), absent=absent, groups=groups)


def _unseen(context: QueryContext, where: str | None) -> Fairness:
    """A model cannot depend directly on columns that it is not given."""
    finding = Finding(True, (Independent(context.model, (), ()),))
    return Fairness(*finding.about(context), (), False, (), where, (), True, (), {})


def _dependence(
    whole: QueryContext, context: QueryContext, deadline: Deadline, features: Ints, where: str | None
) -> Fairness:
    """A proof that rests on changes being forbidden, or on there being none, is not reported as holding."""
    model, affected = context.model, Affected(context, features)
    names = tuple(model.layout.names[v] for v in features)
    # A pair from the data is the most telling one, but most of the time is kept for the proof.
    affected.try_each_value(deadline.share(0.3))
    pair, has_no_pair = None, False
    with suppress(Unsettled):
        # A little time is kept for the constraints, without which a proof is not reported.
        pair = _pair_in_data(affected) or _any_pair(context, features, deadline.share(0.9))
        has_no_pair = pair is None
    blocking, vacuous, is_fair = [], False, False
    with suppress(Unsettled):
        blocking = list(blocking_constraints(context, features, len(whole.model.domain.constraints), deadline))
        vacuous = has_no_pair and not any(_can_differ(context, features, v, deadline) for v in features)
        is_fair = has_no_pair and not blocking and not vacuous
    affected.cleared |= has_no_pair
    last = deadline.share(0.9)  # Listing the rows that are found takes time too.
    affected.try_each_value(last)
    affected.search_the_rest(last)
    found = _pair_in_data(affected) or pair or ()
    points, origin = most_telling(context, found, deadline, lambda within, turn: _any_pair(within, features, turn))

    independent = Independent(model, tuple(features.tolist()), points)
    finding = Finding(not points, (independent,), points, origin) if points or is_fair else Finding()
    return Fairness(
        *finding.about(context, affected.is_complete),
        predictions=finding.predictions(context),
        protected=names,
        where=where,
        affected=affected.found,
        all_affected=affected.is_complete,
        blocked_by=tuple(constraint.label for constraint in blocking),
        stand_ins=_stand_ins(names, blocking, model.layout),
        vacuous=vacuous,
    )


def _features_in(constraint: Constraint, layout: Layout) -> set[str]:
    """A constraint on a derived column is one on its sources."""
    return {layout.names[v] for v in layout.sources_of(names_in(constraint.condition))}


def _stand_ins(protected: tuple[str, ...], blocking: list[Constraint], layout: Layout) -> dict[str, tuple[str, ...]]:
    """For each protected feature in a blocking constraint, the unprotected features in those constraints."""
    tied = [_features_in(constraint, layout) for constraint in blocking]
    ties = {name: set().union(*(some for some in tied if name in some)) for name in protected}
    return {name: tuple(sorted(names - set(protected))) for name, names in ties.items() if names}


def _disagree(context: QueryContext, first: Floats, second: Floats) -> bool:
    return len({context.class_of(first), context.class_of(second)} - {UNSURE}) == 2


def _pair_in_data(affected: Affected) -> tuple[Floats, Floats] | None:
    context = affected.context
    for row, partner in affected.pairs():
        if _disagree(context, row, partner):
            return row, lifelike(context, partner, partial(_disagree, context, row), like=row)
    return None


def _any_pair(context: QueryContext, features: Ints, deadline: Deadline) -> tuple[Floats, Floats] | None:
    """Of two different classes, one is not the last, so the last need not be asked about."""
    settled = True
    for label in range(len(context.labels) - 1):
        if not context.model.not_class(label).reads[features].any():
            continue
        problem, twin = class_lost(context.model, label, features)
        try:
            found = witness(context, problem, deadline)
        except Unsettled:
            settled = False
            continue
        if found is not None:
            first, second, settled = twin.read(found), context.model.point.read(found), False
            if _disagree(context, first, second):
                return lifelike_pair(context, first, second, features, partial(_disagree, context))
    if not settled:
        raise Unsettled
    return None


def blocking_constraints(
    context: QueryContext, features: Ints, declared: int, deadline: Deadline
) -> Iterator[Constraint]:
    """Those of the first `declared` constraints that a change of the features alone can break.

    One that speaks only of them does not count: it just says which values they can take.
    """
    model = context.model
    own = {model.layout.names[v] for v in features}
    constraints = list(zip(model.domain.constraints, model.constraint_boxes, strict=True))
    inner = [boxes for constraint, boxes in constraints if _features_in(constraint, model.layout) <= own]
    # Only the twin must obey them all, and be plausible.
    p = ProblemBuilder(model, replace(model.constrained(), constraints=NO_LEAVES))
    p.point(same_as=p.first, except_for=features)
    for constraint, boxes in constraints[:declared]:
        names = _features_in(constraint, model.layout)
        breaking = p.problem.obeying(*inner, *map(outside, boxes)) if names & own and names - own else None
        if breaking and witness(context, breaking, deadline) is not None:
            yield constraint


def _can_differ(context: QueryContext, features: Ints, v: int, deadline: Deadline) -> bool:
    if context.layout.features[v].unread:  # It can in any row, though its values are not kept.
        return witness(context, context.model.any_class(), deadline) is not None
    p = ProblemBuilder(context.model)
    twin = p.point(same_as=p.first, except_for=features)
    space, cells = context.space, context.space.grid.cells(v)
    is_wide = space.low[cells] < space.high[cells]
    apart = [{p.first[v]: cell, twin[v]: ~cell | is_wide} for cell in np.eye(len(is_wide), dtype=bool)]
    return witness(context, p.require(apart).problem, deadline) is not None

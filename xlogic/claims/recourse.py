"""The claim that a proposed row is a counterfactual: it flips the class, is feasible, and perhaps is nearest."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Floats, same
from xlogic.binding.spelling import spelt
from xlogic.claims.names import at_least_zero, class_named
from xlogic.claims.rows import allowed, fitting, located, moved_to
from xlogic.clock import Deadline
from xlogic.model.classifier import UNSURE
from xlogic.model.features import NEW_LEVEL, Row, plain
from xlogic.model.problem import PRECISION
from xlogic.model.twins import all_of
from xlogic.queries.case import Case, place_of, weights_of
from xlogic.queries.counterfactual import Question, Request, counterfactuals, question_of
from xlogic.queries.moves import IMMUTABLE, Moves
from xlogic.results.base import shown
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.grounds import Forces, Uncertifiable
from xlogic.results.verdicts import Recourse

TOLERANCE = 0.01


def recourse(
    case: Case, deadline: Deadline, proposed: Any, request: Request, claims_nearest: bool, tolerance: float | None
) -> Recourse:
    given = None if tolerance is None else at_least_zero(tolerance, "tolerance")
    target = None if request.target is None else class_named(case, request.target)
    request = request if target is None else replace(request, target=case.reference.labels[target])
    other = _read(case, proposed)
    point, changed = other.values, np.flatnonzero(~same(other.values, case.subject.row.values)).tolist()
    question = question_of(case, request)
    label, violations = _class_of(case, point), _violations(case, question.moves, other, changed, request)
    flips = None if label == UNSURE or not case.sure else label != case.label if target is None else label == target
    cost = None if violations else _cost(case, question, point, changed, request)
    is_valid = all_of(flips, not violations)
    best = counterfactuals(case, deadline, request, 1)[0] if claims_nearest or not is_valid else None
    size = question.cost.size(cost or 0.0)
    slack = (TOLERANCE * size if given is None else given) + PRECISION * size
    nearest = _is_nearest(cost, best, slack) if is_valid and best and cost is not None else None
    holds = all_of(is_valid, nearest) if claims_nearest else is_valid

    grounds: tuple[Any, ...] = ()
    if violations:
        grounds = (Uncertifiable(f"the proposed row is not feasible: {violations[0]}"),)
    elif holds is not None:
        there = moved_to(case, point, label)
        grounds = (Forces(there.scope, there.scope.space.fixing(there.cells[: len(point)]), label),)
        if is_valid and best:
            grounds += (best if best.proved else Uncertifiable("the least cost was only bounded"),)
    against = best.point if is_valid and best else None if _has_new_level(case, point) else point
    points = (against,) if holds is False and against is not None else ()
    changes = {case.scope.layout.names[v]: _value(case, other, v) for v in changed}
    verdict = (*case.answered(holds is not None), holds, grounds, points)
    return Recourse(*verdict, changes, claims_nearest, flips, violations, nearest, cost, best)


def _read(case: Case, proposed: Any) -> Row:
    """A whole row, or a dict of just the new values."""
    layout = case.scope.layout
    given = dict(proposed) if isinstance(proposed, Mapping | pd.Series) else None
    if given is None or set(map(str, layout.columns)) <= set(map(str, given)):
        raw = layout.row(proposed).raw
    else:
        raw = list(case.subject.row.raw)
        for name, value in given.items():
            raw[place_of(name, layout.names, "the counterfactual")] = value
    raw = [spelt(x, f.levels or ()) if isinstance(x, str) else x for f, x in zip(layout.features, raw, strict=True)]
    return Row(raw, np.array([feature.encode(value) for feature, value in zip(layout.features, raw, strict=True)]))


def _value(case: Case, row: Row, v: int) -> Any:
    feature = case.scope.layout.features[v]
    return plain(row.raw[v] if feature.levels or np.isinf(row.values[v]) else feature.decode(row.values[v]))


def _has_new_level(case: Case, point: Floats) -> bool:
    return bool(((point == NEW_LEVEL) & ~case.scope.space.ordered[: len(point)]).any())


def _class_of(case: Case, point: Floats) -> int:
    """UNSURE too where the model's form does not reach."""
    is_accepted = case.scope.classifier.accepted[located(case.scope.space, point[None])].all()
    return (
        case.class_of(point) if is_accepted and not (np.isinf(point).any() or _has_new_level(case, point)) else UNSURE
    )


def _violations(case: Case, moves: Moves, other: Row, changed: list[int], request: Request) -> tuple[str, ...]:
    point = other.values[None]
    in_extent = fitting(case.scope.space, point)[0]
    is_allowed, found = allowed(moves, point)[0], []
    for v in changed:
        change = f"{case.scope.layout.names[v]} = {shown(_value(case, other, v))}"
        if not in_extent[v]:
            found.append(f"{change} is outside the domain")
        elif not is_allowed[v]:
            reason = moves.held.get(v, IMMUTABLE)
            found.append(f"{change} is not an allowed change{'' if reason == IMMUTABLE else f' ({reason})'}")
    if in_extent.all():
        found += [f"it breaks `{label}`" for label in case.scope.broken(case.scope.completed(other.values))]
    underived = (v for v in changed if not case.subject.mapping.attribute(case.scope.layout.names[v]).derived_from)
    if request.max_changes is not None and len(_groups_changed(case, underived)) > request.max_changes:
        found.append(f"it makes more than {request.max_changes} changes")
    return tuple(found)


def _cost(case: Case, question: Question, point: Floats, changed: list[int], request: Request) -> float:
    if request.cost == "l0":
        return float(weights_of(request.weights, case.level.names)[_groups_changed(case, changed)].sum())
    board = question.board
    values = np.append(point, board.values[len(point) :])
    return question.distance.of(values, board.engine.problem.space)


def _groups_changed(case: Case, changed: Iterable[int]) -> list[int]:
    """Derived features, which alone can be in several groups, must not be among those changed."""
    return sorted({group for v in changed for group, members in enumerate(case.level.members) if v in members})


def _is_nearest(cost: float, best: Counterfactual, slack: float) -> bool | None:
    if cost <= best.lower_bound + slack:
        return True
    return False if best.cost + slack < cost and best.row_cost < cost else None

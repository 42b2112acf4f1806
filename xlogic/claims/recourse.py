"""The claim that a proposed row is a counterfactual: it flips the class, is feasible, and perhaps is nearest."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arguments import require_amount
from xlogic.arrays import Floats, same
from xlogic.binding.binding import encoded
from xlogic.binding.formulas import as_stated
from xlogic.claims.names import class_named
from xlogic.claims.origins import most_telling
from xlogic.claims.rows import allowed, fitting, moved_to
from xlogic.claims.verdict import Finding
from xlogic.clock import Deadline
from xlogic.errors import DataError
from xlogic.model.decision import UNSURE
from xlogic.model.features import NEW_LEVEL, Row, plain
from xlogic.model.frames import by_name
from xlogic.problem.cost import PRECISION
from xlogic.problem.problem import all_of
from xlogic.queries.context import QueryContext, over_records, place_of
from xlogic.queries.counterfactual import Request, cost_of, counterfactuals, question_of
from xlogic.queries.moves import IMMUTABLE, Moves
from xlogic.render.values import shown
from xlogic.results import Counterfactual, Recourse
from xlogic.results.obligations import BoxImpliesClass, IsNearest, Replayed, Supporting, Uncertifiable
from xlogic.spelling import spelt

TOLERANCE = 0.01  # People round the values that they propose, so a hundredth of a range more still counts as nearest.


@over_records
@singledispatch
def recourse(
    context: QueryContext,
    deadline: Deadline,
    proposed: Any,
    request: Request,
    claims_nearest: bool,
    tolerance: float | None,
) -> Recourse:
    request, target = checked(context, request, tolerance)
    other = _read(context, proposed)
    point, changed = other.values, np.flatnonzero(~same(other.values, context.row)).tolist()
    question = question_of(context, request)
    label, violations = _class_of(context, point), _violations(context, question.moves, other, changed, request)
    violations += _against_formulas(context, proposed, point)
    is_wanted = label != context.label if target is None else label == target
    flips = is_wanted if context.sure and label != UNSURE else None
    if flips and not violations and question.margin:
        flips = question.margin.holds(point, deadline)
    cost = None if violations else cost_of(question, request, point)
    size = question.norm.terms.size(cost or 0.0)
    slack = (TOLERANCE * size if tolerance is None else float(tolerance)) + PRECISION * size
    is_valid = all_of(flips, not violations)
    holds, nearest, best = beside_nearest(context, deadline, request, is_valid, cost, slack, claims_nearest)

    against = best.point if is_valid and best else None if _has_new_level(context, point) else point
    points = (against,) if holds is False and against is not None else ()
    basis: list[Any] = [Replayed("the proposed row", [point])]
    if violations:
        basis = [Uncertifiable(f"the proposed row is not feasible: {violations[0]}")]
    elif request.margin and is_wanted and not flips:
        basis.append(Uncertifiable("no claim states that a row fails a margin"))
    elif holds is not None:
        there = moved_to(context, point, label)
        box = there.space.fixing(there.cells[: len(point)])
        basis.append(Supporting((BoxImpliesClass(there.model, box, label),)))
        if is_valid and request.margin and cost is not None:
            basis.append(Supporting((IsNearest(context.subject, request, point, 0.0, cost),)))
        if is_valid and best:
            basis.append(least_cost(best))
        if flips and points:
            basis.append(Replayed("the cheaper row", points))
    changes = {context.layout.names[v]: _value(context, other, v) for v in changed}
    finding = Finding(holds, tuple(basis), *most_telling(context, points, deadline))
    verdict = partial(Recourse, *finding.about(context), changes, claims_nearest)
    return verdict(flips=flips, violations=violations, nearest=nearest, cost=cost, repair=best)


def checked(context: Any, request: Request, tolerance: float | None) -> tuple[Request, int | None]:
    """The request with its target as the model spells it, and the place of that class."""
    if tolerance is not None:
        require_amount("tolerance", tolerance)
    if request.target is None:
        return request, None
    target = class_named(context, request.target)
    return replace(request, target=context.labels[target]), target


def beside_nearest(
    context: Any,
    deadline: Deadline,
    request: Request,
    is_valid: bool | None,
    cost: float | None,
    slack: float,
    claims_nearest: bool,
) -> tuple[bool | None, bool | None, Counterfactual | None]:
    """Whether the claim holds, whether the proposal is nearest, and the nearest if that is claimed or can repair it."""
    if is_valid and not claims_nearest:
        return True, None, None
    best = counterfactuals(context, deadline, request, 1)[0]
    nearest = _is_nearest(cost, best, slack) if is_valid and cost is not None else None
    return all_of(is_valid, nearest) if claims_nearest else is_valid, nearest, best


def least_cost(best: Counterfactual) -> Supporting | Uncertifiable:
    return Supporting(best.obligations) if best.proved else Uncertifiable("the least cost was only bounded")


def _read(context: QueryContext, proposed: Any) -> Row:
    """A whole row, or a dict of just the new values."""
    layout = context.layout
    given = dict(proposed) if isinstance(proposed, Mapping | pd.Series) else None
    if given is None or {*map(str, layout.columns), *layout.beside} <= set(map(str, given)):
        raw = layout.row(proposed).raw
    else:
        raw = list(context.subject.row.raw)
        for name, value in given.items():
            if name not in context.subject.mapping.formulas:
                raw[place_of(name, layout.names, "the counterfactual")] = value
    raw = [spelt(x, f.levels or ()) if isinstance(x, str) else x for f, x in zip(layout.features, raw, strict=True)]
    return encoded(layout, raw)


def _against_formulas(context: QueryContext, proposed: Any, point: Floats) -> tuple[str, ...]:
    """A tool that knows nothing of the formulas moves a derived column apart from its sources."""
    layout, given = context.layout, by_name(proposed)
    if not layout.derived or _has_new_level(context, point):
        return ()
    table = pd.DataFrame([dict(given)]) if isinstance(given, Mapping | pd.Series) else given
    try:
        as_stated(
            layout,
            table
            if isinstance(table, pd.DataFrame)
            else pd.DataFrame(np.reshape(table, (1, -1)), columns=layout.columns),
            point[None],
        )
    except DataError as error:
        return (str(error).partition(";")[0].replace("the row", "it", 1),)
    is_allowed = layout.definitions.allow(point[None], context.space)[0]
    return () if is_allowed else ("a formula gives it a value that is outside the domain",)


def _value(context: QueryContext, row: Row, v: int) -> Any:
    feature = context.layout.features[v]
    return plain(row.raw[v] if feature.levels or np.isinf(row.values[v]) else feature.decode(row.values[v]))


def _has_new_level(context: QueryContext, point: Floats) -> bool:
    return bool(((point == NEW_LEVEL) & ~context.space.ordered[: len(point)]).any())


def _class_of(context: QueryContext, point: Floats) -> int:
    """UNSURE too where the model's form does not reach."""
    is_accepted = context.model.classifier.accepted[
        context.space.grid.locate(context.layout.completed(point[None]))
    ].all()
    is_beyond = np.isinf(point).any() or _has_new_level(context, point)
    return context.class_of(point) if is_accepted and not is_beyond else UNSURE


def _violations(
    context: QueryContext, moves: Moves, other: Row, changed: list[int], request: Request
) -> tuple[str, ...]:
    point = other.values[None]
    in_extent = fitting(context.space, point)[0]
    is_allowed, found = allowed(moves, point)[0], []
    for v in changed:
        change = f"{context.layout.names[v]} = {shown(_value(context, other, v))}"
        if not in_extent[v]:
            found.append(f"{change} is outside the domain")
        elif not is_allowed[v]:
            reason = moves.held.get(v, IMMUTABLE)
            found.append(f"{change} is not an allowed change{'' if reason == IMMUTABLE else f' ({reason})'}")
    if in_extent.all():
        found += [f"it breaks `{label}`" for label in context.model.broken(context.model.completed(other.values))]
        if (region := context.model.domain.region) and not region.holds(point)[0]:
            found.append("it lies outside the plausible region")
    # Derived features, which alone can be in several groups, do not count as changes.
    underived = {v for v in changed if not context.subject.mapping.attribute(context.layout.names[v]).derived_from}
    groups = sum(not underived.isdisjoint(members) for members in context.level.members)
    if request.max_changes is not None and groups > request.max_changes:
        found.append(f"it makes more than {request.max_changes} changes")
    return tuple(found)


def _is_nearest(cost: float, best: Counterfactual, slack: float) -> bool | None:
    if cost <= best.lower_bound + slack:
        return True
    return False if best.cost + slack < cost and best.row_cost < cost else None

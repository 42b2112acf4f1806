"""The claim that every row which meets a rule has a class."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from xlogic.algorithms.deletion import minimal_subset
from xlogic.arrays import Floats
from xlogic.claims.names import class_named
from xlogic.claims.origins import Points, most_telling
from xlogic.claims.rows import census, lifelike, moved_to
from xlogic.claims.verdict import Finding
from xlogic.claims.whole import among, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import And, Condition, text
from xlogic.problem.problem import Problem
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext
from xlogic.queries.inflation import inflated
from xlogic.results import Implication, condition
from xlogic.results.obligations import BoxImpliesClass


def implication(whole: QueryContext, deadline: Deadline, parts: Sequence[Condition], target: Any) -> Implication:
    label, context = class_named(whole, target), among(whole, parts)
    model, (tally, failures, agreeing) = context.model, census(context, label, deadline)
    finding, vacuous, add, redundant = Finding(), False, None, tuple[str, ...]()

    def refuting(within: QueryContext, turn: Deadline) -> Points:
        point = _example(within, failures, within.model.not_class(label), turn)
        return () if point is None else (point,)

    with suppress(Unsettled):
        points, origin = most_telling(context, refuting(context, deadline), deadline, refuting)
        implied = BoxImpliesClass(model, model.space.open, label, next(iter(points), None))
        finding = Finding(not points, (implied,), points, origin)
        if not finding.holds:
            add = _narrowing(context, agreeing, label, deadline)
        elif not (vacuous := not tally.covered and witness(context, model.any_class(), deadline) is None):
            redundant = _redundant(whole, parts, label, deadline)
    rule = text(parts[0] if len(parts) == 1 else And(tuple(parts)))
    verdict = partial(Implication, *finding.about(context), finding.predictions(context))
    return verdict(vacuous=vacuous, rule=rule, target=whole.labels[label], on_data=tally, add=add, redundant=redundant)


def _example(context: QueryContext, known: Floats, problem: Problem, deadline: Deadline) -> Floats | None:
    if len(known):
        return known[0]
    found = witness(context, problem, deadline)
    return None if found is None else lifelike(context, found, problem.judge)


def _narrowing(
    context: QueryContext, agreeing: Floats, label: int, deadline: Deadline
) -> tuple[condition.Condition, ...] | None:
    """With the rule taken as given, what it lacks is a sufficient reason for a row on which it is right."""
    point = _example(context, agreeing, context.model.is_class(label), deadline)
    if point is None or context.class_of(point) != label:
        return None
    there = moved_to(context, point, label)
    return inflated(there, abductive(there, deadline.turn(2)), deadline).conditions


def _redundant(whole: QueryContext, parts: Sequence[Condition], label: int, deadline: Deadline) -> tuple[str, ...]:
    def implies(places: list[int], turn: Deadline) -> bool:
        context = among(whole, [parts[place] for place in places])
        return witness(context, context.model.not_class(label), turn) is None

    needed = minimal_subset(range(len(parts)), implies, deadline)
    return tuple(text(part) for place, part in enumerate(parts) if place not in needed)

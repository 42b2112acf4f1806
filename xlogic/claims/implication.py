"""The claim that every row which meets a rule has a class."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from xlogic.algorithms.deletion import minimal_subset
from xlogic.arrays import Floats
from xlogic.claims.names import class_named
from xlogic.claims.rows import census, lifelike, moved_to
from xlogic.claims.whole import among, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import And, Condition, text
from xlogic.model.decision import UNSURE
from xlogic.problem.problem import Problem
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext
from xlogic.queries.inflation import inflated
from xlogic.results import condition
from xlogic.results.obligations import BoxImpliesClass
from xlogic.results.properties import Implication


def implication(whole: QueryContext, deadline: Deadline, parts: Sequence[Condition], target: Any) -> Implication:
    label, context = class_named(whole, target), among(whole, parts)
    model, labels = context.model, context.reference.labels
    tally, failures, agreeing = census(context, label, deadline.share(0.5))  # The other half is for the proof.
    holds, point, vacuous, add, redundant = None, None, False, None, []
    with suppress(Unsettled):
        point = _example(context, failures, model.not_class(label), deadline)
        holds = point is None
        if not holds:
            add = _narrowing(context, agreeing, label, deadline)
        elif not (vacuous := not tally.covered and witness(context, model.any_class(), deadline) is None):
            redundant = _redundant(whole, parts, label, deadline)
    points = () if point is None else (point,)
    predictions = tuple(labels[k] if (k := context.class_of(one)) != UNSURE else None for one in points)
    obligations = () if holds is None else (BoxImpliesClass(model, model.space.open, label, point),)
    verdict = (*context.answered(holds is not None), holds, obligations, points, predictions)
    rule = text(parts[0] if len(parts) == 1 else And(tuple(parts)))
    return Implication(*verdict, rule, labels[label], tally, vacuous, add, tuple(map(text, redundant)))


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


def _redundant(whole: QueryContext, parts: Sequence[Condition], label: int, deadline: Deadline) -> list[Condition]:
    def implies(places: list[int], turn: Deadline) -> bool:
        context = among(whole, [parts[place] for place in places])
        return witness(context, context.model.not_class(label), turn) is None

    needed = minimal_subset(range(len(parts)), implies, deadline)
    return [part for place, part in enumerate(parts) if place not in needed]

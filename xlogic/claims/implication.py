"""The claim that every row which meets a rule has a class."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from xlogic.arrays import Floats
from xlogic.claims.names import class_named
from xlogic.claims.rows import census, lifelike, moved_to
from xlogic.claims.whole import among, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import And, Condition, text
from xlogic.model.classifier import UNSURE
from xlogic.model.problem import Problem
from xlogic.queries.abductive import abductive
from xlogic.queries.case import Case
from xlogic.queries.inflation import inflated
from xlogic.results import condition
from xlogic.results.grounds import Forces
from xlogic.results.properties import Implication


def implication(whole: Case, deadline: Deadline, parts: Sequence[Condition], target: Any) -> Implication:
    label, case = class_named(whole, target), among(whole, parts)
    scope, labels = case.scope, case.reference.labels
    tally, failures, agreeing = census(case, label, deadline.share(0.5))  # The other half is for the proof.
    holds, point, vacuous, add, redundant = None, None, False, None, []
    with suppress(Unsettled):
        point = _example(case, failures, scope.leaving(label), deadline)
        holds = point is None
        if not holds:
            add = _narrowing(case, agreeing, label, deadline)
        elif not (vacuous := not tally.covered and witness(case, scope.anything(), deadline) is None):
            redundant = _redundant(whole, parts, label, deadline)
    points = () if point is None else (point,)
    predictions = tuple(labels[k] if (k := case.class_of(one)) != UNSURE else None for one in points)
    grounds = () if holds is None else (Forces(scope, scope.space.open, label, point),)
    verdict = (*case.answered(holds is not None), holds, grounds, points, predictions)
    rule = text(parts[0] if len(parts) == 1 else And(tuple(parts)))
    return Implication(*verdict, rule, labels[label], tally, vacuous, add, tuple(map(text, redundant)))


def _example(case: Case, known: Floats, problem: Problem, deadline: Deadline) -> Floats | None:
    if len(known):
        return known[0]
    found = witness(case, problem, deadline)
    return None if found is None else lifelike(case, found, problem.judge)


def _narrowing(case: Case, agreeing: Floats, label: int, deadline: Deadline) -> tuple[condition.Condition, ...] | None:
    """With the rule taken as given, what it lacks is a sufficient reason for a row on which it is right."""
    point = _example(case, agreeing, case.scope.reaching(label), deadline)
    if point is None or case.class_of(point) != label:
        return None
    there = moved_to(case, point, label)
    return inflated(there, abductive(there, deadline.share(0.5)), deadline).conditions


def _redundant(whole: Case, parts: Sequence[Condition], label: int, deadline: Deadline) -> list[Condition]:
    dropped: list[int] = []
    for place in range(len(parts)):
        with suppress(Unsettled):
            deadline.check()
            case = among(whole, [part for k, part in enumerate(parts) if k != place and k not in dropped])
            if witness(case, case.scope.leaving(label), deadline.share(0.5)) is None:
                dropped.append(place)
    return [parts[place] for place in dropped]

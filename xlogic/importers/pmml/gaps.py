"""The rows to which a document gives no prediction. They have no class, so they are left out of the domain.

A missing value, or a level that the model never names, is rejected in a column if it leads to no prediction anywhere.
What is left out beyond that is exact: the values of one column are rejected, and a combination becomes a constraint.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import inf, nextafter
from typing import Any, NamedTuple

from xlogic.conditions import And, Compare, Condition, Constraint, Member, Missing, Not, Operator, Or, text
from xlogic.errors import Unsupported
from xlogic.importers.pmml.diagrams import Box, Diagram, Fork, parts
from xlogic.importers.pmml.leaves import is_gap
from xlogic.importers.pmml.variables import Category, Variable

MOST_CONSTRAINTS = 100  # Each is listed among the assumptions of every answer.


class TooManyGaps(Unsupported):
    """The rows without a prediction cannot be stated as constraints on columns."""


class Answered(NamedTuple):
    """The rows that have a prediction."""

    accepted: dict[Variable, Any]  # For each variable that the diagrams test, the set of its values.
    constraints: tuple[Constraint, ...]


def answered(diagrams: Sequence[Diagram]) -> Answered:
    accepted: dict[Variable, Any] = {}
    holed = []
    for diagram in diagrams:
        if is_gap(diagram):
            raise Unsupported("this PMML model never gives a prediction; export it again")
        gaps = []
        for fork in (part for part in parts(diagram) if type(part) is Fork):
            accepted.setdefault(fork.variable, fork.variable.everything)
            gaps += [(fork.variable, some) for some, child in fork.branches if is_gap(child)]
        for variable, some in gaps:
            unusual = variable.missing | variable.unnamed if isinstance(variable, Category) else variable.missing
            accepted[variable] &= ~(some & unusual)
        holed += [diagram] * bool(gaps)
    boxes = [box for diagram in holed for box in _gaps(diagram, {}, accepted)]
    while True:
        boxes = [box for box in (_within(box, accepted) for box in boxes) if all(box.values())]
        if not all(boxes) or not all(accepted.values()):
            raise Unsupported("this PMML model never gives a prediction; export it again")
        single = [(v, some) for box in boxes for v, some in box.items() if len(box) == 1 or some == v.missing]
        if not single:
            break
        for variable, some in single:
            accepted[variable] &= ~some
    distinct = list({frozenset(box.items()): box for box in boxes}.values())
    is_no_column = any(v.respelt if isinstance(v, Category) else v.place < 0 for box in distinct for v in box)
    if len(distinct) > MOST_CONSTRAINTS or is_no_column:
        raise TooManyGaps(
            f"this PMML model gives no prediction for {len(distinct):,} combinations of values, which cannot be stated "
            'as constraints; give its trees noTrueChildStrategy="returnLastPrediction" and a score at every node, '
            "or its rules a defaultScore"
        )
    return Answered(accepted, tuple(map(_outside, distinct)))


def _gaps(diagram: Diagram, box: Box, accepted: Box) -> Iterator[Box]:
    for some, child in diagram.branches:
        if (type(child) is Fork or is_gap(child)) and some & accepted[diagram.variable]:
            inner = {**box, diagram.variable: some}
            yield from [inner] if is_gap(child) else _gaps(child, inner, accepted)


def _within(box: Box, accepted: Box) -> Box:
    """The box among the accepted values, without the variables that it does not narrow."""
    return {v: own for v, some in box.items() if (own := some & accepted[v]) != accepted[v]}


def _outside(box: Box) -> Constraint:
    """A condition is true of a missing value unless it asks whether that is missing."""
    sides = []
    for variable, some in box.items():
        name = variable.input.name
        clauses: list[Condition] = [Not(Missing(name))] if some & variable.missing else []
        if isinstance(variable, Category):
            named = Member(name, tuple(variable.levels(~some if some < 0 else some)))
            clauses.append(named if some < 0 else Not(named))
        else:
            clauses += [_beyond(name, low, high) for low, high in some.pairs]
        sides.append(clauses[0] if len(clauses) == 1 else And(tuple(clauses)))
    return Constraint(f"{text(Or(tuple(sides)))}, since the model gives no prediction otherwise", Or(tuple(sides)))


def _beyond(name: str, low: float, high: float) -> Condition:
    """That a number is not above `low` and at most `high`, said with the numbers that are shortest to write."""

    def compared(edge: float, operator: Operator, beside: Operator) -> Compare:
        value, operator = min((edge, operator), (nextafter(edge, inf), beside), key=lambda pair: len(repr(pair[0])))
        return Compare(((name, Fraction(1)),), operator, Fraction(repr(value)))

    if (low, high) == (-inf, inf):
        return Missing(name)
    if nextafter(low, inf) == high:
        return Not(Compare(((name, Fraction(1)),), "==", Fraction(repr(high))))
    sides = [compared(low, "<=", "<")] if low > -inf else []
    sides += [compared(high, ">", ">=")] if high < inf else []
    return sides[0] if len(sides) == 1 else Or(tuple(sides))

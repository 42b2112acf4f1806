"""Definitions that only bound a polynomial, as the ties between a count and other aggregates do.

Such a bound leaves a thin band round a curved surface, which interval search can neither find nor refute quickly. SMT
can, so a problem with no other definitions goes there, as one with comparisons between columns does.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats
from xlogic.formulas import Apply, Formula, Name, Number, apply
from xlogic.model.definitions import Definition, Definitions
from xlogic.problem.problem import Problem


class Bound(NamedTuple):
    """The test that `polynomial`, or its size if `is_two_sided`, is at most `noise`, or else is missing."""

    polynomial: Formula
    noise: float
    is_two_sided: bool

    @property
    def formula(self) -> Formula:
        return apply(
            "not", apply("<", self.noise, apply("abs", self.polynomial) if self.is_two_sided else self.polynomial)
        )


def bound_of(definition: Definition) -> Bound | None:
    match definition.formula:
        case Apply("not", (Apply("<", (Number(noise), Apply("abs", (inner,)))),)) if noise > 0 and _is_polynomial(
            inner
        ):
            return Bound(inner, noise, True)
        case Apply("not", (Apply("<", (Number(noise), inner)),)) if noise > 0 and _is_polynomial(inner):
            return Bound(inner, noise, False)
    return None


def has_only_bounds(problem: Problem) -> bool:
    """Whether each definition, if there are any, is such a test, and one that only the constraints read."""
    return not problem.definitions or not without_bounds(problem).definitions


def without_bounds(problem: Problem) -> Problem:
    """A problem that has no constraints, without the tests that only those would read."""
    kept = Definitions(one for one in problem.definitions or () if problem.reads[one.variable] or not bound_of(one))
    return problem if len(kept) == len(problem.definitions or ()) else replace(problem, definitions=kept or None)


def tangents(definitions: Definitions | None, point: Floats) -> Iterator[tuple[Floats, float]]:
    """Each side of each bound that holds at a point, as the slopes and the surplus of a linear inequality.

    With the counts held, that is exact. The surplus leaves out the noise, so that a solution is well inside it.
    """
    for definition in definitions or ():
        if (bound := bound_of(definition)) and point[definition.variable] == 1:
            operands = list(definition.operands.values())
            rows, steps = np.tile(point, (1 + len(operands), 1)), abs(point[operands]) + 1
            rows[np.arange(len(operands)) + 1, operands] += steps
            values, slopes = replace(definition, formula=bound.polynomial).of(rows), np.zeros(len(point))
            slopes[operands] = (values[1:] - values[0]) / steps
            if np.isfinite(slopes).all():
                yield from ((sign * slopes, sign * values[0]) for sign in (-1, 1)[: 1 + bound.is_two_sided])


def _is_polynomial(formula: Formula) -> bool:
    if isinstance(formula, Apply):
        return formula.operation in ("+", "-", "*") and all(map(_is_polynomial, formula.operands))
    return isinstance(formula, Name | Number)

"""The squared Euclidean distance as a defined variable, for a problem that has defined variables anyway."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from xlogic.arrays import Floats
from xlogic.formulas import Formula, Name, apply
from xlogic.model.definitions import Definition, Definitions
from xlogic.model.grid import LARGEST, Grid
from xlogic.model.space import Space
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class SquaredCost(Cost):
    """The continuous variables pay through the last one, but each of their cells still shows the least that it adds."""

    floors: Floats | None = None

    def least(self, space: Space) -> Floats:
        assert self.floors is not None
        return self.floors


def with_squares(problem: Problem, terms: Cost) -> tuple[Problem, Cost]:
    """The problem with a last variable for the continuous ones' squared terms, and the sum of all squares as a cost."""
    assert problem.definitions and problem.instance is not None
    space, floors = _with_amount(problem.space), np.append(terms.least(problem.space) ** 2, np.zeros(3))
    moving = np.flatnonzero(problem.continuous & (terms.rates > 0)).tolist()
    moves = [apply("*", apply("-", Name(str(v)), terms.origin[v]), terms.rates[v]) for v in moving]
    total = _sum([apply("*", move, move) for move in moves])
    amount = Definition(len(problem.space), total, {str(v): v for v in moving}, True)
    larger = replace(problem.in_larger(space), definitions=Definitions((*problem.definitions, amount)))
    larger = replace(larger, judge=lambda values: problem.judge(values[: amount.variable]))
    fees, rates = np.where(np.isin(space.grid.owners, moving), 0.0, floors), np.eye(1, len(space), amount.variable)[0]
    return larger, SquaredCost(fees, rates, np.append(terms.origin, 0.0), terms.scale**2, floors)


def _sum(terms: list[Formula]) -> Formula:
    return reduce(lambda total, term: apply("+", total, term), terms)


def _with_amount(space: Space) -> Space:
    """The space followed by a variable that takes any number from 0 up."""
    space, last = space.with_indicators(1), len(space.open) + 1
    tops, low, high = space.grid.tops.copy(), space.low.copy(), space.high.copy()
    tops[last], low[last], high[last] = LARGEST, np.nextafter(0.0, 1.0), LARGEST
    return replace(space, grid=Grid(space.grid.starts, tops), low=low, high=high, unit=np.append(space.unit[:-1], 0.0))

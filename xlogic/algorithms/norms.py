"""The cheapest witness under the Euclidean and the maximum norm. An oracle by itself minimises only sums of terms."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.model.space import Space
from xlogic.problem.cost import PRECISION, Cost
from xlogic.problem.problem import Problem
from xlogic.problem.squares import with_squares
from xlogic.solvers.knapsack import FinalOptimum, linear_optimum, tolerance_of
from xlogic.solvers.optimize import taken_back
from xlogic.solvers.oracle import Optimum, Oracle, Sat, TooClose, Unsat

Opener = Callable[[Problem], Oracle]
# A bisection stops at this share of the radius, which is well within the precision that is promised.
NARROWEST = PRECISION / 10
UNTRIED = 0.1  # Beside the radii that rounding leaves open, at most this share of a tolerance is left on each side.


class Norm(NamedTuple):
    """The norm of a cost's terms, one for each variable. `order` is 1, 2 or infinity."""

    terms: Cost
    order: float = 1

    def of(self, values: Floats, space: Space) -> float:
        return float(np.linalg.norm(self.terms.each(values, space), self.order))


class Bracket(NamedTuple):
    """The best witness, and a lower bound on the norm. They are final if only the library's rounding parts them."""

    values: Floats | None
    lower: float
    is_final: bool = False


def minimize(
    oracle: Oracle,
    reopen: Opener,
    box: Bools,
    norm: Norm,
    deadline: Deadline,
    at_least: float = 0.0,
    known: Floats | None = None,
) -> Optimum:
    """`reopen` gives an oracle of the same kind for another problem. A witness may be `known` already."""
    if norm.order == 1:
        return oracle.minimize(box, norm.terms, deadline, at_least, known)
    found = (_least_squares if norm.order == 2 else _least_maximum)(oracle, reopen, box, norm, deadline, known)
    cost = np.inf if found.values is None else norm.of(found.values, oracle.problem.space)
    lower, size = min(max(found.lower, at_least), cost), norm.terms.size(cost)
    return Optimum(found.values, cost, lower, tolerance_of(cost - lower, size) if found.is_final else PRECISION * size)


def solve_between(
    oracle: Oracle, reopen: Opener, box: Bools, low: Floats, high: Floats, deadline: Deadline
) -> Sat | Unsat:
    """Solve in the part of a box in which each variable lies between bounds, or is missing."""
    problem, space = oracle.problem, oracle.problem.space
    space = space.limited(low, high, space.unit, space.anchor)
    if not space.grid.holding(box := box & space.open).all():
        return Unsat()
    answer = (reopen(replace(problem, space=space)) if problem.continuous.any() else oracle).solve(box, deadline)
    return answer if isinstance(answer, Unsat) else Sat(space.nearest(space.locate(answer.values), answer.values))


def _least_squares(
    oracle: Oracle, reopen: Opener, box: Bools, norm: Norm, deadline: Deadline, known: Floats | None
) -> Bracket:
    """The sum of squares is a sum of fees where only cells matter, and a quadratic knapsack for a linear model.

    Beside formulas it is one more formula. Otherwise those two still bound it from below, and give witnesses.
    """
    problem, terms, space = oracle.problem, norm.terms, oracle.problem.space
    if problem.definitions and terms.rates[problem.continuous].any():
        larger, squares = with_squares(problem, terms)
        best = reopen(larger).minimize(np.append(box, larger.space.open[len(box) :]), squares, deadline)
        return Bracket(None if best.values is None else best.values[: len(space)], best.lower_bound**0.5)
    found = [linear_optimum(problem, box, terms, deadline.turn(2), squared=True)] if problem.sloped.any() else []
    is_final = any(isinstance(one, FinalOptimum) for one in found)
    if not (is_final or any(one and one.proved for one in found)):
        fees = Cost(terms.least(space) ** 2, 0 * terms.rates, terms.origin, terms.scale**2)
        found.append(
            oracle.minimize(box, fees, deadline.turn(2) if problem.continuous.any() else deadline, known=known)
        )
        if problem.continuous.any():  # Fees leave a value anywhere in its cell, and the l1 optimum is often nearer.
            found.append(oracle.minimize(box, terms, deadline)._replace(lower_bound=0.0))
    points = [one.values for one in found if one and one.values is not None]
    lower = max(one.lower_bound for one in found if one)
    return Bracket(min(points, key=lambda values: norm.of(values, space), default=None), lower**0.5, is_final)


def _least_maximum(
    oracle: Oracle, reopen: Opener, box: Bools, norm: Norm, deadline: Deadline, known: Floats | None
) -> Bracket:
    """Bisection on the radius.

    Where only cells matter, the optimum is what some cell costs, so only those are tried.
    """
    problem, terms, space = oracle.problem, norm.terms, oracle.problem.space
    least, origin, is_discrete = (
        terms.least(space),
        np.nan_to_num(terms.origin),
        not terms.rates[problem.continuous].any(),
    )
    radii = np.append(np.unique(least[box]), np.inf)

    def within(radius: float) -> Sat | Unsat:
        if is_discrete:
            return oracle.solve(box & (least <= radius), deadline)
        reach = np.divide(radius, terms.rates, out=np.full(len(space), np.inf), where=terms.rates > 0)
        return solve_between(oracle, reopen, box & (terms.fees <= radius), origin - reach, origin + reach, deadline)

    best, upper, lower, searched = known, np.inf if known is None else norm.of(known, space), 0.0, 0.0
    with suppress(OutOfTime):
        while searched < upper * (1 - NARROWEST) and (
            best is None or upper - searched > NARROWEST * terms.scale / 1000
        ):
            if lower < searched and not is_discrete and best is not None:
                break
            answer, radius = None, (searched + upper) / 2
            if is_discrete and best is not None:
                radius = (left := radii[(searched <= radii) & (radii < upper)])[len(left) // 2]
            with suppress(TooClose):
                answer = within(radius)
            if isinstance(answer, Sat):
                best = taken_back(problem, answer.values, terms.origin, box)
                upper = norm.of(best, space)
            else:
                searched = radii[np.searchsorted(radii[:-1], radius, "right")] if is_discrete else radius
                lower = searched if answer is not None else lower
    if is_discrete or best is None or not lower < searched < upper:
        return Bracket(best, lower)
    return _round_doubts(within, problem, box, norm, Bracket(best, lower), searched)


def _round_doubts(
    within: Callable[[float], Sat | Unsat], problem: Problem, box: Bools, norm: Norm, known: Bracket, doubtful: float
) -> Bracket:
    """Close in from both sides on the radii that rounding leaves open, of which one is given."""
    best, lower, _ = known
    assert best is not None
    upper, doubts = norm.of(best, problem.space), [doubtful]
    with suppress(OutOfTime):
        while upper - lower > NARROWEST * max(upper, norm.terms.scale / 1000):
            doubts = [radius for radius in doubts if lower < radius < upper]
            sides = (lower, min(doubts, default=upper)), (max(doubts, default=lower), upper)
            low, high = max(sides, key=lambda side: side[1] - side[0])
            if high - low < UNTRIED * (upper - lower):
                return Bracket(best, lower, True)
            try:
                answer = within(radius := (low + high) / 2)
            except TooClose:
                doubts.append(radius)
                continue
            if isinstance(answer, Unsat):
                lower = radius
            else:
                best = taken_back(problem, answer.values, norm.terms.origin, box)
                if (paid := norm.of(best, problem.space)) >= upper:  # The radius is finer than the values' floats.
                    return Bracket(best, lower, True)
                upper = paid
    return Bracket(best, lower)

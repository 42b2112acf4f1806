"""Solution polishing: better values for a point's continuous variables, from a linear programme over its leaves.

With the leaves fixed, each sum is linear. The programme minimises sum(rate * |x - origin|) subject to each sum clearing
its margin and each comparison holding. It is solved in floating point, so its answer is only a proposal, which the
problem then judges.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from heapq import nlargest

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, milp

from xlogic.arrays import Bools, Floats
from xlogic.descriptors import without_lines
from xlogic.problem.cost import Cost
from xlogic.problem.polynomials import has_only_bounds, tangents
from xlogic.problem.problem import Problem

CLEARANCE = 1e-11  # A proposal clears the margin by this much more, which allows for the programme's own rounding.
SECONDS = 0.1  # A programme with whole numbers can be hard, and a proposal is not worth waiting longer for.
MOST_PROGRAMMES = 30  # A vote has thousands of disjuncts, so only those that are nearest to holding get one.


def polished(problem: Problem, values: Floats, box: Bools, cost: Cost | None) -> Iterator[Floats]:
    """For each disjunct, the cheapest such point or, if moving is free, the one that satisfies it most amply."""
    if not has_only_bounds(problem):  # The programme would part a defined variable from its sources.
        return
    is_count = problem.tied & (problem.space.unit > 0)  # While those are held, a bound on a product is linear.
    is_count[problem.definitions.variables if problem.definitions else []] = True
    space, free = problem.space, np.flatnonzero(problem.continuous & ~is_count & ~np.isnan(values))
    low, high = (ends[free] for ends in _room(problem, values, box, cost))
    rates = np.zeros(len(free)) if cost is None else cost.rates[free]
    start = values[free] if cost is None else np.where(rates > 0, cost.origin[free], values[free])
    unit = np.where(space.unit[free] > 0, space.unit[free], 1.0)
    # The unknowns: each variable's move up, its move down, and the slack that all rows share.
    with np.errstate(over="ignore"):
        moves = np.maximum(0, [np.append(low - start, start - high), np.append(high - start, start - low)])
        bounds = Bounds(np.append(moves[0] / np.tile(unit, 2), 0), np.append(moves[1] / np.tile(unit, 2), 1))
    objective = np.append(np.tile(rates * unit, 2), 0.0 if rates.any() else -1.0)
    integrality = np.append(np.tile(space.unit[free] > 0, 2), False)
    for slopes, surplus, shares_slack in _rows(problem, values):
        matrix = np.column_stack([slopes[:, free] * unit, -slopes[:, free] * unit, -shares_slack])
        needed = LinearConstraint(matrix, slopes[:, free] @ (values[free] - start) - surplus)
        solved = solve_quietly(objective, needed, bounds, integrality)
        if solved.x is not None:
            moved = values.copy()
            moved[free] = start + unit * np.subtract(*np.split(solved.x[:-1], 2))
            moved[free] = np.clip(space.snapped(moved)[free], low, high)
            yield moved


def solve_quietly(objective: Floats, needed: LinearConstraint, bounds: Bounds, integrality: Bools) -> OptimizeResult:
    """The HiGHS of SciPy 1.17 prints a debugging line when it repairs a whole solution, whatever its options say."""
    options = {"time_limit": SECONDS, "mip_rel_gap": 0}
    with without_lines(b"HighsMipSolverData::") if integrality.any() else nullcontext():
        return milp(objective, constraints=needed, bounds=bounds, integrality=integrality, options=options)


def _room(problem: Problem, values: Floats, box: Bools, cost: Cost | None) -> tuple[Floats, Floats]:
    """How far each variable can go down and up with no change of leaf, line or fee."""
    space = problem.space
    firsts, ends = problem.stretches(space.locate(values), problem.leaves, box, *([cost.fees] if cost else []))
    return space.low[firsts], space.high[ends - 1]


def _rows(problem: Problem, values: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each disjunct, and each of its inequalities: the slopes, the surplus now, and whether more is better."""
    cells, compared = problem.space.locate(values), []
    for comparison in problem.comparisons:
        if values[comparison.indicator] and not np.isnan(value := comparison.value(values)):
            slopes = np.zeros(len(values))
            slopes[[v for v, _ in comparison.terms]] = [float(factor) for _, factor in comparison.terms]
            compared.append((slopes, value - 1e-8 * comparison.strict, 0.0))
    compared += [(slopes, surplus, 0.0) for slopes, surplus in tangents(problem.definitions, values)]
    own = {
        total: (total.slopes[cells], problem.value_of(total, values) - 2 * total.margin - CLEARANCE, 1.0)
        for total in problem.sums
        if total.slopes is not None and not (total.implied or total.curves)
    }
    listed = ([*(own[total] for total in disjunct if total in own), *compared] for disjunct in problem.disjuncts)
    programmes = list(filter(None, listed))
    if len(programmes) > MOST_PROGRAMMES:
        programmes = nlargest(MOST_PROGRAMMES, programmes, key=lambda rows: min(row[1] for row in rows))
    for rows in programmes:
        slopes, surplus, shares_slack = map(np.array, zip(*rows, strict=True))
        yield slopes, surplus, shares_slack

"""Counterfactuals that survive small errors: the class must hold wherever each changed number is off by the margin."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from xlogic.algorithms.norms import solve_between
from xlogic.arrays import Floats, same
from xlogic.clock import Deadline, Unsettled
from xlogic.model.domain import Domain
from xlogic.problem.builder import ProblemBuilder
from xlogic.problem.model_on_domain import ClassCondition, ModelOnDomain
from xlogic.problem.neighbours import neighbour_formula, towards
from xlogic.problem.polynomials import without_bounds
from xlogic.problem.problem import Problem
from xlogic.queries.context import QueryContext
from xlogic.solvers.oracle import Optimum, Unsat

# A real number's error is widened by this share, so that rounding in x - width can never make a neighbour cross a cut.
SAFETY = 1e-9
MOST_ROUNDS = 50  # Each round adds a copy of the model to the problem, and a few nearly always settle it.


def widths_of(context: QueryContext, margin: float) -> Floats:
    """How far each feature may be off. It is 0 for a category, and whole for a whole number."""
    features, space, spreads = (
        context.model.point.variables[: len(context.row)],
        context.space,
        context.reference.spreads,
    )
    widths, sizes = margin * spreads * space.ordered[features], np.nan_to_num(abs(context.row)) + spreads
    widened = widths * (1 + SAFETY) + np.where(space.single[features], 2.0**-23, 2.0**-50) * sizes * (widths > 0)
    return np.where(space.unit[features] > 0, np.floor(widths * (1 + SAFETY)), widened)


class Margin:
    """The neighbours of a counterfactual. They keep to each feature's range, but an error heeds no constraint.

    The wanted class is `label` or, unless `has_class`, any other. The context must have the `neighbour_cuts`.
    """

    def __init__(self, context: QueryContext, margin: float, label: int, has_class: bool) -> None:
        model, self.context, self.widths = context.model, context, widths_of(context, margin)
        cuts = {v: model.space.grid.cuts(v) for v in range(len(model.coarse.grid))}
        ranges = ModelOnDomain(
            model.coarse, model.layout, Domain(model.domain.features, model.domain.extents), context.row, cuts
        )
        self.wanted = without_bounds(ranges.problem_of(ClassCondition(ranges, ranges.point, label, has_class)))
        self.unwanted = context.open(
            without_bounds(ranges.problem_of(ClassCondition(ranges, ranges.point, label, not has_class)))
        )
        space, starts, read = ranges.space, ranges.space.grid.starts[:-1], ranges.point.read
        self.lowest = read(np.fmin.reduceat(np.where(space.open, space.low, np.nan), starts))
        self.highest = read(np.fmax.reduceat(np.where(space.open, space.high, np.nan), starts))
        # The neighbour that is likeliest to fail lies back towards the row.
        self.back = np.where(np.isnan(context.row), self.lowest, context.row)

    def required(self, problem: Problem, aim: Floats | None = None) -> Problem:
        """The problem with one more neighbour that must have the class. Its sources of formulas are new variables."""
        row, aim, model = self.context.row, self.back if aim is None else aim, self.context.model
        p, is_source = ProblemBuilder(model, problem), model.point.read(self.wanted.tied) & (self.widths > 0)
        wanted = towards(self.wanted, row, self.widths * ~is_source, aim)
        if not is_source.any():
            return p.require(wanted).problem
        formulas = {
            v: neighbour_formula(row[v], self.widths[v], aim[v], model.space.single[v])
            for v in np.flatnonzero(is_source).tolist()
        }
        return p.require_at(p.computed(formulas), wanted).problem

    def failing(self, point: Floats, deadline: Deadline) -> Floats | None:
        """An aim whose neighbour of this point lacks the class, or None if it is proved that there is none."""
        space, row, read = self.wanted.space, self.context.row, self.context.model.point.read
        is_off = (self.widths > 0) & ~same(point, row)
        # The problems use the full widths, so a point that they admit passes here whatever the rounding.
        reach = np.where(is_off, self.widths * np.where(read(space.unit) > 0, 1.0, 1 - SAFETY / 2), 0.0)
        low, high, box = point - reach, point + reach, space.fixing(space.locate(point)[~is_off])
        box[space.grid.starts[np.flatnonzero(is_off) + 1] - 1] = False  # No error makes a value missing.
        derived = np.full(len(space) - len(point), np.inf)
        answer = solve_between(
            self.unwanted, self.context.open, box, np.append(low, -derived), np.append(high, derived), deadline
        )
        if isinstance(answer, Unsat):
            return None
        # A neighbour at an end of its reach stands for all that lie that way, which rules out more points.
        found, near = read(answer.values), 1e-6 * reach
        cells, is_free = space.locate(found), ~read(self.wanted.continuous)
        at_low = np.where(is_free, cells <= space.locate(low), found <= low + near)
        at_high = np.where(is_free, cells >= space.locate(high), found >= high - near)
        aim = np.where(at_low, self.lowest, np.where(at_high, self.highest, found))
        return np.where(is_off & ~(at_low & at_high), aim, self.back)

    def holds(self, point: Floats, deadline: Deadline) -> bool | None:
        with suppress(Unsettled):
            return self.failing(point, deadline) is None
        return None

    def refined(
        self, problem: Problem, solve: Callable[[Problem, float], Optimum], deadline: Deadline
    ) -> tuple[Problem, Optimum]:
        """Minimise, and add each failing neighbour, until the optimum has none. Also returns the problem by then."""
        best = Optimum(None, np.inf, 0.0, 0.0)
        with suppress(Unsettled):
            for _ in range(MOST_ROUNDS):
                best = solve(problem, best.lower_bound)
                if (
                    best.values is None
                    or (aim := self.failing(self.context.model.point.read(best.values), deadline)) is None
                ):
                    return problem, best
                problem = self.required(problem, aim)
        return problem, best._replace(values=None, cost=np.inf)

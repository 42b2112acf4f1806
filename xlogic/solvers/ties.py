"""The ties that an exported formula must exclude, so that an outside solver's answer is the model's own."""

from dataclasses import replace

import numpy as np

from xlogic.arrays import Bools, Floats, ranges
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.problem.boxes import outside
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.solvers import open_oracle
from xlogic.solvers.backend import Candidate
from xlogic.solvers.options import Options


def require_no_curves(problem: Problem) -> None:
    if problem.curved:
        raise QueryError(
            "no exact formula can be written for a model that averages curves, such as its members' probabilities; "
            "a certificate can state the answer instead"
        )


def ties_in(problem: Problem, box: Bools, budget: Budget, options: Options, deadline: Deadline) -> list[Floats]:
    """Points inside the rounding margin that the model's own arithmetic keeps in the class: all, or up to a witness."""
    require_no_curves(problem)
    ties, grid = [], problem.space.grid
    if len(problem.leaves.runs) if problem.sloped.any() else problem.comparisons:
        options = replace(options, engine="smt")  # The other engines would pass over the ties.
    while isinstance(found := next(open_oracle(problem, options).candidates(box, budget, deadline)), Candidate):
        if verdict := problem.verdict(values := found.values):
            break
        if verdict is None or problem.sloped.any() or problem.judge(values):
            raise Unsettled
        ties.append(values)
        inside = np.isin(np.arange(len(box)), ranges(*problem.surroundings(values)))
        problem = problem.obeying(outside({v: inside[grid.cells(v)] for v in range(len(grid))}))
    return ties

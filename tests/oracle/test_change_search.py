"""The search for few changes, alone, against plain evaluation of every point."""

import numpy as np
import pytest
from random_problems import POINTS, VARIABLES, place_of, random_problem

from xlogic.clock import NEVER
from xlogic.problem.cost import Budget, Cost
from xlogic.solvers.change_search.backend import ChangeSearch
from xlogic.solvers.counting import counts_changes
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Sat


@pytest.mark.parametrize("seed", range(60))
def test_a_budget_has_a_witness_exactly_if_some_point_within_it_is_one(seed):
    given, random = random_problem(seed, "cells"), np.random.default_rng(seed)
    space = given.problem.space
    problem = given.problem
    search = ChangeSearch(problem, Options())
    for box in given.boxes(8):
        origin, is_paid = POINTS[random.integers(len(POINTS))], (random.random(VARIABLES) < 0.8) & problem.reads
        fees = is_paid[space.grid.owners].astype(float)
        fees[space.locate(origin)] = 0
        cost, changes = Cost(fees, np.zeros(VARIABLES), origin), (origin != POINTS) @ is_paid.astype(int)
        assert counts_changes(problem, cost)
        for amount in range(VARIABLES + 1):
            answer, within = (
                search.solve(box, NEVER, Budget(cost, amount)),
                given.witnesses_in(box) & (changes <= amount),
            )
            assert within[place_of(answer.values)] if isinstance(answer, Sat) else not within.any()

"""The simplex method against HiGHS, on random programmes."""

import numpy as np
import pytest
from scipy.optimize import linprog

from xlogic.solvers.simplex import solved


def programmes(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        rows, columns = random.integers(1, 9), random.integers(1, 30)
        table = random.integers(-3, 4, (rows + 1, columns + 1)) * 10.0 ** random.integers(-3, 4, (rows + 1, 1))
        table[:-1, -1] *= 3
        upper = random.choice([0.0, 0.5, 1.0, 7.0, np.inf], columns)
        yield table, np.where(np.isinf(upper) & (table[-1, :-1] > 0), 1.0, upper)


def greatest(row, upper):
    slopes = np.where(abs(row[:-1]) > 1e-9, row[:-1], 0.0)
    return row[-1] + slopes[slopes > 0] @ upper[slopes > 0]


def test_the_optimum_and_the_multipliers_that_prove_it():
    statuses = set()
    for table, upper in programmes(400):
        rows, objective = table[:-1], table[-1]
        point, multipliers, weight = solved(table, upper, -np.inf, 1e-11)
        truth = linprog(-objective[:-1], -rows[:, :-1], rows[:, -1], bounds=[(0, top) for top in upper])
        statuses.add(truth.status)
        assert (weight > 0) == truth.success and (multipliers >= 0).all()
        if truth.success:
            best = pytest.approx(objective[-1] - truth.fun, rel=1e-6, abs=1e-6)
            assert (rows @ [*point, 1] > -1e-6).all() and (point >= 0).all() and (point <= upper).all()
            assert objective @ [*point, 1] == best
            assert greatest(objective + multipliers @ rows / weight, upper) == best
        else:
            assert greatest(multipliers @ rows, upper) < 0
    assert statuses == {0, 2}


def test_it_stops_early_only_with_a_bound_below_the_cutoff():
    early = 0
    for table, upper in programmes(400):
        point, multipliers, weight = solved(table, upper, 0.0, 1e-11)
        if weight and (table[:-1] @ [*point, 1] < -1e-6).any():
            early += 1
            assert greatest(weight * table[-1] + multipliers @ table[:-1], upper) < 0
    assert early

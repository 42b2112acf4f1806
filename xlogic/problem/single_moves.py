"""The value of a sum after each move of a single variable away from a point, from one pass over its leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats, Ints
from xlogic.compiled import compiled
from xlogic.model.grid import Grid
from xlogic.model.leaves import Leaves
from xlogic.problem.problem import Problem, Sum


class Moves(NamedTuple):
    """Each move takes a variable to a value, which lies in a cell."""

    variables: Ints
    cells: Ints
    values: Floats


def sums_after(problem: Problem, sums: Sequence[Sum], points: Floats, moves: Moves) -> dict[Sum, Floats]:
    """Each sum, with a line for each point and a column for each move. Curves are taken at their lower bounds."""
    grid, leaves = problem.space.grid, problem.leaves
    rows = list(dict.fromkeys([*(argument for total in sums for argument, _ in total.curves), *sums]))
    weights, cells = np.zeros((len(leaves), len(rows))), grid.locate(points)
    for j, total in enumerate(rows):
        weights[leaves.of_trees(total.trees), j] = total.weights
    after = dict(zip(rows, weights_after(leaves, weights, grid, cells)[..., moves.cells], strict=True))
    for total, values in after.items():
        values += total.constant + sum(curve.bounds(after[argument])[0] for argument, curve in total.curves)
        for table, own, new in (total.offsets, 1.0, 1.0), (total.slopes, points, moves.values):
            if table is not None:
                terms = table[cells] * np.nan_to_num(own)
                values += (terms.sum(axis=1, keepdims=True) - terms)[:, moves.variables]
                values += table[moves.cells] * np.nan_to_num(new)
    return after


def weights_after(leaves: Leaves, weights: Floats, grid: Grid, points: Ints) -> Floats:
    """For each column of weights, each point and each cell: the total of the leaves reached after a move there."""
    return _steps(leaves.run_starts, leaves.runs, grid.starts, grid.owners, weights, points).cumsum(axis=2)[..., :-1]


@compiled
def _steps(run_starts: Ints, runs: Array, starts: Ints, owners: Ints, weights: Floats, points: Ints) -> Floats:
    """The differences from cell to cell. A leaf counts for the variable that misses it, or for all if none does."""
    steps = np.zeros((weights.shape[1], len(points), len(owners) + 1))
    for p, point in enumerate(points):
        for leaf in range(len(weights)):
            first, end = run_starts[leaf], run_starts[leaf + 1]
            misses, missed, is_inside = 0, -1, False
            for run in range(first, end):
                v = owners[runs[run, 0]]
                is_inside |= (runs[run, 0] <= point[v]) & (point[v] < runs[run, 1])
                if run + 1 == end or owners[runs[run + 1, 0]] != v:
                    misses, missed, is_inside = misses + (not is_inside), missed if is_inside else v, False
                    if misses > 1:
                        break
            for j in range(weights.shape[1] if misses < 2 else 0):
                own, weight, previous = steps[j, p], weights[leaf, j], -1
                own[0] += 0.0 if misses else weight
                for run in range(first, end):
                    v = owners[runs[run, 0]]
                    if not misses and v != previous:
                        own[starts[v]] -= weight
                        own[starts[v + 1]] += weight
                    if not misses or v == missed:
                        own[runs[run, 0]] += weight
                        own[runs[run, 1]] -= weight
                    previous = v
    return steps

"""A first witness from the data, for a forest so large that a search with no budget is slow and takes much memory."""

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem
from xlogic.queries.context import QueryContext
from xlogic.solvers.optimize import taken_back

MANY_RUNS = 2_000_000  # Such a search begins by copying every run, at 24 bytes each.
MOST_ROWS, ROWS_AT_ONCE = 8_192, 256
MOST_REPLAYS = 16  # For each batch of rows. Constraints or a target may rule out most rows of another class.


def witness_in_data(context: QueryContext, problem: Problem, box: Bools, cost: Cost) -> Floats | None:
    """A cheap witness that is made of a row of the data, if the problem is large and one is found.

    Wherever a row's value lies outside the box, the origin's stands in for it.
    """
    space, rows = problem.space, context.reference.rows
    if len(problem.leaves.runs) < MANY_RUNS or len(space) != rows.shape[1] or problem.continuous.any():
        return None
    cells = space.grid.locate(rows[:: 1 + len(rows) // MOST_ROWS])
    cells = np.where(box[cells], cells, space.locate(cost.origin))
    cells = cells[box[cells].all(axis=1)]
    cells = cells[np.argsort(cost.least(space)[cells].sum(axis=1), kind="stable")]
    for first in range(0, len(cells), ROWS_AT_ONCE):
        points = space.nearest(cells[first : first + ROWS_AT_ONCE], cost.origin)
        others = points[context.model.classifier.classify(points) != context.label]
        for point in filter(problem.verdict, others[:MOST_REPLAYS]):
            return taken_back(problem, point, cost.origin, box)
    return None

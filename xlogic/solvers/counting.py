"""The choice of a shortcut for a budget that counts changes. Each is an incomplete back end of limited effort."""

import numpy as np

from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Backend
from xlogic.solvers.bitset_search import backend as bitsets
from xlogic.solvers.change_search import backend as changes
from xlogic.solvers.options import Options

FEW_CELLS = 4  # If most variables have no more, the tree of boxes is small, and the cheaper nodes of bit sets win.


def search_for_counts(problem: Problem, cost: Cost, options: Options) -> Backend | None:
    """The shortcut that suits a problem without offsets, if any does."""
    grid = problem.space.grid
    if not cost.whole or problem.curved:
        return None
    # A cost on an indicator reaches the trees only through constraints, which neither bound follows.
    constrained = grid.owners[problem.constraints.runs[:, 0]]
    if len(constrained) and (grid.holding(cost.fees > 0) & ~problem.reads)[constrained].any():
        return None
    can_repair = options.change_search and changes.suits(problem, cost)
    has_few_cells = np.median(np.add.reduceat(problem.space.open, grid.starts[:-1])) <= FEW_CELLS
    if options.bitset_search and bitsets.suits(problem) and (has_few_cells or not can_repair):
        return bitsets.BitsetSearch(problem, options)
    return changes.ChangeSearch(problem, options) if can_repair else None

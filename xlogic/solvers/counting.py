"""The choice of a shortcut for a budget, mostly of changes. Each is an incomplete back end of limited effort."""

from dataclasses import replace

import numpy as np

from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Backend
from xlogic.solvers.bitset_search import backend as bitsets
from xlogic.solvers.change_search import backend as changes
from xlogic.solvers.options import Options
from xlogic.solvers.subsets import Search, Subsets

FEW_CELLS = 4  # If most variables have no more, the tree of boxes is small, and the cheaper nodes of bit sets win.


def search_for_counts(problem: Problem, cost: Cost, options: Options, search: Search) -> Backend | None:
    """The shortcut that suits a problem without offsets, if any does. `search` is the complete one."""
    grid = problem.space.grid
    if not cost.whole and options.bitset_search and bitsets.suits_any_cost(problem):
        return bitsets.BitsetSearch(problem, options)
    if not cost.whole or problem.curved:
        return None
    is_count, constrained = counts_changes(problem, cost), grid.owners[problem.constraints.runs[:, 0]]
    can_repair = is_count and options.change_search and changes.suits(problem)
    if len(constrained) and (grid.holding(cost.fees > 0) & ~problem.reads)[constrained].any():  # Indicators pay.
        if can_repair and any(total.implied for total in problem.sums):
            search = _repairing(problem, cost, options)
        return Subsets(problem, options, search) if is_count and options.subsets else None
    has_few_cells = np.median(np.add.reduceat(problem.space.open, grid.starts[:-1])) <= FEW_CELLS
    if options.bitset_search and bitsets.suits(problem) and (has_few_cells or not can_repair):
        return bitsets.BitsetSearch(problem, options)
    return changes.ChangeSearch(problem, options) if can_repair else None


def counts_changes(problem: Problem, cost: Cost) -> bool:
    """Whether each variable is free, or costs 1 in all cells but the origin's."""
    counts = problem.space.grid.holding(cost.fees > 0)[problem.space.grid.owners]
    counts[problem.space.locate(cost.origin)] = False
    return bool((cost.fees == counts).all())


def _repairing(problem: Problem, cost: Cost, options: Options) -> Search:
    """On two points the dual bound is poor even without a budget, so a point is repaired, with every move free."""
    repairing, free = changes.ChangeSearch(problem, options), Budget(replace(cost, fees=0 * cost.fees), 0)
    return lambda box, _, deadline: repairing.candidates(box, free, deadline)

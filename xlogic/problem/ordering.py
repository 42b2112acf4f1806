"""Pairs of leaves that two points cannot reach when one of them lies beyond the other in some feature.

A constraint can say that order, but the bound sees it only through messages, and then needs many splits. With those
pairs gone, a model whose every tree is monotone has no leaf left that helps, and the difference cut refutes it at once.
"""

from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats
from xlogic.problem.problem import Problem


def in_order(problem: Problem, before: int, after: int, ranks: Floats, may_tie: bool) -> Problem:
    """The problem without the leaves in which `after` has no cell that ranks above one of `before`, or ties with it.

    The two variables have the same cells, and one without a rank (NaN) takes no part.
    """
    highest, lowest = _highest(problem, after, ranks), -_highest(problem, before, -ranks)
    alive, leaves = highest >= lowest if may_tie else highest > lowest, problem.leaves
    kept = problem.with_sums(lambda total: replace(total, weights=total.weights[alive[leaves.of_trees(total.trees)]]))
    return replace(kept, leaves=leaves.only(alive), quanta=problem.quanta[alive])


def _highest(problem: Problem, variable: int, ranks: Floats) -> Floats:
    """For each leaf, the highest rank among the open cells that it allows a variable."""
    leaves, cells = problem.leaves, problem.space.grid.cells(variable)
    ranks = np.append(np.where(problem.space.open[cells] & ~np.isnan(ranks), ranks, -np.inf), -np.inf)
    own = np.flatnonzero((cells.start <= leaves.runs[:, 0]) & (leaves.runs[:, 0] < cells.stop))
    # Few runs are distinct, and each is packed into one number so that those are quick to find.
    distinct, kinds = np.unique((leaves.runs[own] - cells.start) @ np.array([len(ranks), 1]), return_inverse=True)
    tops = np.maximum.reduceat(ranks, np.stack(np.divmod(distinct, len(ranks)), axis=1).ravel())[::2]
    highest = np.full(len(leaves), ranks.max())
    highest[leaves.run_owners[own]] = -np.inf
    np.maximum.at(highest, leaves.run_owners[own], tops[kinds])
    return highest

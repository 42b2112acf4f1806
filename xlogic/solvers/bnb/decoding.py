"""Decoding: from the dual solution to a point, and coordinate ascent from there.

The decoded point puts each variable in the cell that scored best in its last update. If that is no witness, one round
of coordinate ascent (iterated conditional modes) moves each variable in turn to the cell that is best given the others.
This is only a heuristic for finding witnesses early: a refutation never rests on it.
"""

import numpy as np

from xlogic.compiled import inlined, unsigned
from xlogic.problem.problem import floor_of as plain_floor_of
from xlogic.solvers.bnb.envelopes import clears_curves, has_curves
from xlogic.solvers.bnb.state import NONE, Record, State

floor_of = inlined(plain_floor_of)
REWARD = 4  # In units of the scale, reaching a leaf outweighs any change of weights, which is at most 2.


@inlined
def _floor(s: State, node: Record, disjunct: int, j: int) -> float:
    return floor_of(s.sums[disjunct, j], node.quantum) - s.lines[j, s.progress[0].depth].intercept


@inlined
def weighted_floor(s: State, node: Record) -> float:
    """sum_j mu_j * floor_j. A point whose weighted sum is below this fails at least one of the sums."""
    progress, floor = s.progress[0], 0.0
    for j in range(s.disjuncts[progress.disjunct].sums):
        floor += s.multipliers[j, progress.depth] * _floor(s, node, progress.disjunct, j)
    return floor


@inlined
def is_sure(s: State, node: Record, disjunct: int) -> bool:
    """Whether the measured point satisfies every sum beyond doubt."""
    sure = True
    for j in range(s.disjuncts[disjunct].sums):
        total = s.sums[disjunct, j]
        sure &= s.surplus[j] >= (0.0 if node.quantum or total.implied else 2 * total.margin)
    return sure and (not has_curves(s) or clears_curves(s, node))


@inlined
def find_top_leaves(s: State, node: Record) -> None:
    for t in range(node.first_tree, node.end_tree):
        tree = s.trees[t]
        tree.top_leaf = tree.first_leaf
        for leaf in range(tree.first_leaf, tree.end_leaf):
            if s.leaves[leaf].adjusted > s.leaves[tree.top_leaf].adjusted:
                tree.top_leaf = leaf


@inlined
def enter_top_leaf(s: State, node: Record) -> None:
    """With one tree, the cheapest point of its top leaf is the best, so no search is needed."""
    find_top_leaves(s, node)
    for v in range(node.first_variable, node.end_variable):
        variable, cheapest = s.variables[v], np.inf
        for r in range(variable.first_run, variable.end_run):
            if s.run_leaves[r] == s.trees[node.first_tree].top_leaf:
                for c in range(s.edges[s.runs[r].low], s.edges[s.runs[r].high]):
                    if s.cells[c].open and s.cells[c].cost < cheapest:
                        cheapest, variable.decoded = s.cells[c].cost, c


@inlined
def place(s: State, node: Record) -> None:
    """Count, for each leaf, the variables whose decoded cell lies outside it. A point reaches the leaves with none."""
    for leaf in range(node.first_leaf, node.end_leaf):
        s.leaves[leaf].misses = s.leaves[leaf].tests
    for v in range(node.first_variable, node.end_variable):
        _count_decoded(s, s.variables[v], -1)


@inlined
def _count_decoded(s: State, variable: Record, change: int) -> None:
    decoded = variable.decoded
    for r in range(variable.first_run, variable.end_run):
        run = s.runs[r]
        s.leaves[s.run_leaves[r]].misses += change * ((s.edges[run.low] <= decoded) & (decoded < s.edges[run.high]))


@inlined
def measure(s: State, node: Record, disjunct: int) -> float:
    """Find each sum's surplus at the decoded point, and return its cost. A tree with no leaf there is a heavy loss."""
    sums, penalty = s.disjuncts[disjunct].sums, REWARD * s.disjuncts[disjunct].scale
    stranded = 0
    for j in range(sums):
        s.surplus[j] = -_floor(s, node, disjunct, j)
    for t in range(node.first_tree, node.end_tree):
        tree, reached = s.trees[t], unsigned(NONE)
        for leaf in range(tree.first_leaf, tree.end_leaf):
            reached = leaf if s.leaves[leaf].misses == 0 else reached
        tree.reached = reached
        stranded += reached == NONE
        for j in range(sums * (reached != NONE)):
            s.surplus[j] += s.weights[j, reached]
    for j in range(sums * (stranded > 0)):
        s.surplus[j] = min(s.surplus[j], penalty / 2) - penalty * stranded
    cost = 0.0
    for v in range(node.first_variable, node.end_variable):
        cost += s.cells[s.variables[v].decoded].cost
    return cost


@inlined
def ascend(s: State, node: Record, disjunct: int, remaining_budget: float, balancing: bool) -> None:
    """Move each variable to the affordable cell that is best for the weighted sum, or for the weakest sum."""
    depth = s.progress[0].depth
    sums, reward = s.disjuncts[disjunct].sums, REWARD * s.disjuncts[disjunct].scale
    for v in range(node.first_variable, node.end_variable):
        variable = s.variables[v]
        first, count = variable.first_cell, variable.end_cell - variable.first_cell
        _count_decoded(s, variable, +1)
        for j in range(sums):
            _values_along(s, variable, j, reward)
        remaining_budget += s.cells[variable.decoded].cost
        top, cheapest = -np.inf, np.inf
        for spot in range(count):
            cell, weakest, weighted = s.cells[first + spot], np.inf, 0.0
            for j in range(sums):
                weakest = weakest if s.sums[disjunct, j].implied else min(weakest, s.scratch[j, spot])
                weighted += s.multipliers[j, depth] * s.scratch[j, spot]
            weakest = -np.inf if cell.cost > remaining_budget else weakest if balancing else weighted
            if cell.open and (weakest > top or (weakest == top and cell.cost < cheapest)):
                top, cheapest, variable.decoded = weakest, cell.cost, first + spot
        for j in range(sums):
            s.surplus[j] = s.scratch[j, variable.decoded - first]
        remaining_budget -= s.cells[variable.decoded].cost
        _count_decoded(s, variable, -1)


@inlined
def _values_along(s: State, variable: Record, j: int, reward: float) -> None:
    """A sum's surplus at each cell of one variable, the others staying where they are."""
    values, first, count = s.scratch[j], variable.first_cell, variable.end_cell - variable.first_cell
    for spot in range(count + 1):
        values[spot] = 0.0
    for r in range(variable.first_run, variable.end_run):
        run = s.runs[r]
        if s.leaves[s.run_leaves[r]].misses == 1:
            values[s.edges[run.low] - first] += s.weights[j, s.run_leaves[r]] + reward
            values[s.edges[run.high] - first] -= s.weights[j, s.run_leaves[r]] + reward
    for spot in range(1, count):
        values[spot] += values[spot - 1]
    shift = s.surplus[j] - values[variable.decoded - first]
    for spot in range(count):
        values[spot] += shift


@inlined
def write_point(s: State, node: Record) -> None:
    for v in range(node.first_variable, node.end_variable):
        s.point[s.variables[v].id] = s.cells[s.variables[v].decoded].id

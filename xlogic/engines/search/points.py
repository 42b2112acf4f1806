"""The point that a view's picks make: its sums, and a climb to a better one."""

import numpy as np

from xlogic.compiled import step, unsigned
from xlogic.engines.search.state import NONE, Record, State
from xlogic.model import problem

floor_of = step(problem.floor_of)


@step
def mixed_floor(s: State, view: Record) -> float:
    """A point whose mixture of sums is below this fails at least one of them."""
    progress, floor = s.progress[0], 0.0
    for j in range(s.ways[progress.way].sums):
        floor += s.mix[j, progress.depth] * floor_of(s.sums[progress.way, j], view.grain)
    return floor


@step
def is_sure(s: State, view: Record, way: int) -> bool:
    """Whether the measured point satisfies every sum beyond doubt."""
    sure = True
    for j in range(s.ways[way].sums):
        total = s.sums[way, j]
        sure &= s.surplus[j] >= (0.0 if view.grain or total.implied else 2 * total.margin)
    return sure


@step
def find_top_leaves(s: State, view: Record) -> None:
    for t in range(view.first_tree, view.end_tree):
        tree = s.trees[t]
        tree.top = tree.first_leaf
        for leaf in range(tree.first_leaf, tree.end_leaf):
            if s.leaves[leaf].adjusted > s.leaves[tree.top].adjusted:
                tree.top = leaf


@step
def enter_top_leaf(s: State, view: Record) -> None:
    """With one tree, the cheapest point of its top leaf is the best, so no search is needed."""
    find_top_leaves(s, view)
    for v in range(view.first_variable, view.end_variable):
        variable, cheapest = s.variables[v], np.inf
        for r in range(variable.first_run, variable.end_run):
            if s.run_leaves[r] == s.trees[view.first_tree].top:
                for c in range(s.edges[s.runs[r].low], s.edges[s.runs[r].high]):
                    if s.cells[c].open and s.cells[c].cost < cheapest:
                        cheapest, variable.pick = s.cells[c].cost, c


@step
def place(s: State, view: Record) -> None:
    """Count, for each leaf, the variables whose pick lies outside it."""
    for leaf in range(view.first_leaf, view.end_leaf):
        s.leaves[leaf].misses = s.leaves[leaf].tests
    for v in range(view.first_variable, view.end_variable):
        _count_pick(s, s.variables[v], -1)


@step
def _count_pick(s: State, variable: Record, change: int) -> None:
    pick = variable.pick
    for r in range(variable.first_run, variable.end_run):
        run = s.runs[r]
        s.leaves[s.run_leaves[r]].misses += change * ((s.edges[run.low] <= pick) & (pick < s.edges[run.high]))


@step
def measure(s: State, view: Record, way: int) -> float:
    """Find each sum's surplus at the picked point, and return its cost. A tree with no leaf there is a heavy loss."""
    sums, penalty = s.ways[way].sums, 4 * s.ways[way].scale
    stranded = 0
    for j in range(sums):
        s.surplus[j] = -floor_of(s.sums[way, j], view.grain)
    for t in range(view.first_tree, view.end_tree):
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
    for v in range(view.first_variable, view.end_variable):
        cost += s.cells[s.variables[v].pick].cost
    return cost


@step
def climb(s: State, view: Record, way: int, funds: float, balancing: bool) -> None:
    """Move each variable in turn to the affordable cell that is best for the mixture, or for the weakest sum."""
    depth = s.progress[0].depth
    sums, bonus = s.ways[way].sums, 4 * s.ways[way].scale
    for v in range(view.first_variable, view.end_variable):
        variable = s.variables[v]
        first, count = variable.first_cell, variable.end_cell - variable.first_cell
        _count_pick(s, variable, +1)
        for j in range(sums):
            _values_along(s, variable, j, bonus)
        funds += s.cells[variable.pick].cost
        top, cheapest = -np.inf, np.inf
        for spot in range(count):
            cell, weakest, mixed = s.cells[first + spot], np.inf, 0.0
            for j in range(sums):
                weakest = weakest if s.sums[way, j].implied else min(weakest, s.scratch[j, spot])
                mixed += s.mix[j, depth] * s.scratch[j, spot]
            weakest = -np.inf if cell.cost > funds else weakest if balancing else mixed
            if cell.open and (weakest > top or (weakest == top and cell.cost < cheapest)):
                top, cheapest, variable.pick = weakest, cell.cost, first + spot
        for j in range(sums):
            s.surplus[j] = s.scratch[j, variable.pick - first]
        funds -= s.cells[variable.pick].cost
        _count_pick(s, variable, -1)


@step
def _values_along(s: State, variable: Record, j: int, bonus: float) -> None:
    """A sum's surplus at each cell of one variable, the others staying where they are."""
    values, first, count = s.scratch[j], variable.first_cell, variable.end_cell - variable.first_cell
    for spot in range(count + 1):
        values[spot] = 0.0
    for r in range(variable.first_run, variable.end_run):
        run = s.runs[r]
        if s.leaves[s.run_leaves[r]].misses == 1:
            values[s.edges[run.low] - first] += s.weights[j, s.run_leaves[r]] + bonus
            values[s.edges[run.high] - first] -= s.weights[j, s.run_leaves[r]] + bonus
    for spot in range(1, count):
        values[spot] += values[spot - 1]
    shift = s.surplus[j] - values[variable.pick - first]
    for spot in range(count):
        values[spot] += shift


@step
def write_point(s: State, view: Record) -> None:
    for v in range(view.first_variable, view.end_variable):
        s.point[s.variables[v].id] = s.cells[s.variables[v].pick].id

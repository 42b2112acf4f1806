"""The bound on one sum: each leaf's gain over the current point is shared among the variables that must move for it.

A leaf that needs n changes gives each of them 1/n of its gain, and one that needs none shares it among the free
variables that miss it. Then for each variable v and cell c

    gain(v, c) = sum over trees of the largest share that a leaf which allows c gives v.

Whichever leaves a point reaches, its variables' gains add up to at least what it gains itself. So with b changes to
spare, the sum can rise by at most the highest gains of the free variables, plus the b highest among the unpaid ones.
"""

import numpy as np

from xlogic.compiled import inlined, signed, unsigned
from xlogic.solvers.change_search.state import CLOSED, NONE, Record, State


@inlined
def find_deficit(s: State, depth: int, j: int) -> float:
    """By how much the current point fails sum j. A constraint in which it has no leaf adds 0."""
    node, deficit = s.nodes[depth], s.shortfalls[depth, j]
    for t in range(node.first_tree, node.end_tree):
        deficit -= _weight_reached(s, s.trees[t], j)
    return deficit


@inlined
def _weight_reached(s: State, tree: Record, j: int) -> float:
    return 0.0 if tree.reached == NONE else s.weights[s.leaves[tree.reached].id, j]


@inlined
def find_gains(s: State, node: Record, j: int) -> float:
    """Fill in sum j's gains. Returns the plain bound on its rise, in which each tree takes its best leaf."""
    gains, plain = s.gains[j], 0.0
    for v in range(node.first_variable, node.end_variable):
        variable = s.variables[v]
        variable.copied = NONE
        for c in range(variable.first_cell, variable.end_cell):
            gains[c] = 0.0
    for t in range(node.first_tree, node.end_tree):
        tree, most = s.trees[t], 0.0
        base = _weight_reached(s, tree, j)
        for k in range(tree.first_leaf, tree.end_leaf):
            leaf = s.leaves[k]
            gain = s.weights[leaf.id, j] - base
            if gain > 0:
                most = max(most, gain)
                _share_out(s, node, leaf, gain / (leaf.needs or leaf.misses), t, j)
        plain += most
    return plain


@inlined
def _share_out(s: State, node: Record, leaf: Record, share: float, tree: int, j: int) -> None:
    gains, earlier = s.gains[j], s.earlier
    for r in range(leaf.first_run, leaf.end_run):
        run = s.runs[r]
        variable = s.variables[unsigned(node.first_variable + run.variable)]
        if run.missed & (variable.unpaid | (leaf.needs == 0)):
            if variable.copied != tree:
                variable.copied = tree
                for c in range(variable.first_cell, variable.end_cell):
                    earlier[c] = gains[c]
            for c in range(run.low, run.high):
                raised = earlier[c] + share
                gains[c] = raised if raised > gains[c] else gains[c]


@inlined
def find_tops(s: State, node: Record, j: int) -> float:
    """Find each variable's highest gain among its open cells, and return the bound on the rise of sum j."""
    largest, spare, rise = s.largest, signed(node.spare), 0.0
    for place in range(spare + 1):
        largest[place] = 0.0
    for v in range(node.first_variable, node.end_variable):
        variable = s.variables[v]
        top, best = 0.0, variable.at
        for c in range(variable.first_cell, variable.end_cell):
            if s.gains[j, c] > top and s.cells[c].state != CLOSED:
                top, best = s.gains[j, c], c
        variable.top, variable.best, place = top, best, spare
        while variable.unpaid and place and largest[place - 1] < top:
            largest[place], place = largest[place - 1], place - 1
        largest[place] = top
        rise += 0.0 if variable.unpaid else top
    for place in range(spare):
        rise += largest[place]
    return rise


@inlined
def close_hopeless_cells(s: State, node: Record, j: int, slack: float) -> None:
    """Close each cell, other than the current point's, in which the bound would fall by more than its slack."""
    displaced = s.largest[node.spare - 1] if node.spare else np.inf
    for v in range(node.first_variable, node.end_variable):
        variable = s.variables[v]
        least = (max(variable.top, displaced) if variable.unpaid else variable.top) - slack
        for c in range(variable.first_cell, variable.end_cell) if least > 0 else range(variable.at, variable.at):
            if s.gains[j, c] < least and c != variable.at:
                s.cells[c].state = CLOSED


@inlined
def reward_leaving(s: State, node: Record) -> None:
    """In place of sum 0's gains, reward the cells of one variable that lie outside the first tree's reached leaf."""
    leaf = s.leaves[s.trees[node.first_tree].reached]
    place = s.runs[leaf.first_run].variable
    for v in range(node.first_variable, node.end_variable):
        s.variables[v].top = v == node.first_variable + place
    variable = s.variables[node.first_variable + place]
    for c in range(variable.first_cell, variable.end_cell):
        s.gains[0, c] = 1.0
        for run in s.runs[leaf.first_run : leaf.end_run]:
            s.gains[0, c] *= not run.low <= c < run.high
        variable.best = c if s.gains[0, c] else variable.best

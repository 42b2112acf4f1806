"""Branching: where to split a node.

The variable with the highest merit is split, where merit = runs / cells ** CELL_POWER * sqrt(disagreement). A variable
with many runs decides many leaves, and one with few cells is soon settled. The *disagreement* is the duality gap that
the variable causes: the total by which trees fall short of their best leaf because its decoded cell lies outside that
leaf. With several sums that says little, and is left out.

A *wide* search, for an extreme of the whole domain, does best to split the numbers that have many cells early. So
there both powers are smaller, and the disagreement always counts.
"""

import numpy as np

from xlogic.compiled import inlined, signed, unsigned
from xlogic.solvers.bnb.decoding import find_top_leaves
from xlogic.solvers.bnb.state import NONE, Record, State

CELL_POWER = 0.6  # It is below 1 because one split settles many runs of a number, however many cells it has.
WIDE_POWER = 0.2  # Of both. Gaps between scores on default boosters take about a fifth of the time with it.
LOST_GAP = 1e-3  # As a share of the scale: the gap of a tree whose decoded leaf has been pruned, and so has no weight.
NEITHER = 2  # The side of a cell that is already closed.


@inlined
def choose_split(s: State, node: Record) -> None:
    """Set `node.branch`, and give each of its cells a side. Side 0 holds the decoded cell, and is searched first."""
    find_top_leaves(s, node)
    most, has_several_sums = -1.0, s.disjuncts[s.progress[0].disjunct].sums > 1
    is_wide = s.progress[0].is_wide
    for v in range(node.first_variable, node.end_variable):
        variable, choices = s.variables[v], 0
        for c in range(variable.first_cell, variable.end_cell):
            choices += s.cells[c].open
        runs, cells = variable.end_run - variable.first_run, variable.end_cell - variable.first_cell
        gap = 1.0 if has_several_sums and not is_wide else _disagreement(s, variable) + 1e-12
        merit = runs * (gap / cells) ** WIDE_POWER if is_wide else runs / cells**CELL_POWER * np.sqrt(gap)
        # Splitting a variable that has one open cell only tidies the view, so it comes last.
        if merit * (choices > 1) > most:
            most, node.branch = merit * (choices > 1), v
    variable = s.variables[node.branch]
    _disagreement(s, variable)
    low, high = _part_to_split_off(s, variable)
    node.split_first, node.split_end = low, high
    holds_decoded = low <= variable.decoded < high
    for c in range(variable.first_cell, variable.end_cell):
        s.cells[c].side = ((low <= c < high) != holds_decoded) if s.cells[c].open else NEITHER


@inlined
def _disagreement(s: State, variable: Record) -> float:
    """Credit each cut with the gaps of the trees whose top leaf lies across it from the decoded cell.

    Returns the total.
    """
    votes, first, decoded = s.scratch[0], variable.first_cell, variable.decoded
    for c in range(first, variable.end_cell):
        votes[c - first] = 0.0
    total = 0.0
    for b in range(variable.first_block, variable.end_block):
        block = s.blocks[b]
        tree, cut = s.trees[block.tree], unsigned(NONE)
        for r in range(block.first_run, block.end_run):
            if s.run_leaves[r] == tree.top_leaf:
                low, high = s.edges[s.runs[r].low], s.edges[s.runs[r].high]
                if low <= decoded < high:
                    cut = unsigned(NONE)
                    break
                cut = high if high <= decoded else min(cut, low)
        if cut != NONE:
            lost = tree.reached == NONE or s.leaves[tree.reached].adjusted == -np.inf
            gap = (
                LOST_GAP * s.disjuncts[s.progress[0].disjunct].scale
                if lost
                else tree.best - s.leaves[tree.reached].adjusted
            )
            votes[cut - first] += max(gap, 0.0)
            total += max(gap, 0.0)
    return total


@inlined
def _part_to_split_off(s: State, variable: Record) -> tuple[int, int]:
    """A range of cells. A number is cut at the median of the disagreement, and a category loses its decoded level."""
    first, end, votes = signed(variable.first_cell), signed(variable.end_cell), s.scratch[0]
    lowest, highest, cheapest, dearest, total = end, first, signed(variable.decoded), 0.0, 0.0
    for c in range(first, end):
        total += votes[c - first]
        if s.cells[c].open:
            lowest, highest, dearest = min(lowest, c), c, max(dearest, s.cells[c].cost)
            cheapest = c if s.cells[c].cost < s.cells[cheapest].cost else cheapest
    below_dearest = 0
    for c in range(first, end):
        below_dearest += s.cells[c].open and s.cells[c].cost < dearest
    if below_dearest == 1:  # Any change costs the same, so first settle whether there is one.
        return cheapest, cheapest + 1
    if not variable.ordered:
        return signed(variable.decoded), signed(variable.decoded) + 1
    cut, passed = (lowest + highest + 1) // 2, 0.0
    for c in range(first, end):
        if passed < total / 2:
            cut, passed = c, passed + votes[c - first]
    return first, min(max(cut, lowest + 1), max(highest, lowest + 1))

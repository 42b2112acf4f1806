"""Where to split a view.

The best variable is much tested, has few cells, and is one over which the trees' top leaves disagree with the
picked point. With several sums that disagreement says little, and is left out.
"""

import numpy as np

from xlogic.compiled import signed, step, unsigned
from xlogic.engines.search.points import find_top_leaves
from xlogic.engines.search.state import NONE, Record, State

NEITHER = 2  # The side of a cell that is already closed.


@step
def choose_split(s: State, view: Record) -> None:
    """Set `view.branch`, and give each of its cells a side. Side 0 holds the pick."""
    find_top_leaves(s, view)
    most, is_mixed = -1.0, s.ways[s.progress[0].way].sums > 1
    for v in range(view.first_variable, view.end_variable):
        variable, choices = s.variables[v], 0
        for c in range(variable.first_cell, variable.end_cell):
            choices += s.cells[c].open
        merit = (variable.end_run - variable.first_run) / (variable.end_cell - variable.first_cell) ** 0.6
        merit *= 1.0 if is_mixed else np.sqrt(_tally(s, variable) + 1e-12)
        # Splitting a variable that has one open cell only tidies the view, so it comes last.
        if merit * (choices > 1) > most:
            most, view.branch = merit * (choices > 1), v
    variable = s.variables[view.branch]
    _tally(s, variable)
    low, high = _part_to_split_off(s, variable)
    view.split_first, view.split_end = low, high
    holds_pick = low <= variable.pick < high
    for c in range(variable.first_cell, variable.end_cell):
        s.cells[c].side = ((low <= c < high) != holds_pick) if s.cells[c].open else NEITHER


@step
def _tally(s: State, variable: Record) -> float:
    """Credit each cut with the gaps of the trees whose top leaf lies across it from the pick. Returns the total."""
    votes, first, pick = s.scratch[0], variable.first_cell, variable.pick
    for c in range(first, variable.end_cell):
        votes[c - first] = 0.0
    total = 0.0
    for b in range(variable.first_block, variable.end_block):
        block = s.blocks[b]
        tree, cut = s.trees[block.tree], unsigned(NONE)
        for r in range(block.first_run, block.end_run):
            if s.run_leaves[r] == tree.top:
                low, high = s.edges[s.runs[r].low], s.edges[s.runs[r].high]
                if low <= pick < high:
                    cut = unsigned(NONE)
                    break
                cut = high if high <= pick else min(cut, low)
        if cut != NONE:
            lost = tree.reached == NONE or s.leaves[tree.reached].adjusted == -np.inf
            gap = 1e-3 * s.ways[s.progress[0].way].scale if lost else tree.best - s.leaves[tree.reached].adjusted
            votes[cut - first] += max(gap, 0.0)
            total += max(gap, 0.0)
    return total


@step
def _part_to_split_off(s: State, variable: Record) -> tuple[int, int]:
    first, end, votes = signed(variable.first_cell), signed(variable.end_cell), s.scratch[0]
    lowest, highest, cheapest, dearest, total = end, first, signed(variable.pick), 0.0, 0.0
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
        return signed(variable.pick), signed(variable.pick) + 1
    cut, passed = (lowest + highest + 1) // 2, 0.0
    for c in range(first, end):
        if passed < total / 2:
            cut, passed = c, passed + votes[c - first]
    return first, min(max(cut, lowest + 1), max(highest, lowest + 1))

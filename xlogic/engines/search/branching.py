"""Where to split a view: on the variable over which the trees' best leaves disagree most with the picked point."""

import numpy as np

from xlogic.compiled import step
from xlogic.engines.search.state import NONE, Record, State

NEITHER = 2  # The side of a cell that is already closed.


@step
def choose_split(s: State, view: Record) -> None:
    """Set `view.branch`, and give each of its cells a side. Side 0 holds the pick."""
    _find_top_leaves(s, view)
    most = -1.0
    for v in range(view.first_variable, view.end_variable):
        dispute = _tally(s, s.variables[v])
        if dispute > most:
            most, view.branch = dispute, v
    variable = s.variables[view.branch]
    _tally(s, variable)
    low, high = _part_to_split_off(s, variable)
    holds_pick = low <= variable.pick < high
    for c in range(variable.first_cell, variable.end_cell):
        s.cells[c].side = ((low <= c < high) != holds_pick) if s.cells[c].open else NEITHER


@step
def _find_top_leaves(s: State, view: Record) -> None:
    for t in range(view.first_tree, view.end_tree):
        tree = s.trees[t]
        tree.top = tree.first_leaf
        for leaf in range(tree.first_leaf, tree.end_leaf):
            if s.leaves[leaf].adjusted > s.leaves[tree.top].adjusted:
                tree.top = leaf


@step
def _tally(s: State, variable: Record) -> float:
    """Credit each cut with the gaps of the trees whose top leaf lies across it from the pick. Returns the total."""
    votes, first, pick = s.scratch[0], variable.first_cell, variable.pick
    choices = 0
    for c in range(first, variable.end_cell):
        votes[c - first] = 0.0
        choices += s.cells[c].open
    total = 0.0
    for b in range(variable.first_block, variable.end_block):
        block = s.blocks[b]
        tree, cut = s.trees[block.tree], np.uint32(NONE)
        for r in range(block.first_run, block.end_run):
            if s.runs[r].leaf == tree.top:
                low, high = s.edges[s.runs[r].low], s.edges[s.runs[r].high]
                if low <= pick < high:
                    cut = np.uint32(NONE)
                    break
                cut = high if high <= pick else min(cut, low)
        if cut != NONE:
            lost = tree.reached == NONE or s.leaves[tree.reached].adjusted == -np.inf
            gap = (
                1e-3 * s.ways[s.progress[0].way].scale
                if lost
                else tree.best - s.leaves[tree.reached].adjusted
            )
            votes[cut - first] += max(gap, 0.0)
            total += max(gap, 0.0)
    # With no dispute anywhere, the most tested variable is split. One with a single cell only tidies the view.
    return total + 1e-12 * (variable.end_run - variable.first_run) if choices > 1 else 0.0


@step
def _part_to_split_off(s: State, variable: Record) -> tuple[int, int]:
    first, end, votes = np.int64(variable.first_cell), np.int64(variable.end_cell), s.scratch[0]
    lowest, highest, cheapest, dearest, total = end, first, np.int64(variable.pick), 0.0, 0.0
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
        return np.int64(variable.pick), np.int64(variable.pick) + 1
    cut, passed = (lowest + highest + 1) // 2, 0.0
    for c in range(first, end):
        if passed < total / 2:
            cut, passed = c, passed + votes[c - first]
    return first, min(max(cut, lowest + 1), max(highest, lowest + 1))

"""The depth-first loop. It stops after a set amount of work and can be resumed.

If a node's current point fails no sum, it is found. Otherwise the sum is taken whose deficit is the largest part of
what it can still gain, and a variable that can gain much for it. A child moves that variable to its better cells, and
the node goes on without them. Its gains stay valid as it loses cells, but grow loose, so now and then it is made anew.
"""

from xlogic.compiled import Held, compiled, inlined, unsigned
from xlogic.solvers.change_search.nodes import has_room, make_child
from xlogic.solvers.change_search.shares import (
    close_hopeless_cells,
    find_deficit,
    find_gains,
    find_tops,
    reward_leaving,
)
from xlogic.solvers.change_search.state import CHOSEN, CLOSED, NONE, Record, State

EXHAUSTED, FOUND, PAUSED, FULL = range(4)
REFUTED, NO_SUM = -1, -2  # In place of a sum.
MOST_TRIED = 4  # A node is made anew after this many children.
BETTER = 0.25  # A variable's better cells gain at least this share of its best.


@compiled
def advance(held: Held[State], work_limit: int) -> int:
    """Search until something stops it. At depth 0 it starts from the root. After FOUND it rejects that point."""
    s = held.value
    progress = s.progress[0]
    while progress.work < work_limit:
        depth = progress.depth
        node, j = s.nodes[depth], _tightest_sum(s, depth) if depth else NO_SUM
        if j != REFUTED and not has_room(s, depth):
            return FULL
        splits = depth > 0 and j != REFUTED and node.tried < MOST_TRIED
        branch = _choose_cells(s, node, j) if splits else unsigned(NONE)
        child_depth = depth + (splits or depth == 0)
        is_made = j != REFUTED and make_child(s, depth, child_depth, branch)
        if splits:
            _close_chosen_cells(s, s.variables[branch])
        progress.depth = child_depth if is_made else depth if splits else depth - 1
        if progress.depth <= 0:
            return EXHAUSTED
        if is_made and _measure(s, child_depth) and child_depth > depth:
            return FOUND
    return PAUSED


@inlined
def _measure(s: State, depth: int) -> bool:
    """Find a new node's deficits, and the gains of the sums that have one. Returns whether none has."""
    node, holds = s.nodes[depth], True
    for j in range(s.deficits.shape[1]):
        s.deficits[depth, j] = find_deficit(s, depth, j)
        if s.deficits[depth, j] > 0 and not node.is_refuted:
            holds, node.is_refuted = False, find_gains(s, node, j) < s.deficits[depth, j]
    return holds


@inlined
def _tightest_sum(s: State, depth: int) -> int:
    """The sum to branch on, with its tops in place. NO_SUM means that the current point was found, and rejected."""
    node, tightest, most, sums = s.nodes[depth], NO_SUM, 0.0, s.deficits.shape[1]
    if node.is_refuted or node.first_tree == node.end_tree:
        return REFUTED
    for turn in range(sums + 1):  # The last turn is for the tightest again, since later sums may have closed cells.
        j = turn if turn < sums else max(tightest, 0)
        deficit = s.deficits[depth, j]
        if deficit > 0:
            rise = find_tops(s, node, j)
            if rise < deficit:
                return REFUTED
            if turn < sums:
                close_hopeless_cells(s, node, j, rise - deficit)
            if deficit / rise > most:
                tightest, most = j, deficit / rise
    return tightest


@inlined
def _choose_cells(s: State, node: Record, j: int) -> int:
    """Choose the better cells of a variable that gains much, has many runs and is soon settled. Returns it."""
    node.tried += 1
    if j == NO_SUM:
        j, node.tried = 0, MOST_TRIED
        reward_leaving(s, node)
    branch, most = node.first_variable, 0.0
    for v in range(node.first_variable, node.end_variable):
        variable = s.variables[v]
        merit = variable.top * variable.runs / (variable.end_cell - variable.first_cell) ** 0.5
        if merit > most:
            branch, most = unsigned(v), merit
    variable = s.variables[branch]
    for c in range(variable.first_cell, variable.end_cell):
        if s.cells[c].state != CLOSED and s.gains[j, c] >= BETTER * variable.top:
            s.cells[c].state = CHOSEN
    return branch


@inlined
def _close_chosen_cells(s: State, variable: Record) -> None:
    for c in range(variable.first_cell, variable.end_cell):
        s.cells[c].state *= s.cells[c].state != CHOSEN

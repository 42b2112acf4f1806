"""Making the view of a smaller box from the view above it."""

import numpy as np

from xlogic.arrays import Floats
from xlogic.compiled import signed, step
from xlogic.engines.search.copying import keep_blocks
from xlogic.engines.search.segments import best_between, index_scores
from xlogic.engines.search.state import NONE, Record, State


@step
def refresh(s: State, variable: Record) -> None:
    """After the cells of a view's branch have opened or closed, note which leaves it blocks."""
    note_open_cells(s, variable)
    run = signed(variable.first_run)
    while run < variable.end_run:
        leaf = s.leaves[s.run_leaves[run]]
        leaf.blocked, run = is_shut(s, variable, run)


@step
def note_open_cells(s: State, variable: Record) -> int:
    """Rank and count a variable's open cells, and note if there is only one."""
    variable.only, count = NONE, _rank_open_cells(s, variable)
    if count == 1:
        for cell in range(variable.first_cell, variable.end_cell):
            variable.only = cell if s.cells[cell].open else variable.only
    return count


@step
def is_shut(s: State, variable: Record, run: int) -> tuple[bool, int]:
    """Whether a leaf's runs, which begin here, hold none of the ranked cells; and where they end."""
    rank, first, leaf, shut = s.marks[0], variable.first_cell, s.run_leaves[run], True
    while run < variable.end_run and s.run_leaves[run] == leaf:
        shut &= rank[s.edges[s.runs[run].low] - first] == rank[s.edges[s.runs[run].high] - first]
        run += 1
    return shut, run


@step
def _rank_open_cells(s: State, variable: Record) -> int:
    """Count a variable's open cells, and mark each cell, and the end, with the number before it."""
    rank, count = s.marks[0], 0
    for cell in range(variable.first_cell, variable.end_cell):
        rank[cell - variable.first_cell] = count
        count += s.cells[cell].open
    rank[variable.end_cell - variable.first_cell] = count
    return count


@step
def charge_tolls(s: State, view: Record) -> float:
    """Find what each leaf costs beyond the view's cheapest point, and return the cost of that point."""
    for leaf in range(view.first_leaf, view.end_leaf):
        s.leaves[leaf].toll = 0.0
    cheapest = 0.0
    for v in range(view.first_variable, view.end_variable):
        variable, savings = s.variables[v], s.scratch[0]
        first, count = variable.first_cell, variable.end_cell - variable.first_cell
        least, most = np.inf, 0.0
        for place in range(count):
            cell = s.cells[first + place]
            savings[place] = -cell.cost if cell.open else -np.inf
            least, most = min(least, -savings[place]), max(most, cell.cost * cell.open)
        cheapest += least
        if most > least:
            index_scores(s.scratch, count)
            _charge_runs(s, variable, least)
    return cheapest


@step
def _charge_runs(s: State, variable: Record, least: float) -> None:
    first, run = variable.first_cell, signed(variable.first_run)
    while run < variable.end_run:
        leaf, saving = s.run_leaves[run], -np.inf
        while run < variable.end_run and s.run_leaves[run] == leaf:
            low, high = s.edges[s.runs[run].low] - first, s.edges[s.runs[run].high] - first
            saving = max(saving, best_between(s.scratch, low, high))
            run += 1
        s.leaves[leaf].toll += -saving - least


@step
def has_room(s: State, depth: int) -> bool:
    """Whether a view as large as this one fits below it."""
    view = s.views[depth]
    above = s.views[max(depth - 1, 0)]
    shared = depth > 0
    return (
        depth + 1 < len(s.views)
        and 2 * view.end_tree - view.first_tree <= len(s.trees)
        and 2 * view.end_leaf - view.first_leaf <= len(s.leaves)
        and 2 * view.end_variable - view.first_variable <= len(s.variables)
        and 2 * view.end_cell - shared * above.end_cell <= len(s.cells)
        and 2 * view.end_block - shared * above.end_block < len(s.blocks)
        and 2 * view.end_edge - shared * above.end_edge <= len(s.edges)
        and 2 * view.end_run - shared * above.end_run < len(s.runs)
    )


@step
def begin_below(view: Record, below: Record) -> None:
    below.first_tree = below.end_tree = view.end_tree
    below.first_leaf = below.end_leaf = view.end_leaf
    below.first_variable = below.end_variable = view.end_variable
    below.end_cell, below.end_block = view.end_cell, view.end_block
    below.end_edge, below.end_run = view.end_edge, view.end_run
    below.spent, below.price = view.spent, view.price
    below.grain, below.stage = 1.0, 0


@step
def keep_leaves(s: State, tree: Record, below: Record, weights: Floats, shift: int, slack: float, funds: float) -> bool:
    """Copy a tree's leaves that are open, affordable and within `slack` of its best. Is there any?"""
    end, depth = signed(below.end_leaf), s.progress[0].depth
    for k in range(tree.first_leaf, tree.end_leaf) if depth else range(tree.first_open, tree.end_open):
        source = k if depth else s.open_leaves[k]
        leaf = s.leaves[source]
        s.slots[source] = NONE
        if leaf.adjusted >= tree.best - slack and not leaf.blocked and leaf.toll <= funds:
            copy = s.leaves[end]
            copy.adjusted, copy.grain = 0.0, leaf.grain
            copy.toll, copy.blocked, copy.tests = 0.0, False, 0
            for j in range(len(weights)):
                s.weights[j, end] = weights[j, source + shift]
                copy.adjusted += s.mix[j, depth] * s.weights[j, end]
            below.grain = min(below.grain, leaf.grain)
            s.slots[source], end = end, end + 1
    tree.slot, kept = below.end_tree, s.trees[below.end_tree]
    kept.first_leaf, kept.end_leaf, kept.id = below.end_leaf, end, tree.id
    below.end_tree, below.end_leaf = below.end_tree + 1, end
    return kept.first_leaf < kept.end_leaf


@step
def keep_variables(s: State, view: Record, below: Record) -> bool:
    """Copy what the kept leaves say about each variable, or settle it if they say nothing. Has each a cell?"""
    for v in range(view.first_variable, view.end_variable):
        variable, kept = s.variables[v], s.variables[below.end_variable]
        if variable.only != NONE:
            s.point[variable.id] = s.cells[variable.only].id
            below.spent += s.cells[variable.only].cost
            continue
        count = _rank_open_cells(s, variable)
        if count == 0:
            return False
        kept.first_block, kept.first_run, first_edge = below.end_block, below.end_run, below.end_edge
        if count > 1:
            keep_blocks(s, variable, below, count)
        kept.end_block, kept.end_run = below.end_block, below.end_run
        least = _merge_cells(s, variable, kept, below, first_edge)
        below.spent += least
        if kept.first_block == kept.end_block:
            s.point[variable.id] = s.cells[kept.first_cell].id
        else:
            kept.id, kept.ordered, kept.share = variable.id, variable.ordered, variable.share + view.price * least
            kept.only = NONE
            below.end_variable, below.end_cell = below.end_variable + 1, kept.end_cell
    return True


@step
def _merge_cells(s: State, variable: Record, kept: Record, below: Record, first_edge: int) -> float:
    """Replace open cells that no edge separates by the cheapest of them. Costs then count from the least."""
    merged, count = s.marks[1], s.marks[0, variable.end_cell - variable.first_cell]
    for place in range(count + 1):
        merged[place] = place == 0
    for edge in range(first_edge, below.end_edge):
        merged[s.edges[edge]] = True
    place, last, least = 0, signed(below.end_cell) - 1, np.inf
    for c in range(variable.first_cell, variable.end_cell):
        cell = s.cells[c]
        if cell.open:
            last += merged[place]
            if merged[place]:
                s.cells[last].first_id = cell.first_id
            if merged[place] or cell.cost < s.cells[last].cost:
                s.cells[last].id, s.cells[last].cost, s.cells[last].open = cell.id, cell.cost, True
            merged[place], place, least = last, place + 1, min(least, cell.cost)
    merged[count] = last + 1
    for edge in range(first_edge, below.end_edge):
        s.edges[edge] = merged[s.edges[edge]]
    kept.first_cell, kept.end_cell = below.end_cell, last + 1
    for c in range(kept.first_cell, kept.end_cell):
        s.cells[c].cost -= least
    return least

"""Making a node from its parent. The child is the problem presolved for its box, so deep nodes are cheap to bound.

It loses the leaves outside the box, the leaves that cost more than the budget, and, by reduced-cost fixing, each leaf
with adjusted(l) < best of its tree - (bound - floor). Cells that no remaining leaf tells apart are merged.
"""

import numpy as np

from xlogic.arrays import Floats
from xlogic.compiled import inlined, signed
from xlogic.solvers.bnb.copying import keep_blocks
from xlogic.solvers.bnb.range_maximum import best_between, index_scores
from xlogic.solvers.bnb.state import NONE, Record, State


@inlined
def refresh(s: State, variable: Record) -> None:
    """After the cells of a node's branching variable have opened or closed, note which leaves it blocks."""
    note_open_cells(s, variable)
    run = signed(variable.first_run)
    while run < variable.end_run:
        leaf = s.leaves[s.run_leaves[run]]
        leaf.blocked, run = is_excluded(s, variable, run)


@inlined
def note_open_cells(s: State, variable: Record) -> int:
    """Rank and count a variable's open cells, and note if there is only one."""
    variable.only, count = NONE, _rank_open_cells(s, variable)
    if count == 1:
        for cell in range(variable.first_cell, variable.end_cell):
            variable.only = cell if s.cells[cell].open else variable.only
    return count


@inlined
def is_excluded(s: State, variable: Record, run: int) -> tuple[bool, int]:
    """Whether a leaf's runs, which begin here, hold none of the ranked cells, and where those runs end."""
    rank, first, leaf, excluded = s.marks[0], variable.first_cell, s.run_leaves[run], True
    while run < variable.end_run and s.run_leaves[run] == leaf:
        excluded &= rank[s.edges[s.runs[run].low] - first] == rank[s.edges[s.runs[run].high] - first]
        run += 1
    return excluded, run


@inlined
def _rank_open_cells(s: State, variable: Record) -> int:
    """Count a variable's open cells, and mark each cell, and the end, with the number before it."""
    rank, count = s.marks[0], 0
    for cell in range(variable.first_cell, variable.end_cell):
        rank[cell - variable.first_cell] = count
        count += s.cells[cell].open
    rank[variable.end_cell - variable.first_cell] = count
    return count


@inlined
def find_min_extra_costs(s: State, node: Record) -> float:
    """Find the least that each leaf costs beyond the node's cheapest point, and return the cost of that point."""
    for leaf in range(node.first_leaf, node.end_leaf):
        s.leaves[leaf].min_extra_cost = 0.0
    cheapest = 0.0
    for v in range(node.first_variable, node.end_variable):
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
            _add_min_extra_costs(s, variable, least)
    return cheapest


@inlined
def _add_min_extra_costs(s: State, variable: Record, least: float) -> None:
    first, run = variable.first_cell, signed(variable.first_run)
    while run < variable.end_run:
        leaf, saving = s.run_leaves[run], -np.inf
        while run < variable.end_run and s.run_leaves[run] == leaf:
            low, high = s.edges[s.runs[run].low] - first, s.edges[s.runs[run].high] - first
            saving = max(saving, best_between(s.scratch, low, high))
            run += 1
        s.leaves[leaf].min_extra_cost += -saving - least


@inlined
def has_room(s: State, depth: int) -> bool:
    """Whether a child as large as this node fits on the stacks."""
    node = s.nodes[depth]
    parent = s.nodes[max(depth - 1, 0)]
    shared = depth > 0
    return (
        depth + 1 < len(s.nodes)
        and 2 * node.end_tree - node.first_tree <= len(s.trees)
        and 2 * node.end_leaf - node.first_leaf <= len(s.leaves)
        and 2 * node.end_variable - node.first_variable <= len(s.variables)
        and 2 * node.end_cell - shared * parent.end_cell <= len(s.cells)
        and 2 * node.end_block - shared * parent.end_block < len(s.blocks)
        and 2 * node.end_edge - shared * parent.end_edge <= len(s.edges)
        and 2 * node.end_run - shared * parent.end_run < len(s.runs)
    )


@inlined
def begin_child(node: Record, child: Record) -> None:
    child.first_tree = child.end_tree = node.end_tree
    child.first_leaf = child.end_leaf = node.end_leaf
    child.first_variable = child.end_variable = node.end_variable
    child.end_cell, child.end_block = node.end_cell, node.end_block
    child.end_edge, child.end_run = node.end_edge, node.end_run
    child.spent, child.cost_multiplier = node.spent, node.cost_multiplier
    child.quantum, child.stage = 1.0, 0


@inlined
def keep_leaves(
    s: State, tree: Record, child: Record, weights: Floats, shift: int, slack: float, remaining_budget: float
) -> bool:
    """Copy a tree's leaves that are open, affordable and within `slack` of its best. Returns whether there is any."""
    end, depth = signed(child.end_leaf), s.progress[0].depth
    for k in range(tree.first_leaf, tree.end_leaf) if depth else range(tree.first_open, tree.end_open):
        source = k if depth else s.open_leaves[k]
        leaf = s.leaves[source]
        s.slots[source] = NONE
        if leaf.adjusted >= tree.best - slack and not leaf.blocked and leaf.min_extra_cost <= remaining_budget:
            copy = s.leaves[end]
            copy.adjusted, copy.quantum = 0.0, leaf.quantum
            copy.min_extra_cost, copy.blocked, copy.tests = 0.0, False, 0
            for j in range(len(weights)):
                s.weights[j, end] = weights[j, source + shift]
                copy.adjusted += s.multipliers[j, depth] * s.weights[j, end]
            child.quantum = min(child.quantum, leaf.quantum)
            s.slots[source], end = end, end + 1
    tree.slot, kept = child.end_tree, s.trees[child.end_tree]
    kept.first_leaf, kept.end_leaf, kept.id = child.end_leaf, end, tree.id
    child.end_tree, child.end_leaf = child.end_tree + 1, end
    return kept.first_leaf < kept.end_leaf


@inlined
def keep_variables(s: State, node: Record, child: Record) -> bool:
    """Copy what the kept leaves say about each variable, or decide it if they say nothing. False if one has no cell."""
    for v in range(node.first_variable, node.end_variable):
        variable, kept = s.variables[v], s.variables[child.end_variable]
        if variable.only != NONE:
            s.point[variable.id] = s.cells[variable.only].id
            child.spent += s.cells[variable.only].cost
            continue
        count = _rank_open_cells(s, variable)
        if count == 0:
            return False
        kept.first_block, kept.first_run, first_edge = child.end_block, child.end_run, child.end_edge
        if count > 1:
            keep_blocks(s, variable, child, count)
        kept.end_block, kept.end_run = child.end_block, child.end_run
        least = _merge_cells(s, variable, kept, child, first_edge)
        child.spent += least
        if kept.first_block == kept.end_block:
            s.point[variable.id] = s.cells[kept.first_cell].id
        else:
            kept.id, kept.ordered, kept.singleton_bound = (
                variable.id,
                variable.ordered,
                variable.singleton_bound + node.cost_multiplier * least,
            )
            kept.only = NONE
            child.end_variable, child.end_cell = child.end_variable + 1, kept.end_cell
    return True


@inlined
def _merge_cells(s: State, variable: Record, kept: Record, child: Record, first_edge: int) -> float:
    """Replace open cells that no edge separates by the cheapest of them. Costs then count from the least."""
    merged, count = s.marks[1], s.marks[0, variable.end_cell - variable.first_cell]
    for place in range(count + 1):
        merged[place] = place == 0
    for edge in range(first_edge, child.end_edge):
        merged[s.edges[edge]] = True
    place, last, least = 0, signed(child.end_cell) - 1, np.inf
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
    for edge in range(first_edge, child.end_edge):
        s.edges[edge] = merged[s.edges[edge]]
    kept.first_cell, kept.end_cell = child.end_cell, last + 1
    for c in range(kept.first_cell, kept.end_cell):
        s.cells[c].cost -= least
    return least

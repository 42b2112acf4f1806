"""Making a node from its parent, whose place it may take.

The child loses the leaves that lie outside its box or need too many changes, the runs that its box satisfies, and the
trees that are decided. Cells that no remaining leaf tells apart are merged.

A cell's *tally* packs three counts in one integer: whether it is open, whether the current point is in it, and whether
leaving it needs a change. So one difference of running totals says all that matters about a run.
"""

from xlogic.compiled import inlined, signed, unsigned
from xlogic.solvers.change_search.state import CHOSEN, CLOSED, NONE, Record, State

MISS, NEED = 1 << 32, 1 << 48  # The units of the second and the third count.
NODE_WORK = 100  # What a node costs in work before any of its runs is visited.


@inlined
def has_room(s: State, depth: int) -> bool:
    """Whether a child as large as the root fits on the stacks, below this node."""
    node, root = s.nodes[depth], s.nodes[0]
    return (
        depth + 1 < len(s.nodes)
        and node.end_tree + root.end_tree <= len(s.trees)
        and node.end_leaf + root.end_leaf <= len(s.leaves)
        and node.end_run + root.end_run < len(s.runs)
        and node.end_variable + root.end_variable <= len(s.variables)
        and node.end_cell + root.end_cell < len(s.cells)
    )


@inlined
def make_child(s: State, depth: int, child_depth: int, branch: int) -> bool:
    """The child has the open cells, and of the variable `branch` only the chosen ones. False if it is plainly empty."""
    node, child, above = s.nodes[depth], s.nodes[child_depth], s.nodes[child_depth - 1]
    first_variable, end_variable = node.first_variable, node.end_variable
    spare = signed(node.spare)
    s.progress[0].work += NODE_WORK + node.end_run - (s.nodes[depth - 1].end_run if depth else 0)
    for v in range(first_variable, end_variable):
        variable = s.variables[v]
        spare -= variable.unpaid and (v == branch or s.cells[variable.at].state == CLOSED)
    if spare < 0 or not _tally_cells(s, node, branch, spare):
        return False
    for j in range(s.shortfalls.shape[1]):
        s.shortfalls[child_depth, j] = s.shortfalls[depth, j]
    if not _keep_trees(s, node, child_depth, spare):
        return False
    for r in range(above.end_run, child.end_run):
        s.cells[s.runs[r].low].is_edge = s.cells[s.runs[r].high].is_edge = True
    child.first_variable, child.end_variable, child.end_cell = above.end_variable, above.end_variable, above.end_cell
    for v in range(first_variable, end_variable):
        _keep_variable(s, s.variables[v], child, v - first_variable)
    for r in range(above.end_run, child.end_run):
        run = s.runs[r]
        run.low, run.high = s.cells[run.low].slot, s.cells[run.high].slot
        run.variable = s.totals[run.variable]
        s.variables[unsigned(child.first_variable + run.variable)].runs += 1
    child.spare, child.tried, child.is_refuted = spare, 0, False
    return True


@inlined
def _tally_cells(s: State, node: Record, branch: int, spare: int) -> bool:
    """Place the child's current point, and add up the tallies. False if a variable has no cell."""
    s.tallies[s.variables[node.first_variable].first_cell] = 0
    for v in range(node.first_variable, node.end_variable):
        variable, passed = s.variables[v], 0
        at = variable.best if v == branch or s.cells[variable.at].state == CLOSED else variable.at
        if at == NONE:
            return False
        is_unpaid = variable.unpaid and at == variable.at
        least = CHOSEN + 1 if is_unpaid and spare == 0 else CHOSEN if v == branch else CLOSED + 1
        first = s.tallies[variable.first_cell]
        for c in range(variable.first_cell, variable.end_cell):
            passed += 1 + MISS + NEED * is_unpaid if c == at else s.cells[c].state >= least
            s.tallies[c + 1], s.cells[c].is_edge = first + passed, False
        s.totals[v - node.first_variable] = passed
    return True


@inlined
def _keep_trees(s: State, node: Record, child_depth: int, spare: int) -> bool:
    """Copy each tree's remaining leaves. False if some tree has none."""
    child, above = s.nodes[child_depth], s.nodes[child_depth - 1]
    end_tree, end_leaf, end_run = above.end_tree, above.end_leaf, above.end_run
    for t in range(node.first_tree, node.end_tree):
        first_leaf, first_run, reached = end_leaf, end_run, unsigned(NONE)
        for k in range(s.trees[t].first_leaf, s.trees[t].end_leaf):
            end = _keep_leaf(s, s.leaves[k], s.leaves[end_leaf], end_run, spare)
            if end != NONE:
                reached = end_leaf if s.leaves[end_leaf].misses == 0 else reached
                end_leaf, end_run = unsigned(end_leaf + 1), end
        if end_leaf == first_leaf:
            return False
        if end_run == first_run:
            end_leaf = first_leaf
            for j in range(s.shortfalls.shape[1]):
                s.shortfalls[child_depth, j] -= s.weights[s.leaves[first_leaf].id, j]
        else:
            tree, end_tree = s.trees[end_tree], unsigned(end_tree + 1)
            tree.first_leaf, tree.end_leaf, tree.reached = first_leaf, end_leaf, reached
    child.first_tree, child.end_tree, child.end_leaf, child.end_run = above.end_tree, end_tree, end_leaf, end_run
    return True


@inlined
def _keep_leaf(s: State, leaf: Record, kept: Record, first_run: int, spare: int) -> int:
    """Copy a leaf's runs, and return where they end, or NONE if the leaf is lost."""
    runs, tallies, end, opening, inside, outside = s.runs, s.tallies, first_run, first_run, 0, 0
    for r in range(leaf.first_run, leaf.end_run):
        low, high, v, is_last = runs[r].low, runs[r].high, runs[r].variable, runs[r].last
        tally, copy = tallies[high] - tallies[low], runs[end]
        copy.low, copy.high, copy.variable, copy.last = low, high, v, False
        inside, end = inside + tally, unsigned(end + (tally != 0))
        if is_last:
            excluded = s.totals[v] - inside
            outside += excluded
            if inside == 0 or outside >> 48 > spare:
                return unsigned(NONE)
            runs[unsigned(end - 1)].last = True
            runs[opening].missed = excluded >= MISS
            if opening + 1 < end:
                for own in range(opening, end):
                    runs[own].missed = excluded >= MISS
            opening = end = end if excluded else opening
            inside = 0
    kept.id, kept.first_run, kept.end_run = leaf.id, first_run, end
    kept.needs, kept.misses = outside >> 48, (outside & (NEED - 1)) >> 32
    return end


@inlined
def _keep_variable(s: State, variable: Record, child: Record, place: int) -> None:
    """Merge the open cells that no edge parts, and keep the variable if more than one is left."""
    first, end, at, is_new, is_unpaid = child.end_cell, child.end_cell, child.end_cell, True, False
    for c in range(variable.first_cell, variable.end_cell):
        cell, tally = s.cells[c], s.tallies[c + 1] - s.tallies[c]
        cell.slot, is_new = end, is_new | cell.is_edge
        if tally and (is_new or tally >= MISS):
            end = unsigned(end + is_new)
            merged, is_new = s.cells[unsigned(end - 1)], False
            merged.id, merged.state = cell.id, CLOSED + 1
            if tally >= MISS:
                at, is_unpaid, s.point[variable.id] = unsigned(end - 1), tally >= NEED, cell.id
    s.cells[variable.end_cell].slot = end if end - first > 1 else first
    if end - first > 1:
        kept = s.variables[child.end_variable]
        kept.id, kept.first_cell, kept.end_cell, kept.at, kept.unpaid = variable.id, first, end, at, is_unpaid
        kept.runs = 0
        s.totals[place] = child.end_variable - child.first_variable
        child.end_variable, child.end_cell = child.end_variable + 1, end

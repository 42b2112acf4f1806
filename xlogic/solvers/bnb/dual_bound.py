"""The bound: block coordinate descent on a Lagrangian dual decomposition, with each tree as a subproblem.

The technique is that of MAP inference in graphical models (Sontag, Globerson and Jaakkola, "Introduction to Dual
Decomposition for Inference"), and its optimum is the bound of the linear relaxation in which trees agree on each
variable.

The sums of a disjunct are first made one. With multipliers mu_j >= 0, a leaf weighs w(l) = sum_j mu_j * w_j(l), and a
witness x has sum_t w(leaf_t(x)) >= floor. It also has cost(x) <= B, the remaining budget, which gets a multiplier
rho >= 0. Now give each tree t, for each variable v that it tests, any function m_tv of v's cell: its *message*. Then

    sum_t w(leaf_t(x))  <=  sum_t (w(leaf_t(x)) + sum_v m_tv(x_v))
                          + sum_v (-sum_t m_tv(x_v) - rho * cost_v(x_v))  +  rho * B,

since the messages cancel and the cost is within B. Maximising each bracket by itself gives the bound:

    bound = sum_t max_l adjusted(l)  +  sum_v singleton_bound(v)  +  rho * B,
    adjusted(l)        = w(l) + sum_v max(m_tv(c) for the cells c that l allows),
    singleton_bound(v) = max_c (-sum_t m_tv(c) - rho * cost_v(c)).

That is valid for any messages, so the checker can confirm it without knowing how they were found. A node whose bound is
below the floor holds no witness. Messages are not stored by cell: each run holds the highest among its own cells.

One update sets all the messages of one variable to their best values. Let best_t(c) be tree t's highest adjusted weight
among the leaves that allow cell c, without v's own message, and score(c) = sum_t best_t(c) - rho * cost_v(c). The trees
and v together can add no more than top = max_c score(c). The update reaches that by making each of the n trees worth
(score(c) - top) / n in each cell, so it never raises the bound. Each tree's messages are then shifted to a maximum of
0, and the singleton bound takes up the difference. A cell whose score cannot lift the bound to the floor is closed.
"""

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.compiled import inlined, unsigned
from xlogic.solvers.bnb.range_maximum import best_between, clear, index_scores, larger
from xlogic.solvers.bnb.state import NONE, Record, State

LARGEST = 1e300  # It stands for infinity where a true infinity must still compare as beyond it.


@inlined
def recount_bound(s: State, node: Record, remaining_budget: float) -> None:
    """Add up the bound from its parts."""
    bound = node.cost_multiplier * remaining_budget * (1 + 1e-9) if node.cost_multiplier else 0.0
    for t in range(node.first_tree, node.end_tree):
        tree = s.trees[t]
        tree.best = _best_leaf(s.leaves, tree)
        bound += tree.best
    for v in range(node.first_variable, node.end_variable):
        bound += s.variables[v].singleton_bound
    node.bound = bound


@inlined
def _best_leaf(leaves: Array, tree: Record) -> float:
    best = -np.inf
    for leaf in range(tree.first_leaf, tree.end_leaf):
        best = larger(best, leaves[leaf].adjusted)
    return best


@inlined
def pass_messages(s: State, node: Record, floor: float, remaining_budget: float) -> None:
    """Update each variable once, or stop as soon as the bound is below `floor`."""
    for v in range(node.first_variable, node.end_variable):
        if not node.bound >= floor:
            return
        variable = s.variables[v]
        others = node.bound - variable.singleton_bound - _gather(s, variable)
        # A recorded proof rests on its last messages alone, so then no cell may be closed by an earlier bound.
        lowest = -LARGEST if s.progress[0].recording else floor
        top = _score_cells(s, variable, node.cost_multiplier, remaining_budget, lowest - others)
        node.bound = others + top
        if node.bound >= lowest:
            _scatter(s, variable, top)


@inlined
def _gather(s: State, variable: Record) -> float:
    """Find best_t for each segment, and leave the differences of their total from cell to cell in the last row of
    scratch.

    Returns what those trees now contribute to the bound.
    """
    edges, segments, blocks = s.edges, s.segments, s.blocks[variable.first_block : variable.end_block]
    first, changes, contribution = variable.first_cell, s.scratch[-1], 0.0
    clear(changes[: variable.end_cell - first + 1])
    for edge in range(blocks[0].first_edge, blocks[-1].last_edge):
        segments[edge] = -np.inf
    _best_in_segments(s, variable)
    for block in blocks:
        tree = s.trees[block.tree]
        contribution += tree.best
        untested = _best_leaf(s.leaves, tree)  # The leaves that test v are at minus infinity now.
        for edge in range(block.first_edge, block.last_edge):
            segments[edge] = larger(segments[edge], untested)
            if segments[edge] > -np.inf:
                changes[edges[edge] - first] += segments[edge]
                changes[edges[edge + 1] - first] -= segments[edge]
            else:
                for cell in range(edges[edge], edges[edge + 1]):
                    s.cells[cell].open = False
    return contribution


@inlined
def _best_in_segments(s: State, variable: Record) -> None:
    """Until `_scatter`, a run's message is replaced by its leaf's weight without it, and the leaf is set aside."""
    segments, previous, rest = s.segments, unsigned(NONE), 0.0
    for r in range(variable.first_run, variable.end_run):
        run, leaf = s.runs[r], s.run_leaves[r]
        rest = rest if leaf == previous else s.leaves[leaf].adjusted - s.messages[r]
        previous, s.messages[r], s.leaves[leaf].adjusted = leaf, rest, -np.inf
        # Most runs span one or two segments, and a loop over so few would be mispredicted.
        last = unsigned(run.high - 1)
        segments[run.low], segments[last] = larger(segments[run.low], rest), larger(segments[last], rest)
        if run.low + 1 < last:
            for edge in range(run.low, last):
                segments[edge] = larger(segments[edge], rest)


@inlined
def _score_cells(s: State, variable: Record, cost_multiplier: float, remaining_budget: float, least: float) -> float:
    """Close the cells that score below `least`, decode the variable to its best cell, and return that cell's score."""
    changes, scores = s.scratch[-1], s.scratch[0]
    gain, top = 0.0, -np.inf
    for place in range(variable.end_cell - variable.first_cell):
        cell = s.cells[variable.first_cell + place]
        gain += changes[place]
        score = gain - cost_multiplier * cell.cost
        cell.gain, cell.open = gain, cell.open & (score >= least) & (cell.cost <= remaining_budget)
        scores[place] = score if cell.open else -np.inf
        if scores[place] > top:
            top, variable.decoded = score, variable.first_cell + place
    return top


@inlined
def _scatter(s: State, variable: Record, top: float) -> None:
    """Set m_tv = (score - top) / n - best_t in each segment, and add the messages to the leaves again.

    Each tree's messages are then shifted so that the highest is 0, which is the message of a leaf that does not test v.
    """
    edges, segments = s.edges, s.segments
    first, singleton_bound = variable.first_cell, top
    part = 1.0 / (variable.end_block - variable.first_block)
    index_scores(s.scratch, variable.end_cell - first)
    for b in range(variable.first_block, variable.end_block):
        block, highest = s.blocks[b], -np.inf
        for edge in range(block.first_edge, block.last_edge):
            best = best_between(s.scratch, edges[edge] - first, edges[edge + 1] - first)
            segments[edge] = (best - top) * part - segments[edge] if best > -np.inf else -np.inf
            highest = larger(highest, segments[edge])
        block.highest, s.trees[block.tree].best, singleton_bound = highest, -highest, singleton_bound + highest
    variable.singleton_bound = singleton_bound
    for r in range(variable.first_run, variable.end_run):
        run, leaf = s.runs[r], s.leaves[s.run_leaves[r]]
        message = _best_of(segments, run.low, run.high) - s.blocks[run.block].highest
        leaf.adjusted = larger(leaf.adjusted, s.messages[r] + message)
    for r in range(variable.first_run, variable.end_run):
        adjusted = s.leaves[s.run_leaves[r]].adjusted
        s.messages[r] = adjusted - s.messages[r] if adjusted > -np.inf else 0.0


@inlined
def _best_of(values: Floats, first: int, end: int) -> float:
    best = larger(values[first], values[unsigned(end - 1)])
    if first + 2 < end:
        for place in range(first, end):
            best = larger(best, values[place])
    return best


@inlined
def update_cost_multiplier(s: State, node: Record, remaining_budget: float, scale: float, pace: float) -> None:
    """Move rho towards the value at which the variables' best cells just use up the budget, which bisection finds.

    Lowering rho can raise a singleton bound by the fall times the variable's dearest cell, so that much is added.
    """
    low, high = 0.0, max(4 * node.cost_multiplier, scale / max(remaining_budget, 1e-9))
    if _spending(s, node, 0.0) <= remaining_budget:
        high = 0.0
    # Any rho is valid and the scores change at the next pass, so 2% is near enough.
    while high - low > 0.02 * high and high > 1e-6 * scale:
        middle = (low + high) / 2
        low, high = (middle, high) if _spending(s, node, middle) > remaining_budget else (low, middle)
    cost_multiplier = node.cost_multiplier + pace * (high - node.cost_multiplier)
    for v in range(node.first_variable, node.end_variable):
        s.variables[v].singleton_bound += max(0.0, node.cost_multiplier - cost_multiplier) * _dearest(s, s.variables[v])
    node.cost_multiplier = cost_multiplier


@inlined
def _spending(s: State, node: Record, cost_multiplier: float) -> float:
    """The cost of the cells that would be best under this multiplier."""
    total = 0.0
    for v in range(node.first_variable, node.end_variable):
        top, cost = -np.inf, 0.0
        for c in range(s.variables[v].first_cell, s.variables[v].end_cell):
            cell = s.cells[c]
            if cell.open and cell.gain - cost_multiplier * cell.cost > top:
                top, cost = cell.gain - cost_multiplier * cell.cost, cell.cost
        total += cost
    return total


@inlined
def _dearest(s: State, variable: Record) -> float:
    dearest = 0.0
    for c in range(variable.first_cell, variable.end_cell):
        dearest = larger(dearest, s.cells[c].cost * s.cells[c].open)
    return dearest


@inlined
def raise_multiplier(s: State, node: Record, j: int, amount: float) -> None:
    """Add to the multiplier of sum j. The messages stay valid, since any messages are."""
    s.multipliers[j, s.progress[0].depth] += amount
    for leaf in range(node.first_leaf, node.end_leaf):
        s.leaves[leaf].adjusted += amount * s.weights[j, leaf]

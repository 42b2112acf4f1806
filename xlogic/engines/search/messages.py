"""The dual bound.

Each leaf's *adjusted* weight is its own plus a message for each variable that it tests, and each variable has
a *share* that is at least what its messages take away at any cell, less that cell's priced cost. So at every
point, the sum is at most the trees' best adjusted weights plus the shares plus the priced budget. Updating a
variable moves weight between its trees until they agree on its best cell, and never raises that bound.
"""

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.compiled import step, unsigned
from xlogic.engines.search.segments import best_between, clear, index_scores, larger
from xlogic.engines.search.state import NONE, Record, State

LARGEST = 1e300


@step
def recount_bound(s: State, view: Record, funds: float) -> None:
    bound = view.price * funds * (1 + 1e-9) if view.price else 0.0
    for t in range(view.first_tree, view.end_tree):
        tree = s.trees[t]
        tree.best = _best_leaf(s.leaves, tree)
        bound += tree.best
    for v in range(view.first_variable, view.end_variable):
        bound += s.variables[v].share
    view.bound = bound


@step
def _best_leaf(leaves: Array, tree: Record) -> float:
    best = -np.inf
    for leaf in range(tree.first_leaf, tree.end_leaf):
        best = larger(best, leaves[leaf].adjusted)
    return best


@step
def pass_messages(s: State, view: Record, floor: float, funds: float) -> None:
    """Update each variable once, or stop as soon as the bound is below `floor`."""
    for v in range(view.first_variable, view.end_variable):
        if not view.bound >= floor:
            return
        variable = s.variables[v]
        others = view.bound - variable.share - _gather(s, variable)
        # A recorded proof rests on its last messages alone, so then no cell may be closed by an earlier bound.
        lowest = -LARGEST if s.progress[0].recording else floor
        top = _score_cells(s, variable, view.price, funds, lowest - others)
        view.bound = others + top
        if view.bound >= lowest:
            _scatter(s, variable, top)


@step
def _gather(s: State, variable: Record) -> float:
    """Find each tree's best leaf in each segment, without this variable's messages, and add them up by cell.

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
        indifferent = _best_leaf(s.leaves, tree)
        for edge in range(block.first_edge, block.last_edge):
            segments[edge] = larger(segments[edge], indifferent)
            if segments[edge] > -np.inf:
                changes[edges[edge] - first] += segments[edge]
                changes[edges[edge + 1] - first] -= segments[edge]
            else:
                for cell in range(edges[edge], edges[edge + 1]):
                    s.cells[cell].open = False
    return contribution


@step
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


@step
def _score_cells(s: State, variable: Record, price: float, funds: float, floor: float) -> float:
    """Close the cells that cannot reach `floor`, pick the best, and return its score."""
    changes, scores = s.scratch[-1], s.scratch[0]
    gain, top = 0.0, -np.inf
    for place in range(variable.end_cell - variable.first_cell):
        cell = s.cells[variable.first_cell + place]
        gain += changes[place]
        score = gain - price * cell.cost
        cell.gain, cell.open = gain, cell.open & (score >= floor) & (cell.cost <= funds)
        scores[place] = score if cell.open else -np.inf
        if scores[place] > top:
            top, variable.pick = score, variable.first_cell + place
    return top


@step
def _scatter(s: State, variable: Record, top: float) -> None:
    """Give each tree an equal part of each segment's shortfall from `top`. Messages are at most 0."""
    edges, segments = s.edges, s.segments
    first, share = variable.first_cell, top
    part = 1.0 / (variable.end_block - variable.first_block)
    index_scores(s.scratch, variable.end_cell - first)
    for b in range(variable.first_block, variable.end_block):
        block, highest = s.blocks[b], -np.inf
        for edge in range(block.first_edge, block.last_edge):
            best = best_between(s.scratch, edges[edge] - first, edges[edge + 1] - first)
            segments[edge] = (best - top) * part - segments[edge] if best > -np.inf else -np.inf
            highest = larger(highest, segments[edge])
        block.highest, s.trees[block.tree].best, share = highest, -highest, share + highest
    variable.share = share
    for r in range(variable.first_run, variable.end_run):
        run, leaf = s.runs[r], s.leaves[s.run_leaves[r]]
        message = _best_of(segments, run.low, run.high) - s.blocks[run.block].highest
        leaf.adjusted = larger(leaf.adjusted, s.messages[r] + message)
    for r in range(variable.first_run, variable.end_run):
        adjusted = s.leaves[s.run_leaves[r]].adjusted
        s.messages[r] = adjusted - s.messages[r] if adjusted > -np.inf else 0.0


@step
def _best_of(values: Floats, first: int, end: int) -> float:
    best = larger(values[first], values[unsigned(end - 1)])
    if first + 2 < end:
        for place in range(first, end):
            best = larger(best, values[place])
    return best


@step
def reprice(s: State, view: Record, funds: float, scale: float, pace: float) -> None:
    """Move the price of cost towards the one at which the variables' best cells just use up the funds."""
    low, high = 0.0, max(4 * view.price, scale / max(funds, 1e-9))
    if _spending(s, view, 0.0) <= funds:
        high = 0.0
    while high - low > 0.02 * high and high > 1e-6 * scale:
        middle = (low + high) / 2
        low, high = (middle, high) if _spending(s, view, middle) > funds else (low, middle)
    price = view.price + pace * (high - view.price)
    for v in range(view.first_variable, view.end_variable):
        s.variables[v].share += max(0.0, view.price - price) * _dearest(s, s.variables[v])
    view.price = price


@step
def _spending(s: State, view: Record, price: float) -> float:
    total = 0.0
    for v in range(view.first_variable, view.end_variable):
        top, cost = -np.inf, 0.0
        for c in range(s.variables[v].first_cell, s.variables[v].end_cell):
            cell = s.cells[c]
            if cell.open and cell.gain - price * cell.cost > top:
                top, cost = cell.gain - price * cell.cost, cell.cost
        total += cost
    return total


@step
def _dearest(s: State, variable: Record) -> float:
    dearest = 0.0
    for c in range(variable.first_cell, variable.end_cell):
        dearest = larger(dearest, s.cells[c].cost * s.cells[c].open)
    return dearest


@step
def remix(s: State, view: Record, j: int, amount: float) -> None:
    """Add some of a sum to the mixture. The messages stay valid, since they do not depend on the weights."""
    s.mix[j, s.progress[0].depth] += amount
    for leaf in range(view.first_leaf, view.end_leaf):
        s.leaves[leaf].adjusted += amount * s.weights[j, leaf]

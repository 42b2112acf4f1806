"""The depth-first loop. It stops after a set amount of work and can be resumed, so Python keeps the clock."""

import numpy as np

from xlogic.compiled import signed, step, unsigned
from xlogic.engines.search.branching import choose_split
from xlogic.engines.search.messages import LARGEST, pass_messages, recount_bound, remix, reprice
from xlogic.engines.search.opening import clear_slots
from xlogic.engines.search.points import climb, enter_top_leaf, is_sure, measure, mixed_floor, place, write_point
from xlogic.engines.search.segments import larger
from xlogic.engines.search.state import NONE, Record, State
from xlogic.engines.search.views import begin_below, charge_tolls, has_room, keep_leaves, keep_variables, refresh

REFUTED, FOUND, CLOSE, PAUSED, FULL = range(5)  # CLOSE: found, but inside the margin.
SPLIT, BOUNDED, EMPTY = range(5, 8)  # The steps of a proof, at each of which a recording search stops.
FRESH, UNSPLIT, FIRST_SIDE, SECOND_SIDE, DONE = range(5)  # What a view does next.

MOST_PASSES = 30
MOST_MIXTURES = 2
OVERSHOOT = 1.5
STALLED = 0.3  # Branch once a pass closes less than this share of the gap ...
STALLED_AT_A_PRICE = 0.03  # ... but give the price of a budget longer to settle.


@step
def advance(s: State, work_limit: int) -> int:
    progress = s.progress[0]
    while progress.depth or progress.ways_left:
        view = s.views[progress.depth]
        if progress.work >= work_limit:
            return PAUSED
        if progress.depth and view.stage == DONE:
            progress.depth -= 1
        elif progress.depth and view.stage == FRESH:
            outcome = _examine(s, view)
            if outcome != REFUTED:
                return outcome
            if progress.recording and view.stage == DONE:
                return BOUNDED
        elif progress.depth and view.stage == UNSPLIT:
            recount_bound(s, view, _funds(s, view))
            choose_split(s, view)
            view.stage = FIRST_SIDE
            if progress.recording:
                return SPLIT
        elif not has_room(s, progress.depth):
            return FULL
        elif _descend(s, view, s.views[progress.depth + 1]):
            progress.depth += 1
        elif progress.recording:
            return EMPTY
    return REFUTED


@step
def _funds(s: State, view: Record) -> float:
    return s.progress[0].budget * (1 + 1e-13) - view.spent


@step
def _descend(s: State, view: Record, below: Record) -> bool:
    """Make the view of the next way or the next side, unless it is plainly empty."""
    progress = s.progress[0]
    at_root = progress.depth == 0
    if at_root:
        _weigh_next_way(s, view)
    else:
        _take_next_side(s, view)
    slack = view.bound - mixed_floor(s, view)
    slack = LARGEST if progress.recording and (slack >= 0 or not at_root) else slack
    if not slack >= 0:
        return False
    funds = _funds(s, view) - charge_tolls(s, view) if progress.budget < np.inf else np.inf
    if not funds >= 0:
        return False
    begin_below(view, below)
    for j in range(len(s.mix)):
        s.mix[j, progress.depth + 1] = s.mix[j, progress.depth]
    way = s.ways[progress.way]
    for k in range(way.first_term, way.end_term) if at_root else range(view.first_tree, view.end_tree):
        tree = s.trees[s.terms[k].tree if at_root else k]
        weights, shift = (s.way_weights, s.terms[k].shift) if at_root else (s.weights, 0)
        if not keep_leaves(s, tree, below, weights, shift, slack, funds):
            return False
        if at_root and tree.is_decided:  # Its one open leaf holds the whole box, so its runs say nothing.
            s.slots[s.open_leaves[tree.first_open]] = NONE
    progress.work += view.end_leaf - view.first_leaf
    return keep_variables(s, view, below)


@step
def _weigh_next_way(s: State, root: Record) -> None:
    """Bound the next way's first sum, or its last, by each tree's best open leaf."""
    progress = s.progress[0]
    progress.way, progress.ways_left = (progress.way + 1) % len(s.ways), progress.ways_left - 1
    way, bound = s.ways[progress.way], 0.0
    lead = (signed(way.sums) - 1) * progress.from_last
    for j in range(len(s.mix)):
        s.mix[j, 0] = j == lead
    clear_slots(s)
    for k in range(way.first_term, way.end_term):
        tree, weights, best = s.trees[s.terms[k].tree], s.way_weights[lead], -np.inf
        for leaf in s.open_leaves[tree.first_open : tree.end_open]:
            s.leaves[leaf].adjusted = weights[unsigned(leaf + s.terms[k].shift)]
            best = larger(best, s.leaves[leaf].adjusted)
        tree.best, tree.is_decided, bound = best, (tree.end_open - tree.first_open == 1) & ~tree.is_rule, bound + best
    root.bound = bound
    progress.work += 100 + way.end_term - way.first_term


@step
def _take_next_side(s: State, view: Record) -> None:
    variable = s.variables[view.branch]
    for c in range(variable.first_cell, variable.end_cell):
        s.cells[c].open = s.cells[c].side == view.stage - FIRST_SIDE
    refresh(s, variable)
    view.stage += 1


@step
def _examine(s: State, view: Record) -> int:
    """Bound a view and try its best point. Returns FOUND or CLOSE if that is a witness, else REFUTED."""
    progress = s.progress[0]
    view.stage, outcome, funds = DONE, REFUTED, _funds(s, view)
    for _ in range(MOST_MIXTURES):
        if not _tighten(s, view, funds):
            return REFUTED
        if view.end_tree - view.first_tree == 1:
            enter_top_leaf(s, view)
        place(s, view)
        outcome = _try_picks(s, view, funds, False)
        if outcome != REFUTED or not _shift_mixture(s, view):
            break
    if outcome == REFUTED and s.ways[progress.way].sums > 1:
        outcome = _try_picks(s, view, funds, True)
    view.stage = UNSPLIT if view.first_variable < view.end_variable else DONE
    return outcome


@step
def _try_picks(s: State, view: Record, funds: float, balancing: bool) -> int:
    """Measure the picked point and, if it is no witness, the one that a climb leads to."""
    way = s.progress[0].way
    cost = measure(s, view, way)
    if not (cost <= funds and is_sure(s, view, way)):
        climb(s, view, way, funds - cost, balancing)
        cost = measure(s, view, way)
    is_close = view.first_variable == view.end_variable
    for j in range(s.ways[way].sums):
        is_close &= s.surplus[j] >= 0
    if cost > funds or not (is_close or is_sure(s, view, way)):
        return REFUTED
    write_point(s, view)
    return FOUND if is_sure(s, view, way) else CLOSE


@step
def _shift_mixture(s: State, view: Record) -> bool:
    """If the measured point satisfies the mixture, add enough of the sum that it fails worst to exclude it."""
    progress, mixed, worst, failure = s.progress[0], 0.0, unsigned(0), 0.0
    for j in range(s.ways[progress.way].sums):
        mixed += s.mix[j, progress.depth] * s.surplus[j]
        if s.surplus[j] / s.sums[progress.way, j].scale < failure:
            worst, failure = j, s.surplus[j] / s.sums[progress.way, j].scale
    amount = OVERSHOOT * mixed / -s.surplus[worst]
    if not (failure < 0 < mixed and s.mix[worst, progress.depth] + amount < 1e100):
        return False
    remix(s, view, worst, amount)
    return True


@step
def _tighten(s: State, view: Record, funds: float) -> bool:
    """Pass messages until the bound stalls. Returns whether the view survives."""
    progress = s.progress[0]
    floor = view.floor = mixed_floor(s, view)
    way = s.ways[progress.way]
    stalled = STALLED_AT_A_PRICE if funds < np.inf and way.sums == 1 else STALLED
    previous = np.inf
    for _ in range(MOST_PASSES):
        recount_bound(s, view, funds)
        pass_messages(s, view, floor, funds)
        progress.work += 100 + view.end_run - s.views[progress.depth - 1].end_run
        if not (view.bound >= floor and funds >= 0):
            return False
        if previous - view.bound <= stalled * (view.bound - floor):
            break
        if previous == funds == np.inf and progress.depth == 1:  # Most witnesses show after a single pass.
            place(s, view)
            measure(s, view, progress.way)
            if is_sure(s, view, progress.way):
                break
        previous = view.bound
        if funds < np.inf:
            # A mixture that also shifts needs a steadier price.
            reprice(s, view, funds, way.scale, 1.0 if way.sums == 1 else 0.3)
    return True

"""Depth-first branch and bound. It stops after a set amount of work and can be resumed, so Python keeps the clock.

At each node it lowers the dual bound (`dual_bound`), and closes the node if that is below the floor. Otherwise it
decodes a point (`decoding`), and stops if that is a witness. Otherwise it splits one variable's cells (`branching`).
"""

import numpy as np

from xlogic.arrays import Bools
from xlogic.compiled import Held, compiled, inlined, signed, unsigned
from xlogic.solvers.bnb.branching import choose_split
from xlogic.solvers.bnb.decoding import ascend, enter_top_leaf, is_sure, measure, place, weighted_floor, write_point
from xlogic.solvers.bnb.dual_bound import (
    LARGEST,
    pass_messages,
    raise_multiplier,
    recount_bound,
    update_cost_multiplier,
)
from xlogic.solvers.bnb.envelopes import (
    choose_curve,
    confine,
    draw_lines,
    follow_point,
    has_curves,
    inherit_lines,
    reset_lines,
)
from xlogic.solvers.bnb.nodes import begin_child, find_min_extra_costs, has_room, keep_leaves, keep_variables, refresh
from xlogic.solvers.bnb.range_maximum import larger
from xlogic.solvers.bnb.root import clear_slots, start
from xlogic.solvers.bnb.state import NONE, Record, State

# How a search can stop. CLOSE means that a point was found inside the margin, and FULL that a stack has no room left.
REFUTED, FOUND, CLOSE, PAUSED, FULL = range(5)
SPLIT, BOUNDED, EMPTY = range(5, 8)  # The steps of a proof, at each of which a recording search stops.
NO_WITNESS = 8  # A node gave no witness. Either it is refuted, or it has yet to be split.
FRESH, UNSPLIT, FIRST_SIDE, SECOND_SIDE, DONE = range(5)  # The stage of a node says what it does next.

# Coordinate descent converges slowly, so branching soon does more than another pass. The *gap* is bound - floor.
MOST_PASSES = 30
STALLED = 0.3  # A node is split once a pass closes less than this share of the gap.
STALLED_UNDER_BUDGET = 0.03  # The cost multiplier moves between passes, and needs longer to settle.
MOST_MULTIPLIER_UPDATES = 2  # Children inherit the multipliers, so those go on improving down the tree.
OVERSHOOT = 1.5  # At 1, an update would leave the point that caused it exactly on the floor, to be decoded again.
DAMPING = 0.3  # While the sums' multipliers move too, the cost multiplier goes only this far towards its best value.
NODE_WORK = 100  # What a node costs in work before any of its runs is visited.


@compiled
def search(
    held: Held[State], box: Bools, resumes: bool, budget: float, effort: int, from_cut: bool, record: bool
) -> int:
    """Search a box for some amount of work, or resume the last search. Returns why it stopped."""
    begin(held.value, budget, from_cut, record, not resumes)
    if not resumes:
        start(held.value, box)
    return advance(held.value, effort)


@inlined
def begin(s: State, budget: float, from_cut: bool, record: bool, is_new: bool) -> None:
    progress = s.progress[0]
    progress.budget, progress.starts_from_cut, progress.recording = budget, from_cut, record
    if is_new:
        progress.disjunct = 0  # An answer must not depend on where an earlier question ended.


@inlined
def advance(s: State, effort: int) -> int:
    """The depth-first loop, from where it stopped. The root's children are the disjuncts."""
    progress, work_limit = s.progress[0], s.progress[0].work + effort
    while progress.depth or progress.disjuncts_left:
        node = s.nodes[progress.depth]
        if progress.work >= work_limit:
            return PAUSED
        if progress.depth and node.stage == DONE:
            progress.depth -= 1
        elif progress.depth and node.stage == FRESH:
            outcome = _examine(s, node)
            progress.examined += 1
            if outcome != NO_WITNESS:
                return outcome
            if progress.recording and node.stage == DONE:
                return BOUNDED
        elif progress.depth and node.stage == UNSPLIT:
            recount_bound(s, node, _remaining_budget(s, node))
            if not (has_curves(s) and choose_curve(s, node)):
                choose_split(s, node)
            node.stage = FIRST_SIDE
            if progress.recording:
                return SPLIT
        elif not has_room(s, progress.depth):
            return FULL
        elif _descend(s, node, s.nodes[progress.depth + 1]):
            progress.depth += 1
        elif progress.recording:
            return EMPTY
    return REFUTED


@inlined
def _remaining_budget(s: State, node: Record) -> float:
    """What the node's undecided variables may still cost. The allowance for rounding can only keep a point in."""
    return s.progress[0].budget * (1 + 1e-13) - node.spent


@inlined
def _descend(s: State, node: Record, child: Record) -> bool:
    """Make the child for the next disjunct or the next side of a split. Returns False if that is plainly empty."""
    progress = s.progress[0]
    at_root = progress.depth == 0
    if at_root:
        _weigh_next_disjunct(s, node)
    else:
        _take_next_side(s, node)
    slack = node.bound - weighted_floor(s, node)
    # A proof must show each step, so a recording search drops no leaf on the strength of its parent's bound.
    slack = LARGEST if progress.recording and (slack >= 0 or not at_root) else slack
    if not slack >= 0:
        return False
    spare = _remaining_budget(s, node) - find_min_extra_costs(s, node) if progress.budget < np.inf else np.inf
    if not spare >= 0:
        return False
    begin_child(node, child)
    for j in range(len(s.multipliers)):
        s.multipliers[j, progress.depth + 1] = s.multipliers[j, progress.depth]
    inherit_lines(s, node, node.stage == SECOND_SIDE)
    disjunct = s.disjuncts[progress.disjunct]
    for k in range(disjunct.first_term, disjunct.end_term) if at_root else range(node.first_tree, node.end_tree):
        tree = s.trees[s.terms[k].tree if at_root else k]
        weights, shift = (s.disjunct_weights, s.terms[k].shift) if at_root else (s.weights, 0)
        if not keep_leaves(s, tree, child, weights, shift, slack, spare):
            return False
        if at_root and tree.is_decided:  # Its one open leaf holds the whole box, so its runs say nothing.
            s.slots[s.open_leaves[tree.first_open]] = NONE
    progress.work += node.end_leaf - node.first_leaf
    return keep_variables(s, node, child)


@inlined
def _weigh_next_disjunct(s: State, root: Record) -> None:
    """Move the root to the next disjunct, and bound its first sum, or its cut, by each tree's best open leaf."""
    progress = s.progress[0]
    progress.disjunct, progress.disjuncts_left = (progress.disjunct + 1) % len(s.disjuncts), progress.disjuncts_left - 1
    disjunct, bound = s.disjuncts[progress.disjunct], 0.0
    lead = signed(disjunct.sums) - 1 if progress.starts_from_cut else 0
    for j in range(len(s.multipliers)):
        s.multipliers[j, 0] = j == lead
    reset_lines(s)
    clear_slots(s)
    for k in range(disjunct.first_term, disjunct.end_term):
        tree, weights, best = s.trees[s.terms[k].tree], s.disjunct_weights[lead], -np.inf
        for leaf in s.open_leaves[tree.first_open : tree.end_open]:
            s.leaves[leaf].adjusted = weights[unsigned(leaf + s.terms[k].shift)]
            best = larger(best, s.leaves[leaf].adjusted)
        tree.best, bound = best, bound + best
        tree.is_decided = (tree.end_open - tree.first_open == 1) & ~tree.is_constraint
    root.bound = bound
    progress.work += NODE_WORK + disjunct.end_term - disjunct.first_term


@inlined
def _take_next_side(s: State, node: Record) -> None:
    if node.curve == NONE:
        variable = s.variables[node.branch]
        for c in range(variable.first_cell, variable.end_cell):
            s.cells[c].open = s.cells[c].side == node.stage - FIRST_SIDE
        refresh(s, variable)
    node.stage += 1


@inlined
def _examine(s: State, node: Record) -> int:
    """Bound a node and try its decoded point. Returns FOUND, CLOSE or NO_WITNESS, and sets the node's stage."""
    progress = s.progress[0]
    node.stage, outcome, remaining_budget = DONE, NO_WITNESS, _remaining_budget(s, node)
    node.curve, is_curved = NONE, has_curves(s)
    if is_curved and not confine(s, node):
        node.bound = -np.inf
        return NO_WITNESS
    for _ in range(MOST_MULTIPLIER_UPDATES):
        if is_curved:
            draw_lines(s, node)
        if not _tighten(s, node, remaining_budget):
            return NO_WITNESS
        if node.end_tree - node.first_tree == 1:
            enter_top_leaf(s, node)
        place(s, node)
        outcome = _try_decoded(s, node, remaining_budget, False)
        follow_point(s, node)
        if outcome != NO_WITNESS or not _update_multipliers(s, node):
            break
    if outcome == NO_WITNESS and s.disjuncts[progress.disjunct].sums > 1 and _ascends(s):
        outcome = _try_decoded(s, node, remaining_budget, True)
    node.stage = UNSPLIT if node.first_variable < node.end_variable else DONE
    return outcome


@inlined
def _ascends(s: State) -> bool:
    """In a wide search of several sums, ascent costs as much as the bound and seldom finds what decoding has not."""
    progress = s.progress[0]
    return not (progress.is_wide and s.disjuncts[progress.disjunct].sums > 1 and not progress.starts_from_cut)


@inlined
def _try_decoded(s: State, node: Record, remaining_budget: float, balancing: bool) -> int:
    """Measure the decoded point and, if it is no witness, the one that coordinate ascent makes of it."""
    disjunct = s.progress[0].disjunct
    cost = measure(s, node, disjunct)
    if not (cost <= remaining_budget and is_sure(s, node, disjunct)) and _ascends(s):
        ascend(s, node, disjunct, remaining_budget - cost, balancing)
        cost = measure(s, node, disjunct)
    is_close = node.first_variable == node.end_variable
    for j in range(s.disjuncts[disjunct].sums):
        is_close &= s.surplus[j] >= 0
    if cost > remaining_budget or not (is_close or is_sure(s, node, disjunct)):
        return NO_WITNESS
    write_point(s, node)
    return FOUND if is_sure(s, node, disjunct) else CLOSE


@inlined
def _update_multipliers(s: State, node: Record) -> bool:
    """Raise the multiplier of the sum that the measured point fails worst, if the weighted sum does not yet exclude it.

    With surpluses r_j, the point passes while sum(mu_j * r_j) > 0. Adding that total over -r_worst to mu_worst makes it
    0.
    """
    progress, weighted, worst, failure = s.progress[0], 0.0, unsigned(0), 0.0
    for j in range(s.disjuncts[progress.disjunct].sums):
        weighted += s.multipliers[j, progress.depth] * s.surplus[j]
        if s.surplus[j] / s.sums[progress.disjunct, j].scale < failure:
            worst, failure = j, s.surplus[j] / s.sums[progress.disjunct, j].scale
    amount = OVERSHOOT * weighted / -s.surplus[worst]
    if not (failure < 0 < weighted and s.multipliers[worst, progress.depth] + amount < 1e100):
        return False
    raise_multiplier(s, node, worst, amount)
    return True


@inlined
def _tighten(s: State, node: Record, remaining_budget: float) -> bool:
    """Pass messages until the bound stalls. Returns whether the node survives."""
    progress = s.progress[0]
    floor = node.floor = weighted_floor(s, node)
    disjunct = s.disjuncts[progress.disjunct]
    stalled = STALLED_UNDER_BUDGET if remaining_budget < np.inf and disjunct.sums == 1 else STALLED
    previous = np.inf
    for _ in range(MOST_PASSES):
        recount_bound(s, node, remaining_budget)
        pass_messages(s, node, floor, remaining_budget)
        progress.work += NODE_WORK + node.end_run - s.nodes[progress.depth - 1].end_run
        if not (node.bound >= floor and remaining_budget >= 0):
            return False
        if previous - node.bound <= stalled * (node.bound - floor):
            break
        if previous == remaining_budget == np.inf and progress.depth == 1:  # Most witnesses show after a single pass.
            place(s, node)
            measure(s, node, progress.disjunct)
            if is_sure(s, node, progress.disjunct):
                break
        previous = node.bound
        if remaining_budget < np.inf:
            update_cost_multiplier(s, node, remaining_budget, disjunct.scale, 1.0 if disjunct.sums == 1 else DAMPING)
    return True

"""Optimistic deletion: extract an AXp with local search in place of the oracle, then prove it with one refutation.

Each group in turn is dropped unless local search finds a witness without it. A group that is kept has a real witness,
so it is needed. Only the drops are taken on trust, and since every box on the way lies inside the last, one refutation
of that box proves them all. If the box has a witness instead, the drops are undone from the last until the witness is
lost. That group is kept, and the deletion goes on from there. So the result is the one that plain deletion gives in
this order.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import Held, apart, compiled, inlined
from xlogic.solvers.bnb.batched_deletion import contains_known_dual
from xlogic.solvers.bnb.index import Index
from xlogic.solvers.bnb.local_search import Points, go_to, go_to_instance, hill_climb, improve, is_witness
from xlogic.solvers.bnb.range_maximum import clear, copy
from xlogic.solvers.fast_deletion import DROPPED, KEPT, UNDECIDED

NARROW = 0.25  # A gap wider than this share of the instance's own is seldom closed, so no climb is spent on it.


class Guesser(NamedTuple):
    """What lasts from one deletion to the next."""

    lookup: Index
    points: Points
    goal: Bools
    box: Bools  # The box of the latest guess, in which just its groups are fixed.


class Plan(NamedTuple):
    """One deletion, with the memory that it works in."""

    goal: Bools
    instance: Ints
    group_starts: Ints
    group_variables: Ints  # Those of each group, and then those of none.
    order: Ints
    status: Ints
    free: Ints  # Room to list variables.
    cells: Ints  # This and `gaps` are room to remember the points.
    gaps: Array


@compiled
def guess(
    held: Held[Guesser],
    group_starts: Ints,
    group_variables: Ints,
    order: Ints,
    fixed: Ints,
    instance: Ints,
    duals: Array,
    status: Ints,
    disjunct: int,
    witness: Ints,
    listed: Ints,
) -> tuple[bool, int]:
    """Decide every group, afresh if `disjunct` is -1, and else by correcting the last guess, which this witness
    refutes.

    Lists the groups that are kept. If even the `fixed` groups have a witness, it instead leaves one that is near the
    instance in `witness`, and lists the groups that it changes. Returns whether it did the latter, and the length of
    the list.
    """
    index, p, goal, box = held.value
    room = np.empty_like(instance), np.empty_like(p.cells), np.empty_like(p.gaps)
    plan = Plan(goal, instance, group_starts, group_variables, order, status, *room)
    is_fixed = np.zeros(len(group_starts), np.bool_)
    for group in fixed:
        is_fixed[group] = True
    if disjunct < 0:
        disjunct = _start(index, p, plan, is_fixed)
    elif _retreat(index, p, plan, is_fixed, disjunct, witness):
        disjunct = -1
    if disjunct >= 0:
        _move_towards_instance(index, p, plan, disjunct)
        copy(p.cells[disjunct], witness)
        return True, _list_changed(plan, witness, listed)
    _complete(index, p, plan, duals, np.zeros(duals.shape[1], np.uint64))
    return False, _list_kept(index, plan, box, listed)


@inlined
def _span(plan: Plan, k: int) -> slice:
    """Where the variables of the group at place k of the order are listed."""
    return slice(plan.group_starts[plan.order[k]], plan.group_starts[plan.order[k] + 1])


@inlined
def _list_free(plan: Plan) -> int:
    """List the variables of no group, which are always free, and then those of the dropped groups. Returns how many."""
    count = len(plan.group_variables) - plan.group_starts[-1]
    copy(plan.group_variables[plan.group_starts[-1] :], plan.free)
    for k in range(len(plan.status)):
        for v in plan.group_variables[_span(plan, k)]:
            plan.free[count], count = v, count + (plan.status[k] == DROPPED)
    return count


@inlined
def _list_changed(plan: Plan, cells: Ints, listed: Ints) -> int:
    count = 0
    for k in range(len(plan.status)):
        is_changed = False
        for v in plan.group_variables[_span(plan, k)]:
            is_changed |= cells[v] != plan.instance[v]
        listed[count], count = plan.order[k], count + is_changed
    return count


@inlined
def _list_kept(index: Index, plan: Plan, box: Bools, listed: Ints) -> int:
    """List the kept groups, and make the box in which just those are fixed."""
    copy(plan.goal, box)
    count = 0
    for k in range(len(plan.status)):
        if plan.status[k] == KEPT:
            listed[count], count = plan.order[k], count + 1
            for v in plan.group_variables[_span(plan, k)]:
                clear(box[index.starts[v] : index.starts[v + 1]])
                box[plan.instance[v]] = True
    return count


@inlined
def _nearest_disjunct(p: Points) -> int:
    nearest = 0
    for disjunct in range(len(p.sums)):
        nearest = disjunct if p.gaps[disjunct].gap < p.gaps[nearest].gap else nearest
    return nearest


@inlined
def _start(index: Index, p: Points, plan: Plan, is_fixed: Bools) -> int:
    """Climb from the instance with the given groups fixed. Returns a disjunct that reaches a witness, or -1."""
    for k, group in enumerate(plan.order):
        plan.status[k] = UNDECIDED if is_fixed[group] else DROPPED
    go_to_instance(index, p, plan.instance)
    nearest, free = _nearest_disjunct(p), plan.free[: _list_free(plan)]
    p.gaps[-1].gap = p.gaps[nearest].gap
    for turn in range(len(p.sums)):
        if hill_climb(index, p, (nearest + turn) % len(p.sums), free, plan.goal, np.inf):
            return (nearest + turn) % len(p.sums)
    return -1


@apart
def _complete(index: Index, p: Points, plan: Plan, duals: Array, not_dropped: Array) -> None:
    """Decide the undecided groups in order."""
    count = _list_free(plan)
    for k in range(len(plan.status)):
        if plan.status[k] == UNDECIDED:
            plan.status[k], own = DROPPED, plan.group_variables[_span(plan, k)]
            copy(own, plan.free[count:])
            is_known = len(duals) > 0 and contains_known_dual(duals, plan.order, plan.status, not_dropped)
            if is_known or _lets_witness_in(index, p, plan, own, plan.free[: count + len(own)]):
                plan.status[k] = KEPT
            else:
                count += len(own)


@inlined
def _lets_witness_in(index: Index, p: Points, plan: Plan, freed: Ints, free: Ints) -> bool:
    """Whether local search finds a witness now that some variables are freed. If so, every point is moved back."""
    nearest = _nearest_disjunct(p)
    for turn in range(len(p.sums)):
        disjunct = (nearest + turn) % len(p.sums)
        copy(p.cells[disjunct], plan.cells[turn])
        plan.gaps[turn] = p.gaps[disjunct]
        for v in freed:
            p.gaps[disjunct].risen += improve(index, p, disjunct, v, plan.goal)
        if hill_climb(index, p, disjunct, free, plan.goal, NARROW * p.gaps[-1].gap):
            for undone in range(turn + 1):
                disjunct = (nearest + undone) % len(p.sums)
                go_to(index, p, disjunct, plan.cells[undone], free)
                p.gaps[disjunct] = plan.gaps[undone]
            return True
    return False


@apart
def _survives_without(index: Index, p: Points, plan: Plan, disjunct: int, k: int) -> bool:
    """Fix a dropped group again, and try to regain a disjunct's witness by moving the others."""
    plan.status[k] = UNDECIDED
    if not go_to(index, p, disjunct, plan.instance, plan.group_variables[_span(plan, k)]):
        return True
    p.gaps[disjunct].risen = np.inf
    return is_witness(index, p, disjunct) or hill_climb(
        index, p, disjunct, plan.free[: _list_free(plan)], plan.goal, np.inf
    )


@apart
def _retreat(index: Index, p: Points, plan: Plan, is_fixed: Bools, disjunct: int, witness: Ints) -> bool:
    """Undo drops, the last first, until the witness is lost, and keep that group. False if it is never lost."""
    go_to(index, p, disjunct, witness, plan.group_variables)
    for k in range(len(plan.status) - 1, -1, -1):
        if plan.status[k] == KEPT:
            plan.status[k] = UNDECIDED
        elif is_fixed[plan.order[k]]:
            for other in range(len(p.sums)):
                if other != disjunct:
                    go_to(index, p, other, plan.instance, plan.group_variables[_span(plan, k)])
            if not _survives_without(index, p, plan, disjunct, k):
                plan.status[k] = KEPT
                for other in range(len(p.sums)):
                    is_witness(index, p, other)
                    p.gaps[other].risen = np.inf
                return True
    return False


@inlined
def _move_towards_instance(index: Index, p: Points, plan: Plan, disjunct: int) -> None:
    """Fix each free group that a disjunct's witness can do without."""
    for k in range(len(plan.status)):
        if plan.status[k] == DROPPED:
            copy(p.cells[disjunct], plan.cells[disjunct])
            if not _survives_without(index, p, plan, disjunct, k):
                plan.status[k] = DROPPED
                go_to(index, p, disjunct, plan.cells[disjunct], plan.free[: _list_free(plan)])

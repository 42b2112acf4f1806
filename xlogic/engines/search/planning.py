"""Guessing how a whole widening walk ends, by climbing alone.

A step is refused if a climb finds a witness, and else taken on trust. One refutation of the last box then proves
all the steps that were taken.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import Held, compiled, step
from xlogic.engines.search.climbing import Points, climb, go_home, go_to, improve, is_witness
from xlogic.engines.search.index import Index
from xlogic.engines.search.segments import clear, copy
from xlogic.engines.search.sweep import meets_obstacle
from xlogic.engines.walk import REFUSED, TAKEN, UNDECIDED

NARROW = 0.25  # Of the least gap at home. A wider gap is seldom closed, so no climb is spent on it.


class Planner(NamedTuple):
    lookup: Index
    points: Points
    goal: Bools
    box: Bools  # The last box of the latest plan.


class Plan(NamedTuple):
    goal: Bools
    home: Ints
    step_starts: Ints
    step_variables: Ints  # Those of each step, and then those of none.
    order: Ints
    fates: Ints
    free: Ints  # Room to list variables.
    cells: Ints  # With `climbers`: room to remember the points.
    climbers: Array


@compiled
def guess(
    held: Held[Planner],
    step_starts: Ints,
    step_variables: Ints,
    order: Ints,
    fixed: Ints,
    home: Ints,
    obstacles: Array,
    fates: Ints,
    way: int,
    witness: Ints,
    numbers: Ints,
) -> tuple[bool, int]:
    """Fill in the fates. Unless `way` is -1, they are those of a plan whose box has this witness of that way.

    Lists the refused steps in `numbers`. Or, if even the first box has a witness, puts one that is near home in
    `witness`, and lists the steps in which it is away. Returns whether it is the latter, and the list's length.
    """
    index, p, goal, box = held.value
    room = np.empty_like(home), np.empty_like(p.cells), np.empty_like(p.climbers)
    plan = Plan(goal, home, step_starts, step_variables, order, fates, *room)
    is_fixed = np.zeros(len(step_starts), np.bool_)
    for number in fixed:
        is_fixed[number] = True
    if way < 0:
        way = _start(index, p, plan, is_fixed)
    elif _retreat(index, p, plan, is_fixed, way, witness):
        way = -1
    if way >= 0:
        _draw_home(index, p, plan, way)
        copy(p.cells[way], witness)
        return True, _list_changed(plan, witness, numbers)
    _complete(index, p, plan, obstacles, np.zeros(obstacles.shape[1], np.uint64))
    return False, _list_refused(index, plan, box, numbers)


@step
def _span(plan: Plan, k: int) -> slice:
    """Where a step's variables are listed."""
    return slice(plan.step_starts[plan.order[k]], plan.step_starts[plan.order[k] + 1])


@step
def _list_free(plan: Plan) -> int:
    """The variables of no step, which are always free, and then those of the steps taken."""
    count = len(plan.step_variables) - plan.step_starts[-1]
    copy(plan.step_variables[plan.step_starts[-1] :], plan.free)
    for k in range(len(plan.fates)):
        for v in plan.step_variables[_span(plan, k)]:
            plan.free[count], count = v, count + (plan.fates[k] == TAKEN)
    return count


@step
def _list_changed(plan: Plan, cells: Ints, numbers: Ints) -> int:
    count = 0
    for k in range(len(plan.fates)):
        is_changed = False
        for v in plan.step_variables[_span(plan, k)]:
            is_changed |= cells[v] != plan.home[v]
        numbers[count], count = plan.order[k], count + is_changed
    return count


@step
def _list_refused(index: Index, plan: Plan, box: Bools, numbers: Ints) -> int:
    """Also makes the box in which just those steps are fixed."""
    copy(plan.goal, box)
    count = 0
    for k in range(len(plan.fates)):
        if plan.fates[k] == REFUSED:
            numbers[count], count = plan.order[k], count + 1
            for v in plan.step_variables[_span(plan, k)]:
                clear(box[index.starts[v] : index.starts[v + 1]])
                box[plan.home[v]] = True
    return count


@step
def _nearest_way(p: Points) -> int:
    nearest = 0
    for way in range(len(p.sums)):
        nearest = way if p.climbers[way].gap < p.climbers[nearest].gap else nearest
    return nearest


@step
def _start(index: Index, p: Points, plan: Plan, is_fixed: Bools) -> int:
    """Climb from home in the first box. Returns a way that reaches a witness, or -1."""
    for k, number in enumerate(plan.order):
        plan.fates[k] = UNDECIDED if is_fixed[number] else TAKEN
    go_home(index, p, plan.home)
    nearest, free = _nearest_way(p), plan.free[: _list_free(plan)]
    p.climbers[-1].gap = p.climbers[nearest].gap
    for turn in range(len(p.sums)):
        if climb(index, p, (nearest + turn) % len(p.sums), free, plan.goal, np.inf):
            return (nearest + turn) % len(p.sums)
    return -1


@step
def _complete(index: Index, p: Points, plan: Plan, obstacles: Array, untaken: Array) -> None:
    count = _list_free(plan)
    for k in range(len(plan.fates)):
        if plan.fates[k] == UNDECIDED:
            plan.fates[k], own = TAKEN, plan.step_variables[_span(plan, k)]
            copy(own, plan.free[count:])
            is_known = len(obstacles) > 0 and meets_obstacle(obstacles, plan.order, plan.fates, untaken)
            if is_known or _lets_witness_in(index, p, plan, own, plan.free[: count + len(own)]):
                plan.fates[k] = REFUSED
            else:
                count += len(own)


@step
def _lets_witness_in(index: Index, p: Points, plan: Plan, freed: Ints, free: Ints) -> bool:
    """Whether the variables just freed do. Then every point goes back to where it was."""
    nearest = _nearest_way(p)
    for turn in range(len(p.sums)):
        way = (nearest + turn) % len(p.sums)
        copy(p.cells[way], plan.cells[turn])
        plan.climbers[turn] = p.climbers[way]
        for v in freed:
            p.climbers[way].risen += improve(index, p, way, v, plan.goal)
        if climb(index, p, way, free, plan.goal, NARROW * p.climbers[-1].gap):
            for undone in range(turn + 1):
                way = (nearest + undone) % len(p.sums)
                go_to(index, p, way, plan.cells[undone], free)
                p.climbers[way] = plan.climbers[undone]
            return True
    return False


@step
def _survives_without(index: Index, p: Points, plan: Plan, way: int, k: int) -> bool:
    """Undo a step, and try to regain a way's witness with the others."""
    plan.fates[k] = UNDECIDED
    if not go_to(index, p, way, plan.home, plan.step_variables[_span(plan, k)]):
        return True
    p.climbers[way].risen = np.inf
    return is_witness(index, p, way) or climb(index, p, way, plan.free[: _list_free(plan)], plan.goal, np.inf)


@step
def _retreat(index: Index, p: Points, plan: Plan, is_fixed: Bools, way: int, witness: Ints) -> bool:
    """Undo steps, the last first, until the witness is lost. That step is refused. Is there one?"""
    go_to(index, p, way, witness, plan.step_variables)
    for k in range(len(plan.fates) - 1, -1, -1):
        if plan.fates[k] == REFUSED:
            plan.fates[k] = UNDECIDED
        elif is_fixed[plan.order[k]]:
            for other in range(len(p.sums)):
                if other != way:
                    go_to(index, p, other, plan.home, plan.step_variables[_span(plan, k)])
            if not _survives_without(index, p, plan, way, k):
                plan.fates[k] = REFUSED
                for other in range(len(p.sums)):
                    is_witness(index, p, other)
                    p.climbers[other].risen = np.inf
                return True
    return False


@step
def _draw_home(index: Index, p: Points, plan: Plan, way: int) -> None:
    """Undo each step of the first box that a way's witness can do without."""
    for k in range(len(plan.fates)):
        if plan.fates[k] == TAKEN:
            copy(p.cells[way], plan.cells[way])
            if not _survives_without(index, p, plan, way, k):
                plan.fates[k] = TAKEN
                go_to(index, p, way, plan.cells[way], plan.free[: _list_free(plan)])

"""The compiled entry to the search: one box, or all the steps of a walk without a return to Python."""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import Held, compiled, step, unsigned
from xlogic.engines.search.kernel import FOUND, FULL, PAUSED, REFUTED, advance
from xlogic.engines.search.opening import start
from xlogic.engines.search.segments import copy
from xlogic.engines.search.state import State
from xlogic.engines.walk import REFUSED, TAKEN, UNDECIDED

WAITING = -1  # The fate of a step that was too hard, until the round is over.
ALL = ~np.uint64(0)


class Sweep(NamedTuple):
    """A walk, as arrays."""

    box: Bools
    goal: Bools
    step_starts: Ints
    step_variables: Ints  # Those of each step, and then those of none.
    order: Ints
    fates: Ints
    obstacles: Array
    witness: Ints  # Its cells if the walk keeps a witness; else empty.


@compiled
def run(held: Held[State], sweep: Sweep, first: int, budget: float, effort: int, quota: int) -> tuple[int, int]:
    """Try the sweep's undecided steps from `first` on, each search for `effort`, until `quota` is used up.

    With no steps, search the sweep's box instead, or, unless `first` is 0, go on where that search paused.
    Returns the last outcome and the place to go on from. This is the only entry, so the rest is compiled once.
    """
    s = held.value
    progress, outcome, is_search = s.progress[0], PAUSED, len(sweep.step_starts) == 0
    trial, plan = sweep.box.copy(), sweep.fates.copy()
    untaken = np.zeros(sweep.obstacles.shape[1], np.uint64)
    end, progress.budget = progress.work + quota, budget
    progress.way *= first > 0  # So that an answer does not depend on earlier questions.
    narrows, k = len(sweep.witness) > 0, first
    wanted = FOUND if narrows else REFUTED
    # Several steps are tried at once where that is likely to succeed, and give what they would one by one.
    stride = max(len(plan) // 3, 1) if narrows else len(plan) if len(sweep.obstacles) else 1
    while is_search or (k < len(plan) and progress.work < end):
        after, doubtful = (k, 1) if is_search else _plan(s, sweep, k, stride, plan, trial, untaken)
        if doubtful and not (is_search and first):
            start(s, trial)
        outcome = advance(s, progress.work + effort) if doubtful else wanted
        if is_search or outcome == FULL:
            break
        if outcome == wanted:
            copy(trial, sweep.box)
            copy(plan, sweep.fates)
            copy(s.point[: len(sweep.witness) * (doubtful > 0)], sweep.witness)
            k = after
        elif stride > 1:
            stride = max(doubtful // 2, 1) if narrows else 1
        else:
            sweep.fates[after - 1] = REFUSED if outcome in (FOUND, REFUTED) else WAITING
        copy(sweep.box, trial)
        copy(sweep.fates, plan)
    return outcome, k


@step
def _plan(s: State, sweep: Sweep, k: int, stride: int, plan: Ints, trial: Bools, untaken: Array) -> tuple[int, int]:
    """Take steps on trial until `stride` of them need a search. Returns where that ends, and how many do."""
    doubtful = 0
    while k < len(plan) and doubtful < stride:
        if plan[k] == UNDECIDED:
            plan[k] = TAKEN
            if len(sweep.obstacles) and meets_obstacle(sweep.obstacles, sweep.order, plan, untaken):
                plan[k] = REFUSED
            else:
                doubtful += not _take(s, sweep, sweep.order[k], trial)
        k += 1
    return k, doubtful


@step
def meets_obstacle(obstacles: Array, order: Ints, fates: Ints, untaken: Array) -> bool:
    """`untaken` has room for a word for each step and one more, and holds 0 for those outside the order."""
    untaken[-1] = ALL
    for place, number in enumerate(order):
        untaken[unsigned(number)] = ALL * np.uint64(fates[place] != TAKEN)
    for row in range(len(obstacles)):
        avoided, words = np.uint64(0), obstacles[row]
        for number in range(len(words)):
            avoided |= words[number] & untaken[number]
        if avoided != ALL:
            return True
    return False


@step
def _take(s: State, sweep: Sweep, number: int, trial: Bools) -> bool:
    """Set a step's variables as in the goal. Returns whether there is a witness, and it still fits them."""
    fits = len(sweep.witness) > 0
    for v in sweep.step_variables[sweep.step_starts[number] : sweep.step_starts[number + 1]]:
        for cell in range(s.variables[v].first_cell, s.variables[v].end_cell):
            trial[cell] = sweep.goal[cell]
        fits = fits and trial[sweep.witness[v]]
    return fits

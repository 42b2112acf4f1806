"""The compiled entry to the search: one box, or all the steps of a walk without a return to Python."""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import compiled, step
from xlogic.engines.search.kernel import FOUND, FULL, PAUSED, REFUTED, advance, start
from xlogic.engines.search.state import State
from xlogic.engines.walk import REFUSED, TAKEN, UNDECIDED


class Sweep(NamedTuple):
    """A walk, as arrays."""

    box: Bools
    goal: Bools
    step_starts: Ints
    step_variables: Ints
    order: Ints
    fates: Ints
    obstacles: Array
    witness: Ints  # Its cells if the walk keeps a witness; else empty.


@compiled
def run(s: State, sweep: Sweep, first: int, budget: float, effort: int, quota: int) -> tuple[int, int]:
    """Try the sweep's undecided steps from `first` on, each for `effort`, until `quota` is used up.

    With no steps, search the sweep's box instead, or, unless `first` is 0, go on where that search paused.
    Returns the last outcome and the place to go on from. This is the only entry, so the rest is compiled once.
    """
    progress, outcome, is_search = s.progress[0], PAUSED, len(sweep.step_starts) == 0
    trial, untaken = sweep.box.copy(), np.zeros(sweep.obstacles.shape[1], np.uint64)
    end, progress.budget = progress.work + quota, budget
    if first == 0:
        progress.way = 0  # So that an answer does not depend on earlier questions.
    for k in range(first, first + 1 if is_search else len(sweep.order)):
        if progress.work >= end:
            return PAUSED, k
        if is_search or _prepare_step(s, sweep, k, trial, untaken):
            if k == 0 or not is_search:
                start(s, trial)
            outcome = advance(s, progress.work + effort)
            if not is_search:
                _record_step(s, sweep, k, trial, outcome)
            if outcome == FULL:
                return FULL, k
    return outcome, len(sweep.order)


@step
def _prepare_step(s: State, sweep: Sweep, k: int, trial: Bools, untaken: Array) -> bool:
    """Put a step into the trial box. Returns whether it needs a search."""
    if sweep.fates[k] != UNDECIDED:
        return False
    if len(sweep.obstacles) and _meets_obstacle(sweep, k, untaken):
        sweep.fates[k] = REFUSED
        return False
    _copy_step(s, sweep, k, sweep.goal, trial)
    still_inside = len(sweep.witness) > 0
    for cell in sweep.witness:
        still_inside &= trial[cell]
    if still_inside:
        _copy_step(s, sweep, k, trial, sweep.box)
        sweep.fates[k] = TAKEN
    return not still_inside


@step
def _meets_obstacle(sweep: Sweep, k: int, untaken: Array) -> bool:
    for word in range(len(untaken)):
        untaken[word] = 0
    for place, number in enumerate(sweep.order):
        untaken[number >> 6] |= np.uint64(place != k and sweep.fates[place] != TAKEN) << np.uint64(number & 63)
    for obstacle in range(len(sweep.obstacles)):
        left = np.uint64(0)
        for word in range(len(untaken)):
            left |= sweep.obstacles[obstacle, word] & untaken[word]
        if not left:
            return True
    return False


@step
def _record_step(s: State, sweep: Sweep, k: int, trial: Bools, outcome: int) -> None:
    if outcome == (FOUND if len(sweep.witness) else REFUTED):
        sweep.fates[k] = TAKEN
        _copy_step(s, sweep, k, trial, sweep.box)
        for v in range(len(sweep.witness)):
            sweep.witness[v] = s.point[v]
    else:
        sweep.fates[k] = REFUSED if outcome in (FOUND, REFUTED) else UNDECIDED
        _copy_step(s, sweep, k, sweep.box, trial)


@step
def _copy_step(s: State, sweep: Sweep, k: int, source: Bools, target: Bools) -> None:
    for place in range(sweep.step_starts[sweep.order[k]], sweep.step_starts[sweep.order[k] + 1]):
        variable = s.variables[sweep.step_variables[place]]
        for cell in range(variable.first_cell, variable.end_cell):
            target[cell] = source[cell]

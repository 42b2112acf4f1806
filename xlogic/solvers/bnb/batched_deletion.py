"""Batched deletion: a whole deletion in compiled code, with no return to Python between the searches.

Several groups are dropped at once where that is likely to succeed, as in the progression and divide-and-conquer
algorithms for minimal sets. By monotonicity, a batch that succeeds gives what its groups would have given one by one. A
batch that fails is made smaller.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import Held, compiled, inlined, unsigned
from xlogic.solvers.bnb.kernel import FOUND, FULL, PAUSED, REFUTED, advance, begin
from xlogic.solvers.bnb.range_maximum import copy
from xlogic.solvers.bnb.root import start
from xlogic.solvers.bnb.state import State
from xlogic.solvers.fast_deletion import DROPPED, KEPT, UNDECIDED

POSTPONED = -1  # The status of a group that was too hard, until the round is over.
ALL = ~np.uint64(0)


class DeletionArrays(NamedTuple):
    """A `Deletion`, as arrays."""

    box: Bools
    goal: Bools
    group_starts: Ints
    group_variables: Ints  # Those of each group, and then those of none.
    order: Ints
    status: Ints
    duals: Array
    witness: Ints  # For a CXp, the cells of the current witness. For an AXp it is empty.


@compiled
def delete(held: Held[State], deletion: DeletionArrays, first: int, effort: int, quota: int) -> tuple[int, int]:
    """Decide the groups from place `first` on, with `effort` for each search, until `quota` is used up.

    Returns the last search's outcome, and the place to go on from.
    """
    s, k = held.value, first
    progress, outcome, is_cxp = s.progress[0], PAUSED, len(deletion.witness) > 0
    trial, tentative = deletion.box.copy(), deletion.status.copy()
    not_dropped = np.zeros(deletion.duals.shape[1], np.uint64)
    end, wanted = progress.work + quota, FOUND if is_cxp else REFUTED
    begin(s, np.inf, False, False, first == 0)
    # Most groups can be dropped from a CXp, and so can most of those that no known CXp keeps in an AXp.
    batch = max(len(tentative) // 3, 1) if is_cxp else len(tentative) if len(deletion.duals) else 1
    while k < len(tentative) and progress.work < end:
        after, doubtful = _drop_tentatively(s, deletion, k, batch, tentative, trial, not_dropped)
        if doubtful:
            start(s, trial)
        outcome = advance(s, effort) if doubtful else wanted
        if outcome == FULL:
            break
        if outcome == wanted:
            copy(trial, deletion.box)
            copy(tentative, deletion.status)
            if doubtful and is_cxp:
                copy(s.point, deletion.witness)
            k = after
            continue
        if batch > 1:
            batch = max(doubtful // 2, 1) if is_cxp else 1
        else:
            deletion.status[after - 1] = KEPT if outcome in (FOUND, REFUTED) else POSTPONED
        copy(deletion.box, trial)
        copy(deletion.status, tentative)
    return outcome, k


@inlined
def _drop_tentatively(
    s: State, deletion: DeletionArrays, k: int, batch: int, tentative: Ints, trial: Bools, not_dropped: Array
) -> tuple[int, int]:
    """Drop groups until `batch` of them need a search to confirm it. Returns where that ends, and how many do."""
    doubtful = 0
    while k < len(tentative) and doubtful < batch:
        if tentative[k] == UNDECIDED:
            tentative[k] = DROPPED
            if len(deletion.duals) and contains_known_dual(deletion.duals, deletion.order, tentative, not_dropped):
                tentative[k] = KEPT
            else:
                doubtful += not _drop(s, deletion, deletion.order[k], trial)
        k += 1
    return k, doubtful


@inlined
def contains_known_dual(duals: Array, order: Ints, status: Ints, not_dropped: Array) -> bool:
    """Whether all the groups of some known dual are dropped. See `KnownDuals` for the bits.

    `not_dropped` has room for a word for each group and one more, and holds 0 for the groups outside the order.
    """
    not_dropped[-1] = ALL
    for place, group in enumerate(order):
        not_dropped[unsigned(group)] = ALL * np.uint64(status[place] != DROPPED)
    for row in range(len(duals)):
        avoided, words = np.uint64(0), duals[row]
        for group in range(len(words)):
            avoided |= words[group] & not_dropped[group]
        if avoided != ALL:
            return True
    return False


@inlined
def _drop(s: State, deletion: DeletionArrays, group: int, trial: Bools) -> bool:
    """Set a group's variables as in the goal. Returns whether there is a witness, and it still fits them."""
    fits = len(deletion.witness) > 0
    for v in deletion.group_variables[deletion.group_starts[group] : deletion.group_starts[group + 1]]:
        for cell in range(s.variables[v].first_cell, s.variables[v].end_cell):
            trial[cell] = deletion.goal[cell]
        fits = fits and trial[deletion.witness[v]]
    return fits

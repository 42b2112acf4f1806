"""Subset-minimal explanations by deletion, the algorithm that extracts a minimal unsatisfiable subset (MUS).

An abductive explanation (AXp) is a minimal set of groups which, when fixed, leave no witness. It is a MUS of the
assumptions "group g is fixed". A contrastive explanation (CXp) is a minimal set of groups which, when freed, let a
witness in. It is a minimal correction set (MCS) of the same assumptions. Both properties are monotone, so one pass is
enough:

    for g in order:  if S - {g} still has the property:  S = S - {g}

Two standard refinements skip oracle calls: a group outside the last core is dropped from an AXp, and a group that the
last witness leaves unchanged is dropped from a CXp.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline, Unsettled
from xlogic.solvers.fast_deletion import DROPPED, KEPT, NO_DUALS, UNDECIDED, Deletion, FastDeletion, Guess, KnownDuals
from xlogic.solvers.oracle import Oracle, Sat, Unsat

Item = TypeVar("Item")
# A step that takes more than this share of the time that is left is given up, and the rest goes to shrinking the set.
# Which minimal set that leads to depends on the machine's speed, so it is not reported as proved.
PATIENCE = 0.8
HASTE = 0.25  # Once a step has been given up, each later one gets only this share.


class AXp(NamedTuple):
    """Groups that suffice. They are an AXp proper if it is proved that they are `minimal`."""

    groups: frozenset[int]
    minimal: bool


class CXp(NamedTuple):
    """Groups whose change gives this witness. They are a CXp proper if it is proved that they are `minimal`."""

    groups: frozenset[int]
    minimal: bool
    point: Floats


def delete(status: Ints, drops: Callable[[int, Deadline], bool], deadline: Deadline) -> None:
    """Decide each undecided place in turn. `drops` drops its item if it can, and raises Unsettled if it cannot tell.

    Other drops may make a hard item easy, so it gets a second turn. One that ran out of time is not kept then, since a
    faster machine might have dropped it in its first. If it is dropped then, that machine ends at the same set.
    """
    timed_out: set[int] = set()
    for is_first in True, False:
        for place in np.flatnonzero(status == UNDECIDED).tolist():
            if not deadline.remaining:
                return
            turn = deadline.share((HASTE if timed_out else PATIENCE) if is_first else 1.0)
            try:
                if drops(place, turn):
                    status[place] = DROPPED
                elif place not in timed_out:
                    status[place] = KEPT
            except Unsettled:
                if not turn.remaining:
                    timed_out.add(place)


def minimal_subset(
    items: Sequence[Item], holds: Callable[[list[Item], Deadline], bool], deadline: Deadline
) -> list[Item]:
    """Deletion for any monotone property, which must hold of all the items.

    Out of time, it still holds of the result.
    """
    status = np.full(len(items), UNDECIDED)

    def left(without: int = -1) -> list[Item]:
        return [item for place, item in enumerate(items) if place != without and status[place] != DROPPED]

    delete(status, lambda place, turn: holds(left(place), turn), deadline)
    return left()


def extract_axp(
    grouped: GroupOracle, fixed: Sequence[int] | Ints, deadline: Deadline, keeps_order: bool = False
) -> AXp:
    """Free the groups of a sufficient set in this order. With `keeps_order`, a hard group does not wait for later."""
    order, patience = np.asarray(fixed, np.int64), deadline.share(PATIENCE)
    if guess := guessed(grouped, order, order, patience):
        assert guess.witness is None
        return AXp(guess.groups, True)
    # A faster machine might have finished the guess, at another AXp. But an empty one is the only one.
    was_in_time = patience.remaining > 0
    groups, minimal = axp_from(grouped, order, Unsat(), deadline, NO_DUALS, keeps_order)
    return AXp(groups, minimal and (was_in_time or not groups))


def guessed(
    grouped: GroupOracle, order: Ints, fixed: Ints, deadline: Deadline, cxps: KnownDuals = NO_DUALS
) -> Guess | None:
    """The outcome of optimistic deletion, if the back end has it and it succeeds."""
    if isinstance(grouped.oracle, FastDeletion) and grouped.options.optimistic_deletion:
        return grouped.oracle.delete_optimistically(grouped.groups, order, fixed, grouped.cells, cxps, deadline)
    return None


def axp_from(
    grouped: GroupOracle, order: Ints, unsat: Unsat, deadline: Deadline, cxps: KnownDuals, keeps_order: bool = False
) -> AXp:
    """Plain deletion, from the refutation of the box in which the groups of `order` are fixed."""
    box, goal, status = grouped.box(order), grouped.problem.space.open, np.zeros(len(order), np.int64)
    preference = None if cxps is NO_DUALS else grouped.nearby.cost
    deletion = Deletion(box, goal, grouped.groups, order, status, unsat, cxps, preference)
    return AXp(*_finished(grouped, deletion, deadline, keeps_order))


def extract_cxp(
    grouped: GroupOracle,
    box: Bools,
    free: Sequence[int],
    sat: Sat,
    deadline: Deadline,
    axps: KnownDuals = NO_DUALS,
    keeps_order: bool = False,
) -> CXp:
    """Fix the groups that are free in a box in this order, for as long as some witness remains."""
    order, status = np.array(free, np.int64), np.zeros(len(free), np.int64)
    deletion = Deletion(box, grouped.instance_box, grouped.groups, order, status, sat, axps, grouped.nearby.cost)
    groups, minimal = _finished(grouped, deletion, deadline, keeps_order)
    assert isinstance(deletion.evidence, Sat)
    return CXp(groups, minimal, deletion.evidence.values)


def _finished(
    grouped: GroupOracle, deletion: Deletion, deadline: Deadline, keeps_order: bool
) -> tuple[frozenset[int], bool]:
    """The groups that were not dropped, and whether each of them is proved to be needed."""
    oracle, status = grouped.oracle, deletion.status
    if isinstance(oracle, FastDeletion) and grouped.options.batched_deletion and not keeps_order:
        oracle.delete_in_batches(deletion, deadline)
    if UNDECIDED in status.tolist():
        delete(status, partial(_drops, oracle, deletion), deadline)
    return frozenset(deletion.order[status != DROPPED].tolist()), UNDECIDED not in status.tolist()


def _drops(oracle: Oracle, deletion: Deletion, place: int, deadline: Deadline) -> bool:
    group, answer = deletion.order[place], deletion.evidence
    box = np.where(deletion.groups.of_cell == group, deletion.goal, deletion.box)
    if isinstance(answer, Sat):
        still_holds = bool(box[oracle.problem.space.locate(answer.values)].all())
    else:
        still_holds = answer.core is not None and not answer.core[deletion.groups[group]].any()
    if not still_holds and type(answer := oracle.solve(box, deadline)) is not type(deletion.evidence):
        return False
    deletion.box, deletion.evidence = box, answer
    return True

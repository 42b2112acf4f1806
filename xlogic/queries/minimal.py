"""Subset-minimal reasons and changes, by deletion.

A set of fixed groups is either sufficient, and shrinks to an abductive explanation, or leaves room for a
witness, whose changes shrink to a contrastive one (Ignatiev, Narodytska, Asher and Marques-Silva, 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.engines.walk import Obstacles, Refuted, Walk, Witness
from xlogic.queries.case import Board


class Reason(NamedTuple):
    groups: frozenset[int]
    minimal: bool


class Flip(NamedTuple):
    groups: frozenset[int]
    minimal: bool
    point: Floats


def shrink_reason(
    board: Board, fixed: Sequence[int], deadline: Deadline, box: Bools | None = None, flips: Obstacles | None = None
) -> Reason:
    """Free the groups of a sufficient set, whose box may be given, in this order."""
    order, widest = np.array(fixed, np.int64), board.engine.problem.space.open
    box = board.box(order) if box is None else box
    walk = Walk(box, widest, board.steps, order, Refuted(None), flips, board.nearby.cost if flips else None)
    board.engine.walk(walk, deadline)
    return Reason(walk.untaken, walk.is_settled)


def shrink_flip(
    board: Board,
    box: Bools,
    free: Sequence[int],
    witness: Witness,
    deadline: Deadline,
    reasons: Obstacles | None = None,
) -> Flip:
    """Fix the groups that are free in a box in the order given, for as long as some witness remains."""
    walk = Walk(box, board.row_box, board.steps, np.array(free, np.int64), witness, reasons, board.nearby.cost)
    board.engine.walk(walk, deadline)
    assert isinstance(walk.evidence, Witness)
    return Flip(walk.untaken, walk.is_settled, walk.evidence.values)

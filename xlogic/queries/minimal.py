"""Subset-minimal reasons and changes, by deletion.

A set of fixed groups is either sufficient, and shrinks to an abductive explanation, or leaves room for a
witness, whose changes shrink to a contrastive one (Ignatiev, Narodytska, Asher and Marques-Silva, 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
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


def shrink_reason(board: Board, fixed: Sequence[int] | Ints, deadline: Deadline, keeps_order: bool = False) -> Reason:
    """Free the groups of a sufficient set in this order."""
    order = np.asarray(fixed, np.int64)
    if guess := board.engine.guess(board.steps, order, order, board.cells, None, deadline.share(0.6)):
        assert guess.witness is None
        return Reason(guess.steps, True)
    return walked_reason(board, order, Refuted(None), deadline, None, keeps_order)


def walked_reason(
    board: Board,
    order: Ints,
    refuted: Refuted,
    deadline: Deadline,
    flips: Obstacles | None = None,
    keeps_order: bool = False,
) -> Reason:
    """The same, with a proof for each step."""
    widest, preference = board.engine.problem.space.open, board.nearby.cost if flips else None
    walk = Walk(board.box(order), widest, board.steps, order, refuted, flips, preference, keeps_order)
    board.engine.walk(walk, deadline)
    return Reason(walk.untaken, walk.is_settled)


def shrink_flip(
    board: Board,
    box: Bools,
    free: Sequence[int],
    witness: Witness,
    deadline: Deadline,
    reasons: Obstacles | None = None,
    keeps_order: bool = False,
) -> Flip:
    """Fix the groups that are free in a box in the order given, for as long as some witness remains."""
    order = np.array(free, np.int64)
    walk = Walk(box, board.row_box, board.steps, order, witness, reasons, board.nearby.cost, keeps_order)
    board.engine.walk(walk, deadline)
    assert isinstance(walk.evidence, Witness)
    return Flip(walk.untaken, walk.is_settled, walk.evidence.values)

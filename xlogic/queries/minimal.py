"""Subset-minimal reasons and changes, by deletion.

A set of fixed groups is either sufficient, and shrinks to an abductive explanation, or leaves room for a
witness, whose changes shrink to a contrastive one (Ignatiev, Narodytska, Asher and Marques-Silva, 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.engines.base import TAKEN, Refuted, Steps, Walk, Witness
from xlogic.queries.case import Board


class Reason(NamedTuple):
    groups: frozenset[int]
    minimal: bool


class Flip(NamedTuple):
    groups: frozenset[int]
    minimal: bool
    point: Floats


def shrink_reason(
    board: Board, fixed: Sequence[int], deadline: Deadline, steps: Steps | None = None
) -> Reason:
    """Free the groups of a sufficient set in the order given."""
    box = board.engine.problem.space.fixing(board.cells[(steps := steps or board.steps(fixed)).variables])
    walk = Walk(box, board.engine.problem.space.open, steps, Refuted(None))
    board.engine.walk(walk, deadline)
    return Reason(_not_taken(fixed, walk), walk.is_settled)


def shrink_flip(board: Board, free: Sequence[int], witness: Witness, deadline: Deadline) -> Flip:
    """Fix the free groups in the order given, for as long as some witness remains."""
    every = range(len(board.variables))
    walk = Walk(board.box(set(every) - set(free)), board.box(every), board.steps(free), witness)
    board.engine.walk(walk, deadline)
    assert isinstance(walk.evidence, Witness)
    return Flip(_not_taken(free, walk), walk.is_settled, walk.evidence.values)


def _not_taken(groups: Sequence[int], walk: Walk) -> frozenset[int]:
    return frozenset(
        [group for group, fate in zip(groups, walk.fates.tolist(), strict=True) if fate != TAKEN]
    )

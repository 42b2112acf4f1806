"""The one optional capability of a back end: to run a deletion faster than one oracle call at a time.

`algorithms.deletion` defines deletion, and is the only place that looks for this capability. It finishes whatever a
back end leaves undecided.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Ints
from xlogic.clock import Deadline
from xlogic.problem.cost import Cost
from xlogic.problem.variables import VariableGroups
from xlogic.solvers.oracle import Sat, Unsat

UNDECIDED, DROPPED, KEPT = range(3)  # The status of a group in a deletion.


class KnownDuals:
    """The CXps that are known while an AXp is extracted, or the reverse. They only save oracle calls.

    An AXp hits every CXp, so a group must be kept if dropping it would drop the whole of a known CXp. Each row of
    `bits` holds 64 such sets, with a word for each group that says which of them contain it. A last word marks the
    unused bits, as if they contained a group that is never dropped.
    """

    def __init__(self, groups: int) -> None:
        self.bits, self._count = np.zeros((0, groups + 1), np.uint64), 0

    def add(self, groups: Iterable[int]) -> None:
        if self._count % 64 == 0:
            self.bits = np.concatenate([self.bits, np.zeros((1, self.bits.shape[1]), np.uint64)])
            self._last_row = self.bits[-1].data  # Single words are far quicker to set through a memoryview.
            self._last_row[-1] = 2**64 - 1
        words, bit = self._last_row, 1 << self._count % 64
        for group in groups:
            words[group] |= bit
        words[-1] ^= bit
        self._count += 1


NO_DUALS = KnownDuals(0)


@dataclass(slots=True)
class Deletion:
    """A deletion under way. Dropping a group sets its variables in `box` as they are in `goal`.

    For an AXp the box is refuted, and dropping a group frees it. For a CXp the box has a witness, and dropping a group
    fixes it. Either way a group is dropped only if the box's answer stays the same.
    """

    box: Bools
    goal: Bools
    groups: VariableGroups
    order: Ints  # The groups to be tried. All others count as dropped already.
    status: Ints  # It has an entry for each place in the order.
    evidence: Sat | Unsat  # The answer for the box as it is now.
    duals: KnownDuals
    preference: Cost | None  # Among witnesses, the cheaper are likelier to outlast later steps.


class Guess(NamedTuple):
    """A proved AXp or, if there is a witness, the groups that it changes, which need not be a minimal set."""

    groups: frozenset[int]
    witness: Sat | None


class FastDeletion(ABC):
    """A back end with shortcuts for deletion."""

    @abstractmethod
    def delete_in_batches(self, deletion: Deletion, deadline: Deadline) -> None:
        """Decide as many of a deletion's groups as is easy. Those that are hard may be passed over."""

    def delete_optimistically(
        self, groups: VariableGroups, order: Ints, fixed: Ints, cells: Ints, cxps: KnownDuals, deadline: Deadline
    ) -> Guess | None:
        """Try to find at one go the AXp that deletion in this order leaves of the groups `fixed` at these cells.

        If those groups do not suffice, try to find a witness that changes few others. None if it finds neither.
        """
        return None

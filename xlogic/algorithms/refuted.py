"""Boxes that hold no witness. Many rows widen to much the same box, so most of their questions lie in a known one."""

import numpy as np

from xlogic.arrays import Array, Bools

MOST_WORDS = 2**14  # So many are compared in less time than the quickest refutation takes.


class RefutedBoxes:
    """The boxes of one problem that were added last. None lies within a later one."""

    def __init__(self, cells: int) -> None:
        self.boxes = np.zeros((-(-cells // 64), 0), np.uint64)  # A column of bits for each, the latest first.

    def hold(self, box: Bools) -> bool:
        """Whether one of them holds all of a box."""
        return not (self._packed(box) & ~self.boxes).any(axis=0).all()

    def add(self, box: Bools) -> None:
        bits = self._packed(box)
        others = self.boxes.compress((self.boxes & ~bits).any(axis=0), axis=1)
        self.boxes = np.hstack([bits, others[:, : MOST_WORDS // len(bits)]])

    def _packed(self, box: Bools) -> Array:
        return np.packbits(np.append(box, np.zeros(-len(box) % 64, bool))).view(np.uint64)[:, None]

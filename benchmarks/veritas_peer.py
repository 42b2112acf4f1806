"""Veritas as an oracle for "do these features suffice?", with the textbook loops on top."""

from collections.abc import Collection
from time import process_time
from typing import Any

import numpy as np
import veritas

from benchmarks.cases import LIMIT


class Unfinished(Exception):
    """Veritas ran out of time or memory."""


class Peer:
    def __init__(self, model: Any) -> None:
        self.model, trees = model, veritas.get_addtree(model, silent=True)
        self.used, classes = sorted(trees.get_splits()), range(len(model.classes_))
        if len(classes) == 2:
            self.rivals = {0: [trees], 1: [trees.negate_leaf_values()]}
        else:
            self.rivals = {c: [trees.contrast_classes(r, c) for r in classes if r != c] for c in classes}
        self.config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        self.config.ignore_state_when_worse_than = 0.0
        self.config.stop_when_num_solutions_exceeds = 1
        # The settings of Veritas's own robustness search, which are faster here than its defaults.
        self.config.focal_eps, self.config.max_focal_size = 0.2, 1000
        self.config.max_memory = 4 * 2**30


class Oracle:
    """The questions about one row, which share one time limit."""

    def __init__(self, peer: Peer, row: np.ndarray, label: int) -> None:
        self.peer, self.rivals, self.end = peer, peer.rivals[label], process_time() + LIMIT
        self.row = row.astype(np.float32).tolist()
        self.points = {f: veritas.Interval.constant(self.row[f]) for f in peer.used}

    def flip(self, fixed: Collection[int]) -> dict[int, Any] | None:
        """A box of another class that keeps the fixed values, if there is one."""
        box = [(f, self.points[f]) for f in sorted(fixed)]
        for rival in self.rivals:
            search, reason = self.peer.config.get_search(rival, box), veritas.StopReason.NONE
            while reason == veritas.StopReason.NONE and process_time() < self.end:
                reason = search.steps(100)
            if search.num_solutions():
                return search.get_solution(0).box()
            if reason != veritas.StopReason.NO_MORE_OPEN:
                raise Unfinished
        return None

    def reason(self, fixed: Collection[int]) -> set[int]:
        """Deletion, in column order."""
        kept = set(fixed)
        for feature in sorted(fixed):
            if self.flip(kept - {feature}) is None:
                kept.remove(feature)
        return kept

"""Veritas as an oracle for "do these features suffice?", with the textbook loops on top."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from time import process_time
from typing import Any

import numpy as np
import veritas

from benchmarks.cases import LIMIT
from xlogic.algorithms.hitting_set import MapSolver, MinimumHittingSet
from xlogic.clock import Deadline, OutOfTime


def _with_float32_thresholds(model: Any) -> Any:
    """The same model. Veritas rounds a forest's thresholds to the nearest float32, and so misreads a value on one."""
    for tree in getattr(model := deepcopy(model), "estimators_", ()):
        nearest = (thresholds := tree.tree_.threshold).astype(np.float32)
        thresholds[:] = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    return model


class Peer:
    def __init__(self, model: Any) -> None:
        self.trees = trees = veritas.get_addtree(_with_float32_thresholds(model), silent=True)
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

    def __init__(self, peer: Peer, row: np.ndarray, label: int, seconds: float = LIMIT) -> None:
        self.peer, self.rivals, self.end = peer, peer.rivals[label], process_time() + seconds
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
                raise OutOfTime  # Or out of memory.
        return None

    def reason(self, fixed: Collection[int]) -> set[int]:
        """Deletion, in column order."""
        kept = set(fixed)
        for feature in sorted(fixed):
            if self.flip(kept - {feature}) is None:
                kept.remove(feature)
        return kept

    def changes(self, fixed: Collection[int]) -> set[int] | None:
        """A minimal set outside `fixed` whose change flips the class, or None if `fixed` suffices."""
        if (box := self.flip(fixed)) is None:
            return None
        kept = set(fixed)
        for feature in sorted(set(self.peer.used) - kept):
            if feature not in box or box[feature].contains(self.row[feature]):
                kept.add(feature)
            elif (narrower := self.flip(kept | {feature})) is not None:
                box = narrower
                kept.add(feature)
        return set(self.peer.used) - kept

    def reasons(self) -> Iterator[set[int]]:
        """The same loop as xlogic's: each seed is a maximal set that nothing found so far accounts for."""
        used = self.peer.used
        seeds = MapSolver(len(used), maximal=True)
        while (seed := seeds.next(Deadline.after(np.inf))) is not None:
            fixed = {used[k] for k in seed}
            if (changes := self.changes(fixed)) is None:
                yield (reason := self.reason(fixed))
                seeds.block(map(used.index, reason))
            else:
                seeds.hit(map(used.index, changes))

    def smallest_reason(self) -> set[int]:
        """The same loop as xlogic's: least hitting sets of the flips, extended greedily in between."""
        used, best = self.peer.used, self.reason(self.peer.used)
        with MinimumHittingSet(np.ones(len(used)), Deadline.after(self.end - process_time())) as seeds:
            while (seed := seeds.next()) is not None and len(seed) < len(best):
                fixed = {used[k] for k in seed}
                while (changes := self.changes(fixed)) is not None:
                    seeds.hit(map(used.index, changes))
                    fixed.add(max(changes))
                best = min(self.reason(fixed), best, key=len)
        return best

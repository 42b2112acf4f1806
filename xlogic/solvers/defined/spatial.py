"""Spatial branch and bound on the values of a problem's variables.

A node is a set of intervals. It is narrowed, then bounded by its linear relaxation, and otherwise split in a source.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from xlogic.arrays import Floats, above, below
from xlogic.problem.intervals import HIGH, LOW, MISSING, TINY
from xlogic.problem.problem import Problem
from xlogic.problem.tape import NO_NUMBER, Tape
from xlogic.solvers.defined.narrowing import ROUNDING, Demands, System, dive, narrow
from xlogic.solvers.defined.programme import WIDE, Outcome, relax

HUGE = 1e30  # A node that reaches this far is split at 0, or else between magnitudes.
WIDEST_EVERY = 4  # At these depths the widest variable is split, whatever the blame, so that all of them shrink.


class Spatial:
    """The search in one problem. The intervals that it takes and gives have a row for each slot of its tape."""

    def __init__(self, problem: Problem) -> None:
        assert problem.definitions
        self.problem, self.space, self.definitions = problem, problem.space, problem.definitions
        self.tape = tape = Tape(problem.definitions, len(problem.space))
        more = (0, len(tape.unknown) - len(self.space))
        unit, anchor = np.pad(self.space.unit, more), np.pad(self.space.anchor, more)
        single = np.pad(self.space.single, more)
        unit[tape.tests] = 1.0
        self.system = System(tape.steps, tape.computed, unit, anchor, single, tape.unknown.copy(), tape.computed.copy())
        self.is_source = ~tape.computed[: len(self.space)] & problem.continuous

    def demands(self, origin: Floats) -> Demands:
        """No demands, but a preference for being near a point."""
        variables, near = len(self.space), self.tape.at(np.nan_to_num(origin))
        return Demands(np.zeros((0, variables)), np.zeros(0), np.zeros(variables), near, np.inf, ROUNDING)

    def unrefuted(
        self, intervals: Floats, demands_in: Callable[[Floats], Demands], sums: int = 0
    ) -> Iterator[tuple[Floats, Outcome]]:
        """Each node that is not refuted, the cheapest first. A single point is left to the caller to judge."""
        serial, widths = count(1), None
        pending = [(0.0, 0, 0, intervals.copy())]
        while pending:
            _, depth, _, node = heapq.heappop(pending)
            if not (self._pinned(node) and narrow(self.system, demands := demands_in(node), node)):
                continue
            is_possible, outcome = relax(self.system, demands, node, sums)
            if is_possible:
                yield node, outcome
                widths = self._widths(node, demands) if widths is None else widths
                for part in self._parts(node, outcome, widths, depth):
                    heapq.heappush(pending, (outcome.cost, depth + 1, next(serial), part))

    def refutes(self, intervals: Floats, demands: Demands, most: int) -> int | None:
        """How many nodes were split to show that some intervals hold no solution. None if `most` did not show it."""
        splits = 0
        for node, outcome in islice(self.unrefuted(intervals, lambda _: demands), most + 1):
            splits += 1
            if splits > most or self.is_point(node) or self.dived(node, demands, outcome) is not None:
                return None
        return splits

    def dived(self, node: Floats, demands: Demands, outcome: Outcome) -> Floats | None:
        """The variables' values at a point near the relaxation's, at which interval arithmetic refutes nothing."""
        node, variables = node.copy(), len(self.space)
        moving = np.flatnonzero(self.is_source & (node[:variables, LOW] < node[:variables, HIGH]))
        if not dive(
            self.system, demands, node, moving[np.argsort(outcome.order[moving], kind="stable")], outcome.point
        ):
            return None
        return np.where(node[:variables, LOW] <= node[:variables, HIGH], node[:variables, LOW], np.nan)

    def is_point(self, node: Floats) -> bool:
        low, high, missing = node[: len(self.space)][self.is_source].T
        return not ((low < high) | ((low == high) & (missing > 0))).any()

    def _pinned(self, node: Floats) -> bool:
        """Give each formula whose sources are fixed numpy's own value, where an interval would leave that open."""
        if self.tape.is_exact:
            return True
        low, high, missing = node[: len(self.space)].T
        is_fixed = self.is_source & (((low == high) & (missing == 0)) | (low > high))
        point = np.where(is_fixed & (low == high), low, np.nan)
        values = self.definitions.computed(point[None])[0]
        for one in self.definitions:
            if is_fixed[list(one.operands.values())].all():
                v, value = one.variable, values[one.variable]
                if not (low[v] <= value <= high[v] or (np.isnan(value) and missing[v])):
                    return False
                is_fixed[v], node[v] = True, (*NO_NUMBER, 1.0) if np.isnan(value) else (value, value, 0.0)
        return True

    def _widths(self, node: Floats, demands: Demands) -> Floats:
        """What counts as the full width of each variable."""
        low, high, _ = node[: len(self.space)].T
        with np.errstate(over="ignore", invalid="ignore"):
            return np.fmax(np.fmin(high - low, WIDE * (abs(demands.origin[: len(low)]) + 1)), TINY)

    @np.errstate(over="ignore", invalid="ignore")
    def _parts(self, node: Floats, outcome: Outcome, widths: Floats, depth: int) -> list[Floats]:
        low, high, missing = node[: len(self.space)].T
        blame, rounding = outcome.blame[: len(low)], outcome.rounding[: len(low)]
        if (undecided := self.is_source & (low <= high) & (missing > 0)).any():
            v = int(np.where(undecided, blame, -1.0).argmax())
            return _with(node, v, [(low[v], high[v], 0.0), (*NO_NUMBER, 1.0)])
        if not (can_split := self.is_source & (low < high)).any():
            return []
        least = np.maximum(np.maximum(low, -high), 0.0)
        shares = np.where(
            can_split,
            np.clip((high - low) / np.where(high - low > widths, np.maximum(widths, least), widths), 1e-30, 1.0),
            0.0,
        )
        scores = np.maximum(np.nan_to_num(blame * shares), rounding * can_split)
        if depth % WIDEST_EVERY == WIDEST_EVERY - 1 or not scores.any():
            scores, rounding = shares * (scores > 0 if scores.any() and not self.problem.curved else 1), 0 * rounding
        v = int(np.roll(scores, -depth).argmax() + depth) % len(scores)  # Equals take turns.
        numbers = node[node[:, LOW] <= node[:, HIGH]]
        is_wild = bool((abs(numbers[:, :MISSING]) > HUGE).any() or numbers[:, MISSING].any())
        if is_wild and low[v] <= 0 <= high[v]:
            return self._pieces(node, v, [(low[v], -TINY), (0.0, 0.0), (TINY, high[v])])
        middle = low[v] / 2 + high[v] / 2
        if is_wild and high[v] - low[v] > 16 * least[v]:
            middle = np.sign(middle) * np.sqrt(abs(low[v])) * np.sqrt(abs(high[v]))
        middle = min(max(outcome.point[v] if scores[v] == rounding[v] else middle, low[v]), float(below(high[v])))
        return self._pieces(node, v, [(low[v], middle), (float(above(middle)), high[v])])

    def _pieces(self, node: Floats, v: int, pieces: list[tuple[float, float]]) -> list[Floats]:
        ends = self.space.rounded(np.full(2 * len(pieces), v), np.ravel(pieces), np.tile([1, -1], len(pieces)))
        return _with(node, v, [(low, high, 0.0) for low, high in ends.reshape(-1, 2).tolist() if low <= high])


def _with(node: Floats, v: int, intervals: list[tuple[float, float, float]]) -> list[Floats]:
    parts = np.repeat(node[None], len(intervals), axis=0)
    parts[:, v] = intervals
    return list(parts)

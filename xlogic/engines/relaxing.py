"""Continuous problems for an engine that knows only cells.

Each cell is credited with the best that any of its values can do. If that is refuted, so is the problem. If
it has a witness whose best values really are one, that is the answer. Only what remains goes to SMT.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.engines.base import Engine, Limit, Walk, Witness
from xlogic.model.problem import Problem


class Relaxing(Engine):
    def __init__(
        self, problem: Problem, discrete: Callable[[Problem], Engine], smt: Callable[[Problem], Engine]
    ) -> None:
        super().__init__(problem)
        self.discrete = discrete(problem.relaxed())
        self.name, self._open_smt = self.discrete.name, smt

    @cached_property
    def smt(self) -> Engine:
        return self._open_smt(self.problem)

    def candidates(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        if limit.cost is None or not limit.cost.rates[self.problem.sloped].any():
            for rough in self.discrete.candidates(box, limit, deadline):
                values = next(filter(self.problem.verdict, self._best_values(rough)), None)
                if values is None or (
                    limit.cost and limit.cost.of(values, self.problem.space) > limit.budget * (1 + 1e-13)
                ):
                    if (
                        values is None
                        and not self.problem.sloped.any()
                        and self.problem.judge(rough) is False
                    ):
                        continue
                    break
                yield values
            else:
                return
        self.name = self.smt.name
        yield from self.smt.candidates(box, limit, deadline)

    def _best_values(self, rough: Floats) -> Iterator[Floats]:
        """Points of the same cells: the nearest to the row, then the best corner for each sum."""
        space, origin = self.problem.space, self.problem.origin
        assert origin is not None
        cells = space.locate(rough)
        yield (near := space.nearest(cells, origin))
        for total in self.problem.sums:
            if total.slopes is not None:
                slopes = total.slopes[cells]
                yield np.where(slopes > 0, space.high[cells], np.where(slopes < 0, space.low[cells], near))

    def next_budget(self, lower: float, just_below: float) -> float:
        return (self.discrete if self.name == self.discrete.name else self.smt).next_budget(lower, just_below)

    def sweep(self, walk: Walk, deadline: Deadline) -> None:
        # A single sum does reach the best of each cell, so then the relaxation is exact.
        if not self.problem.comparisons and all(len(way) == 1 for way in self.problem.ways):
            before = walk.evidence
            self.discrete.sweep(walk, deadline)
            if isinstance(walk.evidence, Witness) and walk.evidence is not before:
                walk.evidence = Witness(
                    next(filter(self.problem.verdict, self._best_values(walk.evidence.values)))
                )

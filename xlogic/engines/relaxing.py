"""Continuous problems for an engine that knows only cells.

Each cell is credited with the best that any of its values can do. If that is refuted, so is the problem. If
its witness has values that really are one, that is the answer. Only what remains goes to SMT.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.engines.base import Engine, Limit
from xlogic.engines.polishing import polished
from xlogic.engines.walk import Walk, Witness
from xlogic.model.problem import Cost, Problem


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
        problem = self.problem
        for rough in self.discrete.candidates(box, limit, deadline):
            if not problem.sloped.any() and problem.judge(rough) is False:
                continue
            if (values := self._realised(rough, box, limit)) is None:
                break
            yield values
            if limit.cost is None or limit.cost.least(problem.space)[problem.space.locate(rough)].sum() <= limit.budget:
                break  # These cells may hold cheaper values still, which the relaxation cannot tell.
        else:
            return
        self.name = self.smt.name
        yield from self.smt.candidates(box, limit, deadline)

    def _realised(self, rough: Floats, box: Bools, limit: Limit) -> Floats | None:
        problem, origin = self.problem, self.problem.origin
        assert origin is not None
        for values in self._proposals(rough, box, limit.cost):
            is_affordable = not limit.cost or limit.cost.of(values, problem.space) <= limit.budget * (1 + 1e-13)
            moved = (c for c in problem.comparisons if any(values[v] != origin[v] for v, _ in c.terms))
            is_exact = not any(values[c.switch] and c.shortfall(values) for c in moved)
            if is_affordable and is_exact and problem.verdict(values):
                return values
        return None

    def _proposals(self, rough: Floats, box: Bools, cost: Cost | None) -> Iterator[Floats]:
        """The point of these cells that is nearest to the row, the best corner for each way, then points between."""
        space, origin = self.problem.space, self.problem.origin
        assert origin is not None
        cells = space.locate(rough)
        yield (near := space.nearest(cells, origin))
        for total, *_ in filter(None, self.problem.ways):
            if total.slopes is not None:
                slopes = total.slopes[cells]
                yield np.where(slopes > 0, space.high[cells], np.where(slopes < 0, space.low[cells], near))
        yield from polished(self.problem, near, box, cost)

    def head_start(self, box: Bools, cost: Cost, deadline: Deadline) -> tuple[float, Floats | None]:
        """Where a curve has cut a linear term into many cells, the cheapest cells are nearly the answer."""
        space, limit, rough = self.problem.space, Limit(cost), None
        if not cost.rates[self.problem.sloped].any():
            return 0.0, None
        least = cost.least(space)
        for rough in self.discrete.candidates(box, limit, deadline):
            limit.budget = least[space.locate(rough)].sum() - 1e-5
        return max(limit.budget, 0.0), None if rough is None else self._realised(rough, box, Limit(cost))

    def next_budget(self, lower: float, just_below: float) -> float:
        return (self.discrete if self.name == self.discrete.name else self.smt).next_budget(lower, just_below)

    def sweep(self, walk: Walk, deadline: Deadline) -> None:
        # A single sum does reach the best of each cell, so then the relaxation is exact.
        if not self.problem.comparisons and all(len(way) == 1 for way in self.problem.ways):
            before = walk.evidence
            self.discrete.sweep(walk, deadline)
            if isinstance(before, Witness) and isinstance(walk.evidence, Witness):
                values = self._realised(walk.evidence.values, walk.box, Limit())
                # The first witness may owe its class to a replay that its cells' corner does not pass.
                assert values is not None or walk.box[self.problem.space.locate(before.values)].all()
                walk.evidence = before if values is None else Witness(values)

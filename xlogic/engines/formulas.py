"""What the SAT and SMT engines share: one incremental solver, asked about each way under assumptions."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.encodings.skeleton import Skeleton
from xlogic.engines.base import Engine, Limit, TooClose
from xlogic.model.problem import Sum

# A large formula is begun only if there is time to write it, since its solver cannot be stopped quickly.
LARGE, RUNS_A_SECOND = 200_000, 20_000


class FormulaEngine(Engine):
    skeleton: Skeleton

    @abstractmethod
    def solve(self, way: tuple[Sum, ...], limit: Limit, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        """A point that satisfies a way within the limit, or the assumed literals that rule one out."""

    def candidates(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        deadline.check()
        if len(self.problem.leaves.runs) > LARGE + deadline.remaining * RUNS_A_SECOND:
            raise OutOfTime
        confined, core = self.skeleton.assumptions(box), np.zeros(len(self.problem.space), bool)
        rejecting = self.skeleton.new()  # Rejections hold for this call only, since a doubt must be met again.
        doubted = False
        for way in self.problem.ways:
            while not isinstance(answer := self.solve(way, limit, [*confined, rejecting], deadline), set):
                budget = limit.budget
                yield answer
                if limit.budget == budget:
                    if self.problem.sloped.any() or self.problem.judge(answer):
                        doubted = True  # Other values in the same cells might pass, and they are endless.
                        break
                    self.skeleton.add([-rejecting, *self.skeleton.elsewhere(answer)])
            else:
                core[[confined[literal] for literal in answer & confined.keys()]] = True
        self.skeleton.add([-rejecting])
        if doubted:
            raise TooClose
        self.core = core

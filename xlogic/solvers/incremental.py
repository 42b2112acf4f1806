"""What the SAT and SMT back ends share: incremental solving under assumptions, as in MiniSat.

Each disjunct has a solver of its own, which holds the trees and the sums once. A box is a set of assumed literals, so
what the solver learns serves later boxes, and its failed assumptions are the core. A rejected candidate gets a blocking
clause, under a selector literal that is retired when the call ends.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from math import fsum
from typing import TypeVar

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem, Sum
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.encodings.tree_encoding import TreeEncoding
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle, TooClose, Unsat

Answer = TypeVar("Answer")
Sums = tuple[Sum, ...]  # A disjunct.
# A large formula is begun only if there is time to write it, since its solver cannot be stopped quickly.
LARGE, RUNS_A_SECOND = 200_000, 20_000
MOST_BOXES = 1_000  # A solver is then replaced, since it never drops a clause, and those of other rows slow it.


class DisjunctSolver(ABC):
    """An outside solver that holds the formula of one disjunct."""

    encoding: TreeEncoding
    asked = 0

    @abstractmethod
    def solve(self, budget: Budget, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        """A point that satisfies the disjunct within the budget, or the assumed literals that rule one out."""


class IncrementalBackend(Backend):
    """A back end that asks each disjunct's solver in turn."""

    def __init__(self, problem: Problem, options: Options, beside: Iterable[Oracle] = ()) -> None:
        super().__init__(problem.without_quanta(), options)
        self.disjuncts = list(self.problem.disjuncts)  # The one that last had a point comes first.
        self.solvers: dict[Sums, DisjunctSolver] = {}

    @abstractmethod
    def open(self, disjunct: Sums) -> DisjunctSolver: ...

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        deadline.check()
        grid, doubted = self.problem.space.grid, False
        alive, core = self.problem.leaves.meeting(box, grid), np.zeros(len(grid), bool)
        for disjunct in self.disjuncts:
            if any(self._is_out_of_reach(total, alive) for total in disjunct):
                core[:] = True
                continue
            solver = self._solver(disjunct, deadline)
            encoding = solver.encoding
            confined = encoding.assumptions(box)
            rejecting = encoding.new()  # Rejections hold for this call only, since a doubt must be met again.
            while not isinstance(answer := solver.solve(budget, [*confined, rejecting], deadline), set):
                self.disjuncts = [disjunct, *(other for other in self.disjuncts if other is not disjunct)]
                amount = budget.amount
                yield Candidate(answer)
                if budget.amount == amount:
                    if self.problem.sloped.any() or self.problem.judge(answer):
                        doubted = True  # Other values in the same cells might pass, and they are endless.
                        break
                    encoding.add([-rejecting, *encoding.elsewhere(answer)])
            else:
                core[[confined[literal] for literal in answer & confined.keys()]] = True
            encoding.add([-rejecting])
        if doubted:
            raise TooClose
        yield Unsat(core)

    def _is_out_of_reach(self, total: Sum, alive: Bools) -> bool:
        """Whether it fails even with each tree's best leaf. Most rivals do, and never need a formula."""
        if total.offsets is not None or total.slopes is not None:
            return False
        leaves = self.problem.leaves
        members, best = leaves.of_trees(total.trees), np.full(leaves.tree_count, -np.inf)
        np.maximum.at(best, leaves.owners[members], np.where(alive[members], total.weights, -np.inf))
        return fsum([*best[total.trees].tolist(), total.constant, total.margin]) < 0

    def _solver(self, disjunct: Sums, deadline: Deadline) -> DisjunctSolver:
        if len(self.problem.leaves.runs) > LARGE + deadline.remaining * RUNS_A_SECOND:
            raise OutOfTime
        if disjunct not in self.solvers or self.solvers[disjunct].asked == MOST_BOXES:
            self.solvers[disjunct] = self.open(disjunct)
        self.solvers[disjunct].asked += 1
        return self.solvers[disjunct]


def in_background(
    work: Callable[[], Answer],
    stop: Callable[[], None],
    deadline: Deadline,
    meanwhile: Callable[[], None] | None = None,
) -> Answer:
    """Work in another thread, so that this one can keep the clock and receive Ctrl-C."""
    deadline.check()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        try:
            if meanwhile:
                meanwhile()
            while deadline.remaining and not running.done():
                wait([running], min(deadline.remaining, 0.1))
        finally:
            while not running.done():
                stop()
                wait([running], 0.01)
    return running.result()

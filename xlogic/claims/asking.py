"""A series of questions about one problem's trees, whose sums change from one to the next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem, Sum
from xlogic.queries.context import QueryContext
from xlogic.solvers import open_oracle
from xlogic.solvers.backend import Backend
from xlogic.solvers.oracle import Sat, Unsat
from xlogic.solvers.tightening import Tightening

Disjuncts = Sequence[Sequence[Sum]]
Judge = Callable[[Floats], bool | None]


class Asking:
    """If a question only lowers the constants of the last one, the search goes on from that one's witness."""

    def __init__(self, context: QueryContext, problem: Problem) -> None:
        self.context, self.problem = context, problem
        self.box = problem.constraints.supporting(problem.space.open, problem.space.grid)
        self.is_continuous = bool(problem.continuous.any() or problem.definitions)
        self._of_domain = tuple(total for total in problem.disjuncts[0] if total.of_domain)
        self._oracles: list[Backend] = []  # The last one, whose memory the next can use.
        self._paused: tuple[Iterator[Sat | Unsat], Disjuncts, Deadline] | None = None

    @property
    def resumes(self) -> bool:
        return any(isinstance(oracle, Tightening) for oracle in self._oracles)

    def with_sums(self, disjuncts: Disjuncts, judge: Judge) -> Problem:
        """The sums that keep a point in the plausible region stay. They are never rounded, and so judge themselves."""

        def is_inside(point: Floats) -> bool:
            return all(self.problem.value_of(total, point) >= 0 for total in self._of_domain)

        every = tuple(tuple(sorted((*sums, *self._of_domain), key=lambda one: one.implied)) for sums in disjuncts)
        return replace(self.problem, disjuncts=every, judge=lambda point: is_inside(point) and judge(point))

    def witness(self, disjuncts: Disjuncts, judge: Judge, deadline: Deadline) -> Floats | None:
        """The caller must have no further use for the last witness, nor for any that reaches the same leaves."""
        deadline.check()
        self._judge, answers = judge, self._resumed(disjuncts, deadline)
        if answers is None:
            options = replace(self.context.options, whole_domain=True)
            oracle = open_oracle(self.with_sums(disjuncts, lambda point: self._judge(point)), options, self._oracles)
            self._oracles, answers = [oracle], oracle.witnesses(self.box, Budget(), deadline)
        answer = next(answers)
        if self._oracles[0].engine == "smt":
            self.context.continuous_oracles[:] = self._oracles
        if isinstance(answer, Unsat):
            return None
        self._paused = answers, disjuncts, deadline
        return answer.values

    def _resumed(self, disjuncts: Disjuncts, deadline: Deadline) -> Iterator[Sat | Unsat] | None:
        paused, self._paused = self._paused, None
        if not (paused and isinstance(oracle := self._oracles[0], Tightening)):
            return None
        answers, earlier, end = paused
        if end != deadline or list(map(len, earlier)) != list(map(len, disjuncts)):
            return None
        falls = [np.array(list(map(_fall, *sums))) for sums in zip(earlier, disjuncts, strict=True)]
        if not all((amounts >= 0).all() for amounts in falls):
            return None
        for disjunct, amounts in enumerate(falls):
            oracle.tighten(disjunct, amounts)
        return answers


def _fall(before: Sum, after: Sum) -> float:
    """How far a sum's constant has fallen, or NaN if it is another sum."""
    return (
        before.constant - after.constant
        if before.weights is after.weights and before.curves is after.curves
        else np.nan
    )

"""The SMT back end: DPLL(T) over linear real and integer arithmetic, on z3 or cvc5.

It reads the same SMT-LIB text that `xlogic encode` writes (`encodings.smt`), and asks for S(x) >= -margin for each sum.
It is the only back end that reasons about values within cells.
"""

from functools import cached_property

import numpy as np
import z3

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.solvers.encodings.smt import Arithmetic, Formula
from xlogic.solvers.encodings.tree_encoding import TRUE
from xlogic.solvers.incremental import DisjunctSolver, IncrementalBackend, Sums
from xlogic.solvers.smt_sessions import Z3, Cvc5, Session


class SmtBackend(IncrementalBackend):
    """The engine "smt"."""

    engine = "smt"

    def open(self, disjunct: Sums) -> DisjunctSolver:
        return SmtSolver(
            self.problem,
            disjunct,
            Cvc5(not self.problem.definitions) if self.options.solver == "cvc5" else Z3(self.context),
        )

    @cached_property
    def context(self) -> z3.Context:
        """z3's shared context is not safe across threads."""
        return z3.Context()


class SmtSolver(DisjunctSolver):
    """A solver's session, with the formula of one disjunct."""

    def __init__(self, problem: Problem, disjunct: Sums, session: Session) -> None:
        self.problem, self.disjunct, self.session = problem, disjunct, session
        self.arithmetic = Arithmetic(problem, problem.space.open)
        self.encoding = self.arithmetic.encoding
        self.values: dict[Sum | Cost, Formula] = {}
        self.guards: dict[tuple[Sum | Cost, float], int] = {}

    def solve(self, budget: Budget, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        if budget.cost is not None and budget.amount < np.inf:
            assumed = [*assumed, self._at_least(budget.cost, -budget.amount, deadline)]
        assumed = [*assumed, *(self._at_least(total, -total.margin, deadline) for total in self.disjunct)]
        answer = self._check(assumed, deadline)
        # Prefer a point that meets each comparison exactly.
        if not isinstance(answer, set) and self.arithmetic.exact != TRUE:
            assumed = [*assumed, self.arithmetic.exact]
            if isinstance(exact := self._check(assumed, deadline), set):
                return self.problem.mended(answer)
            answer = exact
        if isinstance(answer, set) or not self.problem.continuous.any() or self.problem.verdict(answer):
            return answer
        # A solver settles on the very edge of what is allowed, so ask again beyond the margin.
        beyond = [self._at_least(total, 2 * total.margin, deadline) for total in self.disjunct]
        clear = self._check([*assumed, self.arithmetic.clear, *beyond], deadline)
        return answer if isinstance(clear, set) else clear

    def _at_least(self, key: Sum | Cost, bound: float, deadline: Deadline) -> int:
        arithmetic = self.arithmetic
        if key not in self.values:
            self.values[key] = arithmetic.value_of(key, deadline) if isinstance(key, Sum) else arithmetic.saving_of(key)
        if (key, bound) not in self.guards:
            self.guards[key, bound] = arithmetic.at_least(self.values[key], bound)
        return self.guards[key, bound]

    def _check(self, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        for commands in self.arithmetic.take(deadline):
            self.session.read(commands)
        if isinstance(answer := self.session.check(assumed, deadline), set):
            return answer
        space, cells = self.problem.space, self.encoding.cells(answer.is_true)
        values = space.low[cells]
        for variable in self.arithmetic.numbers:
            values[variable] = answer.number(f"x{variable}")
        return space.nearest(cells, space.snapped(values))

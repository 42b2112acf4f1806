"""The SMT back end: DPLL(T) over linear real and integer arithmetic, on z3.

It reads the same SMT-LIB text that `xlogic encode` writes (`encodings.smt`), and asks for S(x) >= -margin for each sum.
It is the only back end that reasons about values within cells.
"""

from fractions import Fraction
from functools import cached_property

import numpy as np
import z3

from xlogic.arrays import Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.solvers.encodings.smt import Arithmetic, Formula
from xlogic.solvers.encodings.tree_encoding import TRUE
from xlogic.solvers.incremental import DisjunctSolver, IncrementalBackend, Sums, in_background


class SmtBackend(IncrementalBackend):
    """The engine "smt"."""

    engine = "smt"

    @cached_property
    def context(self) -> z3.Context:
        """z3's shared context is not safe across threads."""
        return z3.Context()

    def open(self, disjunct: Sums) -> DisjunctSolver:
        return SmtSolver(self.problem, disjunct, self.context)


class SmtSolver(DisjunctSolver):
    """z3, with the formula of one disjunct."""

    def __init__(self, problem: Problem, disjunct: Sums, context: z3.Context) -> None:
        self.problem, self.disjunct, self.context = problem, disjunct, context
        self.arithmetic = Arithmetic(problem, problem.space.open)
        self.encoding = self.arithmetic.encoding
        self.solver = z3.SimpleSolver(ctx=self.context)
        self.solver.set(ctrl_c=False)
        self.booleans: dict[int, z3.BoolRef] = {}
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
        # z3 settles on the very edge of what is allowed, so ask again beyond the margin.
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
            self.solver.from_string(commands)
        formulas = [self._boolean(literal) for literal in assumed]
        answer = in_background(lambda: self.solver.check(*formulas), self.solver.interrupt, deadline)
        if answer == z3.sat:
            return self._point(self.solver.model())
        if answer != z3.unsat:
            raise OutOfTime
        core = {formula.get_id() for formula in self.solver.unsat_core()}
        return {literal for literal, formula in zip(assumed, formulas, strict=True) if formula.get_id() in core}

    def _boolean(self, literal: int) -> z3.BoolRef:
        if literal not in self.booleans:
            symbol = z3.Bool(f"b{abs(literal)}", self.context)
            self.booleans[literal] = symbol if literal > 0 else z3.Not(symbol)
        return self.booleans[literal]

    def _point(self, model: z3.ModelRef) -> Floats:
        space = self.problem.space
        cells = self.encoding.cells(lambda literal: z3.is_true(model.eval(self._boolean(literal), True)))
        values = space.low[cells]
        for variable in self.arithmetic.numbers:
            number = model.eval(z3.Real(f"x{variable}", self.context), True)
            values[variable] = Fraction(number.numerator_as_long(), number.denominator_as_long())
        return space.nearest(cells, space.snapped(values))

"""The SMT engine: z3, reading the same SMT-LIB text that `xlogic encode` writes."""

from concurrent.futures import ThreadPoolExecutor, wait
from fractions import Fraction

import numpy as np
import z3

from xlogic.arrays import Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.encodings.smt import Arithmetic, Formula
from xlogic.engines.base import Limit
from xlogic.engines.formulas import FormulaEngine
from xlogic.model.problem import Cost, Problem, Sum


class SmtEngine(FormulaEngine):
    name = "smt"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem := problem.without_grains())
        self.arithmetic = Arithmetic(problem, problem.space.open)
        self.skeleton = self.arithmetic.skeleton
        self.context = z3.Context()  # z3's shared context is not safe across threads.
        self.solver = z3.SimpleSolver(ctx=self.context)
        self.solver.set(ctrl_c=False)
        self.values: dict[Sum | Cost, Formula] = {}
        self.guards: dict[tuple[Sum | Cost, float], int] = {}

    def solve(self, way: tuple[Sum, ...], limit: Limit, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        if limit.cost is not None and limit.budget < np.inf:
            assumed = [*assumed, self._at_least(limit.cost, -limit.budget, deadline)]
        answer = self._check([*assumed, *(self._at_least(total, -total.margin, deadline) for total in way)], deadline)
        if isinstance(answer, set) or not self.problem.continuous.any() or self.problem.verdict(answer):
            return answer
        # z3 settles on the very edge of what is allowed, so ask again beyond the margin.
        beyond = [self._at_least(total, 2 * total.margin, deadline) for total in way]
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
        for literal in assumed:
            self.arithmetic.literal(literal)
        for commands in self.arithmetic.take(deadline):
            self.solver.from_string(commands)
        formulas = [self._boolean(literal) for literal in assumed]
        answer = self._run(formulas, deadline)
        if answer == z3.sat:
            return self._point(self.solver.model())
        if answer != z3.unsat:
            raise OutOfTime
        core = {formula.get_id() for formula in self.solver.unsat_core()}
        return {literal for literal, formula in zip(assumed, formulas, strict=True) if formula.get_id() in core}

    def _run(self, assumed: list[z3.BoolRef], deadline: Deadline) -> z3.CheckSatResult:
        """z3 runs in another thread, so that this one can keep the clock and receive Ctrl-C."""
        deadline.check()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.solver.check, *assumed)
            try:
                while deadline.remaining and not running.done():
                    wait([running], min(deadline.remaining, 0.1))
            finally:
                while not running.done():
                    self.solver.interrupt()
                    wait([running], 0.01)
        return running.result()

    def _boolean(self, literal: int) -> z3.BoolRef:
        symbol = z3.Bool(f"b{abs(literal)}", self.context)
        return symbol if literal > 0 else z3.Not(symbol)

    def _point(self, model: z3.ModelRef) -> Floats:
        space = self.problem.space
        cells = self.skeleton.cells(lambda literal: z3.is_true(model.eval(self._boolean(literal), True)))
        values = space.low[cells]
        for variable in self.arithmetic.numbers:
            number = model.eval(z3.Real(f"x{variable}", self.context), True)
            values[variable] = Fraction(number.numerator_as_long(), number.denominator_as_long())
        return space.nearest(cells, space.snapped(values))

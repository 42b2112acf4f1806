"""What the SMT back end needs of a solver: to read SMT-LIB as it comes, and to check it under assumed literals."""

from collections.abc import Callable
from fractions import Fraction
from math import ceil
from typing import Any, NamedTuple, Protocol

import z3

from xlogic.clock import Deadline, OutOfTime
from xlogic.errors import require
from xlogic.solvers.incremental import in_background

LONGEST_MILLISECONDS = 2**31 - 1  # cvc5's limit on one call is an integer.


class Solution(NamedTuple):
    """How to read a solver's model."""

    is_true: Callable[[int], bool]
    number: Callable[[str], Fraction]


class Session(Protocol):
    """Literal n is the Boolean that the commands call `bn`."""

    def read(self, commands: str) -> None: ...

    def check(self, assumed: list[int], deadline: Deadline) -> Solution | set[int]:
        """A solution, or the assumed literals that rule one out. Raises OutOfTime."""


class Z3:
    """A session of z3."""

    def __init__(self, context: z3.Context) -> None:
        self.context, self.solver = context, z3.SimpleSolver(ctx=context)
        self.solver.set(ctrl_c=False)
        self.booleans: dict[int, z3.BoolRef] = {}

    def read(self, commands: str) -> None:
        self.solver.from_string(commands)

    def check(self, assumed: list[int], deadline: Deadline) -> Solution | set[int]:
        formulas = list(map(self._boolean, assumed))
        answer = in_background(lambda: self.solver.check(*formulas), self.solver.interrupt, deadline)
        if answer == z3.unsat:
            core = {formula.get_id() for formula in self.solver.unsat_core()}
            return {literal for literal, formula in zip(assumed, formulas, strict=True) if formula.get_id() in core}
        if answer != z3.sat:
            raise OutOfTime
        model = self.solver.model()
        return Solution(
            lambda literal: z3.is_true(model.eval(self._boolean(literal), True)),
            lambda name: model.eval(z3.Real(name, self.context), True).as_fraction(),
        )

    def _boolean(self, literal: int) -> z3.BoolRef:
        if literal not in self.booleans:
            symbol = z3.Bool(f"b{abs(literal)}", self.context)
            self.booleans[literal] = symbol if literal > 0 else z3.Not(symbol)
        return self.booleans[literal]


class Cvc5:
    """A session of cvc5. It cannot be interrupted, so it keeps the clock itself."""

    def __init__(self, is_linear: bool = True) -> None:
        self.cvc5 = cvc5 = require("cvc5", "cvc5")
        self.terms = cvc5.TermManager()
        self.solver, self.symbols = cvc5.Solver(self.terms), cvc5.SymbolManager(self.terms)
        for option in "incremental", "produce-models", "produce-unsat-assumptions":
            self.solver.setOption(option, "true")
        self.read("(set-logic QF_LIRA)" if is_linear else "(set-logic QF_NIRA)")

    def read(self, commands: str) -> None:
        parser = self._parser(commands)
        while not (command := parser.nextCommand()).isNull():
            command.invoke(self.solver, self.symbols)

    def check(self, assumed: list[int], deadline: Deadline) -> Solution | set[int]:
        deadline.check()
        formulas = list(map(self._boolean, assumed))
        self.solver.setOption("tlimit-per", str(1 + ceil(min(1000 * deadline.remaining, LONGEST_MILLISECONDS))))
        if (answer := self.solver.checkSatAssuming(*formulas)).isUnsat():
            core = set(self.solver.getUnsatAssumptions())
            return {literal for literal, formula in zip(assumed, formulas, strict=True) if formula in core}
        if not answer.isSat():
            raise OutOfTime
        return Solution(
            lambda literal: self.solver.getValue(self._boolean(literal)).getBooleanValue(),
            lambda name: self.solver.getValue(self._parser(name).nextTerm()).getRealValue(),
        )

    def _boolean(self, literal: int) -> Any:
        symbol = self._parser(f"b{abs(literal)}").nextTerm()
        return symbol if literal > 0 else symbol.notTerm()

    def _parser(self, text: str) -> Any:
        parser = self.cvc5.InputParser(self.solver, self.symbols)
        parser.setStringInput(self.cvc5.InputLanguage.SMT_LIB_2_6, text, "xlogic")
        return parser

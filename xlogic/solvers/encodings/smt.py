"""Sums in linear arithmetic. Every constant is the exact rational value of the model's float."""

from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from io import StringIO
from itertools import pairwise
from typing import Any

import numpy as np
from pysmt.environment import Environment
from pysmt.smtlib.printers import SmtPrinter
from pysmt.typing import BOOL, INT, REAL

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.formulas import Apply, Name
from xlogic.model.definitions import Definition
from xlogic.model.grid import LARGEST
from xlogic.problem.cost import Cost
from xlogic.problem.polynomials import bound_of
from xlogic.problem.problem import Comparison, HiddenLayers, Problem, Sum
from xlogic.solvers.encodings.tree_encoding import FALSE, TRUE, Term, TreeEncoding

Formula = Any  # A pysmt node.
BATCH = 2_000  # Commands between looks at the clock.


class Arithmetic:
    """The trees' clauses and the arithmetic on top of them.

    pysmt builds the arithmetic. What each leaf or cell needs is written directly, which is many times quicker.
    """

    def __init__(self, problem: Problem, box: Bools) -> None:
        self.problem, self.space, self.encoding = problem, problem.space, TreeEncoding(problem, box)
        self.make = Environment().formula_manager
        self._declarations: list[str] = []  # Those not taken yet.
        self._assertions: list[str] = []
        self._booleans = self._reals = 0
        self.numbers = {int(v): self._number(int(v)) for v in np.flatnonzero(problem.continuous)}
        # While it is true, strict comparisons hold by more than rounding can undo.
        self.clear = self.encoding.new() if any(c.strict for c in problem.comparisons) else TRUE
        # While it is true, no comparison is met only within rounding, unless by the row's own values.
        self.exact = self.encoding.new() if problem.definitions or any(c.form for c in problem.comparisons) else TRUE
        self._outputs: dict[HiddenLayers, list[Formula]] = {}
        self._errors: dict[Hashable, Formula] = {}
        for comparison in problem.comparisons:
            self._compare(comparison)
        for definition in problem.definitions or ():
            self._bound(definition)

    def take(self, deadline: Deadline) -> Iterator[str]:
        """The SMT-LIB commands that have not been taken yet."""
        self._declarations += (f"(declare-fun b{n + 1} () Bool)" for n in range(self._booleans, self.encoding.count))
        self._booleans = self.encoding.count
        yield from _drained(self._declarations, str, deadline)
        yield from _drained(self.encoding.clauses, _clause, deadline)
        yield from _drained(self._assertions, str, deadline)

    def _declare(self, name: str, kind: Any) -> Formula:
        self._declarations.append(f"(declare-fun {name} () {kind.as_smtlib(False)})")
        return self.make.Symbol(name, kind)

    def _new_real(self) -> Formula:
        self._reals += 1
        return self._declare(f"t{self._reals}", REAL)

    def real(self, value: float | Fraction) -> Formula:
        return self.make.Real(Fraction(value))

    def require(self, formula: Formula, *conditions: int) -> None:
        _Printer(text := StringIO()).printer(formula)
        self._assert(text.getvalue(), *conditions)

    def _assert(self, atom: str, *conditions: int) -> None:
        if FALSE not in conditions:
            self._assertions.append(_clause([-c for c in conditions if c != TRUE], atom))

    def at_least(self, value: Formula, bound: float) -> int:
        """A new literal that, if true, holds a value to a bound."""
        self.require(self.make.GE(value, self.real(bound)), guard := self.encoding.new())
        return guard

    def is_present(self, variable: int) -> int:
        return -int(self.encoding.at_least[self.space.grid.starts[variable + 1] - 1])

    def _number(self, variable: int) -> Formula:
        """A variable's value, tied to its cell. It is 0 when missing."""
        make, space, present = self.make, self.space, self.is_present(variable)
        number = self._declare(position := f"x{variable}", REAL)
        unit, anchor = space.unit[variable], space.anchor[variable]
        if unit:
            position, steps = f"(to_real k{variable})", make.ToReal(self._declare(f"k{variable}", INT))
            scaled = make.Times(self.real(Fraction(repr(float(unit)))), steps)
            self.require(make.Equals(number, make.Plus(self.real(anchor), scaled)), present)
        self.require(make.Equals(number, self.real(0)), -present)

        def bound(value: float) -> str:
            return _numeral(round((value - anchor) / unit) if unit else value)

        cells = [cell for cell in self.encoding.open_cells(variable) if not space.grid.missing[cell]]
        if cells and space.low[cells[0]] > -LARGEST:
            self._assert(f"(<= {bound(space.low[cells[0]])} {position})", present)
        if cells and space.high[cells[-1]] < LARGEST:
            self._assert(f"(<= {position} {bound(space.high[cells[-1]])})", present)
        for before, after in pairwise(cells):
            high, low, later = space.high[before], space.low[after], int(self.encoding.at_least[after])
            under, over = f"(<= {position} {bound(high)})", f"(<= {bound(low)} {position})"
            if np.nextafter(high, np.inf) == low:  # One border serves both cells: the shorter fraction.
                shorter = Fraction(high).denominator < Fraction(low).denominator
                under, over = (under, f"(not {under})") if shorter else (f"(not {over})", over)
            self._assert(over, later, present)
            self._assert(under, -later)
        return number

    def _compare(self, comparison: Comparison) -> None:
        make = self.make
        parts = [make.Times(self.real(factor), self.numbers[variable]) for variable, factor in comparison.terms]
        relation = make.GT if comparison.strict else make.GE
        indicator = int(self.encoding.at_least[self.space.grid.starts[comparison.indicator] + 1])
        present = [self.is_present(variable) for variable, _ in comparison.terms]
        total, least = make.Plus(parts), self.real(-comparison.constant)
        if comparison.strict or not comparison.form:
            self.require(relation(total, least), indicator, *present)
        if comparison.form:
            self.require(relation(make.Plus(*parts, self._error(comparison)), least), indicator, *present)
            exactly = make.Or(relation(total, least), self._keeps_the_row(comparison))
            self.require(exactly, self.exact, indicator, *present)
        if comparison.strict:
            instance = self.problem.instance
            origin = np.zeros(len(self.space)) if instance is None else np.nan_to_num(instance)
            sizes = (abs(float(factor) * origin[v]) + 1 for v, factor in comparison.terms)
            room = Fraction(max(1e-9, 8 * max(comparison.epsilons)) * sum(sizes))
            self.require(make.GE(total, self.real(room - comparison.constant)), self.clear, indicator, *present)

    def _bound(self, definition: Definition) -> None:
        """Where a test of a polynomial holds, that is within its noise. `exact` keeps it clear of the very edge."""
        make, bound = self.make, bound_of(definition)
        assert bound is not None

        def term(formula: Any) -> Formula:
            if isinstance(formula, Apply):
                return {"+": make.Plus, "-": make.Minus, "*": make.Times}[formula.operation](
                    *map(term, formula.operands)
                )
            return (
                self.numbers[definition.operands[formula.name]]
                if isinstance(formula, Name)
                else self.real(formula.value)
            )

        holds, fails = (make.Equals(self.numbers[definition.variable], self.real(value)) for value in (1, 0))
        present = [self.is_present(variable) for variable in definition.operands.values()]
        self.require(make.Or(holds, fails))
        self.encoding.add([self.is_present(definition.variable)])
        for literal in present:
            self.require(holds, -literal)
        sides = [make.Times(self.real(sign), term(bound.polynomial)) for sign in (1, -1)[: 1 + bound.is_two_sided]]
        for guard, inside, outside in (TRUE, 2, 0.5), (self.exact, 0.25, 4):
            within = make.And(make.LE(side, self.real(inside * bound.noise)) for side in sides)
            beyond = make.Or(make.GE(side, self.real(outside * bound.noise)) for side in sides)
            self.require(make.Ite(holds, within, beyond), guard, *present)

    def _keeps_the_row(self, comparison: Comparison) -> Formula:
        """Whether the operands are those of the row, if that meets the comparison only within rounding."""
        make, origin = self.make, self.problem.instance
        if origin is None or not comparison.shortfall(origin):
            return make.FALSE()
        return make.And(make.Equals(self.numbers[v], self.real(origin[v])) for v, _ in comparison.terms)

    def _error(self, comparison: Comparison) -> Formula:
        """What rounding adds to a sum. Both sides of an equation share it, so it frees no column to change alone."""
        make = self.make
        if comparison.form not in self._errors:
            self._errors[comparison.form] = error = self._new_real()
            self.require(make.LE(self.real(-comparison.max_rounding_error), error))
            self.require(make.LE(error, self.real(comparison.max_rounding_error)))
        return make.Times(self.real(1 if comparison.terms[0][1] > 0 else -1), self._errors[comparison.form])

    def _at_most(self, term: Term) -> Formula:
        """A real that can be as large as the term, and no larger."""
        literals, weights = self.encoding.order_encoded(term)
        if len(weights) == 1:
            return self.real(weights[0])
        value = self._new_real()
        name = value.symbol_name()
        for literal, weight in zip(literals, weights, strict=True):
            self._assertions.append(_clause([-literal] * (literal != TRUE), f"(<= {name} {_numeral(weight)})"))
        self._assertions.append(_clause([], f"(<= {_numeral(weights[-1])} {name})"))
        return value

    def value_of(self, total: Sum, deadline: Deadline) -> Formula:
        parts = [self.real(total.constant)]
        for term in self.encoding.terms(total, deadline):
            deadline.check()
            parts.append(self._at_most(term))
        if total.slopes is not None:
            parts += [part for variable in self.numbers for part in self._products(variable, total.slopes)]
        parts += [self._weighted(weights, self._last_layer(network, deadline)) for network, weights in total.networks]
        return self.make.Plus(parts)

    def _weighted(self, weights: Floats, values: list[Formula], constant: float = 0.0) -> Formula:
        terms = (self.make.Times(self.real(w), value) for w, value in zip(weights, values, strict=True) if w)
        return self.make.Plus(self.real(constant), *terms)

    def _last_layer(self, network: HiddenLayers, deadline: Deadline) -> list[Formula]:
        if network not in self._outputs:
            outputs = [self._relu(self._exactly(one), deadline) for one in network.inputs]
            for layer in network.layers:
                outputs = [
                    self._relu(self._weighted(w, outputs, bias), deadline) for w, bias in zip(*layer, strict=True)
                ]
            self._outputs[network] = outputs
        return self._outputs[network]

    def _relu(self, value: Formula, deadline: Deadline) -> Formula:
        deadline.check()
        make, given, output = self.make, self._new_real(), self._new_real()
        self.require(make.Equals(given, value))
        self.require(make.Equals(output, make.Ite(make.GE(given, self.real(0)), given, self.real(0))))
        return output

    def _exactly(self, total: Sum) -> Formula:
        """The very value of a sum of linear terms. An output may fall as it rises, so a bound would not do."""
        assert total.offsets is not None and total.slopes is not None
        make, parts, constant = self.make, [], Fraction(total.constant)
        for variable in range(len(self.space)):
            cells = self.encoding.open_cells(variable).tolist()
            constant += (usual := Fraction(total.offsets[cells[0]] if cells else 0))
            changes = ((cell, Fraction(total.offsets[cell]) - usual) for cell in cells)
            parts += [make.Ite(self._in_cell(cell), self.real(by), self.real(0)) for cell, by in changes if by]
        parts += [part for variable in self.numbers for part in self._products(variable, total.slopes)]
        return make.Plus(self.real(constant), *parts)

    def _in_cell(self, cell: int) -> Formula:
        return self.make.Symbol(f"b{self.encoding.is_in(cell)}", BOOL)

    def _products(self, variable: int, slopes: Floats) -> Iterator[Formula]:
        """`slope * value`: one product, and a correction for each cell whose slope differs."""
        cells = [cell for cell in self.encoding.open_cells(variable) if not self.space.grid.missing[cell]]
        usual = max(slopes[cells], key=abs, default=0.0)
        yield self.make.Times(self.real(usual), self.numbers[variable])
        for cell in cells:
            if slopes[cell] != usual:
                product = self.make.Times(self.real(Fraction(slopes[cell]) - Fraction(usual)), self.numbers[variable])
                yield self.make.Ite(self._in_cell(cell), product, self.real(0))

    def saving_of(self, cost: Cost) -> Formula:
        """Minus the cost."""
        make, by_value = self.make, self.problem.continuous
        table = np.where(by_value[self.space.grid.owners], cost.fees, cost.least(self.space))
        parts = [self.real(0), *map(self._at_most, self.encoding.table_terms(-table))]
        for variable in np.flatnonzero(by_value & (cost.rates > 0)).tolist():
            saving, move = self._new_real(), make.Minus(self.numbers[variable], self.real(cost.origin[variable]))
            for sign in 1, -1:
                self.require(make.LE(saving, make.Times(self.real(sign * cost.rates[variable]), move)))
            parts.append(saving)
        return make.Plus(parts)


class _Printer(SmtPrinter):
    """pysmt's printer, with real constants written as `_numeral` writes them."""

    def walk_real_constant(self, formula: Formula) -> None:
        self.write(_numeral(formula.constant_value()))


def _drained(pending: list[Any], write: Callable[[Any], str], deadline: Deadline) -> Iterator[str]:
    while pending:
        deadline.check()
        text = "\n".join(map(write, pending[:BATCH]))
        del pending[:BATCH]
        yield text


def _clause(literals: list[int], *atoms: str) -> str:
    parts = [*(f"b{literal}" if literal > 0 else f"(not b{-literal})" for literal in literals), *atoms]
    return f"(assert {parts[0]})" if len(parts) == 1 else f"(assert (or {' '.join(parts)}))"


def _numeral(value: float | Fraction) -> str:
    """An exact real constant. In QF_LIRA `1` is an Int and `/` takes only Reals, so every part is a decimal."""
    top, bottom = value.as_integer_ratio()
    size = f"{abs(top)}.0" if bottom == 1 else f"(/ {abs(top)}.0 {bottom}.0)"
    return f"(- {size})" if value < 0 else size

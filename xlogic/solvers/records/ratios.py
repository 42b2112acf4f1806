"""Rows for formulas that are ratios of linear forms in counts and sums, such as `(received - spent) / payments`.

Once the denominator is known to be positive, `numerator / denominator >= t` is `numerator - t * denominator >= 0`,
which is linear in the records. Any other formula is kept to its cells only by splitting the ranges of its sources.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats
from xlogic.formulas import Apply, Formula, Name, Number
from xlogic.model.definitions import Definition
from xlogic.problem.aggregates import SINGLE_EPSILON, SUM
from xlogic.solvers.records.ranges import UNBOUNDED
from xlogic.solvers.records.search import Records
from xlogic.solvers.records.splits import open_cells
from xlogic.solvers.records.tables import Node

LEAST_ERROR = 1e-37  # A step that underflows errs by less than this.
LARGEST_SIZE = 1e30  # A form that could grow beyond this might overflow a float32.


class Form(NamedTuple):
    """`factors . (aggregates, 1)`. It is at most `size` in magnitude, and is computed to within `error`."""

    factors: Floats
    size: float
    error: float

    @property
    def is_constant(self) -> bool:
        return not self.factors[:-1].any() and not self.error

    def rounded(self) -> "Form":
        """The result of one more step, in either precision."""
        return self._replace(error=self.error + SINGLE_EPSILON * (self.size + self.error) + LEAST_ERROR)

    def times(self, factor: float) -> "Form":
        return Form(factor * self.factors, abs(factor) * self.size, abs(factor) * self.error).rounded()

    def plus(self, other: "Form") -> "Form":
        return Form(self.factors + other.factors, self.size + other.size, self.error + other.error).rounded()


class Ratio(NamedTuple):
    """The defined `variable` is the quotient of two forms, rounded."""

    records: Records
    variable: int
    numerator: Form
    denominator: Form

    def rows(self, node: Node) -> list[Floats] | None:
        """A row for each end of the variable's cells. None while the denominator may have either sign."""
        factors, space = self.denominator.factors, self.records.problem.features.space
        read = np.flatnonzero(factors[:-1])
        terms = node.ends[:, read] * factors[read]
        low, high = factors[-1] + terms.min(axis=0).sum(), factors[-1] + terms.max(axis=0).sum()
        cells = open_cells(node.box, space.grid, self.variable)
        cells = cells[~space.grid.missing[cells]]
        if not len(cells) or max(low, -high) <= self.denominator.rounded().error:
            return None
        ends = (space.low[cells[0]], np.sign(low)), (space.high[cells[-1]], -np.sign(low))
        return [self._row(end, sign) for end, sign in ends if abs(end) < UNBOUNDED / LARGEST_SIZE]

    def _row(self, end: float, sign: float) -> Floats:
        """The quotient's own rounding, and its cast, move the end by less than two more roundings of the product."""
        form = self.numerator.plus(self.denominator.times(-end).rounded().rounded())
        slack = form.error + 2 * LEAST_ERROR * self.denominator.size
        return np.append(sign * form.factors[:-1] @ self.records.tables.values, sign * form.factors[-1] + slack)


def ratios_of(records: Records) -> dict[int, Ratio]:
    """By variable, the defined ones that are such ratios. A linear form is one too."""
    problem, aggregates, ratios = records.problem, records.tables.aggregates, {}
    units, sizes = np.eye(len(aggregates) + 1), abs(records.tables.values) @ np.bincount(records.kinds)
    forms = {v: _constant(problem.row[v], len(units)) for v in np.flatnonzero(problem.held).tolist()}
    for q in np.flatnonzero(aggregates["function"] <= SUM).tolist():
        forms[int(aggregates["variable"][q])] = Form(units[q], float(sizes[q]), float(aggregates["noise"][q]))
    for definition in problem.defined:
        parts: tuple[Formula, Formula] = definition.formula, Number(1.0)
        if (whole := _form(definition.formula, definition, forms, len(units))) is not None:
            forms[definition.variable] = whole
        elif isinstance(quotient := _uncast(definition.formula), Apply) and quotient.operation == "/":
            parts = quotient.operands[0], quotient.operands[1]
        numerator, denominator = (_form(part, definition, forms, len(units)) for part in parts)
        if numerator and denominator:
            ratios[definition.variable] = Ratio(records, definition.variable, numerator, denominator)
    return ratios


def _constant(value: float, width: int) -> Form:
    return Form(np.append(np.zeros(width - 1), value), abs(value), 0.0)


def _uncast(formula: Formula) -> Formula:
    return _uncast(formula.operands[0]) if isinstance(formula, Apply) and formula.operation == "float32" else formula


def _form(formula: Formula, definition: Definition, forms: Mapping[int, Form], width: int) -> Form | None:
    """A formula as a linear form, given those of some variables. None if it is not one, or may not be finite."""
    found = None
    match formula:
        case Number(value):
            found = _constant(value, width)
        case Name(name):
            found = forms.get(definition.operands[name])
        case Apply(operation, operands):
            parts = [_form(operand, definition, forms, width) for operand in operands]
            found = None if None in parts else _applied(operation, *filter(None, parts))
    return found if found and found.size < LARGEST_SIZE else None


def _applied(operation: str, *parts: Form) -> Form | None:
    match operation, parts:
        case "float32", (form,):
            return form if form.is_constant and np.float32(form.factors[-1]) == form.factors[-1] else form.rounded()
        case "neg", (form,):
            return form._replace(factors=-form.factors)
        case "+", (left, right):
            return left.plus(right)
        case "-", (left, right):
            return left.plus(right._replace(factors=-right.factors))
        case "*", (left, right) if left.is_constant or right.is_constant:
            return right.times(left.factors[-1]) if left.is_constant else left.times(right.factors[-1])
        case "/", (left, right) if right.is_constant and right.size > 1 / LARGEST_SIZE:
            return left.times(1 / right.factors[-1])
    return None

"""Numbers that a document computes from several columns, as formulas.

A formula gives only the value. Where that is missing or invalid is still said by a diagram, so a formula may have any
value there.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import inf
from typing import Any

import numpy as np

from xlogic.arrays import below
from xlogic.conditions import Missing
from xlogic.errors import Unsupported
from xlogic.formulas import Formula, Name, apply
from xlogic.formulas import Number as Constant
from xlogic.importers.columns import Column, Columns
from xlogic.importers.defined import column_of
from xlogic.importers.pmml.diagrams import Diagram, Fork, leaves
from xlogic.importers.pmml.leaves import is_gap
from xlogic.importers.pmml.monotone import Curve
from xlogic.importers.pmml.variables import Category, Number, Spans, Variable
from xlogic.importers.symbols import DOUBLE, Symbol
from xlogic.model.grid import LARGEST
from xlogic.pmml.expressions import Input, Type

SPELLINGS = {name: name for name in ("+", "-", "*", "/", "min", "max", "abs", "sqrt", "exp")}
SPELLINGS |= {"pow": "**", "ln": "log", "ln1p": "log1p"}
COMPUTED = Input("a number that it computes", "double", None, (), None)


@dataclass(eq=False)
class Derived(Number):
    """A variable that has a formula. It is never missing where a diagram reads it."""

    formula: Formula
    everything, missing = Spans((-inf,)), Spans()

    def column(self, raw: Column, accepted: Spans) -> Column:
        """A pole in a branch that is not taken must not reject the row."""
        finite = replace(raw, apply=lambda values: np.clip(raw.numbers(values), -below(LARGEST), below(LARGEST)))
        return super().column(finite, replace(accepted, missing=True))


class Formulas:
    """Writes diagrams as formulas. A name is the place of an input column or, after those, of a test of a category."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._tests: dict[tuple[Category, int], int] = {}

    def derived(self, formula: Formula) -> Derived:
        return Derived(-1, COMPUTED, formula)

    def column(self, variable: Derived, raw: Columns, own: Mapping[Variable, Column]) -> Column:
        """The value of a variable. `own` has the codes of each category."""
        flags = [
            (own.get(one) or one.column(raw[one.place], -1)).then(partial(one.contains, some), bool)
            for one, some in self._tests
        ]
        return column_of(Symbol(variable.formula, DOUBLE), [*raw, *flags])

    def of(self, diagram: Diagram) -> Formula:
        if isinstance(diagram, Curve):
            steps, value = diagram.function.steps, self._value(diagram.variable)
            for step in steps:
                value = operation(step.name, step.kind, *map(Constant, step.before), value, *map(Constant, step.after))  # type: ignore[attr-defined]
            return value
        if _is_void(diagram):
            return Constant(np.nan)
        if type(diagram) is not Fork:
            if not isinstance(diagram, float):
                raise Unsupported("this PMML model computes with text; export it with that field as a number")
            return Constant(diagram)
        cases = [(some, self.of(child)) for some, child in diagram.branches if not _is_void(child)]
        cases.sort(key=lambda case: case[0] != diagram.variable.missing)  # That test is the shortest to write.
        formula = cases[-1][1]
        for some, value in reversed(cases[:-1]):
            formula = formula if value == formula else apply("if", self._test(diagram.variable, some), value, formula)
        return formula

    def _value(self, variable: Number) -> Formula:
        return variable.formula if isinstance(variable, Derived) else Name(str(variable.place))

    def _test(self, variable: Variable, some: Any) -> Formula:
        if isinstance(variable, Category):
            return apply("==", Name(str(self._tests.setdefault((variable, some), self._width + len(self._tests)))), 1)
        value = self._value(variable)
        tests: list[Formula] = [Missing(str(variable.place))] * some.missing
        for low, high in some.pairs:
            sides = [apply("<", low, value)] * (low > -inf) + [apply("<=", value, high)] * (high < inf or low == -inf)
            tests.append(reduce(partial(apply, "and"), sides))
        return reduce(partial(apply, "or"), tests)


def _is_void(diagram: Diagram) -> bool:
    return all(map(is_gap, leaves(diagram)))


def operation(name: str, kind: Type, *operands: Formula) -> Formula:
    """One of PMML's functions, rounded to its type."""
    if name == "cast":
        value = operands[0]
    elif name in SPELLINGS and (name != "pow" or isinstance(operands[1], Constant)):
        value = apply(SPELLINGS[name], *operands)
    else:
        raise Unsupported(
            f"this PMML model applies {name!r} inside arithmetic on several columns, which is not supported; make that "
            "value a field of the DataDictionary and a column of the data, or export the model without it"
        )
    return apply("float32", value) if kind == "float" else value

"""Defined variables: those whose value a formula gives from other variables.

They follow the features in a model's variables. They are in no group and cost nothing, so no answer names one, and a
row of features is *completed* with them wherever the model is to read it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, same
from xlogic.conditions import Member, Missing
from xlogic.errors import SchemaError
from xlogic.formulas import Apply, Formula, Name, Number, apply, evaluated, names_in
from xlogic.model.grid import LARGEST
from xlogic.model.space import Space

if TYPE_CHECKING:
    from xlogic.model.features import Feature

UNKNOWN_LEVEL = (
    -1.0
)  # No cell holds this code, so a point at which a category's formula gives it is outside the domain.


@dataclass(frozen=True, eq=False)
class Definition:
    """`variable = formula`. The formula is arithmetic on floats alone, in which a level is its code."""

    variable: int
    formula: Formula
    operands: Mapping[str, int]  # The variable of each name in the formula.
    may_be_infinite: bool  # If not, the model rejects a point at which it is.

    def of(self, rows: Floats) -> Floats:
        return evaluated(self.formula, {name: rows[:, v] for name, v in self.operands.items()})

    def moved(self, variables: Ints) -> "Definition":
        """The same definition with each variable in another place."""
        operands = {name: int(variables[v]) for name, v in self.operands.items()}
        return replace(self, variable=int(variables[self.variable]), operands=operands)


class Definitions(tuple[Definition, ...]):
    """Definitions, each of which reads no variable that a later one defines."""

    @cached_property
    def variables(self) -> list[int]:
        return [definition.variable for definition in self]

    @cached_property
    def tied(self) -> list[int]:
        """The defined variables, and all that their formulas read."""
        return sorted({*self.variables, *(v for definition in self for v in definition.operands.values())})

    def computed(self, rows: Floats) -> Floats:
        """The rows with their defined variables worked out. Those that come after all of a row's are appended."""
        if not self:
            return rows
        computed = np.zeros((len(rows), max(rows.shape[1], max(self.variables) + 1)))
        computed[:, : rows.shape[1]] += rows  # The addition takes the sign off a zero.
        for definition in self:
            computed[:, definition.variable] = definition.of(computed)
        return computed

    def completed(self, point: Floats) -> Floats:
        """The same for a point of a problem, in which the largest float stands for infinity."""
        return np.clip(self.computed(point[None])[0], -LARGEST, LARGEST) if self else point

    def allow(self, rows: Floats, space: Space) -> Bools:
        """For each row, whether every formula gives a value that its variable may take."""
        rows = self.computed(rows)
        values, cells = rows[:, self.variables], space.grid.locate(rows)[:, self.variables]
        values = np.where([one.may_be_infinite for one in self], np.clip(values, -LARGEST, LARGEST), values)
        return np.asarray(
            (space.open[cells] & ~(values < space.low[cells]) & ~(values > space.high[cells])).all(axis=1)
        )

    def hold(self, point: Floats, space: Space) -> bool:
        """Whether each defined variable of a point has its formula's value, and may have it."""
        return bool(same(self.completed(point), point).all() and self.allow(point[None], space)[0])

    def ancestors(self, variables: Bools) -> Bools:
        """These variables, and all that their formulas read, however indirectly."""
        found = variables.copy()
        for definition in reversed(self):
            found[list(definition.operands.values())] |= found[definition.variable]
        return found

    def downstream(self, variables: Iterable[int]) -> "Definitions":
        """The definitions that read any of these variables, however indirectly."""
        reached = set(map(int, variables))
        found = []
        for definition in self:
            if not reached.isdisjoint(definition.operands.values()):
                reached.add(definition.variable)
                found.append(definition)
        return Definitions(found)


def definition_of(feature: "Feature", variables: Sequence["Feature"], index: Mapping[str, int]) -> Definition:
    """A derived column's formula, which speaks of values, as one on codes."""
    assert feature.formula is not None
    try:
        formula = _on_codes(feature.formula, {name: variables[index[name]] for name in names_in(feature.formula)})
        if feature.levels is not None:
            formula = _coded(formula, _numbers_of(feature))
    except SchemaError as error:
        raise SchemaError(f"in the formula of {feature.name!r}: {error}") from None
    operands = {name: index[name] for name in names_in(formula)}
    return Definition(index[feature.name], formula, operands, feature.may_be_infinite)


def _on_codes(formula: Formula, features: Mapping[str, "Feature"]) -> Formula:
    match formula:
        case Apply(operation, operands):
            return Apply(operation, tuple(_on_codes(operand, features) for operand in operands))
        case Name(name) if features[name].levels is not None:
            numbers = _numbers_of(features[name])
            if numbers == list(range(len(numbers))):
                return formula
            return apply("if", apply("==", formula, formula), _looked_up(formula, numbers, 0), np.nan)
        case Missing(name):
            is_nan, codes = apply("not", apply("==", Name(name), Name(name))), features[name].codes
            return apply("or", is_nan, apply("==", Name(name), codes[None])) if None in codes else is_nan
        case Member(name, values):
            return _any_of([apply("==", Name(name), _code(features[name], value)) for value in values])
    return formula


def _numbers_of(feature: "Feature") -> list[float]:
    if any(not isinstance(level, int | float | None) for level in feature.levels or ()):
        raise SchemaError(f"{feature.name!r} holds text, so nothing can be computed with it; compare it with == or in")
    return [np.nan if level is None else float(level) for level in feature.levels or ()]


def _code(feature: "Feature", value: Any) -> float:
    if feature.levels is None:
        if isinstance(value, str):
            raise SchemaError(f"the number {feature.name!r} is compared with {value!r}; give a number")
        return feature.encode(value)
    return feature.codes.get(value, UNKNOWN_LEVEL)


def _any_of(tests: Sequence[Formula]) -> Formula:
    """Halving keeps the formula shallow, however many tests there are."""
    if len(tests) < 2:
        return tests[0] if tests else Number(0.0)
    return apply("or", _any_of(tests[: len(tests) // 2]), _any_of(tests[len(tests) // 2 :]))


def _looked_up(code: Formula, numbers: Sequence[float], first: int) -> Formula:
    """The number that has a code, among those whose codes start at `first`."""
    if len(numbers) < 2:
        return Number(numbers[0] if numbers else np.nan)
    half = len(numbers) // 2
    lower, upper = _looked_up(code, numbers[:half], first), _looked_up(code, numbers[half:], first + half)
    return apply("if", apply("<", code, first + half), lower, upper)


def _coded(value: Formula, numbers: Sequence[float]) -> Formula:
    """The code of a value among some numbers."""

    def among(pairs: list[tuple[float, int]]) -> Formula:
        if len(pairs) < 2:
            return (
                apply("if", apply("==", value, pairs[0][0]), pairs[0][1], UNKNOWN_LEVEL)
                if pairs
                else Number(UNKNOWN_LEVEL)
            )
        half = len(pairs) // 2
        return apply("if", apply("<", value, pairs[half][0]), among(pairs[:half]), among(pairs[half:]))

    known = sorted((number, code) for code, number in enumerate(numbers) if number == number)
    return apply("if", apply("==", value, value), among(known), np.nan)

"""Columns that a step computes from several others. Each becomes a defined variable, as a schema's formula does.

While steps are followed, such a column's source is a `Defined`. Once the features are known, that is spelt out as a
formula over them, and the column gets the place of the variable that has this formula.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from hashlib import sha256
from itertools import chain
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats, above
from xlogic.conditions import Member, Missing
from xlogic.errors import DataError, Unsupported
from xlogic.formulas import TESTS, Apply, Formula, Name, Number, apply, evaluated, names_in, text
from xlogic.importers.columns import Column, Columns, Defined, flat
from xlogic.importers.mixes import AffineMix, refuse_mixes, unmixed
from xlogic.importers.symbols import DOUBLE, SINGLE, NoFormula, Symbol, Symbols, symbol_of
from xlogic.model.features import Feature
from xlogic.model.grid import LARGEST

MOST_FORMULAS, LONGEST_FORMULA, LONGEST_NAME = 2_000, 100_000, 60
DECLARE = (
    "declare its outputs in the schema, as in `burden: {formula: debt / income}`, and explain the model that follows it"
)


def symbols_for(columns: Columns) -> list[Symbol]:
    """A symbol for each column, named by its place."""
    return [Symbol(Name(str(place)), column.dtype) for place, column in enumerate(columns)]


def combined(function: Callable[..., Any], *operands: Any) -> Column:
    """The column that a function of symbols makes of some columns and constants."""
    columns = [one for one in operands if isinstance(one, Column | AffineMix)]
    given = iter(symbols_for(columns))
    return column_of(
        function(*(next(given) if isinstance(one, Column | AffineMix) else one for one in operands)), columns
    )


def column_of(value: Any, columns: Columns, name: str = "") -> Column:
    """The column that has the value of a symbol made from `symbols_for(columns)`, or of a constant."""
    symbol = symbol_of(value)
    if isinstance(symbol.formula, Name):
        column = columns[int(symbol.formula.name)]
        return (
            column
            if symbol.dtype == getattr(column.dtype, "numpy_dtype", column.dtype)
            else replace(column, dtype=symbol.dtype)
        )
    operands = {str(place): column for place, column in enumerate(columns)}
    formula = _with_flags(symbol.formula, operands)
    if not (operands := {place: operands[place] for place in names_in(formula)}):
        first = min(raw_parts(columns), key=lambda column: column.dtype.kind == "O")
        constant = partial(np.full_like, fill_value=evaluated(formula, {}), dtype=float)
        return Column(first.source, symbol.dtype, apply=constant, slope=flat, raw=False)
    refuse_mixes(list(operands.values()), "arithmetic on several columns")
    if is_stepwise(operands.values()):  # Then it needs no variable.

        def function(*values: Array) -> Array:
            given = {name: _unbounded(some.astype(float)) for name, some in zip(operands, values, strict=True)}
            return np.clip(evaluated(formula, given), -LARGEST, LARGEST)

        return replace(stepwise(function, list(operands.values()), symbol.dtype), zeros=None)
    return Column(Defined(formula, operands, name), symbol.dtype, raw=False, coarse=symbol.dtype == SINGLE)


def _with_flags(formula: Formula, operands: dict[str, Column]) -> Formula:
    """A test for a level becomes a test of one more operand, which reads its column as a category."""
    if isinstance(formula, Member):
        column, levels, name = operands[formula.name], formula.values, text(formula)
        column = column.keyed(levels, others=True) if column.raw else column
        operands.setdefault(name, column.numbered(levels, -1).then(lambda places: places >= 0, bool))
        return apply("==", Name(name), 1)
    if isinstance(formula, Apply):
        return Apply(formula.operation, tuple(_with_flags(one, operands) for one in formula.operands))
    return formula


def is_stepwise(operands: Any) -> bool:
    """Whether the columns among these operands all come from one feature, and are constant between their turns."""
    columns: Columns = [one for one in operands if isinstance(one, Column | AffineMix)]
    is_flat = all(isinstance(one, Column) and one.slope is flat and one.dtype.kind != "O" for one in columns)
    return is_flat and len({column.source for column in columns}) == 1


def stepwise(function: Callable[..., Array], operands: Any, dtype: np.dtype) -> Column:
    """Any function of constants and of columns that are constant between their turns."""
    columns = [one for one in operands if isinstance(one, Column)]

    def values_at(values: Array) -> Array:
        given = [one.numbers(values) if isinstance(one, Column) else one for one in operands]
        given = list(np.broadcast_arrays(*given))
        rejected = np.isinf(given).any(axis=0)
        return np.where(
            rejected, np.inf, function(*(x.astype(one.dtype) for x, one in zip(given, operands, strict=True)))
        )

    known = [column.levels for column in columns if column.levels is not None]
    levels = tuple(dict.fromkeys(chain(*known))) if known else None
    turns = reduce(np.union1d, (column.turns for column in columns))
    return replace(columns[0], apply=values_at, turns=turns, levels=levels, dtype=dtype, raw=False)


def _unbounded(values: Floats) -> Floats:
    """A column gives the largest floats for the infinities."""
    return np.where(abs(values) >= LARGEST, np.copysign(np.inf, values), values)


def parts_of(columns: Iterable[Any]) -> Iterator[Column]:
    """The columns, or the parts of their mixes, and all that their formulas read. Each comes once."""
    found = list(unmixed(list(columns))[0])
    seen = set(found)
    for column in found:  # The list grows as it is walked.
        yield column
        if isinstance(column.source, Defined):
            found += [one for one in dict.fromkeys(column.source.operands.values()) if one not in seen]
            seen.update(column.source.operands.values())


def raw_parts(columns: Iterable[Any]) -> Iterator[Column]:
    """Those of `parts_of` that come from a single raw feature."""
    return (column for column in parts_of(columns) if not isinstance(column.source, Defined))


def with_operands(columns: Columns, guards: Columns) -> Columns:
    """The guards, and one for each operand of a formula. One that would need a variable for nothing is left out."""
    given = {*unmixed(columns)[0], *guards}
    every = [*guards, *(one.guard() for one in parts_of([*columns, *guards]) if one not in given)]
    return [one for one in every if not isinstance(one.source, Defined) or np.isinf(one.numbers(_pieces(one))).any()]


def _pieces(column: Column) -> Floats:
    """Both ends of each piece between the turns, and the missing value."""
    return np.concatenate([[-LARGEST], column.turns, above(column.turns), [LARGEST, np.nan]])


class Definitions:
    """The formulas, over some features, of the columns that a model computes."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features, self._spelt = features, cache(self._spelt_out)
        self._written = cache(lambda source: text(self._spelt(source)))

    def variables(self, columns: Iterable[tuple[Any, bool]]) -> list[Feature]:
        """A hidden variable for each distinct formula. Each column comes with whether its reader takes infinities."""
        found: dict[str, Feature] = {}
        for given, takes_infinite in columns:
            parts = given.parts if isinstance(given, AffineMix) else [given]
            for column in (one for one in parts if isinstance(one.source, Defined)):
                written = self._written(column.source)
                variable = found.get(written) or self._variable(column.source, len(found))
                if column.levels is not None:
                    raise Unsupported(f"the computed value {variable.name} is read as a category; cut it into bins")
                ends = abs(column.numbers(np.array([-LARGEST, LARGEST])))
                is_rejected = (np.isinf(ends) if takes_infinite else ends >= LARGEST).any()
                found[written] = replace(variable, may_be_infinite=variable.may_be_infinite and not is_rejected)
        return list(found.values())

    def _variable(self, source: Defined, count: int) -> Feature:
        """Its name depends only on its formula, so that two models that are compared share just what they should."""
        formula, written = self._spelt(source), self._written(source)
        digest = sha256(written.encode()).hexdigest()[:8]
        name = (
            f"[{written}]" if len(written) <= LONGEST_NAME else f"[formula {digest} of {', '.join(names_in(formula))}]"
        )
        if count >= MOST_FORMULAS:
            raise Unsupported(f"this model computes more than {MOST_FORMULAS:,} formulas; fit it with fewer")
        if len(written) > LONGEST_FORMULA:
            raise Unsupported(
                f"the computed value {name} takes over {LONGEST_FORMULA:,} characters to write; simplify it"
            )
        return Feature(name, DOUBLE, formula=formula, shown_as=source.name)

    def placed(self, columns: Columns) -> Columns:
        """The columns, with the place of its variable among the features as the source of each that has a formula."""
        places = {text(one.formula): v for v, one in enumerate(self._features) if one.formula and one.hidden}

        @cache
        def moved(column: Any) -> Any:
            if isinstance(column, AffineMix):
                return replace(column, parts=tuple(map(moved, column.parts)))
            if not isinstance(column.source, Defined):
                return column
            if (place := places.get(self._written(column.source))) is None:
                raise DataError("a further level changes a formula inside the model; list it in the schema's `levels`")
            return replace(column, source=place)

        return list(map(moved, columns))

    def _spelt_out(self, part: Defined | Column) -> Formula:
        if isinstance(part, Defined):
            present = {name for name, one in part.operands.items() if not self._can_be_missing(one)}
            return _substituted(part.formula, {name: self._spelt(one) for name, one in part.operands.items()}, present)
        if isinstance(part.source, Defined):
            return _substituted(_of_number(part), {"x": self._spelt(part.source)})
        feature = self._features[part.source]
        if feature.levels is None:
            return _substituted(_of_number(part), {"x": Name(feature.name)})
        return _of_category(part, feature)

    def _can_be_missing(self, column: Column) -> bool:
        levels = None if isinstance(column.source, Defined) else self._features[column.source].levels
        return levels is not None or bool(np.isnan(column.numbers(_pieces(column))).any())


def _substituted(formula: Formula, values: Mapping[str, Formula], present: Collection[str] = ()) -> Formula:
    """The formula with `values` in place of its names, of which those that are `present` are never missing."""
    match formula:
        case Name(name):
            return values[name]
        case Missing(name) if name in present:
            return Number(0.0)
        case Missing(name):
            value = values[name]
            return Missing(value.name) if isinstance(value, Name) else apply("not", apply("==", value, value))
        case Apply(operation, operands):
            return _simplified(Apply(operation, tuple(_substituted(one, values, present) for one in operands)))
    return formula


def _simplified(formula: Apply) -> Formula:
    """Constants are folded, and a flag that is compared with 0 or 1 is the test that it was made from."""
    if all(isinstance(operand, Number) for operand in formula.operands):
        return Number(float(evaluated(formula, {})))
    match formula:
        case Apply("if", (Number(truth), then, otherwise)):
            return then if truth else otherwise
        case Apply("==", (Apply("if", (test, Number(then), Number(otherwise))), Number(value))) if then != otherwise:
            return test if value == then else apply("not", test) if value == otherwise else formula
        case Apply("not", (Apply("not", (test,)),)):
            return test
        case Apply("if", (test, *results)):
            return apply("if", _as_test(test), *results)
        case Apply("and" | "or" | "not" as operation, operands):
            return apply(operation, *map(_as_test, operands))
    return formula


def _as_test(flag: Formula) -> Formula:
    is_test = isinstance(flag, Member | Missing) or (isinstance(flag, Apply) and flag.operation in TESTS)
    return flag if is_test else _simplified(apply("==", flag, 1))


def _of_category(column: Column, feature: Feature) -> Formula:
    """The column's value at each level. Any value will do for a level that it rejects."""
    assert feature.levels is not None
    try:
        *values, if_missing = column.numbers(np.array([*feature.levels, np.nan], object))
    except (TypeError, ValueError):
        raise Unsupported(f"a formula computes with {feature.name!r}, which holds text; encode it first") from None
    groups: dict[str, list[Any]] = {}
    for level, value in zip(feature.levels, values, strict=True):
        if not np.isinf(value):
            groups.setdefault(repr(float(value)), []).append(level)
    # The largest group comes last, so that its levels are never listed.
    cases = sorted(groups.items(), key=lambda pair: len(pair[1]))

    def choice(some: list[tuple[str, list[Any]]]) -> Formula:
        if len(some) == 1:
            return _constant(float(some[0][0]))
        first, rest = some[: len(some) // 2], some[len(some) // 2 :]
        return apply("if", Member(feature.name, tuple(v for _, own in first for v in own)), choice(first), choice(rest))

    formula = choice(cases) if cases else _constant(if_missing)
    if np.isinf(if_missing) or not cases or repr(float(if_missing)) == cases[-1][0]:
        return formula
    return apply("if", Missing(feature.name), _constant(if_missing), formula)


def _constant(value: float) -> Number:
    return Number(np.nan if np.isnan(value) else float(_unbounded(np.array(value))))


def _of_number(column: Column) -> Formula:
    """The column as a formula of its source "x". That is checked on every piece, so it is exact or it is refused."""
    try:
        formula = _by_steps(column) if column.slope is flat else _by_tracing(column)
    except (NoFormula, TypeError, ValueError, AttributeError):
        formula = None
    random = np.random.default_rng(0)
    around = np.append(column.turns, 0.0)[:, None] + random.normal(size=64) * 10 ** random.uniform(-3, 6, 64)
    probes = np.append(np.clip(_pieces(column), -1e30, 1e30), around)
    truth = column.numbers(probes)
    taken = ~np.isinf(truth)
    if formula is None or not is_same(evaluated(formula, {"x": probes[taken]}), _unbounded(truth[taken])):
        precision = " in float32" if column.coarse else ""
        raise Unsupported(
            f"a column goes through {column.curved_by or 'a step'}{precision}, whose arithmetic cannot be written as a "
            f"formula, and then into arithmetic with other columns; put that step last, or {DECLARE}"
        )
    return formula


def is_same(ours: Any, theirs: Any) -> bool:
    return bool(((ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all())


def _by_tracing(column: Column) -> Formula:
    return symbol_of(column.traced(Symbols.of([Symbol(Name("x"), DOUBLE)])[0]).item()).formula


def _by_steps(column: Column) -> Formula:
    """A column that is constant between its turns, as a balanced tree of comparisons."""
    tops = np.append(column.turns, LARGEST)
    *values, if_missing = column.numbers(
        np.append(np.clip(0.0, np.append(-LARGEST, above(column.turns)), tops), np.nan)
    )
    steps = [(top, _constant(value)) for top, value in zip(tops, values, strict=True) if not np.isinf(value)]
    steps = [one for one, later in zip(steps, [*steps[1:], None], strict=False) if not later or one[1] != later[1]]

    def choice(some: list[tuple[float, Number]]) -> Formula:
        half = len(some) // 2
        return (
            apply("if", apply("<=", Name("x"), some[half - 1][0]), choice(some[:half]), choice(some[half:]))
            if half
            else some[0][1]
        )

    formula = choice(steps) if steps else _constant(if_missing)
    if np.isinf(if_missing) or not steps or _constant(if_missing) == steps[-1][1]:
        return formula
    return apply("if", Missing("x"), _constant(if_missing), formula)

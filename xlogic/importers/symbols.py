"""Running numpy code on symbols, to learn the formula that it computes.

A symbol is one value of one row. It has the type that numpy would give it, so its formula says where float32 rounds.

>>> debt, income = Symbols.of([Symbol(Name("debt"), np.dtype("f4")), Symbol(Name("income"), np.dtype("f4"))]).T
>>> text(np.where(income > 0, debt / income, 0).item().formula)
'float32(debt / income) if income > 0 else 0'
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, partialmethod, reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from xlogic.arrays import Array
from xlogic.conditions import Member, Missing
from xlogic.formulas import INEXACT, Formula, Name, Number, apply, text
from xlogic.model.grid import LARGEST

TRUTH, SINGLE, DOUBLE = np.dtype(bool), np.dtype(np.float32), np.dtype(np.float64)
MOST_TERMS = 5_000  # A value that is used twice is written twice, so a formula can double with each step.
MOST_ADDENDS = 7  # numpy adds more in an order that depends on how many rows it is given.


class NoFormula(Exception):
    """The code does something that no formula says. The message completes "it ..."."""


class Symbol(NDArrayOperatorsMixin):
    """A formula, with the type of its value and the number of its terms."""

    def __init__(self, formula: Formula, dtype: Any, terms: int = 1) -> None:
        if terms > MOST_TERMS:
            raise NoFormula(f"makes a formula of more than {MOST_TERMS:,} terms")
        self.formula, self.dtype, self.terms = formula, getattr(dtype, "numpy_dtype", dtype), terms

    def __repr__(self) -> str:
        return f"Symbol({text(self.formula)})"

    def __bool__(self) -> bool:
        raise NoFormula("branches on a value, where np.where would be followed")

    def __float__(self) -> float:
        raise NoFormula("takes a value out of its table, or writes it into an array of floats")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # A symbol never changes, so `x += 1` makes a new one.
        options = {} if isinstance(options.get("out", [None])[0], Symbol) else options
        return call(ufunc, method, *operands, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return call_function(function, *arguments, **options)

    def _own(self, ufunc: np.ufunc) -> Any:
        return ufunc(self)

    # On a plain array of objects, numpy calls these methods.
    log, log1p, sqrt, exp = map(partial(partialmethod, _own), (np.log, np.log1p, np.sqrt, np.exp))


def symbol_of(value: Any) -> Symbol:
    if isinstance(value, Symbol):
        return value
    if not isinstance(value, int | float | np.number | np.bool_):
        raise NoFormula(f"computes with a {type(value).__name__}")
    return Symbol(Number(float(value)), np.result_type(value))


def _made(operation: str, operands: Sequence[Symbol], dtype: Any) -> Symbol:
    return Symbol(apply(operation, *(one.formula for one in operands)), dtype, 1 + sum(one.terms for one in operands))


def cast(value: Any, dtype: Any) -> Symbol:
    """The value after numpy's `astype`."""
    symbol, dtype = symbol_of(value), np.dtype(dtype)
    if isinstance(symbol.formula, Number) and dtype.kind in "biuf":
        return symbol_of(dtype.type(symbol.formula.value))
    if dtype == symbol.dtype:
        return symbol
    if dtype == SINGLE and symbol.dtype != TRUTH:
        return _made("float32", [symbol], dtype)
    if dtype == TRUTH:
        return symbol != 0
    if dtype != DOUBLE and not (isinstance(symbol.dtype, np.dtype) and np.can_cast(symbol.dtype, dtype)):
        raise NoFormula(f"converts {symbol.dtype} to {dtype}")
    return Symbol(symbol.formula, dtype, symbol.terms)


def _common_type(values: Iterable[Any]) -> np.dtype:
    """A Python number gives way to the type of an array."""
    types = [one.dtype if isinstance(one, Symbol) else one for one in values]
    for dtype in types:
        if isinstance(dtype, str) or getattr(dtype, "kind", "f") not in "biuf":
            raise NoFormula("computes with text, categories or objects; convert them with astype(float) first")
    return np.result_type(*types)


def _arithmetic(operation: str, ufunc: np.ufunc, *values: Any) -> Symbol:
    dtype = ufunc(*[np.ones(0, _common_type(values))] * len(values)).dtype
    if dtype == TRUTH and operation in ("+", "*"):
        operation = "or" if operation == "+" else "and"
    elif dtype.itemsize < (4 if dtype.kind == "f" else 8) and operation not in ("min", "max"):
        raise NoFormula(f"computes in {dtype}, which soon overflows; convert its columns to float64")
    operands = [cast(one, dtype) for one in values]
    if operation == "**" and not isinstance(operands[1].formula, Number):
        raise NoFormula("has a column as an exponent")
    if dtype == SINGLE and operation in INEXACT and operands[-1].formula != Number(2.0):
        operation += "_32"
    made = _made(operation, operands, DOUBLE if dtype == SINGLE else dtype)
    if dtype == SINGLE:
        is_exact = operation in ("neg", "abs", "min", "max")
        return Symbol(made.formula, dtype, made.terms) if is_exact else cast(made, dtype)
    # An integer has no negative zero, whose sign a division would show. Adding 0 takes that sign off.
    return made + 0 if dtype.kind == "i" and operation in ("*", "neg") else made


def _compared(operation: str, left: Any, right: Any) -> Symbol:
    for column, level in (left, right), (right, left):
        if operation == "==" and isinstance(level, str) and isinstance(column.formula, Name):
            return Symbol(Member(column.formula.name, (level,)), TRUTH)
    dtype = _common_type([left, right])
    return _made(operation, [cast(left, dtype), cast(right, dtype)], TRUTH)


def _logical(operation: str, *values: Any) -> Symbol:
    return _made(operation, [cast(one, TRUTH) for one in values], TRUTH)


def _bitwise(operation: str, *values: Any) -> Symbol:
    if _common_type(values) != TRUTH:
        raise NoFormula("computes with the bits of a number")
    return _logical(operation, *values)


def _is_missing(symbol: Symbol) -> Symbol:
    return Symbol(Missing(symbol.formula.name), TRUTH) if isinstance(symbol.formula, Name) else symbol != symbol


def chosen(test: Any, then: Any, otherwise: Any) -> Symbol:
    dtype = _common_type([then, otherwise])
    if not isinstance(test, Symbol):
        return cast(then if test else otherwise, dtype)
    return _made("if", [cast(test, TRUTH), cast(then, dtype), cast(otherwise, dtype)], dtype)


def filled(value: Any, replacement: Any) -> Any:
    """A column of integers may be missing too, and pandas then holds it as floats."""
    return value if _common_type([value]) == TRUTH else chosen(np.isnan(value), replacement, value)


def _skipping(ufunc: np.ufunc, left: Any, right: Any) -> Symbol:
    """The lesser or the greater value, or else the one that is not missing."""
    return ufunc(filled(left, right), filled(right, left))


_ARITHMETIC = {
    np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.power: "**", np.negative: "neg",
    np.minimum: "min", np.maximum: "max", np.absolute: "abs",
    np.log: "log", np.log1p: "log1p", np.sqrt: "sqrt", np.exp: "exp",
    np.log2: "log2", np.log10: "log10", np.expm1: "expm1", np.tanh: "tanh",
}  # fmt: skip
UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    **{ufunc: partial(_arithmetic, operation, ufunc) for ufunc, operation in _ARITHMETIC.items()},
    np.positive: lambda x: x,
    np.square: lambda x: x**2,
    np.reciprocal: lambda x: 1 / x,
    np.fabs: lambda x: abs(x * 1.0),
    np.sign: lambda x: chosen(x > 0, 1, chosen(x < 0, -1, abs(x))),
    np.fmin: partial(_skipping, np.minimum),
    np.fmax: partial(_skipping, np.maximum),
    np.less: partial(_compared, "<"),
    np.less_equal: partial(_compared, "<="),
    np.equal: partial(_compared, "=="),
    np.greater: lambda x, y: _compared("<", y, x),
    np.greater_equal: lambda x, y: _compared("<=", y, x),
    np.not_equal: lambda x, y: ~_compared("==", x, y),
    np.isnan: _is_missing,
    np.isinf: lambda x: abs(cast(x, DOUBLE)) == np.inf,
    np.isfinite: lambda x: abs(cast(x, DOUBLE)) < np.inf,
    np.logical_and: partial(_logical, "and"),
    np.logical_or: partial(_logical, "or"),
    np.logical_not: partial(_logical, "not"),
    np.bitwise_and: partial(_bitwise, "and"),
    np.bitwise_or: partial(_bitwise, "or"),
    np.invert: partial(_bitwise, "not"),
}


def each(function: Callable[..., Any], *operands: Any) -> Any:
    """The function of each item of some operands, broadcast together."""
    arrays = [
        np.array(one, object) if type(one) in (int, float, bool, str, Symbol) else np.asarray(one) for one in operands
    ]
    items = np.broadcast(*arrays)
    made = np.fromiter((function(*some) for some in items), object).reshape(items.shape)
    return made.view(Symbols) if made.ndim else made.item()


def call(ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, where: Any = True, **options: Any) -> Any:
    """What a ufunc, or its `reduce`, makes of symbols."""
    if ufunc not in UFUNCS or method not in ("__call__", "reduce") or options.get("dtype") is not None:
        raise NoFormula(f"uses numpy's {ufunc.__name__}{'' if method == '__call__' else '.' + method}")
    if method == "reduce":
        return along(partial(folded, ufunc), operands[0], options.get("axis", 0), options.get("keepdims", False))
    made = each(lambda *some: (UFUNCS[ufunc] if Symbol in map(type, some) else ufunc)(*some), *operands)
    if out is None:
        return made
    made = each(lambda test, new, old: chosen(test, cast(new, old.dtype), old), where, made, each(_old, out[0], made))
    if out[0].dtype == object:
        np.asarray(out[0])[...] = made
    return made


def _old(value: Any, new: Symbol) -> Symbol:
    """An array of objects holds Python numbers where the real one would have the type of the column that it is like."""
    return cast(value, new.dtype) if type(value) in (int, float) else symbol_of(np.nan if value is None else value)


def folded(ufunc: np.ufunc, values: Sequence[Any]) -> Any:
    """The values joined in order, in their common type. Truths are counted as integers."""
    dtype = _common_type(values)
    if ufunc is np.add and dtype.kind == "f" and len(values) > MOST_ADDENDS:
        raise NoFormula(f"sums more than {MOST_ADDENDS} floats at once, in an order that depends on the number of rows")
    dtype = np.dtype(np.int64) if dtype.kind != "f" and ufunc in (np.add, np.multiply) else dtype
    return reduce(ufunc, [cast(one, dtype) for one in values])


def along(function: Callable[[list[Any]], Any], table: Any, axis: Any, keeps_axis: bool = False) -> "Symbols":
    """The function of the values of the one row."""
    if np.ndim(table) != 2 or axis not in (1, -1, "columns") or len(table) != 1:
        raise NoFormula("mixes the rows of a table")
    made = Symbols.of([function(np.asarray(table)[0].tolist())])
    return made if keeps_axis else made[0]


def clipped(values: Any, low: Any = None, high: Any = None) -> Any:
    """The largest floats stand for the infinities, so neither is a bound."""
    for ufunc, bound in (np.maximum, low), (np.minimum, high):
        if bound is not None and not (isinstance(bound, float) and abs(bound) >= LARGEST):
            values = ufunc(values, bound)
    return values


def _nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    def finite(value: Symbol) -> Symbol:
        most = float(np.finfo(value.dtype if value.dtype.kind == "f" else DOUBLE).max)
        inner = chosen(value == -np.inf, -most if neginf is None else neginf, filled(value, nan))
        return chosen(value == np.inf, most if posinf is None else posinf, inner)

    return each(finite, x)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    cases = reversed(list(zip(condlist, choicelist, strict=True)))
    return reduce(lambda otherwise, case: each(chosen, *case, otherwise), cases, default)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: partial(each, chosen),
    np.select: _select,
    np.nan_to_num: _nan_to_num,
}


def call_function(function: Any, *arguments: Any, **options: Any) -> Any:
    """What one of numpy's other functions makes of symbols. Most only move values about, or call ufuncs and methods."""
    if function in FUNCTIONS:
        return FUNCTIONS[function](*arguments, **options)
    if function in (np.dot, np.inner, np.einsum, np.tensordot):
        raise NoFormula(f"uses numpy's {function.__name__}, whose order of additions is not known")
    made = function._implementation(*arguments, **options)
    return in_one_type(made) if isinstance(made, np.ndarray) and made.dtype == object else made


def in_one_type(values: Array) -> "Symbols":
    """The values as one array would hold them. Text makes objects of them all, and those are left as they are."""
    symbols = [one for one in values.flat if isinstance(one, Symbol)]
    if len({one.dtype for one in symbols}) < 2 or any(one.dtype.kind not in "biuf" for one in symbols):
        return values.view(Symbols)
    return values.view(Symbols).astype(_common_type(symbols))


class Symbols(np.ndarray):
    """An array that stands for any number of rows, and has a symbol for each value of one."""

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Symbols":
        return np.fromiter(row, object).reshape(1, -1).view(cls)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:  # type: ignore[override]
        return call(ufunc, method, *operands, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return call_function(function, *arguments, **options)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, Symbols):
            key, value = ..., each(chosen, key.reshape(key.shape + (1,) * (self.ndim - key.ndim)), value, self)
        np.asarray(self)[key] = each(lambda new, old: cast(new, _old(old, symbol_of(new)).dtype), value, self[key])

    def astype(self, dtype: Any, copy: bool = True) -> Any:  # type: ignore[override]
        return each(partial(cast, dtype=dtype), self)

    def clip(self, min: Any = None, max: Any = None, out: None = None) -> Any:  # type: ignore[override]
        return clipped(self, min, max)

    def mean(self, axis: Any = None, dtype: None = None, out: None = None, keepdims: bool = False) -> Any:  # type: ignore[override]
        return self.sum(axis, keepdims=keepdims) / self.shape[-1]

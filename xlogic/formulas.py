"""Formulas: arithmetic on the values of one row. They are parsed, never run.

>>> burden = parse_formula("debt / max(`net income`, 1) if kind == 'loan' else 0")
>>> text(burden)
'debt / max(`net income`, 1) if kind == "loan" else 0'
>>> evaluated(burden, {"debt": [9.0, 9.0], "net income": [20, 0], "kind": ["loan", "card"]})
array([0.45, 0.  ])

Every operation is numpy's, in float64: 1 / 0 is infinite, 0 / 0 is missing, and a missing operand makes the result
missing and a comparison false. A test is a formula too, whose value is 1 or 0. Any other arithmetic is spelt out in the
formula itself, which `typed` does for numpy's rules on columns of float32 and of integers.
"""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.conditions import MAX_NESTING, NEGATED, Member, Missing, Syntax, name_text, parsing
from xlogic.conditions import text as condition_text
from xlogic.errors import suggestion


@dataclass(frozen=True)
class Name:
    """The value of a column, or of another formula."""

    name: str


@dataclass(frozen=True)
class Number:
    """A constant. It may be infinite or NaN."""

    value: float


@dataclass(frozen=True)
class Apply:
    """One of `OPERATIONS` applied to its operands. Those of "if" are the test and then its two results."""

    operation: str
    operands: tuple["Formula", ...]


Formula = Name | Number | Apply | Member | Missing


def _in_float32(operation: Callable[..., Any], value: Floats, *others: Floats) -> Any:
    return operation(value.astype(np.float32), *others)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda base, exponent: base ** float(exponent),  # The exponent is a Number.
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log2": np.log2,
    "log10": np.log10,
    "tanh": np.tanh,
    "float32": lambda value: np.asarray(value).astype(np.float32),
    "if": lambda test, then, otherwise: np.where(test != 0, then, otherwise),
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
}
# Libraries round these in their own ways, so a float32 result is not the float64 one rounded. Each has a second form,
# such as "log_32", that computes in float32.
INEXACT = ("log", "log1p", "log2", "log10", "exp", "expm1", "tanh", "**")
OPERATIONS |= {f"{name}_32": partial(_in_float32, OPERATIONS[name]) for name in INEXACT}
FUNCTIONS = ("min", "max", "abs", "sqrt", *INEXACT[:-1], "float32")
TESTS = ("<", "<=", "==", "and", "or", "not")


def apply(operation: str, *operands: Formula | float) -> Apply:
    """An operation on formulas and plain numbers."""
    return Apply(operation, tuple(one if isinstance(one, Formula) else Number(float(one)) for one in operands))


def parse_formula(written: str) -> Formula:
    with parsing("formula", written):
        parser = _Parser(written)
        return parser.formula(parser.tree())


def names_in(formula: Formula) -> tuple[str, ...]:
    """The names that it reads, in the order in which they are written."""
    if isinstance(formula, Apply):
        return tuple(dict.fromkeys(name for operand in formula.operands for name in names_in(operand)))
    return () if isinstance(formula, Number) else (formula.name,)


def renamed(formula: Formula, mapping: Mapping[str, str]) -> Formula:
    """The formula with its names replaced; those that `mapping` lacks stay."""
    match formula:
        case Apply(operation, operands):
            return Apply(operation, tuple(renamed(operand, mapping) for operand in operands))
        case Member(name, values):
            return Member(mapping.get(name, name), values)
        case Name(name) | Missing(name):
            return type(formula)(mapping.get(name, name))
    return formula


def evaluated(formula: Formula, columns: Mapping[str, Any] | pd.DataFrame) -> Floats:
    """Its value in each row. A formula that reads nothing gives an array without dimensions."""
    match formula:
        case Number(value):
            return np.array(value)
        case Name(name) if isinstance(column := columns[name], np.ndarray) and column.dtype == np.float64:
            return column
        case Name(name):
            return pd.Series(columns[name]).to_numpy(np.float64, na_value=np.nan)
        case Missing(name):
            return pd.Series(columns[name]).isna().to_numpy(np.float64)
        case Member(name, values):
            return pd.Series(columns[name]).isin(values).to_numpy(np.float64)
    return operated(formula.operation, *(evaluated(operand, columns) for operand in formula.operands))


def operated(operation: str, *operands: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(OPERATIONS[operation](*operands), np.float64)


def typed(formula: Formula, dtypes: Mapping[str, Any]) -> Formula:
    """The formula that, in float64, gives what numpy makes of this one on columns of these types.

    A float32 result of + - * / or sqrt is the float64 result rounded, so saying where to round is enough.
    """
    return _typed(formula, dtypes)[0]


def _typed(formula: Formula, dtypes: Mapping[str, Any]) -> tuple[Formula, Any]:
    """Also the type of the result. That of a constant is a Python number, which gives way to the other operand's."""
    if isinstance(formula, Number):
        return formula, 0 if float(formula.value).is_integer() else 0.0
    if isinstance(formula, Name):
        dtype = getattr(dtypes[formula.name], "numpy_dtype", dtypes[formula.name])
        return formula, dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(np.float64)
    if not isinstance(formula, Apply):
        return formula, np.dtype(bool)
    operation, (operands, kinds) = formula.operation, zip(*(_typed(o, dtypes) for o in formula.operands), strict=True)
    if operation == "float32":
        return Apply(operation, operands), np.dtype(np.float32)
    if all(isinstance(operand, Number) for operand in operands):
        return _typed(Number(float(evaluated(Apply(operation, operands), {}))), dtypes)
    kind = np.result_type(*kinds[operation == "if" :])
    if kind == np.float32:
        operands = tuple(
            Number(float(evaluated(apply("float32", o), {}))) if isinstance(o, Number) else o for o in operands
        )
    result = Apply(operation, operands)
    if operation in TESTS:
        return result, np.dtype(bool)
    if kind == np.float32:
        is_inexact = operation in INEXACT and operands[1:] != (Number(2.0),)
        return apply("float32", Apply(f"{operation}_32", operands) if is_inexact else result), kind
    if kind.kind == "f" or operation not in ("+", "-", "*", "neg", "min", "max", "abs", "if"):
        return result, np.dtype(np.float64)
    # An integer has no negative zero, whose sign a division would show. Adding 0 takes that sign off.
    return apply("+", result, 0) if operation in ("*", "neg") else result, np.result_type(kind, np.int8)


_BINDING = {
    "if": 0,
    "or": 1,
    "and": 2,
    "not": 3,
    "<": 4,
    "<=": 4,
    "==": 4,
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "neg": 7,
    "**": 8,
}


def text(formula: Formula, least: int = 0) -> str:
    """The formula as `parse_formula` reads it, in brackets if it binds less tightly than `least`."""
    match formula:
        case Name(name):
            return name_text(name)
        case Number(value):
            written = "None" if math.isnan(value) else repr(value).removesuffix(".0").replace("inf", "1e999")
            own = _BINDING["neg"] if written.startswith("-") else least
        case Member() | Missing():
            written, own = condition_text(formula), _BINDING["=="]
        case Apply(operation, operands) if operation not in _BINDING:
            return f"{operation}({', '.join(map(text, operands))})"
        case Apply(operation, operands):
            written, own = _operation_text(operation, operands), _BINDING[operation]
    return f"({written})" if own < least else written


def _operation_text(operation: str, operands: tuple[Formula, ...]) -> str:
    own = _BINDING[operation]
    match operation, operands:
        case "if", (test, then, otherwise):
            return f"{text(then, 1)} if {text(test, 1)} else {text(otherwise)}"
        case "<" | "<=", (Number() as left, right):
            return f"{text(right, own + 1)} {operation.replace('<', '>')} {text(left, own + 1)}"
        case _, (operand,):
            return f"{'-' if operation == 'neg' else 'not '}{text(operand, own)}"
    # Floats do not associate, so an operand on the right keeps its brackets.
    return f"{text(operands[0], own + (operation in ('**', '<', '<=', '==')))} {operation} {text(operands[1], own + 1)}"


_ARITHMETIC: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_ORDERS: dict[type, str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: "<", ast.GtE: "<=", ast.Eq: "=="}


class _Parser(Syntax):
    """Turns Python's syntax tree into a Formula. Raises ValueError with the reason."""

    def formula(self, node: ast.expr) -> Formula:
        match node:
            case ast.Name() | ast.Attribute():
                return Name(self.name(node))
            case ast.Constant(None):
                return Number(math.nan)
            case ast.Constant(int() | float() as number):
                return Number(float(number) if abs(number) < 2**1023 else math.inf)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.formula(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = self.formula(operand)
                return Number(-inner.value) if isinstance(inner, Number) else apply("neg", inner)
            case ast.BinOp(left, ast.Pow(), right):
                if not isinstance(exponent := self.formula(right), Number):
                    raise ValueError("an exponent must be a number; use exp and log for any other")
                return apply("**", self.formula(left), exponent)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return apply(_ARITHMETIC[type(op)], self.formula(left), self.formula(right))
            case ast.IfExp(test, then, otherwise):
                return apply("if", self.test(test), self.formula(then), self.formula(otherwise))
            case ast.Call(ast.Name() | ast.Attribute() as function, operands, []):
                return self.call(self.name(function), list(map(self.formula, operands)))
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return self.test(node)
            case ast.Constant(str()):
                raise ValueError("its value must be a number; text can only be compared with ==, != or in")
        raise ValueError(f"it may have only + - * / **, `a if test else b`, and {', '.join(FUNCTIONS)}")

    def call(self, function: str, operands: list[Formula]) -> Formula:
        if function not in FUNCTIONS:
            raise ValueError(f"there is no function {function!r}; {suggestion(function, FUNCTIONS)}")
        if function in ("min", "max"):
            if len(operands) < 2:
                raise ValueError(f"{function} takes two values or more; over related records, use `aggregate`")
            return self.joined(function, operands)
        if len(operands) != 1:
            raise ValueError(f"{function} takes one value")
        return apply(function, *operands)

    def joined(self, operation: str, operands: list[Formula]) -> Formula:
        if len(operands) > MAX_NESTING:
            raise ValueError(f"`{operation}` joins more than {MAX_NESTING} values")
        return reduce(lambda left, right: apply(operation, left, right), operands)

    def test(self, node: ast.expr) -> Formula:
        match node:
            case ast.BoolOp(op, values):
                return self.joined("and" if isinstance(op, ast.And) else "or", list(map(self.test, values)))
            case ast.UnaryOp(ast.Not(), operand):
                return apply("not", self.test(operand))
            case ast.Compare(left, ops, others):
                return self.joined("and", list(map(self.compared, [left, *others], ops, others)))
            case ast.Name() | ast.Attribute():
                return Member(self.name(node), (True,))
        raise ValueError("a test is made of comparisons joined by and, or, not")

    def compared(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Formula:
        if type(op) in NEGATED:
            return apply("not", self.compared(left, NEGATED[type(op)], right))
        if (members := self.members(left, op, right)) is not None:
            return self.joined("or", list(members))
        if isinstance(op, ast.Gt | ast.GtE):
            left, right = right, left
        return apply(_ORDERS[type(op)], self.formula(left), self.formula(right))

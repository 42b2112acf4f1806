"""A statsmodels formula, as the columns that its terms make of the raw variables.

The syntax of a factor tells its shape. A category's coding, and any cut of a number, are then tabulated through patsy.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import patsy

from xlogic.arrays import Array
from xlogic.errors import Unsupported
from xlogic.importers.columns import Column, Columns
from xlogic.importers.constructors import curve, scale
from xlogic.importers.steps.curves import CURVES, even_power
from xlogic.importers.steps.tabulated import by_bin, by_level

OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
}  # fmt: skip
CENTRING = ("center", "scale", "standardize")
FAR_APART = np.array([-(2.0**60), 2.0**60])  # An affine function's slope between these has no cancellation.


class Formula:
    """The right-hand side of a fitted model's formula."""

    def __init__(self, model: Any) -> None:
        self.design = getattr(model.data, "model_spec", None) or model.data.design_info
        if not isinstance(self.design, patsy.DesignInfo):
            raise Unsupported("a formula that was built by formulaic, not by patsy, is not supported")
        self.labels = set(model.data.frame.keys())
        self.variables = {term: self._variable(term) for term in self.design.terms if term.factors}
        self.names = tuple(dict.fromkeys(self.variables.values()))
        self.width = len(self.names)
        self.constant = [self.design.term_slices[term].start for term in self.design.terms if not term.factors]

    def completed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """patsy refuses a pandas category unless it has just the levels of training, but takes the plain values."""
        return rows.astype({name: object for name, dtype in rows.dtypes.items() if dtype == "category"})

    def prepare(self, columns: Columns) -> Columns:
        given = dict(zip(self.names, columns, strict=True))
        return [made for term, name in self.variables.items() for made in self._columns(term, name, given[name])]

    def _variable(self, term: Any) -> str:
        trees = [_parsed(factor) for factor in term.factors]
        names = {name for tree in trees for node in ast.walk(tree) if (name := _name(node)) in self.labels}
        if len(names) != 1 or len(trees) != 1:
            raise Unsupported(f"the formula's term {term.name()} is not supported, as it is no function of one column")
        return str(names.pop())

    def _columns(self, term: Any, name: str, column: Column) -> Columns:
        (factor,), part = term.factors, self.design.subset([term.name()])
        info, tree = self.design.factor_infos[factor], _parsed(factor)

        def transform(values: pd.Series) -> Array:
            try:
                return np.asarray(patsy.build_design_matrices([part], values.to_frame(name), NA_action="raise")[0])
            except patsy.PatsyError as error:
                raise ValueError(error.message) from error

        while _called(tree) in ("C", "I"):
            tree = tree.args[0]  # type: ignore[attr-defined]
        if info.type == "categorical" and _name(tree) == name:
            return list(by_level(column, transform, info.categories).values())
        if (constants := _compared_with(tree, name)) is not None:
            if any(isinstance(constant, str) for constant in constants):
                return list(by_level(column, transform, constants, complete=False).values())
            return list(by_bin(column, transform, constants).values())
        if _called(tree) in CENTRING and _name(tree.args[0]) == name:  # type: ignore[attr-defined]
            slope = np.diff(transform(pd.Series(FAR_APART))[:, 0]).item() / np.diff(FAR_APART).item()
            at_zero = transform(pd.Series([0.0])).item()
            return [scale(column, lambda x: at_zero + slope * x, slope)]
        if info.type == "numerical" and (made := _computed(tree, name, column)):
            return [made]
        raise Unsupported(f"the formula's term {term.name()} is not supported, as xlogic does not know its shape")


def _parsed(factor: Any) -> ast.expr:
    return ast.parse(factor.code, mode="eval").body


def _called(node: ast.AST) -> str | None:
    """The function that a node calls, without its module."""
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) and node.args else None


def _name(node: ast.AST) -> Any:
    """The variable that a node is: a bare name, or one that is quoted as Q("a name")."""
    if isinstance(node, ast.Call) and _called(node) == "Q":
        return _literal(node.args[0])
    return node.id if isinstance(node, ast.Name) else None


def _literal(node: ast.AST) -> Any:
    """The value that a node spells out, or None."""
    if isinstance(node, ast.List | ast.Tuple):
        items = list(map(_literal, node.elts))
        return None if None in items else items
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -value if isinstance(value := _literal(node.operand), int | float) else None
    if isinstance(node, ast.Attribute) and node.attr == "inf":
        return np.inf
    return node.value if isinstance(node, ast.Constant) else None


def _compared_with(node: ast.AST, name: str) -> list[Any] | None:
    """The constants, if all that an expression does with the variable is to compare it with them."""
    match node:
        case ast.Compare(left, _, [right]) if name in (_name(left), _name(right)):
            constant = _literal(right if _name(left) == name else left)
            return None if constant is None else [constant]
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            first, second = _compared_with(left, name), _compared_with(right, name)
            return None if first is None or second is None else first + second
        case ast.Call(_, [given, *rest], keywords) if _called(node) in ("cut", "digitize") and _name(given) == name:
            edges = [_literal(one) for one in (*rest[:1], *(word.value for word in keywords if word.arg == "bins"))]
            return edges[0] if edges and isinstance(edges[0], list) else None
    return None


def _computed(node: ast.AST, name: str, column: Column) -> Column | None:
    """A chain of arithmetic with constants, whole powers and numpy's rising functions, applied to the variable."""
    if _name(node) == name:
        return column
    match node:
        case ast.Call(_, [argument], []) if getattr(np, str(_called(node)), None) in CURVES:
            function, inner = getattr(np, str(_called(node))), _computed(argument, name, column)
            return inner and curve(inner, function, start=CURVES[function])
        case ast.BinOp(left, ast.Pow(), right) if (power := _literal(right)) in (2, 3, 4, 5):
            inner = _computed(left, name, column)
            return inner and (curve(inner, lambda x: x**power) if power % 2 else even_power(inner, power))
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            apply, before, after = OPERATORS[type(sign)], _literal(left), _literal(right)
            if isinstance(after, int | float) and (inner := _computed(left, name, column)):
                slope = apply(1.0, after) if isinstance(sign, ast.Mult | ast.Div) else 1.0
                return scale(inner, lambda x: apply(x, after), slope)
            if isinstance(before, int | float) and not isinstance(sign, ast.Div):
                slope = before if isinstance(sign, ast.Mult) else apply(0.0, 1.0)
                return (inner := _computed(right, name, column)) and scale(inner, lambda x: apply(before, x), slope)
    return None

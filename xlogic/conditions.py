"""Conditions on a row, written in Python's comparison syntax. They are parsed, never evaluated.

>>> text(parse_condition("1 < `monthly fee` and plan != 'Basic'"))
'`monthly fee` > 1 and plan != "Basic"'
"""

import ast
import json
import keyword
import operator
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from xlogic.errors import SchemaError

MAX_LENGTH = 20_000
MAX_NESTING = 100

Operator = Literal["<", "<=", "==", ">=", ">"]
TESTS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}


@dataclass(frozen=True)
class Member:
    """The named value is one of `values`."""

    name: str
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Missing:
    """The named value is missing."""

    name: str


@dataclass(frozen=True)
class Compare:
    """sum(coefficient * name) op constant, in exact arithmetic."""

    terms: tuple[tuple[str, Fraction], ...]
    op: Operator
    constant: Fraction


@dataclass(frozen=True)
class Not:
    """The operand is false."""

    operand: "Condition"


@dataclass(frozen=True)
class And:
    """All the operands hold."""

    operands: tuple["Condition", ...]


@dataclass(frozen=True)
class Or:
    """At least one of the operands holds."""

    operands: tuple["Condition", ...]


Condition = Member | Missing | Compare | Not | And | Or


@dataclass(frozen=True)
class Constraint:
    """A condition that every row obeys, with the words in which a person knows it."""

    label: str
    condition: Condition
    noun: str = field(default="constraint", kw_only=True)  # Messages call one from a query a "condition".


@contextmanager
def parsing(noun: str, text: str) -> Iterator[None]:
    """Refuses a text that is too long, and quotes it in any error that arises while it is parsed."""
    if len(text) > MAX_LENGTH:
        raise SchemaError(f"a {noun} has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    try:
        yield
    except (SyntaxError, ValueError) as error:
        shown = text if len(text) <= 200 else text[:200] + "..."
        raise SchemaError(f"cannot read the {noun} {shown!r}: {error.args[0]}") from None


def parse_condition(text: str) -> Condition:
    with parsing("condition", text):
        parser = _Parser(text)
        return parser.condition(parser.tree())


def atoms(condition: Condition) -> list[Member | Missing | Compare]:
    match condition:
        case Not(operand):
            return atoms(operand)
        case And(operands) | Or(operands):
            return [atom for operand in operands for atom in atoms(operand)]
    return [condition]


def names_in(condition: Condition) -> set[str]:
    each = (dict(atom.terms) if isinstance(atom, Compare) else [atom.name] for atom in atoms(condition))
    return set().union(*each)


def renamed(condition: Condition, mapping: Mapping[str, str]) -> Condition:
    """The condition with its names replaced; those that `mapping` lacks stay."""
    match condition:
        case Not(operand):
            return Not(renamed(operand, mapping))
        case And(operands) | Or(operands):
            return type(condition)(tuple(renamed(operand, mapping) for operand in operands))
        case Compare(terms):
            merged: dict[str, Fraction] = {}
            for old, factor in terms:
                new = mapping.get(old, old)
                merged[new] = merged.get(new, 0) + factor
            return replace(condition, terms=tuple(merged.items()))
    return replace(condition, name=mapping.get(condition.name, condition.name))


def text(condition: Condition) -> str:
    """The condition in the syntax that `parse_condition` reads."""
    match condition:
        case Not(Member() | Missing() | Compare(op="==") as atom):
            return _atom_text(atom, negated=True)
        case Not(operand):
            return f"not ({text(operand)})"
        case And(operands) | Or(operands):
            parts = (f"({text(part)})" if isinstance(part, And | Or) else text(part) for part in operands)
            return (" and " if isinstance(condition, And) else " or ").join(parts)
    return _atom_text(condition, negated=False)


def _atom_text(atom: Member | Missing | Compare, negated: bool) -> str:
    match atom:
        case Missing(name):
            return f"{name_text(name)} is {'not ' if negated else ''}None"
        case Member(name, (str() | bool() as value,)):
            return f"{name_text(name)} {'!=' if negated else '=='} {_value_text(value)}"
        case Member(name, values):
            listed = ", ".join(map(_value_text, values)) + ("," if len(values) == 1 else "")
            return f"{name_text(name)} {'not in' if negated else 'in'} ({listed})"
    total = " ".join(
        ("- " if factor < 0 else "+ ")
        + ("" if abs(factor) == 1 else f"{_number_text(abs(factor))} * ")
        + name_text(name)
        for name, factor in atom.terms
    )
    return f"{total.removeprefix('+ ')} {'!=' if negated else atom.op} {_number_text(atom.constant)}"


def name_text(name: str) -> str:
    plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))
    return name if plain else f"`{name.replace('`', '``')}`"


def _value_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


def _number_text(number: Fraction) -> str:
    decimal = Decimal(number.numerator) / number.denominator
    return f"{decimal:f}" if decimal == number else str(number)


_STRING_OR_BACKTICKS = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`((?:[^`]|``)+)`""")
_OPERATORS: dict[type, Operator] = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.GtE: ">=", ast.Gt: ">"}
_MIRRORED: dict[Operator, Operator] = {"<": ">", "<=": ">=", "==": "==", ">=": "<=", ">": "<"}
NEGATED: dict[type, ast.cmpop] = {ast.NotEq: ast.Eq(), ast.NotIn: ast.In(), ast.IsNot: ast.Is()}

_Sum = dict[str | None, Fraction]  # None holds the constant.


class Syntax:
    """Python's syntax tree of a text, and the names and values in it. Raises ValueError with the reason."""

    def __init__(self, text: str) -> None:
        self.backticked: dict[str, str] = {}
        self.prefix = "q" + "_" * (max(map(len, re.findall("_+", text)), default=0) + 1)  # Not in the text.
        self.source = _STRING_OR_BACKTICKS.sub(self.stand_in, text).replace("\n", " ").strip().encode()

    def stand_in(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        identifier = f"{self.prefix}{len(self.backticked)}"
        self.backticked[identifier] = match[1].replace("``", "`")
        return f" {identifier} "

    def tree(self) -> ast.expr:
        too_deep = ValueError(f"it is nested more than {MAX_NESTING} deep")
        try:
            tree = ast.parse(self.source.decode(), mode="eval").body
        except SyntaxError as error:
            advice = "compare with ==, quote text, and put `backticks` round awkward names"
            raise ValueError(f"{error.msg}; {advice}") from None
        except (RecursionError, MemoryError):
            raise too_deep from None
        if self.source[tree.end_col_offset :].strip(b") \t\r"):
            raise ValueError("# would hide the rest; put `backticks` round a name that holds it")
        layer: list[ast.AST] = [tree]
        for _ in range(MAX_NESTING):
            layer = [child for node in layer for child in ast.iter_child_nodes(node)]
        if layer:
            raise too_deep
        return tree

    def typed(self, node: ast.expr) -> str:
        """The characters behind a node: Python rounds decimals and normalises Unicode names."""
        return self.source[node.col_offset : node.end_col_offset].decode()

    def members(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> tuple[Member | Missing, ...] | None:
        """A comparison with text, None or a list, as tests of which one must hold. None if it is of numbers."""
        if isinstance(op, ast.In):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set | ast.Constant):
                raise ValueError('`in` takes a list of values, such as ("a", "b")')
            return self.membership(left, [right] if isinstance(right, ast.Constant) else right.elts)
        if isinstance(op, ast.Eq | ast.Is):
            for name, value in (left, right), (right, left):
                if isinstance(value, ast.Constant) and isinstance(value.value, str | bool | None):
                    return self.membership(name, [value])
        if isinstance(op, ast.Is):
            raise ValueError("`is` goes with None; compare numbers with ==")
        return None

    def membership(self, subject: ast.expr, listed: list[ast.expr]) -> tuple[Member | Missing, ...]:
        name, values = self.name(subject), [self.value(node) for node in listed]
        member = Member(name, tuple(value for value in values if value is not None))
        if None not in values:
            return (member,)
        return (member, Missing(name)) if member.values else (Missing(name),)

    def name(self, node: ast.expr) -> str:
        match node:
            case ast.Name():
                return self.backticked.get(node.id, self.typed(node))
            case ast.Attribute(owner, attribute):
                return f"{self.name(owner)}.{self.backticked.get(attribute, attribute)}"
        raise ValueError("text, None and lists can only be compared with the name of an attribute")

    def value(self, node: ast.expr) -> object:
        match node:
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
        raise ValueError("a list holds only quoted text, numbers, True, False and None")


class _Parser(Syntax):
    """Turns the syntax tree into a Condition."""

    def condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(op, values):
                return (And if isinstance(op, ast.And) else Or)(tuple(map(self.condition, values)))
            case ast.UnaryOp(ast.Not(), operand):
                return Not(self.condition(operand))
            case ast.Compare(left, ops, others):
                links = tuple(map(self.comparison, [left, *others], ops, others))
                return links[0] if len(links) == 1 else And(links)
            case ast.Name() | ast.Attribute():
                return Member(self.name(node), (True,))
        raise ValueError("expected comparisons joined by and, or, not")

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Condition:
        if type(op) in NEGATED:
            return Not(self.comparison(left, NEGATED[type(op)], right))
        if (members := self.members(left, op, right)) is not None:
            return members[0] if len(members) == 1 else Or(members)
        difference = self.sum(ast.BinOp(left, ast.Sub(), right))
        constant = -difference.pop(None, Fraction(0))
        terms = [(name, factor) for name, factor in difference.items() if name and factor]
        if not terms:
            raise ValueError("a comparison depends on no attribute")
        operator = _OPERATORS[type(op)]
        if terms[0][1] > 0:
            return Compare(tuple(terms), operator, constant)
        return Compare(tuple((name, -factor) for name, factor in terms), _MIRRORED[operator], -constant)

    def sum(self, node: ast.expr) -> _Sum:
        match node:
            case ast.Name() | ast.Attribute():
                return {self.name(node): Fraction(1)}
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                exact = Decimal(number if isinstance(number, int) else self.typed(node))
                if abs(exact.adjusted()) > sys.float_info.max_10_exp:
                    raise ValueError("a number is out of range")
                return _scaled({None: Fraction(1)}, Fraction(exact))
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                return _scaled(self.sum(operand), Fraction(-1 if isinstance(sign, ast.USub) else 1))
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                total = self.sum(left)
                for name, factor in self.sum(right).items():
                    total[name] = total.get(name, 0) + (-factor if isinstance(sign, ast.Sub) else factor)
                return total
            case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
                return _product(self.sum(left), self.sum(right), divide=isinstance(op, ast.Div))
            case ast.Constant(str()):
                raise ValueError("text has no order; use ==, != or in")
        raise ValueError("only sums of attributes times numbers can be compared, joined by and, or, not")


def _product(left: _Sum, right: _Sum, divide: bool) -> _Sum:
    if right.keys() == {None}:
        if divide and not right[None]:
            raise ValueError("it divides by zero")
        return _scaled(left, 1 / right[None] if divide else right[None])
    if left.keys() == {None} and not divide:
        return _scaled(right, left[None])
    raise ValueError("it is not linear; multiply and divide only by numbers")


def _scaled(terms: _Sum, by: Fraction) -> _Sum:
    scaled = {name: factor * by for name, factor in terms.items()}
    if any(abs(factor) > sys.float_info.max for factor in scaled.values()):
        raise ValueError("a number is out of range")
    return scaled

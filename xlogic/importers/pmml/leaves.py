"""Functions and tests of the leaves of diagrams.

A leaf is a constant, None, INVALID, a `Curve` of a raw number, or a `Category`, which stands for that column's level.
"""

from collections.abc import Collection
from functools import reduce
from math import inf, isnan, nextafter
from operator import or_
from typing import Any

from xlogic.errors import Unsupported
from xlogic.importers.pmml.diagrams import Box, Diagram, Diagrams, Fork
from xlogic.importers.pmml.monotone import ARITHMETIC, ORDERS, Curve, computed
from xlogic.importers.pmml.variables import Category, Spans
from xlogic.model.grid import LARGEST
from xlogic.pmml.expressions import INVALID, TEXTUAL, Type, as_number, as_text

OTHER = object()  # In place of a value that is none of those asked about.
MIRRORED = {"lessThan": "greaterThan", "lessOrEqual": "greaterOrEqual"}
MIRRORED |= {other: one for one, other in MIRRORED.items()}
STARTS = {"ln": 0.0, "log10": 0.0, "ln1p": -1.0, "sqrt": 0.0}  # These functions are not defined below there.


def is_gap(leaf: Any) -> bool:
    return leaf is None or leaf is INVALID


class SeveralColumns(Unsupported):
    """A value is no function of one column, and no plain sum of such functions."""


def not_one_column(what: str) -> Unsupported:
    return SeveralColumns(
        f"this PMML model {what}, which is not supported; make that value a field of the DataDictionary and a column "
        "of the data, or export the model without it"
    )


class Leaves(Diagrams):
    """Diagrams whose leaves are PMML values."""

    def __init__(self, most_steps: int) -> None:
        super().__init__(most_steps)
        self._respelt: dict[tuple[Any, ...], Category] = {}

    def branched(self, variable: Any, branches: list[tuple[Any, Any]], otherwise: Any, box: Box) -> Diagram:
        """A fork on sets that do not overlap."""
        rest = ~reduce(or_, (some for some, _ in branches), ~variable.everything)
        return self.bind(Fork(variable, [*branches, (rest, otherwise)]), lambda leaf, _: leaf, box)

    def named(self, leaf: Any, values: Collection[Any], box: Box) -> Diagram:
        """Which of some values a leaf has, or OTHER."""
        if isinstance(leaf, Category):
            return self.branched(leaf, [(leaf.of([one]), one) for one in values], OTHER, box)
        if isinstance(leaf, Curve):
            leaf.tabulate(values)
            return self.branched(leaf.variable, [(leaf.where("equal", one), one) for one in values], OTHER, box)
        return leaf if is_gap(leaf) or leaf in values else OTHER

    def spelt_out(self, leaf: Any, box: Box) -> Diagram:
        """A category as its levels, so that they can be computed with. Those that it does not list are rejected."""
        if not isinstance(leaf, Category):
            return leaf
        if box.get(leaf, -1) < 0 and (leaf.respelt or not leaf.input.levels):
            name = leaf.input.name
            raise Unsupported(f"this PMML model computes with the text of {name!r}; list its values in its DataField")
        return self.map(self.named(leaf, [*leaf.codes], box), lambda one: INVALID if one is OTHER else one, box)

    def tested(self, operator: str, leaf: Any, values: tuple[Any, ...], box: Box) -> Diagram:
        if is_gap(leaf):
            return leaf
        if operator in ("isIn", "isNotIn"):
            inside, outside = (1.0, 0.0) if operator == "isIn" else (0.0, 1.0)
            if isinstance(leaf, Category):
                return self.branched(leaf, [(leaf.of(values), inside)], outside, box)
            return self.map(self.named(leaf, set(values), box), lambda one: outside if one is OTHER else inside, box)
        if isinstance(leaf, Category):
            return self.bind(
                self.spelt_out(leaf, box), lambda one, inner: self.tested(operator, one, values, inner), box
            )
        if isinstance(leaf, Curve):
            return self.branched(leaf.variable, [(leaf.where(operator, values[0]), 1.0)], 0.0, box)
        return float(ORDERS[operator](leaf, values[0]))

    def applied(self, name: str, kind: Type, given: tuple[Any, ...], box: Box) -> Diagram:
        if name == "lenient":
            return None if given[0] is INVALID else given[0]
        if INVALID in given or None in given:
            return INVALID if INVALID in given else None
        if name in TEXTUAL and isinstance(given[0], Category) and box.get(given[0], -1) < 0:
            return self._respelling(given[0], name, given[1:])
        if any(isinstance(one, Category) for one in given):
            levels = [self.spelt_out(one, box) for one in given]
            return self.joined(levels, lambda own, inner: self.applied(name, kind, own, inner), box)
        if not (curves := {one for one in given if isinstance(one, Curve)}):
            return _of_constants(name, kind, given)
        if name == "*" and given[0] is given[1]:
            name, given = "pow", (given[0], 2.0)
        fields = " and ".join(sorted({repr(one.variable.input.name) for one in curves}))
        if sum(isinstance(one, Curve) for one in given) > 1:
            raise not_one_column(f"applies {name!r} to two numbers that vary with {fields}")
        if name in ORDERS:
            is_first = isinstance(given[0], Curve)
            return self.tested(name if is_first else MIRRORED.get(name, name), curves.pop(), (given[is_first],), box)
        if name not in ARITHMETIC or kind == "string":
            raise not_one_column(f"uses the number {fields} as text or as a truth, in {name!r}")
        place = isinstance(given[-1], Curve) and len(given) > 1
        return self._bent(name, kind, given[place], given[:place], given[place + 1 :], box)

    def _respelling(self, category: Category, name: str, constants: tuple[Any, ...]) -> Category:
        """A function of a text whose levels are not listed is a variable of its own, on the same column."""
        inner = category.respelt or str
        made = Category(category.place, category.input, lambda text: TEXTUAL[name](inner(text), *constants))
        return self._respelt.setdefault((category, name, constants), made)

    def _bent(
        self, name: str, kind: Type, curve: Curve, before: tuple[Any, ...], after: tuple[Any, ...], box: Box
    ) -> Diagram:
        """A function of a curve and a constant, split into pieces on which it is monotone."""
        constant = (*before, *after, 0.0)[0]

        def piece(rises: bool | None, inner: Box, flat: float = 0.0) -> Any:
            """Where `rises` is None, the function has the value that it has at `flat`."""
            if rises is None:
                return _of_constants(name, kind, (*before, flat, *after))
            pairs = inner.get(curve.variable, Spans((-inf,))).pairs
            low, high = max(nextafter(pairs[0][0], inf), curve.low), min(pairs[-1][1], curve.high, LARGEST)
            own = ("*", kind, (), (1.0 if rises else -1.0,)) if name == "abs" else (name, kind, before, after)
            if name in ("min", "max"):
                own = ("cast", kind, (), ())
            return Curve(curve.variable, curve.function.then(*own, rises), low, high)

        def around(turn: float, under: Any, over: Any) -> Diagram:
            """A side is INVALID, or says how the function goes there. The turn itself is a piece of its own."""
            sides = [(curve.where("lessThan", turn), -1), (curve.where("greaterThan", turn), 1)]
            ways = {-1: under, 0: None, 1: over}

            def grow(side: int, inner: Box) -> Any:
                return INVALID if ways[side] is INVALID else piece(ways[side], inner, turn)

            return self.bind(self.branched(curve.variable, sides, 0, box), grow, box)

        if name in STARTS:
            return around(STARTS[name], INVALID, True)
        if name in ("min", "max"):
            return around(constant, *((True, None) if name == "min" else (None, True)))
        if name == "abs":
            return around(0.0, False, True)
        if name == "/" and before:
            return around(0.0, constant < 0, constant < 0) if constant else self._nonzero(curve, box)
        if name == "pow" and after and constant:
            under = INVALID if constant % 1 else (constant > 0) == bool(constant % 2)
            return around(0.0, under, constant > 0)
        if name == "pow" and before and constant <= 0:
            raise not_one_column(f"raises {constant:g} to the power of {curve.variable.input.name!r}")
        if name == "pow":
            return piece(None if after or constant == 1 else constant > 1, box, 1.0)
        if name in ("*", "/"):
            return piece(constant > 0 if constant else None, box)
        return piece(not (name == "-" and before), box)

    def _nonzero(self, curve: Curve, box: Box) -> Diagram:
        """Zero divided by a curve."""
        return self.branched(curve.variable, [(curve.where("equal", 0.0), INVALID)], 0.0, box)


def _of_constants(name: str, kind: Type, given: tuple[Any, ...]) -> Any:
    if kind == "string":
        return as_text(given[0]) if name == "cast" else TEXTUAL[name](*given)
    if name in ORDERS:
        return float(ORDERS[name](*given))
    if name in ("and", "or", "not"):
        return float({"and": all(given), "or": any(given), "not": not given[0]}[name])
    if name not in ARITHMETIC:
        raise not_one_column(f"computes with the result of {name!r}")
    if (first := as_number(given[0])) is None:
        return INVALID
    result = float(computed(name, kind, first, *given[1:]))
    is_pole = given[-1] == 0 if name == "/" else name in (*STARTS, "pow") and first == STARTS.get(name, 0.0)
    return INVALID if isnan(result) or (is_pole and abs(result) == inf) else result

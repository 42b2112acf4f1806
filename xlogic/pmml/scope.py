"""Predicates and transformations, read among the names that a model can see.

A derived field is read when it is first used, so one that no prediction depends on may hold anything.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element

from xlogic.errors import ModelError, suggestion
from xlogic.pmml import elements as xml
from xlogic.pmml.expressions import (
    FALSE,
    LINKS,
    MISSING,
    RISING,
    TEXTUAL,
    TRUE,
    Addend,
    Apply,
    Choice,
    Compound,
    Constant,
    Expression,
    Lookup,
    Test,
    Total,
    Type,
    as_number,
    as_text,
    filled,
)
from xlogic.pmml.fields import listed, within

PREDICATES = ("SimplePredicate", "CompoundPredicate", "SimpleSetPredicate", "True", "False")
EXPRESSIONS = ("Apply", "FieldRef", "Constant", "NormContinuous", "NormDiscrete", "Discretize", "MapValues")
ORDERS = ("lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual")
COMPARISONS = ("equal", "notEqual", *ORDERS)
MOST_EXPANDED = 100_000  # Functions that call each other twice can make a few lines stand for billions of expressions.
ANY = 10_000  # As the most arguments of a function.
ARGUMENTS = {
    **dict.fromkeys(({*RISING} - {*LINKS, "trunc"}) | {"exp", "abs", "not", "isMissing", "isNotMissing"}, (1, 1)),
    **dict.fromkeys(TEXTUAL, (1, 1)),
    **dict.fromkeys(("+", "-", "*", "/", "pow", "threshold", *COMPARISONS), (2, 2)),
    **dict.fromkeys(("min", "max", "sum", "avg", "product", "and", "or"), (1, ANY)),
    "isIn": (2, ANY),
    "isNotIn": (2, ANY),
    "if": (2, 3),
    "substring": (3, 3),
}


@dataclass
class Shared:
    """What all the scopes of a document have in common."""

    functions: dict[str, Element]
    ordinals: dict[str, tuple[Any, ...]]  # The levels of each ordered text field, in order.
    tested: dict[Expression, set[float]] = field(default_factory=dict)  # What predicates compare each number with.
    calling: list[str] = field(default_factory=list)
    expanded: int = 0


class Scope:
    """The fields of one model, and through its parent those of the models around it."""

    def __init__(self, shared: Shared, parent: "Scope | None" = None) -> None:
        self.shared, self.parent = shared, parent
        self.known: dict[str, Expression] = {}
        self.unread: dict[str, Callable[[], Expression]] = {}

    def define(self, name: str, read: Callable[[], Expression]) -> None:
        self.known.pop(name, None)
        self.unread[name] = read

    def derive(self, fields: Sequence[Element]) -> None:
        for one in fields:
            if (name := xml.text(one, "name")) in self.unread or name in self.known:
                raise xml.damaged(f"the field {name[:80]!r} is defined twice")
            self.define(name, lambda one=one: self.derived(one))  # type: ignore[misc]
            if one.get("optype") == "ordinal" and one.get("dataType") == "string":
                self.shared.ordinals[name] = listed(one, "string")

    def __getitem__(self, name: str) -> Expression:
        scope: Scope | None = self
        while scope:
            if name in scope.unread:
                # While it is read the name is not defined, so a field that needs itself is reported.
                scope.known[name] = scope.unread.pop(name)()
            if name in scope.known:
                return scope.known[name]
            scope = scope.parent
        hint = suggestion(name[:80], [*self.known, *self.unread])
        raise xml.damaged(f"the field {name[:80]!r} is not an active field, or is derived from itself ({hint})")

    def number(self, name: str) -> Expression:
        if (found := self[name]).type == "string":
            raise xml.damaged(f"the field {name[:80]!r} is text, but is used as a number")
        return found

    def predicate_of(self, parent: Element) -> Expression:
        return self.predicate(xml.only(parent, *PREDICATES))

    def predicate(self, element: Element) -> Expression:
        if element.tag == "CompoundPredicate":
            operator = xml.option(element, "booleanOperator", ("and", "or", "xor", "surrogate"))
            if not len(xml.checked(element, *PREDICATES)):
                raise xml.damaged("a <CompoundPredicate> is empty")
            return Compound(operator, tuple(map(self.predicate, element)))
        if element.tag == "SimpleSetPredicate":
            subject = self[xml.text(xml.checked(element, "Array"), "field")]
            operator = xml.option(element, "booleanOperator", ("isIn", "isNotIn"))
            return Test(operator, subject, xml.array(xml.only(element, "Array"), subject.type))
        if xml.checked(element).tag != "SimplePredicate":
            return TRUE if element.tag == "True" else FALSE
        name = xml.text(element, "field")
        subject, operator = self[name], xml.option(element, "operator", (*COMPARISONS, "isMissing", "isNotMissing"))
        if operator not in COMPARISONS:
            return Test(operator, subject)
        value = xml.parsed(xml.text(element, "value"), subject.type, element)
        if subject.type != "string":
            self.shared.tested.setdefault(subject, set()).add(value)
        elif operator in ORDERS:
            if value not in (levels := self.shared.ordinals.get(name, ())):
                raise xml.unsupported(f"{operator} on the text field {name!r}", "make it ordinal, and list its values")
            split = levels.index(value) + (operator in ("lessOrEqual", "greaterThan"))
            return Test("isIn", subject, levels[:split] if operator.startswith("less") else levels[split:])
        return _compared(operator, subject, value)

    def derived(self, element: Element) -> Expression:
        """The expression inside a derived field, an output field or a function, in the type that it declares."""
        inner = xml.only(xml.checked(element, *EXPRESSIONS, "Value", "Interval", "ParameterField"), *EXPRESSIONS)
        declared = xml.data_type(element, "double") if "dataType" in element.attrib else None
        value = self.expression(inner, declared)
        return cast(value, declared or value.type)

    def expression(self, element: Element, expected: Type | None = None) -> Expression:
        self.shared.expanded += bool(self.shared.calling)
        if self.shared.expanded > MOST_EXPANDED:
            raise ModelError(f"its own functions expand to over {MOST_EXPANDED:,} expressions, which is the limit")
        match element.tag:
            case "Constant":
                return _constant(xml.checked(element), expected)
            case "Apply":
                return self._applied(xml.checked(element, *EXPRESSIONS), expected)
            case "FieldRef":
                value = self[xml.text(xml.checked(element), "field")]
            case "NormDiscrete":
                subject = self[xml.text(xml.checked(element), "field")]
                level = xml.parsed(xml.text(element, "value"), subject.type, element)
                value = cast(Test("isIn", subject, (level,)), "double")
            case "NormContinuous":
                value = _interpolated(element, self.number(xml.text(element, "field")))
            case "Discretize":
                return _binned(element, self.number(xml.text(element, "field")), expected)
            case _:
                return self._mapped(xml.checked(element, "FieldColumnPair", "InlineTable"), expected)
        return filled(value, xml.value(element, "mapMissingTo", value.type))

    def _mapped(self, element: Element, expected: Type | None) -> Expression:
        kind, pairs = xml.data_type(element, expected or "string"), element.findall("FieldColumnPair")
        if not pairs:
            raise xml.damaged("a <MapValues> has no <FieldColumnPair>")
        keys = tuple(self[xml.text(xml.checked(pair), "field")] for pair in pairs)
        names = [*(xml.text(pair, "column") for pair in pairs), xml.text(element, "outputColumn")]
        columns = list(zip((name.rpartition(":")[2] for name in names), [*(k.type for k in keys), kind], strict=True))
        table: dict[tuple[Any, ...], Any] = {}
        for row in xml.checked(xml.only(element, "InlineTable"), "row"):
            *key, entry = (xml.parsed(xml.only(row, name).text or "", own, element) for name, own in columns)
            if table.setdefault(tuple(key), entry) != entry:
                raise xml.damaged(f"a <MapValues> has two different rows for {key}")
        found = Lookup(keys, table, xml.value(element, "defaultValue", kind), kind)
        return _unless_missing(keys, xml.value(element, "mapMissingTo", kind), found)

    def _applied(self, element: Element, expected: Type | None) -> Expression:
        name = xml.text(element, "function")
        name = name if name in self.shared.functions else name.removeprefix("x-")
        if name not in self.shared.functions and name not in ARGUMENTS:
            raise xml.unsupported(f"the function {name[:80]!r}")
        arguments: list[Expression] = []
        for child in element:
            # A constant that states no type is text if it is compared with text, or is the value of a text field.
            wanted = expected if name == "if" else arguments[0].type if arguments and name != "substring" else None
            arguments.append(self.expression(child, "string" if arguments and wanted == "string" else None))
        value = self._called(name, arguments) if name in self.shared.functions else _built_in(name, arguments)
        if xml.option(element, "invalidValueTreatment", ("returnInvalid", "asIs", "asMissing"), "asIs") == "asMissing":
            value = Apply("lenient", (value,), value.type)
        value = filled(value, xml.value(element, "defaultValue", value.type))
        needed = arguments[:1] if name == "if" else arguments
        return _unless_missing(needed, xml.value(element, "mapMissingTo", value.type), value)

    def _called(self, name: str, arguments: list[Expression]) -> Expression:
        definition, inner = self.shared.functions[name], Scope(self.shared)
        parameters = definition.findall("ParameterField")
        if len(parameters) != len(arguments) or name in self.shared.calling:
            raise xml.damaged(f"the function {name[:80]!r} calls itself, or is given the wrong number of arguments")
        for parameter, argument in zip(parameters, arguments, strict=True):
            inner.known[xml.text(parameter, "name")] = cast(argument, xml.data_type(parameter, argument.type))
        self.shared.calling.append(name)
        value = inner.derived(definition)
        self.shared.calling.pop()
        return value


def cast(value: Expression, kind: Type) -> Expression:
    if value.type == kind:
        return value
    if isinstance(value, Constant) and (value.value is None or kind == "string"):
        return Constant(None if value.value is None else as_text(value.value), kind)
    if kind == "integer" and value.type in ("float", "double"):
        return Apply("trunc", (value,), kind)
    if kind == "string" and value.type == "boolean":
        return Lookup((value,), {(0.0,): "false", (1.0,): "true"}, None, kind)
    return Apply("cast", (value,), kind)


def _compared(operator: str, subject: Expression, value: Any) -> Test:
    return Test({"equal": "isIn", "notEqual": "isNotIn"}.get(operator, operator), subject, (value,))


def _constant(element: Element, expected: Type | None) -> Constant:
    text = element.text or ""
    if not text and not element.attrib and expected != "string":  # Nyoka writes this in place of 0.
        raise xml.unsupported("an empty <Constant> of no type", 'write its value in it, or give it missing="true"')
    number = None if text.strip().lower() in ("true", "false") else as_number(text)
    guess: Type = "string" if number is None else "integer" if text.strip().lstrip("+-").isdigit() else "double"
    kind = xml.data_type(element, expected or guess)
    if element.get("missing") in ("true", "1") or (kind != "string" and text.strip() in ("", "NaN")):
        return Constant(None, kind)
    return Constant(xml.parsed(text, kind, element), kind)


def _unless_missing(needed: Sequence[Expression], instead: Any, value: Expression) -> Expression:
    if instead is None:
        return value
    return Choice(tuple((Test("isMissing", one), Constant(instead, value.type)) for one in needed), value, value.type)


def _binned(element: Element, subject: Expression, expected: Type | None) -> Expression:
    kind = xml.data_type(element, expected or "string")
    cases = [(Test("isMissing", subject), Constant(xml.value(element, "mapMissingTo", kind), kind))] + [
        (within(xml.only(one, "Interval"), subject), Constant(xml.parsed(xml.text(one, "binValue"), kind, one), kind))
        for one in xml.children(element, "DiscretizeBin", "Interval")
    ]
    return Choice(tuple(cases), Constant(xml.value(element, "defaultValue", kind), kind), kind)


def _interpolated(element: Element, subject: Expression) -> Expression:
    points = [(xml.number(one, "orig"), xml.number(one, "norm")) for one in xml.children(element, "LinearNorm")]
    if len(points) < 2 or any(low >= high for (low, _), (high, _) in pairwise(points)):
        raise xml.damaged(f"{xml.shown(element)} needs two or more <LinearNorm>, in rising order")
    cases: list[tuple[Expression, Expression]] = []
    outliers = xml.option(element, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    for test, (end, norm) in [("lessThan", points[0]), ("greaterThan", points[-1])] if outliers != "asIs" else []:
        cases.append((Test(test, subject, (end,)), Constant(norm if outliers == "asExtremeValues" else None)))
    for (low, first), (high, last) in pairwise(points):
        share = Apply("/", (Apply("-", (subject, Constant(low))), Constant(high - low)))
        line = Apply("+", (Constant(first), Apply("*", (share, Constant(last - first)))))
        cases.append((Test("lessOrEqual", subject, (high,)), line))
    return Choice(tuple(cases[:-1]), cases[-1][1], "double")


def common_type(values: Sequence[Expression], where: str) -> Type:
    """The least restrictive of the values' types. A constant that is missing fits any."""
    kinds = {one.type for one in values if not (isinstance(one, Constant) and one.value is None)}
    if "string" in kinds and len(kinds) > 1:
        raise xml.damaged(f"{where} mixes text and numbers")
    order: tuple[Type, ...] = ("string", "double", "float", "integer", "boolean")
    return next((kind for kind in order if kind in kinds), "double")


def _built_in(name: str, arguments: list[Expression]) -> Expression:
    fewest, most = ARGUMENTS[name]
    if not fewest <= len(arguments) <= most:
        raise xml.damaged(f"the function {name!r} is given {len(arguments)} arguments")
    first, *rest = arguments
    if name in ("isMissing", "isNotMissing"):
        return Test(name, first)
    if (name in TEXTUAL) != (first.type == "string") and name not in ("equal", "notEqual", "isIn", "isNotIn"):
        raise xml.unsupported(f"the function {name!r} on a value of the type {first.type}")
    if name == "if":
        cases = (Test("isMissing", first), MISSING), (first, rest[0])
        return Choice(cases, rest[1] if rest[1:] else MISSING, common_type(rest, "the function 'if'"))
    constants = [one.value for one in rest if isinstance(one, Constant) and one.value is not None]
    if name in ("isIn", "isNotIn", "substring") and len(constants) < len(rest):
        raise xml.unsupported(f"the function {name!r} with arguments that are not constants")
    if name in TEXTUAL:
        if not all(isinstance(one, float) and one >= least for one, least in zip(constants, (1, 0), strict=False)):
            raise xml.damaged("the function 'substring' needs a position from 1 on, and a length")
        return Apply(name, tuple(arguments), "string")
    kind = common_type(arguments, f"the function {name!r}")
    if name in ("isIn", "isNotIn"):
        return Test(name, first, tuple(constants))
    if name in COMPARISONS and constants:
        return _compared(name, first, constants[0])
    if name in (*COMPARISONS, "and", "or", "not"):
        return Apply(name, tuple(arguments), "boolean")
    return _arithmetic(name, arguments, "integer" if kind == "boolean" else kind)


def _arithmetic(name: str, arguments: list[Expression], kind: Type) -> Expression:
    if name == "/" and kind == "integer":
        advice = 'engines differ on whether it rounds, so give one of the two dataType="double"'
        raise xml.unsupported("the division of an integer by an integer", advice)
    if name == "threshold":
        return cast(Apply("greaterThan", tuple(arguments), "boolean"), "integer")
    if name in ("sum", "avg"):
        addends = tuple(Addend(1.0, one) for one in arguments)
        return Total(0.0, addends, "float" if kind == "float" else "double", name == "avg", tolerance=1.0)
    if name in ("min", "max", "product"):

        def joined(one: Expression, other: Expression) -> Expression:
            both = Apply("*" if name == "product" else name, (one, other), kind)
            return Choice(((Test("isMissing", one), other), (Test("isMissing", other), one)), both, kind)

        return reduce(joined, arguments)  # These functions pass over missing values.
    stays_whole = name in ("+", "-", "*", "abs", "floor", "ceil", "round", "rint")
    return Apply(name, tuple(arguments), "double" if kind == "integer" and not stays_whole else kind)

"""The data dictionary, and what a mining schema does to missing, invalid and outlying values."""

from typing import Any
from xml.etree.ElementTree import Element

from xlogic.pmml import elements as xml
from xlogic.pmml.expressions import (
    INVALID,
    MISSING,
    TRUE,
    Apply,
    Choice,
    Compound,
    Constant,
    Expression,
    Input,
    Test,
    Type,
    as_number,
    filled,
)

CLOSURES = ("openOpen", "openClosed", "closedOpen", "closedClosed")
INVALID_TREATMENTS = ("returnInvalid", "asIs", "asMissing", "asValue")
MISSING_TREATMENTS = ("asIs", "asMean", "asMode", "asMedian", "asValue", "returnInvalid")


def listed(field: Element, kind: Type, wanted: str = "valid") -> tuple[Any, ...]:
    """The values of a field that have some property. A text such as "?" is no value of a number."""
    texts = _texts(field, wanted)
    if wanted != "valid" and kind != "string":
        texts = [text for text in texts if (number := as_number(text)) is not None and abs(number) < 1e300]
    return tuple(dict.fromkeys(xml.parsed(text, kind, field) for text in texts))


def _texts(field: Element, wanted: str) -> list[str]:
    return [
        xml.text(one, "value")
        for one in field.iterfind("Value")
        if xml.option(xml.checked(one), "property", ("valid", "invalid", "missing"), "valid") == wanted
    ]


def within(interval: Element, subject: Expression) -> Expression:
    if subject.type == "string":
        raise xml.damaged("an <Interval> is applied to text")
    closure = xml.option(xml.checked(interval), "closure", CLOSURES)
    ends = [
        ("leftMargin", "greaterOrEqual" if closure.startswith("closed") else "greaterThan"),
        ("rightMargin", "lessOrEqual" if closure.endswith("Closed") else "lessThan"),
    ]
    # Some writers give an infinite margin in place of none.
    ends = [(end, test) for end, test in ends if not abs(as_number(interval.get(end, "inf")) or 0) > 1e300]
    tests = tuple(Test(test, subject, (xml.value(interval, end, subject.type),)) for end, test in ends)
    return Compound("and", tests) if tests else TRUE


def read_input(field: Element, mining_field: Element) -> tuple[Input, Expression]:
    """A column, and its value after the treatments of the outermost model."""
    kind = xml.data_type(xml.checked(field, "Value", "Interval"), "double")
    levels = listed(field, kind) or ((0.0, 1.0) if kind == "boolean" else ())
    is_ordered = mining_field.get("optype", field.get("optype")) == "continuous" or field.find("Interval") is not None
    is_category = kind in ("string", "boolean") or (bool(levels) and not is_ordered)
    treatment = xml.option(mining_field, "invalidValueTreatment", INVALID_TREATMENTS, "returnInvalid")
    unreadable = INVALID if treatment == "asIs" else _in_place_of_invalid(mining_field, kind)
    marks = tuple(_texts(field, "missing"))
    column = Input(xml.text(field, "name"), kind, levels if is_category else None, marks, unreadable)
    value: Expression = Apply("cast", (column,), kind) if kind == "float" else column
    if missing := listed(field, kind, "missing"):
        value = Choice(((Test("isIn", value, missing), MISSING),), value, kind)
    return column, treated(validated(value, field, mining_field), mining_field)


def validated(value: Expression, field: Element, mining_field: Element) -> Expression:
    """The value after the treatment of those that the data dictionary does not allow."""
    if mining_field.get("invalidValueTreatment") == "asIs":
        return value
    instead = Constant(_in_place_of_invalid(mining_field, value.type), value.type)
    valid = [within(interval, value) for interval in field.iterfind("Interval")]
    valid += [Test("isIn", value, levels)] if (levels := listed(field, value.type)) else []
    cases: list[tuple[Expression, Expression]] = []
    cases += [(Test("isIn", value, invalid), instead)] if (invalid := listed(field, value.type, "invalid")) else []
    cases += [(Apply("not", (Compound("or", tuple(valid)),), "boolean"), instead)] if valid else []
    return Choice(tuple(cases), value, value.type) if cases else value


def _in_place_of_invalid(mining_field: Element, kind: Type) -> Any:
    match xml.option(mining_field, "invalidValueTreatment", INVALID_TREATMENTS, "returnInvalid"):
        case "asMissing":
            return None
        case "asValue":
            return xml.parsed(xml.text(mining_field, "invalidValueReplacement"), kind, mining_field)
    return INVALID


def treated(value: Expression, mining_field: Element) -> Expression:
    """The value after the treatments of outliers and of missing values."""
    kind = value.type
    outliers = xml.option(mining_field, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    if outliers != "asIs" and kind != "string":
        ends = [(xml.value(mining_field, end, kind), test) for end, test in _OUTLYING if end in mining_field.attrib]
        if not ends:
            raise xml.damaged(f"{xml.shown(mining_field)} treats outliers, but has no lowValue or highValue")
        is_clipped = outliers == "asExtremeValues"
        cases = tuple((Test(test, value, (end,)), Constant(end if is_clipped else None, kind)) for end, test in ends)
        value = Choice(cases, value, kind)
    if xml.option(mining_field, "missingValueTreatment", MISSING_TREATMENTS, "asIs") == "returnInvalid":
        return filled(value, INVALID)
    return filled(value, xml.value(mining_field, "missingValueReplacement", kind))


_OUTLYING = ("lowValue", "lessThan"), ("highValue", "greaterThan")

"""The elements of a PMML file and their attributes, read strictly: what is not known is refused by name."""

import re
from collections.abc import Collection
from hashlib import sha256
from math import isfinite
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from xlogic.errors import ModelError
from xlogic.pmml.expressions import Type, as_number

MOST_DEPTH = 150  # Trees are read and lowered by recursion, and a fully grown one is seldom half as deep.
SECOND_ROUTE = "export the model without it, or load the original model in place of its PMML"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# By the standard, none of these bears on a prediction.
DESCRIPTIVE = _words(
    """Extension Header MiningBuildTask ModelStats ModelExplanation ModelVerification Partition Taxonomy PCovMatrix
    Decisions"""
)
# The standard's attributes of the elements that are read. JPMML writes those of later versions with the prefix "x-".
ATTRIBUTES = _words(
    """algorithm algorithmName baselineMethod baselineScore baselineStrataVariable beta binValue booleanOperator
    castInteger closure coefficient column confidence contrastMatrixType count criterion cumulativeLink dataType
    defaultChild defaultConfidence defaultScore defaultValue df displayName displayValue distParameter distribution
    endTimeVariable exponent feature field fieldName function functionName highValue id importance initialScore
    intercept invalidValueReplacement invalidValueTreatment isCyclic isFinalResult isMultiValued isScorable label
    leftMargin linkFunction linkParameter lowValue mapMissingTo mathContext max mean method min missing
    missingPredictionTreatment missingThreshold missingValuePenalty missingValueReplacement missingValueStrategy
    missingValueTreatment modelDF modelName modelType multipleModelMethod n name nbCorrect noTrueChildStrategy norm
    normalizationMethod numberOfFields offsetValue offsetVariable operator optype orig outliers outputColumn
    parameterName partialScore predictorName priorProbability probability property rank rankBasis rankOrder
    reasonCode reasonCodeAlgorithm recordCount referencePoint rescaleConstant rescaleFactor rightMargin ruleFeature
    score segmentId splitCharacteristic startTimeVariable statusVariable subjectIDVariable targetCategory
    targetField targetFieldName targetReferenceCategory targetVariableName taxonomy threshold trialsValue
    trialsVariable type usageType useReasonCodes value variance version baseVersion weight nbCols nbRows kind
    diagDefault offDiagDefault"""
)
TYPES: dict[str, Type] = {name: name for name in ("string", "boolean", "integer", "float", "double")}


def normalise(root: Element) -> str:
    """Drop namespaces and descriptive elements, and check the rest. Returns a digest of what is left."""
    digest, waiting = sha256(), [(root, 0, False)]
    while waiting:
        element, depth, in_table = waiting.pop()
        element.tag = tag = element.tag.rpartition("}")[2]
        if depth > MOST_DEPTH:
            raise ModelError(f"its elements are nested over {MOST_DEPTH} deep, which is the limit; fit shallower trees")
        if tag in ("TableLocator", "include") and not in_table:
            raise ModelError(f"<{tag}> refers to something outside the file, which is never opened; put that inline")
        if not ATTRIBUTES.issuperset(element.attrib):
            element.attrib = {name.removeprefix("x-"): text for name, text in element.items() if name[0] != "{"}
        if tag != "row":
            element[:] = [child for child in element if child.tag.rpartition("}")[2] not in DESCRIPTIVE]
        digest.update(repr((tag, sorted(element.items()), (element.text or "").strip(), len(element))).encode())
        waiting += [(child, depth + 1, tag == "row") for child in element]
    return digest.hexdigest()


def checked(element: Element, *allowed: str) -> Element:
    """The element, if its attributes are the standard's and its children are among those allowed."""
    for child in element:
        if child.tag not in allowed:
            raise unsupported(f"the element <{child.tag[:80]}> in {shown(element)}")
    if not ATTRIBUTES.issuperset(element.attrib):
        raise unsupported(f"the attribute {min(set(element.attrib) - ATTRIBUTES)[:80]} of {shown(element)}")
    return element


def children(element: Element | None, tag: str, *inner: str) -> list[Element]:
    """The children of a list, which all have one tag and hold only `inner` elements. An absent list has none."""
    return [] if element is None else [checked(child, *inner) for child in checked(element, tag)]


def optional(element: Element, *tags: str) -> Element | None:
    found = [child for child in element if child.tag in tags]
    if len(found) > 1:
        raise damaged(f"{shown(element)} has both <{found[0].tag}> and <{found[1].tag}>, where one is allowed")
    return found[0] if found else None


def only(element: Element, *tags: str) -> Element:
    if (found := optional(element, *tags)) is None:
        raise damaged(f"{shown(element)} has no <{'> or <'.join(tags[:2])}>")
    return found


def text(element: Element, name: str) -> str:
    if (found := element.get(name)) is None:
        raise damaged(f"{shown(element)} lacks the attribute {name}")
    return found


def number(element: Element, name: str, default: float | None = None) -> float:
    if default is not None and name not in element.attrib:
        return default
    return parsed(text(element, name), "double", element)


def value(element: Element, name: str, kind: Type) -> Any:
    """An attribute in a field's type, or None if it is absent."""
    return None if (given := element.get(name)) is None else parsed(given, kind, element)


def option(element: Element, name: str, allowed: Collection[str], default: str | None = None) -> str:
    if (given := text(element, name) if default is None else element.get(name, default)) not in allowed:
        raise unsupported(f"{name}={given[:80]!r} in {shown(element)}")
    return given


def data_type(element: Element, default: Type) -> Type:
    return TYPES[option(element, "dataType", TYPES, default)]


def parsed(given: str, kind: Type, element: Element) -> Any:
    """A constant that meets a field of type float is itself a float32."""
    if kind == "string":
        return given
    found = as_number(given)
    if found is None or not isfinite(found) or abs(found) > (3.4e38 if kind == "float" else 1e300):
        raise damaged(f"{given[:80]!r} in {shown(element)} is not a finite number")
    return float(np.float32(found)) if kind == "float" else found


def array(element: Element, kind: Type) -> tuple[Any, ...]:
    """Entries are parted by blanks. One in double quotes may hold blanks, and quotes after a backslash."""
    found = re.findall(r'"((?:\\"|[^"])*+)"|(\S+)', checked(element).text or "")
    if number(element, "n", len(found)) != len(found):
        raise damaged(f"an <Array> has {len(found)} entries, but says that it has {element.get('n')}")
    return tuple(parsed(bare or quoted.replace('\\"', '"'), kind, element) for quoted, bare in found)


def shown(element: Element) -> str:
    name = next(
        (f' {key}="{element.attrib[key][:80]}"' for key in ("name", "field", "id") if key in element.attrib), ""
    )
    return f"<{element.tag[:80]}{name}>"


def damaged(fault: str) -> ModelError:
    return ModelError(f"it is not valid PMML: {fault}; export it again")


def unsupported(what: str, advice: str = SECOND_ROUTE) -> ModelError:
    return ModelError(f"{what} is not supported; {advice}")

"""A PMML document as expressions: what all its models have, and the ensembles and chains that join them."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from xlogic.errors import ModelError, suggestion
from xlogic.markup import parse_xml
from xlogic.pmml import elements as xml
from xlogic.pmml.expressions import (
    MISSING,
    TRUE,
    Addend,
    Apply,
    Choice,
    Constant,
    Expression,
    Input,
    Outcome,
    Test,
    Total,
    Type,
    Winner,
    filled,
)
from xlogic.pmml.fields import INVALID_TREATMENTS, listed, read_input, treated, validated
from xlogic.pmml.regression import read_general_regression, read_naive_bayes, read_regression, read_scorecard
from xlogic.pmml.scope import EXPRESSIONS, PREDICATES, Scope, Shared, cast, common_type
from xlogic.pmml.task import Task
from xlogic.pmml.trees import read_rule_set, read_tree

_log = logging.getLogger("xlogic")
MOST_BYTES, MOST_TAGS = 200_000_000, 4_000_000  # Reading takes about 700 bytes a tag, so 3 GB at most.
MOST_CLASSES = 1_000

# For each kind of model, its reader and the elements that are its own.
MODELS: dict[str, tuple[Callable[[Element, Scope, Task], Outcome], tuple[str, ...]]] = {
    "TreeModel": (read_tree, ("Node",)),
    "RuleSetModel": (read_rule_set, ("RuleSet",)),
    "RegressionModel": (read_regression, ("RegressionTable",)),
    "GeneralRegressionModel": (
        read_general_regression,
        ("ParameterList", "FactorList", "CovariateList", "PPMatrix", "ParamMatrix"),
    ),
    "Scorecard": (read_scorecard, ("Characteristics",)),
    "NaiveBayesModel": (read_naive_bayes, ("BayesInputs", "BayesOutput")),
}
KINDS = (*MODELS, "MiningModel")
COMMON = ("MiningSchema", "Output", "Targets", "LocalTransformations")
USAGES = ("active", "predicted", "target", "supplementary", "group", "order", "frequencyWeight", "analysisWeight")
VOTES = ("majorityVote", "weightedMajorityVote")
SUMS = ("sum", "weightedSum", "average", "weightedAverage")


class Document(NamedTuple):
    """All that a PMML file says about one prediction."""

    inputs: dict[Input, Expression]  # Each column, and its value after the treatments of the mining schema.
    outcome: Outcome
    tested: dict[Expression, set[float]]  # The numbers that predicates compare each value with.
    size: int  # The number of its tags.
    digest: str  # It ignores the header, extensions and layout.


class Segment(NamedTuple):
    """A model within an ensemble or a chain."""

    condition: Expression
    weight: float
    outcome: Outcome


def read_document(content: bytes, name: str | None = None) -> Document:
    """`name` is that of one of several models, or of a numeric output field that is to stand for the prediction."""
    size = content.count(b"<") if len(content) <= MOST_BYTES else 0
    if len(content) > MOST_BYTES or size > MOST_TAGS:
        raise ModelError(
            f"it is over the limit for PMML of {MOST_BYTES:,} bytes and {MOST_TAGS:,} tags; export fewer or smaller "
            "trees, or load the original model"
        )
    root = parse_xml(content)
    digest = xml.normalise(root)
    try:
        reader = Reader(root)
        outcome = reader.chosen(name)
    except RecursionError:
        raise ModelError("its derived fields or models are nested too deeply; export a simpler model") from None
    if not reader.inputs:
        raise xml.damaged("its model has no active field")
    return Document(reader.inputs, outcome, reader.shared.tested, size, digest + (name or ""))


class Reader:
    """The dictionaries of a document, and the inputs of the model that is being read."""

    def __init__(self, root: Element) -> None:
        self.root, self.inputs = root, dict[Input, Expression]()
        if not (version := re.match(r"([34])\.(\d)", root.get("version", ""))):
            raise xml.unsupported(f"PMML version {root.get('version', '')[:20]!r}", "export it as PMML 3.0 to 4.4")
        self.version = int(version[1]), int(version[2])
        fields = list(xml.checked(xml.only(root, "DataDictionary"), "DataField"))
        self.fields = {xml.text(field, "name"): field for field in fields}
        if len(self.fields) < len(fields):
            raise xml.damaged("two fields of the <DataDictionary> have the same name")
        found = xml.optional(root, "TransformationDictionary")
        self.dictionary = Element("none") if found is None else xml.checked(found, "DefineFunction", "DerivedField")
        functions = {xml.text(one, "name"): one for one in self.dictionary.iterfind("DefineFunction")}
        ordinals = {name: listed(one, "string") for name, one in self.fields.items() if one.get("optype") == "ordinal"}
        self.shared = Shared(functions, ordinals)

    def chosen(self, name: str | None) -> Outcome:
        """By the standard, the default is the first model that is meant for scoring."""
        models = [one for one in self.root if one.tag not in ("DataDictionary", "TransformationDictionary")]
        if not (models := [one for one in models if one.get("isScorable") not in ("false", "0")]):
            raise ModelError("it has no model that is meant for scoring; export one with isScorable true")
        named = {one.get("modelName"): one for one in reversed(models) if "modelName" in one.attrib}
        if name is None and len(models) > 1:
            _log.warning("the file has %d models, of which the first is read; name another as FILE#NAME", len(models))
        if (model := named.get(name, models[0])).tag not in KINDS:
            raise xml.unsupported(f"the model <{model.tag[:80]}>", f"export one of {', '.join(KINDS)}")
        outcome, outputs = self.model(model, None, Task(self.version))
        if name is None or name in named:
            for one in _final_transformations(model):
                _log.warning("the output %r is not explained, only the prediction that it comes from", one)
            return outcome
        if name not in outputs:
            raise ModelError(f"it has no model or output {name!r}; {suggestion(name, [*named, *outputs])}")
        if (value := outputs[name]()).type in ("string", "boolean"):
            raise xml.unsupported(f"the output {name!r}, which is no number,", "give its rule as threshold or bands")
        return Outcome(value)

    def model(
        self, element: Element, outer: Scope | None, inherited: Task
    ) -> tuple[Outcome, dict[str, Callable[[], Expression]]]:
        """A model's outcome, and a way to read each of its output fields."""
        read, own = MODELS.get(element.tag, (None, ("Segmentation",)))
        if xml.checked(element, *COMMON, *own).get("isScorable") in ("false", "0"):
            raise xml.unsupported(f"a segment's <{element.tag}> that is not meant for scoring")
        schema = xml.children(xml.only(element, "MiningSchema"), "MiningField")
        usages = [xml.option(one, "usageType", USAGES, "active") for one in schema]
        scope = self._scope([one for one, usage in zip(schema, usages, strict=True) if usage == "active"], outer)
        if (local := xml.optional(element, "LocalTransformations")) is not None:
            scope.derive(list(xml.checked(local, "DerivedField")))
        targets = [one for one, usage in zip(schema, usages, strict=True) if usage in ("predicted", "target")]
        task = self._task(element, [xml.text(one, "name") for one in targets], inherited)
        results, segments = Scope(self.shared, scope), dict[str | None, Outcome]()
        outcome = read(element, scope, task) if read else self._segmentation(element, results, task, segments)
        outcome = _targeted(outcome, xml.optional(element, "Targets"), task)
        if (output := xml.optional(element, "Output")) is not None:
            for field in xml.checked(output, "OutputField"):
                results.define(xml.text(field, "name"), partial(_output, field, results, segments | {None: outcome}))
        return outcome, {name: partial(results.__getitem__, name) for name in [*results.known, *results.unread]}

    def _scope(self, active: list[Element], outer: Scope | None) -> Scope:
        """An inner model takes the values that the outer one accepted, unless it has a replacement for invalid ones."""
        scope = Scope(self.shared, outer)
        derived = self.dictionary.findall("DerivedField") if outer is None else []
        for one in active:
            if (name := xml.text(one, "name")) in scope.known:
                raise xml.damaged(f"a <MiningSchema> lists {name[:80]!r} twice")
            if outer is not None:
                treatment = xml.option(one, "invalidValueTreatment", INVALID_TREATMENTS, "asIs")
                replaces = name in self.fields and treatment in ("asMissing", "asValue")
                value = validated(outer[name], self.fields[name], one) if replaces else outer[name]
                scope.known[name] = treated(value, one)
            elif name in self.fields:
                column, scope.known[name] = read_input(self.fields[name], one)
                self.inputs[column] = scope.known[name]
            else:
                raise xml.damaged(f"the active field {name[:80]!r} is not in the <DataDictionary>")
        scope.derive(derived)
        return scope

    def _task(self, element: Element, targets: list[str], inherited: Task) -> Task:
        function = xml.option(element, "functionName", ("classification", "regression"))
        precision: Type = (
            "float" if xml.option(element, "mathContext", ("float", "double"), "double") == "float" else "double"
        )
        target = targets[-1] if targets else inherited.target
        if len(targets) > 1 and element.find("Segmentation[@multipleModelMethod='modelChain']") is None:
            raise xml.unsupported(f"a model with several targets, {targets[:5]},", "export one model for each")
        if function == "regression":
            return Task(self.version, target, (), precision, precision)
        if inherited.classes and target == inherited.target:
            return replace(inherited, precision=precision)
        field = self.fields.get(target or "", Element("DataField"))
        kind = xml.data_type(field, "string")
        classes = listed(field, kind) or tuple(sorted({xml.parsed(one, kind, field) for one in _classes_in(element)}))
        if not 0 < len(classes) <= MOST_CLASSES:
            raise ModelError(f"its classifier has {len(classes):,} classes; it must have from 1 to {MOST_CLASSES:,}")
        return Task(self.version, target, classes, kind, precision, field.get("optype") == "ordinal")

    def _segmentation(self, model: Element, scope: Scope, task: Task, named: dict[str | None, Outcome]) -> Outcome:
        """In a chain, each segment's outputs join `scope`. `named` gains the outcome of each segment that has an id."""
        whole = xml.only(model, "Segmentation")
        methods = ("selectFirst", "modelChain", *((*VOTES, *SUMS[2:]) if task.classes else SUMS))
        whole.set("multipleModelMethod", xml.text(whole, "multipleModelMethod").removeprefix("x-"))
        method, segments = xml.option(whole, "multipleModelMethod", methods), []
        if not (parts := xml.children(whole, "Segment", *PREDICATES, *KINDS)):
            raise xml.damaged("a <Segmentation> has no <Segment>")
        for part in parts:
            condition = scope.predicate_of(part)
            outcome, outputs = self.model(xml.only(part, *KINDS), scope, task)
            segments.append(Segment(condition, xml.number(part, "weight", 1.0), outcome))
            if "id" in part.attrib:
                named[part.get("id")] = _first([segments[-1]], skips=False)
            for name, read in outputs.items() if method == "modelChain" else ():
                scope.define(name, partial(_where, condition, read))
        ways = ("continue", "returnMissing", "skipSegment")
        treatment = xml.option(whole, "missingPredictionTreatment", ways, "continue")
        if method in ("selectFirst", "modelChain"):
            outcome = _first(segments if method == "selectFirst" else segments[::-1], treatment == "skipSegment")
            if method == "modelChain" and treatment == "returnMissing":
                gaps = (_where(one.condition, partial(Test, "isMissing", one.outcome.value)) for one in segments[:-1])
                cases = tuple((gap, MISSING) for gap in gaps)
                outcome = outcome._replace(value=Choice(cases, outcome.value, outcome.value.type))
            return outcome
        for one in segments:
            if one.outcome.classes and not set(one.outcome.classes) <= set(task.classes):
                raise xml.damaged(f"a segment of {method} has other classes than the whole")
            if bool(one.outcome.classes) != bool(task.classes) or (one.weight < 0 and method not in SUMS[:2]):
                raise xml.damaged(f"a segment of {method} is a regression among classifiers, or has a weight below 0")
        return _combined(segments, method, treatment, xml.number(whole, "missingThreshold", 1.0), task)


def _classes_in(model: Element) -> Iterator[str]:
    """The classes that a model names, for a target field that lists none."""
    for inner in (one for one in model.iter() if one.tag in MODELS and one.get("functionName") == "classification"):
        for one in inner.iter():
            names = ("score", "defaultScore", "targetCategory", "targetReferenceCategory")
            yield from (one.attrib[name] for name in names if name in one.attrib)
            if one.tag in ("ScoreDistribution", "TargetValueCount", "TargetValue") and "value" in one.attrib:
                yield one.attrib["value"]


def _final_transformations(model: Element) -> Iterator[str]:
    for field in model.iterfind("Output/OutputField"):
        if field.get("feature") in ("transformedValue", "decision") and field.get("isFinalResult") != "false":
            yield field.get("name", "")
    for last in model.findall("Segmentation[@multipleModelMethod='modelChain']/Segment")[-1:]:
        yield from _final_transformations(xml.only(last, *KINDS))


def _where(condition: Expression, read: Callable[[], Expression]) -> Expression:
    value = read()
    return value if condition is TRUE else Choice(((condition, value),), MISSING, value.type)


def _first(segments: list[Segment], skips: bool) -> Outcome:
    """The outcome of the first segment whose condition is true and which, with `skips`, has a prediction."""
    if skips:
        segments = [
            one._replace(condition=_where(one.condition, partial(Test, "isNotMissing", one.outcome.value)))
            for one in segments
        ]
    last = next((place for place, one in enumerate(segments) if one.condition is TRUE), len(segments))
    if last == 0:
        return segments[0].outcome
    conditions, _, outcomes = zip(*segments[: last + 1], strict=True)
    if len({one.classes for one in outcomes}) > 1:
        raise xml.unsupported("a choice among segments that differ in their classes")

    def chosen(values: list[Expression]) -> Expression:
        return Choice(tuple(zip(conditions, values, strict=True)), MISSING, common_type(values, "a <Segmentation>"))

    labels = outcomes[0].classes if all(one.probabilities for one in outcomes) else ()
    probabilities = {label: chosen([one.probabilities[label] for one in outcomes]) for label in labels}
    return Outcome(chosen([one.value for one in outcomes]), outcomes[0].classes, probabilities)


def _combined(segments: list[Segment], method: str, treatment: str, threshold: float, task: Task) -> Outcome:
    abstains = method in VOTES and treatment == "continue"
    tolerance = threshold if abstains or treatment == "skipSegment" else None

    def total(part: Callable[[Outcome], Expression]) -> Total:
        addends = (
            Addend(one.weight if "weighted" in method else 1.0, part(one.outcome), one.condition) for one in segments
        )
        return Total(0.0, tuple(addends), task.precision, tolerance=tolerance)

    def support(label: Any, outcome: Outcome) -> Expression:
        if method in VOTES:
            return Test("isIn", outcome.value, (label,))
        if not outcome.probabilities:
            raise xml.unsupported(f"{method} of a rule set, which has no probabilities,", "combine by majorityVote")
        return outcome.probabilities.get(label, Constant(0.0))

    if not task.classes:
        return Outcome(replace(total(lambda outcome: outcome.value), is_mean=method in SUMS[2:]))
    ranks = {label: total(partial(support, label)) for label in task.classes}
    probabilities = {label: replace(rank, is_mean=True) for label, rank in ranks.items()}
    if abstains:  # There is no prediction if most of the votes are missing ones.
        ranks[None] = total(lambda outcome: Test("isMissing", outcome.value))
    return Outcome(Winner(tuple(ranks), tuple(ranks.values()), task.type), task.classes, probabilities)


def _targeted(outcome: Outcome, targets: Element | None, task: Task) -> Outcome:
    """A score is clipped, rescaled and rounded, in that order. A default stands where there is no prediction."""
    found = xml.children(targets, "Target", "TargetValue")
    if not (own := [one for one in found if len(found) == 1 or one.get("field") in (None, task.target)]):
        return outcome
    target, value, entries = own[0], outcome.value, xml.children(own[0], "TargetValue")
    if outcome.classes:
        stated = [one for one in entries if "priorProbability" in one.attrib]
        priors = {task.label(one, "value"): xml.number(one, "priorProbability") for one in stated}
        likeliest = max(outcome.classes, key=lambda label: priors.get(label, 0.0)) if priors else None
        chances = {label: filled(one, priors.get(label)) for label, one in outcome.probabilities.items()}
        return Outcome(filled(value, likeliest), outcome.classes, chances)
    for name, function in ("min", "max"), ("max", "min"), ("rescaleFactor", "*"), ("rescaleConstant", "+"):
        if name in target.attrib:
            value = Apply(function, (value, Constant(xml.value(target, name, task.precision))), task.precision)
    if "castInteger" in target.attrib:
        rounding = xml.option(target, "castInteger", ("round", "ceiling", "floor"))
        value = Apply("ceil" if rounding == "ceiling" else rounding, (value,), "integer")
    return Outcome(filled(value, xml.value(entries[0], "defaultValue", "double")) if entries else value)


def _output(field: Element, scope: Scope, outcomes: dict[str | None, Outcome]) -> Expression:
    features = ("predictedValue", "probability", "transformedValue", "decision")
    feature = xml.option(xml.checked(field, *EXPRESSIONS, "Value"), "feature", features, features[0])
    if feature in features[2:]:
        return scope.derived(field)
    if (outcome := outcomes.get(field.get("segmentId"))) is None:
        raise xml.damaged(f"{xml.shown(field)} names a segment that does not exist")
    if xml.number(field, "rank", 1.0) != 1:
        raise xml.unsupported(f"the rank of {xml.shown(field)}")
    value = outcome.value
    if feature == "probability" and not outcome.probabilities:
        raise xml.unsupported(f"{xml.shown(field)}, the probability of a model that has none,")
    if feature == "probability" and "value" in field.attrib:
        value = outcome.probabilities.get(xml.value(field, "value", value.type), MISSING)
        if value is MISSING:
            raise xml.damaged(f"{xml.shown(field)} names a class that its model does not have")
    elif feature == "probability":
        cases = tuple((Test("isIn", value, (label,)), one) for label, one in outcome.probabilities.items())
        value = Choice(cases, MISSING, "double")
    return cast(value, xml.data_type(field, value.type))

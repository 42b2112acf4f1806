"""The models that add up terms: regression, general regression, scorecards and naive Bayes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from math import log, pi
from typing import Any
from xml.etree.ElementTree import Element

from xlogic.pmml import elements as xml
from xlogic.pmml.expressions import (
    LINKS,
    MISSING,
    Addend,
    Apply,
    Choice,
    Constant,
    Expression,
    Lookup,
    Outcome,
    Test,
    Total,
    Winner,
    filled,
)
from xlogic.pmml.scope import PREDICATES, Scope
from xlogic.pmml.task import Task

# For each link, the score at which it gives a probability of one half.
EVEN_ODDS = {"none": 0.5, "logit": 0.0, "probit": 0.0, "cauchit": 0.0, "cloglog": log(log(2)), "loglog": -log(log(2))}
IMPOSSIBLE = -1e6  # It stands for the logarithm of 0. A density falls that far only 1,400 deviations from its mean.


def read_regression(element: Element, scope: Scope, task: Task) -> Outcome:
    tables = element.findall("RegressionTable")
    method = xml.option(element, "normalizationMethod", ("none", "softmax", "simplemax", *LINKS), "none")
    scores = [_table(table, scope, task) for table in tables]
    if not task.classes:
        if len(tables) != 1 or method == "simplemax":
            raise xml.damaged("a regression needs one <RegressionTable>, and no simplemax")
        return Outcome(_linked("logit" if method == "softmax" else method, scores[0], task))
    by_class = {task.label(table, "targetCategory"): score for table, score in zip(tables, scores, strict=True)}
    if len(by_class) < max(len(tables), 2):
        raise xml.damaged("a classifier needs one <RegressionTable> for each of two or more classes")
    if method == "softmax":
        return softmax(by_class, task)
    if method == "simplemax":
        return _simplemax(by_class, task)
    if task.is_ordinal and len(tables) > 2:
        raise xml.unsupported("an ordinal regression", "fit a multinomial model, or export its score and give bands")
    # From PMML 4.3 on, the last class has the probability that the others leave. Before, each table spoke for itself.
    is_blank = not len(tables[-1]) and not xml.number(tables[-1], "intercept")
    if len(tables) == 2 and method in EVEN_ODDS and (task.version >= (4, 3) or (is_blank and method != "none")):
        first, second = by_class
        return _binary(first, second, scores[0], method, task)
    if method == "none" and task.version >= (4, 3):
        by_class[list(by_class)[-1]] = Total(1.0, tuple(Addend(-1.0, score) for score in scores[:-1]), task.precision)
    return _ranked(by_class, {label: _linked(method, score, task) for label, score in by_class.items()}, task)


def _table(table: Element, scope: Scope, task: Task) -> Expression:
    addends = []
    for term in xml.checked(table, "NumericPredictor", "CategoricalPredictor", "PredictorTerm"):
        if term.tag == "PredictorTerm":
            value = _product([scope.expression(one) for one in xml.children(term, "FieldRef")])
        elif term.tag == "NumericPredictor":
            value = _power(scope.number(_field_name(term)), xml.number(term, "exponent", 1.0))
        else:
            value = filled(_is_level(scope[_field_name(term)], term), 0.0)
        addends.append(Addend(xml.number(term, "coefficient"), value))
    return _total(xml.number(table, "intercept"), addends, task)


def _field_name(term: Element) -> str:
    return xml.checked(term).get("field") or xml.text(term, "name")


def _is_level(subject: Expression, element: Element) -> Expression:
    return Test("isIn", subject, (xml.parsed(xml.text(element, "value"), subject.type, element),))


def _power(value: Expression, exponent: float) -> Expression:
    return value if exponent == 1 else Apply("pow", (value, Constant(exponent)))


def _product(factors: Sequence[Expression]) -> Expression:
    if not factors or any(factor.type == "string" for factor in factors):
        raise xml.damaged("a product of predictors is empty, or holds text")
    return reduce(lambda one, other: Apply("*", (one, other)), factors)


def _total(start: float, addends: Sequence[Addend], task: Task) -> Expression:
    if not start and len(addends) == 1 and addends[0].weight == 1:
        return addends[0].value
    return Total(start, tuple(addends), task.precision) if addends else Constant(start)


def _linked(link: str, score: Expression, task: Task) -> Expression:
    return score if link == "none" else Apply(link, (score,), task.precision)


def _ranked(ranks: Mapping[Any, Expression], probabilities: Mapping[Any, Expression], task: Task) -> Outcome:
    """Ranks are compared before any rising function that they all go through, whose rounding would make ties."""
    classes = tuple(label for label in task.classes if label in ranks)
    inner = [ranks[label] for label in classes]
    while len(applied := [one for one in inner if isinstance(one, Apply)]) == len(inner):
        is_alike = len({one.function for one in applied}) == 1 and all(a.arguments[0].type != "string" for a in applied)
        if not is_alike or applied[0].function not in (*LINKS, "cast"):
            break
        inner = [one.arguments[0] for one in applied]
    return Outcome(Winner(classes, tuple(inner), task.type), classes, probabilities)


def _binary(first: Any, second: Any, score: Expression, link: str, task: Task) -> Outcome:
    chance = _linked(link, score, task)
    if link == "none":
        chance = Apply("min", (Apply("max", (chance, Constant(0.0))), Constant(1.0)))
    probabilities = {first: chance, second: Apply("-", (Constant(1.0), chance), task.precision)}
    return _ranked({first: score, second: Constant(EVEN_ODDS[link])}, probabilities, task)


def softmax(scores: Mapping[Any, Expression], task: Task) -> Outcome:
    def probability(label: Any) -> Expression:
        if len(scores) != 2:
            return Apply("softmax", (scores[label], *scores.values()), task.precision)
        other = next(score for rival, score in scores.items() if rival != label)
        return Apply("logit", (Apply("-", (scores[label], other), task.precision),), task.precision)

    return _ranked(scores, {label: probability(label) for label in scores}, task)


def _simplemax(scores: Mapping[Any, Expression], task: Task) -> Outcome:
    whole = Total(0.0, tuple(Addend(1.0, score) for score in scores.values()), task.precision)
    return _ranked(scores, {label: Apply("/", (one, whole), task.precision) for label, one in scores.items()}, task)


def read_general_regression(element: Element, scope: Scope, task: Task) -> Outcome:
    kinds = ("regression", "generalLinear", "generalizedLinear", "multinomialLogistic")
    kind, link = xml.option(element, "modelType", kinds), "none"
    if kind == "generalizedLinear":
        link = xml.option(
            element, "linkFunction", ("identity", "log", "logit", "probit", "cloglog", "loglog", "cauchit")
        )
        link = {"identity": "none", "log": "exp"}.get(link, link)
    for name in {"trialsVariable", "trialsValue"} & set(element.attrib):
        raise xml.unsupported(f"the attribute {name} of <GeneralRegressionModel>")
    parameters = _parameters(element, scope)
    addends: dict[Any, list[Addend]] = defaultdict(list)
    for cell in xml.children(xml.only(element, "ParamMatrix"), "PCell"):
        if (name := xml.text(cell, "parameterName")) not in parameters:
            raise xml.damaged(f"a <PCell> names the unknown parameter {name[:80]!r}")
        label = task.label(cell, "targetCategory") if task.classes and "targetCategory" in cell.attrib else None
        addends[label].append(Addend(xml.number(cell, "beta"), parameters[name]))
    shared = addends.pop(None, [])
    if "offsetVariable" in element.attrib:
        shared.append(Addend(1.0, scope.number(xml.text(element, "offsetVariable"))))
    offset = 0.0 if "offsetVariable" in element.attrib else xml.number(element, "offsetValue", 0.0)
    if not task.classes:
        return Outcome(_linked(link, _total(offset, shared, task), task))
    # The reference class is the one that is named as such, or else the last that has no coefficients.
    unscored = [label for label in task.classes if not any(one.weight for one in addends.get(label, ()))]
    is_named = "targetReferenceCategory" in element.attrib
    reference = task.label(element, "targetReferenceCategory") if is_named else (unscored or task.classes)[-1]
    if any(one.weight for one in addends.get(reference, ())):
        raise xml.damaged(f"the reference class {reference!r} has coefficients")
    others = [label for label in task.classes if label != reference]
    scores = {label: _total(offset, addends.get(label, []) + shared, task) for label in others}
    if kind == "multinomialLogistic":
        return softmax(scores | {reference: Constant(0.0)}, task)
    if len(others) != 1 or link not in EVEN_ODDS:
        raise xml.unsupported(f"a {kind} classifier with {len(task.classes)} classes and the link {link!r}")
    return _binary(others[0], reference, scores[others[0]], link, task)


def _parameters(element: Element, scope: Scope) -> dict[str, Expression]:
    """What each parameter's coefficient multiplies. That is 1 for the intercept, which has no cell."""
    factors, covariates = (
        {
            xml.text(one, "name"): one
            for one in xml.children(xml.optional(element, tag), "Predictor", "Categories", "Matrix")
        }
        for tag in ("FactorList", "CovariateList")
    )
    parts: dict[str, list[Expression]] = {
        xml.text(one, "name"): [] for one in xml.children(xml.only(element, "ParameterList"), "Parameter")
    }
    for cell in xml.children(xml.only(element, "PPMatrix"), "PPCell"):
        name, parameter = xml.text(cell, "predictorName"), xml.text(cell, "parameterName")
        if parameter not in parts or (name in factors) == (name in covariates):
            raise xml.damaged(f"a <PPCell> names {parameter[:80]!r} and {name[:80]!r}, which are not both listed")
        if "targetCategory" in cell.attrib:
            raise xml.unsupported("the attribute targetCategory of <PPCell>")
        if name in covariates:
            parts[parameter].append(_power(scope.number(name), xml.number(cell, "value", 1.0)))
        elif factors[name].find("Matrix") is None:
            parts[parameter].append(_is_level(scope[name], cell))
        else:
            raise xml.unsupported(f"the contrast <Matrix> of {name[:80]!r}", "fit with indicator contrasts")
    return {name: _product(some) if some else Constant(1.0) for name, some in parts.items()}


def read_scorecard(element: Element, scope: Scope, task: Task) -> Outcome:
    if task.classes:
        raise xml.damaged('a <Scorecard> must have functionName="regression"')

    def points(attribute: Element) -> Expression:
        if (formula := xml.optional(attribute, "ComplexPartialScore")) is None:
            return Constant(xml.number(attribute, "partialScore"))
        if (value := scope.derived(formula)).type == "string":
            raise xml.damaged("a <ComplexPartialScore> is text")
        return value

    addends = []
    for characteristic in xml.children(xml.only(element, "Characteristics"), "Characteristic", "Attribute"):
        attributes = xml.children(characteristic, "Attribute", *PREDICATES, "ComplexPartialScore")
        cases = tuple((scope.predicate_of(attribute), points(attribute)) for attribute in attributes)
        addends.append(Addend(1.0, Choice(cases, MISSING, "double")))
    return Outcome(Total(xml.number(element, "initialScore", 0.0), tuple(addends), task.precision))


def read_naive_bayes(element: Element, scope: Scope, task: Task) -> Outcome:
    """A class's rank is the logarithm of its joint probability. A field that is missing is left out."""
    floor, priors = xml.number(element, "threshold"), _counts(xml.only(element, "BayesOutput"), task)
    addends: dict[Any, list[Addend]] = {label: [] for label in priors}
    inputs = xml.children(
        xml.only(element, "BayesInputs"), "BayesInput", "DerivedField", "PairCounts", "TargetValueStats"
    )
    for one in inputs:
        name, derived = xml.text(one, "fieldName"), xml.optional(one, "DerivedField")
        if (statistics := xml.optional(one, "TargetValueStats")) is not None:
            terms = _densities(statistics, scope.number(name), floor, task)
        else:
            terms = _frequencies(one, scope[name] if derived is None else scope.derived(derived), floor, priors, task)
        if set(terms) != set(priors):
            raise xml.damaged(f"the <BayesInput> {name[:80]!r} does not cover the classes of the <BayesOutput>")
        for label, term in terms.items():
            addends[label].append(Addend(1.0, filled(term, 0.0)))
    if len(priors) < 2:
        raise xml.damaged("the <BayesOutput> has fewer than two classes")
    return softmax({label: Total(_log(priors[label]), tuple(addends[label])) for label in priors}, task)


def _log(amount: float) -> float:
    return log(amount) if amount > 0 else IMPOSSIBLE


def _counts(parent: Element, task: Task) -> dict[Any, float]:
    counts = xml.children(xml.only(xml.checked(parent, "TargetValueCounts"), "TargetValueCounts"), "TargetValueCount")
    return {task.label(one, "value"): xml.number(one, "count") for one in counts}


def _frequencies(
    element: Element, subject: Expression, floor: float, priors: Mapping[Any, float], task: Task
) -> dict[Any, Expression]:
    pairs = {
        xml.parsed(xml.text(one, "value"), subject.type, one): _counts(one, task)
        for one in element.iterfind("PairCounts")
    }
    terms: dict[Any, Expression] = {}
    for label in priors:
        counts = {level: max(some.get(label, 0.0), 0.0) for level, some in pairs.items()}
        whole = sum(counts.values())
        table = {(level,): _log(count / whole if count else floor) for level, count in counts.items()}
        terms[label] = Lookup((subject,), table, _log(floor), "double")
    return terms


def _densities(statistics: Element, subject: Expression, floor: float, task: Task) -> dict[Any, Expression]:
    terms: dict[Any, Expression] = {}
    for one in xml.children(statistics, "TargetValueStat", "GaussianDistribution"):
        normal = xml.checked(xml.only(one, "GaussianDistribution"))
        if (variance := xml.number(normal, "variance")) <= 0:
            raise xml.unsupported("a <GaussianDistribution> whose variance is not above 0", "leave that field out")
        square = _power(Apply("-", (subject, Constant(xml.number(normal, "mean")))), 2.0)
        density = Apply("-", (Constant(-log(2 * pi * variance) / 2), Apply("/", (square, Constant(2 * variance)))))
        terms[task.label(one, "value")] = Apply("max", (density, Constant(log(floor)))) if floor > 0 else density
    return terms

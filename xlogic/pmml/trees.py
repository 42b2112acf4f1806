"""The models that follow predicates: trees and rule sets."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from xlogic.pmml import elements as xml
from xlogic.pmml.expressions import (
    Addend,
    Choice,
    Compound,
    Constant,
    Expression,
    Node,
    Outcome,
    Probability,
    Total,
    Tree,
    Winner,
)
from xlogic.pmml.scope import PREDICATES, Scope
from xlogic.pmml.task import Task

BLENDING = ("weightedConfidence", "aggregateNodes")
STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", *BLENDING)


def read_tree(element: Element, scope: Scope, task: Task) -> Outcome:
    strategy = xml.option(element, "missingValueStrategy", STRATEGIES, "none")
    if strategy in BLENDING and not task.classes:
        raise xml.unsupported(f"missingValueStrategy={strategy!r} in a regression tree, where it has no meaning,")
    ending = ("returnNullPrediction", "returnLastPrediction")
    keeps_last = xml.option(element, "noTrueChildStrategy", ending, ending[0]) == ending[1]

    def read(node: Element, parent: Element) -> Node:
        below = xml.checked(node, *PREDICATES, "Node", "ScoreDistribution").findall("Node")
        default = None
        if strategy == "defaultChild" and below and "defaultChild" in node.attrib:
            names = [child.get("id") for child in below]
            if node.get("defaultChild") not in names:
                raise xml.damaged(f"the defaultChild of {xml.shown(node)} is none of its children")
            default = names.index(node.get("defaultChild"))
        score = task.label(node, "score") if "score" in node.attrib else None
        probabilities = _probabilities(node, score, task) if task.classes else None
        if score is None and probabilities:
            score = task.classes[probabilities.index(max(probabilities))]
        evidence, share = _evidence(node, parent, strategy, probabilities, task) if strategy in BLENDING else ((), 1.0)
        children = tuple([read(child, node) for child in below])
        return Node(scope.predicate_of(node), score, probabilities, evidence, share, children, default)

    root = xml.only(element, "Node")
    tree = Tree(read(root, root), strategy, keeps_last, task.classes, task.type)
    return Outcome(tree, task.classes, {label: Probability(tree, k) for k, label in enumerate(task.classes)})


def _distribution(node: Element, name: str, task: Task) -> tuple[float, ...] | None:
    """An attribute of each class's ScoreDistribution, if they all have it."""
    parts = node.findall("ScoreDistribution")
    if not parts or any(name not in part.attrib for part in parts):
        return None
    found = {task.label(xml.checked(part), "value"): xml.number(part, name) for part in parts}
    return tuple([found.get(label, 0.0) for label in task.classes])


def _probabilities(node: Element, score: Any, task: Task) -> tuple[float, ...] | None:
    if stated := _distribution(node, "probability", task):
        return stated
    if (counts := _distribution(node, "recordCount", task)) and (whole := sum(counts)) > 0:
        return tuple([count / whole for count in counts])
    return None if score is None else tuple([float(label == score) for label in task.classes])


def _evidence(
    node: Element, parent: Element, strategy: str, probabilities: tuple[float, ...] | None, task: Task
) -> tuple[tuple[float, ...], float]:
    if strategy == "aggregateNodes":
        return _distribution(node, "recordCount", task) or (), 1.0
    whole = xml.number(parent, "recordCount")
    share = xml.number(node, "recordCount") / whole if whole else 0.0
    return _distribution(node, "confidence", task) or probabilities or (), share


class Rule(NamedTuple):
    """A simple rule, with the conditions of the compound rules around it."""

    condition: Expression
    score: Any
    weight: float


def read_rule_set(element: Element, scope: Scope, task: Task) -> Outcome:
    """Of several methods of selection, the first is the default."""
    kinds = ("SimpleRule", "CompoundRule")
    whole = xml.checked(xml.only(element, "RuleSet"), "RuleSelectionMethod", "ScoreDistribution", *kinds)

    def rules_in(parent: Element, outer: tuple[Expression, ...]) -> Iterator[Rule]:
        for one in (child for child in parent if child.tag in kinds):
            conditions = (*outer, scope.predicate_of(one))
            if one.tag == "CompoundRule":
                yield from rules_in(xml.checked(one, *PREDICATES, *kinds), conditions)
            else:
                score = task.label(xml.checked(one, *PREDICATES, "ScoreDistribution"), "score")
                yield Rule(Compound("and", conditions), score, xml.number(one, "weight", 1.0))

    if (method := whole.find("RuleSelectionMethod")) is None:
        raise xml.damaged("the <RuleSet> has no <RuleSelectionMethod>")
    criterion = xml.option(xml.checked(method), "criterion", ("firstHit", "weightedMax", "weightedSum"))
    rules, default = (
        list(rules_in(whole, ())),
        task.label(whole, "defaultScore") if "defaultScore" in whole.attrib else None,
    )
    if criterion == "weightedSum" and rules:
        return Outcome(_by_total_weight(rules, default, task), task.classes)
    if criterion == "weightedMax":
        rules.sort(key=lambda rule: -rule.weight)
    cases = tuple((rule.condition, Constant(rule.score, task.type)) for rule in rules)
    return Outcome(Choice(cases, Constant(default, task.type), task.type), task.classes)


def _by_total_weight(rules: list[Rule], default: Any, task: Task) -> Expression:
    if not task.classes or min(rule.weight for rule in rules) <= 0:
        raise xml.unsupported("weightedSum in a regression, or with a weight that is not above 0,")
    one, zero = Constant(1.0), Constant(0.0)
    addends: dict[Any, list[Addend]] = {label: [] for label in task.classes}
    for rule in rules:
        addends[rule.score].append(Addend(rule.weight, Choice(((rule.condition, one),), zero, "double")))
    none_fires = Choice(
        tuple((rule.condition, zero) for rule in rules), Constant(None if default is None else 1.0), "double"
    )
    addends[task.classes[0] if default is None else default].append(Addend(1.0, none_fires))
    return Winner(task.classes, tuple(Total(0.0, tuple(some)) for some in addends.values()), task.type)

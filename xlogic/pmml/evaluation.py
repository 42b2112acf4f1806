"""The plain evaluation of a document's expressions on rows. It is the truth that xlogic's form is checked against."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.errors import DataError
from xlogic.pmml.expressions import (
    INVALID,
    RISING,
    TEXTUAL,
    Apply,
    Choice,
    Compound,
    Constant,
    Expression,
    Input,
    Lookup,
    Node,
    Probability,
    Test,
    Total,
    Tree,
    Type,
    Winner,
    as_number,
    as_text,
)

COMPARISONS: dict[str, Callable[..., Any]] = {
    "lessThan": np.less,
    "lessOrEqual": np.less_equal,
    "greaterThan": np.greater,
    "greaterOrEqual": np.greater_equal,
    "equal": np.equal,
    "notEqual": np.not_equal,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **RISING,
    **COMPARISONS,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "pow": np.power,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "not": np.logical_not,
    "and": lambda *parts: np.all(parts, axis=0),
    "or": lambda *parts: np.any(parts, axis=0),
    "softmax": lambda own, *scores: np.exp(own - logsumexp(scores, axis=0)),
}


class Values(NamedTuple):
    """An expression's value on each row: floats, with NaN where it is missing or invalid, or texts, with None."""

    data: Array
    invalid: Bools

    @classmethod
    def of(cls, values: list[Any], kind: Type) -> "Values":
        data = np.array([None if one is INVALID else one for one in values], object if kind == "string" else float)
        return cls(data, np.array([one is INVALID for one in values], bool))

    @property
    def absent(self) -> Bools:
        return pd.isna(self.data) if self.data.dtype == object else np.isnan(self.data)

    def at(self, rows: Any) -> "Values":
        return Values(self.data[rows], self.invalid[rows])

    def put(self, rows: Any, values: "Values") -> None:
        # A missing constant has no type of its own, so it may be None among numbers or NaN among texts.
        self.data[rows] = values.data if values.data.dtype == self.data.dtype else None
        self.invalid[rows] = values.invalid


def _rounded(numbers: Any, kind: Type) -> Any:
    return np.asarray(numbers, np.float32 if kind == "float" else float).astype(float)


class Evaluation:
    """The values of expressions on one table, each computed once."""

    def __init__(self, columns: Mapping[str, pd.Series], count: int) -> None:
        self.columns, self.everyone = columns, np.arange(count)
        self._known: dict[Expression, Values] = {}
        self._probabilities: dict[Tree, Floats] = {}

    def __getitem__(self, expression: Expression) -> Values:
        if expression not in self._known:
            with np.errstate(all="ignore"):
                self._known[expression] = self._computed(expression)
        return self._known[expression]

    def _computed(self, expression: Expression) -> Values:
        match expression:
            case Constant():
                return self._repeated(expression.value, expression.type)
            case Input():
                return self._input(expression)
            case Apply():
                return self._applied(expression)
            case Test() | Compound():
                return self._truth(expression, self.everyone)
            case Choice():
                return self._chosen(expression)
            case Lookup():
                table, default = expression.table, expression.default
                return self._each(lambda *key: table.get(key, default), expression.keys, expression.type)
            case Total():
                return self._total(expression)
            case Tree():
                return self._walked(expression)
            case Probability():
                invalid = self[expression.tree].invalid
                return Values(self._probabilities[expression.tree][:, expression.place], invalid)
            case Winner():
                ranks = [self[rank] for rank in expression.ranks]
                heights = np.array([rank.data for rank in ranks])
                places = np.where(np.isnan(heights).any(axis=0), -1, heights.argmax(axis=0))
                winners = Values.of([*expression.classes, None], expression.type).data[places]
                return Values(winners, np.any([rank.invalid for rank in ranks], axis=0))

    def _repeated(self, value: Any, kind: Type) -> Values:
        return Values.of([value], kind).at(np.zeros(len(self.everyone), int))

    def _input(self, field: Input) -> Values:
        try:
            places, distinct = pd.factorize(self.columns[field.name].array)
        except TypeError:
            raise DataError(f"column {field.name!r} holds lists or objects; give one value a cell") from None
        return Values.of([*map(field.read, distinct), None], field.type).at(places)

    def _each(self, function: Callable[..., Any], arguments: tuple[Expression, ...], kind: Type) -> Values:
        """A function of single values, on the rows where none is missing."""
        given, result = [self[one] for one in arguments], self._repeated(None, kind)
        rows = ~np.any([one.absent for one in given], axis=0)
        result.put(rows, Values.of(list(map(function, *(one.data[rows].tolist() for one in given))), kind))
        return Values(result.data, result.invalid | np.any([one.invalid for one in given], axis=0))

    def _applied(self, call: Apply) -> Values:
        given, name = [self[one] for one in call.arguments], call.function
        if name == "lenient":
            return Values(given[0].data, np.zeros(len(self.everyone), bool))
        if call.type == "string":
            return self._each(as_text if name == "cast" else TEXTUAL[name], call.arguments, "string")
        if name == "cast" and call.arguments[0].type == "string":
            given = [
                self._each(lambda text: INVALID if (x := as_number(text)) is None else x, call.arguments, "double")
            ]
        data = [one.data for one in given]
        result = _rounded(data[0] if name == "cast" else FUNCTIONS[name](*data), call.type)
        absent = np.any([one.absent for one in given], axis=0)
        undefined = np.isnan(result)
        if name in ("/", "ln", "log10", "ln1p", "pow"):  # At a pole, the result is infinite and not NaN.
            undefined |= np.isinf(result) & (data[-1 if name == "/" else 0] == (-1 if name == "ln1p" else 0))
        invalid = np.any([one.invalid for one in given], axis=0) | (undefined & ~absent)
        return Values(np.where(absent | invalid, np.nan, result), invalid)

    def _truth(self, predicate: Expression, rows: Ints) -> Values:
        """A predicate on some rows only, since few reach each node of a tree."""
        if isinstance(predicate, Compound):
            return self._joined(predicate, rows)
        if not isinstance(predicate, Test):
            return self[predicate].at(rows)
        subject, operator, values = self[predicate.subject].at(rows), predicate.operator, predicate.values
        if operator in ("isMissing", "isNotMissing"):
            return Values(
                np.where(subject.invalid, np.nan, subject.absent == (operator == "isMissing")), subject.invalid
            )
        if operator in COMPARISONS:
            holds = COMPARISONS[operator](subject.data, values[0])
        elif len(values) == 1:
            holds = (subject.data == values[0]) == (operator == "isIn")
        else:
            holds = np.fromiter(map(set(values).__contains__, subject.data.tolist()), bool) == (operator == "isIn")
        return Values(np.where(subject.absent, np.nan, holds), subject.invalid)

    def _joined(self, compound: Compound, rows: Ints) -> Values:
        """Parts are looked at in order, until one settles the answer or is invalid."""
        operator = compound.operator
        truth = np.full(len(rows), {"and": 1.0, "surrogate": np.nan}.get(operator, 0.0))
        invalid, settled = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        for part in compound.parts:
            own, fails = self._truth(part, rows)
            if operator == "xor":
                joined, settles = abs(truth - own), np.isnan(own)
            elif operator == "surrogate":
                joined, settles = own, ~np.isnan(own)
            else:
                settles = own == (operator == "or")
                joined = np.where(settles | np.isnan(own), own, truth)
            truth, invalid = np.where(settled, truth, joined), invalid | (fails & ~settled)
            settled |= settles | invalid
        return Values(np.where(invalid, np.nan, truth), invalid)

    def _chosen(self, choice: Choice) -> Values:
        result, rows = self._repeated(None, choice.type), self.everyone
        for condition, value in choice.cases:
            truth = self._truth(condition, rows)
            holds = abs(truth.data) > 0
            result.invalid[rows[truth.invalid]] = True
            if holds.any():
                result.put(rows[holds], self[value].at(rows[holds]))
            rows = rows[~holds & ~truth.invalid]
        result.put(rows, self[choice.otherwise].at(rows))
        return result

    def _total(self, total: Total) -> Values:
        kind, count = total.type, len(self.everyone)
        result, invalid = np.full(count, _rounded(total.start, kind)), np.zeros(count, bool)
        counted, skipped, has_any = np.zeros(count), np.zeros(count), np.full(count, not total.addends)
        for weight, value, condition in total.addends:
            own, truth = self[value], self[condition]
            holds = truth.data == 1
            counts = holds if total.tolerance is None else holds & ~own.absent
            term = _rounded(_rounded(weight, kind) * _rounded(own.data, kind), kind)
            result = np.where(counts, _rounded(result + term, kind), result)
            counted, skipped, has_any = (
                counted + weight * counts,
                skipped + weight * (holds & ~counts),
                has_any | counts,
            )
            invalid |= truth.invalid | (holds & own.invalid)
        if total.is_mean:
            result = _rounded(result / _rounded(counted, kind), kind)
        lacks = False if total.tolerance is None else skipped > total.tolerance * (counted + skipped)
        return Values(np.where(has_any & ~invalid & ~np.asarray(lacks), result, np.nan), invalid)

    def _walked(self, tree: Tree) -> Values:
        result = self._repeated(None, tree.type)
        probabilities = self._probabilities[tree] = np.full((len(self.everyone), len(tree.classes)), np.nan)
        entering = self._truth(tree.root.predicate, self.everyone)
        result.invalid[:] = entering.invalid

        def end(node: Node, rows: Ints) -> None:
            if node.score is not None:
                result.data[rows], probabilities[rows] = node.score, node.probabilities or ()

        def blend(node: Node, rows: Ints) -> None:
            evidence = self._evidence(tree, node, rows)
            found = evidence.sum(axis=1) > 0
            result.data[rows[found]] = np.array(tree.classes, object)[evidence[found].argmax(axis=1)]
            probabilities[rows[found]] = evidence[found] / evidence[found].cumsum(axis=1)[:, -1:]

        waiting = [(tree.root, self.everyone[entering.data == 1])]
        while waiting:
            node, rows = waiting.pop()
            for child in node.children:
                if not len(rows):
                    break
                truth, invalid = self._truth(child.predicate, rows)
                result.invalid[rows[invalid]] = True
                waiting.append((child, rows[truth == 1]))
                unknown = np.isnan(truth) & ~invalid
                if tree.strategy != "none" and unknown.any():
                    if tree.strategy == "lastPrediction":
                        end(node, rows[unknown])
                    elif tree.strategy == "defaultChild" and node.default_child is not None:
                        waiting.append((node.children[node.default_child], rows[unknown]))
                    elif tree.strategy in ("weightedConfidence", "aggregateNodes"):
                        blend(node, rows[unknown])
                rows = rows[(truth == 0) | (unknown & (tree.strategy == "none"))]
            if len(rows) and (tree.keeps_last or not node.children):
                end(node, rows)
        return result

    def _evidence(self, tree: Tree, node: Node, rows: Ints) -> Floats:
        """For each class, the confidence or the count of the leaves that rows may reach. NaN if one has none."""
        own = np.array(node.evidence or [np.nan] * len(tree.classes))
        total = np.zeros((len(rows), len(own)))
        taken, spread, stopped = np.zeros((3, len(rows)), bool)
        for child in node.children:
            truth, invalid = self._truth(child.predicate, rows)
            total[invalid & ~stopped] = np.nan
            follows = (truth != 0) & ~stopped
            spread |= follows & np.isnan(truth)
            if follows.any():
                weights = np.where(spread[follows], child.share, 1.0)[:, None]
                total[follows] += weights * self._evidence(tree, child, rows[follows])
            taken |= follows
            stopped |= (truth == 1) & (~spread | (tree.strategy == "aggregateNodes"))
        total[~taken] = own if tree.keeps_last or not node.children else np.nan
        return total

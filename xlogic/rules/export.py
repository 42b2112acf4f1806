"""A rule set as DMN decisions: a table of the rules, and before it a table that tells whether a row is in the domain.

The proofs say nothing of other rows, so an engine must abstain on them, as `RuleSet.predict` does.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import lcm
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Bools
from xlogic.dmn.feel import ANY_NUMBER_OR_NULL, ANYTHING, Range, Test, identifiers, literal
from xlogic.dmn.gate import FRACTIONAL, fraction_of
from xlogic.dmn.writing import Column, Line, Node, Table, document
from xlogic.errors import DataError
from xlogic.model.features import NEW_LEVEL, Feature, is_missing, plain
from xlogic.model.grid import HUGE
from xlogic.model.leaves import CellSets
from xlogic.presentation import assumptions
from xlogic.problem.boxes import either
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Comparison
from xlogic.results.subject import Subject
from xlogic.rules.rule import Rule, bounds, passing

GATE, OPAQUE, AGREEMENT = "InDomain", "OpaqueModel", "Agreement"


class Export:
    """The DMN names and columns of a model's features, from which a rule set's file and its inputs are made."""

    def __init__(self, subject: Subject, model: ModelOnDomain) -> None:
        self.subject, self.model, self.features = subject, model, model.layout.features
        target = subject.mapping.schema.target_attribute
        homes = [next(iter(subject.mapping.entities_of([feature.name])), None) for feature in self.features]
        # Each entity is one input, and so is each feature that has none.
        groups: dict[str | int, list[int]] = {}
        for v, home in enumerate(homes):
            groups.setdefault(home or v, []).append(v)
        titles = [homes[v] or self.features[v].name for v, *_ in groups.values()]
        *names, self.name = identifiers([*titles, target.name if target else "Prediction"], [GATE, OPAQUE, AGREEMENT])
        self.inputs: list[Node] = []
        self.columns: dict[int, Column] = {}  # In the order of the inputs.
        for name, members in zip(names, groups.values(), strict=True):
            home, own = homes[members[0]], [self.features[v] for v in members]
            parts, types = identifiers(feature.name for feature in own), [_type(f.levels or [0]) for f in own]
            kind = dict(zip(parts, types, strict=True)) if home else types[0]
            self.inputs.append(Node(name, kind, ", ".join(feature.name for feature in own)))
            for v, part, one in zip(members, parts, types, strict=True):
                path = f"{name}.{part}" if home else name
                self.columns[v] = Column(path, one, self.features[v].name, self._with_null(v, one))

    def _with_null(self, v: int, kind: str) -> Test | None:
        """If a feature can be missing, a test that all its values pass."""
        allowed = self._test(v)
        return None if not allowed.null else ANY_NUMBER_OR_NULL if kind == "number" else allowed

    def _computed(self, expression: str, operands: Iterable[int]) -> Column:
        """Arithmetic gives null if any operand is null."""
        can_be_null = any(self.columns[v].with_null for v in operands)
        return Column(expression, "number", with_null=ANY_NUMBER_OR_NULL if can_be_null else None)

    def inputs_of(self, table: pd.DataFrame) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [{} for _ in range(len(table))]
        for v, column in self.columns.items():
            feature, (name, _, part) = self.features[v], column.expression.partition(".")
            given = table[feature.name]
            codes = feature.encode_all(given).tolist()
            if np.isinf(codes).any():
                raise DataError(f"{feature.name!r} holds an infinite number, which FEEL cannot express")
            # An engine takes neither 1 for true nor "1" for 1, so each value is spelt as in the table.
            is_new = [feature.levels is not None and code == NEW_LEVEL for code in codes]
            values = (raw if new else feature.decode(code) for raw, code, new in zip(given, codes, is_new, strict=True))
            for row, value in zip(rows, map(_value, values), strict=True):
                (row.setdefault(name, {}) if part else row)[part or name] = value
        return rows

    def document(self, rules: Sequence[Rule], notes: Iterable[str], summary: str) -> str:
        about = f"Whether the proofs cover the row. Assumed: {'; '.join(assumptions(self.subject))}"
        gate = Node(GATE, "boolean", about, self.inputs, self._domain(), role="domain")
        inside, entries = Column(GATE, "boolean"), [dict(self._entries(rule)) for rule in rules]
        used = [column for column in self.columns.values() if any(column in some for some in entries)]
        results = [_value(rule.prediction) for rule in rules]
        lines = [
            Line({inside: Test((True,)), **some}, literal(result), note)
            for some, result, note in zip(entries, results, notes, strict=True)
        ]
        names = {column.expression.partition(".")[0] for column in used}
        needed = [gate, *(node for node in self.inputs if node.name in names)]
        table = Node(self.name, _type(results), summary, needed, Table("ANY", [inside, *used], lines, "null"))
        decisions = [table, gate]
        middle = max((len(self.inputs) - 1) / 2, 1.5)
        gate.place, table.place = (middle - 1.5, 0), (middle, 0)
        if stand_in := self.subject.stand_in:
            about = f"The {stand_in.opaque}. DMN cannot express it, so your system supplies its answer."
            opaque = Node(OPAQUE, table.type, about, self.inputs, place=(middle + 1.5, 1), remark=about)
            about = "Whether a rule fires and gives the opaque model's answer. Only then does it explain that answer."
            check = f"{table.name} != null and {table.name} = {OPAQUE}"
            agreement = Node(AGREEMENT, "boolean", about, [table, opaque], check, place=(middle + 0.75, 0))
            agreement.remark = f"Note: {stand_in}."
            gate.place, table.place = (middle - 1.5, 1), (middle, 1)
            decisions += [opaque, agreement]
        else:
            table.remark = summary
        for place, node in enumerate(self.inputs):
            # A wide row of inputs lies lower, so that its edges stay apart.
            node.place = middle + place - (len(self.inputs) - 1) / 2, table.place[1] + max(1.3, len(self.inputs) / 6)
        return document(f"Rules for {self.name}", summary, [*decisions, *self.inputs])

    def _entries(self, rule: Rule) -> Iterator[tuple[Column, Test]]:
        space = self.model.space
        for condition in rule.conditions:
            feature = self.features[v := self.model.layout.index[condition.feature]]
            if condition.levels is None:
                test = _numbers(feature, [bounds(condition, feature)], condition.missing)
            else:
                test = self._test(v, passing(condition, feature, space.low[space.grid.cells(v)]))
            yield self.columns[v], test

    def _test(self, v: int, allowed: Bools | bool = True) -> Test:
        """For the values of the domain in some of a feature's cells, by default in all."""
        space, feature = self.model.space, self.features[v]
        cells = space.grid.cells(v)
        inside = allowed & space.open[cells]
        if feature.levels is None:
            low, high = space.low[cells], space.high[cells]
            runs = groupby(np.flatnonzero(low <= high).tolist(), inside.__getitem__)
            ends = [list(run) for is_inside, run in runs if is_inside]
            return _numbers(feature, [(low[run[0]], high[run[-1]]) for run in ends], bool(inside[-1]))
        values = [_value(level) for level in (*(feature.levels or [np.nan]), None)]
        nulls = np.array([value is None for value in values]) & space.open[cells]
        if inside[nulls].any() and not inside[nulls].all():
            raise DataError(
                f"{feature.name!r} is missing both as None and as NaN, and the model tells them apart, but DMN has "
                "only one null; use one of them throughout, in training too"
            )
        listed = tuple(value for value, is_in in zip(values, inside, strict=True) if is_in and value is not None)
        return Test(listed, null=bool(inside[nulls].any()))

    def _domain(self) -> Table:
        space, lines = self.model.space, []
        for constraint, boxes in zip(self.model.domain.constraints, self.model.constraint_boxes, strict=True):
            broken = (dict(self._box_tests(box)) for box in either(boxes, [{}])[len(boxes) :])
            note = f"Breaks: {constraint.label}"
            lines += [Line(tests, "false", note) for tests in broken if Test() not in tests.values()]
        for v, column in self.columns.items():
            if space.ordered[v] and space.unit[v]:
                fraction = self._computed(fraction_of(column.expression), [v])
                lines.append(Line({fraction: FRACTIONAL}, "false", f"{column.feature} must be a whole number"))
        allowed = {column: self._test(v) for v, column in self.columns.items()}
        lines += [Line(allowed, "true", "Every value is in the domain"), Line({}, "false", "Some value is not")]
        computed = dict.fromkeys(column for line in lines for column in line.entries if column.feature is None)
        # By the standard a null that is not allowed fails even the last rule, and then the default applies.
        return Table("FIRST", [*self.columns.values(), *computed], lines, "false")

    def _box_tests(self, box: CellSets) -> Iterator[tuple[Column, Test]]:
        comparisons = {comparison.indicator: comparison for comparison in self.model.comparisons}
        for v, cells in box.items():
            if v not in comparisons:
                yield self.columns[v], self._test(v, cells)
            elif cells[0] != cells[1]:
                yield self._comparison(comparisons[v], holds=bool(cells[1]))
            elif not cells[0]:
                yield self.columns[0], Test()

    def _comparison(self, comparison: Comparison, holds: bool) -> tuple[Column, Test]:
        """Whole factors keep the arithmetic exact."""
        scale = lcm(comparison.constant.denominator, *(factor.denominator for _, factor in comparison.terms))
        terms = sorted(((factor * scale, self.columns[v].expression) for v, factor in comparison.terms), reverse=True)
        total = " + ".join(f"{factor} * {name}" for factor, name in terms) + f" + {comparison.constant * scale}"
        total = re.sub(r"\b1 \* | \+ 0$", "", total.replace("+ -", "- "))
        edge = np.nextafter(0, 1 if holds else -1) if comparison.strict == holds else 0
        test = Test(ranges=(Range(low=float(edge)) if holds else Range(high=float(edge)),), null=holds)
        return self._computed(total, (v for v, _ in comparison.terms)), test


def _numbers(feature: Feature, ranges: Iterable[tuple[float, float]], missing: bool) -> Test:
    """A bound near the limit of the model's floats is left out."""

    def end(bound: float, outward: float) -> float:
        return outward if abs(bound) > HUGE and (bound > 0) == (outward > 0) else feature.decode(float(bound))

    found = [Range(end(low, -np.inf), end(high, np.inf)) for low, high in ranges]
    if Range() in found:
        return ANYTHING if missing else Test(negated=True)
    values = tuple(low for low, high in found if low == high)
    return Test(values, tuple(one for one in found if one.low != one.high), null=missing)


def _value(value: Any) -> Any:
    """A level or a class as FEEL can hold it."""
    value = float(value) if isinstance(value, np.floating) else plain(value)
    if is_missing(value):
        return None
    return value if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)) else str(value)


def _type(values: Iterable[Any]) -> str:
    names = {bool: "boolean", str: "string", int: "number", float: "number"}
    kinds = {names[type(value)] for value in map(_value, values) if value is not None}
    return kinds.pop() if len(kinds) == 1 else "Any"

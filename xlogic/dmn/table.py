"""A single-hit decision table, as a classifier of rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Bools, Floats, below
from xlogic.conditions import TESTS, Compare
from xlogic.dmn.feel import ANYTHING, Test
from xlogic.errors import DataError
from xlogic.model.features import plain, require_columns
from xlogic.model.frames import by_name

Tests = tuple[tuple[str, Test], ...]  # Each with the name of its input. All must pass.


class Input(NamedTuple):
    """A column that the table reads. A value is allowed if it passes every test of `allowed`."""

    name: str
    type: str  # number, string, boolean or Any.
    allowed: tuple[Test, ...] = ()
    whole: bool = False


class Veto(NamedTuple):
    """Rows outside the domain of a table that xlogic wrote: those that pass all of this."""

    tests: Tests
    comparisons: tuple[tuple[Compare, bool], ...] = ()  # Between columns, each with whether null passes.


class Line(NamedTuple):
    """One rule of the table."""

    number: int  # In the file, from 1.
    tests: Tests
    outputs: tuple[Any, ...]
    result: Any  # The class that those outputs make.


class TableRule(NamedTuple):
    """The claim that a row which passes `tests`, and not all of any `unless`, has the class `target`."""

    name: str
    tests: Tests
    unless: tuple[Tests, ...]
    target: Any
    table: "DecisionTable"


@dataclass(frozen=True, eq=False, repr=False)
class DecisionTable:
    """As in a DMN engine, the answer is None if no rule fires and there is no default, if rules fire together
    against the hit policy, or if a value is not among those that its input allows."""

    name: str
    hit_policy: str
    inputs: tuple[Input, ...]
    lines: tuple[Line, ...]  # Under PRIORITY, in that order.
    default: Any = None
    vetoes: tuple[Veto, ...] = ()

    def __repr__(self) -> str:
        return f"DecisionTable({self.name!r}, {self.hit_policy}, {len(self.lines)} rules, inputs={list(self.names)})"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.inputs)

    @property
    def takes_first(self) -> bool:
        return self.hit_policy in ("FIRST", "PRIORITY")

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        """The results that the table can give. If None is one of them, it comes last."""
        results = dict.fromkeys([*(line.result for line in self.lines), self.default])
        conflicts = not self.takes_first and any(map(len, self.rivals))
        return *(one for one in results if one is not None), *[None] * bool(None in results or self.vetoes or conflicts)

    @property
    def claims(self) -> tuple[TableRule, ...]:
        """What the table says of a model that it describes, for `Explainer.verify_rule`."""
        overriding = self.rivals if self.takes_first else [np.zeros(0, int)] * len(self.lines)
        rules = [
            TableRule(f"rule {line.number}", line.tests, tuple(self.lines[j].tests for j in others), line.result, self)
            for line, others in sorted(zip(self.lines, overriding, strict=True), key=lambda pair: pair[0].number)
        ]
        rules.append(TableRule("default", (), tuple(line.tests for line in self.lines), self.default, self))
        return tuple(rule for rule in rules if rule.target is not None)

    def predict(self, rows: Any) -> Array:
        columns = self._columns(rows)
        count, known = len(columns[self.names[0]][0]), dict[tuple[str, Test], Array]()

        def fires(tests: Iterable[tuple[str, Test]]) -> Bools:
            fired = np.ones(count, bool)
            for name, test in tests:
                if (name, test) not in known:
                    known[name, test] = np.packbits(test.passes(columns[name][1])[columns[name][0]])
                fired &= np.unpackbits(known[name, test], count=count).view(bool)
            return fired

        first, void = np.full(count, -1), np.zeros(count, bool)
        for place, line in enumerate(self.lines):
            fired = fires(line.tests)
            if not self.takes_first:
                void |= fired & (first >= 0) & (self._kinds[first] != self._kinds[place])
            first[fired & (first < 0)] = place
        void |= ~fires((one.name, test) for one in self.inputs for test in one.allowed)
        for places, values in (columns[one.name] for one in self.inputs if one.whole):
            void |= (values % 1 > 0)[places]
        for veto in self.vetoes:
            fired = fires(veto.tests)
            for comparison, null in veto.comparisons:
                fired &= _compared(comparison, null, columns)
            void |= fired
        results = np.array([*(line.result for line in self.lines), None, self.default], object)
        return results[np.where(void, -2, first)]

    def _columns(self, rows: Any) -> dict[str, tuple[Array, Array]]:
        """For each input, each row's index into the distinct values of the column, and those values."""
        rows = by_name(rows)
        if isinstance(rows, dict | pd.Series) and not any(map(np.ndim, dict(rows).values())):
            rows = [dict(rows)]
        try:
            table = pd.DataFrame(rows, dtype=object if isinstance(rows, list) else None).rename(columns=str)
        except (TypeError, ValueError) as error:
            raise DataError(f"expected a table of rows, but cannot read this {type(rows).__name__}: {error}") from None
        if isinstance(rows, np.ndarray) and table.shape[1] == len(self.inputs):
            table.columns = self.names
        require_columns(self.names, table.columns.tolist())
        return {one.name: self._distinct(one, table[one.name]) for one in self.inputs}

    def _distinct(self, wanted: Input, column: pd.Series) -> tuple[Array, Array]:
        places, values = pd.factorize(column.array)
        for value in values:
            is_number = isinstance(value, int | float | Decimal | np.number | np.bool_)
            fits = {"number": is_number, "string": isinstance(value, str), "boolean": is_number and value in (0, 1)}
            if not fits.get(wanted.type, True):
                raise DataError(
                    f"the column {wanted.name!r} holds {plain(value)!r}, but the table needs a {wanted.type} there"
                )
        return places, np.array([*self.meant(wanted.name, values), None], float if wanted.type == "number" else object)

    def meant(self, name: str, values: Iterable[Any]) -> list[Any]:
        """A float32 stands for the number that it prints as, unless the table spells it out in full."""
        listed = set(levels_in(self.tests[name]))
        return [float(one) if isinstance(one, np.float32) and float(one) in listed else plain(one) for one in values]

    @cached_property
    def _kinds(self) -> Array:
        """A code for each line. Lines with the same code do not conflict when they fire together."""
        keys = [line.number if self.hit_policy == "UNIQUE" else line.outputs for line in self.lines]
        return pd.factorize(pd.Series(keys, dtype=object))[0]

    @cached_property
    def tests(self) -> dict[str, list[Test]]:
        """The distinct tests of each input."""
        found = {one.name: dict.fromkeys(one.allowed) for one in self.inputs}
        for name, test in tests_in(self.vetoes, self.lines):
            found[name][test] = None
        return {name: list(some) for name, some in found.items()}

    @cached_property
    def masks(self) -> dict[tuple[str, Test], Bools]:
        """Which of its input's sample values pass each test. They stand for every value that it allows."""
        masks: dict[tuple[str, Test], Bools] = {}
        for one in self.inputs:
            tests = self.tests[one.name]
            samples = np.array([*levels_in(tests), object(), None], object)
            samples = np.append(cuts_of(tests), [np.finfo(float).max, np.nan]) if one.type == "number" else samples
            for test in one.allowed:
                samples = samples[test.passes(samples)]
            masks |= {(one.name, test): test.passes(samples) for test in (ANYTHING, *tests)}
        return masks

    @cached_property
    def rivals(self) -> list[Array]:
        """For each line, those that can fire with it and then override it or conflict with it."""
        meets = self._kinds[:, None] != self._kinds
        for name in self.names:
            passed = np.tile(self.masks[name, ANYTHING], (len(self.lines), 1))
            for place, line in enumerate(self.lines):
                for test in (test for tested, test in line.tests if tested == name):
                    passed[place] &= self.masks[name, test]
            meets &= (weights := passed.astype(np.float32)) @ weights.T > 0
        return list(map(np.flatnonzero, np.tril(meets) if self.takes_first else meets))


def tests_in(*parts: Iterable[Veto | Line]) -> list[tuple[str, Test]]:
    return [pair for part in parts for one in part for pair in one.tests]


def levels_in(tests: Iterable[Test]) -> list[Any]:
    return list(dict.fromkeys(value for test in tests for value in test.values))


def cuts_of(tests: Iterable[Test]) -> Floats:
    """The last number before each change in some test's answer."""
    spans = [span for test in tests for span in (*test.ranges, *((value, value) for value in test.values))]
    lows, highs = np.array(spans, float).reshape(-1, 2).T
    return np.union1d(below(lows[np.isfinite(lows)]), highs[np.isfinite(highs)])


def _compared(comparison: Compare, null: bool, columns: dict[str, tuple[Array, Array]]) -> Bools:
    """Which rows meet a comparison. FEEL adds decimals exactly, so this uses fractions and not floats."""
    total, is_null = np.zeros(1, object), np.zeros(1, bool)
    for name, factor in comparison.terms:
        places, values = columns[name]
        terms = [factor * Fraction(repr(value)) for value in np.nan_to_num(values).tolist()]
        total, is_null = total + np.array(terms, object)[places], is_null | np.isnan(values)[places]
    return np.where(is_null, null, TESTS[comparison.op](total, comparison.constant))

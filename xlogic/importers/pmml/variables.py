"""The raw columns that decision diagrams test, and sets of their values.

A set of a number's values is `Spans`. A set of a category's values is an integer: bit 0 is the missing value, and each
level has a bit from when it is first named. So a negative integer also holds all the levels that are never named.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Bools, Floats
from xlogic.importers.columns import Column
from xlogic.model.features import is_missing, plain
from xlogic.pmml.expressions import INVALID, Input, as_number, as_text


@dataclass(frozen=True, slots=True)
class Spans:
    """The numbers that exceed an odd number of the rising `edges`, and perhaps the missing value."""

    edges: tuple[float, ...] = ()
    missing: bool = False

    def __bool__(self) -> bool:
        return self.missing or bool(self.edges)

    def __invert__(self) -> "Spans":
        return Spans(self.edges[1:] if self.edges[:1] == (-inf,) else (-inf, *self.edges), not self.missing)

    def __and__(self, other: "Spans") -> "Spans":
        return Spans(_shared(self.edges, other.edges), self.missing and other.missing)

    def __or__(self, other: "Spans") -> "Spans":
        return ~(~self & ~other)

    @property
    def pairs(self) -> list[tuple[float, float]]:
        """Each interval, which is open below and closed above."""
        return list(zip(self.edges[::2], (*self.edges[1::2], inf), strict=False))


def _shared(first: tuple[float, ...], second: tuple[float, ...]) -> tuple[float, ...]:
    if not first or not second:
        return ()
    toggles: dict[float, int] = dict.fromkeys(first, 1)
    for edge in second:
        toggles[edge] = toggles.get(edge, 0) | 2
    edges, inside = [], 0
    for edge in sorted(toggles):
        before, inside = inside, inside ^ toggles[edge]
        if 3 in (before, inside):
            edges.append(edge)
    return tuple(edges)


@dataclass(eq=False)
class Number:
    """A column that is read as a number."""

    place: int
    input: Input
    everything, missing = Spans((-inf,), True), Spans((), True)

    def column(self, raw: Column, accepted: Spans) -> Column:
        """The raw column, rejecting all but the accepted values."""

        def apply(values: Array) -> Floats:
            numbers = raw.numbers(values)
            return np.where(self.contains(accepted, numbers), numbers, np.inf)

        return replace(raw, apply=apply, turns=np.array([edge for edge in accepted.edges if edge > -inf]))

    def contains(self, some: Spans, values: Floats) -> Bools:
        return np.where(np.isnan(values), some.missing, np.searchsorted(some.edges, values) % 2 == 1)

    def edges(self, some: Spans) -> tuple[float, ...]:
        return some.edges


@dataclass(eq=False)
class Category:
    """A column that is read as a category, or a function of such a column's text."""

    place: int
    input: Input
    respelt: Callable[[Any], Any] | None = None
    codes: dict[Any, int] = field(default_factory=dict)
    everything, missing = -1, 1

    def of(self, levels: Iterable[Any]) -> int:
        return sum({1 << self.codes.setdefault(level, len(self.codes) + 1) for level in levels})

    def levels(self, some: int) -> list[Any]:
        return [level for level, code in self.codes.items() if some >> code & 1]

    @property
    def unnamed(self) -> int:
        return -1 << (len(self.codes) + 1)

    def column(self, raw: Column, accepted: int) -> Column:
        """Each level's code, rejecting all but the accepted ones. Levels that are never named share the last code."""

        def code_of(given: Any) -> float:
            level = None if is_missing(given) else self.input.read(given)
            if level is INVALID:
                return np.inf
            level = self.respelt(level) if self.respelt and level is not None else level
            code = 0 if level is None else self.codes.get(level, len(self.codes) + 1)
            return (code or np.nan) if accepted >> code & 1 else np.inf

        def codes_of(values: Array) -> Floats:
            return np.array(list(map(code_of, values.tolist())), float)

        known = [] if self.respelt else _as_in_data([*self.codes], self.input, raw.dtype)
        column = replace(raw.looked_up(known, codes_of), marks=self.input.marks if raw.dtype.kind == "O" else ())
        # Without a list of valid values, training may have had levels that no test names.
        has_others = accepted < 0 and not self.input.levels and not self.respelt and bool(known)
        return replace(column, keys=raw.keyed(known, others=True).keys) if has_others else column

    def contains(self, some: int, codes: Floats) -> Bools:
        return np.array([some >> int(code) & 1 for code in np.nan_to_num(codes)], bool)

    def edges(self, some: int) -> list[float]:
        changes = (some & ~1) ^ (some & ~1) << 1
        return [code - 0.5 for code in range(1, changes.bit_length()) if changes >> code & 1]


def _as_in_data(levels: list[Any], field: Input, dtype: Any) -> list[Any]:
    """Levels as a column of this type holds them, so that the model's "1" and the data's 1 are one level."""
    kind = (dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype).kind
    numbers = list(map(as_number, levels))
    if {*numbers} <= {0, 1} and (kind == "b" or field.type == "boolean") and kind not in "iu":
        return list(map(bool, numbers))
    if field.type == "string":
        is_plain = all(
            number is not None and field.read(number) == one for number, one in zip(numbers, levels, strict=True)
        )
        if kind not in "iuf" or not is_plain:
            return levels
    return [_spelt(number, field) for number in numbers]


def _spelt(number: Any, field: Input) -> Any:
    return (
        int(as_text(number)) if number.is_integer() else plain(np.float32(number)) if field.type == "float" else number
    )


Variable = Number | Category

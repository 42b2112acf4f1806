"""The table by which xlogic's own files check the domain.

Its first rules refuse rows, the last but one accepts the allowed values, and the last refuses all the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from xlogic.conditions import Compare, parse_condition
from xlogic.dmn.feel import ANYTHING, Test, parse_test
from xlogic.dmn.table import Tests, Veto
from xlogic.errors import ModelError, SchemaError

FRACTIONAL = parse_test("> 0")


def fraction_of(path: str) -> str:
    return f"{path} - floor({path})"


class Sheet(NamedTuple):
    """A table's cells. An input that is not a column of the data has no name."""

    paths: list[str]  # The input expressions.
    names: list[str | None]
    types: list[str]
    allowed: list[list[Test]]  # For each input, all the constraints on its values.
    tests: list[list[Test]]
    outputs: list[tuple[Any, ...]]

    @property
    def declared(self) -> tuple[tuple[str, str], ...]:
        return tuple((name, kind) for name, kind in zip(self.names, self.types, strict=True) if name is not None)

    @property
    def constraints(self) -> Tests:
        pairs = zip(self.names, self.allowed, strict=True)
        return tuple((name, test) for name, tests in pairs if name is not None for test in tests)

    def named(self, row: Sequence[Test]) -> Tests:
        pairs = zip(self.names, row, strict=True)
        return tuple((name, test) for name, test in pairs if name is not None and test != ANYTHING)

    def computed(self, row: Sequence[Test]) -> Tests:
        triples = zip(self.paths, self.names, row, strict=True)
        return tuple((path, test) for path, name, test in triples if name is None and test != ANYTHING)


class Gate(NamedTuple):
    """What the domain check says: each input's type and values, which are whole, and the rows that it refuses."""

    types: tuple[tuple[str, str], ...] = ()
    allowed: Tests = ()
    wholes: frozenset[str] = frozenset()
    vetoes: tuple[Veto, ...] = ()


def read_gate(sheet: Sheet) -> Gate:
    if sheet.outputs != [(False,)] * (len(sheet.outputs) - 2) + [(True,), (False,)]:
        raise ModelError("only its last rule but one may give true")
    *refusals, inside, rest = sheet.tests
    is_limited = any(tests for name, tests in zip(sheet.names, sheet.allowed, strict=True) if name is None)
    if is_limited or sheet.computed(inside) or sheet.computed(rest):
        raise ModelError("only its refusals may test what is computed")
    columns = zip(sheet.paths, sheet.names, sheet.types, strict=True)
    numbers = {path: name for path, name, kind in columns if name is not None and kind == "number"}
    fractions = {((fraction_of(path), FRACTIONAL),): name for path, name in numbers.items()}
    wholes, vetoes, allowed = set(), [], sheet.constraints + sheet.named(inside)
    for row in refusals:
        tests, computed = tuple(pair for pair in sheet.named(row) if pair not in allowed), sheet.computed(row)
        if computed in fractions and not tests:
            wholes.add(fractions[computed])
        else:
            vetoes.append(Veto(tests, tuple((_comparison(*pair, numbers), pair[1].null) for pair in computed)))
    return Gate(sheet.declared, allowed, frozenset(wholes), tuple(vetoes))


def _comparison(expression: str, test: Test, numbers: dict[str, str]) -> Compare:
    refusal = ModelError(f"{expression[:80]!r} must be a sum of its numbers, compared with one bound")
    sides = [side for span in test.ranges for side in span.sides]
    if len(sides) != 1 or test.values or test.negated or not re.fullmatch(r"[\w. +*-]+", expression):
        raise refusal
    quoted = re.sub(r"\b[^\W\d][\w.]*", r"`\g<0>`", expression)
    try:
        comparison = parse_condition(f"{quoted} {' '.join(sides[0])}")
    except SchemaError:
        raise refusal from None
    assert isinstance(comparison, Compare)
    if not dict(comparison.terms).keys() <= numbers.keys():
        raise refusal
    return replace(comparison, terms=tuple((numbers[path], factor) for path, factor in comparison.terms))

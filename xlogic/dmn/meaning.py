"""A table's tests as conditions on a row."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from xlogic.conditions import And, Compare, Condition, Member, Missing, Not, Or, names_in
from xlogic.dmn.feel import Range, Test
from xlogic.dmn.table import Veto


def passes(name: str, test: Test) -> Condition:
    """The test as a claim's condition. In a claim, a missing value meets no condition but `is None`."""
    options: list[Condition] = [_within(name, span) for span in test.ranges]
    options += [Member(name, test.values)] if test.values else []
    if test.negated:
        options = [Not(any_of(options, name) if options else Missing(name))]
    return any_of(options + [Missing(name)] * test.null, name)


def escapes(veto: Veto, any_name: str) -> Condition:
    """The condition that a row is not vetoed.

    Claims and constraints treat missing values differently, so it spells out what they do and serves as either.
    """
    options = [_with_nulls(passes(name, ~test), [name] * test.null, False) for name, test in veto.tests]
    options += [_with_nulls(Not(one), sorted(names_in(one)), not null) for one, null in veto.comparisons]
    return any_of(options, any_name)


def _with_nulls(condition: Condition, names: Iterable[str], are_met: bool) -> Condition:
    parts = (condition, *(Missing(name) if are_met else Not(Missing(name)) for name in names))
    return condition if len(parts) == 1 else (Or if are_met else And)(parts)


def any_of(options: Sequence[Condition], name: str) -> Condition:
    if not options:
        return And((Missing(name), Not(Missing(name))))
    return options[0] if len(options) == 1 else Or(tuple(options))


def _within(name: str, span: Range) -> Condition:
    sides = [Compare(((name, Fraction(1)),), sign, Fraction(bound)) for sign, bound in span.sides]
    return sides[0] if len(sides) == 1 else And(tuple(sides))

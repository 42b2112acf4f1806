import random
from fractions import Fraction

import pytest

from xlogic.conditions import And, Compare, Member, Missing, Not, Or, names_in, parse_condition, renamed, text
from xlogic.errors import SchemaError


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ('plan == "a`b"', Member("plan", ("a`b",))),
        ("`it's #1` != True", Not(Member("it's #1", (True,)))),
        ("µ in (-1, 2.5, None)", Or((Member("µ", (-1, 2.5)), Missing("µ")))),
        ("Customer.age is not None", Not(Missing("Customer.age"))),
        ("0.1 >= x", Compare((("x", 1),), "<=", Fraction(1, 10))),
        ("x / 3 + 1 == 2 * (y - 1)", Compare((("x", Fraction(1, 3)), ("y", -2)), "==", -3)),
        ("1 < x < 5", And((Compare((("x", 1),), ">", 1), Compare((("x", 1),), "<", 5)))),
    ],
)
def test_meaning_and_round_trip(written, meaning):
    assert parse_condition(written) == meaning == parse_condition(text(meaning))


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("x = 1", "compare with =="),
        ("x * y > 1", "not linear"),
        ("len(x) > 1", "only sums"),
        ("x < 'a'", "no order"),
        ("x / 0 > 1", "zero"),
        ("x > 1e999999999", "out of range"),
        ("x > y#2", "backticks"),
        ("not " * 500 + "x", "nested"),
        ("x" * 30_000, "limit"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(written, cause):
    with pytest.raises(SchemaError, match=cause):
        parse_condition(written)


def test_renaming_merges_terms():
    condition = renamed(parse_condition("a + b > 1 or c is None"), {"a": "b"})
    assert names_in(condition) == {"b", "c"}
    assert text(condition) == "2 * b > 1 or c is None"


def test_random_text_is_refused_or_round_trips():
    rng = random.Random(0)
    operands = ["x", "`a b`", "'t'", "1", "0.5", "None", "(1, 'a')", "not y", "(x", "y)", "-2", "`", "\0"]
    operators = ["==", "!=", "<", "+", "*", "/", "in", "is", "and", "or", "."]
    parsed = 0
    for _ in range(3000):
        words = [rng.choice(operators if i % 2 else operands) for i in range(rng.choice([3, 5, 7]))]
        try:
            condition = parse_condition(" ".join(words))
        except SchemaError:
            continue
        parsed += 1
        assert parse_condition(text(condition)) == condition
    assert parsed > 50

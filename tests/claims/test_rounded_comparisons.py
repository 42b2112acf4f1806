"""Proofs cover the rows that meet a comparison between columns only within rounding."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import xlogic
from xlogic.dmn.feel import parse_test
from xlogic.dmn.table import DecisionTable, Input, Line

PAIRS = [("0.1", "0.2"), ("1.1", "2.2"), ("0.7", "0.1"), ("1000.3", "0.6")]


def explainer_of(test, constraint="a + b == c", dtype=float, engine="auto"):
    """Its model says whether `c` passes a test."""
    lines = (Line(1, (("c", parse_test(test)),), (True,), True),)
    model = DecisionTable("T", "FIRST", tuple(Input(name, "number") for name in "abc"), lines, False)
    data = pd.DataFrame({"a": [1.5, 0.25], "b": [2.5, -0.125], "c": [4, 0.125]}, dtype=dtype)
    return xlogic.Explainer(model, data, {"attributes": list("abc"), "constraints": [constraint]}, engine)


def sums_of(a, b, dtype=float):
    """The rows whose total was added in decimals, and in floats."""
    totals = [dtype(str(Decimal(a) + Decimal(b))), dtype(a) + dtype(b)]
    return pd.DataFrame({"a": dtype(a), "b": dtype(b), "c": totals}, dtype=dtype)


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize(("a", "b"), PAIRS)
@pytest.mark.parametrize(("side", "test"), [("<=", ">"), ("<=", ">="), (">=", "<"), (">=", "<=")])
def test_a_rule_that_such_a_row_breaks_is_refuted(a, b, side, test, dtype):
    total = Decimal(a) + Decimal(b)
    for constraint in "a + b == c", f"c {side} a + b":
        explainer = explainer_of(f"{test} {total}", constraint, dtype)
        verdict = explainer.verify_rule(f"a {side} {a} and b {side} {b}", False)
        if explainer.model.predict(sums_of(a, b, dtype)).any():
            assert verdict.holds is False and explainer.model.predict(verdict.counterexample)[0]
        inside = Decimal(a) + Decimal("0.01") * (1 if side == ">=" else -1)
        assert explainer.verify_rule(f"a {side} {inside} and b {side} {b}", False).holds


@pytest.mark.parametrize("engine", ["auto", "sat", "smt"])
@pytest.mark.parametrize(("a", "b"), PAIRS[:3])
def test_the_parts_do_not_force_a_class_that_rounding_their_total_changes(a, b, engine):
    rows = sums_of(a, b)
    explainer = explainer_of(f"> {rows.c.min().item()}", engine=engine)
    assert set(explainer.model.predict(rows)) == {False, True}
    for _, row in rows.iterrows():
        assert explainer.verify(row, ["a", "b"]).holds is False
        assert [reason.features for reason in explainer.all_abductive(row)] == [("c",)]
    rules = explainer.rules(rows, complete=True)
    assert rules.complete and rules.predict(rows).tolist() == explainer.model.predict(rows).tolist()


def test_rounding_does_not_let_a_total_change_alone():
    explainer = explainer_of("> 0.3")
    verdict = explainer.fairness(["c"])
    assert verdict.holds is None and verdict.blocked_by == ("a + b == c",)
    assert explainer.verify_rule("a + b > c", True).vacuous


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("constraint", ["a + b == c", "c <= a + b", "c - a >= b"])
def test_the_rounding_of_a_large_row_is_not_lent_to_its_counterfactual(constraint, dtype):
    explainer = explainer_of("> 20.9", constraint, dtype)
    for a, b in ("1000000.1", "0.2"), ("1000000.3", "0.3"), ("28.1", "0.8"):
        row = sums_of(a, b, dtype)[:1]
        nearest, contrastive = explainer.counterfactual(row, immutable="b"), explainer.contrastive(row)
        for other in nearest.row, contrastive.witness:
            assert explainer.abductive(other).prediction is False  # It would refuse a row that breaks the constraint.

"""The answers beyond a plain reason or counterfactual: each has a certificate, which says what brute force does."""

import json
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from small_models import CONSTRAINTS, GROUPS, schema, world
from xgboost import XGBClassifier

import xlogic
from xlogic.proofs import checker

# Odd seeds have three classes. The number says how many of the constraints hold, of which the third compares columns.
CASES = [("forest", 0, 0, "feature"), ("extra trees", 1, 3, "feature"), ("linear", 2, 3, "feature")]
CASES += [("xgboost", 4, 0, "entity"), ("linear", 3, 0, "entity")]
cases = pytest.mark.parametrize(("kind", "seed", "rules", "level"), CASES)


@cache
def about(kind, seed, rules, level):
    given = world(kind, seed, bool(rules))
    explainer = xlogic.Explainer(given.model, given.data, schema(kind, False) | {"constraints": CONSTRAINTS[:rules]})
    row = given.data.iloc[seed]
    return explainer, row, given.about(row, GROUPS if level == "entity" else None)


@pytest.fixture
def checked(tmp_path):
    def check(result):
        assert result.proved
        result.certificate(tmp_path / "proof.json")
        return "\n".join(checker.check(checker.load(tmp_path / "proof.json")))

    return check


def scores_in(text, groups):
    return [float(Fraction(line.rpartition(": ")[2])) for line in text.splitlines()[-len(groups) :]]


@cases
def test_all_of_a_rows_explanations(kind, seed, rules, level, checked):
    explainer, row, truth = about(kind, seed, rules, level)
    names = list((shares := explainer.attribution(row, level=level)).scores.index)
    text = checked(shares)
    assert f"exactly {len(truth.reasons)}." in text
    assert scores_in(text, names) == [np.mean([name in one for one in truth.reasons]) for name in names]
    text = checked(explainer.responsibility(row, kind="minimal", level=level))
    assert scores_in(text, names) == list(map(truth.minimal_responsibility, names))
    for name in names:
        is_irrelevant = not any(name in reason for reason in truth.reasons)
        assert ("Irrelevant:" in checked(explainer.relevant(row, name, level=level))) == is_irrelevant


@cases
def test_smallest_explanations(kind, seed, rules, level, checked):
    explainer, row, truth = about(kind, seed, rules, level)
    text = checked(explainer.abductive(row, smallest=True, level=level))
    assert f"fewer groups than the {min(map(len, truth.reasons))} of" in text
    weights = dict(zip(truth.groups, [0.1, 0.2, 0.3, 1 / 3, 0], strict=False))
    for name in truth.groups:
        allowed = [sum(map(weights.get, reason)) for reason in truth.reasons if name not in reason]
        text = checked(explainer.abductive(row, weights=weights, exclude=[name], level=level))
        assert ("Refuted:" in text) == (not allowed)
        assert not allowed or float(text.split("less than the ")[1].split()[0]) == pytest.approx(min(allowed))
        sizes = [len(contrast) for contrast in truth.contrasts if name not in contrast]
        text = checked(explainer.contrastive(row, smallest=True, exclude=[name], level=level))
        assert (f"costs {min(sizes) - 1.0} or less" if sizes else "Sufficient:") in text


@cases
def test_expected_responsibility(kind, seed, rules, level, checked):
    explainer = about(kind, seed, rules, level)[0]
    for place in range(2):
        found = explainer.responsibility(explainer.data.iloc[place], kind="expected", level=level)
        assert scores_in(checked(found), found.scores) == pytest.approx(found.scores.tolist())


def test_joint_scores_of_tied_features(checked):
    data = pd.DataFrame({"a": ["x", "y"] * 4, "b": ["p", "q"] * 4, "c": [0, 0, 1, 1] * 2})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier())
    rules = [{"if": 'a == "x"', "then": 'b == "p"'}, {"if": 'a == "y"', "then": 'b == "q"'}]
    explainer = xlogic.Explainer(model.fit(data, (data.a == "y") & (data.c == 1)), data, {"constraints": rules})
    assert checked(explainer.responsibility(data.iloc[[0]])).endswith('"a" with "b", as one: 1/2')


REQUESTS = [
    ({"max_changes": 1}, "at most 1 changes"),
    ({"max_changes": 2, "cost": "l0", "weights": {}}, "at most 2 changes"),
    ({"limits": {"count": {"step": 2}, "age": {"min": 1, "max": 1}}}, "in steps of 2.0"),
    ({"region": True}, "Holds: every row where"),
    ({"cost": "l2"}, ""),
    ({"cost": "linf"}, ""),
    ({"cost": "quantile", "max_changes": 3}, ""),
    ({"margin": 0.34}, "each new number may be off"),
]


def paid_and_bound(text):
    paid, _, rest = text.partition("That costs ")[2].partition(". No row")
    return float(paid), float(rest.partition(" costs ")[2].split()[0])


@cases
def test_counterfactuals_under_limits_and_other_costs(kind, seed, rules, level, checked):
    explainer, row, _ = about(kind, seed, rules, level)
    later = explainer.counterfactuals(row, 3, level=level)[1:]
    found = [(explainer.counterfactual(row, level=level, **options), words) for options, words in REQUESTS]
    for one, words in [*found, *((one, "not all of") for one in later)]:
        text = checked(one)
        assert words in text
        if one.row is None:
            assert text.endswith(" exists.")
        else:
            paid, bound = paid_and_bound(text)
            assert paid == pytest.approx(one.cost if "a table" in text else one.row_cost)
            assert bound == pytest.approx(one.cost, abs=2e-6) or bound == one.cost - 1


@cache
def numbers(dtype=float):
    data = pd.DataFrame(np.random.default_rng(0).uniform(0, 3, (200, 3)).round(1), columns=list("abc"))
    return data[data.a + data.b >= data.c].astype(dtype)


@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(max_depth=4, random_state=0)])
@pytest.mark.parametrize("rules", [[], ["a + b >= c"], ["a + b >= c", "a <= 2 * b + 3", "b < c + 3.5"]])
def test_real_numbers_under_comparisons(model, rules, checked):
    data = numbers()
    explainer = xlogic.Explainer(model.fit(data, data.c - data.a / 2 - data.b / 3 > 0.4), data, {"constraints": rules})
    for options in (
        {},
        {"cost": "linf"},
        {"margin": 0.05},
        {"limits": {"c": {"step": 0.3, "max": 2.5}}, "max_changes": 2},
    ):
        paid, bound = paid_and_bound(checked(found := explainer.counterfactual(data.iloc[0], **options)))
        assert paid == pytest.approx(found.row_cost) and bound == pytest.approx(found.cost, abs=2e-6)
    assert ('("a" + "b" - "c" >= 0 to within' in checked(explainer.explain(data.iloc[1]))) == bool(rules)


@pytest.mark.parametrize("model", [LogisticRegression(), XGBClassifier(n_estimators=10, max_depth=3)])
def test_a_notices_advice(model, checked):
    data = pd.concat([numbers()] * 2, ignore_index=True)
    explainer = xlogic.Explainer(model.fit(data, data.a + data.b - data.c / 2 > 2.4), data)
    letter = explainer.notice(data[model.predict(data) == 0].iloc[0], declined=0, immutable=())
    text = checked(letter)
    assert text.count("That holds too") == len(letter.advice) > 0 and "every row is plausible" in text


@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_a_linear_models_counterfactual_keeps_to_max_changes(cost, checked):
    """The best number to move reaches the end of its range, so without the limit a second would move too."""
    data = numbers()
    explainer = xlogic.Explainer(LogisticRegression().fit(data, 2 * data.a + data.b + data.c > 7), data)
    row = {"a": 2.8, "b": 0.1, "c": 0.1}
    assert len(explainer.counterfactual(row, cost=cost).changes) > 1
    found = explainer.counterfactual(row, cost=cost, max_changes=1)
    assert len(found.changes) == 1
    assert cost == "l2" or "at most 1 changes" in checked(found)


def test_a_proposed_row_that_is_safe_within_a_margin(checked):
    explainer, row, _ = about(*CASES[0])
    proposed = explainer.counterfactual(row, margin=0.34).row
    assert "That holds too" in checked(explainer.verify_counterfactual(row, proposed, margin=0.34))


def test_a_step_reaches_a_threshold_that_float32_rounds(checked):
    data = pd.DataFrame({"a": np.arange(40, dtype=np.float32).repeat(5) / np.float32(10)})
    for first in 3, 7:  # As float32, one lies above its decimal and the other below.
        model = XGBClassifier(n_estimators=3).fit(data, data.index >= 5 * first)
        found = xlogic.Explainer(model, data).counterfactual(data[:1], limits={"a": {"step": 0.1}})
        assert found.row["a"].item() == np.float32(first / 10) and "in steps of 0.1" in checked(found)


def test_a_multi_class_svc(checked):
    data = numbers()
    explainer = xlogic.Explainer(SVC(kernel="linear").fit(data, np.digitize(data.a + data.b, [2, 3, 4])), data)
    assert "Minimal" in checked(explainer.abductive(data.iloc[0]))
    for target in None, 0:
        paid, bound = paid_and_bound(checked(explainer.counterfactual(data.iloc[0], target=target)))
        assert paid == pytest.approx(bound, abs=2e-3)


@cases
def test_monotonicity(kind, seed, rules, level, checked):
    explainer, said = about(kind, seed, rules, level)[0], set()
    for name in "count", "size", "flag":
        for direction in "up", "down":
            verdict = explainer.monotonicity(name, direction, target=1)
            assert ("Holds: " if verdict.holds else "Refuted: ") in checked(verdict)
            said.add(verdict.holds)
    assert False in said


@pytest.mark.parametrize("model", [LGBMClassifier(monotone_constraints=[1, -1, 0], verbose=-1), LogisticRegression()])
def test_a_monotone_model_has_a_short_proof(model, checked, tmp_path):
    data = numbers()
    explainer = xlogic.Explainer(model.fit(data, data.a - data.b + np.sin(9 * data.c) > 0), data)
    for name, direction, words in ("a", "up", 'raising "a" alone'), ("b", "down", 'lowering "b" alone'):
        assert f"Holds: {words}" in checked(explainer.monotonicity(name, direction))
        certificate = json.loads((tmp_path / "proof.json").read_text())
        assert len(certificate["claims"][0]["proofs"][0]["steps"]) < 20
        certificate["claims"][0]["sign"] *= -1
        with pytest.raises(checker.Invalid):
            checker.check(certificate)

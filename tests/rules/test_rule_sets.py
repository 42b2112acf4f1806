"""Rule sets against the model's own predict, on every cell of small models."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from small_models import MODELS, schema, world

import xlogic
from xlogic.cli import main
from xlogic.results.surrogate_check import StandIn

CASES = [(kind, seed, constrained) for kind in MODELS for seed, constrained in ((0, False), (1, True), (2, False))]


def explainer_of(kind, seed=0, constrained=False, **options):
    known = world(kind, seed, constrained)
    return known, xlogic.Explainer(known.model, known.data, schema(kind, constrained), **options)


def meets(rule, table):
    met = np.ones(len(table), bool)
    for condition in rule.conditions:
        met &= [condition.holds(value) for value in table[condition.feature]]
    return met


def assert_never_wrong(rules, points, classes):
    expected = np.full(len(points), None)
    for rule in rules:
        met = meets(rule, points)
        assert met.any() and (classes[met] == rule.prediction).all(), str(rule)
        expected[met] = rule.prediction
    assert rules.predict(points).tolist() == expected.tolist()
    return pd.notna(expected)


@pytest.mark.parametrize(("kind", "seed", "constrained"), CASES)
def test_no_rule_disagrees_on_any_cell(kind, seed, constrained):
    known, explainer = explainer_of(kind, seed, constrained)
    rules = explainer.rules(coverage=0.9)
    covered = assert_never_wrong(rules, known.points, known.classes)
    assert rules.proved and rules.coverage == pd.notna(rules.predict(known.data)).mean() >= 0.9
    assert covered.all() or rules.complete is False
    for rule in rules:
        assert rule.coverage == meets(rule, known.data).mean()
        for spared in rule.conditions:
            others = [c.holds(v) for c in rule.conditions if c is not spared for v in known.points[c.feature]]
            wider = np.reshape(others, (-1, len(known.points))).all(axis=0)
            assert (known.classes[wider] != rule.prediction).any(), f"{rule} does not need {spared}"


@pytest.mark.parametrize(("kind", "seed", "constrained"), [case for case in CASES if case[1] < 2])
def test_a_complete_cover_answers_on_every_cell(kind, seed, constrained):
    known, explainer = explainer_of(kind, seed, constrained)
    rules = explainer.rules(known.data[:5], complete=True)
    assert rules.complete and rules.proved and "complete (proved)" in str(rules)
    assert assert_never_wrong(rules, known.points, known.classes).all()
    if kind == "tree":
        assert len(rules) <= known.model[-1].get_n_leaves()


@pytest.mark.parametrize("engine", ["sat", "smt"])
def test_other_engines(engine):
    known, explainer = explainer_of("tree", 0, True, engine=engine)
    rules = explainer.rules(complete=True, level="entity")
    assert rules.complete and assert_never_wrong(rules, known.points, known.classes).all()


def test_a_cover_that_stops_short_is_not_called_complete():
    known, explainer = explainer_of("tied forest")
    short = explainer.rules(known.data[:3], max_rules=4, complete=True)
    assert (len(short), short.complete, short.proved) == (4, False, False)
    none = explainer.rules(complete=True, total_time=0)
    assert (len(none), none.complete, none.proved, none.out_of_time) == (0, None, False, True)
    assert "time ran out" in str(none) and not explainer.rules(total_time=0).proved


@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_rules_that_had_no_time_to_grow_are_still_right(kind):
    known, explainer = explainer_of(kind)
    hurried = explainer.rules(known.data[:9], time_limit=0)
    assert hurried.coverage == 1 and not assert_never_wrong(hurried, known.points, known.classes).all()


def test_rows_that_meet_a_comparison_only_within_rounding():
    a = 1000 + 9 * np.random.default_rng(0).random(300)
    data = pd.DataFrame({"a": a, "b": a + 0.3}, dtype="float32")
    model = DecisionTreeClassifier(max_depth=3, max_features=1, random_state=1).fit(data, data["a"] // 2 % 2)
    described = {"entities": {"E": {"attributes": ["a", "b"]}}, "constraints": ["b == a + 0.3"]}
    rules = xlogic.Explainer(model, data, described).rules(complete=True)
    cuts, steps = (
        (model.tree_.threshold - 0.3 * model.tree_.feature)[model.tree_.feature >= 0],
        np.arange(-4, 5) / 2**14,
    )
    rows = pd.DataFrame([(x + i, x + j + 0.3) for x in cuts for i in steps for j in steps], None, ["a", "b"], "float32")
    fired = pd.notna(answers := rules.predict(rows))
    assert fired.sum() > 50 and (answers[fired] == model.predict(rows[fired])).all()
    assert pd.notna(rules.predict(data)).all()


def test_a_level_that_would_read_as_two_is_quoted():
    data = pd.DataFrame({"job": ["Arts and crafts", "Law, tax", "missing", "Sales"]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(data, ["a", "a", "b", "b"])
    assert set(map(str, xlogic.Explainer(model, data).rules())) == {
        'if job is "Arts and crafts" or "Law, tax" then a',
        'if job is Sales or "missing" then b',
    }


def test_budgets_and_held_out_rows():
    known, explainer = explainer_of("forest", 1)
    seen, unseen = known.data[:40], known.data[40:]
    rules = explainer.rules(seen, max_rules=3, held_out=unseen)
    assert len(rules) == 3 and rules.coverage == pd.notna(rules.predict(seen)).mean() < 0.95
    assert rules.held_out_coverage == pd.notna(rules.predict(unseen)).mean() == rules.coverage_of(unseen)
    curve, met = rules.to_frame(), [meets(rule, unseen) for rule in rules]
    assert curve["held_out_coverage"].tolist() == np.mean(met, axis=1).tolist()
    assert curve["held_out_cumulative"].tolist() == np.logical_or.accumulate(met).mean(axis=1).tolist()
    half = explainer.rules(coverage=0.5, held_out=0.25)
    assert half.on_held_out.rows == round(len(known.data) / 4) == len(known.data) - half.on_rows.rows
    assert half[-2].cumulative < 0.5 <= half.coverage
    assert json.loads(json.dumps(rules.to_dict()))["rules"][0]["coverage"] == rules[0].coverage
    assert pickle.loads(pickle.dumps(rules)).predict(unseen).tolist() == rules.predict(unseen).tolist()


def test_rules_abstain_outside_the_domain():
    known, explainer = explainer_of("tree", 1, True)
    rules, row = explainer.rules(complete=True), {"colour": "green", "flag": False, "count": 0, "age": 0, "size": 1.0}
    changes = [{}, {"colour": "pink"}, {"colour": "red"}, {"age": 2}, {"count": 9}, {"count": 0.5}, {"count": None}]
    rows = pd.DataFrame([row | change for change in [*changes, {"size": np.inf}]])
    assert rules.predict(rows).tolist() == [known.model.predict(rows[:1])[0], *[None] * 7]
    assert "(7 outside the domain)" in str(explainer.rules(rows))
    none = explainer.rules(rows[1:])
    assert (len(none), none.coverage, none.complete, none.predict(row).tolist()) == (0, 0, False, [None])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(max_depth=5, random_state=0)])
def test_real_numbers_up_to_each_bound(model, dtype):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(300, 3)).round(5), columns=list("abc")).astype(dtype)
    model.fit(data, data["a"] + data["b"] / 2 + random.normal(size=300) / 3 > 0)
    rules = xlogic.Explainer(model, data).rules(coverage=0.7)
    assert rules.coverage >= 0.7 and len(rules) < 10
    for rule in rules:
        ends = {name: [data[name].min(), data[name].max()] for name in data}
        for c in rule.conditions:
            ends[c.feature] = [
                end if bound is None else bound for bound, end in zip((c.low, c.high), ends[c.feature], strict=True)
            ]
            assert all(
                str(bound).removesuffix(".0") in str(c) and len(str(bound)) < 10 for bound in {c.low, c.high} - {None}
            )
        corners = pd.MultiIndex.from_product(ends.values(), names=list(ends)).to_frame(index=False).astype(dtype)
        assert set(model.predict(corners)) == set(rules.predict(corners)) == {rule.prediction}


def test_a_constant_model_needs_one_rule():
    data = pd.DataFrame({"a": [1.0, 2.0]})
    rules = xlogic.Explainer(DecisionTreeClassifier().fit(data, ["x", "x"]), data).rules()
    assert [str(rule) for rule in rules] == ["always x"] and rules.complete


@pytest.mark.parametrize("kind", ["forest", "xgboost", "linear"])
def test_certificates(kind, tmp_path, capsys):
    rules = explainer_of(kind)[1].rules(max_rules=4)
    rules.certificate(path := tmp_path / "rules.json")
    assert main(["check", str(path)]) == 0
    assert capsys.readouterr().out.count("Holds: every row where") == len(rules)
    forged = json.loads(path.read_text())
    forged["claims"][-1]["class"] ^= 1
    path.write_text(json.dumps(forged))
    assert main(["check", str(path)]) == 1


def test_text_groups_conditions_by_entity():
    rules = explainer_of("forest")[1].rules(max_rules=2)
    homes = {"colour": "Look", "flag": "Look", "size": "Body", "age": "Body", "count": "Stock"}
    first = str(rules).split("\n\n")[1]
    assert set(rules[0].entities) == {homes[condition.feature] for condition in rules[0].conditions}
    assert all(f"\n  {entity} " in first for entity in rules[0].entities)


def test_a_surrogates_rules_are_not_called_proved():
    explainer = explainer_of("tree")[1]
    explainer.core.binding.stand_in = note = StandIn("MLPClassifier", 0.93)
    rules = explainer.rules(complete=True)
    assert str(note) in str(rules).partition("Rule 1")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coverage": 95}, "coverage is 95"),
        ({"coverage": float("nan")}, "coverage is nan"),
        ({"max_rules": 0}, "max_rules is 0"),
        ({"max_rules": 2.5}, "max_rules is 2.5"),
        ({"held_out": 20}, "held_out is 20"),
        ({"held_out": 0.001}, "no held-out rows"),
        ({"rows": pd.DataFrame({"colour": ["red"]})}, "needs the column"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(xlogic.XlogicError, match=message):
        explainer_of("tree")[1].rules(**options)

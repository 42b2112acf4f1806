"""A counterfactual holds derived features, their sources and protected features, and says what it assumed."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main

ENTITIES = {
    "Loan": {"attributes": {"debt": {}, "ratio": {"derived_from": ["debt", "net"]}, "term": {}}},
    # The model does not read `net`, so `income` is a source only by way of it.
    "Person": {"attributes": {"income": {}, "net": {"derived_from": ["income"]}, "age": {"protected": True}}},
}
SCHEMA = {"entities": ENTITIES}
ROW = {"debt": 3, "income": 2, "ratio": 1.5, "age": 41, "term": 0}


@pytest.fixture(scope="module")
def loans():
    """Every feature can flip ROW alone, and `term` is the dearest way."""
    values = product([1, 2, 3, 4], [1, 2, 3, 4], [20, 39, 41, 45, 70], [0, 1])
    data = pd.DataFrame(values, columns=["debt", "income", "age", "term"])
    data.insert(2, "ratio", data.debt / data.income)
    granted = (data.debt < 3) | (data.income > 2) | (data.ratio < 1.4) | (data.age < 40) | (data.term > 0)
    return data, granted, DecisionTreeClassifier(random_state=0).fit(data, granted)


@pytest.fixture(scope="module")
def explainer(loans):
    return xlogic.Explainer(loans[2], loans[0], SCHEMA)


@pytest.mark.parametrize("cost", ["l1", "l0"])
@pytest.mark.parametrize("level", ["feature", "attribute", "entity"])
def test_only_free_features_change(explainer, level, cost):
    found, last = explainer.counterfactuals(ROW, 3, cost=cost, level=level)
    assert found.proved and list(found.changes) == ["term"] and last.proved and last.row is None
    assert found.restrictions == (
        "no change to age (protected)",
        "no change to ratio (derived, with no formula to recompute it by)",
        "no change to debt, income (a derived feature depends on it)",
    )
    assert list(explainer.explain(ROW, level=level).counterfactual.changes) == ["term"]


def test_a_linear_model_holds_them_too(loans):
    data = loans[0]
    model = LogisticRegression(max_iter=2000).fit(data, 4 * data.term - data.ratio - data.age / 20 > 0)
    assert list(xlogic.Explainer(model, data, SCHEMA).counterfactual(ROW | {"age": 20}).changes) == ["term"]


def test_a_derived_attribute_that_the_model_does_not_read_holds_nothing(loans):
    schema = {"attributes": {"age": {}, "band": {"derived_from": ["age"]}}}
    assert list(xlogic.Explainer(loans[2], loans[0], schema).counterfactual(ROW).changes) == ["age"]


def test_nor_does_a_derived_column_that_the_pipeline_drops(loans):
    data = loans[0]
    model = make_pipeline(
        make_column_transformer(("drop", ["ratio"]), remainder="passthrough"), DecisionTreeClassifier()
    )
    assert list(xlogic.Explainer(model.fit(data, data.debt < 3), data, SCHEMA).counterfactual(ROW).changes) == ["debt"]


@pytest.mark.parametrize("allowed", [True, "age", ["age"]])
def test_a_protected_feature_changes_when_asked_to(explainer, allowed):
    assert list(explainer.counterfactual(ROW, allow_protected=allowed).changes) == ["age"]
    assert list(explainer.explain(ROW, allow_protected=allowed).counterfactual.changes) == ["age"]
    assert explainer.verify_counterfactual(ROW, {"age": 39}, allow_protected=allowed).holds
    assert list(explainer.counterfactual(ROW, immutable=["age"], allow_protected=allowed).changes) == ["term"]


@pytest.mark.parametrize(("allowed", "message"), [(["agee"], "did you mean 'age'"), (1, "True, False or a list")])
def test_a_mistaken_permission_is_refused(explainer, allowed, message):
    with pytest.raises(xlogic.XlogicError, match=message):
        explainer.counterfactual(ROW, allow_protected=allowed)


@pytest.mark.parametrize(
    ("change", "options", "violation"),
    [
        ({"age": 39}, {}, "age = 39 is not an allowed change (protected)"),
        ({"ratio": 1.0}, {}, "ratio = 1 is not an allowed change (derived, with no formula to recompute it by)"),
        ({"income": 3}, {}, "income = 3 is not an allowed change (a derived feature depends on it)"),
        # No split of the tree lies between 41 and 45.
        ({"age": 45}, {}, "age = 45 is not an allowed change (protected)"),
        ({"age": 45}, {"allow_protected": True, "immutable": ["age"]}, "age = 45 is not an allowed change"),
        (
            {"age": 45},
            {"allow_protected": True, "limits": {"age": {"direction": "down"}}},
            "age = 45 is not an allowed change",
        ),
    ],
)
def test_a_proposal_that_moves_a_held_feature_is_refuted(explainer, change, options, violation):
    verdict = explainer.verify_counterfactual(ROW, change | {"term": 1}, **options)
    assert verdict.holds is False and verdict.violations == (violation,)


def test_a_verdict_of_nearest_says_what_was_held(explainer):
    verdict = explainer.verify_counterfactual(ROW, {"term": 1}, nearest=True)
    assert verdict.holds and "no change to age (protected)" in str(verdict)


def test_a_certificate_is_of_the_same_question(explainer, tmp_path, capsys):
    explainer.counterfactual(ROW, immutable=iter(["term"])).certificate(tmp_path / "none.json")
    explainer.counterfactual(ROW, allow_protected=iter(["age"])).certificate(tmp_path / "age.json")
    assert main(["check", str(tmp_path / "none.json"), str(tmp_path / "age.json")]) == 0
    assert "exists" in capsys.readouterr().out


def test_an_audit_holds_what_the_schema_or_the_audit_protects(loans, explainer, tmp_path):
    def changed(explainer, **options):
        (record,) = explainer.audit(pd.DataFrame([ROW]), 1, queries="counterfactual", **options).records()
        return list(record["counterfactual"]["changes"])

    plain, asked = xlogic.Explainer(loans[2], loans[0]), {"allow_protected": ["age"]}
    assert changed(explainer, out=tmp_path) == ["term"] and changed(explainer, counterfactual=asked) == ["age"]
    assert changed(plain) == changed(plain, protected="age", counterfactual=asked) == ["age"]
    assert "age" not in changed(plain, protected="age")
    with pytest.raises(xlogic.XlogicError, match="counterfactual was"):
        changed(explainer, out=tmp_path, counterfactual=asked)


def test_a_surrogates_alternative_holds_them_even_between_its_splits():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(400, 5)), columns=["debt", "income", "age", "term", "savings"])
    data["ratio"] = data.debt - data.income
    model = KNeighborsClassifier(3).fit(data, data.sum(axis=1) + 2 * data.term + random.normal(size=400) > 0)
    surrogate, alternatives = xlogic.Surrogate(model, data, SCHEMA, kind="tree"), []
    for _, row in data[surrogate.predict(data) == model.predict(data)][:12].iterrows():
        alternatives += filter(None, [surrogate.counterfactual(row).surrogate.alternative])
    assert alternatives and all(set(one.changes) <= {"term", "savings"} for one in alternatives)


def test_none_exists_says_that_nothing_is_made_missing():
    data = pd.DataFrame({"a": [1.0, 2.0, np.nan] * 5})
    found = xlogic.Explainer(DecisionTreeClassifier().fit(data, data.a.isna()), data).counterfactual({"a": 1.0})
    assert "none exists (proved).\n  Given that: no value is made missing." in str(found)


@pytest.mark.parametrize("command", ["counterfactual", "explain", "audit"])
@pytest.mark.parametrize(
    ("asked", "changed"), [("", "term"), ("--allow-protected", "age"), ("--allow-protected age", "age")]
)
def test_the_command_line_asks_with_an_option(loans, tmp_path, monkeypatch, capsys, command, asked, changed):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(loans[2], "m.skops")
    loans[0].to_csv("all.csv", index=False)
    pd.DataFrame([ROW]).to_csv("row.csv", index=False)
    (tmp_path / "s.json").write_text(json.dumps(SCHEMA))
    where = "--out out --jobs 1" if command == "audit" else "--row 0"
    assert main(f"{command} m.skops row.csv --reference all.csv --schema s.json --json {where} {asked}".split()) == 0
    out = capsys.readouterr().out
    answer = json.loads((tmp_path / "out/results.jsonl").read_text() if command == "audit" else out)
    assert list(answer.get("counterfactual", answer)["changes"]) == [changed]

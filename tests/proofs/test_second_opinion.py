"""z3 and cvc5 give each exported query its stated status, and contradict a claim that is false."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
import z3
from outside_solvers import cvc5_says
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from small_models import MODELS, schema, world
from xgboost import XGBClassifier

import xlogic
from examples import SUNNY, tennis
from xlogic.cli import main
from xlogic.proofs import checker
from xlogic.results.scores import Cause

STATUS = re.compile(r"^\(set-info :status (\w+)\)\n", re.M)


def z3_says(text):
    context = z3.Context()
    return z3.Z3_eval_smtlib2_string(context.ref(), text)


def opinions(text):
    """What is stated, and what the solvers answer without seeing it."""
    blind = STATUS.sub("", text)
    found = z3_says(blind).split()
    assert found == cvc5_says(blind).split()
    return STATUS.findall(text), found


@pytest.fixture
def asked(tmp_path):
    def ask(result):
        result.smtlib(tmp_path / "claim.smt2")
        return opinions((tmp_path / "claim.smt2").read_text())

    return ask


@pytest.fixture
def agreed(asked):
    def agree(result):
        stated, found = asked(result)
        assert stated == found
        return stated

    return agree


@cache
def explainer_of(kind, seed):
    given = world(kind, seed)
    return xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, seed % 4 > 1)))


CASES = [(kind, seed, level) for kind in MODELS for seed, level in ((0, "feature"), (3, "entity"))]


@pytest.mark.parametrize(("kind", "seed", "level"), CASES)
def test_explanations_get_their_stated_status(kind, seed, level, agreed):
    explainer = explainer_of(kind, seed)
    row = explainer.data.iloc[seed]
    reason = explainer.abductive(row, level=level)
    assert agreed(reason) == ["sat", "unsat", *["sat"] * len(reason.features)]
    contrast = explainer.contrastive(row, level=level)
    assert agreed(contrast) == ["sat", *["unsat"] * len(contrast.features)]
    for options in {"target": 0}, {}, {"cost": "l0"}:
        assert agreed(explainer.counterfactual(row, level=level, **options))[-1] == "unsat"
    assert agreed(explainer.counterfactual(row, immutable=list(explainer.data))) == ["sat", "unsat"]
    assert "sat" in agreed(explainer.responsibility(row, level=level))


@pytest.mark.parametrize(("kind", "seed", "level"), CASES)
def test_false_explanations_get_the_opposite(kind, seed, level, asked):
    explainer = explainer_of(kind, seed)
    row = explainer.data.iloc[seed]
    reason = explainer.abductive(row, level=level)
    assert asked(replace(reason, features=reason.features[1:], proved=False)) == (["sat", "unsat"], ["sat", "sat"])
    for cost, more in ("l0", 1), ("l1", 1e-3):
        found = explainer.counterfactual(row, cost=cost, level=level)
        assert asked(replace(found, lower_bound=found.cost + more))[1] == ["sat", "sat", "sat"]
        assert asked(replace(found, row_cost=found.row_cost - more))[1] == ["sat", "unsat", "unsat"]
    assert asked(replace(found, point=found.subject.row.values))[1] == ["sat", "unsat", "unsat"]
    scores = explainer.responsibility(row, level=level)
    name = scores.scores.idxmax()
    unknown = dict.fromkeys(scores.causes, Cause(0.0, 1.0))
    smaller = Cause(0.0, 1 / (1 / scores.scores[name] + 1))
    assert asked(replace(scores, causes=unknown | {name: smaller})) == (["sat", "unsat"], ["sat", "sat"])


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", MODELS)
def test_verdicts_get_their_stated_status(kind, seed, agreed, asked):
    explainer = explainer_of(kind, seed)
    row = explainer.data.iloc[seed]
    for features in [], explainer.abductive(row).features:
        verdict = explainer.verify(row, features)
        assert ("unsat" in agreed(verdict)) == verdict.holds
    exact = " and ".join(
        f"{name} == {value!r}" for name, value in explainer.data.dropna().to_dict("records")[0].items()
    )
    for rule in "count >= 2", exact:
        for target in explainer.classes:
            verdict = explainer.verify_rule(rule, target)
            assert agreed(verdict) == ["unsat" if verdict.holds else "sat"]
    unfair = next(v for name in explainer.features if (v := explainer.fairness([name])).holds is False)
    assert agreed(unfair) == ["sat", "sat"]
    (independent,) = unfair.basis
    stated, found = asked(replace(unfair, basis=(independent._replace(pair=()),)))
    assert set(stated) == {"unsat"} and "sat" in found


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "linear"])
def test_fairness_is_unsatisfiable_even_where_rows_lie_on_ties(kind, agreed):
    data = world(kind, 4).data.dropna()[["count", "age", "size"]]
    model = MODELS[kind](4).fit(data, np.arange(len(data)) % 2)
    explainer, places = xlogic.Explainer(model, data), data.drop_duplicates(["count", "age"]).to_dict("records")
    verdicts = (explainer.fairness(["size"], f"count == {at['count']} and age == {at['age']}") for at in places)
    verdict = next(one for one in verdicts if one.holds)
    assert verdict.holds and agreed(verdict) == ["unsat"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [XGBClassifier(n_estimators=30, max_depth=4, n_jobs=1), LogisticRegression()])
def test_that_a_large_model_never_reads_a_feature_needs_no_search(model, classes, agreed, tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 10))).add_prefix("f").assign(sex=["f", "m"] * 500)
    model = make_pipeline(make_column_transformer(("drop", ["sex"]), remainder="passthrough"), model)
    model.fit(data, pd.qcut(data.drop(columns="sex").sum(axis=1), classes, labels=False))
    verdict = xlogic.Explainer(model, data).fairness(["sex"])
    assert verdict.holds and agreed(verdict) == ["unsat"] * (classes - 1)
    verdict.certificate(tmp_path / "proof.json")
    certificate = checker.read((tmp_path / "proof.json").read_bytes())
    assert any(line.startswith("Holds:") for line in checker.check(certificate))
    certificate["claims"][0]["features"] = [0]
    with pytest.raises(checker.Invalid):
        checker.check(certificate)


def test_a_tie_is_excluded_beside_a_comparison_between_columns(agreed):
    explainer = explainer_of("tree", 7)
    tied = {"colour": "red", "flag": True, "count": 2, "age": 2, "size": 1.0}
    chances = sorted(explainer.model.predict_proba(pd.DataFrame([tied]))[0])
    assert chances[-1] == chances[-2]
    assert "unsat" in agreed(explainer.abductive(tied))
    assert z3_says(explainer.encode(tied, "smtlib", list(tied))).split() == ["unsat"]


def test_a_multi_class_svc_is_exported(agreed):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    model = SVC(kernel="linear").fit(data, np.digitize(data["a"] + data["b"], [-1, 1]))
    assert agreed(xlogic.Explainer(model, data).counterfactual(data.iloc[0])) == ["sat", "sat", "unsat"]


@pytest.mark.parametrize(("kind", "seed"), [("tree", 0), ("linear", 2)])
def test_wider_answers_get_their_stated_status(kind, seed, agreed):
    explainer = explainer_of(kind, seed)
    row = explainer.data.iloc[seed]
    assert agreed(explainer.abductive(row, weights={"age": 0.5})).count("unsat") == 2
    assert "unsat" in agreed(explainer.attribution(row))
    assert "unsat" in agreed(explainer.responsibility(row, kind="minimal"))
    for options in {"max_changes": 2, "limits": {"count": {"step": 2}}}, {"cost": "linf"}, {"cost": "quantile"}:
        assert agreed(explainer.counterfactual(row, **options))[-1] == "unsat"
    for direction in "up", "down":
        verdict = explainer.monotonicity("count", direction)
        assert agreed(verdict) == (["unsat"] if verdict.holds else ["sat", "sat"])


def test_what_cannot_be_exported_writes_nothing(tmp_path):
    explainer = xlogic.Explainer(*tennis())
    with pytest.raises(xlogic.QueryError, match=r"no formula.*drawn"):
        explainer.responsibility(SUNNY, kind="expected").smtlib(tmp_path / "claim.smt2")
    with pytest.raises(xlogic.QueryError, match=r"no formula.*time_limit"):
        explainer.explain(SUNNY).smtlib(tmp_path / "claim.smt2", time_limit=0)
    assert not list(tmp_path.iterdir())


def test_names_stay_text(agreed):
    odd = "\n(assert false)\r(reset)|é\u2028"
    data = pd.DataFrame({f"a{odd}": [0, 0, 1, 1] * 3, "b": [0, 1] * 6, "c": [0, 1, 1] * 4})
    model = DecisionTreeClassifier().fit(data, np.where(data.iloc[:, 0] & data["b"], f"yes{odd}", f"no{odd}"))
    entities = {f"E{odd}": {"attributes": [f"a{odd}", "c"]}, "F": {"attributes": ["b"]}}
    explainer = xlogic.Explainer(model, data, {"entities": entities})
    for level in "feature", "entity":
        assert "sat" in agreed(explainer.explain(data.iloc[0], level=level))
        assert "unsat" in agreed(explainer.counterfactual(data.iloc[0], cost="l0", level=level))
    assert agreed(explainer.fairness([f"a{odd}"])) == ["sat", "sat"]


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, data = tennis()
    skops.io.dump(model, "model.skops")
    data.to_csv("data.csv", index=False)
    assert main(["explain", "model.skops", "data.csv", "--row", "0", "--smtlib", "1.smt2"]) == 0
    assert main(["fairness", "model.skops", "data.csv", "--protected", "Wind", "--smtlib", "2.smt2"]) == 1
    for name in "1.smt2", "2.smt2":
        text = (tmp_path / name).read_text()
        assert z3_says(text).split() == cvc5_says(text).split() == STATUS.findall(text) != []

"""Certificates and audits of calibrated, voting and stacked models."""

import json
from copy import deepcopy

import pytest
import skops.io
from test_import_ensembles import SCHEMA, explainer_of, fitted, world

import xlogic
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge

pytestmark = pytest.mark.filterwarnings("ignore:divide by zero")

KINDS = [
    *("sigmoid of five", "isotonic of float32", "sigmoid of linear", "one isotonic", "one sigmoid of three", "soft"),
    *("soft of three", "hard with ties", "hard of three", "stacking", "stacking of three", "bagged boosters"),
]


def written(result, folder):
    result.certificate(folder / "proof.json")
    return json.loads((folder / "proof.json").read_text())


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_claim(kind, tmp_path):
    explainer, row = explainer_of(kind), world(kind).data.iloc[1]
    answers = {
        "Sufficient": explainer.abductive(row),
        "No row": explainer.counterfactual(row),
        "Responsibility": explainer.responsibility(row),
        "differ only in": explainer.fairness("flag", "count == 6 and age == 0"),
    }
    for words, answer in answers.items():
        assert words in "\n".join(checker.check(written(answer, tmp_path)))


def test_bands(tmp_path):
    given, bands = world("sigmoid of five"), {"low": None, "middle": 0.4, "high": 0.6}
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(SCHEMA), bands=bands)
    row = given.data[explainer.predict(given.data) == "middle"].iloc[0]
    assert "Sufficient" in "\n".join(checker.check(written(explainer.abductive(row), tmp_path)))


def steps_of(certificate):
    return [step for proof in certificate["claims"][0]["proofs"] for step in proof["steps"]]


@pytest.mark.parametrize("kind", ["sigmoid of five", "isotonic of float32", "stacking", "hard"])
def test_a_proof_fails_for_a_reason_that_lacks_a_feature(kind, tmp_path):
    model, data = fitted(kind)
    explainer = xlogic.Explainer(model, data)
    for place in range(3):
        certificate = written(explainer.abductive(data.iloc[place]), tmp_path)
        for name in certificate["claims"][0]["fixed"]:
            forged = deepcopy(certificate)
            forged["claims"][0]["fixed"].remove(name)
            forged["claims"][0]["needed"] = None
            with pytest.raises(checker.Invalid):
                checker.check(forged)


def test_the_checker_bounds_the_curves_itself(tmp_path):
    certificate = written(explainer_of("sigmoid of five").abductive(world("sigmoid of five").data.iloc[1]), tmp_path)
    claim = certificate["claims"][0]
    claim["needed"] = None
    for term in certificate["model"]["terms"]:  # Each curve moves far towards the other class.
        next(link for link in term["links"] if link[0] == "logistic")[2] += -5 if claim["class"] else 5
    with pytest.raises(checker.Invalid, match="does not rule out"):
        checker.check(certificate)


def test_a_vote_must_list_every_coalition(tmp_path):
    certificate = written(explainer_of("hard").abductive(world("hard").data.iloc[1]), tmp_path)
    claim = certificate["claims"][0]
    del certificate["model"]["coalitions"][1 - claim["class"]][0], claim["proofs"][0]
    with pytest.raises(checker.Invalid, match="coalition"):
        checker.check(certificate)


@pytest.mark.parametrize("kind", ["sigmoid of five", "one sigmoid"])
def test_another_calibration_is_another_model(kind, tmp_path):
    given = world(kind)
    certificate, other = written(explainer_of(kind).abductive(given.data.iloc[1]), tmp_path), deepcopy(given.model)
    checker.check(certificate, judge=ModelJudge(other))
    other.calibrated_classifiers_[-1].calibrators[0].b_ += 1e-3
    with pytest.raises(checker.Invalid, match="another model"):
        checker.check(certificate, judge=ModelJudge(other))


@pytest.mark.parametrize("kind", ["isotonic of boosters", "hard", "stacking"])
def test_an_audit_of_a_model_from_a_file(kind, tmp_path):
    given = world(kind)
    skops.io.dump(given.model, tmp_path / "model.skops")
    explainer = xlogic.Explainer(
        xlogic.load_model(tmp_path / "model.skops"), given.data, xlogic.Schema.from_dict(SCHEMA)
    )
    explainer.audit(
        given.data.head(3), 1, out=tmp_path / "audit", queries=["abductive"], certificates=True, protected="flag"
    )
    assert len(paths := list((tmp_path / "audit" / "certificates").glob("*.json"))) >= 3
    assert checker.main(list(map(str, paths)), ModelJudge(given.model)) == 0

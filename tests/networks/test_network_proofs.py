"""Certificates and exported formulas about networks."""

import json
import random
from copy import deepcopy

import pytest
import skops.io
from outside_solvers import cvc5_says
from small_models import CONSTRAINTS, schema, world
from test_network_numbers import fitted

import xlogic
from xlogic.cli import main
from xlogic.proofs import checker


def explainer_of(kind, seed, constraints=0):
    given = world(kind, seed)
    return xlogic.Explainer(given.model, given.data, schema(kind, False) | {"constraints": CONSTRAINTS[:constraints]})


def certified(result, folder):
    result.certificate(folder / "proof.json")
    return checker.read((folder / "proof.json").read_bytes())


def said(result, folder):
    return "\n".join(checker.check(certified(result, folder)))


def accepts(given):
    try:
        return bool(checker.check(given))
    except (checker.Invalid, checker.Unreadable):
        return False


@pytest.mark.parametrize(
    ("kind", "seed", "level", "constraints"),
    [("network", 0, "feature", 0), ("network", 1, "entity", 2), ("deep network", 3, "feature", 2)],
)
def test_every_certificate_is_accepted(kind, seed, level, constraints, tmp_path):
    explainer = explainer_of(kind, seed, constraints)
    row = explainer.data.iloc[seed]
    assert "Minimal" in said(explainer.abductive(row, level=level), tmp_path)
    assert "Holds" in said(explainer.contrastive(row, level=level), tmp_path)
    for options in {}, {"cost": "l0"}, {"max_changes": 2}, {"target": 0}:
        assert "No row" in said(explainer.counterfactual(row, level=level, **options), tmp_path)
    scores = explainer.responsibility(row, level=level)
    lines = said(scores, tmp_path).splitlines()[-len(scores.scores) :]
    assert [eval(line.rpartition(": ")[2]) for line in lines] == pytest.approx(scores.scores.tolist())


@pytest.mark.parametrize("layers", [(12,), (7, 5)])
def test_real_numbers(layers, tmp_path):
    _, data, explainer = fitted(layers)
    for query in explainer.abductive, explainer.counterfactual, explainer.robustness:
        assert said(query(data.iloc[1]), tmp_path)


def test_a_feature_that_no_unit_reads(tmp_path):
    model, data = deepcopy(fitted((12,))[:2])
    model.coefs_[0][4] = 0
    forged = certified(xlogic.Explainer(model, data).fairness("e"), tmp_path)
    assert "Holds" in "".join(checker.check(forged))
    forged["claims"][0]["features"] = [0]
    assert not accepts(forged)


def disturbed(given, generator):
    given = deepcopy(given)
    for step in (step for proof in given["claims"][0]["proofs"] for step in proof["steps"]):
        for numbers in filter(None, map(step.get, ["units", "mix"])):
            numbers[generator.randrange(len(numbers))] *= generator.choice([0, -1, 2, 1e9, 1, 1, 1])
        if "units" in step:
            step["price"] *= generator.choice([0, -1, 2, 1, 1])
            step["cuts"] |= {str(generator.randrange(5)): generator.choice([0, 0, -1.0, 1.0])}
    return given


@pytest.mark.parametrize("layers", [(12,), (7, 5)])
def test_no_multipliers_make_a_false_claim_pass(layers, tmp_path):
    (_, data, explainer), generator = fitted(layers), random.Random(0)
    reason = certified(explainer.abductive(data.iloc[1]), tmp_path)
    reason["claims"][0] |= {"fixed": reason["claims"][0]["fixed"][1:], "needed": None}
    nearest = certified(found := explainer.counterfactual(data.iloc[1]), tmp_path)
    nearest["claims"][0]["budget"] = found.cost * 1.001
    for false in reason, nearest:
        assert not accepts(false) and not any(accepts(disturbed(false, generator)) for _ in range(15))


def test_a_changed_weight_is_not_the_model(tmp_path, monkeypatch):
    (model, data, explainer), _ = fitted((7, 5)), monkeypatch.chdir(tmp_path)
    skops.io.dump(model, "model.skops")
    given = certified(explainer.abductive(data.iloc[1]), tmp_path)
    assert main(["check", "proof.json", "--model", "model.skops"]) == 0
    given["model"]["network"]["layers"][0][0][0][0] += 1e-12
    (tmp_path / "proof.json").write_text(json.dumps(given))
    assert main(["check", "proof.json", "--model", "model.skops"]) == 1


@pytest.mark.parametrize(("kind", "seed"), [("network", 0), ("deep network", 3)])
def test_smtlib_is_unsatisfiable_exactly_for_sufficient_features(kind, seed):
    explainer = explainer_of(kind, seed, 3)
    reason = explainer.abductive(row := explainer.data.iloc[seed]).features
    assert cvc5_says(explainer.encode(row, "smtlib", reason)) == "unsat\n"
    assert cvc5_says(explainer.encode(row, "smtlib", reason[1:])) == "sat\n"


def test_formats_that_cannot_hold_the_question(tmp_path):
    explainer, path = explainer_of("network", 0), tmp_path / "network.onnx"
    row = explainer.data.iloc[0]
    for asked, arguments, words in [
        (explainer, {"format": "dimacs"}, "smtlib or vnnlib"),
        (explainer, {"format": "vnnlib"}, "network="),
        (explainer_of("network", 0, 1), {"format": "vnnlib", "network": path}, "constraints"),
        (explainer_of("tree", 0), {"format": "vnnlib", "network": path}, "neural networks"),
    ]:
        with pytest.raises(xlogic.QueryError, match=words):
            asked.encode(row, **arguments)
    assert not path.exists()


def test_what_has_no_certificate_writes_nothing(tmp_path):
    _, data, explainer = fitted((12,))
    with pytest.raises(xlogic.QueryError, match="margin"):
        explainer.counterfactual(data.iloc[0], margin=0.01).certificate(tmp_path / "proof.json")
    assert not list(tmp_path.iterdir())

"""Every certificate is accepted, and says what its result says."""

import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from small_models import CONSTRAINTS, MODELS, schema, world
from xgboost import XGBClassifier

import xlogic
from examples import SUNNY, tennis
from xlogic.cli import main
from xlogic.proofs import checker
from xlogic.proofs.prover import Recorder


@cache
def explainer_of(kind, seed, engine="auto"):
    given = world(kind, seed)
    rules = {"constraints": CONSTRAINTS[: 2 + seed // 4] * (seed % 4 > 1)}
    return xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, False) | rules), engine)


def checked(result, path):
    result.certificate(path)
    return "\n".join(checker.check(checker.read(path.read_bytes())))


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", MODELS)
def test_every_certificate_is_accepted(kind, seed, level, tmp_path):
    explainer, path = explainer_of(kind, seed, "smt" if seed == 5 else "auto"), tmp_path / "proof.json"
    row = explainer.data.iloc[seed]
    assert "Minimal" in checked(explainer.abductive(row, inflate=kind != "linear", level=level), path)
    if (contrast := explainer.contrastive(row, level=level)).features:
        assert checked(contrast, path).count("Holds:") == len(contrast.features)
    requests = [{"cost": "l0"}, {"cost": "l0", "immutable": ["colour", "count", "age"]}]
    requests += [{}, {"target": 0, "weights": {"colour": 0.1}}, {"limits": {"age": {"direction": "up"}}}]
    for options in requests:
        found = explainer.counterfactual(row, level=level, **options)
        text = checked(found, path)
        assert ("exists" in text) == (found.row is None)
        if found.row is not None:
            cost = text.partition("That costs ")[2].partition(". No row")[0]
            assert float(cost) == pytest.approx(found.row_cost)
    scores = explainer.responsibility(row, level=level)
    lines = checked(scores, path).splitlines()[-len(scores.scores) :]
    assert [eval(line.rpartition(": ")[2]) for line in lines] == pytest.approx(scores.scores.tolist())


def test_an_impossible_counterfactual_is_certified_without_a_budget(tmp_path):
    explainer = explainer_of("tree", 1)
    found = explainer.counterfactual(explainer.data.iloc[0], immutable=list(explainer.data))
    assert " exists." in checked(found, tmp_path / "proof.json")


def test_a_slight_lead_under_softmax_holds_for_the_earlier_class(tmp_path):
    data = pd.DataFrame({"a": [0, 1, 2] * 10})
    model = XGBClassifier(n_estimators=1, max_depth=1, base_score=0.0, min_child_weight=0).fit(data, data["a"])
    document = json.loads(model.get_booster().save_raw("json"))
    trees = document["learner"]["gradient_booster"]["model"]["trees"]
    for tree, leaves in zip(trees, [(5e-8, 0.0), (0.0, 1.0), (-1.0, -1.0)], strict=True):
        tree["split_conditions"] = [1.0, *leaves]
    model.load_model(bytearray(json.dumps(document).encode()))
    found = xlogic.Explainer(model, data).counterfactual({"a": 0})
    assert found.proved and '"a" = 1' in checked(found, tmp_path / "proof.json")


def test_a_proof_may_split_off_the_last_cell_of_a_switch(tmp_path):
    data = pd.DataFrame({"a": [0, 1, 2] * 4, "b": [0, 1, 2] * 4})
    tied = XGBClassifier(n_estimators=1, gamma=1e6, base_score=0.1).fit(data, data["a"])
    entities = {"E": {"attributes": {name: {"type": "category"} for name in data}}}
    found = xlogic.Explainer(tied, data, {"entities": entities}).counterfactual(data[:1], cost="l0", level="entity")
    assert " exists." in checked(found, tmp_path / "proof.json")


@pytest.mark.parametrize("model", [LGBMClassifier(n_estimators=9, verbose=-1), XGBClassifier(n_estimators=2)])
def test_a_counterfactual_that_only_leaves_zero_is_certified(model, tmp_path):
    data = pd.DataFrame({"a": [-0.5, 0.0, 0.5] * 30})
    found = xlogic.Explainer(model.fit(data, data["a"] < 0), data).counterfactual({"a": 0.0})
    assert found.proved and "gives a row of another class" in checked(found, tmp_path / "proof.json")


@pytest.mark.parametrize("steps", [[], [KBinsDiscretizer(3, encode="ordinal", strategy="uniform")]])
def test_a_number_that_moves_no_linear_score_within_its_cell_is_certified(steps, tmp_path):
    """Its weight is zero, or it is binned."""
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)).round(2), columns=list("abc"))
    model = make_pipeline(*steps, LogisticRegression()).fit(rows, rows.a + rows.b > 0)
    model[-1].coef_[0, 2] = 0
    explainer = xlogic.Explainer(model, rows)
    for place in range(5):
        assert checked(explainer.responsibility(rows.iloc[place]), tmp_path / "proof.json").endswith('"c": 0')


def test_a_proof_that_the_checker_rejects_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(Recorder, "none", lambda *_: [{"steps": [], "bonus": 0.0}])
    with pytest.raises(xlogic.QueryError, match=r"no certificate was written.*a branch of a proof is missing"):
        xlogic.Explainer(*tennis()).abductive(SUNNY).certificate(tmp_path / "proof.json")
    assert not list(tmp_path.iterdir())


def test_checking_before_writing_has_the_checkers_own_time_limit(tmp_path, monkeypatch):
    result, now = xlogic.Explainer(*tennis()).abductive(SUNNY), checker.monotonic()
    monkeypatch.setattr(checker, "monotonic", lambda: now + 300)
    result.certificate(tmp_path / "proof.json", 60)
    monkeypatch.setattr(checker, "monotonic", lambda: now + 900)
    with pytest.raises(xlogic.QueryError, match="not checked in 600 s"):
        result.certificate(tmp_path / "proof.json", 60)


def test_a_rule_that_no_row_meets_is_not_certified(tmp_path):
    verdict = xlogic.Explainer(*tennis()).verify_rule("Outlook == 'sunny' and Outlook == 'rain'", "yes")
    with pytest.raises(xlogic.QueryError, match="no certificate was written"):
        verdict.certificate(tmp_path / "proof.json")


def test_an_unproved_reason_is_certified_as_sufficient_only(tmp_path):
    text = checked(xlogic.Explainer(*tennis()).abductive(SUNNY, time_limit=0), tmp_path / "proof.json")
    assert "Sufficient" in text and "Minimal" not in text


@pytest.mark.parametrize(
    ("kind", "query", "options", "reason"),
    [
        ("tree", "attribution", {"time_limit": 0}, "only some of the reasons"),
        ("tree", "principal_reasons", {}, "counted on the data"),
    ],
)
def test_what_cannot_be_certified_says_so(kind, query, options, reason, tmp_path):
    explainer = explainer_of(kind, 1)
    with pytest.raises(xlogic.QueryError, match=f"no certificate.*{reason}"):
        getattr(explainer, query)(explainer.data.iloc[0], **options).certificate(tmp_path / "proof.json")
    assert not list(tmp_path.iterdir())


def test_a_pickled_result_keeps_its_answer_but_not_its_explainer(tmp_path):
    result = xlogic.Explainer(*tennis()).explain(SUNNY)
    again = pickle.loads(pickle.dumps(result))
    assert again.to_dict() == result.to_dict()
    with pytest.raises(xlogic.QueryError, match="pickled"):
        again.certificate(tmp_path / "proof.json")


@pytest.mark.parametrize("kind", MODELS)
def test_the_model_is_confirmed_after_saving_and_loading(kind, tmp_path, capsys):
    for seed in 0, 3:
        skops.io.dump(world(kind, seed).model, tmp_path / f"{seed}.skops")
    given, proof = world(kind, 0), str(tmp_path / "proof.json")
    xlogic.Explainer(given.model, given.data[:40]).abductive(given.data.iloc[0]).certificate(proof)
    first = json.loads((tmp_path / "proof.json").read_text())["fingerprint"]
    explainer_of(kind, 0).abductive(given.data.iloc[1]).certificate(proof)
    assert json.loads((tmp_path / "proof.json").read_text())["fingerprint"] == first
    assert main(["check", proof, "--model", str(tmp_path / "0.skops")]) == 0
    assert "is the given one" in capsys.readouterr().out
    assert main(["check", proof, "--model", str(tmp_path / "3.skops")]) == 1
    assert "another model" in capsys.readouterr().out


def test_the_checker_runs_as_a_lone_file_without_site_packages(tmp_path):
    xlogic.Explainer(*tennis()).explain(SUNNY).certificate(tmp_path / "proof.json")
    with open(checker.__file__) as source:
        (tmp_path / "lone.py").write_text(source.read())
    done = subprocess.run([sys.executable, "-I", "-S", "lone.py", "proof.json"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b'"Humidity": 1\n' in done.stdout


@pytest.mark.parametrize("what", checker.LIMITS)
def test_what_the_checker_would_refuse_for_size_is_not_written(what, tmp_path, monkeypatch):
    """The writer refuses at the largest limit that the checker refuses at."""
    explainer = explainer_of("forest", 2)
    result = explainer.responsibility(explainer.data.iloc[2])
    counts, real = [], checker.limit
    result.certificate(tmp_path / "proof.json")
    with monkeypatch.context() as patch:
        patch.setattr(checker, "limit", lambda count, kind: counts.append(count * (kind == what)) or real(count, kind))
        checker.check(checker.read((tmp_path / "proof.json").read_bytes()))
    assert max(counts) > 0
    monkeypatch.setitem(checker.LIMITS, what, max(counts) - 1)
    assert checker.main([str(tmp_path / "proof.json")]) == 2
    with pytest.raises(xlogic.QueryError, match=f"no certificate was written: it is too large.*{what}"):
        result.certificate(tmp_path / "other.json")
    assert not (tmp_path / "other.json").exists()


def test_out_of_time_is_neither_valid_nor_invalid(tmp_path, capsys):
    xlogic.Explainer(*tennis()).explain(SUNNY).certificate(tmp_path / "proof.json")
    assert main(["check", str(tmp_path / "proof.json"), "--time-limit", "0"]) == 3
    assert capsys.readouterr().out.endswith("proof.json: undecided after 0 s; raise --time-limit\n")


@pytest.mark.parametrize("seconds", ["5", -1, float("nan")])
def test_a_time_limit_that_makes_no_sense_is_named(seconds, tmp_path):
    with pytest.raises(xlogic.QueryError, match="time_limit is"):
        xlogic.Explainer(*tennis()).abductive(SUNNY).certificate(tmp_path / "proof.json", seconds)

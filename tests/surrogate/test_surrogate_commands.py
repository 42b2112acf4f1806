"""`--surrogate` gives what the class gives."""

import json
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import skops.io
from opaque_models import people, pipeline
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import xlogic
from xlogic.cli import main


@cache
def surrogate():
    return xlogic.Surrogate(pipeline("mlp"), people(), kind="tree")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(pipeline("mlp"), "model.skops")
    people().assign(outcome="unknown").to_csv("data.csv", index=False)

    def command(name, *options):
        status = main([name, "model.skops", "data.csv", *map(str, options)])
        return status, "".join(capsys.readouterr())

    return command


def test_an_unsupported_model_is_pointed_to_the_option(run):
    (model := deepcopy(pipeline("mlp")))[-1].activation = "tanh"
    skops.io.dump(model, "model.skops")
    status, text = run("explain", "--row", 0)
    assert status == 2 and "'tanh'" in text and "--surrogate" in text
    status, text = run("abductive", "--row", 0, "--surrogate")
    assert status == 0 and "not about the MLPClassifier" in text


def test_rows_are_explained_only_where_they_agree(run, tmp_path):
    same = surrogate().agrees(people())
    good, bad = int(same.argmax()), int(same.argmin())
    status, text = run("abductive", "--row", good, "--surrogate", "tree", "--json")
    assert status == 0 and json.loads(text) == surrogate().abductive(people().iloc[good]).to_dict()
    status, text = run("explain", "--row", bad, "--surrogate", "tree")
    assert status == 3 and "no explanation" in text and "Sufficient" not in text
    claims = [{"claim": "sufficient", "row": row, "features": list(people())} for row in (bad, good)]
    (tmp_path / "claims.json").write_text(json.dumps(claims))
    status, text = run("verify", "claims.json", "--surrogate", "tree", "--json", "--certificates", "proofs")
    assert status == 3 and [verdict["holds"] for verdict in json.loads(text)["verdicts"]] == [None, True]
    assert [path.name for path in (tmp_path / "proofs").iterdir()] == ["2.json"]
    text = run("verify", "claims.json", "--surrogate", "tree")[1]
    assert "no explanation" in text and "Holds for the surrogate" in text and "On the MLPClassifier" in text


@pytest.mark.parametrize(
    "options",
    [
        ("rules", "--dmn", "rules.dmn", "--coverage", 0.5),
        ("summary", "--first", 2),
        ("fairness", "--protected", "region"),
    ],
)
def test_other_commands_say_whom_they_are_about(run, options):
    status, text = run(*options, "--surrogate", "tree")
    assert status != 2 and "not about the MLPClassifier" in text


def test_a_file_is_read_in_the_levels_that_the_opaque_model_knows(run):
    data = people().assign(region=people()["region"].map({"north": "01", "south": "02", "east": "03"}))
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["region"]))
    skops.io.dump(make_pipeline(steps, SVC()).fit(data, np.where(data["region"] == "01", "a", "b")), "model.skops")
    data.to_csv("data.csv", index=False)
    told = json.loads(run("abductive", "--row", 0, "--surrogate", "tree", "--json")[1])
    assert told["conditions"][0]["value"] == data["region"][0] and told["surrogate"]["fidelity"] == 1


def test_a_saved_surrogate_confirms_its_certificate(run):
    asked = "abductive", "--row", int(surrogate().agrees(people()).argmax()), "--certificate", "proof.json"
    assert run(*asked, "--surrogate", "tree", "--save-surrogate", "saved.skops")[0] == 0
    assert main(["check", "proof.json", "--model", "saved.skops"]) == 0
    assert "needs --surrogate" in run(*asked, "--save-surrogate", "saved.skops")[1]
    assert "one of the inputs" in run(*asked, "--surrogate", "--save-surrogate", "model.skops")[1]


def test_a_model_of_unnamed_columns(run):
    rows = people()[["income", "debt"]]
    skops.io.dump(SVC().fit(rows.to_numpy(), rows["income"] > 5), "model.skops")
    rows.to_csv("data.csv", index=False)
    told = json.loads(run("abductive", "--row", 0, "--surrogate", "tree", "--json")[1])
    assert "x0" in told["features"]

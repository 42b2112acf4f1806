"""compare, score-range and sensitivity as commands, as claims in a file, and as findings of an audit."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main

CLAIMS = """
- {id: copy, claim: same, other: copy.skops}
- {id: rival, claim: same, other: rival.skops, classes: {"False": stay, "True": leave}}
- {id: capped, claim: score, at_most: 30%, where: debt >= 3, class: stay}
- {id: low, claim: score, at_least: 0.5}
- {id: small, claim: sensitivity, features: [age], at_most: 0.02}
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("release"), np.random.default_rng(0)
    data = pd.DataFrame({"age": random.integers(4, size=120), "debt": random.integers(5, size=120)})
    data["fee"] = random.integers(8, size=120) + 0.5
    leaves = data.debt + data.age / 3 + random.normal(size=120) / 2 > 2.4
    model = GradientBoostingClassifier(n_estimators=20).fit(data[["age", "debt"]], np.where(leaves, "leave", "stay"))
    rival = DecisionTreeClassifier(max_depth=3).fit(data[["fee", "debt"]], leaves)
    for name, saved in ("model", model), ("copy", model), ("rival", rival):
        skops.io.dump(saved, folder / f"{name}.skops")
    data.to_csv(folder / "data.csv", index=False, sep=";", decimal=",")  # Only the rival says that fee is a number.
    (folder / "claims.yaml").write_text(CLAIMS)
    return folder, model, rival, data


def run(release, capsys, command, *words):
    status = main([command, *(str(release[0] / name) for name in ("model.skops", "data.csv")), *map(str, words)])
    printed = capsys.readouterr()
    return status, json.loads(printed.out) if "--json" in words else printed.out + printed.err


def test_compare(release, capsys):
    folder, model, rival, data = release
    assert run(release, capsys, "compare", folder / "copy.skops")[0] == 0
    status, text = run(release, capsys, "compare", folder / "rival.skops")
    assert status == 2 and "different classes" in text
    renaming = "--classes", "False=stay", "True=leave"
    status, told = run(release, capsys, "compare", folder / "rival.skops", *renaming, "--json")
    differs = (model.predict(data[["age", "debt"]]) == "leave") != rival.predict(data[["fee", "debt"]])
    assert status == 1 and told["affected"] == np.flatnonzero(differs).tolist() and told["rules"]
    status, text = run(release, capsys, "compare", folder / "copy.skops", "--other-threshold", 0.9)
    assert status == 1 and "threshold 0.9" in text and "Proved regions of disagreement" in text
    assert "surrogate" in run(release, capsys, "compare", folder / "model.skops", "--surrogate", "tree")[1]
    assert (
        "one of the inputs"
        in run(release, capsys, "compare", folder / "copy.skops", "--certificate", folder / "copy.skops")[1]
    )


def test_score_range_and_sensitivity(release, capsys):
    _, model, _, data = release
    scores = pd.Series(model.predict_proba(data[["age", "debt"]])[:, 0])
    status, told = run(release, capsys, "score-range", "--target", "leave", "--where", "debt <= 2", "--json")
    assert status == 0 and told["proved"] and told["high"] == pytest.approx(scores[data.debt <= 2].max())
    assert run(release, capsys, "score-range", "--at-most", 0.1)[0] == 1
    gap = scores.groupby(data.debt).agg(np.ptp).max()
    assert run(release, capsys, "sensitivity", "--features", "age", "--json")[1]["gap"] == pytest.approx(gap)
    for limit, status in (gap + 1e-3, 0), (gap - 1e-3, 1):
        assert run(release, capsys, "sensitivity", "--features", "age", "--at-most", limit)[0] == status


def test_a_claims_file(release, capsys):
    status, told = run(release, capsys, "verify", release[0] / "claims.yaml", "--json")
    assert status == 1 and [one["holds"] for one in told["verdicts"]] == [True, False, True, False, False]


def test_a_claim_loads_no_pickle(release, capsys):
    folder, model, *_ = release
    (folder / "old.pkl").write_bytes(pickle.dumps(model))
    (folder / "old.yaml").write_text("- {claim: same, other: old.pkl}")
    status, text = run(release, capsys, "verify", folder / "old.yaml", "--trust-pickle")
    assert status == 2 and "never loads a pickle" in text


def test_an_audit_finds_the_rows_that_break_them(release, tmp_path):
    folder, model, _, data = release
    explainer, scores = xlogic.Explainer(model, data), model.predict_proba(data[["age", "debt"]])[:, 1]
    explainer.audit(data, 1, out=tmp_path, queries=[], claims=folder / "claims.yaml")
    found = {one["id"]: one for one in map(json.loads, (tmp_path / "verdicts.jsonl").read_text().splitlines())}
    assert found["copy"]["holds"] and "fee" in found["rival"]["evidence"]["values"]
    assert found["low"]["evidence"]["rows"] == np.flatnonzero(scores < 0.5).tolist()
    by_debt = pd.Series(scores).groupby(data.debt)
    moved = np.maximum(by_debt.transform("max") - scores, scores - by_debt.transform("min"))
    assert found["small"]["evidence"]["rows"] == np.flatnonzero(moved > 0.02).tolist()
    assert "Proved regions of disagreement" in (tmp_path / "report.html").read_text()

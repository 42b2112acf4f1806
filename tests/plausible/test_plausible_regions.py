"""Learning a region, keeping it in a file, and giving it to commands, copies, surrogates and audits."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from brute_force import World
from plausible_worlds import SCHEMA, VALUES, explainer_of, fitted, membership, region_of, row_of, table
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main


def everything():
    return World(*fitted("tree", 0), VALUES).points


def calls(seed, count):
    random = np.random.default_rng(seed)
    minutes, rate = random.uniform(10, 300, count).round(1), random.uniform(0.1, 0.5, count).round(3)
    rows = pd.DataFrame({"minutes": minutes, "rate": rate, "tax": (0.02 * minutes).round(2)})
    rows = rows.assign(charge=(rate * minutes).round(2), noise=random.normal(size=count))
    return rows.assign(noise=rows["noise"].mask(random.random(count) < 0.1))


@cache
def billing():
    data = calls(0, 3000)
    model = DecisionTreeClassifier(max_depth=3).fit(data, data["charge"] > 40)
    return xlogic.Explainer(model, data, plausible=0.95)


def test_it_holds_its_share_of_new_rows_and_few_shuffled_ones():
    fresh = calls(1, 4000)
    shuffled = fresh.apply(lambda column: np.random.default_rng(list(fresh).index(column.name)).permutation(column))
    assert 0.93 < billing().is_plausible(fresh).mean() < 0.975
    assert billing().is_plausible(shuffled).mean() < 0.02
    assert not billing().is_plausible(fresh.assign(noise=50.0)).any()


def test_it_holds_its_share_where_new_rows_often_leave_the_range_of_some_column():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4400, 30)))
    model = DecisionTreeClassifier(max_depth=1).fit(data[:400], data[0][:400] > 0)
    assert xlogic.Explainer(model, data[:400], plausible=0.95).is_plausible(data[400:]).mean() > 0.91


def test_a_counterfactual_keeps_the_laws_of_the_data():
    data = billing().data
    for _, row in data[billing().is_plausible(data)][:8].iterrows():
        new = (found := billing().counterfactual(row)).row.iloc[0]
        assert found.proved and "{minutes, rate, tax, charge}" in str(found)
        assert new["tax"] == pytest.approx(0.02 * new["minutes"], abs=0.07)
        assert new["charge"] == pytest.approx(new["rate"] * new["minutes"], rel=0.15)


def test_the_same_data_gives_the_same_region_whatever_the_model():
    assert xlogic.Explainer(*fitted("linear", 6), SCHEMA, plausible=0.9).plausible.to_dict() == region_of(0).to_dict()


def test_it_is_off_by_default_and_printed_when_on():
    plain, row = xlogic.Explainer(*fitted("tree", 0), SCHEMA), row_of(0, False)
    assert plain.plausible is None and "plausible" not in str(plain.abductive(row))
    usual, odd = (explainer_of("tree", 0).abductive(one) for one in (row, row_of(0, True)))
    assert "90% of held-out real ones" in str(usual) and "widened" not in str(usual) and "widened" in str(odd)
    assert usual.to_dict()["domain"]["plausible"]["share"] == 0.9


def test_a_saved_region_is_matched_by_name_and_level(tmp_path):
    region_of(0).save(tmp_path / "region.json")
    data = table(5)[list(VALUES)[::-1]].replace({"colour": {"green": "amber"}})
    steps = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeClassifier(max_depth=2)).fit(data, data["count"] > 1)
    explainer, known = xlogic.Explainer(model, data, plausible=tmp_path / "region.json"), data["colour"] != "amber"
    assert (explainer.is_plausible(data[known]) == membership(region_of(0))(data[known])).all()
    assert not explainer.is_plausible(data[~known]).any()
    assert explainer.abductive(data[~known].iloc[0]).proved


def test_a_region_of_other_data_is_refused():
    model, data, region = billing().model, billing().data, billing().plausible
    in_cents = data.assign(charge=100 * data["charge"])
    with pytest.raises(xlogic.DataError, match="holds 0 of 1,500 rows of the data, so it was made for other data"):
        xlogic.Explainer(model, in_cents, plausible=region)
    assert xlogic.Explainer(model, in_cents[:3], plausible=region).abductive(in_cents[:1]).proved
    renamed = table(5).assign(colour=lambda rows: rows["colour"].str.upper())
    steps = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeClassifier(max_depth=2)).fit(renamed, renamed["count"] > 1)
    with pytest.raises(xlogic.DataError, match="none of the model's values of 'colour'"):
        xlogic.Explainer(model, renamed[:3], plausible=region_of(0))


def test_a_copy_has_the_same_region():
    for explainer, rows in (explainer_of("tree", 0), everything()), (billing(), calls(2, 500)):
        copy = pickle.loads(pickle.dumps(explainer))
        assert (copy.is_plausible(rows) == explainer.is_plausible(rows)).all()
        assert copy.plausible.to_dict() == explainer.plausible.to_dict()
    assert (explainer_of("tree", 0).is_plausible(everything()) == membership(region_of(0))(everything())).all()


@pytest.mark.parametrize(
    ("rows", "share", "error", "message"),
    [
        (199, 0.95, xlogic.DataError, "at least 200 rows of data, and there are 199"),
        (400, 0.999, xlogic.DataError, "at least 4,000 rows.*or a smaller share"),
        *((400, share, xlogic.QueryError, "above 0 and below 1") for share in (0, 1, 95, True, np.nan, [0.9])),
        (400, "absent.json", xlogic.DataError, "absent.json: No such file"),
    ],
)
def test_what_cannot_be_learnt_is_refused(rows, share, error, message):
    model, data = fitted("tree", 0)
    with pytest.raises(error, match=message):
        xlogic.Explainer(model, data[:rows], plausible=share)


@pytest.mark.parametrize("columns", [{"a": [1.5] * 200}, {"a": range(200)}, {"a": [0, 1] * 100, "b": [np.nan] * 200}])
def test_data_with_little_to_learn_still_has_a_region(columns):
    data = pd.DataFrame(columns)
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(data, [0, 1] * 100), data, plausible=0.9)
    assert explainer.is_plausible(data).mean() > 0.8 and explainer.abductive(data.iloc[0]).proved


def renamed(document):
    document["features"][0]["name"] = "color"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(format="other"), "not a plausible region"),
        (lambda d: d.update(version=2), "newer xlogic"),
        (lambda d: d.pop("floor"), "damaged"),
        (lambda d: d.update(floor=0.5), "its floor"),
        (lambda d: d.update(share=2.0), "its share"),
        (lambda d: d.update(trees=[]), "no trees"),
        (lambda d: d.update(trees=[[[0]] * 100_001]), "100,001 nodes, and the limit is 100,000"),
        (lambda d: d.update(trees=[[[0, [], 0, 1], [0]]]), "not after its parent"),
        (lambda d: d.update(trees=[[[0, [], 1, 1], [0]]]), "no parent, or two"),
        (lambda d: d.update(trees=[[[9, [], 1, 2], [0], [0]]]), "does not exist"),
        (lambda d: d.update(trees=[[[0, [[0, 99]], 1, 2], [0], [0]]]), "out of order"),
        (lambda d: d.update(trees=[[[1e300]]]), "a leaf"),
        (lambda d: d.update(relations=[{"features": [0, 1], "allowed": [[]]}]), "number of lines"),
        (lambda d: d["features"][2]["cuts"].reverse(), "not rising"),
        (renamed, "'color', which the model does not read; did you mean 'colour'"),
        (lambda d: d.update(features=d["features"][:4], trees=[[[0]]], relations=[]), "lacks 'size'"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(damage, message, tmp_path):
    damage(document := json.loads(json.dumps(region_of(0).to_dict())))
    (tmp_path / "region.json").write_text(json.dumps(document))
    with pytest.raises(xlogic.DataError, match=message):
        xlogic.Explainer(*fitted("tree", 0), plausible=tmp_path / "region.json")


def test_the_commands_learn_save_and_take_it(tmp_path, monkeypatch, capsys):
    model, data = fitted("tree", 0)
    monkeypatch.chdir(tmp_path)
    skops.io.dump(model, "model.skops")
    data.to_csv("data.csv", index=False)
    command = ["counterfactual", "model.skops", "data.csv", "--row", "0"]
    assert main([*command, "--plausible", "90%", "--save-plausible", "region.json"]) == 0
    first = capsys.readouterr().out
    assert main([*command, "--plausible", "region.json", "--certificate", "proof.json"]) == 0
    assert "hold 90% of held-out" in first and first in capsys.readouterr().out
    assert main(["check", "proof.json", "--model", "model.skops"]) == 0
    assert main([*command, "--save-plausible", "region.json"]) == 2
    assert main([*command, "--plausible", "region.json", "--certificate", "region.json"]) == 2
    assert main([*command, "--plausible", "data.csv"]) == 2
    assert "cannot be read as a plausible region" in capsys.readouterr().err


def test_a_surrogate_takes_it():
    data = table(0).drop(columns="colour").astype(int)
    opaque = KNeighborsClassifier().fit(data, data["count"] > 1)
    surrogate = pickle.loads(pickle.dumps(xlogic.Surrogate(opaque, data, kind="tree", plausible=0.9)))
    assert surrogate.is_plausible(surrogate.counterfactual(data[surrogate.is_plausible(data)].iloc[0]).row).all()


def test_an_audit_keeps_it_and_its_workers_obey_it(tmp_path):
    explainer, (model, data) = explainer_of("xgboost", 4), fitted("xgboost", 4)
    explainer.audit(data[:6], out=tmp_path / "two", n_jobs=2, certificates=True)
    records = [json.loads(line) for line in (tmp_path / "two" / "results.jsonl").read_text().splitlines()]
    costs = [explainer.counterfactual(row).cost for _, row in data[:6].iterrows()]
    assert [record["counterfactual"]["cost"] for record in records] == pytest.approx(costs)
    assert "every row is plausible" in (tmp_path / "two" / "report.html").read_text()
    assert '"region"' in next((tmp_path / "two" / "certificates").glob("*.json")).read_text()
    again = xlogic.Explainer(model, data, SCHEMA, "search", 60, plausible=tmp_path / "two" / "region.json")
    again.audit(data[:6], out=tmp_path / "two", n_jobs=1, certificates=True)
    with pytest.raises(xlogic.XlogicError, match="the plausible region differs"):
        xlogic.Explainer(model, data, SCHEMA, time_limit=60).audit(data[:6], out=tmp_path / "two", certificates=True)

"""Reasons that are counted on the data, against the definition and the original `predict`."""

import json

import numpy as np
import pandas as pd
import pytest
import skops.io
from brute_force import subsets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from small_models import GROUPS, schema, world

import xlogic
from examples import SUNNY, tennis
from xlogic.cli import main
from xlogic.errors import TooLittleData


def precisions(predict, data, row, groups, obeys=lambda table: np.ones(len(table), bool)):
    """For every set of groups, how many mixes get the row's class, and how many there are."""
    label = predict(row)[0]
    others, sets = data[predict(data) != label], subsets(list(groups))
    taken = [[n for n in data if all(g in some for g in groups if n in groups[g])] for some in sets]
    mixes = pd.concat([others.assign(**{n: row[n].iloc[0] for n in names}) for names in taken], ignore_index=True)
    counted = obeys(mixes).reshape(len(sets), -1)
    hits = (predict(mixes) == label).reshape(len(sets), -1) & counted
    return dict(zip(sets, zip(hits.sum(axis=1), counted.sum(axis=1), strict=True), strict=True))


def check(explainer, row, counts, groups, level="feature"):
    truth = {some: hits / mixes if mixes else 0 for some, (hits, mixes) in counts.items()}
    for count in 1, 2, 4:
        found = explainer.principal_reasons(row, count, level=level)
        own = frozenset(found.features)
        assert found.proved and len(own) <= count and (found.hits, found.mixes) == counts[own]
        assert found.precision == truth[own] and all(truth[own - {name}] < truth[own] for name in own)
        assert all(truth[own - {old} | {new}] <= truth[own] for old in own for new in groups)
        assert len(own) == count or all(truth[own | {new}] <= truth[own] for new in groups)
        for place, name in enumerate(found.features):
            before = frozenset(found.features[:place])
            assert truth[before | {name}] == max(truth[before | {later}] for later in found.features[place:])
    for wanted in 0.5, 0.9, 1:
        found = explainer.abductive(row, precision=wanted, level=level)
        own = frozenset(found.features)
        assert found.proved and found.precision == truth[own] >= wanted
        assert all(truth[own - {name}] < wanted for name in own)
    assert truth[frozenset(explainer.abductive(row, level=level).features)] == 1


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize(
    ("kind", "seed"), [("tree", 0), ("tied forest", 1), ("xgboost", 3), ("linear", 1), ("deep network", 1)]
)
def test_small_models(kind, seed, constrained):
    small = world(kind, seed, constrained)
    explainer = xlogic.Explainer(small.model, small.data, schema(kind, constrained))
    for k, level in enumerate(["feature", "feature", "entity"]):
        row, groups = small.data.iloc[[k]], GROUPS if level == "entity" else {name: [name] for name in small.data}
        check(explainer, row, precisions(small.model.predict, small.data, row, groups, small.obeys), groups, level)


@pytest.fixture(scope="module")
def table():
    """It takes more than one block of rows."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(0, 12, (5000, 4)), columns=list("abcd"))
    return rows, rows.a + rows.b * (rows.c > 4) + rows.d / 2 + random.normal(size=len(rows))


@pytest.mark.parametrize("kind", ["deep", "calibrated", "pairwise", "bands"])
def test_each_way_to_decide(table, kind):
    rows, score = table
    classes, options = np.digitize(score, [9, 15]), {}
    model = {
        "deep": RandomForestClassifier(3, random_state=0),
        "calibrated": CalibratedClassifierCV(DecisionTreeClassifier(max_depth=3, random_state=0), cv=2),
        "pairwise": SVC(kernel="linear"),
        "bands": GradientBoostingRegressor(n_estimators=10, random_state=0),
    }[kind]
    model.fit(rows[:400], {"bands": score, "calibrated": score > 12}.get(kind, classes)[:400])
    predict = model.predict
    if kind == "bands":
        options, predict = {"bands": {0: None, 1: 10, 2: 14}}, lambda some: np.digitize(model.predict(some), [10, 14])
    explainer, groups = xlogic.Explainer(model, rows, **options), {name: [name] for name in rows}
    for k in np.unique(predict(rows), return_index=True)[1]:
        check(explainer, rows.iloc[[k]], precisions(predict, rows, rows.iloc[[k]], groups), groups)


def test_a_derived_feature_is_taken_only_with_all_its_groups(table):
    rows, score = table[0][:300].assign(d=lambda t: t.a + t.b), table[1][:300]
    model = DecisionTreeClassifier(max_depth=5, random_state=0).fit(rows, score > 12)
    derived = {"attributes": {"a": {}, "b": {}, "c": {}, "d": {"derived_from": ["a", "b"]}}}
    groups, row = {"a": ["a", "d"], "b": ["b", "d"], "c": ["c"]}, rows.iloc[[0]]
    check(
        xlogic.Explainer(model, rows, derived), row, precisions(model.predict, rows, row, groups), groups, "attribute"
    )


def test_a_plausible_region_does_not_change_them(table):
    rows, score = table[0][:600].assign(d=lambda t: t.a // 2 + t.d // 6), table[1][:600]
    model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(rows, score > 12)
    explainer, groups = xlogic.Explainer(model, rows, plausible=0.95), {name: [name] for name in rows}
    row = rows[explainer.is_plausible(rows)][:1]
    counts = precisions(model.predict, rows, row, groups)
    plausible = precisions(model.predict, rows, row, groups, explainer.is_plausible)
    assert plausible[frozenset("a")][1] < 0.8 * counts[frozenset("a")][1]
    for found in explainer.principal_reasons(row, 1), explainer.abductive(row, precision=0.9):
        assert (found.hits, found.mixes) == counts[frozenset(found.features)] and "plausible" not in str(found)
    assert explainer.notice(row, advice=0).text == xlogic.Explainer(model, rows).notice(row, advice=0).text


def test_two_features_that_only_act_together_are_found():
    rows = pd.DataFrame({"noise": range(60), "a": [0] * 50 + [1] * 10, "b": [0] * 50 + [1] * 10})
    every = pd.DataFrame({"noise": 0, "a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(every, every.a & every.b), rows)
    assert set(explainer.principal_reasons(rows.iloc[-1]).features) == {"a", "b"}


@pytest.fixture(scope="module")
def tree():
    small = world("tree", 0)
    return xlogic.Explainer(small.model, small.data), small.data.iloc[0]


def test_they_are_never_called_proofs(tree, tmp_path):
    explainer, row = tree
    for found in explainer.principal_reasons(row), explainer.abductive(row, precision=0.9):
        assert "counted on the data" in str(found) and "prove" not in str(found)
        assert f"{found.hits} of {found.mixes} rows" in str(found)
        with pytest.raises(xlogic.QueryError, match="counted on the data"):
            found.certificate(tmp_path / "none.json")


def test_out_of_time(tree):
    explainer, row = tree
    few, enough = explainer.principal_reasons(row, time_limit=0), explainer.abductive(row, precision=0.9, time_limit=0)
    assert not few.proved and few.features == () and "in time" in str(few)
    assert not enough.proved and enough.features == explainer.features and enough.precision == 1


def test_bad_requests(tree):
    explainer, row = tree
    with pytest.raises(TooLittleData, match=r"at least 20 rows .* 4 among its 12"):
        xlogic.Explainer(*tennis()).principal_reasons(SUNNY)
    with pytest.raises(xlogic.QueryError, match="count is 0"):
        explainer.principal_reasons(row, 0)
    for wrong in 0, 90, float("nan"), True, "0.9":
        with pytest.raises(xlogic.QueryError, match="above 0 and at most 1"):
            explainer.abductive(row, precision=wrong)
    with pytest.raises(xlogic.QueryError, match="cannot go with"):
        explainer.abductive(row, precision=0.9, exclude=["age"])


def test_commands(tree, tmp_path, capfd):
    explainer, row = tree
    skops.io.dump(explainer.model, model := tmp_path / "model.skops")
    explainer.data.to_csv(data := tmp_path / "data.csv", index=False)
    for command, option, found in [
        ("principal-reasons", "--count=2", explainer.principal_reasons(row, 2)),
        ("abductive", "--precision=0.6", explainer.abductive(row, precision=0.6)),
    ]:
        assert main([command, str(model), str(data), "--row=0", "--json", option]) == 0
        printed = json.loads(capfd.readouterr().out)
        assert (tuple(printed["features"]), printed["precision"]) == (found.features, found.precision)

"""CatBoost's statistics of categories and of their combinations, which small models have only if asked for them."""

import json
from functools import cache
from itertools import product

import catboost
import numpy as np
import pandas as pd
import pytest
import skops.io
from brute_force import World
from conformance import conforms
from model_zoo import cat
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xlogic
from xlogic import DataError, ModelError
from xlogic.cli import main
from xlogic.importers import joint
from xlogic.importers.catboost_ctrs import UNKNOWN, Ctr, stored_levels

VALUES = {
    "job": ["clerk", "nurse", "cook", "none"],
    "town": [11, 22, 33],
    "owner": ["no", "yes"],
    "age": [0, 1, 2, 3],
}
CATEGORIES = ["job", "town", "owner"]
SCHEMA = {"entities": {"Person": {"attributes": {"age": {"min": 0, "max": 3}}}}}


@cache
def sample(classes=2, size=500):
    random = np.random.default_rng(1)
    data = pd.DataFrame({name: random.choice(some, size) for name, some in VALUES.items()})
    signal = random.normal(size=(4, 3, 2, 2))[(*(pd.factorize(data[name])[0] for name in CATEGORIES), data.age // 2)]
    return data, pd.qcut(signal + random.normal(size=size) / 4, classes, labels=False)


def combining(**options):
    settings = {"iterations": 25, "depth": 4, "one_hot_max_size": 2, "max_ctr_complexity": 4, "model_size_reg": 0}
    return cat(**settings | {"learning_rate": 0.4, "cat_features": CATEGORIES} | options)


@cache
def fitted(classes=2):
    return combining().fit(*sample(classes))


def document_of(model, folder):
    model.save_model(str(folder / "model.json"), format="json")
    return json.loads((folder / "model.json").read_text())


def every_row(**more):
    values = VALUES | {name: [*VALUES[name], level] for name, level in more.items()}
    return pd.DataFrame(list(product(*values.values())), columns=list(values))


KINDS = {
    "default": (2, {}),
    "three classes": (3, {}),
    "one against all": (3, {"loss_function": "MultiClassOneVsAll"}),
    "depthwise": (2, {"grow_policy": "Depthwise"}),
    "lossguide": (2, {"grow_policy": "Lossguide"}),
    "buckets": (3, {"simple_ctr": "Buckets", "combinations_ctr": "Buckets"}),
    "means": (3, {"simple_ctr": "BinarizedTargetMeanValue", "combinations_ctr": "BinarizedTargetMeanValue"}),
    "counters": (2, {"simple_ctr": "Counter", "combinations_ctr": "Counter:Prior=0.5"}),
    "commonest only": (2, {"ctr_leaf_count_limit": 3}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_tuple_has_the_model_s_own_sums(kind, tmp_path):
    classes, options = KINDS[kind]
    model, rows = combining(**options).fit(*sample(classes)), every_row()
    widest = max(len(ctr["elements"]) for ctr in document_of(model, tmp_path)["features_info"]["ctrs"])
    assert widest > 1 or "grow_policy" in options  # Only symmetric trees combine columns.
    binding = conforms(model, sample()[0], rows, every_row(job="pilot", town=44, owner="?")).core.binding
    form = binding.classifier
    sums = form.trees.scores(form.grid.locate(binding.layout.encode(rows)), form.start)[:, classes == 2 :]
    assert (sums == model.predict(rows, prediction_type="RawFormulaVal").reshape(sums.shape)).all()


@pytest.mark.parametrize("mode", ["Min", "Max"])
def test_real_numbers_with_gaps_in_combinations(mode, tmp_path):
    (data, target), random = sample(), np.random.default_rng(0)
    data = data.assign(age=(data.age + random.random(len(data))).where((data.age > 0) | (data.job != "cook")))
    model = combining(nan_mode=mode).fit(data, target)
    elements = [one for ctr in document_of(model, tmp_path)["features_info"]["ctrs"] for one in ctr["elements"]]
    assert len({element["combination_element"] for element in elements}) == 3
    conforms(model, data)


def test_after_a_step_and_as_a_regressor():
    data, target = sample(9)
    steps = make_column_transformer(
        (StandardScaler(), ["age"]), remainder="passthrough", verbose_feature_names_out=False
    )
    regressor = combining(kind=catboost.CatBoostRegressor, simple_ctr="Borders:TargetBorderCount=3")
    model = make_pipeline(steps.set_output(transform="pandas"), regressor).fit(data, target)
    conforms(model, data, every_row(job="pilot"), threshold=4, predict=lambda rows: 1 * (model.predict(rows) >= 4))


class Flat:
    def __init__(self, model):
        self.predict = lambda rows: model.predict(rows).ravel()


@pytest.mark.parametrize(("classes", "engine"), [(2, "search"), (3, "search"), (2, "sat")])
def test_queries(classes, engine):
    data, model = sample()[0], fitted(classes)
    world, explainer = World(Flat(model), data, VALUES), xlogic.Explainer(model, data, SCHEMA, engine, 60)
    for place in range(4 if engine == "search" else 1):
        truth = world.about(row := data.iloc[place])
        assert {frozenset(one.features) for one in explainer.all_abductive(row)} == truth.reasons
        nearest, blame = explainer.counterfactual(row, cost="l0"), explainer.responsibility(row)
        assert nearest.proved and nearest.cost == truth.group_counts[truth.reachable()].min()
        assert blame.scores.to_dict() == pytest.approx({name: truth.responsibility(name) for name in VALUES})


def test_a_row_with_an_unseen_level():
    data, model = sample()[0], fitted()
    world, row = World(Flat(model), data, VALUES | {"job": [*VALUES["job"], "pilot"]}), {**data.iloc[0], "job": "pilot"}
    found = xlogic.Explainer(model, data, SCHEMA).all_abductive(row)
    assert {frozenset(one.features) for one in found} == world.about(row).reasons


def test_a_level_of_training_that_the_data_lacks():
    data, model = sample()[0], fitted()
    with pytest.raises(DataError, match="tests 1 level of 'job' that the data lacks"):
        xlogic.Explainer(model, fewer := data[data.job != "cook"])
    schema = {"entities": {"Person": {"attributes": {"job": {"levels": VALUES["job"]}}}}}
    assert (xlogic.Explainer(model, fewer, schema).predict(data) == model.predict(data)).all()


def test_levels_that_the_model_forgot_join_the_domain():
    data, target = sample()
    model = combining(ctr_leaf_count_limit=2, max_ctr_complexity=1).fit(data, target)
    known = [
        levels for levels in ([a, b] for a in VALUES["job"] for b in VALUES["job"] if a < b) if takes(model, levels)
    ]
    (explainer,) = (xlogic.Explainer(model, data[data.job.isin(levels)]) for levels in known)
    assert "any other level" in explainer.core.binding.layout.features[0].levels


def takes(model, jobs):
    data = sample()[0]
    try:
        return bool(xlogic.Explainer(model, data[data.job.isin(jobs)]))
    except DataError:
        return False


def test_levels_are_recovered_from_combinations_alone():
    def table(parts, *tuples):
        keys = []
        for values in tuples:
            key, factor = 0, 0x4906BA494954CB65
            for value in values:
                key = factor * (key + factor * value) % 2**64
            keys.append(key)
        return Ctr(parts, np.array(sorted(keys), np.uint64), np.zeros(len(keys) + 1))

    a, b, c, d, bit = *map(joint.Part, range(4)), joint.Part(4, (0.5,))
    ctrs = [table((a, b), (5, -7), (6, 8), (6, 9)), table((a, bit), (5, 0), (6, 1)), table((c, d), (1, 2))]
    assert stored_levels(ctrs) == {0: {5, 6}, 1: {2**32 - 7, 8, 9}, 2: {UNKNOWN}, 3: {UNKNOWN}}


@pytest.mark.parametrize("suffix", ["cbm", "json", "skops"])
def test_files_and_certificates(suffix, tmp_path, capsys):
    data, model, path = sample()[0], fitted(3), str(tmp_path / f"model.{suffix}")
    skops.io.dump(model, path) if suffix == "skops" else model.save_model(path, format=suffix)
    explainer, rows = xlogic.Explainer(xlogic.load_model(path), data), every_row(job="pilot")
    assert (explainer.predict(rows) == model.predict(rows).ravel()).all()
    explainer.explain(data.iloc[0]).certificate(tmp_path / "proof.json")
    assert main(["check", str(tmp_path / "proof.json"), "--model", path]) == 0
    assert "Sufficient" in capsys.readouterr().out


def test_a_certificate_is_not_about_other_statistics(tmp_path):
    document = document_of(fitted(), tmp_path)
    xlogic.Explainer(xlogic.load_model(tmp_path / "model.json"), sample()[0]).abductive(
        sample()[0].iloc[0]
    ).certificate(tmp_path / "proof.json")
    for table in document["ctr_data"].values():
        table["hash_map"] = [item if isinstance(item, str) else item + 1 for item in table["hash_map"]]
    (tmp_path / "other.json").write_text(json.dumps(document))
    assert main(["check", str(tmp_path / "proof.json"), "--model", str(tmp_path / "other.json")]) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda ctr, tables: ctr.update(target_border_idx=9, ctr_type="Borders"),
        lambda ctr, tables: ctr.update(elements=[]),
        lambda ctr, tables: ctr["elements"][0].update(cat_feature_index=99),
        lambda ctr, tables: tables.pop(ctr["identifier"]),
        lambda ctr, tables: tables[ctr["identifier"]]["hash_map"].pop(),
    ],
)
def test_damaged_statistics(damage, tmp_path):
    document = document_of(fitted(), tmp_path)
    damage(document["features_info"]["ctrs"][0], document["ctr_data"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError):
        xlogic.load_model(tmp_path / "model.json")


def test_too_many_tuples():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 2500, (2500, 2)).repeat(6, axis=0), columns=["shop", "item"])
    data = pd.concat([data, pd.DataFrame({"shop": range(2500), "item": range(2500)})], ignore_index=True)
    target, options = (data.shop * 7 + data.item * 3) % 11 < 5, {"iterations": 3, "cat_features": ["shop", "item"]}
    with pytest.raises(ModelError, match="CatBoost with max_ctr_complexity=1"):
        xlogic.Explainer(combining(**options).fit(data, target), data)
    model = combining(max_ctr_complexity=1, **options).fit(data, target)
    assert (xlogic.Explainer(model, data).predict(data) == model.predict(data)).all()


def test_too_many_nodes(monkeypatch):
    monkeypatch.setattr(joint, "MOST_ADDED_NODES", -700)  # These small trees shrink when they are grown again.
    with pytest.raises(ModelError, match="max_ctr_complexity=1"):
        xlogic.Explainer(fitted(), sample()[0])

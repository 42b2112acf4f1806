"""What is proved is about the user's model: from a file as in memory, with all its levels and all that it rejects."""

import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from conformance import sample
from model_zoo import cat, decision_tree, lgbm, xgb
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler

import xlogic
from xlogic.cli import main
from xlogic.errors import DataError, ModelError

pytestmark = pytest.mark.filterwarnings("ignore")
NOISE = np.random.default_rng(0).random(240) < 0.3


def from_file(model, path, data):
    model.save_model(str(path))
    return xlogic.Explainer(xlogic.load_model(path), data).predict(data)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_early_stopping_is_as_in_memory(tmp_path, suffix):
    data, target = sample()
    target = target ^ NOISE
    train, test = (xgboost.DMatrix(data[part], target[part]) for part in (slice(120), slice(120, None)))
    settings = {"objective": "binary:logistic", "eta": 0.8, "nthread": 1}
    booster = xgboost.train(settings, train, 99, evals=[(test, "v")], early_stopping_rounds=20, verbose_eval=False)
    wrapper = xgb(n_estimators=99, max_depth=6, learning_rate=0.8, early_stopping_rounds=20)
    wrapper.fit(data[:120], target[:120], eval_set=[(data[120:], target[120:])], verbose=False)
    with_all, with_best = booster.predict(xgboost.DMatrix(data)) > 0.5, wrapper.predict(data)
    assert (with_all != with_best).any()
    assert (from_file(booster, tmp_path / f"a.{suffix}", data) == with_all).all()
    assert (from_file(wrapper, tmp_path / f"b.{suffix}", data) == with_best).all()


def test_early_stopping_in_lightgbm_and_catboost(tmp_path):
    data, target = sample()
    target = target ^ NOISE
    train, test = lightgbm.Dataset(data[:120], target[:120]), lightgbm.Dataset(data[120:], target[120:])
    settings = {"objective": "binary", "learning_rate": 0.8, "min_data_in_leaf": 2, "verbose": -1, "num_threads": 1}
    stop = [lightgbm.early_stopping(10, verbose=False)]
    booster = lightgbm.train(settings, train, 99, [test], callbacks=stop, keep_training_booster=True)
    assert (from_file(booster, tmp_path / "m.txt", data) == (booster.predict(data) > 0.5)).all()
    model = cat(iterations=60, learning_rate=1, early_stopping_rounds=10, use_best_model=False)
    model.fit(data[:120], target[:120], eval_set=(data[120:], target[120:]))
    assert (from_file(model, tmp_path / "m.cbm", data) == model.predict(data)).all()


@pytest.mark.parametrize("objective", ["reg:logistic", "binary:logitraw", "binary:hinge", "multi:softmax"])
def test_a_classifier_keeps_its_objective(tmp_path, objective):
    data, target = sample()
    model = xgb(objective=objective, **({"num_class": 2} if "multi" in objective else {})).fit(data, target)
    assert (from_file(model, tmp_path / "m.json", data) == model.predict(data)).all()


def test_a_booster_with_a_softmax_of_two_classes(tmp_path):
    data, target = sample()
    booster = xgboost.train({"objective": "multi:softprob", "num_class": 2}, xgboost.DMatrix(data, target), 3)
    assert (from_file(booster, tmp_path / "m.json", data) == booster.predict(xgboost.DMatrix(data)).argmax(1)).all()


def test_a_regressor_is_no_classifier_whatever_its_objective(tmp_path):
    data, target = sample()
    with pytest.raises(ModelError, match="regressor"):
        from_file(xgboost.XGBRegressor(objective="binary:logistic").fit(data, target), tmp_path / "m.json", data)


@pytest.fixture(params=[[2, 1, 3], [2, 0, 1], ["b", "a", "c"]])
def xgboost_2(request, tmp_path):
    """A file without the levels of its category, and rows whose class is 1 for the first level."""
    rows = pd.DataFrame({"grade": request.param * 30, "n": range(90)})
    model = xgb(enable_categorical=True).fit(rows.astype({"grade": "category"}), rows.grade == request.param[0])
    saved = json.loads(model.get_booster().save_raw("json"))
    del saved["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "m.json").write_text(json.dumps(saved | {"version": [2, 1, 4]}))
    return tmp_path / "m.json", rows


def test_positions_of_categories_need_their_levels(xgboost_2):
    path, rows = xgboost_2
    model, typed = xlogic.load_model(path), rows.astype({"grade": "category"})
    with pytest.raises(DataError, match="only the positions of its levels"):
        xlogic.Explainer(model, rows)
    with pytest.raises(DataError, match=r"tests \d levels? of 'grade'"):
        xlogic.Explainer(model, rows[:1].astype({"grade": "category"}))
    assert list(xlogic.Explainer(model, typed).predict(typed)) == [1, 0, 0] * 30


def test_the_schema_gives_the_order_of_categories(xgboost_2, capsys, monkeypatch):
    path, rows = xgboost_2
    monkeypatch.chdir(path.parent)
    rows[:1].to_csv("rows.csv", index=False)
    path.with_name("s.yaml").write_text(json.dumps({"attributes": {"grade": {"levels": sorted(rows.grade[:3])}}}))
    words = ["abductive", "m.json", "rows.csv", "--row", "0", "--json"]
    assert main(words) == 2
    assert main([*words, "--schema", "s.yaml", "--certificate", "c.json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["prediction"], found["features"]) == (1, ["grade"])
    assert main(["check", "c.json", "--model", "m.json"]) == 0


def reason_or_refusal(model, rows):
    try:
        return xlogic.Explainer(model, rows).abductive(rows.iloc[0]).features
    except DataError as error:
        assert "of 'k' that the data lacks" in str(error)
        return "refused"


HIDING = {
    "catboost": lambda: cat(cat_features=["k"], learning_rate=1),
    "catboost depthwise": lambda: cat(cat_features=["k"], learning_rate=1, grow_policy="Depthwise"),
    "xgboost codes": lambda: xgb(enable_categorical=True, feature_types=["c", "q"]),
    "lightgbm codes": lambda: lgbm(categorical_column=[0]),
    "scaler, encoder": lambda: make_pipeline(
        make_column_transformer((make_pipeline(StandardScaler(), OneHotEncoder(handle_unknown="ignore")), ["k"])),
        decision_tree(),
    ),
}


@pytest.mark.parametrize("name", HIDING)
@pytest.mark.parametrize("count", [2, 3])
def test_a_few_rows_do_not_hide_the_other_levels(name, count):
    """Only the last level gives class 1, so `k` is needed for every row, whichever levels the data shows."""
    levels = ["a", "b", "c"][:count] if "catboost" in name else list(range(count))
    rows = pd.DataFrame({"k": levels * 20, "n": 0})
    model = HIDING[name]().fit(rows, (rows.k == levels[-1]).astype(int))
    for some in *(rows[k : k + 1] for k in range(count)), rows[:2], rows[1:3]:
        assert reason_or_refusal(model, some) in (("k",), "refused")
    assert reason_or_refusal(model, rows) == ("k",)


def test_untested_levels_are_one_more_level(tmp_path):
    rows = pd.DataFrame({"k": ["a", "b", "c", "d"] * 20, "n": range(80)})
    model = cat(cat_features=["k"], depth=1, iterations=2, learning_rate=1).fit(rows, (rows.k == "a").astype(int))
    explainer = xlogic.Explainer(model, rows[:1])
    reason, nearest = explainer.abductive(rows.iloc[0]), explainer.counterfactual(rows.iloc[0])
    assert reason.features == ("k",) and "k = 'any other level' stands for every level" in str(reason)
    assert list(nearest.row.k) == ["any other level"] and model.predict(nearest.row) == [0]
    reason.certificate(tmp_path / "c.json")
    model.save_model(str(tmp_path / "m.cbm"))
    assert main(["check", str(tmp_path / "c.json"), "--model", str(tmp_path / "m.cbm")]) == 0
    for data, schema in (rows[:2], None), (rows[:1], {"attributes": {"k": {"levels": ["a", "b"]}}}):
        assert xlogic.Explainer(model, data, schema).abductive(rows.iloc[0]).domain["k"].levels == ("a", "b")


def test_no_level_is_added_when_the_data_has_them_all():
    rows = pd.DataFrame({"k": ["a", "b", "c"] * 20, "n": range(60)})
    model = cat(cat_features=["k"], iterations=20).fit(rows, [0, 1, 2] * 20)
    assert isinstance(model, catboost.CatBoostClassifier)
    assert xlogic.Explainer(model, rows).abductive(rows.iloc[0]).domain["k"].levels == ("a", "b", "c")


def first_column():
    return make_column_transformer(("passthrough", [0]))


REJECTING = {
    "an indicator, on a new gap": ([MissingIndicator()], np.nan),
    "an indicator beside an imputer": ([make_union(SimpleImputer(), MissingIndicator())], np.nan),
    "an indicator with its own mark": ([SimpleImputer(), MissingIndicator(missing_values=2.0)], 2.0),
    "an encoder before an indicator": ([OrdinalEncoder(), MissingIndicator(features="all")], 99.0),
    "an encoder whose column is dropped": ([OrdinalEncoder(), first_column()], 99.0),
    "bins whose column is dropped": (
        [
            make_column_transformer(("passthrough", ["a"]), (KBinsDiscretizer(2, encode="ordinal"), ["d"])),
            first_column(),
        ],
        np.nan,
    ),
}


@pytest.mark.parametrize("name", REJECTING)
def test_a_row_that_a_step_rejects_gets_no_class(name):
    steps, value = REJECTING[name]
    rows = pd.DataFrame({"a": [1, np.nan, 2, np.nan], "d": [5.0, 6, 7, 8]})
    model = make_pipeline(*steps, decision_tree()).fit(rows, [0, 1, 0, 1])
    rejected = rows[:1].assign(d=value)
    with pytest.raises(ValueError):
        model.predict(rejected)
    for data in rows, pd.concat([rows, rejected]):
        explainer = xlogic.Explainer(model, data)
        assert list(explainer.predict(rows)) == list(model.predict(rows))
        for ask in explainer.abductive, explainer.predict:
            with pytest.raises(DataError, match="d = "):
                ask(rejected)

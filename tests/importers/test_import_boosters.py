"""What is particular to XGBoost, LightGBM and CatBoost."""

import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from conformance import conforms, sample
from model_zoo import cat, lgbm, xgb

import xlogic
from xlogic.binding.conformance import with_values
from xlogic.files.models import load_model
from xlogic.importers.source import Source

WITH_CATEGORIES = {
    "xgboost": lambda: xgb(enable_categorical=True, max_cat_to_onehot=1),
    "lightgbm": lambda: lgbm(max_cat_to_onehot=1),
}


def classes_of(outputs):
    return (outputs > 0.5).astype(int) if outputs.ndim == 1 else outputs.argmax(axis=1)


def flips_by_colour(explainer, model, data):
    """Some counterfactual changes only the category, and the model takes the row that it gives."""
    others = [name for name in data if name != "colour"]
    every = (explainer.counterfactual(data.iloc[[k]], immutable=others) for k in range(20))
    found = next(one for one in every if one.row is not None)
    assert np.ravel(model.predict(found.row))[0] == found.new_prediction != found.prediction


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (xgb(objective="binary:logitraw"), 2),
        (xgb(objective="binary:hinge"), 2),
        (xgb(objective="reg:logistic", base_score=0.3), 2),
        (xgb(objective="multi:softmax"), 3),
        (xgb(num_parallel_tree=2, subsample=0.7), 3),
        (lgbm(sigmoid=0.3), 2),
        (lgbm(objective="cross_entropy"), 2),
        (lgbm(objective="multiclass", num_class=2), 2),
        (lgbm(objective="multiclassova"), 3),
        (lgbm(objective="multiclassova", learning_rate=30), 3),
        (cat(loss_function="CrossEntropy"), 2),
        (cat(loss_function="MultiClass"), 2),
        (cat(loss_function="MultiClassOneVsAll"), 3),
        (cat(grow_policy="Lossguide", boost_from_average=True), 2),
        (cat(depth=0), 2),
    ],
)
def test_objectives(model, classes):
    data, target = sample(classes, gaps=True)
    conforms(model.fit(data, target), data)


@pytest.mark.parametrize("classes", [2, 3])
def test_xgboost_dart(classes):
    data, target = sample(classes, gaps=True)
    conforms(xgb(booster="dart", rate_drop=0.5, one_drop=True).fit(data, target), data, exact=False)


def test_catboost_scale_bias_and_probability_threshold():
    data, target = sample()
    model = cat(iterations=8).fit(data, target)
    model.set_scale_and_bias(0.7, 0.1)
    conforms(model, data, exact=False)
    model.set_probability_threshold(0.61)
    conforms(model, data, exact=False)


@pytest.mark.parametrize("classes", [2, 3])
def test_early_stopping(classes):
    data, target = sample(classes)
    noisy = [(data[150:], np.where(np.arange(90) % 3, target[150:], 0))]
    first = xgb(n_estimators=40, learning_rate=1, early_stopping_rounds=5).fit(data, target, eval_set=noisy, verbose=0)
    booster = first.get_booster()
    whole = lambda rows: classes_of(booster.predict(xgboost.DMatrix(rows)))  # noqa: E731
    assert (whole(data) != first.predict(data)).any()
    conforms(first, data)
    conforms(booster, data, predict=whole)
    options = {"objective": "multiclass", "num_class": classes, "learning_rate": 1, "verbose": -1, "num_threads": 1}
    second = lightgbm.train(
        options,
        lightgbm.Dataset(data, target),
        valid_sets=[lightgbm.Dataset(*noisy[0])],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert second.best_iteration < second.current_iteration()
    conforms(second, data, predict=lambda rows: classes_of(second.predict(rows)))
    conforms(cat(iterations=30, learning_rate=1).fit(data, target, eval_set=noisy, early_stopping_rounds=3), data)


@pytest.mark.parametrize("classes", [2, 3])
def test_files_and_native_boosters(tmp_path, classes):
    data, target = sample(classes, gaps=True)
    data, path = data.rename(columns={"real": "real part"}), str(tmp_path / "model.json")
    first, second, third = (make().fit(data, target) for make in (xgb, lgbm, cat))
    for model, saver in (first, first), (second, second.booster_), (third, third):
        saver.save_model(path)
        explainer = conforms(load_model(path), data, predict=lambda rows, model=model: model.predict(rows).ravel())
        assert explainer.features == tuple(data)
    base = catboost.CatBoost().load_model(path)
    conforms(base, data, predict=lambda rows: third.predict(rows).ravel())
    third.save_model(path, format="json")
    conforms(load_model(path), data)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("library", WITH_CATEGORIES)
def test_pandas_categories_given_as_such_or_as_text(library, classes):
    text, target = sample(classes, gaps=True, text=True)
    types = {"count": pd.CategoricalDtype([5, 3, 1, 0, 2, 4]), "colour": "category"}
    data = text.astype(types)
    model = WITH_CATEGORIES[library]().fit(data, target)
    conforms(
        model, data, data.assign(colour=data["colour"].cat.reorder_categories(data["colour"].cat.categories[::-1]))
    )
    assert Source(model).known_needs()[4].levels == tuple(data["colour"].cat.categories)
    for given in text, text.astype({"colour": object, "count": float}):
        explainer = xlogic.Explainer(model, given[given["colour"] != "pink"])
        np.testing.assert_array_equal(explainer.predict(given), model.predict(data))
        flips_by_colour(explainer, model, given)
    unseen = text.assign(colour="mauve")
    if library == "xgboost":
        with pytest.raises(xlogic.XlogicError, match="mauve"):
            explainer.predict(unseen)
    else:
        np.testing.assert_array_equal(explainer.predict(unseen), model.predict(unseen.astype(types)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32])
def test_xgboost_is_given_levels_of_the_type_that_it_was_fitted_on(dtype):
    data, target = sample()
    data = data.assign(count=data["count"] * (50 if dtype == np.uint8 else 20))
    typed = data.astype({"count": dtype}).astype({"count": "category"})
    model = WITH_CATEGORIES["xgboost"]().fit(typed, target)
    np.testing.assert_array_equal(xlogic.Explainer(model, data).predict(data), model.predict(typed))


def test_lightgbm_ordered_categories():
    text, target = sample(text=True)
    data = text.astype({"colour": pd.CategoricalDtype(["blue", "pink", "red", "grey", "green"], ordered=True)})
    model = lgbm().fit(data, target)
    conforms(model, data)
    flips_by_colour(xlogic.Explainer(model, text), model, text)
    assert 4 not in Source(model).known_needs()


def test_xgboost_levels_beyond_ascii():
    text, target = sample(text=True)
    text = text.replace({"colour": {"blue": "bleu pâle", "green": "grün"}})
    data = text.astype({"colour": "category"})
    model = WITH_CATEGORIES["xgboost"]().fit(data, target)
    conforms(model, data)
    flips_by_colour(xlogic.Explainer(model, text), model, text)
    with pytest.raises(xlogic.XlogicError, match="not ASCII"):
        xlogic.Explainer(model, text[text["colour"] != "grey"])


@pytest.mark.parametrize("library", WITH_CATEGORIES)
def test_categories_given_as_codes(library):
    data, target = sample()
    data = data.astype(float)
    if library == "xgboost":
        model = WITH_CATEGORIES[library]().set_params(feature_types=["q", "q", "c", "q"]).fit(data.to_numpy(), target)
    else:
        model = WITH_CATEGORIES[library]().fit(data, target, categorical_feature=[2])
    conforms(model, data, with_values(data, "count", [-1, -0.5, 0.5, 1.99, 2 - 1e-12, 40, 1e12, np.nan], 30))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_catboost_one_hot_splits(policy, classes):
    data, target = sample(classes, text=True)
    model = cat(cat_features=["count", "flag", "colour"], grow_policy=policy, iterations=12).fit(data, target)
    explainer = conforms(model, data, data.assign(colour="mauve", count=17), data.astype({"colour": "category"}))
    flips_by_colour(explainer, model, data)
    with pytest.raises(xlogic.XlogicError, match="colour = nan"):
        explainer.predict(data.assign(colour=np.nan))


def test_a_near_tie_under_softmax_is_left_open():
    data = pd.DataFrame({"a": [0, 1, 2] * 10})
    model = xgb(n_estimators=1, max_depth=1, base_score=0.0, min_child_weight=0).fit(data, data["a"])
    document = json.loads(model.get_booster().save_raw("json"))
    trees = document["learner"]["gradient_booster"]["model"]["trees"]
    for tree, leaves in zip(trees, [(0.0, 0.0), (0.0, 5e-8), (-1.0, -1.0)], strict=True):
        tree["split_conditions"] = [1.0, *leaves]
    model.load_model(bytearray(json.dumps(document).encode()))
    explainer = xlogic.Explainer(model, data)
    np.testing.assert_array_equal(explainer.predict(data), model.predict(data))
    reason = explainer.abductive({"a": 0})
    assert reason.features == ("a",) and not reason.proved


@pytest.mark.parametrize("order", [[False, True], [True, False]])
@pytest.mark.parametrize("fitted_on", [bool, "category"])
def test_xgboost_given_a_category_of_booleans(fitted_on, order):
    """XGBoost itself fails on such a column, so the truth is what it says of the same rows as in training."""
    data, target = sample()
    training = data if fitted_on is bool else data.astype({"flag": int}).astype({"flag": "category"})
    model = xgb(enable_categorical=True).fit(training, target & data.flag)
    given = data.astype({"flag": pd.CategoricalDtype(order)})
    assert (model.predict(training) != model.predict(training.assign(flag=training.flag[::-1].array))).any()
    np.testing.assert_array_equal(xlogic.Explainer(model, given).predict(given), model.predict(training))

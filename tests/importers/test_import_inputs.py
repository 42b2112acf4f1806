"""The same model under other forms of input: arrays, sparse matrices, huge integers, fewer columns."""

import numpy as np
import pandas as pd
import pytest
from conformance import conforms, library_thresholds, sample
from model_zoo import LINEAR, TREES, lgbm, xgb
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xlogic
from xlogic.binding.conformance import around

pytestmark = pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")

MODELS = TREES | LINEAR
COMPANIONS = {"int": np.int64, "float": np.float64, "bool": bool, "nullable": "Int64"}


def dates(companion=np.int64):
    """Nanoseconds, with the class changing from one week to the next."""
    random = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01").value + random.integers(28 * 86400 * 10**9, size=120)
    data = pd.DataFrame({"when": times, "other": pd.Series(random.integers(2, size=120)).astype(companion)})
    return data, times // (7 * 86400 * 10**9) % 2


def near_thresholds(model):
    return np.concatenate([around(t, np.dtype(np.int64)) for j, t in library_thresholds(model) if j == 0])


@pytest.mark.parametrize("companion", COMPANIONS)
@pytest.mark.parametrize(
    "kind",
    ["tree", "bagging", "adaboost", "gradient boosting", "histogram boosting", "xgboost", "lightgbm", "catboost"],
)
def test_dates_as_large_integers(kind, companion):
    data, target = dates(COMPANIONS[companion])
    model = TREES[kind]().fit(data, target)
    explainer = conforms(model, data)
    for when in near_thresholds(model)[:18].tolist():
        row = data[:1].assign(when=when)
        assert explainer.abductive(row).prediction == np.ravel(model.predict(row))[0]
    found = explainer.counterfactual(row)
    assert found.row["when"].dtype == np.int64
    assert np.ravel(model.predict(found.row))[0] == found.new_prediction != found.prediction


def test_a_large_integer_comes_back_unchanged():
    data, target = dates()
    model = xgb().fit(data, target & data["other"])
    explainer = xlogic.Explainer(model, data)
    row = data[(target == 1) & (data["other"] == 1)][:1]
    found = explainer.counterfactual(row, immutable=["when"])
    assert found.row["when"].tolist() == row["when"].tolist() and list(found.changes) == ["other"]


@pytest.mark.parametrize("kind", ["tree", "xgboost", "lightgbm", "catboost", "selector, lightgbm"])
def test_integer_arrays(kind):
    data, target = dates()
    array = data.to_numpy()
    last = TREES[kind.split()[-1]]()
    model = (make_pipeline(VarianceThreshold(), last) if "selector" in kind else last).fit(array, target)
    rows = np.stack([times := near_thresholds(last), np.zeros_like(times)], axis=1)
    for given in array.astype(float), array:
        explainer = xlogic.Explainer(model, given)
        if given is array or kind == "lightgbm":
            np.testing.assert_array_equal(explainer.predict(rows), model.predict(rows).ravel())
    for row in rows[:18]:
        found = explainer.counterfactual(row)
        assert found.prediction == model.predict(row[None]).ravel()[0] != found.new_prediction
        assert model.predict(found.row) == model.predict(found.row.to_numpy()) == found.new_prediction


@pytest.mark.parametrize("kind", ["tree", "histogram boosting", "xgboost", "lightgbm", "catboost", "logistic"])
def test_fitted_on_an_array_and_given_a_table_or_the_reverse(kind):
    data, target = sample()
    data = data.astype(float)
    array = data.to_numpy()
    for fitted_on, given, names in (
        (array, data, tuple(data)),
        (data, array, tuple(data)),
        (array, array, ("x0", "x1", "x2", "x3")),
    ):
        model = MODELS[kind]().fit(fitted_on, target)
        explainer = xlogic.Explainer(model, given)
        assert explainer.features == names
        for rows in array, data, array.tolist():
            np.testing.assert_array_equal(explainer.predict(rows), model.predict(fitted_on).ravel())
        found = explainer.counterfactual(array[0])
        assert model.predict(found.row).ravel()[0] == found.new_prediction != found.prediction


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("kind", ["tree", "xgboost", "lightgbm", "catboost", "logistic", "svc", "bernoulli"])
def test_sparse_data(kind, scaled):
    data, target = sample()
    matrix = sparse.csr_matrix(data.assign(real=data["real"].clip(0), price=data["price"] / 30).to_numpy(float))
    model = make_pipeline(StandardScaler(with_mean=False), MODELS[kind]()) if scaled else MODELS[kind]()
    explainer = xlogic.Explainer(model.fit(matrix, target), matrix)
    expected = model.predict(matrix).ravel()
    np.testing.assert_array_equal(explainer.predict(matrix), expected)
    for k in range(3):
        found = explainer.contrastive(matrix[k])
        assert found.prediction == expected[k] != model.predict(found.witness).ravel()[0]


def test_xgboost_tells_stored_zeros_from_absent_ones():
    values = np.tile([0.0, np.nan, 1.0], 20)
    matrix = sparse.csr_matrix((values[~np.isnan(values)], (np.flatnonzero(~np.isnan(values)), [0] * 40)))
    model = xgb().fit(matrix, np.isnan(values))
    np.testing.assert_array_equal(xlogic.Explainer(model, matrix).predict(matrix), np.isnan(values))


@pytest.mark.parametrize("kind", ["histogram boosting", "xgboost", "lightgbm", "catboost"])
def test_nullable_columns_and_infinite_values(kind):
    data, target = sample(gaps=True)
    model = TREES[kind]().fit(data, target)
    conforms(model, data.convert_dtypes())
    extremes = [data.assign(real=value) for value in (-np.inf, -1e300, 1e300, np.inf)]
    conforms(model, data, *extremes, exact=False)


def test_lightgbm_reads_an_array_of_objects_as_float64():
    data, target = sample(text=True)
    steps = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    assert steps.fit_transform(data).dtype == object
    conforms(make_pipeline(steps, lgbm()).fit(data, target), data)


def test_a_threaded_forest_leaves_rounding_ties_to_the_model():
    data, target = sample(3)
    conforms(TREES["extra trees"]().set_params(n_jobs=2).fit(data, target), data, exact=False)


def test_dropped_columns_are_not_needed():
    data, target = sample(text=True)
    data = data.assign(key=[f"k{n}" for n in range(len(data))])
    steps = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["real"]))
    model = make_pipeline(steps, lgbm()).fit(data, target)
    for given in data, data[["real", "colour"]]:
        for rows in data.assign(key="new"), data[["colour", "real"]]:
            np.testing.assert_array_equal(xlogic.Explainer(model, given).predict(rows), model.predict(data))
    with pytest.raises(xlogic.XlogicError, match="'real', which is absent"):
        xlogic.Explainer(model, data).predict(data[["colour"]])

"""Preprocessing, pulled back onto raw columns."""

import numpy as np
import pandas as pd
import pytest
from conformance import conforms, sample
from model_zoo import decision_tree, hist, lgbm, xgb
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union

import xlogic

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning", "ignore::FutureWarning")

NUMBERS = ["real", "price", "count"]
STRAIGHT = {
    "standard": pre.StandardScaler(),
    "uncentred": pre.StandardScaler(with_mean=False),
    "unscaled": pre.StandardScaler(with_std=False),
    "min-max": pre.MinMaxScaler((-1, 3)),
    "clipped": pre.MinMaxScaler(clip=True),
    "robust": pre.RobustScaler(),
    "max-abs": pre.MaxAbsScaler(),
    "bins": pre.KBinsDiscretizer(4, encode="ordinal"),
    "one-hot bins": pre.KBinsDiscretizer(4, strategy="uniform"),
    "scaled, then binarised": make_pipeline(pre.StandardScaler(), pre.Binarizer(threshold=0.1)),
    "marker": SimpleImputer(missing_values=0, strategy="median", add_indicator=True),
    "negative weight": FeatureUnion([("a", pre.StandardScaler())], transformer_weights={"a": -0.3}),
}
CURVED = {
    "log1p": pre.FunctionTransformer(np.log1p),
    "sqrt, scaled": make_pipeline(pre.FunctionTransformer(np.sqrt, validate=True), pre.StandardScaler()),
    "yeo-johnson": pre.PowerTransformer(),
    "box-cox": make_column_transformer((pre.PowerTransformer("box-cox"), [1]), remainder="passthrough"),
    "quantile": pre.QuantileTransformer(n_quantiles=30),
    "normal quantile": pre.QuantileTransformer(n_quantiles=30, output_distribution="normal"),
}
ENCODERS = {
    "one-hot": pre.OneHotEncoder(handle_unknown="ignore"),
    "drop first": pre.OneHotEncoder(drop="first", handle_unknown="ignore"),
    "infrequent": pre.OneHotEncoder(min_frequency=30, handle_unknown="infrequent_if_exist", drop="if_binary"),
    "ordinal": pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    "few ordinals": make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        pre.OrdinalEncoder(max_categories=3, handle_unknown="use_encoded_value", unknown_value=9),
        pre.StandardScaler(),
    ),
    "target": pre.TargetEncoder(),
}


def logistic():
    return LogisticRegression(max_iter=1000)


def positive_numbers(dtype):
    data, target = sample()
    return abs(data[NUMBERS]).astype(dtype), target


@pytest.mark.parametrize(("dtype", "last"), [(np.float64, hist), (np.float32, decision_tree)])
@pytest.mark.parametrize("name", STRAIGHT | CURVED)
def test_numeric_steps_before_trees(name, dtype, last):
    data, target = positive_numbers(dtype)
    last = lgbm if name == "one-hot bins" else last
    conforms(make_pipeline(clone((STRAIGHT | CURVED)[name]), last()).fit(data[:150], target[:150]), data)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", STRAIGHT | CURVED)
def test_numeric_steps_before_a_linear_model(name, dtype):
    data, target = positive_numbers(dtype)
    conforms(make_pipeline(clone((STRAIGHT | CURVED)[name]), logistic()).fit(data[:50], target[:50]), data, exact=False)


@pytest.mark.parametrize(("classes", "last"), [(2, logistic), (3, decision_tree)])
@pytest.mark.parametrize("name", ENCODERS)
def test_encoders(name, classes, last):
    data, target = sample(classes, gaps=True, text=True)
    data = data.astype({"colour": object})
    data.loc[::17, "colour"] = None if name != "few ordinals" else np.nan
    steps = make_column_transformer(
        (clone(ENCODERS[name]), ["colour"]), (clone(ENCODERS[name]), ["count"]), (SimpleImputer(), ["real"])
    )
    model = make_pipeline(steps, last()).fit(data, target)
    conforms(model, data, data.assign(colour="mauve"), data.assign(count=11), exact=last is not logistic)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, "Float32"])
@pytest.mark.parametrize("last", [xgb, hist])
def test_nested_steps(last, dtype, output):
    data, target = sample(3, gaps=True, text=True)
    data = data.assign(empty=np.nan, key=range(len(data))).astype({"real": dtype, "price": dtype})
    levels = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="none"), pre.OneHotEncoder(sparse_output=False, dtype=np.float32)
    )
    numbers = make_union(make_pipeline(SimpleImputer(), pre.RobustScaler()), MissingIndicator())
    inner = ColumnTransformer(
        [
            ("numbers", numbers, ["real", "empty"]),
            ("levels", levels, ["colour"]),
            ("key", "drop", ["key"]),
            ("none", pre.StandardScaler(), []),
        ],
        remainder="passthrough",
    )
    model = make_pipeline(make_pipeline(inner, "passthrough", VarianceThreshold()), pre.MinMaxScaler(), last())
    conforms(model.set_output(transform=output).fit(data, target), data)


@pytest.mark.parametrize("others", [["flag"], []])
def test_float32_passed_through_to_a_scaler(others):
    data, target = sample()
    data = data.astype({"real": np.float32, "price": np.float32})
    steps = make_column_transformer(("passthrough", ["real", "price", *others]))
    conforms(make_pipeline(steps, pre.StandardScaler(), hist()).fit(data, target), data)


@pytest.mark.parametrize(
    "selector",
    [SelectKBest(k=2), SelectFromModel(decision_tree(), max_features=2), RFE(decision_tree(), n_features_to_select=2)],
    ids=lambda selector: type(selector).__name__,
)
def test_a_column_that_is_selected_away_keeps_its_encoders_levels(selector):
    data, target = sample()
    data = data.assign(noise=np.arange(len(data)) % 3 + 10)
    steps = make_column_transformer((pre.OneHotEncoder(sparse_output=False), ["noise"]), remainder="passthrough")
    model = make_pipeline(steps, selector, decision_tree()).fit(data, target)
    assert not selector.get_support()[:3].any()
    explainer = conforms(model, data)
    assert explainer.abductive(data.iloc[0]).domain["noise"].levels == (10, 11, 12)
    with pytest.raises(xlogic.XlogicError, match="noise = 13"):
        explainer.predict(data.assign(noise=13))


@pytest.mark.parametrize("last", [xgb, lgbm, decision_tree])
def test_zeros_that_a_sparse_output_leaves_out(last):
    data, target = sample(text=True)
    steps = make_column_transformer(
        (pre.OneHotEncoder(), ["colour"]), (pre.MinMaxScaler(), ["price"]), remainder="passthrough", sparse_threshold=1
    )
    model = make_pipeline(steps, pre.StandardScaler(with_mean=False), last()).fit(data, target)
    conforms(model, data, data.assign(real=0.0), data.assign(real=5e-324), data.assign(price=data["price"].min()))


def test_the_logarithm_of_zero_before_a_model_that_takes_infinities():
    data, target = positive_numbers(float)
    model = make_pipeline(pre.FunctionTransformer(np.log), lgbm()).fit(data, target)
    conforms(model, data, data.assign(count=-1.0))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("mix", [PCA(2), PCA(whiten=True), IncrementalPCA(2), TruncatedSVD(2, random_state=0)], ids=str)
def test_projections_before_a_linear_model(mix, dtype):
    data, target = sample(3, gaps=True)
    data = data.astype(dtype)
    both = make_union(make_pipeline(clone(mix), pre.StandardScaler()), SelectKBest(k=1))
    model = make_pipeline(SimpleImputer(), pre.StandardScaler(), both, SelectKBest(k=3), PCA(), logistic())
    conforms(model.fit(data, target), data, exact=False)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16])
def test_a_curve_of_small_integers(dtype):
    """numpy computes it in float16 or float32, but only while every value in the batch fits the column's type."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 120, (300, 3)), columns=list("abc")).astype(dtype)
    model = make_pipeline(pre.FunctionTransformer(np.log1p), RandomForestClassifier(10, random_state=0))
    model.fit(data, random.integers(0, 2, 300))
    explainer = xlogic.Explainer(model, data)
    rows = pd.DataFrame(random.integers(0, 128, (5000, 3)), columns=list("abc")).astype(dtype)
    np.testing.assert_array_equal(explainer.predict(rows), model.predict(rows))
    for place in range(5):
        nearest = explainer.counterfactual(data.iloc[[place]])
        assert model.predict(nearest.row) == nearest.new_prediction


def test_bins_before_categorical_bayes_and_a_frozen_step():
    data, target = positive_numbers(float)
    bins = FrozenEstimator(pre.KBinsDiscretizer(4, encode="ordinal").fit(data))
    conforms(make_pipeline(bins, CategoricalNB()).fit(data, target), data)


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("last", [xgb, logistic])
def test_dummy_columns_declared_as_one_feature(last, drop_first):
    text, target = sample(text=True)
    data = pd.get_dummies(text, drop_first=drop_first)
    model = last().fit(data, target)
    dummies = {level: name if (name := f"colour_{level}") in data else None for level in text["colour"].unique()}
    schema = xlogic.Schema.from_dict({"entities": {"Thing": {"attributes": {"colour": {"dummies": dummies}}}}})
    explainer = conforms(model, data, schema=schema, exact=last is xgb)
    assert set(explainer.features) == set(text)
    np.testing.assert_array_equal(explainer.predict(text), model.predict(data))
    found = [explainer.counterfactual(data.iloc[k], immutable=[*NUMBERS, "flag"]) for k in range(10)]
    rows = pd.concat([one.row for one in found if one.row is not None])
    assert model.predict(rows).tolist() == [one.new_prediction for one in found if one.row is not None]
    assert rows.filter(like="colour_").sum(axis=1).isin([1, 1 - drop_first]).all()
    with pytest.raises(xlogic.XlogicError, match="at most one column of 'colour'"):
        explainer.predict(data.assign(colour_red=True, colour_pink=True))
    with pytest.raises(xlogic.XlogicError, match="did you mean 'green'"):
        explainer.predict(text.assign(colour="gren"))

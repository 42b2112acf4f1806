"""imbalanced-learn, FLAML, skrub and polars output, against their own `predict`."""

import numpy as np
import polars as pl
import pytest
import skrub
from conformance import conforms, sample
from deliveries import automl
from imblearn import ensemble
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from model_zoo import decision_tree, forest, hist, lgbm, xgb
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xlogic
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore")


def encoder():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["colour"]),
        (numbers, ["real", "price"]),
        remainder="passthrough",
    )


def test_samplers_do_nothing():
    data, target = sample(gaps=True, text=True)
    model = sampling_pipeline(RandomOverSampler(), encoder(), SMOTE(), forest()).fit(data[:200], target[:200])
    check_importer(model, data, exact=True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.BalancedRandomForestClassifier(7, random_state=0),
        ensemble.BalancedBaggingClassifier(n_estimators=5, max_features=3, random_state=0),
        ensemble.RUSBoostClassifier(decision_tree().set_params(max_depth=2), n_estimators=8, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_balanced_ensembles(model, classes):
    data, target = sample(classes)
    conforms(model.fit(data[:200], target[:200]), data)


def test_an_easy_ensemble():
    data, target = sample()
    boosted = AdaBoostClassifier(n_estimators=6)
    check_importer(ensemble.EasyEnsembleClassifier(3, boosted, random_state=0).fit(data[:200], target[:200]), data)


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize("learner", ["lgbm", "xgboost", "xgb_limitdepth", "rf", "extra_tree", "lrl2", "catboost"])
def test_flaml(learner, dtype):
    data, target = sample(gaps=True, text=True)
    data = data.astype({"colour": dtype}).assign(constant=1)
    model = automl(data, np.array(["bad", "good"])[target], learner)
    check_importer(model, data, exact=learner != "lrl2")
    check_importer(model, data, threshold=0.4)


def test_flaml_with_three_classes_with_a_number_and_on_an_array():
    data, target = sample(3, text=True)
    check_importer(automl(data, target, "lgbm"), data, exact=True)
    check_importer(automl(data, data.real + target, "xgboost", "regression"), data, threshold=1.0)
    array = data.drop(columns="colour").to_numpy(float)
    model = automl(array, target, "rf")
    assert (xlogic.Explainer(model, array).predict(array) == model.predict(array)).all()


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize("last", [hist, forest, xgb, lgbm, LogisticRegression])
def test_tabular_pipeline(last, dtype):
    data, target = sample(gaps=True, text=True)
    data = data.assign(empty=np.nan, rare=(data.price > 90) * 1.0)
    data.loc[::17, "colour"] = "N/A"
    data = data.astype({"colour": dtype})
    model = skrub.tabular_pipeline(last()).fit(data, target)
    check_importer(model, data, exact=last is not LogisticRegression)


def test_skrub_with_many_levels_and_with_numbers_as_levels():
    data, target = sample(text=True)
    data = data.assign(town=data.colour + (data.index % 12).astype(str)).astype({"count": "category"})
    model = skrub.tabular_pipeline(hist()).fit(data, target)
    assert type(model[0].transformers_["town"]).__name__ == "StringEncoder"
    check_importer(model, data, exact=True)
    with pytest.raises(xlogic.DataError, match="'count' that the data lacks"):
        xlogic.Explainer(model, data[data["count"] != 2].astype({"count": int}).astype({"count": "category"}))


@pytest.mark.parametrize("as_polars", [False, True])
@pytest.mark.parametrize("last", [forest, lgbm, xgb, LogisticRegression])
def test_polars_output(last, as_polars):
    data, target = sample(gaps=True, text=True)
    data = data.astype({"price": np.float32})
    given = pl.from_pandas(data) if as_polars else data
    model = make_pipeline(encoder(), StandardScaler(), last()).set_output(transform="polars").fit(given, target)
    check_importer(model, data, exact=last is not LogisticRegression)
    assert (xlogic.Explainer(model, given).predict(given) == model.predict(given)).all()

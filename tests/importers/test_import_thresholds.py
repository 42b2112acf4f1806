"""Wrappers, and decisions that do not cut at one half."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conformance import conforms, sample
from model_zoo import LINEAR, TREES, boosting, decision_tree, forest, lgbm, xgb
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xlogic

MODELS = {
    **TREES,
    **LINEAR,
    "exponential": lambda: boosting(loss="exponential"),
    "huber": lambda: SGDClassifier(loss="modified_huber", alpha=1, random_state=0),
}
REPLAYED = [
    "tree",
    "tied forest",
    "bagging",
    "gradient boosting",
    "exponential",
    "histogram boosting",
    "xgboost",
    "lightgbm",
    "lightgbm forest",
]
ROUNDED = ["adaboost", "catboost", "logistic", "lda", "huber", "bernoulli", "multinomial", "complement"]


def positive_sample():
    data, target = sample()
    return data.assign(real=abs(data["real"])), target


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("kind", REPLAYED + ROUNDED)
def test_a_threshold_that_some_row_just_reaches(kind, positive):
    data, target = positive_sample()
    model = MODELS[kind]().fit(data, target)
    chances, counts = np.unique(model.predict_proba(data)[:, positive], return_counts=True)
    threshold = float(chances[(abs(chances - 0.3) + (counts > 15)).argmin()])
    wrapped = FixedThresholdClassifier(FrozenEstimator(model), threshold=threshold, pos_label=positive)
    conforms(wrapped, data, exact=kind in REPLAYED)


@pytest.mark.parametrize(("threshold", "positive"), [("auto", "no"), (0.4, "no"), (-0.3, "yes")])
@pytest.mark.parametrize("kind", ["gradient boosting", "adaboost", "ridge", "svc"])
def test_a_threshold_on_the_decision_function(kind, threshold, positive):
    data, target = sample()
    last = FixedThresholdClassifier(
        MODELS[kind](), threshold=threshold, pos_label=positive, response_method="decision_function"
    )
    conforms(
        make_pipeline(StandardScaler(), last).fit(data, np.array(["no", "yes"])[target]), data, exact=kind in TREES
    )


@pytest.mark.parametrize("threshold", [0, 0.5, 1, 1.5])
@pytest.mark.parametrize("kind", ["tied forest", "xgboost", "logistic", "linear svc"])
def test_the_explainers_threshold_is_a_fixed_threshold_classifier(kind, threshold):
    data, target = sample()
    model = MODELS[kind]().fit(data, target)
    truth = FixedThresholdClassifier(model, threshold=threshold).predict
    if threshold > 1 and hasattr(model, "predict_proba"):
        with pytest.raises(xlogic.ModelError, match="not a probability"):
            xlogic.Explainer(model, data, threshold=threshold)
        conforms(FixedThresholdClassifier(model, threshold=threshold), data, exact=kind in TREES)
        return
    explainer = conforms(model, data, predict=truth, threshold=threshold, exact=kind in TREES)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(explainer)).predict(data), truth(data))
    found = explainer.counterfactual(data.iloc[0])
    assert found.proved and found.prediction == truth(data[:1])[0]
    assert found.row is None or truth(found.row)[0] != found.prediction


@pytest.mark.parametrize("threshold", [0.3, np.float64(0.3), 0.999])
@pytest.mark.parametrize("kind", ["logistic", "xgboost"])
def test_a_threshold_on_float32_probabilities(kind, threshold):
    data, target = sample()
    model = MODELS[kind]().fit(data := data.astype(np.float32), target)
    conforms(FixedThresholdClassifier(model, threshold=threshold), data, exact=kind in TREES)


def test_a_threshold_on_native_boosters_and_over_another():
    data, target = sample()
    first, second = xgb().fit(data, target), lgbm().fit(data, target)
    inner = FixedThresholdClassifier(first, threshold=0.9, pos_label=0)
    for model, same in (first.get_booster(), first), (second.booster_, second), (inner, first):
        conforms(model, data, predict=FixedThresholdClassifier(same, threshold=0.2).predict, threshold=0.2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_on_impossible_classes(positive):
    data = pd.DataFrame(np.random.default_rng(0).integers(4, size=(12, 4)), columns=list("abcd"))
    model = FixedThresholdClassifier(CategoricalNB(alpha=0), threshold=0.31, pos_label=positive).fit(
        data, np.arange(12) % 2
    )
    every = pd.DataFrame(list(np.ndindex(*model.estimator_.n_categories_)), columns=data.columns)
    assert np.isnan(model.predict_proba(every)).any()
    conforms(model, data, every)


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(
            make_pipeline(StandardScaler(), decision_tree()), {"decisiontreeclassifier__max_depth": [1, 4]}, cv=2
        ),
        make_pipeline(StandardScaler(), RandomizedSearchCV(decision_tree(), {"max_depth": [1, 4]}, n_iter=2, cv=2)),
        TunedThresholdClassifierCV(make_pipeline(StandardScaler(), forest()), cv=2, thresholds=9),
        make_pipeline(StandardScaler(), TunedThresholdClassifierCV(xgb(), cv=2, thresholds=9, scoring="f1")),
        GridSearchCV(FixedThresholdClassifier(decision_tree()), {"threshold": [0.2, 0.7]}, cv=2),
        RFE(decision_tree(), n_features_to_select=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_wrappers(model):
    data, target = sample()
    conforms(model.fit(data, target), data)

"""Each family of models through the queries, on every engine, against brute force."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from model_zoo import LINEAR, TREES, cat, forest, hist, lgbm, xgb
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.svm import SVC

import xlogic

pytestmark = pytest.mark.filterwarnings("ignore:divide by zero")

ENGINES = ("search", "sat", "smt")
VALUES = {"colour": ["red", "green", "blue"], "flag": [False, True], "count": [0, 1, 2, 3], "age": [0, 1, 2]}
BOUNDS = {"count": {"min": 0, "max": 3}, "age": {"min": 0, "max": 2}}


def encoding(*steps, encoder=OneHotEncoder):
    return make_pipeline(make_column_transformer((encoder(), ["colour"]), remainder="passthrough"), *steps)


CASES = {
    "gradient boosting": (lambda: encoding(TREES["gradient boosting"]()), 2),
    "adaboost": (lambda: encoding(TREES["adaboost"]()), 3),
    "bagging": (lambda: encoding(TREES["bagging"]().set_params(max_samples=0.5)), 3),
    "histogram boosting": (hist, 3),
    "xgboost": (lambda: xgb(enable_categorical=True, min_child_weight=0.2), 3),
    "xgboost dart": (lambda: xgb(enable_categorical=True, booster="dart", rate_drop=0.4), 2),
    "lightgbm": (lgbm, 2),
    "lightgbm one-vs-all": (lambda: lgbm(objective="multiclassova", n_estimators=3), 3),
    "catboost": (lambda: cat(cat_features=["colour"]), 2),
    "svc": (lambda: encoding(SVC(kernel="linear", C=0.37)), 3),
    "svc of four": (lambda: encoding(SVC(kernel="linear", C=0.37)), 4),
    "pca": (lambda: encoding(PCA(4), LogisticRegression()), 2),
    "bernoulli": (lambda: encoding(LINEAR["bernoulli"]()), 3),
    "multinomial": (lambda: encoding(LINEAR["multinomial"]()), 2),
    "unsmoothed": (lambda: encoding(CategoricalNB(alpha=0), encoder=OrdinalEncoder), 3),
    "forest threshold": (
        lambda: FixedThresholdClassifier(encoding(forest(max_depth=None)), threshold=0.25, pos_label=0),
        2,
    ),
    "logistic threshold": (lambda: encoding(FixedThresholdClassifier(LogisticRegression(), threshold=0.7)), 2),
}


@cache
def world(kind):
    (make, classes), random = CASES[kind], np.random.default_rng(3)
    size = 20 if kind == "unsmoothed" else 80
    data = pd.DataFrame({name: random.choice(some, size) for name, some in VALUES.items()}).astype(
        {"colour": "category"}
    )
    signal = sum(random.normal(size=4)[pd.factorize(data[name])[0]] for name in data) + random.normal(size=size) / 2
    return World(make().fit(data, pd.qcut(signal, classes, labels=False)), data, VALUES)


@cache
def truth_about(kind, place):
    truth = world(kind).about(world(kind).data.iloc[place])
    return truth, {name: truth.responsibility(name) for name in VALUES}


def sets(found):
    return {frozenset(one.features) for one in found}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", CASES)
def test_queries(kind, engine):
    given, schema = world(kind), xlogic.Schema.from_dict({"entities": {"Thing": {"attributes": BOUNDS}}})
    explainer = xlogic.Explainer(given.model, given.data, schema, engine, time_limit=60)
    assert len(set(given.classes)) > 1
    for place in range(2 if engine == "search" else 1):
        (truth, scores), row = truth_about(kind, place), given.data.iloc[place]
        assert sets(explainer.all_abductive(row)) == truth.reasons
        assert sets(explainer.all_contrastive(row)) == truth.contrasts
        # To CategoricalNB a count is a category, which brute force would measure as a number.
        cost, costs = ("l0", truth.group_counts) if kind == "unsmoothed" else ("l1", truth.distances())
        nearest, blame = explainer.counterfactual(row, cost=cost), explainer.responsibility(row)
        assert nearest.proved and truth.is_flip(nearest.row)
        assert nearest.cost == pytest.approx(costs[truth.reachable()].min(), abs=1e-5)
        assert blame.proved and blame.scores.to_dict() == pytest.approx(scores)


TENNIS = """
sunny hot high weak no, sunny hot high strong no, overcast hot high weak yes, rain mild high weak yes,
rain cool normal weak yes, rain cool normal strong no, overcast cool normal strong yes,
sunny mild high weak no, sunny cool normal weak yes, rain mild normal weak yes, sunny mild normal strong yes,
overcast mild high strong yes, overcast hot normal weak yes, rain mild high strong no
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_unsmoothed_naive_bayes_on_play_tennis(engine):
    names = ["Outlook", "Temperature", "Humidity", "Wind"]
    days = pd.DataFrame([day.split() for day in TENNIS.split(",")], columns=[*names, "Play"])
    model = make_pipeline(OrdinalEncoder(), CategoricalNB(alpha=0)).fit(days[names], days["Play"])
    explainer, row = xlogic.Explainer(model, days, engine=engine), ["rain", "hot", "normal", "weak"]
    assert sets(explainer.all_abductive(row)) == {frozenset({"Outlook", "Humidity"}), frozenset({"Humidity", "Wind"})}
    assert sets(explainer.all_contrastive(row)) == {frozenset({"Humidity"}), frozenset({"Outlook", "Wind"})}
    for found, scores in (
        (explainer.responsibility(row), [1 / 2, 0, 1, 1 / 2]),
        (explainer.attribution(row), [1 / 2, 0, 1, 1 / 2]),
        (explainer.responsibility(row, "expected"), [5 / 28, 0, 1 / 2, 3 / 14]),
    ):
        assert found.proved and found.scores[names].tolist() == pytest.approx(scores)

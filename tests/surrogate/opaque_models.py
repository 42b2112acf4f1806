"""Opaque models over a domain that is small enough to reason about."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import xlogic

ESTIMATORS = {
    "mlp": lambda: MLPClassifier((8,), max_iter=400, learning_rate_init=0.05, random_state=0),
    "svm": SVC,
    "knn": KNeighborsClassifier,
}


@cache
def people(count=600):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": random.uniform(0, 10, count).round(2),
            "debt": random.integers(0, 10, count),
            "region": random.choice(["north", "south", "east"], count),
            "sex": random.choice(["f", "m"], count),
        }
    )


class Lender:
    """Its border is a diagonal, which a few steps only approximate."""

    def predict(self, rows):
        return np.where(rows["income"] + 3 * (rows["region"] == "north") > rows["debt"] + 1, "grant", "deny")


@cache
def pipeline(name):
    steps = make_column_transformer((StandardScaler(), ["income", "debt"]), (OneHotEncoder(), ["region", "sex"]))
    return make_pipeline(steps, ESTIMATORS[name]()).fit(people(), Lender().predict(people()))


@cache
def rough():
    """A surrogate that is often wrong."""
    return xlogic.Surrogate(Lender(), people(), kind=DecisionTreeClassifier(max_depth=3, random_state=0))


def agreeing(surrogate, count, wanted=True):
    data = surrogate.data
    same = surrogate.model.predict(data) == surrogate.opaque.predict(data)
    return [row for _, row in data[same == wanted][:count].iterrows()]

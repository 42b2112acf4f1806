"""Seeded random models over a domain small enough to list."""

from functools import cache

import numpy as np
import pandas as pd
from brute_force import World
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

MODELS = {
    "tree": lambda seed: DecisionTreeClassifier(max_depth=4, random_state=seed),
    "forest": lambda seed: RandomForestClassifier(6, max_depth=3, random_state=seed),
    "tied forest": lambda seed: RandomForestClassifier(4, random_state=seed),
    "extra trees": lambda seed: ExtraTreesClassifier(4, max_depth=4, random_state=seed),
    "xgboost": lambda seed: XGBClassifier(n_estimators=4, max_depth=3, min_child_weight=0.2, n_jobs=1),
    "linear": lambda seed: LogisticRegression(C=10),
}
NETWORKS = {
    "network": lambda seed: MLPClassifier((10,), solver="lbfgs", alpha=0.1, tol=0.02, max_iter=2000, random_state=seed),
    "deep network": lambda seed: NETWORKS["network"](seed).set_params(hidden_layer_sizes=(6, 5)),
}
CONSTRAINTS = [
    {"if": 'colour == "red"', "then": "flag == True"},
    {"if": "count >= 2", "then": 'colour != "blue" or size < 1'},
    "count + 1 >= age",
]
ENTITIES = {
    "Look": {"attributes": ["colour", "flag"]},
    "Body": {"attributes": {"size": {}, "age": {"min": 0, "max": 2}}},
    "Stock": {"attributes": {"count": {"min": 0, "max": 3}}},
}
GROUPS = {"Look": ["colour", "flag"], "Body": ["size", "age"], "Stock": ["count"]}


def obeys(table):
    red, blue = table["colour"] == "red", table["colour"] == "blue"
    too_big = (table["count"] >= 2) & blue & (table["size"] >= 1)
    return ((~red | table["flag"]) & ~too_big & (table["count"] + 1 >= table["age"])).to_numpy()


def schema(kind, constrained):
    entities = {name: dict(entity) for name, entity in ENTITIES.items()}
    if is_whole(kind):
        entities["Body"] = {
            "attributes": {**ENTITIES["Body"]["attributes"], "size": {"type": "integer", "min": 0, "max": 2}}
        }
    return {"entities": entities, "constraints": CONSTRAINTS * constrained}


def is_whole(kind):
    """These models cut `size` anywhere, so brute force can list its cells only if it is a whole number."""
    return kind in ("linear", "extra trees", *NETWORKS)


@cache
def world(kind, seed, constrained=False):
    random, classes = np.random.default_rng(seed), 2 + seed % 2
    values = {"colour": ["red", "green", "blue"], "flag": [False, True], "count": [0, 1, 2, 3], "age": [0, 1, 2]}
    values["size"] = [0.0, 1.0, 2.0, np.nan]
    data = pd.DataFrame({name: [some[k] for k in random.integers(len(some), size=90)] for name, some in values.items()})
    data = data[obeys(data)].reset_index(drop=True)
    signal = sum(random.normal(size=5)[pd.factorize(data[name])[0]] for name in data) + random.normal(size=len(data))
    target = pd.qcut(signal, classes, labels=False)
    if kind in ("linear", *NETWORKS) or seed % 3 == 0:
        numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
        steps = [("numbers", numbers, ["count", "age", "size"]), ("levels", OneHotEncoder(), ["colour", "flag"])]
    else:
        steps = [("levels", OrdinalEncoder(), ["colour"])]
    model = make_pipeline(ColumnTransformer(steps, remainder="passthrough"), (MODELS | NETWORKS)[kind](seed)).fit(
        data, target
    )
    if not is_whole(kind):  # Trees cut at the values seen or half way between them.
        values["size"] = [*(cut + nudge for cut in np.arange(0, 2.5, 0.5) for nudge in (-1e-6, 0, 1e-6)), np.nan]
    return World(model, data, values, obeys if constrained else None)

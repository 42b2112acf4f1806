"""Sample data, and `check_importer` on the thresholds that each library's own structures hold."""

import re
from functools import cache

import numpy as np
import pandas as pd

import xlogic
from xlogic.plugins import check_importer

COLOURS = ["red", "green", "blue", "grey", "pink"]


@cache
def _sample(classes, gaps, size=240):
    random = np.random.default_rng(classes)
    data = pd.DataFrame(
        {
            "real": random.normal(size=size),
            "price": random.lognormal(3, 1, size).round(2),
            "count": random.integers(0, 6, size),
            "flag": random.random(size) < 0.4,
            "colour": random.choice(COLOURS, size, p=[0.4, 0.25, 0.2, 0.1, 0.05]),
        }
    )
    signal = data["real"] + np.log(data["price"]) - 0.6 * data["count"] + data["flag"]
    signal += data["colour"].map(dict(zip(COLOURS, [0, 2, -2, 2, -1], strict=True))) + random.normal(size=size) / 2
    for name in ("real", "colour") if gaps else ():
        blank = random.random(size) < 0.15
        data.loc[blank, name], signal[blank] = np.nan, signal[blank] + 1.5
    return data, pd.qcut(signal, classes, labels=False).to_numpy()


def sample(classes=2, gaps=False, text=False):
    data, target = _sample(classes, gaps)
    return data.drop(columns=[] if text else "colour"), target


def library_thresholds(model):
    """Pairs of a column and a threshold, from the library's own structures."""
    library = type(model).__module__.partition(".")[0]
    if library == "xgboost":
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        names = booster.feature_names or [f"f{j}" for j in range(booster.num_features())]
        found = re.findall(r"\[([^<\]]+)<([^\]]+)\]", "".join(booster.get_dump()))
        return [(names.index(name), float(np.float32(value))) for name, value in found]
    if library == "lightgbm":
        dump = str(getattr(model, "booster_", model).dump_model()["tree_info"])
        found = re.findall(r"'split_feature': (\d+), 'split_gain': [^,]+, 'threshold': ([^,']+),", dump)
        return [(int(column), float(value)) for column, value in found]
    if library == "catboost":
        return [(column, value) for column, values in model.get_borders().items() for value in values]
    if hasattr(model, "tree_"):
        return [pair for pair in zip(model.tree_.feature, model.tree_.threshold, strict=True) if pair[0] >= 0]
    if hasattr(model, "_predictors"):
        nodes = np.concatenate([tree.nodes for stage in model._predictors for tree in stage])
        is_category = np.zeros(model.n_features_in_) if model.is_categorical_ is None else model.is_categorical_
        order = np.argsort(is_category == 0, kind="stable")
        return [(order[node["feature_idx"]], node["num_threshold"]) for node in nodes if not node["is_leaf"]]
    members = list(getattr(model, "estimators_", []))
    members = list(np.ravel(members)) if members and isinstance(members[0], np.ndarray) else members
    drawn = getattr(model, "estimators_features_", [range(1000)] * len(members))
    return [(some[j], t) for one, some in zip(members, drawn, strict=True) for j, t in library_thresholds(one)]


def conforms(model, data, *more_rows, exact=True, predict=None, **options):
    """With `exact`, xlogic must find every class itself. Without, it may leave rounding ties to the model."""
    cuts = [(data.columns[place], value) for place, value in library_thresholds(model)]
    predict = predict or (lambda rows: np.ravel(model.predict(rows)))
    check_importer(model, data, *more_rows, cuts=cuts, exact=exact, predict=predict, **options)
    return xlogic.Explainer(model, data, **options)

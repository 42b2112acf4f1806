"""Check that xlogic's classes equal the model's own, on the rows most likely to tell them apart."""

import re
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd

import xlogic
from xlogic.importers.source import Source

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


def around(value, dtype):
    """A value, its float32 neighbours and the midpoints between them, each with its float64 neighbours."""
    with np.errstate(all="ignore"):
        singles = np.nextafter(np.float32(value), np.float32([-np.inf, value, np.inf])).astype(float)
    points = np.array([value, *singles, *(singles[1:] + singles[:-1]) / 2])
    points = points[abs(points) < 1e30]
    if dtype.kind in "iu":
        return np.unique([int(point) + step for point in points for step in (-1, 0, 1)]).astype(dtype)
    return np.unique(np.nextafter(points[:, None], points[:, None] + [-1e30, 0, 1e30]).astype(dtype))


def with_values(data, name, values, repeats=4):
    rows = data.sample(len(values) * repeats, replace=True, random_state=len(values)).reset_index(drop=True)
    rows[name] = pd.Series(np.repeat(values, repeats)).astype(data[name].dtype)
    return rows


def on_thresholds(model, data):
    pairs, tables = set(library_thresholds(model)), []
    for place, (name, dtype) in enumerate(data.dtypes.items()):
        is_number = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        if values := [around(value, dtype) for column, value in pairs if column == place and is_number]:
            tables.append(with_values(data, name, np.concatenate(values)))
    return tables


def on_boundaries(predict, data, ways=32):
    """Rows at and near the very float where the model's class changes, found by asking only the model."""
    names = [name for name in data if isinstance(data[name].dtype, np.dtype) and data[name].dtype.kind == "f"]
    if not names:
        return []
    rows = data.iloc[:24].reset_index(drop=True)
    moving = np.resize(names, len(rows))

    def moved(values):
        table = rows.loc[rows.index.repeat(values.shape[1])].reset_index(drop=True)
        for name in names:
            chosen = np.repeat(moving == name, values.shape[1])
            table[name] = np.where(chosen, values.ravel(), table[name]).astype(data[name].dtype)
        return table

    low, high, lines = (data[moving].min().to_numpy(float), data[moving].max().to_numpy(float), np.arange(len(rows)))
    for _ in range(12):
        values = np.linspace(low, high, ways + 1, axis=1)
        classes = np.reshape(predict(moved(values)), values.shape)
        step = (classes[:, 1:] != classes[:, :-1]).argmax(axis=1)
        low, high = values[lines, step], values[lines, step + 1]
    nudges = np.array([0, 2e-16, 1e-13, 1e-10, 1e-7, 1e-5, 1e-3])
    return [moved(np.hstack([low[:, None] - abs(low[:, None]) * nudges, high[:, None] + abs(high[:, None]) * nudges]))]


def conforms(model, data, *more_rows, predict=None, exact=True, **options):
    """With `exact`, xlogic must find every class itself. Without, it may leave rounding ties to the model."""
    predict = predict or (lambda rows: np.ravel(model.predict(rows)))
    explainer = xlogic.Explainer(model, data, **options)
    hard = pd.concat([data, *on_thresholds(model, data), *on_boundaries(predict, data)], ignore_index=True)
    for rows in hard, *more_rows:
        with patch.object(Source, "predict", autospec=True, side_effect=Source.predict) as asked:
            np.testing.assert_array_equal(explainer.predict(rows), predict(rows))
        assert not (exact and asked.called)
    if not exact:
        with patch.object(Source, "predict", return_value=None):
            assert np.mean(explainer.predict(data) == predict(data)) > 0.9
    return explainer

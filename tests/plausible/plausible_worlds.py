"""Small worlds under a plausible region. The region is read from its saved form, by code that xlogic does not share."""

from bisect import bisect_left
from functools import cache

import numpy as np
import pandas as pd
from brute_force import World
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from small_models import MODELS, NETWORKS, schema

import xlogic

VALUES = {
    "colour": ["red", "green", "blue"],
    "flag": [False, True],
    "count": range(4),
    "age": range(3),
    "size": range(3),
}
SCHEMA = schema("linear", False)  # It makes every number whole, and bounds it.


def table(seed, count=400):
    """Red rows always have the flag, and the numbers rise together."""
    random = np.random.default_rng(seed)
    hidden, colour = random.random(count), random.choice(VALUES["colour"], count)

    def near(top):
        return np.clip(np.floor((top + 1) * hidden + random.normal(0, 0.35, count)), 0, top).astype(int)

    flag = (colour == "red") | (random.random(count) < hidden * 0.6)
    return pd.DataFrame({"colour": colour, "flag": flag, "count": near(3), "age": near(2), "size": near(2)})


@cache
def fitted(kind, seed):
    data, random = table(seed % 2), np.random.default_rng(seed)
    signal = sum(random.normal(size=5)[pd.factorize(data[name])[0]] for name in data) + random.normal(size=len(data))
    steps = make_column_transformer((OneHotEncoder(), ["colour", "flag"]), remainder=StandardScaler())
    return make_pipeline(steps, (MODELS | NETWORKS)[kind](seed)).fit(
        data, pd.qcut(signal, 2 + seed % 2, labels=False)
    ), data


@cache
def region_of(parity):
    return xlogic.Explainer(*fitted("tree", parity), SCHEMA, plausible=0.9).plausible


@cache
def explainer_of(kind, seed, engine="search"):
    return xlogic.Explainer(*fitted(kind, seed), SCHEMA, engine, 60, plausible=region_of(seed % 2))


def judged(document, row):
    """A row's total, and whether it keeps each relation."""
    cells = [
        bisect_left(f["cuts"], row[f["name"]]) if "cuts" in f else f["levels"].index(row[f["name"]])
        for f in document["features"]
    ]

    def among(f, ranges):
        return any(first <= cells[f] < end for first, end in ranges)

    total = 0
    for nodes in document["trees"]:
        node = nodes[0]
        while len(node) > 1:
            node = nodes[node[3] if among(node[0], node[1]) else node[2]]
        total += node[0]
    relations = ((one["features"], one["allowed"]) for one in document["relations"])
    return total, [among(fs[-1], lines[cells[fs[0]] if len(fs) > 1 else 0]) for fs, lines in relations]


def membership(region, explained=None):
    """The test of whether each row of a table is plausible, with the region widened to hold an explained row."""
    document = region.to_dict()
    floor, needed = document["floor"], [True] * len(document["relations"])
    if explained is not None:
        total, needed = judged(document, explained)
        floor = min(floor, total)

    def is_inside(row):
        total, kept = judged(document, row)
        return total >= floor and all(keeps or not is_needed for keeps, is_needed in zip(kept, needed, strict=True))

    return lambda rows: np.array([is_inside(row) for row in rows.to_dict("records")], bool)


def world_of(kind, seed, explained=None):
    return World(*fitted(kind, seed), VALUES, membership(region_of(seed % 2), explained))


def row_of(seed, odd):
    """A row of the data in the region or, if `odd`, outside it."""
    data = fitted("tree", seed)[1]
    return data[membership(region_of(seed % 2))(data) != odd].iloc[seed]

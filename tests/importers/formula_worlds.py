"""A small domain on which models with arithmetic inside are compared with brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from brute_force import World

import xlogic
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge

VALUES = {"debt": [0, 1, 2, 3, 4], "income": [0, 1, 2, 3], "age": [1, 2, 3]}
JOBS = {"job": ["clerk", "nurse", "none"]}


def sample(values=VALUES, dtype=float, size=150):
    """Rows, and classes that depend on a ratio and on a product."""
    random = np.random.default_rng(1)
    data = pd.DataFrame({name: random.choice(some, size) for name, some in values.items()})
    data = data.astype(dict.fromkeys(VALUES, dtype))
    signal = data.debt / (data.income + 0.5) - data.age * data.income / 4 + random.normal(size=size) / 3
    signal = signal.fillna(0) + (data.job == "none" if "job" in data else 0) * data.age
    return data, (signal > signal.median()).astype(int)


def schema_of(values):
    numbers = {name: some for name, some in values.items() if not isinstance(some[0], str)}
    facts = {
        name: {"type": "integer", "min": np.nanmin(some).item(), "max": np.nanmax(some).item()}
        for name, some in numbers.items()
    }
    return xlogic.Schema.from_dict({"attributes": facts})


def agrees_with_brute_force(model, data, values=VALUES, obeys=None, truth=None, rows=2):
    """`obeys` says which rows the model takes, and `truth` stands for it if it cannot predict from a DataFrame."""
    world = World(truth or model, data, values, obeys)
    explainer = xlogic.Explainer(model, data, schema_of(values), time_limit=60)
    assert explainer.features == tuple(values) and len(set(world.classes)) > 1
    assert explainer.predict(world.points).tolist() == list(world.classes)
    for place in range(rows):
        row = data.iloc[place]
        known = world.about(row)
        assert {frozenset(one.features) for one in explainer.all_abductive(row)} == known.reasons
        nearest = explainer.counterfactual(row, cost="l0")
        assert nearest.proved and known.is_flip(nearest.row) and list(nearest.row) == list(values)
        assert nearest.cost == pytest.approx(known.group_counts[known.reachable()].min())
    return explainer


def certified(result, model, folder):
    """The certificate, once it has been checked against a model as `--model` does."""
    result.certificate(folder / "proof.json")
    certificate = json.loads((folder / "proof.json").read_text())
    checker.check(certificate, judge=ModelJudge(model))
    return certificate

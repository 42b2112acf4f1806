"""Every query on small networks, against brute force. The tests are those of the other models."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import test_queries as plain
from brute_force import World
from sklearn.neural_network import MLPClassifier

import xlogic

CASES = [
    ("network", 0, "feature", False, "search"),
    ("network", 1, "entity", True, "smt"),
    ("deep network", 2, "feature", True, "search"),
    ("deep network", 3, "entity", False, "sat"),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def ask(request):
    return plain.Asked(*request.param)


globals().update({name: test for name, test in vars(plain).items() if name.startswith("test_")})


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_layer_whose_proofs_take_many_splits(seed):
    """Weights that were never trained leave the relaxation far from the truth."""
    random, values = np.random.default_rng(seed), dict(zip("abcdef", map(range, [9, 7, 5, 4, 3, 2]), strict=True))
    data = pd.DataFrame({name: random.integers(len(some), size=200) for name, some in values.items()})
    model = MLPClassifier((60,)).partial_fit(data, data["a"] > 3, classes=[False, True])
    model.coefs_ = [random.normal(size=(6, 60)) / 3, random.normal(size=(60, 1))]
    model.intercepts_ = [random.normal(size=60) - data.mean().to_numpy() @ model.coefs_[0], np.zeros(1)]
    hidden = np.maximum(data.to_numpy() @ model.coefs_[0] + model.intercepts_[0], 0)
    model.intercepts_[1] -= np.quantile(hidden @ model.coefs_[1], 0.97)
    world, explainer = World(model, data, values), xlogic.Explainer(model, data)
    for _, row in data[:4].iterrows():
        truth, reasons, nearest = world.about(row), explainer.all_abductive(row), explainer.counterfactual(row)
        assert {frozenset(one.features) for one in reasons} == truth.reasons and reasons.complete
        assert nearest.proved and nearest.cost == pytest.approx(truth.distances()[truth.flips].min())


def test_formulas_before_a_network():
    random, values = np.random.default_rng(0), {"debt": range(12), "income": range(1, 10), "age": range(4)}
    data = pd.DataFrame({name: random.choice(some, 200) for name, some in values.items()})
    engineered = data.assign(burden=data["debt"] / data["income"])
    model = MLPClassifier((8,), learning_rate_init=0.05, tol=0.01, random_state=0)
    model.fit(engineered, engineered["burden"] + data["age"] / 3 > 1.5)
    whole = SimpleNamespace(predict=lambda rows: model.predict(rows.assign(burden=rows["debt"] / rows["income"])))
    attributes = {name: {"min": min(some), "max": max(some)} for name, some in values.items()}
    schema = {"attributes": attributes | {"burden": {"formula": "debt / income"}}}
    world, explainer = World(whole, data, values), xlogic.Explainer(model, engineered, schema)
    for k in range(4):
        truth, row = world.about(data.iloc[k]), engineered.iloc[k]
        assert {frozenset(one.features) for one in explainer.all_abductive(row)} == truth.reasons
        nearest, scores = explainer.counterfactual(row), explainer.responsibility(row)
        assert nearest.proved and nearest.cost == pytest.approx(truth.distances()[truth.flips].min())
        assert scores.proved and scores.scores.to_dict() == {name: truth.responsibility(name) for name in values}

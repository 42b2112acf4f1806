"""The data is read in blocks, so that a time limit holds however many rows there are."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.claims import rows

COUNT = 2 * rows.BLOCK_ROWS + 100


@pytest.fixture(scope="module", params=[DecisionTreeClassifier(max_depth=4, random_state=0), LogisticRegression()])
def fitted(request):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.integers(0, 50, COUNT), "g": random.integers(0, 2, COUNT)})
    model = request.param.fit(data, data.a + 10 * data.g > 30)
    return model, data, xlogic.Explainer(model, data, {"attributes": {"g": {"min": 0, "max": 1}}})


def test_every_block_counts(fitted):
    model, data, explainer = fitted
    classes = model.predict(data)
    flips = (classes != model.predict(data.assign(g=1 - data.g))) & (data.a > 22)
    verdict = explainer.fairness("g", "a > 22")
    assert verdict.all_affected and list(verdict.affected) == np.flatnonzero(flips).tolist()
    tally = explainer.verify_rule("a > 22", True).on_data
    assert tally.complete
    assert (tally.covered, tally.failures) == ((data.a > 22).sum(), (~classes[data.a > 22]).sum())


def test_out_of_time_at_most_one_block_is_read(fitted, monkeypatch):
    _, data, explainer = fitted
    read, in_domain = [], rows.in_domain
    monkeypatch.setattr(rows, "in_domain", lambda model, some: read.append(len(some)) or in_domain(model, some))
    assert not explainer.fairness("g", time_limit=0).all_affected and not read
    for verdict in (
        explainer.verify_rule("a > 22", True, time_limit=0),
        explainer.verify(data.iloc[0], [], time_limit=0),
    ):
        assert not verdict.to_dict()["on_data"]["complete"] and "Time ran out while counting" in str(verdict)
    assert read == [rows.BLOCK_ROWS] * 2

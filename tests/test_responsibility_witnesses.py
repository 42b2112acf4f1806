"""On real numbers, whose cells are narrower than a short decimal, each witness still does what it claims."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import xlogic


@pytest.mark.parametrize("model", [RandomForestClassifier(30, random_state=0), LogisticRegression()], ids=str)
def test_the_model_keeps_and_then_flips_the_class(model):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(1500, 4))).add_prefix("x")
    model.fit(data, data.sum(axis=1) > 2 * random.normal(size=len(data)))
    explainer = xlogic.Explainer(model, data)
    for _, row in data[:6].iterrows():
        found = explainer.responsibility(row)
        assert found.proved and found.witnesses
        for name, pair in found.witnesses.items():
            assert (model.predict(pair) == found.prediction).tolist() == [True, False]
            assert len(found.contingencies[name]) == round(1 / found.scores[name]) - 1

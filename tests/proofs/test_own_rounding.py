"""A linear model's nearest row is bounded under each point's own rounding, and the checker follows that."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

import xlogic
from xlogic.proofs import checker


@pytest.mark.parametrize(("step", "dtype"), [(StandardScaler, "float32"), (PowerTransformer, "float64")])
def test_the_bound_is_certified_and_no_flip_is_nearer(step, dtype, tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.lognormal(size=(300, 2)), dtype=dtype, columns=["a", "b"])
    model = make_pipeline(step(), LogisticRegression()).fit(data, data.sum(axis=1) > 2.5 + random.normal(size=300))
    row = data.iloc[[0]]
    found = xlogic.Explainer(model, data).counterfactual(row, immutable=["b"])
    line = pd.DataFrame({"a": np.linspace(data.a.min(), data.a.max(), 200_001), "b": row.b.item()}, dtype=dtype)
    costs = abs(line.a - row.a.item())[model.predict(line) != found.prediction] / np.ptp(data.a)
    assert found.proved and found.lower_bound <= costs.min() <= found.cost + 1e-5 and found.tolerance < 1e-4

    found.certificate(tmp_path / "proof.json")
    given = checker.load(tmp_path / "proof.json")
    assert checker.check(given)
    given["claims"][0]["budget"] = float(costs.min()) * 1.0001
    with pytest.raises(checker.Invalid):
        checker.check(given)

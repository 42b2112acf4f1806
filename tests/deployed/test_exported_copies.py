"""A model beside its ONNX copy."""

import numpy as np
import pandas as pd
import pytest
from onnx_models import exported
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import xlogic

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(RANDOM.integers(6, size=(400, 8)).astype(np.float32), columns=[f"x{j}" for j in range(8)])
TARGET = (DATA.x0 * DATA.x1 / 4 - DATA.x2 + RANDOM.normal(size=400) > 0).astype(int)


def saved(model, path):
    path.write_bytes(exported(model, DATA, TARGET, matrix=True).SerializeToString())
    return path


@pytest.mark.parametrize("make", [GradientBoostingClassifier, RandomForestClassifier, LogisticRegression])
def test_a_copy_is_the_same_but_for_ties_and_has_the_same_range(make, tmp_path):
    path = saved(model := make(random_state=0), tmp_path / "copy.onnx")
    explainer = xlogic.Explainer(model, DATA.to_numpy())
    assert explainer.compare(path, ignore_ties=True).holds
    own, copied = (
        one.score_range("x0 <= 1") for one in (explainer, xlogic.Explainer(xlogic.load_model(path), DATA.to_numpy()))
    )
    assert own.proved and copied.proved and (copied.low, copied.high) == pytest.approx((own.low, own.high), abs=1e-4)


def test_a_small_copy_is_the_very_same_and_a_stale_one_is_not(tmp_path):
    path = saved(model := GradientBoostingClassifier(n_estimators=8, random_state=0), tmp_path / "copy.onnx")
    assert xlogic.Explainer(model, DATA.to_numpy()).compare(path).holds
    later = GradientBoostingClassifier(n_estimators=9, random_state=0).fit(DATA.to_numpy(), TARGET)
    verdict = xlogic.Explainer(later, DATA.to_numpy()).compare(path, ignore_ties=True)
    row = verdict.counterexample.to_numpy()
    assert verdict.holds is False and later.predict(row)[0] != xlogic.load_model(path).predict(row)[0]

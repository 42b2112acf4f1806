"""Boosters that were trained to be monotone, and what an undecided verdict says."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

import xlogic
from xlogic.problem import self_composition

BOOSTERS = {
    "xgboost": lambda signs: XGBClassifier(n_jobs=1, monotone_constraints=signs),
    "lightgbm": lambda signs: LGBMClassifier(n_jobs=1, verbose=-1, monotone_constraints=list(signs)),
}


@pytest.fixture(scope="module", params=BOOSTERS)
def explainer(request):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(1500, 8)), columns=list("abcdefgh"))
    target = data.a - data.b + data.c * data.d + random.normal(size=len(data)) > 0
    data.loc[::20, "a"] = np.nan
    return xlogic.Explainer(BOOSTERS[request.param]((1, -1, 0, 0, 0, 0, 0, 0)).fit(data, target), data)


def test_a_constrained_feature_is_proved_monotone_and_only_in_its_direction(explainer):
    assert explainer.monotonicity("a", "up").proved and explainer.monotonicity("a", "up").holds
    assert explainer.monotonicity("b", "down", where="c > 0").holds
    wrong = explainer.monotonicity("b", "up")
    assert wrong.holds is False and wrong.why is None
    assert explainer.model.predict(wrong.counterexample).tolist() == [1, 0]


def test_an_undecided_verdict_says_why_and_what_to_try(explainer, monkeypatch):
    late = explainer.monotonicity("c", time_limit=0)
    assert late.holds is None and "time ran out" in str(late) and "'sat'" in late.to_dict()["why"]
    monkeypatch.setattr(self_composition, "MOST_RUNS", 10)
    refuted = explainer.monotonicity("c")
    assert refuted.holds is False and explainer.model.predict(refuted.counterexample).tolist() == [1, 0]
    large = explainer.monotonicity("c", where="g > 2 and h > 2 and f > 2")  # No row of the data is there to refute it.
    assert large.holds is None and "larger than" in large.why and "time" not in large.why

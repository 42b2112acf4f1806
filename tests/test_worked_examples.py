import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import xlogic
from examples import SUNNY, tabulated, tennis

pytestmark = pytest.mark.parametrize("engine", ["search", "sat", "smt"])


def sets(enumeration):
    return sorted(sorted(found.features) for found in enumeration)


def scores(explainer, row, kind="contingency"):
    result = explainer.responsibility(row, kind)
    assert result.proved
    return pytest.approx(result.scores.to_dict())


def test_play_tennis(engine):
    explainer = xlogic.Explainer(*tennis(), engine=engine)
    assert sets(explainer.all_abductive(SUNNY)) == [["Humidity", "Outlook"], ["Humidity", "Wind"]]
    assert sets(explainer.all_contrastive(SUNNY)) == [["Humidity"], ["Outlook", "Wind"]]
    assert scores(explainer, SUNNY) == {"Humidity": 1, "Outlook": 1 / 2, "Wind": 1 / 2}
    assert scores(explainer, SUNNY, "expected") == {"Humidity": 1 / 2, "Outlook": 1 / 6, "Wind": 1 / 4}
    assert explainer.attribution(SUNNY).scores.to_dict() == {"Humidity": 1, "Outlook": 1 / 2, "Wind": 1 / 2}
    assert explainer.explain(SUNNY).engine == engine


def test_play_tennis_without_storms(engine):
    schema = xlogic.Schema.from_dict({"constraints": ['not (Outlook == "rain" and Wind == "strong")']})
    explainer = xlogic.Explainer(*tennis(), schema, engine)
    assert sets(explainer.all_abductive(SUNNY)) == sets(explainer.all_contrastive(SUNNY)) == [["Humidity"]]
    assert "rain" in str(explainer.abductive(SUNNY)).partition("Assumed")[2]


def test_a_cause_that_is_in_no_contrastive_explanation(engine):
    model, data = tabulated({"a": [0, 1, 2], "b": [0, 1]}, lambda a, b: int(a == 2 or (a, b) == (1, 1)))
    explainer, row = xlogic.Explainer(model, data, engine=engine), {"a": 0, "b": 0}
    assert sets(explainer.all_abductive(row)) == sets(explainer.all_contrastive(row)) == [["a"]]
    assert scores(explainer, row) == {"a": 1, "b": 1 / 2}
    assert scores(explainer, row, "minimal") == {"a": 1, "b": 0}
    assert scores(explainer, row, "expected") == {"a": 1 / 3, "b": 1 / 4}
    assert explainer.responsibility(row).contingencies["b"] == {"a": (0, 1)}


# An intercept of -5 puts a 5-6 vote exactly on the hyperplane, where whole-number arithmetic is still exact.
@pytest.mark.parametrize("intercept", [-5.5, -5.0])
def test_votes(engine, intercept):
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 11))).add_prefix("voter")
    model = LogisticRegression().fit(data, data.sum(axis=1) > 5)
    model.coef_, model.intercept_ = np.ones((1, 11)), np.array([intercept])
    explainer = xlogic.Explainer(model, data, engine=engine)
    assert scores(explainer, [1] * 6 + [0] * 5) == dict(zip(data, [1] * 6 + [0] * 5, strict=True))
    assert scores(explainer, [1] * 11) == dict.fromkeys(data, 1 / 6)

"""Calibrated, voting and stacked models: against their own `predict`, and through the queries against brute force."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from conformance import sample
from ensemble_zoo import ENSEMBLES

import xlogic
from xlogic.plugins import check_importer

VALUES = {"colour": ["red", "green", "blue"], "flag": [False, True], "count": list(range(7)), "age": [0, 1, 2]}
SCHEMA = {"entities": {"Thing": {"attributes": {"count": {"min": 0, "max": 6}, "age": {"min": 0, "max": 2}}}}}


@cache
def fitted(kind):
    make, classes = ENSEMBLES[kind]
    data, target = sample(classes, text=True)
    is_named = kind.startswith(("soft", "hard", "stacking", "sigmoid"))  # XGBoost by itself takes only numbers.
    return make().fit(data, np.array(["no", "yes", "zero"])[target] if is_named else target), data


@cache
def world(kind):
    (make, classes), random = ENSEMBLES[kind], np.random.default_rng(3)
    data = pd.DataFrame({name: random.choice(some, 120) for name, some in VALUES.items()})
    signal = sum(random.normal(size=7)[pd.factorize(data[name])[0]] for name in data) / 2 + random.normal(size=120) / 2
    signal += data["count"] / 3 - data["age"] / 2
    return World(make().fit(data, pd.qcut(signal, classes, labels=False)), data, VALUES)


@cache
def explainer_of(kind, engine="search"):
    return xlogic.Explainer(world(kind).model, world(kind).data, xlogic.Schema.from_dict(SCHEMA), engine=engine)


def sets(found):
    return {frozenset(one.features) for one in found}


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_conformance(kind):
    check_importer(*fitted(kind))


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_queries(kind):
    given, explainer = world(kind), explainer_of(kind)
    assert len(set(given.classes)) > 1
    for place in range(3):
        truth = given.about(row := given.data.iloc[place])
        reason, nearest, causes = explainer.abductive(row), explainer.counterfactual(row), explainer.responsibility(row)
        assert reason.proved and frozenset(reason.features) in truth.reasons
        assert frozenset(explainer.contrastive(row).features) in truth.contrasts
        assert nearest.proved and truth.is_flip(nearest.row)
        assert nearest.cost == pytest.approx(truth.distances()[truth.reachable()].min())
        assert explainer.counterfactual(row, cost="l0").cost == min(map(len, truth.contrasts))
        assert causes.proved and causes.scores.to_dict() == {name: truth.responsibility(name) for name in VALUES}

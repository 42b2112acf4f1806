"""Certificates of comparisons, ranges and gaps: true ones check, and none that is changed into a false one does."""

import json
from copy import deepcopy
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xlogic
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge

NAMES = list("abcd")
POINTS = pd.DataFrame(list(product(range(4), repeat=4)), columns=NAMES)
SCHEMA = {"attributes": {name: {"min": 0, "max": 3} for name in NAMES}}
MODELS = {
    "xgboost": lambda: XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1),
    "forest": lambda: RandomForestClassifier(8, max_depth=4, random_state=0),
    "linear": LogisticRegression,
    "regressor": lambda: GradientBoostingRegressor(n_estimators=8),
    "vote": lambda: VotingClassifier([(name, MODELS[name]()) for name in ("xgboost", "forest")], voting="soft"),
}


@cache
def sample():
    random = np.random.default_rng(0)
    data = POINTS.sample(150, random_state=0).reset_index(drop=True)
    return data, (data.a * data.b / 3 + abs(data.c - 1) + data.d / 3 + random.normal(size=150) > 2.3).astype(int)


@cache
def explainer(name):
    return xlogic.Explainer(
        MODELS[name]().fit(*sample()), sample()[0], SCHEMA, threshold=0.5 if name == "regressor" else None
    )


def certificate(result):
    with TemporaryDirectory() as folder:
        result.certificate(path := Path(folder, "proof.json"))
        return json.loads(path.read_text())


def checked(given, *models):
    return "\n".join(
        checker.check(checker.read(json.dumps(given).encode()), judge=ModelJudge(*models) if models else None)
    )


def rejects(given, *models):
    with pytest.raises(checker.Invalid):
        checked(given, *models)


def changed(given, **fields):
    forged = deepcopy(given)
    forged["claims"][0] |= fields
    return forged


@pytest.mark.parametrize("name", MODELS)
def test_a_range(name):
    own, target = explainer(name), 0 if name == "xgboost" else None
    found = own.score_range("a >= 1 and c <= 2", target)
    given = certificate(found)
    claim = given["claims"][0]
    assert "Holds" in checked(given, own.model)
    assert claim["limits"] == pytest.approx([found.low, found.high], abs=4e-3 if name == "vote" else 1e-4)
    for side, inward in (0, 0.01), (1, -0.01):  # A narrower range is false, whether or not its raw number moves too.
        limits, raws = (list(claim[part]) for part in ("limits", "raws"))
        limits[side] += inward
        rejects(changed(given, limits=limits))
        raws[side] += inward * 100
        rejects(changed(given, limits=limits, raws=raws))
    kind, slope, intercept, error = claim["score"]["link"]
    rejects(
        changed(given, score=claim["score"] | {"link": [kind, slope, intercept - 0.2, error]}, limits=[None, None]),
        own.model,
    )

    refuted = certificate(own.verify_score(at_most=found.high - 0.01, target=target))
    assert "Refuted" in checked(refuted, own.model)
    rejects(changed(refuted, limits=[None, 50.0]))
    rejects(changed(refuted, refuted=False))


@pytest.mark.parametrize("name", ["xgboost", "forest", "linear", "regressor"])
def test_a_gap(name):
    own = explainer(name)
    found = own.sensitivity(["c"], "a <= 2")
    given = certificate(found)
    claim = given["claims"][0]
    assert "Holds: changing only" in checked(given, own.model) and found.gap <= claim["most"] < found.gap + 1e-4
    rejects(changed(given, most=found.gap - 0.002))
    rejects(changed(given, most=found.gap - 0.002, width=found.gap - 0.003))
    rejects(changed(given, proofs=None))
    rejects(changed(given, features=[0, 1, 2]))
    assert "Holds" in checked(certificate(own.verify_sensitivity("c", found.gap + 0.01, "a <= 2")))

    refuted = certificate(own.verify_sensitivity("c", found.gap - 0.01, "a <= 2"))
    assert "Refuted" in checked(refuted, own.model)
    rejects(changed(refuted, most=found.gap + 0.001))


def test_a_gap_from_0_to_1():
    tree = DecisionTreeClassifier().fit(POINTS, POINTS.a > 1)
    given = certificate(xlogic.Explainer(tree, POINTS, SCHEMA).sensitivity("a"))
    assert "Holds: changing only" in checked(given, tree) and 1 <= given["claims"][0]["most"] < 1.0001


def test_what_the_checker_does_not_know_is_refused():
    with pytest.raises(xlogic.QueryError, match="ensemble of whole models"):
        certificate(explainer("vote").sensitivity("d"))
    own = explainer("xgboost")
    with pytest.raises(xlogic.QueryError, match="leave a little room"):
        certificate(own.verify_score(at_most=own.score_range().high))


def edited(forest):
    """A copy in which one tree gives the second class wherever its root goes right."""
    copy = deepcopy(forest)
    tree = copy.estimators_[0].tree_
    tree.value[tree.children_right[0] :] = [0.0, 1.0]
    return copy, f"{NAMES[tree.feature[0]]} <= {tree.threshold[0]}"


def test_two_models_that_agree():
    own = explainer("forest")
    other, where = edited(own.model)
    given = certificate(own.compare(other, where))
    assert "Holds: the two models give every row the same class." in checked(given, own.model, other)
    assert "--other" in checked(given, own.model) and "--other" in checked(given)
    rejects(given, own.model, own.model)
    rejects(changed(given, proofs=None))
    rejects(changed(given, places=[1, 0]))
    wider = deepcopy(given)
    wider["domains"][0]["constraints"] = []
    rejects(wider)
    shifted = deepcopy(given)
    shifted["other"]["model"]["start"][1] += 2
    rejects(shifted)
    assert "Holds" in checked(certificate(own.compare(deepcopy(own.model))), own.model, own.model)


def test_agreement_without_shared_trees_and_but_for_ties():
    own, other = explainer("xgboost"), explainer("linear").model
    assert "Holds" in checked(certificate(own.compare(other, "a == 3 and b == 3")), own.model, other)
    forest = explainer("forest")
    (shuffled := deepcopy(forest.model)).estimators_.reverse()
    given = certificate(forest.compare(shuffled, ignore_ties=True))
    assert "except near ties" in checked(given, forest.model, shuffled)
    for proof in (proof for some in given["claims"][0]["proofs"] for proof in some):
        proof["cuts"][0][3:] = 1e-5, 0  # It would prove agreement everywhere, but the two add in different orders.
    rejects(given)


def test_a_counterexample_and_its_regions():
    (data, target), own = sample(), explainer("xgboost")
    wider = data.assign(e=data.a + data.d)
    other = DecisionTreeClassifier(max_depth=3, random_state=0).fit(wider[["e", "c"]], target)
    verdict = xlogic.Explainer(own.model, wider, SCHEMA).compare(other, max_rules=2)
    given = certificate(verdict)
    assert checked(given, own.model, other).count("by the other") == len(verdict.rules) == 2
    agreed = wider[own.model.predict(data) == other.predict(wider[["e", "c"]])].iloc[0]
    rejects(changed(given, row=agreed.astype(float).tolist()))
    for forgery in {"box": {}}, {"classes": [0, 0]}, {"classes": [1, 1]}:
        forged = deepcopy(given)
        forged["claims"][1] |= forgery
        rejects(forged)


@pytest.mark.parametrize("name", ["xgboost", "linear"])
def test_models_over_a_formula(name):
    data, target = sample()
    data = data.assign(share=data.a / (data.c + 1))
    model, other = (
        MODELS[kind]().fit(data[names], target) for kind, names in ((name, ["share", "d"]), ("forest", ["b", "c"]))
    )
    own = xlogic.Explainer(model, data, {"attributes": SCHEMA["attributes"] | {"share": {"formula": "a / (c + 1)"}}})
    for result in own.score_range("c >= 1"), own.sensitivity("c"):
        assert "Holds" in checked(certificate(result), model)
    assert "Refuted" in checked(certificate(own.compare(other, max_rules=1)), model, other)

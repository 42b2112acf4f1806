"""Ranges of scores and gaps between them, against the model's own scores at every point of a small domain."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import small_models
from brute_force import World
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import xlogic

VALUES = {"a": range(4), "b": range(3), "c": range(5), "d": range(2)}
SCHEMA = {"entities": {"E": {"attributes": {name: {"min": 0, "max": max(some)} for name, some in VALUES.items()}}}}


def booster():
    return XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1)


def members():
    return [("x", booster()), ("f", RandomForestClassifier(3, max_depth=3, random_state=0))]


# Each model's number of classes, or 0 for a regressor, and the Explainer's options.
FORMS = {
    "xgboost": (booster, 2, {}),
    "threshold": (lambda: RandomForestClassifier(5, max_depth=4, random_state=0), 2, {"threshold": 0.3}),
    "bands": (booster, 2, {"bands": {"low": None, "mid": 0.3, "high": 0.6}}),
    "lightgbm": (lambda: LGBMClassifier(n_estimators=8, min_child_samples=5, n_jobs=1, verbose=-1), 2, {}),
    "softmax": (booster, 3, {}),
    "bayes": (lambda: BernoulliNB(binarize=0.5), 2, {}),
    "ridge": (RidgeClassifier, 2, {}),
    "soft vote": (lambda: VotingClassifier(members(), voting="soft"), 2, {}),
    "isotonic": (lambda: CalibratedClassifierCV(booster(), method="isotonic", ensemble=False, cv=2), 2, {}),
    "regressor": (lambda: GradientBoostingRegressor(n_estimators=8), 0, {"threshold": 3.0}),
    "poisson": (lambda: XGBRegressor(n_estimators=8, objective="count:poisson", n_jobs=1), 0, {"threshold": 3.0}),
    "network": (lambda: small_models.NETWORKS["network"](0), 2, {}),
    "linear": (LinearRegression, 0, {"threshold": 3.0}),
}


@cache
def formed(form):
    make, classes, options = FORMS[form]
    random = np.random.default_rng(1)
    data = pd.DataFrame({name: random.integers(len(some), size=200) for name, some in VALUES.items()})
    signal = data.a * data.d + abs(data.c - 2) + data.b / 2 + random.exponential(size=len(data))
    model = make().fit(data, pd.qcut(signal, classes, labels=False) if classes else signal)
    return World(model, data, VALUES), xlogic.Explainer(model, data, SCHEMA, **options)


def scores_of(model, rows, target):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)[:, 1 if target is None else target].astype(float)
    if hasattr(model, "decision_function"):
        return model.decision_function(rows) * (1 if target else -1)
    return model.predict(rows).astype(float)


def widest(points, scores, features):
    lines = pd.Series(scores).groupby(
        [points[name].to_numpy() for name in points if name not in features], dropna=False
    )
    return (lines.max() - lines.min()).max()


def require_range(world, explainer, target, where=None):
    points = world.points.query(where) if where else world.points
    scores, found = scores_of(world.model, points, target), explainer.score_range(where, target)
    assert found.proved and (found.low, found.high) == pytest.approx((scores.min(), scores.max()), abs=2e-6)
    rows = pd.concat([found.low_row, found.high_row])
    assert scores_of(world.model, rows, target) == pytest.approx([found.low, found.high], abs=2e-6)
    assert world.obeys(rows).all() and len(rows.query(where) if where else rows) == 2

    low, high, room = scores.min(), scores.max(), 1e-4
    inside = (max(low - room, 0), min(high + room, 1)) if found.measure == "probability" else (low - room, high + room)
    assert explainer.verify_score(*inside, where, target).holds is not False
    for limits in ({"at_least": low + room}, {"at_most": high - room}) if high - low > room else ():
        verdict = explainer.verify_score(**limits, where=where, target=target)
        (score,) = scores_of(world.model, verdict.counterexample, target)
        assert verdict.holds is False and not limits.get("at_least", -np.inf) <= score <= limits.get("at_most", np.inf)
    if found.measure != "probability" or 0 < low - room < high + room < 1:
        assert explainer.verify_score(*inside, where, target).holds


def require_gap(world, explainer, features, target, where=None):
    points = world.points.query(where) if where else world.points
    truth = widest(points, scores_of(world.model, points, target), features)
    found = explainer.sensitivity(features, where, target)
    assert found.proved and found.gap == pytest.approx(truth, abs=2e-5)
    assert truth - 1e-12 <= found.upper <= truth + 3e-4
    assert np.diff(scores_of(world.model, found.pair, target))[0] == pytest.approx(found.gap, abs=2e-6)
    assert (found.pair.drop(columns=features).nunique(dropna=False) == 1).all() and world.obeys(found.pair).all()

    if truth < 0.999 or found.measure != "probability":
        verdict = explainer.verify_sensitivity(features, truth + 1e-3, where, target)
        assert verdict.holds is (None if found.blocked_by else True)
    if truth > 1e-3:
        verdict = explainer.verify_sensitivity(features, truth - 1e-3, where, target)
        assert verdict.holds is False
        assert abs(np.diff(scores_of(world.model, verdict.counterexample, target))[0]) > truth - 1e-3


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_score(form):
    (world, explainer), (_, classes, options) = formed(form), FORMS[form]
    for target in [None] if not classes or "bands" in options else [0, classes - 1]:
        require_range(world, explainer, target, "c >= 1" if target else None)
        require_gap(world, explainer, ["d"] if target else ["a", "b"], target, None if target else "c <= 3")


@pytest.mark.parametrize(
    ("kind", "seed", "constrained"),
    [("tree", 1, True), ("forest", 0, False), ("tied forest", 2, True), ("xgboost", 0, True), ("linear", 2, True)],
)
def test_pipelines_with_missing_values_and_constraints(kind, seed, constrained):
    world = small_models.world(kind, seed, constrained)
    explainer = xlogic.Explainer(world.model, world.data, small_models.schema(kind, constrained))
    require_range(world, explainer, 1)
    require_range(world, explainer, 0, 'colour == "blue"')
    for name in "colour", "size":
        require_gap(world, explainer, [name], 1)
    assert bool(explainer.sensitivity("colour", target=1).blocked_by) == constrained


@pytest.mark.parametrize("engine", ["sat", "smt"])
def test_the_other_engines(engine):
    world, _ = formed("lightgbm")
    explainer = xlogic.Explainer(world.model, world.data, SCHEMA, engine)
    require_range(world, explainer, 1)
    require_gap(world, explainer, ["d"], 1)


def test_a_logistic_model_of_real_numbers_has_its_gap_round_the_middle():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(300, 3)), columns=list("xyz"))
    model = LogisticRegression().fit(data, data.x + data.y / 4 - data.z + random.normal(size=300) > 0)
    found = xlogic.Explainer(model, data).sensitivity("y")
    assert found.proved and found.gap == pytest.approx(np.tanh(model.coef_[0, 1] * np.ptp(data.y) / 4), abs=2e-6)


def test_a_limit_that_is_just_reached_holds():
    _, explainer = formed("xgboost")
    found = explainer.score_range()
    assert explainer.verify_score(found.low, found.high).holds
    assert explainer.verify_score(at_most=np.nextafter(found.high, 0)).holds is False
    assert explainer.verify_sensitivity("a", 0, where="a == 1").holds
    assert explainer.verify_sensitivity("a", 0).holds is False


def test_out_of_time_the_bounds_are_outer_ones():
    world, explainer = formed("xgboost")
    scores = scores_of(world.model, world.points, 1)
    found, gap = explainer.score_range(time_limit=0), explainer.sensitivity("d", time_limit=0)
    assert not found.proved and found.low <= scores.min() and scores.max() <= found.high
    assert not gap.proved and gap.gap <= widest(world.points, scores, ["d"]) <= gap.upper
    verdict = explainer.verify_score(at_most=scores.max(), time_limit=0)
    assert verdict.holds is None and "time ran out" in str(verdict) and "not as tight" in str(found)


def test_results_are_plain_data():
    _, explainer = formed("xgboost")
    for result in explainer.score_range("a > 1"), explainer.sensitivity("d"), explainer.verify_sensitivity("d", 0.01):
        assert json.loads(json.dumps(result.to_dict()))["measure"] == "probability"
        assert str(pickle.loads(pickle.dumps(result))) == str(result) and "the probability of 1" in str(result)


@pytest.mark.parametrize(
    ("form", "method", "arguments", "message"),
    [
        ("softmax", "score_range", (), "give one as the target"),
        ("regressor", "score_range", (None, 1), "leave out the target"),
        ("xgboost", "score_range", ("a > 7",), "no row of the domain"),
        ("xgboost", "sensitivity", (["e"],), "features names 'e'"),
        ("xgboost", "sensitivity", ([],), "no feature is named"),
        ("xgboost", "verify_score", (), "no limit"),
        ("xgboost", "verify_score", (0.6, 0.4), "swap"),
        ("xgboost", "verify_sensitivity", ("a", 3), "0.03"),
        ("xgboost", "verify_sensitivity", ("a", "much"), "finite number"),
    ],
)
def test_mistakes_are_named(form, method, arguments, message):
    with pytest.raises(xlogic.QueryError, match=message):
        getattr(formed(form)[1], method)(*arguments)


def test_what_has_no_score_is_refused():
    world, _ = formed("xgboost")
    classes = world.model.predict(world.data)
    vote = VotingClassifier([*members(), ("t", DecisionTreeClassifier())]).fit(world.data, classes)
    with pytest.raises(xlogic.QueryError, match="no score"):
        xlogic.Explainer(vote, world.data).score_range()
    with pytest.raises(xlogic.QueryError, match="surrogate"):
        xlogic.Surrogate(world.model, world.data, kind="tree").sensitivity("a")
    assert formed("xgboost")[1].verify_score(at_most=0.5, where="a > 7").holds is None


@pytest.mark.parametrize("make", [booster, LogisticRegression])
def test_a_model_over_a_formula(make):
    world = formed("xgboost")[0]
    data, points = (rows.assign(share=rows.a / (rows.c + 1)) for rows in (world.data, world.points))
    model = make().fit(data[["share", "b", "d"]], world.model.predict(world.data))
    attributes = SCHEMA["entities"]["E"]["attributes"] | {"share": {"formula": "a / (c + 1)"}}
    explainer = xlogic.Explainer(model, data, {"entities": {"E": {"attributes": attributes}}})
    scores = scores_of(model, points[["share", "b", "d"]], 1)
    found, gap, part = explainer.score_range("c >= 2"), explainer.sensitivity("c"), scores[points.c >= 2]
    assert found.proved and (found.low, found.high) == pytest.approx((part.min(), part.max()), abs=2e-6)
    assert gap.proved and gap.gap == pytest.approx(widest(world.points, scores, ["c"]), abs=2e-5)


def test_within_a_plausible_region():
    world = formed("xgboost")[0]
    explainer = xlogic.Explainer(world.model, pd.concat([world.data.query("a <= c")] * 3), SCHEMA, plausible=0.9)
    points = world.points[explainer.is_plausible(world.points)]
    scores, found, gap = scores_of(world.model, points, 1), explainer.score_range(), explainer.sensitivity("c")
    assert len(points) < len(world.points) and (found.low, found.high) == pytest.approx((scores.min(), scores.max()))
    assert found.proved and gap.proved and gap.gap == pytest.approx(widest(points, scores, ["c"]), abs=2e-5)

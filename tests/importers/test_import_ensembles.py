"""Calibrated, voting and stacked models: against their own `predict`, and through the queries against brute force."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from conformance import sample
from ensemble_zoo import ENSEMBLES, boosted, calibrated, coded, forest, lgbm, named, single
from scipy.optimize import brentq
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import xlogic
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore:divide by zero")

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


@pytest.mark.parametrize("kind", ["isotonic of float32", "one isotonic", "soft of forests", "hard with ties"])
def test_ensembles_of_trees_are_replayed(kind):
    check_importer(*fitted(kind), exact=True)


@pytest.mark.parametrize("kind", ["sigmoid of five", "one isotonic", "soft", "stacking", "calibrated vote"])
def test_thresholds_and_bands(kind):
    model, data = fitted(kind)
    given = np.sort(model.predict_proba(data)[:, 1])
    check_importer(model, data, threshold=given[len(given) // 3])
    check_importer(model, data, bands={"low": None, "middle": given[len(given) // 2], "high": given[-40]})


def test_a_frozen_model_that_never_reaches_one_half_keeps_its_terms():
    data, target = sample(text=True)
    rare = target * (np.arange(len(target)) % 4 == 0)
    model = CalibratedClassifierCV(FrozenEstimator(coded(boosted()).fit(data, target))).fit(data, rare)
    assert not model.predict(data).any() and (model.predict_proba(data)[:, 1] >= 0.2).any()
    check_importer(model, data, exact=True)
    check_importer(model, data, threshold=0.2, exact=True)


def test_a_calibrator_may_reverse_its_model():
    data, target = sample(text=True)
    model = CalibratedClassifierCV(FrozenEstimator(coded(boosted()).fit(data, target))).fit(data, 1 - target)
    check_importer(model, data, exact=True)
    assert xlogic.Explainer(model, data).abductive(data.iloc[0]).proved


def agrees(explainer, given, places):
    assert len(set(given.classes)) > 1
    for place in places:
        truth = given.about(row := given.data.iloc[place])
        assert sets(explainer.all_abductive(row)) == truth.reasons
        nearest, causes = explainer.counterfactual(row), explainer.responsibility(row)
        assert nearest.proved and truth.is_flip(nearest.row)
        assert nearest.cost == pytest.approx(truth.distances()[truth.reachable()].min())
        assert explainer.counterfactual(row, cost="l0").cost == min(map(len, truth.contrasts))
        assert causes.proved and causes.scores.to_dict() == {name: truth.responsibility(name) for name in VALUES}


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_queries(kind):
    agrees(explainer_of(kind), world(kind), range(2))


@pytest.mark.parametrize("engine", ["sat", "smt"])
@pytest.mark.parametrize("kind", ["sigmoid of linear", "soft of forests", "hard"])
def test_other_engines(kind, engine):
    agrees(explainer := explainer_of(kind, engine), world(kind), [2])
    answered = explainer.abductive(world(kind).data.iloc[0]).engine
    assert (answered == "search") == (kind == "sigmoid of linear")


@pytest.mark.parametrize("kind", ["isotonic of boosters", "sigmoid of linear", "soft", "hard"])
def test_constraints(kind):
    def obeys(table):
        return ((table["count"] + 1 >= 2 * table["age"]) & ((table["colour"] != "red") | table["flag"])).to_numpy()

    constraints = ["count + 1 >= 2 * age", {"if": 'colour == "red"', "then": "flag == True"}]
    data = world(kind).data[obeys(world(kind).data)]
    given = World(world(kind).model, data, VALUES, obeys)
    agrees(
        xlogic.Explainer(given.model, data, xlogic.Schema.from_dict(SCHEMA | {"constraints": constraints})),
        given,
        [0, 1],
    )


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_fairness_and_monotonicity(kind):
    given, explainer = world(kind), explainer_of(kind)
    points, target = given.points.assign(label=given.classes), max(given.classes)
    for where, inside in (None, points), ("count >= 5", points[points["count"] >= 5]):
        is_fair = (inside.groupby(["colour", "count", "age"])["label"].nunique() == 1).all()
        assert explainer.fairness("flag", where).holds == is_fair
    for name, direction in product(["count", "age"], ["up", "down"]):
        lines = points.sort_values(name, ascending=direction == "up").groupby([v for v in VALUES if v != name])
        holds = lines["label"].apply(lambda labels: (labels == target).is_monotonic_increasing).all()
        assert explainer.monotonicity(name, direction, target).holds == holds


@pytest.mark.parametrize("kind", ["sigmoid of linear", "soft", "hard", "stacking"])
def test_a_counterfactual_stops_where_the_class_changes(kind):
    """Only one number may move, so bisection on `predict` finds the nearest change after a fine scan."""
    model, data = fitted(kind)
    explainer, values = xlogic.Explainer(model, data), np.linspace(data["real"].min(), data["real"].max(), 4000)
    for place in range(3):
        row = data.iloc[[place]]
        nearest, own = explainer.counterfactual(row, immutable=data.columns.drop("real")), row["real"].iloc[0]

        def flips(some, row=row):
            return model.predict(row.iloc[[0] * len(some)].assign(real=some)) != model.predict(row)[0]

        if not len(far := values[flips(values)]):
            assert nearest.proved and nearest.row is None
            continue
        edge = brentq(lambda value: flips([value])[0] - 0.5, own, far[abs(far - own).argmin()], xtol=1e-8)
        assert nearest.lower_bound - 1e-7 <= abs(edge - own) / np.ptp(values) == pytest.approx(nearest.cost, abs=1e-5)
        assert flips(nearest.row["real"].to_numpy())[0]


def test_a_column_is_unread_only_if_every_member_drops_it():
    data, target = sample()

    def reading(*names):
        return make_pipeline(make_column_transformer(("passthrough", list(names))), forest())

    model = VotingClassifier(named(reading("real"), reading("count", "flag")), voting="soft").fit(data, target)
    changed = xlogic.Explainer(model, data).counterfactual(data.iloc[0]).row
    assert changed.isna().iloc[0].to_dict() == {"real": False, "price": True, "count": False, "flag": False}


def test_curves_have_no_formula():
    with pytest.raises(xlogic.QueryError, match="averages curves"):
        explainer_of("soft").encode(world("soft").data.iloc[0], "smtlib")


def soft(*members):
    return VotingClassifier(named(*members), voting="soft")


# A model and its classes, the advice in its refusal, and a model that follows that advice.
REFUSED = [
    (calibrated(forest()), 3, "of 3 classes .* ensemble=False", single(forest())),
    (soft(boosted(), forest()), 3, "GradientBoostingClassifier.* trees or forests", soft(forest(2), forest())),
    (calibrated(soft(lgbm(), forest())), 2, "averages; .* ensemble=False", single(soft(lgbm(), forest()))),
    (
        VotingClassifier(named(calibrated(forest()), lgbm())),
        2,
        "CalibratedClassifierCV.* ensemble=False",
        VotingClassifier(named(single(forest()), lgbm())),
    ),
    (
        soft(SVC(kernel="linear", C=0.01, probability=True), lgbm()),
        2,
        r"CalibratedClassifierCV\(SVC\(...\), ensemble=False\)",
        soft(single(SVC(kernel="linear", C=0.01)), lgbm()),
    ),
    (
        StackingClassifier(named(lgbm(), forest()), forest(), cv=2),
        2,
        "final RandomForestClassifier.* LogisticRegression",
        StackingClassifier(named(lgbm(), forest()), LogisticRegression(), cv=2),
    ),
    (VotingClassifier(named(*[forest(1)] * 11)), 2, "fewer members", VotingClassifier(named(*[forest(1)] * 7))),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("model", "classes", "advice", "following"), REFUSED)
def test_the_advice_in_a_refusal_works(model, classes, advice, following):
    data, target = sample(classes)
    with pytest.raises(xlogic.ModelError, match=advice):
        xlogic.Explainer(model.fit(data, target), data)
    assert xlogic.Explainer(following.fit(data, target), data).abductive(data.iloc[0]).proved

"""Every answer over the sources equals what the model's own `predict` gives on each point of a small grid."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xlogic

RANGES = {"a": (-2, 5), "b": (0, 5), "c": (1, 4), "x": (0, 2)}
VALUES = {name: list(range(low, high + 1)) for name, (low, high) in RANGES.items()} | {"kind": ["p", "q"]}
# Each formula, with the same in pandas.
FORMULAS = {
    "ratios": {
        "r": ("a / b", lambda t: t.a / t.b),
        "s": ("b / c", lambda t: t.b / t.c),
        "t": ("a / c", lambda t: t.a / t.c),
    },
    "chain": {
        "r": ("a * b - c", lambda t: t.a * t.b - t.c),
        "s": ("log1p(abs(r)) / sqrt(c)", lambda t: np.log1p(t.r.abs()) / np.sqrt(t.c)),
    },
    "choices": {
        "r": ("a / b if b > 0 and kind == 'p' else -1", lambda t: np.where((t.b > 0) & (t.kind == "p"), t.a / t.b, -1)),
        "s": ("max(a, c) - exp(min(b, 3) / 2)", lambda t: np.maximum(t.a, t.c) - np.exp(np.minimum(t.b, 3) / 2)),
        "t": ("a ** 2 > 2 * b", lambda t: t.a**2 > 2 * t.b),
    },
}
MODELS = {
    "lightgbm": lambda: LGBMClassifier(
        n_estimators=6, num_leaves=6, min_child_samples=5, learning_rate=0.5, verbose=-1
    ),
    "xgboost": lambda: XGBClassifier(n_estimators=5, max_depth=3),
    "forest": lambda: RandomForestClassifier(3, max_depth=4, random_state=0),
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "vote": lambda: VotingClassifier(
        [("tree", DecisionTreeClassifier(max_depth=3, random_state=0)), ("line", LogisticRegression())], voting="soft"
    ),
}
CASES = [("lightgbm", "ratios"), ("lightgbm", "choices"), ("xgboost", "chain"), ("forest", "ratios")]
CASES += [("logistic", "ratios"), ("logistic", "chain"), ("logistic", "choices"), ("vote", "chain")]


class OverSources:
    """A model together with the pandas code that engineers its columns. It reads neither `b` nor `kind`."""

    def __init__(self, name, formulas, data):
        self.name, self.formulas, self.columns = name, FORMULAS[formulas], ["a", "c", "x", *FORMULAS[formulas]]
        rows = self.engineered(data[self.takes(data)])
        scaled = rows[self.columns].astype(float).rank(pct=True).fillna(0.5) - 0.5
        signal = scaled.r - scaled.s + 0.5 * scaled.x + np.random.default_rng(0).normal(0, 0.15, len(rows))
        self.model = MODELS[name]().fit(rows[self.columns], (signal > 0).astype(int))

    def engineered(self, table):
        return table.assign(**{name: function for name, (_, function) in self.formulas.items()})

    def takes(self, table):
        derived = self.engineered(table)[list(self.formulas)].to_numpy(float)
        rejected = {"lightgbm": False, "xgboost": np.isinf(derived), "forest": np.isinf(derived)}
        return ~(np.zeros(derived.shape, bool) | rejected.get(self.name, ~np.isfinite(derived))).any(axis=1)

    def predict(self, table):
        return self.model.predict(self.engineered(table)[self.columns])


@cache
def case(name, formulas, constraint=None):
    random = np.random.default_rng(1)
    values = {key: some for key, some in VALUES.items() if key != "kind" or formulas == "choices"}
    data = pd.DataFrame({key: random.choice(some, 300) for key, some in values.items()})
    over = OverSources(name, formulas, data)

    def obeys(table):
        return over.takes(table) & (constraint is None or ~over.engineered(table).eval(constraint[1]).to_numpy())

    data = data[obeys(data)].reset_index(drop=True)
    attributes = {key: {"min": low, "max": high} for key, (low, high) in RANGES.items()}
    attributes |= {key: {"formula": formula} for key, (formula, _) in over.formulas.items()}
    schema = xlogic.Schema.from_dict({"attributes": attributes, "constraints": [constraint[0]] if constraint else []})
    explainer = xlogic.Explainer(over.model, over.engineered(data), schema, time_limit=60)
    return explainer, World(over, data, values, obeys), over


def rows_of(world):
    """Two rows of each class, and one with a division by zero if the model takes any."""
    data = world.data
    return [
        row for _, row in pd.concat([data.groupby(world.model.predict(data)).head(2), data[data.b == 0][:1]]).iterrows()
    ]


@pytest.mark.parametrize(
    "key",
    [*CASES, ("lightgbm", "ratios", ("s <= 2", "s > 2")), ("logistic", "chain", ("r + 3 >= x", "r + 3 < x"))],
    ids=str,
)
def test_explanations_of_rows(key):
    explainer, world, over = case(*key)
    for row in rows_of(world):
        truth = world.about(row)
        assert {frozenset(one.features) for one in explainer.all_abductive(row)} == truth.reasons
        smallest = explainer.contrastive(row, smallest=True)
        assert smallest.proved and len(smallest.features) == min(map(len, truth.contrasts))
        found = explainer.counterfactual(row)
        assert found.proved and found.cost == pytest.approx(truth.distances()[truth.reachable()].min(), abs=1e-6)
        sources = found.row.reset_index()[list(world.points)]
        assert truth.is_flip(sources)
        pd.testing.assert_frame_equal(
            found.row.reset_index(drop=True), over.engineered(sources)[over.columns], check_dtype=False
        )
    scores = explainer.responsibility(row)
    assert scores.proved and scores.scores.to_dict() == {name: truth.responsibility(name) for name in world.points}


@pytest.mark.parametrize("key", CASES[::2], ids=str)
def test_other_costs(key):
    explainer, world, _ = case(*key)
    truth, numbers = world.about(row := world.data.iloc[0]), list(RANGES)
    terms = (world.points[numbers] - row[numbers].astype(float)).abs() / np.ptp(world.data[numbers], axis=0)
    terms = terms.assign(kind=truth.changed.get("kind", False)).to_numpy(float)[truth.reachable()]
    for cost, order in ("l2", 2), ("linf", np.inf):
        found = explainer.counterfactual(row, cost=cost)
        assert found.proved and found.cost == pytest.approx(np.linalg.norm(terms, order, axis=1).min(), abs=1e-5)


@pytest.mark.parametrize("key", CASES[:6], ids=str)
def test_claims_about_the_whole_model(key):
    explainer, world, over = case(*key)
    points = world.points.assign(label=world.classes)
    for name in "b", "x":
        lines = points.groupby([other for other in world.points if other != name]).label
        assert explainer.fairness([name]).holds == (lines.nunique().max() == 1)
        assert explainer.monotonicity(name, "up").holds == bool(lines.is_monotonic_increasing.all())
    engineered = over.engineered(world.points)
    for premise in "s > 3", "s < 0.5 and x == 2 and a > 2", "r > 1 and s < 0.6":
        if len(classes := world.classes[engineered.eval(premise)]):
            assert explainer.verify_rule(premise, classes[0]).holds == (len(set(classes)) == 1)


@pytest.mark.parametrize("key", [CASES[0], CASES[5]], ids=str)
def test_rules_and_inflated_reasons_say_all_that_they_need(key):
    explainer, world, _ = case(*key)
    wide = explainer.abductive(world.data.iloc[0], inflate=True)
    for rule in wide, *explainer.rules(max_rules=3).rules:
        inside = np.ones(len(world.points), bool)
        for one in rule.conditions:
            low, high = (-np.inf if one.low is None else one.low), (np.inf if one.high is None else one.high)
            inside &= world.points[one.feature].between(low, high)
        assert set(world.classes[inside]) == {rule.prediction}


def test_a_margin_holds_for_every_neighbour():
    explainer, world, _ = case(*CASES[0])
    truth, points = world.about(row := world.data.iloc[0]), world.points.to_numpy()
    widths = np.floor(0.25 * np.ptp(world.data.to_numpy(), axis=0))
    reach = widths * (points != row.to_numpy())
    is_safe = [
        truth.flips[(abs(points - point) <= own).all(axis=1)].all() for point, own in zip(points, reach, strict=True)
    ]
    found = explainer.counterfactual(row, margin=0.25)
    assert found.proved and found.cost == pytest.approx(truth.distances()[is_safe].min(initial=np.inf), abs=1e-6)


@pytest.mark.parametrize("key", [CASES[0], CASES[4]], ids=str)
def test_precision_recomputes_each_mix(key):
    explainer, world, over = case(*key)
    reasons = explainer.principal_reasons(row := world.data.iloc[0], count=2)
    mixes = world.data[over.predict(world.data) != reasons.prediction].assign(**row[list(reasons.features)])
    assert reasons.precision == np.mean(over.predict(mixes[over.takes(mixes)]) == reasons.prediction)

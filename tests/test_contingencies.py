"""The shortcuts for contingencies, against a table of every point of a space with thousands."""

from dataclasses import replace
from itertools import islice, product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from xgboost import XGBClassifier

import xlogic
from xlogic.clock import NEVER
from xlogic.queries import linear_bounds
from xlogic.queries import responsibility as query
from xlogic.solvers.pivot_search import atlas
from xlogic.solvers.pivot_search.state import NO_GROUP

SIZES = {"a": 7, "b": 5, "c": 3, "d": 3, "e": 3, "f": 2, "g": 2, "h": 2, "i": 2}
ENTITIES = {"A": ["a", "f"], "B": ["b"], "C": ["c", "g"], "D": ["d"], "E": ["e", "h"], "I": ["i"]}
CONSTRAINTS = [
    {"iff": "c == 0", "then": "d == 0"},
    {"iff": "c == 0", "then": "e == 0"},
    {"if": "f == 1", "then": "a < 6"},
]
MODELS = {
    "forest": RandomForestClassifier(12, max_depth=5, random_state=0),
    "votes with ties": RandomForestClassifier(6, max_samples=40, random_state=0),
    "stumps": GradientBoostingClassifier(n_estimators=20, max_depth=1, learning_rate=0.6, random_state=0),
    "float32": XGBClassifier(n_estimators=15, max_depth=4, n_jobs=1),
}


class World:
    def __init__(self, model, is_constrained, bands=(0.8,), noise=None):
        random = np.random.default_rng(0)
        points = pd.DataFrame(product(*map(range, SIZES.values())), columns=list(SIZES))
        obeys = "(c == 0) == (d == 0) and (c == 0) == (e == 0) and (f == 0 or a < 6)"
        self.points = points.query(obeys).reset_index(drop=True) if is_constrained else points
        self.data = self.points.sample(600, random_state=0)
        scores = self.data @ [0.4, 0.5, 0.8, 0.6, -0.6, 1, -0.8, 0.2, 0] + random.normal(size=600)
        model.fit(self.data, np.digitize(scores, scores.quantile(bands)))
        if noise is not None:
            model.coef_ += noise
        self.classes = model.predict(self.points)
        ranges = {name: {"type": "integer", "min": 0, "max": size - 1} for name, size in SIZES.items()}
        entities = {name: {"attributes": {v: ranges[v] for v in own}} for name, own in ENTITIES.items()}
        schema = {"entities": entities, "constraints": CONSTRAINTS if is_constrained else []}
        self.explainer = xlogic.Explainer(model, self.data, schema)

    def score(self, place, own, groups):
        """From the points that have the row's class and its own values, and share the rest with one of another."""
        changed, keeps = self.points != self.points.loc[place], self.classes == self.classes[place]
        rest = [name for name in SIZES if name not in own]
        lines = np.ravel_multi_index(self.points[rest].to_numpy().T, [SIZES[name] for name in rest])
        is_pivot = keeps & ~changed[own].to_numpy().any(axis=1) & np.isin(lines, lines[~keeps])
        sizes = sum(changed[group].to_numpy()[is_pivot].any(axis=1) for group in groups)
        return 1 / (1 + sizes.min()) if is_pivot.any() else 0.0


@pytest.fixture(scope="module", params=product(MODELS, [False, True]), ids=str)
def world(request):
    return World(MODELS[request.param[0]], request.param[1])


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize("is_shared", [False, True])
def test_scores_and_witnesses(world, level, is_shared, monkeypatch):
    monkeypatch.setattr(atlas, "FIRST_CREDIT", 0)
    monkeypatch.setattr(atlas, "DEPTH", 7)
    monkeypatch.setattr(query.Pair, "of", lambda *_: pytest.fail("a two-point problem was needed"))
    groups = ENTITIES if level == "entity" else {name: [name] for name in SIZES}
    for place in world.data.index[:20]:
        context = replace(world.explainer.core.context(world.points.loc[[place]], level), shows_witnesses=not is_shared)
        found = query.responsibility(context, NEVER)
        assert found.proved
        assert found.scores.to_dict() == {
            name: world.score(place, own, groups.values()) for name, own in groups.items()
        }
        for tie in found.tied.values():
            own = [name for group in tie.features for name in groups[group]]
            assert tie.score == world.score(place, own, groups.values())
        for name, pair in found.witnesses.items():
            classes = world.classes[pair.merge(world.points.reset_index(), on=list(SIZES))["index"]]
            assert (classes == found.prediction).tolist() == [True, False]
            assert set(pair.columns[pair.nunique() > 1]) <= set(groups[name])
            changed = sum(not found.contingencies[name].keys().isdisjoint(group) for group in groups.values())
            assert 1 / (1 + changed) == found.scores[name]


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize("steps", [0, 1, 2])
def test_the_other_steps_finish_what_the_search_for_pivots_leaves(world, level, steps, monkeypatch):
    def giving_up(pivots, group, *arguments, whole=query.Pivots.contingencies):
        sizes = whole(pivots, group, *arguments)
        return sizes if group == NO_GROUP else islice(sizes, steps)

    monkeypatch.setattr(query.Pivots, "contingencies", giving_up)
    groups = ENTITIES if level == "entity" else {name: [name] for name in SIZES}
    for place in world.data.index[:5]:
        found = world.explainer.responsibility(world.points.loc[[place]], level=level)
        truth = {name: world.score(place, own, groups.values()) for name, own in groups.items()}
        assert found.proved and found.scores.to_dict() == truth


@pytest.mark.parametrize("name", ["forest", "float32"])
@pytest.mark.parametrize("is_constrained", [False, True])
def test_scores_among_three_classes(name, is_constrained):
    world = World(clone(MODELS[name]), is_constrained, [0.4, 0.7])
    for place in world.data.index[:20]:
        found = world.explainer.responsibility(world.points.loc[[place]])
        assert found.scores.to_dict() == {own: world.score(place, [own], [[v] for v in SIZES]) for own in SIZES}
        assert found.proved
    assert all(world.explainer.core.binding.cache.pivots.values()) == (name == "float32")  # A forest's do not suit.


def test_earlier_rows_do_not_change_the_witnesses(world, monkeypatch):
    monkeypatch.setattr(atlas, "FIRST_CREDIT", 0)
    rows = [world.data.iloc[[k]] for k in range(10)]
    forwards, backwards = ([world.explainer.responsibility(row).causes for row in some] for some in (rows, rows[::-1]))
    np.testing.assert_equal(forwards, backwards[::-1])


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize(
    ("model", "bands"),
    [(LogisticRegression(), [0.8]), (LogisticRegression(max_iter=999), [0.3, 0.8]), (SVC(kernel="linear"), [0.3, 0.8])],
    ids=["two classes", "softmax", "pairwise votes"],
)
def test_linear_bounds_hold_and_are_often_met(model, bands, level):
    world, met = World(model, False, bands), set()
    groups = ENTITIES if level == "entity" else {name: [name] for name in SIZES}
    for place in world.data.index[:25]:
        context = world.explainer.core.context(world.points.loc[[place]], level)
        assert linear_bounds.suits(context)
        for name, fewest in zip(context.level.names, linear_bounds.fewest_changes(context), strict=True):
            score = world.score(place, groups[name], groups.values())
            assert score <= 1 / (1 + fewest)
            met |= {fewest} if score == 1 / (1 + fewest) else set()
    assert met >= ({0, 1, 2} if level == "feature" else {0, 1})


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize("is_constrained", [False, True])
@pytest.mark.parametrize("spare", [0, 5])
def test_prices_leave_out_no_group_that_a_contingency_needs(level, is_constrained, spare, monkeypatch):
    """The steps that would find most contingencies sooner are left out, and the classes lie in no one order."""
    monkeypatch.setattr(query, "SPARE_GROUPS", spare)
    for step in "_try_near_ties", "_try_smallest_cxps", "_take_back_each":
        monkeypatch.setattr(query, step, lambda *_: None)
    model = LogisticRegression(max_iter=999)
    world = World(model, is_constrained, [0.2, 0.5, 0.8], noise=np.random.default_rng(1).normal(0, 0.3, (4, 9)))
    groups = ENTITIES if level == "entity" else {name: [name] for name in SIZES}
    for place in world.data.index[:6]:
        found = world.explainer.responsibility(world.points.loc[[place]], level=level, time_limit=60)
        truth = {name: world.score(place, own, groups.values()) for name, own in groups.items()}
        assert found.proved and found.scores.to_dict() == truth


def test_nearest_counterfactuals_on_bit_sets(world):
    for place in world.data.index[:10]:
        distances = (world.points - world.points.loc[place]).abs() @ np.arange(1.0, 10.0) / 7
        weights = dict(zip(SIZES, np.arange(1.0, 10.0) / 7, strict=True))
        found = world.explainer.counterfactual(world.points.loc[[place]], weights=weights)
        assert found.proved and found.cost == pytest.approx(distances[world.classes != world.classes[place]].min())


def test_earlier_rows_do_not_change_a_widened_reason(world):
    rows, cache = [world.data.iloc[[k]] for k in range(30)], world.explainer.core.binding.cache
    alone = [cache.refuted.clear() or world.explainer.abductive(row, inflate=True).conditions for row in rows]
    assert [world.explainer.abductive(row, inflate=True).conditions for row in rows] == alone
    assert cache.refuted

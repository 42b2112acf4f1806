"""Every query on every engine, against brute force."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from brute_force import minimal, subsets
from small_models import GROUPS, MODELS, schema, world

import xlogic

ENGINES = ("search", "sat", "smt")
SETTINGS = [("feature", False), ("feature", True), ("entity", False), ("entity", True)]
CASES = [
    (kind, seed, *SETTINGS[(seed + place) % 4 if seed > 1 else 0], engine)
    for place, kind in enumerate(MODELS)
    for engine in ENGINES
    for seed in (range(10) if engine == "search" else (1, 2, 3, 4))
]


@cache
def explainer_of(kind, seed, constrained, engine):
    given = world(kind, seed, constrained)
    return xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, constrained)), engine, 60)


class Asked:
    def __init__(self, kind, seed, level, constrained, engine):
        self.world, self.level = world(kind, seed, constrained), level
        self.explainer, self.row = explainer_of(kind, seed, constrained, engine), self.world.data.iloc[seed]
        self.truth = self.world.about(self.row, GROUPS if level == "entity" else None)

    def __call__(self, query, *arguments, **options):
        result = getattr(self.explainer, query)(self.row, *arguments, level=self.level, **options)
        assert getattr(result, "proved", True)
        assert getattr(result, "prediction", self.truth.label) == self.truth.label
        return result


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def ask(request):
    return Asked(*request.param)


def test_predict(ask):
    assert (ask.explainer.predict(ask.world.points) == ask.world.classes).all()


def test_abductive(ask):
    truth = ask.truth
    assert frozenset(ask("abductive").features) in truth.reasons
    assert len(ask("abductive", smallest=True).features) == min(map(len, truth.reasons))
    weights = dict(zip(truth.groups, [0.3, 2, 0, 1.5, 0.7], strict=False))
    lightest = ask("abductive", weights=weights).features
    assert frozenset(lightest) in truth.reasons
    assert sum(map(weights.get, lightest)) == pytest.approx(min(sum(map(weights.get, r)) for r in truth.reasons))


def test_preferring_and_excluding(ask):
    for query, every in ("abductive", ask.truth.reasons), ("contrastive", ask.truth.contrasts):
        for group in list(ask.truth.groups)[:2]:
            without = {some for some in every if group not in some}
            found = ask(query, exclude=[group]).features
            assert frozenset(found) in without if without else found is None
        for wanted in list(every)[:2]:
            assert frozenset(ask(query, prefer=wanted).features) == wanted


def test_contrastive(ask):
    truth = ask.truth
    for smallest in False, True:
        found = ask("contrastive", smallest)
        if not truth.contrasts:
            assert found.features is None
            continue
        assert frozenset(found.features) in truth.contrasts
        assert truth.is_flip(found.witness) and truth.differing(found.witness) <= truth.features(found.features)
        assert not smallest or len(found.features) == min(map(len, truth.contrasts))


def test_enumeration_and_duality(ask):
    lists = {}
    for query, every in ("all_abductive", ask.truth.reasons), ("all_contrastive", ask.truth.contrasts):
        found = ask(query)
        lists[query] = [frozenset(one.features) for one in found]
        assert found.complete and len(lists[query]) == len(every) and set(lists[query]) == every
    for ours, theirs in lists.values(), reversed(lists.values()):
        assert set(ours) == minimal([s for s in subsets(list(ask.truth.groups)) if all(s & t for t in theirs)])


def test_membership_and_attribution(ask):
    reasons, shares = ask.truth.reasons, ask("attribution")
    assert shares.count == len(reasons)
    for group in ask.truth.groups:
        share = np.mean([group in reason for reason in reasons])
        assert shares.scores[group] == pytest.approx(share)
        necessary, relevant = ask("necessary", group), ask("relevant", group)
        assert (necessary.holds, relevant.holds) == (share == 1, share > 0)
        shown = frozenset(necessary.explanation.features)
        assert shown == {group} if necessary.holds else shown in reasons and group not in shown
        if relevant.holds:
            assert group in relevant.explanation.features and frozenset(relevant.explanation.features) in reasons


def meets(conditions, table):
    return np.all(
        [np.ones(len(table), bool), *(table[c.feature].map(c.holds).to_numpy(bool) for c in conditions)], axis=0
    )


def test_inflation(ask):
    found, points = ask("abductive", inflate=True), ask.world.points
    assert frozenset(found.features) in ask.truth.reasons
    assert not ask.truth.flips[meets(found.conditions, points)].any()
    assert found.coverage == pytest.approx(meets(found.conditions, ask.world.data).mean())
    for condition in found.conditions:
        others = meets([c for c in found.conditions if c is not condition], points)
        column = points[condition.feature]
        outside = column[others & ~meets([condition], points)]
        nearest = outside.unique()
        if condition.levels is None:
            nearest = [outside[outside < condition.value].max(), outside[outside > condition.value].min()]
            nearest = [value for value in nearest if value == value]
        for value in nearest if condition.levels != () else ():
            assert ask.truth.flips[others & (column == value).to_numpy()].any()


def check_counterfactual(ask, found, costs, allowed):
    if not allowed.any():
        assert found.row is None
        return
    assert found.cost == pytest.approx(costs[allowed].min(), abs=1e-5)
    assert found.cost - 1e-6 <= found.lower_bound <= found.cost <= found.row_cost + 1e-6 <= found.cost + 0.01
    assert ask.world.obeys(found.row).all() and ask.truth.differing(found.row) == set(found.changes)
    assert ask.world.model.predict(found.row)[0] == found.new_prediction


def test_counterfactual(ask):
    truth, weights = ask.truth, {"colour": 0.2, "count": 2.0, "size": 0.5}
    for options, costs in (
        ({}, truth.distances()),
        ({"weights": weights}, truth.distances(weights)),
        ({"cost": "l0"}, truth.group_counts),
    ):
        found = ask("counterfactual", **options)
        check_counterfactual(ask, found, costs, truth.reachable())
        assert found.row is None or truth.is_flip(found.row)
    for target in ask.world.model.classes_:
        found = ask("counterfactual", target=target, immutable=["colour", "count"])
        check_counterfactual(ask, found, truth.distances(), truth.reachable(target, ["colour", "count"]))
        assert found.row is None or found.new_prediction == target


def test_counterfactual_within_limits(ask):
    truth, points, row = ask.truth, ask.world.points, ask.row
    check_counterfactual(
        ask, ask("counterfactual", max_changes=1), truth.distances(), truth.reachable() & (truth.group_counts <= 1)
    )
    limits = {"count": {"step": 2}, "age": {"direction": "up"}, "size": {"min": 1}}
    allowed = ((points["count"] - row["count"]) % 2 == 0) & (points["age"] >= row["age"])
    allowed &= (points["size"] >= 1) | ~truth.changed["size"]
    check_counterfactual(
        ask, ask("counterfactual", limits=limits), truth.distances(), truth.reachable() & allowed.to_numpy()
    )


def test_several_counterfactuals_and_their_regions(ask):
    truth, allowed = ask.truth, ask.truth.reachable()
    for found in ask("counterfactuals", 3, region=True):
        assert found.proved
        check_counterfactual(ask, found, truth.distances(), allowed)
        if found.row is not None:
            there = ask.world.about(found.row.iloc[0])
            inside = there.within(found.changes) & meets(found.region, ask.world.points)
            assert not there.flips[inside].any() and meets(found.region, found.row).all()
            touched = [names for names in truth.groups.values() if set(names) & set(found.changes)]
            allowed = allowed & ~np.all([truth.changed[names].to_numpy().any(axis=1) for names in touched], axis=0)


@pytest.mark.parametrize("kind", ["contingency", "minimal", "expected"])
def test_responsibility(ask, kind):
    truth, found = ask.truth, ask("responsibility", kind)
    score = getattr(truth, "responsibility" if kind == "contingency" else f"{kind}_responsibility")
    assert found.scores.to_dict() == pytest.approx({group: score(group) for group in truth.groups})
    pd.testing.assert_series_equal(found.scores, found.upper, check_names=False)
    assert set(found.witnesses) == {group for group in truth.groups if score(group)}
    for group, pair in found.witnesses.items():
        kept, flipped = pair.iloc[:1], pair.iloc[1:]
        assert ask.world.model.predict(kept)[0] == truth.label and ask.world.obeys(kept).all()
        assert truth.is_flip(flipped) and not truth.differing(kept) & truth.features([group])
        is_joint = kind == "minimal" and not truth.differing(kept)
        assert is_joint or ask.world.about(kept.iloc[0]).differing(flipped) <= truth.features([group])

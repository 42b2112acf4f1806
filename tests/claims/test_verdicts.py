"""Every verdict on every engine, against brute force."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from brute_force import World, subsets
from small_models import GROUPS, MODELS, is_whole, obeys, schema, world

import xlogic

SETTINGS = [("feature", False), ("feature", True), ("entity", False), ("entity", True)]
CASES = [
    (kind, seed, *SETTINGS[(seed + place) % 4], engine)
    for place, kind in enumerate(MODELS)
    for engine, seeds in {
        "search": (place % 3, (place + 1) % 3),
        "sat": ((place + 2) % 3,),
        "smt": (place % 2,),
    }.items()
    for seed in seeds
]
CASES += [("network", 0, "feature", True, "search"), ("deep network", 1, "entity", False, "search")]
RULES = {
    'colour == "red" and count >= 2': lambda t: (t["colour"] == "red") & (t["count"] >= 2),
    "not (size < 1) and flag and age == 0": lambda t: (t["size"] >= 1) & t["flag"] & (t["age"] == 0),
    "size is None or count > age + 1": lambda t: t["size"].isna() | (t["count"] > t["age"] + 1),
    "count > 2 and count < 1": lambda t: t["count"] < 0,
}


@cache
def explainer_of(kind, seed, constrained, engine):
    given = world(kind, seed, constrained)
    return xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, constrained)), engine, 60)


@cache
def world_of(kind, seed, constrained):
    """XGBoost also cuts beyond the data, and rounds a size just under the constraint's 1 up to it."""
    given = world(kind, seed)
    values = {name: list(given.points[name].unique()) for name in given.points}
    values["size"] += [] if is_whole(kind) else [-10.0, 1 - 1e-9, 10.0]
    return World(given.model, given.data, values, obeys if constrained else None)


class Setting:
    def __init__(self, kind, seed, level, constrained, engine):
        self.world, self.level, self.constrained = world_of(kind, seed, constrained), level, constrained
        self.explainer, self.row = explainer_of(kind, seed, constrained, engine), self.world.data.iloc[seed]
        self.truth = self.world.about(self.row, GROUPS if level == "entity" else None)
        self.random, self.predicted = np.random.default_rng(seed), self.world.model.predict(self.world.data)

    def ask(self, query, *arguments, **options):
        verdict = getattr(self.explainer, query)(self.row, *arguments, level=self.level, **options)
        assert verdict.proved and verdict.obligations and str(verdict) and verdict.to_dict()["holds"] is verdict.holds
        return verdict

    def some(self, items, count):
        return [items[k] for k in self.random.permutation(len(items))[:count]]

    def confirmed(self, verdict):
        """The counterexample, which must lie in the domain and have the stated classes."""
        rows = verdict.counterexample
        assert self.world.obeys(rows).all() and tuple(self.world.model.predict(rows)) == verdict.predictions
        assert rows["count"].between(0, 3).all() and rows["age"].between(0, 2).all()
        return rows


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def it(request):
    return Setting(*request.param)


def lines_of(points, varying):
    return points.groupby([name for name in points if name not in varying], dropna=False).ngroup().to_numpy()


def test_sufficiency(it):
    truth, data = it.truth, it.world.data
    for claimed in [*it.some(subsets(list(truth.groups)), 5), min(truth.reasons, key=sorted), frozenset(truth.groups)]:
        verdict = it.ask("verify", sorted(claimed))
        assert verdict.holds is truth.suffices(claimed) and verdict.minimal is (claimed in truth.reasons)
        assert claimed - set(verdict.redundant) | set(verdict.add) in truth.reasons
        assert not any(truth.suffices(claimed | set(verdict.add) - {one}) for one in verdict.add)
        fixed = sorted(truth.features(claimed))
        covered = (data[fixed].eq(it.row[fixed]) | data[fixed].isna() & it.row[fixed].isna()).all(axis=1)
        counts = verdict.on_data.covered, verdict.on_data.failures
        assert counts == (covered.sum(), (it.predicted[covered] != truth.label).sum())
        if verdict.holds:
            assert verdict.counterexample is None
        else:
            assert truth.is_flip(verdict.counterexample) and not truth.differing(verdict.counterexample) & set(fixed)
            assert not verdict.on_data.failures or len(verdict.counterexample.merge(data))
    assert it.ask("verify", list(truth.groups), minimal=True).holds is (frozenset(truth.groups) in truth.reasons)


def test_counterfactuals(it):
    truth, points = it.truth, it.world.points
    allowed = truth.reachable(immutable=["flag"])
    feasible = ~(points.isna() & truth.changed).any(axis=1) & ~truth.changed["flag"]
    for cost, costs in ("l1", truth.distances()), ("l0", truth.group_counts):
        best = np.where(allowed, costs, np.inf)
        for k in [best.argmin(), *it.some(np.flatnonzero(allowed), 1), it.random.integers(len(points))]:
            verdict = it.ask("verify_counterfactual", points.iloc[[k]], True, cost=cost, immutable=["flag"])
            assert (verdict.flips, verdict.feasible) == (truth.flips[k], feasible[k])
            assert verdict.holds == (allowed[k] and costs[k] <= best.min() + 0.01)
            assert not verdict.feasible or verdict.cost == pytest.approx(costs[k])
            if verdict.nearest is False:
                assert truth.is_flip(verdict.counterexample) and verdict.repair.row_cost < verdict.cost
    assert it.ask("verify_counterfactual", {"colour": "red", "flag": False}).feasible is not it.constrained


def test_irrelevance_and_responsibility(it):
    for group in it.truth.groups:
        verdict = it.ask("verify_irrelevant", group)
        assert verdict.holds is not any(group in reason for reason in it.truth.reasons)
        assert verdict.holds or it.truth.is_flip(verdict.counterexample)
    score = it.truth.responsibility(group := it.some(list(it.truth.groups), 1)[0])
    assert it.ask("verify_responsibility", group, round(score, 2)).holds is True
    assert it.ask("verify_responsibility", group, score + 0.02).holds is False


def test_decision_fairness(it):
    for protected in it.some(subsets(list(it.truth.groups))[1:-1], 3):
        uses = [bool(reason & protected) for reason in it.truth.reasons]
        verdict = it.ask("decision_fairness", protected)
        assert verdict.uses == ("every" if all(uses) else "some" if any(uses) else "no")
        assert verdict.holds is not all(uses)
        assert verdict.holds or it.truth.differing(verdict.counterexample) <= it.truth.features(protected)


def test_rules(it):
    points, classes, row = it.world.points, it.world.classes, it.row
    own = f'colour == "{row["colour"]}" and flag == {row["flag"]} and count == {row["count"]} and age == {row["age"]}'
    rules = RULES | {own: lambda t: (t[list(t)[:4]] == row[:4]).all(axis=1)}
    for rule, meets in rules.items():
        verdict, inside = it.explainer.verify_rule(rule, it.truth.label, level=it.level), meets(points).to_numpy()
        assert verdict.holds == (classes[inside] == it.truth.label).all() and verdict.vacuous == (not inside.any())
        covered = meets(it.world.data).to_numpy()
        counts = verdict.on_data.covered, verdict.on_data.failures
        assert counts == (covered.sum(), (it.predicted[covered] != it.truth.label).sum())
        if not verdict.holds:
            assert meets(it.confirmed(verdict)).all() and verdict.predictions[0] != it.truth.label
            assert (verdict.add is None) == (it.truth.label not in classes[inside])
        if verdict.add:
            narrowed = inside & np.all([points[c.feature].map(c.holds).to_numpy(bool) for c in verdict.add], axis=0)
            assert set(classes[narrowed]) == {it.truth.label}
        if verdict.redundant:
            rest = " and ".join(part for part in verdict.rule.split(" and ") if part not in verdict.redundant)
            assert it.explainer.verify_rule(rest or None, it.truth.label).holds


@pytest.mark.parametrize("where", [None, "count == 3 and age == 0 and size >= 2"])
def test_fairness(it, where):
    def among(table):
        return ((table["count"] == 3) & (table["age"] == 0) & (table["size"] >= 2) | (where is None)).to_numpy()

    points, classes = it.world.points[among(it.world.points)], it.world.classes[among(it.world.points)]
    for group in ["Look", "Body"] if it.level == "entity" else ["flag", "colour", "size"]:
        names, verdict = it.truth.groups[group], it.explainer.fairness([group], where, level=it.level)
        mixed = pd.Series(classes).groupby(lines_of(points, names)).transform("nunique").to_numpy() > 1
        others = [name for name in points if name not in names]
        affected = it.world.data.reset_index().merge(points[mixed][others].drop_duplicates())["index"]
        assert set(verdict.affected) == set(affected) & set(np.flatnonzero(among(it.world.data)))
        assert verdict.all_affected and bool(verdict.blocked_by) <= it.constrained
        if mixed.any():
            pair = it.confirmed(verdict)
            assert verdict.holds is False and len(set(verdict.predictions)) == 2
            assert among(pair).all() and len(pair[others].drop_duplicates()) == 1
        else:
            assert verdict.holds is (None if verdict.blocked_by or verdict.vacuous else True)
        if it.constrained and "size" not in names:
            changed = points[others].drop_duplicates().merge(it.world.points[names].drop_duplicates(), how="cross")
            assert bool(verdict.blocked_by) == (not obeys(changed).all())


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_monotonicity(it, direction, sign):
    points, target = it.world.points, it.truth.label
    for name in "count", "size", "flag":
        rank, lines, has = sign * points[name].astype(float), lines_of(points, [name]), it.world.classes == target
        is_lost = rank.where(has).groupby(lines).min() < rank.where(~has).groupby(lines).max()
        verdict = it.explainer.monotonicity(name, direction, target)
        assert verdict.holds == (not is_lost.any())
        if not verdict.holds:
            pair = it.confirmed(verdict)
            assert verdict.predictions[0] == target != verdict.predictions[1]
            assert sign * pair[name].astype(float).diff()[1] > 0 and len(pair.drop(columns=name).drop_duplicates()) == 1

"""Verdicts under a plausible region, and the origin of a counterexample without one, against brute force."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from brute_force import World, subsets
from plausible_worlds import SCHEMA, VALUES, explainer_of, fitted, membership, row_of, world_of

import xlogic

MODELS = [("tree", 0), ("xgboost", 3), ("linear", 6)]
RULES = [f"count == {count} and size == {size}" for count, size in ((0, 0), (3, 0), (0, 2), (2, 0), (1, 2))]


def pairs_in(world, name):
    """Each two points that differ only in one feature, the later value second, with their classes."""
    points = world.points.assign(label=world.classes)
    pairs = points.merge(points, on=[other for other in VALUES if other != name], suffixes=("", "_after"))
    return pairs[pairs[name] < pairs[f"{name}_after"]]


@pytest.mark.parametrize(("kind", "seed"), MODELS)
def test_claims_about_the_model_range_over_the_region(kind, seed):
    explainer, world = explainer_of(kind, seed), world_of(kind, seed)
    for rule in RULES:
        verdict, inside = explainer.verify_rule(rule, 0), world.points.eval(rule).to_numpy()
        assert (verdict.holds, verdict.vacuous) == ((world.classes[inside] == 0).all(), not inside.any())
        assert verdict.holds or world.obeys(verdict.counterexample).all()
    for name in "count", "age", "flag":
        pairs = pairs_in(world, name)
        mixed = pairs[pairs["label"] != pairs["label_after"]]
        fair, monotone = explainer.fairness([name]), explainer.monotonicity(name, "up", 0)
        assert fair.holds is (False if len(mixed) else None if fair.vacuous else True)
        assert monotone.holds is not bool((mixed["label"] == 0).any())
        others, data = [other for other in VALUES if other != name], world.data[world.obeys(world.data)]
        assert set(fair.affected) == set(data.reset_index().merge(mixed[others].drop_duplicates())["index"])
        for verdict in fair, monotone:
            assert verdict.counterexample is None or world.obeys(verdict.counterexample).all()


@pytest.mark.parametrize(("kind", "seed"), MODELS)
def test_claims_about_a_row_range_over_the_widened_region(kind, seed):
    explainer, row = explainer_of(kind, seed), row_of(seed, odd=seed == 3)
    truth = world_of(kind, seed, row).about(row)
    for claimed in subsets(list(VALUES))[::3]:
        verdict = explainer.verify(row, sorted(claimed))
        assert verdict.holds is truth.suffices(claimed) and (verdict.holds or truth.is_flip(verdict.counterexample))
    for name in VALUES:
        assert explainer.decision_fairness(row, [name]).holds is truth.suffices(set(VALUES) - {name})
    verdict = explainer.verify_counterfactual(row, {"colour": "red", "flag": False, "count": 3, "age": 0, "size": 0})
    assert verdict.violations == ("it lies outside the plausible region",)


@pytest.mark.parametrize(("kind", "seed"), MODELS)
def test_robustness_and_the_other_costs_keep_to_the_region(kind, seed):
    explainer, row = explainer_of(kind, seed), row_of(seed, False)
    truth = world_of(kind, seed, row).about(row)
    moves = (truth.points[["count", "age", "size"]] - row[["count", "age", "size"]].astype(float)).abs() / [3, 2, 2]
    radii = moves.max(axis=1)[truth.flips & truth.within(list(moves))]
    assert explainer.robustness(row).radius == pytest.approx(min(radii, default=np.inf))
    squares = (moves**2).sum(axis=1) + truth.changed[["colour", "flag"]].sum(axis=1)
    assert explainer.counterfactual(row, cost="l2").cost == pytest.approx(np.sqrt(squares[truth.flips].min()))


def test_rules_fire_only_in_the_region_and_are_not_exported_without_it():
    rules, everything = explainer_of("tree", 0).rules(), World(*fitted("tree", 0), VALUES)
    fired, inside = rules.fired(everything.points) >= 0, world_of("tree", 0).obeys(everything.points)
    assert fired.any() and not fired[~inside].any()
    assert (rules.predict(everything.points)[fired] == everything.classes[fired]).all()
    with pytest.raises(xlogic.QueryError, match="only for plausible rows"):
        rules.to_dmn()


@cache
def unassuming(kind, seed):
    """An Explainer that assumes no region, and the test of the one that it learns when it needs one."""
    model, data = fitted(kind, seed)
    data = data[~data.eval("count == 1 and size == 1 and age == 1 and colour == 'blue'")].reset_index(drop=True)
    region = xlogic.Explainer(model, data, SCHEMA, plausible=0.95).plausible
    return xlogic.Explainer(model, data, SCHEMA, time_limit=60), World(model, data, VALUES), membership(region)


def check_origin(verdict, data, is_plausible, has_real, has_plausible):
    rows, origin = verdict.counterexample, verdict.origin
    assert origin.kind == ("real" if has_real else "plausible" if has_plausible else "any")
    assert str(origin) in str(verdict) and verdict.to_dict()["origin"] == origin.to_dict()
    if has_real:
        assert rows.iloc[0].to_dict() == data.iloc[origin.row].to_dict() and f"row {origin.row} " in str(verdict)
    else:
        assert is_plausible(rows).all() == has_plausible
        assert has_plausible or "proved that no plausible one exists" in str(verdict)
    return origin.kind


def test_a_counterexample_is_real_or_else_plausible_or_else_any():
    kinds = set()
    for kind, seed in MODELS:
        explainer, world, is_plausible = unassuming(kind, seed)
        points = world.points.assign(label=world.classes, plausible=is_plausible(world.points))
        points["real"] = pd.MultiIndex.from_frame(world.points).isin(pd.MultiIndex.from_frame(world.data))
        for rule in *RULES, "count == 1 and size == 1 and age == 1 and colour == 'blue'":
            against = points.query(f"{rule} and label != 0")
            if (verdict := explainer.verify_rule(rule, 0)).holds:
                assert verdict.origin is None and not len(against)
            else:
                kinds.add(check_origin(verdict, world.data, is_plausible, *against[["real", "plausible"]].any()))
        for place in range(0, 40, 4):
            row, fixed = world.data.iloc[place], [name for k, name in enumerate(VALUES) if k != place % 5]
            truth = world.about(row)
            if len(against := points[truth.flips & truth.within(set(VALUES) - set(fixed))]):
                found = explainer.verify(row, fixed), world.data, is_plausible
                kinds.add(check_origin(*found, *against[["real", "plausible"]].any()))
    assert kinds == {"real", "plausible", "any"}


@pytest.mark.parametrize(("kind", "seed"), MODELS)
def test_so_is_a_pair(kind, seed):
    explainer, world, is_plausible = unassuming(kind, seed)
    real, pairs, kinds = pd.MultiIndex.from_frame(world.data), pairs_in(world, "age"), set()
    before, after = pairs[list(VALUES)], pairs[list(VALUES)].assign(age=pairs["age_after"])
    is_real, is_real_after = (pd.MultiIndex.from_frame(rows).isin(real) for rows in (before, after))
    both, differ = is_plausible(before) & is_plausible(after), (pairs["label"] != pairs["label_after"]).to_numpy()
    for where in "count >= 0", *RULES:
        mixed = differ & pairs.eval(where).to_numpy()
        if mixed.any():
            found = explainer.fairness(["age"], where), world.data, is_plausible
            kinds.add(check_origin(*found, (is_real | is_real_after)[mixed].any(), both[mixed].any()))
        for label in set(pairs["label"][mixed]):
            lost = mixed & (pairs["label"] == label).to_numpy()
            found = explainer.monotonicity("age", "up", label, where), world.data, is_plausible
            kinds.add(check_origin(*found, is_real[lost].any(), both[lost].any()))
    assert kinds


@pytest.mark.parametrize(("rows", "seconds", "note"), [(150, 60, "too few rows"), (400, 0.3, "no time")])
def test_without_enough_data_or_time_it_is_any_row_and_says_why(rows, seconds, note):
    model, data = fitted("tree", 0)
    label = 1 - model.predict(data[:1].assign(count=3, size=0, age=0))[0]
    explainer = xlogic.Explainer(model, data[:rows], SCHEMA)
    verdict = explainer.verify_rule("count == 3 and size == 0 and age == 0", label, time_limit=seconds)
    assert verdict.holds is False and verdict.origin.kind == "any" and note in str(verdict)

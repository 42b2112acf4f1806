"""Two models compared, against what both predict at every point of a small domain."""

import json
import pickle
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
import small_models
from brute_force import World
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xlogic

VALUES = {"a": range(4), "b": range(3), "c": range(5), "d": range(2), "kind": ["x", "y", "z"]}
NUMBERS = list("abcd")
SCHEMA = {"entities": {"E": {"attributes": {name: {"min": 0, "max": max(VALUES[name])} for name in NUMBERS}}}}
MODELS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": lambda: RandomForestClassifier(6, max_depth=3, random_state=0),
    "xgboost": lambda: XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=8, min_child_samples=5, n_jobs=1, verbose=-1),
    "linear": lambda: LogisticRegression(),
    "network": lambda: small_models.NETWORKS["network"](0),
    "deep network": lambda: small_models.NETWORKS["deep network"](0),
    "soft vote": lambda: VotingClassifier([(name, MODELS[name]()) for name in ("tree", "xgboost")], voting="soft"),
    "hard vote": lambda: VotingClassifier([(name, MODELS[name]()) for name in ("tree", "xgboost", "forest")]),
}


@cache
def sample(classes=2):
    random = np.random.default_rng(2)
    data = pd.DataFrame({name: random.choice(list(some), size=150) for name, some in VALUES.items()})
    signal = data.a * data.d + abs(data.c - 2) + data.b / 2 + (data.kind == "y") + random.exponential(size=len(data))
    return data, pd.qcut(signal, classes, labels=False)


@cache
def fitted(name, encoded="kind", numbers="abcd", classes=2):
    """Each takes only its own columns, through a Pipeline of its own."""
    data, target = sample(classes)
    steps = (OneHotEncoder(sparse_output=False), encoded.split()), (StandardScaler(), list(numbers))
    return make_pipeline(make_column_transformer(*steps), MODELS[name]()).fit(
        data[[*numbers, *encoded.split()]], target
    )


def predicted(model, rows):
    return model.predict(rows[list(model.feature_names_in_)]) if len(rows) else np.zeros(0)


def require_right(verdict, one, other, points, data):
    differs = predicted(one, points) != predicted(other, points)
    assert verdict.proved and verdict.holds == (not differs.any())
    assert list(verdict.affected) == data.index[predicted(one, data) != predicted(other, data)].tolist()
    if differs.any():
        row = verdict.counterexample
        assert verdict.predictions == (predicted(one, row)[0], predicted(other, row)[0]) and verdict.rules
        assert verdict.predictions[0] != verdict.predictions[1]
    for rule in verdict.rules:
        inside = points[
            np.all([[True] * len(points), *(points[c.feature].map(c.holds) for c in rule.conditions)], axis=0)
        ]
        assert set(zip(predicted(one, inside), predicted(other, inside), strict=True)) == {rule.prediction}
        assert rule.prediction[0] != rule.prediction[1]


PAIRS = [
    (("xgboost",), ("lightgbm", "kind b", "ac")),
    (("forest", "d", "abc"), ("xgboost", "kind", "cd")),
    (("tree",), ("linear",)),
    (("linear", "kind", "abcd", 3), ("forest", "kind", "abc", 3)),
    (("soft vote",), ("hard vote",)),
    (("network",), ("deep network", "kind", "acd")),
    (("forest",), ("network",)),
]


@pytest.mark.parametrize(("first", "second"), PAIRS, ids=lambda given: given[0])
def test_verdicts_and_regions_are_those_of_brute_force(first, second):
    (data, _), one, other = sample(), fitted(*first), fitted(*second)
    points = pd.MultiIndex.from_product(VALUES.values(), names=list(VALUES)).to_frame(index=False)
    explainer, outcomes = xlogic.Explainer(one, data, SCHEMA), set()
    require_right(explainer.compare(other, max_rules=3), one, other, points, data)
    # With so many conditions, the data mostly has no row that differs, and the solver must find one.
    for where in (
        f"a == {a} and c == {c} and d == {d}" for a, c, d in [(0, 2, 0), (3, 0, 1), (1, 1, 1), (2, 3, 0), (0, 4, 1)]
    ):
        verdict = explainer.compare(other, where, max_rules=1)
        require_right(verdict, one, other, points.query(where), data.query(where))
        outcomes.add(verdict.holds)
    assert True in outcomes or first[0] == "linear"  # With three classes, those two differ in each such part.


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
def test_the_solver_finds_what_the_data_lacks(engine):
    (data, _), one, other = sample(), fitted("xgboost"), fitted("forest")
    alike = data[predicted(one, data) == predicted(other, data)].reset_index(drop=True)
    verdict = xlogic.Explainer(one, alike, SCHEMA, engine).compare(other)
    points = pd.MultiIndex.from_product(VALUES.values(), names=list(VALUES)).to_frame(index=False)
    require_right(verdict, one, other, points, alike)
    assert verdict.holds is False and not verdict.affected and verdict.origin.kind != "real"


def test_missing_values_and_constraints():
    one, other = small_models.world("xgboost", 0, True), small_models.world("extra trees", 0, True)
    explainer = xlogic.Explainer(one.model, one.data, small_models.schema("extra trees", True))
    require_right(explainer.compare(other.model), one.model, other.model, other.points, one.data)


@cache
def large():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(800, 10)), columns=list("abcdefghij"))
    return data, (data.a * data.b + data.c + random.normal(size=len(data)) > 0).astype(int)


@pytest.mark.parametrize("make", [XGBClassifier, LogisticRegression, lambda: RandomForestClassifier(20, n_jobs=2)])
def test_a_copy_is_the_same_model(make):
    data, target = large()
    model = make().fit(data, target)
    verdict = xlogic.Explainer(model, data).compare(pickle.loads(pickle.dumps(model)))
    assert verdict.holds and verdict.proved and not verdict.affected and verdict.counterexample is None


def test_shared_trees_cancel():
    data, target = large()
    champion = RandomForestClassifier(60, max_depth=6, random_state=0).fit(data, target)
    challenger = deepcopy(champion)
    tree = next(one.tree_ for one in challenger.estimators_ if one.tree_.feature[0] == 2)
    tree.value[tree.children_right[0] :] = [0.0, 1.0]  # These nodes are on the right of its root.
    explainer, cut = xlogic.Explainer(champion, data), tree.threshold[0]
    assert explainer.compare(challenger, f"c < {cut - 1e-3}").holds
    verdict = explainer.compare(challenger, max_rules=0)
    assert verdict.predictions == (0, 1) and verdict.counterexample.c[0] > cut and not verdict.rules


def test_another_order_of_adding_differs_at_most_by_rounding():
    data, target = large()
    forest = RandomForestClassifier(40, max_depth=6, random_state=0).fit(data, target)
    shuffled = deepcopy(forest)
    shuffled.estimators_.reverse()
    explainer = xlogic.Explainer(forest, data)
    loose, strict = explainer.compare(shuffled, ignore_ties=True), explainer.compare(shuffled, time_limit=1)
    assert loose.holds and "except where both are within rounding" in str(loose)
    assert strict.holds is not True and strict.only_ties and (strict.holds is False or "ignore_ties" in str(strict))
    assert (
        explainer.compare(xlogic.Explainer(forest, data, threshold=0.52), ignore_ties=True, max_rules=0).holds is False
    )


def test_a_threshold_is_the_other_models_too_unless_it_has_its_own():
    (data, _), model = sample(), fitted("xgboost")
    explainer, chances = xlogic.Explainer(model, data, SCHEMA, threshold=0.3), model.predict_proba(data)[:, 1]
    assert explainer.compare(deepcopy(model)).holds
    verdict = explainer.compare(model, threshold=0.6, max_rules=50)
    assert list(verdict.affected) == np.flatnonzero((chances >= 0.3) & (chances < 0.6)).tolist()
    assert verdict.rules[-1].cumulative >= 0.95 and {rule.prediction for rule in verdict.rules} == {(1, 0)}
    assert str(pickle.loads(pickle.dumps(verdict))) == str(verdict) and "threshold 0.6" in str(verdict)
    assert json.loads(json.dumps(verdict.to_dict()))["rules"][0]["prediction"] == [1, 0]


def test_a_surrogate_against_a_model_that_can_be_encoded():
    data, target = sample()
    data, points = (
        data[NUMBERS],
        World(
            DecisionTreeClassifier().fit(data[NUMBERS], target), data[NUMBERS], {n: VALUES[n] for n in NUMBERS}
        ).points,
    )
    model = MODELS["xgboost"]().fit(data, target)
    surrogate = xlogic.Surrogate(model, data, SCHEMA, kind=DecisionTreeClassifier(max_depth=2))

    class Fitted:
        feature_names_in_, predict = NUMBERS, staticmethod(surrogate.predict)

    require_right(surrogate.compare(model), Fitted, model, points, data)
    require_right(xlogic.Explainer(model, data, SCHEMA).compare(surrogate), model, Fitted, points, data)
    of_opaque = xlogic.Surrogate(SVC().fit(data, target), data, SCHEMA, kind="tree").compare(model)
    assert not of_opaque.proved and "for the surrogate" in str(of_opaque)


def test_classes_in_other_words_and_another_order():
    data, target = sample()
    data = data[NUMBERS]
    one, other = (MODELS["tree"]().fit(data, labels) for labels in (target, target.map({0: "stay", 1: "leave"})))
    explainer = xlogic.Explainer(one, data, SCHEMA)
    with pytest.raises(
        xlogic.ModelError, match="different classes: this one has 0, 1, and the other has 'leave', 'stay'"
    ):
        explainer.compare(other)
    verdict = explainer.compare(other, classes={"stay": 0, "leave": 1})
    assert list(verdict.affected) == np.flatnonzero(one.predict(data) != (other.predict(data) == "leave")).tolist()
    assert len(explainer.compare(other, classes={"stay": 1, "leave": 0}).affected) == len(data) - len(verdict.affected)
    with pytest.raises(xlogic.ModelError, match="only models with the same classes"):
        explainer.compare(MODELS["tree"]().fit(data, sample(3)[1]))


def test_columns_that_clash_or_are_absent():
    (data, target), one = sample(), fitted("tree")
    coded = data.assign(kind=data.kind.map({"x": 0, "y": 1, "z": 2}))
    explainer = xlogic.Explainer(one, data)
    for other in MODELS["tree"]().fit(coded, target), deepcopy(one).fit(coded, target):
        with pytest.raises(xlogic.DataError, match="'kind' in different types"):
            explainer.compare(other)
    wider = data[NUMBERS].assign(e=data.a * 2)
    other = MODELS["tree"]().fit(wider, target)
    with pytest.raises(xlogic.DataError, match=r"the other model.*'e'"):
        explainer.compare(other)
    assert "e" in explainer.compare(xlogic.Explainer(other, wider)).counterexample


def test_what_only_one_model_accepts_is_named():
    data, target = sample()
    full = data[NUMBERS].astype(float)
    gapped = full.assign(a=full.a.mask(full.index < 5))
    one = make_pipeline(SimpleImputer(), LogisticRegression()).fit(gapped, target)
    verdict = xlogic.Explainer(one, gapped).compare(LogisticRegression().fit(full, target), max_rules=0)
    assert verdict.rejected == ("the other model rejects a = missing",) and verdict.compared == len(data) - 5


def test_no_time_and_no_rows_are_undecided():
    (data, _), one, other = sample(), fitted("xgboost"), fitted("forest")
    explainer = xlogic.Explainer(one, data[predicted(one, data) == predicted(other, data)], SCHEMA)
    late, empty = explainer.compare(other, time_limit=0), explainer.compare(other, "a > 9")
    assert late.holds is None and "time ran out" in late.why and empty.holds is None and empty.vacuous


def test_a_pandas_category_beside_an_encoder():
    (data, target), one = sample(), fitted("forest")
    typed = data.astype({"kind": pd.CategoricalDtype(["z", "y", "x"])})
    other = XGBClassifier(n_estimators=6, max_depth=3, enable_categorical=True, n_jobs=1).fit(typed, target)
    points = pd.MultiIndex.from_product(VALUES.values(), names=list(VALUES)).to_frame(index=False).astype(typed.dtypes)
    require_right(xlogic.Explainer(one, data, SCHEMA).compare(other, max_rules=2), one, other, points, typed)


def test_models_over_different_formulas():
    (data, target), formulas = sample(), {"share": "a / (c + 1)", "area": "a * b"}
    points = pd.MultiIndex.from_product(VALUES.values(), names=list(VALUES)).to_frame(index=False)
    data, points = (rows.assign(share=rows.a / (rows.c + 1), area=rows.a * rows.b) for rows in (data, points))
    one, other = (MODELS["tree"]().fit(data[names], target) for names in (["share", "d"], ["c", "area"]))
    attributes = SCHEMA["entities"]["E"]["attributes"] | {name: {"formula": text} for name, text in formulas.items()}
    explainer = xlogic.Explainer(one, data, {"entities": {"E": {"attributes": attributes}}})
    require_right(explainer.compare(other, max_rules=2), one, other, points, data)
    for where in "a == 0 and c == 2", "a == 3 and b == 2 and c == 0 and d == 1", "a == 1 and b == 0 and c == 4":
        require_right(explainer.compare(other, where, max_rules=1), one, other, points.query(where), data.query(where))


def test_a_plausible_region_leaves_the_other_models_columns_free():
    (data, _), one, other = sample(), fitted("xgboost", "d", "abc"), fitted("forest")
    explainer = xlogic.Explainer(one, data := pd.concat([data] * 2, ignore_index=True), SCHEMA, plausible=0.9)
    verdict, is_plausible = explainer.compare(other, max_rules=1), explainer.is_plausible(data)
    differs = (predicted(one, data) != predicted(other, data)) & is_plausible
    assert list(verdict.affected) == np.flatnonzero(differs).tolist() and verdict.compared == is_plausible.sum()

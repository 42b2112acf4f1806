"""The default domain, and what a schema adds to it."""

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from small_models import world

import xlogic
from examples import SUNNY, tabulated, tennis

ENGINES = ["search", "sat", "smt"]


def explainer_with(model, data, engine="auto", **schema):
    return xlogic.Explainer(model, data, xlogic.Schema.from_dict(schema), engine)


@pytest.fixture(scope="module")
def charges():
    data = pd.DataFrame({"monthly": [20.0, 40.0, 65.8, 65.9, 90.0], "total": [20.0, 400.0, 70.0, 66.0, 95.0]})
    return DecisionTreeClassifier(max_depth=1).fit(data, [0, 0, 0, 1, 1]), data


def test_a_small_sample_does_not_weaken_a_proof(charges):
    model, data = charges
    assert xlogic.Explainer(model, data[:2]).abductive(data.iloc[0]).features == ("monthly",)


def test_a_counterfactual_holds_values_that_a_person_would_write(charges):
    found = xlogic.Explainer(*charges).counterfactual(charges[1].iloc[0])
    assert found.changes == {"monthly": (20.0, 65.9)}
    assert found.cost == pytest.approx(45.85 / 70, abs=1e-6) and found.row_cost == pytest.approx(45.9 / 70)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_comparison_drags_another_column_along(charges, engine):
    explainer = explainer_with(*charges, engine, constraints=["total >= monthly"])
    row = charges[1].iloc[0]
    found = explainer.counterfactual(row)
    assert found.proved and found.cost == pytest.approx(45.85 / 70 + 45.85 / 380, abs=1e-6)
    assert found.row.loc[0, "total"] >= found.row.loc[0, "monthly"] and charges[0].predict(found.row)[0] == 1
    assert sorted(one.features for one in explainer.all_abductive(row)) == [("monthly",), ("total",)]


@pytest.mark.parametrize("engine", ENGINES)
def test_three_columns_in_an_equation_of_decimals(engine):
    data = pd.DataFrame({"net": [0.1, 0.1, 0.9, 0.9], "tax": [0.2, 0.1, 0.1, 0.2], "gross": [0.3, 0.2, 1.0, 1.1]})
    model = DecisionTreeClassifier().fit(data.assign(net=0, tax=0), [0, 0, 1, 1])
    explainer = explainer_with(model, data, engine, constraints=["net + tax == gross"])
    found = explainer.counterfactual(data.iloc[0])
    assert found.proved and set(found.changes) == {"net", "gross"} and model.predict(found.row)[0] == 1
    assert found.row.eval("net + tax - gross").abs().max() < 1e-12
    assert explainer.responsibility(data.iloc[0]).tied["gross"] == (("net", "tax", "gross"), 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_tied_features_report_their_joint_score(engine):
    model, data = tabulated(
        {"net": ["no", "yes"], "guard": ["n/a", "on"], "age": ["young", "old"]},
        lambda n, g, a: n == "yes" and a == "old",
    )
    explainer = explainer_with(model, data, engine, constraints=[{"iff": 'net == "no"', "then": 'guard == "n/a"'}])
    result = explainer.responsibility({"net": "no", "guard": "n/a", "age": "young"})
    assert result.proved and result.scores.to_dict() == {"net": 0, "guard": 0, "age": 1 / 3}
    assert result.tied["net"] == (("net", "guard"), 1 / 2) and "cannot change alone" in str(result)


def test_immutable_and_one_way_attributes_bind_counterfactuals_only(charges):
    row = charges[1].iloc[0]
    for attribute in {"immutable": True}, {"direction": "down"}:
        explainer = explainer_with(*charges, attributes={"monthly": attribute})
        found = explainer.counterfactual(row)
        assert found.row is None and found.proved and found.to_dict()["cost"] is None
        assert explainer.contrastive(row).features == ("monthly",)
    assert explainer_with(*charges, attributes={"monthly": {"step": 12.5}}).counterfactual(row).changes == {
        "monthly": (20, 70)
    }


def test_levels_rise_in_the_order_that_the_schema_lists_them():
    attributes = {"Humidity": {"levels": ["high", "normal"], "direction": "up"}}
    assert set(explainer_with(*tennis(), attributes=attributes).counterfactual(SUNNY).changes) == {"Outlook", "Wind"}


def test_declared_bounds_levels_and_missing(charges):
    assert explainer_with(*charges, attributes={"monthly": {"max": 60}}).abductive(charges[1].iloc[0]).features == ()
    dry = explainer_with(*tennis(), attributes={"Outlook": {"levels": ["sunny", "overcast"]}})
    assert dry.abductive(SUNNY).features == ("Humidity",)
    data = pd.DataFrame({"x": [1.0, 2.0, np.nan, np.nan]})
    model = DecisionTreeClassifier().fit(data, [0, 0, 1, 1])
    assert xlogic.Explainer(model, data).contrastive({"x": 1}).witness["x"].isna().all()
    assert xlogic.Explainer(model, data).counterfactual({"x": 1}).row is None
    assert xlogic.Explainer(model, data).counterfactual({"x": None}).cost == 1
    assert explainer_with(model, data, attributes={"x": {"missing": False}}).abductive({"x": 1}).features == ()


def test_a_level_that_nobody_knew_belongs_to_its_own_row():
    data = pd.DataFrame({"plan": ["a", "b"] * 2})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), RandomForestClassifier(5, random_state=0)).fit(
        data, [0, 1] * 2
    )
    result = xlogic.Explainer(model, data).explain({"plan": "c"})
    assert result.proved and result.prediction == model.predict(pd.DataFrame({"plan": ["c"]}))[0]
    assert result.domain["plan"].levels == ("a", "b", "c")


def test_a_contradiction_names_just_the_constraints_at_fault():
    rules = [
        'Wind == "weak"',
        'Outlook != "rain"',
        {"if": 'Wind == "weak"', "then": 'Outlook == "rain"'},
        'Humidity == "normal"',
    ]
    with pytest.raises(xlogic.SchemaError, match=r"no row.*Wind.*Outlook") as error:
        explainer_with(*tennis(), constraints=rules)
    assert "Humidity" not in str(error.value)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"constraints": ["total >= 2 * monthly"]}, "breaks.*total >= 2"),
        ({"attributes": {"monthly": {"min": 30}}}, "monthly = 20.*minimum of 30"),
    ],
)
def test_a_row_that_breaks_the_schema_is_refused(charges, schema, message):
    with pytest.raises(xlogic.DataError, match=message):
        explainer_with(*charges, **schema).explain(charges[1].iloc[0])


def test_a_misspelt_level_in_a_constraint_is_refused():
    with pytest.raises(xlogic.SchemaError, match=r"no level 'Rain'.*did you mean 'rain'"):
        explainer_with(*tennis(), constraints=['Outlook != "Rain"'])


LEVELS = {
    "attribute": {"Style": ["colour", "flag"], "count": ["count", "size"], "age": ["age", "size"]},
    "entity": {"Look": ["colour", "flag"], "Stock": ["count", "size"], "Body": ["age", "size"]},
    "topic": {"Seen": ["colour", "count", "size"], "flag": ["flag"], "age": ["age", "size"]},
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("kind", "seed"), [("forest", 1), ("xgboost", 2), ("tree", 4)])
def test_levels_with_composite_and_derived_features(kind, seed, level, engine):
    given: World = world(kind, seed)
    entities = {
        "Look": {"attributes": {"Style": {"parts": ["colour", "flag"]}}},
        "Stock": {"attributes": {"count": {"min": 0, "max": 3}}},
        "Body": {"attributes": {"age": {"min": 0, "max": 2}}},
    }
    derived, topics = {"size": {"derived_from": ["count", "age"]}}, {"topic": {"Seen": ["colour", "count"]}}
    explainer = explainer_with(
        given.model, given.data, engine, entities=entities, attributes=derived, hierarchies=topics
    )
    row = given.data.iloc[seed]
    truth = given.about(row, LEVELS[level])
    assert {frozenset(one.features) for one in explainer.all_abductive(row, level=level)} == truth.reasons
    assert {frozenset(one.features) for one in explainer.all_contrastive(row, level=level)} == truth.contrasts
    assert {"size", "count", "age"}.isdisjoint(explainer.counterfactual(row, cost="l0", level=level).changes)
    for kind, score in ("contingency", truth.responsibility), ("expected", truth.expected_responsibility):
        scores = explainer.responsibility(row, kind, level=level).scores
        assert scores.to_dict() == pytest.approx({group: score(group) for group in truth.groups})


def test_a_reason_speaks_of_whole_groups_of_values():
    districts = {"Paris": ["Marais", "Bercy"], "Lyon": ["Vaise", "Perrache"]}
    model, data = tabulated({"district": [*districts["Paris"], *districts["Lyon"]]}, lambda d: d != "Vaise")
    explainer = explainer_with(model, data, attributes={"district": {"value_groups": {"city": districts}}})
    (condition,) = explainer.abductive({"district": "Bercy"}, inflate=True).conditions
    assert str(condition) == "district is anywhere in the city Paris or Perrache"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_reason_at_a_level_of_values(engine):
    cities = {"Paris": ["Marais", "Bercy"], "Lyon": ["Vaise", "Perrache"]}
    values = {"district": [*cities["Paris"], *cities["Lyon"]], "age": ["young", "old"]}
    model, data = tabulated(values, lambda d, age: d in ("Marais", "Perrache") or (d == "Bercy" and age == "old"))
    explainer = explainer_with(model, data, engine, attributes={"district": {"value_groups": {"city": cities}}})
    assert explainer.abductive(["Marais", "old"]).features == ("district",)
    coarse = explainer.abductive(["Marais", "old"], level="city")
    assert coarse.proved and list(map(str, coarse.conditions)) == [
        "district is anywhere in the city Paris",
        "age = old",
    ]
    too_loose = explainer.abductive(["Perrache", "old"], level="city")
    assert too_loose.proved and too_loose.features is None
    with pytest.raises(xlogic.QueryError, match="level of value_groups"):
        explainer.responsibility(["Marais", "old"], level="city")


def test_a_row_with_no_dummy_on_is_never_guessed_to_be_missing():
    data = pd.get_dummies(pd.DataFrame({"p": list("ABC")}), drop_first=True)
    model, dummies = DecisionTreeClassifier().fit(data, [1, 0, 0]), {"dummies": ["p_B", "p_C"]}
    with pytest.raises(xlogic.SchemaError, match="no dummy of 'p' on"):
        explainer_with(model, data, attributes={"p": dummies})
    explainer = explainer_with(model, data, attributes={"p": dummies | {"levels": ["A", "B", "C"]}})
    assert explainer.counterfactual(data.iloc[1]).changes == {"p": ("B", "A")}


def test_whole_numbers_are_compared_without_tolerance():
    start = 1_700_000_000_000_000
    data = pd.DataFrame({"a": [start, start + 1], "b": [start + 1, start + 2], "c": [0, 1]})
    model = DecisionTreeClassifier().fit(data.assign(a=0, b=0), [0, 1])
    explainer = explainer_with(model, data, constraints=["a + 3 * c < b"])
    found = explainer.counterfactual(data.iloc[0])
    assert found.proved and found.row.eval("a + 3 * c < b").all() and found.cost == pytest.approx(4)


def test_float32_decimals_obey_equations_and_declared_levels():
    data = pd.DataFrame({"a": [7.9, 0.1], "b": [2.0, 0.2], "t": [9.9, 0.3]}, dtype="float32")
    model = DecisionTreeClassifier(random_state=0).fit(data, [0, 1])
    for schema in {"constraints": ["t == a + b"]}, {"attributes": {"a": {"levels": [7.9, 0.1]}}}:
        assert all(explainer_with(model, data, **schema).abductive(row).proved for _, row in data.iterrows())


def test_a_region_stays_within_the_limits(charges):
    found = xlogic.Explainer(*charges).counterfactual(charges[1].iloc[0], limits={"monthly": {"max": 80}}, region=True)
    assert [(round(condition.low, 2), condition.high) for condition in found.region] == [(65.85, 80)]

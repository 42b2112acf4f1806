from pathlib import Path

import pytest

from xlogic.conditions import Member, text
from xlogic.errors import QueryError, SchemaError
from xlogic.schema import Attribute, Schema

TELCO = Schema.load(Path(__file__).with_name("telco_schema.yaml"))
COLUMNS = ["Gender", "Partner", "Dependents", "customer_tenure", "total_charges", "PaymentMethod"]
MAPPING = TELCO.mapping([*COLUMNS, "spend_rate", "Customer"])


def test_entity_groups_overlap_on_derived_features():
    assert MAPPING.groups("entity") == {
        "Customer": ("Gender", "Partner", "Dependents", "customer_tenure", "spend_rate"),
        "Contract": ("total_charges", "spend_rate"),
        "isBilled": ("PaymentMethod",),
        "Customer (feature)": ("Customer",),
    }
    assert MAPPING.entities_of(["spend_rate", "Customer"]) == ("Customer", "Contract")
    assert MAPPING.unmapped == ("Customer",)
    assert MAPPING.attribute("Customer") == Attribute("Customer")


def test_composites_and_hierarchies():
    assert MAPPING.groups("attribute")["Household"] == ("Partner", "Dependents")
    topics = MAPPING.groups("topic")
    assert topics["Money"] == ("total_charges", "spend_rate")
    assert topics["customer_tenure"] == ("customer_tenure", "spend_rate")
    assert "Products" not in topics
    with pytest.raises(QueryError, match="did you mean 'topic'"):
        MAPPING.groups("topics")


def test_constraints_are_renamed_or_ignored():
    mapping = TELCO.mapping(["monthly_charges", "total_charges", "PhoneService", "InternetService"])
    assert [text(constraint.condition) for constraint in mapping.constraints] == [
        "total_charges - monthly_charges >= 0",
        'PhoneService == "Yes" or InternetService != "No"',
    ]
    assert ["if and only if" in constraint.label for constraint in mapping.ignored_constraints] == [True]


def test_disjoint_subtypes_bind_only_members_of_their_supertype():
    entities = {
        "Person": {},
        "Adult": {"is_a": "Person", "when": "age >= 18", "disjoint": True},
        "Worker": {"is_a": "Adult", "when": "works"},
        "Retired": {"is_a": "Adult", "when": "retired"},
    }
    (rule,) = Schema.from_dict({"entities": entities}).mapping(["age", "works", "retired"]).constraints
    assert text(rule.condition) == "not (age >= 18) or not (works == True and retired == True)"


def test_protection_follows_derivation():
    attributes = {"age": {"protected": True}, "band": {"derived_from": "age"}, "old": {"derived_from": "band"}}
    mapping = Schema.from_dict({"attributes": attributes}).mapping(["old", "x"])
    assert mapping.protected == ("old",)
    assert [source.name for source in mapping.sources("old")] == ["age"]
    assert mapping.unused == ()


def test_dummies_are_one_feature():
    plan = {"levels": ["A", "B", "C"], "dummies": ["plan_B", "plan_C"]}
    schema = Schema.from_dict({"attributes": {"plan": plan}, "constraints": ['plan == "A"']})
    mapping = schema.mapping(["x", "plan_C", "y", "plan_B"])
    assert mapping.features == ("x", "plan", "y")
    assert mapping.attribute("plan").dummies == {"A": None, "B": "plan_B", "C": "plan_C"}
    assert mapping.constraints[0].condition == Member("plan", ("A",))
    assert schema.mapping(["plan"]).attribute("plan").dummies is None
    with pytest.raises(SchemaError, match="no column 'plan_C'"):
        schema.mapping(["plan_B"])


def test_value_groups_nest():
    groups = {"city": {"Paris": ["a", "b"], "Lyon": ["c"]}, "country": {"France": ["Paris", "Lyon"]}}
    mapping = Schema.from_dict({"attributes": {"district": {"value_groups": groups}}}).mapping(["district"])
    assert mapping.value_groups("district")["country"] == {"France": ("a", "b", "c")}


@pytest.mark.parametrize("columns", [["name"], ["a_name", "A-Name"]])
def test_ambiguity_is_never_guessed(columns):
    schema = Schema.from_dict({"entities": {"A": {"attributes": ["name"]}, "B": {"attributes": ["name"]}}})
    assert schema.mapping(["B.name", "a_name"]).groups("entity") == {"A": ("a_name",), "B": ("B.name",)}
    with pytest.raises(SchemaError, match="ambiguous"):
        schema.mapping(columns)

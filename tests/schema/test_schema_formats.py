import re
from pathlib import Path

import pytest

from xlogic.errors import SchemaError
from xlogic.schema import Schema


@pytest.fixture
def load(tmp_path):
    def load(content, suffix=".yaml"):
        (path := tmp_path / f"s{suffix}").write_text(content, encoding="utf-8")
        return Schema.load(path)

    return load


@pytest.mark.parametrize(
    ("name", "entities", "relationships"),
    [
        ("mermaid/order.mmd", 4, 3),
        ("mermaid/car-insurance.mmd", 4, 3),
        ("mermaid/blog.mmd", 10, 10),
        ("sql/chinook-postgresql.sql", 11, 11),
        ("sql/sakila-mysql.sql", 16, 22),
        ("owl/university.ttl", 16, 7),
        ("owl/cube.ttl", 15, 17),
    ],
)
def test_real_files_load_and_convert(shared_data, load, name, entities, relationships):
    schema = Schema.load(shared_data / "formats" / name)
    assert (len(schema.entities), len(schema.relationships)) == (entities, relationships)
    assert load(schema.to_yaml()) == schema


def test_the_documented_schema_round_trips(load):
    page = (Path(__file__).parents[2] / "docs" / "schema.md").read_text(encoding="utf-8")
    schema = load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    assert schema.entities
    assert load(schema.to_yaml()) == schema


def test_yaml_keeps_text_as_text(load):
    schema = load("attributes:\n  On: {levels: [Yes, No, 007, 1:1, 2020-01-01, '1e3', 2, true], min: 0}")
    assert schema.find("On").levels == ("Yes", "No", "007", "1:1", "2020-01-01", "1e3", 2, True)
    assert load(schema.to_yaml()) == schema


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".yaml", "entities:\n  A:\n    atributes: []", r"s.yaml, line 3 .*did you mean 'attributes'"),
        (".yaml", "entities:\n  A: {}\n  A: {}", "line 3.*already on line 2"),
        (".yaml", "entities:\n  Service: {}\n  B: {is_a: Servic}", "line 3.*did you mean 'Service'"),
        (".yaml", "entities: {A: {is_a: B}, B: {is_a: A}}", "kind of itself"),
        (".yaml", "attributes: {a: {derived_from: b}, b: {derived_from: a}}", "derived from itself"),
        (".yaml", "constraints:\n- age > 1\n- agee > 1", "line 3.*did you mean 'age'"),
        (".yaml", "attributes: {age: {levels: [Old]}}\nconstraints: [age == 'old']", "did you mean 'Old'"),
        (".yaml", "version: 2\nnovelty: 1", "upgrade"),
        (".yaml", BOMB, "aliases"),
        (".yaml", "[" * 600, "nested"),
        (".sql", "\nCREATE TABLE t (a INT,, (", "line 2"),
        (".mmd", "erDiagram\nA -> B", "line 2"),
        (".ttl", "not turtle", "cannot be read"),
        (".jsonld", '{"@context": "other.jsonld"}', "not followed"),
        (".txt", "", "must end in"),
    ],
    ids=range(15),
)
def test_errors_give_place_and_remedy(load, suffix, content, message):
    with pytest.raises(SchemaError, match=message):
        load(content, suffix).mapping(["age"])


def test_sql_types_keys_and_cardinalities(load):
    schema = load(
        """CREATE TABLE `a` (id INT UNSIGNED PRIMARY KEY, size ENUM('S','L'), fee DECIMAL(4,2) NOT NULL);
        CREATE TABLE b (a_id INT UNIQUE REFERENCES A (id), other INT NOT NULL);
        ALTER TABLE b ADD FOREIGN KEY (OTHER) REFERENCES a (id);""",
        ".sql",
    )
    assert schema.to_dict()["entities"]["a"] == {
        "key": ["id"],
        "attributes": {
            "id": {"type": "integer", "min": 0, "missing": False},
            "size": {"type": "category", "levels": ["S", "L"]},
            "fee": {"type": "number", "missing": False},
        },
    }
    assert [link.cardinality for link in schema.relationships.values()] == [("0..1", "0..1"), ("1", "N")]


def test_xml_entities_are_not_followed(load, tmp_path):
    (outside := tmp_path / "outside.xml").write_text('<owl:Class rdf:about="urn:x#Outside"/>')
    schema = load(
        f"""<!DOCTYPE r [<!ENTITY more SYSTEM "{outside.as_uri()}">]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
        xmlns:owl="http://www.w3.org/2002/07/owl#"><owl:Class rdf:about="urn:x#A"/>&more;</rdf:RDF>""",
        ".owl",
    )
    assert list(schema.entities) == ["A"]


@pytest.mark.parametrize(
    "ddl",
    [
        "CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT, x);",
        "CREATE TABLE [dbo].[a] ([id] INT, [x] BIT, CONSTRAINT [k] PRIMARY KEY CLUSTERED ([id]))\nGO",
        "CREATE TABLE s.a (id serial, x text[]); ALTER TABLE ONLY s.a ADD CONSTRAINT k PRIMARY KEY (id);",
    ],
)
def test_sql_dialects(load, ddl):
    table = load(ddl, ".sql").entities["a"]
    assert (table.key, [column.name for column in table.attributes]) == (("id",), ["id", "x"])


def test_json_may_hold_tabs(load):
    assert list(load('{\n\t"entities": {"A": {}}\n}', ".json").entities) == ["A"]


def test_mermaid_in_all_its_syntax(load):
    schema = load(
        """erDiagram %% A remark.
        accTitle: Homes
        accDescr {
            Who lives where, and
            A ||--o{ B : not a link
        }
        subgraph places ["Where people live"]
            direction LR
            Home["A home"]:::warm { int id pk "its number" decimal(9,2) `area in m²` int? pk_old Fk, uK }
        end
        Person {
            `big int` `first name` PK,fk
            List~int, int~ scores "a remark
            on two lines }"
            int[] ages
        }
        Person ZERO OR MORE optionally to Only One Home : "lives in"
        Person }o..|| places : knows
        classDef warm fill:#f96
        """,
        ".mmd",
    )
    assert {name: one.key for name, one in schema.entities.items()} == {"Home": ("id",), "Person": ("first name",)}
    assert {one.name: one.type for one in schema.attributes} == {
        "id": "integer",
        "area in m²": "number",
        "pk_old": "integer",
        **dict.fromkeys(["first name", "scores", "ages"]),
    }
    assert {name: (*one.between, *one.cardinality) for name, one in schema.relationships.items()} == {
        "lives in": ("Person", "Home", "0..N", "1"),
        "knows": ("Person", None, "0..N", "1"),
    }


SUBCLASSES = ":A rdfs:subClassOf :T. :B rdfs:subClassOf :T. :C rdfs:subClassOf :T."


@pytest.mark.parametrize(
    ("axioms", "disjoint", "total"),
    [
        (SUBCLASSES + " [] a owl:AllDisjointClasses; owl:members (:A :B :C :Other).", True, False),
        (SUBCLASSES + " [] a owl:AllDisjointClasses; owl:members (:A :B). :C owl:disjointWith :A, :B.", True, False),
        (SUBCLASSES + " [] a owl:AllDisjointClasses; owl:members (:A :B). :C owl:disjointWith :A.", False, False),
        (SUBCLASSES + " [] a owl:AllDifferent; owl:members (:A :B :C).", False, False),
        (":T owl:disjointUnionOf (:A :B :C).", True, True),
    ],
)
def test_each_way_that_owl_says_disjoint(load, axioms, disjoint, total):
    prefixes = "@prefix : <urn:x#>. @prefix owl: <http://www.w3.org/2002/07/owl#>."
    schema = load(f"{prefixes} @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#>. {axioms}", ".ttl")
    assert (schema.entities["T"].disjoint, schema.entities["T"].total) == (disjoint, total)
    assert [kind.name for kind in schema.subtypes("T")] == ["A", "B", "C"]

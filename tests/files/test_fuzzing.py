"""Each parser, given a sound text with seeded damage, reads it or refuses it with an XlogicError."""

import json
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic import formulas
from xlogic.conditions import parse_condition, text
from xlogic.files.claims import read_claims
from xlogic.files.models import load_model
from xlogic.importers.source import Source
from xlogic.proofs import checker

STORED = Path(__file__).parents[1] / "stored"
ROUNDS = 150
AWKWARD = [*"()[]{}<>'\"`:;,.-*&!|#%\\ \n\t\0é", "-1", "1e999", "9" * 30, "null", "true", "[]", "{}", '""', "nan"]
CONDITION = "not (`a b` in ('x', 2, None) or 1 <= -2.5 * c + d / 4 < 7e2) and E.f is not None and g != \"y\""
SCHEMAS = {
    "yaml": """
version: 1
target: y
entities:
  A: {key: k, disjoint: true, total: true, attributes: {k: {}, n: &n {type: integer, min: 0, step: 2}, p: {parts: [q]}}}
  B: {is_a: A, when: n > 1, attributes: {c: {levels: [u, v], value_groups: {g: {w: [u, v]}}}, m: *n}}
relationships: {r: {between: [A, B], cardinality: "1:N", attributes: {d: {dummies: {s: null, t: d_t}}}}}
attributes: {e: {derived_from: [n, m], protected: true}}
hierarchies: {h: {H: [A, c]}}
constraints: [n >= m, {if: c == "u", then: n < 3, else: n > 0}]
""",
    "mmd": 'erDiagram\n  A ||--o{ B : "has"\n  A {\n    int k PK\n    string(9) n "note"\n  }\n  B {\n float m\n }\n',
    "sql": "CREATE TABLE a (k INT PRIMARY KEY, n ENUM('u', 'v') NOT NULL);\n"
    "CREATE TABLE b (m DECIMAL(5, 2), k INT REFERENCES a (k), j INT, PRIMARY KEY (k, j));\n"
    "ALTER TABLE b ADD FOREIGN KEY (j) REFERENCES a (k);",
    "ttl": "@prefix : <urn:x#> . @prefix o: <http://www.w3.org/2002/07/owl#> .\n"
    "@prefix s: <http://www.w3.org/2000/01/rdf-schema#> .\n"
    ":A a o:Class . :B a o:Class ; s:subClassOf :A ; o:disjointWith :C . :C s:subClassOf :A .\n"
    ":n a o:DatatypeProperty ; s:domain :A . :r a o:ObjectProperty ; s:domain :A ; s:range :B .",
}
CLAIMS = {
    "yaml": "- {row: [0, 1], features: [a, b]}\n- {claim: nearest, row: 2, changes: {a: x}, tolerance: 1/3}\n",
    "csv": 'claim,row,features,changes,score,feature\nminimal,0; 1,"[""a""]",,,\ncounterfactual,2,,a=x; b=6,,\n'
    "responsibility,1,,,0.5,a\n",
}
FORMULA = 'min(a / (`b c` + 1), -2.5e1) ** 2 if not d and e in ("x", 1) or f is None else log1p(abs(a)) * None'
MLMODEL = """
flavors:
  python_function: {loader_module: mlflow.sklearn}
  sklearn: {pickled_model: model.skops}
signature:
  inputs: '[{"type": "double", "name": "a"}]'
"""
PAYMENTS = (
    "payment_id,account_id,day,amount\n11,1,2024-01-31,2.5\n12,1,2024-03-01,5\n13,2,2024-01-02,4\n14,9,2024-01-02,1\n"
)
LEDGER = {
    "entities": {
        "Account": {
            "attributes": {
                "late": {"aggregate": "count(Payment)", "where": 'day >= "2024-02-01"'},
                "total": {"aggregate": "sum(Payment.amount)"},
            }
        },
        "Payment": {"key": "payment_id", "attributes": ["payment_id", "day", "amount"]},
    },
    "relationships": {"has": {"between": ["Account", "Payment"], "cardinality": "1:N", "join": "account_id"}},
}


def damaged(sound):
    """Words and signs are dropped, swapped for others of the text, or for awkward ones."""
    chance, pieces = random.Random(0), re.findall(r"\w+|\W", sound)
    for _ in range(ROUNDS):
        changed = pieces.copy()
        for _ in range(chance.choice([1, 1, 2])):
            start = chance.randrange(len(changed))
            new = chance.sample(chance.choice([pieces, AWKWARD]), chance.choice([0, 1, 1, 1]))
            changed[start : start + chance.choice([0, 1, 1, 1, 5])] = new
        yield "".join(changed)


def fuzz(read, texts, refusals=xlogic.XlogicError):
    outcomes = set()
    for one in texts:
        try:
            read(one)
            outcomes.add("read")
        except refusals:
            outcomes.add("refused")
        except Exception as error:
            error.add_note(repr(one))
            raise
    assert outcomes == {"read", "refused"}


def from_file(read, path):
    def written(content):
        path.write_bytes(content.encode("latin-1" if path.suffix == ".ubj" else "utf-8"))
        return read(path)

    return written


def test_conditions():
    def read(source):
        written = text(parse_condition(source))
        try:
            assert text(parse_condition(written)) == written
        except xlogic.XlogicError as error:
            raise AssertionError(written) from error

    fuzz(read, damaged(CONDITION))


@pytest.mark.parametrize("suffix", SCHEMAS)
def test_schemas(tmp_path, suffix):
    read = from_file(lambda path: xlogic.Schema.load(path).mapping(["n", "m", "c"]), tmp_path / f"schema.{suffix}")
    read(SCHEMAS[suffix])
    fuzz(read, damaged(SCHEMAS[suffix]))


@pytest.mark.parametrize("suffix", CLAIMS)
def test_claims(tmp_path, suffix):
    fuzz(from_file(read_claims, tmp_path / f"claims.{suffix}"), damaged(CLAIMS[suffix]))


@pytest.mark.parametrize("form", ["json", "ubj", "txt"])
def test_boosters(tmp_path, form):
    rows, classes = np.eye(40, 3), np.arange(40) < 3
    if form == "txt":
        model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=2, min_child_samples=1, verbose=-1)
        sound = model.fit(rows, classes).booster_.model_to_string()
    else:
        model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, min_child_weight=0)
        sound = model.fit(rows, classes).get_booster().save_raw(form).decode("latin-1")
    fuzz(from_file(lambda path: Source(load_model(path)), tmp_path / f"model.{form}"), damaged(sound))


def test_formulas():
    def read(source):
        written = formulas.text(formulas.parse_formula(source))
        assert formulas.text(formulas.parse_formula(written)) == written

    fuzz(read, damaged(FORMULA))


def test_schemas_of_formulas_aggregates_and_letters(tmp_path):
    clients = pd.DataFrame(
        {"client_id": [1, 2], "income": [2, 8], "spent": [4, 0], "burden": [2.0, 0.0], "sex": ["f", "m"]}
    )
    payments = pd.DataFrame({"payment_id": [1, 2], "client_id": 1, "kind": ["out", "in"], "amount": [4, 5]})
    model = DecisionTreeClassifier().fit(clients[["burden", "spent"]], ["refused", "granted"])
    read = from_file(
        lambda path: xlogic.Explainer(model, clients, path, tables={"Payment": payments}), tmp_path / "schema.yaml"
    )
    read(sound := (STORED / "schema-1-of-0.2.yaml").read_text(encoding="utf-8"))
    fuzz(read, damaged(sound))


def test_plausible_regions(tmp_path):
    rows = pd.DataFrame({"income": [5, 6], "debt": 3, "years": 3})
    model, sound = DecisionTreeClassifier().fit(rows, [0, 1]), json.loads((STORED / "region-1.json").read_bytes())
    read = from_file(
        lambda path: xlogic.Explainer(model, rows, plausible=path).is_plausible(rows), tmp_path / "region.json"
    )
    fuzz(read, damaged(json.dumps(sound | {"trees": sound["trees"][:1]}, separators=",:")))


def test_mlflow_descriptions(tmp_path):
    skops.io.dump(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), tmp_path / "model.skops")
    read = from_file(lambda path: load_model(path.parent), tmp_path / "MLmodel")
    assert read(MLMODEL).predict([[1]]) == 1
    fuzz(read, damaged(MLMODEL))


def with_payments(table):
    accounts = pd.DataFrame({"account_id": [1, 2, 3], "late": [1, 0, 0], "total": [7.5, 4.0, 0.0]})
    model = DecisionTreeClassifier().fit(accounts[["late", "total"]], [1, 0, 0])
    explainer = xlogic.Explainer(model, accounts, LEDGER, tables={"Payment": table})
    return explainer.verify_counterfactual(accounts.iloc[0], [], level="record")


def test_related_tables(tmp_path):
    read = from_file(with_payments, tmp_path / "payments.csv")
    assert read(PAYMENTS).holds is False
    fuzz(read, damaged(PAYMENTS))


def test_the_cells_of_a_database(tmp_path):
    """SQLite keeps whatever it is given, in a column of any type."""

    def read(cells):
        with closing(sqlite3.connect(path := tmp_path / "bank.db")) as database, database:
            database.execute("DROP TABLE IF EXISTS payment")
            database.execute("CREATE TABLE payment (payment_id INT, account_id INT, day DATE, amount REAL)")
            database.executemany("INSERT INTO payment VALUES (?, ?, ?, ?)", np.reshape(cells, (-1, 4)).tolist())
        with_payments(path)

    sound = np.array(re.split("[,\n]", PAYMENTS)[4:-1], object)
    odd = [None, "", "x", b"\xff", -1, 2**62, 0.5, float("inf"), "2024-13-01"]
    read(sound)
    fuzz(read, (np.array([*sound[:k], cell, *sound[k + 1 :]], object) for k in range(8) for cell in odd))


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_the_bytes_of_a_database(tmp_path, kind):
    library = pytest.importorskip({"sqlite": "sqlite3"}.get(kind, kind))
    with closing(library.connect(str(tmp_path / "sound.db"))) as database:
        database.execute("CREATE TABLE payment (payment_id INT PRIMARY KEY, account_id INT, day DATE, amount REAL)")
        database.executemany(
            "INSERT INTO payment VALUES (?, ?, ?, ?)", [line.split(",") for line in PAYMENTS.split()[1:]]
        )
        database.commit()
    sound, chance = np.fromfile(tmp_path / "sound.db", np.uint8), np.random.default_rng(0)

    def read(round_):
        changed = sound.copy()
        changed[chance.choice(np.flatnonzero(sound), round_ % 3)] = chance.integers(256)
        changed.tofile(path := tmp_path / "bank.db")
        xlogic.Schema.load(path)
        with_payments(path)

    fuzz(read, range(ROUNDS if kind == "sqlite" else 12))


@pytest.mark.parametrize(
    "path", [STORED / "certificate-1.json", *sorted(STORED.glob("certificates-2/*"))], ids=lambda path: path.stem
)
def test_certificates(path):
    sound = path.read_text(encoding="utf-8")
    fuzz(lambda one: checker.check(checker.read(one.encode())), damaged(sound), (checker.Invalid, checker.Unreadable))

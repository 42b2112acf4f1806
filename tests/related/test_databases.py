"""Related tables in files and in each kind of database, through Python and the command line."""

import json
import pickle
import traceback
import uuid

import banks
import numpy as np
import pandas as pd
import postgresql
import pytest
import skops.io
import sqlalchemy as sql
from sklearn.tree import DecisionTreeClassifier

from xlogic import DataError, Explainer, Schema, Surrogate
from xlogic.cli import main
from xlogic.database import Database
from xlogic.passwords import KEYRING

TABLES = banks.tables()
ROWS = banks.features(TABLES)
MODEL = banks.fitted(DecisionTreeClassifier(max_depth=4, random_state=0), ROWS)
BUSY = int(ROWS.payments.idxmax())
ODD = 'pay"; DROP TABLE account; -- %s :x'
PAIRS = [("a'; --", 1, 5), ("a'; --", 1, 7), ("a'; --", 2, 1), ("b", 1, 2)]
SCRIPT = [
    "CREATE TABLE client (client_id INTEGER PRIMARY KEY)",
    "CREATE TABLE account (account_id INTEGER PRIMARY KEY, client_id INTEGER NOT NULL REFERENCES client, plan TEXT)",
    "CREATE TABLE payment (payment_id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES account (account_id),"
    " kind TEXT, amount DECIMAL(12, 2), day DATE)",
]
VIEWS = [
    "CREATE VIEW texts AS SELECT payment_id, CAST(account_id AS TEXT) AS account_id, kind, amount FROM payment",
    "CREATE VIEW twice AS SELECT * FROM payment UNION ALL SELECT * FROM payment WHERE payment_id = 9003",
]


def filled(url):
    engine = sql.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sql.NullPool)
    payments = TABLES["Payment"].assign(day=TABLES["Payment"].day.dt.strftime("%Y-%m-%d"))
    frames = {"client": ROWS.index.to_frame(), "account": TABLES["Account"], "payment": payments}
    odd = sql.Table(
        ODD,
        sql.MetaData(),
        sql.Column("select", sql.Text),
        sql.Column("b", sql.Integer),
        sql.Column("x y", sql.Integer),
    )
    with engine.begin() as connection:
        for statement in SCRIPT + VIEWS:
            connection.exec_driver_sql(statement)
        for name, frame in frames.items():
            lines = ", ".join(f"({', '.join(map(repr, row))})" for row in frame.astype(object).to_numpy().tolist())
            connection.exec_driver_sql(f"INSERT INTO {name} VALUES {lines}")
        connection.execute(sql.schema.CreateTable(odd))
        connection.execute(odd.insert().values(PAIRS))
    return url


@pytest.fixture(scope="module")
def served():
    with postgresql.server() as url:
        yield filled(url)


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def url(request, tmp_path_factory):
    if request.param == "postgresql":
        return request.getfixturevalue("served")
    return filled(f"{request.param}:///{tmp_path_factory.mktemp('a bank #1') / 'bank.db'}")


@pytest.fixture
def fetched(monkeypatch):
    """The keys of the payments that leave the database."""
    keys, rows = [], Database.rows

    def noted(self, query):
        found = rows(self, query)
        keys.extend(row.payment_id for row in found if "amount" in row._fields and "payment_id" in row._fields)
        return found

    monkeypatch.setattr(Database, "rows", noted)
    return keys


def in_table(name):
    schema = banks.schema()
    schema["entities"]["Payment"]["table"] = name
    return schema


def test_a_database_gives_what_frames_give_and_only_the_rows_records_leave_it(url, fetched):
    stored, framed = (Explainer(MODEL, ROWS, banks.schema(), tables=each).core.binding for each in (url, TABLES))
    assert stored.ties == framed.ties and not fetched
    ours, theirs = (binding.tables.related(ROWS.loc[BUSY]) for binding in (pickled(stored), framed))
    assert ours.names == theirs.names and ours.aggregates() == theirs.aggregates()
    assert sorted(fetched) == theirs.records["Payment"].payment_id.tolist()


def pickled(binding):
    binding.tables = pickle.loads(pickle.dumps(binding.tables))
    return binding


def test_the_database_finds_a_contradiction_in_any_row(url, fetched):
    wrong = ROWS.assign(top_spend=ROWS.top_spend.mask(ROWS.index == BUSY, 1.0))
    with pytest.raises(DataError, match=rf"row {BUSY} of the data \(client_id = {BUSY}\) has top_spend = 1, but"):
        Explainer(MODEL, wrong, banks.schema(), tables=url)
    assert len(fetched) == ROWS.payments[BUSY]


def test_conditions_on_dates_and_on_the_row_are_checked_in_the_database(url, fetched):
    loans = pd.DataFrame({"account_id": np.arange(500, 560), "day": ["2020-08-01", "2020-10-01", None] * 20})
    joined = TABLES["Payment"].merge(loans.assign(due=pd.to_datetime(loans.day))[["account_id", "due"]])
    chosen = joined[((joined.due - joined.day).dt.days.between(1, 90) & (joined.kind != "fee")) | joined.due.isna()]
    loans["recent"] = loans.account_id.map(chosen.groupby("account_id").amount.sum()).fillna(0)
    where = '(Loan.day - 90 <= day < Loan.day and kind != "fee") or Loan.day is None'
    schema = banks.schema({"recent": {"aggregate": "sum(Payment.amount)", "where": where}}, "Loan")
    model = DecisionTreeClassifier().fit(loans[["recent"]], loans.recent > 50)
    tables = Explainer(model, loans, schema, tables={"Payment": url}).core.binding.tables
    assert not fetched
    row = loans.loc[loans.recent.where(loans.day.notna()).idxmax()]
    assert tables.related(row).aggregates() == {"recent": pytest.approx(row.recent)}


def test_keys_match_across_types(url, fetched):
    rows = ROWS.set_axis(ROWS.index.map("{}.0".format))
    tables = Explainer(MODEL, rows, in_table("texts"), tables=url).core.binding.tables
    assert not fetched
    assert tables.related(rows.iloc[BUSY]).aggregates()["payments"] == ROWS.payments[BUSY]
    assert tables.related({"client_id": "1; DROP TABLE payment"}).aggregates()["payments"] == 0


def test_odd_names_and_values_stay_text_in_a_key_of_two_columns(url):
    schema = {
        "entities": {
            "Shop": {"attributes": {"total": {"aggregate": "sum(Sale.`x y`)", "where": 'select != "\'); --"'}}},
            "Sale": {"table": ODD, "key": "x y", "attributes": ["select", "x y"]},
        },
        "relationships": {"makes": {"between": ["Shop", "Sale"], "join": {"a": "select", "b": "b"}}},
    }
    rows = pd.DataFrame({"a": ["a'; --", "b", "b"], "b": [1, 1, 2], "total": [12, 2, 0]})
    model = DecisionTreeClassifier().fit(rows[["total"]], [1, 0, 0])
    tables = Explainer(model, rows, schema, tables=url).core.binding.tables
    assert tables.related(rows.iloc[0]).names == {"Sale": ("Sale 5", "Sale 7")}


def test_bad_tables_are_named(url):
    with pytest.raises(DataError, match=r"has no table 'payments'.*did you mean 'payment'"):
        Explainer(MODEL, ROWS, in_table("payments"), tables=url)
    with pytest.raises(DataError, match="2 records of Payment have the same key, payment_id = 9003"):
        Explainer(MODEL, ROWS, in_table("twice"), tables=url)
    schema = banks.schema()
    schema["entities"]["Payment"]["attributes"]["amount"] = {"column": "amounts"}
    with pytest.raises(DataError, match="no column 'amounts'; did you mean 'amount'"):
        Explainer(MODEL, ROWS, schema, tables=url)


def test_a_connection_cannot_write(url):
    with pytest.raises(DataError, match=r"read.?only"):
        Database(url).rows("DELETE FROM payment")


def test_its_keys_give_the_schema(url, capsys):
    document = Schema.load(url).to_dict()
    assert document["entities"]["payment"]["key"] == ["payment_id"]
    assert document["relationships"]["account_id"] == {
        "between": ["account", "payment"],
        "cardinality": "1:N",
        "join": "account_id",
    }
    text = json.dumps(banks.AGGREGATES).replace("Payment", "payment")
    document["entities"]["client"]["attributes"] |= json.loads(text)
    del document["entities"]["payment"]["key"]  # The database's own is then used.
    tables = Explainer(MODEL, ROWS, document, tables=url).core.binding.tables
    assert tables.related(ROWS.loc[BUSY]).names["payment"][0].startswith("payment 9")
    assert main(["schema", "draft", url]) == 0 and "join: account_id" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_an_absent_file_is_not_created(kind, tmp_path):
    with pytest.raises(DataError, match="there is no database file"):
        Explainer(MODEL, ROWS, banks.schema(), tables=f"{kind}:///{tmp_path / 'absent.db'}")
    assert not list(tmp_path.iterdir())


def test_a_uuid_is_a_key(served):
    keys = [uuid.UUID(int=k) for k in (1, 2)]
    with sql.create_engine(
        served.replace("postgresql:", "postgresql+psycopg:"), poolclass=sql.NullPool
    ).begin() as connection:
        connection.exec_driver_sql('CREATE SCHEMA other; CREATE TABLE other."Visit" (id SERIAL PRIMARY KEY, who UUID)')
        connection.exec_driver_sql('INSERT INTO other."Visit" (who) VALUES (%s), (%s)', (keys[0], keys[0]))
    schema = {
        "entities": {"Guest": {"attributes": {"n": {"aggregate": "count(Visit)"}}}, "Visit": {}},
        "relationships": {"pays": {"between": ["Guest", "Visit"], "join": "who"}},
    }
    rows = pd.DataFrame({"who": list(map(str, keys)), "n": [2, 0]})
    tables = Explainer(
        DecisionTreeClassifier().fit(rows[["n"]], [0, 1]), rows, schema, tables=served
    ).core.binding.tables
    assert tables.related(rows.iloc[0]).names == {"Visit": ("Visit 1", "Visit 2")}


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("command")
    skops.io.dump(MODEL, folder / "model.skops")
    ROWS.to_csv(folder / "clients.csv")
    (folder / "schema.json").write_text(json.dumps(banks.schema()))
    for name, frame in TABLES.items():
        frame.to_csv(folder / f"{name}.csv", index=False, sep=";", decimal=",")
    return folder, [str(folder / "model.skops"), str(folder / "clients.csv"), "--schema", str(folder / "schema.json")]


def test_a_command_takes_files_a_database_or_both(command, url, capsys):
    folder, inputs = command
    files = [f"--table={name}={folder / name}.csv" for name in TABLES]
    answers = []
    for tables in files, ["--table", url], [files[0], "--table", url.partition(":///")[2] or url]:
        assert main(["abductive", *inputs, "--row", str(int(ROWS.payments.idxmin())), *tables]) == 0
        answers.append(capsys.readouterr().out)
    assert len(set(answers)) == 1 and "that their tables show" in answers[0]


def test_a_table_is_not_overwritten(command, capsys):
    folder, inputs = command
    table = folder / "Payment.csv"
    assert main(["abductive", *inputs, "--row", "0", f"--table=Payment={table}", "--certificate", str(table)]) == 2
    assert "one of the inputs" in capsys.readouterr().err


def test_a_surrogate_takes_tables():
    rows = ROWS.reset_index()
    surrogate = pickle.loads(pickle.dumps(Surrogate(MODEL, rows, banks.schema(), kind="tree", tables=TABLES)))
    assert "largest <= total (as in the tables)" in [tie.label for tie in surrogate.core.binding.ties]


def has_password(text):
    return any(part in (text if isinstance(text, str) else text.decode("latin-1")) for part in ("hunter", "tiger"))


def test_no_error_shows_the_password(served, command, capsys):
    place, raw = served.partition("@")[2], postgresql.PASSWORD
    for right in f"postgres://teller:{raw}@{place}", f"postgresql://teller@{place}?password={raw}":
        assert "payment" in Schema.load(right).entities
    for wrong, message in [
        (f"postgresql://teller:{raw}x@{place}", "password authentication failed"),
        (f"postgresql://teller@{place}?password={raw}x", "password authentication failed"),
        (served + "x", "does not exist"),
        (served + "?colour=red", "colour"),
        (served.replace("/postgres", "x/postgres"), "cannot read the database"),
        (served.replace("postgresql", "mysql"), "must start with"),
        (served.replace("://", ":/"), "no URL"),
        (f"dbname=postgres password={raw}", "no URL"),
    ]:
        with pytest.raises(DataError, match=message) as raised:
            Explainer(MODEL, ROWS, banks.schema(), tables={"Account": wrong, "Payment": wrong})
        assert not has_password("".join(traceback.format_exception(raised.value)))
    _, (model, data, *schema) = command
    for arguments in [model, served], [served, data], [model, data, "--table", served, "--table", served]:
        assert main(["explain", *arguments, *schema, "--row", "0"]) == 2
    with pytest.raises(SystemExit):
        main(["explain", model, data, served, "--row", "0"])
    shown = "".join(capsys.readouterr())
    assert shown.count("teller:***@") == 4 and not has_password(shown)


def test_nothing_that_is_saved_holds_the_password(served, tmp_path):
    explainer = Explainer(MODEL, ROWS, banks.schema(), tables=served)
    tables = explainer.core.binding.tables
    assert not has_password(pickle.dumps(explainer)) and not has_password(repr(vars(tables.tables["Payment"].database)))
    explainer.audit(ROWS[:2], out=tmp_path, queries=["abductive"], time_limit=0.2)
    assert not any(has_password(path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file())
    with pytest.MonkeyPatch.context() as elsewhere:
        keyring = dict(KEYRING)
        for token in keyring:
            elsewhere.delitem(KEYRING, token)
        with pytest.raises(DataError, match="set PGPASSWORD"):
            pickle.loads(pickle.dumps(tables)).related(ROWS.loc[BUSY])

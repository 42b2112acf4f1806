"""A row's records and the check of aggregates, against plain pandas."""

import pickle

import banks
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from xlogic import DataError, Explainer, Schema, SchemaError

TABLES = banks.tables()
ROWS = banks.features(TABLES)
MODEL = banks.fitted(DecisionTreeClassifier(max_depth=4, random_state=0), ROWS)
BUSY = int(ROWS.payments.idxmax())


def tables_of(rows=ROWS, schema=None, model=MODEL, **changed):
    return Explainer(model, rows, schema or banks.schema(), tables=TABLES | changed).core.binding.tables


def test_deleting_records_or_their_parents_gives_what_pandas_gives():
    tables, random = tables_of(), np.random.default_rng(0)
    for client in range(0, 120, 6):
        related = tables.related(ROWS.loc[client])
        present = {entity: random.random(len(frame)) < 0.7 for entity, frame in related.records.items()}
        left = {entity: frame[present[entity]] for entity, frame in related.records.items()}
        expected = banks.features(left).loc[client].drop("age").to_dict()
        assert related.aggregates(present) == pytest.approx(expected, nan_ok=True)


def test_records_are_named_by_their_keys_and_found_again_by_the_locator():
    tables = pickle.loads(pickle.dumps(Explainer(MODEL, ROWS, banks.schema(), tables=TABLES))).core.binding.tables
    related = tables.related(ROWS.loc[[BUSY]])
    own = TABLES["Payment"].merge(TABLES["Account"]).query("client_id == @BUSY")
    assert related.names["Payment"] == tuple(f"Payment {key}" for key in sorted(own.payment_id))
    assert tables.related(related.locator).names == related.names


@pytest.mark.parametrize("where", ["Loan.day - 90 <= day < Loan.day", "'2020-05-03' <= day < '2020-08-01'"])
def test_a_loan_has_its_accounts_earlier_payments_without_a_table_of_accounts(where):
    loans = pd.DataFrame({"account_id": np.arange(500, 560), "day": "2020-08-01", "amount": np.arange(60.0)})
    recent = TABLES["Payment"].query("'2020-05-03' <= day < '2020-08-01'").groupby("account_id").amount.sum()
    loans["recent"] = loans.account_id.map(recent).fillna(0)
    model = DecisionTreeClassifier().fit(loans[["amount", "recent"]], loans.recent > 50)
    aggregate = {"aggregate": "sum(Payment.amount)", "where": where}
    explainer = Explainer(
        model, loans, banks.schema({"recent": aggregate}, "Loan"), tables={"payment": TABLES["Payment"]}
    )
    assert explainer.core.binding.mapping.attribute("amount").owner == "Loan"
    related = explainer.core.binding.tables.related(row := loans.loc[loans.recent.idxmax()])
    assert list(related.records) == ["Payment"] and related.aggregates() == {"recent": pytest.approx(row.recent)}


@pytest.mark.parametrize("retyped", [str, float, lambda key: f" {key}.0", "category", "Int64"])
def test_keys_match_across_types(retyped):
    keys = TABLES["Payment"].account_id
    payments = TABLES["Payment"].assign(account_id=keys.map(retyped) if callable(retyped) else keys.astype(retyped))
    assert tables_of(Payment=payments).related(ROWS.loc[BUSY]).aggregates()["payments"] == ROWS.payments.max()


def test_a_contradiction_shows_the_row():
    wrong = ROWS.assign(spent=ROWS.spent.mask(ROWS.index == BUSY, 1e6))
    message = rf"row {BUSY} of the data \(client_id = {BUSY}\) has spent = 1000000, but sum\(Payment.amount\) where"
    with pytest.raises(DataError, match=message):
        tables_of(wrong)
    with pytest.raises(DataError, match=rf"the row \(client_id = {BUSY}\) has spent"):
        tables_of().related(wrong.loc[BUSY])
    with pytest.raises(DataError, match="leave a mean missing"):
        tables_of(ROWS.fillna(0))
    with pytest.raises(DataError, match="give it unrounded"):
        tables_of(ROWS.round(2))


def test_bad_tables_are_named():
    payments = TABLES["Payment"]
    for table, message in [
        (pd.concat([payments, payments[:1]]), "2 records of Payment have the same key, payment_id = 9000"),
        (payments.assign(payment_id=["9001", *payments.payment_id[1:]]), "same key, payment_id = 9001"),
        (payments.rename(columns={"amount": "amuont"}), "Payment has no column 'amount'; did you mean 'amuont'"),
        (payments.assign(amount="ten"), "Payment.amount holds 'ten'"),
        (payments.assign(account_id=payments.account_id * 1e15), "have lost digits"),
        ([1, 2], "the table of Payment is a list"),
    ]:
        with pytest.raises(DataError, match=message):
            tables_of(Payment=table)
    with pytest.raises(DataError, match="needs the table of Account"):
        Explainer(MODEL, ROWS, banks.schema(), tables={"Payment": payments})
    with pytest.raises(DataError, match="did you mean 'Payment'"):
        tables_of(Payments=payments)
    with pytest.raises(DataError, match="the rows lack 'client_id'"):
        tables_of(ROWS.reset_index(drop=True))


def test_a_schema_is_written_back():
    document = banks.schema()
    document["relationships"]["has"]["join"] = {"account_id": "payer"}
    document["relationships"]["owes"]["join"] = ["account_id", "branch"]
    schema = Schema.from_dict(document)
    written = schema.to_dict()
    assert Schema.from_dict(written) == schema
    assert written["entities"]["Client"]["attributes"]["spent"] == banks.AGGREGATES["spent"]
    assert [one["join"] for one in written["relationships"].values()] == [
        one["join"] for one in document["relationships"].values()
    ]


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"aggregate": "median(Payment.amount)"}, "unknown aggregate 'median'"),
        ({"aggregate": "sum(Payment)"}, "sum needs an entity and its attribute"),
        ({"aggregate": "sum(Payment.amont)"}, "did you mean 'amount'"),
        ({"aggregate": "count(Paymnt)"}, "did you mean 'Payment'"),
        ({"aggregate": "count(Client)"}, "its own kind"),
        ({"aggregate": "count(Payment)", "where": "knd == 'out'"}, "did you mean 'kind'"),
        ({"aggregate": "count(Payment)", "where": "n > 1"}, "do not nest"),
        ({"aggregate": "count(Payment)", "via": ["owns"]}, "no chain of relationships leads from Client to Payment"),
        ({"where": "age > 1"}, "add `aggregate`"),
    ],
)
def test_a_bad_aggregate_is_named(facts, message):
    with pytest.raises(SchemaError, match=message):
        Schema.from_dict(banks.schema({"n": facts}))


def test_two_chains_to_one_entity_need_via_and_share_their_records():
    aggregates = {"sent": {"aggregate": "count(Payment)"}, "got": {"aggregate": "count(Payment)", "via": "gets"}}
    schema = banks.schema(aggregates, "Account")
    schema["relationships"]["gets"] = {"between": ["Account", "Payment"], "join": {"account_id": "payee"}}
    with pytest.raises(SchemaError, match=r"`via: \[has\]` or `via: \[gets\]`"):
        Schema.from_dict(schema)
    schema["entities"]["Account"]["attributes"]["sent"]["via"] = "has"
    payments = pd.DataFrame({"payment_id": [3, 2, 1], "account_id": [1, 1, 2], "payee": [1, 2, 1]})
    rows = pd.DataFrame({"account_id": [1, 2], "sent": [2, 1], "got": [2, 1]})
    model = DecisionTreeClassifier().fit(rows[["sent", "got"]], [0, 1])
    related = tables_of(rows, schema, model, Payment=payments).related({"account_id": 1})
    assert related.names == {"Payment": ("Payment 1", "Payment 2", "Payment 3")}
    assert {name: terms.lineage["Payment"].tolist() for name, terms in related.terms.items()} == {
        "sent": [1, 2],
        "got": [0, 2],
    }


def test_an_accent_that_is_saved_apart_from_its_letter_meets_the_condition():
    schema = banks.schema({"withdrawals": {"aggregate": "count(Payment)", "where": 'kind == "v\u00fddaj"'}})
    payments = TABLES["Payment"].replace({"kind": {"out": "vy\u0301daj"}})
    model = DecisionTreeClassifier().fit(rows := ROWS[["withdrawals"]], rows.withdrawals > 1)
    related = tables_of(rows, schema, model, Payment=payments).related(rows.loc[rows.withdrawals.idxmax()])
    every = {entity: np.ones(len(frame), bool) for entity, frame in related.records.items()}
    assert related.aggregates(every) == {"withdrawals": rows.withdrawals.max()}

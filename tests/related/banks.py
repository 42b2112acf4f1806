"""A small bank of clients, accounts, loans and payments, whose features are computed by plain pandas."""

import copy

import numpy as np
import pandas as pd

AGGREGATES = {
    "payments": {"aggregate": "count(Payment)"},
    "total": {"aggregate": "sum(Payment.amount)"},
    "usual": {"aggregate": "mean(Payment.amount)"},
    "least": {"aggregate": "min(Payment.amount)"},
    "largest": {"aggregate": "max(Payment.amount)"},
    "withdrawals": {"aggregate": "count(Payment)", "where": 'kind == "out"'},
    "spent": {"aggregate": "sum(Payment.amount)", "where": 'kind == "out"'},
    "top_spend": {"aggregate": "max(Payment.amount)", "where": 'kind == "out"'},
}


def schema(aggregates=AGGREGATES, owner="Client"):
    document = {
        "entities": {
            "Client": {"key": "client_id", "attributes": {"client_id": {}, "age": {}}},
            "Account": {"key": "account_id", "attributes": {"account_id": {}, "plan": {}}},
            "Loan": {"key": "loan_id", "attributes": {"loan_id": {}, "amount": {}, "day": {}}},
            "Payment": {"key": "payment_id", "attributes": {"payment_id": {}, "kind": {}, "amount": {}, "day": {}}},
        },
        "relationships": {
            "owns": {"between": ["Client", "Account"], "cardinality": "1:N", "join": "client_id"},
            "owes": {"between": ["Loan", "Account"], "cardinality": "N:1", "join": "account_id"},
            "has": {"between": ["Account", "Payment"], "cardinality": "1:N", "join": "account_id"},
        },
    }
    document["entities"][owner]["attributes"] |= copy.deepcopy(aggregates)
    return document


def tables(clients=120, seed=0):
    random = np.random.default_rng(seed)
    owners = np.repeat(np.arange(clients), random.integers(0, 3, clients))
    accounts = pd.DataFrame({"account_id": np.arange(len(owners)) + 500, "client_id": owners})
    accounts["plan"] = random.choice(["basic", "gold"], len(accounts))
    payers = random.permutation(np.repeat(accounts.account_id, random.integers(0, 5, len(accounts))))
    payments = pd.DataFrame({"payment_id": np.arange(len(payers)) + 9000, "account_id": payers})
    payments["kind"] = random.choice(["in", "out", "fee"], len(payments))
    payments["amount"] = random.gamma(2, 50, len(payments)).round(2)
    payments["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 365, len(payments)), "D")
    return {"Account": accounts, "Payment": payments}


def features(related, clients=120):
    joined = related["Payment"].merge(related["Account"])
    every, out = (part.groupby("client_id").amount for part in (joined, joined[joined.kind == "out"]))
    columns = [every.count(), every.sum(), every.mean(), every.min(), every.max(), out.count(), out.sum(), out.max()]
    rows = pd.DataFrame(dict(zip(AGGREGATES, columns, strict=True))).reindex(pd.RangeIndex(clients, name="client_id"))
    rows = rows.fillna(dict.fromkeys(["payments", "total", "withdrawals", "spent"], 0))
    return rows.assign(age=20 + rows.index * 7 % 50)


def fitted(model, rows):
    score = rows.total / 300 - rows.largest.fillna(0) / 200 + rows.withdrawals / 3 - rows.usual.fillna(90) / 150
    return model.fit(rows, score > score.median())

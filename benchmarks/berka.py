"""The Berka bank's loans, with a dozen aggregates of each account's transactions."""

from pathlib import Path

import pandas as pd

# Each aggregate's function, its column of the transactions, and the column and value that select them.
AGGREGATES = {
    "transactions": ("count", "amount", None),
    "withdrawals": ("count", "amount", ("type", "withdrawal")),
    "household_payments": ("count", "amount", ("k_symbol", "household")),
    "received": ("sum", "amount", ("type", "credit")),
    "spent": ("sum", "amount", ("type", "withdrawal")),
    "interest": ("sum", "amount", ("k_symbol", "interest credited")),
    "mean_amount": ("mean", "amount", None),
    "mean_balance": ("mean", "balance", None),
    "lowest_balance": ("min", "balance", None),
    "highest_balance": ("max", "balance", None),
    "largest_credit": ("max", "amount", ("type", "credit")),
    "largest_withdrawal": ("max", "amount", ("type", "withdrawal")),
}
OWN = ["loan", "duration"]


def aggregated(transactions, accounts):
    """The aggregates of each account, by pandas."""
    columns = {}
    for name, (function, column, where) in AGGREGATES.items():
        chosen = transactions if where is None else transactions[transactions[where[0]] == where[1]]
        empty = 0 if function in ("count", "sum") else float("nan")
        columns[name] = chosen.groupby("account_id")[column].agg(function).reindex(accounts, fill_value=empty)
    return pd.DataFrame(columns).reset_index(drop=True)


def load(folder):
    """The accounts with their features, whether each loan went bad, and the transactions."""
    loans, transactions = (pd.read_csv(Path(folder, "berka", f"{name}.csv")) for name in ("loan", "trans"))
    accounts = loans.rename(columns={"amount": "loan"})[["account_id", *OWN]]
    return accounts.join(aggregated(transactions, loans.account_id)), loans.status.isin(["B", "D"]), transactions


def schema():
    attributes = {name: {} for name in ["account_id", *OWN]}
    for name, (function, column, where) in AGGREGATES.items():
        attributes[name] = {"aggregate": f"{function}(Transaction{'' if function == 'count' else '.' + column})"}
        attributes[name] |= {} if where is None else {"where": f'{where[0]} == "{where[1]}"'}
    columns = ["trans_id", "date", "type", "k_symbol", "amount", "balance"]
    return {
        "entities": {
            "Account": {"key": "account_id", "attributes": attributes},
            "Transaction": {"key": "trans_id", "attributes": columns},
        },
        "relationships": {"has": {"between": ["Account", "Transaction"], "cardinality": "1:N", "join": "account_id"}},
    }

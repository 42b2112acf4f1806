"""The time and the peak memory of explaining with a related table of a million records, wherever it lives."""

import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import xlogic

RECORDS, ACCOUNTS, ROWS = 1_000_000, 20_000, 20
AGGREGATES = {
    "payments": {"aggregate": "count(Payment)"},
    "total": {"aggregate": "sum(Payment.amount)"},
    "largest": {"aggregate": "max(Payment.amount)"},
    "spent": {"aggregate": "sum(Payment.amount)", "where": 'kind == "out"'},
    "lowest": {"aggregate": "min(Payment.balance)"},
}
SCHEMA = {
    "entities": {
        "Account": {"attributes": AGGREGATES},
        "Payment": {"key": "payment_id", "attributes": ["payment_id", "kind", "amount", "balance"]},
    },
    "relationships": {"has": {"between": ["Account", "Payment"], "cardinality": "1:N", "join": "account_id"}},
}
SOURCES = {"CSV": "payments.csv", "Parquet": "payments.parquet", "SQLite": "bank.sqlite", "DuckDB": "bank.duckdb"}


def main() -> None:
    print("| Table | Building, with the check | A row's records | Peak memory |\n| --- | --- | --- | --- |")
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(_write, Path(folder)).result()
        for name in "None", "DataFrame", *SOURCES:
            print("|", " | ".join([name, *pool.submit(_measure, Path(folder), name).result()]), "|", flush=True)


def _write(folder: Path) -> None:
    import duckdb

    random = np.random.default_rng(0)
    payments = pd.DataFrame({"payment_id": range(RECORDS), "account_id": random.integers(0, ACCOUNTS, RECORDS)})
    payments["day"] = (np.datetime64("2020-01-01") + random.integers(0, 1500, RECORDS)).astype(str)
    payments["kind"] = random.choice(["in", "out", "fee"], RECORDS)
    payments["amount"] = random.gamma(2, 500, RECORDS).round(2)
    payments["balance"] = random.normal(9000, 4000, RECORDS).round(2)
    payments["channel"] = random.choice(["collection from another bank", "cash"], RECORDS)
    payments["purpose"] = random.choice(np.array(["household", "interest credited", None]), RECORDS)
    groups = payments.assign(out=payments.amount.where(payments.kind == "out")).groupby("account_id")
    columns = [groups.size(), groups.amount.sum(), groups.amount.max(), groups.out.sum(), groups.balance.min()]
    pd.DataFrame(dict(zip(AGGREGATES, columns, strict=True))).to_parquet(folder / "accounts.parquet")
    payments.to_csv(folder / SOURCES["CSV"], index=False)
    payments.to_parquet(folder / SOURCES["Parquet"])
    with closing(sqlite3.connect(folder / SOURCES["SQLite"])) as connection:
        payments.to_sql("payment", connection, index=False)
        connection.execute("CREATE INDEX by_account ON payment (account_id)")
    with duckdb.connect(folder / SOURCES["DuckDB"]) as connection:
        connection.from_parquet(str(folder / SOURCES["Parquet"])).create("payment")


def _measure(folder: Path, name: str) -> list[str]:
    """In a process of its own, so that the peak is that of one source. Linux keeps it as VmHWM."""
    accounts = pd.read_parquet(folder / "accounts.parquet")
    risk = accounts.spent / accounts.total - accounts.lowest / 20_000
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(accounts, risk > risk.quantile(0.8))
    xlogic.Explainer(model, accounts)  # Loading the solver is not timed.
    table = pd.read_parquet(folder / SOURCES["Parquet"]) if name == "DataFrame" else folder / SOURCES.get(name, "")
    began = perf_counter()
    explainer = xlogic.Explainer(model, accounts, SCHEMA, tables=None if name == "None" else {"Payment": table})
    built, seconds = perf_counter() - began, []
    for k in range(ROWS if name != "None" else 0):
        began = perf_counter()
        explainer.core.binding.tables.related(accounts.iloc[k])
        seconds.append(perf_counter() - began)
    explainer.counterfactual(accounts.iloc[0])
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return [f"{built:.1f} s", f"{1000 * median(seconds):.0f} ms" if seconds else "", f"{peak:,.0f} MB"]

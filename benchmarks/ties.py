"""How many counterfactuals contradict themselves, with and without ties, on the Berka bank's dozen aggregates."""

from statistics import median

import pandas as pd

import xlogic
from benchmarks import berka
from benchmarks.cases import LIMIT, MODELS, Run, milliseconds, print_header, print_row, timed

ROUNDING = 1e-9


def main(run: Run) -> None:
    accounts, is_bad, transactions = berka.load(run.data)
    rows = accounts.sample(run.rows or 60, random_state=run.seed)
    print_header("Model", "Ties", "Contradict themselves", "Proved nearest", "Median ms")
    for name in (name for name in ("XGBoost default", "LightGBM default", "Forest 100x6") if run.wants("berka", name)):
        model = MODELS[name]().set_params(random_state=run.seed).fit(accounts.drop(columns="account_id"), is_bad)
        for ties, given in ("No", {}), ("Yes", {"schema": berka.schema(), "tables": {"Transaction": transactions}}):
            explainer = xlogic.Explainer(model, accounts, time_limit=LIMIT, **given)
            found, seconds = zip(
                *(timed(explainer.counterfactual, rows.iloc[[k]]) for k in range(len(rows))), strict=True
            )
            changed = [one.row.iloc[0] for one in found if one.row is not None]
            wrong, proved = sum(map(_is_impossible, changed)), sum(one.proved for one in found)
            print_row(
                name, ties, f"{wrong} of {len(changed)}", f"{proved} of {len(found)}", milliseconds(median(seconds))
            )


def _is_impossible(row: pd.Series) -> bool:
    """By rules that are written out here, and share no code with the ties. Each pair is a lesser and a greater."""
    credit, withdrawal, turnover = row.largest_credit, row.largest_withdrawal, row.transactions * row.mean_amount
    others = row.transactions - 1
    pairs = [
        *((0, row[name]) for name in berka.AGGREGATES if "balance" not in name),
        *((row[name], row.transactions) for name in ("withdrawals", "household_payments")),
        (row.lowest_balance, row.mean_balance),
        (row.mean_balance, row.highest_balance),
        (others * row.lowest_balance + row.highest_balance, row.transactions * row.mean_balance),
        (row.transactions * row.mean_balance, others * row.highest_balance + row.lowest_balance),
        (credit, row.received),
        (withdrawal, row.spent),
        (row.spent, row.withdrawals * withdrawal),
        (row.received, (row.transactions - row.withdrawals) * credit),
        (row.received + row.spent, turnover),
        (row.interest, turnover),
    ]
    is_unordered = any(lesser > greater + ROUNDING * abs(greater) for lesser, greater in pairs)
    return is_unordered or (row.withdrawals == 0) != pd.isna(withdrawal) or (row.withdrawals == 0 and row.spent != 0)

"""The record level on the Berka bank's loans: alone, beside CP-SAT, and for one account with 10,000 transactions."""

from functools import partial
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import xlogic
from benchmarks import berka
from benchmarks.cases import LIMIT, Run, milliseconds, print_header, print_row, timed
from benchmarks.cpsat_peer import TUNED
from benchmarks.cpsat_records import Deletions
from benchmarks.race import Trial, tried

ROWS, RACED, RACED_DELETIONS, MANY = 100, 10, 6, 10_000
RECORD = {"level": "record"}


def main(run: Run) -> None:
    rows, is_bad, transactions = berka.load(run.data)
    rows = rows.set_index("account_id")
    model = LGBMClassifier(verbose=-1, n_jobs=1, random_state=run.seed).fit(rows, is_bad.to_numpy())
    chosen = rows.sample(run.rows or ROWS, random_state=run.seed)
    for part in alone, responsibility, reasons, deletions, many:
        if all(word in part.__name__ for word in run.matching):
            part(model, rows, transactions, chosen)
            print()


def explainer_of(model, rows, transactions):
    explainer = xlogic.Explainer(model, rows, berka.schema(), time_limit=LIMIT, tables={"Transaction": transactions})
    explainer.abductive(rows.iloc[[1]], **RECORD)  # The first call loads the kernels.
    return explainer


def trials(query, chosen) -> list[Trial]:
    """The size of each proved answer."""

    def size(account):
        found = query(chosen.loc[[account]], **RECORD)
        return len(found.records["Transaction"]) if found.proved else None

    return tried(partial(size, account) for account in chosen.index)


def alone(model, rows, transactions, chosen) -> None:
    explainer = explainer_of(model, rows, transactions)
    print_header("Query", "Proved", "Median ms", "90th percentile", "Median records named")
    for name, query in ("Reason", explainer.abductive), ("Smallest deletion", explainer.counterfactual):
        found = trials(query, chosen)
        sizes, times = [one.answer for one in found if one.answer is not None], sorted(one.time for one in found)
        quantiles = map(milliseconds, (median(times), times[int(0.9 * (len(times) - 1))]))
        print_row(name, f"{len(sizes)} of {len(found)}", *quantiles, median(sizes))


def responsibility(model, rows, transactions, chosen) -> None:
    explainer = explainer_of(model, rows, transactions)
    found = [explainer.responsibility(chosen.loc[[account]], **RECORD) for account in chosen.index[:RACED]]
    exact = pd.concat([one.scores == one.upper for one in found])
    print_header("Accounts with every score exact", "Records with an exact score")
    print_row(f"{sum(one.proved for one in found)} of {len(found)}", f"{exact.sum()} of {len(exact)}")


def reasons(model, rows, transactions, chosen) -> None:
    """CP-SAT is given xlogic's order of the records, so the two must find the same reason."""
    explainer = explainer_of(model, rows, transactions)

    def job(formula, account):
        return partial(formula.reason, explainer.core.context(rows.loc[[account]], "record").order)

    _race("Reason", explainer.abductive, job, model, transactions, chosen[:RACED])


def deletions(model, rows, transactions, chosen) -> None:
    query = explainer_of(model, rows, transactions).counterfactual
    _race(
        "Smallest deletion", query, lambda formula, _: formula.smallest, model, transactions, chosen[:RACED_DELETIONS]
    )


def _race(name, query, job, model, transactions, chosen) -> None:
    """A row that a tool misses counts as the limit. CP-SAT's model is built before its clock starts."""

    def jobs(settings):
        for account in chosen.index:
            own = transactions[transactions.account_id == account].sort_values("trans_id")
            yield job(Deletions(model, chosen.loc[[account]], own, settings), account)

    found = {"xlogic": trials(query, chosen), "CP-SAT": tried(jobs({})), "tuned CP-SAT": tried(jobs(TUNED))}
    times = {tool: np.minimum([one.time for one in some], LIMIT) for tool, some in found.items()}
    answers = [{one.answer for one in some} - {None} for some in zip(*found.values(), strict=True)]
    print_header(name, "Proved", "Median ms", "Total s", "Times xlogic's, geometric mean")
    for tool, own in (times | {"the faster of the two": np.minimum(times["CP-SAT"], times["tuned CP-SAT"])}).items():
        ratio = geometric_mean(own / times["xlogic"])
        print_row(
            tool, f"{(own < LIMIT).sum()} of {len(own)}", milliseconds(median(own)), f"{own.sum():.1f}", f"{ratio:.1f}"
        )
    print(f"\nThe sizes differ on {sum(len(some) > 1 for some in answers)} rows.")


def many(model, rows, transactions, chosen) -> None:
    """Each answer is replayed by pandas and the model. A reason is tried on random deletions of the other records."""
    random = np.random.default_rng(0)
    print_header("Account", "Query", "Seconds", "Proved", "Answer")
    pools = {"any": transactions, "solvent": transactions[transactions.balance > 15_000]}
    for name, pool in pools.items():
        own = pool.sample(MANY, random_state=0).assign(account_id=0)
        row = (
            rows.iloc[[0]][berka.OWN].reset_index(drop=True).join(berka.aggregated(own, [0])).rename_axis("account_id")
        )
        explainer = explainer_of(
            model, pd.concat([row, rows]), pd.concat([own.assign(trans_id=-own.trans_id), transactions])
        )
        names = "Transaction -" + own.trans_id.astype(str)

        def predicted(is_present, own=own, row=row):
            return model.predict(row[berka.OWN].join(berka.aggregated(own[is_present], [0])))[0]

        reason, seconds = timed(explainer.abductive, row, **RECORD)
        kept = (names.isin(reason.features) | (random.random(MANY) < share) for share in np.geomspace(1e-4, 1, 30))
        assert all(predicted(is_present) == reason.prediction for is_present in kept)
        print_row(name, "Reason", f"{seconds:.1f}", reason.proved, f"{len(reason.features)} records")
        nearest, seconds = timed(explainer.counterfactual, row, **RECORD)
        assert (
            not nearest.deleted
            or predicted(~names.isin(nearest.deleted)) == nearest.new_prediction != reason.prediction
        )
        print_row(
            name, "Smallest deletion", f"{seconds:.1f}", nearest.proved, f"{nearest.lower_bound:g} to {nearest.cost:g}"
        )
        causes, seconds = timed(explainer.responsibility, row, **RECORD)
        exact = (causes.scores == causes.upper).sum()
        print_row(name, "Responsibility", f"{seconds:.1f}", causes.proved, f"{exact} scores exact")

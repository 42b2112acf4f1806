"""Audits: all of Telco, how they scale with workers and rows, and the figures to set beside the published study."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from time import monotonic, sleep
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from joblib.externals.loky import get_reusable_executor
from sklearn.ensemble import RandomForestClassifier

import xlogic
from benchmarks.cases import print_header, print_row
from xlogic.audit import Audit
from xlogic.audit.solver import Solver
from xlogic.demo.telco import SCHEMA, customers, trained
from xlogic.presentation import lines

SAMPLE = 800  # Rows for the comparison of workers.
SIZES = 1_500, 15_000
STUDY = {"tenure": [6, 12, 18, 24, 48], "MonthlyCharges": [35, 65.86, 80, 100]}  # Bands, with the study's cut.


class Run(NamedTuple):
    seconds: float
    solving: float  # Of those, the seconds inside queries, if this process did the solving.
    before: float  # This process's memory in MB ...
    peak: float  # ... and its most during the audit.


def main() -> None:
    rows, model = customers(), trained().model
    with TemporaryDirectory() as folder:
        whole = _apart(model, rows, 2, Path(folder))
        audit = Audit.load(folder)
        sizes = ", ".join(f"{path.name} {path.stat().st_size / 1e6:.1f} MB" for path in sorted(Path(folder).glob("r*")))
        print(f"{len(audit):,} rows on 2 workers: {whole.seconds:,.0f} s; {audit.statuses}; {sizes}.\n")
        _beside_the_study(audit, xlogic.Explainer(model, rows, SCHEMA, time_limit=60))
    _workers(model, rows.sample(SAMPLE, random_state=0))
    _growth(rows)


def _apart(*arguments: Any) -> Run:
    """In a new process, so that each run starts its own workers and has its own memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, *arguments).result()


def _measured(model: Any, rows: pd.DataFrame, workers: int, folder: Path | None = None) -> Run:
    explainer, solving, process = xlogic.Explainer(model, customers(), SCHEMA), [0.0], psutil.Process()
    memory = [process.memory_info().rss / 2**20] * 2

    def clocked(query: Any) -> Any:
        def timed(*arguments: Any) -> Any:
            began = monotonic()
            answer = query(*arguments)
            solving[0] += monotonic() - began
            return answer

        return timed

    def watch() -> None:
        while not sleep(0.05):
            memory[1] = max(memory[1], process.memory_info().rss / 2**20)

    Solver._answer, Solver._is_sensitive = clocked(Solver._answer), clocked(Solver._is_sensitive)
    Thread(target=watch, daemon=True).start()
    with TemporaryDirectory() as scratch:
        began = monotonic()
        explainer.audit(rows, workers, out=folder or scratch)
        seconds = monotonic() - began
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)  # This process would wait for them to tire.
    return Run(seconds, solving[0], *memory)


def _workers(model: Any, rows: pd.DataFrame) -> None:
    one, two = (_apart(model, rows, workers) for workers in (1, 2))
    print_header("Rows", "1 worker, s", "2 workers, s", "Ratio", "Of the first: solving, s", "Overhead")
    times = f"{one.seconds:.1f}", f"{two.seconds:.1f}", f"{one.seconds / two.seconds:.2f}x"
    print_row(f"{len(rows):,}", *times, f"{one.solving:.1f}", f"{one.seconds / one.solving - 1:.1%}")


def _growth(rows: pd.DataFrame) -> None:
    """A small model, so that any growth of the audit's own is not lost in the solving."""
    model, random = trained(RandomForestClassifier(3, max_depth=3, random_state=0)).model, np.random.default_rng(0)
    print()
    print_header("Rows, 3 trees, 2 workers", "s", "ms a row", "Parent before, MB", "Parent's peak, MB")
    for size in SIZES:
        drawn = rows.sample(size, replace=True, random_state=0, ignore_index=True)
        run = _apart(model, drawn.assign(MonthlyCharges=drawn["MonthlyCharges"] + random.random(size)), 2)
        print_row(
            f"{size:,}", f"{run.seconds:.1f}", f"{1000 * run.seconds / size:.1f}", round(run.before), round(run.peak)
        )


def _beside_the_study(audit: Audit, explainer: xlogic.Explainer) -> None:
    everyone, by_class = audit.scores(), audit.scores(by="prediction")
    columns = {
        "Responsibility": everyone["responsibility"],
        "For churn": by_class.loc["Yes", "responsibility"],
        "For staying": by_class.loc["No", "responsibility"],
        "Necessary": everyone["necessary"],
        "Necessary for churn": by_class.loc["Yes", "necessary"],
        "The forest's importance": pd.Series(audit.manifest["model"]["importances"]),
    }
    ranks = {name: column.rank(ascending=False, method="min") for name, column in columns.items()}
    print_header("Feature: mean (rank)", *columns)
    for feature in everyone.index:
        print_row(feature, *(f"{column[feature]:.3f} ({ranks[name][feature]:.0f})" for name, column in columns.items()))
    slack = (everyone["responsibility_upper"] - everyone["responsibility"]).max()
    entities = audit.scores("entity")["responsibility"].round(3).to_dict()
    print(f"\nThe widest gap between a mean's bounds: {slack:.4f}. Entities: {entities}.\n")
    _directions(audit, explainer)


def _directions(audit: Audit, explainer: xlogic.Explainer) -> None:
    values = pd.DataFrame(record["values"] for record in audit.records())
    churns = pd.Series([record["prediction"] == "Yes" for record in audit.records()])
    bands = {name: pd.cut(values[name], [-np.inf, *cuts, np.inf]) for name, cuts in STUDY.items()}
    print_header("Feature", "Values", "Rows", "Predicted to churn")
    for name, groups in ({"Contract": values["Contract"]} | bands).items():
        for group, some in churns.groupby(groups, observed=True):
            print_row(name, group, f"{len(some):,}", f"{some.mean():.1%}")

    churners = [record for record in audit.records() if record["prediction"] == "Yes"]
    print()
    print_header(f"Among {len(churners):,} predicted to churn", "Rows", "Lower quartile", "Median", "Upper quartile")
    for name in STUDY:
        conditions = [c for record in churners for c in record["abductive"]["conditions"] if c["feature"] == name]
        changes = [change for record in churners if (change := record["counterfactual"]["changes"].get(name))]
        for words, cuts in {
            f"The reason needs {name} at most": [c["high"] for c in conditions if c["high"] is not None],
            f"The reason needs {name} at least": [c["low"] for c in conditions if c["low"] is not None],
            f"The cheapest way to stay raises {name} to": [c["new"] for c in changes if c["new"] > c["old"]],
            f"The cheapest way to stay lowers {name} to": [c["new"] for c in changes if c["new"] < c["old"]],
        }.items():
            print_row(words, f"{len(cuts):,}", *(f"{cut:.4g}" for cut in pd.Series(cuts).quantile([0.25, 0.5, 0.75])))

    print("\nOver the whole domain:\n")
    for verdict in (
        *(explainer.verify_rule(f'Contract == "{length}"', "No") for length in ("One year", "Two year")),
        explainer.verify_rule("tenure > 18", "No"),
        explainer.monotonicity("tenure", "up", "No"),
        explainer.monotonicity("MonthlyCharges", "up", "Yes"),
        explainer.fairness(["gender"]),
    ):
        print(f"- {lines(verdict)[0]}", *(line.strip() for line in lines(verdict) if "of the data" in line))
    print()

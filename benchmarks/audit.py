"""Audits: all of Telco, and how they scale with workers and rows."""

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

SAMPLE = 800  # Rows for the comparison of workers.
SIZES = 1_500, 15_000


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

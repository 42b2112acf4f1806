"""Reasons and counterfactuals for the models that organisations deploy, each with its library's default settings.

A model is fitted once and kept in RESULTS/models; delete its file to fit it again. Each line is measured in a fresh
process, so that the peak memory leaves out training and other models.
"""

import pickle
import re
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import xlogic
from benchmarks.cases import MIXED, Run, milliseconds, print_header, print_row, timed
from benchmarks.deployed_models import MODELS

ROWS = 10
OTHER_ROWS = 200  # How many training rows are given a reason's values, to check that they get its class.


def main(run: Run) -> None:
    (run.results / "models").mkdir(exist_ok=True)
    print_header(
        *("Model", "Data", "Reasons proved", "Median ms", "Counterfactuals proved", "Median ms"),
        *("Import, s", "Peak, MB"),
    )
    paths = [path for path in sorted(run.data.rglob("*.csv")) if path.stem in MIXED]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in MODELS:
            for path in (path for path in paths if run.wants(path.stem, name)):
                if not _kept(run, name, path).exists():
                    pool.submit(_fit, run, name, path).result()
                print_row(name, path.stem, *pool.submit(_measure, run, name, path).result())


def _kept(run: Run, name: str, path: Path) -> Path:
    stem = re.sub(r"\W+", "-", f"{name} {path.stem} {run.seed}")
    return run.results / "models" / f"{stem}{MODELS[name].suffix or '.pickle'}"


def _fit(run: Run, name: str, path: Path) -> None:
    train, _, classes = run.split(path)
    np.random.seed(run.seed)  # Models that are given no seed draw from this one.
    fitted = MODELS[name].fit(train, classes)
    _kept(run, name, path).write_bytes(fitted if MODELS[name].suffix else pickle.dumps(fitted))


def _measure(run: Run, name: str, path: Path) -> tuple[str, ...]:
    deployed, kept = MODELS[name], _kept(run, name, path)
    train, test, _ = run.split(path)
    model = xlogic.load_model(kept) if deployed.suffix else pickle.loads(kept.read_bytes())
    explainer, import_seconds = timed(xlogic.Explainer, model, train, **deployed.options)
    for query in explainer.abductive, explainer.counterfactual:  # Loads the compiled code.
        query(train.iloc[0], time_limit=0.1)

    def check(rows: pd.DataFrame, expected: Any, what: str) -> None:
        if not (np.ravel(deployed.predict(model, rows)) == expected).all():
            raise SystemExit(f"{name} on {path.stem}: the model's own predict refutes {what}")

    reasons, counterfactuals = [], []
    for place in range(run.rows or ROWS):
        row = test.iloc[[place]]
        reasons.append(timed(explainer.abductive, row))
        counterfactuals.append(timed(explainer.counterfactual, row))
        reason, counterfactual = reasons[-1][0], counterfactuals[-1][0]
        others = train.head(OTHER_ROWS).assign(**{feature: row[feature].iloc[0] for feature in reason.features})
        check(pd.concat([row, others]), reason.prediction, f"the reason for test row {place}")
        if counterfactual.row is not None:
            check(counterfactual.row, counterfactual.new_prediction, f"the counterfactual for test row {place}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return *_summary(reasons), *_summary(counterfactuals), f"{import_seconds:.2f}", f"{peak:,.0f}"


def _summary(answers: list[tuple[Any, float]]) -> tuple[str, str]:
    proved = sum(answer.proved for answer, _ in answers)
    return f"{proved}/{len(answers)}", milliseconds(median(seconds for _, seconds in answers))

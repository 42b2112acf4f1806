"""The hard queries on each library's default model, in a Pipeline: how many rows are proved, and how soon."""

import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import xlogic
from benchmarks.cases import LIMIT, Case, Run, entities_for, milliseconds, print_header, print_row, timed
from benchmarks.further_data import FURTHER, HELD_OUT
from benchmarks.race import Trial, record

DATA = ("german", "spambase", *FURTHER)
BOOSTERS, FOREST, CATBOOST = ("XGBoost default", "LightGBM default"), "Forest default", "CatBoost default"
LINEAR = ("Logistic", "Logistic, curved", "Logistic, float32")


class Work(NamedTuple):
    models: tuple[str, ...]
    query: str
    options: dict[str, str]


WORKS = {
    "nearest": Work((*LINEAR, FOREST, CATBOOST), "counterfactual", {}),
    "causes": Work(("Logistic", *BOOSTERS, FOREST), "responsibility", {}),
    "entities": Work(BOOSTERS[:1], "responsibility", {"level": "entity"}),
    "expected": Work(BOOSTERS[:1], "responsibility", {"kind": "expected"}),
    "reason": Work((FOREST,), "abductive", {}),
}
ANSWERS: dict[str, Callable[[Any], Any]] = {
    "counterfactual": lambda result: result.cost,
    "responsibility": lambda result: result.scores.tolist(),
    "abductive": lambda result: result.features,
}


def main(run: Run) -> None:
    """`--matching` can name works too, and several data sets."""
    works, data = ([name for name in names if name in run.matching] or list(names) for names in (WORKS, DATA))
    run = run._replace(matching=[word for word in run.matching if word not in (*WORKS, *DATA)])
    for case in run.cases(10, data, dict.fromkeys(model for name in works for model in WORKS[name].models), piped=True):
        own = [name for name in works if case.model_name in WORKS[name].models]
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # So each case has a peak of memory of its own.
            apart.submit(_measure, run, case, own).result()
    summarise([json.loads(line) for line in (run.results / "defaults.jsonl").read_text().splitlines()])


def summarise(records: list[dict[str, Any]]) -> None:
    """A line for each work and model. Its time is the median of the cases' medians."""
    names = "Proved, tuned on", "Proved, held out", "Median ms", "Over `predict`", "Exact scores", "Peak MB"
    print_header("Work", "Model", *names)
    for work, model in ((name, model) for name, one in WORKS.items() for model in one.models):
        if some := [one for one in records if one["work"] == work and one["case"].split(", ", 1)[1] == model]:
            is_held = np.array([one["case"].split(", ")[0] in HELD_OUT for one in some])
            times, predicting = (
                np.array([one["times"]["xlogic"] for one in some]),
                [one["predict_seconds"] for one in some],
            )
            counts = (f"{np.isfinite(part).sum()}/{part.size}" for part in (times[~is_held], times[is_held]))
            medians, shares = np.median(times, axis=1), [one["exact_share"] for one in some if "exact_share" in one]
            speed = milliseconds(median(medians)), f"{median(medians / predicting):.1f}x"
            peak = f"{max(one['peak_mb'] for one in some):,.0f}"
            print_row(work, model, *counts, *speed, f"{np.mean(shares):.1%}" if shares else "", peak)


def _measure(run: Run, case: Case, works: list[str]) -> None:
    explainer = xlogic.Explainer(case.model, case.train, entities_for(case), time_limit=LIMIT)
    rows = [case.test.iloc[[k]] for k in range(len(case.test))]
    predicting = median(timed(case.model.predict, row)[1] for row in rows)
    for name in works:
        _, query, options = WORKS[name]
        getattr(explainer, query)(case.train.iloc[[0]], time_limit=0.3, **options)  # It loads the compiled code.
        results = [timed(getattr(explainer, query), row, **options) for row in rows]
        trials = [Trial(ANSWERS[query](result) if result.proved else None, seconds) for result, seconds in results]
        more = {"predict_seconds": predicting}
        if query == "responsibility":
            more["exact_share"] = np.mean([result.scores == result.upper for result, _ in results])
            more["mean_gap"] = np.mean([result.upper - result.scores for result, _ in results])
        record(run, name, case, {"xlogic": trials}, [], **more)

"""The responsibility of every feature, beside CP-SAT, which minimises a contingency for each."""

from collections.abc import Iterator
from functools import partial
from time import process_time

import numpy as np

import xlogic
from benchmarks.cases import LIMIT, MIXED, Case, Run, warmed
from benchmarks.cpsat_peer import Ensemble, Formula, baselines, pivoting
from benchmarks.race import Job, each_row, race, tried

DATA = (*MIXED, "ionosphere", "magic", "phoneme", "wdbc")


def main(run: Run) -> None:
    for case in run.cases(10, DATA, ["XGBoost 50x4", "Forest 100x6"]):
        explainer = warmed(case)
        explainer.responsibility(case.train.iloc[0], time_limit=0.5)
        ours = {"xlogic": tried(each_row(partial(_scores, explainer), case), run.patience)}
        race(run, "responsibility", case, ours, baselines(_cpsat), lambda _, a, b: np.allclose(a, b))


def _scores(explainer: xlogic.Explainer, row: object) -> list[float] | None:
    result = explainer.responsibility(row)
    return result.scores[list(explainer.features)].tolist() if result.proved else None


def _cpsat(settings: dict, case: Case) -> Iterator[Job]:
    def scores(formulas: dict[int, Formula]) -> list[float]:
        end = process_time() + LIMIT
        sizes = [formulas[f].solve(end) if f in formulas else None for f in range(case.test.shape[1])]
        return [0.0 if size is None else 1 / (1 + size) for size in sizes]

    ensemble = Ensemble(case.model, settings)
    for row, label in case.labelled_rows():
        formulas = {feature: pivoting(ensemble, label, feature) for feature in ensemble.thresholds}
        for feature, formula in formulas.items():
            formula.fix(row, [feature])
            formula.count_changes(row)
        yield partial(scores, formulas)

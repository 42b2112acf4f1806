"""Whether a change of one column can ever change the class, beside CP-SAT. Each column counts as a row."""

from collections.abc import Iterator
from functools import partial
from time import process_time

import xlogic
from benchmarks.cases import LIMIT, Case, Run, warmed
from benchmarks.cpsat_peer import Ensemble, baselines, pivoting
from benchmarks.race import Job, race, tried

PROTECTED = {
    "telco": ["gender", "SeniorCitizen", "Partner"],
    "adult": ["sex", "race", "native-country"],
    "german": ["personal_status", "age_cat", "foreign_worker"],
}


def main(run: Run) -> None:
    for case in run.cases(0, PROTECTED):
        explainer = warmed(case)
        explainer.fairness([case.train.columns[-1]], time_limit=0.5)
        ours = {"xlogic": tried(partial(_holds, explainer, column) for column in _columns(case))}
        race(run, "fairness", case, ours, baselines(_cpsat), lambda _, a, b: a == b)


def _columns(case: Case) -> list[str]:
    """The protected columns, and others to make ten."""
    return list(dict.fromkeys([*PROTECTED[case.data_name], *case.train]))[:10]


def _holds(explainer: xlogic.Explainer, column: str) -> bool | None:
    return explainer.fairness([column]).holds


def _cpsat(settings: dict, case: Case) -> Iterator[Job]:
    ensemble = Ensemble(case.model, settings)
    for feature in map(case.train.columns.get_loc, _columns(case)):
        formula = pivoting(ensemble, 0, feature)
        yield lambda formula=formula: formula.solve(process_time() + LIMIT) is None

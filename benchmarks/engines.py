"""One abductive explanation from the SAT and SMT engines, beside CP-SAT."""

from collections.abc import Iterator
from functools import partial

import xlogic
from benchmarks import cpsat_peer
from benchmarks.abductive import is_reason, reason
from benchmarks.cases import Case, Run, warmed
from benchmarks.race import Job, each_row, race, tried


def main(run: Run) -> None:
    for case in run.cases(10, models=["XGBoost 50x4"]):
        ours = {name: tried(each_row(partial(reason, warmed(case, name)), case)) for name in ("sat", "smt")}
        race(run, "engines", case, ours, cpsat_peer.baselines(_cpsat), partial(_agree, case, warmed(case)))


def _cpsat(settings: dict, case: Case) -> Iterator[Job]:
    ensemble, names = cpsat_peer.Ensemble(case.model, settings), list(case.test)
    for row, label in case.labelled_rows():
        formulas = cpsat_peer.flipping(ensemble, label)
        yield lambda row=row, formulas=formulas: [names[f] for f in cpsat_peer.reason(formulas, row)]


def _agree(case: Case, search: xlogic.Explainer, k: int, ours: list[str], theirs: list[str]) -> bool | None:
    return is_reason(case, search, k, ours) and is_reason(case, search, k, theirs)

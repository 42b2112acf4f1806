"""The smallest abductive explanation and the first 1,000, beside the same duality loops over Veritas."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import xlogic
from benchmarks.cases import Case, Run, warmed
from benchmarks.race import Job, each_row, race, tried
from benchmarks.veritas_peer import Oracle, Peer

MANY = 1000


def main(run: Run) -> None:
    works = {"smallest": (_our_smallest, _their_smallest), "first": (_our_first, _their_first)}
    for case in run.cases(10):
        explainer = warmed(case)
        explainer.abductive(case.train.iloc[0], smallest=True, time_limit=0.1)
        next(explainer.all_abductive(case.train.iloc[0], time_limit=0.1), None)
        for work, (ours, theirs) in works.items():
            trials = {"xlogic": tried(each_row(partial(ours, explainer), case), run.patience)}
            race(run, work, case, trials, {"Veritas": partial(_veritas, theirs)}, lambda _, a, b: a == b)


def _our_smallest(explainer: xlogic.Explainer, row: object) -> int | None:
    result = explainer.abductive(row, smallest=True)
    return len(result.features) if result.proved else None


def _our_first(explainer: xlogic.Explainer, row: object) -> int | None:
    count = len(list(islice(every := explainer.all_abductive(row), MANY)))
    return count if count == MANY or every.complete else None


def _their_smallest(oracle: Oracle) -> int:
    return len(oracle.smallest_reason())


def _their_first(oracle: Oracle) -> int:
    return len(list(islice(oracle.reasons(), MANY)))


def _veritas(count: Callable[[Oracle], int], case: Case) -> Iterator[Job]:
    peer = Peer(case.model)
    for row, label in case.labelled_rows():
        yield lambda row=row, label=label: count(Oracle(peer, row, label))

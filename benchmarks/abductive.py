"""One abductive explanation, side by side with Veritas."""

from collections.abc import Iterator
from functools import partial

import xlogic
from benchmarks.cases import Case, Run, warmed
from benchmarks.race import Job, each_row, race, tried
from benchmarks.veritas_peer import Oracle, Peer
from xlogic.clock import OutOfTime

CHECKING = 0.2  # Seconds for one tool to check the other's reason.


def main(run: Run) -> None:
    for case in run.cases(11):
        explainer = warmed(case)
        ours = {"xlogic": tried(each_row(partial(reason, explainer), case))}
        race(
            run,
            "abductive",
            case,
            ours,
            {"Veritas": veritas_reasons},
            partial(_agree, case, explainer, Peer(case.model)),
        )


def reason(explainer: xlogic.Explainer, row: object) -> tuple[str, ...] | None:
    result = explainer.abductive(row)
    return result.features if result.proved else None


def is_reason(case: Case, explainer: xlogic.Explainer, k: int, features: list[str]) -> bool | None:
    return explainer.verify(case.test.iloc[k], features, minimal=True, time_limit=CHECKING).holds


def veritas_reasons(case: Case) -> Iterator[Job]:
    peer, names = Peer(case.model), list(case.test)
    for row, label in case.labelled_rows():
        yield lambda row=row, label=label: [names[f] for f in Oracle(peer, row, label).reason(peer.used)]


def _agree(case: Case, explainer: xlogic.Explainer, peer: Peer, k: int, ours: list, theirs: list) -> bool | None:
    """A row has many reasons, so each tool checks the other's."""
    oracle = Oracle(peer, *list(case.labelled_rows())[k], CHECKING)
    try:
        refuted = oracle.flip({case.test.columns.get_loc(name) for name in ours} & set(peer.used)) is not None
    except OutOfTime:
        return is_reason(case, explainer, k, theirs) and None
    return not refuted and is_reason(case, explainer, k, theirs)

"""The smallest abductive explanation and the first 1,000, beside the same duality loops over Veritas."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from benchmarks.cases import Case, cases, milliseconds, print_header, print_row, timed, warmed
from benchmarks.veritas_peer import Oracle, Peer
from xlogic.clock import OutOfTime

ROWS, MANY = 3, 1000
Count = Callable[[int], int | None]  # For a row: how many features, or reasons; None if time ran out.


def main(folder: Path) -> None:
    names = [
        f"{job}: {column}" for job in ("Smallest", "First 1,000") for column in ("xlogic ms", "Veritas ms", "ratio")
    ]
    print_header("Data", "Model", *names)
    ratios: dict[str, list[float]] = {"Smallest": [], "First 1,000": []}
    for case in cases(folder):
        cells = []
        for found, (ours, theirs) in zip(ratios.values(), _jobs(case), strict=True):
            (our_counts, our_time), (their_counts, their_time) = _median_time(ours), _median_time(theirs)
            assert all(a == b for a, b in zip(our_counts, their_counts, strict=False) if None not in (a, b)), case[:2]
            found += [their_time / our_time] * bool(np.isfinite(their_time))
            cells += [
                milliseconds(our_time),
                milliseconds(their_time),
                f"{found[-1]:.1f}" if their_time < np.inf else "-",
            ]
        print_row(case.data_name, case.model_name, *cells)
    for job, found in ratios.items():
        print(f"\n{job}: {geometric_mean(found):.1f}x on {len(found)} cases, at least {min(found):.1f}x.")


def _jobs(case: Case) -> list[tuple[Count, Count]]:
    explainer = warmed(case)
    peer, rows, labels = (
        Peer(case.model),
        [case.test.iloc[k] for k in range(ROWS)],
        case.model.predict(case.test[:ROWS]),
    )

    def our_smallest(k: int) -> int | None:
        result = explainer.abductive(rows[k], smallest=True)
        return len(result.features) if result.proved else None

    def our_first(k: int) -> int | None:
        count = len(list(islice(every := explainer.all_abductive(rows[k]), MANY)))
        return count if count == MANY or every.complete else None

    def theirs(job: Callable[[Oracle], object], k: int) -> int | None:
        try:
            return len(list(job(Oracle(peer, rows[k].to_numpy(), labels[k]))))
        except OutOfTime:
            return None

    return [
        (our_smallest, partial(theirs, Oracle.smallest_reason)),
        (our_first, partial(theirs, lambda oracle: islice(oracle.reasons(), MANY))),
    ]


def _median_time(job: Count) -> tuple[list[int | None], float]:
    """It stops once the median is out of reach."""
    counts, times = [], [np.inf] * ROWS
    for k in range(ROWS):
        if counts.count(None) <= ROWS // 2:
            count, seconds = timed(job, k)
            counts.append(count)
            times[k] = np.inf if count is None else seconds
    return counts, median(times)

"""One abductive explanation, side by side with Veritas."""

from pathlib import Path
from statistics import geometric_mean, mean, median

import numpy as np

from benchmarks.cases import Case, cases, milliseconds, print_header, print_row, timed, warmed
from benchmarks.veritas_peer import Oracle, Peer, Unfinished

ROWS = 11


def main(folder: Path) -> None:
    print_header("Data", "Model", "xlogic ms", "Veritas ms", "Ratio", "xlogic size", "Veritas size", "Proved")
    ratios, our_sizes, their_sizes = [], [], []
    for case in cases(folder):
        explainer, peer = warmed(case), Peer(case.model)
        ours, our_times = zip(*(timed(explainer.abductive, case.test.iloc[k]) for k in range(ROWS)), strict=True)
        sizes, their_times = _with_veritas(case, peer, ours)
        ratio = median(their_times) / median(our_times)
        both = [len(ours[k].features) for k in sizes] or [np.nan], list(sizes.values()) or [np.nan]
        if finished := bool(np.isfinite(ratio)):
            ratios.append(ratio)
            our_sizes += both[0]
            their_sizes += both[1]
        print_row(
            *(case.data_name, case.model_name, milliseconds(median(our_times)), milliseconds(median(their_times))),
            *([f"{ratio:.1f}", *(f"{mean(some):.1f}" for some in both)] if finished else ["-"] * 3),
            f"{sum(result.proved for result in ours)}/{ROWS}",
        )
    print(
        f"\nVeritas finishes {len(ratios)} cases. On those: {geometric_mean(ratios):.1f}x as a geometric mean and at "
        f"least {min(ratios):.1f}x, with {mean(our_sizes):.1f} features a reason against {mean(their_sizes):.1f}."
    )


def _with_veritas(case: Case, peer: Peer, ours: tuple) -> tuple[dict[int, int], list[float]]:
    """The size for each row that it finishes, and every time. It stops once the median is out of reach."""
    sizes, times = {}, [np.inf] * ROWS
    for k, result in enumerate(ours):
        if k - len(sizes) > ROWS // 2:
            break
        row = case.test.iloc[k].to_numpy()
        try:
            reason, times[k] = timed(lambda: Oracle(peer, row, result.prediction).reason(peer.used))  # noqa: B023
            sizes[k] = len(reason)
            if times[k] < 0.1:  # Where it is quick, Veritas also checks that xlogic's reason suffices.
                fixed = [case.test.columns.get_loc(name) for name in result.features]
                assert Oracle(peer, row, result.prediction).flip(fixed) is None, (case.data_name, case.model_name, k)
        except Unfinished:
            pass
    return sizes, times

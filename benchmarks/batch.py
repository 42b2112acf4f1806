"""Many reasons through `batch`, side by side with shap's TreeExplainer and Veritas on the same rows."""

from itertools import islice
from statistics import geometric_mean, mean

import shap

import xlogic
from benchmarks.abductive import veritas_reasons
from benchmarks.cases import Case, Run, milliseconds, print_header, print_row, timed, warmed
from benchmarks.race import tried

FEWEST_ROWS, PEER_SECONDS = 10, 3.0  # Veritas gets so many rows, and then more for as long as this time lasts.


def main(run: Run) -> None:
    names = "batch, ms a row", "Single calls", "shap", "Over shap", "Over Veritas", "Oracle calls"
    print_header("Data", "Model", "Rows", "Proved", *names)
    ratios: dict[str, list[float]] = {"shap": [], "Veritas": []}
    for case in run.cases(200):
        explainer, peer, rows = warmed(case), shap.TreeExplainer(case.model), list(case.rows())
        explainer.batch(case.train[:2])
        peer.shap_values(case.train[:2], check_additivity=False)
        results, ours = timed(explainer.batch, case.test)
        _, singly = timed(lambda explainer=explainer, rows=rows: list(map(explainer.abductive, rows)))
        _, theirs = timed(peer.shap_values, case.test, check_additivity=False)
        ratios["shap"].append(theirs / ours)
        ratios["Veritas"].append(_over_veritas(case, explainer))
        times = (milliseconds(seconds / len(rows)) for seconds in (ours, singly, theirs))
        proved, calls = sum(one.proved for one in results), mean(one.statistics.oracle_calls for one in results)
        latest = (f"{some[-1]:.2f}x" for some in ratios.values())
        print_row(case.data_name, case.model_name, len(rows), proved, *times, *latest, f"{calls:.1f}")
    for name, some in ratios.items():
        print(f"\nOver {len(some)} cases: {geometric_mean(some):.2f}x {name}, and {min(some):.2f}x at worst.")


def _over_veritas(case: Case, explainer: xlogic.Explainer) -> float:
    """A row that Veritas does not finish counts with the time that it had, so the ratio is a lower bound."""
    jobs = veritas_reasons(case)
    seconds = [trial.seconds for trial in tried(islice(jobs, FEWEST_ROWS))]
    while sum(seconds) < PEER_SECONDS and (more := tried(islice(jobs, 1))):
        seconds.append(more[0].seconds)
    return sum(seconds) / timed(explainer.batch, case.test[: len(seconds)])[1]

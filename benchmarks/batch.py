"""Many reasons through `batch`, side by side with shap's TreeExplainer on the same rows, and with single calls."""

from statistics import geometric_mean, mean

import shap

from benchmarks.cases import Run, milliseconds, print_header, print_row, timed, warmed


def main(run: Run) -> None:
    print_header("Data", "Model", "Rows", "Proved", "batch, ms a row", "Single calls", "shap", "Ratio", "Oracle calls")
    ratios = []
    for case in run.cases(200):
        explainer, peer, rows = warmed(case), shap.TreeExplainer(case.model), list(case.rows())
        explainer.batch(case.train[:2])
        peer.shap_values(case.train[:2], check_additivity=False)
        results, ours = timed(explainer.batch, case.test)
        _, singly = timed(lambda explainer=explainer, rows=rows: list(map(explainer.abductive, rows)))
        _, theirs = timed(peer.shap_values, case.test, check_additivity=False)
        ratios.append(theirs / ours)
        times = (milliseconds(seconds / len(rows)) for seconds in (ours, singly, theirs))
        proved, calls = sum(one.proved for one in results), mean(one.statistics.oracle_calls for one in results)
        print_row(case.data_name, case.model_name, len(rows), proved, *times, f"{ratios[-1]:.2f}x", f"{calls:.1f}")
    print(f"\nOver {len(ratios)} cases: {geometric_mean(ratios):.2f}x shap, and {min(ratios):.2f}x at worst.")

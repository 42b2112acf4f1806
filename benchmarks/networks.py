"""ReLU networks in a Pipeline: the share of answers that are proved, and one reason beside two other exact methods."""

import resource
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from statistics import median
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

import xlogic
from benchmarks import network_peers
from benchmarks.cases import LIMIT, MIXED, Case, Run, milliseconds, print_header, print_row, timed
from xlogic.clock import OutOfTime

DATA, RADIUS, SAMPLES = (*MIXED, "wdbc"), 0.1, 2_000


def main(run: Run) -> None:
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    print_header("Data", "Network", "Query", "Proved", "Median ms", "Slowest ms", "Median features")
    for case in run.cases(30, DATA, ["MLP default"], piped=True):
        _count(case, "abductive")
        _count(case, "counterfactual")
    for case in run.cases(10, DATA, ["MLP 64x32"], piped=True):
        _count(case, "abductive", radius=RADIUS)
        _count(case, "counterfactual")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB\n")
    peers = {"CROWN, gradients and HiGHS": network_peers.baseline}
    peers |= {"Marabou": network_peers.marabou} if find_spec("maraboupy") else {}
    print_header("Data", "xlogic ms", *(f"{name}: {what}" for name in peers for what in ("finished", "ratio")))
    for case in run.cases(10, DATA, ["MLP raced"], piped=True):
        _race(case, list(peers.values()))


def _count(case: Case, query: str, **options: Any) -> None:
    explainer = xlogic.Explainer(case.model, case.train, time_limit=LIMIT)
    answers, times = zip(*(timed(getattr(explainer, query), row, **options) for row in case.rows()), strict=True)
    for place, answer in enumerate(answers):
        if query == "abductive":
            is_valid = (
                case.model.predict(_variants(case, place, answer.features, **options)) == answer.prediction
            ).all()
        else:
            is_valid = answer.row is not None and case.model.predict(answer.row)[0] != answer.prediction
        if not is_valid:
            raise SystemExit(f"{query} is wrong for row {place} of {case.data_name}")
    sizes = [len(one.features if query == "abductive" else one.changes) for one in answers]
    proved = f"{sum(one.proved for one in answers)}/{len(answers)}"
    asked = query + "".join(f", {name}={value}" for name, value in options.items())
    print_row(
        case.data_name, case.model_name, asked, proved, *map(milliseconds, (median(times), max(times))), median(sizes)
    )


def _variants(case: Case, place: int, fixed: tuple[str, ...], radius: float = np.inf) -> pd.DataFrame:
    """Rows that keep the fixed values. Most of their free numbers are at an end of their range."""
    random, rows = np.random.default_rng(0), case.test.iloc[[place] * SAMPLES].copy()
    for name in (name for name in rows if name not in fixed):
        seen, own = case.train[name], rows[name].iloc[0]
        if seen.dtype.kind not in "if":
            rows[name] = random.choice(seen.unique(), SAMPLES)
            continue
        reach = radius * (seen.max() - seen.min())
        low, high = max(min(seen.min(), own), own - reach), min(max(seen.max(), own), own + reach)
        values = low + (high - low) * np.clip(random.uniform(-2, 3, SAMPLES), 0, 1)
        rows[name] = own + np.trunc(values - own) if seen.dtype.kind == "i" else values
    return rows


def _race(case: Case, peers: list[Callable[..., bool]]) -> None:
    """All try the features in xlogic's order, over real numbers, and so must find the same reason."""
    reals = dict.fromkeys(case.train.select_dtypes("number"), float)
    case = case._replace(train=case.train.astype(reals), test=case.test.astype(reals))
    explainer = xlogic.Explainer(case.model, case.train, time_limit=LIMIT)
    reasons, times = zip(*(timed(explainer.abductive, row) for row in case.rows()), strict=True)

    def timings(flips: Callable[..., bool]) -> Iterator[tuple[float, bool]]:
        """The CPU time for each row, and whether it was finished. If not, the time is a lower bound."""
        for place, row in enumerate(case.rows()):
            context, start = explainer.core.binding.context(row, "feature"), process_time()
            try:
                found = network_peers.reason(case, place, [context.level.names[g] for g in context.order], flips)
            except OutOfTime:
                yield process_time() - start, False
                continue
            if reasons[place].proved and found != set(reasons[place].features):
                print(f"{flips.__name__} finds another reason for row {place} of {case.data_name}: {sorted(found)}")
            yield process_time() - start, True

    cells = []
    for theirs, ends in (zip(*timings(flips), strict=True) for flips in peers):
        finished, ratio = sum(ends), median(np.divide(theirs, times))
        cells += [f"{finished}/{len(theirs)}", "at least " * (finished < len(theirs)) + f"{ratio:.0f}x"]
    print_row(case.data_name, milliseconds(median(times)), *cells)

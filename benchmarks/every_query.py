"""Each kind of query once through Python and once as a command, on a small data set and a large one."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import skops.io
from sklearn.base import clone

import xlogic
from benchmarks.cases import Case, Run, milliseconds, print_header, print_row, timed
from benchmarks.command import in_new_python

CASES = {"telco": ("Forest 100x6", "gender"), "adult": ("XGBoost default", "sex")}  # A model, and a protected column.
COMMAND = "from xlogic.cli import main; main()"
Query = Callable[[xlogic.Explainer], Any]


def main(run: Run) -> None:
    print_header("Data", "Command", "Python, first call, ms", "Second call, ms", "Command, s")
    for data_name, (model_name, protected) in CASES.items():
        for case in run.cases(1, [data_name], [model_name], piped=True):
            with TemporaryDirectory() as folder:
                _measure(case, protected, Path(folder))


def _measure(case: Case, protected: str, folder: Path) -> None:
    half = case.train[::2]
    other = clone(case.model).fit(half, case.model.predict(half))
    skops.io.dump(case.model, folder / "model.skops")
    skops.io.dump(other, folder / "other.skops")
    case.train.to_csv(folder / "data.csv", index=False)
    for command, query in _queries(case, protected, other, folder):
        explainer = xlogic.Explainer(case.model, case.train)
        first, second = (milliseconds(timed(query, explainer)[1]) for _ in range(2))
        name, *options = command.split()
        _, seconds = in_new_python(COMMAND, name, "model.skops", "data.csv", *options, folder=folder, statuses=(0, 1))
        print_row(case.data_name, f"`{command}`", first, second, f"{seconds:.1f}")


def _queries(case: Case, protected: str, other: Any, folder: Path) -> Iterator[tuple[str, Query]]:
    place = int(case.model.predict(case.train).argmax())
    row, at = case.train.iloc[place], f"--row {place}"
    yield f"abductive {at}", lambda e: e.abductive(row)
    yield f"abductive {at} --certificate c.json", lambda e: e.abductive(row).certificate(folder / "c.json")
    yield f"principal-reasons {at}", lambda e: e.principal_reasons(row)
    yield f"counterfactual {at} --count 3", lambda e: e.counterfactuals(row)
    plausible = cache(lambda: xlogic.Explainer(case.model, case.train, plausible=0.95))
    yield f"counterfactual {at} --plausible", lambda _: plausible().counterfactual(row)
    yield f"robustness {at}", lambda e: e.robustness(row)
    yield f"explain {at}", lambda e: e.explain(row)
    yield f"notice {at} --declined 1 --immutable {protected}", lambda e: e.notice(row, 1, immutable=protected).text
    yield f"fairness --protected {protected}", lambda e: e.fairness(protected)
    yield f"group-fairness --protected {protected} --target 0", lambda e: e.group_fairness(protected, target=0)
    yield f"proxies --protected {protected}", lambda e: e.proxies(protected)
    yield "compare other.skops", lambda e: e.compare(other)
    yield "score-range", lambda e: e.score_range()
    yield f"sensitivity --features {protected}", lambda e: e.sensitivity(protected)

"""Warm `xlogic explain`, less its solving time, beside a script that only loads the model and data and predicts."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import skops.io

from benchmarks.cases import Case, Run
from benchmarks.race import Trial, record

# The command as it is, but for a stopwatch round the one call that solves.
COMMAND = """
import sys, time
from xlogic.cli import main, queries

def load_row(args, load=queries.load_row):
    explainer, row = load(args)

    def explain(*arguments, solve=explainer.explain, **options):
        began = time.process_time()
        result = solve(*arguments, **options)
        print(time.process_time() - began, file=sys.stderr)
        return result

    explainer.explain = explain
    return explainer, row

queries.load_row = load_row
main()
"""
LOADING = {
    ".skops": "import skops.io; model = skops.io.load(sys.argv[1], trusted=sys.argv[4:])",
    ".ubj": "import xgboost; model = xgboost.XGBClassifier(); model.load_model(sys.argv[1])",
}
SCRIPT = "import sys, pandas; {}; print(model.predict(pandas.read_csv(sys.argv[2]).iloc[[int(sys.argv[3])]])[0])"


def main(run: Run) -> None:
    with TemporaryDirectory() as folder:
        for case in run.cases(10, ["telco"], ["Forest 100x6", "Logistic"], piped=True):
            skops.io.dump(case.model, path := Path(folder, "model.skops"))
            _measure(run, case, path, skops.io.get_untrusted_types(file=path))
        for case in run.cases(10, ["spambase"], ["XGBoost default"]):
            case.model.save_model(path := Path(folder, "model.ubj"))
            _measure(run, case, path, [])


def _measure(run: Run, case: Case, model: Path, trusted: list[str]) -> None:
    case.train.to_csv(data := model.with_name("data.csv"), index=False)
    ours, theirs = [], []
    for row in map(str, [0, *range(len(case.test))]):  # The first run warms the caches.
        done, seconds = in_new_python(COMMAND, "explain", model, data, "--row", row, "--time-limit", "1", "--json")
        ours.append(Trial(json.loads(done.stdout)["prediction"], seconds - float(done.stderr.split()[-1])))
        done, seconds = in_new_python(SCRIPT.format(LOADING[model.suffix]), model, data, row, *trusted)
        theirs.append(Trial(int(done.stdout), seconds))
    checks = [a.answer == b.answer for a, b in zip(ours[1:], theirs[1:], strict=True)]
    record(run, "command", case, {"xlogic": ours[1:], "script": theirs[1:]}, checks)


def in_new_python(
    *arguments: str | Path, folder: Path | None = None, statuses: Collection[int] = (0,), **variables: str
) -> tuple[subprocess.CompletedProcess, float]:
    """Run a program, which must end with one of these statuses, and count its CPU time."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    caching = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # Else a checkout, unlike a wheel, is compiled each time.
    before = spent()
    command = [sys.executable, "-c", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=folder, env=caching | variables)
    if done.returncode not in statuses:
        raise RuntimeError(f"{arguments[1:]} ended with status {done.returncode}: {done.stderr}")
    return done, spent() - before

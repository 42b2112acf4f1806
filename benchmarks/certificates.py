"""What certificates cost on the demo model: to write, on disk, and to check."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.linear_model import LogisticRegression

import xlogic
from benchmarks.cases import milliseconds, print_header, print_row, timed
from xlogic.demo.telco import Churn, trained
from xlogic.proofs import checker

ROWS = {"abductive": 31, "counterfactual": 11, "responsibility": 3}
CHECKED = {"abductive": 31, "counterfactual": 11, "responsibility": 1}
LIMITS = {"MonthlyCharges": {"step": 5, "min": 30}}
WIDER: dict[str, Callable[[xlogic.Explainer, Any], Any]] = {
    "smallest reason": lambda explainer, row: explainer.abductive(row, smallest=True),
    "attribution": lambda explainer, row: explainer.attribution(row),
    "minimal responsibility": lambda explainer, row: explainer.responsibility(row, kind="minimal"),
    "counterfactual": lambda explainer, row: explainer.counterfactual(row),
    "with `max_changes`, `min`, `step`": lambda explainer, row: explainer.counterfactual(
        row, max_changes=2, limits=LIMITS
    ),
    "under `l2`": lambda explainer, row: explainer.counterfactual(row, cost="l2"),
    "with a margin": lambda explainer, row: explainer.counterfactual(row, margin=0.01),
    "notice": lambda explainer, row: explainer.notice(row, immutable=()),
}
WIDER_ROWS = 3


def main() -> None:
    churn = trained()
    _plain(churn)
    print()
    _wider({"forest": churn, "logistic": trained(LogisticRegression())})


def _wider(models: dict[str, Churn]) -> None:
    print_header("Query", "Model", "Proved", "Certified", "Solving ms", "Certifying ms", "MB")
    explainers = {name: xlogic.Explainer(churn.model, churn.train) for name, churn in models.items()}
    with TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        for (query, ask), (name, churn) in product(WIDER.items(), models.items()):
            answers = [timed(ask, explainers[name], churn.test.iloc[k + 2]) for k in range(WIDER_ROWS)]
            proved, done = [(result, seconds) for result, seconds in answers if result.proved], []
            for result, seconds in proved:
                with suppress(xlogic.QueryError):
                    done.append((seconds, timed(result.certificate, path)[1], path.stat().st_size / 1e6))
            solving, certifying, size = map(median, zip(*done, strict=True)) if done else [inf] * 3
            print_row(query, name, len(proved), len(done), *map(milliseconds, (solving, certifying)), f"{size:.2f}")


def _plain(churn: Churn) -> None:
    explainer = xlogic.Explainer(churn.model, churn.train)
    print_header("Query", "Rows", "Solving ms", "Certifying ms", "Ratio", "MB", "Checking s")
    with TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        for _, row in churn.train.groupby(churn.model.predict(churn.train)).head(1).iterrows():
            explainer.abductive(row).certificate(path)  # Each class's problem is set up once.
        for query, count in ROWS.items():
            solving, certifying, sizes, checking = [], [], [], []
            for k in range(count):
                result, seconds = timed(getattr(explainer, query), churn.test.iloc[k + 2])
                solving.append(seconds)
                certifying.append(timed(result.certificate, path)[1])
                sizes.append(path.stat().st_size / 1e6)
                if k < CHECKED[query]:
                    checking.append(timed(lambda: checker.check(checker.read(path.read_bytes())))[1])
            ratio = median(b / a for a, b in zip(solving, certifying, strict=True))
            times = (milliseconds(median(some)) for some in (solving, certifying))
            print_row(query, count, *times, f"{ratio:.1f}", f"{median(sizes):.2f}", f"{median(checking):.1f}")

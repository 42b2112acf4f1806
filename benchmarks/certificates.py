"""What certificates cost on the demo model: to write, on disk, and to check."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import xlogic
from benchmarks.cases import milliseconds, print_header, print_row, timed
from xlogic.demo.telco import trained
from xlogic.proofs import checker

ROWS = {"abductive": 31, "counterfactual": 11, "responsibility": 3}
CHECKED = {"abductive": 31, "counterfactual": 11, "responsibility": 1}


def main() -> None:
    churn = trained()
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

"""How much longer the first `xlogic explain` on a machine takes than the second, and its peak memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

import skops.io

from benchmarks.cases import Run, print_header, print_row
from benchmarks.command import in_new_python

COMMAND = """
import atexit, sys
from xlogic.cli import main

peak = lambda: next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
atexit.register(lambda: print(peak(), file=sys.stderr))
main()
"""


def main(run: Run) -> None:
    print_header("Model", "Compiling, s", "Peak memory, MB", "Peak memory of the second run, MB")
    for case in run.cases(1, ["german"], ["XGBoost default", "Logistic", "MLP default"], piped=True):
        with TemporaryDirectory() as folder:
            skops.io.dump(case.model, model := Path(folder, "model.skops"))
            case.train.to_csv(data := Path(folder, "data.csv"), index=False)
            command = COMMAND, "explain", model, data, "--row", "0", "--time-limit", "1"
            (cold, first), (warm, second) = (in_new_python(*command, NUMBA_CACHE_DIR=folder) for _ in range(2))
            peaks = (int(done.stderr.split()[-1]) // 1024 for done in (cold, warm))
            print_row(case.model_name, f"{first - second:.0f}", *peaks)

"""Run the benchmarks, on one thread, and print Markdown tables. docs/benchmarks.md gives the method."""

import os
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

# These save their timings, for `report` to sum up.
SAVING = (
    *("abductive", "duality", "counterfactual", "responsibility", "fairness", "large", "engines", "simple"),
    *("command", "memory", "defaults", "release"),
)
WITH_DATA = (
    *SAVING,
    "ties",
    "batch",
    "every_query",
    "compiling",
    "auto",
    "enumeration",
    "ablation",
    "deployed",
    "notices",
    "formulas",
    "plausible",
    "networks",
    "records",
    "report",
)
SUITES = (*WITH_DATA, "telco", "certificates", "audit", "rules", "surrogate", "claims", "importing", "related")
BY_DEFAULT = [suite for suite in SUITES if suite != "deployed"]  # Its libraries cannot be installed beside the peers.

parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
add = parser.add_argument
add("data", metavar="DATA", type=Path, help="a folder that holds the data sets, as CSV files with the class last")
add("results", metavar="RESULTS", type=Path, help="a folder for the raw timings and the plot")
add("--only", nargs="+", choices=SUITES, default=BY_DEFAULT, metavar="SUITE", help=f"of {', '.join(SUITES)}")
add("--seed", type=int, default=7, help="of the splits and the models (default: 7)")
add("--rows", type=int, help="for each case (default: each suite's own)")
add("--patience", type=int, default=2, help="a peer leaves a case once it has missed this many more rows than not")
add("--matching", nargs="+", default=[], metavar="WORD", help="only the cases with all these words in their names")
args = parser.parse_args()
if not any(args.data.rglob("*.csv")):
    parser.error(f"{args.data} holds no CSV file")
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")  # Before any library loads.

if len(args.only) > 1:
    for name in args.only:  # A process each, so that one's memory is not counted in the next.
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", "benchmarks", *sys.argv[1:], "--only", name], check=True)
else:
    from benchmarks.cases import Run

    run = Run(args.only[0], args.data, args.results, args.seed, args.rows, args.patience, args.matching)
    run.results.mkdir(parents=True, exist_ok=True)
    (run.results / f"{run.suite}.jsonl").unlink(missing_ok=True)
    import_module(f"benchmarks.{run.suite}").main(*[run] * (run.suite in WITH_DATA))

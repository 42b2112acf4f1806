"""`xlogic audit`: every row of a file, ending in one report."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.inputs import add_model_arguments, load
from xlogic.cli.options import (
    ALLOW_PROTECTED,
    ANY_FEATURES,
    COST,
    DECLINED,
    FEATURES,
    KEY,
    SEVERAL,
    add_command,
    allowed_protected,
    output_group,
)
from xlogic.cli.outcomes import exit_status, show
from xlogic.errors import DataError
from xlogic.passwords import redacted

QUERIES = ["abductive", "counterfactual", "responsibility"]

SOURCES = {"model": "Model", "data": "Rows", "reference": "Reference data", "schema": "Schema"}


def register(commands: Any) -> None:
    summary = "explain every row and write one report; the same command goes on after a stop"
    parser = add_command(commands, "audit MODEL DATA --out DIR", summary, _audit)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results and the report")
    queries = f"what each row gets, of {', '.join(QUERIES)}, robustness and notice (default: the first three)"
    add("--queries", choices=[*QUERIES, "robustness", "notice"], **SEVERAL, metavar="QUERY", help=queries)
    add("--score-levels", metavar="LEVEL", **SEVERAL, help="for responsibility, besides --level (default: all)")
    add("--by", metavar="COLUMN", **SEVERAL, help="group the report's rows (default: by protected features)")
    add("--key", **KEY)
    add("--protected", **FEATURES, help="to verify fairness for (default: those the schema protects)")
    fixed = "what a counterfactual or a notice's advice may not change, besides the schema's"
    add("--immutable", **ANY_FEATURES, help=fixed)
    add("--allow-protected", **ALLOW_PROTECTED)
    add("--cost", **COST)
    add("--declined", **DECLINED)
    add("--notice-target", metavar="CLASS", help="the class that advice leads to, if more than one is not declined")
    add("--claims", type=Path, metavar="FILE", help="also verify a file of claims")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--jobs", type=int, metavar="N", help="the number of workers (default: one for each core)")
    where("--scheduler", metavar="ADDRESS", help="run on the Dask cluster of this scheduler")
    add = output_group(parser).add_argument
    add("--certificates", action="store_true", help="also save a certificate for each row and each verdict")
    add("--no-progress", dest="progress", action="store_false", help="show no progress bar")


def _audit(args: Namespace) -> int:
    explainer, data = load(args, keep_bad_rows=True)
    names = ("out", "level", "score_levels", "by", "key", "protected", "claims", "certificates", "scheduler")
    notice = {"declined": args.declined, "target": args.notice_target}
    notice |= {"immutable": args.immutable} if "notice" in (args.queries or ()) else {}
    try:
        audit = explainer.audit(
            data,
            args.jobs,
            queries=args.queries or QUERIES,
            counterfactual={"cost": args.cost, "immutable": args.immutable, "allow_protected": allowed_protected(args)},
            notice={name: value for name, value in notice.items() if value is not None},
            progress=args.progress,
            sources={
                what: Path(redacted(str(file))).name for name, what in SOURCES.items() if (file := getattr(args, name))
            },
            **{name: getattr(args, name) for name in names},
        )
    except KeyboardInterrupt:
        print(f"xlogic: what is solved is kept in {args.out}; run the same command to go on", file=sys.stderr)
        raise
    show(args, audit)
    if not args.json:
        print(f"\nThe report is {args.out / 'report.html'}", file=args.stdout)
    if audit.statuses.keys() == {"failed"}:
        raise DataError(f"no row could be audited; the first: {next(audit.records())['problem']}")
    verdicts = [holds for holds, word in ((False, "refuted"), (None, "undecided")) if audit.claims[word]]
    return exit_status([*verdicts, "differs" not in audit.statuses])

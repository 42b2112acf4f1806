"""`xlogic demo`: a real churn decision, explained end to end."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.options import add_command


def register(commands: Any) -> None:
    summary = "train a model on the Telco churn data, explain a decision and audit a sample"
    add = add_command(commands, "demo", summary, _demo).add_argument
    add("--out", type=Path, default="xlogic-demo", metavar="DIR", help="where its files go (default: xlogic-demo)")


def _demo(args: Namespace) -> int:
    from xlogic.demo.tour import tour

    for paragraph in tour(args.out):
        print(paragraph, end="\n\n", file=args.stdout)
    return 0

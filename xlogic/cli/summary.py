"""`xlogic summary`: what holds over many rows."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.inputs import add_model_arguments, load
from xlogic.cli.options import DIAGRAM_HELP, add_command, output_group
from xlogic.cli.outcomes import show
from xlogic.errors import QueryError


def register(commands: Any) -> None:
    summary = "each feature's mean responsibility, and how often it is necessary or relevant"
    parser = add_command(commands, "summary MODEL DATA", summary, _summary)
    add_model_arguments(parser)
    parser.add_argument("--first", type=int, metavar="N", help="use only the first N rows (default: all)")
    add, measures = output_group(parser).add_argument, ["responsibility", "necessary", "relevant"]
    add("--diagram", type=Path, metavar="FILE", help=DIAGRAM_HELP)
    add("--measure", choices=measures, default="responsibility", help="what --diagram shades (default: responsibility)")


def _summary(args: Namespace) -> int:
    if args.first is not None and args.first < 1:
        raise QueryError(f"--first is {args.first}; it must be at least 1")
    explainer, data = load(args)
    rows = data[: args.first]
    summary = explainer.summary(rows, level=args.level)
    show(args, summary)
    if args.diagram:
        entities = [explainer.summary(rows, level="entity")] if args.level != "entity" else []
        summary.diagram(*entities, measure=args.measure).save(args.diagram)
    return 0

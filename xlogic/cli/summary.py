"""`xlogic summary`: what holds over many rows."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.inputs import add_model_arguments, load


def register(commands: Any) -> None:
    parser = commands.add_parser("summary", help="mean responsibility, necessity and relevance over rows")
    parser.set_defaults(run=_summary)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--first", type=int, metavar="N", help="use only the first N rows")
    add("--json", action="store_true", help="print JSON and nothing else")
    add("--diagram", type=Path, metavar="FILE", help="also draw it: .svg, .png, .mmd or .dot")
    add("--measure", choices=["responsibility", "necessary", "relevant"], default="responsibility", help="to draw")


def _summary(args: Namespace) -> int:
    explainer, data = load(args)
    rows = data[: args.first]
    summary = explainer.summary(rows, level=args.level)
    print(json.dumps(summary.to_dict()) if args.json else summary)
    if args.diagram:
        entities = [explainer.summary(rows, level="entity")] if args.level != "entity" else []
        summary.diagram(*entities, measure=args.measure).save(args.diagram)
    return 0

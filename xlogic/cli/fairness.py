"""`xlogic fairness`: whether the model, or one decision, depends directly on protected features."""

from argparse import Namespace
from typing import Any

from xlogic.cli.inputs import add_model_arguments, load, load_row
from xlogic.cli.options import FEATURES, KEY, add_command, output_group
from xlogic.cli.outcomes import add_proof_arguments, exit_status, save_proofs, show


def register(commands: Any) -> None:
    summary = "whether changing only protected features can flip a prediction"
    parser = add_command(commands, "fairness MODEL DATA", summary, _fairness)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--protected", **FEATURES, help="features, attributes or entities (default: those the schema protects)")
    where = "only among the rows that meet it, as in 'tenure > 12'; if it is repeated, they meet each"
    part = parser.add_mutually_exclusive_group().add_argument
    part("--where", action="append", metavar="CONDITION", help=where)
    part("--row", metavar="N", help="only for this decision: the row's number, from 0; with --key, its key")
    add("--key", **KEY)
    add_proof_arguments(output_group(parser))


def _all_of(conditions: list[str]) -> str | None:
    return " and ".join(f"({one})" for one in conditions) if len(conditions) > 1 else next(iter(conditions), None)


def _fairness(args: Namespace) -> int:
    verdict: Any
    if args.row is None:
        verdict = load(args)[0].fairness(args.protected, _all_of(args.where or []), level=args.level)
    else:
        explainer, row = load_row(args)
        verdict = explainer.decision_fairness(row, args.protected, level=args.level)
    show(args, verdict)
    save_proofs(args, verdict, args.time_limit)
    return exit_status([verdict.holds])

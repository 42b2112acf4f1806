"""The commands about protected columns: direct dependence, the groups' rates, and proxies."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from xlogic.cli.inputs import add_model_arguments, load, load_row
from xlogic.cli.options import FEATURES, KEY, SEVERAL, add_command, output_group
from xlogic.cli.outcomes import add_proof_arguments, exit_status, save_proofs, show


def register(commands: Any) -> None:
    summary = "whether changing only protected features can flip a prediction"
    parser = add_command(commands, "fairness MODEL DATA", summary, _fairness)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--protected", **FEATURES, help="features, attributes, entities or other columns (default: the schema's)")
    where = "only among the rows that meet it, as in 'tenure > 12'; if it is repeated, they meet each"
    part = parser.add_mutually_exclusive_group().add_argument
    part("--where", action="append", metavar="CONDITION", help=where)
    part("--row", metavar="N", help="only for this decision: the row's number, from 0; with --key, its key")
    add("--key", **KEY)
    add_proof_arguments(output_group(parser))

    summary = "how often each group of the data gets a class"
    add = _add_on_data(commands, "group-fairness", summary, _group_fairness).add_argument
    add("--labels", metavar="COLUMN", help="the true classes, for the gaps in error rates")
    add("--target", metavar="CLASS", help="the class to count (default: the one not declined, or the second of two)")
    add("--where", action="append", metavar="CONDITION", help=where)
    add("--min-ratio", type=float, metavar="R", help="claim that the impact ratio is at least R")
    add("--max-gap", type=float, metavar="G", help="claim that no gap in error rates is above G")

    add = _add_on_data(commands, "proxies", "the features that reveal a protected column", _proxies).add_argument
    add("--max-auc", type=float, metavar="A", help="claim that none reveals it with an AUC above A")


def _add_on_data(commands: Any, name: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    parser = add_command(commands, f"{name} MODEL DATA", summary, run)
    add_model_arguments(parser)
    columns = "columns of the data, which the model need not read (default: those the schema protects)"
    parser.add_argument("--protected", **SEVERAL, metavar="COLUMN", help=columns)
    output_group(parser)
    return parser


def all_of(conditions: list[str]) -> str | None:
    return " and ".join(f"({one})" for one in conditions) if len(conditions) > 1 else next(iter(conditions), None)


def _fairness(args: Namespace) -> int:
    verdict: Any
    if args.row is None:
        verdict = load(args)[0].fairness(args.protected, all_of(args.where or []), level=args.level)
    else:
        explainer, row = load_row(args)
        verdict = explainer.decision_fairness(row, args.protected, level=args.level)
    show(args, verdict)
    save_proofs(args, verdict, args.time_limit)
    return exit_status([verdict.holds])


def _group_fairness(args: Namespace) -> int:
    options = {name: getattr(args, name) for name in ("target", "min_ratio", "max_gap", "level")}
    found = load(args)[0].group_fairness(args.protected, args.labels, where=all_of(args.where or []), **options)
    show(args, found)
    return 0 if args.min_ratio is None and args.max_gap is None else exit_status([found.holds])


def _proxies(args: Namespace) -> int:
    show(args, found := load(args)[0].proxies(args.protected, max_auc=args.max_auc, level=args.level))
    return 0 if args.max_auc is None else exit_status([found.holds])

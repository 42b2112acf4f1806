"""`xlogic rules`: the model as proved rules, and as a DMN decision table."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xlogic.cli.inputs import add_model_arguments, load_with_reader
from xlogic.cli.options import add_command, output_group
from xlogic.cli.outcomes import UNDECIDED, add_proof_arguments, save_proofs, show


def register(commands: Any) -> None:
    summary = "a short set of proved rules that covers most of the data"
    parser = add_command(commands, "rules MODEL DATA", summary, _rules)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--coverage", type=float, default=0.95, metavar="SHARE", help="of the rows to cover (default: 0.95)")
    add("--max-rules", type=int, metavar="N", help="stop at this many rules")
    add("--complete", action="store_true", help="cover the whole domain, and prove that")
    add("--held-out", metavar="FILE|SHARE", help="other rows to measure coverage on, or a share of DATA to set aside")
    add("--total-time", type=float, default=300.0, metavar="SECONDS", help="then keep the rules found (default: 300)")
    output = output_group(parser)
    output.add_argument("--dmn", type=Path, metavar="FILE", help="also save the rules as DMN 1.3")
    add_proof_arguments(output)


def _rules(args: Namespace) -> int:
    explainer, data, read = load_with_reader(args)
    options = {"complete": args.complete, "held_out": _held_out(args.held_out, read), "level": args.level}
    rules = explainer.rules(data, args.coverage, args.max_rules, total_time=args.total_time, **options)
    show(args, rules)
    if args.dmn:
        rules.to_dmn(args.dmn)
    save_proofs(args, rules, args.time_limit * len(rules))
    return UNDECIDED if rules.out_of_time or (args.complete and not rules.complete) else 0


def _held_out(given: str | None, read: Callable[[Path], Any]) -> Any:
    if given is None:
        return None
    try:
        return float(given)
    except ValueError:
        return read(Path(given))

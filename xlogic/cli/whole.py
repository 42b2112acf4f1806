"""`xlogic compare`, `score-range` and `sensitivity`: what a release review asks of the whole model."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xlogic.cli.fairness import all_of
from xlogic.cli.inputs import add_model_arguments, bands_named, load
from xlogic.cli.options import FEATURES, SEVERAL, add_command, output_group
from xlogic.cli.outcomes import add_proof_arguments, exit_status, save_proofs, show

TARGET: dict[str, Any] = {
    "metavar": "CLASS",
    "help": "whose probability it is (default: a binary model's second class)",
}


def register(commands: Any) -> None:
    def command(usage: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
        parser = add_command(commands, usage, summary, run)
        add_model_arguments(parser)
        where = "only among the rows that meet it, as in 'tenure > 12'; if it is repeated, they meet each"
        parser.add_argument("--where", action="append", metavar="CONDITION", help=where)
        add_proof_arguments(output_group(parser))
        return parser

    add = command("compare MODEL DATA OTHER", "whether two models give every row the same class", _compare).add_argument
    add("other", metavar="OTHER", type=Path, help="the file or folder of the model to compare it with")
    add("--other-threshold", type=float, metavar="T", help="that of OTHER (default: as for MODEL)")
    add("--other-bands", **SEVERAL, metavar="NAME[=LEAST]", help="those of OTHER (default: as for MODEL)")
    add("--classes", **SEVERAL, type=_renaming, metavar="THEIRS=OURS", help="if OTHER names its classes otherwise")
    add("--ignore-ties", action="store_true", help="leave out the rows on which both are within rounding of a tie")
    add("--max-rules", type=int, default=5, metavar="N", help="give at most N regions of disagreement (default: 5)")

    add = command("score-range MODEL DATA", "the least and the greatest score of any row", _score_range).add_argument
    add("--target", **TARGET)
    add("--at-least", type=float, metavar="SCORE", help="only verify that no row scores less")
    add("--at-most", type=float, metavar="SCORE", help="only verify that no row scores more")

    summary = "the most that changing only some features can move the score"
    add = command("sensitivity MODEL DATA --features FEATURE...", summary, _sensitivity).add_argument
    add("--features", **FEATURES, required=True, help="features, attributes or entities")
    add("--target", **TARGET)
    add("--at-most", type=float, metavar="GAP", help="only verify that they never move it further, as in 0.03")


def _renaming(text: str) -> tuple[str, str]:
    theirs, _, ours = text.partition("=")
    if not (theirs and ours):
        raise ArgumentTypeError(f"{text!r} is not like 1=Yes")
    return theirs, ours


def _compare(args: Namespace) -> int:
    bands, explainer = args.other_bands and bands_named(args.other_bands), load(args)[0]
    from xlogic.importers.source import Source

    other = explainer.opaque if args.surrogate and args.other.resolve() == args.model.resolve() else args.other_model  # type: ignore[attr-defined]
    options = {"classes": args.classes and dict(args.classes), "ignore_ties": args.ignore_ties}
    other = Source(other, args.other_threshold, bands) if bands or args.other_threshold is not None else other
    return _told(args, explainer.compare(other, all_of(args.where or []), max_rules=args.max_rules, **options))


def _score_range(args: Namespace) -> int:
    explainer, about = load(args)[0], (all_of(args.where or []), args.target)
    if args.at_least is None and args.at_most is None:
        return _told(args, explainer.score_range(*about))
    return _told(args, explainer.verify_score(args.at_least, args.at_most, *about))


def _sensitivity(args: Namespace) -> int:
    explainer, about = load(args)[0], (all_of(args.where or []), args.target)
    if args.at_most is None:
        return _told(args, explainer.sensitivity(args.features, *about, level=args.level))
    return _told(args, explainer.verify_sensitivity(args.features, args.at_most, *about, level=args.level))


def _told(args: Namespace, answer: Any) -> int:
    show(args, answer)
    save_proofs(args, answer, args.time_limit)
    return exit_status([getattr(answer, "holds", True)])

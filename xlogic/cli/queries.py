"""A command for each question about one row."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from xlogic.cli.inputs import add_row_arguments, load_row
from xlogic.cli.options import (
    ALLOW_PROTECTED,
    COST,
    DIAGRAM_HELP,
    FEATURES,
    SEVERAL,
    add_command,
    allowed_protected,
    output_group,
)
from xlogic.cli.outcomes import FORMS, add_proof_arguments, exit_status, save_proofs
from xlogic.errors import QueryError

NOUNS = {"abductive": "sufficient reason", "contrastive": "contrastive explanation"}


def register(commands: Any) -> None:
    def command(name: str, summary: str, run: Callable[[Namespace], int], needs: str = "") -> ArgumentParser:
        parser = add_command(commands, f"{name} MODEL DATA --row N {needs}", summary, run)
        add_row_arguments(parser)
        if run is not _encode:
            output = output_group(parser)
            output.add_argument("--diagram", type=Path, metavar="FILE", help=DIAGRAM_HELP)
            output.add_argument("--graph", type=Path, metavar="FILE", help="also save it as RDF: .ttl or .jsonld")
            add_proof_arguments(output)
        return parser

    summary = "a sufficient reason, the nearest counterfactual and responsibility"
    add = command("explain", summary, _asking("allow_protected")).add_argument
    add("--allow-protected", **ALLOW_PROTECTED)
    add("--full", action="store_true", help="print every condition, score and assumption")

    summary = "a sufficient reason: features whose values force the prediction"
    reasons = command("abductive", summary, _sets("weights", "inflate", "radius", "precision"))
    _add_set_options(reasons)
    reasons.add_argument("--weights", **WEIGHTS, help="find one of least weight; other features weigh 1")
    reasons.add_argument("--inflate", action="store_true", help="widen each condition as far as it suffices")
    reasons.add_argument("--radius", type=float, metavar="R", help="let a free number move only R times its range")
    reasons.add_argument("--precision", type=float, metavar="P", help="only reach this precision, counted on the data")
    summary = "the few features that do most for the prediction, counted on the data"
    add = command("principal-reasons", summary, _asking("count")).add_argument
    add("--count", type=int, metavar="N", help="give at most N (default: 4)")
    _add_set_options(command("contrastive", "features whose change can flip the prediction", _sets()))

    add = command("counterfactual", "the nearest row of another class", _counterfactual).add_argument
    add("--target", metavar="CLASS", help="the class to reach (default: any other)")
    add("--cost", **COST)
    add("--weights", **WEIGHTS, help="the cost of a unit, or of changing a category")
    add("--immutable", **FEATURES, help="what may not change, besides the schema's")
    add("--allow-protected", **ALLOW_PROTECTED)
    add("--max-changes", type=int, metavar="N", help="change at most N features")
    add("--limits", **LIMITS)
    add("--region", action="store_true", help="also say how far the new values may stray")
    add("--margin", type=float, metavar="M", help="the class must hold with each new number off by M times its range")
    add("--count", type=int, metavar="N", help="give up to N that change different features")

    command("robustness", "how far the numbers must move before the prediction flips", _asking())

    add = command("responsibility", "each feature's causal responsibility", _asking("kind")).add_argument
    kinds = ["contingency", "minimal", "expected"]
    add("--kind", choices=kinds, default="contingency", help="how it is scored (default: contingency)")
    command("attribution", "the share of all sufficient reasons that each feature is in", _asking())
    for name, which in ("necessary", "every"), ("relevant", "some"):
        summary = f"whether a feature is in {which} sufficient reason"
        add = command(name, summary, _asking("feature"), "--feature FEATURE").add_argument
        add("--feature", required=True, help="the one to ask about")

    summary = "print the formula that proves a reason, for an outside solver"
    add = command("encode", summary, _encode, "--format FORMAT").add_argument
    add(
        "--format",
        choices=["dimacs", "wcnf", "opb", "smtlib", "vnnlib"],
        required=True,
        help="for a SAT, MaxSAT, pseudo-Boolean or SMT solver, or a verifier of networks",
    )
    add("--network", type=Path, metavar="FILE", help="with vnnlib: write here the ONNX graph that it is about")
    add("--features", nargs="*", action="extend", metavar="FEATURE", help="those to fix (default: a sufficient reason)")


def _add_set_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--smallest", action="store_true", help="find one with the fewest features")
    add("--prefer", **FEATURES, help="keep these in it for as long as possible")
    add("--exclude", **FEATURES, help="find one without these")
    add("--all", nargs="?", type=int, const=sys.maxsize, metavar="N", help="list all, or the first N")


def _weight(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(value)
    raise ArgumentTypeError(f"{text!r} is not like tenure=0.5")


def _limit(text: str) -> tuple[str, str, str | float]:
    name, _, setting = text.rpartition(":")
    key, _, value = setting.partition("=")
    with suppress(ValueError):
        if name and value:
            return name, key, value if key == "direction" else float(value)
    raise ArgumentTypeError(f"{text!r} is not like tenure:step=6")


WEIGHTS: dict[str, Any] = SEVERAL | {"type": _weight, "metavar": "FEATURE=W"}
LIMITS: dict[str, Any] = SEVERAL | {
    "type": _limit,
    "metavar": "FEATURE:KEY=VALUE",
    "help": "a direction (up or down), min, max or step, as in tenure:step=6",
}


def limits_of(args: Namespace) -> dict[str, dict[str, Any]]:
    return {
        name: _one_each(((key, value) for own, key, value in args.limits if own == name), f"--limits for {name}")
        for name, _, _ in args.limits or ()
    }


def options_of(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    if "weights" in options:
        options["weights"] = _one_each(args.weights, "--weights")
    if "allow_protected" in options:
        options["allow_protected"] = allowed_protected(args)
    return options | {"level": args.level}


def _one_each(pairs: Iterable[tuple[str, Any]], option: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values and values[name] != value:
            raise QueryError(f"{option} gives {name} both {values[name]} and {value}; keep one")
        values[name] = value
    return values


def _asking(*names: str) -> Callable[[Namespace], int]:
    """Call the Explainer's method of the command's name, with these of its options."""

    def run(args: Namespace) -> int:
        explainer, row = load_row(args)
        result = getattr(explainer, args.command.replace("-", "_"))(row, **options_of(args, names))
        _show(args, result)
        _save(args, result)
        return exit_status([getattr(result, "holds", True)])

    return run


def _sets(*extra: str) -> Callable[[Namespace], int]:
    names = ("smallest", "prefer", "exclude", *extra)

    def run(args: Namespace) -> int:
        if args.all is None:
            return _asking(*names)(args)
        if others := [f"--{name}" for name in (*names, "diagram", "graph", *FORMS) if getattr(args, name)]:
            raise QueryError(f"--all cannot go with {', '.join(others)}")
        return _list(args)

    return run


def _list(args: Namespace) -> int:
    if args.all < 1:
        raise QueryError(f"--all is {args.all}; it must be at least 1")
    explainer, row = load_row(args)
    from xlogic.results.reasons import Listing

    every = getattr(explainer, f"all_{args.command}")(row, level=args.level)
    found = list(islice(every, args.all))
    # A listing prints the row and the domain, which any answer holds, even one that was given no time.
    last = found[-1] if found else explainer.contrastive(row, level=args.level, time_limit=0)
    proved = every.complete and not last.subject.stand_in
    _show(args, Listing(last.subject, last.engine, proved, NOUNS[args.command], found, every.complete))
    return 0


def _counterfactual(args: Namespace) -> int:
    explainer, row = load_row(args)
    options = options_of(args, ("cost", "weights", "immutable", "allow_protected", "max_changes", "region", "margin"))
    options["target"] = {str(label): label for label in explainer.classes}.get(args.target, args.target)
    options["limits"] = limits_of(args)
    first, *others = explainer.counterfactuals(row, 1 if args.count is None else args.count, **options)
    if args.json and args.count:
        print(json.dumps({"counterfactuals": [one.to_dict() for one in (first, *others)]}), file=args.stdout)
    else:
        _show(args, first, *others)
    _save(args, first)
    return 0


def _encode(args: Namespace) -> int:
    explainer, row = load_row(args)
    print(explainer.encode(row, **options_of(args, ("format", "features", "network"))), end="", file=args.stdout)
    return 0


def _show(args: Namespace, result: Any, *others: Any) -> None:
    from xlogic.presentation import text

    if args.json:
        print(json.dumps(result.to_dict()), file=args.stdout)
    else:
        print(result.details if getattr(args, "full", False) else text(result, *others), file=args.stdout)


def _save(args: Namespace, result: Any) -> None:
    if args.diagram:
        result.diagram().save(args.diagram)
    if args.graph:
        from xlogic.render.rdf import serialised

        args.graph.write_text(serialised(result.graph(), args.graph), encoding="utf-8")
    save_proofs(args, result, args.time_limit)

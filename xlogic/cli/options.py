"""How every command is declared, so that all read alike."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}  # A repeated option adds to its earlier values.
FEATURES: dict[str, Any] = SEVERAL | {"metavar": "FEATURE"}
JSON: dict[str, Any] = {"action": "store_true", "help": "print JSON and nothing else"}
KEY: dict[str, Any] = {"metavar": "COLUMN", "help": "the column whose values name the rows"}
TRUST_PICKLE: dict[str, Any] = {"action": "store_true", "help": "load a pickle or joblib MODEL, which runs its code"}
DIAGRAM_HELP = "also draw it on the schema: .svg, .png, .mmd or .dot"
COST: dict[str, Any] = {
    "choices": ["l1", "l0"],
    "default": "l1",
    "help": "of a counterfactual. l1 (default): a number's change over its range, 1 for a category; l0: 1 for each",
}


def add_command(commands: Any, usage: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    """`usage` is the command's name and what it needs. Options follow it, since a list would swallow a file's name."""
    name, *needs = usage.split()
    parser: ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        usage=" ".join(["%(prog)s", *needs, "[options]"]),
    )
    parser.set_defaults(run=run)
    return parser

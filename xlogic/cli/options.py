"""How every command is declared, so that all read alike."""

import os
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NoReturn

from xlogic.errors import XlogicError
from xlogic.passwords import redacted

SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}  # A repeated option adds to its earlier values.
FEATURES: dict[str, Any] = SEVERAL | {"metavar": "FEATURE"}
ANY_FEATURES: dict[str, Any] = FEATURES | {"nargs": "*"}  # The option means something without a name too.
KEY: dict[str, Any] = {"metavar": "COLUMN", "help": "the column whose values name the rows"}
TRUST_PICKLE: dict[str, Any] = {"action": "store_true", "help": "load a pickle or joblib MODEL, which runs its code"}
PLUGIN: dict[str, Any] = {
    "action": "append",
    "metavar": "MODULE",
    "help": "import a module or .py file that registers your own models or steps, which runs its code",
}
TABLE: dict[str, Any] = {
    "action": "append",
    "metavar": "NAME=FILE",
    "help": "the records of an entity, for the schema's aggregates: a file, or a database's URL. Repeat it for each "
    "entity, or give one database without NAME=",
}
DIAGRAM_HELP = "also draw it on the schema: .svg, .png, .mmd or .dot"
COST: dict[str, Any] = {
    "choices": ["l1", "l0", "l2", "linf", "quantile"],
    "default": "l1",
    "help": "of a counterfactual. l1 (default): a number's change over its range, 1 for a category; l0: 1 for each; "
    "l2 and linf: those norms of l1's terms; quantile: a number's shift in the data's percentiles",
}
DECLINED: dict[str, Any] = SEVERAL | {"metavar": "CLASS", "help": "whose rows get a notice (default: the schema's)"}
ALLOW_PROTECTED: dict[str, Any] = ANY_FEATURES | {
    "help": "let a counterfactual change these protected features or, if none is named, all of them",
}


class StoreOnce(Action):
    """Stores one value, and refuses a second, different one. argparse would drop the first in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, option: str | None = None) -> None:
        first = vars(namespace).setdefault("first_values", {}).setdefault(self.dest, value)
        if str(first) != str(value):
            raise ArgumentError(self, f"takes one value, but was given both {str(first)!r} and {str(value)!r}")
        setattr(namespace, self.dest, value)


class Parser(ArgumentParser):
    """A parser whose default action is `StoreOnce`. Its subcommands' parsers are of the same class."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, StoreOnce)

    def error(self, message: str) -> NoReturn:
        super().error(redacted(message))


def tables_named(words: list[str] | None) -> dict[str, str] | None:
    """`--table` as Python takes it. A URL alone may have = among its options."""
    tables: dict[str, str] = {}
    for word in words or ():
        name, source = word.split("=", 1) if "=" in word.partition("://")[0] else ("*", word)
        if name in tables or not (name.strip() and source.strip()):
            raise XlogicError(f"--table takes NAME=FILE once for each entity, or one database, but was given {word!r}")
        tables[name] = os.path.expanduser(source.strip())
    return tables or None


def allowed_protected(args: Namespace) -> bool | list[str]:
    """`--allow-protected` as Python takes it."""
    return args.allow_protected is not None and (args.allow_protected or True)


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


def output_group(parser: ArgumentParser) -> Any:
    """The group of a command's options about its output, which starts with `--json`."""
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print JSON and nothing else")
    return group

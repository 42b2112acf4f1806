"""What a command will write is checked first: solving can take minutes, and no input may be lost."""

from argparse import Namespace
from pathlib import Path

from xlogic.cli.options import tables_named
from xlogic.errors import XlogicError
from xlogic.files.decisions import located
from xlogic.render.diagram import Diagram
from xlogic.schema import Schema

INPUTS = "model", "other", "plausible", "data", "schema", "reference", "claims", "held_out", "template"
OUTPUTS = (
    "certificate",
    "smtlib",
    "dmn",
    "diagram",
    "graph",
    "letter",
    "junit",
    "network",
    "save_surrogate",
    "save_plausible",
)


def require_safe_outputs(args: Namespace) -> None:
    given = {name: Path(value) for name, value in vars(args).items() if name in INPUTS + OUTPUTS and value}
    if args.command == "verify":  # For this command --smtlib names a folder.
        given.pop("smtlib", None)
    taken = [located(given[name])[0] for name in INPUTS if name in given]
    taken += map(_file_of, (tables_named(getattr(args, "table", None)) or {}).values())
    taken += [file for folder in taken if folder.is_dir() for file in folder.iterdir()]  # An MLflow model's files.
    for path in (given[name] for name in OUTPUTS if name in given):
        _require_writable(path, taken)
        taken.append(path)
    # Rendering an empty schema reveals a wrong suffix or a missing library.
    if "diagram" in given:
        Diagram(Schema()).content_for(given["diagram"])
    if "graph" in given:
        from xlogic.render.rdf import schema_graph, serialised

        serialised(schema_graph(Schema()), given["graph"])


def _file_of(source: str) -> Path:
    """The file of a table, which the URL of a SQLite or DuckDB database has after its three slashes."""
    return Path(source.partition(":///")[2] or source)


def _require_writable(path: Path, taken: list[Path]) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise XlogicError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}")
    if path.resolve() in map(Path.resolve, taken):
        raise XlogicError(f"{path} is one of the inputs or outputs already; give another name to write to")

"""`xlogic schema`: draft, convert and draw schemas."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.options import add_command
from xlogic.errors import XlogicError

_SCHEMA_HELP = "a schema in YAML, SQL DDL, Mermaid or OWL/RDFS, or a database's URL"
_DATABASE_NOTE = """\
# A draft for review, from the database's tables and keys.
# Add each feature that is computed from related records, as in `total: {aggregate: sum(payment.amount)}`.
"""


def register(commands: Any) -> None:
    schema = commands.add_parser("schema", help="draft, convert or draw a schema")
    actions = schema.add_subparsers(dest="action", required=True, metavar="ACTION")

    draft = add_command(actions, "draft DATA", "propose types, levels, formulas and constraints from data", _draft)
    draft.add_argument("data", metavar="DATA", help="a table of raw rows, or a database's URL")
    draft.add_argument("--target", metavar="COLUMN", help="the column that is predicted")

    convert = add_command(actions, "convert SCHEMA", "write a schema as YAML, Turtle or JSON-LD", _convert)
    convert.add_argument("schema", metavar="SCHEMA", help=_SCHEMA_HELP)

    for parser, suffixes in (draft, ".yaml"), (convert, ".yaml, .ttl or .jsonld"):
        parser.add_argument("-o", "--out", type=Path, metavar="FILE", help=f"a {suffixes} file (default: print YAML)")
        parser.add_argument("--force", action="store_true", help="replace the file if it exists")

    add = add_command(actions, "draw SCHEMA", "draw the EER diagram", _draw).add_argument
    add("schema", metavar="SCHEMA", help=_SCHEMA_HELP)
    add("--data", type=Path, metavar="FILE", help="match its columns, and shade their share of missing values")
    add("-o", "--out", type=Path, metavar="FILE", help="a .svg, .png, .mmd or .dot file (default: print SVG)")


def _draft(args: Namespace) -> int:
    from xlogic.database import url_of
    from xlogic.files.tables import read_table
    from xlogic.schema import Schema
    from xlogic.schema.draft import REVIEW_NOTE, draft

    if url_of(args.data):
        document = Schema.load(args.data).to_dict() | {"target": args.target}
        return _write(_DATABASE_NOTE + Schema.from_dict(document).to_yaml(), args)
    return _write(REVIEW_NOTE + draft(read_table(args.data), args.target).to_yaml(), args)


def _convert(args: Namespace) -> int:
    from xlogic.schema import Schema

    schema = Schema.load(args.schema)
    suffix = args.out.suffix.lower() if args.out else ".yaml"
    if suffix in (".ttl", ".jsonld"):
        from xlogic.render import rdf

        return _write(rdf.serialised(rdf.schema_graph(schema), args.out), args)
    if suffix not in (".yaml", ".yml"):
        raise XlogicError(f"cannot write {args.out}; end its name in .yaml, .ttl or .jsonld")
    return _write(schema.to_yaml(), args)


def _draw(args: Namespace) -> int:
    from xlogic.render.diagram import Diagram, missing_layer
    from xlogic.schema import Schema

    schema = Schema.load(args.schema)
    diagram = Diagram(schema)
    if args.data:
        from xlogic.files.tables import read_table

        data = read_table(args.data)
        mapping = schema.mapping(list(data.columns))
        diagram = Diagram(mapping, missing_layer(mapping, data))
        if mapping.unmapped:
            print(f"In no entity: {', '.join(mapping.unmapped)}", file=sys.stderr)
    if args.out:
        diagram.save(args.out)
    else:
        print(diagram.svg(), end="", file=args.stdout)
    return 0


def _write(text: str, args: Namespace) -> int:
    if args.out is None:
        print(text, end="", file=args.stdout)
        return 0
    try:
        # Schemas are edited by hand, so one is never replaced unasked.
        with args.out.open("w" if args.force else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise XlogicError(f"{args.out} exists; pass --force to replace it") from None
    except OSError as error:
        raise XlogicError(f"cannot write {args.out}: {error.strerror}") from None
    return 0

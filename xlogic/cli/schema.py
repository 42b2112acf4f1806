"""`xlogic schema`: draft, convert and draw schemas."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from xlogic.errors import XlogicError

_SCHEMA_HELP = "a schema in YAML, SQL DDL, Mermaid or OWL/RDFS"


def register(subparsers: Any) -> None:
    schema = subparsers.add_parser("schema", help="draft, convert or draw a schema")
    actions = schema.add_subparsers(dest="action", required=True)

    draft = actions.add_parser("draft", help="propose types, levels and rules from data")
    draft.add_argument("data", metavar="DATA", type=Path)
    draft.add_argument("--target", metavar="COLUMN", help="the column that is predicted")
    draft.set_defaults(run=_draft)

    convert = actions.add_parser("convert", help="write a schema as YAML, Turtle or JSON-LD")
    convert.add_argument("schema", metavar="SCHEMA", type=Path, help=_SCHEMA_HELP)
    convert.set_defaults(run=_convert)

    for parser, suffixes in (draft, ".yaml"), (convert, ".yaml, .ttl or .jsonld"):
        parser.add_argument("-o", "--out", type=Path, help=f"a {suffixes} file (default: print YAML)")
        parser.add_argument("--force", action="store_true", help="replace the file if it exists")

    draw = actions.add_parser("draw", help="draw the EER diagram")
    draw.add_argument("schema", metavar="SCHEMA", type=Path, help=_SCHEMA_HELP)
    draw.add_argument("--data", type=Path, help="match its columns, and shade their share of missing values")
    draw.add_argument("-o", "--out", type=Path, help="a .svg, .png, .mmd or .dot file (default: print SVG)")
    draw.set_defaults(run=_draw)


def _draft(args: Namespace) -> int:
    from xlogic.files.tables import read_table
    from xlogic.schema.draft import REVIEW_NOTE, draft

    return _write(REVIEW_NOTE + draft(read_table(args.data), args.target).to_yaml(), args)


def _convert(args: Namespace) -> int:
    from xlogic.render import rdf
    from xlogic.schema import Schema

    schema = Schema.load(args.schema)
    suffix = args.out.suffix.lower() if args.out else ".yaml"
    if suffix in (".ttl", ".jsonld"):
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
            print(f"No entity claims: {', '.join(mapping.unmapped)}", file=sys.stderr)
    if args.out:
        diagram.save(args.out)
    else:
        print(diagram.svg(), end="")
    return 0


def _write(text: str, args: Namespace) -> int:
    if args.out is None:
        print(text, end="")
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

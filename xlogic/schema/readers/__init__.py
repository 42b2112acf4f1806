"""A reader for each schema format. Each turns text into the document that the YAML format spells out."""

import json
from collections.abc import Callable
from io import BytesIO, TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import Any

from xlogic.database import Database, url_of
from xlogic.errors import SchemaError, require
from xlogic.schema import yaml_text
from xlogic.schema.origin import Origin
from xlogic.schema.readers import mermaid, sql

MAX_BYTES = 5_000_000
RDF_SYNTAXES = {".ttl": "turtle", ".nt": "nt", ".rdf": "xml", ".rdfs": "xml", ".owl": "xml", ".jsonld": "json-ld"}


def _ontology(text: str, file: str) -> tuple[Any, Origin]:
    require("rdflib", "rdf")
    from xlogic.schema.readers import owl

    return owl.read(text, file, RDF_SYNTAXES[Path(file).suffix.lower()])


_READERS: dict[str, Callable[[str, str], tuple[Any, Origin]]] = {
    **dict.fromkeys((".yaml", ".yml"), yaml_text.read),
    ".json": yaml_text.read_json,
    **dict.fromkeys((".sql", ".ddl"), sql.read),
    **dict.fromkeys((".mmd", ".mermaid", ".md"), mermaid.read),
    **dict.fromkeys(RDF_SYNTAXES, _ontology),
}


def read(source: str | PathLike[str]) -> tuple[Any, Origin]:
    if url := url_of(source):
        return sql.read((database := Database(url)).script(), str(database))
    path = Path(source)
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise SchemaError(f"{path}: the name of a schema file must end in one of {', '.join(_READERS)}")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SchemaError(f"{path}: a schema may have {MAX_BYTES:,} bytes at most; leave out the rows")
        # SQL Server Management Studio saves UTF-16. This call tells Unicode's encodings apart, for any text.
        text = TextIOWrapper(BytesIO(content), encoding=json.detect_encoding(content)).read()
    except OSError as error:
        raise SchemaError(f"cannot read the schema {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SchemaError(f"{path} is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    return reader(text, str(path))

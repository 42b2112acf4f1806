"""Open the tables of related records, each of which is a frame or a file."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import pandas as pd

from xlogic.errors import DataError, suggestion
from xlogic.files.tables import read_table
from xlogic.model.frames import by_name
from xlogic.related.table import FrameTable, Table
from xlogic.related.tables import Tables
from xlogic.schema import Schema
from xlogic.schema.aggregates import aggregations, column_of
from xlogic.spelling import Spellings, unjoined


def open_tables(given: Any, schema: Schema) -> Tables | dict[str, Table] | None:
    """A table for each entity that is named. Those of a copy of an Explainer are open already."""
    if isinstance(given, Tables | None):
        return given
    if not isinstance(given, Mapping):
        raise DataError("tables must give each entity its records, as in tables={'Transaction': frame}")
    if not aggregations(schema):
        raise DataError(
            "tables were given, but the schema has no aggregate; declare one, as in `aggregate: count(Loan)`"
        )
    entities, tables = list(schema.entities), {}
    for name, source in given.items():
        if len(found := Spellings(entities, (str, unjoined)).find(str(name))) != 1:
            raise DataError(f"a table is given for {name!r}, which is not an entity; {suggestion(name, entities)}")
        if (entity := entities[found[0]]) in tables:
            raise DataError(f"two tables are given for {entity}; keep one")
        key = next((schema.entities[kind].key for kind in schema.lineage(entity) if schema.entities[kind].key), ())
        tables[entity] = _opened(entity, source, [column_of(schema, entity, part) for part in key])
    return tables


def _opened(entity: str, source: Any, key: list[str]) -> Table:
    frame = read_table(source) if isinstance(source, str | PathLike) else by_name(source)
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"the table of {entity} is a {type(source).__name__}; give a DataFrame or the path of a file")
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return FrameTable(entity, frame.reset_index(levels) if levels else frame, key)

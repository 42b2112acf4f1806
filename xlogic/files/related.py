"""Open the tables of related records, each of which is a frame, a file or a table of a database."""

from collections.abc import Collection, Mapping
from functools import cache
from os import PathLike
from typing import Any

import pandas as pd

from xlogic.conditions import Compare, atoms, names_in
from xlogic.database import Database, url_of
from xlogic.errors import DataError, require, suggestion
from xlogic.files.dates import in_iso_form
from xlogic.files.tables import read_table
from xlogic.model.frames import by_name
from xlogic.passwords import redacted
from xlogic.related.table import FrameTable, Table, label_of
from xlogic.related.tables import Opener, Tables
from xlogic.schema import Schema
from xlogic.schema.aggregates import aggregations, column_of

EVERY = "*"  # This stands for all the entities that have no table of their own.


def open_tables(given: Any, schema: Schema) -> Tables | Opener | None:
    """What opens an entity's table, so that only those that the model needs are read. A copy's are open already."""
    if isinstance(given, Tables | None):
        return given
    if not aggregations(schema):
        raise DataError(
            "tables were given, but the schema has no aggregate; declare one, as in `aggregate: count(Loan)`"
        )
    sources, database = _by_entity(given if isinstance(given, Mapping) else {EVERY: given}, schema), cache(Database)

    def opened(entity: str) -> Table | None:
        if (source := sources.get(entity, sources.get(EVERY))) is None:
            return None
        key = next((schema.entities[kind].key for kind in schema.lineage(entity) if schema.entities[kind].key), ())
        columns = [column_of(schema, entity, part) for part in key]
        if not (url := url_of(source)):
            return FrameTable(entity, with_iso_dates(_frame(entity, source), schema, entity), columns)
        require("sqlalchemy", "sql")
        from xlogic.related.stored import StoredTable

        return StoredTable(entity, database(url), schema.entities[entity].table or entity, columns)

    return opened


def with_iso_dates(
    frame: pd.DataFrame, schema: Schema, entity: str | None = None, spared: Collection[str] = ()
) -> pd.DataFrame:
    """An entity's table, or else the data, with the dates that aggregates compare in one spelling.

    This is done for whole columns, since a few records may not show whether the day or the month comes first.
    """
    compared = {
        reading
        for one in aggregations(schema).values()
        for atom in (atoms(one.where) if one.where else ())
        for reading in map(one.readings.__getitem__, names_in(atom))
        if isinstance(atom, Compare) and reading.entity == (entity or one.chain[0].start)
    }
    frame, labels = frame.copy(deep=False), [label for label in frame.columns if label not in spared]
    for reading in sorted(compared, key=lambda reading: reading.name):
        for name in f"{reading.entity}.{reading.column}", reading.column:
            if (label := label_of(name, labels)) is not None:
                frame[label] = in_iso_form(frame[label], reading.name)
                break
    return frame


def _by_entity(given: Mapping[Any, Any], schema: Schema) -> dict[str, Any]:
    sources: dict[str, Any] = {}
    for name, source in given.items():
        if (entity := label_of(str(name), [*schema.entities, EVERY])) is None:
            raise DataError(
                f"a table is given for {name!r}, which is not an entity; {suggestion(name, schema.entities)}"
            )
        if entity in sources:
            raise DataError(f"two tables are given for {entity}; keep one")
        if entity == EVERY and not url_of(source):
            shown = repr(str(source)) if isinstance(source, str | PathLike) else f"a {type(source).__name__}"
            raise DataError(
                f"{shown} is no database, so it needs its entity's name, as in tables={{'Payment': frame}} or "
                "--table Payment=FILE"
            )
        sources[str(entity)] = source
    return sources


def _frame(entity: str, source: Any) -> pd.DataFrame:
    if isinstance(source, str | PathLike) and redacted(str(source)) != str(source):
        raise DataError(f"the table of {entity} has a password but no URL; write postgresql://user:password@host/name")
    frame = read_table(source) if isinstance(source, str | PathLike) else by_name(source)
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"the table of {entity} is a {type(source).__name__}; give a DataFrame, a file or a URL")
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return frame.reset_index(levels) if levels else frame

"""A table that stays in its database. Every name is quoted, and every value is a bound parameter."""

import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sql

from xlogic.database import Database, Stored
from xlogic.errors import DataError, SchemaError, suggestion
from xlogic.related.keys import canonical, coded, key_text
from xlogic.related.table import MOST_LEVELS, FrameTable, Matches, Table, duplicate_key, label_of
from xlogic.schema.readers import sql as script
from xlogic.schema.readers.sql_types import built_in_facts

KEYS_AT_ONCE = 5000  # With its other spellings, that is within the 32,766 parameters that SQLite allows.
SECONDS_A_DAY = 86400


class Untyped(sql.types.UserDefinedType):
    """The type of a parameter that the database reads as whatever it is compared with, such as a UUID or a date."""

    cache_ok = True


class StoredTable(Table):
    """A table or a view of a database. Without a key in the schema, it has the database's own primary key."""

    database: Database

    def __init__(self, entity: str, database: Database, name: str, key: Sequence[str]) -> None:
        self.database, self.stored = database, _found(database, name, entity)
        super().__init__(entity, list(self.stored.types), key)
        primary = _primary_key(database, self.stored)
        self.key = self.key or list(primary)
        if self.key and not (primary and set(primary) <= set(self.key)):
            self._require_key()

    def source(self) -> Any:
        """A new alias of the table, for one query."""
        columns = (sql.column(_quoted(name), Untyped()) for name in self.stored.types)
        return sql.table(_quoted(self.stored.name), *columns, schema=_quoted(self.stored.schema)).alias()

    def cell(self, source: Any, column: str) -> Any:
        return source.c[self.label(column)]

    def kind(self, column: str) -> str | None:
        """The column's type as a schema names it. Text and dates have none."""
        words = re.findall(r"\w+", self.stored.types[str(self.label(column))].upper()) or [""]
        is_wide = re.fullmatch(r"U?HUGEINT|U(TINY|SMALL|BIG)INT|UINTEGER", words[0])  # DuckDB alone has these.
        return "number" if is_wide else built_in_facts(words[0], []).get("type")

    def number(self, source: Any, column: str) -> Any:
        """A column as `cells.numbers` reads it."""
        cell, kind = self.cell(source, column), self.kind(column)
        if kind in ("integer", "number", "boolean"):
            return sql.cast(sql.cast(cell, sql.Integer) if kind == "boolean" else cell, sql.Double)
        moment = cell if self.database.kind == "sqlite" else sql.cast(cell, sql.DateTime)
        days = sql.cast(sql.extract("epoch", moment), sql.Double) / SECONDS_A_DAY
        text = sql.cast(cell, sql.Text)
        return sql.case((text.like("____-__-__%"), days), else_=sql.cast(text, sql.Double))

    def spellings(self, column: str, value: Any) -> list[Any]:
        """The values that a column of this type may hold for a key or a level."""
        kind, value = self.kind(column), canonical(value)
        texts: list[Any] = [str(value)]
        numbers: list[Any] = [value] if isinstance(value, int) and abs(value) < 2**63 else []
        if isinstance(value, int):
            texts.append(f"{value}.0")
        if not numbers and kind != "integer":
            with suppress(ArithmeticError, ValueError):
                numbers = [float(value) if self.database.kind == "sqlite" else Decimal(value)]
        if self.database.kind == "sqlite":  # Any of its columns may hold either.
            return numbers + texts
        return texts if kind in (None, "category") else [bool(n) for n in numbers] if kind == "boolean" else numbers

    def among(self, source: Any, columns: Sequence[str], keys: Iterable[Hashable]) -> Any:
        """The condition that some columns hold one of the keys."""
        cells = [self.cell(source, column) for column in columns]
        if len(columns) == 1:
            return cells[0].in_([value for key in keys for value in self.spellings(columns[0], key)])
        spelt = (values for key in keys for values in product(*map(self.spellings, columns, key)))  # type: ignore[call-overload]
        return sql.tuple_(*cells).in_(list(spelt))

    def join(self, columns: Sequence[str], keys: Sequence[pd.Series]) -> Matches:
        source, records = self.source(), []
        for some in batches(coded(keys)[1], len(columns)):
            records += self.database.rows(sql.select(source).where(self.among(source, columns, some)))
        frame = pd.DataFrame([tuple(map(_plain, record)) for record in records], columns=self.labels)
        return FrameTable(self.entity, frame, list(map(str, self.key))).join(columns, keys)

    def has_missing(self, column: str) -> bool:
        cell = self.cell(self.source(), column)
        return bool(self.database.rows(sql.select(cell).where(cell.is_(None)).limit(1)))

    def extremes(self, column: str) -> tuple[float, float]:
        number = self.number(self.source(), column)
        ((least, greatest),) = np.array(
            self.database.rows(sql.select(sql.func.min(number), sql.func.max(number))), float
        )
        return float(least), float(greatest)

    def levels(self, column: str) -> tuple[Any, ...] | None:
        cell = self.cell(self.source(), column)
        found = self.database.rows(sql.select(cell).where(cell.is_not(None)).distinct().limit(MOST_LEVELS + 1))
        return tuple(_plain(level) for (level,) in found) if len(found) <= MOST_LEVELS else None

    def _require_key(self) -> None:
        source, count = self.source(), sql.func.count()
        cells = [source.c[label] for label in self.key]
        query = sql.select(count, *cells).where(*(cell.is_not(None) for cell in cells)).group_by(*cells)
        for times, *key in self.database.rows(query.having(count > 1).order_by(*cells).limit(1)):
            raise duplicate_key(self, key_text(tuple(key)), times)


def batches(keys: Sequence[Hashable], width: int) -> list[Sequence[Hashable]]:
    """As many keys of so many columns as one query can take, with all their spellings."""
    size = KEYS_AT_ONCE if width == 1 else max(KEYS_AT_ONCE // (width * 3**width), 1)
    return [keys[start : start + size] for start in range(0, len(keys), size)]


def _quoted(name: str) -> Any:
    return sql.quoted_name(name, quote=True)


def _plain(value: Any) -> Any:
    """A decimal as pandas would read it from a file."""
    if not isinstance(value, Decimal):
        return value
    return int(value) if value.as_tuple().exponent == 0 else float(value)


def _found(database: Database, name: str, entity: str) -> Stored:
    """The table of that name in the default schema, or with that schema before its name, or in any one schema."""
    qualified = [f"{table.schema}.{table.name}" for table in database.tables]
    default = [table.name if table.is_default else "" for table in database.tables]
    for names in default, qualified, [table.name for table in database.tables]:
        if (label := label_of(name, names)) is not None:
            return database.tables[names.index(str(label))]
    hint = suggestion(name, [short or full for short, full in zip(default, qualified, strict=True)])
    raise DataError(
        f"the database {database} has no table {name!r}; name that of {entity} with `table` in the schema: {hint}"
    )


def _primary_key(database: Database, stored: Stored) -> list[str]:
    """A view has none. Where the script cannot be read none is relied on, so a declared key is then checked."""
    with suppress(SchemaError):
        entities = script.read(database.script(stored), str(database))[0]["entities"]
        own = entities.get(f"{stored.schema}.{stored.name}") or entities.get(stored.name) or {"key": []}
        return [name for name in own["key"] if name in stored.types]
    return []

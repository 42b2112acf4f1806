"""A SQLite, DuckDB or PostgreSQL database, which is only ever read. SQLAlchemy is imported when one is opened."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from xlogic.errors import DataError, require
from xlogic.passwords import KEYRING, without_secrets

CONNECT_SECONDS = 10
KINDS = {"sqlite": "sqlite", "duckdb": "duckdb", "postgresql": "postgresql", "postgres": "postgresql"}
_URL = re.compile(r"\s*([A-Za-z][\w+.:-]+)://")
_SIGNATURES = {"sqlite": re.compile(b"SQLite format 3\0"), "duckdb": re.compile(b".{8}DUCK", re.DOTALL)}
_STANDARD_COLUMNS = """
    SELECT table_schema, table_name, column_name, data_type, table_schema = current_schema()
    FROM information_schema.columns
    WHERE table_catalog = current_database() AND table_schema NOT IN ('information_schema', 'pg_catalog')
    ORDER BY table_schema, table_name, ordinal_position"""
_SQLITE_COLUMNS = """
    SELECT 'main', t.name, c.name, c.type, 1 FROM sqlite_master AS t, pragma_table_xinfo(t.name) AS c
    WHERE t.type IN ('table', 'view') AND c.hidden != 1 AND t.name NOT LIKE 'sqlite!_%' ESCAPE '!'
    ORDER BY t.name, c.cid"""
_SCRIPTS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE type IN ('table', 'index') AND sql IS NOT NULL"
    " AND name NOT LIKE 'sqlite!_%' ESCAPE '!'",
    "duckdb": "SELECT sql FROM duckdb_tables() WHERE NOT internal ORDER BY table_oid",
}


class Stored(NamedTuple):
    """A table or a view, with the declared type of each column. It `is_default` if its name needs no schema."""

    schema: str
    name: str
    is_default: bool
    types: dict[str, str]


def url_of(source: Any) -> str | None:
    """The URL of what names a database: a URL, SQLAlchemy's own URL or Engine, or the path of a database file."""
    if hasattr(source := getattr(source, "url", source) if hasattr(source, "dialect") else source, "render_as_string"):
        return str(source.render_as_string(hide_password=False))
    if isinstance(source, str) and _URL.match(source):
        return source.strip()
    with suppress(OSError, ValueError):
        if isinstance(source, str | PathLike) and Path(source).is_file():
            with Path(source).open("rb") as file:
                start = file.read(16)
            return next((f"{kind}:///{source}" for kind, mark in _SIGNATURES.items() if mark.match(start)), None)
    return None


class Database:
    """Each use has a connection of its own, so no lock on a file and no transaction is held between two queries."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        kind, _, driver = scheme.lower().partition("+")
        if kind not in KINDS:
            raise DataError(f"a URL must start with sqlite://, duckdb:// or postgresql://, and not with {scheme}://")
        self.kind, self.driver, self.token = KINDS[kind], driver or "psycopg", ""
        if self.kind == "postgresql":
            self.url, self.token = without_secrets(f"postgresql://{rest}")
        else:
            self.url = f"{kind}:///{_existing_file(kind, rest)}"

    def __repr__(self) -> str:
        return self.url

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_engine", "tables")}

    @cached_property
    def _engine(self) -> Any:
        sql = require("sqlalchemy", "sql")
        path, options = self.url.partition(":///")[2], {"poolclass": sql.NullPool, "hide_parameters": True}
        if self.kind == "sqlite":
            location = f"{Path(path).as_uri()}?mode=ro"
            return sql.create_engine("sqlite://", creator=lambda: sqlite3.connect(location, uri=True), **options)
        if self.kind == "duckdb":
            require("duckdb_engine", "duckdb")
            settings = {"read_only": True, "config": {"autoinstall_known_extensions": False}}
            return sql.create_engine(sql.URL.create("duckdb", database=path), connect_args=settings, **options)
        require(self.driver, "postgresql")
        url = sql.make_url(self.url).set(drivername=f"postgresql+{self.driver}")
        url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS), **url.query})
        engine = sql.create_engine(url, execution_options={"postgresql_readonly": True}, **options)
        token = self.token
        sql.event.listen(engine, "do_connect", lambda _, __, ___, settings: settings.update(KEYRING.get(token, {})))
        return engine

    @contextmanager
    def connected(self) -> Iterator[Any]:
        """A read-only connection. The driver's error is not chained, since it may hold the connection's settings."""
        errors = require("sqlalchemy.exc", "sql")
        try:
            with self._engine.connect() as connection:
                yield connection
            return
        except (errors.SQLAlchemyError, ValueError) as error:
            reason = (str(getattr(error, "orig", None) or error).strip() or type(error).__name__).splitlines()[0]
        for secret in filter(None, KEYRING.get(self.token, {}).values()):
            reason = reason.replace(secret, "***")
        is_copy = self.token and self.token not in KEYRING
        advice = "; a saved or remote copy has no password, so set PGPASSWORD there" if is_copy else ""
        raise DataError(f"cannot read the database {self}: {reason}{advice}")

    def rows(self, query: Any) -> list[Any]:
        with self.connected() as connection:
            return list((connection.exec_driver_sql if isinstance(query, str) else connection.execute)(query))

    @cached_property
    def tables(self) -> list[Stored]:
        found: dict[tuple[str, str], Stored] = {}
        for schema, name, column, kind, is_default in self.rows(
            _SQLITE_COLUMNS if self.kind == "sqlite" else _STANDARD_COLUMNS
        ):
            found.setdefault((schema, name), Stored(schema, name, bool(is_default), {})).types[column] = kind
        return list(found.values())

    def script(self, only: Stored | None = None) -> str:
        """The statements that would create its tables with their keys: at least one table, or else all of them."""
        if self.kind in _SCRIPTS:
            return "\n;\n".join(statement for (statement,) in self.rows(_SCRIPTS[self.kind]))
        sql, statements = require("sqlalchemy", "sql"), []
        catalogue = sql.MetaData()
        with self.connected() as connection:
            for schema in dict.fromkeys(table.schema for table in ([only] if only else self.tables)):
                catalogue.reflect(connection, schema=schema, views=True, only=only and [only.name])
        writer = sql.create_mock_engine(
            "postgresql+psycopg://", lambda statement, *_, **__: statements.append(statement)
        )
        catalogue.create_all(writer, checkfirst=False)
        return "\n;\n".join(str(statement.compile(dialect=writer.dialect)) for statement in statements)


def _existing_file(kind: str, rest: str) -> Path:
    """A driver would create a file that is absent, and then report no table in it."""
    if not rest.startswith("/") or rest in ("/", "/:memory:"):
        raise DataError(
            f"the URL of a {kind} database names its file, as in {kind}:///bank.db or {kind}:////data/bank.db"
        )
    for name in rest[1:], rest[1:].partition("?")[0].removeprefix("file:"):
        if Path(name).is_file():
            return Path(name).resolve()
    raise DataError(f"there is no database file {Path(name).absolute()}; an absolute path has four slashes before it")

"""The tables that a script's statements build: their columns, types and keys.

Only the clauses that bear on a schema are read. The storage options of each product, which are most of a dump and which
no general SQL parser knows in full, are passed over.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from xlogic.schema.parsing import MAX_ENTITIES
from xlogic.schema.readers.sql_script import SqlError, Token
from xlogic.schema.readers.sql_types import built_in_facts
from xlogic.schema.readers.sql_words import Name, Words, keywords

_TABLE_KINDS = {"OR", "REPLACE", "GLOBAL", "LOCAL", "PRIVATE", "TEMP", "TEMPORARY", "UNLOGGED", "FOREIGN", "EXTERNAL"}
_TABLE_KINDS |= {"VIRTUAL", "TRANSIENT", "IMMUTABLE", "BLOCKCHAIN", "SHARDED", "DUPLICATED"}
_INDEX_WORDS = {"KEY", "INDEX", "UNIQUE", "CLUSTERED", "NONCLUSTERED", "COLUMNSTORE", "USING", "BTREE", "HASH"}
_INDEX_WORDS |= {"NULLS", "DISTINCT"}
_CONSTRAINTS = {"CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK", "DEFAULT", "NOT"}
# What may follow a column's name in ALTER TABLE without being a new type.
_NO_TYPE = {*_CONSTRAINTS, "SET", "RESET", "ADD", "NULL", "GENERATED", "RESTART", "OPTIONS", "REFERENCES", "ENCRYPT"}
_ACTIONS = {"ADD", "ALTER", "MODIFY", "CHANGE", "DROP", "RENAME"}


@dataclass(eq=False)
class Column:
    """A column. Its type is kept as written, since an enum may gain values later in the script."""

    name: str
    type: list[Token] = field(default_factory=list)
    required: bool = False
    identity: bool = False
    unsigned: bool = False


@dataclass
class Key:
    """A primary, unique or foreign key. `name` is that of its constraint, in lower case."""

    kind: str  # PRIMARY, UNIQUE or FOREIGN.
    columns: list[Column]
    name: str = ""
    parent: "Name | Table | None" = None  # It is a Name if that table had not been created yet.
    referred: tuple[str, ...] = ()  # The parent's columns, unless they are left to be its primary key.


@dataclass(eq=False)
class Table:
    """A table. It is `partial` if it has columns that the script does not list, as after AS SELECT."""

    name: Name
    columns: dict[str, Column] = field(default_factory=dict)  # By name, in lower case.
    keys: list[Key] = field(default_factory=list)
    parents: list["Table"] = field(default_factory=list)
    partial: bool = False
    created: bool = False

    def column(self, name: Token) -> Column:
        if (key := name.text.casefold()) not in self.columns:
            if not self.partial:
                raise SqlError(name.line, f"the table {self.name.own!r} has no column {name.text!r}")
            self.columns[key] = Column(name.text)
        return self.columns[key]


class Catalogue:
    """The tables and types of a database, as they stand after the statements that it was given."""

    def __init__(self) -> None:
        self.tables: dict[Table, None] = {}  # In the script's order.
        self._namesakes: dict[str, list[Table]] = defaultdict(list)
        self._types: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)  # By name, then by schema.
        self._schema = ""  # That of unqualified names, after SET search_path or USE.
        self._homes: dict[Table, str] = {}  # What `_schema` was when each table was created.

    def run(self, statement: list[Token]) -> None:
        words = Words(statement, 0)
        if len(self.tables) > MAX_ENTITIES:
            raise SqlError(words.line, f"there are too many tables; the limit is {MAX_ENTITIES:,}")
        if words.takes("CREATE"):
            kinds = words.skip(_TABLE_KINDS)
            if words.takes("TABLE"):
                self._create_table(words, replaces="REPLACE" in kinds)
            elif words.takes("TYPE") or words.takes("DOMAIN"):
                self._create_type(words)
            elif words.takes("UNIQUE"):
                self._create_unique_index(words)
        elif words.takes("ALTER TABLE"):
            self._alter_table(words)
        elif words.takes("ALTER TYPE"):
            self._alter_type(words)
        elif words.takes("DROP TABLE"):
            words.takes("IF EXISTS")
            for item in words.items():
                self._drop(self.find(item.name()))
        elif words.takes("USE") or words.takes("SET SEARCH_PATH"):
            words.skip({"=", "TO"})
            self._schema = words.next().text if words else ""

    def schema_of(self, table: Table) -> str:
        return table.name.schema or self._homes[table]

    def find(self, name: Name) -> Table | None:
        """The table that a name most nearly means. SQL ignores case, but quoted names may differ only in it."""
        schema = (name.schema or self._schema).casefold()
        fitting = [
            table
            for table in self._namesakes[name.own.casefold()]
            if not (name.schema and table.name.schema) or table.name.schema.casefold() == schema
        ]

        def fit(table: Table) -> tuple[bool, bool, bool]:
            home = self.schema_of(table).casefold()
            return home == schema, home in ("", "public", "dbo"), table.name.own == name.own

        return max(fitting, key=fit, default=None)

    def table(self, name: Name) -> Table:
        """The table of that name, or a stand-in for one that the script does not create."""
        return self.find(name) or self._add(Table(name, partial=True))

    def _add(self, table: Table) -> Table:
        self.tables[table], self._homes[table] = None, self._schema
        self._namesakes[table.name.own.casefold()].append(table)
        return table

    def _drop(self, table: Table | None) -> None:
        if table:
            del self.tables[table]
            self._namesakes[table.name.own.casefold()].remove(table)

    def _create_table(self, words: Words, replaces: bool) -> None:
        may_exist, name = words.takes("IF NOT EXISTS"), words.name()
        if name.own.startswith("#"):  # SQL Server's temporary tables end with the session.
            return
        table = self.find(name)
        if table and table.created:
            if table.name.own == name.own and self.schema_of(table) == (name.schema or self._schema):
                if may_exist:
                    return
                if not replaces:
                    raise SqlError(words.line, f"the table {name.own!r} is created twice; keep one")
                self._drop(table)
            table = None
        table = table or self._add(Table(name))
        table.created = True
        if words.takes("SHARING ="):  # Oracle puts this option before the columns.
            words.skip({"METADATA", "EXTENDED", "DATA", "NONE"})
        if words.takes("PARTITION OF"):
            table.parents.append(self.table(words.name()))
        elif words.takes("OF"):
            words.name()
            table.partial = True
        elements = [words] if words.peek() == "LIKE" else words.group()
        if elements is None and not (table.parents or table.partial or {"AS", "USING"} & keywords(words.rest())):
            raise SqlError(words.line, f"expected the columns of {name.own!r}, in parentheses")
        if words.takes("INHERITS"):
            table.parents += [self.table(item.name()) for item in words.group() or []]
        table.partial |= elements is None or bool(table.parents)
        self._elements(table, elements or [])

    def _elements(self, table: Table, elements: list[Words]) -> None:
        """Columns come first, because a key may be listed before the columns that it names."""
        owners = [self._declare(table, element) for element in elements]
        for element, column in zip(elements, owners, strict=True):
            self._clauses(table, column, element)

    def _declare(self, table: Table, words: Words) -> Column | None:
        """The column that this element of a table declares, if it is not a constraint or an index."""
        if words.takes("LIKE"):
            self._copy(self.table(words.name()), table, keywords(words.rest()))
            return None
        if words.peek() in _CONSTRAINTS or _is_index_or_option(words):
            return None
        name = words.identifier().text
        column = table.columns.setdefault(name.casefold(), Column(name))
        column.type = words.rest()
        return column

    def _copy(self, source: Table, table: Table, options: set[str]) -> None:
        copies = {column: replace(column) for column in source.columns.values()}
        table.columns |= {column.name.casefold(): column for column in copies.values()}
        table.partial |= source.partial
        if "EXCLUDING" not in options:
            own = [key for key in source.keys if key.kind != "FOREIGN"]
            table.keys += [Key(key.kind, [copies[column] for column in key.columns]) for key in own]

    def _clauses(self, table: Table, column: Column | None, words: Words) -> None:
        """Read the constraints of a column or a table. SQLite and SQL Server allow several without commas."""
        name, own = "", [column] if column else []
        referring = own
        while words:
            if words.takes("CONSTRAINT"):
                name = "" if words.peek() in _CONSTRAINTS else words.name().own.casefold()
            elif words.takes("FOREIGN KEY"):
                referring = [table.column(token) for token in _key_list(words, named=True) or []] or own
            elif words.takes("REFERENCES"):
                if not referring:
                    raise SqlError(words.line, "a foreign key lists no columns")
                parent = words.name()
                found = self.find(parent)
                # An unqualified name may yet be created in the current schema, although another schema has it.
                is_settled = found and (parent.schema or self.schema_of(found) == self._schema)
                referred = tuple(item.identifier().text for item in words.group() or [])
                table.keys.append(Key("FOREIGN", referring, name, found if is_settled else parent, referred))
                name = ""
            elif words.takes("PRIMARY KEY"):
                listed = [table.column(token) for token in _key_list(words, named=not column) or []]
                if not (columns := listed or own or _index_columns(table, words)):
                    raise SqlError(words.line, "a primary key lists no columns")
                table.keys.append(Key("PRIMARY", columns, name))
                name = ""
            elif words.takes("UNIQUE"):
                names = _key_list(words, named=not column)
                _add_unique(table, own if names is None else _known(table, names), name)
                name = ""
            elif words.takes("NOT NULL"):
                # PostgreSQL 18 also has NOT NULL as a table constraint, followed by its column.
                for one in own or [table.column(words.identifier())]:
                    one.required = not (words.takes("DISABLE") or words.takes("NOT VALID"))
            elif column is None:
                words.next()
            elif not any(map(words.takes, ("IS NOT NULL", "IS NULL", "SET NULL", "DEFAULT NULL"))):
                word = words.next().keyword
                column.identity |= word in ("IDENTITY", "AUTO_INCREMENT", "AUTOINCREMENT") and words.peek(-2) != "."
                column.unsigned |= word in ("UNSIGNED", "ZEROFILL")
                if word == "NULL":
                    column.required = words.peek(-2) == "ON"  # Oracle's DEFAULT ON NULL implies NOT NULL.

    def _alter_table(self, words: Words) -> None:
        words.takes("IF EXISTS")
        words.takes("ONLY")
        name, actions = words.name(), list(_actions(words))
        # pg_dump also says ALTER TABLE of views and sequences, so only a key makes an unknown name a table.
        declares_key = any(_has_key(action.tokens) for verb, action in actions if verb != "DROP")
        if name.own.startswith("#") or not (table := self.table(name) if declares_key else self.find(name)):
            return
        for verb, action in actions:
            is_column = action.takes("COLUMN")
            if not is_column and action.peek() in ("PARTITION", "SUBPARTITION", "LOB") and not _has_key(action.tokens):
                continue
            if verb == "ADD":
                action.takes("IF NOT EXISTS")
                self._elements(table, action.group() or [action])
            elif verb in ("ALTER", "MODIFY", "CHANGE"):
                for item in action.group() or [action]:
                    self._change(table, verb, item)
            elif verb == "DROP":
                _drop_part(table, action)
            elif verb == "RENAME":
                self._rename(table, action, is_column)
            elif _has_key(action.tokens) and not {"ENABLE", "DISABLE"} & keywords(action.tokens):
                raise SqlError(action.line, "expected ADD before this key")

    def _change(self, table: Table, verb: str, words: Words) -> None:
        if words.peek() in _CONSTRAINTS or words.peek() == "INDEX":
            return
        name = words.identifier()
        if name.text.casefold() not in table.columns and not _has_key(words.rest()):
            return  # It is an inherited column, or one of Oracle's storage clauses.
        column = table.column(name)
        if verb == "CHANGE":
            _rename_column(table, column, words.identifier().text)
        if words.takes("DROP NOT NULL"):
            column.required = False
        elif words.takes("DROP IDENTITY"):
            column.identity, column.required = False, True
        elif words.takes("TYPE") or words.takes("SET DATA TYPE"):
            column.type = words.rest()
        elif words.peek() != "DROP":
            if words and words.peek() not in _NO_TYPE:
                # MySQL and SQL Server define the column afresh, so NOT NULL holds only if it is said again.
                column.type, column.required, column.unsigned = words.rest(), False, False
            self._clauses(table, column, words)

    def _rename(self, table: Table, words: Words, is_column: bool) -> None:
        if not is_column and (words.takes("TO") or words.takes("AS") or len(words.rest()) == 1):
            self._namesakes[table.name.own.casefold()].remove(table)
            table.name = table.name._replace(own=words.name().own)
            self._namesakes[table.name.own.casefold()].append(table)
        elif words.takes("CONSTRAINT"):
            old, _, new = words.identifier(), words.takes("TO"), words.identifier()
            for key in table.keys:
                key.name = new.text.casefold() if key.name == old.text.casefold() else key.name
        elif words.peek(1) == "TO":
            old, _, new = words.identifier(), words.next(), words.identifier()
            _rename_column(table, table.column(old), new.text)

    def _create_unique_index(self, words: Words) -> None:
        name = ""
        while words and not words.takes("ON"):
            name = words.next().text.casefold()
        words.takes("ONLY")
        if words and (table := self.find(words.name())):
            names = _key_list(words, named=True) or []
            if "WHERE" not in keywords(words.rest()):
                _add_unique(table, _known(table, names), name)

    def _create_type(self, words: Words) -> None:
        """PostgreSQL's enums and domains, and SQL Server's alias types."""
        name = words.name()
        words.skip({"AS", "FROM"})
        column = Column(name.own, words.rest())
        if words.peek() not in ("TABLE", "OBJECT"):
            self._clauses(Table(name, partial=True), column, words)
            self._types[name.own.casefold()][(name.schema or self._schema).casefold()] = self.facts(column)

    def _alter_type(self, words: Words) -> None:
        name = words.name()
        if (facts := self._type(name)) is None:
            return
        levels, texts = facts.get("levels", []), [token.text for token in words.rest() if token.kind == "string"]
        if words.takes("ADD VALUE") and texts and texts[0] not in levels:
            is_placed = texts[1:] and texts[1] in levels
            place = levels.index(texts[1]) + ("AFTER" in keywords(words.rest())) if is_placed else len(levels)
            facts["levels"] = [*levels[:place], texts[0], *levels[place:]]
        elif words.takes("RENAME VALUE") and len(texts) == 2:
            facts["levels"] = [texts[1] if level == texts[0] else level for level in levels]
        elif words.takes("RENAME TO"):
            self._types[words.name().own.casefold()][(name.schema or self._schema).casefold()] = facts

    def _type(self, name: Name) -> dict[str, Any] | None:
        namesakes = self._types.get(name.own.casefold(), {})
        only = next(iter(namesakes.values())) if len(namesakes) == 1 else None
        return namesakes.get(name.schema.casefold(), only)

    def facts(self, column: Column) -> dict[str, Any]:
        """What the column's type and constraints say about its values, in the words of a schema document."""
        words = Words(column.type, 0)
        name = words.name() if words and column.type[0].kind in ("word", "name") else Name("", "")
        kind, arguments = name.own.upper(), [item.next().text for item in words.group() or []]
        if words.peek() in ("[", "ARRAY"):
            facts = {}
        elif (declared := self._type(name)) is not None:
            facts = dict(declared)
        else:
            facts = built_in_facts(kind, arguments)
        if column.identity and facts.get("type") == "number":
            facts["type"] = "integer"
        if column.unsigned and facts.get("type") in ("integer", "number"):
            facts["min"] = 0
        if column.required or column.identity:
            facts["missing"] = False
        return facts


def _has_key(tokens: list[Token]) -> bool:
    """Whether a primary or foreign key is declared here, or in a list here."""
    return bool({"PRIMARY", "REFERENCES"} & keywords([*tokens, *(inner for one in tokens for inner in one.inside)]))


def _is_index_or_option(words: Words) -> bool:
    """Tell `KEY k (a)` from a column called `key`, and likewise for the other words that only some products reserve."""
    if (words.peek(), words.peek(1)) in {("PERIOD", "FOR"), ("SUPPLEMENTAL", "LOG"), ("SYSTEM", "VERSIONING")}:
        return True
    if words.peek() not in ("KEY", "INDEX", "FULLTEXT", "SPATIAL", "VECTOR", "EXCLUDE"):
        return False
    head = next((words.rest()[1 : k + 1] for k, token in enumerate(words.rest()) if token.kind == "group"), None)
    if head is None:
        return "COLUMNSTORE" in keywords(words.rest())
    names = [token for token in head[:-1] if token.keyword not in _INDEX_WORDS | {"GIST"}]
    first = next(iter(head[-1].inside), None)
    # A type's arguments are numbers, MAX or strings, while an index lists columns or expressions.
    lists_columns = first is not None and first.kind in ("word", "name", "group") and first.keyword != "MAX"
    return len(names) <= 1 and lists_columns


def _key_list(words: Words, named: bool) -> list[Token] | None:
    """The columns that follow a key's keywords, or None. If `named`, an index's name may come first."""
    words.skip(_INDEX_WORDS)
    words.takes("NOT DISTINCT")
    if named and not words.at_group() and (words.at_group(1) or words.peek(1) == "USING"):
        words.next()
    words.skip(_INDEX_WORDS)
    items = words.group()
    return None if items is None else [item.next() for item in items]


def _known(table: Table, names: list[Token]) -> list[Column]:
    """The columns of a unique index, or none if it is on expressions."""
    columns = [table.columns[key] for name in names if (key := name.text.casefold()) in table.columns]
    return columns if len(columns) == len(names) else []


def _add_unique(table: Table, columns: list[Column], name: str) -> None:
    if columns:
        table.keys.append(Key("UNIQUE", columns, name))


def _index_columns(table: Table, words: Words) -> list[Column]:
    """The columns of the index in PostgreSQL's PRIMARY KEY USING INDEX name."""
    name = words.identifier().text.casefold()
    return next((key.columns for key in table.keys if key.name == name), [])


def _actions(words: Words) -> Iterator[tuple[str, Words]]:
    """The verbs of an ALTER TABLE, each with its clause.

    Oracle puts no comma between two actions, and SQL Server does not repeat the verb after one.
    """
    words.skip({"*", "WITH", "CHECK", "NOCHECK"} if words.peek() != "CHECK" else set())
    verb = ""
    for item in words.items():
        if item.peek() in _ACTIONS:
            verb = item.next().keyword
        elif item.peek(1) == "=" or item.peek() in ("OWNER", "SET", "ENABLE", "DISABLE", "VALIDATE", "CONVERT"):
            verb = ""
        tokens, start = item.rest(), 0
        for place, token in enumerate(tokens):
            if verb in ("ADD", "MODIFY") and token.keyword in ("ADD", "MODIFY") and place > start:
                yield verb, Words(tokens[start:place], item.line)
                verb, start = token.keyword, place + 1
        yield verb, Words(tokens[start:], item.line)


def _drop_part(table: Table, words: Words) -> None:
    if words.takes("PRIMARY KEY"):
        table.keys = [key for key in table.keys if key.kind != "PRIMARY"]
        return
    is_key = len(words.rest()) > 1 and words.skip({"CONSTRAINT", "FOREIGN", "KEY", "INDEX"})
    words.takes("IF EXISTS")
    for item in words.group() or [words]:
        name = item.next().text.casefold()
        column = None if is_key else table.columns.pop(name, None)
        table.keys = [key for key in table.keys if column not in key.columns and (column or _named(table, key) != name)]


def _named(table: Table, key: Key) -> str:
    """A constraint's name, or else the one that PostgreSQL gives it."""
    columns = [] if key.kind == "PRIMARY" else [column.name for column in key.columns]
    suffix = {"PRIMARY": "pkey", "UNIQUE": "key", "FOREIGN": "fkey"}[key.kind]
    return key.name or "_".join([table.name.own, *columns, suffix]).casefold()


def _rename_column(table: Table, column: Column, name: str) -> None:
    column.name = name
    table.columns = {one.name.casefold(): one for one in table.columns.values()}

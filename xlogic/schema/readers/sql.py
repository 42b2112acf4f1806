"""SQL DDL: a table is an entity, and a foreign key is a relationship."""

from collections import Counter
from typing import Any

from xlogic.schema.origin import Origin
from xlogic.schema.readers.naming import add_relationship
from xlogic.schema.readers.sql_script import SqlError, statements
from xlogic.schema.readers.sql_tables import Catalogue, Key, Table
from xlogic.schema.readers.sql_words import Name


def read(text: str, file: str) -> tuple[dict[str, Any], Origin]:
    origin, catalogue = Origin(file), Catalogue()
    try:
        for statement in statements(text):
            catalogue.run(statement)
        if not any(table.created for table in catalogue.tables):
            raise origin.error((), "holds no CREATE TABLE statement, or drops every table again")
        return _document(catalogue), origin
    except SqlError as error:
        raise origin.error((), f"cannot read the statement on line {error.line}: {error}") from None


def _document(catalogue: Catalogue) -> dict[str, Any]:
    links = []
    for table in list(catalogue.tables):
        for key in table.keys:
            if isinstance(parent := key.parent, Name):
                links.append((table, key, catalogue.table(parent)))
            elif parent:  # A migration may have dropped the parent and made it again.
                links.append((table, key, parent if parent in catalogue.tables else catalogue.table(parent.name)))

    uses = Counter(table.name.own for table in catalogue.tables)
    names = {}
    for table in catalogue.tables:
        schema, own = catalogue.schema_of(table), table.name.own
        names[table] = f"{schema}.{own}" if schema and uses[own] > 1 else own
    entities = {name: _entity(catalogue, table, names) for table, name in names.items()}

    relationships: dict[str, Any] = {}
    for table, foreign, parent in links:
        attributes, columns = entities[names[table]]["attributes"], foreign.columns
        required = all(attributes[column.name].get("missing") is False for column in columns)
        single = any(key.kind != "FOREIGN" and set(key.columns) <= set(columns) for key in table.keys)
        facts = {
            "between": [names[parent], names[table]],
            "cardinality": f"{'1' if required else '0..1'}:{'0..1' if single else 'N'}",
            "join": _join(foreign, parent, entities[names[parent]]["key"]),
        }
        add_relationship(relationships, ", ".join(column.name for column in columns), facts)
    return {"entities": entities, "relationships": relationships}


def _join(foreign: Key, parent: Table, primary: list[str]) -> dict[str, str] | None:
    """The pairs of columns, if the script tells the parent's. One that has since been renamed is its primary key."""
    found = [parent.columns.get(name.casefold()) for name in foreign.referred]
    referred = [column.name for column in found if column] if all(found) else [] if parent.created else foreign.referred
    names = list(referred or primary)
    return (
        dict(zip(names, (c.name for c in foreign.columns), strict=True)) if len(names) == len(foreign.columns) else None
    )


def _entity(catalogue: Catalogue, table: Table, names: dict[Table, str]) -> dict[str, Any]:
    attributes = {column.name: catalogue.facts(column) for column in table.columns.values()}
    primary = next((key.columns for key in reversed(table.keys) if key.kind == "PRIMARY"), [])
    for column in primary:
        attributes[column.name]["missing"] = False
    parents = [names[parent] for parent in table.parents if parent in names]
    return {"key": [column.name for column in primary], "is_a": parents, "attributes": attributes}

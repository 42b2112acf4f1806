"""What the built-in types of PostgreSQL, MySQL, SQLite, SQL Server and Oracle say about a column's values."""

from typing import Any

_INTEGERS = {
    *("INT", "INTEGER", "TINYINT", "SMALLINT", "MEDIUMINT", "BIGINT", "INT2", "INT4", "INT8", "YEAR"),
    *("PLS_INTEGER", "BINARY_INTEGER"),
}
_SERIALS = {"SERIAL", "SMALLSERIAL", "BIGSERIAL", "SERIAL2", "SERIAL4", "SERIAL8"}
_DECIMALS = {"DECIMAL", "DEC", "NUMERIC", "NUMBER", "FIXED"}
_FLOATS = {"FLOAT", "FLOAT4", "FLOAT8", "REAL", "DOUBLE", "BINARY_FLOAT", "BINARY_DOUBLE", "MONEY", "SMALLMONEY"}


def built_in_facts(kind: str, arguments: list[str]) -> dict[str, Any]:
    """For a type's name in capitals, and what it has in parentheses. Text and dates say nothing."""
    if kind in _SERIALS:
        return {"type": "integer", "missing": False}
    if kind in ("BOOL", "BOOLEAN") or (kind == "BIT" and arguments in ([], ["1"])):
        return {"type": "boolean"}
    if kind in _INTEGERS or (kind in _DECIMALS and arguments and arguments[1:] in ([], ["0"])):
        return {"type": "number" if arguments == ["*"] else "integer"}
    if kind == "ENUM":
        return {"type": "category", "levels": list(dict.fromkeys(arguments))} if arguments else {"type": "category"}
    return {"type": "number"} if kind in _DECIMALS | _FLOATS else {}

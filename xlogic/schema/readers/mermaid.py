"""Mermaid's `erDiagram`, alone in a file or fenced in Markdown."""

import html
import re
from typing import Any

from xlogic.errors import SchemaError
from xlogic.schema.origin import Origin
from xlogic.schema.readers.naming import add_relationship

_COUNTS = {
    **dict.fromkeys(("|o", "o|", "zero or one", "one or zero"), "0..1"),
    **dict.fromkeys(("}o", "o{", "zero or more", "zero or many", "many(0)", "0+", "many"), "0..N"),
    **dict.fromkeys(("}|", "|{", "one or more", "one or many", "many(1)", "1+"), "1..N"),
    **dict.fromkeys(("||", "only one", "one", "1"), "1"),
}
_TYPES = {
    "integer": r"(tiny|small|medium|big)?(int|integer|serial)|long",
    "number": r"float|double|decimal|numeric|number|real",
    "boolean": r"bool|boolean",
}
_COUNT = "|".join(map(re.escape, _COUNTS))
_ENTITY = r'("[^"]+"|\w[\w.-]*)(?:\[("[^"]*"|[^\]]*)\])?(?::::[\w,-]+)?'
_LINK = re.compile(rf"{_ENTITY} ?({_COUNT}) ?(?:[-.]{{2}}|(?:optionally )?to) ?({_COUNT}) ?{_ENTITY} ?: ?(.*)")
_DECLARATION = re.compile(rf"{_ENTITY}(?: ?(\{{)(.*))?")
_ATTRIBUTE = re.compile(r' ?([^\s"{}]+) ([^\s"{}]+)((?:,? ?\b[PFU]K\b)*)(?: ?"[^"]*")?')
_DECORATION = re.compile(r"%%|(direction|style|classDef|class|title) [\w\"]|acc(Title|Descr) ?:|$")


def read(text: str, file: str) -> tuple[dict[str, Any], Origin]:
    lines = [" ".join(line.split()) for line in text.splitlines()]
    if "erDiagram" not in lines:
        raise SchemaError(f"{file}: no line reads `erDiagram`")
    start = lines.index("erDiagram") + 1
    entities: dict[str, dict[str, Any]] = {}
    relationships: dict[str, Any] = {}
    block = None  # The entity whose braces are open.

    def entity(name: str) -> dict[str, Any]:
        return entities.setdefault(_unquoted(name), {"key": [], "attributes": []})

    for number, line in enumerate(lines[start:], start + 1):
        if line.startswith("```"):
            break
        if line.startswith("%%") or (block is None and _DECORATION.match(line)):
            continue
        if block is None and (link := _LINK.fullmatch(line)):
            left, _, left_count, right_count, right, _, label = link.groups()
            entity(left), entity(right)
            facts = {
                "between": [_unquoted(left), _unquoted(right)],
                "cardinality": f"{_COUNTS[left_count]}:{_COUNTS[right_count]}",
            }
            add_relationship(relationships, _unquoted(label) or "has", facts)
            continue
        if block is None and (declaration := _DECLARATION.fullmatch(line)):
            declared = entity(declaration[1])
            block, line = declared if declaration[3] else None, declaration[4] or ""
        while block is not None and (attribute := _ATTRIBUTE.match(line)):
            kind, name, keys = attribute.groups()
            block["attributes"].append({name.lstrip("*"): {"type": _type(kind)}})
            if "PK" in keys or name.startswith("*"):
                block["key"].append(name.lstrip("*"))
            line = line[attribute.end() :]
        if block is not None and line.strip() == "}":
            block = None
        elif line:
            forms = "`A ||--o{ B : label`, `A {`, `type name` or `}`"
            raise SchemaError(f"{file}, line {number}: cannot read {line.strip()[:80]!r}; expected {forms}")
    if block is not None:
        raise SchemaError(f"{file}: the last entity lacks its closing }}")
    return {"entities": entities, "relationships": relationships}, Origin(file)


def _unquoted(name: str) -> str:
    return re.sub(r"#\d+;", lambda code: html.unescape(f"&{code[0]}"), name.strip('"'))


def _type(written: str) -> str | None:
    matches = (kind for kind, names in _TYPES.items() if re.fullmatch(rf"({names})([(_\d].*)?", written, re.I))
    return next(matches, None)

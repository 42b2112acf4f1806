"""A scene as a Mermaid `erDiagram`. Mermaid cannot shade a row, so the layer goes into comments."""

import json
import re
import unicodedata
from collections.abc import Iterable

from xlogic.render.diagram.layer import Record
from xlogic.render.diagram.scale import number_text
from xlogic.render.diagram.scene import Row, Scene

# What must be written as a character code. Mermaid takes any line with "direction LR" in it for that statement, even in
# quotes, and it cuts a semicolon from a line that has "style" or "classDef" before a colon.
_SPECIAL = re.compile(r'["#%&<>\\`*~\x00-\x1f\x7f-\xa0\u2028\u2029]|(?<=direction)\s|(?<=styl)e|(?<=classDe)f', re.I)
# What an attribute's name cannot hold. Mermaid's letters are those of ASCII and all from U+00C0, so ² and ª are none.
_NOT_IN_A_WORD = re.compile(r"\W|[\x80-\xbf]")
# A name cannot start with a digit either, nor with PK, FK or UK unless an ASCII letter or digit follows.
_LEADING = re.compile(r"^(?=\d|[PFU]K\b)", re.I | re.ASCII)


def mermaid(scene: Scene) -> str:
    title = json.dumps(_text(scene.layer.title), ensure_ascii=False)
    lines = [*(["---", f"title: {title}", "---"] if scene.layer.title else []), "erDiagram"]
    for name, rows in scene.entities.items():
        lines += _box(scene, name, rows)
        lines += [_link(parent, "1", "0..1", name, "is a") for parent in scene.schema.entities[name].is_a]
    for name, link in scene.schema.relationships.items():
        ends = [end or "anything" for end in link.between]
        counts = link.cardinality or ("N",) * len(ends)
        if len(ends) == 2 and not link.attributes:
            lines.append(_link(ends[0], counts[0], counts[1], ends[1], link.label or name))
        else:  # A link in Mermaid has two ends and no attributes, so this one becomes an entity.
            lines += _box(scene, name, scene.relationships[name])
            shares = counts[::-1] if len(ends) == 2 else ("N",) * len(ends)
            lines += [_link(end, "1", share, name, name) for end, share in zip(ends, shares, strict=True)]
    if scene.loose:
        lines += _box(scene, "In no entity", scene.loose)
    for name in scene.records:
        lines += _records(scene, name)
    return "\n".join(lines) + "\n"


def _records(scene: Scene, entity: str) -> list[str]:
    """A box with a line for each record, tied to that of their entity."""
    (records, others), name = scene.records[entity], f"Records of {entity}"
    rows = [_line("record", one.name, "", [*_remarks(scene, one), one.values]) for one in records]
    rows += [f'records more "{others:,}"'] * bool(others)
    tie = f'    "{_text(entity)}" ||..o{{ "{_text(name)}" : "records"'
    return [f'    "{_text(name)}" {{', *(f"        {row}" for row in rows), "    }", tie]


def _text(raw: str) -> str:
    return _SPECIAL.sub(lambda match: f"#{ord(match[0])};", raw)


def _link(left: str, left_count: str, right_count: str, right: str, label: str) -> str:
    feet = f"{_foot(left_count)[::-1].replace('{', '}')}--{_foot(right_count)}"
    return f'    "{_text(left)}" {feet} "{_text(right)}" : "{_text(label)}"'


def _foot(count: str) -> str:
    least, _, most = count.rpartition("..")
    required = least != "0" if least else most.isdigit()
    return ("|" if required else "o") + ("|" if most == "1" else "{")


def _box(scene: Scene, name: str, rows: Iterable[Row]) -> list[str]:
    total = scene.layer.entity_values.get(name)
    alias = "" if total is None else f'["{_text(name)}: {number_text(total)}"]'
    return [f'    "{_text(name)}"{alias} {{', *(f"        {_row(scene, row)}" for row in rows), "    }"]


def _row(scene: Scene, row: Row) -> str:
    sources = ", ".join(row.attribute.derived_from)
    origin = (
        f"= {row.lineage.definition}"
        if row.lineage and row.lineage.definition
        else sources and f"derived from {sources}"
    )
    remarks = [*_remarks(scene, row), *row.tags, origin, "not used" if row.unused else ""]
    return _line(row.attribute.type or "value", row.attribute.name, " PK" if row.key else "", remarks)


def _remarks(scene: Scene, shown: Row | Record) -> list[str]:
    """What the layer says."""
    value = "" if shown.value is None else number_text(shown.value)
    return [value, scene.layer.marked_legend if shown.marked else "", shown.note]


def _line(kind: str, name: str, key: str, remarks: list[str]) -> str:
    word = _LEADING.sub("_", _NOT_IN_A_WORD.sub("_", unicodedata.normalize("NFKC", name)))
    # Only a comment can hold every character.
    comment = _text(", ".join(filter(None, [name if word != name else "", *remarks])))
    return f"{kind} {word}{key}" + (comment and f' "{comment}"')

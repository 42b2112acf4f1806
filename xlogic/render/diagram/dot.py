"""A scene in Graphviz's language: boxes for entities, diamonds for relationships, circles for subtypes."""

import re
import textwrap
from collections.abc import Iterator
from html import escape

from xlogic.conditions import text
from xlogic.errors import require
from xlogic.render.diagram.scale import number_text
from xlogic.render.diagram.scene import Link, Row, Scene

_INK, _LINE, _GREY, _ACCENT = "#111111", "#66707a", "#999999", "#c2185b"
_FONT = 'fontname="DejaVu Sans,Verdana,sans-serif"'
_DIAMOND = 'shape=diamond, margin=0.02, fontsize=10, style=filled, fillcolor="#f6f7f9"'
_TABLE = 'CELLBORDER="0" CELLSPACING="0" CELLPADDING="4"'


def dot(scene: Scene, drawing: "type[Drawing] | None" = None) -> str:
    title = f"<B>{_wrapped(scene.layer.title, 70)}</B><BR/> " if scene.layer.title else ""
    # Tables are tall, so a large schema is more compact from left to right.
    direction = "LR" if len(scene.entities) > 9 else "TB"
    lines = [
        "digraph schema {",
        f"graph [{_FONT}, fontsize=15, pad=0.2, nodesep=0.4, ranksep=0.35, rankdir={direction}]",
        f'node [{_FONT}, fontsize=11, shape=plain, fontcolor="{_INK}"]',
        f'edge [{_FONT}, fontsize=10, dir=none, color="{_LINE}"]',
        "subgraph cluster {",  # It holds the title, since the graph's own label is the legend.
        f"  graph [label=<{title}>, labelloc=t, peripheries=0]",
        *(f"  {statement}" for statement in (drawing or Drawing)(scene).statements()),
        "}",
        "" if drawing else _legend(scene),
        "}",
    ]
    return "\n".join(lines) + "\n"


def drawn(source: str, format: str) -> bytes:
    return bytes(require("pygraphviz", "diagram").AGraph(string=source).draw(format=format, prog="dot"))


def _text(raw: str) -> str:
    """Graphviz expands backslashes even in HTML labels, and XML has no control characters."""
    return escape(re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", raw)).replace("\\", "\\\\").replace("]", "&#93;")


def _wrapped(raw: str, width: int) -> str:
    return "<BR/>".join(map(_text, textwrap.wrap(raw, width, break_long_words=False))) or " "


def _font(markup: str, colour: str, size: int = 11) -> str:
    return f'<FONT COLOR="{colour}" POINT-SIZE="{size}">{markup}</FONT>' if markup else ""


def _legend(scene: Scene) -> str:
    rows = [row for box in (*scene.entities.values(), *scene.relationships.values(), scene.loose) for row in box]
    keys = {
        _font(f"● {_text(scene.layer.marked_legend)}", _ACCENT, 10): any(row.marked for row in rows),
        _font("old → new: the counterfactual", _ACCENT, 10): any("→" in (row.note or "") for row in rows),
        _font("<U>underlined</U>: key", _INK, 10): any(row.key for row in rows),
        _font("<I>/derived</I>", _INK, 10): any(row.attribute.derived_from for row in rows),
        _font("not used", _GREY, 10): any(row.unused for row in rows),
    }
    cells = [f"<TD> {key} </TD>" for key, shown in keys.items() if shown]
    if scene.scale:
        cells.append(f"<TD> {_font(_text(scene.layer.legend), _INK, 10)}</TD>")
        for tick in scene.scale.ticks():
            fill, ink = scene.scale.colours(tick)
            cells.append(f'<TD BGCOLOR="{fill}" WIDTH="38">{_font(number_text(tick), ink, 10)}</TD>')
    table = f'<TABLE BORDER="0" {_TABLE}><TR>{"".join(cells)}</TR></TABLE>'
    return f"graph [label=<{table}>, labelloc=b]" if cells else ""


class Drawing:
    """Writes a scene as Graphviz statements."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.ids = {name: f"entity{number}" for number, name in enumerate(scene.entities)}
        self.ports: dict[str, str] = {}  # By an attribute's qualified name.

    def statements(self) -> Iterator[str]:
        scene = self.scene
        for name, rows in scene.entities.items():
            yield self.box(self.ids[name], name, rows)
            yield from self.specialisation(name)
        for number, name in enumerate(scene.relationships):
            yield from self.relationship(f"link{number}", name)
        for number, row in enumerate(row for row in scene.loose if row.attribute.derived_from):
            yield self.box(f"derived{number}", "Derived", [row], dashed=True)
            self.ports[row.attribute.qualified] = f"derived{number}"  # Arrows may meet any side.
        if others := [row for row in scene.loose if not row.attribute.derived_from]:
            yield self.box("loose", "In no entity", others, dashed=True)
        for attribute in scene.schema.attributes:
            for parent in scene.schema.parents(attribute):
                ends = f"{self.ports[parent.qualified]} -> {self.ports[attribute.qualified]}"
                yield f"{ends} [style=dashed, dir=forward, arrowhead=vee, arrowsize=0.7]"

    def stroke(self, *links: Link) -> str:
        """The attributes of a line that belongs to these links."""
        return f'color="{_ACCENT}", penwidth=2.2' if self.scene.joining.intersection(links) else f'color="{_LINE}"'

    def box(self, node: str, name: str, rows: list[Row], dashed: bool = False) -> str:
        total = self.scene.layer.entity_values.get(name)
        heading = f'<TD COLSPAN="2" BGCOLOR="#e6e9ed" HEIGHT="26"> <B>{_text(name)}</B> </TD>'
        lines = [heading + self.number(total, blank="#e6e9ed")]
        if (entity := self.scene.schema.entities.get(name)) and entity.when:
            when = _font(f"<I>when {_wrapped(text(entity.when), 34)}</I>", _LINE, 9)
            lines.append(f'<TD COLSPAN="3" ALIGN="LEFT">{when}</TD>')
        for position, row in enumerate(rows):
            self.ports[row.attribute.qualified] = f"{node}:row{position}:e"
            lines.append(self.row(row, f"row{position}"))
        border = f'BORDER="2" COLOR="{_ACCENT}"' if name in self.scene.involved else f'COLOR="{_LINE}"'
        style = ' STYLE="dashed"' if dashed else ""
        body = "".join(f"<TR>{line}</TR>" for line in lines)
        return f"{node} [label=<<TABLE {border}{style} {_TABLE}>{body}</TABLE>>]"

    def row(self, row: Row, port: str) -> str:
        name = _text(row.attribute.name)
        name = f"<I>/{name}</I>" if row.attribute.derived_from else name
        name = f"<U>{name}</U>" if row.key else name
        name = _font(f"<B>● {name}</B>", _ACCENT) if row.marked else _font(name, _GREY if row.unused else _INK)
        remarks = [_font(f"«{tag}»", _LINE, 9) for tag in row.tags]
        remarks += [_font(_text(row.note), _ACCENT, 10)] if row.note else []
        return (
            f'<TD ALIGN="LEFT">{"&#160;" * 4 * row.depth}{name}</TD>'
            f'<TD ALIGN="RIGHT">{" ".join(remarks)}</TD>{self.number(row.value, port=port)}'
        )

    def number(self, value: float | None, blank: str = "#ffffff", port: str = "total") -> str:
        if value is None or self.scene.scale is None:
            return f'<TD PORT="{port}" BGCOLOR="{blank}" CELLPADDING="0"></TD>'
        fill, ink = self.scene.scale.colours(value)
        return f'<TD PORT="{port}" BGCOLOR="{fill}" WIDTH="38">{_font(number_text(value), ink)}</TD>'

    def relationship(self, node: str, name: str) -> Iterator[str]:
        link = self.scene.schema.relationships[name]
        stroke = self.stroke(("relationship", name))
        label = _wrapped(link.label or name, 18)
        yield f"{node} [{_DIAMOND}, label=<{label}>, {stroke}]"
        for position, end in enumerate(link.between):
            other = self.ids[end] if end else f"{node}_end{position}"
            if end is None:
                yield f'{other} [label="anything", fontcolor="{_GREY}"]'
            count = f'label="  {link.cardinality[position]}  ", ' if link.cardinality else ""
            yield f"{other} -> {node} [{count}{stroke}]" if position == 0 else f"{node} -> {other} [{count}{stroke}]"
        if rows := self.scene.relationships[name]:
            yield self.box(f"{node}_attributes", name, rows, dashed=True)
            yield f"{node} -> {node}_attributes [style=dotted]"

    def specialisation(self, name: str) -> Iterator[str]:
        entity, kinds = self.scene.schema.entities[name], self.scene.schema.subtypes(name)
        links = [("is_a", kind.name) for kind in kinds]
        above = self.ids[name]
        if len(kinds) > 1 or (kinds and entity.total):
            above, stroke = f"{above}_kinds", self.stroke(*links)
            letter = "d" if entity.disjoint else "o"
            colour = _ACCENT if self.scene.joining.intersection(links) else _LINE
            yield f'{above} [shape=circle, fixedsize=true, width=0.3, label="{letter}", {stroke}]'
            line = f'color="{colour}:invis:{colour}"' if entity.total else stroke
            yield f"{self.ids[name]} -> {above} [{line}]"
        for kind in kinds:
            stroke = self.stroke(("is_a", kind.name))
            yield f"{above} -> {self.ids[kind.name]} [dir=back, arrowtail=empty, {stroke}]"

"""A scene in Graphviz's language: boxes for entities, diamonds for relationships, circles for subtypes."""

import re
import textwrap
from collections.abc import Iterator
from html import escape

from xlogic.conditions import text
from xlogic.errors import require
from xlogic.render.diagram.scale import number_text
from xlogic.render.diagram.scene import Link, Row, Scene
from xlogic.render.values import counted

_INK, _LINE, _GREY, _ACCENT = "#111111", "#66707a", "#999999", "#c2185b"
_FONT = 'fontname="DejaVu Sans,Verdana,sans-serif"'
_DIAMOND = 'shape=diamond, margin=0.02, fontsize=10, style=filled, fillcolor="#f6f7f9"'
_ARROW = "style=dashed, arrowhead=vee, arrowtail=vee, arrowsize=0.7"
_TABLE = 'CELLBORDER="0" CELLSPACING="0" CELLPADDING="4"'


def dot(scene: Scene, drawing: "type[Drawing] | None" = None) -> str:
    title = f"<B>{_wrapped(scene.layer.title, 70)}</B><BR/> " if scene.layer.title else ""
    # Tables are tall, so a large schema is more compact from left to right. So are arrows between rows.
    direction = "LR" if len(scene.entities) > 9 or scene.has_aggregates else "TB"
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


def _name(markup: str, marked: bool, colour: str) -> str:
    return _font(f"<B>● {markup}</B>", _ACCENT) if marked else _font(markup, colour)


def _side(row: tuple[str, str], side: str) -> str:
    """The east or the west end of a row."""
    node, port = row
    return f"{node}:{port}{'w' * (side == 'w')}:{side}" if port else node


def _legend(scene: Scene) -> str:
    rows = [row for box in (*scene.entities.values(), *scene.relationships.values(), scene.loose) for row in box]
    records = [record for some, _ in scene.records.values() for record in some]
    has_marks = any(row.marked for row in rows) or any(record.marked for record in records)
    keys = {
        _font(f"● {_text(scene.layer.marked_legend)}", _ACCENT, 10): has_marks,
        _font("old → new: the counterfactual", _ACCENT, 10): any("→" in (row.note or "") for row in rows),
        _font("<U>underlined</U>: key", _INK, 10): any(row.key for row in rows),
        _font("<I>/derived</I>", _INK, 10): any(row.lineage for row in rows),
        _font("dashed arrow: goes into", _LINE, 10): any(row.lineage and row.lineage.definition for row in rows),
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
        self.rows: dict[str, tuple[str, str]] = {}  # The node and the port of each attribute, by its qualified name.

    def statements(self) -> Iterator[str]:
        scene = self.scene
        for name, rows in scene.entities.items():
            yield self.box(self.ids[name], name, rows)
            yield from self.specialisation(name)
        for number, name in enumerate(scene.relationships):
            yield from self.relationship(f"link{number}", name)
        for number, row in enumerate(row for row in scene.loose if row.lineage):
            yield self.box(f"derived{number}", "Derived", [row], dashed=True)
            self.rows[row.attribute.qualified] = f"derived{number}", ""  # Arrows may meet any side.
        if others := [row for row in scene.loose if not row.lineage]:
            yield self.box("loose", "In no entity", others, dashed=True)
        yield from self.lineage()
        for name in scene.records:
            yield from self.records(name)

    def lineage(self) -> Iterator[str]:
        """An arrow from each source to what is derived from it. A plain count comes from the entity itself."""
        for attribute, lineage in self.scene.lineages.items():
            own = self.rows[attribute.qualified]
            sources = [self.rows[one.qualified] for one in lineage.sources] or [(self.ids[str(lineage.entity)], "head")]
            for source in sources:
                if lineage.entity:  # It is written from the aggregate, so that the records lie to its right.
                    yield f"{_side(own, 'e')} -> {_side(source, 'w')} [{_ARROW}, dir=back]"
                else:  # Where aggregates take the right side of a box, a loop goes round its left.
                    side = "w" if self.scene.has_aggregates and source[0] == own[0] else "e"
                    facing = "w" if self.scene.has_aggregates else "e"
                    yield f"{_side(source, side)} -> {_side(own, facing)} [{_ARROW}, dir=forward]"

    def records(self, name: str) -> Iterator[str]:
        node, (records, others) = f"{self.ids[name]}_records", self.scene.records[name]
        lines = [
            f'<TD ALIGN="LEFT">{_name(_text(record.name), record.marked, _INK)}</TD>'
            f'<TD ALIGN="LEFT" BALIGN="LEFT">{_font(_wrapped(record.values, 60), _INK, 9)}</TD>'
            f'<TD ALIGN="RIGHT">{_font(_text(record.note), _ACCENT, 10)}</TD>{self.number(record.value, port=f"r{k}")}'
            for k, record in enumerate(records)
        ]
        if others:
            lines.append(
                f'<TD COLSPAN="4" ALIGN="LEFT">{_font("and " + counted(others, "more record"), _LINE, 9)}</TD>'
            )
        body = "".join(f"<TR>{line}</TR>" for line in lines)
        yield f'{node} [label=<<TABLE COLOR="{_ACCENT}" {_TABLE}>{body}</TABLE>>]'
        yield f'{self.ids[name]} -> {node} [color="{_ACCENT}", weight=10]'

    def stroke(self, *links: Link) -> str:
        """The attributes of a line that belongs to these links."""
        return f'color="{_ACCENT}", penwidth=2.2' if self.scene.joining.intersection(links) else f'color="{_LINE}"'

    def box(self, node: str, name: str, rows: list[Row], dashed: bool = False) -> str:
        total = self.scene.layer.entity_values.get(name)
        heading = f'<TD COLSPAN="2" PORT="headw" BGCOLOR="#e6e9ed" HEIGHT="26"> <B>{_text(name)}</B> </TD>'
        lines = [heading + self.number(total, blank="#e6e9ed")]
        if (entity := self.scene.schema.entities.get(name)) and entity.when:
            when = _font(f"<I>when {_wrapped(self.scene.worded(text(entity.when)), 34)}</I>", _LINE, 9)
            lines.append(f'<TD COLSPAN="3" ALIGN="LEFT">{when}</TD>')
        for position, row in enumerate(rows):
            self.rows[row.attribute.qualified] = node, f"row{position}"
            lines.append(self.row(row, f"row{position}"))
            if row.lineage and row.lineage.definition:
                definition = _font(_wrapped(f"= {self.scene.worded(row.lineage.definition)}", 44), _LINE, 9)
                lines.append(
                    f'<TD COLSPAN="3" ALIGN="LEFT" BALIGN="LEFT" CELLPADDING="0">{"&#160;" * 4}{definition} </TD>'
                )
        border = f'BORDER="2" COLOR="{_ACCENT}"' if name in self.scene.involved else f'COLOR="{_LINE}"'
        style = ' STYLE="dashed"' if dashed else ""
        body = "".join(f"<TR>{line}</TR>" for line in lines)
        return f"{node} [label=<<TABLE {border}{style} {_TABLE}>{body}</TABLE>>]"

    def row(self, row: Row, port: str) -> str:
        name = _text(row.attribute.name)
        name = f"<I>/{name}</I>" if row.lineage else name
        name = f"<U>{name}</U>" if row.key else name
        name = _name(name, row.marked, _GREY if row.unused else _INK)
        remarks = [_font(f"«{tag}»", _LINE, 9) for tag in row.tags]
        remarks += [_font(_text(row.note), _ACCENT, 10)] if row.note else []
        return (
            f'<TD ALIGN="LEFT" PORT="{port}w">{"&#160;" * 4 * row.depth}{name}</TD>'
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
            is_first = (
                end == self.scene.starts[name]
                if len(set(link.between)) > 1 and name in self.scene.starts
                else position == 0
            )
            yield f"{other} -> {node} [{count}{stroke}]" if is_first else f"{node} -> {other} [{count}{stroke}]"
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

"""A diagram that is laid out once, for a page's script to shade and mark in any way.

Its parts have ids. `name-3`, `note-3` and `value-3` are the cells of the fourth feature; `box-0` and `total-0` are
the first entity and its number; the lines of the third link have the class `link-2`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from xlogic.errors import XlogicError
from xlogic.render.diagram.dot import Drawing, dot, drawn
from xlogic.render.diagram.layer import Layer
from xlogic.render.diagram.scene import Link, Row, Scene
from xlogic.schema import Mapping

NOTE_ROOM = 20  # In characters.
MOST_ENTITIES, MOST_LINES = 300, 600


class Live(NamedTuple):
    """A diagram's SVG, with the tables that a page's script needs to mark it."""

    svg: str
    size: list[float]  # Its width and height, in points.
    owners: list[list[int]]  # For each feature, its entities.
    paths: list[list[list[int]]]  # For each two entities, the links that join them.


def live_diagram(mapping: Mapping, layer: Layer, worded: Callable[[str], str] = str) -> Live:
    """`layer` has a number wherever the script may want one. `worded` respells conditions and definitions."""
    scene, entities = Scene(mapping, layer, worded), mapping.entities_of(mapping.features)
    _require_small(scene)
    links = {link: k for k, link in enumerate(scene.links)}
    svg = drawn(dot(scene, _Labelled), "svg").decode()
    # Graphviz gives a cell an id only as a link, and names each node in a tooltip. Users' text holds no "<" here.
    svg = re.sub(r"</?a\b[^>]*>|<title>[^<]*</title>|<!--.*?-->", "", svg[svg.index("<svg") :], flags=re.S)
    svg = re.sub(r'<g id="(?:a_)?(name|note|value|total|box)(?:-|&#45;)(\d+)"', r'<g id="\1-\2"', svg)
    # Remove the letters that reserved room for notes.
    svg = re.sub(r'(<g id="note-\d+">[^<]*<text[^>]*>)n+', r"\1", svg)
    paths = [[[links[link] for link in p.get(end, [])] for end in entities] for p in map(scene.paths_from, entities)]
    owners = [list(map(entities.index, mapping.entities_of([feature]))) for feature in mapping.features]
    size = [float(length) for length in re.findall(r'(?:width|height)="([\d.]+)pt"', svg[: svg.index(">")])]
    return Live(svg, size, owners, paths)


def _require_small(scene: Scene) -> None:
    """The time that a layout takes grows steeply with the lines that cross."""
    schema = scene.schema
    lines = sum(len(ends) - 1 for ends in scene.links.values())
    lines += sum(len(lineage.sources) or 1 for lineage in scene.lineages.values())
    if len(schema.entities) > MOST_ENTITIES or lines > MOST_LINES:
        raise XlogicError(f"the schema is too large; the limit is {MOST_ENTITIES} entities and {MOST_LINES} lines")


class _Labelled(Drawing):
    """A drawing whose boxes, cells and lines have ids and classes, so that a script can find them."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        assert scene.mapping is not None
        self.mapping, self.links = scene.mapping, list(scene.links)
        self.entities = self.mapping.entities_of(self.mapping.features)

    def stroke(self, *links: Link) -> str:
        classes = " ".join(f"link-{self.links.index(link)}" for link in links)
        return f'{super().stroke(*links)}, class="{classes}"'

    def box(self, node: str, name: str, rows: list[Row], dashed: bool = False) -> str:
        statement = super().box(node, name, rows, dashed)
        if name not in self.entities:
            return statement
        place = self.entities.index(name)
        statement = statement.replace('<TD PORT="total"', f'<TD {_id("total", place)} PORT="total"', 1)
        return f'{statement} [id="box-{place}"]'

    def row(self, row: Row, port: str) -> str:
        cells = super().row(row, port)
        if (feature := self.mapping.feature(row.attribute)) not in self.mapping.features:
            return cells
        place = self.mapping.features.index(feature)
        name, tags, value = cells.split("</TD>")[:3]
        # The tags move beside the name, so that the note has its cell to itself.
        name += f" {tags.partition('>')[2]}{'&#160;' * 4}"
        note = f'<TD ALIGN="RIGHT"><FONT POINT-SIZE="10">{"n" * NOTE_ROOM}</FONT>'
        parts = {"name": name, "note": note, "value": value}
        return "".join(f"<TD {_id(part, place)}{cell.removeprefix('<TD')}</TD>" for part, cell in parts.items())


def _id(part: str, place: int) -> str:
    return f'ID="{part}-{place}" HREF="#"'

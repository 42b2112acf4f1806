"""Decisions and their inputs as DMN 1.3 XML, with a laid-out requirements diagram."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from xlogic.dmn.feel import ANY_NUMBER_OR_NULL, Test, escaped

OWN = "urn:xlogic:dmn"  # The namespace of the attributes that let xlogic read its own tables back.
NAMESPACES = {
    "xmlns": "https://www.omg.org/spec/DMN/20191111/MODEL/",
    "xmlns:dmndi": "https://www.omg.org/spec/DMN/20191111/DMNDI/",
    "xmlns:dc": "http://www.omg.org/spec/DMN/20180521/DC/",
    "xmlns:di": "http://www.omg.org/spec/DMN/20180521/DI/",
    "xmlns:xlogic": OWN,
}
LEFT, TOP, COLUMN, TIER = 120, 130, 190, 170  # The margins leave room for an editor's title and palette.


class Column(NamedTuple):
    """An input of a table.

    By the standard, `-` lets null pass only if the input lists it among its values, while many engines always let it
    pass. A column that can be null is therefore written so that both readings agree.
    """

    expression: str
    type: str
    feature: str | None = None  # The column of the data that it stands for.
    with_null: Test | None = None  # If it can be null: a test that null and all its other values pass.

    @property
    def lists_values(self) -> bool:
        """Engines report an error for a value that is not listed, so only a list of all numbers is safe."""
        return self.with_null == ANY_NUMBER_OR_NULL

    @property
    def irrelevant(self) -> str:
        """The entry of a rule that does not test this column."""
        return "-" if self.with_null is None or self.lists_values else str(self.with_null)


class Line(NamedTuple):
    """One rule of a table. Its result is a FEEL literal."""

    entries: Mapping[Column, Test]  # Any other column is irrelevant.
    result: str
    note: str = ""


class Table(NamedTuple):
    """A decision table with a single output."""

    hit_policy: str
    columns: Sequence[Column]
    lines: Sequence[Line]
    default: str | None = None


@dataclass(eq=False)
class Node:
    """Input data or a decision. `name` is a FEEL name, and unique."""

    name: str
    type: str | Mapping[str, str]  # Or that of each of its parts.
    description: str = ""
    requires: Sequence["Node"] = ()  # Empty for input data.
    logic: Table | str | None = None  # A string is a FEEL expression.
    role: str | None = None
    place: tuple[float, float] = (0, 0)  # Its column and tier, from the top left.
    remark: str = ""  # Drawn beside it.

    @property
    def id(self) -> str:
        return f"{'decision' if self.requires else 'input'}_{self.name}"

    @property
    def box(self) -> tuple[float, float, float, float]:
        width, height = (170, 80) if self.requires else (160, 50)
        return LEFT + COLUMN * (self.place[0] + 0.5) - width / 2, TOP + TIER * self.place[1], width, height


def document(title: str, description: str, nodes: Sequence[Node]) -> str:
    root = Element("definitions", {**NAMESPACES, "id": "definitions", "name": _safe(title), "exporter": "xlogic"})
    _text(root, "description", description)
    for node in nodes:
        if not isinstance(node.type, str):
            definition = SubElement(root, "itemDefinition", name=_type(node))
            for name, kind in node.type.items():
                _text(SubElement(definition, "itemComponent", name=name), "typeRef", kind)
    for node in nodes:
        _node(root, node)
    for node in (node for node in nodes if node.remark):
        _text(SubElement(root, "textAnnotation", id=f"remark_{node.id}"), "text", node.remark)
        association = SubElement(root, "association", id=f"link_{node.id}")
        SubElement(association, "sourceRef", href=f"#{node.id}")
        SubElement(association, "targetRef", href=f"#remark_{node.id}")
    _diagram(SubElement(SubElement(root, "dmndi:DMNDI"), "dmndi:DMNDiagram", id="diagram"), nodes)
    # Engines tell deployed models apart by namespace.
    root.set("namespace", f"urn:xlogic:rules:{sha256(tostring(root)).hexdigest()[:16]}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _type(node: Node) -> str:
    return node.type if isinstance(node.type, str) else f"t{node.name}"


def _requirement(node: Node, place: int) -> str:
    return f"requirement_{place}_{node.name}"


def _node(root: Element, node: Node) -> None:
    element = SubElement(root, "decision" if node.requires else "inputData", id=node.id, name=node.name)
    if node.role:
        element.set("xlogic:role", node.role)
    _text(element, "description", node.description)
    SubElement(element, "variable", name=node.name, typeRef=_type(node))
    for place, needed in enumerate(node.requires):
        requirement = SubElement(element, "informationRequirement", id=_requirement(node, place))
        SubElement(requirement, "requiredDecision" if needed.requires else "requiredInput", href=f"#{needed.id}")
    if isinstance(node.logic, Table):
        _table(element, node, node.logic)
    elif node.logic:
        _text(SubElement(element, "literalExpression", id=f"logic_{node.name}"), "text", node.logic)


def _table(parent: Element, node: Node, table: Table) -> None:
    element = SubElement(parent, "decisionTable", id=f"logic_{node.name}", hitPolicy=table.hit_policy)
    element.set("outputLabel", node.name)
    cells = [{column: test.entries() for column, test in line.entries.items()} for line in table.lines]
    widths = {column: max((len(row[column]) for row in cells if column in row), default=1) for column in table.columns}
    columns = [(column, k) for column, width in widths.items() for k in range(width)]
    for place, (column, _) in enumerate(columns):
        clause = SubElement(element, "input", id=f"column_{place}_{node.name}")
        if column.feature is not None:
            # An editor keeps these attributes when a user changes the expression, so they record the expression too.
            clause.attrib |= {"xlogic:name": column.expression, "xlogic:column": escaped(column.feature)}
        _text(SubElement(clause, "inputExpression", typeRef=column.type), "text", column.expression)
        if column.lists_values:
            _text(SubElement(clause, "inputValues"), "text", str(column.with_null))
    # The standard forbids a name and a typeRef on a table's only output. The decision's variable has the type.
    output = SubElement(element, "output", id=f"output_{node.name}", label=node.name)
    if table.default:
        _text(SubElement(output, "defaultOutputEntry"), "text", table.default)
    for number, (line, row) in enumerate(zip(table.lines, cells, strict=True), start=1):
        rule = SubElement(element, "rule", id=f"rule_{number}_{node.name}")
        _text(rule, "description", line.note)
        for place, (column, k) in enumerate(columns):
            entry = SubElement(rule, "inputEntry", id=f"entry_{number}_{place}_{node.name}")
            _text(entry, "text", row[column][k] if k < len(row.get(column, ())) else column.irrelevant)
        _text(SubElement(rule, "outputEntry", id=f"result_{number}_{node.name}"), "text", line.result)


def _diagram(diagram: Element, nodes: Sequence[Node]) -> None:
    def shape(element: str, *box: float) -> None:
        drawn = SubElement(diagram, "dmndi:DMNShape", id=f"shape_{element}", dmnElementRef=element)
        SubElement(drawn, "dc:Bounds", dict(zip(("x", "y", "width", "height"), map("{:.0f}".format, box), strict=True)))

    def edge(element: str, *points: tuple[float, float]) -> None:
        drawn = SubElement(diagram, "dmndi:DMNEdge", id=f"edge_{element}", dmnElementRef=element)
        for x, y in points:
            SubElement(drawn, "di:waypoint", x=f"{x:.0f}", y=f"{y:.0f}")

    for node in nodes:
        x, y, width, height = node.box
        shape(node.id, *node.box)
        ranked = sorted(node.requires, key=lambda needed: _bearing(node, needed))
        for place, needed in enumerate(node.requires):
            left, top, across, down = needed.box
            if top == y:
                points = (left + across * (left < x), top + down / 2), (x + width * (left > x), y + height / 2)
            else:
                meeting = x + width * (ranked.index(needed) + 1) / (len(ranked) + 1)
                points = (left + across / 2, top), (meeting, y + height)
            edge(_requirement(node, place), *points)
        if node.remark:
            shape(f"remark_{node.id}", x + width + 50, y - 10, 280, height + 20)
            edge(f"link_{node.id}", (x + width, y + height / 2), (x + width + 50, y + height / 2))


def _bearing(node: Node, needed: Node) -> float:
    """The slope of the edge from `needed`. Edges that meet the node in order of slope do not cross."""
    return (needed.place[0] - node.place[0]) / max(needed.place[1] - node.place[1], 0.01)


def _text(parent: Element, tag: str, text: str) -> None:
    if text:
        SubElement(parent, tag).text = _safe(text)


def _safe(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else escaped(c) for c in text)

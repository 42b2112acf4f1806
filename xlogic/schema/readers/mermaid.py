"""Mermaid's `erDiagram`, alone in a file or fenced in Markdown. As in Mermaid, keywords may be in any case."""

import re
import sys
from typing import Any

from xlogic.errors import SchemaError
from xlogic.schema.origin import Origin
from xlogic.schema.readers.naming import add_relationship

_COUNTS = {
    **dict.fromkeys(("|o", "o|", "zero or one", "one or zero"), "0..1"),
    **dict.fromkeys(("}o", "o{", "zero or more", "zero or many", "many(0)", "0+"), "0..N"),
    **dict.fromkeys(("}|", "|{", "one or more", "one or many", "many(1)", "1+"), "1..N"),
    **dict.fromkeys(("||", "only one", "one", "1", "u"), "1"),
    "many": "0..N",
}
_TYPES = {
    "integer": r"(tiny|small|medium|big)?(int|integer|serial)|long",
    "number": r"float|double|decimal|numeric|number|real",
    "boolean": r"bool|boolean",
}
_COUNT = "|".join(re.escape(count).replace(r"\ ", " +") for count in _COUNTS)
_NAME = r'"[^"\n]+"|[\w*\x80-\U0010ffff](?:(?![-.]{2})[\w*.\x80-\U0010ffff-])*+'
_CLASSES = r"(?: *::: *[\w-]++(?: *, *[\w-]++)*+)?"
_ENTITY = rf'({_NAME})(?: *\[(?:"[^"]*"|[^\]\n]*)\])?{_CLASSES}'
_LABEL = r'"[^"]*"|(?:(?!%%)[^\n"])*'
_WORD = r'`[^`]+`|[^\s"{}`~]*+~[^\n"]*~[^\s"{}`]*+|[^\s"{}`(]++(?:\([^()\n]*\)[^\s"{}`]*+)?'
_KEY = r"[PFU]K(?![A-Za-z0-9_])"

_LONE_HEADER = re.compile(r"^ *erDiagram *(?:%%.*)?$", re.I | re.M)
_HEADER = re.compile(r"^ *erDiagram\b", re.M)  # A statement may follow on its line, but so may prose in Markdown.
_FENCE = re.compile(r"^ *(?:```|~~~|::: *$)", re.M)
_BLANK = re.compile(r"(?:\s+|%%\{.*?\}%%|%%[^\n]*)*+", re.S)
_LINK = re.compile(
    rf"{_ENTITY} *({_COUNT}) *(?:[-.]{{2}}|(?:optionally +)?to) *({_COUNT}) *{_ENTITY} *: *({_LABEL})", re.I
)
_DECLARATION = re.compile(rf"{_ENTITY}(?: *(\{{)|(?= *(?:\n|%%|\Z)))")
_ATTRIBUTE = re.compile(rf'({_WORD}) +({_WORD})((?: +{_KEY}(?: *,? *{_KEY})*+)?)(?:\s*"[^"]*")?', re.I)
_DECORATION = re.compile(
    r"accDescr\s*\{[^}]*\}|acc(?:Title|Descr)\s*:[^\n]*|end(?= *(?:\n|%%|\Z))"
    r'|(?:direction|style|classDef|class|title) +[\w"][^\n]*',
    re.I,
)
_SUBGRAPH = re.compile(rf"subgraph +({_NAME})[^\n]*", re.I)


def read(text: str, file: str) -> tuple[dict[str, Any], Origin]:
    text = text.replace("\t", " ").replace("\xa0", " ")  # Text copied from a web page is indented with the latter.
    if not (header := _LONE_HEADER.search(text) or _HEADER.search(text)):
        raise SchemaError(f"{file}: no line reads `erDiagram`")
    fence = _FENCE.search(text, header.end())
    diagram = _Diagram(text[: fence.start()] if fence else text, header.end(), file)
    return diagram.document(), Origin(file)


class _Diagram:
    """Reads the statements that follow the header, one after another."""

    def __init__(self, text: str, start: int, file: str) -> None:
        self.text, self.place, self.file = text, start, file
        self.entities: dict[str, dict[str, Any]] = {}
        self.relationships: dict[str, Any] = {}
        self.declared: set[str] = set()
        self.subgraphs: set[str] = set()

    def document(self) -> dict[str, Any]:
        while self.has_more():
            if link := self.take(_LINK):
                left, left_count, right_count, right, label = link.groups()
                counts = (_COUNTS[" ".join(count.lower().split())] for count in (left_count, right_count))
                facts = {"between": [self.entity(left), self.entity(right)], "cardinality": ":".join(counts)}
                add_relationship(self.relationships, _unquoted(label.strip()) or "has", facts)
            elif subgraph := self.take(_SUBGRAPH):
                self.subgraphs.add(_unquoted(subgraph[1]))
            elif not self.take(_DECORATION):
                declaration = self.expect(_DECLARATION, "`A ||--o{ B : label`, `A {` or `A`")
                self.declared.add(name := self.entity(declaration[1]))
                if declaration[2]:
                    self.read_attributes(self.entities[name])
        # A link may end at a subgraph, which is a frame round some entities and no entity itself.
        frames = self.subgraphs - self.declared
        for facts in self.relationships.values():
            facts["between"] = [None if end in frames else end for end in facts["between"]]
        entities = {name: facts for name, facts in self.entities.items() if name not in frames}
        return {"entities": entities, "relationships": self.relationships}

    def entity(self, written: str) -> str:
        self.entities.setdefault(name := _unquoted(written), {"key": [], "attributes": []})
        return name

    def read_attributes(self, entity: dict[str, Any]) -> None:
        while self.has_more():
            if self.text[self.place] == "}":
                self.place += 1
                return
            kind, written, keys = self.expect(_ATTRIBUTE, "`type name` or `}`").groups()
            name = _decoded(written[1:-1]) if written.startswith("`") else written.lstrip("*")
            entity["attributes"].append({name: {"type": _type(kind.strip("`"))}})
            if "PK" in keys.upper() or written.startswith("*"):
                entity["key"].append(name)
        raise SchemaError(f"{self.file}: the last entity lacks its closing }}")

    def has_more(self) -> bool:
        self.take(_BLANK)
        return self.place < len(self.text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.place):
            self.place = found.end()
        return found

    def expect(self, pattern: re.Pattern[str], forms: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        number, line = self.text.count("\n", 0, self.place) + 1, self.text[self.place :].partition("\n")[0]
        raise SchemaError(f"{self.file}, line {number}: cannot read {line.strip()[:80]!r}; expected {forms}")


def _unquoted(name: str) -> str:
    """Backticks inside the quotes mark a Markdown string, and are no part of the name."""
    return _decoded(name[2:-2] if re.fullmatch(r'"`.+`"', name, re.S) else name.strip('"'))


def _decoded(name: str) -> str:
    return re.sub(r"#(\d{1,7});", lambda code: chr(min(int(code[1]), sys.maxunicode)), name)


def _type(written: str) -> str | None:
    matches = (kind for kind, names in _TYPES.items() if re.fullmatch(rf"({names})([(_\d][^[]*)?\??", written, re.I))
    return next(matches, None)

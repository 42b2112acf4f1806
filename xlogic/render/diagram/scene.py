"""What a diagram shows, whatever its format: boxes of rows, and which links are involved."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from xlogic.errors import QueryError, suggestion
from xlogic.render.diagram.layer import Layer, Record
from xlogic.render.diagram.scale import Scale
from xlogic.schema import Attribute, Mapping
from xlogic.schema.eer import EER
from xlogic.schema.lineage import Lineage, lineages

Link = tuple[str, str]  # ("relationship", its name) or ("is_a", the subtype's name).
MOST_RECORDS = 12  # Of one entity. The others are only counted.


@dataclass(frozen=True)
class Row:
    """One attribute's line in a box, with all that the layer says about it."""

    attribute: Attribute
    depth: int  # Within composites.
    key: bool
    unused: bool
    marked: bool
    tags: tuple[str, ...]
    note: str
    value: float | None
    lineage: Lineage | None


class Scene:
    """A schema and a layer, arranged into boxes of rows and the links between them."""

    def __init__(self, subject: Mapping | EER, layer: Layer, worded: Callable[[str], str] = str) -> None:
        """`worded` respells conditions and definitions, for readers who do not program."""
        self.layer, self.worded = layer, worded
        self.schema = subject.schema if isinstance(subject, Mapping) else subject
        named = list(dict.fromkeys([*layer.values, *layer.marked, *layer.notes]))
        self.mapping = subject if isinstance(subject, Mapping) else Mapping(subject, named) if named else None
        self._unused = set(subject.unused if isinstance(subject, Mapping) else ())
        self._check(named)

        self.lineages = lineages(self.schema)
        # For each relationship that leads to an aggregate's records, the entity that it leads from.
        self.starts = {link.relationship: link.start for one in self.lineages.values() for link in one.chain}
        self.has_aggregates = bool(self.starts)
        # Each entity's records that matter most, and the number of its others.
        self.records = {name: _foremost(some) for name, some in layer.records.items() if some}
        numbers = [*layer.values.values(), *layer.entity_values.values()]
        numbers += [record.value for some in layer.records.values() for record in some if record.value is not None]
        self.scale = Scale(max(map(abs, numbers)) or 1, min(numbers) < 0) if numbers else None
        entities, links = self.schema.entities.items(), self.schema.relationships.items()
        self.entities = {name: list(self._rows(entity.attributes, entity.key)) for name, entity in entities}
        self.relationships = {name: list(self._rows(link.attributes)) for name, link in links}
        self.loose = list(self._rows(self._loose_attributes()))
        touched = [*layer.marked, *layer.notes]
        self.involved = self.mapping.entities_of(touched) if self.mapping else ()
        if named_records := [
            name for name, some in layer.records.items() if any(one.marked or one.note for one in some)
        ]:
            owners = (one.owner for one, lineage in self.lineages.items() if lineage.entity and one not in self._unused)
            self.involved = tuple(dict.fromkeys([*self.involved, *filter(None, owners), *named_records]))
        # These are the relationships and subtypes on shortest paths that join the involved entities.
        paths = map(self.paths_from, self.involved)
        self.joining = {link for some in paths for end in self.involved for link in some.get(end, [])}

    def _check(self, features: list[str]) -> None:
        if self.mapping:
            self.mapping.entities_of(features)  # Refuses an unknown feature.
        owners = {**self.schema.entities, **self.schema.relationships}
        for name, value in (*self.layer.values.items(), *self.layer.entity_values.items()):
            if not isfinite(value):
                raise QueryError(f"the layer's number for {name!r} is {value}; give a finite one")
        groups = self.mapping.groups("entity") if self.mapping else {}
        for name in (*self.layer.entity_values, *self.layer.records):
            if name not in owners and (name not in groups or name in self.layer.records):
                raise QueryError(f"the layer names the unknown entity {name!r}; {suggestion(name, owners)}")

    def _loose_attributes(self) -> tuple[Attribute, ...]:
        """Those of no entity: declared so, or known only as the target or as a column."""
        others = [*map(self.mapping.attribute, self.mapping.features)] if self.mapping else []
        # A formula may read a column that the schema does not declare.
        others += [source for lineage in self.lineages.values() for source in lineage.sources]
        others += filter(None, [self.schema.target_attribute])
        return (*self.schema.unowned, *dict.fromkeys(other for other in others if not other.place))

    def _rows(self, attributes: tuple[Attribute, ...], key: tuple[str, ...] = (), depth: int = 0) -> Iterator[Row]:
        for attribute in attributes:
            feature = (self.mapping and self.mapping.feature(attribute)) or ""
            tags = {"target": attribute == self.schema.target_attribute, "protected": attribute.protected}
            yield Row(
                attribute,
                depth,
                key=attribute.name in key,
                unused=attribute in self._unused,
                marked=feature in self.layer.marked,
                tags=tuple(tag for tag, applies in tags.items() if applies),
                note=self.layer.notes.get(feature, ""),
                value=self.layer.values.get(feature),
                lineage=self.lineages.get(attribute),
            )
            yield from self._rows(attribute.parts, key, depth + 1)

    def paths_from(self, start: str) -> dict[str, list[Link]]:
        paths: dict[str, list[Link]] = {start: []}
        for reached in (queue := [start]):
            for link, ends in self._links_at.get(reached, ()):
                for end in ends:
                    if end and end not in paths:
                        paths[end] = [*paths[reached], link]
                        queue.append(end)
        return paths

    @cached_property
    def links(self) -> dict[Link, list[str | None]]:
        """Each with what it joins."""
        links = {("relationship", name): [*link.between, name] for name, link in self.schema.relationships.items()}
        return links | {("is_a", name): [name, *entity.is_a] for name, entity in self.schema.entities.items()}

    @cached_property
    def _links_at(self) -> dict[str | None, list[tuple[Link, list[str | None]]]]:
        found = defaultdict(list)
        for link, ends in self.links.items():
            for end in ends:
                found[end].append((link, ends))
        return found


def _foremost(records: tuple[Record, ...]) -> tuple[list[Record], int]:
    ranked = sorted(records, key=lambda one: (not (one.marked or one.note), -abs(one.value or 0)))
    return ranked[:MOST_RECORDS], len(ranked[MOST_RECORDS:])

"""A schema, and explanations over it, as a knowledge graph in Turtle or JSON-LD. Importing this needs rdflib."""

from collections.abc import Sequence
from io import BytesIO
from math import isfinite
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from xlogic.conditions import text
from xlogic.errors import XlogicError, require
from xlogic.schema.eer import EER, RECORD_LEVEL, Attribute, flattened
from xlogic.schema.lineage import lineages
from xlogic.schema.mapping import Mapping

rdflib = require("rdflib", "rdf")
VOCABULARY = "urn:xlogic:vocabulary:"
RDF, RDFS, OWL, XSD, XL = rdflib.RDF, rdflib.RDFS, rdflib.OWL, rdflib.XSD, rdflib.Namespace(VOCABULARY)
BASE = "urn:xlogic:schema:"
_DATATYPES = {"number": "double", "integer": "integer", "boolean": "boolean", "category": "string"}


def iri(kind: Literal["entity", "relationship", "attribute"], name: str) -> Any:
    """The node of a part of the schema. An attribute goes by its qualified name."""
    return rdflib.URIRef(f"{BASE}{kind}/{quote(name, safe='')}")


def schema_graph(schema: EER) -> Any:
    """An `rdflib.Graph`, to which statements about the nodes of `iri` can be added."""
    graph = rdflib.Graph()
    graph.bind("xl", XL)

    def node(attribute: Attribute) -> Any:
        return iri("attribute", attribute.qualified)

    for name, entity in schema.entities.items():
        exclusive = [parent for parent in entity.is_a if schema.entities[parent].disjoint]
        rivals = [kind.name for parent in exclusive for kind in schema.subtypes(parent) if kind != entity]
        facts = {
            RDF.type: OWL.Class,
            RDFS.label: name,
            RDFS.subClassOf: [iri("entity", parent) for parent in entity.is_a],
            OWL.disjointWith: [iri("entity", rival) for rival in rivals],
            XL.key: entity.key,
            XL.when: entity.when and text(entity.when),
            XL.total: entity.total or None,
        }
        _describe(graph, iri("entity", name), facts)
    for name, link in schema.relationships.items():
        ends = [end and iri("entity", end) for end in link.between]
        facts = {
            RDF.type: OWL.ObjectProperty,
            RDFS.label: link.label or name,
            RDFS.domain: ends[0],
            RDFS.range: ends[1],
            XL.between: ends,
            XL.cardinality: ":".join(link.cardinality) or None,
        }
        _describe(graph, iri("relationship", name), facts)
    derived = lineages(schema)
    # A formula may read a column that the schema does not declare.
    for attribute in dict.fromkeys(
        [*schema.attributes, *(source for one in derived.values() for source in one.sources)]
    ):
        facts = {
            RDF.type: OWL.DatatypeProperty,
            RDFS.label: attribute.name,
            RDFS.range: attribute.type and XSD[_DATATYPES[attribute.type]],
            XL.level: attribute.levels,
            XL.part: [node(part) for part in attribute.parts],
            XL.protected: attribute.protected or None,
            XL.immutable: attribute.immutable or None,
            **{XL[f]: getattr(attribute, f) for f in ("column", "min", "max", "missing", "direction", "step")},
        }
        if lineage := derived.get(attribute):
            facts |= {
                XL.aggregate if lineage.entity else XL.formula: lineage.definition or None,
                XL.derivedFrom: list(map(node, lineage.sources)),
                XL.selectsBy: list(map(node, lineage.tested)),
                XL.over: lineage.entity and iri("entity", lineage.entity),
                XL.through: [iri("relationship", link.relationship) for link in lineage.chain],
            }
        if attribute.owner in schema.entities:
            facts[RDFS.domain] = iri("entity", attribute.owner)
        elif attribute.owner:
            facts[XL.describes] = iri("relationship", attribute.owner)
        _describe(graph, node(attribute), facts)
    facts = {
        RDF.type: OWL.Ontology,
        XL.target: schema.target_attribute and node(schema.target_attribute),
        XL.constraint: [text(rule.condition) for rule in schema.constraints],
    }
    _describe(graph, rdflib.URIRef(BASE), facts)
    return graph


def explanation_graph(mapping: Mapping, kind: str, result: dict[str, Any]) -> Any:
    """The schema's graph with a result added, given as its `to_dict()`."""
    graph, is_of_records = schema_graph(mapping.schema), result["level"] == RECORD_LEVEL and "records" in result
    groups = {} if is_of_records else mapping.groups(result["level"])
    records: dict[str, Any] = {}

    def record(name: str) -> Any:
        """A record has one node, however many parts of the answer name it."""
        if name not in records:
            _describe(graph, records.setdefault(name, rdflib.BNode()), {RDFS.label: name})
        return records[name]

    def scored(name: str, facts: dict[str, Any]) -> Any:
        if is_of_records:
            return described(facts, {RDFS.label: name, XL.record: record(name)})
        return about(name, groups[name], facts)

    def named_records(part: dict[str, Any]) -> list[Any]:
        """Each is an instance of its entity, with the values of its attributes."""
        for entity, rows in part.get("records", {}).items():
            held = [
                a
                for owner in mapping.schema.lineage(entity)
                for a in flattened(mapping.schema.entities[owner].attributes)
            ]
            for name, row in rows.items():
                facts = {iri("attribute", a.qualified): row.get(a.column or a.name) for a in held}
                _describe(graph, record(name), {RDF.type: iri("entity", entity)} | facts)
        return [record(name) for rows in part.get("records", {}).values() for name in rows]

    def about(name: str, features: Sequence[str], facts: dict[str, Any]) -> Any:
        sources = [iri("attribute", a.qualified) for feature in features for a in mapping.sources(feature) if a.owner]
        node, owners = rdflib.BNode(), mapping.entities_of(features)
        owners = (name,) if result["level"] == "entity" and name in owners else owners
        entities = [iri("entity" if o in mapping.schema.entities else "relationship", o) for o in owners]
        named = {RDFS.label: name, XL.attribute: sources, XL.entity: entities}
        _describe(graph, node, named | {XL[key]: value for key, value in facts.items()})
        return node

    def added(kind: str, part: dict[str, Any]) -> Any:
        scores = part.get("scores", {})
        inner = {key: one for key, one in part.items() if isinstance(one, dict) and {"proved", "domain"} <= {*one}}
        facts = {
            RDF.type: XL[kind],
            XL.assumes: part["domain"]["assumptions"],
            XL.requires: [
                about(c["feature"], [c["feature"]], {"value": c["value"], "condition": c["text"]})
                for c in part.get("conditions", ())
            ],
            # A verdict has only the new value.
            XL.changes: [
                about(name, [name], change if isinstance(change, dict) else {"new": change})
                for name, change in part.get("changes", {}).items()
            ],
            XL.scores: [
                scored(name, {"score": score, "upper": part.get("upper", scores)[name]})
                for name, score in scores.items()
            ],
            XL.record: named_records(part),
            XL.part: [added(key.title(), value) for key, value in inner.items()],
            XL.surrogate: checked(part["surrogate"]) if "surrogate" in part else None,
        }
        return described(part, facts)

    def checked(part: dict[str, Any]) -> Any:
        test = part["perturbation"] and described(part["perturbation"], {})
        return described(part, {RDF.type: XL.Surrogate, XL.perturbation: test})

    def described(part: dict[str, Any], facts: dict[Any, Any]) -> Any:
        plain = {XL[key]: value for key, value in part.items() if not isinstance(value, dict | list)}
        _describe(graph, node := rdflib.BNode(), plain | facts)
        return node

    added(kind, result)
    return graph


def _describe(graph: Any, node: Any, facts: dict[Any, Any]) -> None:
    for predicate, values in facts.items():
        for value in values if isinstance(values, list | tuple) else [values]:
            if value is not None:
                graph.add((node, predicate, value if isinstance(value, rdflib.term.Node) else _literal(value)))


def _literal(value: Any) -> Any:
    """XML Schema spells the doubles that are not finite as INF, -INF and NaN, and rdflib as Python does."""
    if isinstance(value, float) and not isfinite(value):
        spelling = {"inf": "INF", "-inf": "-INF", "nan": "NaN"}[str(value)]
        return rdflib.Literal(spelling, datatype=XSD.double, normalize=False)
    return rdflib.Literal(value)


def serialised(graph: Any, path: Path) -> str:
    """The graph in the format that a file's name asks for."""
    if (format := {".ttl": "turtle", ".jsonld": "json-ld"}.get(path.suffix.lower())) is None:
        raise XlogicError(f"cannot write {path}; end its name in .ttl or .jsonld")
    return _turtle(graph) if format == "turtle" else str(graph.serialize(format=format))


def _turtle(graph: Any) -> str:
    from rdflib.plugins.serializers.turtle import TurtleSerializer

    class ExactSerializer(TurtleSerializer):
        """rdflib's own serializer rounds a double to seven digits, which would move a proved bound."""

        def label(self, node: Any, position: int) -> str:
            if isinstance(node, rdflib.Literal) and node.datatype == XSD.double:
                return f'"{node}"^^{super().label(node.datatype, position)}'
            return super().label(node, position)

    ExactSerializer(graph).serialize(stream := BytesIO())
    return stream.getvalue().decode()

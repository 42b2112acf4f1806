"""A schema as an OWL knowledge graph, in Turtle or JSON-LD."""

from typing import Any, Literal
from urllib.parse import quote

from xlogic.conditions import text
from xlogic.errors import require
from xlogic.schema.eer import EER, Attribute

VOCABULARY = "urn:xlogic:vocabulary:"
BASE = "urn:xlogic:schema:"
_DATATYPES = {"number": "double", "integer": "integer", "boolean": "boolean", "category": "string"}


def iri(kind: Literal["entity", "relationship", "attribute"], name: str) -> Any:
    """The node of a part of the schema. An attribute goes by its qualified name."""
    return require("rdflib", "rdf").URIRef(f"{BASE}{kind}/{quote(name, safe='')}")


def schema_graph(schema: EER) -> Any:
    """An `rdflib.Graph`, to which statements about the nodes of `iri` can be added."""
    rdflib = require("rdflib", "rdf")
    rdf, rdfs, owl, xl = rdflib.RDF, rdflib.RDFS, rdflib.OWL, rdflib.Namespace(VOCABULARY)
    graph = rdflib.Graph()
    graph.bind("xl", xl)

    def describe(node: Any, facts: dict[Any, Any]) -> None:
        for predicate, values in facts.items():
            for value in values if isinstance(values, list | tuple) else [values]:
                if value is not None:
                    term = value if isinstance(value, rdflib.URIRef) else rdflib.Literal(value)
                    graph.add((node, predicate, term))

    def node(attribute: Attribute) -> Any:
        return iri("attribute", attribute.qualified)

    for name, entity in schema.entities.items():
        exclusive = [parent for parent in entity.is_a if schema.entities[parent].disjoint]
        rivals = [kind.name for parent in exclusive for kind in schema.subtypes(parent) if kind != entity]
        facts = {
            rdf.type: owl.Class,
            rdfs.label: name,
            rdfs.subClassOf: [iri("entity", parent) for parent in entity.is_a],
            owl.disjointWith: [iri("entity", rival) for rival in rivals],
            xl.key: entity.key,
            xl.when: entity.when and text(entity.when),
            xl.total: entity.total or None,
        }
        describe(iri("entity", name), facts)
    for name, link in schema.relationships.items():
        ends = [end and iri("entity", end) for end in link.between]
        facts = {
            rdf.type: owl.ObjectProperty,
            rdfs.label: link.label or name,
            rdfs.domain: ends[0],
            rdfs.range: ends[1],
            xl.between: ends,
            xl.cardinality: ":".join(link.cardinality) or None,
        }
        describe(iri("relationship", name), facts)
    for attribute in schema.attributes:
        facts = {
            rdf.type: owl.DatatypeProperty,
            rdfs.label: attribute.name,
            rdfs.range: attribute.type and rdflib.XSD[_DATATYPES[attribute.type]],
            xl.level: attribute.levels,
            xl.derivedFrom: [node(parent) for parent in schema.parents(attribute)],
            xl.part: [node(part) for part in attribute.parts],
            xl.protected: attribute.protected or None,
            xl.immutable: attribute.immutable or None,
            **{
                xl[f]: getattr(attribute, f) for f in ("column", "min", "max", "missing", "direction", "step")
            },
        }
        if attribute.owner in schema.entities:
            facts[rdfs.domain] = iri("entity", attribute.owner)
        elif attribute.owner:
            facts[xl.describes] = iri("relationship", attribute.owner)
        describe(node(attribute), facts)
    facts = {
        rdf.type: owl.Ontology,
        xl.target: schema.target_attribute and node(schema.target_attribute),
        xl.constraint: [text(rule.condition) for rule in schema.constraints],
    }
    describe(rdflib.URIRef(BASE), facts)
    return graph


def turtle(graph: Any) -> str:
    return str(graph.serialize(format="turtle"))


def json_ld(graph: Any) -> str:
    return str(graph.serialize(format="json-ld"))

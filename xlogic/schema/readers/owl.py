"""OWL and RDFS: classes are entities, datatype properties attributes, object properties relationships."""

import json
import re
from collections import Counter, defaultdict
from itertools import combinations
from typing import Any
from xml.parsers import expat

from rdflib import OWL, RDF, RDFS, XSD, Graph, URIRef
from rdflib.paths import MulPath

from xlogic.schema.origin import Origin
from xlogic.schema.yaml_text import MAX_CHARACTERS

_TYPES = {
    "integer": r"int|.*[iI]nteger|long|short|byte|unsigned.*",
    "number": r"decimal|float|double",
    "boolean": r"boolean",
}


def read(text: str, file: str, syntax: str) -> tuple[dict[str, Any], Origin]:
    origin, graph = Origin(file), Graph()
    try:
        if syntax == "json-ld":
            json.loads(text, object_hook=_refuse_remote_context)
        if syntax == "xml":
            _refuse_entity_bomb(text)
        graph.parse(data=text, format=syntax)
        ontology = _Ontology(graph)
    except Exception as error:  # Each of rdflib's parsers raises types of its own.
        raise origin.error((), f"cannot be read as RDF in the {syntax} syntax: {error}") from None
    if not ontology.classes:
        raise origin.error((), "declares no owl:Class or rdfs:Class")
    return ontology.document(), origin


def _refuse_entity_bomb(text: str) -> None:
    """Ontologies shorten their IRIs with entities, so those are allowed as long as the expanded text is small."""
    room = MAX_CHARACTERS

    def count(characters: str) -> None:
        nonlocal room
        if (room := room - len(characters)) < 0:
            raise ValueError(f"too large, with its entities expanded; the limit is {MAX_CHARACTERS:,} characters")

    parser = expat.ParserCreate()
    parser.buffer_text, parser.CharacterDataHandler = True, count
    parser.StartElementHandler = lambda _, attributes: count("".join(attributes.values()))
    parser.Parse(text, True)


def _refuse_remote_context(node: dict[str, Any]) -> dict[str, Any]:
    context = node.get("@context")
    parts = context if isinstance(context, list) else [context]
    if "@import" in node or not all(isinstance(part, dict | None) for part in parts):
        raise ValueError("remote contexts are not followed; put the @context in the file")
    return node


def _local(term: str) -> str:
    return re.split(r"[#/:]", term.rstrip("#/"))[-1]


def _names(terms: list[Any]) -> dict[Any, str]:
    """Local names, or the whole IRI where two share one."""
    uses = Counter(map(_local, terms))
    return {term: _local(term) if uses[_local(term)] == 1 else str(term) for term in sorted(terms, key=_local)}


class _Ontology:
    """An RDF graph, read as a schema document."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        terms = self.typed(OWL.Class, RDFS.Class)
        # A disjoint union makes each of its members a subclass, whether or not the file also says so.
        for whole, head in list(graph.subject_objects(OWL.disjointUnionOf)):
            for member in graph.items(head):
                graph.add((member, RDFS.subClassOf, whole))
        terms |= {term for pair in graph.subject_objects(RDFS.subClassOf) for term in pair}
        built_in = str(RDF), str(RDFS), str(OWL)
        self.classes = _names([one for one in terms if isinstance(one, URIRef) and not str(one).startswith(built_in)])
        self.disjoint_sets = self._disjoint_sets()

    def _disjoint_sets(self) -> dict[Any, set[int]]:
        """For each class, the numbers of the axioms that name it. Two classes that share an axiom are disjoint."""
        graph = self.graph
        lists = [head for axiom in self.typed(OWL.AllDisjointClasses) for head in graph.objects(axiom, OWL.members)]
        lists += graph.objects(None, OWL.disjointUnionOf)
        numbers = defaultdict(set)
        for number, members in enumerate([*graph.subject_objects(OWL.disjointWith), *map(graph.items, lists)]):
            for member in members:
                numbers[member].add(number)
        return numbers

    def typed(self, *kinds: Any) -> set[Any]:
        return {term for kind in kinds for term in self.graph.subjects(RDF.type, kind)}

    def document(self) -> dict[str, Any]:
        entities = {name: self.entity(term) for term, name in self.classes.items()}
        relationships: dict[str, Any] = {}
        unowned: dict[str, Any] = {}
        links, values = self.typed(OWL.ObjectProperty), self.typed(OWL.DatatypeProperty)
        for term, name in _names(list(links | values | self.typed(RDF.Property))).items():
            domain, range_ = self.end(term, RDFS.domain), self.end(term, RDFS.range)
            datatype = self.graph.value(term, RDFS.range)
            literal = datatype in (None, RDFS.Literal) or str(datatype).startswith(str(XSD))
            if term in links or (domain and range_):
                functional = (term, RDF.type, OWL.FunctionalProperty) in self.graph
                inverse = (term, RDF.type, OWL.InverseFunctionalProperty) in self.graph
                relationships[name] = {
                    "between": [domain, range_],
                    "cardinality": f"{'0..1' if inverse else 'M'}:{'0..1' if functional else 'N'}",
                }
            elif term in values or literal:
                kinds = (kind for kind, names in _TYPES.items() if re.fullmatch(names, _local(datatype or "")))
                (entities[domain]["attributes"] if domain else unowned)[name] = {"type": next(kinds, None)}
        return {"entities": entities, "relationships": relationships, "attributes": unowned}

    def entity(self, term: Any) -> dict[str, Any]:
        parents = self.graph.objects(term, RDFS.subClassOf)
        kinds = [kind for kind in self.graph.subjects(RDFS.subClassOf, term) if kind != term and kind in self.classes]
        axioms = [self.disjoint_sets[kind] for kind in kinds]
        in_pairs = (not a.isdisjoint(b) for a, b in combinations(axioms, 2))
        are_apart = len(kinds) > 1 and (bool(set.intersection(*axioms)) or all(in_pairs))
        return {
            "is_a": sorted(self.classes[p] for p in parents if p in self.classes and p != term),
            "disjoint": are_apart,
            "total": (term, OWL.disjointUnionOf, None) in self.graph,
            "attributes": {},
        }

    def end(self, term: Any, side: Any) -> str | None:
        """A property's domain or range: its own, else that of a property it refines or inverts."""
        opposite = RDFS.range if side == RDFS.domain else RDFS.domain
        inverse = OWL.inverseOf | ~OWL.inverseOf
        for path in side, MulPath(RDFS.subPropertyOf, "+") / side, inverse / opposite:
            if found := sorted(self.graph.objects(term, path)):
                return self.classes.get(found[0])
        return None

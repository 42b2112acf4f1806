import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import rdflib

from xlogic.errors import QueryError
from xlogic.render import rdf
from xlogic.render.diagram import Diagram, Layer, missing_layer, weights_layer
from xlogic.render.diagram.scene import Scene
from xlogic.schema import Schema

TELCO = Schema.load(Path(__file__).with_name("telco_schema.yaml"))
MAPPING = TELCO.mapping(["tenure", "TotalCharges", "spend_rate", "InternetService", "extra"])


def texts(diagram):
    return {node.text.strip() for node in ElementTree.fromstring(diagram.svg()).findall(".//{*}text")}


def test_a_layer_is_shown():
    layer = Layer("Why", "score", {"tenure": 0.5}, {"Customer": 0.8}, ("InternetService",), {"tenure": "2 > 1"})
    diagram = Diagram(MAPPING, layer)
    assert {"Why", "score", "0.50", "0.80", "● InternetService", "2 > 1", "extra", "«target»"} <= texts(diagram)
    assert diagram.png().startswith(b"\x89PNG")
    assert Scene(MAPPING, layer).joining == {("relationship", "subscribes"), ("is_a", "Internet")}


@pytest.mark.parametrize("name", ['a"b', "<b>x</b>", "R&D &amp;", "a\\N\\", "顧客 ж", "x]>; y", "%%{a}"])
def test_names_stay_text(name, tmp_path):
    schema = Schema.from_dict(
        {"entities": {name: {"attributes": [f"_{name}"]}}, "relationships": {f"r{name}": {"between": [name] * 2}}}
    )
    diagram = Diagram(schema, Layer(title=f"t{name}"))
    assert {name, f"_{name}", f"r{name}", f"t{name}"} <= texts(diagram)
    diagram.save(tmp_path / "d.mmd")
    again = Schema.load(tmp_path / "d.mmd")
    assert (list(again.entities), list(again.relationships)) == ([name], [f"r{name}"])
    graph = rdflib.Graph().parse(data=rdf.serialised(rdf.schema_graph(schema), Path("s.ttl")), format="turtle")
    assert str(graph.value(rdf.iri("entity", name), rdflib.RDFS.label)) == name


def test_weights_are_summed_per_entity():
    layer = weights_layer(MAPPING, pd.Series({"tenure": 1, "spend_rate": -4, "extra": 9}))
    assert layer.entity_values == {"Customer": -1, "Contract": -2}
    with pytest.raises(QueryError, match="did you mean 'tenure'"):
        weights_layer(MAPPING, {"tenur": 1})


def test_share_of_missing_values():
    data = pd.DataFrame(dict.fromkeys(MAPPING.columns, (1, 2)) | {"tenure": [1, None]})
    layer = missing_layer(MAPPING, data)
    assert (layer.values["tenure"], layer.entity_values["Customer"]) == (0.5, 0.25)


def test_the_documented_sparql_query():
    page = (Path(__file__).parents[2] / "docs" / "diagrams.md").read_text(encoding="utf-8")
    graph = rdflib.Graph().parse(data=rdf.serialised(rdf.schema_graph(TELCO), Path("s.jsonld")), format="json-ld")
    rows = graph.query(re.search(r"```sparql\n(.*?)```", page, re.S)[1])
    assert [tuple(map(str, row)) for row in rows] == [("Customer", "gender")]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("area_m²", 'value area_m2 "area_m²"'),
        ("½ price", 'value _1_2_price "½ price"'),
        ("pké", 'value _pké "pké"'),
        ("uk sales", 'value uk_sales "uk sales"'),
        ("direction LR", 'value direction_LR "direction#32;LR"'),
        ("Größe", "value Größe"),
    ],
)
def test_mermaid_gets_only_names_that_it_can_parse(name, row):
    assert f"        {row}\n" in Diagram(Schema.from_dict({"attributes": [name]})).mermaid()


@pytest.mark.parametrize(("suffix", "syntax"), [(".ttl", "turtle"), (".jsonld", "json-ld")])
def test_a_graph_keeps_every_digit_of_a_double(suffix, syntax):
    levels = [0.1 + 0.2, 65.85000228881836, 5e-324, -1.7976931348623157e308, 1e22, 2.0, float("inf")]
    graph = rdf.schema_graph(Schema.from_dict({"attributes": {"a": {"levels": levels}}}))
    again = rdflib.Graph().parse(data=rdf.serialised(graph, Path(f"s{suffix}")), format=syntax)
    found = list(again.objects(None, rdflib.URIRef(f"{rdf.VOCABULARY}level")))
    assert {one.toPython() for one in found} == set(levels)
    assert {one.datatype for one in found} == {rdflib.XSD.double}

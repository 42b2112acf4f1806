"""Lineage and records in diagrams and in knowledge graphs."""

from functools import cache
from xml.etree import ElementTree

import banks
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import xlogic
from xlogic.render import rdf
from xlogic.render.diagram import Diagram, Layer, Record
from xlogic.render.diagram.live import live_diagram

PREFIXES = "PREFIX xl: <urn:xlogic:vocabulary:> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> "
SCHEMA = xlogic.Schema.from_dict(banks.schema())


def texts(svg):
    return {node.text.strip() for node in ElementTree.fromstring(svg).findall(".//{*}text") if node.text}


def found(graph, query):
    return {tuple(value.toPython() for value in row) for row in graph.query(PREFIXES + query)}


@cache
def explained():
    tables = banks.tables()
    rows = banks.features(tables)
    model = banks.fitted(HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5), rows)
    row = rows.reset_index()[(rows.payments > 4) & model.predict(rows)].iloc[0]
    return xlogic.Explainer(model, rows.reset_index(), SCHEMA, tables=tables).explain(row, level="record")


def test_an_aggregate_is_drawn_with_its_definition_and_an_arrow_from_what_it_reads():
    diagram, spent = Diagram(SCHEMA), '= sum(Payment.amount) where kind == "out"'
    assert {"/spent", spent} <= texts(diagram.svg())
    assert 'value spent "= sum(Payment.amount) where kind == #34;out#34;"' in diagram.mermaid()
    # Client's ninth attribute is `spent`, and Payment's third is `amount`. A count comes from the heading.
    assert "entity0:row8:e -> entity3:row2w:w" in diagram.dot() and "entity0:row2:e -> entity3:headw:w" in diagram.dot()
    mapping = SCHEMA.mapping(list(banks.AGGREGATES))
    assert spent in texts(live_diagram(mapping, Layer()).svg)


def test_the_graph_leads_from_an_aggregate_to_its_records():
    query = """SELECT ?source ?test ?entity ?link WHERE {
        [] rdfs:label "spent"; xl:derivedFrom/rdfs:label ?source; xl:selectsBy/rdfs:label ?test;
           xl:over/rdfs:label ?entity; xl:through/rdfs:label ?link }"""
    assert found(rdf.schema_graph(SCHEMA), query) == {("amount", "kind", "Payment", link) for link in ("owns", "has")}


def test_the_responsible_records_stand_beside_their_entity():
    answer = explained()
    diagram, scores = answer.diagram(), answer.responsibility.scores
    drawn = {record.name: record for some in diagram.layer.records.values() for record in some}
    assert {name: record.value for name, record in drawn.items() if record.value} == scores[scores > 0].to_dict()
    assert {name for name, record in drawn.items() if record.marked} == set(answer.abductive.features) != set()
    assert {name for name, record in drawn.items() if record.note} == set(answer.counterfactual.deleted) != set()
    assert {f"● {name}" for name in answer.abductive.features} | {"deleted"} <= texts(diagram.svg())
    assert all(name in diagram.mermaid() for name in drawn)


def test_the_graph_holds_the_records():
    answer = explained()
    query = """SELECT ?name ?amount ?score WHERE { ?record rdfs:label ?name; ?attribute ?amount .
        ?attribute rdfs:label "amount" . [] xl:record ?record; xl:score ?score }"""
    payments, scores = answer.responsibility.records["Payment"], answer.responsibility.scores
    assert found(answer.graph(), query) == {(name, amount, scores[name]) for name, amount in payments.amount.items()}
    deleted = found(answer.graph(), "SELECT ?name WHERE { [] a xl:Counterfactual; xl:record/rdfs:label ?name }")
    assert deleted == {(name,) for name in answer.counterfactual.deleted}


def test_many_records_are_counted_and_their_text_stays_text():
    records = tuple(Record(f"<b>{k}</b>", 'kind = "]>;', k / 1000, marked=k == 3) for k in range(1000))
    shown = texts(Diagram(SCHEMA, Layer(records={"Payment": records})).svg())
    assert {"● <b>3</b>", "<b>999</b>", 'kind = "]>;', "and 988 more records"} <= shown
    with pytest.raises(xlogic.QueryError, match="did you mean 'Payment'"):
        Diagram(SCHEMA, Layer(records={"Payments": records}))


def test_a_formula_is_drawn_with_its_sources_and_the_value_that_moved():
    rows = banks.features(banks.tables()).query("payments > 0")
    rows = rows.assign(rate=rows.total / rows.age)
    model = HistGradientBoostingClassifier(max_iter=3).fit(rows[["rate"]], rows.rate > rows.rate.median())
    entity = {"attributes": {"total": {}, "rate": {"formula": "total / age"}}}
    schema = xlogic.Schema.from_dict({"entities": {"Client": entity}})
    assert {"/rate", "= total / age", "age"} <= texts(Diagram(schema).svg())
    answer = xlogic.Explainer(model, rows, schema).counterfactual(rows.iloc[0])
    assert set(answer.diagram().layer.notes) == {*answer.changes, "rate"}
    assert "= total / age" in texts(live_diagram(answer.subject.mapping, Layer()).svg)
    query = "SELECT ?text ?source WHERE { [] xl:formula ?text; xl:derivedFrom/rdfs:label ?source }"
    assert found(answer.graph(), query) == {("total / age", "total"), ("total / age", "age")}

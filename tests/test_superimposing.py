"""Answers drawn on the EER diagram and exported as a knowledge graph."""

from xml.etree import ElementTree

import numpy as np
import pytest
import rdflib
from small_models import ENTITIES, GROUPS, world

import xlogic
from examples import tabulated

RELATIONSHIPS = {"has": {"between": ["Look", "Body"], "cardinality": "1:N"}}
SCHEMA = xlogic.Schema.from_dict({"entities": ENTITIES, "relationships": RELATIONSHIPS})


def explained(kind, seed):
    given = world(kind, seed)
    return given, xlogic.Explainer(given.model, given.data, SCHEMA)


def test_a_decision_is_drawn_with_its_reason_changes_and_scores():
    given, explainer = explained("forest", 1)
    result, entities = (explainer.explain(given.data.iloc[1], level=level) for level in ("feature", "entity"))
    layer = result.diagram(entities).layer
    assert set(layer.marked) == set(result.abductive.features) and set(layer.notes) == set(
        result.counterfactual.changes
    )
    assert layer.values == result.responsibility.scores.to_dict()
    assert layer.entity_values == entities.responsibility.scores.to_dict()
    assert result.diagram().png().startswith(b"\x89PNG")


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize(("kind", "seed"), [("forest", 1), ("xgboost", 2)])
def test_a_summary_equals_brute_force(kind, seed, level):
    given, explainer = explained(kind, seed)
    truths = [given.about(row, GROUPS if level == "entity" else None) for _, row in given.data[:6].iterrows()]
    summary = explainer.summary(given.data[:6], level=level)
    assert summary.proved and summary.to_dict()["count"] == 6
    assert summary.to_dict()["domain"]["assumptions"][0] in str(summary).partition("Assumed:")[2]
    for group, row in summary.to_frame().iterrows():
        assert row["responsibility"] == pytest.approx(np.mean([truth.responsibility(group) for truth in truths]))
        for measure, holds in ("necessary", all), ("relevant", any):
            assert row[measure] == pytest.approx(np.mean([holds(group in r for r in t.reasons) for t in truths]))
    layer = summary.diagram(measure="relevant").layer
    assert (layer.values or layer.entity_values) == summary.to_frame()["relevant"].to_dict()


def test_a_summary_out_of_time_gives_bounds():
    given, explainer = explained("forest", 1)
    summary = explainer.summary(given.data[:2], time_limit=0)
    assert not summary.proved and "bounds" in str(summary)
    assert (summary.to_frame()["relevant"] == 0).all() and (summary.to_frame()["relevant_upper"] == 1).all()


@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_the_models_own_weights_trace_back_through_the_pipeline(kind):
    given, explainer = explained(kind, 0)
    estimator, names = given.model[-1], given.model[:-1].get_feature_names_out()
    own = estimator.feature_importances_ if kind == "forest" else abs(estimator.coef_[0])
    by_feature = {f: sum(w for name, w in zip(names, own, strict=True) if f in name) for f in given.data}
    for shading in "importances", own, by_feature:
        layer = explainer.diagram(shading).layer
        assert layer.values == pytest.approx(by_feature)
        assert layer.entity_values == pytest.approx({e: sum(map(by_feature.get, fs)) for e, fs in GROUPS.items()})
    assert explainer.diagram("missing").layer.values == pytest.approx(given.data.isna().mean().to_dict())
    with pytest.raises(xlogic.QueryError, match="9 columns"):
        explainer.diagram([1, 2])


@pytest.mark.parametrize("format", ["turtle", "json-ld"])
def test_the_graph_holds_the_answer_and_awkward_names_stay_text(format):
    name, level = '<a href="x">&名', '"> ; DROP\\'
    model, data = tabulated({name: [level, "plain"]}, lambda value: value == level)
    schema = xlogic.Schema.from_dict({"entities": {"É<b>": {"attributes": [name]}}})
    result = xlogic.Explainer(model, data, schema).explain([level])
    graph = rdflib.Graph().parse(data=result.graph().serialize(format=format), format=format)
    found = graph.query(
        """PREFIX xl: <urn:xlogic:vocabulary:> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
        SELECT ?entity ?attribute ?old ?score WHERE {
            [] xl:changes [ xl:entity/rdfs:label ?entity ; xl:attribute ?a ; xl:old ?old ] .
            [] xl:scores [ xl:attribute ?a ; xl:score ?score ] . ?a rdfs:label ?attribute }"""
    )
    assert [tuple(term.toPython() for term in row) for row in found] == [("É<b>", name, level, 1.0)]
    text = "".join(ElementTree.fromstring(result.diagram().svg()).itertext())
    assert name in text and level in text

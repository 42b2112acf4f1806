"""The report's diagram, and the layers that the reader can switch between."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from xlogic.audit.report.digest import Digest
from xlogic.audit.tally import is_bounded
from xlogic.errors import XlogicError
from xlogic.render.diagram import Layer, weights_layer
from xlogic.render.diagram.layer import overlaid, scores_layer
from xlogic.render.diagram.live import NOTE_ROOM, live_diagram
from xlogic.render.diagram.scale import Scale

SHADES = 100  # The script picks from this many colours, which is enough to look continuous.


def diagram_of(digest: Digest) -> dict[str, Any]:
    """The picture, and what the script needs to redraw it. Without Graphviz, it says how to install that."""
    mapping = digest.mapping
    layers, entities = list(_layers(digest)), mapping.entities_of(mapping.features)
    first = layers[0] if layers else Layer()
    values = dict.fromkeys(mapping.features, 0.0) | first.values
    try:
        entity_values = dict.fromkeys(entities, 0.0) | first.entity_values
        live = live_diagram(mapping, Layer(values=values, entity_values=entity_values))
    except XlogicError as error:
        return {"svg": None, "problem": str(error), "script": None}

    def listed(layer: Layer) -> dict[str, Any]:
        numbers = {"values": list(map(layer.values.get, mapping.features))}
        totals = list(map(layer.entity_values.get, entities))
        return {"title": layer.title, "legend": layer.legend, **numbers, "totals": totals}

    # A layer that holds positions in place of scores tells the script where to find each of a row's numbers.
    places = pd.DataFrame(digest.scored, columns=["level", "name"]).assign(place=range(len(digest.scored)))
    script = {
        "layers": list(map(listed, layers)),
        "places": listed(_scored(digest, places, "place", "", "responsibility")),
        "owners": live.owners,
        "paths": live.paths,
        "room": NOTE_ROOM,
        "shades": [Scale(SHADES, False).colours(step) for step in range(SHADES + 1)],
    }
    return {"svg": live.svg, "script": script}


def _layers(digest: Digest) -> Iterator[Layer]:
    if not digest.overall.scores.empty:
        bound = " (at least)" * is_bounded(digest.overall.scores)
        mean = f"mean responsibility{bound}"
        yield _scored(digest, digest.overall.scores, "responsibility", "All decisions", mean)
        for label, scores in digest.by_class.scores.groupby("group", sort=False):
            yield _scored(digest, scores, "responsibility", f"Predicted “{label}”", mean)
        legend = f"share of decisions that it can flip alone{bound}"
        yield _scored(digest, digest.overall.scores, "necessary", "Necessary", legend)
    if found := digest.with_recourse:
        shares = {feature: digest.counts.changed[feature] / found for feature in digest.mapping.features}
        yield Layer("Changed for recourse", "share of the counterfactuals found that change it", shares)
    if weights := digest.manifest["model"]["importances"]:
        sizes: Mapping[str, float] = {name: abs(weight or 0) for name, weight in weights.items()}
        legend = "importance (an estimate, not proved)"
        yield weights_layer(digest.mapping, sizes, "The model's own importances", legend)


def _scored(digest: Digest, scores: pd.DataFrame, measure: str, title: str, legend: str) -> Layer:
    """An entity shows what was solved for it, never a sum over its features."""
    layers = [
        scores_layer(digest.mapping, level, dict(zip(some["name"], some[measure], strict=True)), legend)
        for level in ("feature", "entity")
        if len(some := scores[scores["level"] == level])
    ]
    return overlaid([Layer(title, legend), *layers])

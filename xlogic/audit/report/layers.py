"""The report's diagram, and the numbers that the reader can lay over it."""

from collections.abc import Iterator
from typing import Any

from xlogic.audit.report.digest import Digest
from xlogic.audit.tally import is_bounded
from xlogic.errors import XlogicError
from xlogic.render.diagram import Layer, weights_layer
from xlogic.render.diagram.live import NOTE_ROOM, live_diagram
from xlogic.render.diagram.scale import Scale
from xlogic.schema import Mapping

SHADES = 100  # The script picks from this many colours, which is enough to look continuous.
PAPER = 516, 640  # The room for a picture on A4 or Letter, in points.
LEAST_SCALE = 0.75  # Printed any smaller, the picture's small text is under 7 points, so the boxes stand in for it.


def diagram_of(digest: Digest) -> dict[str, Any]:
    """The picture, the same as plain boxes for a narrow screen, and what the script needs to shade both."""
    mapping = digest.mapping
    entities = mapping.entities_of(mapping.features)
    script = {
        "places": {level: _places(digest, level) for level in digest.levels},
        "means": list(_means(digest)),
        "others": [_listed(mapping, layer) for layer in _other_layers(digest)],
        "shades": [Scale(SHADES, False).colours(step) for step in range(SHADES + 1)],
    }
    diagram = {"script": script, "boxes": _boxes(mapping), "links": list(_links(mapping)), "svg": None}
    try:
        blank = Layer(values=dict.fromkeys(mapping.features, 0.0), entity_values=dict.fromkeys(entities, 0.0))
        live = live_diagram(mapping, blank, digest.prose)
    except XlogicError as error:
        return diagram | {"problem": str(error)}
    script["picture"] = {"owners": live.owners, "paths": live.paths, "room": NOTE_ROOM}
    fits = all(room / size >= LEAST_SCALE for room, size in zip(PAPER, live.size, strict=True))
    return diagram | {"svg": live.svg, "fits_paper": fits}


def _places(digest: Digest, level: str) -> dict[str, list[list[int]]]:
    """For each feature and each entity, where its scores lie in a list of all. It shows the greatest of them.

    A feature shows the score of its group. An entity shows what was solved for it, never a sum over its features.
    """
    mapping, place = digest.mapping, {scored: k for k, scored in enumerate(digest.scored)}
    entities = mapping.entities_of(mapping.features)
    values: dict[str, list[int]] = {feature: [] for feature in mapping.features}
    for name, members in mapping.groups(level).items():
        for feature in () if level == "entity" and name in entities else members:
            values[feature].append(place[level, name])
    totals = [[place["entity", name]] if ("entity", name) in place else [] for name in entities]
    return {"values": list(values.values()), "totals": totals}


def _means(digest: Digest) -> Iterator[dict[str, Any]]:
    """The mean scores of all rows, of each class, and of each group. `table` is the table of scores that has them."""
    for table, grouping in enumerate([digest.overall, digest.by_class, *digest.by_column], start=-1):
        for group, scores in grouping.scores.groupby("group", sort=False):
            title = {-1: "All decisions", 0: f"Predicted “{group}”"}.get(table, f"{grouping.title}: {group}")
            numbers = {measure: scores[measure].round(4).tolist() for measure in ("responsibility", "necessary")}
            yield {"title": title, "table": max(table, 0), "isBounded": is_bounded(scores), **numbers}


def _other_layers(digest: Digest) -> Iterator[Layer]:
    if found := digest.with_recourse:
        shares = {feature: digest.counts.changed[feature] / found for feature in digest.mapping.features}
        yield Layer("Changed for recourse", "share of all the counterfactuals found that change it", shares)
    if weights := digest.manifest["model"]["importances"]:
        sizes = {name: abs(weight or 0) for name, weight in weights.items()}
        legend = "importance (an estimate, not proved)"
        yield weights_layer(digest.mapping, sizes, "The model's own importances", legend)


def _listed(mapping: Mapping, layer: Layer) -> dict[str, Any]:
    values = list(map(layer.values.get, mapping.features))
    totals = list(map(layer.entity_values.get, mapping.entities_of(mapping.features)))
    extent = max(filter(None, values + totals), default=1)
    return {"title": layer.title, "legend": layer.legend, "values": values, "totals": totals, "extent": extent}


def _boxes(mapping: Mapping) -> list[dict[str, Any]]:
    """Each entity with its place among them, and its features with theirs."""
    entities, homes = mapping.entities_of(mapping.features), dict[tuple[str, ...], list[tuple[int, str]]]()
    for place, feature in enumerate(mapping.features):
        homes.setdefault(mapping.entities_of([feature]), []).append((place, feature))
    places: dict[tuple[str, ...], int] = {(name,): place for place, name in enumerate(entities)}
    homes = {home: [] for home in places} | homes
    return [
        {"name": " and ".join(home) or "In no entity", "place": places.get(home), "features": features}
        for home, features in homes.items()
    ]


def _links(mapping: Mapping) -> Iterator[str]:
    for name, link in mapping.schema.relationships.items():
        counts = f" ({' to '.join(link.cardinality)})" if link.cardinality else ""
        yield f"{link.label or name} joins {' and '.join(end or 'anything' for end in link.between)}{counts}."
    for name, entity in mapping.schema.entities.items():
        yield from (f"{name} is a kind of {parent}." for parent in entity.is_a)

"""A plausible region apart from any model, as the JSON document that docs/plausible.md describes."""

import json
from collections.abc import Sequence
from hashlib import sha256
from math import isfinite, prod
from os import PathLike
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.errors import DataError, suggestion
from xlogic.model.features import Feature
from xlogic.model.grid import LARGEST
from xlogic.model.leaves import edges_of
from xlogic.model.plausible import UNIT, Node, Region, Relation, grid_of
from xlogic.model.trees import LEAF
from xlogic.render.values import as_json, joined
from xlogic.saving import save

FORMAT, VERSION = "xlogic plausible region", 1
# These keep what a file can demand to some hundred megabytes. A region that xlogic learns is far below each.
MOST_BYTES, MOST_NODES, MOST_RELATIONS, MOST_CELLS = 20_000_000, 100_000, 20_000, 100_000_000
MOST_UNITS = 2**20  # With leaves no larger, no sum of them is ever rounded.
# Data that has drifted, or has only declined rows, still has far more than this part of the region's share inside.
LEAST_FIT = 0.1
FEWEST_TRIED, MOST_TRIED = 20, 2_000  # A few rows may all be odd by chance, and more than these tell nothing new.

Json = Any


class PlausibleRegion:
    """The rows that look like some data. Give it, or the path of its file, as `plausible=` of any Explainer.

    Attributes:
        share: It holds at least this share of held-out real rows.
        rows: The number of rows that it was learnt from.
    """

    def __init__(self, document: Json) -> None:
        try:
            _validate(document)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise DataError(f"the plausible region is damaged ({error!r}); save it again") from None
        self._document = document
        self.share: float = document["share"]
        self.rows: int = document["rows"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON. The file shows the data's levels, ranges and quantiles, but none of its rows."""
        save(path, content_of(self))

    def to_dict(self) -> dict[str, Any]:
        """What the file holds."""
        return dict(self._document)

    def __repr__(self) -> str:
        return f"PlausibleRegion(share={self.share}, rows={self.rows})"


def content_of(saved: PlausibleRegion) -> bytes:
    return json.dumps(saved.to_dict(), separators=(",", ":")).encode()


def digest_of(saved: PlausibleRegion) -> str:
    return sha256(content_of(saved)).hexdigest()


def saved_form(region: Region) -> PlausibleRegion:
    """Features that the model does not read are left out, and the others are numbered without them."""
    read = [v for v, feature in enumerate(region.features) if not feature.unread]

    def axis(v: int) -> Json:
        name, levels = region.features[v].name, region.features[v].levels
        return {"name": name} | (
            {"cuts": region.grid.cuts(v).tolist()} if levels is None else {"levels": as_json(levels)}
        )

    def node(one: Node) -> Json:
        return [one.units] if one.feature == LEAF else [read.index(one.feature), _ranges(one.goes_right), *one.children]

    def relation(one: Relation) -> Json:
        lines = one.allowed.reshape(-1, one.allowed.shape[-1])
        return {"features": list(map(read.index, one.features)), "allowed": list(map(_ranges, lines))}

    return PlausibleRegion(
        {
            "format": FORMAT,
            "version": VERSION,
            "share": region.share,
            "rows": region.rows,
            "features": list(map(axis, read)),
            "trees": [list(map(node, tree)) for tree in region.nodes],
            "floor": round(region.floor / UNIT),
            "relations": list(map(relation, region.relations)),
        }
    )


def region_over(features: Sequence[Feature], saved: PlausibleRegion, rows: Floats) -> Region:
    """The region over a model's features, matched by name and by level. A level that it lacks is not plausible."""
    document = saved.to_dict()
    axes, index = document["features"], {f.name: v for v, f in enumerate(features) if not f.unread}
    names = [axis["name"] for axis in axes]
    for name in (name for name in names if name not in index):
        raise DataError(f"the plausible region has {name!r}, which the model does not read; {suggestion(name, index)}")
    for name in (name for name in index if name not in names):
        raise DataError(f"the plausible region lacks {name!r}, which the model reads; learn one for this model")
    own = [index[name] for name in names]
    sources = [_sources(features[v], axis) for v, axis in zip(own, axes, strict=True)]
    cuts = {v: np.array(axis.get("cuts", []), float) for v, axis in zip(own, axes, strict=True)}
    grid = grid_of(features, [cuts.get(v, np.zeros(0)) for v in range(len(features))])

    def cells(f: int, ranges: Json) -> Bools:
        given = np.zeros(_size(axes[f]), bool)
        for first, end in ranges:
            given[first:end] = True
        return given

    def matched(tied: list[int], table: Bools) -> Bools:
        """A table over the model's cells. The padding stands for the levels that the region lacks."""
        return np.pad(table, (0, 1))[np.ix_(*(sources[f] for f in tied))]

    def node(given: Json) -> Node:
        if len(given) == 1:
            return Node(units=given[0])
        return Node(own[given[0]], matched(given[:1], cells(*given[:2])), tuple(given[2:]))

    def relation(given: Json) -> Relation:
        tied = given["features"]
        table = np.reshape([cells(tied[-1], line) for line in given["allowed"]], [_size(axes[f]) for f in tied])
        return Relation(tuple(own[f] for f in tied), matched(tied, table))

    known = (Relation((v,), source >= 0) for v, source in zip(own, sources, strict=True) if source.min() < 0)
    relations = (*map(relation, document["relations"]), *known)
    nodes = tuple(tuple(map(node, tree)) for tree in document["trees"])
    region = Region(tuple(features), grid, nodes, document["floor"] * UNIT, relations, saved.share, saved.rows)
    _require_fit(region, rows)
    return region


def _require_fit(region: Region, rows: Floats) -> None:
    """A region of other data would be widened to each explained row, and give proofs about hardly any other."""
    remedy = "so it was made for other data; learn one from this data"
    for relation in (relation for relation in region.relations if not relation.allowed.any()):
        names = joined(repr(region.features[v].name) for v in relation.features)
        raise DataError(f"the plausible region allows none of the model's values of {names}, {remedy}")
    held = region.holds(rows[:: 1 + len(rows) // MOST_TRIED])
    if len(held) >= FEWEST_TRIED and held.mean() < LEAST_FIT * region.share:
        raise DataError(f"the plausible region holds {held.sum():,} of {len(held):,} rows of the data, {remedy}")


def _sources(feature: Feature, axis: Json) -> Ints:
    """For each cell of a feature, the same cell in the document, or -1."""
    if (feature.levels is None) != ("cuts" in axis):
        kinds = ("a category", "a number")[:: 1 if feature.levels is None else -1]
        raise DataError(f"{feature.name!r} is {kinds[0]} in the plausible region, and {kinds[1]} for the model")
    if feature.levels is None:
        return np.arange(_size(axis))
    places = {level: place for place, level in enumerate(axis["levels"])}
    return np.array([*(places.get(level, -1) for level in as_json(feature.levels) or [object()]), _size(axis) - 1])


def _size(axis: Json) -> int:
    """How many cells a feature has, with the last for missing."""
    return len(axis["cuts"]) + 2 if "cuts" in axis else max(len(axis["levels"]), 1) + 1


def _ranges(cells: Bools) -> Json:
    return edges_of(cells).reshape(-1, 2).tolist()


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise DataError(f"the plausible region is damaged: {fault}; save it again")


def _limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise DataError(f"the plausible region has {count:,} {what}, and the limit is {most:,}")


def _is_whole(value: Json, low: float, high: float) -> bool:
    return type(value) is int and low <= value <= high


def _validate(document: Json) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError("it is not a plausible region; write one with explainer.plausible.save or --save-plausible")
    if document["version"] != VERSION:
        raise DataError(f"it is not a plausible region of version {VERSION}; a newer xlogic may read it")
    _require(type(document["share"]) is float and 0 < document["share"] < 1, "its share is not between 0 and 1")
    _require(_is_whole(document["rows"], 1, np.inf), "its number of rows is not a positive whole number")
    _require(_is_whole(document["floor"], -(2**40), 2**40), "its floor is not a whole number of a usual size")
    axes, trees, relations = document["features"], document["trees"], document["relations"]
    _require(all(type(part) is list for part in (axes, trees, relations)) and trees, "it lacks a list, or has no trees")
    _limit(sum(map(len, trees)), MOST_NODES, "nodes")
    _limit(len(relations), MOST_RELATIONS, "relations")
    for axis in axes:
        _validate_axis(axis)
    _require(len({axis["name"] for axis in axes}) == len(axes), "two features have the same name")
    sizes = list(map(_size, axes))
    cells = sum(_validate_tree(tree, sizes) for tree in trees) + sum(_validate_relation(r, sizes) for r in relations)
    _limit(cells, MOST_CELLS, "cells in its tests and relations")


def _validate_axis(axis: Json) -> None:
    _require(type(axis["name"]) is str and ("cuts" in axis) != ("levels" in axis), "a feature has no name or no kind")
    values = axis.get("cuts", axis.get("levels"))
    _require(type(values) is list and len(set(values)) == len(values), f"{axis['name']!r} lists a value twice")
    if "cuts" in axis:
        are_numbers = all(type(cut) in (int, float) and isfinite(cut) and abs(cut) < LARGEST for cut in values)
        is_rising = are_numbers and (np.diff(np.array(values, float)) > 0).all()
        _require(is_rising, f"the cuts of {axis['name']!r} are not rising numbers")


def _validate_tree(nodes: Json, sizes: list[int]) -> int:
    """Returns the number of cells in its tests."""
    tests = [(place, node) for place, node in enumerate(nodes) if len(node) != 1]
    leaves = (node[0] for node in nodes if len(node) == 1)
    _require(all(_is_whole(units, -MOST_UNITS, MOST_UNITS) for units in leaves), "a leaf is not a small whole number")
    for place, (feature, ranges, left, right) in tests:
        _require(_is_whole(feature, 0, len(sizes) - 1), "a node tests a feature that does not exist")
        _require(all(_is_whole(k, place + 1, len(nodes) - 1) for k in (left, right)), "a child is not after its parent")
        _validate_ranges(ranges, sizes[feature])
    children = sorted(child for _, node in tests for child in node[2:])
    _require(nodes and children == list(range(1, len(nodes))), "a node has no parent, or two")
    return sum(sizes[node[0]] for _, node in tests)


def _validate_relation(relation: Json, sizes: list[int]) -> int:
    """Returns the number of its cells."""
    features, lines = relation["features"], relation["allowed"]
    exist = all(_is_whole(f, 0, len(sizes) - 1) for f in features)
    _require(exist and len(set(features)) == len(features) in (1, 2, 3), "a relation is not of one to three features")
    _require(len(lines) == prod(sizes[f] for f in features[:-1]), "a relation has the wrong number of lines")
    _require(any(lines), "a relation allows no row")
    for line in lines:
        _validate_ranges(line, sizes[features[-1]])
    return prod(sizes[f] for f in features)


def _validate_ranges(ranges: Json, size: int) -> None:
    edges = [edge for first, end in ranges for edge in (first, end)]
    _require(all(_is_whole(edge, 0, size) for edge in edges) and edges == sorted(set(edges)), "cells are out of order")

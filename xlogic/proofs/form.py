"""A model and a domain as a certificate holds them."""

import json
from collections.abc import Hashable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from xlogic.arrays import Bools, owners_of
from xlogic.formulas import Apply, Formula, Name, Number
from xlogic.model.classifier import Classifier
from xlogic.model.curves import Curve
from xlogic.model.decision import FirstMaximum, Intervals, PairwiseVotes
from xlogic.model.ensembles import Ensemble, Summed, Voted, WeightedVotes
from xlogic.model.features import Layout
from xlogic.model.grid import LARGEST, Grid
from xlogic.model.leaves import CellSets, edges_of
from xlogic.model.network import Network
from xlogic.model.plausible import Region
from xlogic.model.trees import LEAF, Trees
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.polynomials import bound_of
from xlogic.problem.problem import Comparison
from xlogic.problem.tape import simplest
from xlogic.proofs.checker import Json, Outline
from xlogic.proofs.refusal import refuse
from xlogic.render.values import as_json


def compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


class Form(NamedTuple):
    """A model as a certificate holds it: as text, as the digest of that, as JSON values, and in outline."""

    text: bytes
    digest: str
    model: Json
    outline: Outline


_FORMS: WeakKeyDictionary[Classifier, Form] = WeakKeyDictionary()


def form_of(model: Classifier, layout: Layout, labels: Sequence[Any], inputs: Sequence[Hashable]) -> Form:
    if model not in _FORMS:
        trees, linear, rule = _all_trees(model), _linear(model), model.rule
        features = [
            {**as_json({k: getattr(f, k) for k in ("name", "levels", "dummies", "cast_once", "narrowed", "span")})}
            | {"dtype": str(f.dtype), "float32": bool(f.single)}
            for f in layout.flat.features
        ]
        for definition, column in zip(layout.definitions, layout.derived, strict=True):
            features[definition.variable] |= {
                "formula": _formula(definition.formula, definition.operands),
                "infinite": definition.may_be_infinite,
                "in_model": column.hidden and not bound_of(definition),  # A tie's test is the domain's.
            }
        form = {
            "inputs": list(map(str, inputs)),
            "features": features,
            "classes": as_json(list(labels)),
            "start": model.start.tolist(),
            **_arithmetic(model),
            "grain": model.linear.quantum if model.linear else 0.0,
            "linear": linear,
            "trees": trees,
            **({"intervals": True} if isinstance(rule, Intervals) else {}),
            **({"pairwise": True} if isinstance(rule, PairwiseVotes) else {}),
            **({"network": _network(model)} if isinstance(model, Network) else {}),
            **(_ensemble(model) if isinstance(model, Ensemble) else {}),
        }
        _FORMS[model] = Form(text := compact(form).encode("ascii"), sha256(text).hexdigest(), form, Outline.of(form))
    return _FORMS[model]


def _formula(formula: Formula, variables: Mapping[str, int]) -> Json:
    match formula:
        case Name(name):
            return ["variable", variables[name]]
        case Number(value):
            return ["number", repr(float(value))]  # JSON has no infinity.
    assert isinstance(formula, Apply)
    operation, operands = simplest(formula)
    return [operation, *(_formula(operand, variables) for operand in operands)]


def _arithmetic(model: Classifier) -> Json:
    rule = FirstMaximum(1, margin=model.rule.margin) if isinstance(model.rule, PairwiseVotes) else model.rule
    return {
        "bits": 8 * model.start.itemsize,
        "repeatable": bool(model.repeatable),
        "divisor": float(rule.divisor),
        "margin": float(rule.margin),
        "blur": float(rule.margin if rule.link or rule.softmax_tolerance else 0),
    }


def _network(model: Network) -> Json:
    layers = [[weights.tolist(), biases.tolist()] for weights, biases in model.layers]
    return {"biases": model.biases.tolist(), "layers": layers, "output": model.output.tolist()}


def _ensemble(model: Ensemble) -> Json:
    if any(isinstance(member.rule, PairwiseVotes) for member in model.members):
        refuse("the checker does not know an ensemble that has a multi-class SVC as a member")
    pairs = zip(model.members, model.firsts.tolist(), strict=False)
    form = {"members": [{"first": first, **_arithmetic(one), "linear": bool(one.linear)} for one, first in pairs]}
    if isinstance(model, Voted):
        assert isinstance(model.rule, WeightedVotes)
        coalitions = [[list(map(list, one)) for one in some] for some in model.rule.coalitions]
        return form | {"weights": model.weights.tolist(), "coalitions": coalitions}
    assert isinstance(model, Summed)
    terms = [
        {"total": total, "score": int(model.firsts[member]) + score, **_curve(curve)}
        for total in range(model.zero)
        for member, score, curve in model.terms_of(total)
    ]
    return form | {"terms": terms}


def _curve(curve: Curve) -> Json:
    links = [
        [type(link).__name__.lower(), *(np.asarray(part, float).tolist() for part in link)] for link in curve.links
    ]
    return {"links": links, "knots": [] if curve.line else curve.knots.tolist()}


def _all_trees(model: Classifier) -> list[Json]:
    """An ensemble's are taken from its members, whose leaves are not padded."""
    if not isinstance(model, Ensemble):
        return _trees(model.trees, model.grid)
    pairs = zip(model.members, model.firsts.tolist(), strict=False)
    return [tree | {"first": first + tree["first"]} for one, first in pairs for tree in _trees(one.trees, one.grid)]


def _trees(trees: Trees, grid: Grid) -> list[Json]:
    node = owners_of(trees.toggle_starts)
    at_start, at_missing = np.isin(trees.toggles, grid.starts), grid.missing[trees.toggles]
    starts_right = np.bincount(node, at_start, len(trees.variable)).astype(int).tolist()
    thresholds: list[list[float]] = [[] for _ in trees.variable]
    inner = ~at_start & ~at_missing
    for owner, value in zip(node[inner].tolist(), grid.tops[trees.toggles[inner] - 1].tolist(), strict=True):
        thresholds[owner].append(value)
    missing_right = (np.diff(trees.toggle_starts) % 2).tolist()
    children = (trees.children - trees.starts[trees.owners][:, None]).tolist()
    columns = trees.variable.tolist(), starts_right, thresholds, missing_right, children, trees.values.tolist()
    nodes = [[values] if f == LEAF else [f, *test, *sides] for f, *test, sides, values in zip(*columns, strict=True)]
    spans = zip(trees.first_score.tolist(), trees.starts, trees.starts[1:], strict=False)
    return [{"first": first_score, "nodes": nodes[first:end]} for first_score, first, end in spans]


def _linear(model: Classifier) -> list[Json]:
    if not (linear := model.linear):
        return []
    errors = np.stack([linear.offset_errors, linear.slope_errors], axis=1)
    tables = {"offsets": linear.offsets, "slopes": linear.slopes, "errors": errors}
    return [
        {"cuts": model.grid.cuts(f).tolist()} | {name: t[model.grid.cells(f)].tolist() for name, t in tables.items()}
        for f in range(len(model.grid))
    ]


def domain_of(model: ModelOnDomain, form: Form) -> Json:
    space, extents = model.space, []
    for f, (feature, extent) in enumerate(zip(model.layout.flat.features, model.domain.extents, strict=True)):
        low, high = (extent.low, extent.high) if feature.levels is None else (0, len(feature.levels) - 1)
        cells = space.grid.cells(f)
        if feature.formula and feature.levels is None:  # Before a linear model, its sources' bounds bound it too.
            low, high = np.clip([space.low[cells][0], space.high[cells][-2]], -LARGEST, LARGEST)
        extents.append(
            {
                "cuts": [cut for cut in space.grid.cuts(f).tolist() if cut not in form.outline.cuts[f]],
                "open": ranges_of(space.open[cells] | (space.low[cells] > space.high[cells])),
                "min": float(max(low, -LARGEST)),
                "max": float(min(high, LARGEST)),
                "whole": bool(space.unit[f]),
            }
        )
    rules = zip(model.domain.constraints, model.constraint_boxes, strict=True)
    constraints = [{"label": rule.label, "boxes": [_with_indicators(model, b) for b in boxes]} for rule, boxes in rules]
    comparisons = {"comparisons": list(map(_comparison, model.comparisons))} if model.comparisons else {}
    region = {"region": _region(model.domain.region, model.classifier.grid)} if model.domain.region else {}
    return {"features": extents, "constraints": constraints, **comparisons, **region}


def _with_indicators(model: ModelOnDomain, box: CellSets) -> Json:
    """The checker's indicators have no last cell for missing."""
    indicators = {comparison.indicator for comparison in model.comparisons}
    return _cell_sets({v: cells[:2] if v in indicators else cells for v, cells in box.items()})


def _comparison(comparison: Comparison) -> Json:
    """It lets in every row that the comparison does, whatever the rounding of its decimals."""
    return {
        "factors": {str(v): list(factor.as_integer_ratio()) for v, factor in comparison.terms},
        "constant": list(comparison.constant.as_integer_ratio()),
        "strict": comparison.strict,
        "slack": 0.0 if comparison.strict else float(comparison.max_rounding_error),
    }


def _region(region: Region, grid: Grid) -> Json:
    """Its trees name thresholds, so they hold on any finer grid. Its relations name cells, so those are moved."""
    grid = Grid(grid.starts[: len(region.grid) + 1], grid.tops[: grid.starts[len(region.grid)]])  # Only the features.
    parents = region.grid.parents_of(grid)
    places = parents - region.grid.starts[grid.owners]

    def moved(box: CellSets) -> Json:
        return _cell_sets({f: cells[places[grid.cells(f)]] for f, cells in box.items()})

    relations = [{"boxes": list(map(moved, relation.boxes))} for relation in region.relations]
    trees = _trees(region.trees, region.grid)
    return {"share": region.share, "rows": region.rows, "floor": region.floor, "trees": trees, "relations": relations}


def box_of(model: ModelOnDomain, box: Bools) -> Json:
    """The features that a box narrows, each with its ranges of cells."""
    space = model.space
    narrowed = np.unique(space.grid.owners[space.open & ~box[: len(space.open)]]).tolist()
    return _cell_sets({f: box[space.grid.cells(f)] for f in narrowed})


def _cell_sets(box: CellSets) -> Json:
    return {str(f): ranges_of(cells) for f, cells in box.items()}


def ranges_of(cells: Bools) -> Json:
    return edges_of(cells).reshape(-1, 2).tolist()

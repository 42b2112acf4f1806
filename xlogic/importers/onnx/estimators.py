"""The operators that add up a model's scores: tree ensembles and matrix products."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.onnx.graph import TEXT, Graph, Node
from xlogic.importers.onnx.links import Link, above, first_maximum, logistic, negated, rounded, softmax, sum_at
from xlogic.importers.onnx.preprocessing import SINGLE
from xlogic.importers.onnx.tracing import Untraceable, require_room, tensor_of
from xlogic.importers.onnx.trees import EQ, LEAF, MEMBER, Ensemble, Terms, labels_of, read_ensemble
from xlogic.importers.spec import Weights

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")  # In the order of TreeEnsemble's numbers.
PRODUCTS = ("MatMul", "Gemm")
AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


class Sums(NamedTuple):
    """An estimator. If it has a single sum, that is score 1 of two."""

    body: Nodes | Weights
    start: Array
    outputs: dict[str, Array]  # Its outputs as traced tensors. One that cannot be traced is left out.
    is_single: bool
    sets: Mapping[int, Array] = {}  # For each column that trees read as a category, the values that they test for.


def _setting(node: Node, name: str, choices: tuple[str, ...], default: str) -> str:
    given = node.get(name, default=default)
    given = choices[given] if given in range(len(choices)) else given
    require_sound(given in choices, f"its {name} is unknown")
    return given


def _transformed(node: Node, links: list[Link]) -> list[Link] | None:
    """The scores after an estimator's own `post_transform`, if that can be traced."""
    match _setting(node, "post_transform", TRANSFORMS, "NONE"):
        case "NONE":
            return links
        case "LOGISTIC":
            return list(map(logistic, links))
        case "SOFTMAX" if len(links) > 1:
            return softmax(links)
    return None


def _classifier(node: Node, choice: Any, scores: list[Link] | None) -> dict[str, Array]:
    outputs = {node.outputs[0]: tensor_of([choice], (1,))}
    return outputs | ({node.outputs[1]: tensor_of(scores)} if scores else {})


def _regressor(node: Node, links: list[Link]) -> dict[str, Array]:
    # Releases of onnxruntime differ on whether a single target is transformed at all.
    if len(links) == 1 and _setting(node, "post_transform", TRANSFORMS, "NONE") != "NONE":
        raise Untraceable("has a post_transform for a single target", "write that as an operator of its own")
    if (scores := _transformed(node, links)) is None:
        raise Untraceable("has a post_transform other than LOGISTIC or SOFTMAX")
    return {node.outputs[0]: tensor_of(scores)}


def _trees_in(node: Node, dtype: np.dtype, width: int) -> tuple[Ensemble, Array]:
    """The trees, and the constants that are added after them."""
    trees, base = read_ensemble(node), node.get("base_values", "base_values_as_tensor", default=np.zeros(0, dtype))
    numbers = trees.value, trees.terms.weight, base
    require_sound(all(np.can_cast(array.dtype, dtype) for array in numbers), "its trees and columns differ in type")
    require_sound(base.ndim == 1 and np.isfinite(base).all(), "a base value is not a finite number")
    require_sound(trees.column.max() < width, "a node tests a column that does not exist")
    return trees, base.astype(dtype)


def _single_sum(trees: Ensemble, score: int) -> Nodes:
    leaf, scores, weight = trees.terms
    return trees.body(Terms(leaf[scores == score], np.ones((scores == score).sum(), int), weight[scores == score]), 2)


def _plus(link: Link, base: Array) -> Link:
    return link.then(lambda sums: sums + base[0], link.dtype) if base.any() else link


def _tree_classifier(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Sums:
    (trees, base), labels = _trees_in(node, dtype, width), labels_of(node)
    require_sound(len(labels) > 1, "it has fewer than two classes")
    if len(labels) == 2:
        return _binary_trees(node, trees, base, labels)
    require_sound(len(base) in (0, len(labels)), "its base values and its classes differ in number")
    require_room(len(labels))
    _, score, weight = trees.terms
    # onnxruntime passes over a class that has no weight in the row's leaves, where xlogic gives it a score of 0.
    wins_anyway = weight.min() >= 0 and trees.always_gives(weight > 0)
    if not (len(base) or wins_anyway or all(trees.always_gives(score == k) for k in range(len(labels)))):
        raise Untraceable("leaves some classes without a score", "export it with base_values")
    links = [sum_at(k, dtype) for k in range(len(labels))]
    outputs = _classifier(node, replace(first_maximum(links), labels=labels), _transformed(node, links))
    return Sums(
        trees.body(trees.terms, len(labels), base), np.zeros(len(labels), dtype), outputs, False, _sets(node, trees)
    )


def _binary_trees(node: Node, trees: Ensemble, base: Array, labels: Array) -> Sums:
    """With two classes, onnxruntime looks at one score only, by rules that the standard leaves open."""
    fed, dtype = np.unique(trees.terms.score).tolist(), base.dtype
    require_sound(len(base) <= 2, "its base values and its classes differ in number")
    if fed[-1] and (len(base) == 2 or not trees.always_gives(trees.terms.score == 1)):
        raise Untraceable("has weights for the second of two classes that onnxruntime does not always use")
    link = sum_at(0, dtype) if fed[-1] else _plus(sum_at(0, dtype), base[:1])
    is_share = len(fed) == 1 and node.get("class_weights", "class_weights_as_tensor").min() >= 0
    if len(fed) == 2 and labels.dtype != TEXT:
        labels = np.arange(2)
    scores = None if len(base) == 2 else _transformed(node, [replace(link, is_share=is_share)])
    outputs = _classifier(node, above(link, 0.5 if is_share else 0.0, labels), None)
    if scores:  # The first column may depend on another sum, so it is not traced.
        outputs[node.outputs[1]] = tensor_of([None, rounded(scores[0], SINGLE)])
    return Sums(_single_sum(trees, fed[-1]), np.zeros(2, dtype), outputs, True, _sets(node, trees))


def _tree_regressor(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Sums:
    (trees, base), count = _trees_in(node, dtype, width), node.get("n_targets")
    require_sound(len(base) in (0, count), "its base values and its targets differ in number")
    require_room(count)
    aggregate, links = _setting(node, "aggregate_function", AGGREGATES, "SUM"), [sum_at(k, dtype) for k in range(count)]
    if aggregate != "SUM" and (aggregate != "AVERAGE" or count > 1):
        raise Untraceable(f"takes the {aggregate} of its trees")
    if aggregate == "AVERAGE":
        divisor = dtype.type(len(trees.starts) - 1)
        links = [links[0].then(lambda sums: sums / divisor, dtype)]
    links = links if count > 1 else [_plus(links[0], base)]
    links = links if node.operator == "TreeEnsemble" else [rounded(link, SINGLE) for link in links]
    body = trees.body(trees.terms, count, base) if count > 1 else _single_sum(trees, 0)
    return Sums(body, np.zeros(max(count, 2), dtype), _regressor(node, links), count == 1, _sets(node, trees))


def _sets(node: Node, trees: Ensemble) -> dict[int, Array]:
    """The members that are tested for in each category: a column with a set, or with tests for equality alone."""
    categories = set(np.setdiff1d(trees.column[trees.mode != LEAF], trees.column[trees.mode < EQ]).tolist())
    if node.operator == "TreeEnsemble":
        if not all(((some % 1 == 0) & (abs(some) < 2**24)).all() for some in trees.members.values()):
            raise Untraceable("tests for a set that holds more than small whole numbers")
        categories.update(trees.column[trees.mode == MEMBER].tolist())
    members = defaultdict(list)
    for place, some in trees.equalities.items():
        members[int(trees.column[place])].append(some)
    return {column: np.unique(np.concatenate(members[column])) for column in categories}


def _linear(matrix: Array, intercepts: Array, width: int) -> tuple[Weights, Array, list[Link]]:
    """`matrix` has a row for each score. A binary model's two rows are opposite, and so make a single sum."""
    require_sound(matrix.shape == (len(intercepts), width) and matrix.size, "its weights and columns differ in number")
    require_sound(np.isfinite(matrix).all() and np.isfinite(intercepts).all(), "a weight is not a finite number")
    require_room(len(matrix))
    links, start = [sum_at(k, matrix.dtype) for k in range(len(matrix))], intercepts.astype(np.float64)
    is_mirrored = bool(len(matrix) == 2 and (matrix[0] == -matrix[1]).all() and start[0] == -start[1])
    if len(matrix) > 1 and not is_mirrored:
        return Weights(matrix), start, links
    body = Weights(np.stack([np.zeros_like(matrix[-1]), matrix[-1]]))
    return body, np.array([0.0, start[-1]]), [negated(links[0])] * is_mirrored + links[:1]


def _linear_classifier(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Sums:
    intercepts, labels = node.attributes["intercepts"], labels_of(node)
    body, start, links = _linear(node.attributes["coefficients"].reshape(len(intercepts), -1), intercepts, width)
    require_sound(len(labels) == len(start), "its scores and its classes differ in number")
    if len(links) == 1:  # Its probabilities then depend on the release of onnxruntime.
        return Sums(body, start, _classifier(node, above(links[0], 0.0, labels), None), True)
    outputs = _classifier(node, replace(first_maximum(links), labels=labels), _transformed(node, links))
    return Sums(body, start, outputs, not links[-1].place)


def _linear_regressor(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Sums:
    matrix = node.attributes["coefficients"].reshape(node.get("targets", default=1), -1)
    body, start, links = _linear(matrix, node.get("intercepts", default=np.zeros(len(matrix))), width)
    return Sums(body, start, _regressor(node, links), not links[-1].place)


def _product(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Sums:
    """MatMul or Gemm. A constant that the graph adds straight after it is taken as its intercepts."""
    output, (_, weights, *added) = node.outputs[0], filter(None, node.inputs)
    readers = [other for other in graph.nodes if output in other.inputs]
    if not added and len(readers) == 1 and readers[0].operator == "Add":
        output, added = readers[0].outputs[0], [name for name in readers[0].inputs if name != output] or [output]
    body, start, links = _linear(*factors_of(node, graph, dtype, weights, added), width)
    return Sums(body, start, {output: tensor_of(links)}, not links[-1].place)


def factors_of(node: Node, graph: Graph, dtype: np.dtype, weights: str, added: list[str]) -> tuple[Array, Array]:
    """A product's matrix, with a row for each output, and its intercepts, given the names of their constants."""
    if not graph.constants.keys() >= {weights, *added}:
        raise Untraceable("has weights or intercepts that are computed, not stored")
    if node.get("transA") or node.get("alpha", default=1) != 1 or node.get("beta", default=1) != 1:
        raise Untraceable("transposes the rows or has a factor")
    matrix = graph.constants[weights] if node.get("transB") else graph.constants[weights].T
    if matrix.ndim != 2 or matrix.dtype != dtype:
        raise Untraceable("has weights that are not a matrix of the columns' type")
    return matrix, np.broadcast_to(graph.constants[added[0]] if added else 0.0, (1, len(matrix)))[0]


# Each takes the node, its graph, the type that it computes in, and the number of its columns.
ESTIMATORS: dict[str, Callable[[Node, Graph, np.dtype, int], Sums]] = {
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
    "TreeEnsemble": _tree_regressor,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    **dict.fromkeys(PRODUCTS, _product),
}

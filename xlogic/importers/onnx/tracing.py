"""Running a graph on symbols, and the operators that only move symbols about.

A constant is an ordinary array. A traced tensor is an array of objects, one for each value of a single row, so its
first axis has length 1 and stands for all the rows. No operator may work along that axis.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from xlogic.arrays import Array
from xlogic.errors import Unsupported
from xlogic.importers.nodes import require_sound
from xlogic.importers.onnx.graph import ORIGINAL, Graph, Node, require_at_most

Operator = Callable[..., Any]  # It takes the node and then its inputs, and gives an array or a list of them.

MOST_STEPS = 60  # Each operator on a path adds several nested calls, and Python allows a thousand.
MOST_ITEMS = 500_000  # All the tensors of one row together. Tracing so many takes some seconds.


class Untraceable(Exception):
    """An operator is used in a way that cannot be followed. The message completes "it ..."."""


class Operators(dict[str, Operator]):
    """The functions that trace operators, by name."""

    def named(self, *names: str) -> Callable[[Operator], Operator]:
        def register(function: Operator) -> Operator:
            self.update(dict.fromkeys(names, function))
            return function

        return register


def refusal(node: Node, reason: object, advice: str = ORIGINAL) -> Unsupported:
    return Unsupported(f"the ONNX operator {node.operator} is not supported here, as it {reason}; {advice}")


def traced(graph: Graph, given: Mapping[str, Array], operators: Operators) -> dict[str, Array]:
    """Every value of a graph, starting from the given ones."""
    values, steps, count = {**graph.constants, **given}, dict.fromkeys(given, 0), 0
    for node in graph.nodes:
        try:
            if node.operator not in operators:
                raise Untraceable("is not among those that xlogic can trace")
            if any(name and name not in values for name in node.inputs):
                raise Untraceable("combines the estimator's scores with other values of the row")
            with np.errstate(all="ignore"):
                made = operators[node.operator](node, *(values[name] if name else None for name in node.inputs))
        except Untraceable as error:
            raise refusal(node, *error.args) from None
        step = 1 + max((steps.get(name, 0) for name in node.inputs), default=0)
        require_at_most(step, MOST_STEPS, "operators in a row")
        for name, value in zip(node.outputs, made if isinstance(made, list) else [made], strict=True):
            require_sound(value.size, f"its {node.operator} makes an empty tensor")
            values[name], steps[name], count = value, step, count + value.size
            require_room(count)
    return values


def require_room(count: int) -> None:
    require_at_most(count, MOST_ITEMS, "intermediate values for one row")


def is_traced(tensor: Array) -> bool:
    return tensor.dtype == object


def tensor_of(items: Any, shape: tuple[int, ...] = (1, -1)) -> Array:
    return np.fromiter(items, object).reshape(shape)


def each(function: Callable[..., Any], *tensors: Array) -> Array:
    """The function of each item of some tensors, broadcast together. Those of a constant are numpy scalars."""
    shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
    require_room(prod(shape))
    symbols = list(filter(is_traced, tensors))
    if not symbols:
        raise Untraceable("computes with constants alone")
    if shape[0] != 1 or any(tensor.ndim != len(shape) for tensor in symbols):
        raise Untraceable("mixes the rows of a table")
    return tensor_of(map(function, *(np.broadcast_to(tensor, shape).flat for tensor in tensors)), shape)


def along(function: Callable[[list[Any]], Any], tensor: Array, axis: int, keeps_axis: bool) -> Array:
    """The function of each list of items along an axis of a traced tensor."""
    if not is_traced(tensor):
        raise Untraceable("computes with constants alone")
    lines = np.moveaxis(tensor, axis := inner_axis(tensor, axis), -1)
    made = tensor_of(map(function, lines.reshape(-1, lines.shape[-1]).tolist()), lines.shape[:-1])
    return np.expand_dims(made, axis) if keeps_axis else made


def inner_axis(tensor: Array, axis: int) -> int:
    if (axis := normalize_axis_index(int(axis), tensor.ndim)) == 0 and is_traced(tensor):
        raise Untraceable("mixes the rows of a table")
    return axis


def constant(tensor: Array) -> Array:
    if is_traced(tensor):
        raise Untraceable("takes a setting from the row")
    return tensor


def only_axis(node: Node, axes: Array | None) -> int:
    """Later versions of an operator take as an input what earlier ones take as an attribute."""
    axes = node.get("axes") if axes is None else constant(axes)
    if axes is None or axes.size != 1:
        raise Untraceable("does not work along exactly one axis")
    return int(axes.item())


MOVES = Operators()


@MOVES.named("Identity")
def _identity(node: Node, tensor: Array) -> Array:
    return tensor


@MOVES.named("Constant")
def _constant(node: Node) -> Array:
    (value,) = node.attributes.values()
    return np.asarray(value, np.dtypes.StringDType() if isinstance(value, str) else None)


@MOVES.named("Concat")
def _concat(node: Node, *tensors: Array) -> Array:
    require_room(sum(tensor.size for tensor in tensors))
    if len(set(map(is_traced, tensors))) > 1:
        raise Untraceable("joins a constant to the rows")
    return np.concatenate(tensors, inner_axis(tensors[0], node.get("axis", default=1)))


@MOVES.named("Split")
def _split(node: Node, tensor: Array, sizes: Array | None = None) -> list[Array]:
    axis = inner_axis(tensor, node.get("axis", default=0))
    sizes = node.get("split") if sizes is None else constant(sizes)
    return np.split(tensor, len(node.outputs) if sizes is None else np.cumsum(sizes)[:-1], axis)


def _taken(tensor: Array, places: Array, axis: int) -> Array:
    require_room(tensor.size // max(tensor.shape[axis], 1) * places.size)
    return np.asarray(np.take(tensor, constant(places), inner_axis(tensor, axis)), tensor.dtype)


@MOVES.named("Gather")
def gather(node: Node, tensor: Array, places: Array) -> Array:
    return _taken(tensor, places, node.get("axis", default=0))


@MOVES.named("ArrayFeatureExtractor")
def extract(node: Node, tensor: Array, places: Array) -> Array:
    require_sound((constant(places) >= 0).all(), "it extracts a column that does not exist")
    return np.atleast_2d(_taken(tensor, places.ravel(), -1))


@MOVES.named("Slice")
def _slice(node: Node, tensor: Array, starts: Any = None, ends: Any = None, axes: Any = None, steps: Any = None) -> Any:
    starts, ends = node.get("starts", default=starts), node.get("ends", default=ends)
    if steps is not None and (constant(steps) != 1).any():
        raise Untraceable("has a step other than 1")
    span = slice(constant(starts).item(), constant(ends).item()) if starts.size == 1 else None
    return tensor[(*[slice(None)] * inner_axis(tensor, only_axis(node, axes)), span)]


@MOVES.named("Reshape")
def _reshape(node: Node, tensor: Array, shape: Array) -> Array:
    sizes = constant(shape).tolist()
    made = tensor.reshape([size or tensor.shape[axis] for axis, size in enumerate(sizes)])
    if is_traced(tensor) and (not sizes or sizes[0] > 0 or len(made) != 1):
        raise Untraceable("mixes the rows of a table, or fixes their number")
    return made


@MOVES.named("Flatten")
def _flatten(node: Node, tensor: Array) -> Array:
    axis = inner_axis(tensor, axis) if (axis := node.get("axis", default=1)) != tensor.ndim else axis
    if is_traced(tensor) and prod(tensor.shape[:axis]) != 1:
        raise Untraceable("mixes the rows of a table")
    return tensor.reshape(prod(tensor.shape[:axis]), -1)


@MOVES.named("Squeeze")
def _squeeze(node: Node, tensor: Array, axes: Array | None = None) -> Array:
    return tensor.squeeze(inner_axis(tensor, only_axis(node, axes)))


@MOVES.named("Unsqueeze")
def _unsqueeze(node: Node, tensor: Array, axes: Array | None = None) -> Array:
    inner_axis(made := np.expand_dims(tensor, axis := only_axis(node, axes)), axis)
    return made

"""An ONNX file as plain Python objects, checked so that nothing in it names code or another file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from math import prod
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import ModelError, require
from xlogic.importers.nodes import require_sound
from xlogic.importers.onnx.wire import contents_of

onnx = require("onnx", "onnx")

# Within these limits, a parsed file takes about 2 GB at most.
MOST_MESSAGES, MOST_VALUES = 500_000, 100_000_000
MOST_OPERATORS = 20_000  # A Pipeline needs about five for a column.
MOST_COLUMNS = 100_000  # Each is traced by itself, several times over.
DOMAINS = ("", "ai.onnx.ml")
TEXT = np.dtypes.StringDType()
TYPES: dict[int, np.dtype] = {
    onnx.TensorProto.FLOAT: np.dtype(np.float32),
    onnx.TensorProto.DOUBLE: np.dtype(np.float64),
    onnx.TensorProto.INT32: np.dtype(np.int32),
    onnx.TensorProto.INT64: np.dtype(np.int64),
    onnx.TensorProto.BOOL: np.dtype(bool),
    onnx.TensorProto.STRING: np.dtype(object),
}
ORIGINAL = "ask for the model that it was made from, as a skops file or in its booster's own format"


class Node(NamedTuple):
    """One operator of a graph. An optional input that is left out has an empty name."""

    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]  # Lists and tensors are arrays.

    def get(self, *names: str, default: Any = None) -> Any:
        """The first of these attributes that is set, since many have a spelling for each type."""
        return next((self.attributes[name] for name in names if name in self.attributes), default)


class Input(NamedTuple):
    """A tensor that the graph is given."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]  # It is that of a single row, so the first axis is 1.

    @property
    def width(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, eq=False)
class Graph:
    """Operators in an order in which they can run, and the two outputs that matter."""

    inputs: tuple[Input, ...]
    constants: Mapping[str, Array]
    nodes: tuple[Node, ...]
    answer: str  # This output holds the classes, or a regressor's numbers.
    scores: str | None  # A classifier's probabilities or decision function, from before any ZipMap.

    def leading_to(self, *names: str, given: Iterable[str] = ()) -> "Graph":
        """Only what is needed to compute some values, if others are given."""
        needed, known, kept = set(names), set(given), []
        for node in reversed(self.nodes):
            if any(name in needed and name not in known for name in node.outputs):
                kept.append(node)
                needed.update(node.inputs)
        constants = {name: value for name, value in self.constants.items() if name in needed}
        return replace(self, constants=constants, nodes=tuple(reversed(kept)))

    def digest(self) -> str:
        """It changes with anything that the graph computes, and not with the file's name, date or comments."""
        digest = sha256(repr(self.inputs).encode())
        named = [*self.constants.items(), *(pair for node in self.nodes for pair in sorted(node.attributes.items()))]
        digest.update(repr([node[:3] for node in self.nodes]).encode())
        for name, value in named:
            array = np.asarray(value)
            digest.update(repr((name, array.shape, array.dtype.kind)).encode())
            digest.update(array.tobytes() if array.dtype.kind in "biuf" else "\0".join(array.ravel().tolist()).encode())
        return digest.hexdigest()


def require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(f"the ONNX model has too many {what}; the limit is {most:,}, so export a smaller one")


def read_graph(content: bytes) -> Graph:
    if len(content) > 2 * MOST_MESSAGES:  # A message takes two bytes or more, so a smaller file is within the limits.
        messages, values = contents_of(content, onnx.ModelProto.DESCRIPTOR)
        require_at_most(messages, MOST_MESSAGES, "nodes, attributes and other parts")
        require_at_most(values, MOST_VALUES, "stored values")
    model = onnx.ModelProto.FromString(content)
    graph = model.graph
    require_at_most(len(graph.node), MOST_OPERATORS, "operators")
    require_sound(graph.node and graph.output and model.opset_import, "it lacks its graph or its operator sets")
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {opset.domain: opset.version for opset in model.opset_import}
    nodes = tuple(_node(node, context) for node in graph.node)
    constants = {tensor.name: _array(tensor) for tensor in graph.initializer}
    inputs = tuple(_input(value) for value in graph.input if value.name not in constants)
    require_at_most(sum(one.width for one in inputs), MOST_COLUMNS, "input columns")
    made = [*(tensor.name for tensor in graph.initializer), *(one.name for one in inputs)]
    known = {"", *made}
    for node in nodes:
        require_sound(known.issuperset(node.inputs), f"its {node.operator} reads a value that nothing before it makes")
        known.update(node.outputs)
        made += filter(None, node.outputs)
    require_sound(len(known) == len(made) + 1, "two of its values have the same name")
    require_sound(inputs and {value.name for value in graph.output} <= set(made), "it lacks an input or an output")
    return Graph(inputs, constants, nodes, *_outputs(graph.output, nodes))


def _outputs(outputs: Any, nodes: tuple[Node, ...]) -> tuple[str, str | None]:
    """Of several outputs with scores, as when each class has its own, the last is taken."""
    kinds = {value.name: TYPES.get(value.type.tensor_type.elem_type, np.dtype(float)).kind for value in outputs}
    answer = next((name for name, kind in kinds.items() if kind != "f"), outputs[0].name)
    scores = next((name for name in reversed(kinds) if kinds[name] == "f" and name != answer), None)
    for node in reversed(nodes):
        if node.operator in ("ZipMap", "Identity") and scores in node.outputs:
            scores = node.inputs[0]
    return answer, scores


def _node(node: Any, context: Any) -> Node:
    if node.domain not in DOMAINS or not onnx.defs.has(node.op_type, node.domain):
        raise ModelError(
            f"the operator {node.op_type!r} of the domain {node.domain or 'ai.onnx'!r} is not in the ONNX standard, "
            f"so it is never run; export the model again with standard operators and no optimisation, or {ORIGINAL}"
        )
    attributes = {attribute.name: _attribute(attribute, node.op_type) for attribute in node.attribute}
    for attribute in node.attribute:  # The checker copies the node, and needs only the types of its long lists.
        for values in attribute.ints, attribute.floats, attribute.strings:
            del values[1:]
    onnx.checker.check_node(node, context)
    return Node(node.op_type, tuple(node.input), tuple(node.output), attributes)


def _attribute(attribute: Any, operator: str) -> Any:
    # The fields that are set count too, since a damaged attribute may hold more than its type says.
    if {field.name for field, _ in attribute.ListFields()} & {"g", "graphs", "tensors", "sparse_tensor", "tp"}:
        raise ModelError(f"the operator {operator} holds a graph or a sparse tensor, so it is never run; {ORIGINAL}")
    tensor = _array(attribute.t) if attribute.HasField("t") else None
    match attribute.type:
        case attribute.FLOAT:
            return np.float32(attribute.f)
        case attribute.INT:
            return attribute.i
        case attribute.STRING:
            return attribute.s.decode()
        case attribute.FLOATS:
            return np.fromiter(attribute.floats, np.float32, len(attribute.floats))
        case attribute.INTS:
            return np.fromiter(attribute.ints, np.int64, len(attribute.ints))
        case attribute.STRINGS:
            return _texts(attribute.strings)
    require_sound(tensor is not None, f"the attribute {attribute.name!r} of its {operator} has no value")
    return tensor


def _texts(values: Any) -> Array:
    return np.array(list(map(cache(bytes.decode), values)), TEXT)  # A forest repeats a few words for each node.


def _array(tensor: Any) -> Array:
    if tensor.data_location == onnx.TensorProto.EXTERNAL or tensor.external_data:
        raise ModelError(
            f"the tensor {tensor.name!r} is stored in another file, which xlogic never opens. If you trust that file, "
            'join them with onnx.save(onnx.load("model.onnx"), "whole.onnx"); '
            "in MLflow, log the model with save_as_external_data=False"
        )
    require_sound(min(tensor.dims, default=0) >= 0, "a tensor has a negative size")
    if tensor.data_type == onnx.TensorProto.STRING:
        return _texts(tensor.string_data).reshape(tuple(tensor.dims))
    return onnx.numpy_helper.to_array(tensor)


def _input(value: Any) -> Input:
    tensor = value.type.tensor_type
    shape = (1, *(dimension.dim_value for dimension in tensor.shape.dim[1:]))
    if tensor.elem_type not in TYPES or len(tensor.shape.dim) not in (1, 2) or shape[-1] < 1:
        raise ModelError(
            f"the input {value.name!r} is no table of a known width; export the model with inputs of floats, "
            "integers, booleans or text, each of a shape such as [None, 1] or [None, 30]"
        )
    return Input(value.name, TYPES[tensor.elem_type], shape)


def runnable_part(content: bytes, output: str, graph: Graph) -> bytes:
    """A model that takes any number of rows, and holds only what `graph` needs for one output."""
    given, needed = onnx.ModelProto.FromString(content), graph.leading_to(output)
    made = {node.outputs for node in needed.nodes}
    # From version 4 of the format, constants need not be listed among the inputs.
    model = onnx.ModelProto(ir_version=max(given.ir_version, 4))
    model.opset_import.extend(opset for opset in given.opset_import if opset.domain in DOMAINS)
    model.graph.node.extend(node for node in given.graph.node if tuple(node.output) in made)
    model.graph.initializer.extend(tensor for tensor in given.graph.initializer if tensor.name in needed.constants)
    for node in model.graph.node:  # These are only a hint, and onnxruntime would keep one for each node of a forest.
        for attribute in [one for one in node.attribute if one.name.startswith("nodes_hitrates")]:
            node.attribute.remove(attribute)
    codes = {dtype: code for code, dtype in TYPES.items()}
    for one in graph.inputs:
        model.graph.input.append(onnx.helper.make_tensor_value_info(one.name, codes[one.dtype], [None, *one.shape[1:]]))
    model.graph.output.add(name=output)
    return model.SerializeToString()

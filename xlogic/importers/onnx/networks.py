"""The hidden layers of a network: the chain of operators that ends at the graph's last matrix product."""

from collections.abc import Iterator

import numpy as np

from xlogic.arrays import Array
from xlogic.importers.layers import Stage, require_few_units
from xlogic.importers.nodes import require_sound
from xlogic.importers.onnx.estimators import PRODUCTS, factors_of
from xlogic.importers.onnx.graph import Graph, Node
from xlogic.importers.onnx.tracing import Untraceable, refusal

AFFINE = (*PRODUCTS, "BatchNormalization")
TELLING = ("Gemm", "Relu", "BatchNormalization")  # Without one of these, the products are mixes of columns, as in PCA.
ACTIVATIONS = (
    *("Celu", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "PRelu", "Selu", "Sigmoid"),
    *("Softplus", "Softsign", "Tanh", "ThresholdedRelu"),
)
DEFAULT_EPSILON = 1e-5  # BatchNormalization's, by the standard.


def hidden_chain(graph: Graph, last: Node) -> list[Node]:
    """The operators from a network's first layer up to its last product. It is empty if the model is no network."""
    makers = {name: node for node in graph.nodes for name in node.outputs}
    chain, node = list[Node](), makers.get(last.inputs[0]) if last.operator in PRODUCTS else None
    while (
        node
        and len(read := _computed(node, graph)) == 1
        and node.operator in (*AFFINE, "Relu", "Add", "Identity", "Dropout")
    ):
        chain.insert(0, node)
        node = makers.get(read[0])
    if node:
        earlier = {one.operator for one in graph.leading_to(*_computed(node, graph)).nodes}
        if node.operator in ACTIVATIONS and earlier & set(AFFINE):
            raise refusal(node, "is an activation other than Relu", "train the network with Relu")
        if earlier & set(TELLING):
            raise refusal(
                node, "lies between a network's layers", "only Gemm, MatMul, Add, Relu and BatchNormalization may"
            )
    while chain and chain[0].operator not in AFFINE:
        del chain[0]
    return chain if any(node.operator in TELLING for node in chain) else []


def _computed(node: Node, graph: Graph) -> list[str]:
    return [name for name in node.inputs if name and name not in graph.constants]


def stages_of(chain: list[Node], graph: Graph, dtype: np.dtype, width: int) -> list[Stage]:
    """`width` is the number of columns that the chain is given."""
    stages: list[Stage] = []
    for node in chain:
        try:
            if node.operator == "Relu":
                stages.append(stages.pop()._replace(relu=True))
            elif node.operator == "Add" and not (stages[-1].relu or stages[-1].biases.any()):
                stages.append(stages.pop()._replace(biases=_added(node, graph, dtype, width)))
            else:
                stages += _stages(node, graph, dtype, width)
        except Untraceable as error:
            raise refusal(node, *error.args) from None
        width = len(stages[-1].biases)
    return stages


def _stages(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Iterator[Stage]:
    if node.operator in PRODUCTS:
        _, weights, *added = filter(None, node.inputs)
        yield Stage(*factors_of(node, graph, dtype, weights, added))
    elif node.operator == "Add":
        yield Stage(_diagonal(np.ones(width, dtype)), _added(node, graph, dtype, width))
    elif node.operator == "BatchNormalization":
        if node.get("training_mode"):
            raise Untraceable("is in training mode", "export the network in evaluation mode")
        scale, bias, mean, variance = (_vector(graph.constants[name], dtype, width) for name in node.inputs[1:])
        variance = variance.astype(np.float64) + node.get("epsilon", default=DEFAULT_EPSILON)
        require_sound((variance > 0).all(), "a variance of its BatchNormalization is not positive")
        yield Stage(_diagonal(np.ones(width, dtype)), -mean)
        yield Stage(_diagonal((scale / np.sqrt(variance)).astype(dtype)), bias)
    elif node.operator == "Dropout" and any(graph.constants[name] for name in node.inputs[2:] if name):
        raise Untraceable("is in training mode", "export the network in evaluation mode")


def _added(node: Node, graph: Graph, dtype: np.dtype, width: int) -> Array:
    return _vector(next(graph.constants[name] for name in node.inputs if name in graph.constants), dtype, width)


def _vector(constant: Array, dtype: np.dtype, width: int) -> Array:
    if constant.dtype != dtype or constant.shape not in ((), (1,), (width,), (1, 1), (1, width)):
        raise Untraceable("has a constant that is not one number of the columns' type for each unit")
    return np.broadcast_to(constant, (1, width))[0]


def _diagonal(factors: Array) -> Array:
    require_few_units(len(factors))
    return np.diag(factors)

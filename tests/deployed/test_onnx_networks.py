"""Networks in ONNX, as skl2onnx, PyTorch and Keras lay them out, and properties in VNN-LIB."""

import re

import numpy as np
import onnx
import pandas as pd
import pytest
import z3
from onnx import numpy_helper
from onnx_models import conforms, exported, graph, node, outputs, prepared
from sklearn.neural_network import MLPClassifier, MLPRegressor
from small_models import schema, world

import xlogic
from xlogic.plugins import check_importer

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"real": RANDOM.normal(size=200), "price": RANDOM.gamma(2, 50, 200).round(2)})
DATA = DATA.assign(count=RANDOM.integers(5, size=200) * 1.0, colour=RANDOM.choice(["red", "green", "blue"], 200))
SIGNAL = DATA["real"] * DATA["count"] + DATA["price"] / 50 + (DATA["colour"] == "red")
ROWS = pd.DataFrame(RANDOM.normal(0, 8, (200, 3)), columns=["x0", "x1", "x2"]).astype(np.float32)
FLOAT = onnx.TensorProto.FLOAT


def weights(**shapes):
    random = np.random.default_rng(1)
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def torch_like(*ending, outputs=1, activation="Relu", **normalisation):
    return graph(
        node("Gemm", "X w1 b1", "z1", transB=1),
        node("BatchNormalization", "z1 scale shift mean variance", "n1", epsilon=0.01, **normalisation),
        node(activation, "n1", "h1"),
        node("Gemm", "h1 w2 b2", "z2", transB=1),
        node("Relu", "z2", "h2"),
        node("Gemm", "h2 w3", "out", transB=1),
        *ending,
        width=3,
        made=FLOAT,
        variance=np.linspace(0.5, 2, 8, dtype=np.float32),
        **weights(w1=(8, 3), b1=8, scale=8, shift=8, mean=8, w2=(6, 8), b2=6, w3=(outputs, 6)),
    )


def keras_like():
    """Its normalisation follows the activation."""
    return graph(
        *(node("MatMul", "X w1", "m1"), node("Add", "b1 m1", "z1"), node("Relu", "z1", "h1")),
        node("BatchNormalization", "h1 scale shift mean variance", "n1"),
        *(node("MatMul", "n1 w2", "m2"), node("Add", "m2 b2", "z2"), node("Softmax", "z2", "p")),
        width=3,
        made=FLOAT,
        variance=np.ones(8, np.float32),
        **weights(w1=(3, 8), b1=8, scale=8, shift=8, mean=8, w2=(8, 3), b2=3),
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_scikit_learn_pipelines(classes):
    model = prepared(MLPClassifier((8, 5), learning_rate_init=0.05, max_iter=50, random_state=0))
    conforms(proto := exported(model, DATA, pd.qcut(SIGNAL, classes, labels=False)), DATA, exact=False)
    found = xlogic.Explainer(proto, DATA).counterfactual(DATA.iloc[0])
    assert found.proved and outputs(proto, found.row)[0][0] != found.prediction


def test_a_regressor():
    model = prepared(MLPRegressor(hidden_layer_sizes=(8,), learning_rate_init=0.05, max_iter=50, random_state=0))
    conforms(exported(model, DATA, SIGNAL), DATA, exact=False, bands={"low": None, "mid": 1, "high": 3})


def test_one_probability_with_a_threshold():
    proto = torch_like(node("Sigmoid", "out", "p"))
    conforms(proto, ROWS, exact=False, threshold=float(np.median(outputs(proto, ROWS)[0])))


@pytest.mark.parametrize("proto", [torch_like(outputs=3), keras_like()], ids=["logits", "softmax"])
def test_the_highest_of_several_outputs_is_the_class(proto):
    assert len(set(outputs(proto, ROWS)[0].argmax(axis=1))) > 1
    check_importer(proto, ROWS, predict=lambda rows: outputs(proto, rows)[0].argmax(axis=1))
    found = xlogic.Explainer(proto, ROWS).counterfactual(ROWS.iloc[0])
    assert outputs(proto, found.row)[0].argmax() != found.prediction and found.cost < found.lower_bound + 1e-3


@pytest.mark.parametrize("activation", ["Tanh", "LeakyRelu", "Sigmoid", "Abs"])
def test_other_activations_are_refused_by_name(activation):
    with pytest.raises(xlogic.ModelError, match=f"operator {activation} .*Surrogate"):
        xlogic.Explainer(torch_like(activation=activation), ROWS, threshold=0)


def is_satisfiable(text, proto):
    """VNN-LIB is SMT-LIB, once the graph's equations are added."""
    solver, stored = z3.Solver(), {one.name: numpy_helper.to_array(one) for one in proto.graph.initializer}
    solver.from_string(re.sub(r" -([\d.]+)", r" (- \1)", text))
    values = [z3.Real(f"X_{k}") for k in range(proto.graph.input[0].type.tensor_type.shape.dim[1].dim_value)]
    for one in proto.graph.node:
        if one.op_type == "Relu":
            values = [z3.If(value > 0, value, 0) for value in values]
        else:
            rows = zip(stored[one.input[1]].tolist(), stored[one.input[2]].tolist(), strict=True)
            values = [bias + z3.Sum([w * x for w, x in zip(row, values, strict=True)]) for row, bias in rows]
    solver.add(*(z3.Real(f"Y_{k}") == value for k, value in enumerate(values)))
    return solver.check() == z3.sat


@pytest.mark.parametrize(("kind", "seed"), [("network", 0), ("deep network", 3)])
def test_vnnlib_is_unsatisfiable_exactly_for_sufficient_features(kind, seed, tmp_path):
    given, path = world(kind, seed), tmp_path / "network.onnx"
    explainer, row = xlogic.Explainer(given.model, given.data, schema(kind, False)), given.data.iloc[seed]
    reason = explainer.abductive(row).features
    for fixed in reason, *(set(reason) - {name} for name in reason):
        text = explainer.encode(row, "vnnlib", fixed, network=path)
        onnx.checker.check_model(proto := onnx.load(path))
        assert is_satisfiable(text, proto) == (fixed is not reason)

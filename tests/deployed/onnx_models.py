"""ONNX models as the exporters write them, and onnxruntime's answers by a route that shares no code with xlogic."""

import re
import warnings
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from xlogic.plugins import check_importer

TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "bool": bool, "string": object}
NUMBERS = ["real", "price", "count"]


def exported(model, data, target, dtype=np.float32, matrix=False, **options):
    """With an input for each column, or one matrix. Floats are declared as `dtype`."""
    rows = data.astype(dict.fromkeys(data.select_dtypes("float"), dtype))
    rows = rows.to_numpy(dtype) if matrix else rows.astype(dict.fromkeys(rows.select_dtypes("str"), object))
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows, target)
        last = model[-1] if hasattr(model, "steps") else model
        return to_onnx(model, rows[:1], options={id(last): options} if options else None)


def prepared(estimator, numbers=None, levels=None):
    numbers = numbers or make_pipeline(SimpleImputer(), StandardScaler())
    levels = levels or OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(ColumnTransformer([("n", numbers, NUMBERS), ("c", levels, ["colour"])]), estimator)


@cache
def session(content, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(content, options)


def outputs(proto, rows, threads=1):
    running, feeds = session(proto.SerializeToString(), threads), {}
    rows = rows.rename(columns=lambda name: re.sub(r"\W", "_", str(name)))
    for given in running.get_inputs():
        part = rows if len(running.get_inputs()) == 1 else rows[[given.name]]
        feeds[given.name] = part.astype(TYPES[given.type[7:-1]]).to_numpy()
    return running.run(None, feeds)


def truth(proto, threshold=None, bands=None):
    def predict(rows):
        given = outputs(proto, rows)
        if threshold is None and bands is None:
            return np.ravel(given[0])
        last = given[-1]
        scores = pd.DataFrame(last).to_numpy(np.float32) if isinstance(last, list) else last.reshape(len(rows), -1)
        names, least = (list(bands), list(bands.values())[1:]) if bands else ([0, 1], [threshold])
        return np.array(names)[sum((scores[:, -1] >= cut).astype(int) for cut in least)]

    return predict


def own_thresholds(proto, data):
    """Those of trees that read the input itself."""
    for node in proto.graph.node:
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if "nodes_values" in given and node.input[0] == proto.graph.input[0].name:
            tests = zip(given["nodes_modes"], given["nodes_featureids"], given["nodes_values"], strict=True)
            yield from ((data.columns[place], value) for mode, place, value in tests if mode != b"LEAF")


def conforms(proto, data, *more_rows, exact=True, **cut):
    predict = truth(proto, **cut)
    assert len(set(predict(data).tolist())) > 1, "a model with one class would agree with anything"
    check_importer(proto, data, *more_rows, cuts=own_thresholds(proto, data), exact=exact, predict=predict, **cut)


def graph(*nodes, width=2, given=onnx.TensorProto.FLOAT, made=onnx.TensorProto.INT64, ml=3, **constants):
    """A model from the input X to the outputs of its last node."""
    types = [made, onnx.TensorProto.FLOAT]
    ends = [
        helper.make_tensor_value_info(name, type, None) for name, type in zip(nodes[-1].output, types, strict=False)
    ]
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    body = helper.make_graph(nodes, "test", [helper.make_tensor_value_info("X", given, [None, width])], ends, stored)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", ml)]
    return helper.make_model(body, opset_imports=opsets, ir_version=10)


def node(operator, inputs, made, **attributes):
    domain = "ai.onnx.ml" if onnx.defs.has(operator, "ai.onnx.ml") else ""
    return helper.make_node(operator, inputs.split(), made.split(), domain=domain, **attributes)


def stump(given="X", mode="BRANCH_LEQ", value=0.1, weights=((-1.0,), (1.0,)), ids=(0,), **changes):
    """A classifier with one test, of the first column."""
    attributes = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": [mode, "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [value, 0.0, 0.0],
        "classlabels_int64s": [5, 7],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "class_ids": [*ids, *ids],
        "class_treeids": [0] * 2 * len(ids),
        "class_nodeids": [1] * len(ids) + [2] * len(ids),
        "class_weights": np.ravel(weights).tolist(),
    }
    return node("TreeEnsembleClassifier", given, "label scores", **(attributes | changes))

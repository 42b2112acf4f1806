"""ONNX files through the queries and the commands, and the files that are refused."""

import itertools
import json
import pickle
import random
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skops.io
from conformance import COLOURS, sample
from onnx import helper
from onnx_models import conforms, exported, graph, node, prepared, stump, truth
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main
from xlogic.importers.onnx import graph as graphs
from xlogic.importers.onnx.links import LINKS
from xlogic.importers.onnx.model import OnnxModel
from xlogic.importers.onnx.preprocessing import OPERATORS
from xlogic.importers.source import Source
from xlogic.proofs.identity import fingerprint

DATA, TARGET = sample(text=True)
PAIR = DATA[["real", "price"]]
MODELS = {
    "forest": lambda: ensemble.RandomForestClassifier(5, max_depth=4, random_state=0),
    "logistic": linear_model.LogisticRegression,
}


def saved(proto, tmp_path):
    (path := tmp_path / "model.bin").write_bytes(proto if isinstance(proto, bytes) else proto.SerializeToString())
    return path


@pytest.mark.parametrize("name", MODELS)
def test_answers_hold_on_every_row_of_a_small_domain(name, tmp_path):
    data = DATA.assign(real=DATA["real"].round().astype(int), price=(DATA["price"] // 100).astype(int))
    data = data.rename(columns={"flag": "is flagged?"})
    steps = preprocessing.StandardScaler()
    proto = exported(prepared(MODELS[name](), steps), data, TARGET)
    numbers = {column: range(data[column].min(), data[column].max() + 1) for column in ("real", "price", "count")}
    bounds = {column: {"min": span[0], "max": span[-1]} for column, span in numbers.items()}
    schema = {"entities": {"Thing": {"attributes": {**bounds, "colour": {}, "is flagged?": {}}}}}
    everything = pd.DataFrame(itertools.product(*numbers.values(), COLOURS), columns=[*numbers, "colour"])
    classes = truth(proto)(everything.assign(**{"is flagged?": False}))
    explainer = xlogic.Explainer(xlogic.load_model(saved(proto, tmp_path)), data, schema=schema)
    for _, row in data.head(4).iterrows():
        reason, nearest = explainer.abductive(row), explainer.counterfactual(row)
        assert reason.proved and nearest.proved

        def suffices(features, row=row, reason=reason):
            return (classes[(everything[features] == row[features]).all(axis=1)] == reason.prediction).all()

        assert suffices(list(reason.features))
        assert not any(suffices([one for one in reason.features if one != gone]) for gone in reason.features)
        costs = sum(abs(everything[column] - row[column]) / (len(span) - 1) for column, span in numbers.items())
        costs += everything["colour"] != row["colour"]
        assert nearest.cost == pytest.approx(costs[classes != reason.prediction].min())
        assert explainer.model.predict(nearest.row)[0] == nearest.new_prediction != reason.prediction


def test_an_input_of_integers_stays_whole_whatever_the_type_of_the_data():
    data = DATA.rename(columns={"count": "2nd count"})[["2nd count", "colour"]]
    steps = [("n", "passthrough", ["2nd count"]), ("c", preprocessing.OneHotEncoder(), ["colour"])]
    model = make_pipeline(ColumnTransformer(steps), linear_model.LogisticRegression())
    floats = data.astype({"2nd count": float})
    explainer = xlogic.Explainer(exported(model, data, TARGET), floats, threshold=0.4)
    nearest = explainer.counterfactual(floats.iloc[0], immutable=["colour"])
    assert nearest.proved and nearest.row["2nd count"].iloc[0] % 1 == 0
    assert (explainer.predict(floats) == (model.predict_proba(data)[:, 1] >= 0.4)).all()
    with pytest.raises(xlogic.DataError, match="whole numbers"):
        explainer.abductive({"2nd count": 2.5, "colour": "red"})


@pytest.mark.parametrize("name", [*MODELS, "regressor"])
def test_commands_certificates_and_an_audit_in_workers(name, tmp_path, capsys):
    estimator = MODELS.get(name, lambda: ensemble.GradientBoostingRegressor(n_estimators=5))()
    proto, options = exported(prepared(estimator), DATA, TARGET), ["--threshold", "0.5"] * (name == "regressor")
    model, table, proof = str(saved(proto, tmp_path)), str(tmp_path / "rows.csv"), str(tmp_path / "proof.json")
    DATA.head(24).iloc[:, ::-1].to_csv(table, index=False)
    command = "abductive" if name == "logistic" else "explain"
    assert main([command, model, table, "--row", "1", "--certificate", proof, *options]) == 0
    assert main(["check", proof, "--model", model]) == 0
    scaler = next(one for one in proto.graph.node if one.op_type == "Scaler")
    scaler.attribute[0].floats[0] += 1e-3
    assert main(["check", proof, "--model", str(saved(proto, tmp_path))]) != 0
    assert "another model" in "".join(capsys.readouterr())
    if name == "forest":
        assert main(["audit", model, table, "--out", str(tmp_path / "audit"), "--jobs", "2"]) == 0
        records = map(json.loads, (tmp_path / "audit" / "results.jsonl").read_text().splitlines())
        predictions = {record["row"]: record["prediction"] for record in records}
        assert [predictions[row] for row in range(24)] == truth(proto)(DATA.head(24)).tolist()


def test_the_fingerprint_follows_the_operators_and_not_the_files_comments():
    proto = exported(prepared(MODELS["logistic"]()), DATA, TARGET)
    before, proto.doc_string, proto.graph.name = fingerprint(Source(proto)), "copied", "another name"
    assert fingerprint(Source(proto)) == before
    next(one for one in proto.graph.node if one.op_type == "Scaler").attribute[1].floats[0] *= 2
    assert fingerprint(Source(proto)) != before


def test_sessions(tmp_path):
    proto = exported(prepared(MODELS["forest"]()), DATA, TARGET)
    path = saved(proto, tmp_path)
    from_file = onnxruntime.InferenceSession(path)
    for session in onnxruntime.InferenceSession(proto.SerializeToString()), from_file:
        explainer = pickle.loads(pickle.dumps(xlogic.Explainer(session, DATA)))
        assert (explainer.predict(DATA) == truth(proto)(DATA)).all()
    saved(exported(prepared(MODELS["forest"]().set_params(random_state=1)), DATA, TARGET), tmp_path)
    with pytest.raises(xlogic.XlogicError, match="the file has changed"):
        xlogic.Explainer(from_file, DATA)


def test_predict_takes_columns_by_name_and_names_what_does_not_fit(tmp_path):
    proto = exported(prepared(MODELS["forest"]()), DATA, TARGET)
    model = xlogic.load_model(saved(proto, tmp_path))
    assert (model.predict(DATA.drop(columns="flag").iloc[:, ::-1].assign(more=1)) == truth(proto)(DATA)).all()
    assert model.predict(DATA.head(0)).shape == (0,)
    faults = {"colour": (3, "astype"), "count": (np.nan, "whole numbers"), "real": ("much", "needs numbers")}
    for column, (value, message) in faults.items():
        with pytest.raises(xlogic.DataError, match=message):
            model.predict(DATA.assign(**{column: value}))
    with pytest.raises(xlogic.DataError, match="needs the column 'price'"):
        model.predict(DATA.drop(columns="price"))


def test_a_zip_map_that_onnxruntime_rejects_is_left_out():
    model = linear_model.LogisticRegression()
    explainer = xlogic.Explainer(exported(model, PAIR, TARGET, np.float64, matrix=True), PAIR)
    assert (explainer.predict(PAIR) == model.predict(PAIR.to_numpy())).all()


def test_an_operator_that_onnxruntime_lacks_for_doubles():
    with pytest.raises(xlogic.ModelError, match=r"Imputer.*with float32"):
        xlogic.Explainer(exported(prepared(MODELS["forest"]()), DATA, TARGET, np.float64), DATA)


UNTRACED = {
    "Tanh": lambda: MLPClassifier([4], "tanh", solver="lbfgs", random_state=0),
    "SVMClassifier": lambda: SVC(kernel="linear"),
    "TreeEnsembleClassifier": lambda: ensemble.BaggingClassifier(n_estimators=2, random_state=0),
    "MatMul": lambda: make_pipeline(PCA(2), DecisionTreeClassifier(max_depth=2)),
}


@pytest.mark.parametrize("operator", UNTRACED)
def test_a_refusal_names_the_operator_and_its_advice_works(operator, tmp_path, capsys):
    path, table = (
        saved(exported(model := UNTRACED[operator](), PAIR, TARGET, matrix=True), tmp_path),
        tmp_path / "t.csv",
    )
    PAIR.to_csv(table, index=False)
    assert main(["abductive", str(path), str(table), "--row", "0"]) == 2
    assert operator in (message := capsys.readouterr().err) and "--surrogate" in message
    assert main(["abductive", str(path), str(table), "--row", "0", "--surrogate", "tree"]) == 0
    if operator in ("SVMClassifier", "TreeEnsembleClassifier"):
        skops.io.dump(model, path)
        assert "skops" in message and main(["abductive", str(path), str(table), "--row", "0"]) == 0


def test_a_surrogate_takes_a_graph_too():
    proto = exported(SVC(), PAIR, TARGET, matrix=True)
    assert np.mean(xlogic.Surrogate(proto, PAIR, kind="tree").predict(PAIR) == truth(proto)(PAIR)) > 0.8


def test_the_advice_to_export_raw_scores_works():
    data, target = sample(3)
    model = make_pipeline(preprocessing.StandardScaler(), linear_model.SGDClassifier("log_loss", random_state=0))
    with pytest.raises(xlogic.ModelError, match="raw_scores"):
        xlogic.Explainer(exported(model, data, target, matrix=True), data)
    conforms(exported(model, data, target, matrix=True, raw_scores=True), data, exact=False)


@pytest.fixture
def no_runtime(monkeypatch):
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: pytest.fail("onnxruntime was given the file"))


def test_external_data_is_refused_until_it_is_joined(tmp_path, no_runtime):
    nodes = node("MatMul", "X weights", "scores"), node("ArgMax", "scores", "label", axis=1)
    path = tmp_path / "model.onnx"
    onnx.save(graph(*nodes, weights=np.eye(2, dtype=np.float32)), path, save_as_external_data=True, size_threshold=0)
    with pytest.raises(xlogic.ModelError, match="'weights' is stored in another file"):
        xlogic.load_model(path)
    onnx.save(onnx.load(path), tmp_path / "whole.onnx")
    assert xlogic.load_model(tmp_path / "whole.onnx").classes_.tolist() == [0, 1]


def chain(operator, length, reads="{0}", **attributes):
    names = ["X", *(f"v{k}" for k in range(length))]
    steps = [node(operator, reads.format(a), b, **attributes) for a, b in itertools.pairwise(names)]
    return graph(*steps, stump(names[-1]))


def comb(depth):
    """A tree in which each test leads to a leaf and to the next test."""
    size, leaves = 2 * depth + 1, [*range(1, 2 * depth, 2), 2 * depth]
    tree = {"nodes_treeids": [0] * size, "nodes_nodeids": range(size), "nodes_featureids": [0] * size}
    tree |= {"nodes_modes": ["BRANCH_LEQ", "LEAF"] * depth + ["LEAF"], "nodes_values": np.arange(size, dtype=float)}
    tree |= {"nodes_truenodeids": range(1, size + 1), "nodes_falsenodeids": range(2, size + 2)}
    tree |= {"class_nodeids": leaves, "class_treeids": [0] * len(leaves), "class_ids": [0] * len(leaves)}
    return graph(stump(**tree, class_weights=[k % 2 - 0.5 for k in range(len(leaves))]))


def with_branches():
    branch = helper.make_graph([node("Identity", "X", "y")], "branch", [], [helper.make_empty_tensor_value_info("y")])
    return graph(node("If", "go", "Y", then_branch=branch, else_branch=branch), stump("Y"), go=True)


REFUSED = {
    "'Spy' of the domain 'acme'": lambda: graph(helper.make_node("Spy", ["X"], ["Y"], domain="acme"), stump("Y")),
    "'Novel' of the domain 'ai.onnx'": lambda: graph(node("Novel", "X", "Y"), stump("Y")),
    "If holds a graph": with_branches,
    "cut short": lambda: graph(stump()).SerializeToString()[:-60],
    "nothing before it makes": lambda: graph(stump("absent")),
    "same name": lambda: graph(node("Neg", "X", "X"), stump()),
    "no table of a known width": lambda: graph(stump(), width=None),
    "child is the root": lambda: graph(stump(nodes_truenodeids=[0, 0, 0])),
    "two parents": lambda: graph(stump(nodes_truenodeids=[2, 0, 0])),
    "node that does not exist": lambda: graph(stump(nodes_falsenodeids=[9, 0, 0])),
    "column that does not exist": lambda: graph(stump(nodes_featureids=[2, 0, 0])),
    "class that does not exist": lambda: graph(stump(ids=(2,))),
    "differ in length": lambda: graph(stump(nodes_values=[0.5])),
    "unknown kind": lambda: graph(stump(mode="BRANCH_NEAR")),
    "not a finite number": lambda: graph(stump(weights=(np.nan, 1))),
    "has no weight": lambda: graph(stump(class_nodeids=[0, 1])),
    "input columns; the limit is 100,000": lambda: graph(stump(), width=10**12),
    "operators in a row; the limit is 60": lambda: chain("Neg", 61),
    "operators; the limit is 20,000": lambda: chain("Neg", 20_000),
    "values for one row; the limit is 500,000": lambda: chain("Concat", 50, "{0} {0}", axis=1),
    "tests in a row; the limit is 2,000": lambda: comb(2_001),
    "other parts; the limit is 500,000": lambda: b"\x08\x08\x3a\x80\x80\x80\x08" + b"\x0a\x00" * 2**23,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_never_reaches_onnxruntime(message, tmp_path, no_runtime):
    with pytest.raises(xlogic.ModelError, match=message):
        xlogic.load_model(saved(REFUSED[message](), tmp_path))


def test_stored_values_are_counted_before_the_file_is_parsed(monkeypatch):
    content = graph(stump(), many=np.zeros(1)).SerializeToString()
    proto = onnx.ModelProto.FromString(content)
    proto.graph.initializer[0].int64_data.extend([0] * 1_100_000)
    monkeypatch.setattr(graphs, "MOST_VALUES", 1_000_000)
    with pytest.raises(xlogic.ModelError, match="stored values"):
        OnnxModel(proto.SerializeToString())


def test_models_at_the_limits_work():
    conforms(chain("Neg", 60), PAIR)
    conforms(comb(2_000), PAIR[["price", "real"]].head(50) * 10)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Concat", "X X", "Y", axis=0)],
        [node("Reshape", "X column", "Y")],
        [node("Gather", "X first", "Y")],
        [node("Add", "X rows", "Y")],
    ],
)
def test_a_graph_may_not_mix_rows(nodes, no_runtime):
    proto = graph(*nodes, stump("Y"), column=[-1, 1], first=[0], rows=np.zeros((3, 2), np.float32))
    with pytest.raises(xlogic.ModelError, match=f"{nodes[0].op_type} is not supported here, as it mixes the rows"):
        xlogic.Explainer(proto, PAIR)


def mutated(proto, draw):
    """One change to a byte, which seldom parses, or to a field, which always does."""
    copy = onnx.ModelProto.FromString(content := proto.SerializeToString())
    one = draw.choice([*copy.graph.node, *(one for one in copy.graph.node if len(one.output) > 1)])
    names = [name for other in copy.graph.node for name in other.output]
    match draw.randrange(6):
        case 0:
            at = draw.randrange(len(content))
            return content[:at] + bytes([draw.randrange(256)]) + content[at + draw.randrange(3) :]
        case 1:
            one.op_type = draw.choice([*OPERATORS, *LINKS])
        case 2:
            one.input[draw.randrange(len(one.input))] = draw.choice(names)
        case _ if one.attribute:
            attribute = draw.choice(one.attribute)
            choices = {"ints": [-1, 0, 1, 2, 7, 2**40], "floats": [0, -1, 0.5, 1e38, np.nan, np.inf]}
            choices["strings"] = [b"", b"LEAF", b"BRANCH_NEQ", b"BRANCH_GT", b"nan", b"red"]
            attribute.i = draw.choice(choices["ints"]) if attribute.type == attribute.INT else attribute.i
            if attribute.type != attribute.INT:
                attribute.ClearField("i")
            for field, values in choices.items():
                if stored := getattr(attribute, field):
                    at = draw.randrange(len(stored))
                    stored[at : at + 1] = draw.choices(values, k=draw.choice([0, 1, 1, 1, 1, 2]))
    return copy.SerializeToString()


def fuzz(seeds):
    models = [prepared(MODELS["forest"]().set_params(n_estimators=2, max_depth=2)), prepared(MODELS["logistic"]())]
    bins = preprocessing.KBinsDiscretizer(3, encode="onehot-dense")
    models += [prepared(linear_model.SGDClassifier("log_loss", random_state=0), bins, preprocessing.OrdinalEncoder())]
    protos, rows, taken = [exported(model, DATA, TARGET) for model in models], DATA.head(40), 0
    for seed in seeds:
        try:
            model = OnnxModel(mutated(protos[seed % len(protos)], random.Random(seed)))
            explainer, taken = xlogic.Explainer(model, rows), taken + 1
            assert (explainer.predict(rows) == model.predict(rows)).all(), seed
        except xlogic.XlogicError as error:
            assert "disagrees" not in str(error), seed
    return taken


def test_a_mutated_file_is_read_exactly_or_refused():
    assert 20 < fuzz(range(300)) < 250


FRESH = """
import os, sys, xlogic.explainer, xlogic.files.models
assert not {"onnx", "onnxruntime", "mlflow"} & set(sys.modules)
model = xlogic.load_model(sys.argv[1])
assert "onnxruntime" not in sys.modules
sys.modules["onnxruntime"] = None  # The setting must come first, so the import itself is not needed.
del os.environ["ORT_DISABLE_TELEMETRY"]
try:
    model.predict([[0, 0]])
except xlogic.XlogicError as error:
    print(os.environ["ORT_DISABLE_TELEMETRY"], error)
"""


def test_the_libraries_load_late_and_without_telemetry(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", FRESH, saved(graph(stump()), tmp_path)], capture_output=True, text=True
    )
    assert done.stdout.startswith("1 this needs onnxruntime, of the extra xlogic[onnx]"), done.stderr

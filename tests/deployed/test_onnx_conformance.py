"""ONNX models against onnxruntime, on and round each threshold."""

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
import xgboost
from conformance import sample
from onnx import numpy_helper
from onnx_models import conforms, exported, graph, node, outputs, prepared, stump, truth
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.binding.binding import Binding
from xlogic.importers.source import Source

FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
TREES = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(10, random_state=0),
    "extra trees": lambda: ensemble.ExtraTreesClassifier(6, max_depth=5, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(max_iter=8),
}
LINEAR = {
    "logistic": linear_model.LogisticRegression,
    "svm": LinearSVC,
    "ridge": linear_model.RidgeClassifier,
    "sgd": lambda: linear_model.SGDClassifier(random_state=0),
    "discriminant": LinearDiscriminantAnalysis,
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", [*TREES, *LINEAR])
def test_pipelines_with_an_input_for_each_column(name, classes):
    data, target = sample(classes, gaps=True, text=True)
    labels = np.array(["low", "mid", "top"])[target] if classes == 3 else target
    options = {"raw_scores": False} if name == "svm" else {}  # Without any, skl2onnx fails on this Pipeline.
    conforms(exported(prepared((TREES | LINEAR)[name]()), data, labels, **options), data, exact=name in TREES)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["forest", "logistic"])
def test_one_matrix_of_floats_or_doubles(name, classes, dtype):
    data, target = sample(classes)
    model = make_pipeline(preprocessing.RobustScaler(), (TREES | LINEAR)[name]())
    proto = exported(model, data, target, dtype, matrix=True, zipmap=False)
    conforms(proto, data, exact=name in TREES)
    conforms(proto, data.astype(np.float32), exact=name in TREES)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", ["tree", "forest", "histograms"])
def test_bare_trees_on_each_of_their_thresholds(name, gaps):
    data, target = sample(gaps=gaps)
    conforms(exported(TREES[name](), data, target, matrix=True), data)


NUMBER_STEPS = {
    "none": lambda: "passthrough",
    "clipped": lambda: preprocessing.MinMaxScaler(clip=True),
    "largest": preprocessing.MaxAbsScaler,
    "one-hot bins": lambda: preprocessing.KBinsDiscretizer(4, encode="onehot-dense"),
    "ordinal bins": lambda: preprocessing.KBinsDiscretizer(4, encode="ordinal"),
    "flags": lambda: preprocessing.Binarizer(threshold=1.0),
    "selected": lambda: make_pipeline(preprocessing.StandardScaler(), SelectKBest(k=2)),
}
LEVEL_STEPS = {
    "strict": lambda: preprocessing.OneHotEncoder(drop="first"),
    "ordinal": lambda: preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    "target": preprocessing.TargetEncoder,
    "imputed": lambda: make_pipeline(
        SimpleImputer(missing_values="red", strategy="most_frequent"), preprocessing.OneHotEncoder()
    ),
}


@pytest.mark.parametrize("name", ["tree", "logistic"])
@pytest.mark.parametrize("step", [*NUMBER_STEPS, *LEVEL_STEPS])
def test_steps(step, name):
    data, target = sample(text=True)
    steps = {"numbers": NUMBER_STEPS[step]()} if step in NUMBER_STEPS else {"levels": LEVEL_STEPS[step]()}
    conforms(exported(prepared((TREES | LINEAR)[name](), **steps), data, target), data, exact=name == "tree")


@pytest.mark.parametrize("length", [10, 100])
@pytest.mark.parametrize("step", ["ordinal", "imputed"])
def test_long_levels_and_labels_beyond_ascii(step, length):
    data, target = sample(text=True)
    data = data.assign(colour=data["colour"].where(data["colour"] == "red", data["colour"] + "é " * length))
    labels = np.array(["nö " * length, "yes " * length])[target]
    conforms(exported(prepared(LINEAR["sgd"](), levels=LEVEL_STEPS[step]()), data, labels), data, exact=False)


def test_infrequent_levels():
    data, target = sample(text=True)
    steps = ColumnTransformer([("c", preprocessing.OneHotEncoder(min_frequency=30), ["colour", "count"])])
    conforms(exported(make_pipeline(steps, TREES["tree"]()), data, target), data)


def test_components_before_a_linear_model():
    data, target = sample(text=True)
    steps = make_pipeline(preprocessing.StandardScaler(), PCA(2, whiten=True))
    conforms(exported(prepared(LINEAR["logistic"](), steps), data, target), data, exact=False)


def test_multinomial_naive_bayes():
    data, target = sample(3)
    conforms(exported(MultinomialNB(), data.abs(), target, matrix=True), data.abs(), exact=False)


@pytest.mark.parametrize("matrix", [False, True])
def test_numbers_as_levels_are_named_by_the_file(matrix):
    data, target = sample()
    data = data[["count", "flag"]].astype(float if matrix else int)
    model = make_pipeline(preprocessing.OneHotEncoder(), TREES["tree"]())
    conforms(proto := exported(model, data, target, matrix=matrix), data)
    assert Source(proto).known_levels() == {0: (0, 1, 2, 3, 4, 5), 1: (0, 1)}


def converted(model, data, target):
    convert = onnxmltools.convert_xgboost if "XGB" in type(model).__name__ else onnxmltools.convert_lightgbm
    options = {} if "XGB" in type(model).__name__ else {"categorical_feature": [2]}
    model.fit(data.to_numpy(np.float32), target, **options)
    return convert(model, initial_types=[("X", FloatTensorType([None, data.shape[1]]))])


def from_catboost(model, data, target, tmp_path):
    model.fit(data, target).save_model(str(tmp_path / "model.onnx"), format="onnx")
    return onnx.load(tmp_path / "model.onnx")


XGBOOST = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1}
LIGHTGBM = {"n_estimators": 8, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1}
CATBOOST = {"iterations": 8, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


@pytest.mark.parametrize("classes", [2, 3])
def test_boosters(classes, tmp_path):
    data, target = sample(classes, gaps=True)
    conforms(converted(xgboost.XGBClassifier(**XGBOOST), data, target), data)
    conforms(with_sets := converted(lightgbm.LGBMClassifier(**LIGHTGBM), data, target), data)
    assert b"BRANCH_EQ" in with_sets.SerializeToString()
    assert Source(with_sets).known_levels()[2], "codes that are only tested for equality are levels"
    conforms(from_catboost(catboost.CatBoostClassifier(**CATBOOST), data, target, tmp_path), data)


@pytest.mark.parametrize("cut", [{"threshold": 0.3}, {"threshold": 0.02}, {"bands": {"a": None, "b": 0.3, "c": 0.6}}])
@pytest.mark.parametrize("name", ["forest", "logistic", "double", "sgd", "discriminant", "xgboost", "catboost"])
def test_cuts_of_a_probability(name, cut, tmp_path):
    data, target = sample()
    if name == "xgboost":
        proto = converted(xgboost.XGBClassifier(**XGBOOST, learning_rate=1), data, target)
    elif name == "catboost":
        proto = from_catboost(catboost.CatBoostClassifier(**CATBOOST, learning_rate=1), data, target, tmp_path)
    elif name == "double":
        proto = exported(LINEAR["logistic"](), data, target, np.float64, matrix=True, zipmap=False)
    else:
        last = linear_model.SGDClassifier("log_loss", random_state=0) if name == "sgd" else (TREES | LINEAR)[name]()
        proto = exported(make_pipeline(preprocessing.StandardScaler(), last), data, target, matrix=True)
        conforms(proto, data, exact=name == "forest")
    conforms(proto, data, exact=name == "forest", **cut)


def test_a_threshold_on_a_decision_function():
    data, target = sample()
    conforms(exported(LinearSVC(), data, target, matrix=True), data, exact=False, threshold=-0.4)


@pytest.mark.parametrize("cut", [{"threshold": 1.2}, {"bands": {"a": None, "b": 0.9, "c": 1.3}}])
def test_regressors(cut, tmp_path):
    data, target = sample(3)
    for model in ensemble.RandomForestRegressor(5, max_depth=4), ensemble.GradientBoostingRegressor(n_estimators=20):
        conforms(exported(model.set_params(random_state=0), data, target, matrix=True), data, **cut)
    for dtype in np.float32, np.float64:
        conforms(exported(linear_model.Ridge(), data, target, dtype, matrix=True), data, exact=False, **cut)
    conforms(converted(xgboost.XGBRegressor(**XGBOOST), data, target), data, **cut)
    conforms(from_catboost(catboost.CatBoostRegressor(**CATBOOST), data, target, tmp_path), data, **cut)
    poisson = lightgbm.LGBMRegressor(**LIGHTGBM, objective="poisson", learning_rate=0.5)
    conforms(converted(poisson, data, target), data, exact=False, **cut)


GRID = pd.DataFrame([(a, b) for a in (-1, 0.1, 1, 2, 3, 40, np.nan) for b in (-1, 0.5, 2, np.nan)], columns=["a", "b"])


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
def test_each_test_with_each_rule_for_missing_values(mode, missing):
    conforms(graph(stump(mode=f"BRANCH_{mode}", nodes_missing_value_tracks_true=[missing, 0, 0])), GRID)


@pytest.mark.parametrize("base", [{}, {"base_values": [0.25]}])
@pytest.mark.parametrize(
    "ids, weights",
    [((0,), (0.2, 0.6)), ((0,), (-0.3, 0.1)), ((1,), (0.3, 0.6)), ((1,), (-0.1, 0.1)), ((0, 1), (0.9, 0.1, -0.4, 0))],
)
def test_the_rules_by_which_onnxruntime_decides_between_two_classes(ids, weights, base):
    conforms(graph(stump(ids=ids, weights=weights, post_transform="LOGISTIC", **base)), GRID)


def newer(dtype, targets, **attributes):
    """Two trees, listed out of order, with a set of values and a leaf that two tests share."""

    def tensor(*values, dtype=dtype):
        return numpy_helper.from_array(np.array(values, dtype))

    attributes |= {"nodes_modes": tensor(6, 1, 3, dtype=np.uint8), "nodes_splits": tensor(0, 0.5, 0.1)}
    attributes |= {"nodes_truenodeids": [0, 1, 0], "nodes_trueleafs": [1, 1, 0], "nodes_featureids": [0, 1, 0]}
    attributes |= {"nodes_falsenodeids": [1, 2, 3], "nodes_falseleafs": [1, 1, 1], "tree_roots": [2, 1]}
    attributes |= {"leaf_weights": tensor(1.5, -0.2, 0.7, 0.3), "leaf_targetids": [k % targets for k in range(4)]}
    attributes |= {"membership_values": tensor(1, 3, 40, np.nan), "nodes_missing_value_tracks_true": [0, 1, 1]}
    return node("TreeEnsemble", "X", "scores", n_targets=targets, **attributes)


@pytest.mark.parametrize("dtype, code", [(np.float32, FLOAT), (np.float64, DOUBLE)])
def test_the_newer_tree_ensemble(dtype, code):
    data = GRID[GRID.a != 0.1].astype({"a": "Int64"})
    for aggregate in 0, 1:
        proto = graph(newer(dtype, 1, aggregate_function=aggregate), given=code, made=code, ml=5)
        conforms(proto, data, threshold=0.5)
    with pytest.raises(xlogic.DataError, match=r"a = 3\.5"):
        xlogic.Explainer(proto, data, threshold=0.5).predict(data.assign(a=3.5))
    for transform in 0, 1:
        nodes = newer(dtype, 3, post_transform=transform), node("ArgMax", "scores", "label", axis=1)
        conforms(graph(*nodes, given=code, ml=5), data)


def test_operators_that_other_exporters_use():
    nodes = [
        node("Slice", "X one two one", "b"),
        node("Gather", "X zero", "flat", axis=1),
        node("Unsqueeze", "flat one", "a"),
        node("IsNaN", "a", "gap"),
        node("Where", "gap fill a", "filled"),
        node("Imputer", "b", "marked", imputed_value_floats=[-3.0], replaced_value_float=2.0),
        node("Neg", "filled", "minus"),
        node("Sub", "fill marked", "rest"),
        node("FeatureVectorizer", "minus rest", "both", inputdimensions=[1, 1]),
        node("Flatten", "both", "table"),
        node("Gemm", "table weights intercepts", "scores", transB=1),
        node("Softmax", "scores", "shares"),
        node("ArgMax", "shares", "best", axis=1, keepdims=0),
        node("LabelEncoder", "best", "label", keys_int64s=[0, 1, 2], values_int64s=[30, 10, 20]),
    ]
    weights = {"weights": np.float32([[1, 0.3], [-0.4, 0.1], [0.1, -1]]), "intercepts": np.float32([0.1, 0, 0.7])}
    proto = graph(*nodes, zero=0, one=[1], two=[2], fill=np.float32(0.3), **weights)
    conforms(proto, GRID.dropna(subset="b"), exact=False)


@pytest.mark.parametrize("dtype, code", [(np.float32, FLOAT), (np.float64, DOUBLE)])
def test_the_stated_error_covers_the_curves_of_onnxruntime(dtype, code):
    values = np.linspace(-40, 40, 200_001, dtype=dtype)[:, None]
    for curve in "Sigmoid", "Exp":
        nodes = node("MatMul", "X unit", "sum"), node(curve, "sum", "score")
        proto = graph(*nodes, width=1, given=code, made=code, unit=np.ones((1, 1), dtype))
        score = Source(proto, threshold=0.5).spec.score
        ours = score.link(values)
        assert (abs(outputs(proto, pd.DataFrame(values))[0] - ours) <= (score.error * ours + score.absolute) / 2).all()


def test_precision_that_is_lost_in_a_shift_and_its_reverse_joins_the_margin():
    nodes = node("Add", "X far", "there"), node("Sub", "there far", "back")
    last = node(
        "LinearClassifier", "back", "label scores", coefficients=[1.0], intercepts=[-0.3], classlabels_ints=[0, 1]
    )
    proto = graph(*nodes, last, width=1, far=np.float32(1e4))
    conforms(
        proto,
        pd.DataFrame({"a": np.linspace(-1, 1, 50)}),
        pd.DataFrame({"a": np.linspace(0.29, 0.31, 999)}),
        exact=False,
    )


def test_more_threads_differ_only_inside_the_margin():
    data, target = sample()
    proto = exported(ensemble.RandomForestClassifier(100, random_state=0), data, target, matrix=True)
    rows = data.apply(lambda column: np.random.default_rng(len(column.name)).choice(column, 4000))
    binding = Binding(Source(proto), data, xlogic.Schema(), 10)
    assert (binding.predict(rows) == truth(proto)(rows)).all()
    classifier, values = binding.classifier, binding.layout.encode(rows)
    leads = classifier.rule.closest_call(classifier.scores(values, classifier.grid.locate(values))[0])
    differs = outputs(proto, rows, threads=2)[0] != truth(proto)(rows)
    assert differs.any() and (leads[differs] <= classifier.margin).all()

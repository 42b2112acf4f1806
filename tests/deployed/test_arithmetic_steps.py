"""feature-engine's arithmetic steps, and arithmetic on several columns in ONNX graphs."""

import numpy as np
import pandas as pd
import pytest
from feature_engine.creation import MathFeatures, RelativeFeatures
from feature_engine.imputation import MeanMedianImputer
from feature_engine.transformation import LogCpTransformer, PowerTransformer, ReciprocalTransformer
from formula_worlds import VALUES, agrees_with_brute_force, certified, sample
from model_zoo import lgbm
from onnx_models import conforms, graph, node, stump
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic import plugins
from xlogic.importers.onnx.model import OnnxModel

GAPS = VALUES | {"debt": [0, 1, 2, 3, np.nan]}
# The steps, the estimator, the values, and which rows the model takes.
CASES = {
    "statistics": (
        [MathFeatures(list(VALUES), ["sum", "mean", "max", np.std], missing_values="ignore")],
        lgbm,
        GAPS,
        None,
    ),
    "imputed product": (
        [MeanMedianImputer(), MathFeatures(["debt", "age"], "prod", drop_original=True)],
        LogisticRegression,
        GAPS,
        None,
    ),
    "ratios": (
        [RelativeFeatures(["debt", "age"], ["income"], ["sub", "div"])],
        lgbm,
        GAPS,
        lambda rows: rows.income > 0,
    ),
    "filled ratio": (
        [LogCpTransformer(["age"], C=1), RelativeFeatures(["debt", "age"], ["income"], ["truediv"], 9)],
        LogisticRegression,
        VALUES,
        None,
    ),
    "powers": (
        [ReciprocalTransformer(["income"]), PowerTransformer(["debt"])],
        lgbm,
        VALUES,
        lambda rows: rows.income > 0,
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_feature_engine(kind, tmp_path):
    steps, estimator, values, obeys = CASES[kind]
    data, target = sample(values)
    data = data[obeys(data)] if obeys else data
    model = make_pipeline(*steps, estimator()).fit(data, target[data.index])
    explainer = agrees_with_brute_force(model, data, values, obeys, rows=1)
    certified(explainer.abductive(data.iloc[0]), model, tmp_path)


@pytest.mark.parametrize(
    "step", [MathFeatures(["debt", "age"], "median"), RelativeFeatures(["debt"], ["age"], ["mod"])]
)
def test_what_feature_engine_cannot_state(step):
    data, target = sample()
    with pytest.raises(xlogic.ModelError, match=r"(median|remainder).*declare its outputs in the schema"):
        xlogic.Explainer(make_pipeline(step, lgbm()).fit(data, target), data)


@pytest.mark.parametrize("estimator", [LogisticRegression(), DecisionTreeClassifier(max_depth=5, random_state=0)])
def test_onnx_polynomials(estimator, tmp_path):
    data, target = sample(dtype=np.float32)
    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(2 if hasattr(estimator, "C") else 3), estimator)
    model = OnnxModel(to_onnx(pipeline.fit(data.to_numpy(), target), data.to_numpy()).SerializeToString())
    explainer = agrees_with_brute_force(model, data, rows=1)
    certified(explainer.abductive(data.iloc[0]), model, tmp_path)
    plugins.check_importer(model, data + np.random.default_rng(0).random(data.shape, np.float32))


GRAPHS = {
    "ratio": [node("Div", "A B", "D")],
    "difference": [node("Sub", "A B", "S"), node("Abs", "S", "D")],
    "root": [node("Mul", "A A", "P"), node("Mul", "B B", "Q"), node("Sum", "P Q", "S"), node("Sqrt", "S", "D")],
    "least": [node("Min", "A B", "M"), node("Max", "M C", "D")],
    "reciprocal": [node("Div", "one A", "R"), node("Add", "R B", "D")],
    "choice": [node("Less", "A B", "T"), node("Mul", "A C", "P"), node("Where", "T P B", "D")],
    "three factors": [node("ReduceProd", "X axes", "D")],
}


def computing(nodes):
    split = node("Split", "X", "A B C", axis=1, num_outputs=3)
    return graph(split, *nodes, stump("D", value=0.7), width=3, one=np.float32([1]), axes=np.array([1]))


@pytest.mark.parametrize("name", GRAPHS)
def test_onnx_arithmetic_is_exact(name):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)).add_prefix("x")
    gaps = data.mask(np.random.default_rng(1).random(data.shape) < 0.3)
    conforms(computing(GRAPHS[name]), data, gaps, gaps.fillna(0), exact=False)


def test_a_product_that_onnxruntime_may_rewrite_is_refused():
    with pytest.raises(xlogic.ModelError, match="multiplies by 1 / x"):
        xlogic.Explainer(computing([node("Div", "one A", "R"), node("Mul", "R B", "D")]), np.ones((2, 3)))

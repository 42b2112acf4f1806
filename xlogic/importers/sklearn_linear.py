"""scikit-learn's linear models: `X @ coef_.T + intercept_`, then its sign, its first maximum or a link."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from xlogic.arrays import Array
from xlogic.errors import Unsupported
from xlogic.importers.constructors import linear
from xlogic.importers.nodes import require_sound
from xlogic.importers.registry import register_model
from xlogic.importers.spec import EXP_ERROR, ModelSpec, Score, Weights, decision, several_targets
from xlogic.model.decision import FirstMaximum, PairwiseVotes

LINEAR = (
    *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV", "LinearSVC"),
    *("SGDClassifier", "Perceptron", "PassiveAggressiveClassifier", "LinearDiscriminantAnalysis"),
)
REGRESSORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "Lars", "LarsCV"),
    *("LassoLars", "LassoLarsCV", "LassoLarsIC", "OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"),
    *("BayesianRidge", "ARDRegression", "HuberRegressor", "QuantileRegressor", "TheilSenRegressor", "LinearSVR"),
    *("SGDRegressor", "PassiveAggressiveRegressor", "PoissonRegressor", "GammaRegressor", "TweedieRegressor"),
)
MOST_VOTING_CLASSES = 5  # The outcomes of the votes double with each pair of classes.


def _dense(matrix: Any) -> Array:
    return np.atleast_2d(matrix.toarray() if sparse.issparse(matrix) else matrix)


@register_model(*(f"sklearn.{name}" for name in LINEAR))
def read_linear(model: Any) -> ModelSpec:
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise several_targets(model)
    proba = None
    if getattr(model, "loss", None) == "modified_huber":
        proba = _huber_probability
    elif hasattr(model, "predict_proba") and getattr(model, "multi_class", None) != "multinomial":
        proba = expit
    spec = linear(_dense(model.coef_), model.intercept_, model.classes_, proba=proba)
    return spec if spec.responses else replace(spec, scores_method="decision_function")


@register_model(*(f"sklearn.{name}" for name in REGRESSORS))
def read_regressor(model: Any) -> ModelSpec:
    if len(weights := _dense(model.coef_)) > 1:
        raise several_targets(model)
    score = score_of(model._base_loss, weights.dtype) if hasattr(model, "_base_loss") else Score()
    return linear(weights, model.intercept_, None, score=score)


def score_of(loss: Any, dtype: Any = np.float64) -> Score:
    """The prediction of a regressor that has one of scikit-learn's losses, each of which has a link."""
    if type(loss.link).__name__ == "IdentityLink":
        return Score()
    return Score(loss.link.inverse, exp_error(dtype))


def exp_error(dtype: Any) -> float:
    """A bound on the relative error of numpy's exponential functions. In float32 they err by up to three epsilons."""
    return max(EXP_ERROR, 8 * float(np.finfo(dtype).eps))


def _huber_probability(scores: Array) -> Array:
    return (np.clip(scores, -1, 1) + 1) / 2


@register_model("sklearn.SVC", "sklearn.NuSVC")
def read_support_vectors(model: Any) -> ModelSpec:
    name, classes = type(model).__name__, len(model.classes_)
    if model.kernel != "linear":
        raise Unsupported(f"{name} with kernel={model.kernel!r} is not supported; use kernel='linear'")
    if classes > MOST_VOTING_CLASSES:
        raise Unsupported(f"{name} is supported up to {MOST_VOTING_CLASSES} classes, not {classes}; use LinearSVC")
    if classes > 2 and model.break_ties:
        raise Unsupported(f"{name} with break_ties=True is not supported; turn it off, or use LinearSVC")
    # The score of each pair of classes comes after one that is always zero.
    matrix, start = np.pad(_dense(model.coef_), ((1, 0), (0, 0))), np.append(0.0, model.intercept_)
    require_sound(np.isfinite(matrix).all() and np.isfinite(start).all(), "a weight is not a finite number")
    # It predicts from the support vectors, not from `coef_`.
    sizes = _dense(abs(_dense(model.dual_coef_)).max(axis=0) @ abs(model.support_vectors_))
    return ModelSpec(
        Weights(matrix, sizes, 2 * model.support_vectors_.shape[0]),
        start,
        FirstMaximum(2) if classes == 2 else PairwiseVotes(classes),
        model.classes_,
        responses={"decision_function": decision()},
    )

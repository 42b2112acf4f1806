"""scikit-learn's linear classifiers: `X @ coef_.T + intercept_`, then its sign or its first maximum."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from xlogic.arrays import Array
from xlogic.errors import ModelError
from xlogic.importers.nodes import require_sound
from xlogic.importers.reading import Reading, Weights, decision, probability, several_targets
from xlogic.model.decision import FirstMaximum, PairwiseVotes

MOST_VOTING_CLASSES = 5  # The outcomes of the votes double with each pair of classes.


def _dense(matrix: Any) -> Array:
    return np.atleast_2d(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _terms(model: Any, after_zero: bool = False) -> tuple[Array, Array]:
    """The weights and constants. A single score, or each pair's, comes after one that is always zero."""
    matrix = _dense(model.coef_)
    start = np.broadcast_to(model.intercept_, len(matrix)).astype(np.float64)
    require_sound(np.isfinite(matrix).all() and np.isfinite(start).all(), "a weight is not a finite number")
    if after_zero or len(matrix) == 1:
        return np.vstack([np.zeros_like(matrix[:1]), matrix]), np.append(0.0, start)
    return matrix, start


def read_linear(model: Any) -> Reading:
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise several_targets(model)
    matrix, start = _terms(model)
    responses = {"decision_function": decision()}
    if getattr(model, "loss", None) == "modified_huber":
        responses["predict_proba"] = probability(lambda scores: (np.clip(scores, -1, 1) + 1) / 2)
    elif hasattr(model, "predict_proba") and getattr(model, "multi_class", None) != "multinomial":
        responses["predict_proba"] = probability(expit)
    return Reading(Weights(matrix), start, FirstMaximum(len(matrix)), model.classes_, responses=responses)


def read_support_vectors(model: Any) -> Reading:
    name, classes = type(model).__name__, len(model.classes_)
    if model.kernel != "linear":
        raise ModelError(f"{name} with kernel={model.kernel!r} is not supported; use kernel='linear'")
    if classes > MOST_VOTING_CLASSES:
        raise ModelError(f"{name} is supported up to {MOST_VOTING_CLASSES} classes, not {classes}; use LinearSVC")
    if classes > 2 and model.break_ties:
        raise ModelError(f"{name} with break_ties=True is not supported; turn it off, or use LinearSVC")
    matrix, start = _terms(model, after_zero=True)
    # It predicts from the support vectors, not from `coef_`.
    sizes = _dense(abs(_dense(model.dual_coef_)).max(axis=0) @ abs(model.support_vectors_))
    return Reading(
        Weights(matrix, sizes, 2 * model.support_vectors_.shape[0]),
        start,
        FirstMaximum(2) if classes == 2 else PairwiseVotes(classes),
        model.classes_,
        responses={"decision_function": decision()},
    )


LINEAR = (
    "LogisticRegression",
    "LogisticRegressionCV",
    "LinearSVC",
    "SGDClassifier",
    "Perceptron",
    "PassiveAggressiveClassifier",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "LinearDiscriminantAnalysis",
)
READERS = {**dict.fromkeys(LINEAR, read_linear), **dict.fromkeys(("SVC", "NuSVC"), read_support_vectors)}

"""scikit-learn's linear classifiers: `X @ coef_.T + intercept_`, positive for class 1 or else the first maximum."""

from typing import Any

import numpy as np
from scipy import sparse

from xlogic.errors import ModelError
from xlogic.importers.reading import Reading, Weights
from xlogic.model.decision import FirstMaximum


def read_linear(model: Any) -> Reading:
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise ModelError(f"this {type(model).__name__} predicts several targets; fit one model for each")
    matrix = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    start = np.broadcast_to(model.intercept_, len(matrix)).astype(np.float64)
    if len(matrix) == 1:
        matrix, start = np.vstack([np.zeros_like(matrix), matrix]), np.append(0.0, start)
    return Reading(Weights(matrix), start, FirstMaximum(len(matrix)), model.classes_)


READERS = dict.fromkeys(
    (
        "LogisticRegression",
        "LogisticRegressionCV",
        "LinearSVC",
        "SGDClassifier",
        "Perceptron",
        "PassiveAggressiveClassifier",
        "RidgeClassifier",
        "RidgeClassifierCV",
        "LinearDiscriminantAnalysis",
    ),
    read_linear,
)

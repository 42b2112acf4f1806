"""scikit-learn's multi-layer perceptrons, with ReLU or no activation."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from xlogic.errors import Unsupported
from xlogic.importers.constructors import linear
from xlogic.importers.layers import Layers, Stage
from xlogic.importers.registry import register_model
from xlogic.importers.sklearn_linear import exp_error
from xlogic.importers.spec import ModelSpec, Score, Weights, several_targets

EPSILONS = 16  # `predict` compares probabilities. A lead of so many epsilons survives a logistic function or a softmax.


@register_model("sklearn.MLPClassifier")
def read_classifier(model: Any) -> ModelSpec:
    if model._label_binarizer.y_type_.startswith("multilabel"):
        raise several_targets(model)
    spec = _network(model, model.classes_, proba=expit)
    responses = {name: one for name, one in spec.responses.items() if name == "predict_proba"}
    margin = EPSILONS * float(np.finfo(model.coefs_[-1].dtype).eps)
    return replace(spec, responses=responses, rule=replace(spec.rule, margin=margin))


@register_model("sklearn.MLPRegressor")
def read_regressor(model: Any) -> ModelSpec:
    if model.n_outputs_ > 1:
        raise several_targets(model)
    links = {"identity": Score(), "exp": Score(np.exp, exp_error(model.coefs_[-1].dtype))}
    return _network(model, None, score=links[model.out_activation_])


def _network(model: Any, classes: Any, **options: Any) -> ModelSpec:
    """The last layer is read as a linear model, and the others are put before it."""
    *hidden, (weights, biases) = zip(model.coefs_, model.intercepts_, strict=True)
    if hidden and model.activation not in ("relu", "identity"):
        raise Unsupported(
            f"{type(model).__name__} with activation={model.activation!r} is not supported; use activation='relu'"
        )
    spec = linear(weights.T, biases, classes, **options)
    assert isinstance(spec.body, Weights)
    stages = [Stage(matrix.T, added, model.activation == "relu") for matrix, added in hidden]
    return replace(spec, body=Layers.of(stages, spec.body.matrix)) if stages else spec

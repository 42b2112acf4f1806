"""Binary decisions as one cut on one score: score 0 is the last value of score 1 that still gives class 0."""

from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.floats import Function, last_where
from xlogic.importers.nodes import Nodes
from xlogic.importers.spec import Members, ModelSpec, Response, Weights
from xlogic.model.decision import FirstMaximum

FAR = 1e30  # No score is this large.


class Threshold(NamedTuple):
    """The `positive` class is given where the response of `method` is at least `value`, as scikit-learn has it."""

    value: Any  # Its own type matters: numpy compares float32 scores with a Python float in float32.
    positive: Any = None
    method: str = "auto"

    def method_of(self, model: Any) -> str:
        automatic = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
        return automatic if self.method == "auto" else self.method


def deciding_by(spec: ModelSpec, says_one: Function) -> ModelSpec:
    """For a binary model whose terms all feed score 1."""
    return deciding_at(spec, last_zero(says_one, spec.start.dtype))


def deciding_at(spec: ModelSpec, cut: float, doubt: float = 0.0) -> ModelSpec:
    """The same, given the cut, and how far from it the library's own may lie."""
    rule = FirstMaximum(2, margin=spec.rule.margin + doubt)
    start, body = np.array([cut, spec.start[1]], spec.start.dtype), spec.body
    if np.isinf(cut):
        start = np.array([np.sign(cut), 0], start.dtype)
        if isinstance(body, Members):
            body = Members(body.specs)
        else:
            body = body.silenced() if isinstance(body, Weights) else replace(body, values=0 * body.values)
    return replace(spec, body=body, start=start, rule=rule, repeatable=spec.repeatable and not doubt)


def last_zero(says_one: Function, dtype: Any) -> float:
    """The last score that gives class 0. It is infinite if all scores give the same class."""

    def says_zero(scores: Floats) -> Array:
        with np.errstate(all="ignore"):
            return ~says_one(scores.ravel().astype(dtype)).reshape(scores.shape)

    ends = np.array([-FAR, FAR])
    at_low, at_high = says_zero(ends)
    if at_low == at_high:
        return np.inf if at_low else -np.inf
    return float(last_where(says_zero, ends[:1], ends[1:]).astype(dtype)[0])


def thresholded(spec: ModelSpec, threshold: Threshold, method: str, name: str) -> ModelSpec:
    """The model that gives the positive class where its response is at least the threshold."""
    labels = spec.labels.tolist()
    if len(labels) != 2:
        raise ModelError(f"a threshold needs two classes, but this {name} has {len(labels)}; leave it out")
    if method not in spec.responses:
        remedy = f"put it on {' or '.join(spec.responses)}" if spec.responses else "leave it out"
        raise Unsupported(f"a threshold on the {method} of this {name} is not supported; {remedy}")
    if threshold.positive is not None and threshold.positive not in labels:
        raise ModelError(f"pos_label {threshold.positive!r} is no class of this {name}; choose from {labels}")
    positive = 1 if threshold.positive is None else labels.index(threshold.positive)
    value = threshold.value if threshold.value != "auto" else 0.5 if method == "predict_proba" else 0.0
    response, spec = spec.responses[method], spec.on_one_score(spec, positive) if spec.on_one_score else spec
    cut, doubt, body = cut_of(spec, response, value, positive, method, name)
    return deciding_at(replace(spec, body=body), cut, doubt)


def cut_of(
    spec: ModelSpec, response: Response, value: Any, positive: int, method: str, name: str
) -> tuple[float, float, Nodes | Weights | Members]:
    """The cut on score 1 at which a response reaches a value, and how far from it the library's own may lie.

    The third result is the spec's body, with any more rounding that the response brings there.
    """
    (respond, error, absolute), body, is_probability = response, spec.body, method == "predict_proba"

    def cut_at(level: Any, dtype: Any = spec.start.dtype) -> float:
        return last_zero(lambda scores: (respond(scores, positive) >= level) == positive, dtype)

    cut, slack = cut_at(value), abs(value) * error + absolute + 4e-16 * is_probability
    others = [cut_at(value + sign * slack) for sign in (-1, 1)] if error or absolute else []
    if isinstance(body, Weights) and body.matrix.dtype == np.float32:
        others.append(cut_at(value, np.float32))
    doubt = max((abs(other - cut) for other in others if other != cut), default=0.0)
    if np.isinf(doubt) or (error and is_probability and not 0 < value < 1):
        ends = "0 and 1" if is_probability else "the ends of its range"
        raise ModelError(f"at the threshold {value}, rounding alone decides for this {name}; keep further from {ends}")
    if error and is_probability and isinstance(body, Weights):
        # A probability near 1 magnifies the rounding of the large log-likelihoods that it comes from.
        body = replace(body, extra_terms=body.extra_terms + ceil(8 / (1 - value)))
    return cut, doubt, body

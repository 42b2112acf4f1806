"""scikit-learn's estimators that hand their rows on to another."""

from dataclasses import replace
from typing import Any

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.estimators import read
from xlogic.importers.floats import Function
from xlogic.importers.registry import register_model, register_wrapper
from xlogic.importers.sklearn_linear import exp_error
from xlogic.importers.spec import ModelSpec, Score, Weights, library_name, require_fitted
from xlogic.importers.thresholds import Threshold
from xlogic.importers.wrappers import Wrapped, unwrapped

# The transforms of a target that are known to be monotone.
RISING = (np.exp, np.expm1, np.exp2, np.sinh)
SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


@register_wrapper("sklearn.Pipeline")
def read_pipeline(model: Any) -> Wrapped:
    *earlier, last = (step for _, step in model.steps)
    return Wrapped(last, earlier)


@register_wrapper("sklearn.FrozenEstimator")
def _frozen(model: Any) -> Wrapped:
    return Wrapped(model.estimator)


@register_wrapper("sklearn.RFE", "sklearn.RFECV")
def _elimination(model: Any) -> Wrapped:
    require_fitted(model)
    return Wrapped(model.estimator_, [model])


@register_wrapper("sklearn.FixedThresholdClassifier")
def _fixed_threshold(model: Any) -> Wrapped:
    threshold = Threshold(model.threshold, model.pos_label, model.response_method)
    return Wrapped(getattr(model, "estimator_", model.estimator), threshold=threshold)


@register_wrapper("sklearn.TunedThresholdClassifierCV")
def _tuned_threshold(model: Any) -> Wrapped:
    require_fitted(model)
    threshold = Threshold(model.best_threshold_, model._curve_scorer._get_pos_label(), model.response_method)
    return Wrapped(model.estimator_, threshold=threshold)


@register_wrapper(*(f"sklearn.{kind}SearchCV" for kind in ("Grid", "Randomized", "HalvingGrid", "HalvingRandom")))
def _search(model: Any) -> Wrapped:
    require_fitted(model)
    if not hasattr(model, "best_estimator_"):
        raise ModelError(f"this {type(model).__name__} kept no model; fit it with refit=True")
    return Wrapped(model.best_estimator_)


@register_model("sklearn.TransformedTargetRegressor")
def read_transformed_target(model: Any) -> ModelSpec:
    """The regressor inside it, with one more link."""
    steps, estimator, _ = unwrapped(model.regressor_)
    spec = read(estimator)
    if spec.score is None or spec.score.error or spec.score.absolute or spec.native:
        raise Unsupported(
            f"TransformedTargetRegressor of this {type(estimator).__name__} is not supported; "
            "use a regressor that has no link function of its own, such as one with squared error"
        )
    dtype = spec.body.matrix.dtype if isinstance(spec.body, Weights) else spec.start.dtype
    inner, (outer, error) = spec.score.link, _inverse(model.transformer_, dtype)
    return replace(spec, steps=(*steps, *spec.steps), score=Score(lambda sums: outer(inner(sums)), error))


def _inverse(transformer: Any, dtype: np.dtype) -> tuple[Function, float]:
    """The function from the regressor's prediction to the target's own scale, and its relative error."""
    name = library_name(transformer, "sklearn")
    if name in SCALERS:

        def unscaled(predictions: Array) -> Array:
            return np.asarray(transformer.inverse_transform(predictions.reshape(-1, 1))).ravel()

        return unscaled, 0.0
    if name == "FunctionTransformer" and not transformer.inv_kw_args:
        if transformer.inverse_func is None:
            return np.asarray, 0.0
        if transformer.inverse_func in RISING:
            return transformer.inverse_func, exp_error(dtype)
    raise Unsupported(
        f"TransformedTargetRegressor with this {type(transformer).__name__} is not supported; "
        "pass its regressor_, with cut-offs that you have put through its transformer_"
    )

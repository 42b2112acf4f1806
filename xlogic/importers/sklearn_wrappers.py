"""scikit-learn's estimators that hand their rows on to another."""

from typing import Any

from xlogic.errors import ModelError
from xlogic.importers.registry import register_wrapper
from xlogic.importers.spec import require_fitted
from xlogic.importers.thresholds import Threshold
from xlogic.importers.wrappers import Wrapped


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

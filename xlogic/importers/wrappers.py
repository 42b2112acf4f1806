"""A user's model, taken apart into preprocessing steps, a final estimator and perhaps a threshold."""

from typing import Any

from xlogic.errors import ModelError
from xlogic.importers.reading import library_name, require_fitted
from xlogic.importers.thresholds import Threshold

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def unwrapped(model: Any) -> tuple[list[Any], Any, Threshold | None]:
    """Of several thresholds the outermost decides, since each hands on the responses from within."""
    steps, thresholds = [], []
    while True:
        match library_name(model, "sklearn"):
            case "Pipeline":
                *earlier, model = (step for _, step in model.steps)
                steps += _flattened(earlier)
            case "FrozenEstimator":
                model = model.estimator
            case "RFE" | "RFECV":
                require_fitted(model)
                steps.append(model)
                model = model.estimator_
            case "FixedThresholdClassifier":
                thresholds.append(Threshold(model.threshold, model.pos_label, model.response_method))
                model = getattr(model, "estimator_", model.estimator)
            case "TunedThresholdClassifierCV":
                require_fitted(model)
                positive = model._curve_scorer._get_pos_label()
                thresholds.append(Threshold(model.best_threshold_, positive, model.response_method))
                model = model.estimator_
            case name if name in SEARCHES:
                require_fitted(model)
                if not hasattr(model, "best_estimator_"):
                    raise ModelError(f"this {name} kept no model; fit it with refit=True")
                model = model.best_estimator_
            case _:
                return steps, model, next(iter(thresholds), None)


def _flattened(steps: list[Any]) -> list[Any]:
    flat = []
    for step in steps:
        match library_name(step, "sklearn"):
            case "Pipeline":
                flat += _flattened([inner for _, inner in step.steps])
            case "FrozenEstimator":
                flat += _flattened([step.estimator])
            case _ if step is not None and not isinstance(step, str):
                flat.append(step)
    return flat

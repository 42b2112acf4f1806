"""Which reader reads an estimator. A library's readers load only when it is met."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from typing import Any

from xlogic.errors import ModelError
from xlogic.importers.nodes import Nodes
from xlogic.importers.reading import Reading, no_classifier, require_fitted

MODULES = {
    "sklearn": ("sklearn_trees", "sklearn_linear", "sklearn_boosting", "sklearn_bayes"),
    "xgboost": ("xgboost",),
    "lightgbm": ("lightgbm",),
    "catboost": ("catboost",),
    "xlogic": ("dmn",),
}
INSTEAD = {
    "CalibratedClassifierCV": "pass the classifier inside it, with threshold= where it should cut",
    "GaussianNB": "its scores are quadratic, so use LinearDiscriminantAnalysis, or bins and CategoricalNB",
    "OneVsRestClassifier": "fit the classifier inside it on all the classes",
    "OneVsOneClassifier": "fit the classifier inside it on all the classes",
}
ANY_SUPPORTED = (
    "pass a fitted tree, forest, booster, linear or naive Bayes classifier of scikit-learn, XGBoost, "
    "LightGBM or CatBoost (not a subclass), bare or at the end of a scikit-learn Pipeline"
)


def read(estimator: Any) -> Reading:
    name, library = type(estimator).__name__, type(estimator).__module__.partition(".")[0]
    readers = (import_module(f"xlogic.importers.{module}").READERS for module in MODULES.get(library, ()))
    if (reader := next((some[name] for some in readers if name in some), None)) is None:
        raise _refusal(estimator)
    if library == "sklearn" or hasattr(estimator, "__sklearn_is_fitted__"):
        require_fitted(estimator)
    try:
        reading = reader(estimator)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(
            f"this {name} is damaged, or from a version of {library} that xlogic does not know "
            f"({type(error).__name__}: {str(error).partition(chr(10))[0]}); fit or export it again"
        ) from error
    if library == "sklearn":
        reading = replace(reading, width=estimator.n_features_in_, names=names_of(estimator))
    if isinstance(reading.body, Nodes):
        reading.body.require_within(reading.prepared_width or reading.width, len(reading.start))
    return reading


def names_of(estimator: Any) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def _refusal(estimator: Any) -> ModelError:
    if isinstance(estimator, str | PathLike):
        return ModelError(f"the model is the path {str(estimator)!r}; read that file with xlogic.load_model")
    name = type(estimator).__name__
    kinds = {base.__name__ for base in type(estimator).__mro__}
    if "RegressorMixin" in kinds or name.endswith(("Regressor", "Ranker")):
        return no_classifier(name)
    return ModelError(f"{name} is not a supported model; {INSTEAD.get(name, ANY_SUPPORTED)}")

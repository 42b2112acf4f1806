"""Reading a final estimator with its registered importer, or saying why there is none."""

from dataclasses import replace
from os import PathLike
from typing import Any

from xlogic.errors import ModelError, Unsupported
from xlogic.importers.nodes import Nodes
from xlogic.importers.registry import importer_of, library_of, name_of
from xlogic.importers.spec import ModelSpec, ranker, reading, require_fitted

INSTEAD = {
    "AdaBoostRegressor": "its prediction is a median and not a sum, so use GradientBoostingRegressor",
    "OneVsRestClassifier": "fit the classifier inside it on all the classes",
    "OneVsOneClassifier": "fit the classifier inside it on all the classes",
}


def read(estimator: Any) -> ModelSpec:
    if (importer := importer_of("model", estimator)) is None:
        raise _refusal(estimator)
    if library_of(estimator) == "sklearn" or hasattr(estimator, "__sklearn_is_fitted__"):
        require_fitted(estimator)
    with reading(estimator):
        return _completed(importer.read(estimator), estimator)


def _completed(spec: ModelSpec, estimator: Any) -> ModelSpec:
    """The spec with its columns named, and checked."""
    if not spec.width:
        names = names_of(estimator)
        spec = replace(spec, width=len(names) if names else estimator.n_features_in_, names=names)
    if isinstance(spec.body, Nodes):
        spec.body.require_within(spec.prepared_width or spec.width, len(spec.start))
    return replace(spec, points=_completed(spec.points, estimator)) if spec.points else spec


def names_of(estimator: Any) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def _refusal(estimator: Any) -> ModelError:
    if isinstance(estimator, str | PathLike):
        return ModelError(f"the model is the path {str(estimator)!r}; read that file with xlogic.load_model")
    name = type(estimator).__name__
    if name.endswith("Ranker"):
        return ranker(name)
    plugin = (
        "if its scores are sums of trees or of terms in single columns, describe it with "
        f"xlogic.plugins.register_model({name_of(estimator)!r})"
    )
    return Unsupported(f"{name_of(estimator)} is not a supported model; {INSTEAD.get(name, plugin)}")

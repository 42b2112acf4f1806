"""A user's fitted model, taken apart into preprocessing steps and a final estimator."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from xlogic.arrays import Array
from xlogic.errors import DataError, ModelError
from xlogic.importers.columns import Column
from xlogic.importers.pullback import pull_back
from xlogic.importers.reading import Reading, library_name
from xlogic.importers.steps import through, unblended
from xlogic.model.classifier import Classifier
from xlogic.model.features import Layout

# For each library, the modules whose READERS cover its estimators. They load only when it is met.
IMPORTERS = {"sklearn": ("sklearn_trees", "sklearn_linear"), "xgboost": ("xgboost",)}


class Source:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.steps: list[Any] = []
        estimator = model
        while library_name(estimator, "sklearn") == "Pipeline":
            *steps, estimator = (step for _, step in estimator.steps)
            self.steps += steps
        self.reading = _read(estimator)
        first = next((step for step in self.steps if hasattr(step, "n_features_in_")), estimator)
        names = getattr(first, "feature_names_in_", None)
        self.names: tuple[str, ...] | None = None if names is None else tuple(map(str, names))
        self.width: int = first.n_features_in_
        self.dropped: set[int] = set()  # The columns that the model does not even ask for.
        if library_name(first, "sklearn") == "ColumnTransformer" and self.names:
            kept = (
                name
                for name, inner, _ in first.transformers_
                if not (isinstance(inner, str) and inner == "drop")
            )
            self.dropped = set(range(self.width)).difference(
                *(first._transformer_to_input_indices[name] for name in kept)
            )

    def known_levels(self) -> dict[int, tuple[Any, ...] | None]:
        """For each input column that the model reads: the levels that it knows, or None for a number."""
        levels: dict[int, tuple[Any, ...] | None] = {}
        for column in unblended(self._columns([Column(j, np.dtype(float)) for j in range(self.width)]))[0]:
            if levels.setdefault(column.source, column.levels) is None or column.levels:
                merged = (*(levels[column.source] or ()), *(column.levels or ()))
                levels[column.source] = None if column.levels is None else tuple(dict.fromkeys(merged))
        return levels

    def classifier(self, layout: Layout, inputs: Sequence[Hashable]) -> Classifier:
        """The model over the layout's features. `inputs` names all its columns, those that it drops too."""
        roots = {}
        for place, feature in enumerate(layout.features):
            dtype = getattr(feature.dtype, "numpy_dtype", feature.dtype)
            root = Column(
                place, dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(object)
            )
            root = root if feature.levels is None else replace(root, levels=())
            roots[feature.name] = root
            for level, name in zip(feature.levels or (), feature.dummies or (), strict=False):
                roots[str(name)] = root.looked_up((), lambda values, on=level: values == on, dtype)  # type: ignore[misc]
        columns = self._columns([roots.get(str(name)) for name in inputs])
        return pull_back(self.reading, columns, layout.features)

    def _columns(self, columns: list[Any]) -> list[Any]:
        for step in self.steps:
            try:
                columns = through(step, columns)
            except AttributeError:
                _require_fitted(step)
                raise
        return self.reading.prepare(columns)

    def densified(self, matrix: Any) -> Array:
        """A sparse matrix as the model reads it."""
        entries = matrix.tocoo()
        dense = np.full(matrix.shape, self.reading.absent, np.result_type(matrix.dtype, self.reading.absent))
        dense[entries.row, entries.col] = entries.data
        return dense

    def predict(self, table: pd.DataFrame) -> Array:
        """The truth: the model's own answer."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return np.asarray(self.model.predict(table)).ravel()
        except Exception as error:  # Each library has its own error types.
            reason = str(error).strip().partition("\n")[0]
            raise DataError(f"the model rejects this input: {reason}") from error


def _read(estimator: Any) -> Reading:
    name, library = type(estimator).__name__, type(estimator).__module__.partition(".")[0]
    for module in IMPORTERS.get(library, ()):
        if reader := import_module(f"xlogic.importers.{module}").READERS.get(name):
            _require_fitted(estimator)
            return reader(estimator)
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type) and is_regressor(estimator):
        raise ModelError(
            f"{name} is a regressor; xlogic explains classifiers, so fit one on the classes you need"
        )
    raise ModelError(
        f"{name} is not a supported model; pass a fitted tree, forest, booster or linear classifier, "
        "bare or at the end of a scikit-learn Pipeline"
    )


def _require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise ModelError(f"this {type(estimator).__name__} is not fitted; call fit first") from None

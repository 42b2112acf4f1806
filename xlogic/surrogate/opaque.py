"""A model of which only `predict` is known."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from xlogic.arrays import Array
from xlogic.errors import DataError, ModelError
from xlogic.importers.estimators import names_of
from xlogic.importers.source import Need, Source
from xlogic.importers.spec import unfitted, unnamed
from xlogic.importers.unread import unread_columns
from xlogic.importers.wrappers import runnable, unwrapped
from xlogic.model.bands import Bands, bands_for
from xlogic.model.features import require_columns
from xlogic.model.frames import by_name


class Opaque:
    """It tells of its columns as a Source does, as far as its preprocessing can be read."""

    def __init__(self, model: Any, threshold: float | None = None, bands: Mapping[Any, Any] | None = None) -> None:
        steps, estimator, _ = unwrapped(model := runnable(model))
        self.model, self.threshold, self.name = model, threshold, type(estimator).__name__
        if not callable(getattr(model, "predict", None)):
            raise ModelError(f"this {self.name} has no predict method; wrap it in an object that has one")
        gives_numbers = threshold is not None and not (hasattr(model, "predict_proba") or hasattr(model, "classes_"))
        with suppress(AttributeError):  # It has no tags of scikit-learn's.
            gives_numbers = gives_numbers or is_regressor(estimator)
        self.bands = bands_for(threshold, bands, self.name if gives_numbers else None)
        if threshold is not None and not self.bands:
            self._require_cut()
        self.names, self.width = names_of(model), getattr(model, "n_features_in_", 0)
        self.takes_arrays = bool(self.width) and self.names is None
        self._nullable: dict[Hashable, Any] = {}
        self.dropped: set[int] = set()
        self.unread, self._has_steps = unread_columns(steps, self.width), bool(steps)
        self._needs: dict[int, Need] = {}
        self._floated: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame
        if steps and (width := getattr(estimator, "n_features_in_", 0)):
            with suppress(ModelError):  # Any estimator that xlogic reads will do to trace the steps.
                source = Source(make_pipeline(*steps, RidgeClassifier().fit(np.eye(2, width), [0, 1])))
                self.dropped, self._needs, self._floated = source.dropped, source.known_needs(), source.floated

    def _require_cut(self) -> None:
        if not hasattr(self.model, "predict_proba") or len(getattr(self.model, "classes_", ())) != 2:
            raise ModelError(f"a threshold needs predict_proba and two classes_, which this {self.name} lacks")
        if not (isinstance(self.threshold, Real) and 0 <= float(self.threshold) <= 1):
            raise ModelError(f"the threshold {self.threshold!r} is not a probability; give a number from 0 to 1")

    def known_needs(self) -> dict[int, Need]:
        return self._needs

    def table_of(self, data: Any) -> pd.DataFrame:
        """The model's columns of some reference data. Later tables go to it in the form that this had."""
        table = self._columns_of(by_name(data, self._has_steps))
        # Encoders cannot read pandas' NA among levels.
        dtypes = ((label, dtype) for label, dtype in table.dtypes.items() if dtype.kind not in "iuf")
        self._nullable = {label: dtype for label, dtype in dtypes if getattr(dtype, "na_value", None) is pd.NA}
        return table.astype(dict.fromkeys(self._nullable, object)).fillna(dict.fromkeys(self._nullable, np.nan))

    def _columns_of(self, data: Any) -> pd.DataFrame:
        if not isinstance(data, pd.DataFrame):
            array = data.toarray() if sparse.issparse(data) else data
            array = array if isinstance(array, np.ndarray) else np.asarray(array, object)
            if array.ndim != 2 or self.width not in (0, array.shape[1]):
                raise DataError(
                    f"expected a DataFrame, or an array of the model's columns, but got shape {array.shape}"
                )
            self.takes_arrays = self.names is None
            return pd.DataFrame(array, columns=self.names or unnamed(array.shape[1])).infer_objects()
        if self.names:
            require_columns([name for j, name in enumerate(self.names) if j not in self.dropped], list(data))
            return data[[name for name in self.names if name in data]]
        return data[unnamed(self.width)] if self.width and set(unnamed(self.width)) <= set(data) else data

    def place_of(self, label: Hashable, table: pd.DataFrame) -> int:
        """A column's position among those that the model was fitted on."""
        return list(self.names or table.columns).index(label)

    def predict(self, table: pd.DataFrame) -> Array:
        try:
            rows = self._floated(table.astype(self._nullable))
            rows = rows.to_numpy() if self.takes_arrays else rows
            with warnings.catch_warnings(action="ignore"):
                if self.bands:
                    answer = self._band_of(rows.copy(), self.bands)
                elif self.threshold is None:
                    answer = np.asarray(self.model.predict(rows.copy()))  # It may write in what it is given.
                else:
                    is_second = self.model.predict_proba(rows.copy())[:, 1] >= self.threshold
                    answer = np.asarray(self.model.classes_)[is_second.astype(int)]
        except NotFittedError:
            raise unfitted(self.model) from None
        except Exception as error:  # Each library has its own error types.
            raise DataError(f"the {self.name} rejects this input: {' '.join(str(error).split())[:300]}") from error
        if answer.shape not in {(len(table),), (len(table), 1)} or _are_scores(answer):
            raise ModelError(
                f"the predict of this {self.name} must give one class for each row, not scores or several targets; "
                "cut a score with a threshold, or wrap it in an object whose predict does"
            )
        return answer.ravel()

    def _band_of(self, rows: Any, bands: Bands) -> Array:
        """Bands cut the second class's probability if there is one, and else the prediction."""
        has_classes = hasattr(self.model, "predict_proba")
        if hasattr(self.model, "classes_") and not has_classes:
            raise ValueError("bands need predict_proba, which it lacks")
        scores = np.asarray(self.model.predict_proba(rows) if has_classes else self.model.predict(rows))
        if scores.size != len(rows) * (1 + has_classes) or scores.dtype.kind not in "iuf":
            raise ValueError("a cut-off needs a predict that gives one number, or a predict_proba of two classes")
        if pd.isna(scores).any():
            raise ValueError("its prediction is not a number")
        return bands.classify(scores.reshape(len(rows), -1)[:, -1])


def _are_scores(answer: Array) -> bool:
    return bool(pd.isna(answer).any() or (answer.dtype.kind == "f" and (answer % 1 != 0).any()))

"""A PMML file as a model that predicts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Floats
from xlogic.errors import DataError, ModelError
from xlogic.model.features import require_columns
from xlogic.model.frames import by_name
from xlogic.pmml.evaluation import Evaluation
from xlogic.pmml.expressions import Expression
from xlogic.pmml.reading import read_document

ROWS_AT_ONCE = 10_000  # Every expression's values are kept for these rows: 100 MB for a thousand trees.


class PmmlModel:
    """What `load_model` returns for PMML. A row that the document gives no prediction has None, or NaN for a score."""

    def __init__(self, content: bytes, name: str | None = None) -> None:
        self.content, self.name, self.document = content, name, read_document(content, name)
        self.feature_names_in_ = np.array([column.name for column in self.document.inputs], object)
        self.n_features_in_ = len(self.feature_names_in_)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.content, self.name)  # The graph of expressions is too deep for pickle.

    @property
    def classes_(self) -> Array:
        outcome = self.document.outcome
        if not outcome.classes:
            raise AttributeError("this PMML model gives a score, and has no classes")
        kind = {"string": object, "boolean": bool, "integer": np.int64}.get(outcome.value.type, float)
        return np.array(outcome.classes, kind)

    def predict(self, rows: Any) -> Array:
        """Each row's class or, for a regression or a scorecard, its score."""
        outcome = self.document.outcome
        found = self._evaluated(rows, [outcome.value])[:, 0]
        if not outcome.classes:
            return found.astype(float)
        places = pd.Index(outcome.classes, object).get_indexer(pd.Index(found, object))
        return (
            self.classes_[places] if (places >= 0).all() else np.array([*self.classes_.tolist(), None], object)[places]
        )

    @property
    def predict_proba(self) -> Any:
        """Each row's probability of each class. As in scikit-learn, a model without them lacks the method."""
        if not self.document.outcome.probabilities:
            raise AttributeError("this PMML model has no probabilities")
        return self._probabilities

    def _probabilities(self, rows: Any) -> Floats:
        value, classes, probabilities = self.document.outcome
        found = self._evaluated(rows, [value, *(probabilities[label] for label in classes)])
        return np.where(pd.isna(found[:, :1]), np.nan, found[:, 1:].astype(float))

    def _evaluated(self, rows: Any, expressions: Sequence[Expression]) -> Array:
        table = self._table(rows)
        found = np.empty((len(table), len(expressions)), object)
        for first in range(0, len(table), ROWS_AT_ONCE):
            part = table.iloc[first : first + ROWS_AT_ONCE]
            values = Evaluation({name: part[name] for name in self.feature_names_in_}, len(part))
            try:
                invalid = np.any([values[treated].invalid for treated in self.document.inputs.values()], axis=0)
                for place, expression in enumerate(expressions):
                    found[first : first + len(part), place] = values[expression].data
                found[first + np.flatnonzero(invalid)] = None
            except RecursionError:
                raise ModelError("this PMML model's fields are nested too deeply; export a simpler model") from None
        return found

    def _table(self, rows: Any) -> pd.DataFrame:
        rows = by_name(rows)
        if isinstance(rows, dict | pd.Series) and not any(map(np.ndim, dict(rows).values())):
            rows = [dict(rows)]
        try:
            table = pd.DataFrame(rows).rename(columns=str)
        except (TypeError, ValueError) as error:
            raise DataError(f"expected a table of rows, but cannot read this {type(rows).__name__}: {error}") from None
        if isinstance(rows, np.ndarray) and table.shape[1] == self.n_features_in_:
            table.columns = self.feature_names_in_
        require_columns(list(self.feature_names_in_), table.columns.tolist())
        return table

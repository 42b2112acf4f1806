"""FLAML's AutoML: its own preparation of the columns, and then the best estimator that it found."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xlogic.errors import Unsupported
from xlogic.importers.columns import Column, Columns
from xlogic.importers.constructors import lookup
from xlogic.importers.estimators import read
from xlogic.importers.registry import register_model
from xlogic.importers.spec import ModelSpec, library_name, unfitted
from xlogic.importers.steps.trace import in_frame, through
from xlogic.importers.storage import as_array

OTHER = "__NAN__"  # FLAML's level for both a missing value and an unseen one.
# The learners that hand their estimator pandas categories, and those that hand it the categories' codes.
BY_LEVEL = ("CatBoostEstimator", "LGBMEstimator")
BY_CODE = (
    *("ElasticNetEstimator", "ExtraTreesEstimator", "LassoLarsEstimator", "LRL1Classifier", "LRL2Classifier"),
    *("RandomForestEstimator", "SVCEstimator", "XGBoostLimitDepthEstimator", "XGBoostSklearnEstimator"),
)


@register_model("flaml.AutoML")
def _automl(model: Any) -> ModelSpec:
    if model.model is None:
        raise unfitted(model)
    if (learner := library_name(model.model, "flaml")) not in (*BY_LEVEL, *BY_CODE):
        raise Unsupported(f"AutoML chose {type(model.model).__name__}, which is not supported")
    spec, steps = read(model.model.estimator), model._transformer
    if model._label_transformer and not spec.score:
        spec = replace(spec, labels=model._label_transformer.inverse_transform(spec.labels.astype(int)))
    if not hasattr(steps, "_cat_columns"):  # It was fitted on an array, and takes nothing else.
        return replace(spec, names=None, adapted=np.asarray, prepare=lambda columns: spec.prepare(as_array(columns)))
    if steps._datetime_columns:
        raise Unsupported(f"AutoML splits the date {steps._datetime_columns[0]!r} into parts, which is not supported")
    names, count = tuple(map(str, steps._cat_columns + steps._num_columns)), len(steps._cat_columns)
    levels = steps._ordinal_encoder.categories_ if count else []

    def prepare(columns: Columns) -> Columns:
        made = [
            _category(column, list(some), learner in BY_CODE) for column, some in zip(columns, levels, strict=False)
        ]
        made += in_frame(through([steps.transformer], columns[count:])[0]) if steps._num_columns else []
        # FLAML makes the pandas categories itself, so the user's rows need not hold any.
        return [replace(column, categories=None) for column in spec.prepare(made)]

    return replace(spec, names=names, spelled=str, prepare=prepare, ignored=frozenset(), adapted=None)


def _category(column: Column, levels: list[Any], by_code: bool) -> Column:
    pinned = levels if OTHER in levels else [*levels, OTHER]
    outputs = {level: code if by_code else level for code, level in enumerate(pinned)}
    other = outputs.pop(OTHER)
    made = lookup(column, outputs, other, complete=True)
    return made if by_code else replace(made, dtype=pd.CategoricalDtype(pinned))

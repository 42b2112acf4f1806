"""The models of the `deployed` suite. Each is fitted on raw columns, and imports its library only when it is fitted."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.cases import preparing


class Deployed(NamedTuple):
    """How a model is made, handed to xlogic and asked for its own decisions."""

    fit: Callable[[pd.DataFrame, np.ndarray], Any]  # From the rows and their classes, 0 and 1.
    options: Mapping[str, Any] = {}  # For the Explainer, such as `threshold`.
    predict: Callable[[Any, pd.DataFrame], Any] = lambda model, rows: model.predict(rows)
    suffix: str = ""  # If given, `fit` returns the bytes of such a file, which `xlogic.load_model` then reads.


def piped(make: Callable[[], Any]) -> Deployed:
    """The estimator, after steps that scale numbers and one-hot encode text."""
    return Deployed(lambda rows, classes: make_pipeline(preparing(rows), make()).fit(rows, classes))


def _lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


def _catboost(kind: str) -> Callable[[pd.DataFrame, np.ndarray], Any]:
    def fit(rows: pd.DataFrame, classes: np.ndarray) -> Any:
        model = getattr(import_module("catboost"), kind)(verbose=0, allow_writing_files=False, thread_count=1)
        return model.fit(rows, classes, cat_features=list(rows.select_dtypes(exclude="number")))

    return fit


def _regressor(library: str, kind: str, **options: Any) -> Deployed:
    """A regressor of the classes 0 and 1, cut at a half."""
    return _cut(piped(lambda: getattr(import_module(library), kind)(**options)))


def _cut(regressor: Deployed) -> Deployed:
    return regressor._replace(options={"threshold": 0.5}, predict=lambda model, rows: model.predict(rows) >= 0.5)


MODELS: dict[str, Deployed] = {
    "LightGBM": piped(_lightgbm),
    "CatBoostClassifier": Deployed(_catboost("CatBoostClassifier")),
    "CatBoostRegressor": _cut(Deployed(_catboost("CatBoostRegressor"))),
    "XGBRegressor": _regressor("xgboost", "XGBRegressor", n_jobs=1),
    "LGBMRegressor": _regressor("lightgbm", "LGBMRegressor", n_jobs=1, verbose=-1),
    "HistGradientBoostingRegressor": _regressor("sklearn.ensemble", "HistGradientBoostingRegressor"),
    "RandomForestRegressor": _regressor("sklearn.ensemble", "RandomForestRegressor"),
    "Ridge regressor": _regressor("sklearn.linear_model", "Ridge"),
}

"""The models of the `deployed` suite. Each is fitted on raw columns, and imports its library only when it is fitted."""

from collections.abc import Callable, Mapping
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


MODELS: dict[str, Deployed] = {
    "LightGBM": piped(_lightgbm),
}

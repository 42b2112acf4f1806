"""A step's own `transform`, called on bare arrays."""

from copy import copy
from typing import Any

import numpy as np
import sklearn
from scipy import sparse

from xlogic.arrays import Array
from xlogic.importers.floats import Function


def unnamed(step: Any) -> Any:
    """A copy of a step that neither checks nor writes column names."""
    plain = copy(step)
    plain._sklearn_output_config = {"transform": "default"}
    vars(plain).pop("feature_names_in_", None)
    return plain


def alone(step: Any, place: int, dtype: np.dtype, is_sparse: bool = False) -> Function:
    """The step's own `transform`, for one of its columns."""
    single = unnamed(step)
    for name, value in vars(single).items():
        if name.endswith("_") and isinstance(value, np.ndarray) and value.ndim and name != "references_":
            setattr(single, name, value[..., place : place + 1])
    single.n_features_in_ = 1

    def transform(values: Array) -> Array:
        matrix = values.astype(dtype)[:, None]
        with sklearn.config_context(assume_finite=True):
            made = single.transform(sparse.csr_matrix(matrix) if is_sparse else matrix)
        return (made.toarray() if is_sparse else made)[:, 0]

    return transform

"""Scalers, weights and projections."""

from dataclasses import replace
from typing import Any

import numpy as np

from xlogic.arrays import Array
from xlogic.importers.columns import Column, Columns
from xlogic.importers.floats import Function
from xlogic.importers.mixes import AffineMix, projected, refuse_mixes
from xlogic.importers.registry import name_of
from xlogic.importers.steps.alone import alone
from xlogic.importers.steps.trace import sklearn_step
from xlogic.importers.storage import working_type
from xlogic.importers.symbols import Symbols

UNCLIPPED = (-np.inf, np.inf)
# A scaler casts a raw value and does two operations, for the row and for xlogic's own sample, and casts its factor.
# That makes 7. The rest is for the estimator's own cast, its product and its intercept, and for errors of errors.
SCALER_ROUNDINGS = 12


def affine(column: Any, function: Function, factor: float, dtype: np.dtype, ends: Any = UNCLIPPED) -> Any:
    """A column after `function`, which has this slope between `ends` and is flat beyond them."""
    if isinstance(column, AffineMix):
        return replace(column.scaled(factor, float(function(np.zeros(1))[0])), dtype=dtype)
    low, high = ends
    return column.then(function, dtype, lambda x: np.where((low < x) & (x <= high), factor, 0.0), ends, factor < 0)


def weighted(column: Any, weight: float) -> Any:
    dtype = np.result_type(working_type([column]), weight)
    return affine(column, lambda values: values.astype(dtype) * weight, weight, dtype)


@sklearn_step("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", mixes=True)
def scaler(step: Any, columns: Columns) -> Columns:
    dtype, is_min_max = working_type(columns), hasattr(step, "min_")
    scales = np.ones(len(columns)) if step.scale_ is None else step.scale_
    factors = scales.astype(np.float64) if is_min_max else 1 / scales.astype(np.float64)
    ends: Any = [UNCLIPPED] * len(columns)
    if getattr(step, "clip", False):
        refuse_mixes(columns, f"a clipping {type(step).__name__}")
        limits = np.array(step.feature_range if is_min_max else (-1.0, 1.0))[:, None]
        ends = ((limits - getattr(step, "min_", 0.0)) / factors).T
    made = [
        affine(column, _scaling(step, j, dtype, column), factors[j], dtype, ends[j]) for j, column in enumerate(columns)
    ]
    for j, column in enumerate(columns):
        if isinstance(column, Column) and column.raw and ends[j] is UNCLIPPED:
            made[j] = replace(made[j], rounded=SCALER_ROUNDINGS)
    return [replace(column, coarse=True) for column in made] if scales.itemsize < 8 else made


def _scaling(step: Any, place: int, dtype: np.dtype, column: Any) -> Function:
    """The step's own `transform` of one column. Symbols cannot go through that, so they go through its arithmetic."""
    transform = alone(step, place, dtype, is_sparse := bool(column.zeros))

    def arithmetic(symbols: Any) -> Any:
        for ufunc, constants in _operations(step, dtype, is_sparse):
            symbols = ufunc(symbols.astype(dtype), constants[place]).astype(dtype)
        return symbols.clip(*getattr(step, "feature_range", (-1.0, 1.0))) if getattr(step, "clip", False) else symbols

    return lambda values: arithmetic(values) if isinstance(values, Symbols) else transform(values)


def _operations(step: Any, dtype: np.dtype, is_sparse: bool) -> list[tuple[np.ufunc, Array]]:
    """What a scaler does in turn, each with a constant for every column."""
    if hasattr(step, "min_"):
        return [(np.multiply, step.scale_), (np.add, step.min_)]
    centre, scale = getattr(step, "center_", None), step.scale_
    if hasattr(step, "with_mean"):  # Only StandardScaler first rounds its constants to the type of the rows.
        centre = step.mean_.astype(dtype) if step.with_mean else None
        scale = scale if scale is None or is_sparse else scale.astype(dtype)
    if scale is None:
        return [] if centre is None else [(np.subtract, centre)]
    division = (np.multiply, 1 / scale) if is_sparse else (np.divide, scale)
    return [division] if centre is None else [(np.subtract, centre), division]


@sklearn_step("PCA", "IncrementalPCA", "TruncatedSVD", mixes=True)
def _projection(step: Any, columns: Columns) -> Columns:
    dtype = np.result_type(working_type(columns), step.components_)
    coarse = step.components_.itemsize < 8 or any(column.coarse for column in columns)
    weights = step.components_.astype(np.float64)
    if getattr(step, "whiten", False):
        spread = np.sqrt(step.explained_variance_)
        weights = weights / np.maximum(spread, np.finfo(spread.dtype).eps)[:, None]
    center = getattr(step, "mean_", np.zeros(len(columns))).astype(np.float64)
    return projected(columns, weights, center, dtype, name_of(step), coarse)

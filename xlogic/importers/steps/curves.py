"""Steps that bend a column but keep its order."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from xlogic.arrays import Array, below
from xlogic.importers.columns import Column, Columns
from xlogic.importers.floats import Function, at_most
from xlogic.importers.mixes import refuse_mixes
from xlogic.importers.registry import register_step
from xlogic.importers.spec import step_refusal
from xlogic.importers.steps.affine import scaler
from xlogic.importers.steps.alone import alone
from xlogic.importers.steps.arithmetic import own_function
from xlogic.importers.steps.trace import gives_frames, in_frame, sklearn_step
from xlogic.importers.storage import as_array, working_type
from xlogic.model.grid import LARGEST

# Rising functions, with the point at which each starts to be defined.
CURVES: dict[Any, float | None] = {
    np.log1p: -1.0, np.log: 0.0, np.log2: 0.0, np.log10: 0.0, np.sqrt: 0.0,
    np.cbrt: None, np.arcsinh: None, np.tanh: None, np.exp: None, np.expm1: None,
}  # fmt: skip


def curved(
    column: Column, curve: Function, dtype: np.dtype, name: str, edge: float | None = None, falling: bool = False
) -> Column:
    """A column after a monotone function, which is defined from `edge` on."""
    jumps = () if edge is None else at_most([below(edge), edge], dtype)
    return replace(column.then(curve, dtype, None, jumps, falling), curved_by=name)


def even_power(column: Column, power: int, centre: float = 0.0) -> Column:
    """An even power of a column's distance from `centre`. It falls until there, and then rises."""
    dtype = working_type([column])
    made = column.then(finite(lambda values: (values - centre) ** power, dtype), dtype, None, [centre])
    # A rejected value at either end must count as high, for the column to be monotone on each side.
    return replace(made, apply=lambda values: abs(made.apply(values)), curved_by="a power", has_minimum=True)


def finite(function: Function, dtype: np.dtype) -> Function:
    """The function in this type, with the largest floats for its infinities, which would mean a rejection."""
    return lambda values: np.clip(function(values.astype(dtype)).astype(np.float64), -LARGEST, LARGEST)


@sklearn_step("PowerTransformer")
def _power(step: Any, columns: Columns) -> Columns:
    dtype, unscaled, is_box_cox = working_type(columns), copy(step), step.method == "box-cox"
    unscaled.standardize = False

    def bent(place: int) -> Column:
        transform = alone(unscaled, place, dtype)

        def of_positives(given: Array) -> Array:
            rejected = given.astype(dtype) <= 0
            return np.where(rejected, -np.inf, transform(np.where(rejected, 1.0, given)))

        curve, edge = (of_positives, 0.0) if is_box_cox else (transform, None)
        return curved(columns[place], curve, dtype, "PowerTransformer", edge)

    made = list(map(bent, range(len(columns))))
    return scaler(step._scaler, made) if step.standardize else made


@sklearn_step("QuantileTransformer")
def _quantile(step: Any, columns: Columns) -> Columns:
    dtype = working_type(columns)
    if any(column.zeros for column in columns):
        raise step_refusal(step, "it is given a sparse matrix")
    return [curved(column, alone(step, j, dtype), dtype, "QuantileTransformer") for j, column in enumerate(columns)]


@register_step("sklearn.FunctionTransformer", mixes=True)
def _function_transformer(step: Any, columns: Columns) -> Columns:
    """Unlike other steps it need not be fitted, and by default it keeps the container that it is given."""
    made = _function(step, columns)
    return in_frame(made) if gives_frames(step) else made


def has_own_function(step: Any) -> bool:
    """Whether a FunctionTransformer has a function that must be traced to be known."""
    return step.func is not None and not (isinstance(step.func, np.ufunc) and step.func in CURVES and not step.kw_args)


def _function(step: Any, columns: Columns) -> Columns:
    if step.validate:
        columns = [c.checked(False) if isinstance(c, Column) else c for c in as_array(columns)]
    if step.func is None:
        return columns
    if has_own_function(step):
        return own_function(step, columns)
    refuse_mixes(columns, name := step.func.__name__)

    def bent(column: Column) -> Column:
        given = np.dtype(getattr(column.dtype, "numpy_dtype", column.dtype if column.dtype.kind != "O" else float))
        dtype = step.func(np.ones(1, given)).dtype
        return curved(column, finite(step.func, dtype), dtype, name, CURVES[step.func])

    return list(map(bent, columns))

"""Steps that fill in or flag missing values."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import below
from xlogic.importers.columns import Column, Columns, flat
from xlogic.importers.floats import Function
from xlogic.importers.steps.trace import sklearn_step
from xlogic.importers.storage import as_array, common_type, stored, working_type


def _with_gaps(column: Column, marker: Any) -> tuple[Column, Function]:
    """The column, and a test for those of its values that a step counts as missing."""
    if marker is pd.NA:
        return column.checked(True), pd.isna
    if marker != marker:
        return column.checked(True), lambda values: values != values
    if isinstance(marker, int | float | np.number):
        marker = float(working_type([column]).type(marker))
        column = replace(column.checked(False), turns=column.cuts(np.array([below(marker), marker])))
    elif column.raw:
        column = replace(column, marks=(*column.marks, marker))
    return column, lambda values: np.equal(values.astype(object), marker)


@sklearn_step("SimpleImputer")
def _imputer(step: Any, columns: Columns) -> Columns:
    dtype = working_type(columns) if step.strategy in ("mean", "median") else common_type(columns)
    dtype = np.dtype(object) if step._fit_dtype.kind == "O" else dtype
    columns = as_array(columns, dtype)
    if step.strategy == "constant" and step._fit_dtype.kind == "f":  # It will not cast its float to an integer.
        columns = [replace(column, floats_only=column.floats_only or column.raw) for column in columns]

    def imputed(given: Column, statistic: Any) -> Column:
        column, is_gap = _with_gaps(given, step.missing_values)
        fill = np.array([statistic], object).astype(getattr(step, "_fill_dtype", object))
        fill = fill.astype(dtype) if dtype.kind == "f" and not isinstance(statistic, str) else fill
        return replace(column.filled(is_gap, fill), fill=statistic if step.strategy == "constant" else None)

    # A column that was empty in training is dropped, but only after it has been validated.
    made = [
        imputed(column, value)
        if step.keep_empty_features or value == value
        else _with_gaps(column, step.missing_values)[0].guard()
        for column, value in zip(columns, step.statistics_, strict=True)
    ]
    return made + (_indicator(step.indicator_, columns) if step.add_indicator else [])


def flagged(column: Column, is_gap: Function, dtype: np.dtype) -> Column:
    """A column that says where another is missing."""
    return replace(
        column, apply=lambda values: is_gap(column.apply(values)), slope=flat, raw=False, dtype=dtype, zeros=None
    )


@sklearn_step("MissingIndicator")
def _indicator(step: Any, columns: Columns) -> Columns:
    def flag(given: Column) -> Column:
        made = flagged(*_with_gaps(given, step.missing_values), np.dtype(bool))
        return stored(made, bool(given.zeros) if step.sparse == "auto" else step.sparse)

    def guard(place: int) -> Column:
        column, is_gap = _with_gaps(columns[place], step.missing_values)
        return column.guard(is_gap if step.error_on_new and place not in step.features_ else None)

    return [*(flag(columns[j]) for j in step.features_), *map(guard, range(len(columns)))]

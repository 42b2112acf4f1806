"""Steps that choose columns, or that set other steps side by side."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from xlogic.importers.columns import Column, Columns
from xlogic.importers.mixes import unmixed
from xlogic.importers.spec import library_name
from xlogic.importers.steps.affine import weighted
from xlogic.importers.steps.trace import gives_frames, sklearn_step, through
from xlogic.importers.storage import as_array, common_type, stored

SELECTORS = (
    *("GenericUnivariateSelect", "SelectFdr", "SelectFpr", "SelectFwe", "SelectKBest", "SelectPercentile"),
    *("RFE", "RFECV", "SelectFromModel", "SequentialFeatureSelector", "VarianceThreshold"),
)


def dropped_by(step: Any) -> set[int]:
    """The input columns that a step does not even ask for."""
    if library_name(step, "sklearn") != "ColumnTransformer":
        return set()
    kept = (name for name, inner, _ in step.transformers_ if not _is_dropped(inner))
    return set(range(step.n_features_in_)).difference(*map(step._transformer_to_input_indices.get, kept))


def _is_dropped(step: Any) -> bool:
    return isinstance(step, str) and step == "drop"


@sklearn_step(*SELECTORS, mixes=True)
def _selector(step: Any, columns: Columns) -> Columns:
    """A selector validates the columns that it leaves out too, so they become guards."""
    if not (gives_frames(step) and all(column.framed for column in columns)):
        takes_missing = get_tags(step).input_tags.allow_nan
        columns = [c.checked(takes_missing) if isinstance(c, Column) else c for c in as_array(columns)]
    pairs = list(zip(columns, step.get_support(), strict=True))
    others = unmixed([column for column, kept in pairs if not kept] or columns)[0]
    return [column for column, kept in pairs if kept] + [column.guard() for column in others]


@sklearn_step("ColumnTransformer", mixes=True)
def _column_transformer(step: Any, columns: Columns) -> Columns:
    chosen = step._transformer_to_input_indices
    parts = [(name, inner, [columns[j] for j in chosen[name]]) for name, inner, _ in step.transformers_]
    made, guards = _side_by_side(step, parts)
    # A dropped column that the data lacks is None.
    if unused := [columns[j] for j in sorted(dropped_by(step)) if columns[j] is not None]:
        guards += [column.guard() for column in unmixed(unused)[0] if not column.raw or column.floats_only]
    return [stored(column, step.sparse_output_) for column in made] + guards


@sklearn_step("FeatureUnion", mixes=True)
def _feature_union(step: Any, columns: Columns) -> Columns:
    made, guards = _side_by_side(step, [(name, inner, columns) for name, inner in step.transformer_list])
    is_sparse = any(column.zeros for column in made)
    return [stored(column, is_sparse) for column in made] + guards


def _side_by_side(step: Any, parts: list[tuple[str, Any, Columns]]) -> tuple[Columns, Columns]:
    made, guards = [], []
    for name, inner, given in parts:
        columns, more = through([inner], given) if given and not _is_dropped(inner) else ([], [])
        if library_name(step, "sklearn") == "ColumnTransformer" and not gives_frames(step):
            # It raises rather than put pandas' NA into an array.
            guards += [c.guard(pd.isna) for c in columns if c.framed and getattr(c.dtype, "na_value", None) is pd.NA]
        if (weight := (step.transformer_weights or {}).get(name)) is not None:
            columns = [weighted(column, weight) for column in columns]
        made += columns if gives_frames(step) or not columns else _stacked(columns)
        guards += more
    return made, guards


def _stacked(columns: Columns) -> Columns:
    """Unlike scikit-learn, numpy makes objects of a DataFrame that has both booleans and numbers."""
    mixed = len({column.dtype.kind == "b" for column in columns}) > 1
    return as_array(columns, np.dtype(object) if mixed else common_type(columns))

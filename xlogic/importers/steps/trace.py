"""Following columns through nested steps."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils._set_output import _get_output_config

from xlogic.importers.blends import refuse_blends, unblended
from xlogic.importers.columns import Column, Columns
from xlogic.importers.reading import library_name, require_fitted, step_refusal
from xlogic.importers.steps import affine, curves, discrete, missing
from xlogic.importers.storage import as_array, common_type, stored

STEPS = affine.STEPS | curves.STEPS | discrete.STEPS | missing.STEPS


def is_dropped(step: Any) -> bool:
    return isinstance(step, str) and step == "drop"


def dropped_by(step: Any) -> set[int]:
    """The input columns that a step does not even ask for."""
    if library_name(step, "sklearn") != "ColumnTransformer":
        return set()
    kept = (name for name, inner, _ in step.transformers_ if not is_dropped(inner))
    return set(range(step.n_features_in_)).difference(*map(step._transformer_to_input_indices.get, kept))


class Trace:
    def __init__(self) -> None:
        self.left_out: list[Column] = []  # The estimator never sees them, but their steps can still reject a value.
        self.floats_only: set[int] = set()  # The raw columns that a step rejects if their type is an integer.

    def through(self, step: Any, columns: Columns) -> Columns:
        """The columns that a fitted step makes of these."""
        if step is None or (isinstance(step, str) and step == "passthrough"):
            return columns
        match name := library_name(step, "sklearn"):
            case "Pipeline":
                for _, inner in step.steps:
                    columns = self.through(inner, columns)
                return columns
            case "FrozenEstimator":
                return self.through(step.estimator, columns)
            case "FunctionTransformer":
                made = curves.function(step, columns)
                return _as_output(step, made) if _gives_frames(step) else made
            case "ColumnTransformer":
                transform = self._column_transformer
            case "FeatureUnion":
                transform = self._feature_union
            case str() if hasattr(step, "get_support"):
                transform = self._selector
            case str() if name in STEPS:
                transform = STEPS[name]
                if name not in affine.STEPS:
                    refuse_blends(columns, name)
            case _:
                raise step_refusal(step, "xlogic cannot follow it back to single raw columns")
        require_fitted(step)
        if name == "SimpleImputer" and step.strategy == "constant" and step._fit_dtype.kind == "f":
            self.floats_only |= {column.source for column in columns if column.raw}
        made = transform(step, columns)
        self.left_out += [column for column in made if column.is_guard]
        return _as_output(step, [column for column in made if not column.is_guard])

    def _selector(self, step: Any, columns: Columns) -> Columns:
        if not (_gives_frames(step) and all(column.framed for column in columns)):
            takes_missing = get_tags(step).input_tags.allow_nan
            columns = [c.checked(takes_missing) if isinstance(c, Column) else c for c in as_array(columns)]
        pairs = list(zip(columns, step.get_support(), strict=True))
        others = unblended([column for column, kept in pairs if not kept] or columns)[0]
        self.left_out += [column for column in others if not column.raw or column.dtype.kind in "biuf"]
        return [column for column, kept in pairs if kept]

    def _column_transformer(self, step: Any, columns: Columns) -> Columns:
        chosen = step._transformer_to_input_indices
        unused = [columns[j] for j in sorted(dropped_by(step)) if columns[j] is not None]
        self.left_out += [column.guard() for column in unblended(unused)[0] if not column.raw] if unused else []
        parts = [(name, inner, [columns[j] for j in chosen[name]]) for name, inner, _ in step.transformers_]
        return [stored(column, step.sparse_output_) for column in self._side_by_side(step, parts)]

    def _feature_union(self, step: Any, columns: Columns) -> Columns:
        made = self._side_by_side(step, [(name, inner, columns) for name, inner in step.transformer_list])
        is_sparse = any(column.zeros for column in made)
        return [stored(column, is_sparse) for column in made]

    def _side_by_side(self, step: Any, parts: list[tuple[str, Any, Columns]]) -> Columns:
        made = []
        for name, inner, given in parts:
            columns = self.through(inner, given) if given and not is_dropped(inner) else []
            if (weight := (step.transformer_weights or {}).get(name)) is not None:
                columns = [affine.weighted(column, weight) for column in columns]
            made += columns if _gives_frames(step) or not columns else _stacked(columns)
        return made


def _stacked(columns: Columns) -> Columns:
    """Unlike scikit-learn, numpy makes objects of a DataFrame that has both booleans and numbers."""
    mixed = len({column.dtype.kind == "b" for column in columns}) > 1
    return as_array(columns, np.dtype(object) if mixed else common_type(columns))


def _gives_frames(step: Any) -> bool:
    container = _get_output_config("transform", step)["dense"]
    if container not in ("default", "pandas"):
        raise step_refusal(step, f"its output is set to {container}, not to pandas")
    return container == "pandas"


def _as_output(step: Any, columns: Columns) -> Columns:
    return [replace(column, framed=True) for column in columns] if _gives_frames(step) else as_array(columns)

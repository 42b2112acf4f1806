"""scikit-learn's preprocessing steps, each as a map from the columns that go in to those that come out.

The numbers come from the steps' own `transform`. What is written here is only their shape: which output
depends on which input, and where it jumps.
"""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse

from xlogic.arrays import Array, Floats, below, starts_of
from xlogic.errors import ModelError
from xlogic.importers.columns import Blend, Column, Function, flat
from xlogic.importers.reading import library_name

Columns = list[Any]  # Of Column, or of Blend where a step allows it.


def through(step: Any, columns: Columns) -> Columns:
    """The columns that a fitted step makes of these."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return columns
    name = library_name(step, "sklearn")
    if name is not None and hasattr(step, "get_support"):
        return [columns[place] for place in step.get_support(indices=True)]
    if name not in STEPS:
        raise _refusal(step, "xlogic cannot follow it back to single raw columns")
    if name not in TAKE_BLENDS:
        refuse_blends(columns, name)
    return STEPS[name](step, columns)


def refuse_blends(columns: Columns, reader: str) -> None:
    if blend := next((column for column in columns if isinstance(column, Blend)), None):
        raise ModelError(
            f"{blend.made_by} mixes columns, which is supported only before a linear model, not before "
            f"{reader}; remove that step, or pass the model and the columns that come after it"
        )


def _refusal(step: Any, reason: str) -> ModelError:
    return ModelError(
        f"the step {type(step).__name__} is not supported: {reason}; apply it to the data beforehand "
        "and pass the rest of the model, whose columns are then the features"
    )


def _pipeline(step: Any, columns: Columns) -> Columns:
    for _, inner in step.steps:
        columns = through(inner, columns)
    return columns


def _column_transformer(step: Any, columns: Columns) -> Columns:
    chosen = step._transformer_to_input_indices
    parts = [
        (name, inner, [columns[place] for place in chosen[name]])
        for name, inner, _ in step.transformers_
        if not (isinstance(inner, str) and inner == "drop") and len(chosen[name])
    ]
    return [_stored(column, step.sparse_output_) for column in _side_by_side(step, parts)]


def _feature_union(step: Any, columns: Columns) -> Columns:
    parts = [(name, inner, columns) for name, inner in step.transformer_list if inner != "drop"]
    made = _side_by_side(step, parts)
    is_sparse = any(getattr(column, "sparse", False) for column in made)
    return [_stored(column, is_sparse) for column in made]


def _side_by_side(step: Any, parts: list[tuple[str, Any, Columns]]) -> Columns:
    made = []
    for name, inner, given in parts:
        columns = through(inner, given)
        if (weight := (step.transformer_weights or {}).get(name)) is not None:
            columns = [_weighted(column, weight) for column in columns]
        made += columns
    if getattr(step, "_sklearn_output_config", {}).get("transform") == "pandas" or not made:
        return made
    dtype = np.result_type(*(column.dtype for column in made))
    return [replace(column, dtype=dtype) for column in made]


def _stored(column: Any, is_sparse: bool) -> Any:
    return replace(column, sparse=is_sparse) if isinstance(column, Column) else column


def _weighted(column: Any, weight: float) -> Any:
    dtype = (np.ones(1, column.dtype) * weight).dtype
    kind = dtype if dtype.kind == "f" else np.dtype(np.float64)
    return _affine(column, lambda values: values.astype(kind) * weight, weight, kind)


def _affine(column: Any, function: Function, factor: float, dtype: np.dtype, ends: Any = None) -> Any:
    """A column after `function`, which has this slope between `ends` and is flat beyond them."""
    if isinstance(column, Blend):
        shift = float(function(np.zeros(1))[0])
        sizes = column.sizes * abs(factor) + abs(shift) * np.eye(1, len(column.sizes), len(column.parts))[0]
        return replace(
            column, weights=column.weights * factor, constant=column.constant * factor + shift, sizes=sizes
        )
    low, high = (-np.inf, np.inf) if ends is None else ends
    return column.then(
        function, dtype, lambda given: np.where((low < given) & (given <= high), factor, 0.0), [low, high]
    )


def _working_type(columns: Columns) -> np.dtype:
    """The type that scikit-learn computes in when it is given these columns together."""
    dtype = np.result_type(*(column.dtype for column in columns))
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def _alone(step: Any, place: int, dtype: np.dtype, is_sparse: bool = False) -> Function:
    """The step's own `transform`, for one of its columns."""
    single = copy(step)
    for name, value in vars(step).items():
        if name.endswith("_") and isinstance(value, np.ndarray) and value.ndim and name != "references_":
            setattr(single, name, value[..., place : place + 1])
    single.n_features_in_, single._sklearn_output_config = 1, {"transform": "default"}
    vars(single).pop("feature_names_in_", None)

    def transform(values: Array) -> Array:
        matrix = values.astype(dtype)[:, None]
        with sklearn.config_context(assume_finite=True):
            made = single.transform(sparse.csr_matrix(matrix) if is_sparse else matrix)
        return (made.toarray() if is_sparse else made)[:, 0]

    return transform


def _scaler(step: Any, columns: Columns) -> Columns:
    dtype, is_min_max = _working_type(columns), hasattr(step, "min_")
    scales = np.ones(len(columns)) if step.scale_ is None else step.scale_.astype(np.float64)
    ends: Any = [None] * len(columns)
    if getattr(step, "clip", False):
        refuse_blends(columns, f"a clipping {type(step).__name__}")
        limits = np.array(step.feature_range if is_min_max else (-1.0, 1.0))[:, None]
        ends = ((limits - step.min_) / scales if is_min_max else limits * scales).T
    factors = scales if is_min_max else 1 / scales
    return [
        _affine(column, _alone(step, j, dtype, getattr(column, "sparse", False)), factors[j], dtype, ends[j])
        for j, column in enumerate(columns)
    ]


def _curved(
    column: Column, function: Function, dtype: np.dtype, name: str, jumps: Sequence[float] = ()
) -> Column:
    return replace(column.then(function, dtype, None, jumps), curved_by=name)


def _power(step: Any, columns: Columns) -> Columns:
    dtype, unscaled = _working_type(columns), copy(step)
    unscaled.standardize = False

    def curve(place: int) -> Function:
        transform = _alone(unscaled, place, dtype)
        if step.method != "box-cox":
            return transform
        return lambda given: np.where(given <= 0, -np.inf, transform(np.where(given <= 0, 1.0, given)))

    jumps = [0.0] if step.method == "box-cox" else []
    made = [_curved(column, curve(j), dtype, "PowerTransformer", jumps) for j, column in enumerate(columns)]
    return _scaler(step._scaler, made) if step.standardize else made


def _quantile(step: Any, columns: Columns) -> Columns:
    dtype = _working_type(columns)
    if any(column.sparse for column in columns):
        raise _refusal(step, "it is given a sparse matrix")
    return [
        _curved(column, _alone(step, j, dtype), dtype, "QuantileTransformer")
        for j, column in enumerate(columns)
    ]


# Rising functions, with the point at which each starts to be defined.
CURVES: dict[Any, float | None] = {
    np.log1p: -1.0, np.log: 0.0, np.log2: 0.0, np.log10: 0.0, np.sqrt: 0.0,
    np.cbrt: None, np.arcsinh: None, np.tanh: None, np.exp: None, np.expm1: None,
}  # fmt: skip


def _function(step: Any, columns: Columns) -> Columns:
    if step.func is None:
        return columns
    name = getattr(step.func, "__name__", repr(step.func))
    if step.func not in CURVES or step.kw_args:
        raise _refusal(
            step, f"its function {name} is not one of numpy's {', '.join(f.__name__ for f in CURVES)}"
        )
    refuse_blends(columns, name)
    edge = CURVES[step.func]
    jumps = [] if edge is None else [float(below(edge)), edge]

    def curved(column: Column) -> Column:
        dtype = step.func(
            np.ones(1, _working_type([column]) if column.dtype == object else column.dtype)
        ).dtype
        return _curved(column, lambda given: step.func(given.astype(dtype)), dtype, name, jumps)

    return list(map(curved, columns))


def at_most(thresholds: Any, dtype: Any) -> Floats:
    """For each threshold, the largest float64 that is at most it after being cast to `dtype`."""
    thresholds = np.asarray(thresholds, np.float64)
    if np.dtype(dtype) == np.float64:
        return thresholds
    with np.errstate(over="ignore", invalid="ignore"):
        near = thresholds.astype(dtype)
        low = np.where(near > thresholds, np.nextafter(near, near.dtype.type(-np.inf)), near)
        middle = (low.astype(np.float64) + np.nextafter(low, low.dtype.type(np.inf))) / 2
        return np.where(
            np.isinf(middle), thresholds, np.where(middle.astype(dtype) <= low, middle, below(middle))
        )


def stepped(column: Column, edges: Floats, table: Any, dtype: Any) -> Column:
    """A column that reads `table[k]` once it has passed k edges, and rejects missing."""
    values = np.asarray(table, np.float64)
    return column.then(
        lambda given: np.where(np.isnan(given), np.inf, values[np.searchsorted(edges, given)]),
        dtype,
        flat,
        edges,
    )


def binarized(columns: Columns, threshold: Any) -> Columns:
    dtype = _working_type(columns)
    edges = at_most([np.result_type(dtype, threshold).type(threshold)], dtype)
    return [stepped(column, edges, [0, 1], dtype) for column in columns]


def _bins(step: Any, columns: Columns) -> Columns:
    dtype, made = np.dtype(step.dtype or _working_type(columns)), []
    for column, borders in zip(columns, step.bin_edges_, strict=True):
        edges = at_most(below(borders[1:-1]), dtype)
        codes = stepped(column, edges, np.arange(len(edges) + 1), dtype)
        if step.encode == "ordinal":
            made.append(codes)
        else:
            flags = [codes.then(lambda given, k=k: given == k, dtype) for k in range(len(edges) + 1)]  # type: ignore[misc]
            made += [replace(flag, sparse=step.encode == "onehot") for flag in flags]
    return made


def _marks_missing(marker: Any) -> Function:
    if marker is pd.NA:
        return pd.isna
    return (
        (lambda values: values != values)
        if marker != marker
        else lambda values: np.equal(values.astype(object), marker)
    )


def _missing_as_nan(column: Column, marker: Any) -> tuple[Column, Function]:
    """The column, and a test for the values that a step counts as missing."""
    if isinstance(marker, int | float | np.number) and marker == marker:
        marker = float(_working_type([column]).type(marker))
        column = replace(column, turns=column.cuts(np.array([below(marker), marker])))
    return column, _marks_missing(marker)


def _imputer(step: Any, columns: Columns) -> Columns:
    dtype = np.result_type(*(column.dtype for column in columns))
    dtype = _working_type(columns) if step.strategy in ("mean", "median") else dtype

    def imputed(given: Column, statistic: Any) -> Column:
        column, is_gap = _missing_as_nan(given, step.missing_values)
        fill = np.array([statistic], object).astype(getattr(step, "_fill_dtype", object))
        fill = fill.astype(dtype) if dtype.kind == "f" and not isinstance(statistic, str) else fill

        def apply(values: Array) -> Array:
            values = column.apply(values)
            return np.where(is_gap(values), fill, values)

        inner = column.slope
        slope = (
            inner if inner in (None, flat) else lambda values: inner(values) * ~is_gap(column.apply(values))
        )  # type: ignore[misc]
        constant = statistic if step.strategy == "constant" else None
        return replace(column, apply=apply, slope=slope, dtype=dtype, fill=constant)

    kept = [j for j, value in enumerate(step.statistics_) if step.keep_empty_features or value == value]
    made = [imputed(columns[j], step.statistics_[j]) for j in kept]
    return made + (
        [replace(c, dtype=dtype) for c in _indicator(step.indicator_, columns)] if step.add_indicator else []
    )


def _indicator(step: Any, columns: Columns) -> Columns:
    def flag(given: Column) -> Column:
        column, is_gap = _missing_as_nan(given, step.missing_values)
        return replace(
            column,
            apply=lambda values: is_gap(column.apply(values)),
            slope=flat,
            raw=False,
            dtype=np.dtype(bool),
        )

    return [flag(columns[j]) for j in step.features_]


def _encoder(step: Any, columns: Columns) -> Columns:
    """Ask the encoder once about every level of every column, and about one value that it has not seen."""
    takes_unknown = getattr(step, "handle_unknown", "ignore") != "error"
    probes = [
        np.append(known, [_unseen(known)] * takes_unknown).astype(_probe_type(known))
        for known in step.categories_
    ]
    length = max(map(len, probes))
    frame = pd.DataFrame(
        {j: pd.Series(np.resize(probe, length), dtype=probe.dtype) for j, probe in enumerate(probes)}
    )
    plain = copy(step)
    plain._sklearn_output_config = {"transform": "default"}
    vars(plain).pop("feature_names_in_", None)
    with warnings.catch_warnings(action="ignore"):
        encoded = plain.transform(frame)
    table = sparse.csc_matrix(encoded)
    starts = starts_of(getattr(step, "_n_features_outs", [encoded.shape[1] // len(columns)] * len(columns)))
    made = []
    for j, (column, known) in enumerate(zip(columns, step.categories_, strict=True)):
        places = column.looked_up(
            known.tolist(), positions_in(known, len(known) if takes_unknown else np.inf), float
        )
        for output in range(starts[j], starts[j + 1]):
            read = lambda given, k=output: table[:, k].toarray()[given.astype(int), 0]  # noqa: E731
            made.append(replace(places.then(read, encoded.dtype), sparse=sparse.issparse(encoded)))
    return made


def _probe_type(known: Array) -> Any:
    return np.float64 if known.dtype.kind in "biuf" else object


def _unseen(known: Array) -> Any:
    if known.dtype.kind in "biuf" or not any(isinstance(value, str) for value in known):
        return (
            2 * max((abs(float(value)) for value in known if value is not None and value == value), default=0)
            + 1
        )
    return max((value for value in known if isinstance(value, str)), key=len) + "?"


def positions_in(known: Any, unknown: float) -> Function:
    """A function that gives each value's position among the known ones, NaN and None included."""
    key = lambda value: value if value is None or value == value else _NAN  # noqa: E731
    places = {key(value): place for place, value in enumerate(known)}
    return lambda values: np.array([places.get(key(value), unknown) for value in values.tolist()], np.float64)


_NAN = object()


def _projection(step: Any, columns: Columns) -> Columns:
    """PCA and its kin are affine, so the origin and the unit vectors tell all."""
    dtype, weights = _working_type(columns), step.components_.astype(np.float64)
    if getattr(step, "whiten", False):
        spread = np.sqrt(step.explained_variance_)
        weights = weights / np.maximum(spread, np.finfo(spread.dtype).eps)[:, None]
    center = getattr(step, "mean_", np.zeros(len(columns))).astype(np.float64)
    parts, mix, constants, sizes = unblended(columns)
    shifts = np.append(np.zeros((len(columns), len(parts))), abs(center)[:, None], axis=1)
    return [
        Blend(
            parts,
            row @ mix,
            row @ (constants - center),
            abs(row) @ (sizes + shifts),
            dtype,
            type(step).__name__,
        )
        for row in weights
    ]


def unblended(columns: Columns) -> tuple[tuple[Column, ...], Any, Floats, Any]:
    """Plain columns, and the weights, constants and sizes that make the given ones out of them."""
    if not any(isinstance(column, Blend) for column in columns):
        count = len(columns)
        return tuple(columns), sparse.eye_array(count), np.zeros(count), sparse.eye_array(count, count + 1)
    blends = [
        c if isinstance(c, Blend) else Blend((c,), np.ones(1), 0.0, np.array([1.0, 0.0]), c.dtype, "")
        for c in columns
    ]
    parts = tuple(dict.fromkeys(part for blend in blends for part in blend.parts))
    place = {part: j for j, part in enumerate(parts)}
    mix, sizes = np.zeros((len(blends), len(parts))), np.zeros((len(blends), len(parts) + 1))
    for row, blend in enumerate(blends):
        places = [place[part] for part in blend.parts]
        mix[row, places], sizes[row, [*places, -1]] = blend.weights, blend.sizes
    return parts, mix, np.array([blend.constant for blend in blends]), sizes


SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
PROJECTIONS = ("PCA", "IncrementalPCA", "TruncatedSVD")
STEPS: dict[str, Callable[[Any, Columns], Columns]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _feature_union,
    "FrozenEstimator": lambda step, columns: through(step.estimator, columns),
    "FunctionTransformer": _function,
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
    "PowerTransformer": _power,
    "QuantileTransformer": _quantile,
    "KBinsDiscretizer": _bins,
    "Binarizer": lambda step, columns: binarized(columns, step.threshold),
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"), _encoder),
    **dict.fromkeys(SCALERS, _scaler),
    **dict.fromkeys(PROJECTIONS, _projection),
}
TAKE_BLENDS = {
    "Pipeline",
    "ColumnTransformer",
    "FeatureUnion",
    "FrozenEstimator",
    "FunctionTransformer",
    *SCALERS,
    *PROJECTIONS,
}

"""optbinning's BinningProcess, tabulated through each binning's own `transform`, and the Scorecard built on it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from xlogic.importers.columns import Column, Columns
from xlogic.importers.constructors import linear
from xlogic.importers.estimators import read
from xlogic.importers.registry import register_model, register_step, register_wrapper
from xlogic.importers.spec import ModelSpec, Score, step_refusal, unfitted
from xlogic.importers.steps.tabulated import Transform, by_bin, by_level
from xlogic.importers.storage import as_array
from xlogic.importers.wrappers import Wrapped

CONSTANT_IN_BINS = ("OptimalBinning", "ContinuousOptimalBinning", "MulticlassOptimalBinning", "SBOptimalBinning")


@dataclass(frozen=True, eq=False)
class Binned:
    """A BinningProcess, with the names by which scikit-learn's steps tell their input columns."""

    process: Any
    feature_names_in_: list[str]
    n_features_in_: int


@register_wrapper("optbinning.BinningProcess")
def _process(process: Any) -> Wrapped:
    if not process._is_fitted:
        raise unfitted(process)
    return Wrapped(Binned(process, list(process.variable_names), len(process.variable_names)))


@register_step(Binned)
def _step(step: Binned, columns: Columns) -> Columns:
    return _binned(step.process, columns) + [column.guard() for column in columns]


def _binned(process: Any, columns: Columns, points: Any = None, **settings: Any) -> Columns:
    """The selected columns after `process.transform(rows, **settings)`. With `points`, each bin's index picks one."""
    given, made = dict(zip(process.variable_names, columns, strict=True)), []
    for name in process.get_support(names=True):
        binning, own = process.get_binned_variable(name), (process.binning_transform_params or {}).get(name, {})
        if type(binning).__name__ not in CONSTANT_IN_BINS:
            raise step_refusal(process, f"it bins {name!r} with {type(binning).__name__}, which varies within a bin")
        chosen = settings | {key: own[key] for key in ("metric", "metric_special", "metric_missing") if key in own}
        transform = partial(binning.transform, **{key: value for key, value in chosen.items() if value is not None})
        made.append(_tabulated(binning, given[name], _picking(points[name], transform) if points else transform))
    # All the outputs share one array, so indices beside any other metric become floats.
    return [replace(column, framed=columns[0].framed) for column in as_array(made)]


def _picking(points: Any, indices: Transform) -> Transform:
    return lambda values: points[indices(values)]


def _tabulated(binning: Any, column: Column, transform: Transform) -> Column:
    codes = binning.special_codes
    groups = codes.values() if isinstance(codes, dict) else [] if codes is None else [codes]
    special = [code for group in groups for code in (group if isinstance(group, list | np.ndarray) else [group])]
    if binning.dtype == "numerical":
        numbers = [code for code in special if not isinstance(code, str)]
        return by_bin(column, transform, [*binning.splits, *numbers])[0]
    known = [level for levels in binning.splits for level in levels]
    # A process gives its special codes to every column, so they are levels only of a column that had some.
    if special and binning.binning_table.build(add_totals=False)["Count"].iloc[len(binning.splits) : -1].any():
        kinds = {isinstance(level, str) for level in known}
        known += [code for code in special if isinstance(code, str) in kinds]
    return by_level(column, transform, known)[0]


@register_model("optbinning.Scorecard")
def _scorecard(card: Any) -> ModelSpec:
    if not card._is_fitted:
        raise unfitted(card)
    process, inner = card.binning_process_, read(card.estimator_)
    names = tuple(process.variable_names)
    settings = {"metric_special": card._metric_special, "metric_missing": card._metric_missing}

    def prepare(columns: Columns) -> Columns:
        return inner.prepare(_binned(process, columns, **settings))

    spec = replace(inner, names=names, width=len(names), prepare=prepare, prepared_width=inner.width)
    return spec if spec.score else replace(spec, points=_points(card, names))


def _points(card: Any, names: tuple[str, ...]) -> ModelSpec:
    """What `card.score` adds up. It may be rounded, and it gives an unseen level the points of a missing value."""
    points = {name: rows["Points"].to_numpy(np.float64) for name, rows in card.table().groupby("Variable")}
    settings = {"metric": "indices", "metric_special": "empirical", "metric_missing": "empirical"}

    def prepare(columns: Columns) -> Columns:
        return _binned(card.binning_process_, columns, points, **settings)

    return linear(
        np.ones(len(points)), card.intercept_, None, names=names, prepare=prepare, score=Score(method="score")
    )

"""InterpretML's Explainable Boosting Machines: one table of scores for each term, added in order in float64.

Each term becomes one tree over the bin indices of its features. Bin 0 holds a missing value, and the last bin a level
that training did not see.
"""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from xlogic.arrays import Array
from xlogic.errors import Unsupported
from xlogic.importers.columns import Column, Columns
from xlogic.importers.constructors import Split, bins, trees
from xlogic.importers.registry import register_model
from xlogic.importers.spec import ModelSpec, Score, probability, require_fitted
from xlogic.importers.steps.tabulated import by_level

Binning = tuple[int, int]  # A feature, and which of its lists of bins a term uses. Interactions have coarser ones.
EXP_ERROR = 1e-14  # The library has its own exponential, which is within a few floats of numpy's.
KINDS = ("Classifier", "Regressor")
SCORES = {"identity": Score(), "log": Score(np.exp, EXP_ERROR)}


@register_model(*(f"interpret.{prefix}ExplainableBoosting{kind}" for prefix in ("", "DP") for kind in KINDS))
def _boosting_machine(model: Any) -> ModelSpec:
    require_fitted(model)
    classes = getattr(model, "classes_", None)
    if model.link_ not in (SCORES if classes is None else ("logit", "mlogit", "vlogit")):
        raise Unsupported(f"{type(model).__name__} with the link {model.link_!r} is not supported")
    places: dict[Binning, int] = {}
    roots = []
    for features, table in zip(model.term_features_, model.term_scores_, strict=True):
        binnings = [(feature, min(len(model.bins_[feature]), len(features)) - 1) for feature in features]
        # Only text in a column of numbers reaches its last bin, and xlogic refuses such a value.
        reached = tuple(slice(None if isinstance(model.bins_[f][k], dict) else -1) for f, k in binnings)
        columns = [places.setdefault(binning, len(places)) for binning in binnings]
        roots.append(_tree(table[reached], columns, [0] * len(columns)))

    def prepare(columns: Columns) -> Columns:
        categories = {
            f: _codes(model, f, columns[f]) for f in dict(list(places)) if isinstance(model.bins_[f][0], dict)
        }
        return [_bin_indices(model.bins_[f][k], categories.get(f) or columns[f], model.bins_[f][0]) for f, k in places]

    spec = trees(roots or [0 * model.intercept_], classes, model.intercept_, score=SCORES.get(model.link_))
    names = tuple(model.feature_names_in_)
    is_unnamed = names == tuple(f"feature_{place:04}" for place in range(len(names)))
    responses = {"predict_proba": probability(expit, EXP_ERROR)} if model.link_ == "logit" else {}
    return replace(
        spec,
        width=len(names),
        names=None if is_unnamed else names,
        prepare=prepare,
        prepared_width=len(places),
        repeatable=True,
        responses={**spec.responses, **responses},
    )


def _tree(table: Array, columns: list[int], corner: list[int]) -> Any:
    """A tree that gives this block of a table, whose first bins are `corner`. Equal neighbours share a leaf."""
    for axis, column in enumerate(columns):
        slices = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)
        if len(changes := np.flatnonzero((slices[1:] != slices[:-1]).any(axis=1))):
            count = int(changes[len(changes) // 2]) + 1
            lower, upper = np.split(table, [count], axis)
            beyond = [first + count * (k == axis) for k, first in enumerate(corner)]
            return Split(column, beyond[axis] - 0.5, _tree(lower, columns, corner), _tree(upper, columns, beyond))
    return table[(0,) * len(columns)]


def _bin_indices(binning: Any, column: Column, finest: Any) -> Column:
    """`column` is a number or, for a category, the index of its bin in the `finest` binning."""
    if not isinstance(binning, dict):
        return bins(column, binning, range(1, len(binning) + 2), missing=0)
    indices = np.zeros(len(finest) + 2)
    indices[[*finest.values(), -1]] = [*map(binning.get, finest), max(binning.values(), default=0) + 1]
    return column.then(lambda codes: indices[codes.astype(int)], np.float64)


def _codes(model: Any, feature: int, column: Column) -> Column:
    """A category as its bin's index, or -1 if unseen. The library is asked, as it spells each level as text."""
    stored, single = model.bins_[feature][0], copy(model)
    single.feature_names_in_, single.feature_types_in_ = ["level"], ["nominal"]
    single.bins_, single.term_features_, single.intercept_ = [[stored]], [(0,)], 0.0
    single.term_scores_ = [np.append(np.arange(len(stored) + 1.0), -1)]
    known = _levels(list(stored), column.dtype)
    codes = by_level(column, lambda levels: single.eval_terms(levels.to_frame("level")), known)[0]
    return codes if known else replace(codes, keys=codes.keyed(stored.values()).keys)


def _levels(texts: list[str], dtype: Any) -> list[Any]:
    """The stored levels as a column of this type holds them. There are none if only the data can tell."""
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories is not None:
        dtype = dtype.categories.dtype
    with suppress(ValueError):
        numbers = [int(text) if text.lstrip("-").isdecimal() else float(text) for text in texts]
        if not isinstance(dtype, pd.StringDtype):
            return numbers if dtype.kind in "biuf" else []
    return texts

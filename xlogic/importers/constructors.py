"""Small constructors for importers. Some make a step's output from its input column, and some make a `ModelSpec`.

None of them computes on rows. Each states a function, which xlogic later traces back to the raw features.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Array, below
from xlogic.errors import ModelError
from xlogic.importers.columns import Column, Columns, flat
from xlogic.importers.floats import Function, at_most
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.spec import ModelSpec, Score, Weights, decision, probability
from xlogic.importers.steps.affine import affine
from xlogic.importers.steps.curves import curved, finite
from xlogic.importers.storage import working_type
from xlogic.importers.thresholds import deciding_by
from xlogic.model.decision import FirstMaximum
from xlogic.model.features import is_missing

REJECT = np.inf  # As an output, it says that the step raises on that input.


def lookup(
    column: Column, table: Mapping[Any, Any], default: Any = REJECT, missing: Any = None, complete: bool = False
) -> Column:
    """A category's levels replaced by numbers or by other levels.

    A level that is not in `table` gives `default`, and so does a missing value unless `missing` is given. Such
    levels belong to the domain, even if the data shows none, unless the table is `complete`: it has every real level.
    """
    outputs = _outputs([*table.values(), default if missing is None else missing, default])
    if None not in table:  # Then None is one more spelling of a missing value.
        column = column.filled(pd.isna, np.array([np.nan]))
    if column.raw and default != REJECT and not complete:
        column = column.keyed((level for level in table if not is_missing(level)), others=True)
    places = column.numbered([*table, np.nan], len(table) + 1)
    return places.then(lambda found: outputs[found.astype(int)], outputs.dtype)


def bins(
    column: Column, edges: Sequence[float], values: Sequence[Any], right: bool = False, missing: Any = REJECT
) -> Column:
    """A number replaced by the value of its bin, a number or a level. There is one more value than there are edges.

    A number on an edge goes to the bin above it, or with `right` to the one below, as in `numpy.digitize`.
    """
    given = np.asarray(edges, np.float64)
    if len(values) != len(given) + 1 or not (np.diff(given) >= 0).all():
        raise ModelError(f"bins needs rising edges and one more value than edges, not {len(values)} for {len(given)}")
    cuts, outputs = at_most(given if right else below(given), working_type([column])), _outputs([*values, missing])
    return column.then(
        lambda x: outputs[np.where(np.isnan(x), -1, np.searchsorted(cuts, x))], outputs.dtype, flat, cuts
    )


def _outputs(values: list[Any]) -> Array:
    return np.array(values, object if any(isinstance(value, str) for value in values) else np.float64)


def scale(column: Column, function: Function, slope: float) -> Column:
    """A number after an affine function with this slope. The step's own arithmetic in `function` decides each bit."""
    dtype = working_type([column])
    return affine(column, lambda x: function(x.astype(dtype)), slope, dtype)


def clip(column: Column, low: float = -np.inf, high: float = np.inf) -> Column:
    """A number held between two bounds. A missing value stays missing."""
    dtype = working_type([column])
    return affine(column, lambda x: np.clip(x, low, high).astype(dtype), 1.0, dtype, (low, high))


def curve(column: Column, function: Function, falling: bool = False, start: float | None = None) -> Column:
    """A number after a function that never falls or, with `falling`, never rises. It is NaN below any `start`."""
    dtype = working_type([column])
    return curved(column, finite(function, dtype), dtype, getattr(function, "__name__", "a curve"), start, falling)


def fill(column: Column, value: Any) -> Column:
    """A column whose missing values, None among them, are replaced by a number or a level."""
    return replace(column.filled(pd.isna, _outputs([value])), fill=value)


class Split(NamedTuple):
    """A tree's test: a value of at most `threshold` goes `left`. A child is a Split, a score, or one for each class."""

    column: int
    threshold: float
    left: Any
    right: Any
    missing_left: bool = False


def trees(roots: Sequence[Any], classes: Sequence[Any] | None, start: Any = 0.0, **options: Any) -> ModelSpec:
    """A model that adds one leaf of each tree to `start`. Each root is a `Split` or a leaf.

    Leaves hold a score for each class, and the first maximum wins; or, for two classes, they hold a single score.
    The options are those of `scored`.
    """
    sizes, rows = [], []
    for root in roots:
        nodes = [root]
        for node in nodes:  # The list grows as it is walked, which numbers the nodes breadth first.
            is_split = isinstance(node, Split)
            rows.append((len(nodes), node, None) if is_split else (-1, Split(0, 0.0, None, None), np.atleast_1d(node)))
            nodes += [node.left, node.right] if is_split else []
        sizes.append(len(nodes))
    widths = {len(leaf) for _, _, leaf in rows if leaf is not None}
    require_sound(len(widths) == 1, "it has no trees, or its leaves differ in length")
    width, left = widths.pop(), np.array([row[0] for row in rows])
    column, threshold, missing_left = map(np.array, zip(*((s[0], s[1], s[4]) for _, s, _ in rows), strict=True))
    values = np.array([np.zeros(width) if leaf is None else leaf for _, _, leaf in rows], np.float64)
    first_score = [int(width == 1)] * len(sizes)
    body = Nodes.of(sizes, left, left + 1, column, threshold.astype(float), missing_left, values, first_score)
    return scored(body, np.broadcast_to(start, width), classes, **options)


def linear(weights: Any, intercept: Any, classes: Sequence[Any] | None, **options: Any) -> ModelSpec:
    """A model whose scores are `X @ weights.T + intercept`.

    There is a row of weights for each class, and the first maximum wins; or, for two classes, a single row.
    The options are those of `scored`.
    """
    matrix = np.atleast_2d(weights)
    matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
    start = np.broadcast_to(intercept, len(matrix))
    require_sound(np.isfinite(matrix).all() and np.isfinite(start).all(), "a weight is not a finite number")
    body = Weights(np.vstack([np.zeros_like(matrix), matrix]) if len(matrix) == 1 else matrix)
    return scored(body, start, classes, **options)


def scored(
    body: Nodes | Weights,
    start: Array,
    classes: Sequence[Any] | None,
    *,
    names: Sequence[str] | None = None,
    prepare: Callable[[Columns], Columns] = list,
    positive: Function | None = None,
    proba: Function | None = None,
    takes_missing: bool = False,
    score: Score | None = None,
    points: ModelSpec | None = None,
) -> ModelSpec:
    """What `trees` and `linear` share.

    `names` are the input columns, by default the estimator's `feature_names_in_` or `n_features_in_`. `prepare`
    turns them into the columns that the trees or weights read, as a step would. With a single score, `positive`
    says for an array of scores which give the second class, by default those above 0, and `proba` gives that class's
    probability, so that `threshold=` works. The order of additions is not known, so near ties go to `predict`.

    With `classes` None, the model is a regressor, and `score` says how its sum becomes its prediction. A classifier
    may have such a spec as its `points`, which `bands=` then cuts.
    """
    is_single = len(start) == 1
    if classes is None:
        require_sound(is_single, f"it is a regressor with {len(start)} sums")
    elif len(classes) != (2 if is_single else len(start)):
        raise ModelError(f"the model has {len(start)} scores for {len(classes)} classes; give one for each class")
    responses = {"decision_function": decision()} | ({"predict_proba": probability(proba)} if proba else {})
    spec = ModelSpec(
        body,
        np.append([0.0] * is_single, start),
        FirstMaximum(len(start) + is_single),
        np.asarray(() if classes is None else classes),
        width=0 if names is None else len(names),
        names=None if names is None else tuple(names),
        takes_missing=takes_missing,
        repeatable=False,
        prepare=prepare,
        prepared_width=int(body.column.max()) + 1 if isinstance(body, Nodes) and prepare is not list else None,
        responses=responses if is_single else {},
        score=(score or Score()) if classes is None else None,
        points=points,
    )
    return deciding_by(spec, positive) if is_single and positive else spec

"""The conformance check of an importer: xlogic's classes against the model's own, on the rows likeliest to differ."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Floats
from xlogic.binding.binding import Binding
from xlogic.errors import DataError, ModelError
from xlogic.importers.source import Source
from xlogic.model.decision import UNSURE
from xlogic.schema import Schema

Predict = Callable[[pd.DataFrame], Array]
HUGE = 1e30  # Beyond this a float32 cast or a step may overflow.
MOST_CUTS = 40  # Of xlogic's own cuts in a column, this many are tried, so that a large model is checked in seconds.
LEAST_DECIDED = 0.9  # A margin that leaves more than a tenth of real rows to the model is too wide to prove with.
SECONDS = 10.0  # This is for showing that the schema's constraints can hold.


class _Watched(Source):
    """A Source that counts how often xlogic turns to the model's own `predict`."""

    calls = 0

    def predict(self, table: pd.DataFrame) -> Array:
        self.calls += 1
        return super().predict(table)


def check_importer(
    model: Any,
    data: pd.DataFrame,
    *more_rows: Any,
    cuts: Iterable[tuple[Hashable, float]] = (),
    exact: bool = False,
    predict: Predict | None = None,
    schema: Schema | Mapping[str, Any] | None = None,
    threshold: float | None = None,
    bands: Mapping[Any, float | None] | None = None,
) -> None:
    """Raise AssertionError, with a row, unless xlogic reads a fitted model as its `predict` behaves.

    The rows tried are those of `data` and of each table in `more_rows`; rows on and around each of `cuts`, which are
    pairs of a column's name and a threshold, and around xlogic's own cuts; rows at the very floats where the model's
    class changes; and rows with a missing value or an unseen level, which xlogic may refuse but must not misjudge.
    With `exact`, xlogic must find every class by itself; otherwise it may leave near ties to the model.
    `predict` gives the true classes of a table, if `model.predict` does not.
    """
    source = _Watched(model, threshold, bands)
    try:
        binding = Binding(
            source, data, schema if isinstance(schema, Schema) else Schema.from_dict(dict(schema or {})), SECONDS
        )
    except ModelError as error:
        raise AssertionError(str(error)) from error
    truth = predict or Source(model, threshold, bands).predict
    hard = [*_on_cuts(data, cuts), *_on_cuts(data, _own_cuts(binding), binding), *_on_boundaries(truth, data)]
    if None not in source.spec.labels.tolist():  # A row that was made up may have no prediction, and so no class.
        hard = [rows[pd.notna(np.ravel(truth(rows)))] for rows in hard if len(rows)]
    source.calls = 0
    for rows in pd.concat([data, *hard], ignore_index=True), *more_rows:
        _require_equal(rows, binding.predict(rows), truth(rows))
    if exact and source.calls:
        raise AssertionError("xlogic left some rows to the model's own predict, so its reading is not exact")
    if (share := np.mean(binding.classifier.classify(binding.reference.rows) != UNSURE)) <= LEAST_DECIDED:
        raise AssertionError(f"only {share:.0%} of the rows lie outside the margin for rounding")
    for rows in _unusual(data):
        try:
            ours = binding.predict(rows)
        except DataError:
            continue
        try:
            theirs = truth(rows)
        except Exception as error:  # Each library has its own error types.
            raise AssertionError(f"xlogic gives a class to {_row(rows, 0)}, but the model raises: {error}") from error
        _require_equal(rows, ours, theirs)


def _require_equal(rows: Any, ours: Array, theirs: Array) -> None:
    theirs = np.ravel(theirs)
    if len(wrong := np.flatnonzero(ours.astype(object) != theirs.astype(object))):
        raise AssertionError(
            f"xlogic differs from the model on {len(wrong)} of {len(ours)} rows. For {_row(rows, wrong[0])} "
            f"it gives {ours[wrong[0]]}, and the model gives {theirs[wrong[0]]}"
        )


def _row(rows: Any, place: Any) -> Any:
    return rows.iloc[place].to_dict() if isinstance(rows, pd.DataFrame) else rows[place]


def around(value: float, dtype: np.dtype) -> Array:
    """A value, its float32 neighbours and the midpoints between them, each with its own neighbours in this type."""
    with np.errstate(all="ignore"):
        singles = np.nextafter(np.float32(value), np.array([-np.inf, value, np.inf], np.float32)).astype(float)
    points = np.array([value, *singles, *(singles[1:] + singles[:-1]) / 2])
    points = points[abs(points) < HUGE]
    if dtype.kind in "iu":
        near, fits = (int(point) + step for point in points for step in (-1, 0, 1)), np.iinfo(dtype)
        return np.unique(np.array([whole for whole in near if fits.min <= whole <= fits.max], dtype))
    return np.unique(np.nextafter(points[:, None], points[:, None] + [-HUGE, 0, HUGE]).astype(dtype))


def with_values(data: pd.DataFrame, name: Hashable, values: Any, repeats: int = 4) -> pd.DataFrame:
    """Rows drawn from the data, `repeats` of them for each value of one column."""
    rows = data.sample(len(values) * repeats, replace=True, random_state=len(values)).reset_index(drop=True)
    rows[name] = pd.Series(np.repeat(values, repeats)).astype(data[name].dtype)
    return rows


def _own_cuts(binding: Binding) -> Iterator[tuple[Hashable, float]]:
    grid, labels = binding.classifier.grid, {str(label): label for label in binding.layout.columns}
    for place, feature in enumerate(binding.layout.features):
        tops = grid.tops[grid.cells(place)]
        if feature.levels is None:
            chosen = np.random.default_rng(0).permutation(tops[abs(tops) < HUGE])[:MOST_CUTS]
            yield from ((labels[feature.name], top) for top in chosen)


def _on_cuts(
    data: pd.DataFrame, cuts: Iterable[tuple[Hashable, float]], binding: Binding | None = None
) -> Iterator[pd.DataFrame]:
    """With a `binding`, values that it rejects are left out, since some of its cuts are the ends of a step's range."""
    pairs = set(cuts)
    for name, dtype in data.dtypes.items():
        is_number = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        if values := [around(value, dtype) for column, value in pairs if column == name and is_number]:
            rows = with_values(data, name, np.concatenate(values))
            if binding is not None:
                cells = binding.classifier.grid.locate(
                    binding.layout.completed(binding.layout.encode(binding.layout.collapsed(rows)))
                )
                rows = rows[binding.classifier.accepted[cells].all(axis=1)]
            yield rows


def _on_boundaries(predict: Predict, data: pd.DataFrame) -> list[pd.DataFrame]:
    """Rows at and near the very float where the model's class changes, found by asking only the model."""
    names = [name for name, dtype in data.dtypes.items() if isinstance(dtype, np.dtype) and dtype.kind == "f"]
    if not names:
        return []
    rows = data.iloc[:24].reset_index(drop=True)
    lines = np.arange(len(rows))
    moving = lines % len(names)

    def moved(values: Floats) -> pd.DataFrame:
        table = rows.loc[rows.index.repeat(values.shape[1])].reset_index(drop=True)
        for place, name in enumerate(names):
            chosen = np.repeat(moving == place, values.shape[1])
            table[name] = np.where(chosen, values.ravel(), table[name]).astype(data[name].dtype)
        return table

    low, high = data[names].min().to_numpy(float)[moving], data[names].max().to_numpy(float)[moving]
    for _ in range(12):  # Each round gains 5 bits, which makes more than the 53 of a float64.
        values = np.linspace(low, high, 33, axis=1)
        classes = np.reshape(predict(moved(values)), values.shape)
        step = (classes[:, 1:] != classes[:, :-1]).argmax(axis=1)
        low, high = values[lines, step], values[lines, step + 1]
    nudges = np.array([0, 2e-16, 1e-13, 1e-10, 1e-7, 1e-5, 1e-3])
    return [moved(np.hstack([low[:, None] - abs(low[:, None]) * nudges, high[:, None] + abs(high[:, None]) * nudges]))]


def _unusual(data: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """For each column, rows in which it is missing, and for each text column, rows with a level never seen."""
    rows = data.iloc[:50]
    for name, dtype in data.dtypes.items():
        is_text = dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype)
        for value in [np.nan, "a level never seen"] if is_text else [np.nan] if dtype.kind == "f" else []:
            changed = rows.copy()
            changed[name] = pd.Series(value, rows.index, dtype)
            yield changed

"""Fitting a transparent model to an opaque one's predictions, and measuring their agreement on other rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from xlogic.arrays import Ints
from xlogic.errors import DataError, ModelError, suggestion
from xlogic.results.surrogate_check import StandIn
from xlogic.schema import Mapping, Schema
from xlogic.surrogate.opaque import Opaque

KINDS: dict[str, Callable[[], Any]] = {
    "boosted": lambda: HistGradientBoostingClassifier(
        max_iter=60, max_depth=4, learning_rate=0.3, l2_regularization=1.0, early_stopping=False, random_state=0
    ),
    "tree": lambda: DecisionTreeClassifier(max_leaf_nodes=128, min_samples_leaf=5, random_state=0),
}
FEWEST_ROWS = 40  # With fewer, under ten rows are held out, and fidelity says nothing.
MOST_ROWS = 40_000  # This bounds the time that fitting and the opaque model's predictions take.
HELD_OUT = 0.25  # The perturbation tests draw on these rows too, so the share is a large one.
MIXED_ROWS = 20_000  # On most data sets this outnumbers the real rows, and it still fits in seconds.
MOST_LEVELS = 32  # Rarer levels share one column, so that a key cannot make the encoding huge.
MOST_CLASSES = 50  # More different answers than this are likely scores, and each class needs its own trees.


class Fit(NamedTuple):
    """A fitted surrogate, and how well it agrees with the opaque model."""

    model: Pipeline
    stand_in: StandIn
    held_out: Ints  # The positions of the rows that it has not seen.


def fitted(opaque: Opaque, table: pd.DataFrame, schema: Schema, kind: Any) -> Fit:
    if len(table) < FEWEST_ROWS:
        raise DataError(f"a surrogate needs {FEWEST_ROWS} rows to be fitted and tested, but the data has {len(table)}")
    model, random = make_pipeline(_encoder(opaque, table), _unfitted(kind)), np.random.default_rng(0)
    order = random.permutation(len(table))[:MOST_ROWS]
    held_out, seen = (np.sort(part) for part in np.split(order, [round(HELD_OUT * len(order))]))
    truth = opaque.predict(table.iloc[held_out])
    rows = _with_mixtures(table.iloc[seen], schema.mapping(list(map(str, table.columns))), random)
    classes = opaque.predict(rows)
    if not 2 <= (count := len(pd.unique(classes))) <= MOST_CLASSES:
        raise ModelError(
            f"the {opaque.name} gives {count} different answers on this data; a surrogate needs 2 to {MOST_CLASSES}"
        )
    try:
        model.fit(rows, pd.Series(classes).infer_objects())
        fidelity = float(np.mean(model.predict(table.iloc[held_out]) == truth))
    except (TypeError, ValueError) as error:
        raise DataError(f"no surrogate can be fitted to this data: {str(error).strip().splitlines()[0]}") from error
    return Fit(model, StandIn(opaque.name, fidelity), held_out)


def _unfitted(kind: Any) -> Any:
    if hasattr(kind, "get_params") and not isinstance(kind, type):
        return clone(kind)
    if kind not in list(KINDS):
        raise ModelError(f"unknown kind {kind!r}; {suggestion(kind, KINDS)}")
    return KINDS[kind]()


def _encoder(opaque: Opaque, table: pd.DataFrame) -> ColumnTransformer:
    """Each column is a number or a category as it is for the opaque model, or failing that as in the data."""
    numbers: list[int] = []
    categories: list[int] = []
    for j, (label, column) in enumerate(table.items()):
        place = opaque.place_of(label, table)
        need = opaque.known_needs().get(place)
        is_number = is_numeric_dtype(column) and not is_bool_dtype(column) and not (need and need.levels)
        if place not in opaque.unread:
            (numbers if is_number and column.notna().any() else categories).append(j)
    levels = OneHotEncoder(max_categories=MOST_LEVELS, handle_unknown="infrequent_if_exist", sparse_output=False)
    floats = StandardScaler(with_mean=False, with_std=False)  # Unlike "passthrough", it reads pandas' NA.
    return ColumnTransformer([("numbers", floats, numbers), ("categories", levels, categories)])


def _with_mixtures(table: pd.DataFrame, mapping: Mapping, random: np.random.Generator) -> pd.DataFrame:
    """The rows, and others that take up to half their features from further rows.

    Witnesses and perturbations are such mixtures, so the surrogate must be faithful there too.
    """
    own, rates = random.integers(len(table), size=MIXED_ROWS), random.uniform(0, 0.5, MIXED_ROWS)
    sources: dict[str | None, Ints] = {}
    for feature in (*mapping.features, *mapping.formulas):
        mixed = np.where(random.random(MIXED_ROWS) < rates, random.integers(len(table), size=MIXED_ROWS), own)
        columns = (mapping.attribute(feature).dummies or {feature: feature}).values()
        sources |= dict.fromkeys(columns, np.append(np.arange(len(table)), mixed))
    mixtures = {name: column.iloc[sources[str(name)]].reset_index(drop=True) for name, column in table.items()}
    return pd.DataFrame(mixtures)

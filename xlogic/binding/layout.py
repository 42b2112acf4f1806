"""Which features a model has, and of what type: by the schema, else the model and its encoders, else the data."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype
from scipy import sparse

from xlogic.errors import DataError
from xlogic.importers.source import Source
from xlogic.model.features import Feature, Layout, plain, require_columns
from xlogic.schema import Attribute, Mapping


def as_table(rows: Any, columns: Sequence[Hashable] | None, source: Source) -> pd.DataFrame:
    """Rows as a DataFrame. An array takes these column names, or x0, x1, ..."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series | dict):
        return (
            pd.DataFrame([dict(rows)]) if not any(map(np.ndim, dict(rows).values())) else pd.DataFrame(rows)
        )
    if isinstance(rows, list) and rows and isinstance(rows[0], dict):
        return pd.DataFrame(rows)
    array = (
        source.densified(rows)
        if sparse.issparse(rows)
        else np.atleast_2d(np.asarray(rows, None if isinstance(rows, np.ndarray) else object))
    )
    width = source.width if columns is None else len(columns)
    if array.ndim != 2 or array.shape[1] != width:
        raise DataError(
            f"expected a DataFrame, or an array with {width} columns, but got one of shape {np.shape(rows)}"
        )
    return pd.DataFrame(array, columns=columns or [f"x{j}" for j in range(width)]).infer_objects()


def input_columns(table: pd.DataFrame, source: Source) -> list[Hashable]:
    """The table's label for each of the model's columns. One that the model drops may be absent."""
    if source.names is None:
        if table.shape[1] == source.width:
            require_columns(list(map(str, table.columns)), list(table.columns))
            return list(table.columns)
        names = [f"x{j}" for j in range(source.width)]
        if not set(names) <= set(table.columns):
            raise DataError(
                f"the model was fitted on {source.width} unnamed columns, but the data has {table.shape[1]}; "
                "give exactly the model's columns, in its order"
            )
        return list(names)
    require_columns(
        [name for j, name in enumerate(source.names) if j not in source.dropped], list(table.columns)
    )
    labels = {str(label): label for label in table.columns}
    return [labels.get(name, name) for name in source.names]


def layout_of(table: pd.DataFrame, inputs: Sequence[Hashable], source: Source, mapping: Mapping) -> Layout:
    places, known = {str(label): j for j, label in enumerate(inputs)}, source.known_levels()
    features = []
    for name in mapping.features:
        attribute = mapping.attribute(name)
        if attribute.dummies:
            columns = [column for column in attribute.dummies.values() if column is not None]
            require_columns(columns, list(places))
            dtype = table[inputs[places[columns[0]]]].dtype
            features.append(Feature(name, dtype, tuple(attribute.dummies), tuple(attribute.dummies.values())))
        else:
            features.append(
                _feature(
                    table[inputs[places[name]]], attribute, known.get(places[name]), places[name] in known
                )
            )
    return Layout(tuple(label for label in inputs if label in table.columns), tuple(features))


def _feature(
    column: pd.Series, attribute: Attribute, known: tuple[Any, ...] | None, is_read: bool
) -> Feature:
    name, dtype = str(column.name), column.dtype
    is_boolean = is_bool_dtype(dtype) or infer_dtype(column.dropna()) == "boolean"
    is_declared = attribute.levels is not None or attribute.type in ("category", "boolean")
    is_category = is_boolean or is_declared or known is not None or isinstance(dtype, pd.CategoricalDtype)
    if not is_category and (is_read or is_numeric_dtype(dtype)):
        if dtype.kind in "mM":
            raise DataError(
                f"the column {name!r} holds dates or times, but the model needs numbers; convert it as in training"
            )
        return Feature(name, dtype if is_numeric_dtype(dtype) else np.dtype(np.float64))
    seen = (
        list(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else list(column.dropna().unique())
    )
    nones = [None] * (dtype == object and any(value is None for value in column[column.isna()]))
    both = (
        [False, True]
        if is_boolean
        else [0, 1]
        if attribute.type == "boolean" and is_numeric_dtype(dtype)
        else []
    )
    # Where the data and the model spell a level differently, as 1 and 1.0, the data's spelling is kept.
    spelling = {level: level for level in (*(known or ()), *(attribute.levels or ()), *both, *seen, *nones)}
    spelling.update({level: level for level in seen})
    levels = tuple(_exact(spelling[level]) for level in dict.fromkeys((*both, *spelling)))
    return Feature(name, np.dtype(object) if None in levels else dtype, levels)


def _exact(level: Any) -> Any:
    return float(level) if isinstance(level, np.floating) else plain(level)

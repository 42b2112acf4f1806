"""Which features a model has, and of what type: by the schema, else the model, else the data."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype
from scipy import sparse

from xlogic.arrays import Array
from xlogic.conditions import names_in
from xlogic.errors import DataError, SchemaError
from xlogic.formulas import names_in as names_read
from xlogic.importers.source import Need, Source
from xlogic.importers.spec import unnamed
from xlogic.importers.unread import computed_columns, unread_columns
from xlogic.model.features import Feature, Layout, agreed, is_missing, plain, require_columns
from xlogic.model.frames import by_name, occurring, sparse_table
from xlogic.schema import Attribute, Mapping
from xlogic.spelling import spelt

NOT_READ = "(not read)"
# A category with fewer keeps its levels even if no split tests it, so that conditions can name them.
MOST_IDLE_LEVELS = 20


def as_table(rows: Any, columns: Sequence[Hashable] | None, source: Source) -> pd.DataFrame:
    """Rows as a DataFrame that the model reads the same. An array takes these column names, or x0, x1, ..."""
    rows = by_name(rows, bool(source.steps))
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series | dict):
        return pd.DataFrame(rows) if any(map(np.ndim, dict(rows).values())) else pd.DataFrame([dict(rows)])
    if isinstance(rows, list) and rows and isinstance(rows[0], dict):
        return pd.DataFrame(rows)
    is_sparse = sparse.issparse(rows)
    if is_sparse:
        array = rows.reshape(1, -1) if rows.ndim == 1 else rows
    else:
        array = np.atleast_2d(np.asarray(rows, None if isinstance(rows, np.ndarray) else object))
    width = source.width if columns is None else len(columns)
    if array.ndim != 2 or array.shape[1] != width:
        shape = np.shape(rows)
        raise DataError(f"expected a DataFrame, or an array with {width} columns, but got one of shape {shape}")
    has_xgboost = any(np.isnan(spec.absent) for spec in source.branches)
    if is_sparse and source.steps and has_xgboost and rows.nnz > rows.count_nonzero():
        raise DataError("XGBoost tells this matrix's stored zeros from absent ones; call eliminate_zeros()")
    table = sparse_table(array, agreed(_absent(source))) if is_sparse else pd.DataFrame(array).infer_objects()
    for place in _narrowed(array, source):
        table[place] = _in_float32(table[place])
    return table.set_axis(list(columns or unnamed(width)), axis=1)


def _in_float32(column: pd.Series) -> pd.Series:
    """The column in its own type, with each value rounded to a float32."""
    return pd.Series(column.to_numpy().astype(np.float32)).astype(column.dtype)


def _absent(source: Source) -> float | None:
    """What the model reads where a sparse matrix has no entry. Steps take such a matrix as it is."""
    as_missing = [not spec.steps and np.isnan(spec.absent) for spec in source.branches]
    return np.nan if all(as_missing) else None if any(as_missing) else 0


def _narrowed(rows: Any, source: Source) -> set[int]:
    """The columns of an integer array that the model rounds to float32, unlike those of a DataFrame."""
    if not _is_matrix(rows) or rows.dtype.kind not in "iu" or source.dropped:
        return set()
    dtypes = [rows.dtype] * source.width
    return source.cast_once(dtypes, framed=False) - source.cast_once(dtypes, framed=True)


def _is_matrix(rows: Array) -> bool:
    return isinstance(rows, np.ndarray) or sparse.issparse(rows)


def rows_to_predict(rows: Any, layout: Layout, inputs: Sequence[Hashable], source: Source) -> pd.DataFrame:
    """A column for each feature. Those that the model drops need not be given."""
    table = as_table(rows, layout.columns, source)
    if sparse.issparse(rows) and source.steps and not isinstance(layout.features[0].dtype, pd.SparseDtype):
        raise DataError("these rows are sparse but the data was not, and steps tell the two apart; pass both alike")
    is_unnamed = source.names is None and not set(map(str, table.columns)) & {*layout.names, *map(str, inputs)}
    if is_unnamed and table.shape[1] == source.width:
        table = table.set_axis(list(inputs), axis=1)
    dropped = {str(inputs[place]) for place in source.dropped} & set(layout.names) - layout.unread
    dropped -= {layout.names[v] for v in layout.sources_of(feature.name for feature in layout.derived)}
    return layout.collapsed(table.assign(**dict.fromkeys(dropped, np.nan)))


def input_columns(table: pd.DataFrame, source: Source) -> list[Hashable]:
    """The table's label for each of the model's columns. One that the model drops may be absent."""
    if source.names is None:
        if table.shape[1] == source.width:
            require_columns(list(map(str, table.columns)), list(table.columns))
            return list(table.columns)
        names = unnamed(source.width)
        if not set(names) <= set(table.columns):
            raise DataError(
                f"the model was fitted on {source.width} unnamed columns, but the data has {table.shape[1]}; "
                "give exactly the model's columns, in its order"
            )
        return list(names)
    spellings = list(map(source.spelled, table.columns))
    require_columns([name for j, name in enumerate(source.names) if j not in source.dropped], spellings)
    labels = dict(zip(spellings, table.columns, strict=True))
    return [labels.get(name, name) for name in source.names]


def layout_of(data: Any, table: pd.DataFrame, inputs: Sequence[Hashable], source: Source, mapping: Mapping) -> Layout:
    """`table` is `data` as a DataFrame. The columns that have formulas follow the features, as if they were some."""
    places, given = {str(label): j for j, label in enumerate(inputs)}, table.dtypes.to_dict()
    if sparse.issparse(data) and not source.steps:  # Only steps tell sparse columns from dense ones.
        given = {label: dtype.subtype for label, dtype in given.items()}
    dtypes = [given.get(label, np.dtype(float)) for label in inputs]
    needs, narrowed = source.needs(dtypes), _narrowed(data, source)
    if _is_matrix(data) and data.dtype.kind in "biuf" and any(n.categories is not None for n in needs.values()):
        raise DataError("the model was fitted on pandas categories; give the data as a DataFrame of their levels")
    cast_once = source.cast_once(dtypes, framed=True) | narrowed
    by_all = set.intersection(*(unread_columns(spec.steps, source.width, spec.ignored) for spec in source.branches))
    unread = {str(inputs[place]) for place in by_all}
    computed = set().union(*(computed_columns(spec.steps, source.width) for spec in source.branches))
    if len(source.branches) == 1:  # A need has the keys of only one member of an ensemble.
        idle = (j for j, need in needs.items() if j not in computed and _is_idle_key(need, table[inputs[j]]))
        unread |= {str(inputs[j]) for j in idle}
    constrained = set().union(*(names_in(constraint.condition) for constraint in mapping.constraints))
    constrained = constrained.union(mapping.formulas, *map(names_read, mapping.formulas.values()))
    labels = {str(label): label for label in given}

    def feature_named(name: str) -> Feature:
        attribute = mapping.attribute(name)
        columns = [column for column in (attribute.dummies or {name: name}).values() if column is not None]
        # Through a constraint or a formula, a column that the model drops still bears on those that it reads.
        is_unread = unread.issuperset(columns) and name not in constrained
        if attribute.dummies:
            require_columns(columns, list(given))
            dtype = dtypes[places[columns[0]]]
            return Feature(name, dtype, tuple(attribute.dummies), tuple(attribute.dummies.values()), unread=is_unread)
        if name not in labels:  # Only a formula gives it.
            return Feature(name, np.dtype(float))
        if name not in places:
            return _feature(name, given[labels[name]], occurring(table[labels[name]]), attribute, None)
        place = places[name]
        if is_unread and place in needs and needs[place].keys:  # CatBoost rejects a missing level even there.
            return Feature(name, np.dtype(object), (NOT_READ,), unread=True)
        if is_unread:
            return Feature(name, np.dtype(float), (), unread=True)
        feature = _feature(name, dtypes[place], occurring(table[inputs[place]]), attribute, needs.get(place))
        if feature.dtype == np.float16:
            feature = _widened(feature, place in computed)
        return replace(feature, cast_once=place in cast_once, narrowed=place in narrowed)

    columns = tuple(label for label in inputs if label in given)
    return Layout(
        columns, tuple(map(feature_named, (*mapping.features, *mapping.formulas))), _absent(source), bool(source.steps)
    )


def _is_idle_key(need: Need, column: pd.Series) -> bool:
    """Whether a column is a category that no split tests, with so many levels that it is likely a key or a name."""
    is_idle = need.keys is not None and not (need.keys.tested or need.keys.positional)
    return is_idle and column.astype(str).nunique() > MOST_IDLE_LEVELS


def _widened(feature: Feature, is_computed_with: bool) -> Feature:
    """A float16 column as float32, which holds all its values. Steps would give other results in that type."""
    if feature.levels is None and is_computed_with:
        raise DataError(
            f"the column {feature.name!r} is float16, in which a step would compute too coarsely to be followed; "
            "convert it to float32, for the model too"
        )
    return replace(feature, dtype=np.dtype(np.float32))


def _feature(name: str, dtype: Any, column: pd.Series, attribute: Attribute, need: Need | None) -> Feature:
    known, categories = (None, None) if need is None else (need.levels, need.categories)
    is_boolean = is_bool_dtype(dtype) or infer_dtype(column) == "boolean"
    is_declared = attribute.levels is not None or attribute.type in ("category", "boolean")
    is_category = is_boolean or is_declared or known is not None or isinstance(dtype, pd.CategoricalDtype)
    if not is_category and (need is not None or is_numeric_dtype(dtype)):
        if dtype.kind in "mM":
            raise DataError(
                f"the column {name!r} holds dates or times, but the model needs numbers; convert it as in training"
            )
        number = Feature(name, dtype if is_numeric_dtype(dtype) else np.dtype(np.float64))
        values = np.append(number.encode_all(column), np.array([attribute.min, attribute.max], float))
        values = values[abs(values) < 1e30]
        return replace(number, span=(float(values.min()), float(values.max()))) if len(values) else number
    try:
        seen = list(dtype.categories if isinstance(dtype, pd.CategoricalDtype) else column.dropna().unique())
    except TypeError:
        raise DataError(f"column {name!r} holds lists or objects; give one value a cell") from None
    if categories is not None:  # Just those that the model knows: XGBoost rejects a type with any other.
        dtype = column.astype("category").dtype
        dtype = pd.CategoricalDtype(categories, dtype.ordered) if len(categories) else dtype
    nones = [None] * (dtype == np.dtype(object) and any(value is None for value in column[column.isna()]))
    is_flag = attribute.type == "boolean" and is_numeric_dtype(dtype)
    both = [False, True] if is_boolean else [0, 1] if is_flag else []
    declared = declared_levels(attribute, dtype) or ()
    _require_known_spelling(name, declared, {*(known or ()), *both, *seen})
    # A level has its first place and its last spelling. So between 1 and 1.0, the data's spelling is kept.
    spelling = {level: level for level in (*both, *(known or ()), *declared, *both, *seen, *nones)}
    if is_boolean and categories is not None:  # pandas does not find True among the categories 0 and 1.
        spelling.update({level: level for level in categories.tolist()})
    levels = tuple(map(_exact, spelling.values()))
    return Feature(name, np.dtype(object) if None in levels else dtype, levels, known=_familiar(need, levels))


def _familiar(need: Need | None, levels: tuple[Any, ...]) -> tuple[Any, ...]:
    """The levels that are no surprise. Unless the model names them all, they are those of the data and the schema."""
    known = (*need.levels, *need.marks) if need and need.levels and not (need.keys and need.keys.others) else levels
    return tuple(_exact(level) for level in known if not is_missing(level))


def _require_known_spelling(name: str, declared: Sequence[Any], known: set[Any]) -> None:
    """Otherwise the level that was meant would drop out of the domain, and out of every proof."""
    left_out = list(known.difference(declared))
    for level in (level for level in declared if level not in known):
        if (meant := spelt(level, left_out)) != level:
            raise SchemaError(f"the schema gives {name!r} the level {level!a}, but the model spells it {meant!a}")


def declared_levels(attribute: Attribute, dtype: Any) -> tuple[Any, ...] | None:
    """The schema's levels as a column of this type holds them."""
    if attribute.levels is None or dtype != np.float32:
        return attribute.levels
    return tuple(float(np.float32(level)) if isinstance(level, float) else level for level in attribute.levels)


def _exact(level: Any) -> Any:
    return float(level) if isinstance(level, np.floating) else plain(level)

"""Features, and the passage between the user's tables and rows of floats."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from xlogic.arrays import Array, Floats
from xlogic.errors import DataError, suggestion
from xlogic.formulas import Formula
from xlogic.model.definitions import Definitions, definition_of
from xlogic.model.frames import by_name, densified, out_of_index

NEW_LEVEL = -1.0  # The code of a value that is not yet among a category's levels.


def is_missing(value: object) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or value != value


def plain(value: Any) -> Any:
    """A Python value in place of a numpy scalar. A float32 keeps the short spelling that it was given."""
    if isinstance(value, np.float32):
        return float(str(value))
    if isinstance(value, np.datetime64 | np.timedelta64):  # Its `item` may be a bare count of nanoseconds.
        return pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True, eq=False)
class Feature:
    """One thing that a reason can name: a column, or the 0/1 columns of one category."""

    name: str
    dtype: Any  # Of its column, as the model is given it.
    levels: tuple[Any, ...] | None = None  # None for a number. Encoders count None as a level, unlike NaN.
    dummies: tuple[str | None, ...] | None = None  # If the model reads it as 0/1 columns: that of each level.
    cast_once: bool = False  # The model casts its integers straight to float32, not by way of float64.
    narrowed: bool = False  # And only in an array. So values are kept to float32, and a DataFrame reads the same.
    span: tuple[float, float] = (0.0, 0.0)  # Of a number, in the data and the schema.
    known: tuple[Any, ...] | None = None  # The levels that the model was fitted on, if it tells.
    unread: bool = False  # The model never reads it. Each value is held as `blank`, so that none can be shown.
    # These four are for a derived column, which is no feature but is typed like one.
    formula: Formula | None = None  # It is computed in float64, and spells out any other rounding.
    written: str = ""  # The formula as the schema has it.
    shown_as: str = ""  # If it is hidden, any name that a step has for it, under which its changes are shown.
    may_be_infinite: bool = True  # Unless the model then rejects the row.

    @property
    def hidden(self) -> bool:
        """Whether it is a derived column that no user has named, such as one that a step makes."""
        return self.formula is not None and not self.written

    @cached_property
    def codes(self) -> dict[Any, float]:
        return {level: float(code) for code, level in enumerate(self.levels or ())}

    @cached_property
    def single(self) -> bool:
        stored = getattr(self.dtype, "numpy_dtype", getattr(self.dtype, "subtype", self.dtype))
        return self.levels is None and (self.narrowed or stored == np.float32)

    @cached_property
    def _known(self) -> frozenset[Any]:
        return frozenset(self.known or ())

    @property
    def blank(self) -> float:
        """Stands for every value of an unread feature: missing or, if the model rejects that, its only level."""
        return 0.0 if self.levels and not self.dummies else np.nan

    def is_unknown(self, level: Any) -> bool:
        return bool(self.known) and level not in self._known and not is_missing(level)

    def hint(self, level: Any) -> str:
        """The known level that is nearest to an unknown one, as the end of a message."""
        return suggestion(level, self.known or ())

    @property
    def _none_is_level(self) -> bool:
        return not (self.levels is None or self.dummies or isinstance(self.dtype, pd.CategoricalDtype))

    def encode(self, value: Any) -> float:
        if self.unread:
            return self.blank
        try:
            if self.levels is not None:
                code = self.codes.get(value)
                return self._unknown(value) if code is None else code
            if self.cast_once and isinstance(value, int | np.integer):
                value = _rounding_once(np.array([value]))[0]
            return np.nan if is_missing(value) else float(np.float32(value) if self.single else value)
        except (TypeError, ValueError, OverflowError):
            kind = "a number" if self.levels is None else "a single level"
            raise DataError(f"column {self.name!r} holds {value!r}, but the model needs {kind} there") from None

    def _unknown(self, level: Any) -> float:
        if is_missing(level):
            return NEW_LEVEL if level is None and self._none_is_level and self.dtype.kind == "O" else np.nan
        if self.dummies:
            raise DataError(f"{self.name!r} has no column for {level!r}; {suggestion(level, self.codes)}")
        return NEW_LEVEL

    def encode_all(self, column: pd.Series) -> Floats:
        if self.unread:
            return np.full(len(column), self.blank)
        if self.levels is None and pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(np.float64, na_value=np.nan)
            if self.cast_once and column.dtype.kind in "iu":
                values = np.where(column.isna(), np.nan, _rounding_once(column.fillna(0).to_numpy()))
            with np.errstate(over="ignore"):
                return values.astype(np.float32).astype(np.float64) if self.single else values
        try:
            places, distinct = pd.factorize(column)
        except TypeError:
            raise DataError(f"column {self.name!r} holds lists or objects; give one value a cell") from None
        codes = np.array([*map(self.encode, distinct), np.nan])[places]
        if self._none_is_level and column.dtype == object:
            codes[[place for place in np.flatnonzero(places < 0) if column.iat[place] is None]] = self.codes.get(
                None, NEW_LEVEL
            )
        return codes

    def decode(self, value: float) -> Any:
        if np.isnan(value):
            return np.nan
        if self.levels is not None:
            return self.levels[int(value)]
        if pd.api.types.is_integer_dtype(self.dtype) and float(value).is_integer():
            return int(value)
        return plain(np.float32(value)) if self.single else float(value)

    def column(self, values: Sequence[Any]) -> Any:
        """These values in the feature's type, or in a wider one if they do not fit it."""
        dtype = self.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            new = [value for value in dict.fromkeys(values) if not is_missing(value) and value not in dtype.categories]
            return pd.Categorical(
                values, dtype.categories.append(pd.Index(new)) if new else dtype.categories, dtype.ordered
            )
        given = pd.Series(values, dtype=object)
        if isinstance(dtype, pd.SparseDtype):  # Made from objects, it would store its zeros.
            return replace(self, dtype=dtype.subtype).column(values).pipe(_sparse)
        if self.levels is None and dtype.kind in "iu" and any(isinstance(v, int) and abs(v) >= 2**63 for v in values):
            with suppress(OverflowError, TypeError, ValueError):
                return given.astype(dtype)
            return given.astype("Float64").astype(float)  # A booster would reject a column of Python's long integers.
        if isinstance(dtype, np.dtype) and dtype.kind in "biu":
            with np.errstate(invalid="ignore"):
                inferred = given.infer_objects()
                fits = inferred.dtype.kind in "biuf" and (inferred.to_numpy().astype(dtype) == inferred).all()
            return inferred.astype(dtype) if fits else inferred
        try:
            return given.astype(dtype)
        except (TypeError, ValueError):
            return given.infer_objects()


def _sparse(column: pd.Series) -> pd.Series:
    return column.astype(pd.SparseDtype(column.dtype, False if column.dtype.kind == "b" else 0))


def _rounding_once(integers: Array) -> Floats:
    """The nearest float64 of each integer among those that round to the same float32 as the integer does."""
    near, narrow = integers.astype(np.float64), integers.astype(np.float32)
    return np.where(near.astype(np.float32) == narrow, near, np.nextafter(near, narrow))


class Row(NamedTuple):
    """A row as it was given, and as floats."""

    raw: list[Any]  # Each feature's value as the user gave it.
    values: Floats


@dataclass(frozen=True, eq=False)
class Layout:
    """The model's input columns and the features that they stand for.

    A `derived` column is no feature. A row of floats has only the features, from which it is computed where needed.
    """

    columns: tuple[Hashable, ...]
    features: tuple[Feature, ...]
    absent: float | None = 0  # What the model reads where a sparse row has no entry. None if its members differ.
    has_steps: bool = False  # Whether scikit-learn's steps read the rows first.
    derived: tuple[Feature, ...] = ()  # Each formula reads only features and earlier derived columns.
    beside: tuple[str, ...] = ()  # The features that are not among the model's columns, and that only formulas read.

    @cached_property
    def flat(self) -> "Layout":
        """The layout that has each derived column as a further feature, as a model's variables do."""
        return replace(self, features=(*self.features, *self.derived), derived=()) if self.derived else self

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(definition_of(feature, self.flat.features, self.flat.index) for feature in self.derived)

    def with_derived(self, more: Sequence[Feature]) -> "Layout":
        return replace(self, derived=(*self.derived, *more)) if more else self

    def completed(self, rows: Floats) -> Floats:
        """Rows of features, followed by their derived columns."""
        return self.definitions.computed(rows[:, : len(self.features)]) if self.derived else rows

    def sources_of(self, names: Iterable[str]) -> list[int]:
        """The features among these names, and those from which the others are computed."""
        named = np.isin(np.arange(len(self.flat.features)), [self.flat.index[name] for name in names])
        return np.flatnonzero(self.definitions.ancestors(named)[: len(self.features)]).tolist()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def unread(self) -> frozenset[str]:
        return frozenset(feature.name for feature in self.features if feature.unread)

    @cached_property
    def with_unknown_levels(self) -> tuple[int, ...]:
        """The features that have a level which the model does not know."""
        return tuple(v for v, f in enumerate(self.features) if any(map(f.is_unknown, f.levels or ())))

    @cached_property
    def _needed(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.unread)

    @cached_property
    def _labels(self) -> dict[str, Hashable]:
        return {str(column): column for column in self.columns}

    @cached_property
    def _all_doubles(self) -> bool:
        return all(f.levels is None and not (f.single or f.cast_once or f.unread) for f in self.features)

    def row_at(self, point: Floats) -> Row:
        return Row([feature.decode(value) for feature, value in zip(self.features, point, strict=True)], point)

    def row(self, row: Any) -> Row:
        """Read a Series, a one-row frame of any library, a dict, a named tuple or a 1-D array."""
        row = by_name(row, self.has_steps)
        if isinstance(row, pd.Series):
            raw = self._pick(self._labels_of(row.index), row.tolist())
        elif isinstance(row, Mapping):
            raw = self._pick(list(row), list(row.values()))
        elif isinstance(row, pd.DataFrame):
            if len(row) != 1:
                raise DataError(f"expected one row, but the table has {len(row)}; pick one, as in data.iloc[0]")
            row = out_of_index(row, self.beside)
            raw = self._pick(self._labels_of(row.columns), row.to_numpy(object)[0].tolist())
        else:
            row = (
                row if isinstance(row, np.ndarray) or not sparse.issparse(row) else densified(row, agreed(self.absent))
            )
            array = np.asarray(row, None if isinstance(row, np.ndarray) else object)
            if array.shape not in {(len(self.columns),), (1, len(self.columns))}:
                raise DataError(f"a row needs {len(self.columns)} values, but this one has shape {array.shape}")
            raw = self._pick(list(self.columns), array.ravel().tolist())
        if self._all_doubles and {int, float} >= set(map(type, raw)):
            return Row(raw, np.array(raw, np.float64))
        return Row(raw, np.array([feature.encode(value) for feature, value in zip(self.features, raw, strict=True)]))

    def _labels_of(self, index: pd.Index) -> list[Any]:
        """Listing labels is slow beside a small query, and the rows of one table share theirs."""
        last, labels = vars(self).get("_last", (None, None))
        if not index.is_(last):
            vars(self)["_last"] = index, (labels := index.tolist())
        return labels

    def _pick(self, labels: list[Any], values: list[Any]) -> list[Any]:
        if tuple(labels) == self.names:
            return values
        if any(feature.dummies for feature in self.features):
            return list(self.collapsed(pd.DataFrame([values], columns=labels, dtype=object)).iloc[0])
        given = dict(zip(map(str, labels), values, strict=True))
        require_columns(self._needed, labels)
        return [given.get(name) for name in self.names]

    def collapsed(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with one column for each feature. Those that the model does not read need not be given."""
        table = table.set_axis(labels := list(map(str, table.columns.tolist())), axis=1)
        if tuple(labels) == self.names and not self.unread:  # The steps below outlast fifty small searches.
            return table
        table = out_of_index(table, self.beside).drop(columns=list(self.unread), errors="ignore")
        packed: dict[str, Any] = dict.fromkeys(self.unread, np.nan)
        packed |= {f.name: _pack(f, table) for f in self.features if f.dummies and not (f.unread or f.name in table)}
        require_columns([name for name in self.names if name not in packed], table.columns.tolist())
        return table.assign(**packed)[list(self.names)]

    def encode(self, collapsed: pd.DataFrame) -> Floats:
        is_plain = self._all_doubles and tuple(collapsed.columns.tolist()) == self.names
        if is_plain and all(isinstance(stored, np.dtype) and stored.kind in "fiu" for stored in collapsed.dtypes):
            return np.array(collapsed.to_numpy(np.float64), order="C")
        return np.stack([feature.encode_all(collapsed[feature.name]) for feature in self.features], axis=1)

    def frame(self, points: Floats, base: Row | None = None, with_sources: bool = False) -> pd.DataFrame:
        """Points as a table that the model takes. Values equal to `base`'s are exactly as it gave them.

        `with_sources`, the features that only formulas read are its index, where they do not disturb the model.
        """
        columns: dict[str, Any] = {}
        points = self.completed(points) if self.derived else points
        for place, feature in enumerate(self.flat.features):
            values = points[:, place]
            if feature.dummies:
                for code, name in enumerate(feature.dummies):
                    columns[str(name)] = pd.Series(values == code).astype(feature.dtype)
            elif feature.levels is None and feature.dtype in (np.float32, np.float64):
                columns[feature.name] = values.astype(feature.dtype)
            else:
                decoded = list(map(feature.decode, values))
                is_exact = feature.levels is None and not feature.single and place < len(self.features)
                if is_exact and base is not None and isinstance(base.raw[place], int | np.integer):
                    decoded = [
                        base.raw[place] if v == base.values[place] else d for v, d in zip(values, decoded, strict=True)
                    ]
                columns[feature.name] = feature.column(decoded)
        beside = list(self.beside) if with_sources else []
        labels = self._labels | {name: name for name in beside}
        table = pd.DataFrame({label: columns[name] for name, label in labels.items()})
        return table.set_index(beside) if beside else table


def require_columns(needed: Sequence[str], labels: Sequence[Any]) -> None:
    given = list(map(str, labels))
    if absent := sorted(set(needed) - set(given), key=list(needed).index):
        unused = set(given) - set(needed)
        hint = suggestion(absent[0], unused) if unused else ""
        remedy = hint if hint.startswith("did") else "give a value for each of the model's columns"
        raise DataError(f"the model needs the column {', '.join(map(repr, absent))}, which is absent; {remedy}")
    if len(set(given)) < len(given) and (twice := [name for name in needed if given.count(name) > 1]):
        raise DataError(f"the column {twice[0]!r} appears more than once; keep one")


def _pack(feature: Feature, table: pd.DataFrame) -> pd.Series:
    """The level that each row's 0/1 columns spell."""
    assert feature.dummies and feature.levels
    names = [name for name in feature.dummies if name is not None]
    require_columns(names, table.columns.tolist())
    flags = table[names].to_numpy(np.float64)
    if len(wrong := np.flatnonzero(~np.isin(flags, (0, 1)).all(axis=1) | (flags.sum(axis=1) > 1))):
        found = dict(zip(names, flags[wrong[0]].tolist(), strict=True))
        raise DataError(f"at most one column of {feature.name!r} may be 1 and the rest must be 0, but found {found}")
    level_of = dict(zip(feature.dummies, feature.levels, strict=True))
    levels = np.array([*(level_of[name] for name in names), level_of.get(None, np.nan)], object)
    return pd.Series(levels[np.where(flags.any(axis=1), flags.argmax(axis=1), -1)], table.index, dtype=object)


def agreed(absent: float | None) -> float:
    """The value of a sparse matrix's absent entries. An ensemble that has none can still take dense rows."""
    if absent is None:
        raise DataError(
            "XGBoost reads a sparse matrix's absent entries as missing, and this ensemble's other members read them "
            "as 0; fit and explain it on dense rows"
        )
    return absent

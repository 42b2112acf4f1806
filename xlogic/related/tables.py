"""A model's aggregates over the tables of their records: one row's records, and the check of many rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from xlogic.arrays import Bools, Floats, Ints
from xlogic.errors import DataError
from xlogic.model.frames import by_name
from xlogic.related.cells import numbers
from xlogic.related.keys import require_exact
from xlogic.related.records import Related, related_by
from xlogic.related.table import Table, label_of
from xlogic.related.walks import Walks, route, row_columns
from xlogic.schema.aggregates import Aggregation, Chain, Reading

# A check joins ever more rows at once, up to these many rows and about these many records, which bounds its memory.
ROWS_AT_ONCE, WAYS_AT_ONCE = 2000, 200_000
ROUNDING = 1e-12  # Relative to the terms' sizes. Adding a million of them in another order errs by less.
SINGLE_ROUNDING = 2.0**-21  # The same for a column of float32.

Opener = Callable[[str], Table | None]  # This gives an entity's table, if the user gave one.


def checked_tables(
    given: "Tables | Opener | None", aggregations: Mapping[str, Aggregation], data: pd.DataFrame
) -> "Tables | None":
    """The tables of some aggregates, which the data agrees with. A copy of an Explainer has checked them already."""
    if given is None or isinstance(given, Tables):
        return given
    if not aggregations:
        raise DataError(
            "tables were given, but the model reads no aggregate of the schema; check the aggregates' names"
        )
    tables = Tables(aggregations, given)
    tables.check(data)
    return tables


class Tables:
    """The tables that some aggregates need. `aggregations` is keyed by the column that holds each aggregate."""

    def __init__(self, aggregations: Mapping[str, Aggregation], opened: Opener) -> None:
        self.aggregations = dict(aggregations)
        self.tables: dict[str, Table] = {}
        self.routes = {column: route(aggregation) for column, aggregation in aggregations.items()}
        self.row_columns = row_columns(aggregations.values())
        self._surveys: dict[tuple[str, str], Any] = {}
        self._index_names: list[Any] = []  # Those of the data, which a row that is a Series has lost.
        for column, aggregation in aggregations.items():
            for link in self.routes[column]:
                if (table := self.tables.get(link.end) or opened(link.end)) is None:
                    raise DataError(
                        f"{column!r} is {aggregation}, which needs the table of {link.end}; add it, as in "
                        f"tables={{{link.end!r}: frame}} or --table {link.end}=FILE"
                    )
                self.tables[link.end] = table

    def survey(self, question: Literal["has_missing", "extremes", "levels"], reading: Reading) -> Any:
        """A table's answer about a whole column. It is kept, so that a copy has the same domain and need not ask."""
        if (question, reading.name) not in self._surveys:
            self._surveys[question, reading.name] = getattr(self.tables[reading.entity], question)(reading.column)
        return self._surveys[question, reading.name]

    def related(self, row: Any) -> Related:
        """A row's records. Any aggregate that the row holds must agree with them."""
        for table in (self.tables[entity] for one in self.aggregations.values() for entity in one.related):
            if table.database and not table.key:
                raise DataError(
                    f"the table of {table.entity} has no primary key to name its records by; declare a `key`"
                )
        rows = self._framed(row)
        walks = self._walks(rows, self.routes.values())
        self._require_agreement(rows, walks)
        return related_by(self.aggregations, walks, self.locator(rows))

    def locator(self, row: Any) -> dict[str, Any]:
        """The cells of a row that lead to its records. `related` takes them in place of the row."""
        return {name: cells.tolist()[0] for name, cells in self.locators(self._framed(row)).items()}

    def locators(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        """The same for many rows, as columns."""
        frames = self._owners(rows)
        return {f"{owner}.{name}": cells for owner, frame in frames.items() for name, cells in frame.items()}

    def check(self, data: pd.DataFrame) -> None:
        """Raise DataError, with a row, unless the data's aggregates are those of their records."""
        self._index_names = list(data.index.names)
        for chain in dict.fromkeys(self.routes.values()):
            places, count = self._to_check(chain, data), 1
            while len(places):
                some, places = places[:count], places[count:]
                walks = self._walks(rows := data.iloc[some], [chain])
                self._require_agreement(rows, walks, some)
                ways = max(len(own.positions[own.owner]) for own in walks.values())
                count = max(1, min(4 * count, ROWS_AT_ONCE, count * WAYS_AT_ONCE // (ways + 1)))

    def _to_check(self, chain: Chain, data: pd.DataFrame) -> Ints:
        """The rows whose records are to be read. If one database has the whole chain, it clears the others itself."""
        tables: dict[str, Any] = {link.end: self.tables[link.end] for link in chain}
        if len(databases := {table.database for table in tables.values()}) > 1 or databases == {None}:
            return np.arange(len(data))
        from xlogic.related.pushdown import computed

        held = {column: cells for column, cells in self._held(data) if self.routes[column] == chain}
        if not held:
            return np.arange(0)
        given, rows = np.column_stack(list(map(numbers, held.values()))), self._owners(data)[chain[0].start]
        is_single, is_suspect = any(cells.dtype == np.float32 for cells in held.values()), np.zeros(len(data), bool)
        for places, values in computed(chain, [self.aggregations[column] for column in held], rows, tables):
            is_suspect[places] = ~agree(given[places], values, abs(values), is_single).all(axis=1)
        return np.flatnonzero(is_suspect)

    def _framed(self, row: Any) -> pd.DataFrame:
        row = by_name(row)
        if isinstance(row, pd.Series):
            labels = row.name if isinstance(row.name, tuple) else (row.name,)
            known = dict(zip(self._index_names, labels, strict=False)) if row.name is not None else {}
            row = {name: label for name, label in known.items() if name is not None} | row.to_dict()
        row = pd.DataFrame([dict(row)]) if isinstance(row, Mapping) else row
        if not isinstance(row, pd.DataFrame) or len(row) != 1:
            raise DataError("to find its records, give one row with its key: a Series, a dict or a one-row DataFrame")
        return row

    def _owners(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """For each entity that owns aggregates, what they read of the rows."""
        owners = {
            owner: pd.DataFrame({column: _cells(rows, owner, column).array for column in columns})
            for owner, columns in self.row_columns.items()
        }
        for first, *_ in self.routes.values():
            for column in first.start_columns:
                require_exact(owners[first.start][column])
        return owners

    def _walks(self, rows: pd.DataFrame, chains: Iterable[Chain]) -> dict[str, Walks]:
        """The walks of each aggregate that has one of these routes. Those that have the same route share theirs."""
        owners = self._owners(rows)
        walks: dict[Chain, Walks] = {}
        for chain in dict.fromkeys(chains):
            walks[chain] = Walks.along(chain, owners[chain[0].start], self.tables)
        return {column: walks[chain] for column, chain in self.routes.items() if chain in walks}

    def _held(self, rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        return ((str(label), cells) for label, cells in rows.items() if str(label) in self.aggregations)

    def _require_agreement(self, rows: pd.DataFrame, walks: Mapping[str, Walks], places: Ints | None = None) -> None:
        for column, cells in (held for held in self._held(rows) if held[0] in walks):
            aggregation, own = self.aggregations[column], walks[column]
            ways, values = own.terms(aggregation)
            owners = own.positions[own.owner][ways]
            counts = np.bincount(owners, minlength=len(rows))
            computed, sizes = (_grouped(each, owners, len(rows), aggregation) for each in (values, abs(values)))
            is_single = cells.dtype == np.float32 or own.is_single(aggregation)
            given = numbers(cells)
            for k in np.flatnonzero(
                ~agree(given, computed, sizes * (aggregation.function in ("sum", "mean")), is_single)
            ):
                chain = self.routes[column]
                key = ", ".join(f"{c} = {own.frames[own.owner][c].tolist()[k]!r}" for c in chain[0].start_columns)
                row = f"the row ({key})" if places is None else f"row {places[k]} of the data ({key})"
                joined = int((own.positions[own.owner] == k).sum())
                raise DataError(_contradiction(row, column, aggregation, given[k], computed[k], int(counts[k]), joined))


def agree(given: Floats, computed: Floats, sizes: Floats, is_single: bool) -> Bools:
    """Whether values differ by no more than the rounding of arithmetic on terms of that size."""
    slack = (SINGLE_ROUNDING if is_single else ROUNDING) * np.fmax(sizes, abs(computed))
    with np.errstate(invalid="ignore"):
        return (given == computed) | (abs(given - computed) <= slack) | (np.isnan(given) & np.isnan(computed))


def _grouped(values: Floats, owners: Ints, count: int, aggregation: Aggregation) -> Floats:
    function = "sum" if aggregation.function == "count" else aggregation.function
    aggregates = pd.Series(values).groupby(owners).agg(function)
    return aggregates.reindex(range(count), fill_value=0.0 if function == "sum" else np.nan).to_numpy()


def _cells(rows: pd.DataFrame, owner: str, column: str) -> pd.Series:
    """A column of the rows, or a level of their index."""
    for name in f"{owner}.{column}", column:
        if (label := label_of(name, list(rows.columns))) is not None:
            return rows[label]
        if (label := label_of(name, [level for level in rows.index.names if level is not None])) is not None:
            return rows.index.get_level_values(label).to_series()
    raise DataError(
        f"the rows lack {column!r}, which is needed to find the records of each {owner}; "
        "keep it as a column, which the model need not read, or as the index"
    )


def _contradiction(
    row: str, column: str, aggregation: Aggregation, given: float, computed: float, count: int, joined: int
) -> str:
    def shown(value: float) -> str:
        return "missing" if np.isnan(value) else f"{value:.15g}"

    advice = "mend the column, the table or the schema"
    if not count:
        cause = f"none of its {joined:,} records counts" if joined else "no record has its key"
        empty = f"leave a {aggregation.function} missing" if np.isnan(computed) else "give 0"
        advice = f"{cause}. If that is right, {empty}"
    elif abs(given - computed) <= min(0.5, 1e-2 * abs(computed)) and given == round(given, 6):
        advice = "if the column was rounded, give it unrounded"
    return (
        f"{row} has {column} = {shown(given)}, but {aggregation} is {shown(computed)}, "
        f"over {count:,} record{'s' * (count != 1)}; {advice}"
    )

"""A model's aggregates over the tables of their records: one row's records, and the check of many rows."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from xlogic.arrays import Bools, Floats
from xlogic.errors import DataError
from xlogic.model.frames import by_name
from xlogic.related.cells import numbers
from xlogic.related.keys import require_exact
from xlogic.related.records import Related, related_by
from xlogic.related.table import Table, label_of
from xlogic.related.walks import Walks, route, row_columns
from xlogic.schema.aggregates import Aggregation, Chain, Reading

ROWS_AT_ONCE = 1000  # Of the rows whose records are joined together, which bounds the memory of a check.
ROUNDING = 1e-12  # Relative to the terms' sizes. Adding a million of them in another order errs by less.
SINGLE_ROUNDING = 2.0**-21  # The same for a column of float32.


def checked_tables(
    given: "Tables | Mapping[str, Table] | None", aggregations: Mapping[str, Aggregation], data: pd.DataFrame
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

    def __init__(self, aggregations: Mapping[str, Aggregation], tables: Mapping[str, Table]) -> None:
        self.aggregations, self.tables = dict(aggregations), dict(tables)
        self.routes = {column: route(aggregation) for column, aggregation in aggregations.items()}
        self.row_columns = row_columns(aggregations.values())
        self._surveys: dict[tuple[str, str], Any] = {}
        self._index_names: list[Any] = []  # Those of the data, which a row that is a Series has lost.
        for column, aggregation in aggregations.items():
            for link in self.routes[column]:
                if link.end not in tables:
                    raise DataError(
                        f"{column!r} is {aggregation}, which needs the table of {link.end}; add it, as in "
                        f"tables={{{link.end!r}: frame}} or --table {link.end}=FILE"
                    )

    def survey(self, question: Literal["has_missing", "extremes", "levels"], reading: Reading) -> Any:
        """A table's answer about a whole column. It is kept, so that a copy has the same domain and need not ask."""
        if (question, reading.name) not in self._surveys:
            self._surveys[question, reading.name] = getattr(self.tables[reading.entity], question)(reading.column)
        return self._surveys[question, reading.name]

    def related(self, row: Any) -> Related:
        """A row's records. Any aggregate that the row holds must agree with them."""
        rows = self._framed(row)
        walks = self._walks(rows)
        self._require_agreement(rows, walks)
        return related_by(self.aggregations, walks, self.locator(rows))

    def locator(self, row: Any) -> dict[str, Any]:
        """The cells of a row that lead to its records. `related` takes them in place of the row."""
        frames = self._owners(self._framed(row))
        return {
            f"{owner}.{name}": cells.tolist()[0] for owner, frame in frames.items() for name, cells in frame.items()
        }

    def check(self, data: pd.DataFrame) -> None:
        """Raise DataError, with a row, unless the data's aggregates are those of their records."""
        self._index_names = list(data.index.names)
        for start in range(0, len(data), ROWS_AT_ONCE):
            rows = data.iloc[start : start + ROWS_AT_ONCE]
            self._require_agreement(rows, self._walks(rows), start)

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
        return {
            owner: pd.DataFrame({column: _cells(rows, owner, column).array for column in columns})
            for owner, columns in self.row_columns.items()
        }

    def _walks(self, rows: pd.DataFrame) -> dict[str, Walks]:
        """The walks of each aggregate. Those that have the same route share theirs."""
        owners = self._owners(rows)
        walks: dict[Chain, Walks] = {}
        for chain in dict.fromkeys(self.routes.values()):
            for column in chain[0].start_columns:
                require_exact(owners[chain[0].start][column])
            walks[chain] = Walks.along(chain, owners[chain[0].start], self.tables)
        return {column: walks[chain] for column, chain in self.routes.items()}

    def _held(self, rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        return ((str(label), cells) for label, cells in rows.items() if str(label) in self.aggregations)

    def _require_agreement(self, rows: pd.DataFrame, walks: Mapping[str, Walks], first: int | None = None) -> None:
        for column, cells in self._held(rows):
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
                row = f"the row ({key})" if first is None else f"row {first + k} of the data ({key})"
                raise DataError(_contradiction(row, column, aggregation, given[k], computed[k], int(counts[k])))


def agree(given: Floats, computed: Floats, sizes: Floats, is_single: bool) -> Bools:
    """Whether values differ by no more than the rounding of arithmetic on terms of that size."""
    slack = (SINGLE_ROUNDING if is_single else ROUNDING) * np.fmax(sizes, abs(computed))
    with np.errstate(invalid="ignore"):
        return (given == computed) | (abs(given - computed) <= slack) | (np.isnan(given) & np.isnan(computed))


def _grouped(values: Floats, owners: Any, count: int, aggregation: Aggregation) -> Floats:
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


def _contradiction(row: str, column: str, aggregation: Aggregation, given: float, computed: float, count: int) -> str:
    def shown(value: float) -> str:
        return "missing" if np.isnan(value) else f"{value:.15g}"

    advice = "mend the column, the table or the schema"
    if not count and np.isnan(computed):
        advice = f"check that the keys match, and over no record leave a {aggregation.function} missing"
    elif not count:
        advice = "check that the keys match, and over no record give 0"
    elif abs(given - computed) <= min(0.5, 1e-2 * abs(computed)) and given == round(given, 6):
        advice = "if the column was rounded, give it unrounded"
    return (
        f"{row} has {column} = {shown(given)}, but {aggregation} is {shown(computed)}, "
        f"over {count:,} record{'s' * (count != 1)}; {advice}"
    )

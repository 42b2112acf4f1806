"""Aggregates that the database computes itself, so that the data is checked without fetching any record.

SQL only finds the rows that look wrong. Whether one is wrong is then judged on its records, as for any other table.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sql

from xlogic.arrays import Floats, Ints
from xlogic.conditions import TESTS, And, Compare, Condition, Member, Missing, Not, Or, names_in
from xlogic.related.cells import meets, numbers
from xlogic.related.keys import coded
from xlogic.related.stored import StoredTable, batches
from xlogic.schema.aggregates import Aggregation, Chain

MOST_QUERIES = 200  # A condition on the row's own columns needs a query for each of their values.
FUNCTIONS: dict[str, Any] = {"sum": sql.func.sum, "mean": sql.func.avg, "min": sql.func.min, "max": sql.func.max}


def computed(
    chain: Chain, aggregations: Sequence[Aggregation], rows: pd.DataFrame, tables: Mapping[str, StoredTable]
) -> Iterator[tuple[Ints, Floats]]:
    """The positions of some rows, with a column of their values for each aggregate along the chain."""
    query = Query(chain, tables)
    width, over_none = (
        len(chain[0].start_columns),
        [0 if one.function in ("count", "sum") else np.nan for one in aggregations],
    )
    codes, keys = coded([rows[column] for column in chain[0].start_columns])
    read = sorted({r.column for one in aggregations for r in one.readings.values() if r.entity == chain[0].start})
    alike = (
        rows.groupby(read, dropna=False, sort=False, observed=True).indices.values() if read else [np.arange(len(rows))]
    )
    work = ((places, some) for places in alike for some in batches(np.unique(codes[places]).tolist(), width))
    for places, some in islice(work, MOST_QUERIES):
        places = places[np.isin(codes[places], some)]  # type: ignore[arg-type]
        found = query.grouped(aggregations, rows.iloc[places[:1]], [keys[code] for code in some if code != -1])  # type: ignore[call-overload]
        values = [found.get(keys[code], over_none) if code >= 0 else over_none for code in codes[places]]
        yield places, np.array(values, float)


class Query:
    """The join of the tables along a chain, grouped by the key that leads to them."""

    def __init__(self, chain: Chain, tables: Mapping[str, StoredTable]) -> None:
        self.first, self.tables = chain[0], tables
        self.sources = {link.end: tables[link.end].source() for link in chain}
        self.joined = self.sources[chain[0].end]
        for link in chain[1:]:
            pairs = zip(link.start_columns, link.end_columns, strict=True)
            self.joined = self.joined.join(
                self.sources[link.end], sql.and_(*(self._equal(link.start, a, link.end, b) for a, b in pairs))
            )

    def grouped(self, aggregations: Sequence[Aggregation], row: pd.DataFrame, keys: list[Any]) -> dict[Any, Any]:
        """The aggregates for each key that has records. Conditions read the row's own columns from `row`."""
        table, source, columns = self.tables[self.first.end], self.sources[self.first.end], self.first.end_columns
        cells = [table.cell(source, column) for column in columns]
        query = sql.select(*cells, *(self._aggregate(one, row) for one in aggregations)).select_from(self.joined)
        found = table.database.rows(query.where(table.among(source, columns, keys)).group_by(*cells))
        codes, distinct = coded([pd.Series([one[k] for one in found], dtype=object) for k in range(len(cells))])
        return {distinct[code]: one[len(cells) :] for code, one in zip(codes, found, strict=True)}

    def _cell(self, entity: str, column: str) -> Any:
        return self.tables[entity].cell(self.sources[entity], column)

    def _number(self, entity: str, column: str) -> Any:
        return self.tables[entity].number(self.sources[entity], column)

    def _equal(self, entity: str, column: str, other: str, its_column: str) -> Any:
        """Text and a number are compared as text, which every database allows."""
        left, right = self._cell(entity, column), self._cell(other, its_column)
        types = {
            self.tables[e].stored.types[str(self.tables[e].label(c))]
            for e, c in ((entity, column), (other, its_column))
        }
        are_numbers = {self.tables[entity].kind(column), self.tables[other].kind(its_column)} <= {"integer", "number"}
        return (
            left == right if are_numbers or len(types) == 1 else sql.cast(left, sql.Text) == sql.cast(right, sql.Text)
        )

    def _aggregate(self, aggregation: Aggregation, row: pd.DataFrame) -> Any:
        term: Any = sql.literal_column("1")
        if (value := aggregation.value) is not None:
            term = (self._cell if aggregation.function == "count" else self._number)(value.entity, value.column)
        if aggregation.where is not None:
            term = sql.case((self._condition(aggregation.where, aggregation, row), term))
        if aggregation.function == "count":
            return sql.func.count(term)
        total = FUNCTIONS[aggregation.function](term)
        return sql.func.coalesce(total, 0) if aggregation.function == "sum" else total

    def _condition(self, condition: Condition, aggregation: Aggregation, row: pd.DataFrame) -> Any:
        def own(name: str) -> pd.Series:
            return row[aggregation.readings[name].column]

        readings = {name: aggregation.readings[name] for name in names_in(condition)}
        if all(reading.entity == self.first.start for reading in readings.values()):
            is_known = (is_true := meets(condition, own)[0]) or meets(condition, own, truth=False)[0]
            return sql.cast(sql.literal(bool(is_true) if is_known else None, sql.Boolean), sql.Boolean)
        match condition:
            case Not(operand):
                return sql.not_(self._condition(operand, aggregation, row))
            case And(operands) | Or(operands):
                join = sql.and_ if isinstance(condition, And) else sql.or_
                return join(*(self._condition(operand, aggregation, row) for operand in operands))
            case Missing(name):
                return self._cell(readings[name].entity, readings[name].column).is_(None)
            case Member(name, values):
                table, column = self.tables[readings[name].entity], readings[name].column
                cell = self._cell(readings[name].entity, column)
                cell = sql.cast(cell, sql.Text) if table.kind(column) in (None, "category") else cell
                return cell.in_([spelt for value in values for spelt in table.spellings(column, value)])
        assert isinstance(condition, Compare)

        def term(name: str, factor: Fraction) -> Any:
            if (reading := readings[name]).entity != self.first.start:
                return float(factor) * self._number(reading.entity, reading.column)
            value = float(factor) * float(numbers(own(name))[0])
            return sql.cast(sql.literal(None if np.isnan(value) else value, sql.Double), sql.Double)

        first, *others = (term(name, factor) for name, factor in condition.terms)
        return TESTS[condition.op](sum(others, first), float(condition.constant))

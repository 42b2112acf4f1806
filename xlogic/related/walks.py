"""The join of some rows with the tables along a chain, and the terms that an aggregate takes from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xlogic.arrays import Floats, Ints
from xlogic.errors import DataError
from xlogic.related.cells import meets, numbers
from xlogic.related.keys import coded, key_text
from xlogic.related.table import Matches, Table
from xlogic.schema.aggregates import Aggregation, Chain, Link


def route(aggregation: Aggregation) -> Chain:
    """The chain without the tables that are only passed through.

    A loan's transactions are those with its `account_id`, so no table of accounts is needed to find them.
    """
    needed = {*aggregation.related, *(reading.entity for reading in aggregation.readings.values())}
    links = [aggregation.chain[0]]
    for link in aggregation.chain[1:]:
        known = dict(zip(links[-1].end_columns, links[-1].start_columns, strict=True))
        if link.start not in needed and known.keys() >= set(link.start_columns):
            link = replace(
                link, start=links.pop().start, start_columns=tuple(map(known.__getitem__, link.start_columns))
            )
        links.append(link)
    return tuple(links)


@dataclass(frozen=True)
class Walks:
    """Every way along a chain from some rows. For each entity, a way has a position in that entity's frame."""

    owner: str  # The entity whose frame holds the rows, under the column names of the schema.
    tables: Mapping[str, Table]
    frames: dict[str, pd.DataFrame]
    positions: dict[str, Ints]

    @classmethod
    def along(cls, chain: Chain, rows: pd.DataFrame, tables: Mapping[str, Table]) -> "Walks":
        owner = chain[0].start
        walks = cls(owner, tables, {owner: rows}, {owner: np.arange(len(rows))})
        for link in chain:
            keys = [walks.cells(link.start, column) for column in link.start_columns]
            matches = tables[link.end].join(link.end_columns, keys)
            _require_cardinality(link, keys, matches)
            positions = {entity: places[matches.asked] for entity, places in walks.positions.items()}
            walks = cls(
                owner, tables, walks.frames | {link.end: matches.records}, positions | {link.end: matches.found}
            )
        return walks

    def cells(self, entity: str, column: str) -> pd.Series:
        """What each way has in a column of an entity."""
        label = column if entity == self.owner else self.tables[entity].label(column)
        return self.frames[entity][label].iloc[self.positions[entity]].rename(f"{entity}.{column}")

    def is_single(self, aggregation: Aggregation) -> bool:
        """Whether the aggregated values are float32, in which the user's own arithmetic is likely to have been."""
        value = aggregation.value
        return value is not None and self.cells(value.entity, value.column).dtype == np.float32

    def terms(self, aggregation: Aggregation) -> tuple[Ints, Floats]:
        """The ways that meet the aggregate's condition and have a value, and those values. A count's are 1."""

        def cells(name: str) -> pd.Series:
            reading = aggregation.readings[name]
            return self.cells(reading.entity, reading.column)

        values = np.ones(len(self.positions[self.owner]))
        if aggregation.value is not None:
            column = cells(aggregation.value.name)
            values = np.where(column.isna(), np.nan, 1.0) if aggregation.function == "count" else numbers(column)
        is_term = ~np.isnan(values)
        if aggregation.where is not None:
            is_term &= meets(aggregation.where, cells)
        return np.flatnonzero(is_term), values[is_term]


def row_columns(aggregations: Collection[Aggregation]) -> dict[str, list[str]]:
    """For each entity that owns aggregates, the columns of a row that they read: those of joins and conditions."""
    needed: dict[str, list[str]] = {}
    for aggregation in aggregations:
        first = route(aggregation)[0]
        read = [reading.column for reading in aggregation.readings.values() if reading.entity == first.start]
        needed[first.start] = list(dict.fromkeys([*needed.get(first.start, []), *first.start_columns, *read]))
    return needed


def _require_cardinality(link: Link, keys: list[pd.Series], matches: Matches) -> None:
    if not link.to_many and len(twice := np.flatnonzero(np.diff(matches.asked) == 0)):
        _, (key,) = coded([column.iloc[matches.asked[twice[:1]]] for column in keys])
        raise DataError(
            f"several records of {link.end} have {', '.join(link.end_columns)} = {key_text(key)}, but the relationship "
            f"{link.relationship!r} allows only one; remove the duplicates, or mend its `cardinality`"
        )

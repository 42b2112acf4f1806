"""The records that are related to one row, and the terms that they give to each of its aggregates."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Bools, Floats, Ints
from xlogic.related.keys import coded, key_text
from xlogic.related.walks import Walks
from xlogic.schema.aggregates import Aggregation
from xlogic.schema.eer import Function


@dataclass(frozen=True, eq=False)
class Terms:
    """What one aggregate is taken over: the values that meet its condition and are not missing. A count's are 1.

    A term's `lineage` has its record in each related entity along the chain, as a position in `Related.records`.
    The nearest entity comes first and the aggregated one last. The term counts while all those records are present.
    """

    function: Function
    values: Floats
    lineage: dict[str, Ints]

    def aggregate(self, present: Mapping[str, Bools] | None = None) -> float:
        """Its value when only some records of the named entities are present. A sum is rounded only once."""
        kept = np.ones(len(self.values), bool)
        for entity in self.lineage.keys() & (present or {}).keys():
            kept &= (present or {})[entity][self.lineage[entity]]
        values = self.values[kept].tolist()
        if self.function in ("count", "sum"):
            return math.fsum(values)
        if not values:
            return math.nan
        return (
            math.fsum(values) / len(values)
            if self.function == "mean"
            else {"min": min, "max": max}[self.function](values)
        )


@dataclass(frozen=True, eq=False)
class Related:
    """For each related entity, the row's records in the order of their keys, and names such as "Transaction 6145".

    `terms` has an entry for each feature that is an aggregate. A record that is in no term is listed all the same.
    `locator` holds the cells of the row that lead to these records.
    """

    records: dict[str, pd.DataFrame]
    names: dict[str, tuple[str, ...]]
    terms: dict[str, Terms]
    locator: dict[str, Any]

    def aggregates(self, present: Mapping[str, Bools] | None = None) -> dict[str, float]:
        """The value of each aggregate when only some records of the named entities are present."""
        return {feature: terms.aggregate(present) for feature, terms in self.terms.items()}


def related_by(aggregations: Mapping[str, Aggregation], walks: Mapping[str, Walks], locator: dict[str, Any]) -> Related:
    """Gather what the walks of each feature found for one row. A record that several chains reach is one record."""
    records, names, places = {}, {}, {}
    for entity in dict.fromkeys(entity for one in aggregations.values() for entity in one.related):
        reaching = list({id(walks[f]): walks[f] for f, one in aggregations.items() if entity in one.related}.values())
        frames = [each.frames[entity] for each in reaching]
        records[entity], keys, positions = _merged(frames, reaching[0].tables[entity].key)
        names[entity] = tuple(f"{entity} {key_text(key)}" for key in keys)
        for each, among_all in zip(reaching, positions, strict=True):
            places[id(each), entity] = among_all[each.positions[entity]]

    def terms(feature: str) -> Terms:
        aggregation, (ways, values) = aggregations[feature], walks[feature].terms(aggregations[feature])
        lineage = {entity: places[id(walks[feature]), entity][ways] for entity in aggregation.related}
        order = np.lexsort(list(lineage.values()))  # A database may give its records in any order.
        return Terms(aggregation.function, values[order], {entity: at[order] for entity, at in lineage.items()})

    return Related(records, names, {feature: terms(feature) for feature in aggregations}, locator)


def _merged(frames: list[pd.DataFrame], key: Sequence[Hashable]) -> tuple[pd.DataFrame, list[Hashable], list[Ints]]:
    """The distinct records of some frames, their keys, and the place among them of each frame's records."""
    whole = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    codes, keys = coded([whole[label] for label in key] or [whole.index.to_flat_index().to_series()])
    order = np.array(sorted(range(len(keys)), key=lambda code: _sortable(keys[code])), int)
    ranks = np.argsort(order)[codes]
    firsts = np.unique(ranks, return_index=True)[1]
    ends = np.cumsum([len(frame) for frame in frames])
    return whole.iloc[firsts], [keys[code] for code in order], np.split(ranks, ends[:-1])


def _sortable(key: Hashable) -> list[tuple[bool, Hashable]]:
    return [(isinstance(part, str), part) for part in (key if isinstance(key, tuple) else (key,))]

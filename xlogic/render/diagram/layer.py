"""What is laid over a diagram."""

from collections import abc
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from xlogic.errors import DataError, QueryError, suggestion
from xlogic.schema import Mapping


class Record(NamedTuple):
    """A related record, which is drawn beside its entity."""

    name: str
    values: str = ""  # In words, such as "kind = out, amount = 120".
    value: float | None = None
    marked: bool = False
    note: str = ""


@dataclass(frozen=True)
class Layer:
    """The numbers, marks and notes that a diagram shows on top of the schema."""

    title: str = ""
    legend: str = ""  # What the numbers are.
    values: dict[str, float] = field(default_factory=dict)  # By feature.
    entity_values: dict[str, float] = field(default_factory=dict)
    marked: tuple[str, ...] = ()  # Features, such as those of a sufficient reason.
    notes: dict[str, str] = field(default_factory=dict)  # By feature, such as "2 -> 14".
    marked_legend: str = "in the sufficient reason"
    records: dict[str, tuple[Record, ...]] = field(default_factory=dict)  # By entity.


def overlaid(layers: abc.Iterable[Layer]) -> Layer:
    """Several layers as one. Where they differ, the earlier wins. The records of all are shown."""
    layers, records = list(layers), dict[str, dict[str, list[Record]]]()
    for layer in layers:
        for entity, some in layer.records.items():
            for record in some:
                records.setdefault(entity, {}).setdefault(record.name, []).append(record)
    joined = {
        entity: tuple(
            Record(**_first_set([one._asdict() for one in alike], Record("")._asdict())) for alike in named.values()
        )
        for entity, named in records.items()
    }
    return replace(Layer(**_first_set(map(vars, layers), vars(Layer()))), records=joined)


def _first_set(parts: abc.Iterable[dict[str, Any]], blank: dict[str, Any]) -> dict[str, Any]:
    """For each field, the first value that is not its blank one."""
    merged: dict[str, Any] = {}
    for part in parts:
        merged = {name: value for name, value in part.items() if value != blank[name]} | merged
    return merged


def scores_layer(mapping: Mapping, level: str, scores: abc.Mapping[str, float], legend: str) -> Layer:
    """Scores of the groups at a level. An entity shows its own; any other group's is shown on its features."""
    entities = set(mapping.entities_of(mapping.features)) if level == "entity" else set()
    values: dict[str, float] = {}
    for group, features in mapping.groups(level).items():
        for feature in features if group not in entities else ():
            values[feature] = max(scores[group], values.get(feature, 0.0))
    return Layer(legend=legend, values=values, entity_values={group: scores[group] for group in entities})


def weights_layer(mapping: Mapping, weights: Any, title: str = "Weights", legend: str = "weight") -> Layer:
    """Outside weights, a dict or Series by feature or dummy column, summed per entity."""
    feature_of = {column: f for f in mapping.features for column in (f, *_columns(mapping, f))}
    values: dict[str, float] = {}
    for name, weight in weights.items():
        if name not in feature_of:
            raise QueryError(f"a weight names the unknown feature {name!r}; {suggestion(name, feature_of)}")
        values[feature_of[name]] = values.get(feature_of[name], 0) + float(weight)
    totals: dict[str, float] = {}
    for feature, value in values.items():
        # A feature derived from several entities is shared, so that the total stays the same.
        for entity in (entities := mapping.entities_of([feature])):
            totals[entity] = totals.get(entity, 0) + value / len(entities)
    return Layer(title, legend, values, totals)


def missing_layer(mapping: Mapping, data: Any) -> Layer:
    """Each feature's share of missing values in a DataFrame, and their mean per entity."""
    if absent := [column for column in mapping.columns if column not in data]:
        raise DataError(f"the data has no column {absent[0]!r}; {suggestion(absent[0], data.columns)}")
    shares = {f: float(data[_columns(mapping, f)].isna().any(axis=1).mean()) for f in mapping.features}
    groups = mapping.groups("entity")
    means = {e: sum(map(shares.__getitem__, groups[e])) / len(groups[e]) for e in mapping.entities_of(shares)}
    return Layer("Missing values", "share missing", shares, means)


def _columns(mapping: Mapping, feature: str) -> list[str]:
    return [column for column in (mapping.attribute(feature).dummies or {}).values() if column] or [feature]

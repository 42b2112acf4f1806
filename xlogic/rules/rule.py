"""One rule, and the rows that meet it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.model.features import Feature, Layout
from xlogic.results.base import as_json, shown
from xlogic.results.condition import Condition
from xlogic.results.obligations import BoxImpliesClass


@dataclass(frozen=True, eq=False)
class Rule:
    """Every row of the domain that meets all the conditions has the class `prediction`."""

    conditions: tuple[Condition, ...]
    prediction: Any
    entities: tuple[str, ...]
    ground: BoxImpliesClass = field(repr=False)  # A box that holds those rows.
    coverage: float = 0.0  # The share of the rows that meet it ...
    cumulative: float = 0.0  # ... and that meet it or an earlier rule.
    held_out_coverage: float | None = None
    held_out_cumulative: float | None = None

    def __str__(self) -> str:
        premise = f"if {' and '.join(map(str, self.conditions))} then" if self.conditions else "always"
        return f"{premise} {shown(self.prediction)}"

    def to_dict(self) -> dict[str, Any]:
        return {name: as_json(value) for name, value in vars(self).items() if name != "ground"}


def meeting(conditions: Iterable[Condition], layout: Layout, rows: Floats) -> Bools:
    meets = np.ones(len(rows), bool)
    for condition in conditions:
        v = layout.index[condition.feature]
        meets &= passing(condition, layout.features[v], rows[:, v])
    return meets


def passing(condition: Condition, feature: Feature, values: Floats) -> Bools:
    if condition.levels is None:
        low, high = bounds(condition, feature)
        passes = (low <= values) & (values <= high)
    else:
        passes = np.isin(values, [feature.encode(level) for level in condition.levels])
    return passes | (np.isnan(values) & condition.missing)


def bounds(condition: Condition, feature: Feature) -> tuple[float, float]:
    """In the precision of the feature's column."""
    low, high = condition.low, condition.high
    return -np.inf if low is None else feature.encode(low), np.inf if high is None else feature.encode(high)

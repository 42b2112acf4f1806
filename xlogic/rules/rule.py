"""One rule, and the rows that meet it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.model.features import Feature, Layout
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.domain_rows import in_domain
from xlogic.render.values import as_json, shown
from xlogic.results import Condition
from xlogic.results.obligations import BoxImpliesClass


@dataclass(frozen=True, eq=False)
class Rule:
    """Every row of the domain that meets all the conditions has the class `prediction`.

    Attributes:
        conditions: A `Condition` for each feature that it tests.
        prediction: The class.
        entities: The entities that those features touch.
        obligation: What a certificate proves of it: a box that holds its rows has that class.
        coverage: The share of the rows that meet it.
        cumulative: The share that meet it or an earlier rule.
        held_out_coverage: Its coverage of the held-out rows, or None.
        held_out_cumulative: The cumulative coverage of the held-out rows, or None.
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    entities: tuple[str, ...]
    obligation: BoxImpliesClass = field(repr=False)
    coverage: float = 0.0
    cumulative: float = 0.0
    held_out_coverage: float | None = None
    held_out_cumulative: float | None = None

    def __str__(self) -> str:
        premise = f"if {' and '.join(map(str, self.conditions))} then" if self.conditions else "always"
        return f"{premise} {shown(self.prediction)}"

    def to_dict(self) -> dict[str, Any]:
        """The rule in plain JSON types."""
        return {name: as_json(value) for name, value in vars(self).items() if name != "obligation"}


def first_fired(rules: Sequence[Rule], model: ModelOnDomain, rows: Floats) -> Ints:
    """For each row, the place of the first rule that it meets. It is -1 for none, and outside the domain."""
    places, rows = np.full(len(rows), -1), np.asfortranarray(rows)
    for place, rule in reversed(list(enumerate(rules))):
        places[meeting(rule.conditions, model.layout, rows)] = place
    return np.where(in_domain(model, rows), places, -1)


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

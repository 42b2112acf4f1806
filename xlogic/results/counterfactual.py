"""The nearest row of another class."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from xlogic.results.base import Changed, shown
from xlogic.results.condition import Condition


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual(Changed):
    new_prediction: Any
    cost: float  # The distance to the flipping region; infinite if no row was found.
    lower_bound: float
    row_cost: float
    restrictions: tuple[str, ...] = ()  # What the schema and the call demanded beyond the domain.
    region: tuple[Condition, ...] | None = None  # If asked for: how far the changed values may stray.
    request: Any = None  # What was asked, unless it comes after other counterfactuals.

    reported = (
        "new_prediction",
        "changes",
        "row",
        "cost",
        "lower_bound",
        "row_cost",
        "entities",
        "restrictions",
        "region",
    )

    @property
    def row(self) -> pd.DataFrame | None:
        return None if self.point is None else self.subject.frame(self.point)

    @property
    def entities(self) -> tuple[str, ...]:
        return self.subject.mapping.entities_of(list(self.changes))

    def lines(self) -> list[str]:
        return [*self._answer(), *self.given()]

    def given(self) -> list[str]:
        """The line that says which changes were not considered."""
        return [f"  Given that: {'; '.join(self.restrictions)}."] if self.restrictions else []

    def _answer(self) -> list[str]:
        bound = f"; none costs less than {self.lower_bound:.4g}" if self.lower_bound and not self.settled else ""
        if self.point is None and self.settled:
            return [f"Counterfactual: none exists (proved{self._of_whom})."]
        if self.point is None:
            return [f"Counterfactual: none was found, but one may exist{bound}."]
        wider = (one for one in self.region or () if one.levels is None or len(one.levels) > 1)
        ranges = {condition.feature: f"  (works wherever {condition})" for condition in wider}
        changes = {name: f"{name}: {change}{ranges.get(name, '')}" for name, change in self.changes.items()}
        return [
            f"Counterfactual ({self._standing('nearest')}, cost {self.cost:.4g}{bound}):",
            *self.subject.listed(changes),
            f"  The prediction {'becomes' if changes else 'already is'} {shown(self.new_prediction)}.",
        ]

"""The nearest row of another class."""

from dataclasses import field
from typing import Any, ClassVar

import pandas as pd

from xlogic.results.base import Changed
from xlogic.results.condition import Condition
from xlogic.results.obligations import BoxImpliesClass, IsNearest, Obligations, Supporting


class Counterfactual(Changed):
    """The cheapest change that gives another class, or the fact that there is none.

    Attributes:
        new_prediction: The class of `row`.
        cost: The distance to the region in which the class flips. It is infinite if no row was found.
        lower_bound: It is proved that no counterfactual costs less.
        tolerance: If it is proved, `cost` is at most this far above `lower_bound`. That is 1e-6, or up to 0.01 where
            the model's own rounding leaves the border between the classes that uncertain.
        row_cost: The cost of `row`, whose short decimals lie just inside that region.
        restrictions: What the schema and the call demanded beyond the domain, in words.
        region: If it was asked for, a `Condition` for each changed feature: how far the values may stray together.
    """

    new_prediction: Any = None
    cost: float = float("inf")
    lower_bound: float = 0.0
    tolerance: float = 0.0
    row_cost: float = float("inf")
    restrictions: tuple[str, ...] = ()
    region: tuple[Condition, ...] | None = None
    wider: BoxImpliesClass | None = field(default=None, kw_only=True)  # What the region claims.
    request: Any = None
    avoided: tuple[tuple[str, ...], ...] = ()  # The groups that each earlier one of several changes.

    reported: ClassVar[tuple[str, ...]] = ("new_prediction", "changes", "row", "cost", "lower_bound", "row_cost")
    reported += ("tolerance", "entities", "restrictions", "region")

    @property
    def row(self) -> pd.DataFrame | None:
        """The changed row, as the model's `predict` takes it. None if there is none, or none was found."""
        return None if self.point is None else self.subject.frame(self.point)

    @property
    def entities(self) -> tuple[str, ...]:
        """The entities that the changes touch."""
        return (
            self.subject.entities(self.deleted)
            if self.deleted
            else self.subject.mapping.entities_of(list(self.changes))
        )

    @property
    def obligations(self) -> Obligations:
        nearest = IsNearest(self.subject, self.request, self.point, self.lower_bound, self.row_cost, self.avoided)
        region = [Supporting((self.wider,))] if self.wider else []
        return *((nearest,) if self.request else super().obligations), *region, *self._witness

"""What it costs to move from one point to another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlogic.arrays import Floats
from xlogic.model.space import Space

PRECISION = 1e-6  # A least cost counts as proved once its lower bound is this near, in units of `Cost.size`.


@dataclass(frozen=True, eq=False)
class Cost:
    """cost(x) = sum over variables v of fees[cell of x_v] + rates[v] * |x_v - origin[v]|."""

    fees: Floats
    rates: Floats
    origin: Floats
    scale: float = 1.0  # The cost, under the lightest weight, of a change that by default costs 1.

    def size(self, paid: float) -> float:
        """The unit of tolerances near a cost: 1, or less under small weights, which must not make a proof easy."""
        return min(1.0, max(paid, self.scale))

    @cached_property
    def whole(self) -> bool:
        """Whether every cost is a whole number, as when changes are counted."""
        return not self.rates.any() and bool((self.fees == np.round(self.fees)).all())

    def least(self, space: Space) -> Floats:
        """The least that each cell can cost."""
        distances = np.where(space.open, space.distances(self.origin), 0.0)  # A closed cell's can overflow.
        return np.where(space.open, self.fees + self.rates[space.grid.owners] * distances, 0.0)

    def each(self, values: Floats, space: Space) -> Floats:
        """What each variable of a point costs."""
        return self.fees[space.locate(values)] + self.rates * np.nan_to_num(abs(values - self.origin))

    def of(self, values: Floats, space: Space) -> float:
        return float(self.each(values, space).sum())


@dataclass
class Budget:
    """The most that a witness may cost. If that is infinite, the cost only says which witnesses are preferred."""

    cost: Cost | None = None
    amount: float = np.inf

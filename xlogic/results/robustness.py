"""How far a row's numbers must move before its class does."""

import pandas as pd

from xlogic.results.base import Changed
from xlogic.results.obligations import IsRobust, Obligations


class Robustness(Changed):
    """The least radius within which a change of numbers alone flips the class.

    Attributes:
        radius: That radius, as a share of each number's range in the data. It is infinite if no flip was found.
        lower_bound: It is proved that no flip lies within a smaller radius.
    """

    radius: float = float("inf")
    lower_bound: float = 0.0

    reported = ("radius", "lower_bound", "changes", "witness")

    @property
    def witness(self) -> pd.DataFrame | None:
        """A row of another class, whose short decimals lie just beyond the radius. None if none was found."""
        return None if self.point is None else self.subject.frame(self.point)

    @property
    def obligations(self) -> Obligations:
        return IsRobust(self.subject, self.lower_bound, self.point), *self._witness

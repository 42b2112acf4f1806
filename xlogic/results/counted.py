"""Reasons that are counted on the data, and so prove nothing about other rows."""

from xlogic.results.base import Plotted, Result
from xlogic.results.condition import Condition
from xlogic.results.obligations import Obligations, Uncertifiable
from xlogic.results.reasons import exact_conditions

FEWEST_ROWS = 20  # With fewer, one row moves a precision by more than five points.


class CountedReason(Result, Plotted):
    """Features whose values reach a precision on the data. They need not force the prediction.

    Here `proved` says only that the counting and the search were finished in time.

    Attributes:
        features: The names of its features or groups, strongest first.
        precision: The share of the mixes that get the row's class.
        hits: How many mixes get it.
        mixes: How many were counted. A mix is a row of the data that has another class, given these values.
    """

    features: tuple[str, ...]
    precision: float
    hits: int
    mixes: int

    reported = ("features", "conditions", "entities", "precision", "hits", "mixes")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """A `Condition` with the row's value of each feature."""
        return exact_conditions(self.subject, self.features)

    @property
    def entities(self) -> tuple[str, ...]:
        """The entities that its features touch."""
        return self.subject.entities(self.features)

    @property
    def obligations(self) -> Obligations:
        return (Uncertifiable("a precision is counted on the data, so there is no proof to certify"),)


class PrincipalReasons(CountedReason):
    """The few features that do most for a decision. Each raises the precision, and no exchange of one raises it."""

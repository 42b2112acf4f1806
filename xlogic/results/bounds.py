"""Bounds on a model's score over the whole domain, and verdicts on claimed ones."""

from typing import Any

import pandas as pd

from xlogic.arrays import Floats
from xlogic.results.base import Answer
from xlogic.results.obligations import Obligations
from xlogic.results.properties import Property

ABOUT = ("measure", "target", "where", "scores")


class Bounds(Answer):
    """Proved bounds on a score.

    Attributes:
        measure: What the score is: `"probability"`, `"prediction"`, `"score"` or `"decision function"`.
        target: The class that it is a score of. None if the model has only one score.
        where: The condition that the rows meet, or None.
        scores: The scores of the two rows that were found, the lower first. Empty if there was no time to find any.
    """

    measure: str
    target: Any
    where: str | None
    scores: tuple[float, ...]
    basis: Obligations
    points: tuple[Floats, ...]

    @property
    def obligations(self) -> Obligations:
        return self.basis


class ScoreRange(Bounds):
    """The least and the greatest score of any row.

    Attributes:
        low: No row scores less. If it is proved, `low_row` reaches it.
        high: No row scores more. If it is proved, `high_row` reaches it.
    """

    low: float
    high: float

    reported = ("low", "high", "low_row", "high_row", *ABOUT)

    @property
    def low_row(self) -> pd.DataFrame | None:
        """The row of the least score that was found, as the model takes it."""
        return self.subject.frame(self.points[0]) if self.points else None

    @property
    def high_row(self) -> pd.DataFrame | None:
        """The row of the greatest score that was found."""
        return self.subject.frame(self.points[1]) if self.points else None


class Sensitivity(Bounds):
    """The most that changing only some features can move a score.

    Attributes:
        features: Those features, with any that are derived from them.
        gap: The difference between the scores of `pair`.
        upper: No pair's is wider. If it is proved, this exceeds `gap` by no more than rounding.
        blocked_by: The constraints that forbid some such change. Those changes are not measured.
    """

    features: tuple[str, ...]
    gap: float
    upper: float
    blocked_by: tuple[str, ...]

    reported = ("features", "gap", "upper", "pair", "blocked_by", *ABOUT)

    @property
    def pair(self) -> pd.DataFrame | None:
        """The two rows of the widest gap that was found, as the model takes them. The first has the lower score."""
        return self.subject.frame(*self.points) if self.points else None


class Limited(Property):
    """Whether a score keeps to a limit. Its `predictions` are empty, since it is not about classes.

    Attributes:
        measure: What the score is, as in `ScoreRange`.
        target: The class that it is a score of. None if the model has only one score.
        where: The condition that the rows meet, or None.
        scores: The scores of the counterexample's rows.
    """

    measure: str
    target: Any
    where: str | None
    scores: tuple[float, ...]

    @property
    def obligations(self) -> Obligations:
        return self.basis


class ScoreClaim(Limited):
    """Whether every row's score lies within limits.

    Attributes:
        at_least: The lower limit, or None.
        at_most: The upper limit, or None.
    """

    at_least: float | None
    at_most: float | None

    reported = ("at_least", "at_most", *ABOUT, "vacuous", "why")


class SensitivityClaim(Limited):
    """Whether changing only some features never moves a score by more than a limit.

    Attributes:
        features: Those features, with any that are derived from them.
        at_most: The limit.
        blocked_by: The constraints that forbid some such change. With any, the verdict cannot hold.
    """

    features: tuple[str, ...]
    at_most: float
    blocked_by: tuple[str, ...]

    reported = ("features", "at_most", "blocked_by", *ABOUT, "vacuous", "why")

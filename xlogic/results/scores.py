"""Results that give each feature a score."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from xlogic.arrays import Floats
from xlogic.results.base import Plotted, Result
from xlogic.results.obligations import HasAttribution, HasResponsibility, Obligations, Replayed, Uncertifiable
from xlogic.results.subject import Change


class Cause(NamedTuple):
    """Bounds on one group's responsibility, and the pair of rows that reaches the lower one, if there is one.

    The first row is under the contingency, and keeps the class. In the second the group has changed too.
    """

    score: float
    upper: float
    pair: tuple[Floats, ...] = ()


class Tie(NamedTuple):
    """Features that constraints let change only together, and their responsibility as one."""

    features: tuple[str, ...]
    score: float

    def to_dict(self) -> dict[str, object]:
        return self._asdict()


class Responsibility(Result, Plotted):
    """Each feature's causal responsibility for the prediction.

    Attributes:
        kind: `"contingency"`, `"minimal"` or `"expected"`.
        tied: For each feature that constraints never let change alone, its tied `features` and their joint `score`.
    """

    kind: str
    causes: Mapping[str, Cause]
    tied: Mapping[str, Tie]

    reported = ("kind", "scores", "upper", "contingencies", "witnesses", "tied", "entities")

    @property
    def scores(self) -> pd.Series:
        """The scores by name. They are exact if the result is proved, and otherwise lower bounds."""
        return pd.Series({name: cause.score for name, cause in self.causes.items()}, dtype=float, name="score")

    @property
    def upper(self) -> pd.Series:
        """Upper bounds on the scores."""
        return pd.Series({name: cause.upper for name, cause in self.causes.items()}, dtype=float, name="upper")

    @property
    def witnesses(self) -> dict[str, pd.DataFrame]:
        """For each cause, two rows: one under the contingency, and one where the cause has changed too."""
        return {name: self.subject.frame(*cause.pair) for name, cause in self.causes.items() if cause.pair}

    @property
    def contingencies(self) -> dict[str, dict[str, Change]]:
        """For each cause, the changes of other features that must come first."""
        return {name: self.subject.changes(cause.pair[0]) for name, cause in self.causes.items() if cause.pair}

    @property
    def entities(self) -> tuple[str, ...]:
        """The entities that hold a cause."""
        return self.subject.entities([name for name, cause in self.causes.items() if cause.score])

    @property
    def deleted(self) -> dict[str, tuple[str, ...]]:
        """At the record level, for each cause, the names of the other records that must be deleted first."""
        records = self.subject.records
        return {name: records.deleted(cause.pair[0]) for name, cause in self.causes.items() if cause.pair and records}

    @property
    def _named(self) -> Sequence[str]:
        return _positive({name: cause.score for name, cause in self.causes.items()})

    @property
    def obligations(self) -> Obligations:
        pairs = (Replayed(name, cause.pair) for name, cause in self.causes.items() if cause.pair)
        ties = list(self.tied.values()) if self.settled else []
        return HasResponsibility(self.subject, self.kind, self.causes, ties), *pairs


class Attribution(Result, Plotted):
    """For each feature, the share of the sufficient reasons that contain it. It is proved if it rests on them all.

    Attributes:
        count: How many reasons it rests on.
    """

    shares: Mapping[str, float]
    count: int

    reported = ("scores", "count")

    @property
    def scores(self) -> pd.Series:
        """The shares by name."""
        return pd.Series(self.shares, dtype=float, name="score")

    @property
    def obligations(self) -> Obligations:
        partial = Uncertifiable("the attribution rests on only some of the reasons; raise its time_limit")
        return (HasAttribution(self.subject, self.shares) if self.settled else partial,)

    @property
    def _named(self) -> Sequence[str]:
        return _positive(self.shares)


def _positive(scores: Mapping[str, float]) -> list[str]:
    """The names that score, the highest first."""
    return sorted((name for name, score in scores.items() if score > 0), key=lambda name: -scores[name])

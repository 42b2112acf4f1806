"""Verdicts on claims about one row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from xlogic.arrays import Floats
from xlogic.results.base import Answer, Result
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.groups import GroupFairness
from xlogic.results.obligations import Obligations, Replayed
from xlogic.results.origin import Origin
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility


@dataclass(frozen=True)
class Tally:
    """How a claim fares on the rows of the data that lie in the domain.

    Attributes:
        covered: How many rows the claim is about.
        failures: How many of those get another class.
        complete: False if time ran out, so that only the data's first rows are counted.
    """

    covered: int
    failures: int
    complete: bool = True

    @property
    def rate(self) -> float | None:
        """The share of the covered rows that fail. None if it covers none."""
        return self.failures / self.covered if self.covered else None

    def to_dict(self) -> dict[str, Any]:
        """The counts and the rate, by name."""
        return {name: getattr(self, name) for name in ("covered", "failures", "rate", "complete")}

    def __str__(self) -> str:
        if not self.complete:
            counts = f"it covers {self.covered:,} and fails on {self.failures:,}"
            return f"Time ran out while counting. Of the data's first rows, {counts}."
        if not self.covered:
            return "It covers no row of the data."
        return f"It fails on {self.failures:,} of the {self.covered:,} rows of the data that it covers."


class Judgement(Answer):
    """Whether a claim holds, be it about one row or about the whole model.

    Attributes:
        holds: True, False, or None if it is undecided.
        origin: The `Origin` of the counterexample, which says whether it is real or plausible. None if there is none.
    """

    holds: bool | None
    basis: Obligations  # The verdict rests on these.
    points: tuple[Floats, ...]  # These are the rows of the counterexample.
    origin: Origin | None

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """The rows that refute the claim, as the model's `predict` takes them, or None."""
        return self.subject.frame(*self.points) if self.points else None

    @property
    def claim(self) -> str:
        """The claim, in words."""
        from xlogic.presentation import claim

        return claim(self)

    @property
    def obligations(self) -> Obligations:
        return (*self.basis, Replayed("the counterexample", self.points)) if self.points else self.basis


class Verdict(Judgement, Result):
    """Whether a claim about one row holds."""

    leading: ClassVar[tuple[str, ...]] = ("prediction", "claim", "holds")

    @property
    def deleted(self) -> tuple[str, ...]:
        """At the record level, the names of the records that are deleted in the counterexample's last row."""
        return self.subject.records.deleted(self.points[-1]) if self.subject.records and self.points else ()

    @property
    def _named(self) -> tuple[str, ...]:
        return self.deleted


class Sufficiency(Verdict):
    """Whether the row's values of some features force its class.

    Attributes:
        features: The claimed features.
        claims_minimal: Whether the claim is also that none can be dropped.
        sufficient: Whether they force the class. None if it is undecided.
        minimal: Whether they do, and none can be dropped. None if it is undecided.
        repair: A sufficient reason that keeps the claimed features for as long as it can.
        on_data: The `Tally` of the rows of the data that share these values. None at the record level.
    """

    features: tuple[str, ...]
    claims_minimal: bool
    sufficient: bool | None
    minimal: bool | None
    repair: Abductive | None
    on_data: Tally | None

    reported = ("features", "sufficient", "minimal", "counterexample", "origin", "add", "redundant", "on_data")

    @property
    def add(self) -> tuple[str, ...]:
        """Further features that make the claimed ones sufficient."""
        return tuple(name for name in self._repaired if name not in self.features)

    @property
    def redundant(self) -> tuple[str, ...]:
        """The claimed features that can then be dropped, all together."""
        return tuple(name for name in self.features if name not in self._repaired)

    @property
    def _named(self) -> tuple[str, ...]:
        return self.features

    @property
    def _repaired(self) -> tuple[str, ...]:
        return self.features if self.repair is None else self.repair.features or ()


class Recourse(Verdict):
    """Whether a proposed row flips the class, is feasible and perhaps costs the least.

    Attributes:
        changes: The proposed values that differ from the row's.
        claims_nearest: Whether the claim is also that it costs the least.
        flips: Whether it has the class that is sought. None if it is undecided.
        violations: Why it is not feasible, in words.
        nearest: Whether it costs the least, within the tolerance. None if that is undecided or was not asked.
        cost: What it costs. None if it is not feasible.
        repair: The nearest counterfactual, if the claim fails or is about cost.
    """

    changes: Mapping[str, Any]
    claims_nearest: bool
    flips: bool | None
    violations: tuple[str, ...]
    nearest: bool | None
    cost: float | None
    repair: Counterfactual | None

    reported = ("changes", "flips", "feasible", "violations", "nearest", "cost", "counterexample", "origin", "repair")

    @property
    def feasible(self) -> bool:
        """Whether it lies in the domain and makes only changes that are allowed."""
        return not self.violations

    @property
    def _named(self) -> tuple[str, ...]:
        return tuple(self.changes)

    @property
    def obligations(self) -> Obligations:
        return self.basis  # The counterexample may be the proposed row or a cheaper one, and the basis says which.


class Irrelevance(Verdict):
    """Whether a feature is in no sufficient reason.

    Attributes:
        feature: The one that was asked about.
        explanation: If the claim is refuted, a reason that it is in.
    """

    feature: str
    explanation: Abductive | None = None

    reported = ("feature", "explanation", "counterexample", "origin")


class Score(Verdict):
    """Whether a feature has a claimed responsibility.

    Attributes:
        feature: The one that was asked about.
        claimed: The claimed score.
        responsibility: The `Responsibility` of all the features.
    """

    feature: str
    claimed: float
    responsibility: Responsibility

    reported = ("feature", "claimed", "score", "upper", "counterexample", "origin")

    @property
    def score(self) -> float:
        """A lower bound on the true score."""
        return self.responsibility.causes[self.feature].score

    @property
    def upper(self) -> float:
        """An upper bound on the true score."""
        return self.responsibility.causes[self.feature].upper


class DecisionFairness(Verdict):
    """Whether one decision stays the same whatever the protected features are.

    Attributes:
        protected: The protected features or groups.
        uses: Whether `"every"`, `"some"` or `"no"` sufficient reason uses one. None if it is undecided.
        explanation: If only some do, one of those reasons.
        stand_ins: For a protected feature, the others whose values in this row pin it down through the constraints.
        groups: The `GroupFairness` of each protected column that the data has.
    """

    protected: tuple[str, ...]
    uses: str | None
    explanation: Abductive | None
    stand_ins: Mapping[str, tuple[str, ...]]
    groups: tuple[GroupFairness, ...]

    reported = ("protected", "uses", "counterexample", "origin", "explanation", "stand_ins", "groups")

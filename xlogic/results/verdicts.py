"""Verdicts on claims about one row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from xlogic.arrays import Floats
from xlogic.render.diagram import Layer
from xlogic.results.base import Answer, Result, shown
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility

OUTCOMES = {True: "Holds", False: "Refuted", None: "Undecided"}


class Tally(NamedTuple):
    """How a claim fares on the rows of the data that lie in the domain."""

    covered: int
    failures: int

    @property
    def complete(self) -> bool:
        return True

    @property
    def rate(self) -> float | None:
        return self.failures / self.covered if self.covered else None

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "rate": self.rate, "complete": self.complete}

    def __str__(self) -> str:
        if not self.covered:
            return "It covers no row of the data."
        return f"It fails on {self.failures:,} of the {self.covered:,} rows of the data that it covers."


class PartialTally(Tally):
    """The same, of only the data's first rows, since time ran out."""

    @property
    def complete(self) -> bool:
        return False

    def __str__(self) -> str:
        counts = f"it covers {self.covered:,} and fails on {self.failures:,}"
        return f"Time ran out while counting. Of the data's first rows, {counts}."


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


@dataclass(frozen=True, eq=False, repr=False)
class Judgement(Answer):
    """Whether a claim holds, be it about one row or about the whole model."""

    holds: bool | None  # None if undecided.
    obligations: tuple[Any, ...]
    points: tuple[Floats, ...]  # The rows of the counterexample.

    @property
    def counterexample(self) -> pd.DataFrame | None:
        return self.subject.frame(*self.points) if self.points else None

    @property
    def claim(self) -> str:
        raise NotImplementedError

    def details(self) -> list[str]:
        raise NotImplementedError

    def lines(self) -> list[str]:
        outcome = OUTCOMES[self.surrogate.holds if self.surrogate else self.holds] + self._of_whom
        if self.surrogate and self.surrogate.holds != self.holds:
            outcome = f"Undecided ({outcome.lower()} only)"
        headline = f"{outcome}: the claim that {self.claim}."  # A refuted one must not read as a finding.
        return [headline, *(f"  {line}" for line in self._shown() + self.details())]

    def _shown(self) -> list[str]:
        """The counterexample in words, unless the details give it."""
        return []


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Judgement, Result):
    def layer(self) -> Layer:
        return self.subject.noted(self.points[-1] if self.points else None)

    def _changes(self, point: Floats) -> str:
        return listed(f"{name} {change}" for name, change in self.subject.changes(point).items())

    def _flip(self, title: str = "The prediction flips with") -> list[str]:
        return [f"{title} {self._changes(point)}." for point in self.points[-1:]]


@dataclass(frozen=True, eq=False, repr=False)
class Sufficiency(Verdict):
    """Whether the row's values of some features force its class, and, if `claims_minimal`, need them all."""

    features: tuple[str, ...]
    claims_minimal: bool
    sufficient: bool | None
    minimal: bool | None  # Whether they suffice, and none can be dropped.
    repair: Abductive | None  # A sufficient reason that keeps the claimed features for as long as it can.
    on_data: Tally

    reported = (
        *("claim", "holds", "features", "sufficient", "minimal"),
        *("counterexample", "add", "redundant", "on_data"),
    )

    @property
    def add(self) -> tuple[str, ...]:
        """What makes the features sufficient."""
        return tuple(name for name in self._repaired if name not in self.features)

    @property
    def redundant(self) -> tuple[str, ...]:
        """What can then be dropped, all together."""
        return tuple(name for name in self.features if name not in self._repaired)

    @property
    def _repaired(self) -> tuple[str, ...]:
        return self.features if self.repair is None else self.repair.features or ()

    @property
    def claim(self) -> str:
        return f"{{{listed(self.features)}}} is {'sufficient and minimal' if self.claims_minimal else 'sufficient'}"

    def details(self) -> list[str]:
        lines = self._flip()
        if self.sufficient:
            standing = {True: "and minimal", False: "but not minimal", None: "but it is undecided whether minimal"}
            lines.append(f"It is sufficient {standing[self.minimal]}.")
        lines += [f"To make it sufficient, add: {listed(self.add)}."] * bool(self.add)
        lines += [f"{'Then redundant' if self.add else 'Redundant'}: {listed(self.redundant)}."] * bool(self.redundant)
        return lines + [str(self.on_data)] * (not self.sufficient)


@dataclass(frozen=True, eq=False, repr=False)
class Recourse(Verdict):
    """Whether a proposed row flips the class, is feasible and, if `claims_nearest`, costs the least."""

    changes: Mapping[str, Any]  # The proposed values that differ from the row's.
    claims_nearest: bool
    flips: bool | None
    violations: tuple[str, ...]
    nearest: bool | None
    cost: float | None  # None if it is not feasible.
    repair: Counterfactual | None

    reported = (
        *("claim", "holds", "changes", "flips", "feasible", "violations"),
        *("nearest", "cost", "counterexample", "repair"),
    )

    @property
    def feasible(self) -> bool:
        return not self.violations

    @property
    def claim(self) -> str:
        changes = listed(f"{name} = {shown(value)}" for name, value in self.changes.items())
        return f"{{{changes}}} is {'a nearest' if self.claims_nearest else 'a feasible'} counterfactual"

    def details(self) -> list[str]:
        flips = {True: "It gives", False: "It does not give", None: "It is undecided whether it gives"}
        return [
            f"{flips[self.flips]} the class sought{'' if self.cost is None else f', and costs {self.cost:.4g}'}.",
            *(f"Not feasible: {violation}." for violation in self.violations),
            *([] if self.repair is None else self.repair.given() if self.holds else self.repair.told()),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Irrelevance(Verdict):
    """Whether a feature is in no sufficient reason."""

    feature: str
    explanation: Abductive | None  # A reason that it is in.

    reported = ("claim", "holds", "feature", "explanation", "counterexample")

    @property
    def claim(self) -> str:
        return f"{self.feature} is irrelevant"

    def details(self) -> list[str]:
        if self.explanation is None:
            return ["It is in no sufficient reason."] * bool(self.holds)
        reason = f"It is in the sufficient reason {{{listed(self.explanation.features or ())}}}."
        return [reason, *self._flip("With only the rest fixed, the prediction flips with")]


@dataclass(frozen=True, eq=False, repr=False)
class Score(Verdict):
    """Whether a feature has a claimed responsibility. Its true one lies between `score` and `upper`."""

    feature: str
    claimed: float
    responsibility: Responsibility

    reported = ("claim", "holds", "feature", "claimed", "score", "upper", "counterexample")

    @property
    def score(self) -> float:
        return self.responsibility.causes[self.feature].score

    @property
    def upper(self) -> float:
        return self.responsibility.causes[self.feature].upper

    @property
    def claim(self) -> str:
        return f"{self.feature} has {self.responsibility.kind} responsibility {self.claimed:.4g}"

    def details(self) -> list[str]:
        span = f"{self.score:.4g}" if self.score == self.upper else f"between {self.score:.4g} and {self.upper:.4g}"
        return [f"It is {span}.", *self._flip()]


@dataclass(frozen=True, eq=False, repr=False)
class DecisionFairness(Verdict):
    """Whether one decision stays the same whatever the protected features are."""

    protected: tuple[str, ...]
    uses: str | None  # Whether "every", "some" or "no" sufficient reason uses one. None if undecided.
    explanation: Abductive | None  # A reason that does.
    stand_ins: Mapping[str, tuple[str, ...]]  # The other features whose values pin a protected one down.

    reported = ("claim", "holds", "protected", "uses", "counterexample", "explanation", "stand_ins")

    @property
    def claim(self) -> str:
        return f"changing only {listed(self.protected)} cannot flip this prediction"

    def details(self) -> list[str]:
        which = {"every": "Every", "some": "Some, but not every,", "no": "No", None: "It is undecided whether any"}
        return [
            f"{which[self.uses]} sufficient reason uses a protected feature.",
            *([f"One that does: {listed(self.explanation.features or ())}."] if self.explanation else []),
            *self._flip(),
            *(f"By the constraints, {listed(others)} may stand in for {p}." for p, others in self.stand_ins.items()),
        ]

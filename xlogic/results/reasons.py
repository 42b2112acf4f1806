"""Results that are sets of features: sufficient reasons and contrastive explanations, and facts about them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Generic, Self, TypeVar

import pandas as pd

from xlogic.results.base import Changed, Plotted, Result
from xlogic.results.condition import Condition
from xlogic.results.obligations import BoxImpliesClass, IsAxp, IsCxp, IsIrrelevant, Obligations, Supporting
from xlogic.results.subject import Subject


def exact_conditions(subject: Subject, fixed: Sequence[str]) -> tuple[Condition, ...]:
    """The row's values of the features that some groups hold. A derived feature is held only by all its groups."""
    free = subject.members(subject.mapping.groups(subject.level).keys() - fixed)
    held = (name for name in subject.members(fixed) if name not in free)
    return tuple(Condition.exactly(name, subject.value(subject.layout.index[name])) for name in held)


class FeatureSet(Result):
    """An explanation that is a set of features.

    Attributes:
        features: The names of its features or groups. None if there is no such explanation, or none was found.
        smallest: Whether one of least size or weight was asked for, and not just a minimal one.
    """

    features: tuple[str, ...] | None
    smallest: bool
    excluded: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def entities(self) -> tuple[str, ...]:
        """The entities that its features touch, which need not be a minimal set."""
        return self.subject.entities(self.features or ())

    @property
    def _named(self) -> Sequence[str]:
        return self.features or ()


class Abductive(FeatureSet, Plotted):
    """A sufficient reason, or AXp: features whose values force the prediction.

    Attributes:
        coverage: If it is inflated, the share of the data that meets every condition. Otherwise None.
    """

    coverage: float | None = None
    wider: BoxImpliesClass | None = None  # It has one if its conditions allow more than the row's own values.
    weights: Mapping[str, float] | None = field(default=None, kw_only=True)

    reported = ("features", "conditions", "entities", "coverage")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """A `Condition` for each feature that is held."""
        if self.wider:
            return self.wider.conditions or ()
        return () if self.subject.records else exact_conditions(self.subject, self.features or ())

    @property
    def obligations(self) -> Obligations:
        if self.features is None:  # There is none if a change of just the excluded groups flips the class.
            flips = IsCxp(self.subject, self.excluded, False, False, None)
            return (Supporting((flips,)),) if self.settled and self.excluded else super().obligations
        if self.wider and self.level in self.subject.mapping.value_levels and not self.smallest:
            return (self.wider,)  # A reason that fixes only groups of values need not be minimal among exact ones.
        axp = IsAxp(
            self.subject, self.features, self.settled, self.smallest, self.conditions, self.excluded, self.weights
        )
        return (axp, self.wider) if self.wider else (axp,)


class Contrastive(Changed, FeatureSet):
    """A contrastive explanation, or CXp: features whose change can give another class."""

    reported = ("features", "changes", "witness", "entities")

    @property
    def witness(self) -> pd.DataFrame | None:
        """A row of another class that differs only in these features."""
        return None if self.point is None else self.subject.frame(self.point)

    @property
    def obligations(self) -> Obligations:
        if self.features is None:  # There is none if the excluded groups suffice.
            suffices = IsAxp(self.subject, self.excluded, False, False, ())
            return (Supporting((suffices,)),) if self.settled else super().obligations
        return IsCxp(
            self.subject, self.features, self.settled, self.smallest, self.point, self.excluded
        ), *self._witness


class Membership(Result):
    """Whether a feature is in every sufficient reason, or in some.

    Attributes:
        feature: The one that was asked about.
        question: `"necessary"` or `"relevant"`.
        holds: The answer, or None if it is undecided.
        explanation: The `Abductive` or `Contrastive` that shows it, where one can.
    """

    feature: str
    question: str
    holds: bool | None
    explanation: Abductive | Contrastive | None

    reported = ("feature", "question", "holds", "explanation")

    @property
    def _named(self) -> Sequence[str]:
        return (self.feature,)

    @property
    def obligations(self) -> Obligations:
        if self.explanation:
            return (Supporting(self.explanation.obligations),)
        return (IsIrrelevant(self.subject, self.feature),) if self.holds is False else super().obligations


class Listing(Result):
    """The explanations that an enumeration gave, as one answer of the command line. `complete` says if they are all."""

    noun: str
    explanations: Sequence[FeatureSet]
    complete: bool

    reported = ("explanations", "complete")

    @property
    def _named(self) -> Sequence[str]:
        return list(dict.fromkeys(name for one in self.explanations for name in one.features or ()))


Found = TypeVar("Found", Abductive, Contrastive)


class Enumeration(Generic[Found]):
    """A lazy iterator of explanations. It stops when all are out, or when its time is used up.

    Attributes:
        complete: Whether all are out.
    """

    def __init__(self, found: Iterator[Found | None]) -> None:
        self._found: Iterator[Found | None] = found  # It yields None to say that there are no more.
        self.complete = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Found:
        if (result := next(self._found)) is None:
            self.complete = True
            raise StopIteration
        return result

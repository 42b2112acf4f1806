"""Results that are sets of features: sufficient reasons and contrastive explanations, and facts about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from xlogic.render.diagram import Layer
from xlogic.results.base import Changed, Result, shown
from xlogic.results.condition import Condition
from xlogic.results.obligations import BoxImpliesClass


@dataclass(frozen=True, eq=False, repr=False)
class FeatureSet(Result):
    features: tuple[str, ...] | None
    smallest: bool

    @property
    def entities(self) -> tuple[str, ...]:
        return self.subject.entities(self.features or ())

    @property
    def _none(self) -> str:
        return f"it is proved{self._of_whom} that there is none" if self.settled else "none was found"

    def _heading(self, title: str) -> str:
        groups = (
            f" {', '.join(self.features or ())}"
            if self.level not in ("feature", *self.subject.mapping.value_levels)
            else ""
        )
        return f"{title} ({self._standing('smallest' if self.smallest else 'minimal')}):{groups}"


@dataclass(frozen=True, eq=False, repr=False)
class Abductive(FeatureSet):
    """Features whose values force the prediction. `features` is None if those left out cannot be spared."""

    inflated: tuple[Condition, ...] | None = None
    coverage: float | None = None  # If inflated: the share of the data that meets every condition.
    region: BoxImpliesClass | None = None  # If inflated: the box of those conditions.

    reported = ("features", "conditions", "entities", "coverage")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        if self.inflated is not None:
            return self.inflated
        subject = self.subject
        free = subject.members(set(subject.mapping.groups(self.level)) - set(self.features or ()))
        fixed = [name for name in subject.members(self.features or ()) if name not in free]
        return tuple(Condition.exactly(name, subject.value(subject.layout.index[name])) for name in fixed)

    def layer(self) -> Layer:
        return Layer(marked=tuple(condition.feature for condition in self.conditions))

    def lines(self) -> list[str]:
        if self.features is None:
            is_coarse = self.level in self.subject.mapping.value_levels
            obstacle = f"fixes only the {self.level} and " * is_coarse + "leaves out the excluded features"
            return [f"Sufficient reason: {self._none} that {obstacle}."]
        if not self.features:
            return [
                f"Sufficient reason: none is needed. Every row is predicted {shown(self.prediction)}{self._of_whom}."
            ]
        covered = "" if self.coverage is None else f" This covers {self.coverage:.1%} of the data."
        return [
            self._heading("Sufficient reason"),
            *self.subject.listed({condition.feature: str(condition) for condition in self.conditions}),
            f"  Whatever the other values, the prediction{self._of_whom} is {shown(self.prediction)}.{covered}",
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Contrastive(Changed, FeatureSet):
    """Features whose change can give another class. `features` is None if none was found."""

    reported = ("features", "changes", "witness", "entities")

    @property
    def witness(self) -> pd.DataFrame | None:
        return None if self.point is None else self.subject.frame(self.point)

    def lines(self) -> list[str]:
        if self.features is None:
            return [f"Contrastive explanation: {self._none}."]
        changes = {name: f"{name}: {change}" for name, change in self.changes.items()}
        return [self._heading("Contrastive explanation"), *self.subject.listed(changes), "  That flips the prediction."]


@dataclass(frozen=True, eq=False, repr=False)
class Membership(Result):
    """Whether a feature is in every sufficient reason (necessary) or in some (relevant)."""

    feature: str
    question: str
    holds: bool | None
    explanation: Abductive | Contrastive | None  # The one that shows it, where one can.

    reported = ("feature", "question", "holds", "explanation")

    def layer(self) -> Layer:
        return self.explanation.layer() if self.explanation else Layer()

    def lines(self) -> list[str]:
        if self.holds is None:
            return [f"Whether {self.feature} is {self.question} is undecided."]
        meaning = {
            ("necessary", True): "it is in every sufficient reason",
            ("necessary", False): "some sufficient reason does without it",
            ("relevant", True): "it is in some sufficient reason",
            ("relevant", False): "it is in no sufficient reason",
        }[self.question, self.holds]
        verdict = f"{self.feature} is {'' if self.holds else 'not '}{self.question}{self._of_whom}: {meaning}."
        return [verdict, *(self.explanation.told() if self.explanation else [])]


Found = TypeVar("Found", Abductive, Contrastive)


class Enumeration(Generic[Found]):
    """A lazy iterator. It stops when all are out, and then `complete` is true, or when its time is used up."""

    def __init__(self, found: Iterator[Found | None]) -> None:
        self._found: Iterator[Found | None] = found  # Yields None to say that there are no more.
        self.complete = False

    def __iter__(self) -> "Enumeration[Found]":
        return self

    def __next__(self) -> Found:
        if (result := next(self._found)) is None:
            self.complete = True
            raise StopIteration
        return result

"""Verdicts on the whole model: rules, fairness and monotonicity."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xlogic.results.base import shown
from xlogic.results.condition import Condition
from xlogic.results.verdicts import Judgement, Tally, listed

MOST_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Property(Judgement):
    """The row and the prediction of its subject mean nothing."""

    predictions: tuple[Any, ...]  # The classes of the counterexample's rows.

    leading = ("claim", "holds", "counterexample", "predictions")

    def _shown(self) -> list[str]:
        if not self.points:
            return []
        features, first = self.subject.layout.features, self.points[0]
        row = self.subject.layout.row_at(first)
        pairs = zip(features, row.raw, strict=True)
        values = listed(f"{feature.name} = {shown(value)}" for feature, value in pairs if not feature.unread)
        lines = [f"This row is predicted {shown(self.predictions[0])}: {values}."]
        for point, prediction in zip(self.points[1:], self.predictions[1:], strict=True):
            changes = self.subject._replace(row=row).changes(point)
            lines.append(f"With {listed(f'{name} {c}' for name, c in changes.items())}, it is {shown(prediction)}.")
        return lines


@dataclass(frozen=True, eq=False, repr=False)
class Implication(Property):
    """Whether every row that meets a rule has a class."""

    rule: str
    target: Any
    on_data: Tally
    vacuous: bool  # It is proved that no row meets the rule.
    add: tuple[Condition, ...] | None  # If refuted: further conditions that make it hold, where some were found.
    redundant: tuple[str, ...]  # If it holds: parts of the rule that can be dropped, all together.

    reported = ("rule", "target", "on_data", "vacuous", "add", "redundant")

    @property
    def claim(self) -> str:
        return f"{f'if {self.rule} then' if self.rule else 'always'} the prediction is {shown(self.target)}"

    def details(self) -> list[str]:
        return [
            "No row of the domain meets the rule, so it says nothing." if self.vacuous else str(self.on_data),
            *([f"To make it hold, add: {'; '.join(map(str, self.add))}."] if self.add else []),
            *([f"Redundant: {'; '.join(self.redundant)}."] if self.redundant else []),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Fairness(Property):
    """Whether no two rows that differ only in protected features get different classes."""

    protected: tuple[str, ...]
    where: str | None
    affected: tuple[int, ...]  # The positions of the data's rows whose class such a change can flip.
    all_affected: bool  # Whether it is proved that there are no more.
    blocked_by: tuple[str, ...]  # The constraints that forbid some such change.
    stand_ins: Mapping[str, tuple[str, ...]]  # For a protected feature, the others that those tie it to.
    vacuous: bool  # No two rows differ only in them.

    reported = ("protected", "where", "affected", "all_affected", "blocked_by", "stand_ins", "vacuous")

    @property
    def claim(self) -> str:
        return f"{_among(self.where)}changing only {listed(self.protected)} never flips a prediction"

    def details(self) -> list[str]:
        lines = []
        if self.holds:
            lines.append("That shows no direct dependence. It does not exclude proxies.")
        if self.holds is False:
            rows = listed(self.affected[:MOST_ROWS_SHOWN]) + ", ..." * (len(self.affected) > MOST_ROWS_SHOWN)
            count = f"{'' if self.all_affected else 'at least '}{len(self.affected):,}"
            lines.append(f"Rows of the data affected: {count}{f' ({rows})' if rows else ''}.")
        return [
            *lines,
            *([_NO_PAIRS] if self.vacuous else []),
            *(f"A constraint blocks some such changes: {label}" for label in self.blocked_by),
            *(f"So {listed(others)} may stand in for {name}." for name, others in self.stand_ins.items()),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Monotonicity(Property):
    """Whether a row of the target class keeps it when a feature alone moves in a direction."""

    feature: str
    direction: str
    target: Any
    where: str | None
    step: float  # Smaller moves are not covered.
    vacuous: bool

    reported = ("feature", "direction", "target", "where", "step", "vacuous")

    @property
    def claim(self) -> str:
        move = f"{'raising' if self.direction == 'up' else 'lowering'} {self.feature}"
        least = f" by {self.step:.3g} or more" if self.step else ""
        return f"{_among(self.where)}{move}{least} never loses the prediction {shown(self.target)}"

    def details(self) -> list[str]:
        return [_NO_PAIRS] * self.vacuous


_NO_PAIRS = "No two rows of the domain differ in just that way, so there is nothing to compare."


def _among(where: str | None) -> str:
    return f"among rows with {where}, " if where else ""

"""A set of proved rules: what it predicts, how much it covers, and its text."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array
from xlogic.claims.rows import in_domain
from xlogic.errors import QueryError, XlogicError
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.results.base import Answer, shown
from xlogic.results.obligations import BoxImpliesClass
from xlogic.rules.export import Export
from xlogic.rules.rule import Rule, meeting

COMPLETENESS = {
    True: "They are complete (proved): some rule fires on every row of the domain.",
    False: "Where no rule fires, they abstain.",
    None: "Where no rule fires, they abstain. Whether that can happen is undecided.",
}


@dataclass(frozen=True)
class Reach:
    """How many of some rows a rule set covers, and how many lie outside the domain."""

    rows: int
    covered: int
    outside: int

    def to_dict(self) -> dict[str, int]:
        return asdict(self)

    def said(self, kind: str) -> str:
        outside = f" ({self.outside:,} outside the domain)" if self.outside else ""
        return f"{percent(self.covered / self.rows)} of {self.rows:,} {kind}{outside}"


@dataclass(frozen=True, eq=False, repr=False)
class RuleSet(Answer):
    """Rules that never disagree with the model. The row and the prediction of its subject mean nothing."""

    rules: tuple[Rule, ...]
    complete: bool | None  # Whether they cover the whole domain. None if undecided.
    out_of_time: bool  # The search stopped for lack of time, before the coverage or the budget was reached.
    on_rows: Reach
    on_held_out: Reach | None
    model: ModelOnDomain
    table_of: Callable[[Any], pd.DataFrame]  # From rows as users give them, a column for each feature.

    reported = ("rules", "coverage", "held_out_coverage", "on_rows", "on_held_out", "complete", "out_of_time")

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, place: int) -> Rule:
        return self.rules[place]

    @property
    def coverage(self) -> float:
        return self.on_rows.covered / self.on_rows.rows

    @property
    def held_out_coverage(self) -> float | None:
        return None if self.on_held_out is None else self.on_held_out.covered / self.on_held_out.rows

    @property
    def obligations(self) -> tuple[BoxImpliesClass, ...]:
        if not self.rules:
            raise QueryError("there are no rules to certify")
        return tuple(rule.ground for rule in self.rules)

    def fired(self, rows: Any) -> Array:
        """For each row, the place from 0 of the first rule that fires, or -1."""
        values = np.asfortranarray(self.model.layout.encode(self.table_of(rows)))
        places = np.full(len(values), -1)
        for place, rule in reversed(list(enumerate(self.rules))):
            places[meeting(rule.conditions, self.model.layout, values)] = place
        places[~in_domain(self.model, values)] = -1
        return places

    def predict(self, rows: Any) -> Array:
        """The model's class for each row, or None where no rule fires or the row lies outside the domain."""
        return np.array([*(rule.prediction for rule in self.rules), None], object)[self.fired(rows)]

    def coverage_of(self, rows: Any) -> float:
        """The share of any rows on which a rule fires."""
        return float((self.fired(rows) >= 0).mean())

    def to_frame(self) -> pd.DataFrame:
        """A line for each rule, numbered from 1. The cumulative columns are the coverage curve."""
        records = [vars(rule) | {"conditions": " and ".join(map(str, rule.conditions))} for rule in self.rules]
        columns = [name for name in Rule.__dataclass_fields__ if name != "ground"]
        return pd.DataFrame(records, pd.RangeIndex(1, len(self) + 1, name="rule"), columns)

    def to_dmn(self, path: str | PathLike[str] | None = None) -> str:
        """The rules as DMN 1.3, which is also saved if a path is given."""
        notes = [self._share(rule) for rule in self.rules]
        text = Export(self.subject, self.model).document(self.rules, notes, " ".join(self._totals()))
        try:
            if path is not None:
                Path(path).write_text(text, encoding="utf-8")
        except OSError as error:
            raise XlogicError(f"cannot write {path}: {error.strerror}") from None
        return text

    def dmn_inputs(self, rows: Any) -> list[dict[str, Any]]:
        """Each row as the input data of `to_dmn`'s decisions, in plain JSON types."""
        return Export(self.subject, self.model).inputs_of(self.table_of(rows))

    def lines(self) -> list[str]:
        lines = self._totals()
        for number, rule in enumerate(self.rules, start=1):
            conditions = self.subject.listed({condition.feature: str(condition) for condition in rule.conditions})
            lines += ["", f"Rule {number}: predict {shown(rule.prediction)} ({self._share(rule)})"]
            lines += conditions or ["  always"]
        return lines

    def _totals(self) -> list[str]:
        held_out = f", and {self.on_held_out.said('held-out rows')}" if self.on_held_out else ""
        count = "1 rule covers" if len(self) == 1 else f"{len(self):,} rules cover"
        model = "surrogate" if self.subject.stand_in else "model"
        return [
            f"{count} {self.on_rows.said('rows')}{held_out}.",
            f"Each is proved to agree with the {model} on the whole domain. {COMPLETENESS[self.complete]}",
            *(["The time ran out before all that was asked for was covered."] if self.out_of_time else []),
            *([f"Note: {self.subject.stand_in}."] if self.subject.stand_in else []),
        ]

    def _share(self, rule: Rule) -> str:
        held_out = "" if rule.held_out_coverage is None else f", {percent(rule.held_out_coverage)} of held-out"
        return f"{percent(rule.coverage)} of rows{held_out}"


def percent(share: float) -> str:
    """Only every row is 100%, and only none is 0%."""
    return "under 0.1%" if 0 < share < 0.001 else f"{min(share, 0.999) if share < 1 else 1:.1%}"

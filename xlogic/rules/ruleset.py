"""A set of proved rules: what it predicts, how much it covers, and its text."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array
from xlogic.errors import QueryError
from xlogic.presentation import by_entity, lines, present
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.render.values import shown
from xlogic.results import Answer
from xlogic.results.obligations import Obligations, RulesHold
from xlogic.rules.export import Export
from xlogic.rules.rule import Rule, first_fired
from xlogic.saving import save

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


class RuleSet(Answer):
    """Rules that never disagree with the model. It is a sequence of `Rule`s, those that add most rows first.

    Attributes:
        rules: The rules.
        complete: Whether some rule fires on every row of the domain. None if that is undecided.
        out_of_time: Whether the search stopped for lack of time, before it reached the coverage or `max_rules`.
        on_rows: Of the `rows` to cover, how many are `covered`, and how many lie `outside` the domain.
        on_held_out: The same for the held-out rows, or None.
    """

    rules: tuple[Rule, ...]
    complete: bool | None
    out_of_time: bool
    on_rows: Reach
    on_held_out: Reach | None
    model: ModelOnDomain
    table_of: Callable[[Any], pd.DataFrame]  # It turns rows as users give them into a column for each feature.

    reported = ("rules", "coverage", "held_out_coverage", "on_rows", "on_held_out", "complete", "out_of_time")

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, place: int) -> Rule:
        return self.rules[place]

    @property
    def coverage(self) -> float:
        """The share of the rows on which some rule fires."""
        return self.on_rows.covered / self.on_rows.rows

    @property
    def held_out_coverage(self) -> float | None:
        """The same for the held-out rows, or None."""
        return None if self.on_held_out is None else self.on_held_out.covered / self.on_held_out.rows

    @property
    def obligations(self) -> Obligations:
        return (RulesHold(self.model, self.rules),)

    def fired(self, rows: Any) -> Array:
        """For each of the `rows`, the place from 0 of the first rule that fires, or -1."""
        return first_fired(self.rules, self.model, self.model.layout.encode(self.table_of(rows)))

    def predict(self, rows: Any) -> Array:
        """The model's class for each of the `rows`, or None where no rule fires or the row lies outside the domain."""
        return np.array([*(rule.prediction for rule in self.rules), None], object)[self.fired(rows)]

    def coverage_of(self, rows: Any) -> float:
        """The share of any `rows` on which a rule fires."""
        return float((self.fired(rows) >= 0).mean())

    def to_frame(self) -> pd.DataFrame:
        """A line for each rule, numbered from 1. The cumulative columns are the coverage curve."""
        records = [vars(rule) | {"conditions": " and ".join(map(str, rule.conditions))} for rule in self.rules]
        columns = [name for name in Rule.__dataclass_fields__ if name != "obligation"]
        return pd.DataFrame(records, pd.RangeIndex(1, len(self) + 1, name="rule"), columns)

    def to_dmn(self, path: str | PathLike[str] | None = None) -> str:
        """The rules as DMN 1.3, which is also saved if a `path` is given."""
        if self.model.domain.region:
            raise QueryError(
                "these rules are proved only for plausible rows, and DMN cannot say which rows those are; "
                "to export rules, build them without a plausible region"
            )
        text = Export(self.subject, self.model).document(self.rules, map(_share, self), " ".join(_totals(self)))
        if path is not None:
            save(path, text.encode())
        return text

    def dmn_inputs(self, rows: Any) -> list[dict[str, Any]]:
        """Each of the `rows` as the input data of `to_dmn`'s decisions, in plain JSON types."""
        return Export(self.subject, self.model).inputs_of(self.table_of(rows))


@lines.register
def _lines(rules: RuleSet) -> list[str]:
    text = _totals(rules)
    for number, rule in enumerate(rules, start=1):
        conditions = by_entity(rules.subject, {condition.feature: condition for condition in rule.conditions})
        text += ["", f"Rule {number}: predict {shown(rule.prediction)} ({_share(rule)})", *(conditions or ["  always"])]
    return text


def _totals(rules: RuleSet) -> list[str]:
    held_out = f", and {_reached(rules.on_held_out, 'held-out rows')}" if rules.on_held_out else ""
    count, note = "1 rule covers" if len(rules) == 1 else f"{len(rules):,} rules cover", rules.subject.stand_in
    model = "surrogate" if note else "model"
    return present(
        f"{count} {_reached(rules.on_rows, 'rows')}{held_out}.",
        f"Each is proved to agree with the {model} on the whole domain. {COMPLETENESS[rules.complete]}",
        rules.out_of_time and "The time ran out before all that was asked for was covered.",
        note and f"Note: {note}.",
    )


def _reached(reach: Reach, kind: str) -> str:
    outside = f" ({reach.outside:,} outside the domain)" if reach.outside else ""
    return f"{percent(reach.covered / reach.rows)} of {reach.rows:,} {kind}{outside}"


def _share(rule: Rule) -> str:
    held_out = "" if rule.held_out_coverage is None else f", {percent(rule.held_out_coverage)} of held-out"
    return f"{percent(rule.coverage)} of rows{held_out}"


def percent(share: float) -> str:
    """Only every row is 100%, and only none is 0%."""
    return "under 0.1%" if 0 < share < 0.001 else f"{min(share, 0.999) if share < 1 else 1:.1%}"

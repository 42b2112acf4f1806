"""Verdicts on the whole model: rules, fairness and monotonicity."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

from xlogic.results.condition import Condition
from xlogic.results.groups import GroupFairness
from xlogic.results.verdicts import Judgement, Tally


class Property(Judgement):
    """A verdict on the whole model.

    Attributes:
        predictions: The classes of the counterexample's rows.
        vacuous: Whether it is proved that the claim is about no row, or about no pair of rows.
        why: If the solver left it undecided, the cause and what to try. Otherwise None.
    """

    predictions: tuple[Any, ...]
    vacuous: bool
    why: str | None = field(default=None, kw_only=True)

    leading = ("claim", "holds", "counterexample", "origin", "predictions")


class Implication(Property):
    """Whether every row that meets a rule has a class.

    Attributes:
        rule: The rule's condition, as text.
        target: The class that it claims.
        on_data: The `Tally` of the rule on the data.
        add: If it is refuted, further conditions that make it hold. None if none were found.
        redundant: If it holds, the parts of the rule that can be dropped, all together.
    """

    rule: str
    target: Any
    on_data: Tally
    add: tuple[Condition, ...] | None
    redundant: tuple[str, ...]

    reported = ("rule", "target", "on_data", "vacuous", "add", "redundant")


class Fairness(Property):
    """Whether no two rows that differ only in protected features get different classes.

    Attributes:
        protected: Those features, with any that are derived from them, and those that are `absent`.
        where: The condition that both rows meet, or None.
        affected: The positions of the data's rows whose class such a change can flip.
        all_affected: Whether it is proved that there are no more.
        blocked_by: The constraints that forbid some such change. With any, the verdict cannot hold.
        stand_ins: For a protected feature, the others that those constraints tie it to.
        absent: The protected columns of the data that the model is not given.
        groups: The `GroupFairness` of each protected column that the data has.
    """

    protected: tuple[str, ...]
    where: str | None
    affected: tuple[int, ...]
    all_affected: bool
    blocked_by: tuple[str, ...]
    stand_ins: Mapping[str, tuple[str, ...]]
    absent: tuple[str, ...] = ()
    groups: tuple[GroupFairness, ...] = ()

    reported = (
        "protected",
        "where",
        "affected",
        "all_affected",
        "blocked_by",
        "stand_ins",
        "vacuous",
        "absent",
        "groups",
    )


class Monotonicity(Property):
    """Whether a row of the target class keeps it when a feature alone moves in a direction.

    Attributes:
        feature: The one that moves.
        direction: `"up"` or `"down"`.
        target: The class that must not be lost.
        where: The condition that both rows meet, or None.
        step: Smaller moves than this are not covered. It is 0 except for a real number in a linear model.
    """

    feature: str
    direction: str
    target: Any
    where: str | None
    step: float

    reported = ("feature", "direction", "target", "where", "step", "vacuous", "why")

"""How a model's decisions fall on groups of people. All of it is counted or estimated on the data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from xlogic.render.values import as_json, joined, shown
from xlogic.results.base import Answer, Plotted
from xlogic.results.obligations import Obligations, Uncertifiable


def title(group: Any) -> str:
    """A group's name in words. It is a tuple if several columns make the group."""
    return joined(map(shown, group if isinstance(group, tuple) else [group]), " + ")


class OnData(Answer, Plotted):
    """A measurement on the data, which proves nothing about other rows.

    Here `proved` says only that it was finished in time.

    Attributes:
        protected: The columns whose values make the groups.
        holds: Whether the limits that were given are met. None if none was given, or if that is undecided.
        too_small: By group, the number of its rows, if they are too few to measure. Such a group is left out.
    """

    protected: tuple[str, ...]
    holds: bool | None
    too_small: Mapping[str, int]
    table: pd.DataFrame

    @property
    def obligations(self) -> Obligations:
        return (Uncertifiable("this is measured on the data, so there is no proof to certify"),)

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types. It has no domain, since it is only about the data."""
        fields = {name: value for name, value in super().to_dict().items() if name != "domain"}
        return fields | {"table": as_json({title(name): line for name, line in self.table.astype(object).iterrows()})}


class GroupFairness(OnData):
    """How often each group gets a class. Each interval has 95% confidence, for rows drawn like the data's.

    Attributes:
        target: The class that is counted.
        where: The condition that the counted rows meet, or None.
        table: By group, its `rows`, the `count` that get the class, and that `rate` with its interval `low` to `high`.
            With labels it also has the `false_positive_rate` and the `false_negative_rate`, each with its interval.
        impact_ratio: The least rate over the greatest. NaN if fewer than two groups are large enough.
        gaps: With labels, by kind of error, its greatest rate less its least.
        intervals: The interval of the `"impact_ratio"`, and of each gap.
        left_out: How many rows have no group, or are rejected by the model.
        min_ratio: The least impact ratio that was claimed, or None.
        max_gap: The greatest gap that was claimed, or None.
    """

    target: Any
    where: str | None
    impact_ratio: float
    gaps: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    left_out: int
    min_ratio: float | None = None
    max_gap: float | None = None

    leading = ("protected", "target", "where", "holds", "min_ratio", "max_gap")
    reported = ("rates", "impact_ratio", "gaps", "intervals", "too_small", "left_out")

    @property
    def rates(self) -> pd.Series:
        """By group, the share of its rows that get the class. NaN for a group that is too small."""
        return self.table["rate"].copy()


class Proxies(OnData):
    """Which of the model's features reveal a protected column, and how many decisions each can flip.

    Attributes:
        table: By feature or pair, strongest first. `auc` is estimated on held-out rows, within `low` to `high`: at 0.5
            it reveals nothing, and at 1 everything. It is that of the `group` that is revealed best. `flips: GROUP`
            is the counted share of that group's decisions which changing it alone can flip, or NaN if time ran out.
        together: The same estimate for all the features at once. NaN if time ran out.
        rows: How many rows were used.
        max_auc: The greatest `auc` that was claimed, or None.
    """

    together: float
    rows: int
    max_auc: float | None = None

    leading = ("protected", "holds", "max_auc")
    reported = ("together", "rows", "too_small")

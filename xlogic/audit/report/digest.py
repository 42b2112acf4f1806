"""The aggregates that the findings and the page both draw on, each worked out once."""

from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from xlogic.audit.report.prose import Prose
from xlogic.audit.tally import ClaimCount, Tally, ranked
from xlogic.render.values import shown

MOST_CLAIMS = 100  # The page lists no more than a person would read. The folder's files hold the rest.
MOST_GROUPS = 8  # Each group is a column of a table, and more would not fit on a page.
DRIVERS = 3  # A sentence can name this many of the strongest features and stay readable.
PROFILES = 4  # Only this many features get a chart of class by value, to keep the page short.


class Grouping(NamedTuple):
    """One way to divide the rows: each row's group, and the mean scores in each group."""

    title: str
    groups: pd.Categorical
    scores: pd.DataFrame


class Digest(Tally):
    """A tally with the scores over all rows, by class and by each grouping column."""

    @cached_property
    def _groupings(self) -> list[Grouping]:
        self.columns(by := self.manifest["by"])  # They are read together, in one pass.
        groups = [self.groups(None), self.predictions, *(self.groups(name, most=MOST_GROUPS) for name in by)]
        return list(map(Grouping, ["all rows", "prediction", *by], groups, self.scores_by(*groups)))

    @property
    def overall(self) -> Grouping:
        return self._groupings[0]

    @property
    def by_class(self) -> Grouping:
        return self._groupings[1]

    @property
    def by_column(self) -> list[Grouping]:
        return self._groupings[2:]

    @cached_property
    def prose(self) -> Prose:
        extents = self.manifest["domain"]["features"]
        levels = [level for extent in extents.values() for level in extent.get("levels", ())]
        groups = [
            name
            for level in self.settings["score_levels"]
            if level in self.mapping.levels
            for name in self.mapping.groups(level)
        ]
        own = [
            *extents,
            *levels,
            *groups,
            *self.classes,
            *self.settings["protected"],
            *(v for _, v in self.counts.unknown),
        ]
        return Prose(map(str, own), self.manifest.get("is_reference", False))

    @cached_property
    def listed_claims(self) -> list[tuple[int, ClaimCount]]:
        """The claims that the page shows, by their numbers, refuted ones first."""
        return sorted(self.counts.claims.items(), key=lambda pair: (not pair[1].outcomes[False], pair[0]))[:MOST_CLAIMS]

    def row_name(self, row: int) -> str:
        """A row that some verdict cites, with its key if it has one."""
        return f"row {row}" if (key := self._cited_keys.get(row)) is None else f"row {row} ({shown(key)})"

    @cached_property
    def _cited_keys(self) -> dict[int, Any]:
        examples = [one for _, claim in self.listed_claims for some in claim.examples.values() for one in some]
        cited = {one["row"] for one in examples} | {one.get("evidence", {}).get("row") for one in self.verdicts}
        return {record["row"]: record["key"] for record in self.records() if record["row"] in cited}

    @cached_property
    def class_sizes(self) -> dict[str, int]:
        return {name: int(count) for name, count in self.predictions.value_counts().items() if count}

    def scores(self, level: str, label: str | None = None) -> pd.DataFrame:
        """The mean scores over all rows, or over those of one class, strongest first."""
        table = self.overall.scores if label is None else self.by_class.scores.query("group == @label")
        return ranked(table[table["level"] == level])

    def drivers(self, label: str | None, count: int | None = DRIVERS) -> pd.DataFrame:
        table = self.scores(self.level, label)
        return table[table["responsibility"] > 0][:count]

    @cached_property
    def values(self) -> dict[str, pd.Series]:
        """The rows' values of the strongest features, overall and in each class."""
        tables = [self.drivers(None, PROFILES), *map(self.drivers, self.class_sizes)]
        names = [name for table in tables for name in table["name"]]
        return self.columns(names if self.level == "feature" else [])

    def profiles(self) -> dict[str, pd.DataFrame]:
        """For each of the strongest features, the count of each class among the rows of each value."""
        names = [name for name in self.drivers(None, PROFILES)["name"] if name in self.values]
        groups = {name: self.groups(name, 6, MOST_GROUPS) for name in names}
        return {name: pd.crosstab(some, self.predictions) for name, some in groups.items()}

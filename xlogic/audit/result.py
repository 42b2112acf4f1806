"""A finished audit, as users meet it."""

from collections import Counter
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from xlogic.audit.folder import MANIFEST, RESULTS, VERDICTS
from xlogic.audit.notices import Paths, require_empty, templates_from, write_notices
from xlogic.audit.report.digest import Digest
from xlogic.audit.report.findings import findings, overall
from xlogic.audit.report.page import write_report
from xlogic.audit.report.wording import Finding
from xlogic.audit.sheet import Sheet
from xlogic.audit.tally import DIFFERING, MEASURES, ranked
from xlogic.errors import QueryError, suggestion
from xlogic.files.content import parsing
from xlogic.presentation import as_html
from xlogic.presentation.plots import strongest
from xlogic.presentation.tables import Text
from xlogic.render.values import as_json, assumed, counted

# Records are read only when they are needed, so damage to the folder can show in any method.
_reading = parsing("an audit")


class Audit:
    """Every answer about some rows, and what they add up to. `Explainer.audit` and `Audit.load` make one.

    Args of the tables:
        by: A column of the rows, or `"prediction"`, to group by.
        level: The level of the scores. By default, the audit's own.

    Attributes:
        manifest: What was audited: fingerprints, settings, versions and assumptions.
        records: A function that iterates over the full result of each row.
    """

    @_reading
    def __init__(self, folder: Path, rows: pd.DataFrame | None = None, scratch: object = None) -> None:
        self._tally, self._index = Digest(folder, rows, scratch), None if rows is None else rows.index
        self.manifest, self.records = self._tally.manifest, self._tally.records

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Audit":
        """Open the finished audit in a `folder`. That needs neither the model nor the data."""
        return cls(Path(folder))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy takes the records along, since the folder may be a temporary one."""
        files = {name: (self._tally.folder / name).read_bytes() for name in (MANIFEST, RESULTS, VERDICTS)}
        return _restored, (files, self._tally.rows)

    def __len__(self) -> int:
        return len(self._tally)

    @property
    @_reading
    def proved(self) -> bool:
        """Whether every row and every verdict is proved."""
        counts, verdicts = self._tally.counts, self._tally.verdicts
        of_the_model = all(verdict.get("proved") for verdict in verdicts if verdict["type"] != "proxies")
        return counts.statuses["proved"] == len(self) and not counts.unproved_verdicts and of_the_model

    @property
    @_reading
    def engine(self) -> str:
        """The engine that was asked for."""
        engine = self.manifest["settings"]["engine"]
        return "search" if engine == "auto" else str(engine)

    @property
    @_reading
    def fairness(self) -> dict[str, bool | None]:
        """For each protected name, whether changing it alone never flips a prediction of the model."""
        return {verdict["id"]: verdict["holds"] for verdict in self._tally.verdicts if verdict["type"] == "fairness"}

    @property
    @_reading
    def claims(self) -> dict[str, int]:
        """How many verdicts of each outcome the claims file got."""
        total = sum((claim.outcomes for claim in self._tally.counts.claims.values()), Counter[bool | None]())
        return {"holds": total[True], "refuted": total[False], "undecided": total[None]}

    @property
    @_reading
    def statuses(self) -> dict[str, int]:
        """How many rows have each status."""
        return dict(self._tally.counts.statuses)

    @property
    @_reading
    def differing(self) -> pd.DataFrame:
        """The rows whose recorded `decision` is not the model's `prediction`, by their position `row` and `key`."""
        return pd.DataFrame(self._tally.counts.differing, columns=DIFFERING)

    @property
    @_reading
    def findings(self) -> list[Finding]:
        """What the report starts with, in plain words, the worst first."""
        return findings(self._tally)

    @_reading
    def to_frame(self) -> pd.DataFrame:
        """A line for each row, under the rows' own index."""
        sheet = self._sheet()
        return pd.DataFrame(map(sheet.line, self.records()), self._index, sheet.columns)

    @_reading
    def scores(self, level: str | None = None, by: str | None = None) -> pd.DataFrame:
        """Mean responsibility and the share of rows in which each group is necessary, strongest first."""
        tally = self._tally
        self._require("responsibility")
        if level == tally.settings["level"] != tally.level:
            raise QueryError("each row has records of its own, so they have no mean scores; read them in records()")
        groups = tally.mapping.groups(level or tally.level)
        solved = next((one for one in tally.levels if tally.mapping.groups(one) == groups), None)
        if solved is None:
            raise QueryError(f"the audit has no scores at the level {level!r}; {suggestion(level, tally.levels)}")
        (table,) = tally.scores_by(grouping := tally.groups(by))
        table = ranked(table[table["level"] == solved])
        table = table.sort_values("group", key=lambda some: some.map(grouping.categories.get_loc), kind="stable")
        table = table.set_index(["group", "name"])[["rows", *MEASURES]].rename_axis([by, level or solved])
        return table if by else table.droplevel(0)

    @_reading
    def reasons(self) -> pd.DataFrame:
        """How often each sufficient reason was found. A row has many, and only one of them counts here."""
        self._require("abductive")
        return self._tally.common_reasons()

    @_reading
    def recourse(self, by: str | None = None) -> pd.DataFrame:
        """The cost of the nearest counterfactual for each class, and how many rows have none."""
        self._require("counterfactual")
        table = self._tally.recourse_by(self._tally.groups(by)).rename_axis(["prediction", by])
        return table if by else table.droplevel(1)

    @_reading
    def to_csv(self, path: str | PathLike[str]) -> None:
        """Save that table at `path`."""
        self._sheet().write(Path(path), self.records())

    @_reading
    def to_html(self, path: str | PathLike[str]) -> None:
        """Save the report at `path`, as one page."""
        write_report(self._tally, Path(path))

    @_reading
    def save_notices(self, folder: str | PathLike[str], templates: Paths = ()) -> dict[str, int]:
        """Write each declined row's letter, and an index, and count those that are ready, to review and failed.

        Args:
            folder: A new or empty one.
            templates: The paths of your own, at most one for text and one for HTML. By default, both built-in ones.
        """
        self._require("notice")
        require_empty(Path(folder))
        columns = () if self._tally.rows is None else self._tally.rows.columns
        return write_notices(self._tally, Path(folder), templates_from(templates, columns))

    @_reading
    def to_dict(self) -> dict[str, Any]:
        """The summary in plain JSON types."""
        own = {name: getattr(self, name) for name in ("proved", "engine", "statuses", "fairness", "claims")}
        tables = {level: self._tally.scores(level).set_index("name") for level in self._tally.levels}
        scores = {level: table[MEASURES].to_dict("index") for level, table in tables.items()}
        told = {"findings": [one._asdict() for one in self.findings], "scores": scores, "manifest": self.manifest}
        return dict(as_json({"rows": len(self), "differing": self.differing, **own, **told}))

    @_reading
    def plot(self, by: str | None = None, level: str | None = None, ax: Any = None) -> Any:
        """Draw the mean scores, a bar for each group, on the matplotlib axes `ax` or on new ones, and return them."""
        order, table = self.scores(level).index, self.scores(level, by)
        bounds = (table[name] for name in ("responsibility", "responsibility_upper"))
        low, high = (one.unstack(0, sort=False).loc[order] if by else one.to_frame("all") for one in bounds)
        whose = " of a surrogate" if self.manifest["surrogate"] else ""
        heading = f"Audit of {counted(len(self), 'decision')}{whose}{f', by {by}' if by else ''}"
        return strongest(ax, low, high, heading, "mean responsibility")

    def __repr__(self) -> str:
        return str(self._text())

    def _repr_html_(self) -> str:
        return as_html(self._text())

    @_reading
    def _text(self) -> str:
        lines = [f"Audit of {counted(len(self), 'decision')}", overall(found := self.findings).headline, ""]
        for finding in found:
            lines += [finding.headline, *(f"  {line}" for line in finding.details)]
        assumptions = [*self.manifest["remarks"], *self.manifest["assumptions"]]
        return Text([*lines, "", *assumed(assumptions)])

    def _sheet(self) -> Sheet:
        return Sheet(self.manifest, self._tally.mapping, has_keys=next(self.records())["key"] is not None)

    def _require(self, query: str) -> None:
        if query not in self.manifest["settings"]["queries"]:
            raise QueryError(f"this audit did not ask for {query}; add it to the queries of a new one")


def _restored(files: dict[str, bytes], rows: pd.DataFrame | None) -> Audit:
    scratch = TemporaryDirectory(prefix="xlogic-")
    for name, content in files.items():
        Path(scratch.name, name).write_bytes(content)
    return Audit(Path(scratch.name), rows, scratch)

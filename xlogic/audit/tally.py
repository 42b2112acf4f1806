"""What the records of a finished audit add up to. They stay on disk; only a few numbers for each row are held."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.audit.folder import MANIFEST, RESULTS, VERDICTS, records_in
from xlogic.audit.limits import require_inside
from xlogic.audit.manifest import mapping_in, read_manifest
from xlogic.audit.sheet import group_of, radius_of
from xlogic.audit.solver import Record, checks_in
from xlogic.claims.groups import column_named, grouped
from xlogic.errors import QueryError, XlogicError, suggestion
from xlogic.render.values import shown

MEASURES = ["responsibility", "responsibility_upper", "necessary", "necessary_upper"]
DIFFERING = ["row", "key", "decision", "prediction"]
CHUNK = 500  # Records are read this many at a time, which bounds memory and still lets numpy and gzip pay.
EXAMPLES = 3  # A claim may be about every row, so only a few verdicts of each outcome are kept to be shown.
# Only these fields of a verdict are kept in memory, since the rest can be large.
TOLD: tuple[str, ...] = "type", "number", "id", "holds", "proved", "text", "certificate", "blocked_by", "groups"
TOLD += "evidence", "origin", "predictions", "table", "together"
TOLD += "protected", "target", "where", "rates", "impact_ratio", "gaps", "intervals"


@dataclass
class ClaimCount:
    """How often one claim held, was refuted or was undecided, with a few examples of each."""

    id: str
    outcomes: Counter[bool | None] = field(default_factory=Counter)
    examples: dict[bool | None, list[Record]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class Counts:
    """All that can be counted in one pass over the records."""

    statuses: Counter[str] = field(default_factory=Counter)
    problems: Counter[tuple[str, str]] = field(default_factory=Counter)
    reasons: Counter[tuple[Any, ...]] = field(default_factory=Counter)  # By the class, followed by the features.
    changed: Counter[str] = field(default_factory=Counter)
    restrictions: dict[str, None] = field(default_factory=dict)
    sensitive: dict[str, Counter[bool | None]] = field(default_factory=lambda: defaultdict(Counter))
    claims: dict[int, ClaimCount] = field(default_factory=dict)
    tied: set[tuple[str, str]] = field(default_factory=set)  # By level, the groups that some row cannot change alone.
    unconfirmed: Counter[str] = field(default_factory=Counter)  # By answer: the rows where an opaque model differs.
    uncertified: Counter[str] = field(default_factory=Counter)  # By cause.
    differing: list[tuple[Any, ...]] = field(default_factory=list)  # Each as DIFFERING names its parts.
    notices: Counter[str] = field(default_factory=Counter)  # How many there are in "all", "review" and "no advice".
    principal: Counter[str] = field(default_factory=Counter)  # By feature, the notices that give it as a reason.
    protected_reasons: Counter[str] = field(default_factory=Counter)
    unknown: Counter[tuple[str, str]] = field(default_factory=Counter)  # By feature, levels that the model lacks.
    decided: int = 0  # Rows whose recorded decision was compared with the model's prediction.
    certified: int = 0
    unproved_verdicts: int = 0
    at_target: int = 0  # Rows that need no recourse, since they have the class that is asked for.

    def add_row(self, record: Record) -> None:
        self.statuses[record["status"]] += 1
        self.decided += "decision" in record
        if record["status"] == "differs":
            self.differing.append((record["row"], record["key"], record["decision"], record["model_prediction"]))
        if record["problem"]:
            self.problems[record["status"], record["problem"]] += 1
        if reason := record.get("abductive"):
            self.reasons[record["prediction"], *map(sys.intern, reason["features"])] += 1
        if nearest := record.get("counterfactual"):
            if nearest["exists"]:  # Near a tie a change may be known, and yet not be sure to overturn anything.
                self.changed.update(nearest["changes"].keys())
                self.at_target += nearest["new_prediction"] == record["prediction"]
            self.restrictions |= dict.fromkeys(nearest["restrictions"])
        self.unknown.update((name, shown(record["values"][name])) for name in record.get("unknown", ()))
        if notice := record.get("notice"):
            self.notices.update(
                {"all": 1, "review": int(bool(notice["review"])), "no advice": int(not notice["advice"])}
            )
            self.principal.update(notice["reasons"]["features"])
            self.protected_reasons.update(notice["protected"])
        for level, scores in record.get("responsibility", {}).items():
            self.tied.update((level, name) for name in scores["tied"])
        for title, flips in record.get("sensitive", {}).items():
            self.sensitive[title][flips] += 1
        self.unconfirmed.update(name for name, check in checks_in(record) if check["confirmed"] is False)
        self.certified += bool(record.get("certificate"))
        if cause := record.get("uncertified"):
            self.uncertified[cause] += 1
        for verdict in record["claims"]:
            self.add_verdict(verdict, record["row"])

    def add_verdict(self, verdict: Record, row: int | None = None) -> None:
        count = self.claims.setdefault(verdict["number"], ClaimCount(verdict["id"]))
        count.outcomes[verdict["holds"]] += 1
        self.unproved_verdicts += not verdict.get("proved")
        if len(examples := count.examples[verdict["holds"]]) < EXAMPLES:
            examples.append({"row": row, **{name: verdict[name] for name in TOLD if name in verdict}})


class Tally:
    """Reads the folder of a finished audit, and computes counts and means from its records."""

    def __init__(self, folder: Path, rows: pd.DataFrame | None = None, scratch: object = None) -> None:
        """With the `rows` that were audited, any of their columns can group them."""
        self.folder, self.rows = folder, rows
        self._scratch = scratch  # A temporary folder lasts as long as it is held.
        self.manifest = read_manifest(folder / MANIFEST)
        for name in RESULTS, VERDICTS:
            require_inside(folder / name)
        if not self.manifest["finished"]:
            raise XlogicError(f"the audit in {folder} is not finished; run it again to go on")
        self.settings, self.classes = self.manifest["settings"], self.manifest["model"]["classes"]
        self.mapping = mapping_in(self.manifest, str(folder / MANIFEST))
        self.level = self.settings["score_levels"][0]  # The audit's own, unless that is the record level.
        self.levels = self.settings["score_levels"] if "responsibility" in self.settings["queries"] else []
        self.scored = [(level, name) for level in self.levels for name in self.mapping.groups(level)]
        self._by = set(self.manifest["by"])
        self._columns: dict[str, pd.Series] = {}

    def __len__(self) -> int:
        return int(self.manifest["rows"])

    def records(self) -> Iterator[Record]:
        """The full result for each row, in the order of the rows."""
        if read_manifest(self.folder / MANIFEST) != self.manifest:
            raise XlogicError(f"the audit in {self.folder} has changed since it was opened; load it again")
        stored = self._by - set(self.mapping.features)
        for record in records_in(self.folder / RESULTS, "row", len(self)):
            if not isinstance(record.get("groups"), dict) or not stored <= record["groups"].keys() <= self._by:
                raise XlogicError(f"the audit in {self.folder} was stopped as it took other groups; run it again")
            yield record

    def chunks(self) -> Iterator[list[Record]]:
        records = self.records()
        return iter(lambda: list(islice(records, CHUNK)), [])

    @cached_property
    def verdicts(self) -> list[Record]:
        """The verdicts on the whole model: its fairness, and the claims that name no row."""
        verdicts = records_in(self.folder / VERDICTS, "position", self.manifest.get("verdicts"))
        return [{name: verdict[name] for name in TOLD if name in verdict} for verdict in verdicts]

    @property
    def counts(self) -> Counts:
        return self._overview[0]

    @property
    def outcomes(self) -> pd.DataFrame:
        """For each row, the place of its class (-1 if it failed), what is known of its recourse, and its radius."""
        return self._overview[1]

    @cached_property
    def _overview(self) -> tuple[Counts, pd.DataFrame]:
        counts = Counts()

        def counted(record: Record) -> tuple[Any, ...]:
            counts.add_row(record)
            label = self.classes.index(record["prediction"]) if "prediction" in record else -1
            nearest = record.get("counterfactual", {})
            radius = radius_of(record["robustness"]) if "robustness" in record else None
            return label, nearest.get("exists"), nearest.get("cost"), nearest.get("proved"), radius

        table = np.fromiter(map(counted, self.records()), (float, 5))  # The manifest's count may be false.
        for verdict in self.verdicts:
            if verdict["type"] == "claim":
                counts.add_verdict(verdict)
        return counts, pd.DataFrame(table, columns=["label", "exists", "cost", "proved", "radius"]).astype(
            {"label": int}
        )

    @property
    def with_recourse(self) -> int:
        """How many rows some change was found for."""
        return int((self.outcomes["exists"] == 1).sum()) - self.counts.at_target

    @property
    def predictions(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.outcomes["label"], list(map(shown, self.classes)))

    def columns(self, names: Iterable[str]) -> dict[str, pd.Series]:
        """The values of some features or grouping columns in the rows that did not fail, from one reading."""
        wanted = list(names)
        if values := {name: list[Any]() for name in wanted if name not in self._columns}:
            solved = self.outcomes["label"] >= 0
            for record in self.records():
                for name, column in values.items():
                    value = group_of(record, name)
                    column.append(sys.intern(value) if isinstance(value, str) else value)
            self._columns |= {name: pd.Series(some).infer_objects()[solved] for name, some in values.items()}
        return {name: self._columns[name] for name in wanted}

    def groups(self, by: str | None, ranges: int = 4, most: int | None = None) -> pd.Categorical:
        """The group of each row, or none if it failed. Without `by` there is one group."""
        solved = self.outcomes["label"].to_numpy() >= 0
        stored = [*self.mapping.features, *self.manifest["by"]]
        if by is None:
            return pd.Categorical.from_codes(solved - 1, ["all"])
        if by in stored:
            column = self.columns([by])[by]
        elif by == "prediction":
            return self.predictions
        elif self.rows is not None:
            column = self.rows[column_named(self.rows, by, "by")].reset_index(drop=True)[solved]
        else:
            raise QueryError(f"the audit did not keep a column {by!r}; {suggestion(by, [*stored, 'prediction'])}")
        codes, some = np.full(len(self), -1), grouped(column, ranges, most)
        codes[solved] = some.codes
        return pd.Categorical.from_codes(codes, some.categories)

    def scores_by(self, *groupings: pd.Categorical) -> list[pd.DataFrame]:
        """For each way to group the rows, each measure's mean by group, level and name. It reads the records once."""
        sums = [np.zeros((len(one.categories), len(self.scored), len(MEASURES))) for one in groupings]
        for chunk in self.chunks() if self.scored else ():
            if solved := [record for record in chunk if "responsibility" in record]:
                lower, upper = (np.array([self.vector(r, bound) for r in solved]) for bound in ("scores", "upper"))
                # A group is in every sufficient reason exactly if it needs no contingency.
                measures = np.stack([lower, upper, lower == 1, upper == 1], axis=-1)
                for total, grouping in zip(sums, groupings, strict=True):
                    np.add.at(total, grouping.codes[[record["row"] for record in solved]], measures)
        return [self._means(total, grouping) for total, grouping in zip(sums, groupings, strict=True)]

    def vector(self, record: Record, bound: str) -> list[float]:
        return [record["responsibility"][level][bound][name] for level, name in self.scored]

    def _means(self, sums: Floats, grouping: pd.Categorical) -> pd.DataFrame:
        lines = [
            (group, level, name, count, *(own / count))
            for (group, count), totals in zip(grouping.value_counts().items(), sums, strict=True)
            for (level, name), own in zip(self.scored, totals, strict=True)
            if count
        ]
        return pd.DataFrame(lines, columns=["group", "level", "name", "rows", *MEASURES])

    def recourse_by(self, grouping: pd.Categorical) -> pd.DataFrame:
        """Classes are kept apart, since leaving one and leaving another are different things."""
        exists, cost = self.outcomes["exists"], self.outcomes["cost"]
        flags = {"rows": True, "impossible": exists == 0, "unproved": self.outcomes["proved"] != 1}
        table = pd.DataFrame({"prediction": self.predictions, "group": grouping, "cost": cost, **flags})
        parts = table.groupby(["prediction", "group"], observed=True)
        points = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
        quantiles = {name: parts["cost"].quantile(share) for name, share in points.items()}
        return parts[list(flags)].sum().assign(mean=parts["cost"].mean(), **quantiles)

    def common_reasons(self) -> pd.DataFrame:
        lines = [(label, tuple(features), count) for (label, *features), count in self.counts.reasons.most_common()]
        table = pd.DataFrame(lines, columns=["prediction", "features", "rows"])
        return table.assign(share=table["rows"] / table.groupby("prediction")["rows"].transform("sum"))


def ranked(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.sort_values(["responsibility", "necessary"], ascending=False, kind="stable")


def is_bounded(scores: pd.DataFrame) -> bool:
    """Whether some score is not exact."""
    return not scores["responsibility"].equals(scores["responsibility_upper"])

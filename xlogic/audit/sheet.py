"""A record as one line of a table, and that table as a file for spreadsheets."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from xlogic import schema
from xlogic.audit.folder import replacing
from xlogic.audit.manifest import Manifest
from xlogic.audit.solver import Record
from xlogic.render.values import moved, shortened
from xlogic.schema.eer import RECORD_LEVEL

MOST_RECORDS = 10  # So many fit in a cell. The audit's own records have every score.
# A spreadsheet runs these as formulas, also after a separator of another locale, or any long run of blanks ...
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]{0,99}+[\s\"=+\-@\uff1d\uff0b\uff0d\uff20])")
# ... and turns text that is made only of these parts into a number, an amount, a date or a time.
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|(?:nov|dec)(?:ember)?"
)
_ALTERED = re.compile(rf"(?=\D*\d)(?:[-+\d\s.,:/%()$£€¥]|(?<=\d)e(?=[-+\d])|{_MONTH}|[ap]m)+", re.I)
# A spreadsheet shows these numbers as they are written.
_UNCHANGED = re.compile(r"(?!(?:\D*\d){16})(?!-0$)-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?")


def change_text(change: Record) -> str:
    return moved(change["old"], change["new"], "→")


def changes_text(counterfactual: Record) -> str:
    own = (f"{name}: {change_text(change)}" for name, change in counterfactual["changes"].items())
    return "; ".join([*own, *(f"so {name}: {text}" for name, text in derived_texts(counterfactual).items())])


def derived_texts(counterfactual: Record) -> dict[str, str]:
    """How it moves each derived column."""
    ends = {name: shortened(one["old"], one["new"]) for name, one in counterfactual.get("derived", {}).items()}
    return {name: change_text({"old": old, "new": new}) for name, (old, new) in ends.items()}


def notice_cells(notice: Record) -> dict[str, Any]:
    return {
        "principal reasons": ", ".join(notice["reasons"]["features"]),
        "precision": notice["reasons"]["precision"],
        "advice": " | ".join(map(changes_text, notice["advice"])),
        "review": " ".join(notice["review"]),
    }


def refuted_by(record: Record) -> list[Record]:
    """The claims that a row refutes, be they about that row or about the whole model."""
    own = (verdict for verdict in record["claims"] if verdict["holds"] is False)
    return sorted([*own, *record.get("breaks", ())], key=lambda claim: claim["number"])


def responsible_records(record: Record) -> list[str]:
    """At the record level, the first of the records that are known to be causes, each with its score."""
    found = record.get("responsibility", {}).get(RECORD_LEVEL) or {"scores": {}}
    scores = {name: score for name, score in found["scores"].items() if score}
    names = sorted(scores, key=lambda name: -scores[name])
    lines = [
        f"{name}: {'' if found['upper'][name] == scores[name] else 'at least '}{scores[name]:.3g}" for name in names
    ]
    return lines[:MOST_RECORDS] + [f"and {len(lines) - MOST_RECORDS:,} more"] * (len(lines) > MOST_RECORDS)


def radius_of(robustness: Record) -> float:
    """JSON has no infinity, which is the radius if no flip was found."""
    return float("inf") if robustness["radius"] is None else float(robustness["radius"])


def group_of(record: Record, name: str) -> Any:
    return record["groups"][name] if name in record["groups"] else record.get("values", {}).get(name)


class Sheet:
    """Every line has the same columns, which follow from the manifest. What a row lacks is None."""

    def __init__(self, manifest: Manifest, mapping: schema.Mapping, has_keys: bool) -> None:
        settings, self.by = manifest["settings"], manifest["by"]
        self.queries = settings["queries"]
        self.scores = {
            f"responsibility{'' if level == settings['level'] else f' ({level})'}: {name}": (level, name)
            for level in settings["score_levels"] * ("responsibility" in self.queries)
            for name in mapping.groups(level)
        }
        over_records = settings["level"] not in settings["score_levels"]
        self.columns = [
            *("row", *["key"] * has_keys, *(f"by: {name}" for name in self.by)),
            *["decision"] * bool(manifest["fingerprints"].get("decisions")),
            *("prediction", "status", "proved", "problem"),
            *("features", "conditions", "entities") * ("abductive" in self.queries),
            *("recourse", "changes", "new_prediction", "cost", "lower_bound") * ("counterfactual" in self.queries),
            *["deleted"] * (over_records and "counterfactual" in self.queries),
            *["responsible records"] * (over_records and "responsibility" in self.queries),
            *["radius"] * ("robustness" in self.queries),
            *("principal reasons", "precision", "advice", "review") * ("notice" in self.queries),
            *(f"sensitive: {title}" for title in settings["protected"]),
            *["refuted"] * bool(manifest["fingerprints"]["claims"]),
            *["certificate"] * settings["certificates"],
            *self.scores,
        ]

    def line(self, record: Record) -> list[Any]:
        cells = {"prediction": record.get("model_prediction")} | record | {"proved": record["status"] == "proved"}
        cells |= {f"by: {name}": group_of(record, name) for name in self.by}
        cells |= {f"sensitive: {title}": flips for title, flips in record.get("sensitive", {}).items()}
        cells["refuted"] = ", ".join(claim["id"] for claim in refuted_by(record))
        if reason := record.get("abductive"):
            cells |= {name: ", ".join(reason[name]) for name in ("features", "entities")}
            cells["conditions"] = "; ".join(condition["text"] for condition in reason["conditions"])
        if nearest := record.get("counterfactual"):
            cells |= {name: nearest[name] for name in ("new_prediction", "cost", "lower_bound")}
            cells |= {"recourse": nearest["exists"], "changes": changes_text(nearest)}
            cells["deleted"] = ", ".join(nearest.get("deleted", ()))
        cells["responsible records"] = "; ".join(responsible_records(record))
        if robust := record.get("robustness"):
            cells["radius"] = radius_of(robust)
        if notice := record.get("notice"):
            cells |= notice_cells(notice)
        if scores := record.get("responsibility"):
            cells |= {column: scores[level]["scores"][name] for column, (level, name) in self.scores.items()}
        return list(map(cells.get, self.columns))

    def write(self, path: Path, records: Iterable[Record]) -> None:
        """The byte order mark tells Excel that it is UTF-8."""
        with replacing(path, "x", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(as_text, self.columns))
            writer.writerows(map(as_text, self.line(record)) for record in records)


def as_text(cell: Any) -> Any:
    if cell is None or isinstance(cell, float) or _UNCHANGED.fullmatch(cell := str(cell)):
        return cell
    return _FORMULA.sub("'", f"'{cell}" if _ALTERED.fullmatch(cell) else cell)

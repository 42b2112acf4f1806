"""Every decision, packed for the page's table: chunks of gzipped lines that the browser unpacks by itself."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from xlogic.audit.sheet import change_text, group_of, notice_cells
from xlogic.audit.solver import Record, checks_in
from xlogic.audit.tally import Tally
from xlogic.render.values import shown

ANSWERS = {"abductive": "reason"}  # The report has another word for these.
FLAGS = {
    "impossible": "No recourse",
    "sensitive": "A protected feature can flip it",
    "refuted": "Refutes a claim",
    "unproved": "Not fully proved",
    "surrogate": "Proved only for the surrogate",
    "failed": "Could not be audited",
    "differs": "The model differs from the decision",
    "review": "Its notice needs review",
}


def packed_decisions(tally: Tally) -> Iterator[str]:
    """Two lines for a row: what is searched, and the rest, which is parsed only when the row is shown."""
    places = {feature: place for place, feature in enumerate(tally.mapping.features)}
    for chunk in tally.chunks():
        lines = (json.dumps(part, separators=(",", ":")) for r in chunk for part in _decision(tally, r, places))
        yield b64encode(gzip.compress("\n".join(lines).encode(), 6, mtime=0)).decode()


def _decision(tally: Tally, record: Record, places: dict[str, int]) -> tuple[list[Any], dict[str, Any]]:
    reason, nearest, notice = record.get("abductive"), record.get("counterfactual"), record.get("notice")
    sensitive = [title for title, flips in record.get("sensitive", {}).items() if flips]
    applies = {
        "impossible": nearest and nearest["exists"] is False,
        "sensitive": sensitive,
        "refuted": any(verdict["holds"] is False for verdict in record["claims"]),
        "review": notice and notice["review"],
        record["status"]: True,
    }
    details: dict[str, Any] = {
        "key": None if record["key"] is None else shown(record["key"]),
        "problem": record["problem"],
        "groups": [f"{name} = {shown(group_of(record, name))}" for name in tally.manifest["by"] if "values" in record],
        "values": [shown(record["values"].get(feature, "(not read)")) for feature in places if "values" in record],
        "reason": reason and [[places[c["feature"]], c["text"]] for c in reason["conditions"]],
        "claims": [[f"Claim {verdict['id']}", *verdict["text"]] for verdict in record["claims"]],
        "sensitive": sensitive,
        "trials": [f"{ANSWERS.get(name, name)}: {line}" for name, check in checks_in(record) for line in check["text"]],
    }
    if nearest:
        changes = [[places[name], change_text(change)] for name, change in nearest["changes"].items()]
        details |= {"changes": changes, "exists": nearest["exists"], "becomes": shown(nearest["new_prediction"])}
    if notice:
        cells = notice_cells(notice) | {"precision": f"{notice['reasons']['precision']:.3f}, counted on the data"}
        details["notice"] = [f"{name.capitalize()}: {cell}" for name, cell in cells.items() if cell]
        # They fill the table's columns where the audit has no sufficient reason or counterfactual for them.
        principal = (
            cells["principal reasons"] and f"Principal reasons, counted on the data: {cells['principal reasons']}"
        )
        details["principal"] = "" if reason else principal
        details["advice"] = "" if nearest else cells["advice"]
    if "responsibility" in record:
        lower, upper = ([round(score, 3) for score in tally.vector(record, bound)] for bound in ("scores", "upper"))
        details["tied"] = list(record["responsibility"][tally.levels[0]]["tied"])
        details |= {"scores": lower, "upper": None if upper == lower else upper}
    words = [
        *filter(None, map(details.get, ["key", "problem", "principal", "advice"])),
        *details["groups"],
        *(text for _, text in details["reason"] or ()),
        *(f"{name}: {change_text(change)}" for name, change in (nearest["changes"] if nearest else {}).items()),
    ]
    label = tally.classes.index(record["prediction"]) if "prediction" in record else -1
    flags = sum(1 << bit for bit, flag in enumerate(FLAGS) if applies.get(flag))
    return [label, flags, nearest and nearest["cost"], "\n".join(words).lower()], details

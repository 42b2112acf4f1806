"""Every decision, packed for the page's table: chunks of gzipped lines that the browser unpacks by itself."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from xlogic.audit.report.digest import Digest
from xlogic.audit.sheet import (
    change_text,
    changes_text,
    derived_texts,
    group_of,
    notice_cells,
    radius_of,
    refuted_by,
    responsible_records,
)
from xlogic.audit.solver import Record, checks_in
from xlogic.render.values import denoised, printable, shown

ANSWERS = {"abductive": "reason"}  # The report has another word for these.
FRAGILE = 0.01  # A decision is flagged if moving its numbers by this share of their ranges can flip it.
FLAGS = {
    "refuted": "Refutes a claim",
    "sensitive": "A protected feature can flip it",
    "impossible": "No recourse",
    "fragile": "A very small change can flip it",
    "unknown": "Has a value that the model does not know",
    "unproved": "Not fully proved",
    "surrogate": "Proved only for the surrogate",
    "failed": "Could not be audited",
    "differs": "The model differs from the decision",
    "review": "Its notice needs review",
}


def narrower_flags(digest: Digest) -> dict[str, str]:
    """Filters for the rows that refute one verdict. They have no badge."""
    titles = enumerate(digest.settings["protected"])
    claims = ((number, claim) for number, claim in digest.listed_claims if claim.outcomes[False])
    flags = {f"sensitive-{k}": f"{title} can flip it" for k, title in titles}
    return flags | {f"claim-{number}": f"Refutes claim “{claim.id}”" for number, claim in claims}


def packed_decisions(digest: Digest) -> Iterator[str]:
    """Two lines for a row: what is searched, and the rest, which is parsed only when the row is shown."""
    places = {feature: place for place, feature in enumerate(digest.mapping.features)}
    for chunk in digest.chunks():
        parts = ((_searched(digest, r, details := _details(digest, r, places)), details) for r in chunk)
        lines = (json.dumps(part, separators=(",", ":")) for both in parts for part in both)
        yield b64encode(gzip.compress("\n".join(lines).encode(), 6, mtime=0)).decode()


def _searched(digest: Digest, record: Record, details: Record) -> list[Any]:
    """The row's class, flags, cost, radius and key, then its own values, and then what its answers say."""
    nearest, robust = record.get("counterfactual"), record.get("robustness")
    values = {name: group_of(record, name) for name in digest.manifest["by"]} | record.get("values", {})
    changes = (f"{name}: {change_text(change)}" for name, change in (nearest["changes"] if nearest else {}).items())
    answers = [*(text for _, text in details["reason"] or ()), *changes]
    answers += nearest.get("deleted", ()) if nearest else ()
    answers += filter(None, map(details.get, ["problem", "principal", "advice"]))
    return [
        digest.classes.index(record["prediction"]) if "prediction" in record else -1,
        _flags(digest, record),
        nearest and nearest["cost"],
        robust and robust["radius"],
        None if record["key"] is None else shown(record["key"]),
        "\n".join(map(printable, _equations(values))) if "values" in record else "",
        "\n".join(answers),
    ]


def _equations(values: Record) -> list[str]:
    return [f"{name} = {shown(denoised(value))}" for name, value in values.items()]


def _flags(digest: Digest, record: Record) -> list[str]:
    sensitive = [k for k, title in enumerate(digest.settings["protected"]) if record.get("sensitive", {}).get(title)]
    refuted = refuted_by(record)
    applies = {
        "refuted": refuted or sensitive,  # The claim of fairness is one of the verdicts.
        "sensitive": sensitive,
        "impossible": record.get("counterfactual", {}).get("exists") is False,
        "fragile": "robustness" in record and radius_of(record["robustness"]) <= FRAGILE,
        "unknown": record.get("unknown"),
        "review": record.get("notice", {}).get("review"),
        record["status"]: True,
    }
    own = [*(f"sensitive-{k}" for k in sensitive), *(f"claim-{claim['number']}" for claim in refuted)]
    return [*(flag for flag in FLAGS if applies.get(flag)), *own]


def _details(digest: Digest, record: Record, places: dict[str, int]) -> Record:
    reason, nearest, prose = record.get("abductive"), record.get("counterfactual"), digest.prose
    trials = (f"{ANSWERS.get(name, name)}: {line}" for name, check in checks_in(record) for line in check["text"])
    breaks = [f"Claim “{claim['id']}”, which is about the whole model" for claim in record.get("breaks", ())]
    notes = {
        "These answers are the surrogate's. Tried on the opaque model": list(map(prose, trials)),
        "The model does not know its value of": record.get("unknown", []),
        "Changing only this protected feature can flip it": [t for t, f in record.get("sensitive", {}).items() if f],
        "It refutes": breaks,
        **{f"Claim “{verdict['id']}”": list(map(prose, verdict["text"])) for verdict in record["claims"]},
        "How firm it is": [_firmness(record["robustness"])] if "robustness" in record else [],
    }
    groups = {name: group_of(record, name) for name in digest.manifest["by"] if "values" in record}
    details: Record = {
        "problem": record["problem"],
        "groups": _equations(groups),
        "reason": reason and [[places.get(c["feature"]), prose(c["text"])] for c in reason["conditions"]],
    }
    if reason and "records" in reason:
        details["reason"] = [[None, f"{name} is kept"] for name in reason["features"]] or [
            [None, "No record is needed"]
        ]
    notes["Its most responsible records"] = responsible_records(record)
    if nearest:
        changes = [[places.get(name), name, change_text(change)] for name, change in nearest["changes"].items()]
        changes += [[None, f"so {name}", text] for name, text in derived_texts(nearest).items()]
        changes[:0] = [[None, name, "deleted"] for name in nearest.get("deleted", ())]
        details |= {"changes": changes, "exists": nearest["exists"], "becomes": shown(nearest["new_prediction"])}
    if notice := record.get("notice"):
        cells = notice_cells(notice) | {"precision": f"{notice['reasons']['precision']:.1%}, counted on the data"}
        cells["advice"] = ", or ".join(map(changes_text, notice["advice"]))
        notes["Its notice"] = [f"{name.capitalize()}: {cell}" for name, cell in cells.items() if cell]
        # They fill the table's columns where the audit has no sufficient reason or counterfactual for them.
        principal = cells["principal reasons"]
        details["principal"] = (
            f"Principal reasons, counted on the data: {principal}" if principal and not reason else ""
        )
        details["advice"] = "" if nearest else cells["advice"]
    if "responsibility" in record and digest.levels:
        lower, upper = ([round(score, 3) for score in digest.vector(record, bound)] for bound in ("scores", "upper"))
        details |= {"scores": lower, "upper": None if upper == lower else upper}
        notes["These cannot change alone, so they score 0"] = list(record["responsibility"][digest.levels[0]]["tied"])
    return details | {"notes": [[title, lines] for title, lines in notes.items() if lines]}


def _firmness(robustness: Record) -> str:
    if (radius := robustness["radius"]) is None:
        return "No change of its numbers alone flips it." if robustness["proved"] else "No flip was found in time."
    least = "Nothing smaller does." if robustness["proved"] else "A smaller move might too."
    return f"Moving its numbers by up to {100 * radius:.2g}% of their ranges can flip it. {least}"

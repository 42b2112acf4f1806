"""The page itself. The templates escape every value, and the script writes only text nodes."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from xlogic.audit.folder import replacing
from xlogic.audit.report.decisions import FLAGS, narrower_flags, packed_decisions
from xlogic.audit.report.digest import Digest, Grouping
from xlogic.audit.report.findings import findings, overall
from xlogic.audit.report.layers import diagram_of
from xlogic.audit.report.wording import percent, span
from xlogic.audit.tally import is_bounded
from xlogic.render.values import counted, denoised, rounded_down, shown

WEB = Path(__file__).with_name("web")
SCRIPTS = "basics.js", "diagram.js", "decision.js", "table.js", "address.js"  # Each uses those before it.
# The page lists no more than a person would read. The folder's files hold the rest.
MOST_REASONS, MOST_DIFFERING = 5, 20


def write_report(digest: Digest, path: Path) -> None:
    script = "\n".join((WEB / name).read_text(encoding="utf-8") for name in SCRIPTS)
    reasons, found = digest.common_reasons().groupby("prediction", sort=False), findings(digest)
    has_recourse = "counterfactual" in digest.settings["queries"] and digest.class_sizes
    content = {
        "manifest": digest.manifest,
        "target": digest.mapping.schema.target,
        "counts": digest.counts,
        "differing": [list(map(shown, row)) for row in digest.counts.differing[:MOST_DIFFERING]],
        "has_keys": any(key is not None for _, key, *_ in digest.counts.differing[:MOST_DIFFERING]),
        "class_sizes": digest.class_sizes,
        "classes": list(map(shown, digest.classes)),
        "findings": found,
        "overall": overall(found),
        "diagram": diagram_of(digest),
        "levels": digest.levels if digest.class_sizes else [],
        "groupings": [digest.by_class, *digest.by_column],
        "score_table": lambda level, grouping: _score_table(digest, level, grouping),
        "profiles": digest.profiles(),
        "by_group": {one.title: pd.crosstab(one.groups, digest.predictions) for one in digest.by_column},
        "reasons": {shown(label): (some.head(MOST_REASONS), len(some)) for label, some in reasons},
        "costs": [(g.title, digest.recourse_by(g.groups)) for g in (digest.overall, *digest.by_column) if has_recourse],
        "fairness": [verdict for verdict in digest.verdicts if verdict["type"] == "fairness"],
        "proxies": [verdict for verdict in digest.verdicts if verdict["type"] == "proxies"],
        "claims": digest.listed_claims,
        "badges": FLAGS,
        "flags": FLAGS | narrower_flags(digest),
        "decisions": packed_decisions(digest),
        "features": digest.mapping.features,
        "scored": digest.scored,
        "style": (WEB / "page.css").read_text(encoding="utf-8"),
        "script": script,
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
    }
    pages = Environment(
        loader=FileSystemLoader(WEB), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"percent": percent, "counted": counted, "span": span, "thousands": "{:,}".format, "shown": shown}
    pages.filters["denoised"] = denoised
    pages.filters |= {"prose": digest.prose, "row_name": digest.row_name, "rounded_down": rounded_down}
    with replacing(path, "x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(pages.get_template("page.html").generate(content))


def _score_table(digest: Digest, level: str, grouping: Grouping) -> dict[str, Any]:
    """A line for each name, strongest first: its scores over all rows, and then in each group."""
    scores: pd.DataFrame = grouping.scores[grouping.scores["level"] == level]
    by_name = {name: list(some.itertuples()) for name, some in scores.groupby("name", sort=False)}
    return {
        "sizes": dict(zip(scores["group"], scores["rows"], strict=True)),
        "is_bounded": is_bounded(scores),
        "lines": [(line, by_name[line.name]) for line in digest.scores(level).itertuples()],
    }

"""What an audit is about: fingerprints, versions, settings, and what its proofs assume."""

import json
import platform
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xlogic.audit.limits import MOST_BYTES, limit, require_inside, within_limit
from xlogic.audit.plan import Auditable, Plan
from xlogic.binding.binding import Binding
from xlogic.binding.plausible.saved import digest_of, saved_form
from xlogic.binding.records import require_records
from xlogic.binding.shading import shading_layer
from xlogic.claims.groups import MOST_VALUES
from xlogic.claims.whole import whole_context
from xlogic.errors import DataError, XlogicError
from xlogic.files.content import parsing
from xlogic.model.features import is_missing, plain
from xlogic.presentation import remarks
from xlogic.processes import versions
from xlogic.proofs.identity import fingerprint
from xlogic.queries.moves import IMMUTABLE
from xlogic.render.values import as_json
from xlogic.schema import Mapping, Schema, yaml_text

FORMAT, VERSION = "xlogic audit", 1
Manifest = dict[str, Any]
NOUNS = {"decisions": "record of decisions", "records": "table of related records"}  # For some fingerprints.


def manifest_of(explainer: Auditable, plan: Plan, table: pd.DataFrame) -> Manifest:
    """The manifest of an audit that is about to start. `table` holds only the model's columns."""
    binding, recorded = explainer.core.binding, explainer.core.decisions
    schema, threshold = binding.mapping.schema, binding.source.threshold
    subject = whole_context(binding, "feature").subject
    claims = [(c.name, c.method, c.arguments, rows if isinstance(rows, list) else "all") for c, rows in plan.claims]
    made = recorded.made if plan.decisions is None and recorded else plan.decisions
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "started": now(),
        "finished": None,
        "rows": len(table),
        "verdicts": len(list(plan.about_the_model())),
        "surrogate": None if subject.stand_in is None else str(subject.stand_in),
        "remarks": remarks(subject),
        "assumptions": binding.model.domain.assumptions,
        "fingerprints": {
            "model": fingerprint(binding.source),
            "model's form": _digest(_numbers_in(binding.classifier)),
            "data": _of_table(table),
            "reference data": _digest([binding.reference.rows.tobytes(), json.dumps(as_json(binding.model.domain))]),
            "schema": _digest([json.dumps(as_json(schema.to_dict()))]),  # type: ignore[attr-defined]
            "plausible region": digest_of(saved_form(region)) if (region := binding.model.domain.region) else None,
            "claims": _digest([json.dumps(as_json(claims))]) if claims else None,
            **({"records": _digest(_of_records(binding, table))} if plan.over_records else {}),
            "decisions": None if made is None else _digest([made.astype(np.int64).tobytes()]),
        },
        "settings": {
            "queries": plan.queries,
            "level": plan.level,
            "score_levels": plan.score_levels,
            "engine": explainer.engine,
            "time_limit": plan.time_limit,
            "threshold": threshold,
            **({"bands": list(bands.as_dict().items())} if (bands := binding.source.bands) else {}),
            "counterfactual": _counterfactual_settings(binding, plan),
            **({"notice": asdict(plan.notice)} if plan.notice else {}),
            "protected": plan.protected,
            "certificates": plan.certificates,
        },
        "versions": {"python": platform.python_version(), **versions()},
        "model": {
            "type": type(binding.source.estimator).__name__,
            "classes": binding.reference.labels,
            "columns": binding.mapping.columns,
            "importances": _importances(binding),
        },
        "domain": binding.model.domain,
        "schema": schema.to_yaml(),  # type: ignore[attr-defined]
    }
    return dict(as_json(manifest))


def _of_records(binding: Binding, table: pd.DataFrame) -> Iterator[str | bytes]:
    """Records can change and leave their aggregates as they were. A row at fault fails when it is solved."""
    for row in table.to_dict("records"):
        with suppress(DataError):
            related = require_records(binding).related(row)
            yield json.dumps(related.names)
            for terms in related.terms.values():
                yield from (part.tobytes() for part in (terms.values, *terms.lineage.values()))


def _counterfactual_settings(binding: Binding, plan: Plan) -> dict[str, Any]:
    """`allow_protected` is stored by its effect, so two audits have equal settings if they allow the same changes."""
    settings = {name: value for name, value in asdict(plan.request).items() if name != "allow_protected"}
    if not settings["margin"]:  # A folder that was begun without this option can be resumed.
        del settings["margin"]
    reasons = {} if plan.over_records else plan.request.moves(whole_context(binding, plan.level)).held
    held = [binding.layout.names[v] for v in sorted(reasons) if reasons[v] != IMMUTABLE]
    return settings | ({"held": held} if held and "counterfactual" in plan.queries else {})


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def read_manifest(path: Path) -> Manifest:
    require_inside(path)
    try:
        with path.open("rb") as file:
            manifest = json.loads(within_limit(file.read(MOST_BYTES + 1)))
    except (OSError, ValueError, RecursionError) as error:
        raise XlogicError(f"cannot read {path} as the manifest of an audit: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT or type(manifest.get("version")) is not int:
        raise XlogicError(f"{path} is not the manifest of an audit; choose another folder")
    if manifest["version"] > VERSION:
        raise XlogicError(
            f"{path} is of version {manifest['version']} of the audit format, and this xlogic reads up to "
            f"version {VERSION}; upgrade xlogic"
        )
    if absent := {"rows", "finished", "fingerprints", "settings", "versions", "remarks", "model"} - manifest.keys():
        raise XlogicError(f"{path} is damaged: it lacks {', '.join(sorted(absent))}")
    if type(manifest["rows"]) is not int or manifest["rows"] < 1:
        raise XlogicError(f"{path} is damaged: its rows are not a count")
    return manifest


def mapping_in(manifest: Manifest, file: str) -> Mapping:
    """The schema over the model's columns, if the audit is within the limits."""
    levels, by = manifest["settings"]["score_levels"], manifest["by"]
    limit(len(levels), "levels of scores")
    limit(len(by), "columns to group by")
    mapping = Schema.from_dict(*yaml_text.read(manifest["schema"], file)).mapping(manifest["model"]["columns"])
    scores = sum(len(mapping.groups(level)) for level in levels)
    columns = len(mapping.features) + scores + len(by) + len(manifest["settings"]["protected"])
    limit(manifest["rows"] * max(columns, 1), "cells in its table")
    limit(scores * (len(manifest["model"]["classes"]) + (MOST_VALUES + 1) * len(by)), "mean scores")
    return mapping


@parsing("the manifest of an audit")
def differences(stored: Manifest, wanted: Manifest) -> list[str]:
    """Why the results of one audit cannot count towards another."""
    found = [
        f"the {NOUNS.get(name, name)} differs"
        for name, own in wanted["fingerprints"].items()
        if stored["fingerprints"].get(name) != own
    ]
    for part in ["settings"] if stored["finished"] else ["settings", "versions"]:
        for name in (wanted[part].keys() & stored[part].keys()) - {"python"}:
            if (before := stored[part][name]) != wanted[part][name]:
                found.append(f"{name} was {json.dumps(before)} and is now {json.dumps(wanted[part][name])}")
    return found or ["the remarks on the model differ"] * (stored["remarks"] != wanted["remarks"])


def _of_table(table: pd.DataFrame) -> str:
    """A digest of the values, which does not depend on the types that pandas holds them in."""

    def spelt(value: Any) -> Any:
        value = plain(value) if value is None or not is_missing(value) else float("nan")
        return int(value) if isinstance(value, float) and value.is_integer() else value

    pieces = (column.iloc[start : start + 4096] for _, column in table.items() for start in range(0, len(table), 4096))
    return _digest(repr([piece.name, *map(spelt, piece.tolist())]) for piece in pieces)


def _numbers_in(part: Any) -> Iterator[bytes | str]:
    if is_dataclass(part):
        yield from (piece for field in fields(part) for piece in _numbers_in(getattr(part, field.name)))
    elif not callable(part):  # A function's repr holds its address, which differs between runs.
        yield part.tobytes() if isinstance(part, np.ndarray) else repr(part)


def _digest(parts: Iterable[bytes | str]) -> str:
    digest = sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else part.encode())
    return digest.hexdigest()


def _importances(binding: Binding) -> dict[str, float] | None:
    with suppress(XlogicError):  # Not every model has importances.
        return shading_layer(binding, "importances").values
    return None

"""What users have stored opens in every later release. Never rewrite these files; add one for each new version."""

import json
import shutil
from pathlib import Path

import pytest

import xlogic
from xlogic.proofs import checker

STORED = Path(__file__).with_name("stored")


def test_a_schema_of_version_1():
    schema = xlogic.Schema.load(STORED / "schema-1.yaml")
    assert (len(schema.entities), len(schema.relationships), len(schema.constraints)) == (6, 2, 7)


@pytest.mark.parametrize("version", [1, 2])
def test_a_certificate(version):
    text = "\n".join(checker.check(checker.read((STORED / f"certificate-{version}.json").read_bytes())))
    assert all(
        claim in text for claim in ("Sufficient:", "Minimal:", "Holds:", "No row of another class", "Responsibility")
    )


def test_an_audit_of_version_1(tmp_path):
    """Play tennis on three sunny days, and on one whose wind the model does not know."""
    audit = xlogic.Audit.load(STORED / "audit-1")
    frame = audit.to_frame().set_index("key")
    assert frame["status"].to_dict() == {"Mon": "proved", "Tue": "proved", "Wed": "proved", "Thu": "failed"}
    assert audit.scores(by="court").loc["a", "responsibility"].to_dict() == {"Humidity": 1, "Outlook": 0.5, "Wind": 0.5}
    assert audit.claims == {"holds": 1, "refuted": 1, "undecided": 0} and audit.fairness == {"Wind": False}
    audit.to_html(tmp_path / "report.html")
    assert "1 of 2 claims refuted" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_audit_of_a_later_version_is_refused(tmp_path):
    manifest = shutil.copytree(STORED / "audit-1", tmp_path / "audit") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 999}))
    with pytest.raises(xlogic.XlogicError, match=r"version 999 of the audit format.*upgrade xlogic"):
        xlogic.Audit.load(manifest.parent)

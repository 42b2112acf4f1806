"""What users have stored opens in every later release. Never rewrite these files; add one for each new version."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main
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


PROVED = {
    "attribution": "Of all the explanations",
    "comparison": "Refuted: the two models give every row the same class",
    "expected": "Expected responsibility",
    "formula": 'Sufficient: every row with "debt" = 2.0, "income" = 3.0 is predicted "granted"',
    "linear": 'From the row with "income" = 3.0',
    "margin": 'From the row with "income" = 3.0',
    "monotone": 'Holds: raising "income" alone never loses the class "granted"',
    "network": 'Sufficient: every row with "income" = 3.0, "debt" = 2.0 is predicted "refused"',
    "plausible": "every row is plausible",
    "range": 'Holds: the "probability" of "refused"',
    "records": "the file has its 4 records",
    "sensitivity": 'Holds: changing only "debt" moves',
    "vote": 'Sufficient: every row with "income" = 3.0, "debt" = 2.0 is predicted "refused"',
}


@pytest.mark.parametrize("name", PROVED)
def test_each_claim_and_model_that_version_2_added(name):
    assert PROVED[name] in "\n".join(checker.check(checker.load(STORED / "certificates-2" / f"{name}.json")))


def test_a_schema_with_the_keys_that_0_2_added():
    schema = xlogic.Schema.load(STORED / "schema-1-of-0.2.yaml")
    mapping = schema.mapping(["sex", "burden", "income", "spent"])
    assert (mapping.features, list(mapping.formulas)) == (("sex", "income", "spent"), ["burden"])
    kept = "declined", "sum(Payment.amount)", "via", "join", "bank.payment", "Your income is too low", "woman", "unit"
    assert all(words in schema.to_yaml() for words in kept)


def test_an_audit_with_the_fields_that_0_2_added(tmp_path):
    """Three applicants, with notices, radii, proxies, a refuted claim, and certificates that share a model."""
    audit = xlogic.Audit.load(folder := STORED / "audit-1-of-0.2")
    assert audit.to_frame()["radius"].tolist() == pytest.approx([2 / 7, 2 / 7, 1 / 7])
    assert "income may stand in for sex." in [finding.headline for finding in audit.findings]
    assert audit.save_notices(tmp_path / "letters")["ready"] == 1
    assert "1 instead of 2" in next((tmp_path / "letters").glob("row-2*.txt")).read_text(encoding="utf-8")
    audit.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "tree.skops" in page and "Probability of “granted”" in page
    assert main(["check", str(folder)]) == 0


def test_a_plausible_region_of_version_1():
    """It was learnt from applicants whose years in work are about half their income."""
    rows = pd.DataFrame({"income": [5, 9, 1], "debt": 3, "years": [3, 0, 5]})
    model = DecisionTreeClassifier().fit(rows, [0, 1, 1])
    explainer = xlogic.Explainer(model, rows[:1], plausible=STORED / "region-1.json")
    assert explainer.is_plausible(rows).tolist() == [True, False, False]

"""What users have stored opens in every later release. Never rewrite these files; add one for each new version."""

from pathlib import Path

import xlogic
from xlogic.proofs import checker

STORED = Path(__file__).with_name("stored")


def test_a_schema_of_version_1():
    schema = xlogic.Schema.load(STORED / "schema-1.yaml")
    assert (len(schema.entities), len(schema.relationships), len(schema.constraints)) == (6, 2, 7)


def test_a_certificate_of_version_1():
    text = "\n".join(checker.check(checker.read((STORED / "certificate-1.json").read_bytes())))
    assert all(
        claim in text for claim in ("Sufficient:", "Minimal:", "True:", "No row of another class", "Responsibility")
    )

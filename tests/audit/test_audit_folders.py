"""A folder may be damaged, or someone else's."""

import json
import random
import shutil
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import pytest
from audited import lender, loans

import xlogic
from xlogic.audit import Audit, limits
from xlogic.audit.sheet import as_text

STORED = Path(__file__).parents[1] / "stored" / "audit-1"
AWKWARD = [None, True, -1, 0, 10**30, 0.5, float("nan"), "", "<x>", [], {}, [[]], {"a": None}]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("name", ["manifest.json", "results.jsonl", "verdicts.jsonl"])
@pytest.mark.parametrize("stored", [STORED, STORED.with_name("audit-1-of-0.2")], ids=["0.1", "0.2"])
def test_seeded_damage_is_read_or_refused(tmp_path, stored, name):
    folder, chance, outcomes = shutil.copytree(stored, tmp_path / "audit"), random.Random(0), set()
    text = (stored / name).read_text()
    sound = list(map(json.loads, [text] if name == "manifest.json" else text.splitlines()))
    for round_ in range(40):
        holder, key = chance.choice(list(places(damaged := deepcopy(sound))))
        holder[key] = chance.choice(AWKWARD)
        if chance.random() < 0.3:
            del holder[key]
        (folder / name).write_text("".join(json.dumps(part) + "\n" for part in damaged))
        outcome = "refused"
        with suppress(xlogic.XlogicError):
            audit = Audit.load(folder)
            assert len(list(audit.records())) == len(audit.to_frame()) == len(audit) == audit.to_dict()["rows"]
            if round_ % 8 == 0:
                audit.to_html(tmp_path / "report.html")
            if stored != STORED:
                audit.save_notices(tmp_path / f"letters-{round_}")
            outcome = "read"
        outcomes.add(outcome)
    assert outcomes == {"read", "refused"}


def test_a_lost_verdict_is_missed_and_judged_again(tmp_path):
    assert lender().audit(loans()[1][:1], 1, out=tmp_path).fairness == {"sex": False}
    (tmp_path / "verdicts.jsonl").write_text("")
    with pytest.raises(xlogic.XlogicError, match="ends after 0 of its 2 lines"):
        str(Audit.load(tmp_path))
    assert lender().audit(loans()[1][:1], 1, out=tmp_path).fairness == {"sex": False}


def test_records_are_not_grouped_by_a_column_that_they_lack(tmp_path):
    lender().audit(loans()[1][:2], 1, out=tmp_path, by="branch")
    manifest = (tmp_path / "manifest.json").read_bytes()
    lender().audit(loans()[1][:2], 1, out=tmp_path, by="id")
    (tmp_path / "manifest.json").write_bytes(manifest)  # As after a kill between the two files.
    with pytest.raises(xlogic.XlogicError, match="other groups"):
        Audit.load(tmp_path).scores(by="branch")


@pytest.mark.parametrize("row", [None, -1, True, [0, 1]])
def test_a_line_that_names_no_row_stands_for_none(tmp_path, row):
    expected = list(lender().audit(loans()[1][:2], 1, out=tmp_path).records())
    with (tmp_path / "results.jsonl").open("a") as file:
        file.write(json.dumps(expected[0] | {"row": row}) + "\n")
    assert list(lender().audit(loans()[1][:2], 1, out=tmp_path).records()) == expected


@pytest.mark.parametrize("name", ["results.jsonl", "verdicts.jsonl", ".lock", ".manifest.json.part", "results.csv"])
def test_nothing_is_written_through_a_link(tmp_path, name):
    (mine := tmp_path / "mine").write_text("mine")
    lender().audit(loans()[1][:1], 1, out=tmp_path / "out")
    (tmp_path / "out" / name).unlink(missing_ok=True)
    (tmp_path / "out" / name).symlink_to(mine)
    with suppress(xlogic.XlogicError):
        lender().audit(loans()[1][:1], 1, out=tmp_path / "out")
    assert mine.read_text() == "mine"


def test_an_audit_that_could_not_be_opened_is_not_begun(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "cells in its table", 100)
    with pytest.raises(xlogic.XlogicError, match="the limit is 100 cells"):
        lender().audit(loans()[1][:20], 1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_audit_with_an_undecided_claim_is_not_proved(tmp_path):
    rows, folder = loans()[1][:1], tmp_path / "out"
    (tmp_path / "claims.json").write_text(json.dumps([{"row": 0, "features": ["age"]}]))
    audit = lender().audit(rows, 1, out=folder, claims=tmp_path / "claims.json")
    (record,) = audit.records()
    assert audit.proved
    record["claims"][0].update(holds=None, proved=False)
    (folder / "results.jsonl").write_text(json.dumps(record) + "\n")
    assert not Audit.load(folder).proved


def test_a_schema_too_large_to_draw_leaves_the_rest_of_the_report(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "audit")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["schema"] += "".join(f"  E{k}: {{}}\n" for k in range(300))
    (folder / "manifest.json").write_text(json.dumps(manifest))
    Audit.load(folder).to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "the limit is 300 entities" in page and "1 of 2 claims refuted" in page


def test_a_key_that_is_not_text_is_guarded_too():
    assert as_text(["a;=1"]) == "['a;'=1']" and as_text(10**16) == f"'{10**16}"
    assert as_text(" " * 200 + "=1").startswith("'")

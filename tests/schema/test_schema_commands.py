from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
import pytest

from xlogic.cli.schema import register
from xlogic.errors import XlogicError
from xlogic.schema import Schema

TELCO = Path(__file__).with_name("telco_schema.yaml")


def run(*words):
    parser = ArgumentParser()
    register(parser.add_subparsers())
    args = parser.parse_args(["schema", *map(str, words)])
    return args.run(args)


def test_draft_proposes_rules_without_applying_them(tmp_path):
    data = pd.DataFrame(
        {"net": ["No", "DSL", "Fiber"] * 40, "tv": ["n/a net", "Yes", "Yes", "n/a net", "No", "No"] * 20}
    )
    data.to_csv(tmp_path / "d.csv", index=False)
    assert run("draft", tmp_path / "d.csv", "-o", tmp_path / "s.yaml") == 0
    schema = Schema.load(tmp_path / "s.yaml")
    assert schema.find("net").levels == ("DSL", "Fiber", "No")
    assert schema.to_dict()["proposed_constraints"] == [{"iff": 'net == "No"', "then": 'tv == "n/a net"'}]
    assert schema.mapping(list(data)).constraints == ()


def test_convert_never_replaces_a_file_unasked(tmp_path):
    out = tmp_path / "s.yaml"
    out.write_text("mine")
    with pytest.raises(XlogicError, match="--force"):
        run("convert", TELCO, "-o", out)
    assert run("convert", TELCO, "-o", out, "--force") == 0
    assert Schema.load(out) == Schema.load(TELCO)


def test_draw_reports_unmapped_columns(tmp_path, capsys):
    (tmp_path / "d.csv").write_text("tenure,other\n1,2\n,3\n")
    assert run("draw", TELCO, "--data", tmp_path / "d.csv", "-o", tmp_path / "d.svg") == 0
    assert "other" in capsys.readouterr().err
    assert "share missing" in (tmp_path / "d.svg").read_text(encoding="utf-8")

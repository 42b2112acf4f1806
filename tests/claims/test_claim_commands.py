"""`xlogic verify` and `xlogic fairness`, and the claims files that they read."""

import json

import pytest
import skops.io
import yaml

from examples import tennis
from xlogic.cli import main

TABLE = """claim,row,features,changes,feature,score,rule,class,protected
sufficient,0,"Outlook, Humidity",,,,,,
minimal,0,Outlook;Humidity;Wind,,,,,,
nearest,0,,Outlook=rain; Wind=strong,,,,,
responsibility,0,,,Wind,1/2,,,
rule,,,,,,Outlook == 'overcast',Yes,
fair,,,,,,,,Wind
"""
RECORDS = [
    {"row": 0, "features": ["Outlook", "Humidity"]},
    {"claim": "minimal", "row": [0], "features": ["Outlook", "Humidity", "Wind"]},
    {"claim": "nearest", "row": 0, "changes": {"Outlook": "rain", "Wind": "strong"}},
    {"claim": "responsibility", "row": 0, "feature": "Wind", "score": 0.5},
    {"claim": "rule", "rule": "Outlook == 'overcast'", "class": "Yes"},
    {"claim": "fair", "protected": "Wind"},
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, (model, data) = tmp_path_factory.mktemp("tennis"), tennis()
    skops.io.dump(model, folder / "model.skops")
    data.assign(day=[f"{k:03}" for k in range(1, 13)]).to_csv(folder / "data.csv", index=False)
    return [str(folder / "model.skops"), str(folder / "data.csv")]


@pytest.fixture
def verify(files, tmp_path, capsys):
    def run(name, text, *options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return main(["verify", *files, str(tmp_path / name), *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [("c.csv", TABLE), ("c.json", json.dumps(RECORDS, indent="\t")), ("c.yaml", yaml.dump({"claims": RECORDS}))],
)
def test_each_format_gives_the_same_verdicts(verify, name, text):
    status, out, _ = verify(name, text, "--json")
    assert status == 1
    assert [one["holds"] for one in json.loads(out)["verdicts"]] == [True, False, False, True, True, False]


def test_many_rows_keys_and_exit_statuses(verify):
    status, out, _ = verify("c.csv", "row,features\nall,Outlook;Humidity\n")
    assert status == 1 and out.endswith("Holds: 8. Refuted: 4. Undecided: 0.\n")
    status, out, _ = verify("c.csv", "id,row,features\n007,001;002,Outlook;Humidity\n", "--key", "day", "--json")
    assert status == 0 and [(one["id"], one["row"]) for one in json.loads(out)["verdicts"]] == [("007", 0), ("007", 1)]
    assert verify("c.csv", ",Row,Features,Author\n0,1.0,Outlook|Humidity,Ann\n")[0] == 0
    assert verify("c.yaml", "- {claim: rule, rule: Outlook == 'overcast', class: Yes}", "--time-limit", "0")[0] == 3


def test_values_as_they_are_typed(verify):
    assert verify("c.csv", "claim,row,changes,class\ncounterfactual,0,Humidity=High,NO\n")[0] == 0


def test_other_numbered_files_are_never_replaced(verify, tmp_path):
    status, _, err = verify("1.json", claims := json.dumps(RECORDS), "--certificates", str(tmp_path))
    assert status == 2 and "not one of xlogic's proofs" in err and (tmp_path / "1.json").read_text() == claims


def test_certificates_of_a_file(verify, tmp_path):
    claims = json.dumps([*RECORDS[:2], {"claim": "counterfactual", "row": 0, "changes": {"Wind": "calm"}}])
    status, _, err = verify("c.json", claims, "--certificates", str(tmp_path / "proofs"))
    written = sorted((tmp_path / "proofs").iterdir())
    assert status == 1 and [path.name for path in written] == ["1.json", "2.json"] and "3.json: no certificate" in err
    assert main(["check", *map(str, written)]) == 0


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.csv", "row,features,levle\n0,Wind,entity\n", "claim 1: there is no field 'levle'; did you mean 'level'"),
        ("c.csv", "claim,row,changes,target\nnearest,0,Wind=weak,No\n", "there is no field 'target'"),
        ("c.csv", "row,features\n0,Wind\n99,Wind\n", "claim 2: there is no row 99"),
        ("c.csv", "row,features\n0,Wnd\n", "did you mean 'Wind'"),
        ("c.csv", "claim,row,changes\nnearest,0,Wind\n", "write each feature once"),
        ("c.yaml", "- {claim: sufficent, row: 0}", "did you mean 'sufficient'"),
        ("c.yaml", "- {row: 0}", "needs the field 'features'"),
        ("c.yaml", "- {row: 0, features: [], score: 1}", "takes no 'score'"),
        ("c.yaml", "- !!python/name:os.getcwd", "not valid YAML"),
        ("c.json", "[]", "list of claims"),
        ("c.json", '[{"claim": "rule", "rule": "len(Wind) > 1", "class": "Yes"}]', "cannot read the condition"),
    ],
)
def test_a_bad_file_names_its_cause(verify, name, text, cause):
    status, _, err = verify(name, text)
    assert status == 2 and name in err and cause in err


def test_fairness(files, tmp_path, capsys):
    asked = ["fairness", *files, "--protected", "Wind"]
    assert main([*asked, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["affected"] == [8, 9, 10, 11]
    assert main([*asked, "--where", "Outlook != 'rain'", "--certificate", str(tmp_path / "fair.json")]) == 0
    assert main(["check", str(tmp_path / "fair.json")]) == 0
    assert main([*asked, "--time-limit", "0"]) == 3
    assert main([*asked, "--row", "0"]) == 0 and "Some, but not every" in capsys.readouterr().out

import argparse
import json
import os
import pickle
import re
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from small_models import ENTITIES, world

import xlogic
from xlogic.cli import command_line, main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, given = tmp_path_factory.mktemp("cli"), world("forest", 3)
    skops.io.dump(given.model, folder / "model.skops")
    given.data.assign(id=[f"c{k}" for k in given.data.index]).to_csv(folder / "data.csv", index=False)
    (folder / "schema.yaml").write_text(xlogic.Schema.from_dict({"entities": ENTITIES}).to_yaml())
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    def run(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    monkeypatch.chdir(folder)
    return run


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("explain", {}),
        ("explain --level entity", {"level": "entity"}),
        ("abductive --weights age=3 flag=0.5 --inflate", {"weights": {"age": 3, "flag": 0.5}, "inflate": True}),
        ("contrastive --smallest --exclude colour", {"smallest": True, "exclude": ["colour"]}),
        ("counterfactual --target 0 --cost l0 --immutable flag", {"target": 0, "cost": "l0", "immutable": ["flag"]}),
        (
            "counterfactual --limits count:step=2 age:direction=up --max-changes 2 --region",
            {"limits": {"count": {"step": 2}, "age": {"direction": "up"}}, "max_changes": 2, "region": True},
        ),
        ("counterfactual --immutable flag --immutable age", {"immutable": ["flag", "age"]}),
        ("abductive --weights age=3 --weights flag=0.5", {"weights": {"age": 3, "flag": 0.5}}),
        ("responsibility --kind expected", {"kind": "expected"}),
        ("attribution", {}),
        ("relevant --feature colour", {"feature": "colour"}),
        ("necessary --feature flag", {"feature": "flag"}),
    ],
)
def test_json_is_the_result_that_python_gives(run, line, options):
    command, _, rest = line.partition(" ")
    status, out, _ = run(f"{command} model.skops data.csv --row 4 --schema schema.yaml --json {rest}")
    given = world("forest", 3)
    result = getattr(xlogic.Explainer(given.model, given.data, "schema.yaml"), command)(given.data.iloc[4], **options)
    assert json.loads(out) == result.to_dict()
    assert status == (0 if getattr(result, "holds", True) else 1)


def test_text_lists_and_pictures(run, folder):
    status, out, _ = run("explain model.skops data.csv --row c4 --key id --schema schema.yaml --diagram why.svg --full")
    assert status == 0 and all(
        word in out for word in ("Sufficient reason", "Counterfactual", "Responsibility", "Stock")
    )
    assert "responsibility" in (folder / "why.svg").read_text()
    assert run("abductive model.skops data.csv --row 4 --schema schema.yaml --graph why.ttl")[0] == 0
    assert "xl:requires" in (folder / "why.ttl").read_text()
    assert "Means over 2 rows (proved)" in run("summary model.skops data.csv --first 2 --diagram all.svg")[1]
    truth = world("forest", 3).about(world("forest", 3).data.iloc[4])
    listed = json.loads(run("abductive model.skops data.csv --row 4 --all --json")[1])
    assert listed["complete"] and {frozenset(one["features"]) for one in listed["explanations"]} == truth.reasons
    assert (
        "1 contrastive explanation (there may be more):" in run("contrastive model.skops data.csv --row 4 --all 1")[1]
    )
    assert run("counterfactual model.skops data.csv --row 4 --count 2")[1].count("Counterfactual") == 2
    assert "\np cnf " in run("encode model.skops data.csv --row 4 --format dimacs")[1]
    assert run("relevant model.skops data.csv --row 4 --feature age --time-limit 0")[0] == 3


def options(parser):
    for action in parser._actions:
        yield parser.prog, action
        for command in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from options(command)


def test_no_repeated_option_drops_a_value():
    lists = [one for _, one in options(command_line()) if one.option_strings and one.nargs in ("+", "*")]
    assert len(lists) > 10 and [one.dest for one in lists if not isinstance(one, argparse._ExtendAction)] == []


def test_every_option_is_explained():
    assert [(name, one.dest) for name, one in options(command_line()) if not (one.help or one.nargs == "A...")] == []


def test_a_path_is_no_model(folder):
    data = world("forest", 3).data
    with pytest.raises(xlogic.ModelError, match=r"xlogic\.load_model"):
        xlogic.Explainer(folder / "model.skops", data)
    assert xlogic.Explainer(xlogic.load_model(folder / "model.skops"), data).abductive(data.iloc[0]).proved


def test_fairness_is_about_all_that_is_protected(run):
    out = run("fairness model.skops data.csv --protected age --protected flag --json")[1]
    assert set(json.loads(out)["protected"]) == {"age", "flag"}


def test_a_list_says_what_it_assumes_even_if_empty(run):
    assert "Assumed:" in run("abductive model.skops data.csv --row 4 --all")[1]
    out = run("contrastive model.skops data.csv --row 4 --all --time-limit 0")[1]
    assert "0 contrastive explanations (there may be more)." in out and "Assumed:" in out


def test_a_verdict_without_a_certificate_keeps_its_status(run, tmp_path):
    proof = tmp_path / "proof.json"
    status, _, err = run(f"relevant model.skops data.csv --row 4 --feature age --time-limit 0 --certificate {proof}")
    assert status == 3 and "no certificate was written" in err and not proof.exists()


@pytest.mark.parametrize(
    "line", ["summary --first -1", "abductive --row 0 --all 0", "abductive --row 0 --all --inflate"]
)
def test_a_senseless_option_is_named(run, line):
    command, _, rest = line.partition(" ")
    status, out, err = run(f"{command} model.skops data.csv {rest}")
    assert (status, out) == (2, "") and re.findall(r"--\w+", rest)[-1] in err


def test_the_version_is_the_installed_one(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"xlogic {version('xlogic')}\n"


@pytest.fixture(scope="module")
def bad_files(folder):
    given = world("forest", 3)
    numbers = given.data[["count", "age"]]
    skops.io.dump(RandomForestClassifier(), folder / "unfitted.skops")
    skops.io.dump(RandomForestRegressor(2).fit(numbers, numbers["age"]), folder / "regressor.skops")
    skops.io.dump(KNeighborsClassifier().fit(numbers, numbers["age"]), folder / "neighbours.skops")
    (folder / "model.pkl").write_bytes(pickle.dumps(given.model))
    given.data.drop(columns="age").to_csv(folder / "narrow.csv", index=False)
    given.data.assign(colour=["mauve", *given.data["colour"][1:]]).to_csv(folder / "mauve.csv", index=False)
    (folder / "orphan.yaml").write_text("entities:\n  Kind: {is_a: Thing}\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("unfitted.skops data.csv --row 0", "not fitted"),
        ("regressor.skops data.csv --row 0", "Regressor"),
        ("neighbours.skops data.csv --row 0", "KNeighborsClassifier"),
        ("model.pkl data.csv --row 0", "--trust-pickle"),
        ("absent.skops data.csv --row 0", "absent.skops"),
        ("model.skops narrow.csv --row 0", "'age'"),
        ("model.skops mauve.csv --row 0", "mauve"),
        ("model.skops data.csv --row 999", "999"),
        ("model.skops data.csv --row 0 --schema orphan.yaml", "Thing"),
        ("model.skops data.csv --row 0 --level street", "street"),
        ("model.skops data.csv --row 0 --diagram why.pdf", ".svg"),
        ("model.skops data.csv --row 0 --graph why.rdf", ".ttl"),
    ],
)
def test_bad_input_gets_one_error_and_status_2(run, bad_files, line, cause):
    status, out, err = run(f"explain {line}")
    assert (status, out) == (2, "") and cause in err and err.count("xlogic: error:") == 1


@pytest.mark.parametrize("output", ["--certificate model.skops", "--smtlib ./data.csv", "--certificate schema.yaml"])
def test_no_input_is_written_over(run, folder, output):
    before = (folder / output.split()[1]).read_bytes()
    status, _, err = run(f"abductive model.skops data.csv --row 0 --schema schema.yaml {output}")
    assert status == 2 and "one of the inputs" in err and (folder / output.split()[1]).read_bytes() == before


def test_import_and_help_load_no_heavy_library():
    code = "import sys, xlogic.cli\ntry: xlogic.cli.main(['--help'])\nfinally: print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "explain" in done.stdout
    assert not {"numpy", "pandas", "numba", "sklearn", "z3", "pysat", "yaml"} & set(done.stderr.split())


def test_the_demo_runs_and_its_files_can_be_explained(run, folder):
    status, out, _ = run("demo --out demo")
    assert status == 0 and "Prediction: Yes" in out and "answers unsat" in out
    assert all(entity in out for entity in ("Customer", "Contract", "Internet"))
    assert "Our decision on your phone on credit: declined" in out and len(out.splitlines()) <= 90
    assert "isBilled" in (folder / "demo" / "demo-diagram.svg").read_text()
    again = out.split("  xlogic explain ")[1].splitlines()[0]
    assert json.loads(run(f"abductive {again} --json")[1])["proved"]


def test_a_reader_that_leaves_costs_no_file_and_no_verdict(folder, run, tmp_path):
    def unread(*words):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "wb") as pipe:
            command = [sys.executable, "-u", "-m", "xlogic", *words]
            return subprocess.run(command, stdout=pipe, stderr=pipe, cwd=folder).returncode

    proof = tmp_path / "proof.json"
    assert unread("abductive", "model.skops", "data.csv", "--row", "0", "--certificate", proof) == 0
    assert run(f"check {proof}")[0] == 0
    assert unread("fairness", "model.skops", "data.csv", "--protected", "age") == 1


def test_several_counterfactuals_as_json_still_save_the_first(run, tmp_path):
    proof, picture = tmp_path / "proof.json", tmp_path / "picture.dot"
    files = f"--certificate {proof} --diagram {picture}"
    status, out, _ = run(f"counterfactual model.skops data.csv --row 0 --count 2 --json {files}")
    assert status == 0 and len(json.loads(out)["counterfactuals"]) == 2
    assert picture.exists() and run(f"check {proof}")[0] == 0


@pytest.mark.parametrize("option", ["", "--surrogate tree"])
@pytest.mark.parametrize("named", [True, False])
def test_whole_numbers_suit_an_imputer_that_was_fitted_on_floats(run, tmp_path, named, option):
    data = pd.DataFrame({"x0": [1.0, 2.0, 3.0, 4.0] * 10})
    model = make_pipeline(SimpleImputer(strategy="constant"), RandomForestClassifier(3, random_state=0))
    skops.io.dump(model.fit(data if named else data.to_numpy(), data["x0"] > 2), tmp_path / "m.skops")
    data.to_csv(tmp_path / "d.csv", index=False)
    status, out, _ = run(f"counterfactual {tmp_path}/m.skops {tmp_path}/d.csv --row 0 --json {option}")
    assert status == 0 and json.loads(out)["cost"] == pytest.approx(2 / 3)


def test_an_unknown_level_gets_one_warning(tmp_path, caplog):
    rows = pd.DataFrame({"plan": ["Monthly", "Yearly"] * 5})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), RandomForestClassifier(2, random_state=0))
    skops.io.dump(model.fit(rows, [1, 0] * 5), tmp_path / "model.skops")
    pd.DataFrame({"plan": ["Monthly", *"abcdefg"]}).to_csv(tmp_path / "data.csv", index=False)
    for row, count in ("1", 1), ("7", 2):  # The file's warning names only its first six.
        caplog.clear()
        assert main(["abductive", str(tmp_path / "model.skops"), str(tmp_path / "data.csv"), "--row", row]) == 0
        assert sum("not a level that the model knows" in message for message in caplog.messages) == count

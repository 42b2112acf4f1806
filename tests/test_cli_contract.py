"""What a script may rely on: only the answer on standard output, a true exit status, and no option dropped."""

import json
import subprocess
import sys

import lightgbm
import pandas as pd
import pytest

from xlogic.cli import main, queries

# Prints through Python, at the descriptor, through C's buffer, from a child process and at exit.
NOISY = """
import atexit, ctypes, os, subprocess, sys
from xlogic.cli import main, schema

def noisy(args, real=schema._convert):
    print("python noise")
    os.write(1, b"descriptor noise")
    ctypes.CDLL(None).printf(b"buffered noise")
    subprocess.run([sys.executable, "-c", "print('child noise')"])
    return real(args)

schema._convert = noisy
if sys.argv[1:]:
    atexit.register(print, "late noise")
sys.exit(main(None if sys.argv[1:] else ["schema", "convert", "s.yaml"]))
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A LightGBM model that warns of an unknown parameter when it is loaded."""
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"a": range(200), "g": [0, 1] * 100})
    data = lightgbm.Dataset(rows, (rows.a >= 50) & (rows.a < 150) | (rows.g > 0))
    text = lightgbm.train({"objective": "binary", "verbose": -1}, data, 30).model_to_string()
    text = text.replace("[verbosity: -1]", "[verbosity: 1]").replace(
        "parameters:\n", "parameters:\n[sparse_threshold: 0.8]\n"
    )
    (tmp_path / "m.txt").write_text(text)
    rows.to_csv("rows.csv", index=False)


def test_a_librarys_warning_stays_out_of_json():
    command = [sys.executable, "-m", "xlogic", "abductive", "m.txt", "rows.csv", "--row", "0", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["prediction"] == 0 and "sparse_threshold" in done.stderr


@pytest.mark.parametrize("words", [[], ["schema", "convert", "s.yaml"]])
def test_nothing_printed_below_python_reaches_standard_output(tmp_path, words):
    (tmp_path / "s.yaml").write_text("attributes: {a: {min: 0}}")
    done = subprocess.run([sys.executable, "-c", NOISY, *words], capture_output=True, text=True, check=True)
    assert "min: 0" in done.stdout and "noise" not in done.stdout
    assert done.stderr.count("noise") == 4 + bool(words)


@pytest.mark.parametrize("error", [KeyError("oops"), MemoryError(), SystemExit(1)])
def test_an_internal_error_is_not_a_refutation(monkeypatch, capsys, error):
    def broken(_):
        raise error

    monkeypatch.setattr(queries, "load_row", broken)
    assert main(["necessary", "m.txt", "rows.csv", "--row", "0", "--feature", "a", "--json"]) == 4
    out, err = capsys.readouterr()
    assert not out and f"internal error, so there is no answer: {error!r}" in err and "in broken" in err


def test_every_where_applies():
    def status(*conditions):
        return main(["fairness", "m.txt", "rows.csv", "--protected", "g", *(f"--where={one}" for one in conditions)])

    low, high = "a > 70 or a > 80", "a < 130"
    assert (status(low), status(high), status(low, high), status(high, low)) == (1, 1, 0, 0)


@pytest.mark.parametrize("more", ["--row 1", "--level feature --level entity", "--time-limit 1 --time-limit 2"])
def test_two_values_for_one_option_are_refused(capsys, more):
    with pytest.raises(SystemExit, match="2"):
        main(f"abductive m.txt rows.csv --row 0 {more}".split())
    assert "takes one value, but was given both" in capsys.readouterr().err


@pytest.mark.parametrize("more", ["--weights a=1 --weights a=2", "--limits a:min=1 a:min=2"])
def test_two_values_for_one_feature_are_refused(capsys, more):
    assert main(f"counterfactual m.txt rows.csv --row 0 {more}".split()) == 2
    assert "both 1.0 and 2.0" in capsys.readouterr().err

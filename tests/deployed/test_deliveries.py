"""A model of each library through the queries, an audit's workers, a certificate and the commands."""

import pickle
import subprocess
import sys
from copy import deepcopy
from functools import cache
from types import SimpleNamespace

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from brute_force import World
from conformance import sample
from deliveries import DELIVERIES, POINTS, formula, probable, scorecard
from model_zoo import forest
from optbinning import BinningProcess
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import xlogic
from xlogic.cli import main
from xlogic.importers.source import Source
from xlogic.proofs.identity import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore")

VALUES = {"colour": ["red", "green", "blue"], "flag": [False, True], "count": [0, 1, 2, 3], "age": [0, 1, 2]}
BOUNDS = {"count": {"min": 0, "max": 3}, "age": {"min": 0, "max": 2}}
SCHEMA = xlogic.Schema.from_dict({"entities": {"Thing": {"attributes": BOUNDS}}})


@cache
def delivered(library):
    """The model, and the true class of every row that there can be."""
    random = np.random.default_rng(3)
    data = pd.DataFrame({name: random.choice(some, 160) for name, some in VALUES.items()})
    signal = sum(random.normal(size=4)[pd.factorize(data[name])[0]] for name in data) + random.normal(size=160) / 2
    model = deepcopy(DELIVERIES[library])(data, (signal > np.quantile(signal, 0.6)).astype(int))
    return model, World(SimpleNamespace(predict=probable(model)) if library == "statsmodels" else model, data, VALUES)


def sets(found):
    return {frozenset(one.features) for one in found}


@pytest.mark.parametrize("library", DELIVERIES)
def test_queries_against_brute_force(library):
    model, world = delivered(library)
    assert len(set(world.classes)) == 2
    explainer = xlogic.Explainer(model, world.data, SCHEMA)
    for _, row in world.data.head(3).iterrows():
        truth = world.about(row)
        assert sets(explainer.all_abductive(row)) == truth.reasons
        assert sets(explainer.all_contrastive(row)) == truth.contrasts
        nearest, blame = explainer.counterfactual(row, cost="l0"), explainer.responsibility(row)
        assert nearest.proved and truth.is_flip(nearest.row)
        assert nearest.cost == truth.group_counts[truth.reachable()].min()
        assert blame.scores.to_dict() == pytest.approx({name: truth.responsibility(name) for name in VALUES})


@pytest.mark.parametrize("library", DELIVERIES)
def test_an_audits_workers(library):
    model, world = delivered(library)
    rows = world.data.head(6)
    audit = xlogic.Explainer(model, world.data).audit(rows, 2, queries="abductive")
    assert audit.proved and list(audit.to_frame().prediction) == list(world.model.predict(rows))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("library", DELIVERIES)
def test_commands_and_certificates(library, folder, capsys):
    model, world = delivered(library)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    noisy = world.model.predict(world.data) ^ (world.data.index % 5 == 0)
    (folder / "other.pkl").write_bytes(pickle.dumps(deepcopy(DELIVERIES[library])(world.data, noisy)))
    world.data.to_csv("rows.csv", index=False)
    given = ["model.pkl", "rows.csv", "--row", "0"]
    assert main(["abductive", *given]) == 2 and "--trust-pickle" in capsys.readouterr().err
    # No linear model's counterfactual has a certificate if it moves a number that is not binned.
    for query in ["abductive"] + ["counterfactual"] * (library not in ("category_encoders", "statsmodels")):
        assert main([query, *given, "--trust-pickle", "--certificate", f"{query}.json"]) == 0
        assert main(["check", f"{query}.json", "--model", "model.pkl", "--trust-pickle"]) == 0
    assert main(["check", "abductive.json", "--model", "other.pkl", "--trust-pickle"]) == 1
    # A certificate that is made in Python fits the file too.
    xlogic.Explainer(model, world.data).abductive(world.data.iloc[1]).certificate("python.json")
    assert main(["check", "python.json", "--model", "model.pkl", "--trust-pickle"]) == 0


def test_a_scorecards_bands_from_the_command_line(folder, capsys):
    data, target = sample(gaps=True, text=True)
    card = scorecard(data, target, rounding=True, **POINTS)
    (folder / "card.pkl").write_bytes(pickle.dumps(card))
    data.to_csv("rows.csv", index=False)
    row = int(np.flatnonzero(abs(card.score(data) - 600) < 20)[0])
    words = [
        "card.pkl",
        "rows.csv",
        "--row",
        str(row),
        "--trust-pickle",
        "--bands",
        "decline",
        "refer=580",
        "accept=620",
    ]
    assert main(["counterfactual", *words, "--certificate", "c.json"]) == 0
    assert "Prediction: refer" in capsys.readouterr().out
    assert main(["check", "c.json", "--model", "card.pkl", "--trust-pickle"]) == 0


def test_a_formula_that_calls_numpy_reaches_the_workers():
    data, target = sample(text=True)
    model = formula("np.log(price) + colour + pd.cut(real, [-np.inf, 0, np.inf])", data, target)
    audit = xlogic.Explainer(model, data).audit(data.head(4), 2, queries="abductive")
    assert list(audit.to_frame().prediction) == list(probable(model)(data.head(4)))


@pytest.mark.parametrize("step", [ce.TargetEncoder(), BinningProcess(["colour"])], ids=lambda step: type(step).__name__)
def test_the_fingerprint_covers_a_steps_tables(step):
    data, target = sample(text=True)
    model = make_pipeline(make_column_transformer((step, ["colour"]), remainder="passthrough"), forest())
    model.fit(data, target)
    other = pickle.loads(pickle.dumps(model))
    assert fingerprint(Source(other)) == fingerprint(Source(model))
    other[0].fit(data, np.roll(target, 1) & target)
    assert fingerprint(Source(other)) != fingerprint(Source(model))


def test_no_library_is_imported_until_it_is_met():
    code = (
        "import sys, xlogic; from sklearn.tree import DecisionTreeClassifier as Tree;"
        "xlogic.Explainer(Tree().fit([[0], [1]], [0, 1]), [[0], [1]]);"
        f"sys.exit(' '.join(set(sys.modules) & {set(DELIVERIES) | {'patsy'}}) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

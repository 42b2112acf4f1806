"""Formulas where they meet files, scores, comparisons and letters, over a ratio whose denominator may be 0."""

import json
from itertools import product

import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main
from xlogic.errors import QueryError, SchemaError
from xlogic.presentation.words import value_of

GRID = pd.DataFrame(product(range(7), range(6), range(4)), columns=["debt", "income", "age"]).eval("burden=debt/income")
DATA = GRID[GRID.income > 0].reset_index(drop=True)
COLUMNS = ["burden", "age"]
TREE = DecisionTreeClassifier(random_state=0).fit(DATA[COLUMNS], (DATA.burden > 1).astype(int))


def schema(formula="debt / income"):
    return {"attributes": {"burden": {"formula": formula}, "debt": {"min": 0, "max": 6}, "income": {"min": 0}}}


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_a_command_reads_sources_that_the_model_does_not(style, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(TREE, "model.skops")
    DATA.query("debt == 4 and income == 2").iloc[:1].to_csv("row.csv", index=False, **style)
    DATA.astype({"income": float}).to_csv("data.csv", index=False, **style)
    (tmp_path / "schema.json").write_text(json.dumps(schema()))
    command = "counterfactual model.skops row.csv --reference data.csv --schema schema.json --row 0 --immutable income"
    assert main(command.split()) == 0 and "debt: 4 -> 2" in capsys.readouterr().out


def test_scores_of_a_model_that_rejects_an_infinite_ratio():
    explainer = xlogic.Explainer(TREE, DATA, schema())
    found, moved = explainer.score_range("burden < 1"), explainer.sensitivity("debt")
    assert found.proved and (found.low, found.high) == (0, 0)
    assert moved.proved and moved.gap == 1


def test_another_explainers_formula_is_not_replaced_by_this_ones():
    explainer = xlogic.Explainer(TREE, DATA, schema())
    shifted = DATA.eval("burden = debt / (income + 1)")
    assert (TREE.predict(DATA[COLUMNS]) != TREE.predict(shifted[COLUMNS])).any()
    with pytest.raises(SchemaError, match=r"burden = debt / \(income \+ 1\)"):
        explainer.compare(xlogic.Explainer(TREE, shifted, schema("debt / (income + 1)")))
    assert explainer.compare(xlogic.Explainer(TREE, DATA, schema())).holds


def test_a_protected_name_that_has_a_formula():
    with pytest.raises(QueryError, match="name its sources"):
        xlogic.Explainer(TREE, DATA, schema()).fairness("burden")


def test_a_letter_can_say_an_infinite_ratio():
    attribute = xlogic.Schema.from_dict(schema()).attributes[0]
    assert value_of(float("inf"), attribute, True, exactly=True) == "infinite"


def test_the_gap_where_the_score_is_constant():
    model = LGBMClassifier(n_estimators=5, num_leaves=4, learning_rate=0.5, min_child_samples=4, verbose=-1)
    model.fit(DATA[COLUMNS], DATA.burden > 1)
    assert len(set(model.predict_proba(DATA.query("burden > 3")[COLUMNS])[:, 1])) == 1
    moved = xlogic.Explainer(model, DATA, schema()).sensitivity("debt", where="burden > 3")
    assert moved.proved and moved.gap == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_network_over_a_formula_has_no_certificate(tmp_path):
    network = MLPClassifier((4,), solver="lbfgs", random_state=1).fit(DATA[COLUMNS], DATA.burden > 1)
    nearest = xlogic.Explainer(network, DATA, schema()).counterfactual(DATA.iloc[0])
    with pytest.raises(QueryError, match="a network beside a formula"):
        nearest.certificate(tmp_path / "nearest.json")

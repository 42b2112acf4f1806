"""Exported formulas, read by solvers that xlogic does not use, and the worked files of the specification."""

import os
import re
from fractions import Fraction
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import z3
from brute_force import subsets
from outside_solvers import cvc5_says
from pysat.examples.rc2 import RC2
from pysat.formula import CNF, WCNF
from pysat.solvers import Glucose4
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from small_models import MODELS, schema, world

import xlogic
from examples import SUNNY, tennis
from xlogic.solvers.encodings.tree_encoding import OrderEncodedTerm
from xlogic.solvers.engines import NAMES
from xlogic.solvers.pseudo_boolean import PseudoBooleanSum


def is_satisfiable(text, format):
    if format == "dimacs":
        formula = CNF(from_string=text)
        assert f"p cnf {max(formula.nv, int(text.split('p cnf ')[-1].split()[0]))} {len(formula.clauses)}\n" in text
        with Glucose4(bootstrap_with=formula) as solver:
            return solver.solve()
    return {"sat": True, "unsat": False}[cvc5_says(text).strip()]


@pytest.mark.parametrize("format", ["dimacs", "smtlib"])
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", MODELS)
def test_a_formula_is_unsatisfiable_exactly_when_the_features_suffice(kind, seed, format):
    constrained = format == "smtlib" and seed == 2
    given = world(kind, seed, constrained)
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, constrained)))
    row = given.data.iloc[seed]
    truth = given.about(row)
    assert not is_satisfiable(explainer.encode(row, format), format)
    for fixed in subsets(list(given.data))[seed::3]:
        assert is_satisfiable(explainer.encode(row, format, fixed), format) != truth.suffices(fixed)


def optimum(text, format):
    """Of a WCNF file by RC2, or of an OPB file by z3 over integers. None if it has no solution."""
    if format == "wcnf":
        with RC2(WCNF(from_string=text)) as solver:
            return None if solver.compute() is None else solver.cost
    solver, lines = z3.Optimize(), [line for line in text.splitlines() if not line.startswith("*")]
    assert text.startswith("* #variable= ") and int(text.split()[4]) == len(lines) - 1
    for line in lines:
        assert re.fullmatch(r"min:( \+1 x\d+)+ ;|([+-]\d+ x\d+ )+>= -?\d+ ;", line)
        total = z3.Sum([z3.If(z3.Bool(x), int(k), 0) for k, x in re.findall(r"([+-]\d+) (x\d+)", line)])
        if line.startswith("min:"):
            least = solver.minimize(total)
        else:
            solver.add(total >= int(line.split()[-2]))
    return least.value().as_long() if solver.check() == z3.sat else None


@pytest.mark.parametrize("format", ["wcnf", "opb"])
@pytest.mark.parametrize("kind", MODELS)
def test_the_optimum_is_the_fewest_changes(kind, format):
    given = world(kind, 1, False)
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, False)))
    row, names = given.data.iloc[1], list(given.data)
    truth = given.about(row)
    for fixed in [], names[:2]:
        flipping = [free for free in subsets(names[len(fixed) :]) if not truth.suffices(set(names) - set(free))]
        assert optimum(explainer.encode(row, format, fixed), format) == min(map(len, flipping), default=None)
    smallest = explainer.contrastive(row, smallest=True, level="entity").features
    assert optimum(explainer.encode(row, format, level="entity"), format) == (smallest and len(smallest))


@pytest.mark.parametrize("engine", [name for name in NAMES if ":" in name])
def test_a_solver_chosen_by_name(engine):
    given = world("forest", 1, False)
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema("forest", False)), engine)
    truth, found = given.about(row := given.data.iloc[1]), explainer.abductive(row)
    assert found.proved and truth.suffices(found.features)
    assert not any(truth.suffices(set(found.features) - {name}) for name in found.features)
    assert not explainer.abductive(row, time_limit=0).proved


def linear(coefficients, intercept, data):
    model = LogisticRegression().fit(data, np.arange(len(data)) % 2)
    model.coef_, model.intercept_ = np.array([coefficients]), np.array([intercept])
    return model


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
@pytest.mark.parametrize("excess", [-1e-11, 1e-11])
def test_weights_are_never_rounded_into_another_model(engine, excess):
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(30, 3)).astype(bool), columns=list("abc"))
    model = linear([0.1, 0.7, 0.2 + excess], -1.0, data)
    explainer, row = xlogic.Explainer(model, data, engine=engine), dict.fromkeys(data, False)
    found = explainer.contrastive(row)
    assert found.proved and found.features == (("a", "b", "c") if excess > 0 else None)
    assert is_satisfiable(explainer.encode(row, "dimacs", []), "dimacs") == (excess > 0)


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
def test_a_tie_is_decided_by_the_librarys_own_rounding(engine):
    data = pd.DataFrame({"x": [0, 1] * 5})
    model = RandomForestClassifier(3, bootstrap=False).fit(data, data["x"])
    for ones in [0.1, 0.7, 0.7], [0.7, 0.7, 0.1], [0.1, 0.6, 0.8], [0.3, 0.3, 0.9], [0.9, 0.4, 0.2]:
        for tree, one in zip(model.estimators_, ones, strict=True):
            tree.tree_.value[2, 0] = 1 - one, one
        flips = model.predict(data[1:2])[0] == 1
        explainer = xlogic.Explainer(model, data, engine=engine)
        found = explainer.abductive({"x": 0})
        assert found.proved and found.features == ("x",) * int(flips)
        assert all(is_satisfiable(explainer.encode({"x": 0}, f, []), f) == flips for f in ("dimacs", "smtlib"))


@pytest.mark.parametrize("format", ["dimacs", "smtlib"])
@pytest.mark.parametrize("seed", [4, 5, 7])
def test_ties_between_whole_and_fractional_votes_are_exact(seed, format):
    given = world("tied forest", seed)
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema("tied forest", False)))
    for _, row in given.data[:15].iterrows():
        assert not is_satisfiable(explainer.encode(row, format), format)


def test_a_comparison_between_columns_is_refused_in_cnf():
    given = world("tree", 2, True)
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema("tree", True)))
    with pytest.raises(xlogic.QueryError, match="smtlib"):
        explainer.encode(given.data.iloc[0], "dimacs")


@pytest.mark.parametrize("format", ["dimacs", "smtlib"])
def test_names_stay_text(format):
    data = pd.DataFrame({"a\n1 0\n(assert false)\r": [0.0, 1.0] * 10, "|b|": [0.0] * 10 + [1.0] * 10})
    explainer = xlogic.Explainer(linear([1.0, 1.0], -0.5, data), data)
    assert is_satisfiable(explainer.encode(data.iloc[0], format, ["|b|"]), format)


def test_whole_numbers_beside_fractions_are_well_sorted():
    data = pd.DataFrame({"count": range(20), "rate": np.linspace(0, 1, 20)})
    explainer = xlogic.Explainer(linear([0.1, -0.7], -0.3, data), data)
    for fixed, flips in (["count"], False), (["rate"], True):
        text = explainer.encode({"count": 19, "rate": 0.3}, "smtlib", fixed)
        assert "(set-logic QF_LIRA)" in text and is_satisfiable(text, "smtlib") == flips


def loan():
    data = pd.DataFrame({"income": np.linspace(0, 4, 20), "owner": [False, True] * 10})
    return xlogic.Explainer(linear([0.5, 1.25], -1.125, data), data), {"income": 1.0, "owner": True}


@pytest.mark.parametrize(("suffix", "format"), [("cnf", "dimacs"), ("smt2", "smtlib")])
@pytest.mark.parametrize("name", ["tennis", "loan"])
def test_the_worked_files_are_what_xlogic_writes(name, suffix, format):
    explainer, row = loan() if name == "loan" else (xlogic.Explainer(*tennis()), SUNNY)
    text = explainer.encode(row, format, ["owner"] if name == "loan" else ["Humidity", "Wind"])
    path = Path(__file__).parents[1] / "encodings" / f"{name}.{suffix}"
    if os.environ.get("XLOGIC_REWRITE"):
        path.write_text(text)
    assert text == path.read_text() and not is_satisfiable(text, format)


@pytest.mark.parametrize("seed", range(20))
def test_a_lazy_clause_forbids_only_what_overdraws_the_allowance(seed):
    random, numbers = np.random.default_rng(seed), count(2)
    scales = 10.0 ** random.integers(-12, 3, 5)
    ladders = [
        OrderEncodedTerm([1, *islice(numbers, 3)], sorted(scale * random.normal(size=4))[::-1]) for scale in scales
    ]
    shortfalls, reached = PseudoBooleanSum(ladders), [x for x in random.permutation(15) + 2 if random.random() < 0.6]

    def most(true):
        return sum(min(Fraction(w) for x, w in zip(*ladder, strict=True) if x in {1, *true}) for ladder in ladders)

    for literal in reached:
        shortfalls.reach(literal)
    kept = len(shortfalls.trail)
    for literal in range(2, 17):
        shortfalls.reach(literal)
    shortfalls.undo(kept)
    assert shortfalls.total == shortfalls.allowance(most(reached))
    for bound in most(reached) + Fraction(1, 10**40), (most(reached) + most([])) / 2:
        explain_conflict = shortfalls.explain_conflict(shortfalls.allowance(bound))
        assert set(explain_conflict) <= set(reached) and most(explain_conflict) < bound
        assert all(most(set(explain_conflict) - {one}) >= bound for one in explain_conflict)


@pytest.mark.parametrize("engine", ["sat", "smt"])
def test_the_solvers_agree_with_the_search_beyond_the_reach_of_brute_force(engine, monkeypatch):
    monkeypatch.setattr("xlogic.solvers.incremental.MOST_BOXES", 10)  # So that solvers are renewed too.
    data, classes = make_classification(300, 8, n_informative=5, n_classes=3, random_state=0)
    model = GradientBoostingClassifier(n_estimators=8, random_state=0).fit(data, classes)
    solver, search = (xlogic.Explainer(model, data, engine=name, time_limit=600) for name in (engine, "search"))
    for row in data[:3]:
        reason, nearest = solver.abductive(row), solver.counterfactual(row)
        assert reason.proved and search.verify(row, reason.features, minimal=True).holds
        assert nearest.proved and nearest.cost == pytest.approx(search.counterfactual(row).cost, abs=2e-6)

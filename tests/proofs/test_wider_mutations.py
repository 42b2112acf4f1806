"""A changed certificate of any of the wider kinds is accepted only if brute force finds all that it says true."""

import json
import os
import random
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from meanings import Meaning
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from test_mutations import numbers

import xlogic
from xlogic.proofs import checker

NAMES = list("abcd")
ROUNDS = int(os.environ.get("MUTATIONS", 30))  # For each certificate.
EVIDENCE = {"proofs", "cover", "parts", "reasons", "flips", "neighbours", "witness", "contingency"}
QUESTIONS = {
    "smallest": lambda one, row: one.abductive(row, weights={"a": 0.3, "b": 2}),
    "attribution": lambda one, row: one.attribution(row),
    "irrelevance": lambda one, _: irrelevance(one),
    "minimal": lambda one, row: one.responsibility(row, kind="minimal"),
    "expected": lambda one, row: one.responsibility(row, kind="expected"),
    "l1": lambda one, row: one.counterfactual(row),
    "l2": lambda one, row: one.counterfactual(row, cost="l2"),
    "linf": lambda one, row: one.counterfactual(row, cost="linf"),
    "quantile": lambda one, row: one.counterfactual(row, cost="quantile", max_changes=2),
    "limits": lambda one, row: one.counterfactual(row, limits={"a": {"step": 2}, "b": {"min": 1, "max": 3}}),
    "later": lambda one, row: one.counterfactuals(row, 2, cost="l0", max_changes=3)[1],
    "margin": lambda one, row: one.counterfactual(row, margin=0.34),
    "monotone": lambda one, row: one.monotonicity("a", "up"),
    "not monotone": lambda one, row: one.monotonicity("a", "down"),
}


@cache
def explainer(kind):
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.integers(4, size=(400, len(NAMES))), columns=NAMES)
    labels = data @ [1.3, -1, 0.8, 0.2] + generator.normal(size=len(data)) > 2
    forest = RandomForestClassifier(5, max_depth=4, monotonic_cst=[1, 0, 0, 0], random_state=0)
    model = (forest if kind == "forest" else LogisticRegression()).fit(data, labels)
    rules = ["b <= a + 2", "a + c >= b - 1" if kind == "linear" else {"if": "b >= 3", "then": "c >= 1"}]
    return xlogic.Explainer(model, data, {"attributes": {n: {"min": 0, "max": 3} for n in NAMES}, "constraints": rules})


def irrelevance(own):
    rows = own.data.query("b < 3 and d < 2").to_dict("records")
    return next(found for row in rows if not (found := own.relevant(row, "d")).holds)


def certificate(kind, question, path):
    own = explainer(kind)
    QUESTIONS[question](own, {"a": 0, "b": 2, "c": 1, "d": 1}).certificate(path)
    given = json.loads(path.read_text())
    return given | {"claims": given["claims"][-1:]}


def said(given):
    try:
        return checker.check(checker.read(json.dumps(given).encode()))
    except (checker.Invalid, checker.Unreadable):
        return None


def statement(part):
    """Each place in a claim that holds a number, other than in the evidence for it."""
    for key, item in part.items() if isinstance(part, dict) else enumerate(part):
        if isinstance(item, dict | list) and key not in EVIDENCE:
            yield from statement(item)
        elif type(item) in (int, float) and key != "domain":
            yield part, key


def lists(part):
    inner = [item for item in (part.values() if isinstance(part, dict) else part) if isinstance(item, dict | list)]
    return [item for item in inner if isinstance(item, list) and item] + [one for item in inner for one in lists(item)]


def nudge(places, generator, count):
    for holder, key in generator.sample(places, min(count, len(places))):
        old = holder[key]
        holder[key] = generator.choice([type(old)(0), -old, 2 * old, old + 1, old - 1, old + 2])


def mutant_of(given, generator):
    """It says something else, or of another model or domain. Half the time its evidence is changed too."""
    mutant = deepcopy(given)
    model, (claim,), (domain,) = mutant["model"], mutant["claims"], mutant["domains"]
    leaves = [node[0] for tree in model["trees"] for node in tree["nodes"] if len(node) == 1]
    learnt = [model["start"], leaves, [[terms["slopes"], terms["offsets"]] for terms in model["linear"]]]
    places = generator.choice([statement(claim)] * 2 + [numbers(learnt), numbers(domain.get("comparisons", learnt))])
    nudge(list(places), generator, generator.choice([1, 1, 3]))
    if (choice := generator.random()) < 0.3:
        nudge(list(numbers(claim)), generator, generator.choice([1, 10]))
    elif choice < 0.5:
        (some := generator.choice(lists(claim))).pop(generator.randrange(len(some)))
    return mutant


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_a_mutant_is_accepted_only_if_it_is_true(kind, question, tmp_path):
    given, generator, rejected = certificate(kind, question, tmp_path / "proof.json"), random.Random(0), 0
    assert Meaning(given, said(given)).is_true()
    for _ in range(ROUNDS):
        lines = said(mutant := mutant_of(given, generator))
        rejected += lines is None
        assert lines is None or Meaning(mutant, lines).is_true(), json.dumps(mutant["claims"])[:2000]
    assert rejected > ROUNDS / 4


@pytest.mark.parametrize("question", ["l1", "l2", "linf", "quantile", "limits", "later", "margin"])
@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_no_change_to_its_proof_raises_a_bound_past_the_counterfactual(kind, question, tmp_path):
    given, generator = certificate(kind, question, tmp_path / "proof.json"), random.Random(0)
    (claim,) = given["claims"]
    claim["budget"] += 1e-4 + (question == "later")
    assert not Meaning(given, []).is_true() and not said(given)
    for _ in range(ROUNDS // 6):
        (claim,) = (mutant := deepcopy(given))["claims"]
        nudge(list(numbers([claim["proofs"], claim.get("margin", {}).get("neighbours", [])])), generator, 3)
        assert not said(mutant)


@pytest.mark.parametrize("kind", ["curves", "float32"])
def test_nor_where_values_within_cells_are_real(kind, tmp_path):
    """The counterfactual itself shows that the raised bound is false."""
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.uniform(-1, 9, (300, 2)), columns=["a", "b"], dtype=kind.replace("curves", "float"))
    model = CalibratedClassifierCV(LogisticRegression(), cv=2) if kind == "curves" else LogisticRegression()
    model.fit(data, data.a + data.b / 2 + generator.normal(size=len(data)) > 1)
    found, generator = xlogic.Explainer(model, data).counterfactual(data[:1]), random.Random(0)
    found.certificate(tmp_path / "proof.json")
    given = json.loads((tmp_path / "proof.json").read_text())
    assert found.proved and said(given) and given["claims"][0]["budget"] == pytest.approx(found.lower_bound)
    given["claims"][0]["budget"] = found.cost * (1 + 1e-6)
    for count in range(ROUNDS // 3):
        nudge(list(numbers((mutant := deepcopy(given))["claims"][0]["proofs"])), generator, count % 4)
        assert not said(mutant)


def test_a_margin_needs_a_neighbour(tmp_path):
    """With no copy of the trees, no sum could reach its floor."""
    given = certificate("forest", "margin", tmp_path / "proof.json")
    given["claims"][0] |= {"budget": None, "proofs": [{"steps": [{}]}]}
    given["claims"][0]["margin"]["neighbours"] = []
    assert not said(given)


def test_no_proof_compares_two_networks(tmp_path):
    """Its steps would read the first one's hidden units for both."""
    data = explainer("linear").data
    model = MLPClassifier((2,), solver="lbfgs", random_state=0).fit(data, data.a > 1)
    xlogic.Explainer(model, data).abductive(data[:1]).certificate(tmp_path / "proof.json")
    given = checker.load(tmp_path / "proof.json")
    claim = {"kind": "agree", "domain": 0, "row": given["claims"][0]["row"], "places": [0, 1], "refuted": False}
    with pytest.raises(checker.Invalid, match="a network is compared"):
        checker.check(given | {"other": given, "claims": [claim | {"matches": [], "proofs": [[], []]}]})

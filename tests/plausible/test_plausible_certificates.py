"""Certificates and SMT-LIB files under a plausible region."""

import json

import pytest
from brute_force import World
from outside_solvers import cvc5_says
from plausible_worlds import SCHEMA, VALUES, explainer_of, fitted, membership, region_of, row_of
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main
from xlogic.proofs import checker


def certified(result, path):
    result.certificate(path)
    return checker.read(path.read_bytes())


@pytest.mark.parametrize(
    ("kind", "seed", "odd", "level"),
    [("tree", 0, False, "feature"), ("xgboost", 3, True, "entity"), ("forest", 2, True, "feature")],
)
def test_every_claim_is_checked_under_the_region(kind, seed, odd, level, tmp_path):
    explainer, row = explainer_of(kind, seed), row_of(seed, odd)
    label = explainer.predict(row.to_frame().T.infer_objects())[0]
    for result in (
        explainer.abductive(row, inflate=True, level=level),
        explainer.contrastive(row, level=level),
        explainer.counterfactual(row),
        explainer.counterfactual(row, cost="l0", level=level),
        explainer.responsibility(row, level=level),
        explainer.verify(row, ["flag"]),
        explainer.verify_rule("count >= 2", label),
        explainer.fairness(["size"]),
    ):
        lines = checker.check(certified(result, tmp_path / "proof.json"))
        assert any("every row is plausible" in line and "not checked" in line for line in lines)


def test_a_linear_models_reason_is_certified(tmp_path):
    assert checker.check(certified(explainer_of("linear", 6).abductive(row_of(6, False)), tmp_path / "proof.json"))


@pytest.fixture(scope="module")
def owed_to_the_trees():
    """A reason that suffices only because of the region's trees: its relations alone would not do."""
    model, data = fitted("xgboost", 4)
    document = region_of(0).to_dict()
    loose = xlogic.Explainer(model, data, SCHEMA, plausible=xlogic.PlausibleRegion(document | {"floor": -(10**6)}))
    rows = (row for _, row in data[membership(region_of(0))(data)].drop_duplicates().iterrows())
    reasons = ((row, explainer_of("xgboost", 4).abductive(row)) for row in rows)
    return next(reason for row, reason in reasons if not loose.verify(row, reason.features).holds)


@pytest.mark.parametrize(
    "forge",
    [
        lambda domain: domain.pop("region"),
        lambda domain: domain["region"].update(floor=-1e6),
        lambda domain: domain["region"].update(floor=1e6),
        lambda domain: domain["region"].update(trees=[]),
        lambda domain: domain["region"]["trees"][0]["nodes"][0].__setitem__(2, [0.123]),
        lambda domain: domain["region"]["trees"][0]["nodes"][0].__setitem__(4, 0),
    ],
)
def test_a_certificate_whose_region_was_changed_is_invalid(forge, owed_to_the_trees, tmp_path):
    certificate = certified(owed_to_the_trees, tmp_path / "proof.json")
    assert main(["check", str(tmp_path / "proof.json")]) == 0
    forge(certificate["domains"][0])
    with pytest.raises(checker.Invalid):
        checker.check(json.loads(json.dumps(certificate)))


def test_fairness_that_holds_only_in_the_region_says_so(tmp_path):
    model, data = fitted("tree", 0)
    explainer, plain = explainer_of("tree", 0), xlogic.Explainer(model, data, SCHEMA)
    asked = (([name], f"{other} == {k}") for name in data for other in ("count", "age") for k in range(3))
    verdicts = (explainer.fairness(*one) for one in asked if plain.fairness(*one).holds is False)
    lines = checker.check(certified(next(one for one in verdicts if one.holds), tmp_path / "proof.json"))
    assert any("says nothing of changes that lead out of the plausible region" in line for line in lines)


def test_an_outside_solver_confirms_a_reason_that_needs_the_region(owed_to_the_trees, tmp_path):
    owed_to_the_trees.smtlib(tmp_path / "reason.smt2")
    text = (tmp_path / "reason.smt2").read_text()
    answers = [cvc5_says(query).split() for query in text.split("(reset)")]
    assert "every row is plausible" in text and answers.count(["unsat"]) == 1 < len(answers)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_an_ensemble_of_models_is_explained_and_certified_under_it(voting, tmp_path):
    (tree, data), row = fitted("tree", 0), row_of(0, False)
    members = [(str(depth), DecisionTreeClassifier(max_depth=depth, random_state=0)) for depth in (2, 3, 5)]
    calibrated = CalibratedClassifierCV(members[0][1], cv=2)
    vote = VotingClassifier(
        [*members[1:], ("calibrated", calibrated) if voting == "soft" else members[0]], voting=voting
    )
    model = make_pipeline(clone(tree[0]), vote).fit(data, fitted("linear", 6)[0].predict(data))
    explainer = xlogic.Explainer(model, data, SCHEMA, plausible=region_of(0))
    truth = World(model, data, VALUES, membership(region_of(0))).about(row)
    reason, nearest, scores = explainer.abductive(row), explainer.counterfactual(row), explainer.responsibility(row)
    assert frozenset(reason.features) in truth.reasons
    assert nearest.cost == pytest.approx(truth.distances()[truth.flips].min())
    assert scores.scores.to_dict() == pytest.approx({name: truth.responsibility(name) for name in VALUES})
    assert all(checker.check(certified(one, tmp_path / "proof.json")) for one in (reason, nearest, scores))


def test_a_network_leaves_the_region_to_a_proof_inside_its_own(tmp_path):
    explainer, nested = explainer_of("network", 4), 0
    for row in explainer.data.iloc[0], row_of(4, False), row_of(6, False):
        for query in explainer.abductive, explainer.counterfactual:
            given = certified(query(row), tmp_path / "proof.json")
            nested += '"discrete"' in json.dumps(given)
            assert checker.check(given)
    assert nested

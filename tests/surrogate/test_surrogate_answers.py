"""What a surrogate's answers say, checked against the opaque model itself."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rdflib
from opaque_models import Lender, agreeing, people, pipeline, rough
from scipy.stats import binom
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge

QUERIES = {
    "explain": lambda s, row: s.explain(row),
    "inflated": lambda s, row: s.abductive(row, inflate=True),
    "contrastive": lambda s, row: s.contrastive(row),
    "all_abductive": lambda s, row: next(s.all_abductive(row)),
    "all_contrastive": lambda s, row: next(s.all_contrastive(row)),
    "counterfactuals": lambda s, row: s.counterfactuals(row, 2)[-1],
    "attribution": lambda s, row: s.attribution(row),
    "expected": lambda s, row: s.responsibility(row, "expected"),
    "relevant": lambda s, row: s.relevant(row, "debt"),
    "verify": lambda s, row: s.verify(row, ["sex"]),
    "recourse": lambda s, row: s.verify_counterfactual(row, {"income": 9.0, "debt": 0}, nearest=True),
    "infeasible": lambda s, row: s.verify_counterfactual(row, {"region": "moon"}),
    "irrelevant": lambda s, row: s.verify_irrelevant(row, "debt"),
    "score": lambda s, row: s.verify_responsibility(row, "debt", 1),
    "decision": lambda s, row: s.decision_fairness(row, ["sex"]),
    "summary": lambda s, row: s.summary(pd.DataFrame([row])),
}
ABOUT_THE_MODEL = {
    "fairness": lambda s, _: s.fairness(["sex"], "debt > 2"),
    "rule": lambda s, _: s.verify_rule("income > 9", "grant"),
    "rules": lambda s, _: s.rules(),
    "monotonicity": lambda s, _: s.monotonicity("income"),
}


def answers_in(told):
    if isinstance(told, dict):
        yield from [told] * ("engine" in told)
        yield from (found for part in told.values() for found in answers_in(part))


@pytest.mark.parametrize("query", QUERIES | ABOUT_THE_MODEL)
def test_every_form_of_every_answer_says_whom_it_is_about(query):
    surrogate = rough()
    result = (QUERIES | ABOUT_THE_MODEL)[query](surrogate, agreeing(surrogate, 1)[0])
    remark = f"not about the Lender itself; they agree on {int(1000 * surrogate.fidelity) / 10}% of held-out rows"
    assert result.proved is False and result.surrogate.proved is True
    told = list(answers_in(json.loads(json.dumps(result.to_dict(), allow_nan=False))))
    assert told and all(one["proved"] is False and one["surrogate"]["fidelity"] == surrogate.fidelity for one in told)
    assert remark in str(result) and remark in result._repr_html_() and "not proved" not in str(result)
    assert "(proved)" not in str(result) or query == "rules"
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    if query in QUERIES:
        assert (
            remark in result.diagram().dot().replace("<BR/>", " ") and "about a surrogate" in result.diagram().mermaid()
        )
    if hasattr(result, "graph"):
        graph, xl = result.graph(), rdflib.Namespace("urn:xlogic:vocabulary:")
        assert all(
            node in set(graph.objects(None, xl.surrogate)) for node in graph.subjects(xl.proved, rdflib.Literal(True))
        )
        assert {value.toPython() for value in graph.objects(None, xl.fidelity)} == {surrogate.fidelity}
        assert all(remark in value for value in graph.objects(None, xl.remark))


@pytest.mark.parametrize("query", QUERIES)
def test_a_row_on_which_they_disagree_has_no_explanation(query):
    with pytest.raises(xlogic.Disagreement, match="Lender"):
        QUERIES[query](rough(), agreeing(rough(), 1, wanted=False)[0])


def test_certificates_formulas_and_diagrams_say_it_too(tmp_path):
    surrogate, path = rough(), tmp_path / "proof"
    row = agreeing(surrogate, 1)[0]
    surrogate.explain(row).certificate(path)
    certificate = checker.read(path.read_bytes())
    words = checker.check(certificate)
    assert "surrogate" in words[0] and "Lender" in words[0] and str(surrogate.fidelity) in words[0]
    assert any(line.startswith("Minimal") for line in words)
    assert "the given one" in checker.check(certificate, judge=ModelJudge(surrogate.model))[1]
    with pytest.raises(checker.Invalid, match="another model"):
        checker.check(certificate, judge=ModelJudge(surrogate.opaque))
    surrogate.abductive(row).smtlib(path)
    drawn = surrogate.diagram().dot(), surrogate.diagram("importances").dot()
    assert all("about a surrogate" in text for text in (path.read_text(), surrogate.encode(row), *drawn))


def test_witnesses_are_replayed_on_the_opaque_model():
    surrogate, seen = rough(), set()
    for row in agreeing(surrogate, 12):
        result = surrogate.explain(row)
        found, scores = result.counterfactual, result.responsibility
        flips = Lender().predict(found.row)[0] != result.prediction
        assert found.surrogate.confirmed == flips == ("NOT confirmed" not in str(found))
        classes = {name: Lender().predict(pair) == result.prediction for name, pair in scores.witnesses.items()}
        assert scores.surrogate.replayed == {name: keeps.tolist() == [True, False] for name, keeps in classes.items()}
        seen |= {flips, *scores.surrogate.replayed.values()}
    assert seen == {True, False}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cost": "l0"},
        {"immutable": ["debt"], "max_changes": 1},
        {"limits": {"debt": {"direction": "up", "step": 2}}},
    ],
)
def test_a_counterfactual_that_is_not_confirmed_comes_with_one_that_is(options):
    surrogate, offered = rough(), 0
    for row in agreeing(surrogate, 15):
        found = surrogate.counterfactual(row, **options)
        if (other := found.surrogate.alternative) is None:
            assert options or found.surrogate.confirmed
            continue
        offered, new = offered + 1, other.row.iloc[0]
        assert found.surrogate.confirmed is False and Lender().predict(other.row)[0] != found.prediction
        assert list(other.changes) == list(new.index[new != row]) and len(other.changes) <= options.get(
            "max_changes", 4
        )
        assert all(
            Lender().predict(other.row.assign(**{name: row[name]}))[0] == found.prediction for name in other.changes
        )
        assert "immutable" not in options or new["debt"] == row["debt"]
        assert "limits" not in options or new["debt"] - row["debt"] in (0, 2, 4, 6, 8)
    assert offered


@pytest.mark.parametrize("inflate", [False, True])
def test_sufficiency_is_tested_on_the_opaque_model(inflate):
    surrogate, failing = rough(), 0
    for row in agreeing(surrogate, 12):
        reason, rows = surrogate.abductive(row, inflate=inflate), people().iloc[surrogate.held_out].copy()
        for condition in reason.conditions:
            rows.loc[~rows[condition.feature].map(condition.holds), condition.feature] = row[condition.feature]
        test = reason.surrogate.perturbation
        assert (test.samples, test.failures) == (len(rows), (Lender().predict(rows) != reason.prediction).sum())
        assert binom.cdf(test.failures, test.samples, test.upper) == pytest.approx(0.05)
        assert reason.surrogate.confirmed == (test.counterexample is None) == (not test.failures)
        if test.failures:
            failing += 1
            assert Lender().predict(test.counterexample)[0] != reason.prediction
            assert all(condition.holds(test.counterexample[condition.feature][0]) for condition in reason.conditions)
    assert failing


def test_perturbed_rows_obey_the_constraints():
    class Strict(Lender):
        def predict(self, rows):
            asked.append(rows)
            return super().predict(rows)

    asked, data = [], people().query("region != 'north' or debt >= 3")
    rule = {"constraints": [{"if": 'region == "north"', "then": "debt >= 3"}]}
    surrogate = xlogic.Surrogate(Strict(), data, rule, kind="tree", samples=50, confidence=0.99)
    row = {"income": 9.5, "debt": 0, "region": "south", "sex": "f"}
    test = surrogate.verify(row, ["income", "debt"]).surrogate.perturbation
    assert len(asked[-1]) == test.samples == 50 and "north" not in set(asked[-1]["region"])
    assert test.upper == pytest.approx(1 - 0.01 ** (1 / 50))


class Biased(Lender):
    """It departs from the Lender too seldom for a small tree to notice."""

    def predict(self, rows):
        return np.where((rows["sex"] == "f") & rows["income"].between(9, 9.5), "deny", super().predict(rows))


def test_a_verdict_that_the_opaque_model_contradicts_is_undecided():
    biased = xlogic.Surrogate(Biased(), people(), kind=DecisionTreeClassifier(max_depth=2, random_state=0))
    fair = xlogic.Surrogate(Lender(), people(), kind=DecisionTreeClassifier(max_depth=2, random_state=0))
    row = {"income": 9.1, "debt": 0, "region": "south", "sex": "m"}
    claims = {
        "sex": lambda s: s.fairness(["sex"]),
        "income": lambda s: s.monotonicity("income"),
        "rule": lambda s: s.verify_rule("income > 9 and debt < 3", "grant"),
        "decision": lambda s: s.decision_fairness(row, ["sex"]),
        "sufficient": lambda s: s.verify(row, ["income", "debt"]),
    }
    for name, claim in claims.items():
        kept, lost = claim(fair), claim(biased)
        assert kept.holds is True and kept.surrogate.confirmed and "Holds for the surrogate" in str(kept)
        assert lost.holds is None and lost.surrogate.holds is True and "Undecided" in str(lost)
        example = lost.surrogate.perturbation.counterexample
        assert Biased().predict(example)[-1] == "deny" or name == "sex"
        if len(example) == 2:
            assert len(set(Biased().predict(example))) == 2 and list(example.columns[example.nunique() > 1]) == [name]
    pair = claims["income"](biased).surrogate.perturbation.counterexample
    assert pair["income"].is_monotonic_increasing


def test_a_refutation_that_the_opaque_model_does_not_confirm_is_undecided():
    surrogate, seen = rough(), set()
    for row in agreeing(surrogate, 30):
        verdict = surrogate.verify(row, ["debt", "region"])
        if verdict.surrogate.holds is False:
            confirmed = Lender().predict(verdict.counterexample)[0] != verdict.prediction
            assert verdict.holds is (False if confirmed else None)
            proposed = verdict.counterexample
            assert surrogate.verify_counterfactual(row, proposed).holds is (True if confirmed else None)
            seen.add(confirmed)
    assert seen == {True, False}


def test_an_enumeration_is_complete_for_the_surrogate():
    surrogate = rough()
    row = agreeing(surrogate, 1)[0]
    found, plain = surrogate.all_abductive(row), xlogic.Explainer(surrogate.model, people()).all_abductive(row)
    assert {one.features for one in found} == {one.features for one in plain} and found.complete


def test_a_summary_leaves_out_the_rows_on_which_they_disagree():
    surrogate, rows = rough(), people()[:40]
    same = surrogate.model.predict(rows) == Lender().predict(rows)
    summary = surrogate.summary(rows)
    assert summary.left_out == (~same).sum() > 0 and summary.count == same.sum()
    assert summary.to_frame().equals(xlogic.Explainer(surrogate.model, people()).summary(rows[same]).to_frame())


def test_rules_are_tested_on_the_opaque_model_and_drawn_beside_it():
    surrogate = rough()
    rules, rows = surrogate.rules(coverage=1), people().iloc[surrogate.held_out]
    assert (rules.predict(people()) == surrogate.model.predict(people())).all()
    test = rules.surrogate.perturbation
    assert (test.samples, test.failures) == (150, (rules.predict(rows) != Lender().predict(rows)).sum())
    assert test.failures == round(150 * (1 - surrogate.fidelity)) > 0
    tags = {"decision": [], "requiredDecision": []}
    for element in ElementTree.fromstring(text := rules.to_dmn()).iter():
        tags.get(element.tag.partition("}")[2], []).append(element)
    assert len(tags["decision"]) == 4 and len(tags["requiredDecision"]) == 3 and "not about the Lender" in text


def test_an_audit_records_each_disagreement(tmp_path):
    surrogate, rows = (
        xlogic.Surrogate(pipeline("svm"), people(), kind=DecisionTreeClassifier(max_depth=2)),
        people()[20:40],
    )
    same = surrogate.model.predict(rows) == pipeline("svm").predict(rows)
    audit = surrogate.audit(rows, 2, out=tmp_path, certificates=True)
    table = audit.to_frame()
    assert not audit.proved and not table["proved"].any() and not same.all()
    assert table["status"].tolist() == np.where(same, "surrogate", "failed").tolist()
    assert table["problem"][~same].str.contains("the SVC predicts .* but its surrogate").all()
    assert table["conditions"][~same].isna().all()
    for record in (record for record in audit.records() if same[record["row"]]):
        alone = surrogate.abductive(rows.iloc[record["row"]], inflate=True).to_dict()
        assert record["abductive"]["proved"] is False
        assert record["abductive"]["surrogate"]["perturbation"] == alone["surrogate"]["perturbation"]
    assert "surrogate" in checker.check(checker.load(tmp_path / table["certificate"][same].iloc[0]))[0]
    texts = str(audit), json.dumps(audit.to_dict()), (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all("not about the SVC itself" in text for text in texts)

"""What an audit says of each row, and of all of them, against brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from audited import SCHEMA, lender, loans
from sklearn.naive_bayes import BernoulliNB
from sklearn.tree import DecisionTreeClassifier
from small_models import GROUPS, schema, world

import xlogic
from xlogic.audit import solver
from xlogic.claims.groups import grouped
from xlogic.proofs import checker
from xlogic.proofs.refusal import refuse

CASES = [("forest", 1, True), ("xgboost", 2, False), ("linear", 2, True)]


@pytest.mark.parametrize(("kind", "seed", "constrained"), CASES)
def test_every_row_and_every_mean_is_that_of_brute_force(kind, seed, constrained):
    whole = world(kind, seed, constrained)
    rows = whole.data[:8].set_axis(list("abcdefgh"))
    audit = xlogic.Explainer(whole.model, whole.data, schema(kind, constrained)).audit(rows, 1, protected="flag")
    frame, truths = audit.to_frame(), [whole.about(row) for _, row in rows.iterrows()]
    assert frame.index.equals(rows.index) and frame["proved"].all() and audit.proved
    assert frame["prediction"].tolist() == whole.model.predict(rows).tolist()
    for record, truth in zip(audit.records(), truths, strict=True):
        assert frozenset(record["abductive"]["features"]) in truth.reasons
        nearest = truth.distances()[truth.reachable()].min(initial=np.inf)
        assert (record["counterfactual"]["cost"] or np.inf) == pytest.approx(nearest, abs=1e-5)
        assert record["sensitive"] == {"flag": truth.flips[truth.within({"flag"})].any()}

    for level, groups in ("attribute", {name: [name] for name in rows}), ("entity", GROUPS):
        truths = [whole.about(row, groups) for _, row in rows.iterrows()]
        scores = pd.DataFrame([{name: truth.responsibility(name) for name in groups} for truth in truths], rows.index)
        necessary = {name: np.mean([all(name in r for r in truth.reasons) for truth in truths]) for name in groups}
        found = audit.scores(level)
        assert found["responsibility"].to_dict() == pytest.approx(scores.mean().to_dict())
        assert found["necessary"].to_dict() == pytest.approx(necessary)
        assert found["responsibility"].is_monotonic_decreasing
        by_colour = audit.scores(level, by="colour")
        assert by_colour["responsibility"].to_dict() == pytest.approx(
            scores.groupby(rows["colour"]).mean().stack().to_dict()
        )
        assert by_colour["rows"].groupby(level=0).first().to_dict() == rows["colour"].value_counts().to_dict()


def counting(monkeypatch, name):
    calls, real = [], getattr(solver, name)
    monkeypatch.setattr(solver, name, lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def answers(audit):
    return [{name: part for name, part in record.items() if name not in ("row", "key")} for record in audit.records()]


def test_rows_in_the_same_cells_share_work_and_get_the_answers_they_would_get_alone(monkeypatch, tmp_path):
    first = loans()[1][:5]
    rows = pd.concat([first, first.assign(income=first["income"] + 0.01), first], ignore_index=True)
    explainer, scores, nearest = (
        lender(),
        counting(monkeypatch, "responsibility"),
        counting(monkeypatch, "counterfactuals"),
    )
    together = explainer.audit(rows, 1, score_levels=[])
    assert (len(scores), len(nearest)) == (5, 10)
    assert answers(together) == [answers(explainer.audit(rows[k : k + 1], 1, score_levels=[]))[0] for k in range(15)]
    assert together.to_frame()["cost"].nunique() > 5

    explainer.audit(rows[:10], 1, out=tmp_path, certificates=True)
    for k in range(5, 10):
        text = "\n".join(checker.check(checker.load(tmp_path / f"certificates/row-{k}.json")))
        assert "Responsibility" in text and str(rows["income"][k]) in text


def test_a_shared_range_still_admits_a_row_at_its_very_edge():
    data = pd.DataFrame({"x": [0.0, 1 / 3, 2 / 3, 1.0]})
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(data, [0, 1, 1, 1]), data)
    rows = pd.DataFrame({"x": [0.0, 0.16666666]})
    bounds = [float(text.removeprefix("x <= ")) for text in explainer.audit(rows, 1).to_frame()["conditions"]]
    assert bounds[0] < 0.16666666 <= bounds[1] < 0.1666667


def test_nothing_is_shared_where_values_matter_within_a_cell(monkeypatch):
    model, data = loans()
    explainer = xlogic.Explainer(model, data, SCHEMA | {"constraints": ["income <= age + 75"]})
    reasons = counting(monkeypatch, "abductive")
    explainer.audit(pd.concat([data[:1], data[:1].assign(income=data["income"][0] + 0.01)]), 1, queries="abductive")
    assert len(reasons) == 2


@pytest.mark.parametrize("engine", ["search", "sat"])
def test_answers_do_not_depend_on_the_rows_that_came_before(engine):
    bits = pd.DataFrame(np.random.default_rng(1).integers(0, 2, (60, 6)).astype(bool), columns=list("abcdef"))
    bayes = BernoulliNB().fit(bits, bits.sum(axis=1) > 3)
    for model, data in loans(), (bayes, bits):
        queries, rows = ["abductive", "counterfactual"], data[:12]
        ahead, back = (
            xlogic.Explainer(model, data, engine=engine).audit(rows[::s], 1, queries=queries) for s in (1, -1)
        )
        assert answers(ahead) == answers(back)[::-1]


def test_bad_rows_are_recorded_and_the_rest_go_on(monkeypatch):
    rows = loans()[1][:6].astype({"income": object})
    rows.loc[1, "age"], rows.loc[2, "income"], rows.loc[3, "sector"] = 3, "plenty", "circus"
    real = solver.abductive

    def fragile(case, deadline):
        return 1 / 0 if case.subject.value(2) == rows["income"][4] else real(case, deadline)

    monkeypatch.setattr(solver, "abductive", fragile)
    audit = lender().audit(rows, 1)
    frame = audit.to_frame()
    assert frame["status"].tolist() == ["proved", "failed", "failed", "failed", "failed", "proved"]
    for problem, cause in zip(
        frame["problem"][1:5], ["minimum of 18", "plenty", "circus", "ZeroDivision"], strict=True
    ):
        assert cause in problem
    assert (
        not audit.proved
        and set(audit.scores()["rows"]) == {2}
        and "2 of 6 decisions (33%) have fully proved explanations" in str(audit)
    )


def test_out_of_time_gives_bounds_and_is_never_no_recourse():
    rows = loans()[1][:4]
    exact, hurried = lender().audit(rows, 1), lender().audit(rows, 1, time_limit=0)
    frame, bounds = hurried.to_frame(), hurried.scores().loc[exact.scores().index]
    assert set(frame["status"]) == {"unproved"} and frame["problem"].str.contains("within 0 s").all()
    assert frame["recourse"].isna().all() and not hurried.recourse()["impossible"].any()
    assert exact.scores()["responsibility"].between(bounds["responsibility"], bounds["responsibility_upper"]).all()
    assert hurried.fairness["sex"] is not True and "No decision is proved to be without recourse" in str(hurried)


def test_recourse_and_fairness_by_group():
    model, data = loans()
    rows = data[:40]
    only_sex = {"immutable": ["age", "income", "sector"], "allow_protected": True}
    audit = lender().audit(rows, 1, queries="counterfactual", counterfactual=only_sex)
    other_sex = rows.assign(sex=rows["sex"].map({"male": "female", "female": "male"}))
    stuck = pd.Series(model.predict(rows) == model.predict(other_sex))
    assert 0 < stuck.sum() < 40 and audit.fairness == {"sex": False}
    table = audit.recourse(by="branch")
    assert table["impossible"].to_dict() == stuck.groupby([model.predict(rows), rows["branch"]]).sum().to_dict()
    assert set(table["median"].dropna()) == {1}
    assert f"{stuck.sum()} decisions with no recourse" in str(audit)
    assert f"sex, and nothing else, can flip {40 - stuck.sum()} of the 40" in str(audit)
    assert f"For {40 - stuck.sum()} decisions the counterfactual changes sex, which is protected" in str(audit)
    with pytest.raises(xlogic.QueryError, match="did not ask for responsibility"):
        audit.scores()


def test_rows_that_already_have_the_target_do_not_count_as_flipped():
    data = pd.DataFrame({"x": [0, 1, 2, 3]})
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(data, list("abcc")), data)
    text = str(explainer.audit(data, 1, queries="counterfactual", counterfactual={"target": "c"}))
    assert "makes it “c”" in text and "left out here: 2 decisions" in text and "change x (100%)" in text


def test_findings_neither_blame_an_idle_feature_nor_drop_one_of_equals():
    bits = pd.DataFrame(list(product([0, 1], repeat=6)), columns=list("abcdef"))
    model = DecisionTreeClassifier().fit(bits, bits[list("abcde")].all(axis=1))
    text = str(xlogic.Explainer(model, bits).audit(bits[-1:], 1, protected=["a", "f"], by="prediction"))
    assert "driven most by a, b, c and 2 more." in text and "Just as responsible as c: d and e." in text
    assert "does not depend directly on f." in text and "depends directly on one or more of a and f." in text


def test_an_array_with_no_schema():
    data = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    audit = xlogic.Explainer(DecisionTreeClassifier().fit(data, [0, 0, 0, 1]), data).audit(data)
    assert audit.to_frame()["responsibility: x0"].tolist() == [0.5, 1, 0, 1]
    assert audit.reasons().query("prediction == 1")["features"].tolist() == [("x0", "x1")]
    assert audit.scores("entity").equals(audit.scores())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "brunch"}, "did you mean 'branch'"),
        ({"key": "name"}, "key names 'name'"),
        ({"queries": ["reason"]}, "no query 'reason'"),
        ({"score_levels": ["entities"]}, "did you mean 'entity'"),
        ({"protected": ["gender"]}, "'gender'"),
        ({"counterfactual": {"immutable": ["agee"]}}, "did you mean 'age'"),
        ({"n_jobs": 0}, "number of jobs"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(xlogic.XlogicError, match=message):
        lender().audit(loans()[1], out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["b", None, "missing", "a"], ["b", "(missing)", "missing", "a"]),
        ([10, 9, np.nan], ["10", "9", "missing"]),
        (["01", "1", True], ["01", "1", "True"]),
        (list(range(12)), np.repeat(["0 to 2", "3 to 5", "6 to 8", "9 to 11"], 3).tolist()),
        ([0] * 90 + list(range(1, 11)), ["0"] * 90 + ["1 to 10"] * 10),
        ([*"aabbcdefghij"], [*"aabbcdefg", "3 others", "3 others", "3 others"]),
    ],
)
def test_groups_are_named_in_words(values, names):
    assert grouped(pd.Series(values), most=8).tolist() == names


def test_an_answer_without_a_certificate_leaves_the_others_theirs(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("xlogic.proofs.claims.nearest_claim", lambda *_: refuse("it is too hard"))
    given = world("forest", 1)
    explainer = xlogic.Explainer(given.model, given.data)
    audit = explainer.audit(given.data[:1], out=tmp_path, certificates=True)
    (record,) = audit.records()
    assert "too hard" in record["uncertified"] and "no certificate covers" in str(audit)
    assert checker.main([str(tmp_path / record["certificate"])]) == 0
    out = capsys.readouterr().out
    assert "Sufficient:" in out and "Responsibility" in out and "or less" not in out

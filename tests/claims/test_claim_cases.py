"""Worked cases of claims and properties: repairs, stand-ins, time limits, certificates and bad input."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from small_models import schema, world

import xlogic
from examples import SUNNY, tabulated, tennis
from xlogic.proofs import checker
from xlogic.results.obligations import Replayed
from xlogic.results.verdicts import Tally

PEOPLE = {"sex": ["f", "m"], "title": ["Mr", "Ms", "Dr"], "rich": ["no", "yes"]}
TITLES = [{"if": 'title == "Mr"', "then": 'sex == "m"'}, {"if": 'title == "Ms"', "then": 'sex == "f"'}]


@pytest.fixture(scope="module")
def plays():
    return xlogic.Explainer(*tennis())


def lender(rule, **document):
    return xlogic.Explainer(*tabulated(PEOPLE, rule), xlogic.Schema.from_dict({"entities": {}} | document))


def test_repairs(plays):
    verdict = plays.verify(SUNNY, ["Outlook"])
    assert (verdict.holds, verdict.add, verdict.on_data) == (False, ("Humidity",), Tally(4, 2))
    assert verdict.counterexample.to_dict("records") == [SUNNY | {"Humidity": "high"}]
    verdict = plays.verify(SUNNY, list(SUNNY), minimal=True)
    assert (verdict.holds, verdict.sufficient, len(verdict.redundant)) == (False, True, 1)
    assert plays.verify_rule('Outlook == "overcast" and Wind == "weak"', "Yes").redundant == ('Wind == "weak"',)
    assert list(map(str, plays.verify_rule('Outlook == "rain"', "Yes").add)) == ["Wind is weak"]


def test_a_counterfactual_outside_the_domain_is_not_feasible(plays):
    verdict = plays.verify_counterfactual(SUNNY, {"Humidity": "damp"})
    assert (verdict.holds, verdict.flips) == (False, None)
    assert verdict.violations == ("Humidity = damp is outside the domain",)
    assert list(verdict.repair.changes) == ["Humidity"]
    both = {"Outlook": "rain", "Wind": "strong"}
    assert plays.verify_counterfactual(SUNNY, both).holds
    assert not plays.verify_counterfactual(SUNNY, both, max_changes=1).feasible
    assert plays.verify_counterfactual(SUNNY, both, target="Yes").flips is False


def test_fairness_under_a_condition():
    explainer = lender(lambda sex, title, rich: rich == "yes" or sex == "m")
    assert explainer.fairness("sex").affected == tuple(np.flatnonzero(explainer.data["rich"] == "no"))
    assert "proxies" in str(verdict := explainer.fairness("sex", 'rich == "yes"')) and verdict.holds
    for nobody_to_compare in 'sex == "f"', 'rich == "yes" and rich == "no"':
        assert (verdict := explainer.fairness("sex", nobody_to_compare)).holds is None and verdict.vacuous


def test_a_blocked_change_does_not_pass_for_fairness():
    explainer = lender(lambda sex, title, rich: title == "Mr", constraints=TITLES)
    verdict = explainer.fairness(["sex"])
    assert (verdict.holds, verdict.proved, verdict.obligations) == (None, False, ())
    assert len(verdict.blocked_by) == 2 and verdict.stand_ins == {"sex": ("title",)}
    assert explainer.fairness(["sex", "title"]).holds is False and explainer.fairness("rich").holds
    decision = explainer.decision_fairness({"sex": "m", "title": "Mr", "rich": "no"}, "sex")
    assert (decision.uses, decision.stand_ins) == ("no", {"sex": ("title",)})
    assert not explainer.decision_fairness({"sex": "m", "title": "Dr", "rich": "no"}, "sex").stand_ins


def test_what_is_derived_from_a_protected_attribute_is_protected():
    attributes = {"sex": {"protected": True}, "title": {"derived_from": ["sex", "rich"]}, "rich": {}}
    explainer = lender(lambda sex, title, rich: title == "Mr", entities={"Person": {"attributes": attributes}})
    for named in None, ["sex"]:
        assert (verdict := explainer.fairness(named)).holds is False and verdict.protected == ("sex", "title")
    row = {"sex": "m", "title": "Mr", "rich": "no"}
    decision = explainer.decision_fairness(row, level="attribute")
    assert (decision.protected, decision.uses) == (("sex",), "every")
    assert explainer.verify(row, ["sex"], level="attribute").add == ("rich",)
    assert explainer.verify_counterfactual(row, {"title": "Dr"}, cost="l0", level="attribute").feasible is False


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
def test_real_numbers_in_a_linear_model(engine):
    data = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (60, 3)), columns=["age", "income", "debt"])
    model = LogisticRegression().fit(data, data["income"] > data["debt"])
    model.coef_[:], model.intercept_[:] = [0.1, 1, -1], -0.5
    explainer = xlogic.Explainer(model, data, engine=engine)
    assert explainer.monotonicity("income").holds and explainer.monotonicity("debt", "down").holds
    assert model.predict(explainer.monotonicity("debt").counterexample).tolist() == [True, False]
    young, old = (model.predict(data.assign(age=age)) for age in (data["age"].min(), data["age"].max()))
    assert explainer.fairness("age").affected == tuple(np.flatnonzero(young != old))
    assert explainer.fairness("age", "income >= debt + 0.6").holds
    narrow = explainer.fairness("age", "income == debt + 0.25")
    assert narrow.affected == () and len(set(model.predict(narrow.counterexample))) == 2
    assert explainer.verify_rule("income > debt + 0.6", True).holds
    assert not model.predict(explainer.verify_rule("income > debt + 0.4", True).counterexample)[0]


def test_a_linear_model_of_many_categories_is_monotone_as_its_sign_says():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.choice(list("abc"), (200, 16))).add_prefix("c").assign(fee=random.uniform(0, 100, 200))
    steps = make_column_transformer((OneHotEncoder(), list(data)[:-1]), (StandardScaler(), ["fee"]))
    model = make_pipeline(steps, LogisticRegression()).fit(data, data["fee"] + random.normal(0, 200, 200) > 50)
    explainer, rises = xlogic.Explainer(model, data), bool(model[-1].coef_[0, -1] > 0)
    assert (explainer.monotonicity("fee").holds, explainer.monotonicity("fee", "down").holds) == (rises, not rises)


def test_a_number_that_the_model_never_reads():
    data = pd.DataFrame({"age": [20.0, 30.0, 20.0, 30.0], "debt": [0.0, 0.0, 1.0, 1.0]})
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(data, data["debt"]), data)
    assert explainer.fairness("age").holds and explainer.monotonicity("age").holds
    assert explainer.monotonicity("debt", where="debt == 1").holds is None


def test_many_protected_cells_are_searched_row_by_row():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 30, (400, 3)), columns=["a", "b", "c"])
    model = DecisionTreeClassifier(random_state=0).fit(data, (data["c"] > 20) | (random.random(400) < 0.5))
    everyone = pd.MultiIndex.from_product([range(30)] * 3, names=list(data)).to_frame(index=False)
    is_mixed = pd.Series(model.predict(everyone)).groupby(everyone["c"]).nunique() > 1
    verdict = xlogic.Explainer(model, data).fairness(["a", "b"])
    assert verdict.all_affected and verdict.affected == tuple(np.flatnonzero(data["c"].map(is_mixed)))


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
def test_out_of_time_is_never_a_wrong_verdict(engine):
    given = world("forest", 1)
    explainer = xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema("forest", False)), engine)
    row = given.data.iloc[1]
    questions = [
        ("verify", row, explainer.abductive(row).features),
        ("verify", row, []),
        ("verify_counterfactual", row, explainer.counterfactual(row).row, True),
        ("verify_irrelevant", row, "age"),
        ("verify_responsibility", row, "age", 0.5),
        ("decision_fairness", row, "flag"),
        ("verify_rule", "count > 3", 0),
        ("fairness", "flag"),
        ("monotonicity", "age", "up", 0),
    ]
    undecided = 0
    for name, *arguments in questions:
        hurried, patient = (getattr(explainer, name)(*arguments, time_limit=limit) for limit in (0, 60))
        assert patient.holds is not None and hurried.holds in (None, patient.holds)
        if hurried.holds is None:
            assert not hurried.proved and "Undecided" in str(hurried)
            assert all(isinstance(obligation, Replayed) for obligation in hurried.obligations)
            undecided += 1
    assert undecided >= 3


def test_verdicts_are_certified(plays, tmp_path):
    verdicts = [
        *(plays.verify(SUNNY, features) for features in (["Wind"], ["Wind", "Humidity"], list(SUNNY))),
        *(plays.verify_counterfactual(SUNNY, new, True) for new in ({"Humidity": "high"}, {"Wind": "strong"})),
        plays.verify_irrelevant(SUNNY, "Wind"),
        plays.verify_responsibility(SUNNY, "Wind", 1),
        plays.decision_fairness(SUNNY, "Wind"),
        *(plays.verify_rule(f'Outlook == "{outlook}"', "Yes") for outlook in ("overcast", "rain")),
        *(plays.fairness("Wind", where) for where in (None, 'Outlook != "rain"')),
    ]
    for verdict in verdicts:
        verdict.certificate(path := tmp_path / "proof.json")
        assert checker.check(checker.read(path.read_bytes()))
        assert json.loads(json.dumps(verdict.to_dict()))["holds"] is verdict.holds


@pytest.mark.parametrize(
    ("query", "arguments", "cause"),
    [
        ("verify", (SUNNY, ["Wnd"]), "did you mean 'Wind'"),
        ("verify", (SUNNY, None), "list of names"),
        ("verify", (SUNNY, {"Wind": 1.0}), "top=5"),
        ("verify_counterfactual", (SUNNY, {"wind": "strong"}), "did you mean 'Wind'"),
        ("verify_responsibility", (SUNNY, "Wind", "half"), "the score"),
        ("verify_rule", ('Wind == "weak"', "yess"), "did you mean 'Yes'"),
        ("verify_rule", ('Wind == "week"', "Yes"), "in the condition .* did you mean 'weak'"),
        ("verify_rule", ('Wind == "weak"',), "names no class.*'Yes'"),
        ("verify_rule", ("Gust > 1", "Yes"), "'Gust'"),
        ("verify_rule", ("print(1)", "Yes"), "cannot read"),
        ("fairness", (), "no feature is protected"),
        ("fairness", (["Wnd"],), "did you mean 'Wind'"),
        ("monotonicity", ("Wind",), "no order"),
        ("monotonicity", ("Wind", "sideways"), "direction"),
    ],
)
def test_bad_input_names_its_cause(plays, query, arguments, cause):
    with pytest.raises(xlogic.QueryError, match=cause):
        getattr(plays, query)(*arguments)


@pytest.mark.parametrize("kind", [RandomForestClassifier, GradientBoostingClassifier])
def test_the_affected_rows_under_more_settings_than_one_walk_holds(kind):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(12, size=(600, 4)), columns=list("abcd"))
    model = kind(n_estimators=6, max_depth=5, random_state=0).fit(data, (data.c + random.integers(6, size=600)) // 6)
    trials = (data.assign(a=a, b=b) for a in range(12) for b in range(12))
    varies = np.any([model.predict(trial) != model.predict(data) for trial in trials], axis=0)
    verdict = xlogic.Explainer(model, data).fairness(["a", "b"])
    assert 0 < varies.mean() < 1 and verdict.all_affected and verdict.affected == tuple(np.flatnonzero(varies))

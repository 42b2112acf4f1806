"""Formulas as users meet them: their syntax, their errors, what answers show of them, and their certificates."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xlogic
from xlogic.errors import DataError, QueryError, SchemaError
from xlogic.formulas import evaluated, parse_formula, text, typed
from xlogic.model.definitions import Definition
from xlogic.problem.tape import ANYTHING, Tape
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge
from xlogic.proofs.form import _formula

COLUMNS = ["debt", "age", "burden", "share"]
ATTRIBUTES = {
    "income": {"min": 1},
    "debt": {"min": 0},
    "burden": {"formula": "debt / income", "label": "Debt burden"},
    "share": {"formula": "log1p(rent / (income + debt))"},
}


def engineered(table):
    return table.assign(burden=table.debt / table.income, share=np.log1p(table.rent / (table.income + table.debt)))


def loans(dtype=float):
    random = np.random.default_rng(0)
    money = {
        name: random.lognormal(mean, 0.5, 300).round(2) for name, mean in [("income", 10), ("debt", 9), ("rent", 8)]
    }
    return engineered(pd.DataFrame(money).astype(dtype).assign(age=random.integers(18, 70, 300)))


def schema_with(**attributes):
    return xlogic.Schema.from_dict({"attributes": ATTRIBUTES | attributes})


@cache
def fitted(name="trees", dtype=float):
    data = loans(dtype)
    model = {
        "trees": LGBMClassifier(n_estimators=8, num_leaves=5, learning_rate=0.4, verbose=-1),
        "xgboost": XGBClassifier(n_estimators=6, max_depth=3),
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    }[name].fit(data[COLUMNS], (data.burden + 2 * data.share - data.age / 300 > 0.45).astype(int))
    return xlogic.Explainer(model, data, schema_with(rent={"min": 0}), time_limit=60), model, data


WRITTEN = [
    "a / b",
    "a - (b - a) * -b",
    "a / (a * b) if a != b and not b < 0 else None",
    "min(a, b) / max(abs(a), b)",
    "sqrt(a) / log(b) + exp(-a) * log1p(b)",
    "a ** 2 - b ** 3 + a ** -1 + b ** 0.5 - a ** 1.5",
    "float32(a / 3) if a == b or a is None else tanh(a) + expm1(b) - log2(a) * log10(b)",
]
POINTS = np.array([-1.7e308, -1e39, -3.0, -1.0, -0.5, -5e-324, 0.0, 5e-324, 0.1, 1.0, 3.0, 800.0, 1.7e308])


@pytest.mark.parametrize("written", WRITTEN)
def test_text_is_read_back_the_same(written):
    assert text(parse_formula(text(formula := parse_formula(written)))) == text(formula)


@pytest.mark.parametrize("written", WRITTEN)
def test_both_enclosures_hold_every_value_that_numpy_gives(written):
    formula = parse_formula(written.replace("a is None", "a != a"))
    tape, listed = Tape([Definition(2, formula, {"a": 0, "b": 1}, True)], 3), _formula(formula, {"a": 0, "b": 1})
    random = np.random.default_rng(0)
    for _ in range(150):
        ends, missing = np.sort(random.integers(len(POINTS), size=(2, 2))), random.random(2) < 0.2
        given = [[*POINTS[own], gap] for own, gap in zip(ends, missing, strict=True)]
        a, b = np.meshgrid(
            *([*POINTS[low : high + 1], *[np.nan] * int(gap)] for (low, high), gap in zip(ends, missing, strict=True))
        )
        values = evaluated(formula, {"a": a.ravel(), "b": b.ravel()})
        intervals = {
            v: checker.Interval(float(low), float(high), bool(gap)) for v, (low, high, gap) in enumerate(given)
        }
        for low, high, gap in tape.enclosed(np.array([[*given, ANYTHING]]))[0, 2], checker.enclosure(listed, intervals):
            assert np.where(np.isnan(values), bool(gap), (low <= values) & (values <= high)).all()


@pytest.mark.parametrize(
    "dtypes", [("float32", "float32"), ("float32", "int64"), ("int64", "int64"), ("int8", "float32")]
)
def test_the_arithmetic_is_that_of_the_columns(dtypes):
    table = pd.DataFrame({"a": [1, 7, 0, -3, 0], "b": [3, 0, 0, 11, -2]}).astype(dict(zip("ab", dtypes, strict=True)))
    formula = typed(parse_formula("0.1 * a / b + 1 / (a * b) + log1p(abs(b) / 7)"), table.dtypes)
    expected = 0.1 * table.a / table.b + 1 / (table.a * table.b) + np.log1p(abs(table.b) / 7)
    np.testing.assert_array_equal(evaluated(formula, table), expected)


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [
        ({"income": {"formula": "debt / burden"}}, "is derived from itself, by way of"),
        ({"burden": {"formula": "debt / incom"}}, "reads 'incom', which the data does not hold; did you mean 'income'"),
        ({"burden": {"formula": "__import__('os').getcwd()"}}, "cannot read the formula"),
        ({"burden": {"formula": "sqr(debt)"}}, "no function 'sqr'; did you mean 'sqrt'"),
        ({"burden": {"formula": "debt ** income"}}, "an exponent must be a number"),
        ({"burden": {"formula": "debt if income == 'high' else 0"}}, "the number 'income' is compared with 'high'"),
        ({"burden": {"formula": "2 / 3"}}, "must read some attribute"),
        ({"burden": {"formula": "debt / income", "immutable": True}}, "move `immutable` to debt or income"),
    ],
)
def test_a_bad_formula_is_named(attributes, complaint):
    _, model, data = fitted()
    with pytest.raises(SchemaError, match=complaint):
        xlogic.Explainer(model, data, schema_with(**attributes))


def test_data_must_hold_the_sources_and_obey_the_formulas():
    explainer, model, data = fitted()
    with pytest.raises(SchemaError, match="reads 'income', which the data does not hold"):
        xlogic.Explainer(model, data.drop(columns="income"), schema_with())
    wrong = data.copy()
    wrong.loc[17, ["debt", "income", "burden"]] = 9000, 20000, 0.5
    shown = "contradicts the formula `burden = debt / income`: it has debt = 9000 and income = 20000, which gives 0.45"
    with pytest.raises(DataError, match=f"row 17 {shown}"):
        xlogic.Explainer(model, wrong, schema_with())
    for query, given in (explainer.abductive, wrong.iloc[17]), (explainer.predict, wrong):
        with pytest.raises(DataError, match=shown):
            query(given)
    verdict = explainer.verify_counterfactual(data.iloc[0], {"burden": 0.01})
    assert verdict.holds is False and "contradicts the formula" in verdict.violations[0]


def test_a_schema_keeps_its_formulas_when_saved():
    assert xlogic.Schema.from_dict(schema_with().to_dict()) == schema_with()
    assert schema_with().to_dict()["attributes"]["burden"] == ATTRIBUTES["burden"]


def test_a_derived_column_is_no_feature():
    explainer, _, data = fitted()
    assert explainer.features == ("debt", "age", "income", "rent")
    with pytest.raises(QueryError, match="'burden' has a formula, so it is no feature; name its sources, 'debt' and"):
        explainer.counterfactual(data.iloc[0], immutable=["burden"])
    for export in (
        lambda: explainer.encode(data.iloc[0]),
        lambda: explainer.abductive(data.iloc[0]).smtlib("unwritten"),
    ):
        with pytest.raises(QueryError, match="cannot hold a formula"):
            export()


def test_an_answer_shows_the_derived_value_that_moved():
    data = pd.DataFrame({"debt": [9000, 7200, 7600, 2000] * 5, "income": 20000}).eval("burden = debt / income")
    model = DecisionTreeClassifier().fit(data[["burden"]], data.burden > 0.37)
    schema = {"attributes": {"burden": {"formula": "debt / income"}, "income": {"immutable": True}}}
    found = xlogic.Explainer(model, data, xlogic.Schema.from_dict(schema)).counterfactual(data.iloc[0])
    assert "debt: 9000 -> 7400\n  so burden 0.45 -> 0.37\n" in str(found)
    assert found.to_dict()["derived"] == {"burden": {"old": 0.45, "new": 0.37}} and list(found.changes) == ["debt"]
    assert found.to_dict()["row"] == [{"burden": 0.37, "debt": 7400, "income": 20000}]
    assert "burden = debt / income, never infinite" in found.domain.assumptions


@pytest.mark.parametrize("key", [("trees", float), ("linear", float), ("xgboost", "float32")], ids=str)
def test_counterfactuals_of_real_numbers_survive_pandas_and_no_sample_is_nearer(key):
    explainer, model, data = fitted(*key)
    sources, random = data[list(explainer.features)], np.random.default_rng(0)
    for k in range(4):
        found, row = explainer.counterfactual(data.iloc[[k]]), sources.iloc[k]
        assert found.proved and model.predict(engineered(found.row.reset_index())[COLUMNS])[0] != found.prediction
        moves = random.dirichlet([0.2] * 4, 3000) * random.choice([-1, 1], (3000, 4)) * found.lower_bound * 0.999
        near = pd.DataFrame(row.to_numpy() + moves * np.ptp(sources, axis=0).to_numpy(), columns=sources.columns)
        near = near.assign(age=row.age + np.trunc(near.age - row.age)).clip(sources.min(), sources.max(), axis=1)
        assert (model.predict(engineered(near.astype(sources.dtypes))[COLUMNS]) == found.prediction).all()


@pytest.mark.parametrize("name", ["trees", "linear"])
def test_a_row_that_is_given_back_suits_both_the_model_and_the_explainer(name):
    explainer, model, data = fitted(name)
    found = explainer.counterfactual(row := data.iloc[0], immutable=["debt", "age"])
    assert list(found.row) == COLUMNS and found.row.index.names == ["income", "rent"]
    assert model.predict(found.row)[0] == explainer.predict(found.row)[0] == found.new_prediction
    assert explainer.abductive(found.row).prediction == found.new_prediction
    assert explainer.verify_counterfactual(row, found.row).holds
    assert model.predict(explainer.verify(row, []).counterexample)[0] == found.new_prediction


@pytest.mark.parametrize(("name", "takes_missing"), [("trees", True), ("linear", False)])
def test_the_assumptions_say_if_a_formula_may_be_missing(name, takes_missing):
    explainer, _, data = fitted(name)
    first = explainer.abductive(data.iloc[0]).domain.assumptions[0]
    assert first == "no value is missing" + ", except where a formula gives none, as 0 / 0 does" * takes_missing


def test_a_notice_and_an_audit_speak_of_sources(tmp_path):
    explainer, model, data = fitted()
    refused = data[model.predict(data[COLUMNS]) == 1]
    notice = explainer.notice(refused.iloc[0], immutable=())
    assert "so Debt burden: " in str(notice) and set(notice.reasons.features) <= set(explainer.features)
    assert notice.advice and not any(model.predict(one.row)[0] for one in notice.advice)
    explainer.audit(refused[:2], queries=["counterfactual"], n_jobs=1, out=tmp_path).to_csv(tmp_path / "rows.csv")
    assert "; so burden: " in (tmp_path / "rows.csv").read_text(encoding="utf-8")


def certified(answer, path):
    answer.certificate(path / "answer.json")
    return json.loads((path / "answer.json").read_text())


@pytest.mark.parametrize("name", ["trees", "linear"])
def test_certificates_are_checked_against_the_model(name, tmp_path):
    explainer, model, data = fitted(name)
    row = data.iloc[1]
    answers = [explainer.abductive(row), explainer.contrastive(row), explainer.fairness(["income"], where="age > 68")]
    answers += [explainer.counterfactual(row), explainer.robustness(row), explainer.responsibility(row)] * (
        name == "trees"
    )
    for answer in answers:
        lines = checker.check(certified(answer, tmp_path), judge=ModelJudge(model))
        assert any('and is ("debt" / "income")' in line for line in lines)


def test_a_certificate_rests_on_its_formulas_and_its_lemmas(tmp_path):
    explainer, _, data = fitted()
    honest = json.dumps(certified(explainer.counterfactual(data.iloc[1]), tmp_path))

    def boxes(certificate):
        return [lemma for lemma in certificate["claims"][0]["proofs"][0]["lemmas"] if "box" in lemma]

    forgeries = [
        lambda one: one["model"]["features"][4]["formula"].__setitem__(0, "*"),
        lambda one: one["claims"][0].update(budget=one["claims"][0]["budget"] * 1.0001),
        lambda one: one["claims"][0]["proofs"][0].update(lemmas=[]),
        lambda one: boxes(one)[0].update(box={}),
        lambda one: boxes(one)[0]["cases"].pop(),
    ]
    for forge in forgeries:
        forge(certificate := json.loads(honest))
        with pytest.raises(checker.Invalid):
            checker.check(certificate)

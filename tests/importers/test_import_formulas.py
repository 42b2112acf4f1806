"""Arithmetic on several columns inside a model: steps, traced functions, PMML and plugins."""

import pickle
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from formula_worlds import JOBS, VALUES, agrees_with_brute_force, certified, sample, schema_of
from model_zoo import lgbm, xgb
from pmml_documents import (
    TRANSFORMATIONS,
    X,
    apply,
    ask,
    derived,
    document,
    grid,
    model,
    node,
    ref,
    segments,
    table,
    tag,
)
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic import plugins
from xlogic.cli import main
from xlogic.pmml.model import PmmlModel
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
GAPS = VALUES | {"income": [0, 1, 2, 3, np.nan]}


def tree():
    return DecisionTreeClassifier(max_depth=4, random_state=0)


def with_burden(rows):
    return rows.assign(burden=rows.debt / rows.income)


def mended(rows):
    rows = rows.copy()
    rows["burden"] = (rows["debt"] / rows["income"]).replace([np.inf, -np.inf], np.nan).fillna(0)
    return rows.drop(columns="debt")


def by_job(rows):
    return rows.assign(means=np.where(rows.job == "none", 0, rows.income * rows.age))


def encoding(*numbers, **options):
    return make_column_transformer((OneHotEncoder(), ["job"]), (make_pipeline(*numbers), list(VALUES)), **options)


def has_income(rows):
    return (rows.income > 0).to_numpy()


def is_not_infinite(rows):
    return ((rows.income != 0) | (rows.debt == 0)).to_numpy()


# The steps, the estimator, the values, their type, and which rows the model takes.
CASES = {
    "products before a linear model": (
        [StandardScaler(), PolynomialFeatures()],
        LogisticRegression,
        VALUES,
        float,
        None,
    ),
    "cubes of integers before a tree": ([PolynomialFeatures(3)], tree, VALUES, int, None),
    "float32": ([SimpleImputer(), StandardScaler(), PolynomialFeatures()], xgb, GAPS, np.float32, None),
    "levels times numbers": (
        [encoding(MinMaxScaler()), PolynomialFeatures(interaction_only=True)],
        tree,
        VALUES | JOBS,
        float,
        None,
    ),
    "sparse": ([encoding(MaxAbsScaler(), sparse_threshold=1), PolynomialFeatures()], xgb, VALUES | JOBS, float, None),
    "inside, then selected": (
        [encoding(RobustScaler(), PolynomialFeatures(include_bias=False), SelectKBest(k=4))],
        LogisticRegression,
        VALUES | JOBS,
        float,
        None,
    ),
    "products, then components": (
        [PolynomialFeatures(include_bias=False), PCA(3)],
        LogisticRegression,
        VALUES,
        float,
        None,
    ),
    "a ratio that may be infinite": ([FunctionTransformer(with_burden)], lgbm, GAPS, float, None),
    "a ratio that must be finite": ([FunctionTransformer(with_burden)], tree, VALUES, int, is_not_infinite),
    "a ratio, scaled": (
        [FunctionTransformer(with_burden), StandardScaler()],
        LogisticRegression,
        VALUES,
        float,
        has_income,
    ),
    "a ratio, imputed and binned": (
        [FunctionTransformer(with_burden), SimpleImputer(), KBinsDiscretizer(3)],
        LogisticRegression,
        VALUES,
        float,
        is_not_infinite,
    ),
    "a mended ratio": ([FunctionTransformer(mended)], tree, GAPS, np.float32, None),
    "a level": (
        [FunctionTransformer(by_job), make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")],
        tree,
        VALUES | JOBS,
        float,
        None,
    ),
    "an array": (
        [SimpleImputer(), make_union("passthrough", FunctionTransformer(lambda x: x[:, :1] / (x[:, 1:] + 1)))],
        tree,
        GAPS,
        float,
        None,
    ),
}


def fitted(kind):
    steps, estimator, values, dtype, obeys = CASES[kind]
    data, target = sample(values, dtype)
    taken = obeys(data) if obeys else np.ones(len(data), bool)
    return make_pipeline(*steps, estimator()).fit(data[taken], target[taken]), data[taken], values, obeys


@pytest.mark.parametrize("kind", CASES)
def test_answers_equal_brute_force(kind):
    agrees_with_brute_force(*fitted(kind))


@pytest.mark.parametrize(
    "kind", ["products before a linear model", "float32", "a ratio that may be infinite", "a level"]
)
def test_certificates_hold_for_the_model(kind, tmp_path):
    pipeline, data, values, _ = fitted(kind)
    explainer = xlogic.Explainer(pipeline, data, schema_of(values))
    certified(explainer.abductive(data.iloc[0]), pipeline, tmp_path)
    certified(explainer.counterfactual(data.iloc[0]), pipeline, tmp_path)


def test_another_function_is_another_model(tmp_path):
    data, target = sample()
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows.assign(x=rows.debt * rows.age)), tree()).fit(
        data, target
    )
    certificate = certified(xlogic.Explainer(pipeline, data).abductive(data.iloc[0]), pipeline, tmp_path)
    pipeline[0].func = lambda rows: rows.assign(x=rows.debt * rows.age + 1e-9)
    with pytest.raises(checker.Invalid, match="another model"):
        checker.check(certificate, judge=ModelJudge(pipeline))


def test_the_commands(tmp_path, capsys, monkeypatch):
    pipeline, data, *_ = fitted("a ratio that may be infinite")
    monkeypatch.chdir(tmp_path)
    data.to_csv("rows.csv", index=False)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline))
    assert (
        main(["abductive", "model.pkl", "rows.csv", "--row", "0", "--trust-pickle", "--certificate", "proof.json"]) == 0
    )
    assert main(["check", "proof.json", "--model", "model.pkl", "--trust-pickle"]) == 0


def test_a_named_value_is_shown_and_a_steps_own_products_are_not():
    pipeline, data, *_ = fitted("a ratio, scaled")
    assert re.search(
        r"burden\W+\d.* -> ", str(xlogic.Explainer(pipeline, data).counterfactual(data.iloc[0], immutable=["age"]))
    )
    pipeline, data, *_ = fitted("products before a linear model")
    assert not re.search(r"f\d+\(|\*", str(xlogic.Explainer(pipeline, data).counterfactual(data.iloc[0])))


def test_a_notice_speaks_only_of_the_features():
    pipeline, data, *_ = fitted("a ratio that must be finite")
    notice = xlogic.Explainer(pipeline, data).notice(
        data[pipeline.predict(data) == 1].iloc[0], immutable=(), plausible=False
    )
    assert notice.advice and "burden" not in notice.text


def test_a_model_that_was_fitted_on_an_array_is_given_arrays():
    data, target = sample()
    step = FunctionTransformer(lambda x: np.c_[x, x[:, 0] * x[:, 2]])
    pipeline = make_pipeline(step, tree()).fit(data.to_numpy(), target)
    agrees_with_brute_force(
        pipeline, data, truth=SimpleNamespace(predict=lambda rows: pipeline.predict(rows.to_numpy()))
    )


def test_members_of_an_ensemble_share_their_formulas():
    data, target = sample()
    members = [(str(k), make_pipeline(PolynomialFeatures(), one)) for k, one in enumerate([tree(), lgbm()])]
    agrees_with_brute_force(VotingClassifier(members, voting="soft").fit(data, target), data, rows=1)


def test_a_negative_zero_that_changes_the_class_is_not_taken_for_zero():
    pipeline, data, *_ = fitted("a ratio that may be infinite")
    explainer, row = xlogic.Explainer(pipeline, data), pd.DataFrame({"debt": [4.0], "income": [-0.0], "age": [1.0]})
    assert explainer.predict(row) == pipeline.predict(row) != pipeline.predict(abs(row))
    with pytest.raises(xlogic.DataError, match="write that zero as 0"):
        explainer.abductive(row)


def test_what_the_model_rejects_is_among_the_assumptions():
    pipeline, data, *_ = fitted("a ratio that must be finite")
    assumed = xlogic.Explainer(pipeline, data).abductive(data.iloc[0]).to_dict()["domain"]["assumptions"]
    assert "the model's own burden is never infinite" in assumed


def test_two_models_with_formulas_are_compared():
    data, target = sample()
    one, other = (
        make_pipeline(scaler, PolynomialFeatures(), tree()).fit(data, target)
        for scaler in (StandardScaler(), MinMaxScaler())
    )
    other[-1].set_params(max_depth=2).fit(other[:-1].transform(data), target)
    found = xlogic.Explainer(one, data, schema_of(VALUES)).compare(other)
    assert found.holds is False and (one.predict(found.counterexample) != other.predict(found.counterexample)).all()


def test_a_schemas_formula_feeds_the_models_own():
    data, target = sample()
    data["left"] = data.income - data.debt
    pipeline = make_pipeline(PolynomialFeatures(), tree()).fit(data[["left", "age"]], target)
    schema = schema_of(VALUES).to_dict()
    schema["attributes"]["left"] = {"formula": "income - debt"}
    found = xlogic.Explainer(pipeline, data, xlogic.Schema.from_dict(schema)).counterfactual(data.iloc[0])
    again = (row := found.row.reset_index()).assign(left=row.income - row.debt)[["left", "age"]]
    assert found.proved and pipeline.predict(again) != found.prediction


def test_a_row_with_a_new_level():
    data, target = sample(VALUES | JOBS)
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough")
    pipeline = make_pipeline(steps, PolynomialFeatures(), LogisticRegression()).fit(data, target)
    rows = data.assign(job="pilot")
    assert xlogic.Explainer(pipeline, data).predict(rows).tolist() == pipeline.predict(rows).tolist()


def guarded(x):
    quotient = x[:, 0] / x[:, 2]
    quotient[np.isinf(quotient)] = 0
    return np.column_stack([np.divide(x[:, 0], x[:, 1], out=np.zeros_like(x[:, 0]), where=x[:, 1] != 0), quotient])


FUNCTIONS = {
    "new frame": lambda d: pd.DataFrame({"area": d.a * d.b, "root": np.sqrt(d.c.abs())}),
    "concat": lambda d: pd.concat([d, (d.a - d.b).abs().rename("gap")], axis=1),
    "where": lambda d: d.assign(w=np.where((d.a > 0.1) & ~(d.b <= 0), d.a / d.b, 0), v=d.a.where(d.c.notna(), d.b)),
    "clip and flag": lambda d: d.assign(w=d.a / d.b.clip(lower=1), flag=(d.a > d.c).astype(int), one=1),
    "statistics": lambda d: d.assign(s=d.sum(axis=1), m=d.max(axis=1), n=d.mean(axis=1), v=d.std(axis=1)),
    "shares": lambda d: d[["a", "b"]].div(d.c, axis=0),
    "eval": lambda d: d.eval("r = a / b - c"),
    "values": lambda d: np.hstack([d.values, d.values[:, [0]] ** 2 / d.to_numpy()[:, [1]]]),
    "guarded": lambda d: guarded(d.to_numpy()),
    "select": lambda d: np.select([d.a < 0, d.b < 0], [d.b, d.c], np.nan_to_num(d.a * d.c))[:, None],
}


def real_numbers(dtype):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(200, 3)).round(1), columns=list("abc"), dtype=dtype)
    return data.mask(random.random(data.shape) < 0.05), random.integers(0, 2, 200)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_traced_functions_are_exact(name, dtype):
    data, target = real_numbers(dtype)
    plugins.check_importer(make_pipeline(FunctionTransformer(FUNCTIONS[name]), lgbm()).fit(data, target), data)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([lambda d: d - d.mean()], "mixes the rows"),
        ([lambda d: d.cumsum()], "does not give what its traced formula gives"),
        ([lambda d: pd.DataFrame({"r": d.a / d.b}).fillna(0)], "does not give what its traced formula gives"),
        ([lambda d: d.apply(lambda row: row.a if row.b > 0 else 0, axis=1).to_frame()], "branches on a value"),
        ([lambda d: np.sin(d * d)], "numpy's sin"),
        ([lambda d: d.assign(r=d.a**d.b)], "a column as an exponent"),
        ([lambda d: d.assign(r=pd.cut(d.a, [-9, 0, 9], labels=False))], "function <lambda>"),
        ([SimpleImputer(), PowerTransformer(), PolynomialFeatures()], "goes through PowerTransformer"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_how_to_declare_it(steps, cause):
    data, target = real_numbers(float)
    steps = [FunctionTransformer(step) if callable(step) else step for step in steps]
    with pytest.raises(xlogic.ModelError, match=f"{re.escape(cause)}.*formula: debt / income"):
        xlogic.Explainer(make_pipeline(*steps, lgbm()).fit(data, target), data)


def test_products_of_small_integers_are_refused():
    data, target = sample(dtype=np.int8)
    pipeline = make_pipeline(FunctionTransformer(lambda d: d.assign(x=d.debt * d.age)), tree()).fit(data, target)
    with pytest.raises(xlogic.ModelError, match="computes in int8"):
        xlogic.Explainer(pipeline, data)


class Ratios(TransformerMixin, BaseEstimator):
    def fit(self, rows, target):
        self.feature_names_in_, self.n_features_in_, self.least_ = np.array(rows.columns), rows.shape[1], 0.5
        return self

    def transform(self, rows):
        return rows.assign(burden=rows.debt / rows.income.clip(lower=self.least_))


def described(step, columns):
    debt, income, _ = columns
    return [*columns, plugins.formula(np.divide, debt, plugins.clip(income, step.least_), name="burden")]


@pytest.mark.parametrize("importer", [plugins.traced, described])
def test_a_plugin_states_a_formula(importer):
    own = type("Own", (Ratios,), {})
    plugins.register_step(own)(importer)
    data, target = sample()
    agrees_with_brute_force(make_pipeline(own(), tree()).fit(data, target), data, rows=1)


Z, RATIO = ref("z"), apply("/", X, ref("z"))
DERIVED = {
    "ratio": RATIO,
    "sum": apply("+", X, Z),
    "guarded": apply("if", apply("equal", Z, 0), 0, RATIO),
    "lenient": apply("/", X, Z, invalidValueTreatment="asMissing", defaultValue=2),
    "replaced": apply("*", ref("x", mapMissingTo=7), apply("-", Z, 1)),
    "nested": apply("/", apply("abs", X), apply("+", X, Z)),
    "logarithm": apply("ln", apply("*", X, Z), invalidValueTreatment="asMissing", defaultValue=2),
    "comparison": apply("if", apply("lessThan", X, Z), 0, 2),
    "level": apply("+", apply("*", X, TRANSFORMATIONS["mapped"][0]), Z),
}


def stump(predicate):
    return model("TreeModel", node("<True/>", None, node(predicate, "yes"), node("<True/>", "no")))


def regression(*terms, **coefficients):
    return model(
        "RegressionModel", table(-0.713, "yes", *terms, **coefficients), table(0, "no"), normalizationMethod="logit"
    )


def answered(pmml):
    rows = grid()
    return rows[pd.notna(pmml.predict(rows))]


@pytest.mark.parametrize("estimator", [stump(ask("d", "lessThan", 1)), regression(d=1, x=0.3)], ids=["tree", "linear"])
@pytest.mark.parametrize("name", DERIVED)
def test_pmml_arithmetic(name, estimator):
    pmml = PmmlModel(document(estimator, derived("d", DERIVED[name])).encode())
    rows = answered(pmml).dropna() if name == "nested" else answered(pmml)  # A sum as a divisor costs the gaps.
    assert xlogic.Explainer(pmml, rows).predict(rows).tolist() == pmml.predict(rows).tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        stump(ask("d", "lessThan", 1)),
        regression(
            tag("PredictorTerm", X, ref("red"), coefficient=-1), tag("PredictorTerm", X, Z, coefficient=0.25), d=0.4
        ),
    ],
    ids=["tree", "linear"],
)
def test_pmml_against_brute_force(estimator, tmp_path):
    pmml = PmmlModel(document(estimator, derived("d", RATIO), derived("red", TRANSFORMATIONS["dummy"][0])).encode())
    values = {"x": [-1, 0, 1, 2, 3], "z": [-1, 0, 1, 2], "c": ["red", "green", "blue"]}
    data = pd.DataFrame({"x": [1.0, 3.0, 3.0], "z": [2.0, 1.0, -1.0], "c": values["c"]})
    explainer = agrees_with_brute_force(pmml, data, values, lambda rows: pd.notna(pmml.predict(rows)))
    certified(explainer.abductive(data.iloc[0]), pmml, tmp_path)


def test_a_pmml_forest_that_divides_by_zero_in_too_many_places_leaves_those_rows_out(caplog):
    def one(k):
        inner = node(ask("e", "lessThan", k / 8), None, node(ask("d", "lessThan", k / 4), "yes"), node("<True/>", "no"))
        return model("TreeModel", node("<True/>", None, inner, node("<True/>", "no")))

    forest = model("MiningModel", segments("majorityVote", *map(one, range(5))))
    pmml = PmmlModel(document(forest, derived("d", RATIO), derived("e", apply("-", X, Z))).encode())
    rows = answered(pmml).query("z != 0").dropna()
    assert xlogic.Explainer(pmml, rows).predict(rows).tolist() == pmml.predict(rows).tolist()
    assert "division by 0" in caplog.text

"""Explainable Boosting Machines and statsmodels' results, against their own `predict`."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from conformance import sample
from deliveries import ebm, formula, probable, with_constant
from interpret.glassbox import ExplainableBoostingRegressor
from interpret.privacy import DPExplainableBoostingClassifier

import xlogic
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore")


def edges(model, data):
    binnings = ((name, one) for name, some in zip(data, model.bins_, strict=True) for one in some)
    return [(name, edge) for name, one in binnings if not isinstance(one, dict) for edge in one[::4]]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_boosting_machines(dtype, classes):
    data, target = sample(classes, gaps=True, text=True)
    data = data.assign(pair=data.index % 2, digit=(data.index % 2).astype(str))
    data = data.astype({"colour": dtype, "digit": dtype, "price": np.float32})
    model = ebm(interactions=[(0, 1), (0, 4), (3, 4), (0, 2, 6)]).fit(data, np.array(list("abc"))[target])
    assert max(map(len, model.term_features_)) == 3
    check_importer(model, data, cuts=edges(model, data), exact=True)


def test_a_boosting_machine_with_a_threshold_and_declared_types():
    data, target = sample(gaps=True, text=True)
    types = ["continuous", "continuous", "nominal", "nominal", ["pink", "grey", "blue", "green", "red"]]
    model = ebm(feature_types=types, exclude=["price"]).fit(data, target)
    check_importer(model, data, data.assign(count=9), threshold=0.3)


@pytest.mark.parametrize("objective", ["rmse", "poisson_deviance"])
def test_a_boosting_machine_of_a_number(objective):
    data, _ = sample(gaps=True, text=True)
    model = ebm(ExplainableBoostingRegressor, objective=objective).fit(data, data["count"] + data.flag)
    check_importer(model, data, cuts=edges(model, data), bands={"low": None, "middle": 2, "high": 4})


def test_a_boosting_machine_on_an_array_and_a_private_one():
    data, target = sample()
    array = data.to_numpy(float)
    for model in ebm(), DPExplainableBoostingClassifier(max_rounds=9, n_jobs=1):
        assert (xlogic.Explainer(model.fit(array, target), array).predict(array) == model.predict(array)).all()


LINKS = sm.families.links


@pytest.mark.parametrize(
    "fit",
    [
        lambda y, x: sm.Logit(y, x).fit(disp=0),
        lambda y, x: sm.Logit(y, x).fit_regularized(alpha=3, disp=0),
        lambda y, x: sm.Probit(y, x).fit(disp=0),
        lambda y, x: sm.GLM(y, x, sm.families.Binomial()).fit(),
        lambda y, x: sm.GLM(y, x, sm.families.Binomial(LINKS.CLogLog())).fit(),
        lambda y, x: sm.GLM(y, x, sm.families.Binomial()).fit_regularized(alpha=0.01),
    ],
)
def test_statsmodels_on_a_table(fit):
    data, target = sample()
    model = fit(target, with_constant(data))
    check_importer(model, data, predict=probable(model, with_constant))
    check_importer(model, data, threshold=0.2, predict=lambda rows: model.predict(with_constant(rows)) >= 0.2)


def test_results_that_were_saved_without_their_data():
    data, target = sample()
    model = sm.GLM(target, with_constant(data), sm.families.Binomial()).fit()
    truth = model.predict(with_constant(data)) > 0.5
    model.remove_data()
    assert (xlogic.Explainer(pickle.loads(pickle.dumps(model)), data).predict(data) == truth).all()


def test_the_constant_is_no_feature():
    data, target = sample()
    table = with_constant(data)
    own = data.assign(ones=1).astype(float)
    for given, rows in (table, table), (own, data), (table.to_numpy(), data.to_numpy(float)):
        model = sm.Logit(target, given).fit(disp=0)
        explainer = xlogic.Explainer(model, rows)
        assert (explainer.predict(rows) == (model.predict(given) > 0.5)).all()
        assert len(explainer.responsibility(rows[:1]).scores) == 4


@pytest.mark.parametrize(
    "right",
    [
        "real + price + count + flag + colour",
        "0 + C(colour) + C(count, Sum) + Q('net pay')",
        "C(colour, Treatment('red')) + np.log(price) + real + I(real ** 2) + I(count / 10 - 1)",
        "standardize(real) + center(count) + np.sqrt(2 * price + 1) + I(colour == 'green')",
        "I(real > 0.5) + C((count >= 1) & (count < 4)) + pd.cut(price, [0, 10, 20.5, np.inf])",
    ],
)
@pytest.mark.parametrize("dtype", ["str", "category"])
def test_formulas(right, dtype):
    data, target = sample(text=True)
    data = data.assign(**{"net pay": data.real * 3}).astype({"colour": dtype})
    model = smf.logit(f"y ~ {right}", data.assign(y=target), eval_env=0).fit(disp=0)
    cuts = [("real", 0.5), ("price", 10), ("price", 20.5)]
    used = data[[name for name in data if name in right]]
    check_importer(model, used, cuts=cuts, predict=probable(model))
    assert isinstance(xlogic.Explainer(model, data).counterfactual(data.iloc[0], cost="l0").row, pd.DataFrame)


def test_regressions():
    data, target = sample(text=True)
    for make, options in (smf.ols, {}), (smf.glm, {"family": sm.families.Poisson()}):
        model = formula("real + colour", data, data["count"] + target, make, **options)
        check_importer(
            model, data[["real", "colour"]], threshold=3, predict=lambda rows, model=model: model.predict(rows) >= 3
        )


def test_a_drawn_formula_is_read_exactly_or_refused():
    (data, target), chance, outcomes = sample(text=True), random.Random(0), set()
    shapes = [
        "{} + 2",
        "3 - {}",
        "-0.5 * {}",
        "{} / -4",
        "2 / (1 + {} ** 2)",
        "{} ** 2",
        "{} ** 3",
        "-{}",
        "{} * count",
        "1 * ({} > 1)",
    ]
    shapes += ["np.abs({})", "np.tanh({})", "np.log1p({} ** 2)", "center({})"]
    for _ in range(40):
        term = chance.choice(["real", "price", "count"])
        for shape in chance.choices(shapes, k=chance.randint(1, 3)):
            term = f"({shape.format(term)})"
        term = chance.choice([term, term, f"({term} > 1)", f"(({term} < 1) | (count == 2))"])
        rows = data[[name for name in ("real", "price", "count") if name in term] + ["colour"]]
        model = smf.ols(f"y ~ I{term} + colour", data.assign(y=target), eval_env=0).fit()
        try:
            xlogic.Explainer(model, rows, threshold=0.5)
        except xlogic.ModelError as error:
            assert "not supported" in str(error), term
            outcomes.add("refused")
        else:
            check_importer(model, rows, threshold=0.5, predict=lambda rows, model=model: model.predict(rows) >= 0.5)
            outcomes.add("read")
    assert outcomes == {"read", "refused"}

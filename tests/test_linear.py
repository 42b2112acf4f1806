"""Linear models over real numbers, where brute force cannot list the domain, against closed forms and an LP."""

import numpy as np
import pandas as pd
import pytest
from brute_force import World, minimal, subsets
from scipy.optimize import linprog
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

import xlogic

ENGINES = ["search", "sat", "smt"]


def fitted(seed, classes=2):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(80, 5)) * [1, 10, 0.1, 3, 100], columns=list("abcde"))
    labels = pd.qcut((data / data.std()) @ random.normal(size=5) + random.normal(size=80), classes, labels=False)
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(data, labels), data


def lead(model, data, ahead, behind):
    """The slopes and the constant of one class's score over another's, read off the model's own answers."""
    scores = model.decision_function(pd.DataFrame(np.vstack([np.zeros(5), np.eye(5)]), columns=data.columns))
    scores = np.stack([0 * scores, scores], axis=1) if scores.ndim == 1 else scores
    leads = scores[:, ahead] - scores[:, behind]
    return leads[1:] - leads[0], leads[0]


def gains_and_gap(model, data, row):
    label = model.predict(row.to_frame().T)[0]
    slopes, constant = lead(model, data, 1 - label, label)
    return np.maximum(slopes * data.min(), slopes * data.max()) - slopes * row, -(slopes @ row + constant)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(3))
def test_reasons_and_responsibility(engine, seed):
    model, data = fitted(seed)
    explainer, row = xlogic.Explainer(model, data, engine=engine), data.iloc[seed]
    gains, gap = gains_and_gap(model, data, row)
    flips = [some for some in subsets(list(data)) if gains[list(some)].sum() > gap]
    assert {frozenset(found.features) for found in explainer.all_contrastive(row)} == minimal(flips)
    # The others can be moved to just short of the boundary, so any flip with a feature that helps will do.
    expected = {f: 1 / min(len(some) for some in flips if f in some) if gains[f] > 0 else 0 for f in data}
    result = explainer.responsibility(row)
    assert result.proved and result.scores.to_dict() == pytest.approx(expected)
    for pair in result.witnesses.values():
        assert model.predict(pair).tolist() == [result.prediction, 1 - result.prediction]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(2))
def test_counterfactual_is_the_optimum_of_the_linear_programme(engine, seed):
    model, data = fitted(seed, classes=3)
    explainer, row = xlogic.Explainer(model, data, engine=engine), data.iloc[seed]
    for target in range(3):
        leads = [lead(model, data, target, other) for other in range(3) if other != target]
        best = linprog(
            np.tile(1 / (data.max() - data.min()), 2),
            A_ub=[np.append(-slopes, slopes) for slopes, _ in leads],
            b_ub=[slopes @ row + constant for slopes, constant in leads],
            bounds=[(0, room) for room in (*(data.max() - row), *(row - data.min()))],
        )
        found = explainer.counterfactual(row, target)
        assert found.proved and found.cost == pytest.approx(best.fun, abs=1e-6)
        assert model.predict(found.row)[0] == target


def test_inflation_stops_just_short_of_a_flip():
    model, data = fitted(0)
    row = data.iloc[0]
    reason = xlogic.Explainer(model, data).abductive(row, inflate=True)
    slopes, constant = lead(model, data, 1 - reason.prediction, reason.prediction)
    low, high = data.min(), data.max()
    for condition in reason.conditions:
        low[condition.feature] = low[condition.feature] if condition.low is None else condition.low
        high[condition.feature] = high[condition.feature] if condition.high is None else condition.high
    assert reason.proved and -1e-4 < np.maximum(slopes * low, slopes * high).sum() + constant < 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_row_on_the_hyperplane_is_never_proved(engine):
    model, data = fitted(0)
    slopes, constant = lead(model, data, 1, 0)
    row = data.iloc[0] - slopes * (slopes @ data.iloc[0] + constant) / (slopes @ slopes)
    result = xlogic.Explainer(model, data, engine=engine).explain(row, time_limit=1)
    assert not (result.proved or result.abductive.proved or result.counterfactual.proved)
    assert result.prediction == model.predict(row.to_frame().T)[0]


def test_bounds_are_asked_for_when_the_data_says_too_little():
    model, data = fitted(0)
    with pytest.raises(xlogic.DataError, match=r"bounds on 'a'.*only 5 rows"):
        xlogic.Explainer(model, data[:5])
    schema = xlogic.Schema.from_dict({"attributes": {name: {"min": -500, "max": 500} for name in data}})
    assert "-500 <= a <= 500" in xlogic.Explainer(model, data[:5], schema).abductive(data.iloc[0]).domain.assumptions


def test_a_row_beyond_the_data_widens_its_own_domain():
    model, data = fitted(0)
    row = {**data.iloc[0], "a": 50.0}
    assert xlogic.Explainer(model, data).abductive(row).domain["a"].high == 50


CURVES = {
    "log1p": FunctionTransformer(np.log1p),
    "power": PowerTransformer(),
    "quantile": QuantileTransformer(n_quantiles=20),
    "normal": QuantileTransformer(n_quantiles=20, output_distribution="normal"),
}


@pytest.mark.parametrize("curve", CURVES)
def test_a_curved_step_before_a_linear_model(curve):
    random = np.random.default_rng(0)
    data = pd.DataFrame(np.round(random.exponential(size=(80, 3)) * [1, 10, 100], 1), columns=list("abc"))
    labels = np.log1p(data) @ [2, -1, 0.5] + random.normal(size=80) > 1
    model = make_pipeline(CURVES[curve], StandardScaler(), LogisticRegression()).fit(data, labels)
    explainer, others = xlogic.Explainer(model, data), data * random.uniform(0, 3, data.shape)
    assert (explainer.predict(others) == model.predict(others)).all()
    for _, row in data[:4].iterrows():
        # Each term is monotone, so the ends of the ranges and the row's own values decide every reason.
        truth = World(model, data, {name: [data[name].min(), row[name], data[name].max()] for name in data}).about(row)
        reason = explainer.abductive(row)
        assert reason.proved and frozenset(reason.features) in truth.reasons
    row = data.iloc[abs(model.decision_function(data)).argsort()[10]]
    found = explainer.counterfactual(row, immutable=["b", "c"], time_limit=2)
    line = pd.DataFrame({"a": np.linspace(data["a"].min(), data["a"].max(), 20001), "b": row["b"], "c": row["c"]})
    costs = (line["a"] - row["a"]).abs()[model.predict(line) != found.prediction] / np.ptp(data["a"])
    assert model.predict(found.row)[0] != found.prediction
    assert found.lower_bound <= costs.min() <= found.cost + 1e-4
    # Tied quantiles make a curve jump, and so leave a wider gap than a smooth one does.
    assert found.cost <= found.lower_bound + 0.02 or curve in ("quantile", "normal")


@pytest.mark.parametrize("dummies", [np.float32, np.float64])
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_float32_with_many_dummies_and_a_year_is_proved_under_every_norm(scaler, dummies):
    random = np.random.default_rng(0)
    numbers = {"year": 2016 + random.random(3000), "price": random.normal(100, 30, 3000)}
    data = pd.DataFrame(numbers, dtype="float32").assign(agent=random.integers(300, size=3000).astype(str))
    steps = make_column_transformer((OneHotEncoder(dtype=dummies), ["agent"]), remainder=scaler(), sparse_threshold=0)
    classes = data.price + 60 * (data.year - 2016) > random.normal(130, 9, 3000)
    model = make_pipeline(steps, LogisticRegression()).fit(data, classes)
    explainer = xlogic.Explainer(model, data, time_limit=120)
    for cost in "l1", "l2", "linf":
        found = explainer.counterfactual(data.iloc[[0]], cost=cost, immutable=["agent"])
        assert found.proved and found.cost - found.lower_bound <= found.tolerance <= 0.01
        assert model.predict(found.row) != found.prediction

    classifier, rows = explainer.core.binding.model.classifier, explainer.core.binding.reference.rows
    scores, margins = classifier.scores(rows, classifier.grid.locate(rows))
    assert (abs(scores[:, 1] - model.decision_function(data)) < margins / 2).all()


@pytest.mark.parametrize("bounds", [{"min": -1e308, "max": 1}, {"min": -1, "max": 1e308}])
def test_a_range_in_which_the_score_overflows_is_refused(bounds):
    model, data = fitted(0)
    attributes = {name: bounds if name == "c" else {} for name in data}
    with pytest.raises(xlogic.SchemaError, match=r"'c' ranges as far as 1e\+308 from 0, where the model's score can"):
        xlogic.Explainer(model, data, {"entities": {"E": {"attributes": attributes}}})

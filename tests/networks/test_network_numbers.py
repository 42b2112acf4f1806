"""Networks over real numbers, against a mixed-integer programme that shares no code with xlogic."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.neural_network import MLPClassifier

import xlogic

NAMES = list("abcde")


@cache
def fitted(layers, dtype=np.float64):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, len(NAMES))), columns=NAMES).astype(dtype)
    wanted = data["a"] * data["b"] + np.sin(2 * data["c"]) + data["d"] / 2 > 0
    model = MLPClassifier(layers, learning_rate_init=0.03, tol=0.01, random_state=0).fit(data, wanted)
    return model, data, xlogic.Explainer(model, data)


def optimum(model, row, low, high, rates=None):
    """The other class's greatest lead in a box or, given rates, the least cost of a tie. A binary picks each phase."""
    count, units = len(row), sum(map(len, model.intercepts_[:-1]))
    columns, sign = np.eye(2 * count + 2 * units), -1 if model.predict(row.to_frame().T)[0] else 1
    values, distances, outputs, phases = np.split(columns, np.cumsum([count, count, units]))
    rows = [LinearConstraint(distances - way * values, -way * row.to_numpy(float)) for way in (1, -1)]
    given, size, first = values, np.maximum(abs(low), abs(high)), 0
    for weights, biases in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        own, sums, size = (
            slice(first, first := first + len(biases)),
            weights.T @ given,
            size @ abs(weights) + abs(biases),
        )
        given, large = outputs[own], size[:, None] * phases[own]
        rows += [LinearConstraint(given - sums, biases), LinearConstraint(given - large, ub=0)]
        rows += [LinearConstraint(given - sums + large, ub=biases + size)]
    lead, constant = sign * model.coefs_[-1][:, 0] @ given, sign * model.intercepts_[-1][0]
    rows += [] if rates is None else [LinearConstraint(lead, -constant)]
    bounds = Bounds(
        np.r_[low, np.zeros(count + 2 * units)], np.r_[high, np.full(count + units, np.inf), np.ones(units)]
    )
    objective, options = -lead if rates is None else rates @ distances, {"mip_rel_gap": 1e-7}
    found = milp(objective, constraints=rows, bounds=bounds, integrality=phases.sum(axis=0), options=options)
    return constant - found.fun if rates is None else found.fun


def flips_within(model, data, row, fixed, radius=np.inf):
    reach = np.where(np.isin(NAMES, fixed), 0.0, radius * np.ptp(data, axis=0))
    return optimum(model, row, np.maximum(data.min(), row - reach), np.minimum(data.max(), row + reach)) > 0


@pytest.mark.parametrize("radius", [None, 0.1])
@pytest.mark.parametrize("layers", [(12,), (7, 5)])
def test_reasons_suffice_and_are_minimal(layers, radius):
    model, data, explainer = fitted(layers)
    for _, row in data[:2].iterrows():
        found = explainer.abductive(row, radius=radius)
        assert found.proved and not flips_within(model, data, row, found.features, radius or np.inf)
        for name in found.features:
            assert flips_within(model, data, row, list(set(found.features) - {name}), radius or np.inf)


@pytest.mark.parametrize(("layers", "dtype"), [((12,), np.float64), ((7, 5), np.float64), ((12,), np.float32)])
def test_counterfactuals_are_nearest(layers, dtype):
    model, data, explainer = fitted(layers, dtype)
    for _, row in data[:3].iterrows():
        found = explainer.counterfactual(row)
        least = optimum(model, row, data.min(), data.max(), 1 / np.ptp(data.to_numpy(float), axis=0))
        assert found.proved and found.lower_bound <= least + 1e-6 and model.predict(found.row)[0] != found.prediction
        assert found.cost == pytest.approx(least, abs=1e-3 if dtype is np.float32 else 2e-6)


def test_robustness_is_the_radius_at_which_a_flip_begins():
    model, data, explainer = fitted((12,))
    found = explainer.robustness(row := data.iloc[1])
    assert found.proved and model.predict(found.witness)[0] != found.prediction
    assert not flips_within(model, data, row, [], found.radius * 0.999)


def test_a_counterfactual_with_a_margin_survives_errors():
    model, data, explainer = fitted((12,))
    found = explainer.counterfactual(data.iloc[0], margin=0.01)
    assert found.proved and not flips_within(
        model, data, found.row.iloc[0], list(set(NAMES) - set(found.changes)), 0.0099
    )


def test_out_of_time_a_reason_still_suffices():
    _, data, explainer = fitted((12,))
    found = explainer.abductive(data.iloc[0], time_limit=0)
    assert not found.proved and list(found.features) == NAMES


def test_a_flip_that_only_rounding_could_decide_is_never_called_absent():
    """The score rises to exactly 0 at a = 1, and is below it everywhere else."""
    data = pd.DataFrame({"a": np.linspace(0, 3, 30)})
    model = MLPClassifier((2,)).partial_fit(data, data["a"] > 1, classes=[False, True])
    model.coefs_, model.intercepts_ = [np.array([[1.0, -1.0]]), -np.ones((2, 1))], [np.array([-1.0, 1.0]), np.zeros(1)]
    assert not xlogic.Explainer(model, data).abductive({"a": 3.0}).proved
    for peak, features in (1e-7, ("a",)), (-1e-7, ()):
        model.intercepts_[1][0] = peak
        found = xlogic.Explainer(model, data).abductive({"a": 3.0})
        assert found.proved and found.features == features

"""Costs, margins, robustness and reasons within a radius, against brute force and closed forms."""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from brute_force import World, minimal, subsets
from scipy.optimize import linprog
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from small_models import world
from xgboost import XGBClassifier

import xlogic
from xlogic.cli import main
from xlogic.queries import first_witness
from xlogic.solvers.optimize import taken_back

VALUES = {"a": range(11), "b": range(9), "c": range(6), "k": ["x", "y", "z"]}
NUMBERS, RANGES = list("abc"), np.array([10, 8, 5])
MODELS = {
    "forest": lambda seed: RandomForestClassifier(8, max_depth=4, random_state=seed),
    "xgboost": lambda seed: XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1),
    "linear": lambda seed: LogisticRegression(),
}


@cache
def fitted(kind, seed):
    """Odd seeds have a constraint, and every third has three classes."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({name: random.choice(list(some), 300) for name, some in VALUES.items()})
    data["a"] = np.where(random.random(300) < 0.6, 0, data.a)
    obeys = (lambda rows: ((rows.k != "x") | (rows.b <= 6)).to_numpy()) if seed % 2 else None
    data = data[obeys(data)].reset_index(drop=True) if obeys else data
    signal = data[NUMBERS] @ random.normal(size=3) + 2 * (data.k == "y") + 2 * random.normal(size=len(data))
    steps = make_column_transformer((OneHotEncoder(), ["k"]), remainder="passthrough")
    model = make_pipeline(steps, MODELS[kind](seed)).fit(data, pd.qcut(signal, 2 + (seed % 3 == 2), labels=False))
    attributes = {name: {"min": 0, "max": int(top)} for name, top in zip(NUMBERS, RANGES, strict=True)}
    schema = {"attributes": attributes, "constraints": [{"if": 'k == "x"', "then": "b <= 6"}] * (seed % 2)}
    return World(model, data, VALUES, obeys), xlogic.Explainer(model, data, schema, time_limit=60)


@pytest.fixture(params=list(product(MODELS, range(4))), ids=str)
def given(request):
    return fitted(*request.param)


def terms(world, row, cost):
    """Each point's term for each feature."""
    numbers = abs(world.points[NUMBERS] - row[NUMBERS].astype(int)).to_numpy() / RANGES
    if cost == "quantile":
        for v, name in enumerate(NUMBERS):
            ranks = np.array([(world.data[name] < x).sum() + (world.data[name] <= x).sum() for x in VALUES[name]])
            steps = -(-100 * abs(ranks[world.points[name]] - ranks[row[name]]) // (2 * len(world.data)))
            numbers[:, v] = np.maximum(steps, numbers[:, v] > 0) / 100
    return np.column_stack([numbers, world.points.k != row.k])


def costs(world, row, cost):
    return np.linalg.norm(terms(world, row, cost), {"l0": 0, "l2": 2, "linf": np.inf}.get(cost, 1), axis=1)


def place_of(world, table):
    (place,) = np.flatnonzero((world.points == table.iloc[0]).all(axis=1))
    return place


@pytest.mark.parametrize("cost", ["l1", "l2", "linf", "quantile"])
def test_each_cost_is_the_least(given, cost):
    world, explainer = given
    for _, row in world.data[:3].iterrows():
        flips, each, found = world.about(row).flips, costs(world, row, cost), explainer.counterfactual(row, cost=cost)
        assert found.proved and found.cost == pytest.approx(each[flips].min())
        assert flips[place := place_of(world, found.row)] and each[place] == pytest.approx(found.row_cost)
        assert found.row_cost == pytest.approx(found.cost)
        assert explainer.verify_counterfactual(row, found.row, True, 0, cost=cost).holds


@pytest.mark.parametrize("cost", ["l1", "quantile", "l0"])
def test_a_margin_holds_for_every_error_and_costs_the_least(given, cost):
    world, explainer = given
    row, widths, every = world.data.iloc[1], [2, 1, 1], pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
    target = (world.about(row).label + 1) % len(world.model.classes_)
    wanted = (world.model.predict(every) == target).reshape(11, 9, 6, 3)

    def is_safe(point):
        reach = [width * (x != row[name]) for name, x, width in zip(NUMBERS, point, widths, strict=False)]
        around = (slice(max(x - width, 0), x + width + 1) for x, width in zip(point, reach, strict=False))
        return wanted[(*around, VALUES["k"].index(point[3]))].all()

    safe = np.array([is_safe(point) for point in world.points.to_numpy()])
    found = explainer.counterfactual(row, target, cost, margin=0.2)
    assert found.proved and found.cost == pytest.approx(costs(world, row, cost)[safe].min(initial=np.inf))
    assert found.row is None or safe[place_of(world, found.row)]
    plain = explainer.counterfactual(row, target, cost).row
    assert explainer.verify_counterfactual(row, plain, target=target, margin=0.2).holds == safe[place_of(world, plain)]


def test_robustness_is_the_least_radius(given, tmp_path):
    world, explainer = given
    for _, row in world.data[:3].iterrows():
        flips, found = world.about(row).flips & (world.points.k == row.k), explainer.robustness(row)
        assert found.proved and found.radius == pytest.approx(costs(world, row, "linf")[flips].min(initial=np.inf))
        assert found.witness is None or flips[place_of(world, found.witness)]
    found.certificate(tmp_path / "proof.json")
    assert main(["check", str(tmp_path / "proof.json")]) == 0


@pytest.mark.parametrize("radius", [0, 0.21, 0.45])
def test_a_reason_within_a_radius(given, radius, tmp_path):
    world, explainer = given
    truth = world.about(row := world.data.iloc[2])
    flips = truth.flips & (terms(world, row, "l1")[:, :3] <= radius).all(axis=1)
    reasons = minimal([some for some in subsets(VALUES) if not flips[truth.within(set(VALUES) - some)].any()])
    found = explainer.abductive(row, radius=radius)
    assert found.proved and frozenset(found.features) in reasons and f"at most {100 * radius:g}%" in str(found)
    assert len(explainer.abductive(row, smallest=True, radius=radius).features) == min(map(len, reasons))
    found.certificate(tmp_path / "proof.json")
    assert main(["check", str(tmp_path / "proof.json")]) == 0


@pytest.mark.parametrize("seed", range(3))
def test_real_numbers_before_a_hyperplane_equal_the_closed_forms(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(400, 6)) * random.uniform(1, 50, 6)).add_prefix("x")
    model = LogisticRegression().fit(data, data @ (random.normal(size=6) / data.std()) > random.normal(size=400))
    explainer, spreads, row = (
        xlogic.Explainer(model, data),
        np.ptp(data, axis=0),
        data.loc[abs(data).sum(axis=1).idxmin()],
    )
    gap, gains = abs(model.decision_function(row.to_frame().T)[0]), abs(model.coef_[0]) * spreads
    for cost, dual in ("l1", np.inf), ("l2", 2), ("linf", 1):
        found = explainer.counterfactual(row, cost=cost)
        assert found.proved and found.cost == pytest.approx(gap / np.linalg.norm(gains, dual), abs=1e-6)
        assert model.predict(found.row) != found.prediction
    assert explainer.robustness(row).radius == pytest.approx(gap / gains.sum(), abs=1e-6)
    found = explainer.counterfactual(row, margin=0.02)
    assert found.proved and found.cost == pytest.approx(gap / gains.max() + 0.02, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_far_row_needs_several_numbers_as_a_linear_programme_says(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.uniform(size=(400, 12))).add_prefix("x")
    model = LogisticRegression().fit(data, data.sum(axis=1) > 6)
    row, weights = data.loc[data.sum(axis=1).idxmin()], model.coef_[0]
    room, gap = list(zip(0 * row, data.max() - row, strict=True)), -model.decision_function(row.to_frame().T)
    least = linprog(1 / np.ptp(data, axis=0), A_ub=[-weights], b_ub=-gap, bounds=room).fun
    found = xlogic.Explainer(model, data).counterfactual(row)
    assert found.proved and len(found.changes) > 1 and found.cost == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize(("step", "dtype"), [(StandardScaler, "float32"), (PowerTransformer, "float64")])
def test_rounding_in_the_model_is_stated_as_a_tolerance(step, dtype):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.gamma(9, size=(400, 4)), dtype=dtype).add_prefix("x")
    model = make_pipeline(step(), LogisticRegression()).fit(data, data.sum(axis=1) > 36 + random.normal(size=400))
    found = xlogic.Explainer(model, data).counterfactual(data.iloc[0])
    assert found.proved and 1e-6 < found.cost - found.lower_bound <= found.tolerance <= 1e-3
    assert "to within" in str(found) and model.predict(found.row) != found.prediction


def test_a_margin_passes_over_a_narrow_region_of_real_numbers():
    data = pd.DataFrame({"x": np.linspace(0, 100, 401)})
    model = DecisionTreeClassifier().fit(data, data.x.between(20, 22) | (data.x > 60))
    explainer = xlogic.Explainer(model, data)
    assert explainer.counterfactual({"x": 10.0}).row.x[0] < 21
    found = explainer.counterfactual({"x": 10.0}, margin=0.05)
    assert found.proved and found.cost == pytest.approx(0.55125, abs=1e-6)
    assert model.predict(pd.DataFrame({"x": found.row.x[0] + np.linspace(-5, 5, 101)})).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_margin_holds_at_every_corner_of_real_numbers(dtype):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(50, 9, size=(300, 4)), dtype=dtype).add_prefix("x")
    model = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(
        data, data.sum(axis=1) > random.normal(200, 9, 300)
    )
    explainer, corners = xlogic.Explainer(model, data), np.array(list(product([-1, -0.4, 0, 0.4, 1], repeat=4)))
    for _, row in data[:6].iterrows():
        found = explainer.counterfactual(row, margin=0.03)
        errors = 0.03 * np.ptp(data.to_numpy(), axis=0) * data.columns.isin(found.changes) * corners
        assert found.proved and (model.predict(found.row.to_numpy() + errors) == found.new_prediction).all()


def test_a_skewed_number_is_not_nearly_free_by_quantile():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"gain": [0.0] * 180 + [*np.geomspace(100, 1e6, 20)], "hours": random.uniform(20, 60, 200)})
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(data, (data.gain > 500) | (data.hours > 45)), data)
    row = {"gain": 0.0, "hours": 40.0}
    assert [list(explainer.counterfactual(row, cost=cost).changes) for cost in ("l1", "quantile")] == [
        ["gain"],
        ["hours"],
    ]


@pytest.mark.parametrize("value", [-0.1, np.nan, np.inf, "0.1"])
def test_a_bad_radius_or_margin_is_named(value):
    world, explainer = fitted("forest", 0)
    for query, option in (explainer.abductive, "radius"), (explainer.counterfactual, "margin"):
        with pytest.raises(xlogic.QueryError, match=option):
            query(world.data.iloc[0], **{option: value})


def test_the_commands(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    world, _ = fitted("forest", 0)
    skops.io.dump(world.model, "m.skops")
    world.data.to_csv("rows.csv", index=False)
    explainer, row = xlogic.Explainer(world.model, world.data), world.data.iloc[0]
    for words, wanted in [
        ("robustness", explainer.robustness(row)),
        ("abductive --radius 0.2", explainer.abductive(row, radius=0.2)),
        ("counterfactual --cost quantile --margin 0.1", explainer.counterfactual(row, cost="quantile", margin=0.1)),
    ]:
        command, *options = words.split()
        assert main([command, "m.skops", "rows.csv", "--row", "0", "--json", *options]) == 0
        assert json.loads(capfd.readouterr().out) == wanted.to_dict()


def test_a_number_is_not_moved_for_nothing(shared_data):
    """The region has a cut at no deductions, and crossing it costs next to nothing."""
    folder = shared_data / "formats" / "pmml" / "rattle"
    data = pd.read_csv(folder / "Audit.csv").dropna()[:800]
    explainer = xlogic.Explainer(xlogic.load_model(folder / "LogisticRegressionAudit.pmml"), data, plausible=0.95)
    found = explainer.counterfactual(data.iloc[10], margin=0.03, time_limit=60)
    assert found.changes == {"Marital": ("Divorced", "Married"), "Hours": (35, 77)}
    assert found.row_cost == pytest.approx(found.cost)


@pytest.mark.parametrize("cost", ["l1", "l2"])
@pytest.mark.parametrize("seed", range(4))
def test_a_linear_model_meets_constraints_and_a_cap_without_smt(seed, cost):
    random = np.random.default_rng(seed)
    values = {"a": range(12), "b": range(7), "c": range(4), "d": list("pqr"), "e": list("xy")}
    data = pd.DataFrame({name: random.choice(list(some), 300) for name, some in values.items()})
    data = data[(data.d != "p") | ((data.a < 6) & (data.e == "x"))]
    steps = make_column_transformer((OneHotEncoder(), ["d", "e"]), remainder=StandardScaler())
    totals = data.a / 3 + data.b / 2 + data.c + 3 * (data.d == "p") + (data.e == "y") + random.normal(size=len(data))
    model = make_pipeline(steps, LogisticRegression()).fit(data, totals > 7)
    explainer = xlogic.Explainer(model, data, {"constraints": [{"if": 'd == "p"', "then": 'a < 6 and e == "x"'}]})
    every = pd.DataFrame(product(*values.values()), columns=list(values))
    every = every[(every.d != "p") | ((every.a < 6) & (every.e == "x"))]
    for (_, row), most in product(data[:4].iterrows(), [1, 2, 5]):
        terms = np.column_stack([abs(every[["a", "b", "c"]] - row[:3]) / [11, 6, 3], every[["d", "e"]] != row[3:]])
        found = explainer.counterfactual(row, cost=cost, max_changes=most)
        is_allowed = (model.predict(every) != found.prediction) & ((terms > 0).sum(axis=1) <= most)
        least = np.linalg.norm(terms[is_allowed].astype(float), int(cost[1]), axis=1).min(initial=np.inf)
        assert found.proved and found.engine == "search" and found.cost == pytest.approx(least)


def test_a_margin_fills_a_gap_with_a_value_that_the_model_takes():
    given = world("tree", 0)
    row = given.data.iloc[33]
    found = xlogic.Explainer(given.model, given.data).counterfactual(row, cost="l0", margin=0.4)
    assert pd.isna(row["size"]) and -2 < found.row["size"].item() < 4
    assert given.model.predict(found.row)[0] == found.new_prediction


@pytest.mark.parametrize("options", [{}, {"cost": "l2"}, {"cost": "linf"}, {"immutable": ["x0"]}, {"target": 2}])
def test_a_first_witness_from_the_data_changes_no_cost(options, monkeypatch):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(300, 4))).add_prefix("x")
    model = RandomForestClassifier(5, max_depth=5, random_state=0).fit(data, np.digitize(data.sum(axis=1), [-1, 1]))
    explainer, rows = xlogic.Explainer(model, data), [data.iloc[[k]] for k in range(6)]
    searched, given = [explainer.counterfactual(row, **options) for row in rows], []
    monkeypatch.setattr(first_witness, "MANY_RUNS", 0)
    monkeypatch.setattr(first_witness, "taken_back", lambda *ours: given.append(ours) or taken_back(*ours))
    for row, plain in zip(rows, searched, strict=True):
        found = explainer.counterfactual(row, **options)
        assert found.proved and found.cost == pytest.approx(plain.cost, abs=1e-6)
        assert model.predict(found.row) == found.new_prediction == options.get("target", found.new_prediction)
        assert not set(found.changes) & set(options.get("immutable", ()))
    assert given

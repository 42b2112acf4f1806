"""Regressors with a threshold or bands, and bands of a probability."""

import json
import pickle
from functools import cache
from types import SimpleNamespace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from brute_force import World
from conformance import library_thresholds, sample
from model_zoo import LINEAR, TREES, cat, forest, xgb
from scipy import sparse
from sklearn import ensemble, linear_model, svm, tree
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xlogic
from xlogic import ModelError
from xlogic.cli import main
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NAMES = ["low", "middle", "high", "top"]


def xgb_regressor(kind=xgboost.XGBRegressor, **options):
    return kind(**{"n_estimators": 5, "max_depth": 3, "n_jobs": 1, **options})


def lgbm_regressor(**options):
    return lightgbm.LGBMRegressor(n_estimators=5, num_leaves=6, learning_rate=0.5, n_jobs=1, verbose=-1, **options)


def cat_regressor(**options):
    return cat(catboost.CatBoostRegressor, **options)


def members():
    scaled = make_pipeline(StandardScaler(), linear_model.Ridge())
    return [("forest", ensemble.RandomForestRegressor(3, **SMALL)), ("booster", xgb_regressor()), ("line", scaled)]


SMALL = {"max_depth": 3, "random_state": 0}
REPLAYED = {
    "tree": tree.DecisionTreeRegressor(**SMALL),
    "extra tree": tree.ExtraTreeRegressor(**SMALL),
    "forest": ensemble.RandomForestRegressor(3, **SMALL),
    "extra trees": ensemble.ExtraTreesRegressor(3, **SMALL),
    "bagging": ensemble.BaggingRegressor(tree.DecisionTreeRegressor(**SMALL), 3, max_features=3, random_state=0),
    "boosting": ensemble.GradientBoostingRegressor(n_estimators=4, loss="huber", **SMALL),
    "histogram": ensemble.HistGradientBoostingRegressor(max_iter=4, **SMALL),
    **{
        f"xgboost {objective}": xgb_regressor(objective=objective)
        for objective in (
            *("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror", "reg:pseudohubererror", "reg:logistic"),
            *("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "binary:logistic", "binary:logitraw"),
        )
    },
    "xgboost quantile": xgb_regressor(objective="reg:quantileerror", quantile_alpha=0.7),
    "xgboost forest": xgb_regressor(xgboost.XGBRFRegressor),
    **{
        f"lightgbm {objective}": lgbm_regressor(objective=objective)
        for objective in ("l2", "l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie", "xentropy")
    },
    "lightgbm sqrt": lgbm_regressor(reg_sqrt=True),
    "lightgbm forest": lgbm_regressor(boosting_type="rf", subsample=0.7, subsample_freq=1, objective="poisson"),
    "scaled target": TransformedTargetRegressor(xgb_regressor(), transformer=StandardScaler()),
    "catboost": cat_regressor(),
    "catboost quantile": cat_regressor(loss_function="Quantile:alpha=0.7", grow_policy="Depthwise"),
    "catboost base": catboost.CatBoost(cat_regressor(loss_function="Poisson").get_params()),
}
WITH_MARGIN = {
    "histogram poisson": ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson", **SMALL),
    "histogram gamma": ensemble.HistGradientBoostingRegressor(max_iter=4, loss="gamma", **SMALL),
    "lightgbm xentlambda": lgbm_regressor(objective="xentlambda"),
    "catboost poisson": cat_regressor(loss_function="Poisson"),
    "catboost tweedie": cat_regressor(loss_function="Tweedie:variance_power=1.5"),
    "log target": TransformedTargetRegressor(xgb_regressor(), func=np.log, inverse_func=np.exp),
    "linear log target": TransformedTargetRegressor(
        make_pipeline(StandardScaler(), linear_model.Ridge()), func=np.log1p, inverse_func=np.expm1
    ),
    "voting": ensemble.VotingRegressor(members(), weights=[1, 2, 4]),
    "voting in float32": ensemble.VotingRegressor([("a", xgb_regressor()), ("b", xgb_regressor(max_depth=2))]),
    "stacking": ensemble.StackingRegressor(members(), cv=2),
    "stacking with a link": ensemble.StackingRegressor(
        members(), linear_model.GammaRegressor(alpha=0.01), cv=2, passthrough=True
    ),
    "linear svr": svm.LinearSVR(random_state=0),
    "sgd": make_pipeline(StandardScaler(), linear_model.SGDRegressor(random_state=0)),
    "lasso": linear_model.Lasso(0.001),
    "tweedie": linear_model.TweedieRegressor(power=1.5),
    "normal tweedie": linear_model.TweedieRegressor(),
    **{
        name: getattr(linear_model, name)()
        for name in (
            *("LinearRegression", "Ridge", "RidgeCV", "ElasticNetCV", "Lars", "LassoLarsIC", "BayesianRidge"),
            *("OrthogonalMatchingPursuit", "ARDRegression", "HuberRegressor", "PoissonRegressor", "GammaRegressor"),
        )
    },
}


def numbers(text=False):
    data, target = sample(12, text=text)
    return data, (target + 1) / 13


def cut_offs(scores):
    """Three of the model's own scores, so that some rows lie exactly on each cut-off."""
    distinct = np.unique(scores)
    return [float(distinct[len(distinct) * k // 4]) for k in (1, 2, 3)]


def bands_conform(model, data, score, exact=True):
    cuts = [(data.columns[place], value) for place, value in library_thresholds(model)]
    # Under a margin, rows on a cut-off are left to the model, and must not be too many.
    first, second, third = least = [value * (1 if exact else 1.001) for value in cut_offs(score(data))]

    def band(rows):
        scores = score(rows)
        return np.select([scores >= third, scores >= second, scores >= first], NAMES[:0:-1], NAMES[0])

    bands = dict(zip(NAMES, [None, *least], strict=True))
    check_importer(model, data, cuts=cuts, exact=exact, bands=bands, predict=band)
    return second


@pytest.mark.parametrize("kind", [*REPLAYED, *WITH_MARGIN])
def test_regressors(kind):
    data, target = numbers()
    model, exact = (REPLAYED | WITH_MARGIN)[kind].fit(data, target), kind in REPLAYED
    least = bands_conform(model, data, model.predict, exact)
    check_importer(model, data, exact=exact, threshold=least, predict=lambda rows: 1 * (model.predict(rows) >= least))


@pytest.mark.parametrize("kind", ["Ridge", "PoissonRegressor"])
def test_linear_regressors_in_float32(kind):
    data, target = (part.astype(np.float32) for part in numbers())
    model = make_pipeline(StandardScaler(), getattr(linear_model, kind)(alpha=0.01)).fit(data, target)
    bands_conform(model, data, model.predict, exact=False)


@pytest.mark.parametrize(
    "kind", ["tied forest", "gradient boosting", "adaboost", "xgb", "cat", "logistic", "bernoulli"]
)
def test_bands_of_a_probability(kind):
    data, target = sample()
    model = ({"xgb": xgb, "cat": cat} | TREES | LINEAR)[kind]().fit(data, target)
    exact = kind in ("tied forest", "gradient boosting", "xgb")
    bands_conform(model, data, lambda rows: model.predict_proba(rows)[:, 1], exact)


def test_a_pipeline_with_categories():
    data, target = numbers(text=True)
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    model = make_pipeline(encoder, xgb_regressor(objective="count:poisson")).fit(data, target)
    bands_conform(model, data, model.predict)


def test_native_boosters():
    data, target = numbers()
    for objective in "reg:gamma", "reg:logistic", "survival:aft":
        rows = xgboost.DMatrix(data, target, label_lower_bound=target, label_upper_bound=target)
        booster = xgboost.train({"objective": objective, "max_depth": 3, "nthread": 1}, rows, 4)
        bands_conform(booster, data, lambda rows, booster=booster: booster.predict(xgboost.DMatrix(rows)))
    booster = lgbm_regressor(objective="tweedie").fit(data, target).booster_
    bands_conform(booster, data, booster.predict)


@pytest.mark.parametrize("suffix", ["json", "skops"])
@pytest.mark.parametrize("kind", ["xgboost reg:gamma", "lightgbm poisson", "catboost poisson"])
def test_files(kind, suffix, tmp_path):
    (data, target), path = numbers(), str(tmp_path / f"model.{suffix}")
    model = (REPLAYED | WITH_MARGIN)[kind].fit(data, target)
    skops.io.dump(model, path) if suffix == "skops" else getattr(model, "booster_", model).save_model(path)
    least = float(np.mean(model.predict(data)))
    found = xlogic.Explainer(xlogic.load_model(path), data, threshold=least).predict(data)
    assert (found == (model.predict(data) >= least)).all() and 0 < found.mean() < 1


def test_members_that_read_sparse_rows_differently_take_only_dense_ones():
    data, target = (np.asarray(part, float) for part in numbers())
    model = ensemble.VotingRegressor(members()[:2]).fit(data, target)
    explainer, rows = xlogic.Explainer(model, data, threshold=0.5), sparse.csr_matrix(data)
    for ask in lambda: explainer.predict(rows), lambda: explainer.abductive(rows[0]):
        with pytest.raises(xlogic.DataError, match="on dense rows"):
            ask()


def test_a_surrogate_of_a_regressor_that_is_refused():
    data, target = numbers()
    model = ensemble.AdaBoostRegressor(n_estimators=3, random_state=0).fit(data, target)
    with pytest.raises(ModelError, match="use a surrogate"):
        xlogic.Explainer(model, data, threshold=0.5)
    for options, truth in (
        ({"threshold": 0.5}, model.predict(data) >= 0.5),
        (
            {"bands": {"low": None, "middle": 0.4, "high": 0.6}},
            np.take(NAMES, np.digitize(model.predict(data), [0.4, 0.6])),
        ),
    ):
        surrogate = xlogic.Surrogate(model, data, kind="tree", **options)
        assert (surrogate.agrees(data) == (surrogate.predict(data) == truth)).all() and surrogate.fidelity > 0.8


def test_advice_works():
    data, target = numbers()
    poisson = [("a", linear_model.PoissonRegressor())]
    for model, advice, mended in (
        (ensemble.AdaBoostRegressor(n_estimators=2), "use GradientBoostingRegressor", REPLAYED["boosting"]),
        (ensemble.VotingRegressor(poisson), "PoissonRegressor; use .* squared error", WITH_MARGIN["voting"]),
        (ensemble.StackingRegressor(members(), xgb_regressor(), cv=2), "the default", WITH_MARGIN["stacking"]),
        (TransformedTargetRegressor(poisson[0][1]), "no link function", TransformedTargetRegressor()),
    ):
        with pytest.raises(ModelError, match=advice):
            xlogic.Explainer(model.fit(data, target), data, threshold=0.5)
        found = xlogic.Explainer(mended.fit(data, target), data, threshold=0.5).predict(data)
        assert (found == (mended.predict(data) >= 0.5)).all()
    model = TransformedTargetRegressor(func=np.cbrt, inverse_func=lambda y: y**3).fit(data, target)
    with pytest.raises(ModelError, match="pass its regressor_"):
        xlogic.Explainer(model, data, threshold=0.5)
    found = xlogic.Explainer(model.regressor_, data, threshold=model.transformer_.transform([[0.5]]).item())
    assert (found.predict(data) == (model.predict(data) >= 0.5)).all()


def test_what_is_refused():
    data, target = numbers()
    poisson, classifier = linear_model.PoissonRegressor().fit(data, target), forest().fit(*sample())
    two_targets = np.stack([target, -target], axis=1)
    cases = [
        (poisson, {}, "PoissonRegressor is a regressor.* threshold= or bands="),
        (poisson, {"threshold": -1}, "-1 divides nothing.* never below 0"),
        (poisson, {"threshold": 1, "bands": {"a": None, "b": 1}}, "only one"),
        (poisson, {"bands": [1, 2]}, "give two or more"),
        (poisson, {"bands": {"a": 0.1, "b": 1}}, "no band takes a score below 0.1"),
        (poisson, {"bands": {"a": None, "b": None}}, "'a' and 'b' start at the same score"),
        (poisson, {"bands": {"a": None, "b": np.nan}}, "'b' starts at nan"),
        (poisson, {"bands": {"a": None, "b": "1"}}, "'b' starts at '1'"),
        (poisson, {"bands": {"a": None, None: 1}}, "named None"),
        (classifier, {"bands": {"a": None, "b": 580}}, "580 is not a probability"),
        (forest().fit(*sample(3)), {"bands": {"a": None, "b": 0.5}}, "has 3 classes"),
        *(
            (model.fit(data, two_targets), {"threshold": 0.5}, "several targets")
            for model in (linear_model.Ridge(), tree.DecisionTreeRegressor(), xgb_regressor())
        ),
        (cat_regressor(loss_function="MultiRMSE").fit(data, two_targets), {"threshold": 0.5}, "several targets"),
        (xgboost.XGBRanker(n_estimators=1).fit(*sample(), group=[len(data)]), {"threshold": 0}, "is a ranker"),
    ]
    for model, options, message in cases:
        with pytest.raises(ModelError, match=message):
            xlogic.Explainer(model, data, **options)


VALUES = {"a": [0, 1, 2, 3], "b": [0, 1, 2], "c": [0, 1, 2], "d": [0, 1]}
SCHEMA = {"entities": {"Thing": {"attributes": {name: {"min": 0, "max": max(v)} for name, v in VALUES.items()}}}}
SCORERS = {
    "tied forest": lambda: ensemble.RandomForestRegressor(4, random_state=0),
    "xgboost": lambda: xgb_regressor(objective="count:poisson", learning_rate=1),
    "stacking": lambda: ensemble.StackingRegressor(members()[:2], cv=2),
    "poisson": lambda: linear_model.PoissonRegressor(alpha=0.01),
}
BANDS = {"top": 6, "low": None, "middle": 3, "high": 4.5}  # They may come in any order.


@cache
def banded(kind):
    random = np.random.default_rng(0)
    data = pd.DataFrame({name: random.choice(some, 90) for name, some in VALUES.items()})
    model = SCORERS[kind]().fit(data, data.a + data.b * data.d + data.c + random.integers(0, 2, len(data)))
    truth = SimpleNamespace(predict=lambda rows: np.take(NAMES, np.digitize(model.predict(rows), [3, 4.5, 6])))
    return model, data, World(truth, data, VALUES)


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
@pytest.mark.parametrize("kind", SCORERS)
def test_queries_on_bands(kind, engine):
    model, data, world = banded(kind)
    explainer = pickle.loads(pickle.dumps(xlogic.Explainer(model, data, SCHEMA, engine, 60, bands=BANDS)))
    assert explainer.classes == tuple(NAMES) and (explainer.predict(world.points) == world.classes).all()
    for band in NAMES if engine == "search" else ["middle"]:
        truth = world.about(row := world.points[world.classes == band].iloc[1])
        assert {frozenset(one.features) for one in explainer.all_abductive(row)} == truth.reasons
        for target in None, "high" if band != "high" else "low":
            nearest = explainer.counterfactual(row, target=target)
            assert nearest.proved and nearest.cost == pytest.approx(truth.distances()[truth.reachable(target)].min())
        blame = explainer.responsibility(row)
        assert blame.scores.to_dict() == pytest.approx({name: truth.responsibility(name) for name in VALUES})


@pytest.mark.parametrize("kind", SCORERS)
def test_rows_whose_band_a_feature_changes(kind):
    model, data, world = banded(kind)
    changed = world.model.predict(data.assign(d=0)) != world.model.predict(data.assign(d=1))
    found = xlogic.Explainer(model, data, SCHEMA, bands=BANDS).fairness(["d"])
    assert changed.any() and list(found.affected) == np.flatnonzero(changed).tolist()


@pytest.mark.parametrize("kind", ["tied forest", "xgboost", "poisson"])
def test_certificates_of_bands(kind, tmp_path, capsys):
    (model, data, world), path = banded(kind), tmp_path / "proof.json"
    skops.io.dump(model, tmp_path / "model.skops")
    check = ["check", str(path), "--model", str(tmp_path / "model.skops")]
    explainer = xlogic.Explainer(model, data, SCHEMA, bands=BANDS)
    for band in NAMES:
        row = world.points[world.classes == band].iloc[1]
        cost, target = "l0" if kind == "poisson" else "l1", "high" if band != "high" else "low"
        for answer in (
            explainer.abductive(row),
            explainer.counterfactual(row, cost=cost, target=target),
            *[explainer.responsibility(row)] * (kind != "poisson"),
        ):
            answer.certificate(path)
            assert main(check) == 0
    assert '"middle" from 3.0, "high" from 4.5' in capsys.readouterr().out
    explainer.abductive(world.points[world.classes == "middle"].iloc[1]).certificate(path)
    honest = path.read_text()
    for forge in (
        lambda proof: proof["claims"][0].update({"class": 2}),
        lambda proof: proof["model"].pop("intervals"),
        lambda proof: proof["model"]["start"].__setitem__(0, 99.0),
    ):
        forge(proof := json.loads(honest))
        path.write_text(json.dumps(proof))
        assert main(check[:2]) == 1
    path.write_text(honest.replace('["high",4.5]', '["high",4.75]'))
    assert main(check[:2]) == 0 and main(check) == 1


def test_commands_with_bands(tmp_path, monkeypatch, capsys):
    model, data, world = banded("xgboost")
    monkeypatch.chdir(tmp_path)
    model.save_model("model.json"), data.head(12).to_csv("data.csv", index=False)
    audit = [
        "audit",
        "model.json",
        "data.csv",
        "--out",
        "audit",
        "--jobs",
        "1",
        "--bands",
        "low",
        "middle=3",
        "high=4.5",
    ]
    assert main([*audit, "top=6"]) == 0
    lines = [json.loads(line) for line in (tmp_path / "audit" / "results.jsonl").read_text().splitlines()]
    assert sorted(line["prediction"] for line in lines) == sorted(world.model.predict(data.head(12)))
    assert "'middle' from 3.0" in (tmp_path / "audit" / "manifest.json").read_text()
    capsys.readouterr()
    for band, message in (
        ("top=7", "bands was"),
        ("top=six", "'six' is not a number"),
        ("high=6", "name of its own"),
        ("top", "the lowest band"),
    ):
        assert main([*audit, band]) == 2 and message in capsys.readouterr().err

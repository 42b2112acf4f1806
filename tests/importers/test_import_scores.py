"""Regressors with a threshold or bands, and bands of a probability."""

import catboost
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from conformance import library_thresholds, sample
from model_zoo import LINEAR, TREES, cat, forest, xgb
from sklearn import ensemble, linear_model, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xlogic
from xlogic import ModelError
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NAMES = ["low", "middle", "high", "top"]


def xgb_regressor(kind=xgboost.XGBRegressor, **options):
    return kind(**{"n_estimators": 5, "max_depth": 3, "n_jobs": 1, **options})


def lgbm_regressor(**options):
    return lightgbm.LGBMRegressor(n_estimators=5, num_leaves=6, learning_rate=0.5, n_jobs=1, verbose=-1, **options)


def cat_regressor(**options):
    return cat(catboost.CatBoostRegressor, **options)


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

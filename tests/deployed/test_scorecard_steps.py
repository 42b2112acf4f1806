"""optbinning, category_encoders and feature-engine, against their own `predict`."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from conformance import sample
from deliveries import POINTS, engineered, scorecard
from feature_engine import discretisation, encoding, imputation, outliers, selection, transformation
from feature_engine.pipeline import make_pipeline as engine_pipeline
from feature_engine.wrappers import SklearnTransformerWrapper
from model_zoo import forest, hist, lgbm
from optbinning import BinningProcess
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xlogic
from xlogic.importers.category_encoders import ENCODERS
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore")


def with_codes(dtype=float):
    """The sample with special codes in a number, inside its range and outside, and in the text."""
    data, target = sample(gaps=True, text=True)
    data = data.astype({"real": dtype, "price": dtype})
    data.loc[::9, "price"], data.loc[4::13, "price"], data.loc[::11, "colour"] = -9, 20.5, "refused"
    return data, target


def splits(process):
    binnings = {name: process.get_binned_variable(name) for name in process.variable_names}
    pairs = [(name, edge) for name, one in binnings.items() if one.dtype == "numerical" for edge in one.splits]
    return [*pairs, ("price", -9), ("price", 20.5)]


EMPIRICAL = {"metric_special": "empirical", "metric_missing": "empirical"}
CARDS = {
    "default": {},
    "special codes": {"process": {"special_codes": [-9, 20.5, "refused"]}, "fit": EMPIRICAL, **POINTS},
    "named codes": {
        "process": {"special_codes": {"none": -9, "odd": [20.5]}, "categorical_variables": ["count"]},
        "fit": EMPIRICAL,
        "rounding": True,
        "intercept_based": True,
        **POINTS,
    },
    "selection": {
        "process": {
            "selection_criteria": {"iv": {"strategy": "highest", "top": 3}},
            "binning_fit_params": {"colour": {"cat_cutoff": 0.1}},
            "binning_transform_params": {"real": {"metric_missing": 0.7}},
        },
        "reverse_scorecard": True,
        "scaling_method": "min_max",
        "scaling_method_params": {"min": 300, "max": 850},
    },
}


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("kind", CARDS)
def test_scorecards_by_class_probability_and_points(kind, dtype):
    data, target = with_codes(dtype)
    card = scorecard(data, target, **CARDS[kind])
    cuts = splits(card.binning_process_)
    check_importer(card, data, cuts=cuts, exact=True)
    check_importer(card, data, threshold=0.3, predict=lambda rows: card.predict_proba(rows)[:, 1] >= 0.3)
    # Rounded points often lie on a cut-off, and their sums are exact.
    low, high = np.quantile(card.score(data), [0.3, 0.7], method="lower") + (0 if card.rounding else 1e-3)
    check_importer(
        card,
        data,
        cuts=cuts,
        exact=True,
        bands={"decline": None, "refer": low, "accept": high},
        predict=lambda rows: np.array(["decline", "refer", "accept"])[np.digitize(card.score(rows), [low, high])],
    )


def test_a_scorecard_of_a_number():
    data, _ = with_codes()
    card = scorecard(data, data["real"].fillna(0) + data["count"] / 3, estimator=LinearRegression())
    check_importer(card, data, threshold=1.0, exact=True, predict=lambda rows: card.predict(rows) >= 1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("last", [forest, LogisticRegression])
def test_a_binning_process_as_a_step(last, classes):
    data, target = sample(classes, gaps=True, text=classes == 2)
    model = make_pipeline(BinningProcess(list(data), special_codes=[0]), last()).fit(data, target)
    check_importer(model, data, cuts=splits(model[0]), exact=last is forest)


def test_bins_as_levels_inside_a_column_transformer():
    data, target = sample(gaps=True)
    labels = {name: {"metric": "bins"} for name in ("real", "price")}
    binned = make_pipeline(BinningProcess(list(labels), binning_transform_params=labels), OneHotEncoder())
    model = make_pipeline(make_column_transformer((binned, list(labels)), remainder="passthrough"), forest())
    check_importer(model.fit(data, target), data, exact=True)


@pytest.mark.parametrize("name", ENCODERS)
def test_each_category_encoder(name):
    data, target = sample(gaps=True, text=True)
    encoder = getattr(ce, f"{name}Encoder")(cols=["colour", "count"])
    model = make_pipeline(encoder, hist()).fit(data, target)
    check_importer(model, data, data.assign(count=9), data.astype({"colour": object}).assign(colour=None), exact=True)


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize(
    "encoder",
    [
        ce.TargetEncoder(handle_unknown="error"),
        ce.WOEEncoder(handle_unknown="return_nan", handle_missing="return_nan", return_df=False),
        ce.OneHotEncoder(use_cat_names=True, handle_unknown="indicator", drop_invariant=True),
        ce.CatBoostEncoder(),
        ce.CountEncoder(min_group_size=30, normalize=True),
        ce.MEstimateEncoder(min_group_size=30, combine_min_nan_groups=True),
        ce.OrdinalEncoder(mapping=[{"col": "colour", "mapping": {"red": 3, "green": 1}}]),
    ],
    ids=lambda encoder: type(encoder).__name__,
)
def test_settings_of_category_encoders(encoder, dtype):
    data, target = sample(gaps=True, text=True)
    data = data.astype({"colour": dtype})
    check_importer(make_pipeline(clone(encoder), hist()).fit(data, target), data, exact=True)


def test_levels_come_from_the_encoder_and_not_only_from_the_data():
    data, target = sample(text=True)
    model = make_pipeline(ce.TargetEncoder(), forest()).fit(data, target)
    reds = data[data.colour == "red"]
    nearest = [
        xlogic.Explainer(model, given).counterfactual(reds.iloc[0], immutable=["real", "price", "count", "flag"])
        for given in (data, reds)
    ]
    assert nearest[0].row is not None and nearest[1].changes == nearest[0].changes


NUMBERS = ["real", "price"]
BINNERS = [
    discretisation.EqualFrequencyDiscretiser(NUMBERS, q=5),
    discretisation.EqualWidthDiscretiser(NUMBERS),
    discretisation.GeometricWidthDiscretiser(NUMBERS, bins=4),
    discretisation.ArbitraryDiscretiser({"price": [2, 10, 20.5, 100]}),
    discretisation.DecisionTreeDiscretiser(NUMBERS, regression=False, scoring="roc_auc", cv=2),
    discretisation.DecisionTreeDiscretiser(
        NUMBERS, bin_output="bin_number", precision=2, regression=False, scoring="accuracy"
    ),
]


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("binner", BINNERS, ids=lambda step: type(step).__name__)
def test_discretisers(binner, dtype):
    data, target = sample()
    data = data.astype(dict.fromkeys(NUMBERS, dtype))
    model = make_pipeline(binner, hist()).fit(data, target)
    edges = {name: one for name, one in binner.binner_dict_.items() if isinstance(one, list)}
    check_importer(model, data, cuts=[(name, edge) for name in edges for edge in edges[name]], exact=True)


FILLED = [imputation.MeanMedianImputer(), imputation.CategoricalImputer()]
CHAINS = {
    "counts": [encoding.CountFrequencyEncoder(missing_values="ignore", unseen="encode")],
    "ordinal": [*FILLED, encoding.OrdinalEncoder(unseen="raise")],
    "tree": [*FILLED, encoding.DecisionTreeEncoder(cv=2, regression=False)],
    "top levels": [*FILLED, encoding.OneHotEncoder(top_categories=2)],
    "rare": [
        imputation.CategoricalImputer("frequent"),
        encoding.RareLabelEncoder(0.15, 2),
        encoding.OneHotEncoder(drop_last=True),
    ],
    "woe of bins": [
        *FILLED,
        discretisation.EqualFrequencyDiscretiser(NUMBERS, q=3, return_boundaries=True),
        encoding.WoEEncoder(fill_value=1),
    ],
    "indicators": [
        imputation.AddMissingIndicator(),
        imputation.EndTailImputer(),
        imputation.CategoricalImputer(),
        encoding.MeanEncoder(),
    ],
    "caps": [
        imputation.ArbitraryNumberImputer(-1.0, "real"),
        outliers.Winsorizer("iqr", "both", 0.2, add_indicators=True, variables=["real", "count"]),
        outliers.ArbitraryOutlierCapper({"price": 30.5}, missing_values="ignore"),
        selection.DropFeatures("colour"),
    ],
    "curves": [
        *FILLED,
        transformation.LogTransformer("price"),
        transformation.LogCpTransformer("count", C=1),
        transformation.YeoJohnsonTransformer("real"),
        encoding.OrdinalEncoder(),
        selection.DropConstantFeatures(tol=0.5),
    ],
    "wrapped": [
        *FILLED,
        transformation.BoxCoxTransformer("price"),
        SklearnTransformerWrapper(StandardScaler(), NUMBERS),
        SklearnTransformerWrapper(OneHotEncoder(sparse_output=False), ["colour"]),
    ],
}


@pytest.mark.parametrize("kind", CHAINS)
def test_chains_of_feature_engine(kind):
    data, target = sample(gaps=True, text=True)
    check_importer(engine_pipeline(*CHAINS[kind], lgbm()).fit(data, target), data, exact=True)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_scorecard_of_feature_engine(dtype):
    data, target = sample(gaps=True, text=True)
    data = data.astype({"colour": dtype})
    check_importer(engineered().fit(data, target), data)


def test_levels_that_were_lumped_stay_in_the_domain(caplog):
    data = pd.DataFrame({"job": ["clerk"] * 20 + ["nurse"] * 20 + ["diver", "pilot"]})
    steps = encoding.RareLabelEncoder(0.1, 1), encoding.OneHotEncoder(), forest(bootstrap=False)
    model = make_pipeline(*steps).fit(data, data.job.isin(["diver", "pilot"]))
    nearest = xlogic.Explainer(model, data[:40]).counterfactual(data.iloc[0])
    assert nearest.row.job.item() == "any other level" and model.predict(nearest.row).item()
    assert xlogic.Explainer(model, data).predict(data)[-1] and not caplog.records

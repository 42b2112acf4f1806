"""The models of the `deployed` suite. Each is fitted on raw columns, and imports its library only when it is fitted."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.cases import preparing


class Deployed(NamedTuple):
    """How a model is made, handed to xlogic and asked for its own decisions."""

    fit: Callable[[pd.DataFrame, np.ndarray], Any]  # From the rows and their classes, 0 and 1.
    options: Mapping[str, Any] = {}  # For the Explainer, such as `threshold`.
    predict: Callable[[Any, pd.DataFrame], Any] = lambda model, rows: model.predict(rows)
    suffix: str = ""  # If given, `fit` returns the bytes of such a file, which `xlogic.load_model` then reads.


def piped(make: Callable[[], Any]) -> Deployed:
    """The estimator, after steps that scale numbers and one-hot encode text."""
    return Deployed(lambda rows, classes: make_pipeline(preparing(rows), make()).fit(rows, classes))


def _lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


def _catboost(kind: str) -> Callable[[pd.DataFrame, np.ndarray], Any]:
    def fit(rows: pd.DataFrame, classes: np.ndarray) -> Any:
        model = getattr(import_module("catboost"), kind)(verbose=0, allow_writing_files=False, thread_count=1)
        return model.fit(rows, classes, cat_features=list(rows.select_dtypes(exclude="number")))

    return fit


def _regressor(library: str, kind: str, **options: Any) -> Deployed:
    """A regressor of the classes 0 and 1, cut at a half."""
    return _cut(piped(lambda: getattr(import_module(library), kind)(**options)))


def _cut(regressor: Deployed) -> Deployed:
    return regressor._replace(options={"threshold": 0.5}, predict=lambda model, rows: model.predict(rows) >= 0.5)


def _new(path: str, *arguments: Any, **options: Any) -> Any:
    """Call a class or function that is named as "module.name"."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(*arguments, **options)


def _raw(make: Callable[[], Any]) -> Deployed:
    """A model that takes the raw columns itself."""
    return Deployed(lambda rows, classes: make().fit(rows, classes))


def _logistic() -> Any:
    return _new("sklearn.linear_model.LogisticRegression", max_iter=1000)


def _scorecard(rows: pd.DataFrame, classes: np.ndarray) -> Any:
    scaling = {"scaling_method": "pdo_odds", "scaling_method_params": {"pdo": 20, "odds": 1, "scorecard_points": 600}}
    process = _new("optbinning.BinningProcess", list(rows))
    return _new("optbinning.Scorecard", process, _logistic(), **scaling).fit(rows, classes)


def _bands(card: Any, rows: pd.DataFrame) -> np.ndarray:
    return np.array(list(BANDS))[np.digitize(card.score(rows), list(BANDS.values())[1:])]


def _feature_engine() -> Any:
    return make_pipeline(
        _new("feature_engine.imputation.MeanMedianImputer"),
        _new("feature_engine.discretisation.EqualFrequencyDiscretiser", return_object=True),
        _new("feature_engine.encoding.RareLabelEncoder"),
        _new("feature_engine.encoding.MeanEncoder"),
        _logistic(),
    )


def _smote(rows: pd.DataFrame, classes: np.ndarray) -> Any:
    steps = preparing(rows), _new("imblearn.over_sampling.SMOTE"), _lightgbm()
    return _new("imblearn.pipeline.make_pipeline", *steps).fit(rows, classes)


def _flaml(rows: pd.DataFrame, classes: np.ndarray) -> Any:
    """Its default is to search without end, so it is given a number of trials."""
    model = _new("flaml.AutoML", max_iter=30, n_jobs=1, verbose=0, estimator_list=["lgbm", "rf", "xgboost"])
    model.fit(rows, classes, task="classification")
    return model


def _glm(rows: pd.DataFrame, classes: np.ndarray) -> Any:
    formula = "y ~ " + " + ".join(f"Q({name!r})" for name in rows)
    family = _new("statsmodels.genmod.families.Binomial")
    return _new("statsmodels.formula.api.glm", formula, rows.assign(y=classes), family=family).fit()


def _onnx(make: Callable[[], Any]) -> Deployed:
    """A `piped` model as skl2onnx writes it, with an input for each column and float32 for numbers."""

    def fit(rows: pd.DataFrame, classes: np.ndarray) -> bytes:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # An exporter may import onnxruntime.
        rows = rows.astype({name: np.float32 if dtype.kind in "iuf" else object for name, dtype in rows.dtypes.items()})
        rows = rows.set_axis([re.sub(r"\W", "_", name) for name in rows], axis=1)
        model = piped(make).fit(rows, classes)
        if (library := type(model[-1]).__module__.partition(".")[0]) != "sklearn":
            converters = import_module(f"onnxmltools.convert.{library}.operator_converters.{BOOSTERS[library]}")
            shapes = import_module("skl2onnx.common.shape_calculator").calculate_linear_classifier_output_shapes
            allowed = {"nocl": [True, False], "zipmap": [True, False, "columns"]}
            converter = getattr(converters, f"convert_{library}")
            _new("skl2onnx.update_registered_converter", type(model[-1]), library, shapes, converter, options=allowed)
        return _new("skl2onnx.to_onnx", model, rows[:1], target_opset={"": 18, "ai.onnx.ml": 3}).SerializeToString()

    return Deployed(fit, suffix=".onnx")


def _pmml(make: Callable[[], Any], exporter: str = "skl_to_pmml") -> Deployed:
    """A model on dummy columns as Nyoka writes it, with those columns then made derived fields of the raw ones."""

    def fit(rows: pd.DataFrame, classes: np.ndarray) -> bytes:
        texts = [name for name in rows if rows[name].dtype.kind == "O"]
        dummies = [(name, level) for name in texts for level in rows[name].dropna().unique()]
        made = {f"dummy{k}": (rows[name] == level).astype(float) for k, (name, level) in enumerate(dummies)}
        table = pd.concat([rows.drop(columns=texts).astype(float), pd.DataFrame(made)], axis=1)
        model = make_pipeline(StandardScaler(), make()).fit(table, classes)
        with TemporaryDirectory() as folder:
            _new(f"nyoka.{exporter}", model, list(table), "y", f"{folder}/model.pmml")
            root = ElementTree.parse(f"{folder}/model.pmml").getroot()
        for parent in root.findall(".//{*}MiningSchema") + root.findall("{*}DataDictionary"):
            parent[:] = [one for one in parent if one.get("name") not in made]
        dictionary, derived = root.findall("{*}DataDictionary")[0], root.findall("{*}TransformationDictionary")[0]
        for name in texts:
            field = ElementTree.SubElement(dictionary, "DataField", name=name, optype="categorical", dataType="string")
            field.extend([ElementTree.Element("Value", value=level) for own, level in dummies if own == name])
            ElementTree.SubElement(root.findall("*/{*}MiningSchema")[0], "MiningField", name=name)
        for dummy, (name, level) in zip(made, dummies, strict=True):
            field = ElementTree.SubElement(derived, "DerivedField", name=dummy, optype="continuous", dataType="double")
            ElementTree.SubElement(field, "NormDiscrete", field=name, value=level, mapMissingTo="0")
        return ElementTree.tostring(root)

    return Deployed(fit, suffix=".pmml")


BOOSTERS = {"lightgbm": "LightGbm", "xgboost": "XGBoost"}  # The modules of onnxmltools that convert them.
BANDS = {"decline": None, "refer": 580, "accept": 620}


def _of_three(kind: str, **options: Any) -> Deployed:
    def make() -> Any:
        boosting = _new("sklearn.ensemble.GradientBoostingClassifier")
        members = [("logistic", _logistic()), ("boosting", boosting), ("lightgbm", _lightgbm())]
        return _new(f"sklearn.ensemble.{kind}Classifier", members, **options)

    return piped(make)


MODELS: dict[str, Deployed] = {
    "LightGBM": piped(_lightgbm),
    "CatBoostClassifier": Deployed(_catboost("CatBoostClassifier")),
    "CatBoostRegressor": _cut(Deployed(_catboost("CatBoostRegressor"))),
    "XGBRegressor": _regressor("xgboost", "XGBRegressor", n_jobs=1),
    "LGBMRegressor": _regressor("lightgbm", "LGBMRegressor", n_jobs=1, verbose=-1),
    "HistGradientBoostingRegressor": _regressor("sklearn.ensemble", "HistGradientBoostingRegressor"),
    "RandomForestRegressor": _regressor("sklearn.ensemble", "RandomForestRegressor"),
    "Ridge regressor": _regressor("sklearn.linear_model", "Ridge"),
    "optbinning Scorecard": Deployed(_scorecard),
    "optbinning Scorecard, three bands": Deployed(_scorecard, {"bands": BANDS}, _bands),
    "category_encoders WOE, logistic": _raw(
        lambda: make_pipeline(_new("category_encoders.WOEEncoder"), StandardScaler(), _logistic())
    ),
    "category_encoders Target, LightGBM": _raw(
        lambda: make_pipeline(_new("category_encoders.TargetEncoder"), _lightgbm())
    ),
    "feature-engine bins, logistic": _raw(_feature_engine),
    "imbalanced-learn SMOTE, LightGBM": Deployed(_smote),
    **{
        f"imbalanced-learn {kind}": piped(partial(_new, f"imblearn.ensemble.{kind}Classifier"))
        for kind in ("BalancedRandomForest", "BalancedBagging", "RUSBoost")
    },
    "FLAML": Deployed(_flaml),
    "skrub, boosting": _raw(lambda: _new("skrub.tabular_pipeline", "classifier")),
    "skrub, logistic": _raw(lambda: _new("skrub.tabular_pipeline", _logistic())),
    "EBM": _raw(lambda: _new("interpret.glassbox.ExplainableBoostingClassifier", n_jobs=1)),
    "statsmodels GLM": Deployed(_glm, predict=lambda results, rows: results.predict(rows) > 0.5),
    "GaussianNB": piped(lambda: _new("sklearn.naive_bayes.GaussianNB")),
    "PMML logistic": _pmml(_logistic),
    "PMML LightGBM": _pmml(_lightgbm, "lgb_to_pmml"),
    **{
        f"Calibrated {member}, {method}{', one model' * (not averages)}": piped(
            lambda make=make, method=method, averages=averages: _new(
                "sklearn.calibration.CalibratedClassifierCV", make(), method=method, ensemble=averages
            )
        )
        for member, make in {"LightGBM": _lightgbm, "LinearSVC": partial(_new, "sklearn.svm.LinearSVC")}.items()
        for method in ("sigmoid", "isotonic")
        for averages in (True, False)
    },
    "Voting, hard": _of_three("Voting"),
    "Voting, soft": _of_three("Voting", voting="soft"),
    "Stacking": _of_three("Stacking"),
    "imbalanced-learn EasyEnsemble": piped(partial(_new, "imblearn.ensemble.EasyEnsembleClassifier")),
    "ONNX logistic": _onnx(_logistic),
    "ONNX random forest": _onnx(partial(_new, "sklearn.ensemble.RandomForestClassifier")),
    "ONNX gradient boosting": _onnx(partial(_new, "sklearn.ensemble.GradientBoostingClassifier")),
    "ONNX LightGBM": _onnx(_lightgbm),
    "ONNX XGBoost": _onnx(partial(_new, "xgboost.XGBClassifier", n_jobs=1)),
}

"""Models of third-party libraries, as a validator would receive them."""

import category_encoders as ce
import numpy as np
import pandas as pd
import skrub
import statsmodels.api as sm
import statsmodels.formula.api as smf
from feature_engine import discretisation, encoding, imputation, outliers
from flaml import AutoML
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipeline
from interpret.glassbox import ExplainableBoostingClassifier
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

POINTS = {
    "scaling_method": "pdo_odds",
    "scaling_method_params": {"pdo": 20, "odds": 1, "scorecard_points": 600},
}


def scorecard(data, target, process=None, fit=None, estimator=None, **options):
    process = BinningProcess(list(data), **process or {})
    return Scorecard(process, estimator or LogisticRegression(), **options).fit(data, target, **fit or {})


def ebm(kind=ExplainableBoostingClassifier, **options):
    quick = {"outer_bags": 1, "max_rounds": 60, "smoothing_rounds": 5, "interaction_smoothing_rounds": 5}
    return kind(**quick | {"n_jobs": 1, "learning_rate": 0.1, "interactions": 3} | options)


def automl(data, target, learner, task="classification", **options):
    model = AutoML(estimator_list=[learner], max_iter=2, time_budget=-1, n_jobs=1, verbose=0, eval_method="holdout")
    model.fit(data, target, task=task, **options)
    return model


def formula(right, data, target, make=smf.logit, **options):
    return make(f"y ~ {right}", data.assign(y=target), **options).fit(disp=0)


def probable(model, complete=lambda rows: rows):
    """The classes of statsmodels' results, whose own `predict` gives a probability."""

    def predict(rows):
        chances = np.asarray(model.predict(complete(rows)))
        if np.isnan(chances).any():
            raise ValueError("no prediction")
        return (chances > 0.5).astype(int)

    return predict


def with_constant(rows):
    return sm.add_constant(pd.DataFrame(rows).astype(float), has_constant="add")


def engineered():
    return make_pipeline(
        imputation.MeanMedianImputer(),
        imputation.CategoricalImputer(),
        outliers.Winsorizer(capping_method="quantiles", fold=0.1, tail="both"),
        discretisation.EqualWidthDiscretiser(bins=2, return_object=True),
        encoding.RareLabelEncoder(n_categories=1, tol=0.1),
        encoding.MeanEncoder(),
        LogisticRegression(C=100),
    )


# One of each library, for the tests that take a model through queries, audits, certificates and commands.
DELIVERIES = {
    "optbinning": scorecard,
    "category_encoders": make_pipeline(ce.WOEEncoder(), LogisticRegression()).fit,
    "feature_engine": engineered().fit,
    "imblearn": sampling_pipeline(
        ce.OrdinalEncoder(), SMOTE(random_state=0), BalancedRandomForestClassifier(5, random_state=0)
    ).fit,
    "flaml": lambda data, target: automl(data, target, "rf"),
    "skrub": skrub.tabular_pipeline("classifier").set_params(histgradientboostingclassifier__max_iter=8).fit,
    "interpret": ebm().fit,
    "statsmodels": lambda data, target: formula("colour + flag + count + I(age > 0)", data, target),
}

"""Small calibrated, voting and stacked models. Their members have different preprocessing."""

from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier


def coded(estimator):
    return make_pipeline(make_column_transformer((OrdinalEncoder(), ["colour"]), remainder="passthrough"), estimator)


def scaled(estimator):
    steps = make_column_transformer((OneHotEncoder(sparse_output=False), ["colour"]), remainder=StandardScaler())
    return make_pipeline(steps, estimator)


def boosted():
    return GradientBoostingClassifier(n_estimators=6, max_depth=2, learning_rate=0.5, random_state=0)


def forest(depth=3):
    return RandomForestClassifier(4, max_depth=depth, random_state=0)


def xgb():
    return XGBClassifier(n_estimators=4, max_depth=2, min_child_weight=0.2, n_jobs=1)


def lgbm():
    return LGBMClassifier(n_estimators=4, num_leaves=4, learning_rate=0.5, min_child_samples=3, n_jobs=1, verbose=-1)


def named(*members):
    return [(f"m{place}", member) for place, member in enumerate(members)]


def mixed():
    return named(scaled(LogisticRegression()), coded(forest()), scaled(xgb()))


def forests():
    return named(coded(forest(None)), scaled(ExtraTreesClassifier(4, random_state=0)))


def calibrated(estimator, method="sigmoid", **options):
    return CalibratedClassifierCV(estimator, method=method, **{"cv": 3} | options)


def single(estimator, method="sigmoid"):
    return calibrated(estimator, method, ensemble=False)


# Each with its number of classes.
ENSEMBLES = {
    "sigmoid of five": (lambda: calibrated(coded(boosted()), cv=5), 2),
    "isotonic of boosters": (lambda: coded(calibrated(lgbm(), "isotonic")), 2),
    "isotonic of float32": (lambda: calibrated(coded(xgb()), "isotonic"), 2),
    "sigmoid of forests": (lambda: calibrated(coded(forest())), 2),
    "sigmoid of linear": (lambda: scaled(calibrated(LinearSVC())), 2),
    "isotonic of linear": (lambda: calibrated(scaled(LogisticRegression()), "isotonic"), 2),
    "one sigmoid": (lambda: single(coded(xgb())), 2),
    "one isotonic": (lambda: single(coded(forest()), "isotonic"), 2),
    "one isotonic of bayes": (lambda: single(scaled(BernoulliNB()), "isotonic"), 2),
    "one sigmoid of three": (lambda: single(coded(forest())), 3),
    "one sigmoid of three lines": (lambda: single(scaled(LinearSVC())), 3),
    "one isotonic of three": (lambda: single(coded(forest()), "isotonic"), 3),
    "calibrated vote": (lambda: single(VotingClassifier(mixed(), voting="soft")), 2),
    "soft": (lambda: VotingClassifier(mixed(), voting="soft", weights=[1, 2, 1.5]), 2),
    "soft of forests": (lambda: VotingClassifier(forests(), voting="soft"), 2),
    "soft of three": (lambda: VotingClassifier(forests(), voting="soft", weights=[2, 1]), 3),
    "soft of calibrated": (
        lambda: VotingClassifier(named(calibrated(coded(lgbm())), single(scaled(LinearSVC()))), voting="soft"),
        2,
    ),
    "soft of huber": (
        lambda: scaled(
            VotingClassifier(named(SGDClassifier("modified_huber", alpha=0.1, random_state=0), lgbm()), voting="soft")
        ),
        2,
    ),
    "hard": (lambda: VotingClassifier(mixed()), 2),
    "hard with ties": (
        lambda: coded(
            VotingClassifier(
                named(
                    forest(None),
                    FixedThresholdClassifier(lgbm(), threshold=0.3),
                    DecisionTreeClassifier(max_depth=2, random_state=0),
                ),
                weights=[2, 1, 1],
            )
        ),
        2,
    ),
    "hard of three": (lambda: VotingClassifier(mixed()), 3),
    "stacking": (lambda: StackingClassifier(mixed(), cv=3), 2),
    "stacking with passthrough": (
        lambda: scaled(StackingClassifier(named(LinearSVC(), boosted()), passthrough=True, cv=3)),
        2,
    ),
    "stacking of three": (lambda: StackingClassifier([*forests(), ("svc", scaled(LinearSVC()))], cv=3), 3),
    "bagged boosters": (
        lambda: coded(BaggingClassifier(AdaBoostClassifier(n_estimators=4), 3, max_features=0.8, random_state=0)),
        2,
    ),
    "threshold on the first class": (
        lambda: FixedThresholdClassifier(calibrated(coded(boosted())), threshold=0.35, pos_label=0),
        2,
    ),
}

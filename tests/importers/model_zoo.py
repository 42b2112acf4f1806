"""A small unfitted model of every supported kind."""

import inspect

from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model, naive_bayes, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from xgboost import XGBClassifier, XGBRFClassifier

HAS_CATEGORICAL_TREES = "categorical_features" in inspect.signature(tree.DecisionTreeClassifier).parameters


def xgb(**options):
    return XGBClassifier(**{"n_estimators": 5, "max_depth": 3, "n_jobs": 1, **options})


def lgbm(**options):
    small = {"n_estimators": 5, "num_leaves": 6, "min_child_samples": 4, "min_data_per_group": 4, "cat_smooth": 1}
    return LGBMClassifier(**{**small, "learning_rate": 0.5, "n_jobs": 1, "verbose": -1, **options})


def cat(kind=CatBoostClassifier, **options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return kind(**{"iterations": 5, "depth": 3, "one_hot_max_size": 9, **quiet, **options})


def hist(**options):
    return ensemble.HistGradientBoostingClassifier(
        **{"max_iter": 4, "max_depth": 3, "min_samples_leaf": 4, "learning_rate": 0.5, "random_state": 0, **options}
    )


def boosting(**options):
    return ensemble.GradientBoostingClassifier(
        **{"n_estimators": 4, "max_depth": 2, "learning_rate": 0.7, "random_state": 0, **options}
    )


def forest(**options):
    return ensemble.RandomForestClassifier(**{"n_estimators": 4, "max_depth": 4, "random_state": 0, **options})


def decision_tree(**options):
    return tree.DecisionTreeClassifier(**{"max_depth": 6, "random_state": 0, **options})


TAKING_GAPS = {
    "tree": decision_tree,
    "tied forest": lambda: forest(max_depth=None),
    "extra trees": lambda: ensemble.ExtraTreesClassifier(4, max_depth=4, random_state=0),
    "bagging": lambda: ensemble.BaggingClassifier(
        n_estimators=6, max_samples=12, bootstrap_features=True, random_state=0
    ),
    "histogram boosting": hist,
    "xgboost": xgb,
    "xgboost forest": lambda: XGBRFClassifier(n_estimators=3, max_depth=3, n_jobs=1),
    "xgboost pruned": lambda: xgb(tree_method="exact", gamma=3, max_depth=5),
    "xgboost missing=0": lambda: xgb(missing=0),
    "lightgbm": lgbm,
    "lightgbm dart": lambda: lgbm(boosting_type="dart", drop_rate=0.5, skip_drop=0),
    "lightgbm forest": lambda: lgbm(boosting_type="rf", subsample=0.7, subsample_freq=1),
    "lightgbm zero_as_missing": lambda: lgbm(zero_as_missing=True),
    "lightgbm no missing": lambda: lgbm(use_missing=False),
    "catboost": cat,
    "catboost depthwise": lambda: cat(grow_policy="Depthwise", nan_mode="Max"),
}
TREES = {
    **TAKING_GAPS,
    "gradient boosting": boosting,
    "gradient boosting from zero": lambda: boosting(init="zero", n_estimators=30, n_iter_no_change=1, tol=0.05),
    "adaboost": lambda: ensemble.AdaBoostClassifier(decision_tree(max_depth=2), n_estimators=5, random_state=0),
}
LINEAR = {
    "logistic": lambda: linear_model.LogisticRegression(max_iter=500),
    "linear svc": svm.LinearSVC,
    "sgd": lambda: linear_model.SGDClassifier(random_state=0),
    "perceptron": lambda: linear_model.Perceptron(random_state=0),
    "ridge": linear_model.RidgeClassifier,
    "lda": LinearDiscriminantAnalysis,
    "svc": lambda: svm.SVC(kernel="linear", C=0.1),
    "bernoulli": lambda: naive_bayes.BernoulliNB(binarize=0.7),
    "multinomial": naive_bayes.MultinomialNB,
    "complement": naive_bayes.ComplementNB,
}

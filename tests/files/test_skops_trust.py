"""What a skops file can make xlogic call, with or without --surrogate."""

import json
from functools import partial
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn import ensemble, neighbors
from sklearn.calibration import CalibratedClassifierCV
from sklearn.covariance import OAS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from xlogic.errors import XlogicError
from xlogic.files.trust import load_skops

X = pd.DataFrame(np.random.default_rng(0).integers(4, size=(90, 3)), columns=list("abc"))  # So neighbours tie.
Y = np.array(["x", "y", "z"])[(X.a + X.b) % 3]
OTHERS = pd.DataFrame(np.random.default_rng(1).integers(8, size=(200, 3)) / 2, columns=list("abc"))


def reloaded(model):
    return load_skops(skops.io.dumps(model))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsClassifier(weights="distance", algorithm="ball_tree", metric="manhattan"),
        neighbors.RadiusNeighborsClassifier(2),
        make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier(algorithm="brute")),
        CalibratedClassifierCV(SVC(), cv=2, method="isotonic"),
        ensemble.VotingClassifier([("tree", DecisionTreeClassifier(max_leaf_nodes=9)), ("bayes", GaussianNB())]),
        ensemble.StackingClassifier([("boost", ensemble.GradientBoostingClassifier(n_estimators=2))], cv=2),
    ],
)
def test_opaque_models_load_and_predict_the_same(model):
    assert np.array_equal(reloaded(model.fit(X, Y)).predict(OTHERS), model.predict(OTHERS))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(OneHotEncoder(), SVC(kernel="linear")),
        make_pipeline(OneHotEncoder(), neighbors.KNeighborsClassifier()),
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 3)}, cv=2),
        LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=OAS()),
    ],
)
def test_a_model_may_hold_sparse_rows_a_range_or_a_covariance(model):
    assert np.array_equal(reloaded(model.fit(X, Y)).predict(X), model.predict(X))


def test_a_search_tree_is_built_again_and_a_cache_is_dropped():
    model = neighbors.KNeighborsClassifier().fit(X, Y)
    expected, model._tree = model.predict(OTHERS), neighbors.KDTree(X + 9)
    assert np.array_equal(reloaded(model).predict(OTHERS), expected)
    assert reloaded(make_pipeline(model, memory="cache")).memory is None


def changed(model, **attributes):
    vars(model).update(attributes)
    return model


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel=print),
        neighbors.KNeighborsClassifier(metric=print),
        neighbors.KNeighborsClassifier(weights=print),
        FunctionTransformer(partial(np.add, "some/path")),
        FunctionTransformer(map),
        CountVectorizer(input="filename"),
        SelectFromModel(LogisticRegression(), importance_getter="fit.__globals__"),
        changed(LogisticRegression(), predict=np.sign),
        changed(LogisticRegression(), **{"response_method\0": "fit"}),
    ],
)
def test_what_would_be_called_is_refused(model):
    with pytest.raises(XlogicError, match=r"does not trust|could run code"):
        reloaded(make_pipeline(model))


def test_an_old_format_is_refused():
    with ZipFile(BytesIO(skops.io.dumps(GaussianNB()))) as archive, ZipFile(old := BytesIO(), "w") as target:
        target.writestr("schema.json", json.dumps(json.loads(archive.read("schema.json")) | {"protocol": 0}))
    with pytest.raises(XlogicError, match="old format"):
        load_skops(old.getvalue())


def damaged_tree(field, value):
    model = DecisionTreeClassifier().fit(X, Y)
    getattr(model.tree_, field)[0] = value
    return model


def damaged_boosting():
    model = ensemble.GradientBoostingClassifier(n_estimators=1).fit(X, Y)
    return changed(model, estimators_=np.tile(model.estimators_, 2))


def damaged_sparse_vectors():
    model = SVC().fit(OneHotEncoder().fit_transform(X), Y)
    return changed(model, _dual_coef_=type(model._dual_coef_)(model._dual_coef_.shape))


def damaged_histograms():
    model = ensemble.HistGradientBoostingClassifier(max_iter=1).fit(X, Y)
    model._predictors[0][0].nodes["right"][0] = 999
    return model


@pytest.mark.parametrize(
    "make",
    [
        partial(damaged_tree, "feature", 3),
        partial(damaged_tree, "children_left", 0),
        partial(damaged_tree, "children_right", 999),
        damaged_boosting,
        damaged_histograms,
        damaged_sparse_vectors,
        lambda: changed(SVC().fit(X, Y), _intercept_=np.zeros(1)),
        lambda: changed(neighbors.KNeighborsClassifier().fit(X, Y), _y=np.full(len(X), 9)),
    ],
)
def test_a_damaged_model_is_refused_wherever_it_lies(make):
    with pytest.raises(XlogicError, match="damaged"):
        reloaded(make_pipeline(SelectFromModel(make()), GaussianNB()))

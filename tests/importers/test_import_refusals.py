"""What cannot be represented exactly is refused by name, and a forged model is never walked."""

import json
import re
import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import catboost
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from conformance import sample
from model_zoo import boosting, cat, decision_tree, forest, hist, lgbm, xgb
from sklearn import ensemble, naive_bayes, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.errors import DataError, ModelError
from xlogic.files.models import load_model

pytestmark = pytest.mark.filterwarnings("ignore")


class Custom(DecisionTreeClassifier):
    pass


def after(step):
    return make_pipeline(step, decision_tree())


REFUSED = [
    (KNeighborsClassifier(), 2, "KNeighborsClassifier is not a supported model; .*plugins"),
    (Custom(), 2, "Custom is not a supported model"),
    (naive_bayes.BernoulliNB(alpha=0, binarize=1e9), 2, "BernoulliNB .* alpha above 0"),
    (CalibratedClassifierCV(RidgeClassifier(), cv=2), 3, "CalibratedClassifierCV of 3 .* ensemble=False"),
    (LinearRegression(), 2, "LinearRegression is a regressor"),
    (xgboost.XGBRegressor(n_estimators=1), 2, "XGBRegressor is a regressor"),
    (cat(catboost.CatBoostRegressor), 2, "CatBoostRegressor is a regressor"),
    (SVC(), 2, "kernel='rbf'"),
    (SVC(kernel="linear", max_iter=9), 6, "up to 5 classes, not 6"),
    (SVC(kernel="linear", max_iter=9, break_ties=True), 3, "break_ties"),
    (boosting(init=LogisticRegression()), 2, "init=LogisticRegression"),
    (ensemble.BaggingClassifier(RidgeClassifier(), 2), 2, "BaggingClassifier is not .* RidgeClassifier"),
    (ensemble.AdaBoostClassifier(forest(), n_estimators=1), 2, "AdaBoostClassifier of RandomForest"),
    (GridSearchCV(decision_tree(), {"max_depth": [1]}, cv=2, refit=False), 2, "refit=True"),
    (xgb(booster="gblinear"), 2, "gblinear"),
    (xgb(multi_strategy="multi_output_tree"), 3, "multi_output_tree"),
    (xgb(objective="multi:softprob", num_class=2), 2, "use binary:logistic"),
    (lgbm(linear_tree=True), 2, "linear_tree"),
    (lgbm(pred_early_stop=True), 2, "pred_early_stop"),
    (lgbm(objective=lambda y, score: (score - y, np.ones(len(y)))), 2, "custom objective"),
    (after(PCA(2)), 2, "PCA mixes columns"),
    (make_pipeline(PCA(2), naive_bayes.BernoulliNB()), 2, "PCA mixes columns"),
    (after(preprocessing.SplineTransformer()), 2, "step sklearn.SplineTransformer"),
    (after(preprocessing.Normalizer()), 2, "step sklearn.Normalizer"),
    (after(KNNImputer()), 2, "step sklearn.KNNImputer"),
    (after(preprocessing.FunctionTransformer(np.sin)), 2, "its function sin"),
]


@pytest.mark.parametrize(("model", "classes", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_unsupported_models(model, classes, message):
    data, target = sample(classes)
    with pytest.raises(ModelError, match=message):
        xlogic.Explainer(model.fit(data, target), data)


@pytest.mark.parametrize("make", [forest, hist, xgb, lgbm, cat, lambda: GridSearchCV(forest(), {})])
def test_unfitted_models(make):
    with pytest.raises(ModelError, match="is not fitted"):
        xlogic.Explainer(make(), sample()[0])


def test_an_unfitted_step():
    data, target = sample()
    with pytest.raises(ModelError, match="StandardScaler is not fitted"):
        xlogic.Explainer(make_pipeline(preprocessing.StandardScaler(), forest().fit(data, target)), data)


@pytest.mark.parametrize("make", [forest, RidgeClassifier, xgb, lambda: cat(loss_function="MultiLogloss")])
def test_several_targets(make):
    data, target = sample()
    with pytest.raises(ModelError, match="several targets"):
        xlogic.Explainer(make().fit(data, np.stack([target, 1 - target], axis=1)), data)


def test_thresholds_that_make_no_sense():
    data, target = sample()
    cases = [
        (forest().fit(*sample(3)), 0.3, "needs two classes"),
        (forest().fit(data, target), "high", "must be a finite number"),
        (FixedThresholdClassifier(forest().fit(data, target), pos_label=5), None, "pos_label 5"),
        (cat(loss_function="MultiClass").fit(data, target), 0.3, "predict_proba of this CatBoostClassifier"),
        (naive_bayes.BernoulliNB().fit(data, target), 1.0, "rounding alone decides"),
    ]
    for model, threshold, message in cases:
        with pytest.raises(ModelError, match=message):
            xlogic.Explainer(model, data, threshold=threshold)


def test_text_where_the_model_needs_numbers():
    data, target = sample()
    with pytest.raises(DataError, match="'price' holds 'dear'"):
        xlogic.Explainer(forest().fit(data, target), data.assign(price="dear"))


def test_files_of_regressors(tmp_path):
    data, target = sample()
    first = xgboost.XGBRegressor(n_estimators=1).fit(data, target)
    second = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(data, target).booster_
    for model in first, second, cat(catboost.CatBoostRegressor).fit(data, target):
        model.save_model(str(tmp_path / "model.json"))
        with pytest.raises(ModelError, match="is a regressor"):
            xlogic.Explainer(load_model(tmp_path / "model.json"), data)


@pytest.mark.parametrize(
    ("part", "value"), [("left", 0), ("left", 10**6), ("right", 1), ("feature", 4), ("feature", 10**6)]
)
@pytest.mark.parametrize("make", [forest, boosting, hist, lambda: ensemble.BaggingClassifier(n_estimators=2)])
def test_forged_scikit_learn_trees(make, part, value):
    data, target = sample()
    model = make().fit(data, target)
    if make is hist:
        model._predictors[0][0].nodes[part.replace("feature", "feature_idx")][0] = value
    else:
        tree = np.ravel(list(model.estimators_))[0].tree_
        state = tree.__getstate__()
        state["nodes"] = state["nodes"].copy()
        state["nodes"][part if part == "feature" else f"{part}_child"][0] = value
        tree.__setstate__(state)
    with pytest.raises(ModelError, match="damaged"):
        xlogic.Explainer(model, data)


def forged_xgboost(model):
    faults = [("left_children", 0), ("left_children", 10**8), ("right_children", 1), ("right_children", -7)]
    for part, value in [*faults, ("split_indices", 10**8), ("split_type", 2), ("split_type", 1), ("tree_info", 9)]:
        document = json.loads(model.get_booster().save_raw("json"))
        trees = document["learner"]["gradient_booster"]["model"]
        trees.get(part, trees["trees"][0].get(part))[0] = value
        yield json.dumps(document)
    yield json.dumps({**json.loads(model.get_booster().save_raw("json")), "version": [9, 0, 0]})


def forged_lightgbm(model):
    text = re.sub(r"tree_sizes=.*\n", "", model.booster_.model_to_string())
    faults = [("left_child", 0), ("left_child", 10**8), ("right_child", -(10**8)), ("split_feature", 10**9)]
    for part, value in [
        *faults,
        ("split_feature", -(10**9)),
        ("decision_type", 14),
        ("decision_type", 1),
        ("version", "v9"),
    ]:
        yield re.sub(rf"\n{part}=\S+", f"\n{part}={value}", text, count=1)


def forged_catboost(model, path):
    model.save_model(str(path), format="json")
    for part, value in (
        ("split_index", 10**8),
        ("split_index", -1),
        ("flat_feature_index", 10**8),
        ("feature_index", 10**8),
    ):
        yield re.sub(rf'"{part}":\s*\d+', f'"{part}":{value}', path.read_text(), count=1)
    yield re.sub(r'("leaf_values":\s*\[)[^\]]+', r"\g<1>0.5", path.read_text(), count=1)


def forged_skops(model):
    original, copy = ZipFile(BytesIO(skops.io.dumps(model))), BytesIO()
    with ZipFile(copy, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, re.sub(rb"split_feature=\d", b"split_feature=9", original.read(name)))
    return copy.getvalue()


LOAD_EACH = """
import sys, numpy, xlogic, xlogic.errors, xlogic.files.models
for path in sys.argv[1:]:
    try:
        xlogic.Explainer(xlogic.files.models.load_model(path), numpy.zeros((3, 4)))
        print("accepted", path, flush=True)
    except xlogic.errors.ModelError:
        print("refused", flush=True)
"""


def test_forged_files(tmp_path):
    """In a process of its own, since a failure would be a crash or an endless loop."""
    data, target = sample()
    forged = [
        *forged_xgboost(xgb().fit(data, target)),
        *forged_lightgbm(lgbm().fit(data, target)),
        *forged_catboost(cat().fit(data, target), tmp_path / "sound"),
    ]
    forged = [*map(str.encode, forged), forged_skops(lgbm().fit(data, target))]
    paths = [tmp_path / str(number) for number in range(len(forged))]
    for path, content in zip(paths, forged, strict=True):
        path.write_bytes(content)
    run = subprocess.run([sys.executable, "-c", LOAD_EACH, *paths], capture_output=True, text=True, timeout=120)
    assert re.findall("refused|accepted.*", run.stdout) == ["refused"] * len(paths), run.stderr

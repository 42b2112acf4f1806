"""A refusal names the library's class, and its advice works for someone who cannot fit the model again."""

import re

import numpy as np
import pytest
from conformance import sample
from model_zoo import decision_tree, lgbm, xgb
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic import plugins

pytestmark = pytest.mark.filterwarnings("ignore")


class Custom(DecisionTreeClassifier):
    pass


def refusal(model, data, **options):
    with pytest.raises(xlogic.ModelError) as caught:
        xlogic.Explainer(model, data, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (KNeighborsClassifier(), "sklearn.KNeighborsClassifier"),
        (KNeighborsRegressor(), "sklearn.KNeighborsRegressor"),
        (SVC(), "sklearn.SVC"),
        (xgb(booster="gblinear"), "xgboost.XGBClassifier"),
        (lgbm(linear_tree=True), "lightgbm.LGBMClassifier"),
        (make_pipeline(SplineTransformer(), decision_tree()), "sklearn.SplineTransformer"),
        (make_pipeline(PCA(2), decision_tree()), "sklearn.PCA"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_surrogate_explains_what_is_refused(model, name):
    data, target = sample()
    message = refusal(model.fit(data, target), data)
    assert name in message and "xlogic.Surrogate" in message and "beforehand" not in message
    threshold = 0.5 if "with a threshold" in message else None
    assert (threshold is not None) == name.endswith("Regressor")
    surrogate = xlogic.Surrogate(model, data, threshold=threshold)
    assert np.mean(surrogate.predict(data) == (model.predict(data) >= 0.5)) > 0.8
    assert set(surrogate.abductive(data.iloc[0]).features) <= set(data)


def test_a_plugin_under_the_name_that_is_given_reads_the_model():
    data, target = sample()
    model = Custom(max_depth=1).fit(data, target)
    (name,) = re.findall(r"xlogic.plugins.register_model\('(.*?)'\)", refusal(model, data))

    @plugins.register_model(name)
    def read(stump):
        tree = stump.tree_
        return plugins.trees([plugins.Split(tree.feature[0], tree.threshold[0], *tree.value[1:, 0])], stump.classes_)

    plugins.check_importer(model, data.astype({"real": np.float32, "price": np.float32}))


def test_a_plugin_under_the_name_that_is_given_reads_the_step():
    class Halved(FunctionTransformer):
        def transform(self, rows):
            return rows.astype(float) / 2

    data, target = sample()
    model = make_pipeline(Halved(), decision_tree()).fit(data, target)
    (name,) = re.findall(r"xlogic.plugins.register_step\('(.*?)'\)", refusal(model, data))
    plugins.register_step(name)(lambda step, columns: [plugins.scale(one, lambda x: x / 2, 0.5) for one in columns])
    plugins.check_importer(model, data, exact=True)


def test_several_targets_are_explained_one_at_a_time():
    class Second:
        def predict(self, rows):
            return model.predict(rows)[:, 1]

    data, target = sample()
    model = decision_tree().fit(data, np.stack([data.flag, target], axis=1))
    assert "whose predict gives one" in refusal(model, data)
    assert np.mean(xlogic.Surrogate(Second(), data).predict(data) == Second().predict(data)) > 0.8

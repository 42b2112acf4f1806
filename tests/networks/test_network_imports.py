"""scikit-learn's networks are read as their `predict` behaves, and what cannot be read is refused by name."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, PowerTransformer, StandardScaler
from small_models import world

import xlogic
from xlogic.plugins import check_importer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
DATA = world("network", 0).data.assign(age=lambda rows: np.random.default_rng(0).gamma(2, size=len(rows)))
SIGNAL = DATA["age"] * (1 + DATA["flag"]) + DATA["count"]
TWO, THREE = SIGNAL.median() < SIGNAL, np.array(["low", "mid", "high"])[np.digitize(SIGNAL, [3, 5])]


def network(kind=MLPClassifier, layers=(6,), **options):
    return kind(hidden_layer_sizes=layers, learning_rate_init=0.05, max_iter=40, random_state=0, **options)


def piped(model, *steps):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), *(steps or [StandardScaler()]))
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["colour", "flag"]), remainder=numbers), model)


CASES = {
    "binary": (piped(network()), TWO, {}),
    "three classes, two layers": (piped(network(layers=(6, 4))), THREE, {}),
    "identity": (piped(network(layers=(4, 3), activation="identity")), THREE, {}),
    "no hidden layer": (piped(network(layers=(), activation="tanh")), TWO, {}),
    "threshold": (piped(network()), TWO, {"threshold": 0.8}),
    "bands": (piped(network()), TWO, {"bands": {"no": None, "maybe": 0.2, "yes": 0.7}}),
    "regressor": (piped(network(MLPRegressor)), SIGNAL, {"bands": {"low": None, "mid": 3, "high": 5}}),
    "principal components": (piped(network(), StandardScaler(), PCA(2)), TWO, {}),
    "a curve": (piped(network(), PowerTransformer()), TWO, {}),
    "bins": (piped(network(), KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform")), TWO, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_form_predicts_as_the_model_does(case):
    model, target, cut = CASES[case]
    check_importer(model.fit(DATA, target), DATA, **cut)
    explainer = xlogic.Explainer(model, DATA, **cut)
    found = explainer.counterfactual(DATA.iloc[0])
    assert explainer.predict(found.row)[0] != found.prediction and found.cost < found.lower_bound + 1e-3
    assert explainer.abductive(DATA.iloc[0]).proved


def test_float32():
    data = DATA[["age", "count"]].astype(np.float32)
    check_importer(network(layers=(20, 10)).fit(data, TWO), data)


def test_a_threshold_that_nothing_reaches_leaves_one_class():
    found = xlogic.Explainer(piped(network()).fit(DATA, TWO), DATA, threshold=0).abductive(DATA.iloc[0])
    assert found.proved and found.features == ()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (network(activation="tanh"), "activation='tanh'"),
        (network(activation="logistic"), "activation='logistic'"),
        (VotingClassifier([("a", network()), ("b", LogisticRegression())]), "member of an ensemble"),
        (MLPClassifier((2001,), max_iter=1), "up to 2,000 hidden units"),
    ],
)
def test_what_is_refused_is_pointed_to_the_surrogate(model, words):
    with pytest.raises(xlogic.ModelError, match=f"{words}.*Surrogate"):
        xlogic.Explainer(piped(model).fit(DATA, TWO), DATA)


def test_several_targets_are_refused():
    with pytest.raises(xlogic.ModelError, match="several targets"):
        xlogic.Explainer(piped(network()).fit(DATA, np.c_[TWO, ~TWO]), DATA)


def test_no_other_model_loads_the_solver_for_networks():
    program = (
        "import sys, xlogic; from sklearn.linear_model import LogisticRegression as L; rows = [[k] for k in range(30)];"
        "xlogic.Explainer(L().fit(rows, [k > 9 for k in range(30)]), rows).abductive([3]);"
        "assert not any('solvers.relu' in name for name in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

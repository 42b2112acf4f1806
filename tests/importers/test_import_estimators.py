"""Every estimator predicts through xlogic as it does by itself."""

import numpy as np
import pandas as pd
import pytest
from conformance import conforms, sample
from model_zoo import (
    HAS_CATEGORICAL_TREES,
    LINEAR,
    TAKING_GAPS,
    TREES,
    boosting,
    cat,
    decision_tree,
    forest,
    hist,
    lgbm,
    xgb,
)
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, NuSVC

import xlogic
from xlogic.binding.conformance import with_values
from xlogic.plugins import check_importer

FAMILIES = ("tree", "bagging", "adaboost", "gradient boosting", "histogram boosting", "xgboost", "lightgbm", "catboost")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", TREES)
def test_trees(kind, classes):
    data, target = sample(classes, gaps=kind in TAKING_GAPS)
    labels = target if "xgboost" in kind else np.array(["low", "high", "top"])[target]
    unseen_gaps = [data.assign(price=np.nan), data.assign(real=0.0), data.assign(real=-1e-36)]
    conforms(TREES[kind]().fit(data, labels), data, *unseen_gaps * (kind in TAKING_GAPS))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", LINEAR)
def test_linear_models(kind, classes):
    data, target = sample(classes)
    data = data.assign(real=abs(data["real"]))
    conforms(LINEAR[kind]().fit(data, target), data, exact=False)


@pytest.mark.parametrize("kind", ["tree", "xgboost", "lightgbm", "catboost", "logistic", "lda", "svc"])
def test_float32_data(kind):
    data, target = sample()
    data = data.astype(np.float32)
    conforms((TREES | LINEAR)[kind]().fit(data, target), data, exact=kind in TREES)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), NuSVC(kernel="linear", nu=0.7)], ids=["SVC", "NuSVC"])
def test_votes_among_five_classes(model):
    data, target = sample(5)
    data = data.assign(price=np.log(data["price"]))
    conforms(model.fit(data, target), data, exact=False)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("alpha", [1, 0])
def test_categorical_bayes_on_every_row(alpha, classes):
    random = np.random.default_rng(classes)
    data = pd.DataFrame(np.vstack([random.integers(4, size=(11, 4)), [3] * 4]), columns=list("abcd"))
    with np.errstate(divide="ignore"):
        model = CategoricalNB(alpha=alpha).fit(data, np.arange(12) % classes)
    every = pd.DataFrame(list(np.ndindex(4, 4, 4, 4)), columns=data.columns)
    assert alpha or np.isinf(model.predict_joint_log_proba(every)).all(axis=1).any()
    explainer = conforms(model, data, every, every + 0.5)
    with pytest.raises(xlogic.XlogicError, match="a = 4"):
        explainer.predict(data.assign(a=4))


@pytest.mark.parametrize("kind", [*FAMILIES, "perceptron"])
def test_ties_on_boolean_columns(kind):
    data = pd.DataFrame(list(np.ndindex(2, 2, 2)) * 8, columns=list("abc")).astype(bool)
    target = np.where(data["a"], data["b"], np.arange(64) // 8 % 2)
    conforms((TREES | LINEAR)[kind]().fit(data, target), data)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        decision_tree(min_samples_split=999),
        boosting(min_samples_split=999),
        hist(min_samples_leaf=999),
        xgb(gamma=1e9),
        lgbm(min_child_samples=999),
    ],
    ids=lambda model: type(model).__name__,
)
def test_single_leaves_with_tied_classes(model, classes):
    data, _ = sample()
    model.fit(data, np.arange(len(data)) % classes)
    reason = conforms(model, data, exact=False).abductive(data.iloc[0])
    assert reason.features == () and reason.proved


@pytest.mark.parametrize("kind", ["tree", "tied forest", "bagging", "adaboost", "lightgbm", "multinomial"])
def test_models_of_one_class(kind):
    data = abs(sample()[0])
    model = (TREES | LINEAR)[kind]().fit(data, np.full(len(data), 7))
    assert conforms(model, data).abductive(data.iloc[0]).features == ()


@pytest.mark.parametrize("intercept", [-1.0, 0.0, 0.3])
def test_linear_model_without_weights(intercept):
    data, target = sample()
    model = LogisticRegression().fit(data, target)
    model.coef_[:], model.intercept_[:] = 0, intercept
    found = conforms(model, data).counterfactual(data.iloc[0])
    assert found.row is None and found.proved


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["histogram", "tree", "forest", "extra trees"])
def test_scikit_learns_own_categories(kind, classes):
    if kind != "histogram" and not HAS_CATEGORICAL_TREES:
        pytest.skip("needs scikit-learn 1.10")
    extra = lambda **options: ExtraTreesClassifier(4, max_depth=5, random_state=0, **options)  # noqa: E731
    make = {"histogram": hist, "tree": decision_tree, "forest": forest, "extra trees": extra}[kind]
    text, target = sample(classes, gaps=True, text=True)
    data = text.astype({"colour": "category"})
    model = make(categorical_features=["count", "colour"])
    if classes > 2 and kind in ("tree", "forest"):
        pytest.skip("scikit-learn fits these on two classes only")
    strange = [text.assign(colour="mauve"), with_values(data.astype({"count": float}), "count", [-1, 0.5, 9, np.nan])]
    for given in data, text:
        conforms(model.fit(data, target), given, *strange)


@pytest.mark.parametrize("kind", [*FAMILIES, "logistic"])
@pytest.mark.parametrize(("name", "label"), [("german", -1), ("telco", "Churn")])
def test_real_rows(shared_data, name, label, kind):
    data = pd.read_csv(shared_data / f"{name}.csv", na_values=" ").iloc[:1000]
    target = pd.factorize(data.pop(data.columns[-1] if label == -1 else label))[0]
    data = data.drop(columns="customerID", errors="ignore")
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(steps, (TREES | LINEAR)[kind]()).fit(data[:600], target[:600])
    np.testing.assert_array_equal(xlogic.Explainer(model, data[:600]).predict(data), model.predict(data).ravel())


@pytest.mark.parametrize("kind", TREES | LINEAR)
def test_missing_is_accepted_just_if_the_model_takes_it(kind):
    data, target = sample()
    model = (TREES | LINEAR)[kind]().fit(abs(data), target)
    gaps = abs(data).assign(real=np.where(data["flag"], np.nan, abs(data["real"])))
    explainer = xlogic.Explainer(model, gaps)
    try:
        expected = model.predict(gaps).ravel()
    except ValueError:
        with pytest.raises(xlogic.XlogicError, match="real = nan"):
            explainer.predict(gaps)
    else:
        np.testing.assert_array_equal(explainer.predict(gaps), expected)


RAW_SCORES = {
    "histogram boosting": (lambda: hist(max_iter=15), lambda model, rows: model.decision_function(rows)),
    "xgboost": (
        lambda: xgb(n_estimators=30, enable_categorical=True),
        lambda model, rows: model.predict(rows, output_margin=True),
    ),
    "lightgbm": (lambda: lgbm(n_estimators=30), lambda model, rows: model.predict(rows, raw_score=True)),
    "catboost": (
        lambda: cat(iterations=70, one_hot_max_size=99, cat_features=["town"]),
        lambda model, rows: model.predict(rows, "RawFormulaVal"),
    ),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", RAW_SCORES)
def test_scores_to_the_last_bit_with_many_levels(kind, classes):
    (make, raw_scores), (data, target) = RAW_SCORES[kind], sample(classes, gaps=True)
    towns = np.random.default_rng(0).integers(20, size=len(data)) * 2 + target
    data = data.assign(town=pd.Categorical(towns.astype(str)))
    model = make().fit(data, target)
    binding = xlogic.Explainer(model, data).core.binding
    rows, form = binding.layout.encode(data), binding.classifier
    scores, _ = form.scores(rows, form.grid.locate(rows))
    np.testing.assert_array_equal(scores[:, 1] if classes == 2 else scores, raw_scores(model, data))


@pytest.mark.parametrize(("classes", "threshold"), [(2, None), (2, 0.3), (3, None)])
def test_gaussian_bayes(classes, threshold):
    data, target = sample(classes)
    model = GaussianNB().fit(data, target)
    check_importer(model, data, threshold=threshold)
    explainer = xlogic.Explainer(model, data, threshold=threshold)
    reason = explainer.abductive(data.iloc[0])
    others = data.assign(**{name: data[name].iloc[0] for name in reason.features})
    truth = model.predict(others) if threshold is None else model.predict_proba(others)[:, 1] >= threshold
    assert reason.proved and (truth == reason.prediction).all()


def test_gaussian_bayes_proves_a_counterfactual_near_the_means_of_a_column_with_a_long_tail():
    random = np.random.default_rng(0)
    target = np.arange(400) % 2
    data = pd.DataFrame({"amount": np.append(random.normal(target, 1.0)[:-1], 8.0)})
    model, values = GaussianNB().fit(data, target), np.linspace(data.amount.min(), 8.0, 100_001)
    flips = values[model.predict(pd.DataFrame({"amount": values})) == 1]
    found = xlogic.Explainer(model, data).counterfactual({"amount": 0.0})
    assert found.proved and found.cost == pytest.approx(abs(flips).min() / np.ptp(values), abs=1e-3)

"""The results of the real shap, lime and anchor-exp libraries, as claims."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xlogic

PLANS = ["basic", "gold", "<1 year"]
random = np.random.default_rng(0)
CODED = np.column_stack([random.integers(3, size=200), random.integers(0, 40, 200), random.random(200)])
NAMES = ["plan", "months", "noise"]


def decoded(array):
    return pd.DataFrame(array, columns=NAMES).assign(plan=np.array(PLANS)[array[:, 0].astype(int)])


DATA = decoded(CODED)
STAYS = np.where((DATA["plan"] == "gold") & (DATA["months"] > 10) | (DATA["plan"] == "<1 year"), "stays", "leaves")
GOLD = int(np.flatnonzero((DATA["plan"] == "gold") & (DATA["months"] > 30))[0])


def fitted(steps, data=DATA):
    forest = RandomForestClassifier(5, max_depth=3, max_features=None, random_state=0)
    return make_pipeline(ColumnTransformer(steps, remainder="passthrough"), forest).fit(data, STAYS)


MODEL = fitted([("scaled", StandardScaler(), ["noise", "months"]), ("levels", OneHotEncoder(), ["plan"])])
MADE = MODEL[:-1].transform(DATA)


@pytest.fixture(scope="module")
def explainer():
    return xlogic.Explainer(MODEL, DATA)


def test_shap_values_are_summed_onto_raw_features(explainer):
    shap = pytest.importorskip("shap")
    for made in MADE, pd.DataFrame(MADE, columns=MODEL[:-1].get_feature_names_out()):
        explanations = shap.TreeExplainer(MODEL[-1])(made[:10])
        for k, values in enumerate(explanations.values[:, :, 1]):
            sizes = {"noise": abs(values[0]), "months": abs(values[1]), "plan": abs(values[2:].sum())}
            for given in explanations[k], explanations[k : k + 1], explanations[k, :, 0], values:
                assert explainer.verify(DATA.iloc[k], given, top=1).features == (max(sizes, key=sizes.get),)
    with pytest.raises(xlogic.QueryError, match="one row"):
        explainer.verify(DATA.iloc[0], explanations, top=1)


def test_lime_on_raw_and_on_transformed_columns(explainer):
    tabular = pytest.importorskip("lime.lime_tabular")
    coded = {"categorical_features": [0], "categorical_names": {0: PLANS}, "random_state": 0}
    found = [
        tabular.LimeTabularExplainer(CODED, feature_names=names, **coded).explain_instance(
            CODED[GOLD], lambda rows: MODEL.predict_proba(decoded(rows)), num_features=2, num_samples=500
        )
        for names in (NAMES, None)
    ]
    on_made = tabular.LimeTabularExplainer(MADE, categorical_features=[2, 3, 4], random_state=0)
    found.append(on_made.explain_instance(MADE[GOLD], MODEL[-1].predict_proba, num_samples=500))
    for explanation in found:
        verdict = explainer.verify(DATA.iloc[GOLD], explanation, top=2)
        assert verdict.features == ("plan", "months") and verdict.holds
    assert explainer.verify(DATA.iloc[GOLD], found[0]).features == ("plan", "months")

    names = list(MODEL[:-1].get_feature_names_out())
    named = tabular.LimeTabularExplainer(MADE, feature_names=names, categorical_features=[2, 3, 4], random_state=0)
    some = named.explain_instance(MADE[GOLD], MODEL[-1].predict_proba, num_features=3, num_samples=500)
    for pairs in found[0].as_list(), found[2].as_list(), found[2].as_map()[1], some.as_list(), dict(some.as_list()):
        assert explainer.verify(DATA.iloc[GOLD], pairs, top=2).features == ("plan", "months")
    assert explainer.verify(DATA.iloc[GOLD], found[0].as_list()).features == ("plan", "months")
    with pytest.raises(xlogic.QueryError, match="raw or transformed"):
        explainer.verify(DATA.iloc[GOLD], found[1].as_list())


def test_lists_of_weights(explainer):
    row, weights = DATA.iloc[GOLD], np.array([0.0, -0.5, 0.1, 0.1, 0.1])
    other = np.array([9.0, 0, 0, 0, 0])  # For the class that the row does not have.
    both = np.column_stack([other, weights])
    for given in weights.tolist(), [other, weights], [other[None], weights[None]], both.tolist(), [both.tolist()]:
        assert explainer.verify(row, given, top=1).features == ("months",)
    pairs = [["-1.50 < noise <= 0.25", 0.1], ["plan=<1 year", -0.3], ["months", 0.0]]
    assert explainer.verify(row, pairs).features == ("plan", "noise")
    with pytest.raises(xlogic.QueryError, match="one row"):
        explainer.verify(row, [both.T, both.T], top=1)
    with pytest.raises(xlogic.QueryError, match="did you mean 'months'"):
        explainer.verify(row, [("month > 3.00", 1.0)])


@pytest.mark.parametrize("scale", [1, 0.001])  # At the smaller scale, every edge prints as 0.00.
@pytest.mark.parametrize(("labels", "gives_places"), [([1, 2], False), ([1, 2], True), ([-1, 0], False)])
@pytest.mark.parametrize("inside", [False, True])
def test_an_anchor_has_its_true_edges_and_class(scale, labels, gives_places, inside):
    tabular = pytest.importorskip("anchor.anchor_tabular")
    data = pd.DataFrame(np.random.default_rng(1).random((400, 2)) * scale, columns=["a", "b"])
    low, high = data["a"].quantile(0.25), data["b"].quantile(0.75)
    meets = (data["a"] > low) & (data["b"] <= high)
    model = DecisionTreeClassifier(random_state=0).fit(data.to_numpy(), np.where(meets, *labels[::-1]))
    predict = (lambda rows: model.predict_proba(rows).argmax(axis=1)) if gives_places else model.predict
    row = data[meets if inside else (data["a"] <= low) & (data["b"] <= high)].to_numpy()[0]
    np.random.seed(0)
    anchor = tabular.AnchorTabularExplainer(labels, ["a", "b"], data.to_numpy()).explain_instance(row, predict)
    verdict = xlogic.Explainer(model, data).verify_rule(anchor)
    expected = {f"a > {float(low)!r}", f"b <= {float(high)!r}"} if inside else {f"a <= {float(low)!r}"}
    assert set(verdict.rule.split(" and ")) == expected
    assert verdict.target == labels[inside] and verdict.on_data.failures == 0


@pytest.mark.parametrize("plan", PLANS)
def test_an_anchor_as_features_and_as_a_rule(explainer, plan):
    tabular = pytest.importorskip("anchor.anchor_tabular")
    np.random.seed(0)
    k = int(np.flatnonzero((DATA["plan"] == plan) & (DATA["months"] > 30))[0])
    anchor = tabular.AnchorTabularExplainer(["leaves", "stays"], NAMES, CODED, {0: PLANS}).explain_instance(
        CODED[k], lambda rows: MODEL.predict_proba(decoded(rows)).argmax(axis=1)
    )
    assert set(explainer.verify(DATA.iloc[k], anchor).features) == {NAMES[j] for j in anchor.features()}
    verdict = explainer.verify_rule(anchor)
    covered = DATA.query(verdict.rule)
    assert verdict.target == STAYS[k] and f'plan == "{plan}"' in verdict.rule and k in covered.index
    assert len(covered) / len(DATA) == pytest.approx(anchor.coverage(), abs=0.03)
    assert verdict.holds is (verdict.on_data.failures == 0) is bool((MODEL.predict(covered) == STAYS[k]).all())


def test_weights_that_could_be_in_either_order_are_refused():
    numbers = pd.DataFrame(CODED, columns=NAMES)
    explainer = xlogic.Explainer(fitted([("scaled", StandardScaler(), ["noise"])], numbers), numbers)
    with pytest.raises(xlogic.QueryError, match="reorders"):
        explainer.verify(numbers.iloc[0], np.array([3.0, 2.0, 1.0]), top=1)
    named = pd.Series([3.0, -4.0, 1.0], ["scaled__noise", "remainder__plan", "remainder__months"])
    assert explainer.verify(numbers.iloc[0], named, top=1).features == ("plan",)
    assert explainer.verify(numbers.iloc[0], {"months": -2, "noise": 1}, top=1).features == ("months",)

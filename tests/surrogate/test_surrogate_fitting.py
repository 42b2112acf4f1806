"""Which models and tables a surrogate takes, and what its fidelity means."""

import pickle

import numpy as np
import pandas as pd
import pytest
from opaque_models import ESTIMATORS, Lender, agreeing, people, pipeline, rough
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import xlogic


class Answering:
    def __init__(self, predict):
        self.predict = predict


@pytest.mark.parametrize(("name", "kind"), [("mlp", "boosted"), ("svm", "tree"), ("knn", "tree")])
def test_fidelity_is_agreement_on_held_out_rows(name, kind):
    if name != "mlp":  # A ReLU network can be explained exactly, and can still be given a surrogate.
        with pytest.raises(xlogic.ModelError, match=r"xlogic\.Surrogate"):
            xlogic.Explainer(pipeline(name), people())
    surrogate = xlogic.Surrogate(pipeline(name), people().assign(key=range(600))[::-1], kind=kind)
    held_out = people()[::-1].iloc[surrogate.held_out]
    same = surrogate.model.predict(held_out) == pipeline(name).predict(held_out)
    assert len(held_out) == 150 and surrogate.fidelity == same.mean() > 0.85
    assert (surrogate.agrees(held_out) == same).all() and surrogate.features == tuple(people())
    assert surrogate.explain(agreeing(surrogate, 1)[0]).surrogate.opaque == type(ESTIMATORS[name]()).__name__


def test_held_out_rows_are_never_learnt():
    data = pd.DataFrame({"x": np.arange(400.0)})
    noise = Answering(lambda rows: np.random.default_rng(1).integers(2, size=400)[rows["x"].astype(int)])
    surrogate = xlogic.Surrogate(noise, data, kind=DecisionTreeClassifier())
    assert surrogate.fidelity < 0.65 and surrogate.agrees(data.drop(surrogate.held_out)).all()


def test_only_what_is_unsupported_is_offered_a_surrogate():
    numbers = people()[["income", "debt"]]
    curved = make_pipeline(SplineTransformer(), LogisticRegression()).fit(numbers, numbers["debt"] > 4)
    for model in curved, Lender():
        with pytest.raises(xlogic.ModelError, match="Surrogate") as error:
            xlogic.Explainer(model, numbers)
        assert str(error.value).count("xlogic.Surrogate") == 1
    assert xlogic.Surrogate(curved, numbers, kind="tree").fidelity > 0.95
    for model in LogisticRegression(), LinearRegression().fit(numbers, numbers["debt"]):
        with pytest.raises(xlogic.ModelError) as error:
            xlogic.Explainer(model, numbers)
        assert "Surrogate" not in str(error.value)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, np.ndarray.tolist, pd.DataFrame])
def test_arrays_and_three_classes(form):
    rows = people()[["income", "debt"]].to_numpy()
    model = KNeighborsClassifier().fit(rows, np.digitize(rows[:, 0], [3, 6]))
    surrogate = xlogic.Surrogate(model, form(rows), kind="tree")
    found = surrogate.counterfactual([1.0, 4.0], target=2)
    assert found.surrogate.confirmed == (model.predict(found.row.to_numpy())[0] == 2) and surrogate.fidelity > 0.9
    assert (surrogate.agrees(rows) == (surrogate.predict(rows) == model.predict(rows))).all()


def test_an_object_is_given_arrays_if_the_data_is_one():
    rows = people()[["income", "debt"]].to_numpy()
    surrogate = xlogic.Surrogate(Answering(lambda some: some[:, [0]] > 5), rows, kind="tree")
    assert surrogate.abductive([1.0, 4.0]).features == ("x0",)


@pytest.mark.parametrize("kind", ["boosted", "tree"])
def test_columns_of_every_type(kind):
    data, gaps = people()[:200].copy(), np.arange(200) % 7 == 3
    data = data.assign(
        income=data["income"].mask(gaps).astype("float32"),
        debt=data["debt"].astype("Int64").mask(gaps),
        region=data["region"].astype("category"),
        sex=data["sex"].astype(object).mask(gaps, None),
        note=data["sex"].astype("string").mask(gaps),
        owner=gaps,
        insured=pd.Series(np.arange(200) % 2 == 0, dtype="boolean").mask(gaps),
        empty=np.nan,
        key=[f"id{k}" for k in range(200)],
        day=pd.date_range("2020-01-01", periods=200),
    )
    before = data.copy()

    def predict(rows):
        assert rows.dtypes.equals(before.dtypes)
        rows["income"] = rows["income"].fillna(9)
        return (rows["income"] > 5) & (rows["region"] != "east")

    surrogate = xlogic.Surrogate(Answering(predict), data, kind=kind)
    reason = surrogate.abductive(data[gaps & (data["region"] != "east")].iloc[0])
    assert surrogate.fidelity > 0.95 and "region" in reason.features and reason.surrogate.confirmed
    assert data.equals(before)


def test_the_opaque_models_own_steps_say_which_columns_are_dropped_or_categories():
    steps = make_column_transformer((OneHotEncoder(), ["debt"]), ("passthrough", ["income"]))
    model = make_pipeline(steps, SVC()).fit(people(), Lender().predict(people()))
    surrogate = xlogic.Surrogate(model, people().drop(columns="region"), kind="tree")
    assert surrogate.fairness(["sex"]).holds
    assert surrogate.abductive(agreeing(surrogate, 1)[0]).domain.to_dict()["features"]["debt"]["levels"] == [*range(10)]


def test_dummies_are_mixed_as_one_feature():
    data = pd.get_dummies(people().drop(columns="sex"), dtype=int)
    dummies = {level: f"region_{level}" for level in ("east", "north", "south")}

    def predict(rows):
        assert (rows[list(dummies.values())].sum(axis=1) == 1).all()
        return rows["region_north"] * (rows["debt"] < 5)

    schema = {"entities": {"Person": {"attributes": {"region": {"dummies": dummies}}}}}
    surrogate = xlogic.Surrogate(Answering(predict), data, schema, kind="tree")
    assert surrogate.abductive(data.query("region_north == 1 and debt < 5").iloc[0]).features == ("debt", "region")


def test_a_threshold_is_the_opaque_models():
    surrogate = xlogic.Surrogate(pipeline("knn"), people(), threshold=0.1, kind="tree")
    classes = np.where(pipeline("knn").predict_proba(people())[:, 1] >= 0.1, "grant", "deny")
    assert (surrogate.agrees(people()) == (surrogate.predict(people()) == classes)).all()
    assert (classes != pipeline("knn").predict(people())).any()


def test_a_witness_that_the_opaque_model_rejects_is_not_confirmed():
    def predict(rows):
        if not rows["income"].isin(people()["income"]).all():
            raise ValueError("an unknown income")
        return rows["income"] > 5

    surrogate = xlogic.Surrogate(Answering(predict), people(), kind="tree")
    found = surrogate.counterfactual(people().query("income < 4").iloc[0], limits={"income": {"min": 11}})
    assert found.row is not None and found.surrogate.confirmed is False


def test_a_copy_is_not_fitted_again(monkeypatch):
    row, content = agreeing(rough(), 1)[0], pickle.dumps(rough())
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *_: pytest.fail("fitted again"))
    assert pickle.loads(content).explain(row).to_dict() == rough().explain(row).to_dict()


@pytest.mark.parametrize(
    ("model", "rows", "options", "message"),
    [
        (object(), 600, {}, "no predict"),
        (SVC(), 600, {}, "not fitted"),
        (LinearRegression(), 600, {}, "regressor"),
        (Answering(lambda rows: rows["income"]), 600, {}, "not scores"),
        (Answering(lambda rows: np.ones((len(rows), 2))), 600, {}, "one class for each row"),
        (Answering(lambda rows: np.ones(len(rows))), 600, {}, "1 different answers"),
        (Answering(lambda rows: (100 * rows["income"]).astype(int)), 600, {}, "2 to 50"),
        (Answering(lambda rows: rows["age"]), 600, {}, "rejects this input: 'age'"),
        (Lender(), 39, {}, "needs 40 rows"),
        (Lender(), 600, {"kind": "trees"}, "did you mean 'tree'"),
        (Lender(), 600, {"samples": 0}, "samples"),
        (Lender(), 600, {"confidence": 95}, "confidence"),
        (Lender(), 600, {"threshold": 0.3}, "predict_proba"),
    ],
)
def test_bad_input_is_named(model, rows, options, message):
    with pytest.raises(xlogic.XlogicError, match=message):
        xlogic.Surrogate(model, people()[:rows], **options)


def test_an_absent_column_is_named():
    with pytest.raises(xlogic.DataError, match="'debt'"):
        xlogic.Surrogate(pipeline("svm"), people().drop(columns="debt"))

"""Rows in other libraries' frames, in unusual pandas frames and in sparse matrices; levels that are unknown."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree

import xlogic
from xlogic.binding import reference
from xlogic.errors import DataError

ROWS = pd.DataFrame({"age": [70, 20, 60, 30] * 10, "debt": np.float32([1, 1, 2, 2] * 10)})
CLASSES = [1, 0] * 20
FRAMES = {
    "arrow": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "lazy polars": lambda rows: pl.from_pandas(rows).lazy(),
    "records": lambda rows: rows.to_records(index=False),
    "named tuples": lambda rows: list(rows.itertuples()),
}


@pytest.mark.parametrize("form", FRAMES)
def test_columns_go_by_name(form):
    table, first = (FRAMES[form](rows[["debt", "age"]]) for rows in (ROWS, ROWS[:1]))
    explainer = xlogic.Explainer(Tree().fit(ROWS, CLASSES), table)
    assert (explainer.abductive(first).prediction, explainer.abductive(first).features) == (1, ("age",))
    assert explainer.predict(table).tolist() == explainer.rules(table).predict(table).tolist() == CLASSES
    assert explainer.summary(first).count == 1
    assert not explainer.verify_counterfactual(first, first).holds
    assert explainer.counterfactual(first).row["debt"].dtype == (float if form == "named tuples" else np.float32)


def test_an_audit_and_a_surrogate_go_by_name():
    table = pl.from_pandas(ROWS[["debt", "age"]])
    audit = xlogic.Explainer(Tree().fit(ROWS, CLASSES), table).audit(table[:4], n_jobs=1)
    assert audit.to_frame()["prediction"].tolist() == CLASSES[:4]
    surrogate = xlogic.Surrogate(KNeighborsClassifier(1).fit(ROWS, CLASSES), table, kind="tree", samples=10)
    assert surrogate.abductive(table[:1]).prediction == 1 and surrogate.agrees(table).all()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("imputed", [False, True])
def test_a_null_is_read_as_the_model_reads_it(dtype, imputed):
    table = pl.DataFrame({"job": pl.Series(["a", None, "b"] * 5, dtype=dtype)})
    steps = [SimpleImputer(strategy="constant", fill_value="a")] * imputed + [OneHotEncoder(handle_unknown="ignore")]
    model = make_pipeline(*steps, Tree(random_state=0)).fit(table, [0, 1, 0] * 5)
    for data in table, table.drop_nulls():
        explainer = xlogic.Explainer(model, data)
        assert explainer.predict(table).tolist() == model.predict(table).tolist()
        assert explainer.abductive(table[1:2]).prediction == model.predict(table[1:2])[0] == 1


@pytest.mark.parametrize("form", ["two-level names", "float16", "a dropped list column"])
def test_unusual_pandas_frames(form):
    rows, model = pd.DataFrame({"a": [9.3, 1.1, 7.7, 2.9] * 10, "b": 0.0}), Tree()
    if form == "two-level names":
        rows.columns = pd.MultiIndex.from_tuples([("a", "sum"), ("b", "sum")])
    elif form == "float16":
        rows = rows.astype("float16")
    else:
        rows["b"], model = [["tag"]] * 40, make_pipeline(make_column_transformer(("passthrough", ["a"])), model)
    explainer = xlogic.Explainer(model.fit(rows, CLASSES), rows)
    found = explainer.counterfactual(rows.iloc[0])
    assert (found.prediction, model.predict(found.row)[0]) == (1, 0)
    assert explainer.predict(rows).tolist() == CLASSES
    assert explainer.audit(rows[:2], n_jobs=1).to_frame()["prediction"].tolist() == [1, 0]
    assert explainer.diagram("missing")


def test_a_step_that_computes_in_float16_is_refused():
    rows = ROWS.astype("float16")
    with pytest.raises(DataError, match="'age' is float16"):
        xlogic.Explainer(make_pipeline(StandardScaler(), Tree()).fit(rows, CLASSES), rows)


DAYS = pd.to_datetime(["2021-01-01", "2021-02-01"] * 5)


@pytest.mark.parametrize("unknown", ["error", "ignore"])
@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.as_unit("ns"),
        DAYS.tz_localize("UTC"),
        DAYS.date,
        DAYS - DAYS[0],
        DAYS.to_period("M"),
        pd.cut([1, 7] * 5, [0, 5, 10]),
    ],
)
def test_dates_and_intervals_are_levels(column, unknown):
    rows = pd.DataFrame({"k": column})
    model = make_pipeline(OneHotEncoder(handle_unknown=unknown), Tree()).fit(rows, [1, 0] * 5)
    found = xlogic.Explainer(model, rows[:1]).counterfactual(rows.iloc[0])
    assert (found.prediction, found.row["k"][0], model.predict(found.row)[0]) == (1, rows["k"][1], 0)


def test_polars_dates_are_levels():
    table = pl.DataFrame({"k": list(DAYS.date)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Tree()).fit(table, [1, 0] * 5)
    assert xlogic.Explainer(model, table).predict(table).tolist() == [1, 0] * 5


@pytest.mark.filterwarnings("ignore:pandas.DataFrame with sparse columns")
def test_sparse_dummies():
    rows = pd.get_dummies(pd.DataFrame({"k": ["a", "b", "c"] * 4, "n": 1.0}), sparse=True)
    model = Tree().fit(rows, [1, 0, 0] * 4)
    assert xlogic.Explainer(model, rows).abductive(rows.iloc[0]).features == ("k_a",)


@pytest.mark.parametrize("in_data", [False, True])
def test_an_unknown_level_is_named_once_with_the_nearest(caplog, in_data):
    rows, typo = pd.DataFrame({"plan": ["Monthly", "Yearly"] * 5}), pd.DataFrame({"plan": ["monthly"]})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Tree()).fit(rows, [1, 0] * 5)
    explainer = xlogic.Explainer(model, pd.concat([rows, typo]) if in_data else rows)
    explainer.abductive(rows.iloc[0])
    assert not caplog.messages
    assert explainer.abductive(typo).prediction == explainer.predict(typo)[0] == model.predict(typo)[0]
    assert caplog.messages == ["plan = 'monthly' is not a level that the model knows; did you mean 'Monthly'?"]
    with pytest.raises(DataError, match=r"plan = 'monthly'.*did you mean 'Monthly'"):
        xlogic.Explainer(make_pipeline(OneHotEncoder(), Tree()).fit(rows, [1, 0] * 5), rows).abductive(typo)


def test_sparse_data_is_not_made_dense(monkeypatch):
    monkeypatch.setattr(reference, "MOST_CELLS", 100_000)
    matrix = sparse.random_array((100_000, 100), density=0.002, format="csr", rng=0)
    model = Tree(max_depth=2).fit(matrix, matrix[:, [3]].toarray().ravel() > 0.5)
    xlogic.Explainer(model, matrix[:50])
    tracemalloc.start()
    explainer = xlogic.Explainer(model, matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(matrix.shape) / 4
    assert (explainer.predict(matrix[:3500]) == model.predict(matrix[:3500])).all()
    assert "first 1,000 rows, of 100,000" in str(explainer.abductive(matrix[[0]]))


def test_the_domain_and_costs_of_sparse_data_come_from_every_row(monkeypatch):
    monkeypatch.setattr(reference, "MOST_CELLS", 1)
    random = np.random.default_rng(0)
    dense = random.normal(1, 1, size=(400, 3)) * (random.random((400, 3)) < [0.1, 0.6, 0.9])
    model = LogisticRegression().fit(dense, dense.sum(axis=1) > 1)
    whole, thin = (xlogic.Explainer(model, data) for data in (dense, sparse.csr_array(dense)))
    assert thin.abductive(dense[0]).domain.to_dict() == whole.abductive(dense[0]).domain.to_dict()
    assert thin.counterfactual(dense[0]).cost == whole.counterfactual(dense[0]).cost
    assert thin.core.binding.reference.medians.tolist() == np.median(dense, axis=0).tolist()

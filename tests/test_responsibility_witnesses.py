"""Each witness of a responsibility does what it claims, and none is overlooked."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import xlogic


@pytest.mark.parametrize("model", [RandomForestClassifier(30, random_state=0), LogisticRegression()], ids=str)
def test_the_model_keeps_and_then_flips_the_class(model):
    """The cells of real numbers can be narrower than a short decimal."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(1500, 4))).add_prefix("x")
    model.fit(data, data.sum(axis=1) > 2 * random.normal(size=len(data)))
    explainer = xlogic.Explainer(model, data)
    for _, row in data[:6].iterrows():
        found = explainer.responsibility(row)
        assert found.proved and found.witnesses
        for name, pair in found.witnesses.items():
            assert (model.predict(pair) == found.prediction).tolist() == [True, False]
            assert len(found.contingencies[name]) == round(1 / found.scores[name]) - 1


@pytest.mark.parametrize("engine", ["auto", "search", "sat", "smt"])
def test_features_that_change_only_together_can_be_in_a_contingency(engine):
    """Neither a nor b has a contingency, since neither can change alone. They were once held fixed for that."""
    names = list("abcdefghij")
    data = pd.DataFrame(product([0, 1], repeat=10), columns=names).query("a == b").reset_index(drop=True)
    model = RandomForestClassifier(10, random_state=0).fit(data, data.eval("a*b*g + c*d*e + g*h*i*j > 0"))
    bits = {name: {"type": "integer", "min": 0, "max": 1} for name in names}
    schema = {"entities": {"E": {"attributes": bits}}, "constraints": [{"iff": "a == 1", "then": "b == 1"}]}
    found = xlogic.Explainer(model, data, schema, engine=engine).responsibility(data.iloc[0])

    classes = dict(zip(map(tuple, data.to_numpy().tolist()), model.predict(data), strict=True))
    keeping = [row for row, label in classes.items() if label == classes[(0,) * 10]]
    for v, name in enumerate(names):
        sizes = [sum(row) for row in keeping if classes.get((*row[:v], 1, *row[v + 1 :]), False) and not row[v]]
        assert found.scores[name] == pytest.approx(1 / (1 + min(sizes, default=np.inf)))
    assert found.proved and found.scores["g"] == pytest.approx(1 / 3)


def test_minimal_witnesses_obey_the_constraints_where_features_change_only_together(tmp_path):
    data = pd.DataFrame(product([0, 1], repeat=3), columns=list("abc")).query("a == b")
    model = RandomForestClassifier(5, bootstrap=False, random_state=0).fit(data, data.a * data.c)
    bits = {name: {"type": "integer", "min": 0, "max": 1} for name in data}
    schema = {"entities": {"E": {"attributes": bits}}, "constraints": [{"iff": "a == 1", "then": "b == 1"}]}
    found = xlogic.Explainer(model, data, schema).responsibility(data.iloc[0], "minimal")
    assert found.proved and found.scores.tolist() == pytest.approx([1 / 3] * 3)
    firsts = {name: pair.iloc[0].tolist() for name, pair in found.witnesses.items()}
    assert firsts == {"a": [0, 0, 0], "b": [0, 0, 0], "c": [1, 1, 0]}
    assert all(model.predict(pair).tolist() == [0, 1] for pair in found.witnesses.values())
    assert "a 0 -> 1, b 0 -> 1, c 0 -> 1 flips it\n" in str(found)
    found.certificate(tmp_path / "causes.json")


@pytest.mark.parametrize("dtype", ["int64", "Int64"])
def test_a_whole_number_beyond_its_type_is_given_to_the_model_as_a_float(dtype):
    data = pd.DataFrame({"n": range(40)}, dtype=dtype)
    model = XGBClassifier(n_estimators=2, n_jobs=1).fit(data, data.n.to_numpy(int) > 20)
    found = xlogic.Explainer(model, data).counterfactual(data[:1], limits={"n": {"min": 1e20}})
    assert found.row.n.tolist() == [1e20] and model.predict(found.row)[0] == 1


def test_the_model_accepts_the_witnesses_where_unbounded_columns_are_compared():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 5)), columns=list("abcde"))
    data["b"] = data.a + abs(data.b)
    model = RandomForestClassifier(5, max_depth=4, random_state=0).fit(data, data.sum(axis=1) > 1)
    schema = {"entities": {"E": {"attributes": list(data)}}, "constraints": ["a <= b"]}
    explainer = xlogic.Explainer(model, data, schema)
    for _, row in data[:20].iterrows():
        found = explainer.responsibility(row)
        for pair in found.witnesses.values():
            assert (model.predict(pair) == found.prediction).tolist() == [True, False]

"""A batch gives what single calls give."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from small_models import MODELS, schema, world

import xlogic
from xlogic import batch
from xlogic.proofs import checker

QUERIES = [
    ("abductive", {}),
    ("abductive", {"level": "entity"}),
    ("abductive", {"inflate": True}),
    ("counterfactual", {"cost": "l0"}),
    ("responsibility", {}),
]


def bound(kind, constrained=False):
    given = world(kind, 2, constrained)
    return xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict(schema(kind, constrained))), given.data


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("kind", MODELS)
def test_results_equal_those_of_single_calls(kind, constrained):
    (together, data), (alone, _) = bound(kind, constrained), bound(kind, constrained)
    for query, options in QUERIES:
        rows = data[: 3 if options or query != "abductive" else 20]
        expected = [getattr(alone, query)(rows.iloc[[k]], **options).to_dict() for k in range(len(rows))]
        assert [result.to_dict() for result in together.batch(rows, query, **options)] == expected


@pytest.fixture(scope="module")
def small():
    data = pd.DataFrame({"a": [0, 1, 2, 3] * 5, "b": [0.5, 1.5] * 10, "made": [0, 0, 1, 1] * 5})
    return DecisionTreeClassifier().fit(data[["a", "b"]], data["made"]), data


def test_rows_outside_the_domain_and_bad_rows(small):
    explainer = xlogic.Explainer(*small)
    rows = pd.DataFrame({"b": [0.5, np.nan, 1.0], "a": [0, 3, 1.5]})
    assert [one.to_dict() for one in explainer.batch(rows)] == [
        explainer.abductive(r).to_dict() for _, r in rows.iterrows()
    ]
    assert explainer.batch(rows[:0]) == [] and len(explainer.batch(rows[["a", "b"]].to_numpy())) == 3
    with pytest.raises(xlogic.DataError, match="row 1: column 'a' holds 'many'"):
        explainer.batch(rows.assign(a=[0, "many", 1]))
    with pytest.raises(xlogic.DecisionDiffers, match="row 1: "):
        xlogic.Explainer(*small, decisions="made").batch(small[1][:2].assign(made=[0, 1]))


def test_bad_arguments_are_named(small):
    explainer = xlogic.Explainer(*small)
    for query, options, words in [
        ("fairness", {}, "unknown query 'fairness'"),
        ("abductive", {"smalest": True}, "did you mean 'smallest'"),
        ("abductive", {"n_jobs": 0}, "number of jobs"),
        ("necessary", {}, "needs the option 'feature'"),
    ]:
        with pytest.raises(xlogic.QueryError, match=words):
            explainer.batch(small[1], query, **options)
    assert {one.features for one in explainer.batch(small[1], exclude=iter(["a"]))} == {None}


def test_out_of_time_nothing_is_proved():
    explainer, data = bound("forest")
    assert not any(result.proved for result in explainer.batch(data[:5], time_limit=0))


def test_workers_give_the_same_results_which_can_be_certified(monkeypatch, tmp_path):
    monkeypatch.setattr(batch, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(batch, "START_SECONDS", 0)
    explainer, data = bound("forest")
    results = explainer.batch(data[:12], n_jobs=2, inflate=True)
    assert [one.to_dict() for one in results] == [one.to_dict() for one in explainer.batch(data[:12], inflate=True)]
    results[-1].certificate(tmp_path / "last.json")
    assert checker.main([str(tmp_path / "last.json")]) == 0


@pytest.mark.parametrize("engine", ["search", "sat"])
def test_statistics_are_those_of_the_call(engine):
    given = world("forest", 2, False)
    explainer, row = xlogic.Explainer(given.model, given.data, engine=engine), given.data.iloc[0]
    whole, part, again = (
        query(row).statistics for query in (explainer.explain, explainer.abductive, explainer.abductive)
    )
    assert whole.oracle_calls > part.oracle_calls > 0 and whole.seconds > 0 and part.engine == engine
    assert (whole.nodes > 0) == (engine == "search") and (engine == "sat" or again[1:] == part[1:])

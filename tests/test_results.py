"""What every result promises, and what bad arguments get."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from small_models import ENTITIES, world

import xlogic
from examples import SUNNY, tabulated, tennis
from xlogic.solvers.bnb import workspace

QUERIES = ["explain", "abductive", "contrastive", "counterfactual", "responsibility", "attribution"]


@pytest.fixture(scope="module")
def explainer():
    given = world("forest", 3)
    return xlogic.Explainer(given.model, given.data, xlogic.Schema.from_dict({"entities": ENTITIES}))


@pytest.mark.parametrize("level", ["feature", "entity"])
@pytest.mark.parametrize("query", QUERIES)
def test_a_result_is_frozen_plain_json_and_english(explainer, query, level):
    row = explainer.data[explainer.data["size"].isna()].iloc[0]
    result = getattr(explainer, query)(row, level=level)
    plain = result.to_dict()
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain
    assert all(hasattr(result, key) for key in plain) and (plain["proved"], plain["engine"]) == (True, "search")
    assert str(result).startswith(f"Prediction: {result.prediction}") and "except in size" in str(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.proved = False


def test_entities_are_those_that_the_features_touch(explainer):
    owner = {name: entity for entity, parts in ENTITIES.items() for name in parts["attributes"]}
    for _, row in explainer.data[:10].iterrows():
        reason, found = explainer.abductive(row), explainer.counterfactual(row)
        assert set(reason.entities) == {owner[name] for name in reason.features}
        assert set(found.entities) == {owner[name] for name in found.changes}


def test_a_row_may_come_in_any_form(explainer):
    row = explainer.data.iloc[4]
    forms = [explainer.data.iloc[[4]], dict(row), row.to_numpy(), list(row), {**row[::-1], "id": 7}]
    assert all(explainer.explain(form).to_dict() == explainer.explain(row).to_dict() for form in forms)


def test_array_columns_are_numbered():
    rows = np.array([[0.0, 0.0], [0.0, 1.0]])
    assert xlogic.Explainer(DecisionTreeClassifier().fit(rows, ["a", "b"]), rows).abductive(rows[0]).features == ("x1",)


def test_a_constant_model_needs_no_reason():
    result = xlogic.Explainer(*tabulated({"a": [0, 1]}, lambda a: "same")).explain({"a": 0})
    assert result.proved and result.abductive.features == () and result.counterfactual.row is None
    assert result.responsibility.scores.tolist() == [0]


def test_names_stay_text_in_a_terminal_and_a_notebook():
    result = xlogic.Explainer(*tabulated({"<b>\x1b[2J\n": ["<i>", "&"]}, lambda a: a)).explain(["<i>"])
    assert "\x1b" not in str(result) and r"<b>\x1b[2J\n" in str(result)
    assert "<b>" not in result._repr_html_() and "<i>" not in result._repr_html_()


@pytest.mark.parametrize("model", [DecisionTreeClassifier(random_state=0), LogisticRegression()])
def test_one_tree_or_one_linear_model_needs_no_search(model, monkeypatch):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 8))).add_prefix("x")
    explainer, states = xlogic.Explainer(model.fit(data, data.sum(axis=1) > 0), data), []

    def watched(*arguments):
        states.append(state := state_for(*arguments))
        return state

    state_for = workspace.state_for
    monkeypatch.setattr(workspace, "state_for", watched)
    for _, row in data[:20].iterrows():
        assert explainer.abductive(row).proved and explainer.contrastive(row).proved
    # Node 1 is the box itself; 2 would be a split.
    assert max(np.flatnonzero(state.nodes["end_tree"]).max() for state in states) == 1


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("explain", {"level": "entities"}, "did you mean 'entity'"),
        ("explain", {"time_limit": -1}, "time_limit"),
        ("abductive", {"weights": {"wind": 1}}, "did you mean 'Wind'"),
        ("abductive", {"weights": {"Wind": -1}}, "at least 0"),
        ("counterfactual", {"target": "no"}, "did you mean 'No'"),
        ("counterfactual", {"cost": "quantil"}, "did you mean 'quantile'"),
        ("counterfactual", {"immutable": "Rain"}, "immutable names 'Rain'"),
        ("counterfactual", {"limits": {"Wind": {"min": 0}}}, "is a category"),
        ("counterfactual", {"limits": {"Wind": {"direction": "up"}}}, "levels in order"),
        ("counterfactual", {"max_changes": 1.5}, "whole number"),
        ("abductive", {"weights": [1, 2, 3]}, "must be a dict"),
        ("counterfactuals", {"count": 0}, "count is 0"),
        ("responsibility", {"kind": "shapley"}, "unknown kind"),
        ("relevant", {"feature": "Rain"}, "'Rain'"),
        ("encode", {"format": "cnf"}, "unknown format"),
    ],
)
def test_a_bad_argument_is_named(query, options, message):
    with pytest.raises(xlogic.QueryError, match=message):
        getattr(xlogic.Explainer(*tennis()), query)(SUNNY, **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"Outlook": "sunny", "Humidity": "high"}, "'Wind'"),
        ({**SUNNY, "Wind": "gale"}, "Wind = 'gale'.*rejects"),
        ({**SUNNY, "Wind": None}, "Wind = .*rejects"),
        (["sunny"], "3 values"),
        (pd.DataFrame([SUNNY, SUNNY]), "one row"),
    ],
)
def test_a_bad_row_is_named(row, message):
    with pytest.raises(xlogic.DataError, match=message):
        xlogic.Explainer(*tennis()).explain(row)

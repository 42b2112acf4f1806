"""A schema as people save it never means something else in silence."""

import json

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xlogic


@pytest.mark.parametrize("level", ["zürich", "Zu\u0308rich", "Zürich "])
def test_a_misspelt_level_does_not_narrow_the_domain(level):
    data = pd.DataFrame({"city": ["Zürich", "Bern"]})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(data, [0, 1])
    with pytest.raises(xlogic.SchemaError, match=r"spells it 'Z\\xfcrich'"):
        xlogic.Explainer(model, data, {"attributes": {"city": {"levels": [level, "Bern"]}}})
    wider = xlogic.Explainer(model, data, {"attributes": {"city": {"levels": [level, "Zürich", "Bern"]}}})
    assert wider.fairness(["city"]).holds is False


def test_a_name_whose_accents_are_apart_finds_its_column():
    schema = xlogic.Schema.from_dict({"attributes": {"a\u0302ge": {"protected": True}}})
    assert schema.mapping(["âge"]).protected == ("âge",)


def test_json_escapes(tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps({"attributes": {"mood": {"levels": ["\U0001f642", "é"]}}}))
    assert xlogic.Schema.load(tmp_path / "schema.json").attributes[0].levels == ("\U0001f642", "é")

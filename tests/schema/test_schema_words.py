"""The keys that give a notice its words."""

import pytest

from xlogic import Schema, SchemaError
from xlogic.schema import yaml_text

WORDS = {"label": "Income", "unit": "$", "reason": "Income: too low", "level_labels": {0: "No", "007": "Yes"}}


@pytest.mark.parametrize(("declined", "classes"), [(0, (0,)), ("No", ("No",)), ([False, "refer"], (False, "refer"))])
def test_words_survive_saving(declined, classes):
    schema = Schema.from_dict({"declined": declined, "attributes": {"income": WORDS}})
    again = Schema.from_dict(*yaml_text.read(schema.to_yaml(), "saved"))
    assert again == schema and again.declined == classes
    assert {key: getattr(again.attributes[0], key) for key in WORDS} == WORDS


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"label": ["Income"]}, "expected some words"),
        ({"unit": " "}, "expected some words"),
        ({"levels": ["low"], "level_labels": {"Low": "small"}}, "did you mean 'low'"),
        ({"parts": ["a"], "unit": "$"}, "move `unit` to its parts"),
    ],
)
def test_bad_words_are_refused(facts, message):
    with pytest.raises(SchemaError, match=message):
        Schema.from_dict({"attributes": {"income": facts}})

"""A certificate whose proofs are sound must not print a claim other than the one that they prove."""

import json

import pandas as pd
import pytest
from examples import tabulated
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.proofs import checker
from xlogic.proofs.identity import confirm


def written(result, folder):
    result.certificate(folder / "proof.json")
    return json.loads((folder / "proof.json").read_text())


def unfair():
    """Men in the north get another class than women there."""
    values = {"sex": ["female", "male"], "region": ["north", "south"]}
    return xlogic.Explainer(*tabulated(values, lambda sex, region: (sex, region) == ("male", "north")))


@pytest.fixture
def forged(tmp_path):
    """The claim that the model ignores sex, with a proof for any domain in which sex cannot matter."""
    given = written(unfair().fairness(["sex"]), tmp_path)
    given["claims"][0].update(pair=None, proofs=[[{"steps": [{}], "bonus": 1e-5}]])
    with pytest.raises(checker.Invalid, match="does not rule out"):
        checker.check(given)
    return given


def test_a_constraint_that_allows_nothing_cannot_hide(forged):
    forged["domains"][0]["constraints"].append({"label": "", "boxes": []})
    with pytest.raises(checker.Invalid, match="allows no row"):
        checker.check(forged)


@pytest.mark.parametrize("extent", [{"min": -2, "max": -1}, {"min": 0.6, "whole": False}])
def test_a_level_that_is_left_out_is_not_printed_as_allowed(forged, extent):
    forged["domains"][0]["features"][0].update(extent)
    with pytest.raises(checker.Invalid, match="category's range"):
        checker.check(forged)


def test_a_far_range_is_not_printed_as_any_number(forged):
    forged["model"]["features"][1]["levels"] = None
    forged["domains"][0]["features"][1].update(min=2e38, max=3e38, whole=False)
    assert '  "region" is from 2e+38 to 3e+38' in checker.check(forged)


def test_a_type_in_which_the_steps_overflow_is_said_aloud(tmp_path):
    """Read as float16, this model gives every income the same class."""
    data = pd.DataFrame({"income": range(0, 200_000, 1000)}, dtype=float)
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(data, data["income"] > 150_000)
    given = written(xlogic.Explainer(model, data).abductive(data.iloc[0]), tmp_path)
    assert checker.check(given)[-1] == '  "income" is any number'
    given["model"]["features"][0]["dtype"] = "float16"
    assert checker.check(given)[-1] == '  "income" is any number, as float16'


def with_idle_feature(given, name):
    """The claim becomes one about a feature that no tree reads."""
    given["model"]["features"].append(given["model"]["features"][0] | {"name": name})
    given["domains"][0]["features"].append({"cuts": [], "open": [[0, 1]], "min": 0, "max": 1, "whole": True})
    given["claims"][0]["features"] = [2]
    return given


def test_a_claim_cannot_move_to_a_namesake(forged):
    with pytest.raises(checker.Invalid, match="same name"):
        checker.check(with_idle_feature(forged, "sex"))


def test_the_model_is_not_confirmed_with_a_feature_that_it_lacks(forged):
    assert "Holds: " in checker.check(with_idle_feature(forged, "Sex"))[0]
    with pytest.raises(checker.Invalid, match="not the model's columns"):
        confirm(unfair().model, forged)


def test_names_that_only_the_certificate_gives_are_said_aloud(tmp_path):
    data = (unfair().data == ["male", "north"]).astype(int)
    model = DecisionTreeClassifier().fit(data.to_numpy(), data["sex"])
    schema = {"attributes": {"job": {"dummies": {"cook": None, "nurse": "sex"}}}}
    given = written(xlogic.Explainer(model, data, schema).abductive(data.iloc[0]), tmp_path)
    assert '0/1 columns: [["cook", null], ["nurse", "sex"]]' in "\n".join(checker.check(given))
    assert 'on trust, in order: ["sex", "region"]' in confirm(model, given)


def test_a_group_that_counts_towards_responsibility_cannot_go_unshown(tmp_path):
    given = written(unfair().responsibility({"sex": "female", "region": "south"}), tmp_path)
    del given["claims"][0]["causes"]["region"]
    with pytest.raises(checker.Invalid, match="no score"):
        checker.check(given)


def test_a_refusal_cannot_forge_a_line(tmp_path, capsys):
    def refuse(certificate):
        raise checker.Invalid("a name\nproof.json: valid")

    written(unfair().fairness(["sex"]), tmp_path)
    assert checker.main([str(tmp_path / "proof.json")], refuse) == 1
    assert len(capsys.readouterr().out.splitlines()) == 1

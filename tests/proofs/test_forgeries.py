"""A certificate whose proofs are sound must not print a claim other than the one that they prove."""

import json
from itertools import product
from random import Random

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xlogic
from examples import tabulated
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge
from xlogic.proofs.searching import SearchingJudge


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
    given["version"] = 1  # Then the checker looks for an example itself.
    with pytest.raises(checker.Invalid, match="does not rule out"):
        checker.check(given)
    return given


def test_a_constraint_that_allows_nothing_cannot_hide(forged):
    forged["domains"][0]["constraints"].append({"label": "", "boxes": []})
    with pytest.raises(checker.Invalid, match="allows no row"):
        checker.check(forged)


def test_constraints_that_contradict_each_other_prove_nothing(forged):
    forged["domains"][0]["constraints"] = [{"label": "", "boxes": [{"0": [[k, k + 1]]}]} for k in (0, 1)]
    with pytest.raises(checker.Invalid, match="no row meets"):
        checker.check(forged)


@pytest.mark.parametrize("box", [{"1": []}, {"1": [[0, 1]]}, {"1": [[2, 3]]}])
def test_conditions_that_no_row_of_the_domain_meets_prove_nothing(forged, box):
    forged["domains"][0]["constraints"] = [{"label": "", "boxes": [{"1": [[1, 2]]}]}]
    forged["claims"][0]["box"] = box
    with pytest.raises(checker.Invalid, match="no row meets"):
        checker.check(forged)


def test_version_2_must_show_a_row_of_the_claim(forged):
    forged["version"], forged["claims"][0]["box"] = 2, {"1": [[1, 2]]}
    with pytest.raises(checker.Invalid, match="shows no row"):
        checker.check(forged)
    for example, complaint in (None, "no row meets"), ([0, 0], "example is outside"), ([2, 1], "outside the domain"):
        forged["claims"][0]["example"] = example
        with pytest.raises(checker.Invalid, match=complaint):
            checker.check(forged)
    forged["claims"][0]["example"] = [0, 1]
    assert checker.check(forged)[-1].startswith('Holds: rows where "region" is "south" ')


def test_what_keeps_a_feature_from_differing_is_said_aloud(forged):
    forged["domains"][0]["constraints"] = [{"label": "", "boxes": [{"0": [[0, 1]]}]}]
    assert 'the constraints limit "sex"' in checker.check(forged)[-1]
    forged["domains"][0]["constraints"], forged["domains"][0]["features"][0]["open"] = [], [[0, 1]]
    lines = checker.check(forged)
    assert lines[2] == '  "sex" is "female", and never "male"' and '"sex" has only one value' in lines[-1]


def test_a_version_1_domain_is_valid_exactly_if_it_has_a_row(forged):
    """The domains are random clauses over bits, and some are too hard for the checker alone."""
    count, random, outcomes = 6, Random(0), set()
    for k in range(count):
        with_idle_feature(forged, f"bit {k}")["domains"][0]["features"][-1].update(cuts=[0], open=[[0, 2]])

    def outcome(judge):
        try:
            return bool(checker.check(forged, judge=judge))
        except checker.Invalid:
            return False
        except checker.Undecided:
            return None

    for _ in range(60):
        clauses = [[(v, random.randrange(2)) for v in random.sample(range(count), 3)] for _ in range(28)]
        rules = [{"label": "", "boxes": [{str(2 + v): [[bit, bit + 1]]} for v, bit in some]} for some in clauses]
        forged["domains"][0]["constraints"] = rules
        rows = product((0, 1), repeat=count)
        has_row = any(all(any(row[v] == bit for v, bit in some) for some in clauses) for row in rows)
        alone = outcome(checker.Judge())
        assert outcome(SearchingJudge()) == has_row and alone in (has_row, None)
        outcomes.add((has_row, alone))
    assert outcomes >= {(True, True), (True, None), (False, None)}


def test_a_counterfactual_cannot_be_impossible_for_want_of_any_allowed_row(tmp_path):
    given = written(unfair().counterfactual({"sex": "female", "region": "north"}), tmp_path)
    given["claims"][0].update(moves={"0": []}, point=None, budget=None, proofs=[{"steps": [{}]}])
    with pytest.raises(checker.Invalid, match="leave out the row itself"):
        checker.check(given)


def test_a_loose_bound_stands_beside_the_cost(tmp_path):
    given = written(unfair().counterfactual({"sex": "female", "region": "south"}), tmp_path)
    given["claims"][0].update(budget=0.5, proofs=[{"steps": [{}]}])
    assert checker.check(given)[-1].startswith(
        "  That costs 2.0. No row of another class where anything holds costs 0.5"
    )


@pytest.mark.parametrize("extent", [{"min": -2, "max": -1}, {"min": 0.6, "whole": False}])
def test_a_level_that_is_left_out_is_not_printed_as_allowed(forged, extent):
    forged["domains"][0]["features"][0].update(extent)
    with pytest.raises(checker.Invalid, match="category's range"):
        checker.check(forged)


def test_a_level_cannot_stand_in_for_another(forged):
    forged["model"]["features"][0]["levels"] = ["male", "male"]
    with pytest.raises(checker.Invalid, match="a level twice"):
        checker.check(forged)


def test_a_far_range_is_not_printed_as_any_number(forged):
    forged["model"]["features"][1].update(levels=None, dtype="float64")
    forged["domains"][0]["features"][1].update(min=2e38, max=3e38, whole=False)
    assert '  "region" is from 2e+38 to 3e+38' in checker.check(forged)


def test_a_type_in_which_the_steps_overflow_is_said_aloud(tmp_path):
    """Read as float16, this model gives every income the same class."""
    data = pd.DataFrame({"income": range(0, 200_000, 1000)}, dtype=float)
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(data, data["income"] > 150_000)
    given = written(xlogic.Explainer(model, data).abductive(data.iloc[0]), tmp_path)
    assert checker.check(given)[2] == '  "income" is any number'
    given["model"]["features"][0]["dtype"] = "float16"
    assert checker.check(given)[2] == '  "income" is any number, as float16'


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
    assert "Holds: " in "".join(checker.check(with_idle_feature(forged, "Sex")))
    with pytest.raises(checker.Invalid, match="not the model's columns"):
        checker.check(forged, judge=ModelJudge(unfair().model))


def test_names_that_only_the_certificate_gives_are_said_aloud(tmp_path):
    data = (unfair().data == ["male", "north"]).astype(int)
    model = DecisionTreeClassifier().fit(data.to_numpy(), data["sex"])
    schema = {"attributes": {"job": {"dummies": {"cook": None, "nurse": "sex"}}}}
    given = written(xlogic.Explainer(model, data, schema).abductive(data.iloc[0]), tmp_path)
    assert '0/1 columns: [["cook", null], ["nurse", "sex"]]' in "\n".join(checker.check(given))
    assert 'on trust, in order: ["sex", "region"]' in checker.check(given, judge=ModelJudge(model))[1]


def test_a_group_that_counts_towards_responsibility_cannot_go_unshown(tmp_path):
    given = written(unfair().responsibility({"sex": "female", "region": "south"}), tmp_path)
    del given["claims"][0]["causes"]["region"]
    with pytest.raises(checker.Invalid, match="no score"):
        checker.check(given)


def test_a_refusal_cannot_forge_a_line(tmp_path, capsys):
    class Refusing(checker.Judge):
        def of_model(self, certificate):
            raise checker.Invalid("a name\nproof.json: valid")

    written(unfair().fairness(["sex"]), tmp_path)
    assert checker.main([str(tmp_path / "proof.json")], Refusing()) == 1
    assert len(capsys.readouterr().out.splitlines()) == 1

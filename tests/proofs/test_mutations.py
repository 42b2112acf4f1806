"""The checker rejects every certificate whose claim is false, however it came to be."""

import json
import random
from copy import deepcopy
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import xlogic
from xlogic.proofs import checker

NAMES, VALUES = list("abcdef"), range(4)
POINTS = np.array(list(product(VALUES, repeat=len(NAMES))), float)


@cache
def explainer():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.integers(4, size=(400, len(NAMES))), columns=NAMES)
    labels = np.sin(data @ generator.normal(size=len(NAMES)) / 2) + generator.normal(size=len(data)) / 2 > 0
    model = RandomForestClassifier(12, max_depth=4, random_state=0).fit(data, labels)
    return xlogic.Explainer(
        model, data, xlogic.Schema.from_dict({"attributes": {n: {"min": 0, "max": 3} for n in NAMES}})
    )


@cache
def certificate(query, row):
    with TemporaryDirectory() as folder:
        getattr(explainer(), query)(explainer().data.iloc[row]).certificate(path := Path(folder, "proof.json"))
        return json.loads(path.read_text())


def accepts(given):
    try:
        return bool(checker.check(checker.read(json.dumps(given).encode())))
    except (checker.Invalid, checker.Unreadable):
        return False


def classes(model):
    """The class of every point, by the certificate's own model."""

    def scores(nodes, place, points):
        if len(nodes[place]) == 1:
            return np.tile(nodes[place][0], (len(points), 1))
        feature, starts_right, thresholds, _, *children = nodes[place]
        right = (bool(starts_right) + (points[:, [feature]] > np.array(thresholds)).sum(axis=1)) % 2 == 1
        total = np.zeros((len(points), 2))
        total[~right], total[right] = (
            scores(nodes, c, points[side]) for c, side in zip(children, (~right, right), strict=True)
        )
        return total

    return (sum((scores(tree["nodes"], 0, POINTS) for tree in model["trees"]), np.array(model["start"])) / 12).argmax(
        axis=1
    )


def numbers(value):
    """Each place in some JSON that holds a number."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from numbers(item)
        elif type(item) in (int, float):
            yield value, key


def disturb(part, generator, count):
    places = list(numbers(part))
    for holder, key in generator.sample(places, min(count, len(places))):
        old = holder[key]
        holder[key] = generator.choice([0, -old, 2 * old, old + 1, old - 1, -1000 * old])


def false_claims(row):
    """Certificates that claim more than is true, each with the proofs of the true claim."""
    reason = certificate("abductive", row)
    for name in reason["claims"][0]["fixed"]:
        (dropped := deepcopy(reason))["claims"][0]["fixed"].remove(name)
        dropped["claims"][0]["needed"] = None
        yield dropped
    nearest = deepcopy(certificate("counterfactual", row))
    nearest["claims"][0]["budget"] += 1e-5
    yield nearest
    (impossible := deepcopy(nearest))["claims"][0].update(budget=None, point=None)
    yield impossible
    scores = certificate("responsibility", row)
    for name, cause in scores["claims"][0]["causes"].items():
        if cause["fewest"]:
            weaker = deepcopy(scores)
            causes = {name: deepcopy(cause) | {"fewest": cause["fewest"] + 1, "witness": None}}
            weaker["claims"][0]["causes"] = causes | {n: {"fewest": 0, "witness": None} for n in NAMES if n != name}
            yield weaker


@pytest.mark.parametrize("row", range(4))
def test_no_change_to_its_proof_makes_a_false_claim_pass(row):
    generator = random.Random(row)
    assert all(accepts(certificate(query, row)) for query in ("abductive", "counterfactual", "responsibility"))
    for false in false_claims(row):
        assert not accepts(false)
        for _ in range(8):
            mutant = deepcopy(false)
            claim = mutant["claims"][0]
            proofs = next(iter(claim["causes"].values()))["proofs"] if "causes" in claim else claim["proofs"]
            disturb(proofs, generator, generator.choice([1, 3, 100]))
            assert not accepts(mutant)
            proofs[0]["steps"] = generator.choice([[], [{}], proofs[0]["steps"][:-1], proofs[0]["steps"][1:]])
            assert not accepts(mutant)


@pytest.mark.parametrize("row", range(4))
def test_a_changed_leaf_threshold_or_row_passes_only_if_the_claim_is_still_true(row):
    generator, falsehoods = random.Random(row), 0
    for _ in range(60):
        mutant = deepcopy(certificate("abductive", row))
        claim, nodes = mutant["claims"][0], [node for tree in mutant["model"]["trees"] for node in tree["nodes"]]
        disturb([node[0] if len(node) == 1 else node[2] for node in nodes], generator, generator.choice([1, 10, 100]))
        if generator.random() < 0.2:
            claim["row"][generator.randrange(len(NAMES))] = float(generator.choice(VALUES))
        flips, same = classes(mutant["model"]) != claim["class"], claim["row"] == POINTS
        fixed = [NAMES.index(name) for name in claim["fixed"]]
        is_true = not flips[same[:, fixed].all(axis=1)].any()
        is_true &= all(flips[same[:, [g for g in fixed if g != f]].all(axis=1)].any() for f in fixed)
        falsehoods += not is_true
        assert is_true or not accepts(mutant)
    assert falsehoods >= 5


def test_a_missing_branch_or_a_narrowed_split_is_rejected():
    found = 0
    for row in range(6):
        given = certificate("responsibility", row)
        for name, cause in given["claims"][0]["causes"].items():
            steps = cause.get("proofs", [{"steps": []}])[0]["steps"]
            if steps and "split" in steps[0]:
                found += 1
                for mutant_steps in steps[:-1], steps[1:], [steps[0] | {"order": 2}, *steps[1:-1]], [*steps, {}]:
                    mutant = deepcopy(given)
                    mutant["claims"][0]["causes"][name]["proofs"][0]["steps"] = mutant_steps
                    assert not accepts(mutant)
    assert found


def test_a_narrowed_domain_is_rejected_or_said_aloud():
    given = deepcopy(certificate("abductive", 0))
    given["claims"][0]["needed"] = None
    free = next(f for f, name in enumerate(NAMES) if name not in given["claims"][0]["fixed"])
    value = given["claims"][0]["row"][free]
    given["domains"][0]["features"][free].update(min=value, max=value)
    assert f'  "{NAMES[free]}" is {value}, whole' in checker.check(given)
    given["domains"][0]["features"][free].update(open=[])
    assert not accepts(given)


def test_a_truncated_or_newer_file_is_never_passed(tmp_path, capsys):
    text = json.dumps(certificate("abductive", 0))
    for content in "", text[:100], text[:-1], "[]", text.replace('"version": 2', '"version": 3'):
        (tmp_path / "proof.json").write_text(content)
        assert checker.main([str(tmp_path / "proof.json")]) == 2
    assert "valid" not in capsys.readouterr().out
    assert not accepts(certificate("abductive", 0) | {"claims": []})

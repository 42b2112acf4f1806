"""Certificates at the record level: true ones are accepted, by the lone checker too, and false ones are not."""

import copy
import json

import pytest
from ledgers import ledger

import xlogic
from xlogic.proofs import checker

RECORD = {"level": "record"}


def certified(result, folder):
    result.certificate(folder / "proof.json", 600)  # A linear model takes much of the default minute.
    return json.loads((folder / "proof.json").read_text())


def flippable(world, most):
    """The row of an account whose class takes several deletions to flip."""
    rows = (world.rows.loc[[account]] for account in world.accounts(40, most))
    return next(row for row in rows if 2 <= world.explainer.counterfactual(row, **RECORD).cost < most)


@pytest.mark.parametrize(
    ("model", "options", "most"),
    [
        ("lightgbm", {}, 8),
        ("lightgbm", {"chain": True}, 8),
        ("lightgbm", {"classes": 3}, 6),
        ("forest", {"whole": True, "chain": True}, 6),
        ("logistic", {}, 4),
    ],
    ids=str,
)
def test_the_three_main_answers_are_certified(model, options, most, tmp_path):
    world = ledger(model, **options)
    found = world.explainer.explain(flippable(world, most), **RECORD)
    said = "\n".join(checker.check(certified(found, tmp_path)))
    kept, deleted = (", ".join(map(json.dumps, n)) for n in (found.abductive.features, found.counterfactual.deleted))
    assert f"Sufficient: with {kept} kept" in said and "Minimal: that fails" in said
    assert f"Deleting {deleted} changes" in said
    assert f"No deletion of {found.counterfactual.cost - 1:g} records or fewer gives another class" in said
    for name, score in found.responsibility.scores.items():
        assert f'    "{name}": {f"1/{round(1 / score)}" if score else 0}\n' in said + "\n"


def test_other_answers_and_verdicts_are_certified(tmp_path):
    world = ledger("lightgbm", classes=3)
    explainer, row = world.explainer, flippable(world, 6)
    nearest = explainer.counterfactual(row, **RECORD)
    first, reason = nearest.deleted[0], explainer.abductive(row, **RECORD).features
    answers = {
        "records or fewer among": explainer.contrastive(row, exclude=[], **RECORD),
        "records or fewer gives": explainer.contrastive(row, smallest=True, **RECORD),
        f'"{first}"': explainer.counterfactual(row, immutable=[first], **RECORD),
        "of weight": explainer.counterfactual(row, nearest.new_prediction, weights={first: 0.25}, **RECORD),
        "of 1 records or fewer": explainer.counterfactual(row, max_changes=1, **RECORD),
        "Sufficient": explainer.verify(row, reason, **RECORD),
        "Deleting": explainer.verify(row, reason[1:], **RECORD),
        "No deletion": explainer.verify_counterfactual(row, nearest.deleted, nearest=True, **RECORD),
    }
    for words, answer in answers.items():
        assert words.removesuffix(" among") in "\n".join(checker.check(certified(answer, tmp_path)))
    with pytest.raises(xlogic.QueryError, match="no claim about records states a smallest reason"):
        explainer.abductive(row, smallest=True, **RECORD).certificate(tmp_path / "none.json")
    with pytest.raises(xlogic.QueryError, match="no formula states an answer about records"):
        nearest.smtlib(tmp_path / "none.smt2")


def test_a_false_claim_is_invalid(tmp_path):
    world = ledger("lightgbm", chain=True)
    true = certified(world.explainer.explain(flippable(world, 8), **RECORD), tmp_path)

    def rejects(claim, change):
        false = copy.deepcopy(true)
        change(false["claims"][claim], false["claims"][claim]["facts"])
        with pytest.raises(checker.Invalid):
            checker.check(false)

    def first_cause(facts):
        return next(cause for cause in facts[0]["causes"] if cause["witness"])

    rejects(0, lambda _, facts: facts[0].update(kept=facts[0]["kept"][1:], needed=None))
    rejects(0, lambda _, facts: facts[0]["needed"][0].update(deleted=[]))
    rejects(0, lambda claim, _: claim["aggregates"][1]["values"].__setitem__(-1, 1e4))
    rejects(1, lambda _, facts: facts[0].update(deleted=facts[0]["deleted"][1:]))
    rejects(1, lambda _, facts: facts[1].update(budget=facts[1]["budget"] + 1))
    rejects(1, lambda _, facts: facts[1].update(weights=[0.0] * len(facts[1]["weights"])))
    rejects(2, lambda _, facts: facts[0].update(common=facts[0]["common"] + 1))
    rejects(2, lambda _, facts: first_cause(facts).update(fewest=7, differing=[]))
    rejects(2, lambda _, facts: first_cause(facts)["witness"].reverse())

"""Every query at the record level against brute force over all subsets of up to 10 records."""

import numpy as np
import pytest
from ledgers import Ledger, ledger

RECORD = {"level": "record"}
RATIOS = ("share", "spent / total"), ("rate", "withdrawals / payments"), ("spread", "(largest - least) * age")
TAME = ("rate", "withdrawals / (payments + 1)"), ("left", "total - 2 * spent"), ("peak", "largest / (age + payments)")
CASES = [
    ("lightgbm", {}),
    ("lightgbm", {"chain": True}),
    ("lightgbm", {"classes": 3}),
    ("xgboost", {"whole": True}),
    ("forest", {"whole": True, "chain": True}),
    ("no gaps", {}),
    ("logistic", {}),
    ("logistic", {"chain": True, "classes": 3}),
    ("vote", {}),
    ("lightgbm", {"formulas": RATIOS}),
    ("forest", {"whole": True, "chain": True, "formulas": TAME}),
    ("logistic", {"formulas": TAME}),
]


def require_reasons(explainer, row, truth):
    reason, smallest = explainer.abductive(row, **RECORD), explainer.abductive(row, smallest=True, **RECORD)
    assert reason.proved and frozenset(reason.features) in truth.reasons
    assert smallest.proved and frozenset(smallest.features) in truth.reasons
    assert len(smallest.features) == min(map(len, truth.reasons))
    assert sorted(name for frame in reason.records.values() for name in frame.index) == sorted(reason.features)


def require_flips(explainer, row, truth):
    minimal, nearest = explainer.contrastive(row, **RECORD), explainer.counterfactual(row, **RECORD)
    assert minimal.proved and nearest.proved
    if not truth.flips:
        assert minimal.features is None and nearest.row is None
        return
    assert frozenset(minimal.features) in truth.contrastive
    assert nearest.cost == len(nearest.deleted) == min(map(len, truth.flips))
    assert nearest.new_prediction == truth.classes[frozenset(nearest.deleted)] != truth.label
    assert nearest.row.iloc[0].to_dict() == pytest.approx(truth.rows[frozenset(nearest.deleted)], nan_ok=True)
    assert explainer.model.predict(nearest.row)[0] == nearest.new_prediction


def require_responsibility(explainer, row, truth):
    found = explainer.responsibility(row, **RECORD)
    assert found.proved
    assert found.scores.to_dict() == {name: float(truth.responsibility(name)) for name in truth.names}
    for name, first in found.deleted.items():
        assert 1 / (1 + len(first)) == found.scores[name]
        assert truth.classes[frozenset(first)] == truth.label != truth.classes[frozenset({*first, name})]


@pytest.mark.parametrize(("model", "options"), CASES, ids=str)
def test_the_main_answers_equal_brute_force(model, options):
    world, flips = ledger(model, **options), 0
    for account in world.accounts(4):
        truth, row = world.truth(account), world.rows.loc[[account]]
        for require in require_reasons, require_flips, require_responsibility:
            require(world.explainer, row, truth)
        flips += bool(truth.flips)
    assert flips


@pytest.mark.parametrize(("model", "options"), CASES[1:2] + CASES[6:7], ids=str)
def test_enumeration_and_what_rests_on_it(model, options):
    world = ledger(model, **options)
    for account in world.accounts(3, most=7)[:2]:
        explainer, truth, row = world.explainer, world.truth(account), world.rows.loc[[account]]
        assert {frozenset(one.features) for one in explainer.all_abductive(row, **RECORD)} == truth.reasons
        assert {frozenset(one.features) for one in explainer.all_contrastive(row, **RECORD)} == truth.contrastive
        shares, minimal = explainer.attribution(row, **RECORD), explainer.responsibility(row, "minimal", **RECORD)
        for name in sorted(truth.names):
            is_in = [name in reason for reason in truth.reasons]
            assert explainer.necessary(row, name, **RECORD).holds == all(is_in)
            assert explainer.relevant(row, name, **RECORD).holds == any(is_in)
            assert explainer.verify_irrelevant(row, name, **RECORD).holds == (not any(is_in))
            assert shares.scores[name] == pytest.approx(np.mean(is_in))
            assert minimal.scores[name] == max((1 / len(one) for one in truth.contrastive if name in one), default=0)


def test_a_counterfactual_obeys_its_options():
    world, random = ledger("lightgbm", classes=3), np.random.default_rng(0)
    for account in world.accounts(4)[:3]:
        truth, row, names = world.truth(account), world.rows.loc[[account]], sorted(world.truth(account).names)
        weights, target = dict(zip(names, random.integers(0, 9, len(names)) / 4, strict=True)), (truth.label + 1) % 3
        allowed = [one for one in truth.flips if truth.classes[one] == target and names[0] not in one]
        found = world.explainer.counterfactual(row, target, weights=weights, immutable=names[:1], **RECORD)
        assert found.proved and found.cost == min((sum(map(weights.get, one)) for one in allowed), default=np.inf)
        capped = world.explainer.counterfactual(row, max_changes=1, **RECORD)
        assert capped.proved and bool(capped.deleted) == any(len(one) == 1 for one in truth.flips)
        left = truth.flips
        for one in world.explainer.counterfactuals(row, 3, **RECORD):
            assert one.proved and one.cost == min(map(len, left), default=np.inf)
            assert not left or frozenset(one.deleted) in left
            left = [flip for flip in left if not flip >= set(one.deleted)]


def test_deletions_obey_the_schema():
    more = {"payments": {"max": 10}, "total": {"max": 700}, "usual": {"missing": False}}
    world = Ledger(
        "lightgbm", more=more | {"constraints": ["withdrawals >= 2 or payments != 3", "spent <= total + 40"]}
    )

    def allowed(rows):
        is_bounded = (rows.total <= 700) & rows.usual.notna()
        return is_bounded & ((rows.withdrawals >= 2) | (rows.payments != 3)) & (rows.spent <= rows.total + 40)

    accounts = [account for account in world.accounts(9, most=8) if allowed(world.rows.loc[[account]]).all()]
    assert len(accounts) > 3
    for account in accounts[:4]:
        for require in require_reasons, require_flips, require_responsibility:
            require(world.explainer, world.rows.loc[[account]], world.truth(account, allowed))


def test_verdicts_equal_brute_force():
    world, random = ledger("lightgbm", chain=True), np.random.default_rng(1)
    explainer, outcomes = world.explainer, set()
    for account in world.accounts(4, most=8)[:3]:
        truth, row = world.truth(account), world.rows.loc[[account]]
        guesses = [frozenset(name for name in sorted(truth.names) if random.random() < share) for share in (0.3, 0.8)]
        for names in *guesses, min(truth.reasons, key=sorted), *truth.flips[:1]:
            verdict = explainer.verify(row, sorted(names), minimal=True, **RECORD)
            assert (verdict.sufficient, verdict.holds) == (truth.suffices(names), names in truth.reasons)
            assert verdict.sufficient or (frozenset(verdict.deleted) in truth.flips and not names & {*verdict.deleted})
            recourse = explainer.verify_counterfactual(row, sorted(names), nearest=True, **RECORD)
            assert recourse.flips == (names in truth.flips)
            assert recourse.holds == (names in truth.flips and len(names) == len(truth.flips[0]))
            outcomes |= {("reason", verdict.holds), ("flip", recourse.holds)}
        name = min(truth.names)
        assert explainer.verify_responsibility(row, name, float(truth.responsibility(name)), **RECORD).holds
        assert explainer.verify_responsibility(row, name, 0.77, **RECORD).holds is False
    assert len(outcomes) == 4

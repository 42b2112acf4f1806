"""The engine "auto". Turns are made tiny here, so that the rival settles even small problems."""

import threading
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from random_problems import POINTS, VARIABLES, place_of, random_problem
from sklearn.ensemble import GradientBoostingClassifier

import xlogic
from xlogic.clock import NEVER, Deadline
from xlogic.problem.cost import Cost
from xlogic.processes import Parcel, pooled
from xlogic.proofs.identity import fingerprint
from xlogic.solvers import open_oracle
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Sat
from xlogic.solvers.race import backend, rival

AUTO = Options(race=True)


@pytest.fixture(params=[(4, 10**9), (4, 1), (300, 1000)], ids=["short rounds", "long rounds", "both"])
def turns(request, monkeypatch):
    """The answers of the rival's turns."""
    first, long = request.param
    monkeypatch.setattr(backend, "FIRST_TURN", first)
    monkeypatch.setattr(backend, "LONG_TURN", long)
    monkeypatch.setattr(backend, "SHARE", 30.0)
    monkeypatch.setattr(backend, "TANGLED_SHARE", 30.0)
    monkeypatch.setattr(rival, "RUN_PRICE", 0)
    answers, turn = [], rival.Rival._turn
    monkeypatch.setattr(rival.Rival, "_turn", lambda *given: answers.append(turn(*given)) or answers[-1])
    return answers


def answers_on(cores, monkeypatch, ask):
    monkeypatch.setattr(rival, "has_second_core", lambda: cores > 1)
    return ask()


@pytest.mark.parametrize("kind", ["cells", "linear", "compared"])
def test_answers_are_right_and_the_same_on_any_number_of_cores(kind, turns, monkeypatch):
    def ask():
        found = []
        for seed in range(12 if kind == "cells" else 4):
            given = random_problem(seed, kind)
            problem = replace(given.problem, instance=None) if kind == "cells" and seed % 4 < 2 else given.problem
            oracle, space = open_oracle(problem, AUTO), problem.space
            cost = Cost(np.zeros(len(space.open)), 0.3 * (np.arange(len(space)) < VARIABLES), np.zeros(len(space)))
            for box in given.boxes(5):
                answer, best = oracle.solve(box, NEVER), oracle.minimize(box, cost, NEVER)
                witnesses = given.witnesses_in(box)
                assert isinstance(answer, Sat) == witnesses.any()
                assert best.proved and best.cost == pytest.approx(0.3 * POINTS[witnesses].sum(1).min(initial=np.inf))
                points = [place_of(answer.values), place_of(best.values)] if witnesses.any() else []
                assert witnesses[points].all()
                found.append(points)
        return found

    assert answers_on(1, monkeypatch, ask) == answers_on(2, monkeypatch, ask)
    assert any(turns)


def tangled(options, rules):
    """A booster on yes-or-no options, a few rows, and rules of three options each, which the first two rows obey."""
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.integers(2, size=(500, options))).add_prefix("f")
    model = GradientBoostingClassifier(n_estimators=12, random_state=0).fit(table, table.iloc[:, :9].sum(axis=1) > 4)
    drawn = ((random.choice(options, 3, replace=False), random.integers(2, size=3)) for _ in range(3 * rules))
    clauses = [one for one in drawn if (table.to_numpy()[:2, one[0]] == one[1]).any(axis=1).all()][:rules]
    texts = [" or ".join(f"f{k} == {value}" for k, value in zip(*one, strict=True)) for one in clauses]
    return model, table[:20], {"entities": {"Order": {"attributes": list(table)}}, "constraints": texts}, clauses


@pytest.mark.filterwarnings("ignore:.*constraint")
def test_a_range_under_many_constraints_is_that_of_every_row(turns):
    model, data, schema, clauses = tangled(12, 28)
    every = np.array(list(product(range(2), repeat=12)))
    obeying = every[np.all([(every[:, columns] == values).any(axis=1) for columns, values in clauses], axis=0)]
    scores = model.predict_proba(pd.DataFrame(obeying, columns=data.columns))[:, 1]
    found = xlogic.Explainer(model, data, schema).score_range()
    assert found.proved and (found.low, found.high) == pytest.approx((scores.min(), scores.max()))
    assert any(turns)


@pytest.mark.filterwarnings("ignore:.*constraint")
def test_what_defeats_the_search_is_proved_alike_whatever_the_cores_and_the_earlier_questions(monkeypatch):
    model, data, schema, _ = tangled(80, 300)
    explainer = xlogic.Explainer(model, data, schema, time_limit=300)

    def ask():
        reason, scores = explainer.abductive(data.iloc[0], smallest=True), explainer.score_range()
        assert reason.proved and scores.proved
        return reason.features, scores.low, scores.high, str(scores)

    first, plain = answers_on(1, monkeypatch, ask), xlogic.Explainer(model, data, schema, engine="sat", time_limit=300)
    explainer.abductive(data.iloc[1])
    assert answers_on(2, monkeypatch, ask) == first
    assert len(plain.abductive(data.iloc[0], smallest=True).features) == len(first[0])
    assert (plain.score_range().low, plain.score_range().high) == pytest.approx(first[1:3])


def test_an_interrupted_round_leaves_no_thread_behind(monkeypatch):
    def endless(_, box, budget, deadline):
        while True:
            deadline.check()

    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr(rival.Rival, "_turn", endless)
    monkeypatch.setattr(rival, "has_second_core", lambda: True)
    opponent, before = rival.Rival(random_problem(0, "cells").problem), threading.active_count()
    opponent.earn(1e12)
    with pytest.raises(KeyboardInterrupt):
        opponent.round_with(interrupted, True, None, backend.Budget(), Deadline.after(600))
    assert threading.active_count() == before


def test_a_worker_takes_no_second_core(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    model, data, _, _ = tangled(12, 0)
    explainer = xlogic.Explainer(model, data)
    parcel = Parcel.of(fingerprint(explainer.core.binding.source), lambda _: None, explainer)
    assert list(pooled(lambda *_: rival.has_second_core(), parcel, [0], 2)) == [False]

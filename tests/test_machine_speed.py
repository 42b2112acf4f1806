"""What is proved must be the same on a fast machine and on a slow one."""

from itertools import chain, combinations, product, repeat
from math import inf

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import xlogic
from xlogic.algorithms.deletion import delete
from xlogic.clock import Deadline
from xlogic.solvers.fast_deletion import DROPPED, UNDECIDED

SIZE = 6


def deletion_on(monkeypatch, sufficient_sets, seconds, limit):
    """The items that are left and whether all are decided, if each question takes the seconds listed for it."""
    now, status = [0.0], np.full(SIZE, UNDECIDED)
    monkeypatch.setattr("xlogic.clock.monotonic", lambda: now[0])

    def drops(place, turn):
        left = frozenset(np.flatnonzero(status != DROPPED).tolist()) - {place}
        now[0] += min(seconds[left], turn.remaining + 1e-6)
        turn.check()
        return any(one <= left for one in sufficient_sets)

    delete(status, drops, Deadline.after(limit))
    return set(np.flatnonzero(status != DROPPED).tolist()), UNDECIDED not in status


def test_a_finished_deletion_ends_at_the_same_set_however_long_its_questions_take(monkeypatch):
    random, finished = np.random.default_rng(0), []
    subsets = [frozenset(one) for size in range(SIZE + 1) for one in combinations(range(SIZE), size)]
    for _ in range(500):
        sets = [set(random.choice(SIZE, 2, replace=False).tolist()) for _ in range(3)]
        seconds = dict(zip(subsets, random.choice([0.01, 0.5, 20], len(subsets), p=[0.6, 0.2, 0.2]), strict=True))
        left, is_finished = deletion_on(monkeypatch, sets, seconds, 10)
        assert any(one <= left for one in sets)
        assert not is_finished or left == deletion_on(monkeypatch, sets, seconds, inf)[0]
        finished.append(is_finished)
    assert 100 < sum(finished) < 400


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_proved_reason_is_the_same_on_a_machine_that_stalls(monkeypatch):
    """Time passes only in the one stall, so the test itself is the same on every machine."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(500, 8))).add_prefix("x")
    model = MLPClassifier((8,), random_state=0).fit(data, data.sum(axis=1) > 0)
    explainer, proved = xlogic.Explainer(model, data), []
    for _, row in data[:4].iterrows():
        unhurried = explainer.abductive(row, time_limit=inf).features
        for start, seconds in product(range(1, 30), (3, 9)):
            readings = chain(repeat(0, start), repeat(seconds))
            monkeypatch.setattr("xlogic.clock.monotonic", readings.__next__)
            reason = explainer.abductive(row, time_limit=10)
            assert not reason.proved or reason.features == unhurried
            proved.append(reason.proved)
    assert len(proved) / 2 < sum(proved) < len(proved)

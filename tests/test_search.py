"""Models large enough that the search must branch deeply, prune and reprice, against brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import xlogic
from xlogic.solvers.bnb.state import bytes_of_nodes

NAMES = list("abcdefgh")
CONSTRAINTS = [{"iff": "a == 0", "then": "b == 1"}, "c > 0 or d < 2"]


def obeys(table):
    return (((table["a"] == 0) == (table["b"] == 1)) & ((table["c"] > 0) | (table["d"] < 2))).to_numpy()


def check(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.integers(3, size=(600, len(NAMES))), columns=NAMES)
    signal = data @ random.exponential(size=len(NAMES)) ** 2 + 3 * random.normal(size=len(data))
    labels = pd.qcut(signal, [0, 0.8, 1] if seed % 3 else [0, 0.6, 0.8, 1], labels=False)
    forest = RandomForestClassifier(25, max_depth=5, random_state=seed)
    model = (forest if seed % 2 else XGBClassifier(n_estimators=15, max_depth=4, n_jobs=1)).fit(data, labels)
    constrained = seed % 4 > 1
    world = World(model, data, dict.fromkeys(NAMES, range(3)), obeys if constrained else None)
    attributes = {name: {"min": 0, "max": 2} for name in NAMES}
    explainer = xlogic.Explainer(model, data, {"attributes": attributes, "constraints": CONSTRAINTS * constrained})
    for _, row in data[obeys(data)][:2].iterrows():
        truth, result = world.about(row), explainer.explain(row, time_limit=60)
        assert result.proved and frozenset(result.abductive.features) in truth.reasons
        assert result.counterfactual.cost == pytest.approx(truth.distances()[truth.flips].min(initial=np.inf))
        assert result.responsibility.scores.to_dict() == pytest.approx({n: truth.responsibility(n) for n in NAMES})
        assert {frozenset(found.features) for found in explainer.all_abductive(row)} == truth.reasons
        assert {frozenset(found.features) for found in explainer.all_contrastive(row)} == truth.contrasts
        assert len(explainer.abductive(row, smallest=True).features) == min(map(len, truth.reasons))
        for target in model.classes_:
            nearest = truth.distances()[world.classes == target].min(initial=np.inf)
            assert explainer.counterfactual(row, target).cost == pytest.approx(nearest)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shortcuts", ["all", "cut short", "none"])
def test_deep_searches_equal_brute_force(seed, shortcuts, monkeypatch):
    monkeypatch.setattr("xlogic.solvers.counting.FEW_CELLS", 99 * (seed < 3))  # Each way of counting gets half.
    if shortcuts == "all":  # Small trees are taken for deep ones, and each reach is tried.
        monkeypatch.setattr("xlogic.queries.responsibility.DEEP_RUNS", 0)
        monkeypatch.setattr("xlogic.queries.responsibility.NEAR_SHARE", 1)
    else:
        some = int(shortcuts == "cut short")
        monkeypatch.setattr("xlogic.solvers.bnb.backend.MOST_GUESSES", some)
        for shortcut in "bitset_search", "change_search":
            monkeypatch.setattr(f"xlogic.solvers.{shortcut}.backend.EFFORT", some)
            monkeypatch.setattr(f"xlogic.solvers.{shortcut}.backend.QUOTA", 100)
    monkeypatch.setattr("xlogic.queries.responsibility.IDLE_ROUNDS", 0)  # Leave it all to the search.
    check(seed)


def test_a_deep_search_grows_only_the_stacks_that_are_full(monkeypatch):
    """All of them once grew together, which stopped fully grown forests a few splits down."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(3, size=(3000, 12))).add_prefix("x")
    model = RandomForestClassifier(10, random_state=0).fit(data, random.random(len(data)) < 0.1)
    monkeypatch.setattr("xlogic.solvers.bnb.workspace.MOST_BYTES", 4 * 2**20)
    explainer = xlogic.Explainer(model, data, time_limit=60)
    assert all(explainer.abductive(row).proved for _, row in data[:5].iterrows())


@pytest.mark.parametrize("kind", [RandomForestClassifier, XGBClassifier])
def test_rows_that_differ_in_one_of_many_columns_are_predicted_afresh(kind):
    """Only the trees that a row's changes touch are walked again, and columns 64 apart count as one."""
    random = np.random.default_rng(0)
    data = random.normal(size=(400, 150))
    model = kind(n_estimators=70, max_depth=4, random_state=0).fit(data, random.integers(3, size=len(data)))
    rows = np.tile(data[0], (3000, 1))
    for k in range(1, len(rows)):
        rows[k:, random.integers(150)] = random.normal()
    assert (xlogic.Explainer(model, data).predict(rows) == model.predict(rows)).all()


def test_hundreds_of_reasons_are_each_found_once():
    """The flips that shorten later deletions are kept 64 to a word."""
    data = pd.DataFrame(list(product([0, 1], repeat=11))).add_prefix("x")
    model = XGBClassifier(n_estimators=100, max_depth=1, learning_rate=1, n_jobs=1).fit(data, data.sum(axis=1) > 5)
    truth = World(model, data, dict.fromkeys(data, range(2))).about(row := data.iloc[-1])
    explainer = xlogic.Explainer(model, data, {"attributes": {name: {"min": 0, "max": 1} for name in data}})
    found = [frozenset(reason.features) for reason in explainer.all_abductive(row)]
    assert len(found) == len(truth.reasons) > 200 and set(found) == truth.reasons


def test_a_preferred_feature_is_kept_though_its_witness_is_a_tie():
    data = pd.DataFrame([(0, 0), (1, 0), (1, 1), (0, 1)] * 3, columns=["a", "b"])
    target = [label for tied in range(3) for label in (1, 0, 0, tied)]
    explainer = xlogic.Explainer(RandomForestClassifier(2, bootstrap=False, max_features=None).fit(data, target), data)
    for name in data:
        assert explainer.contrastive({"a": 0, "b": 0}, prefer=[name]).features == (name,)


def test_the_limit_on_memory_counts_every_table_of_a_node():
    """A run's leaf and message stand outside its record, and once went uncounted."""
    data = np.random.default_rng(0).normal(size=(100, 4))
    explainer = xlogic.Explainer(RandomForestClassifier(5, random_state=0).fit(data, data[:, 0] > 0), data)
    state = explainer.core.binding.context(data[0], "feature").oracle.seat.state
    state.nodes[1] = state.nodes[0]
    without_runs = bytes_of_nodes(state, 1)
    state.nodes["end_run"][1] += 10
    assert bytes_of_nodes(state, 1) - without_runs == 10 * (12 + 4 + 8)

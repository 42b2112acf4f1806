"""Time limits and Ctrl-C, on a model that no engine can finish."""

import ctypes
import gc
import os
import pickle
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from time import monotonic, sleep

import numpy as np
import pandas as pd
import pytest
from numba.core.codegen import CPUCodeLibrary
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from small_models import world

import xlogic
from xlogic.compiled import compiled

ENGINES = ["auto", "search", "sat", "smt"]
# The promise is half a second, which the benchmarks measure. This only catches a call that ignores its limit.
GRACE = 3.0


@pytest.fixture(scope="module")
def hard():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(2000, 40))).add_prefix("x")
    noisy = random.random(len(data)) < 0.2
    return ExtraTreesClassifier(150, max_depth=7, random_state=0).fit(data, noisy), data


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seconds", [0, 0.3])
def test_out_of_time_is_never_no(hard, engine, seconds):
    model, data = hard
    explainer, row = xlogic.Explainer(model, data, engine=engine, time_limit=seconds), data.iloc[0]

    def ask(query, *arguments, **options):
        began = monotonic()
        result = getattr(explainer, query)(row, *arguments, **options)
        assert monotonic() - began < seconds + GRACE
        assert not result.proved and "Prediction" in str(result)
        return result

    reason = ask("abductive", smallest=True)
    others = data.assign(**{name: row[name] for name in reason.features})
    assert (model.predict(others) == reason.prediction).all()
    found = ask("counterfactual")
    assert found.lower_bound < found.cost and (found.row is None or model.predict(found.row)[0] != found.prediction)
    for kind in "contingency", "minimal", "expected":
        scores = ask("responsibility", kind)
        assert (scores.scores <= scores.upper).all() and (scores.upper > 0).all()
    ask("explain"), ask("attribution"), ask("contrastive", smallest=True)
    every = explainer.all_abductive(row)
    assert all(one.proved for one in every) and not every.complete
    if not seconds:
        assert ask("relevant", "x0").holds is None and ask("necessary", "x0").holds is None


@pytest.mark.parametrize("cost", ["l1", "l0"])
def test_tiny_weights_prove_no_more_than_large_ones(hard, cost):
    model, data = hard
    tiny = dict.fromkeys(data, 1e-12)
    found = xlogic.Explainer(model, data, time_limit=0.5).counterfactual(data.iloc[0], cost=cost, weights=tiny)
    assert not found.proved

    data = pd.DataFrame({"a": range(40)})
    explainer = xlogic.Explainer(DecisionTreeClassifier().fit(data, data.a >= 20), data)
    options = {"cost": cost, "weights": {"a": 1e-12}}
    found = explainer.counterfactual({"a": 0}, **options)
    assert found.proved and found.cost / 1e-12 == pytest.approx(20 if cost == "l1" else 1)
    assert explainer.verify_counterfactual({"a": 0}, {"a": 39}, nearest=True, **options).holds == (cost == "l0")


def test_ctrl_c_is_not_lost_while_compiling(monkeypatch):
    def add(a, b):
        return a + b

    def finalize(library, real=CPUCodeLibrary.finalize):
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()  # As in one of LLVM's callbacks.
        real(library)

    monkeypatch.setattr(CPUCodeLibrary, "finalize", finalize)
    monkeypatch.setattr("numba.core.caching.Cache.load_overload", lambda *_: None)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        compiled(add)(1, 2)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


INTERRUPTED = """
import pickle, sys, xlogic
model, data = pickle.load(open(sys.argv[1], "rb"))
explainer = xlogic.Explainer(model, data, engine=sys.argv[2], time_limit=60)
print("asking", flush=True)
try:
    explainer.counterfactual(data.iloc[0])
except KeyboardInterrupt:
    print("interrupted", flush=True)
print(len(explainer.abductive(data.iloc[0], time_limit=0).features))
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_stops_a_query_and_leaves_the_explainer_usable(hard, engine, tmp_path):
    (tmp_path / "hard").write_bytes(pickle.dumps(hard))
    command = [sys.executable, "-c", INTERRUPTED, tmp_path / "hard", engine]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    cores = os.environ | {"OMP_NUM_THREADS": "2"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=restore, env=cores) as process:
        assert process.stdout.readline() == "asking\n"
        sleep(0.5 if engine == "search" else 5)
        os.kill(process.pid, signal.SIGINT)
        began = monotonic()
        assert process.stdout.readline() == "interrupted\n" and monotonic() - began < GRACE
        assert process.stdout.read() == "40\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_threads_and_pickles_get_the_same_answers(engine):
    given = world("forest", 1)
    explainer, rows = xlogic.Explainer(given.model, given.data, engine=engine), [given.data.iloc[k] for k in range(8)]
    alone = [explainer.abductive(row).features for row in rows]
    with ThreadPoolExecutor(4) as pool:
        assert [result.features for result in pool.map(explainer.abductive, rows)] == alone
    assert [pickle.loads(pickle.dumps(explainer)).abductive(row).features for row in rows[:2]] == alone[:2]


def answer(explainer, query, row):
    """Only what every right answer shares."""
    result = getattr(explainer, query)(row, **({"smallest": True} if query in ("abductive", "contrastive") else {}))
    assert result.proved
    if query == "counterfactual":
        return round(result.cost, 5)
    return result.scores.to_dict() if hasattr(result, "scores") else len(result.features or ())


def test_mixed_queries_from_threads_and_from_a_worker():
    given = world("forest", 1)
    queries = "abductive", "contrastive", "counterfactual", "responsibility", "attribution"
    jobs = [(query, given.data.iloc[k]) for k in range(6) for query in queries]
    alone = [answer(xlogic.Explainer(given.model, given.data), *job) for job in jobs]
    shared = xlogic.Explainer(given.model, given.data)
    for pool in ThreadPoolExecutor(4), ProcessPoolExecutor(1, get_context("spawn")):
        with pool:
            assert [one.result() for one in [pool.submit(answer, shared, *job) for job in jobs]] == alone


def test_memory_goes_with_the_last_user_of_an_explainer(tmp_path):
    """Python's collector counts objects, not bytes, so it would leave a dropped search's arrays for long."""
    data = np.random.default_rng(0).normal(size=(100, 4))
    explainer = xlogic.Explainer(RandomForestClassifier(5, max_depth=3).fit(data, data.sum(axis=1) > 0), data)
    explainer.explain(data[0]).certificate(tmp_path / "proof.json")  # Compiling leaves cycles of its own.
    explainer = pickle.loads(pickle.dumps(explainer))
    gc.disable()
    try:
        result, engine = (
            explainer.explain(data[0]),
            weakref.ref(explainer.core.binding.context(data[0], "feature").oracle),
        )
        del explainer
        result.certificate(tmp_path / "proof.json")
        assert engine() is not None
        del result
        assert engine() is None
    finally:
        gc.enable()

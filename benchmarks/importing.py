"""How long `xlogic.Explainer(model, data)` takes, against the library's own load and predict of 10,000 rows.

Each line is measured in a fresh process: CPU time on one thread, best of three, then peak traced memory.
"""

import os
import pickle
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np

import xlogic

LIBRARIES = ("XGBoost", "LightGBM", "scikit-learn forest")
ROWS, COLUMNS, DEPTH, TRAINING_ROWS, REPEATS = 10_000, 30, 8, 2_000, 3


def table(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy classes, so that the trees keep growing to their full depth."""
    random = np.random.default_rng(seed)
    data = random.normal(size=(rows, COLUMNS))
    return data, (data[:, 0] * data[:, 1] + data[:, 2] + 3 * random.normal(size=rows) > 0).astype(int)


def saved(library: str, trees: int) -> bytes:
    """A fitted model in its library's own format."""
    data, target = table(TRAINING_ROWS, seed=0)
    common = {"n_estimators": trees, "max_depth": DEPTH, "n_jobs": 1, "random_state": 0}
    boosted = {**common, "learning_rate": 1 / trees, "colsample_bytree": 0.2, "min_child_weight": 0}
    if library == "XGBoost":
        from xgboost import XGBClassifier

        return bytes(XGBClassifier(max_bin=64, **boosted).fit(data, target).get_booster().save_raw("ubj"))
    if library == "LightGBM":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(num_leaves=2**DEPTH, min_child_samples=1, max_bin=64, verbose=-1, **boosted)
        return model.fit(data, target).booster_.model_to_string().encode()
    from sklearn.ensemble import RandomForestClassifier

    return pickle.dumps(RandomForestClassifier(max_features=2, **common).fit(data, target))


def loaded(library: str, content: bytes) -> Any:
    if library == "XGBoost":
        from xgboost import XGBClassifier

        model = XGBClassifier(n_jobs=1)
        model.load_model(bytearray(content))
        return model
    if library == "LightGBM":
        from lightgbm import Booster

        return Booster(model_str=content.decode())
    return pickle.loads(content)


def seconds(work: Callable[[], Any]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(REPEATS))


def measured(library: str, trees: int) -> str:
    data, _ = table(ROWS, seed=1)
    xlogic.Explainer(loaded(library, saved(library, 2)), data)  # Loads the libraries and the compiled code.
    content = saved(library, trees)
    model = loaded(library, content)
    theirs = seconds(lambda: loaded(library, content).predict(data))
    ours = seconds(lambda: xlogic.Explainer(model, data))
    tracemalloc.start()
    nodes = len(xlogic.Explainer(model, data).core.binding.classifier.trees.variable)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    figures = f"{theirs:.2f} | {ours:.2f} | {ours / theirs:.1f} | {ours / nodes * 1e6:.2f}"
    return f"| {library} | {trees:,} | {nodes:,} | {figures} | {peak / 1e6:.0f} | {peak / nodes:.0f} |"


def main(sizes: tuple[int, ...] = (1_000, 10_000)) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # For the processes started below.
    print("| Model | Trees | Nodes | Library, s | xlogic, s | Ratio | µs a node | Peak, MB | Bytes a node |")
    print("|---" + "|--:" * 8 + "|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for library in LIBRARIES:
            for trees in sizes:
                print(pool.submit(measured, library, trees).result(), flush=True)

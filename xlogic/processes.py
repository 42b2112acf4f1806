"""Worker processes, each with its own copy of an Explainer. Audits and batches share them."""

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from threading import Lock, Thread
from time import sleep
from typing import Any, NamedTuple

import numpy as np
import pandas as pd  # noqa: F401  # statsmodels evaluates a formula where it is unpickled, and one may name `np` or `pd`.
from joblib import Parallel, delayed, effective_n_jobs, parallel_config, wrap_non_picklable_objects

from xlogic.arrays import Array
from xlogic.errors import QueryError, XlogicError
from xlogic.importers import registry
from xlogic.passwords import KEYRING, Secrets
from xlogic.proofs.identity import fingerprint

LIBRARIES = ("xlogic", "numpy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "catboost")


def versions() -> dict[str, str]:
    found = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def worker_count(n_jobs: Any) -> int:
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise QueryError(f"the number of jobs is {n_jobs!r}; give a whole number other than 0, or none for all cores")
    with parallel_config("loky"):
        return int(effective_n_jobs(-1 if n_jobs is None else int(n_jobs)))


class Parcel(NamedTuple):
    """What a worker builds its job from, once. As an array, joblib maps it instead of sending it each time."""

    name: str
    content: Array

    @classmethod
    def of(cls, model: str, job: Callable[..., Any], explainer: Any, *arguments: Any) -> "Parcel":
        """The worker calls `job(explainer, *arguments)`. `model` is the fingerprint that the Explainer's must have."""
        plugins = {
            key: importer._replace(read=partial(_read_with, _packed(importer.read)))
            for key, importer in registry.plugins().items()
        }
        content = pickle.dumps((versions(), model, plugins, _packed((job, explainer, arguments))))
        return cls(sha256(content).hexdigest(), np.frombuffer(content, np.uint8))


def _packed(thing: Any) -> bytes:
    return pickle.dumps(wrap_non_picklable_objects(thing, keep_wrapper=False))


def _read_with(plugin: bytes, *arguments: Any) -> Any:
    """A plugin is unpickled when it is used, so a worker need not have those that its model does not use."""
    return pickle.loads(plugin)(*arguments)


_built: dict[str, Any] = {}  # A worker keeps its latest job here.
_turn = Lock()  # The SMT solver is not safe in threads, which a Dask worker may have.


def work(
    task: Callable[[Any, Any], Any],
    name: str,
    content: Array | bytes,
    batch: Any,
    keyring: dict[str, Secrets] | None = None,
) -> Any:
    """A parcel may be mapped from disk, so it holds no password. Those come through the pipe, to local workers only."""
    with _turn:
        KEYRING.update(keyring or {})
        if name not in _built:
            _built.clear()
            _built[name] = _unpacked(content)
        return task(_built[name], batch)


def _unpacked(content: Array | bytes) -> Any:
    needed, model, plugins, packed = pickle.loads(bytes(content))
    for library, own in versions().items():
        if needed.get(library, own) != own:
            raise XlogicError(f"a worker has {library} {own}, not {needed[library]}; install the same everywhere")
    registry.restore(plugins)  # Unpickling the Explainer reads its model again.
    try:
        job, explainer, arguments = pickle.loads(packed)
    except (ImportError, XlogicError):
        raise
    except Exception as error:  # Unpickling runs the model's own code, whose errors may not survive the way back.
        raise XlogicError(f"a worker cannot rebuild the model ({error}); use one job, which needs no copy") from None
    if fingerprint(explainer.core.binding.source) != model:
        raise XlogicError("the model has changed since its Explainer was made; make a new one")
    return job(explainer, *arguments)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def pooled(task: Callable[[Any, Any], Any], parcel: Parcel, batches: Iterable[Any], workers: int) -> Iterator[Any]:
    """`task(job, batch)` for each batch, in the order in which they are done."""
    with parallel_config("loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)):
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes="100K")
    with warnings.catch_warnings():
        # joblib warns of the tasks that it cancels when a run is stopped.
        warnings.filterwarnings("ignore", ".*tasks.*", UserWarning, "joblib")
        # joblib renews a worker that has grown by 300 MB, as one does that keeps problems for later rows.
        warnings.filterwarnings("ignore", "A worker stopped while", UserWarning)
        yield from pool(delayed(work)(task, *parcel, batch, KEYRING) for batch in batches)

"""Where rows are solved: in this process, in joblib's, or on a Dask cluster. All run the same `Solver`."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Ints
from xlogic.audit.solver import Outcome, Solver
from xlogic.errors import XlogicError, require
from xlogic.processes import Parcel, pooled, work
from xlogic.proofs.identity import fingerprint

BATCH_SECONDS = 0.5  # A batch should take long enough to outweigh sending it, and be little to lose in a kill.
MOST_SECONDS = 2.0  # Rows differ in cost, so a batch is cut short if it takes this long.
MOST_ROWS = 256  # This keeps messages small, and limits the harm of a wrong estimate of the time per row.
Batch = list[tuple[int, dict[Any, Any]]]


class Solved(NamedTuple):
    """The outcomes of a batch, and the time that they took."""

    outcomes: list[Outcome]
    seconds: float


Run = Callable[[Iterable[Batch]], Iterator[Solved]]


def solve(solver: Solver, batch: Batch) -> Solved:
    """A slow batch is cut short, so that little work is ever unsaved. Its other rows wait for the next round."""
    began, outcomes = monotonic(), []
    for position, row in batch:
        outcomes.append(solver.row(position, row))
        if monotonic() - began > MOST_SECONDS:
            break
    return Solved(outcomes, monotonic() - began)


class Crew:
    """Deals rows out to workers. Each method yields outcomes as they come, and may leave rows for another round."""

    def __init__(self, solver: Solver, table: pd.DataFrame) -> None:
        self.solver, self.table, self.model = solver, table, fingerprint(solver.core.binding.source)
        self.row_seconds = BATCH_SECONDS

    @cached_property
    def _parcel(self) -> Parcel:
        return Parcel.of(self.model, Solver, self.solver.explainer, self.solver.plan)

    def _batches(self, pending: Ints, workers: int) -> Iterator[Batch]:
        """Batches shrink towards the end, so that the workers finish together."""
        columns = self.table.columns.tolist()
        while len(pending):
            size = max(1, int(min(BATCH_SECONDS / self.row_seconds, len(pending) / (2 * workers), MOST_ROWS)))
            some, pending = pending[:size], pending[size:]
            rows = self.table.iloc[some].to_numpy(object).tolist()
            yield [(int(k), dict(zip(columns, row, strict=True))) for k, row in zip(some, rows, strict=True)]

    def _timed(self, solved: Solved) -> list[Outcome]:
        self.row_seconds = (self.row_seconds + solved.seconds / len(solved.outcomes)) / 2 + 1e-6
        return solved.outcomes

    def here(self, pending: Ints, seconds: float = np.inf) -> Iterator[list[Outcome]]:
        end = monotonic() + seconds
        for batch in self._batches(pending, 1):
            yield self._timed(solve(self.solver, batch))
            if monotonic() > end:
                return

    def in_processes(self, pending: Ints, workers: int) -> Iterator[list[Outcome]]:
        return self._outliving(partial(pooled, solve, self._parcel, workers=workers), BrokenExecutor, pending, workers)

    def _outliving(self, run: Run, death: type[Exception], pending: Ints, workers: int) -> Iterator[list[Outcome]]:
        """If a worker dies, the rows that were under way are tried one by one, to find any that kills it."""
        under_way: set[int] = set()

        def noted(batch: Batch) -> Batch:
            under_way.update(position for position, _ in batch)
            return batch

        def alone(position: int) -> list[Outcome]:
            try:
                list(run([[]] * workers))
            except death:
                raise XlogicError("the workers die as they start; if memory runs out, use fewer") from None
            try:
                (solved,) = run(self._batches(np.array([position]), 1))
            except death:
                return [self.solver.failed(position, "its worker died twice, perhaps for lack of memory", retry=True)]
            return solved.outcomes

        try:
            for solved in run(map(noted, self._batches(pending, workers))):
                under_way.difference_update(outcome.position for outcome in solved.outcomes)
                yield self._timed(solved)
        except death:
            yield from map(alone, sorted(under_way))

    @contextmanager
    def cluster(self, address: str) -> Iterator[Callable[[Ints], Iterator[list[Outcome]]]]:
        dask = require("distributed", "dask")

        def workers() -> int:
            return max(1, len(client.nthreads()))

        def task(call: bytes, parcel: bytes) -> Any:
            """Dask never reports a task that a worker cannot unpickle, so the audit would wait for ever.

            This function is sent by value and takes only bytes. What a worker lacks then raises inside the task.
            """
            return pickle.loads(call)(parcel)

        def run(batches: Iterable[Batch]) -> Iterator[Solved]:
            waiting, running = iter(batches), dask.as_completed(loop=client.loop)
            while True:
                for batch in islice(waiting, max(0, 2 * workers() - running.count())):
                    running.add(
                        client.submit(task, pickle.dumps(partial(work, solve, name, batch=batch)), sent, pure=False)
                    )
                if running.is_empty():
                    return
                try:
                    yield next(running).result()
                except dask.KilledWorker:
                    client.cancel(list(running.futures))  # They could kill the worker of a row that is tried alone.
                    raise
                except ImportError as error:
                    raise XlogicError(f"a Dask worker lacks a library ({error}); install the same everywhere") from None

        try:
            dask.comm.get_address_host_port(address)  # A Client takes long to give up on a malformed one.
            with dask.Client(address, set_as_default=False, timeout=10) as client:
                if not client.nthreads():
                    logging.getLogger("xlogic").warning("The cluster has no workers yet; waiting for some.")
                name, parcel = self._parcel
                with warnings.catch_warnings(action="ignore"):  # Dask warns that the task is large.
                    # A task, unlike scattered data, is made again when the workers that hold it die.
                    sent = client.submit(bytes, parcel.tobytes(), key=f"xlogic-{name}")
                yield lambda pending: self._outliving(run, dask.KilledWorker, pending, workers())
        except (OSError, ValueError, CancelledError) as error:
            raise XlogicError(f"the Dask cluster at {address} failed: {error}") from error

"""One query about many rows. They are read together, and a long job is shared among processes."""

import pickle
from collections.abc import Iterator, Mapping
from functools import cache
from inspect import signature
from io import BytesIO
from time import monotonic
from typing import Any

import pandas as pd

from xlogic.arguments import require_choice
from xlogic.binding.bulk import Ordinary
from xlogic.binding.layout import as_table
from xlogic.core import Core
from xlogic.effort import EFFORT
from xlogic.errors import DataError, QueryError, suggestion
from xlogic.proofs.identity import fingerprint
from xlogic.queries.abductive import QuickReasons
from xlogic.results import Abductive

START_SECONDS = 5.0  # Workers take about this long to start, so they are not started for less work than that.
TRIAL_SECONDS = 0.5  # Rows are solved here for this long, to tell how much work there is.
CHUNK_SECONDS = 1.0  # A worker is sent about this much work at a time.
BLOCK_ROWS = 1024  # Rows are read this many at a time, so that wide sparse data is never dense as a whole.
LAZY = "all_abductive", "all_contrastive"


class Batch:
    """A query with its options, on one Explainer."""

    def __init__(self, explainer: Any, query: str, options: Mapping[str, Any]) -> None:
        require_choice("query", query, _row_queries(explainer.__class__))
        self.core: Core = explainer.core
        self.ask = getattr(explainer, query)
        known = {
            name: one.default is one.empty for name, one in signature(self.ask).parameters.items() if name != "row"
        }
        for name in options.keys() - known.keys():
            raise QueryError(f"{query} has no option {name!r}; {suggestion(name, known)}")
        for name in (name for name, is_needed in known.items() if is_needed and name not in options):
            raise QueryError(f"{query} needs the option {name!r}")
        # An iterator of names would be used up by the first row.
        self.options = {name: list(given) if isinstance(given, Iterator) else given for name, given in options.items()}

        self.level, self.seconds = options.get("level", "feature"), self.core.seconds(options.get("time_limit"))
        binding, is_plain = self.core.binding, query == "abductive" and options.keys() <= {"level", "time_limit"}
        is_own_level = self.level in set(binding.mapping.levels) - set(binding.mapping.value_levels)
        self.is_quick = is_plain and is_own_level and not (binding.stand_in or binding.level(self.level).overlaps)
        self._quick: dict[int, QuickReasons] = {}

    def _quickly(self, row: Any) -> Abductive | None:
        """A plain reason is so quick that the way through a query's layers would take most of the time."""
        if not (self.is_quick and isinstance(row, Ordinary)):
            return None
        with self.core.lock:
            EFFORT.start()
            if (quick := self._quick.get(row.label)) is None:
                quick = self._quick[row.label] = QuickReasons(row.context(self.core.binding))
            return self.core.run(quick.context, quick, row.subject, row.cells, self.seconds)

    def answers(self, table: pd.DataFrame, first: int = 0) -> Iterator[Any]:
        """`first` is the position of the table's first row among all, by which an error names its row."""
        for start in range(0, len(table), BLOCK_ROWS):
            rows = self.core.rows_of(table.iloc[start : start + BLOCK_ROWS], self.level)
            for position, row in enumerate(rows, first + start):
                try:
                    yield self._quickly(row) or self.ask(row, **self.options)
                except (DataError, QueryError) as error:
                    error.args = f"row {position}: {error.args[0]}", *error.args[1:]
                    raise

    @property
    def shared(self) -> list[Any]:
        """What results refer to and every copy of the Explainer has, so that a worker need not send it back."""
        binding = self.core.binding
        return [self.core.certifier, binding.layout, binding.mapping, binding.model, binding.model.domain]


@cache
def _row_queries(kind: type) -> list[str]:
    methods = {name: getattr(kind, name) for name in dir(kind) if name[0] != "_" and name not in LAZY}
    return [
        name
        for name, method in methods.items()
        if callable(method) and list(signature(method).parameters)[1:2] == ["row"]
    ]


def batch(explainer: Any, rows: Any, query: str, n_jobs: int | None, options: Mapping[str, Any]) -> list[Any]:
    job, binding = Batch(explainer, query, options), explainer.core.binding
    table = as_table(rows, binding.layout.columns, binding.source)
    if n_jobs == 1:
        return list(job.answers(table))
    from xlogic.processes import Parcel, pooled, worker_count  # One process has no need of joblib.

    workers, began, results = worker_count(n_jobs), monotonic(), []
    for result in job.answers(table):
        results.append(result)
        row_seconds = (spent := monotonic() - began) / len(results)
        saved = row_seconds * (left := len(table) - len(results)) * (1 - 1 / workers)
        if spent > TRIAL_SECONDS and saved > START_SECONDS:
            break
    else:
        return results
    size = max(1, int(min(CHUNK_SECONDS / row_seconds, left / (4 * workers))))
    chunks = ((start, table.iloc[start : start + size]) for start in range(len(results), len(table), size))
    parcel = Parcel.of(fingerprint(binding.source), Batch, explainer, query, job.options)
    packed = sorted(pooled(_packed_answers, parcel, chunks, workers))
    return [*results, *(result for _, some in packed for result in _Unpacker(some, job.shared).load())]


def _packed_answers(job: Batch, chunk: tuple[int, pd.DataFrame]) -> tuple[int, bytes]:
    first, table = chunk
    _Packer(file := BytesIO(), job.shared).dump(list(job.answers(table, first)))
    return first, file.getvalue()


class _Packer(pickle.Pickler):
    """Writes a number in place of each shared object."""

    def __init__(self, file: BytesIO, shared: list[Any]) -> None:
        super().__init__(file)
        self.places = {id(one): place for place, one in enumerate(shared)}

    def persistent_id(self, one: Any) -> int | None:
        return self.places.get(id(one))


class _Unpacker(pickle.Unpickler):
    """Puts this process's own objects in those places, so that the results can be certified and plotted."""

    def __init__(self, packed: bytes, shared: list[Any]) -> None:
        super().__init__(BytesIO(packed))
        self.shared = shared

    def persistent_load(self, place: int) -> Any:
        return self.shared[place]

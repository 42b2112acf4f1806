"""What an Explainer, a Surrogate and an audit share: one bound model, and the way that a query is put to it."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import repeat
from threading import RLock
from typing import Any, TypeVar
from weakref import ref

import numpy as np
import pandas as pd

from xlogic.binding.binding import Binding
from xlogic.binding.bulk import Ordinary, ordinary_rows
from xlogic.binding.decisions import UNKNOWN, Decided, Decisions, require_reproduced, without_decisions
from xlogic.binding.plausible.saved import PlausibleRegion
from xlogic.binding.records import record_context
from xlogic.claims.population import Population
from xlogic.claims.whole import whole_context
from xlogic.clock import Deadline, seconds_of
from xlogic.effort import EFFORT
from xlogic.errors import QueryError, UnknownName, XlogicError
from xlogic.importers.source import Source
from xlogic.proofs.writing import Certifier
from xlogic.queries.context import QueryContext, over_records, require_over_records
from xlogic.queries.enumeration import explanations
from xlogic.related.tables import Opener, Tables
from xlogic.schema import Schema
from xlogic.schema.eer import RECORD_LEVEL
from xlogic.solvers import warm_up
from xlogic.solvers.options import Options
from xlogic.solvers.records.backend import warm_up as warm_up_records

T = TypeVar("T")
NO_ROW = object()  # This stands in place of a row, for a question about the whole model.
SETUP_SECONDS = 10.0  # Checking that the constraints can be met gets at least this, however short the time limit is.


class Core:
    """A model that is bound to its data and schema, with its recorded decisions and its certifier.

    A query is a function of a `QueryContext`, a `Deadline` and its own arguments. Oracles keep state between
    queries, so the lock lets only one thread ask at a time.
    """

    def __init__(
        self,
        source: Source,
        data: Any,
        schema: Schema,
        time_limit: float,
        options: Options,
        decisions: Any = None,
        plausible: float | PlausibleRegion | None = None,
        tables: Tables | Opener | None = None,
    ) -> None:
        self.data, self.time_limit, self.lock = data, seconds_of(time_limit), RLock()
        rows = data if source.names else without_decisions(data, decisions)
        self.binding = Binding(source, rows, schema, max(self.time_limit, SETUP_SECONDS), options, plausible, tables)
        self.decisions: Decisions | None = decisions
        if not isinstance(decisions, Decisions | None):  # A copy of an Explainer has read them already.
            self.decisions = Decisions(decisions, data, self.binding)
            self.decisions.warn_of_differences(self.binding)
        self.population = Population(self.binding, self.binding.predict)
        self.certifier = Certifier(self.binding, self.lock)
        self.binding.certifier = ref(self.certifier)
        warm_up(options, self.binding.model)

    def ask(self, row: Any, level: str, time_limit: float | None, query: Callable[..., T], *arguments: Any) -> T:
        """Answer a query about a row or, given `NO_ROW`, about the whole model."""
        if level in self.binding.mapping.value_levels:
            raise QueryError(f"{level!r} is a level of value_groups, at which only abductive is solved; choose another")
        return self.ask_at_any_level(row, level, time_limit, query, *arguments)

    def ask_at_any_level(
        self, row: Any, level: str, time_limit: float | None, query: Callable[..., T], *arguments: Any
    ) -> T:
        """The same for a query that can also be solved at a level of `value_groups`."""
        with self.lock:
            EFFORT.start()
            if self._is_record_level(level):
                require_over_records(query)
                warm_up_records()
            deadline = Deadline.after(self.seconds(time_limit))
            context = self.context(row, level)
            return self.run(context, query, context, deadline, *arguments)

    def enumerate(self, row: Any, level: str, time_limit: float | None, *, abductive: bool) -> Iterator[Any]:
        """All AXps or all CXps, and then None if there are no more. The lock is free between two of them."""
        context = self.ask(row, level, time_limit, over_records(lambda context, _: context))
        found = explanations(context, self.seconds(time_limit), abductive=abductive)

        def following() -> Any:
            with self.lock:
                EFFORT.start()
                return self.run(context, next, found, found)

        return iter(following, found)

    def seconds(self, time_limit: float | None) -> float:
        return self.time_limit if time_limit is None else seconds_of(time_limit)

    def context(self, row: Any, level: str) -> QueryContext:
        """What a query about a row works on. A row whose recorded decision the model does not reproduce is refused."""
        if isinstance(row, Ordinary):
            return row.context(self.binding)
        if row is NO_ROW:
            return whole_context(self.binding, level)
        given, binding = row.row if isinstance(row, Decided) else row, self.binding
        context = record_context(binding, given) if self._is_record_level(level) else binding.context(given, level)
        if made := self.decisions_on(row, context):
            require_reproduced(made, self.users_prediction(context), context.labels)
        return context

    def rows_of(self, table: pd.DataFrame, level: str) -> Iterator[Any]:
        """Each row of a table as a query takes it: `Ordinary`, if it could be read along with the others."""
        with self.lock:
            needs_more = self.decisions is not None or self._is_record_level(level)
            read = repeat(None, len(table)) if needs_more else ordinary_rows(self.binding, table, level)
        return (row or table.iloc[[k]] for k, row in enumerate(read))

    def _is_record_level(self, level: str) -> bool:
        """A schema without aggregates may have a level of its own by that name."""
        return level == RECORD_LEVEL and level not in self.binding.mapping.schema.hierarchies

    def run(self, context: QueryContext, work: Callable[..., T], *arguments: Any) -> T:
        """Call a function that uses the context's oracles."""
        try:
            # A formula may give infinity, for which the largest float stands, and sums of that overflow harmlessly.
            with np.errstate(over="ignore", invalid="ignore") if context.layout.derived else nullcontext():
                return work(*arguments)
        except UnknownName as error:
            if error.name not in self.binding.mapping.formulas:
                raise
            layout = self.binding.layout
            sources = " and ".join(repr(layout.names[v]) for v in layout.sources_of([error.name]))
            raise QueryError(
                f"{error.name!r} has a formula, so it is no feature; name its sources, {sources}"
            ) from None
        except BaseException as error:
            if not isinstance(error, XlogicError):  # Ctrl-C can leave a solver half way through a change.
                context.cache.clear()
            raise

    def decisions_on(self, row: Any, context: QueryContext) -> list[int]:
        """The positions of the classes that are recorded as decisions on a row."""
        if isinstance(row, Decided):
            return [] if row.decision == UNKNOWN else [row.decision]
        if self.decisions is None:
            return []
        return [made for made in self.decisions.about(row, context.row, self.binding) if made != UNKNOWN]

    def users_prediction(self, context: QueryContext) -> Any:
        """The class that the user's own model gives the row."""
        return context.subject.prediction

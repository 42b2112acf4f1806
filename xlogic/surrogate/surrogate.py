"""The entry point for a model that xlogic cannot encode."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any

import pandas as pd

from xlogic.arguments import require_count
from xlogic.arrays import Bools
from xlogic.binding.decisions import Decisions, without_decisions
from xlogic.binding.layout import as_table
from xlogic.binding.plausible.saved import PlausibleRegion
from xlogic.claims.population import Population
from xlogic.clock import Deadline
from xlogic.core import NO_ROW, Core, T
from xlogic.effort import EFFORT
from xlogic.errors import Disagreement, QueryError
from xlogic.explainer import Explainer, as_schema
from xlogic.files.related import open_tables
from xlogic.model.features import require_columns
from xlogic.model.frames import by_name
from xlogic.queries.context import QueryContext
from xlogic.related.tables import checked_tables
from xlogic.render.values import shown
from xlogic.results import Summary, SurrogateCheck
from xlogic.rules.comparing import Rival
from xlogic.schema import Schema
from xlogic.surrogate.checking import OpaqueTester
from xlogic.surrogate.fitting import Fit, fitted
from xlogic.surrogate.opaque import Opaque


class Surrogate(Explainer):
    """An Explainer of a transparent model that is fitted to the predictions of an opaque one.

    No result is `proved`. Its `surrogate` says what is proved of the surrogate, and how that fared on the opaque model.
    A row on which the two models differ raises `Disagreement`. Other arguments are those of an `Explainer`.

    Args:
        model: The opaque model, which is anything with `predict`. The attribute `model` is the surrogate.
        threshold: Where to cut the opaque model's `predict_proba`, or a regressor's prediction.
        bands: Each class with its least such score, and the lowest with None.
        kind: `"boosted"`, `"tree"` or an unfitted classifier.
        samples: How many perturbed rows a claim is tested on.
        confidence: The confidence of the bound on its failure rate.

    Attributes:
        opaque: The opaque model.
        fidelity: The share of held-out rows on which the two models agree.
        held_out: The positions of those rows in `data`.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        schema: Schema | Mapping[str, Any] | str | PathLike[str] | None = None,
        engine: str = "auto",
        time_limit: float = 10.0,
        threshold: float | None = None,
        *,
        bands: Mapping[Any, float | None] | None = None,
        kind: Any = "boosted",
        samples: int = 1000,
        confidence: float = 0.95,
        decisions: Any = None,
        plausible: float | PlausibleRegion | str | PathLike[str] | None = None,
        tables: Mapping[str, Any] | str | None = None,
    ) -> None:
        require_count("samples", samples, 1)
        if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
            raise QueryError(f"confidence is {confidence!r}; it must lie between 0 and 1, as 0.95 does")
        opaque, known = Opaque(model, threshold, bands), as_schema(schema)
        table = opaque.table_of(rows := without_decisions(data, decisions))
        # The surrogate has only the model's columns, so the data is checked here, while it has its keys.
        aggregates = known.mapping(list(map(str, table.columns))).aggregates
        checked = checked_tables(
            open_tables(tables, known), aggregates, rows if isinstance(rows := by_name(data), pd.DataFrame) else table
        )
        fit = fitted(opaque, table, known, kind)
        if opaque.names and isinstance(rows := by_name(rows), pd.DataFrame):  # Its other columns can group the rows.
            table = pd.concat([table, rows.drop(columns=table.columns)], axis=1)
        self.__setstate__(
            (opaque, fit, int(samples), float(confidence), None, plausible, checked, table, known, engine, time_limit)
        )
        if decisions is not None:
            self.core.decisions = Decisions(decisions, data, self.core.binding)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._fit: Fit
        self._opaque, self._fit, self.samples, self.confidence, decisions, plausible, tables, *others = state
        super().__init__(self._fit.model, *others, decisions=decisions, plausible=plausible, tables=tables)
        self.opaque, self.fidelity, self.held_out = self._opaque.model, self._fit.stand_in.fidelity, self._fit.held_out

    def _new_core(self, *arguments: Any) -> Core:
        return SurrogateCore(self._opaque, self._fit, self.samples, self.confidence, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the same surrogate, and is not fitted again."""
        own = self._opaque, self._fit, self.samples, self.confidence, self.core.decisions, self.plausible
        return (
            object.__new__,
            (type(self),),
            (*own, self.core.binding.tables, self.data, self.schema, self.engine, self.time_limit),
        )

    def _rival(self, other: Any, threshold: float | None, classes: Mapping[Any, Any] | None) -> Rival:
        rival = super()._rival(other, threshold, classes)
        return rival._replace(is_imitated=rival.source.model is self.opaque)

    @property
    def _cuts(self) -> tuple[float | None, Mapping[Any, float | None] | None]:
        """The surrogate itself is not cut. It was fitted to the classes that these made of the opaque model's score."""
        threshold, bands = self._opaque.threshold, self._opaque.bands
        return threshold, bands.as_dict() if bands and threshold is None else None

    def agrees(self, rows: Any) -> Bools:
        """For each row, whether the surrogate gives the opaque model's class."""
        table = self._table(rows)
        return self.predict(table) == self._opaque.predict(table)

    def summary(self, rows: Any, *, level: str = "feature", time_limit: float | None = None) -> Summary:
        """As for an Explainer, over those rows on which the two models agree."""
        table = self._table(rows)
        if len(table) and not (agrees := self.agrees(table)).any():
            raise Disagreement(f"the surrogate and the {self._opaque.name} disagree on every row; none is summarised")
        solved = super().summary(table[agrees] if len(table) else table, level=level, time_limit=time_limit)
        check = SurrogateCheck(self._opaque.name, self.fidelity, solved.proved)
        return replace(solved, proved=False, surrogate=check, left_out=len(table) - solved.count)

    def _table(self, rows: Any) -> pd.DataFrame:
        """The model's columns, in its order."""
        layout = self.core.binding.layout
        table = as_table(rows, layout.columns, self.core.binding.source)
        require_columns(list(map(str, layout.columns)), list(table))
        return table[list(layout.columns)]


class SurrogateCore(Core):
    """Answers about the surrogate, on rows where the opaque model agrees, each checked against the opaque model."""

    def __init__(self, opaque: Opaque, fit: Fit, samples: int, confidence: float, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.opaque, self.binding.stand_in, rows = opaque, fit.stand_in, self.binding.reference.rows
        columns = list(self.binding.layout.columns)
        self.population = Population(self.binding, lambda table: opaque.predict(table[columns]))
        held_out = rows[fit.held_out[fit.held_out < len(rows)]]  # Of large sparse data, only the first rows are kept.
        self._tester = partial(OpaqueTester, opaque, samples, confidence, held_out=held_out)

    def ask_at_any_level(
        self, row: Any, level: str, time_limit: float | None, query: Callable[..., T], *arguments: Any
    ) -> T:
        with self.lock:  # The clock starts late, so that the time which the opaque model takes is not counted.
            context = self.context(row, level)
            EFFORT.start()
            return self.run(context, query, context, Deadline.after(self.seconds(time_limit)), *arguments)

    def context(self, row: Any, level: str) -> QueryContext:
        context = super().context(row, level)
        if row is not NO_ROW and (theirs := self.users_prediction(context)) != context.subject.prediction:
            raise Disagreement(
                f"the {self.opaque.name} predicts {shown(theirs)} for this row but its surrogate "
                f"{shown(context.subject.prediction)}, so there is no explanation"
            )
        return context

    def run(self, context: QueryContext, work: Callable[..., T], *arguments: Any) -> T:
        return self._tester(context).checked(super().run(context, work, *arguments))

    def users_prediction(self, context: QueryContext) -> Any:
        return self.opaque.predict(context.subject.frame(context.row)).item()

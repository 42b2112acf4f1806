"""From the user's rows to contexts that queries can answer."""

from collections.abc import Callable, Collection, Hashable
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.binding.agreement import require_accepted, require_agreement, sample_of, usual
from xlogic.binding.extents import domain_of, require_satisfiable
from xlogic.binding.formulas import (
    as_stated,
    classifier_of,
    for_new_levels,
    require_known_levels,
    require_same_class,
    with_formulas,
    with_own_formulas,
    within_bounds,
)
from xlogic.binding.layout import as_table, input_columns, rows_to_predict
from xlogic.binding.plausible.learning import Learner
from xlogic.binding.plausible.saved import PlausibleRegion, region_over
from xlogic.binding.reference import reference_of, rows_at_once
from xlogic.binding.ties.rounding import forgiving, require_obeyed
from xlogic.binding.ties.stating import with_ties
from xlogic.binding.unknown import UnknownLevels
from xlogic.binding.unnamed import complete_layout
from xlogic.clock import NEVER
from xlogic.compiled import compiled
from xlogic.errors import DataError
from xlogic.importers.source import Source
from xlogic.model.classifier import Classifier
from xlogic.model.decision import UNSURE
from xlogic.model.features import NEW_LEVEL, Layout, Row, plain
from xlogic.model.grid import HUGE
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import Cache, Level, QueryContext
from xlogic.queries.plausible import within_region
from xlogic.related.tables import Opener, Tables, checked_tables
from xlogic.results.subject import Subject
from xlogic.results.surrogate_check import StandIn
from xlogic.schema import Mapping, Schema
from xlogic.schema.aggregates import Tie
from xlogic.solvers import DEFAULT
from xlogic.solvers.options import Options

NewLevels = tuple[tuple[int, tuple[Any, ...]], ...]  # For some features, levels that neither model nor data knew.


class Binding:
    """A model joined to its data and schema: its features, its domain, and its form, checked against `predict`."""

    def __init__(
        self,
        source: Source,
        data: Any,
        schema: Schema,
        seconds: float,
        options: Options = DEFAULT,
        plausible: float | PlausibleRegion | None = None,
        tables: Tables | Opener | None = None,
    ) -> None:
        table = as_table(data, source.names, source)
        if not len(table):
            raise DataError("the data has no rows; it is needed for the columns' types, levels and ranges")
        self.source, self.inputs = source, input_columns(table, source)
        taken = [str(label) for label in self.inputs if label in table.columns]
        self.mapping = schema.mapping(taken, list(map(str, table.columns)))
        self.tables = checked_tables(tables, self.mapping.aggregates, table)
        flat, others = complete_layout(data, table, self.inputs, source, self.mapping)
        layout, self.ties = with_ties(
            with_formulas(flat, self.mapping, source, table), self.mapping, source, self.tables
        )
        self.layout = with_own_formulas(layout, source, self.inputs, table)
        self.classifier = classifier_of(source, self.layout, self.inputs)
        labels = tuple(map(plain, source.spec.labels))
        self.reference, rows = reference_of(self.layout, table, labels)
        self.counted_on = (len(self.reference.rows), len(table)) if len(self.reference.rows) < len(table) else None
        stated = as_stated(self.layout, table.iloc[: len(self.reference.rows)], self.reference.rows)
        self.limits = source.limits(self.inputs)
        domain = domain_of(self.classifier, self.layout, self.mapping, rows, self.limits, source.spec.may_abstain)
        extents = (replace(one, other=others[v]) if v in others else one for v, one in enumerate(domain.extents))
        require_obeyed(self.ties, self.layout, self.reference.rows)
        domain = replace(domain, extents=tuple(extents))
        self.model = within_bounds(ModelOnDomain(self.classifier, self.layout, domain), stated)
        require_satisfiable(self.model, seconds)
        if self.ties:  # The data obeys them, so no solver need show that they can hold.
            domain = replace(self.model.domain, constraints=(*domain.constraints, *self.ties))
            self.model = ModelOnDomain(self.classifier, self.layout, domain)
        sample = sample_of(self.classifier, self.model.space, self.reference.rows)
        require_agreement(source, self.classifier, self.layout, self._answerable(sample))
        if plausible is not None:
            region = (
                region_over(self.layout.features, plausible, self.reference.rows)
                if isinstance(plausible, PlausibleRegion)
                else Learner(self.layout.features, self.reference.rows, plausible)(NEVER)
            )
            self.model = ModelOnDomain(self.classifier, self.layout, replace(self.model.domain, region=region))
        self.is_continuous = bool(self.model.continuous.any())
        # Nothing here may lead back to the Binding, or its memory would outlast its last user.
        self.certifier: Callable[[], Any] = lambda: None
        self.stand_in: StandIn | None = None
        self.unknown_levels = UnknownLevels()
        self.options, self.cache = options, Cache()
        self.level = lru_cache(None)(partial(level_of, self.layout, self.mapping))
        self._with_levels = lru_cache(maxsize=8)(partial(_with_levels, self.layout, source, self.inputs))

    @cached_property
    def untied(self) -> "Binding":
        """The same without ties, for the record level, where aggregates are computed and so agree by themselves."""
        return self._without(self.ties)

    @cached_property
    def without_products(self) -> "Binding":
        """The same with only the linear ties. What no row of its wider domain can do is far quicker to certify."""
        return self._without([tie for tie in self.ties if tie.test])

    def _without(self, ties: Collection[Tie]) -> "Binding":
        untied, tests = copy(self), {tie.test for tie in ties}
        domain, derived = self.model.domain, tuple(one for one in self.layout.derived if one.name not in tests)
        untied.layout, untied.cache = replace(self.layout, derived=derived), Cache()
        untied.ties = tuple(tie for tie in self.ties if tie not in ties)
        if derived != self.layout.derived:
            untied.classifier = classifier_of(self.source, untied.layout, self.inputs)
        domain = replace(
            domain,
            features=untied.layout.flat.features,
            extents=tuple(e for f, e in zip(domain.features, domain.extents, strict=True) if f.name not in tests),
            constraints=tuple(constraint for constraint in domain.constraints if constraint not in ties),
        )
        untied.model = ModelOnDomain(untied.classifier, untied.layout, domain)
        untied.is_continuous = bool(untied.model.continuous.any())
        untied._with_levels = lru_cache(maxsize=8)(partial(_with_levels, untied.layout, self.source, self.inputs))
        return untied

    def _answerable(self, rows: Floats) -> Floats:
        """The rows whose formulas give what the model takes, and only the domain's if it gives no class beyond it."""
        if self.layout.derived:
            completed = self.layout.completed(rows)
            is_tame = ~((abs(completed) > HUGE) & np.isfinite(completed)).any(axis=1)
            rows = rows[self.layout.definitions.allow(rows, self.model.space) & is_tame]
        if not (self.source.spec.may_abstain and any(self.limits)):
            return rows
        wholes = rows[:, [name in self.limits.wholes for name in self.layout.names]]
        is_broken = [bool(self.model.broken(self.model.completed(row))) for row in rows]
        return rows[~(wholes > np.floor(wholes)).any(axis=1) & ~np.array(is_broken)]

    def _covering(self, values: Floats, raw: Any) -> tuple[Layout, Classifier]:
        """The model's form with a cell for each level in some rows."""
        is_new = (values == NEW_LEVEL) & ~self.model.space.ordered[: values.shape[1]]
        columns = np.flatnonzero(is_new.any(axis=0)).tolist()
        new = tuple((v, tuple(dict.fromkeys(map(plain, raw(v)[is_new[:, v]])))) for v in columns)
        return self._with_levels(new) if new else (self.layout, self.classifier)

    def predict(self, rows: Any) -> Array:
        table = rows_to_predict(rows, self.layout, self.inputs, self.source)
        count = rows_at_once(table)
        given = as_table(rows, self.layout.columns, self.source) if self.layout.derived else table
        parts = (slice(first, first + count) for first in range(0, len(table) or 1, count))
        return np.concatenate([self._predict(table.iloc[part], given.iloc[part]) for part in parts])

    def _predict(self, table: pd.DataFrame, given: pd.DataFrame) -> Array:
        values = self.layout.encode(table)
        layout, classifier = self._covering(values, lambda v: table.iloc[:, v].to_numpy(object))
        values = values if layout is self.layout else layout.encode(table)
        values, layout = as_stated(layout, given, values), layout.flat
        if not (accepted := usual(classifier, values)).all():
            require_accepted(self.source, classifier, layout, values[~accepted.all(axis=1)])
        self.unknown_levels.warn(layout, values)
        wholes = values[:, [name in self.limits.wholes for name in layout.names]]
        if self.limits.constraints or (wholes > np.floor(wholes)).any():  # The form knows nothing beyond the limits.
            truth = self.source if self.source.spec.may_abstain else self.source.model
            return np.asarray(truth.predict(layout.frame(values)))
        classes = classifier.classify(values)
        labels = self.source.spec.labels[classes]
        if (classes == UNSURE).any():  # There the answer depends on the batch, so only the model itself can give it.
            labels = np.where(classes == UNSURE, self.source.predict(layout.frame(values)), labels)
        return labels

    def is_plausible(self, rows: Any) -> Bools:
        """By the region that is assumed or, if there is none, by the default one."""
        values = self.layout.encode(rows_to_predict(rows, self.layout, self.inputs, self.source))
        return (self.model.domain.region or self.reference.region(NEVER)).holds(values)

    def context(self, given: Any, level: str) -> QueryContext:
        """The context of a row as the user gives it."""
        context = self._context(self.layout.row(given), level)
        if self.layout.derived:
            stated = as_stated(context.layout, as_table(given, self.layout.columns, self.source), context.row[None])
            require_same_class(context.model.coarse, stated, len(context.row))
        return context

    def context_of(self, subject: Subject) -> QueryContext:
        """The context that an answer was found in. A level that only its own layout has is new again here."""
        row = subject.row if subject.layout is self.layout else encoded(self.layout, subject.row.raw)
        context = self._context(row, subject.level)
        return within_region(context, NEVER) if subject.domain.region else context

    def _context(self, row: Row, level: str) -> QueryContext:
        model, cache, space = self.model, self.cache, self.model.space
        if (
            self.is_continuous
            or not _is_inside(
                row.values, cells := space.locate(row.values), space.open, space.low, space.high, space.unit
            )
            or ((model.domain.region or self.ties) and not model.obeys(row.values))
        ):
            row, model = self._model_around(row)
            cache, cells = Cache(), model.space.locate(model.completed(row.values))
        if model.layout.with_unknown_levels:
            self.unknown_levels.warn(model.layout, row.values[None])
        values = model.completed(row.values)
        model.require_obedient(values)
        label = int(model.classifier.classify(row.values[None], cells[None, : len(row.values)])[0])
        sure, labels = label != UNSURE, self.reference.labels
        label = label if sure else labels.index(self.source.predict(model.layout.frame(row.values[None], row))[0])
        subject, groups = self.subject(model, row, labels[label], level), self.level(level)
        return QueryContext(subject, self.reference, groups, model, values, cells, label, sure, self.options, cache)

    def subject(self, model: ModelOnDomain, row: Row, prediction: Any, level: str) -> Subject:
        about_the_model = self.certifier(), self.source.threshold, self.stand_in, self.counted_on, self.source.bands
        return Subject(model.layout, self.mapping, model.domain, row, prediction, level, *about_the_model)

    def _model_around(self, row: Row) -> tuple[Row, ModelOnDomain]:
        layout, classifier = self._covering(row.values[None], lambda v: np.array([row.raw[v]], object))
        row = row if layout is self.layout else encoded(layout, row.raw)
        require_known_levels(layout, completed := layout.completed(row.values[None]))
        if not usual(classifier, completed).all():
            require_accepted(self.source, classifier, layout.flat, completed)
        for v in np.flatnonzero(np.isinf(row.values)):
            raise DataError(f"{layout.names[v]} = {row.values[v]}: only finite numbers can be explained")
        domain = self.model.domain
        domain = domain if layout is self.layout else replace(domain, features=layout.flat.features)
        domain = forgiving(domain, layout, row.values) if self.ties else domain
        if (wider := domain.including(layout.definitions.completed(row.values))) is not domain:
            # The form was compared with the model only inside the domain, so the model must accept this row itself.
            self.source.predict(layout.frame(row.values[None], row))
        return row, ModelOnDomain(classifier, layout, wider, row.values)


def encoded(layout: Layout, raw: list[Any]) -> Row:
    """The row that has these values of the features."""
    return Row(raw, np.array([feature.encode(value) for feature, value in zip(layout.features, raw, strict=True)]))


def level_of(layout: Layout, mapping: Mapping, name: str) -> Level:
    groups = mapping.groups(name)
    return Level(tuple(groups), tuple(tuple(layout.index[f] for f in some) for some in groups.values()))


def _with_levels(layout: Layout, source: Source, inputs: list[Hashable], new: NewLevels) -> tuple[Layout, Classifier]:
    features = list(layout.features)
    for v, levels in new:
        dtype = np.dtype(object) if None in levels else features[v].dtype
        features[v] = replace(features[v], dtype=dtype, levels=(*(features[v].levels or ()), *levels))
    layout = for_new_levels(layout, replace(layout, features=tuple(features)), source, inputs)
    return layout, classifier_of(source, layout, inputs)


@compiled
def _is_inside(values: Floats, cells: Ints, is_open: Bools, low: Floats, high: Floats, unit: Floats) -> bool:
    for v in range(len(values)):
        value, cell = values[v], cells[v]
        is_beyond = value < low[cell] or value > high[cell] or abs(value) > HUGE
        if is_beyond or not is_open[cell] or (unit[v] and value % 1 > 0):
            return False
    return True

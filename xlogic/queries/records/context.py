"""A context whose variables are records, so that the queries over groups and an oracle work on them unchanged."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import cast

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Bools, Floats, Ints
from xlogic.errors import QueryError, suggestion
from xlogic.model.classifier import Classifier
from xlogic.model.decision import UNSURE
from xlogic.model.network import Network
from xlogic.model.space import Space
from xlogic.problem.aggregates import MEAN, NOBODY, Aggregate
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.records import RecordProblem
from xlogic.problem.variables import VariableGroups
from xlogic.queries.context import Cache, Level, QueryContext
from xlogic.queries.inflation import inflated
from xlogic.queries.readable import nearest, readable
from xlogic.results import Abductive
from xlogic.results.related import RecordDomain, RelatedRecords
from xlogic.results.subject import Subject
from xlogic.schema.eer import RECORD_LEVEL
from xlogic.solvers.records.backend import RecordSearch

SAMPLES = 256  # So many random deletions rank the records.


class RecordLevel(Level):
    """Each record is a group of its own."""

    def place(self, name: str, argument: str) -> int:
        if name not in self.places:
            hint = suggestion(name, self.names[:1000]) if self.names else "it has none"
            raise QueryError(f"{argument} names {name!r}, which is not one of the row's records; {hint}")
        return self.places[name]

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}


@dataclass(eq=False)
class RecordContext(QueryContext):
    """Its `values`, `cells` and points are over records: 0 for kept, and 1 for deleted. `model` is over features."""

    records: RelatedRecords = field(kw_only=True)
    _problems: dict[tuple[int, bool], RecordProblem] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, context: QueryContext, model: ModelOnDomain, records: RelatedRecords, limits: tuple[str, ...]
    ) -> "RecordContext":
        """From the row's context over features, the model on the domain that deletions reach, and that in words."""
        if isinstance(model.classifier, Network):
            raise QueryError("the record level is solved for trees and linear models, but not for a neural network")
        own = model.domain
        domain = RecordDomain(own.features, own.extents, own.constraints, own.region, limits=limits)
        subject = context.subject._replace(domain=domain, level=RECORD_LEVEL, records=records)
        level, kept = RecordLevel(records.names, tuple(zip(range(len(records.names))))), np.zeros(len(records.names))
        about_the_row = kept, 3 * np.arange(len(kept)), context.label, context.sure
        return cls(subject, context.reference, level, model, *about_the_row, context.options, Cache(), records=records)

    @property
    def space(self) -> Space:
        return self.oracle.problem.space

    @cached_property
    def aggregates(self) -> tuple[Aggregate, ...]:
        """Those that the model or the domain looks at."""
        reads, domain = self.model.not_class(self.label).reads, self.model.domain

        is_source = np.isin(np.arange(len(reads)), self.layout.definitions.tied)

        def matters(one: Aggregate) -> bool:
            extent = domain.extents[one.variable]
            is_limited = extent.declared or (one.function >= MEAN and not extent.missing)
            return bool(
                reads[one.variable] or is_limited or domain.constraints or domain.region or is_source[one.variable]
            )

        return tuple(filter(matters, self.records.aggregates))

    def problem(self, label: int, has_class: bool) -> RecordProblem:
        """The deletions that give a class or, unless `has_class`, any other."""
        if (label, has_class) not in self._problems:
            features = (self.model.is_class if has_class else self.model.not_class)(label)
            lead = partial(lead_of, self.model.classifier, label, has_class)
            row = self.model.completed(self.row)
            problem = RecordProblem(features, row, self.records.parents, self.aggregates, lead)
            self._problems[label, has_class] = problem
        return self._problems[label, has_class]

    def class_oracle(self, label: int, has_class: bool) -> RecordSearch:
        if (label, has_class) not in (oracles := self.cache.oracles):
            oracles[label, has_class] = RecordSearch(self.problem(label, has_class), self.options)
        return cast(RecordSearch, oracles[label, has_class])

    @property
    def oracle(self) -> RecordSearch:
        return self.class_oracle(self.label, False)

    def asking(self, oracle: RecordSearch) -> GroupOracle:
        return GroupOracle(oracle, self._groups, self.values, self.cells, self.options)

    @cached_property
    def _groups(self) -> VariableGroups:
        return VariableGroups(self.level.members, self.space.grid)

    @cached_property
    def grouped(self) -> GroupOracle:
        return self.asking(self.oracle)

    @cached_property
    def counting(self) -> GroupOracle:
        return self.grouped

    @cached_property
    def ranking(self) -> Ints:
        """Those first whose presence does least to keep the class, over seeded random deletions of every size."""
        search, random = self.oracle.records(None), np.random.default_rng(0)
        sizes = np.bincount(search.kinds, minlength=len(search.tables.sizes))
        kept = random.binomial(sizes, random.random((SAMPLES, 1)) ** 2)
        leads = search.problem.lead(search.measure(kept)[0])
        weights = np.searchsorted(np.sort(leads), leads) ** 2  # Whole numbers add up alike on every machine.
        surplus = kept * max(sizes.sum(), 1) - kept.sum(axis=1, keepdims=True) * sizes
        protection = -((SAMPLES * weights - weights.sum()) @ surplus) / sizes
        return np.lexsort((protection[search.kinds], self._matters))

    @cached_property
    def _matters(self) -> Bools:
        matters = np.any([np.zeros(len(self.level), bool), *(one.members for one in self.aggregates)], axis=0)
        for record in np.flatnonzero(self.records.parents != NOBODY)[::-1].tolist():
            matters[self.records.parents[record]] |= matters[record]
        return matters

    def may_matter(self, group: int) -> bool:
        return bool(self._matters[group])

    def answered(self, proved: bool) -> tuple[Subject, str, bool]:
        return self.subject, "search", bool(proved and self.sure)

    def class_of(self, row: Floats) -> int:
        """The class after some deletions. UNSURE also if they leave the domain, or if rounding decides it."""
        label = super().class_of(self.records.features(self.row, row))
        return label if label != UNSURE and self.problem(label, True).verdict(row) else UNSURE

    def obeys(self, row: Floats) -> bool:
        return self.class_of(row) != UNSURE


@nearest.register
@readable.register
def _as_it_is(context: RecordContext, point: Floats, *_: object) -> Floats:
    """A record is kept or deleted, so a point has nothing to round."""
    return point != 0


@inflated.register
def _not_widened(context: RecordContext, reason: Abductive, *_: object) -> Abductive:
    return reason


def lead_of(classifier: Classifier, label: int, has_class: bool, points: Floats) -> Floats:
    """How far each point is from losing its class: positive if that class is wanted, and otherwise negative."""
    rows = points[:, : len(classifier.grid)]
    with np.errstate(all="ignore"):
        scores = classifier.scores(rows, classifier.grid.locate(rows))[0]
        is_wanted = (classifier.rule.decide(scores) == label) == has_class
        return np.where(is_wanted, 1.0, -1.0) * (classifier.rule.closest_call(scores) + 1e-300)

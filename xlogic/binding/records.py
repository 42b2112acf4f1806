"""From a row and its related records to a context at the record level."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Ints, starts_of
from xlogic.binding.agreement import require_agreement, sample_of
from xlogic.binding.binding import Binding
from xlogic.binding.formulas import within_bounds
from xlogic.errors import DataError, QueryError
from xlogic.model.domain import Extent
from xlogic.problem.aggregates import FUNCTIONS, MEAN, MIN, NOBODY, SUM, Aggregate
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import QueryContext
from xlogic.queries.records.context import RecordContext
from xlogic.related.records import Related
from xlogic.related.table import label_of
from xlogic.related.tables import Tables
from xlogic.render.values import counted, joined, shown
from xlogic.results.related import RelatedRecords
from xlogic.results.subject import Subject
from xlogic.schema.eer import EER, RECORD_LEVEL, flattened

FAR = 1e6  # A linear term needs bounds, so a ratio that has none is kept within this many times the row's own.


def require_records(binding: Binding) -> Tables:
    """The tables of the related records, if the record level can be solved at all."""
    if not binding.mapping.aggregates:
        raise QueryError(f"the level {RECORD_LEVEL!r} needs a model that reads an `aggregate` of the schema")
    if binding.tables is None:
        raise QueryError(f"the level {RECORD_LEVEL!r} needs the related records; give them with tables= or --table")
    if binding.stand_in:
        raise QueryError(f"a surrogate's answers are not checked at the level {RECORD_LEVEL!r}; choose another")
    return binding.tables


def record_context(binding: Binding, given: object) -> RecordContext:
    """The context of a row as the user gives it."""
    tables, context = require_records(binding), binding.untied.context(given, "feature")
    return _over(binding.untied, context, _records_of(context, tables.related(given)))


def record_context_of(binding: Binding, subject: Subject) -> RecordContext:
    """The context that an answer was found in."""
    assert subject.records
    context = binding.untied.context_of(subject._replace(level="feature", records=None))
    return _over(binding.untied, context, subject.records)


def _records_of(context: QueryContext, related: Related) -> RelatedRecords:
    depths = {entity: depth for terms in related.terms.values() for depth, entity in enumerate(terms.lineage)}
    frames = {entity: related.records[entity] for entity in sorted(related.records, key=depths.__getitem__)}
    names = tuple(name for entity in frames for name in related.names[entity])
    firsts = dict(zip(frames, starts_of([len(frame) for frame in frames.values()]).tolist(), strict=False))
    lineages = {name: [firsts[e] + at for e, at in terms.lineage.items()] for name, terms in related.terms.items()}
    aggregates = []
    for name, terms in related.terms.items():
        if (feature := context.layout.features[v := context.layout.index[name]]).unread:
            continue
        if feature.levels is not None:
            raise QueryError(f"the model reads the aggregate {name!r} as a category; the record level needs a number")
        values, function = np.full(len(names), np.nan), FUNCTIONS.index(terms.function)
        values[lineages[name][-1]] = (
            terms.values.astype(np.float32) if feature.single and function >= MIN else terms.values
        )
        for place in np.flatnonzero(np.isinf(values)):
            raise DataError(f"{names[place]} gives {name} an infinite value; only finite numbers can be explained")
        aggregates.append(Aggregate(function, values, v, float(context.row[v]), feature.single))
    columns = {entity: _declared(context.subject.mapping.schema, entity, frame) for entity, frame in frames.items()}
    return RelatedRecords(frames, columns, names, _parents(names, list(lineages.values())), tuple(aggregates))


def _declared(schema: EER, entity: str, frame: pd.DataFrame) -> list[Hashable]:
    """The columns of an entity's attributes, without its key, which is in each record's name."""
    owners = [schema.entities[name] for name in reversed(schema.lineage(entity))]
    attributes = (one for owner in owners for one in flattened(owner.attributes) if one.name not in owner.key)
    labels = (label_of(one.column or one.name, list(frame.columns)) for one in attributes)
    return list(dict.fromkeys(label for label in labels if label is not None))


def _parents(names: tuple[str, ...], lineages: list[list[Ints]]) -> Ints:
    """Each record's parent on the chains. One that counts for nothing is left without."""
    steps = [np.zeros((2, 0), np.int64)]
    for lineage in lineages:
        steps += map(np.array, zip(lineage, [np.full(len(lineage[0]), NOBODY), *lineage], strict=False))
    children, owners = np.unique(np.hstack(steps), axis=1)
    twice = [children[1:][children[1:] == children[:-1]], children[owners > children]]
    twice += [np.flatnonzero(np.bincount(lineage[-1]) > 1) for lineage in lineages]
    for record in np.concatenate(twice):
        raise QueryError(
            f"{names[record]} is reached from the row in more than one way; the record level needs chains along "
            "which each record has one parent"
        )
    parents = np.full(len(names), NOBODY)
    parents[children] = owners
    return parents


def _over(binding: Binding, context: QueryContext, records: RelatedRecords) -> RecordContext:
    model = _widened(context, records)
    counts = joined((counted(len(frame), f"{entity} record") for entity, frame in records.frames.items()), " and ")
    cascade = "; a deleted one takes those below it along" if (records.parents != NOBODY).any() else ""
    scope = f"the row's own attributes are held, and any of its {counts} may be deleted{cascade}"
    over_records = RecordContext.of(context, model, records, (scope, *_limits(model, records)))
    problem = over_records.problem(context.label, False)
    if problem.features.curved and problem.is_linear:
        raise QueryError("the record level does not take a linear model under a curve, as in a soft vote")
    if not context.reference.memo.get(_over):  # The form was compared with the model only within the data's domain.
        sample = sample_of(model.classifier, model.space, context.reference.rows)
        require_agreement(binding.source, model.classifier, model.layout, binding._answerable(sample))
        context.reference.memo[_over] = True
    return over_records


def _widened(context: QueryContext, records: RelatedRecords) -> ModelOnDomain:
    """Deletions take an aggregate wherever they do, so the data's ranges, and its lack of gaps, no longer bind it."""
    before, extents = context.model, list(context.model.domain.extents)
    for one in records.aggregates:
        extents[one.variable] = _extent(context, one)
    for v in _formulas_over(before, records):
        unbounded: dict[str, Any] = {"low": -np.inf, "high": np.inf}
        extents[v] = replace(extents[v], **{end: unbounded[end] for end in unbounded.keys() - extents[v].declared})
    domain = replace(before.domain, extents=tuple(extents))
    far = FAR * np.fmax(abs(before.completed(context.row)), 1.0)
    return within_bounds(ModelOnDomain(before.coarse, before.layout, domain, context.row), np.array([-far, far]))


def _formulas_over(model: ModelOnDomain, records: RelatedRecords) -> list[int]:
    return model.layout.definitions.downstream(one.variable for one in records.aggregates).variables


def _extent(context: QueryContext, one: Aggregate) -> Extent:
    """What the schema declares. A linear term also needs finite bounds, which the records give."""
    feature, classifier = context.layout.features[one.variable], context.model.coarse
    attribute, low, high = context.subject.mapping.attribute(feature.name), -np.inf, np.inf
    if context.layout.definitions.ancestors(classifier.sloped)[one.variable]:
        sizes = abs(one.values[one.members])
        high = 2 * float((sizes.sum() if one.function <= SUM else sizes.max(initial=0.0)) + one.noise) + 1
        low = -high
    low = low if attribute.min is None else max(low, feature.encode(attribute.min))
    high = high if attribute.max is None else min(high, feature.encode(attribute.max))
    is_accepted = classifier.accepted[classifier.grid.starts[one.variable + 1] - 1]
    missing = one.function >= MEAN and bool(is_accepted) and attribute.missing is not False
    declared = {end for end, bound in (("low", attribute.min), ("high", attribute.max)) if bound is not None}
    is_whole = one.function <= SUM and one.is_whole and not one.noise
    declared |= {"whole"} if attribute.type == "integer" and not is_whole else set()
    return Extent(low, high, is_whole or "whole" in declared, missing, declared=frozenset(declared))


def _limits(model: ModelOnDomain, records: RelatedRecords) -> Iterator[str]:
    """In words, the deletions that are left out of the domain, other than by its constraints."""
    names, extents, formulas = model.layout.flat.names, model.domain.extents, _formulas_over(model, records)
    needed = [one.variable for one in records.aggregates if one.function >= MEAN and not extents[one.variable].missing]
    if needed:
        yield f"a record is left for each of {joined(names[v] for v in needed)}, which may not be missing"
    for v in *(one.variable for one in records.aggregates), *formulas:
        for end, words in ("low", ">="), ("high", "<="):
            if np.isfinite(bound := getattr(extents[v], end)) and (end in extents[v].declared or v in formulas):
                yield f"{names[v]} {words} {shown(bound)}"
        if "whole" in extents[v].declared:
            yield f"{names[v]} is a whole number"

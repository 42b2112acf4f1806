"""Two bound models on one domain: the rows, over the columns of both, that both accept."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from xlogic.binding.agreement import require_agreement, sample_of
from xlogic.binding.binding import Binding, level_of
from xlogic.binding.extents import require_satisfiable
from xlogic.binding.formulas import classifier_of
from xlogic.binding.plausible.saved import region_over, saved_form
from xlogic.binding.reference import reference_of
from xlogic.errors import DataError, ModelError, SchemaError
from xlogic.importers.source import Source
from xlogic.model.classifier import Classifier
from xlogic.model.domain import Domain, Extent
from xlogic.model.features import Feature, Layout, is_missing
from xlogic.model.paired import Paired
from xlogic.model.plausible import Region
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import Cache
from xlogic.queries.domain_rows import in_domain
from xlogic.render.values import joined, shown
from xlogic.schema import Schema
from xlogic.spelling import spelt

WHO = "this model", "the other model"


class Joint:
    """`binding` is that of the paired classifier. The first model's features come first, and keep their levels' codes.

    Each model has a layout of its own over those features, since the two may take one column in different types.
    """

    def __init__(
        self, one: Binding, other: Binding, table: pd.DataFrame, classes: Mapping[Any, Any] | None, seconds: float
    ) -> None:
        self.parts, places = (one, other), _places(one.reference.labels, other.reference.labels, classes)
        names = dict.fromkeys((*one.layout.flat.names, *other.layout.flat.names))
        variables = [_shared(*(_feature(part, name) for part in self.parts)) for name in names]
        self.layouts = [_over(part.layout, [_as_read(part, shared) for shared in variables]) for part in self.parts]
        self.classifiers = tuple(map(_classifier, self.parts, self.layouts))  # Each is on its own grid.
        paired = Paired.of(self.classifiers[0], self.classifiers[1], places)

        self.binding = both = copy(one)
        columns = tuple(dict.fromkeys((*one.layout.columns, *other.layout.columns)))
        beside = tuple(dict.fromkeys(name for part in self.parts for name in part.layout.beside if name not in columns))
        both.layout, both.classifier = replace(_over(one.layout, variables), columns=columns, beside=beside), paired
        both.mapping = schema_of(one).mapping(list(map(str, columns)), list(map(str, table.columns)))
        labels = tuple((first, second) for first in one.reference.labels for second in one.reference.labels)
        both.reference, both.cache = reference_of(both.layout, table, labels)[0], Cache()
        both.level = lru_cache(None)(partial(level_of, both.layout, both.mapping))
        both.model = ModelOnDomain(paired, both.layout, self._domain())
        both.is_continuous = bool(both.model.continuous.any())
        try:
            require_satisfiable(both.model, seconds)
        except SchemaError as error:
            raise DataError(f"no row suits both models: {error}") from None
        self._require_true_forms()

    def __reduce__(self) -> tuple[Any, ...]:
        """Only a certificate needs it, and a pickled result cannot give one."""
        return type(None), ()

    def _domain(self) -> Domain:
        both, domains = self.binding, [part.model.domain for part in self.parts]
        every = (*domains[0].constraints, *domains[1].constraints, *both.mapping.constraints)
        constraints = tuple({constraint.label: constraint for constraint in every}.values())
        extents = tuple(map(self._extent, range(len(both.layout.flat.features))))
        region = domains[0].region and _region(domains[0].region, both)
        return replace(
            domains[0], features=both.layout.flat.features, extents=extents, constraints=constraints, region=region
        )

    def _extent(self, v: int) -> Extent:
        feature, classifier = self.binding.layout.flat.features[v], self.binding.classifier
        known = [(own, part.model.domain[own.name]) for part in self.parts if (own := _feature(part, feature.name))]
        known = [(own, extent) for own, extent in known if not own.unread] or known[:1]
        extents, accepted = [extent for _, extent in known], classifier.accepted[classifier.grid.cells(v)]
        missing, declared = all(one.missing for one in extents), frozenset().union(*(one.declared for one in extents))
        if feature.levels is None:
            low, high = max(one.low for one in extents), min(one.high for one in extents)
            return Extent(low, high, any(one.whole for one in extents), missing, None, declared)
        usable = (level for level, fits in zip(feature.levels, accepted, strict=False) if fits)
        levels = tuple(level for level in usable if all(_allows(*one, level) for one in known))
        other = next((one.other for one in extents if one.other is not None), None)
        return Extent(missing=missing, levels=levels, declared=declared - {"low", "high", "whole"}, other=other)

    def _require_true_forms(self) -> None:
        both = self.binding
        assert isinstance(both.classifier, Paired)
        for part, layout, member in zip(self.parts, self.layouts, both.classifier.members, strict=True):
            if layout.flat.features != part.layout.flat.features:
                rows = sample_of(both.classifier, both.model.space, both.reference.rows)
                require_agreement(part.source, member, layout, rows[in_domain(both.model, rows)])

    @property
    def rejected(self) -> tuple[str, ...]:
        """In words, the values that one model takes and the other does not, and so lie outside the domain."""
        both, found = self.binding, []
        assert isinstance(both.classifier, Paired)
        for part, rival, who in zip(self.parts, both.classifier.members[::-1], WHO[::-1], strict=True):
            for feature in (one for one in part.layout.features if not one.unread):
                v, extent = both.layout.index[feature.name], part.model.domain[feature.name]
                accepted, levels = rival.accepted[rival.grid.cells(v)], both.layout.features[v].levels or ()
                values = [
                    level
                    for level, fits in zip(levels, accepted, strict=False)
                    if level in (extent.levels or ()) and not fits
                ]
                if values := values + [None] * bool(extent.missing and not accepted[-1]):
                    found.append(f"{who} rejects {feature.name} = {joined(dict.fromkeys(map(shown, values)), ' or ')}")
        return tuple(found)


def schema_of(binding: Binding) -> Schema:
    schema = binding.mapping.schema
    assert isinstance(schema, Schema)
    return schema


def _places(own: tuple[Any, ...], theirs: tuple[Any, ...], classes: Mapping[Any, Any] | None) -> tuple[int, ...]:
    if not isinstance(classes, Mapping | None):
        raise ModelError(f"classes is {classes!r}; give a dict from each class of the other model to one of this")
    renamed = {spelt(key, theirs): spelt(value, own) for key, value in (classes or {}).items()}
    meant = [renamed.get(label, label) for label in theirs]
    if len(meant) != len(own) or set(meant) != set(own) or not set(renamed) <= set(theirs):
        listed = f"this one has {joined(map(repr, own))}, and the other has {joined(map(repr, theirs))}"
        example = dict(zip(theirs, own, strict=False))
        remedy = f"if they mean the same, say which is which, as in classes={example} (--classes on the command line)"
        remedy = remedy if len(own) == len(theirs) else "only models with the same classes can be compared"
        raise ModelError(f"the two models have different classes: {listed}; {remedy}")
    return tuple(map(meant.index, own))


def _feature(binding: Binding, name: str) -> Feature | None:
    flat = binding.layout.flat
    return flat.features[flat.index[name]] if name in flat.index else None


def _over(layout: Layout, variables: list[Feature]) -> Layout:
    features, derived = (tuple(one for one in variables if bool(one.formula) == has) for has in (False, True))
    return replace(layout, features=features, derived=derived)


def _shared(*given: Feature | None) -> Feature:
    """A feature with the values of both models' own. If one of them reads a number as a category, it is one."""
    features = [feature for feature in given if feature]
    if len(read := [feature for feature in features if not feature.unread]) < 2:
        return (read or features)[0]
    one, other = read
    if one.dummies != other.dummies:
        raise DataError(
            f"one model reads {one.name!r} as 0/1 columns and the other does not; give both the same columns"
        )
    if one.formula != other.formula:
        raise DataError(f"the two models compute {one.name!r} in different types; give both the same columns")
    flags = {name: getattr(one, name) or getattr(other, name) for name in ("cast_once", "narrowed")}
    flags["may_be_infinite"] = one.may_be_infinite and other.may_be_infinite
    if one.levels is None and other.levels is None:
        return one if flags == {name: getattr(one, name) for name in flags} else replace(one, **flags)
    levels = tuple(dict.fromkeys((*(one.levels or ()), *(other.levels or ()))))
    _require_same_kind(one, other)
    # A model that takes a pandas category takes nothing else, and any other model takes that too.
    typed = max(read, key=lambda own: (isinstance(own.dtype, pd.CategoricalDtype), own.levels is not None))
    return one if levels == one.levels and typed is one else replace(typed, levels=levels)


def require_same_kinds(binding: Binding, other: Source) -> None:
    """For a model that cannot be bound to the same data, in case a column's type is why."""
    for place, need in other.known_needs().items() if other.names else ():
        if (own := _feature(binding, (other.names or ())[place])) and not own.unread:
            _require_same_kind(own, replace(own, levels=need.levels, known=need.levels))


def _require_same_kind(one: Feature, other: Feature) -> None:
    def kind(feature: Feature) -> str:
        known = feature.known or feature.levels
        return "numbers" if known is None else f"the levels {joined(map(repr, known[:4]))}{', ...' * (len(known) > 4)}"

    if one.levels is None or other.levels is None:
        clashes = not all(
            isinstance(level, int | float) or is_missing(level) for level in one.levels or other.levels or ()
        )
    else:
        clashes = bool(one.known and other.known and set(one.known).isdisjoint(other.known))
    if clashes:
        raise DataError(
            f"the two models read the column {one.name!r} in different types: this one takes {kind(one)}, and the "
            f"other takes {kind(other)}; put the conversion inside a Pipeline, so that both take the same raw rows"
        )


def _as_read(binding: Binding, shared: Feature) -> Feature:
    own = _feature(binding, shared.name)
    if own is None or own.unread:
        return shared
    is_same = (own.levels, own.may_be_infinite) == (shared.levels, shared.may_be_infinite)
    return own if is_same else replace(own, levels=shared.levels, may_be_infinite=shared.may_be_infinite)


def _classifier(binding: Binding, layout: Layout) -> Classifier:
    is_same = layout.flat.features == binding.layout.flat.features
    return binding.classifier if is_same else classifier_of(binding.source, layout, binding.inputs)


def _allows(feature: Feature, extent: Extent, level: Any) -> bool:
    """A level that only the other model knows is allowed, unless the schema lists the levels."""
    if extent.levels is None:
        return extent.missing if is_missing(level) else extent.low <= level <= extent.high
    return level in extent.levels or not (level in (feature.levels or ()) or "levels" in extent.declared)


def _region(region: Region, both: Binding) -> Region:
    """The first model's plausible region, which leaves the other's further features free."""
    if region.features == (features := both.layout.features):
        return region
    own = {feature.name for feature in region.features if not feature.unread}
    masked = [feature if feature.name in own else replace(feature, unread=True) for feature in features]
    return replace(region_over(masked, saved_form(region), np.asarray(both.reference.rows)), features=features)

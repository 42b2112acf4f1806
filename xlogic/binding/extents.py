"""The default domain, and what the schema makes of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from pandas.api.types import is_integer_dtype

from xlogic.algorithms.deletion import minimal_subset
from xlogic.arrays import Bools, Floats
from xlogic.binding.layout import declared_levels
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import And, Condition, Constraint, Member, Not, Or
from xlogic.errors import DataError, SchemaError
from xlogic.importers.spec import Limits
from xlogic.model.classifier import Classifier
from xlogic.model.domain import Domain, Extent
from xlogic.model.features import Feature, Layout, is_missing
from xlogic.model.grid import HUGE
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.schema import Attribute, Mapping
from xlogic.solvers import open_oracle
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Unsat
from xlogic.spelling import spelt

FEWEST_ROWS = 20  # Fewer rows than this say too little about a number's range.
LARGEST_TERM = 1e300  # Millions of such linear terms can still be added up.


def domain_of(
    classifier: Classifier, layout: Layout, mapping: Mapping, rows: Floats, limits: Limits, may_abstain: bool = False
) -> Domain:
    """If the model `may_abstain`, the range of a number in which it answers is stated among the assumptions."""
    is_sloped = layout.definitions.ancestors(classifier.sloped)

    def extents() -> Iterator[Extent]:
        for v, feature in enumerate(layout.flat.features):
            if feature.formula:
                attribute = Attribute(feature.name) if feature.hidden else mapping.attribute(feature.name)
                yield _derived(feature, attribute, classifier.accepted[classifier.grid.cells(v)])
                continue
            if feature.unread:
                yield Extent(missing=True, levels=()) if np.isnan(feature.blank) else Extent(levels=feature.levels)
                continue
            attribute, accepted = mapping.attribute(feature.name), classifier.accepted[classifier.grid.cells(v)]
            attribute = _settled(attribute, feature, rows[:, v])
            attribute = replace(attribute, type="integer") if feature.name in limits.wholes else attribute
            if may_abstain and feature.levels is None and not classifier.sloped[v]:
                attribute = _within_accepted(attribute, classifier, v)
            missing = np.isnan(rows[:, v]).any() if attribute.missing is None else attribute.missing
            extent = Extent(missing=bool(missing and accepted[-1]), declared=_declared(attribute))
            if feature.levels is None:
                extent = _number(extent, feature, attribute, rows[:, v], needs_bounds=is_sloped[v])
                _require_no_overflow(classifier, v, feature, extent)
                yield extent
            else:
                usable = (level for level, fits in zip(feature.levels, accepted, strict=False) if fits)
                levels = tuple(level for level in usable if _allows(attribute, level))
                yield replace(extent, levels=levels, declared=extent.declared - {"low", "high", "whole"})

    own = (respelt(constraint, layout) for constraint in limits.constraints)
    return Domain(layout.flat.features, tuple(extents()), (*mapping.constraints, *own))


def _derived(feature: Feature, attribute: Attribute, accepted: Bools) -> Extent:
    """A derived column takes whatever its formula gives, unless the model rejects that or the schema rules it out."""
    extent = Extent(
        missing=bool(accepted[-1]) and attribute.missing is not False, declared=_declared(attribute) - {"whole"}
    )
    if feature.levels is None:
        return replace(extent, low=_bounds(attribute)[0], high=_bounds(attribute)[1])
    usable = (
        level for level, fits in zip(feature.levels, accepted, strict=False) if fits and _allows(attribute, level)
    )
    return replace(extent, levels=tuple(usable), declared=extent.declared - {"low", "high"})


def respelt(constraint: Constraint, layout: Layout) -> Constraint:
    """A model's own constraint, with each level as the data spells it: a file's "1" may be the data's 1."""

    def rewritten(condition: Condition) -> Condition:
        match condition:
            case Not(operand):
                return Not(rewritten(operand))
            case And(operands) | Or(operands):
                return type(condition)(tuple(map(rewritten, operands)))
            case Member(name, values) if levels := layout.features[layout.index[name]].levels:
                return Member(name, tuple(spelt(value, levels) for value in values))
        return condition

    return replace(constraint, condition=rewritten(constraint.condition))


def _settled(attribute: Attribute, feature: Feature, values: Floats) -> Attribute:
    """Levels in the column's own precision, and no doubt about what a row without any dummy on means."""
    if feature.dummies and attribute.missing is None:
        if np.isnan(values).any():
            raise SchemaError(
                f"some rows have no dummy of {feature.name!r} on. If that is a level which drop_first left out, "
                "list it in `levels`; if it means missing, declare `missing: true`"
            )
        return replace(attribute, missing=False)
    return replace(attribute, levels=declared_levels(attribute, feature.dtype))


def _within_accepted(attribute: Attribute, classifier: Classifier, v: int) -> Attribute:
    grid, (low, high) = classifier.grid, _bounds(attribute)
    cells = grid.starts[v] + np.flatnonzero(classifier.accepted[grid.cells(v)][:-1])
    low = max(low, grid.bottoms[cells].min(initial=np.inf))
    high = min(high, grid.tops[cells].max(initial=-np.inf))
    return replace(
        attribute,
        min=float(low) if abs(low) < HUGE else attribute.min,
        max=float(high) if abs(high) < HUGE else attribute.max,
    )


def _declared(attribute: Attribute) -> frozenset[str]:
    given = {"low": attribute.min, "high": attribute.max, "levels": attribute.levels, "missing": attribute.missing}
    whole = ["whole"] if attribute.type == "integer" else []
    return frozenset([*whole, *(name for name, value in given.items() if value is not None)])


def _allows(attribute: Attribute, level: object) -> bool:
    if is_missing(level):
        return attribute.missing is not False
    low, high = _bounds(attribute)
    if isinstance(level, int | float) and not low <= level <= high:
        return False
    return attribute.levels is None or level in attribute.levels


def _bounds(attribute: Attribute, low: float = -np.inf, high: float = np.inf) -> tuple[float, float]:
    """The declared bounds, or else the given ones."""
    return low if attribute.min is None else attribute.min, high if attribute.max is None else attribute.max


def _number(extent: Extent, feature: Feature, attribute: Attribute, values: Floats, needs_bounds: bool) -> Extent:
    low, high = -np.inf, np.inf
    if needs_bounds and (attribute.min is None or attribute.max is None):
        seen = values[np.isfinite(values)]
        if len(values) < FEWEST_ROWS or len(np.unique(seen)) < 2:
            found = f"only {len(values)} rows" if len(values) < FEWEST_ROWS else "only one value for it"
            raise DataError(
                f"a linear model or a network needs bounds on {feature.name!r}, and the data has {found}; "
                "declare min and max in the schema, or give more reference data"
            )
        low, high = float(seen.min()), float(seen.max())
    whole = attribute.type == "integer" or (attribute.type is None and is_integer_dtype(feature.dtype))
    low, high = map(feature.encode, _bounds(attribute, low, high))
    return replace(extent, low=low, high=high, whole=whole)


def _require_no_overflow(classifier: Classifier, v: int, feature: Feature, extent: Extent) -> None:
    """A score that overflows has no class, and no bound on it would hold."""
    if classifier.linear and classifier.sloped[v]:
        steepest, reach = abs(classifier.linear.slopes[classifier.grid.cells(v)]).max(), max(-extent.low, extent.high)
        # Only a float32 column has infinite bounds here, and its own type limits it.
        if reach < np.inf and float(steepest) * float(reach) > LARGEST_TERM:
            raise SchemaError(
                f"{feature.name!r} ranges as far as {reach:g} from 0, where the model's score can overflow; "
                "declare a min and a max that real rows can have"
            )


def require_satisfiable(model: ModelOnDomain, seconds: float) -> None:
    """Name a minimal set of constraints that no row can satisfy, if there is one."""
    has_value = np.logical_or.reduceat(model.space.open, model.space.grid.starts[:-1])
    for name in (name for name, fits in zip(model.layout.flat.names, has_value, strict=False) if not fits):
        raise SchemaError(f"no value of {name!r} fits both the model and its declared bounds or levels; check them")
    deadline = Deadline.after(seconds)

    def is_empty(constraints: Sequence[Constraint], deadline: Deadline) -> bool:
        domain = replace(model.domain, constraints=tuple(constraints))
        problem = ModelOnDomain(model.coarse, model.layout, domain).any_class()
        oracle = open_oracle(problem, Options("smt" if problem.comparisons else "search"))
        return isinstance(oracle.solve(problem.space.open, deadline), Unsat)

    # If that is not settled in time, each row is left to show, by obeying the constraints, that they can hold.
    with suppress(Unsettled):
        if not (model.domain.constraints and is_empty(model.domain.constraints, deadline)):
            return
        guilty = minimal_subset(model.domain.constraints, is_empty, deadline)
        listed = "; ".join(f"`{constraint.label}`" for constraint in guilty)
        raise SchemaError(f"no row within the columns' bounds and levels can satisfy {listed}; mend or remove one")

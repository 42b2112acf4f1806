"""A schema's formulas joined to the model and the data: their columns become defined variables."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from xlogic.arrays import Floats, Ints
from xlogic.binding.reference import rows_at_once
from xlogic.conditions import Constraint, Member
from xlogic.errors import DataError, SchemaError, suggestion
from xlogic.formulas import Apply, Formula, apply, names_in, text, typed
from xlogic.importers.source import Source
from xlogic.model.classifier import Classifier
from xlogic.model.definitions import UNKNOWN_LEVEL
from xlogic.model.features import Feature, Layout
from xlogic.model.grid import HUGE
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.render.values import joined, shown
from xlogic.schema import Mapping
from xlogic.schema.formulas import obeyed


def with_formulas(flat: Layout, mapping: Mapping, source: Source, table: pd.DataFrame) -> Layout:
    """The layout in which the columns that have formulas, which come last, are no longer features."""
    if not mapping.formulas:
        return flat
    count, dtypes = len(mapping.features), {feature.name: feature.dtype for feature in flat.features}
    derived = []
    for feature in flat.features[count:]:
        formula = mapping.formulas[feature.name]
        _require_levels(formula, flat, feature.name)
        exact = typed(formula, dtypes)
        exact = apply("float32", exact) if feature.single and getattr(exact, "operation", "") != "float32" else exact
        infinite = _takes_infinity(flat, feature, source, table)
        derived.append(replace(feature, formula=exact, written=text(formula), may_be_infinite=infinite))
    beside = tuple(name for name in mapping.features if name in mapping.beside)
    return replace(flat, features=flat.features[:count], derived=tuple(derived), beside=beside)


def with_own_formulas(layout: Layout, source: Source, inputs: Sequence[Hashable], table: pd.DataFrame) -> Layout:
    """The layout with a hidden variable for each value that the model itself computes from several columns."""
    if not (own := source.definitions(layout.flat, inputs)):
        return layout
    rows = layout.with_derived(own).completed(layout.encode(layout.collapsed(table.iloc[: rows_at_once(table)])))
    seen = (values[abs(values) < HUGE] for values in rows[:, -len(own) :].T)
    spans = ((float(some.min()), float(some.max())) if len(some) else (0.0, 0.0) for some in seen)
    return layout.with_derived([replace(one, span=span) for one, span in zip(own, spans, strict=True)])


def for_new_levels(old: Layout, new: Layout, source: Source, inputs: Sequence[Hashable]) -> Layout:
    """The new layout, in which the model's own formulas also say what its further levels give."""
    if not any(one.hidden for one in old.derived):
        return new
    before, after = (source.definitions(layout.flat, inputs) for layout in (old, new))
    formulas = {one.name: other.formula for one, other in zip(before, after, strict=False)}
    return replace(new, derived=tuple(replace(one, formula=formulas.get(one.name, one.formula)) for one in new.derived))


def tested(layout: Layout, label: str, test: Formula, noun: str) -> tuple[Layout, Constraint]:
    """A test that no Condition can state, as a hidden variable and the constraint that it holds."""
    hidden = Feature(name := f"[{label}]", np.dtype(float), formula=test)
    return layout.with_derived([hidden]), Constraint(label, Member(name, (1,)), noun=noun)


def classifier_of(source: Source, layout: Layout, inputs: Sequence[Hashable]) -> Classifier:
    """The model's form. An importer takes a derived column for any other."""
    classifier = source.classifier(layout.flat, inputs)
    return replace(classifier, definitions=layout.definitions) if layout.derived else classifier


def _require_levels(formula: Formula, flat: Layout, name: str) -> None:
    for test in _members(formula):
        levels = flat.features[flat.index[test.name]].levels
        for value in (value for value in test.values if levels is not None and value not in levels):
            hint = suggestion(value, levels or ())
            raise SchemaError(f"in the formula of {name!r}: {test.name!r} has no level {value!r}; {hint}")


def _members(formula: Formula) -> Iterator[Member]:
    if isinstance(formula, Member):
        yield formula
    for operand in formula.operands if isinstance(formula, Apply) else ():
        yield from _members(operand)


def _takes_infinity(flat: Layout, feature: Feature, source: Source, table: pd.DataFrame) -> bool:
    """A step may reject an infinity although it takes every finite number, so the model itself is asked."""
    if feature.name not in map(str, flat.columns):
        return True
    if feature.levels is not None:
        return False
    labels = set(map(str, flat.columns))
    taken = replace(flat, features=tuple(f for f in flat.features if f.name in labels or f.dummies))
    rows = taken.encode(taken.collapsed(table.iloc[:100]))
    rows = rows[[np.isfinite(rows).sum(axis=1).argmax()] * 2]
    rows[:, taken.index[feature.name]] = -np.inf, np.inf
    try:
        source.predict(taken.frame(rows))
    except DataError:
        return False
    return True


def within_bounds(model: ModelOnDomain, rows: Floats) -> ModelOnDomain:
    """A linear model needs bounds on a derived column. Where its sources' bounds give none, the data's range does."""
    space, extents = model.space, list(model.domain.extents)
    for v in (v for v in model.layout.definitions.variables if model.coarse.sloped[v]):
        cells, seen = space.grid.cells(v), rows[np.isfinite(rows[:, v]), v]
        ends = np.where(space.open[cells], [space.low[cells], space.high[cells]], 0.0)[:, :-1]
        if (ends < -HUGE).any():
            extents[v] = replace(extents[v], low=float(seen.min(initial=0.0)))
        if (ends > HUGE).any():
            extents[v] = replace(extents[v], high=float(seen.max(initial=0.0)))
    if tuple(extents) == model.domain.extents:
        return model
    return ModelOnDomain(model.coarse, model.layout, replace(model.domain, extents=tuple(extents)))


def as_stated(layout: Layout, table: pd.DataFrame, rows: Floats) -> Floats:
    """Some rows, completed with the table's own derived columns where it has them. Those must obey their formulas."""
    if not layout.derived:
        return rows
    completed, labels = layout.completed(rows), {str(label): label for label in table.columns}
    stated = np.hstack([rows[:, : len(layout.features)], completed[:, len(layout.features) :]])
    for v, feature in enumerate(layout.derived, len(layout.features)):
        if feature.hidden:  # The model computes it from the row as it is given, in which a zero may be negative.
            stated[:, v] = layout.definitions[v - len(layout.features)].of(stated)
        if feature.hidden or feature.name not in labels:
            continue
        stated[:, v] = given = feature.encode_all(table[labels[feature.name]])
        is_single = any(layout.flat.features[u].single for u in (v, *layout.sources_of([feature.name])))
        if len(wrong := np.flatnonzero(~obeyed(given, completed[:, v], max(map(abs, feature.span)), is_single))):
            raise DataError(_contradiction(layout, feature, table, wrong, completed[wrong[0]], given[wrong[0]]))
    require_known_levels(layout, stated)
    return stated


def _contradiction(
    layout: Layout, feature: Feature, table: pd.DataFrame, wrong: Ints, row: Floats, given: float
) -> str:
    flat = layout.flat
    assert feature.formula is not None

    def value(name: str, code: float | None = None) -> str:
        own, code = flat.features[flat.index[name]], row[flat.index[name]] if code is None else code
        return "another value" if own.levels is not None and code < 0 else shown(own.decode(code))

    sources = joined((f"{name} = {value(name)}" for name in names_in(feature.formula)), " and ")
    which = f"row {table.index[wrong[0]]}" if len(table) > 1 else "the row"
    count = f" ({len(wrong):,} of {len(table):,} rows differ)" * (len(wrong) > 1)
    return (
        f"{which} contradicts the formula `{feature.name} = {feature.written}`: it has {sources}, which gives "
        f"{value(feature.name)}, but its {feature.name} is {value(feature.name, given)}{count}; "
        "mend the formula, or compute the column by it"
    )


def require_known_levels(layout: Layout, completed: Floats) -> None:
    """A derived column that is a category can take only the levels that the model or the data has."""
    for v, feature in enumerate(layout.derived, len(layout.features)):
        if feature.levels is not None and (completed[:, v] == UNKNOWN_LEVEL).any():
            raise DataError(
                f"the formula of {feature.name!r} gives this row a value that is not among its levels; "
                "list that value in the schema's `levels`"
            )


def require_same_class(classifier: Classifier, stated: Floats, features: int) -> None:
    """A stored value that is a hair from its formula's can lie across a threshold, and then nothing would be proved."""
    if classifier.classify(stated)[0] != classifier.classify(stated[:, :features])[0]:
        raise DataError(
            "the row's derived columns differ from their formulas in the last digits, or it divides by -0.0, and that "
            "changes its class; compute them again from their sources, or write that zero as 0"
        )

"""Which columns a schema's formulas need, beyond those that the model takes, and when a column obeys one."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

import numpy as np

from xlogic.arrays import Bools, Floats, same
from xlogic.conditions import names_in
from xlogic.errors import suggestion
from xlogic.formulas import Formula, renamed
from xlogic.schema.eer import EER, Attribute
from xlogic.schema.matching import column_of

Columns = Mapping[str, Attribute]
# A stored value may be this far from its formula's, in float64 and in float32: a file may keep only ten digits.
TOLERANCES = 1e-9, 1e-6
CANCELLED = 1e-3  # A difference near 0 is judged as if it were this share of its column's largest value.


def obeyed(stored: Floats, computed: Floats, largest: float, is_single: bool) -> Bools:
    """In which rows a column has the value of its formula. `largest` is the size of its largest finite value."""
    size = np.maximum(abs(stored), CANCELLED * largest)
    with np.errstate(invalid="ignore"):
        return same(stored, computed) | (np.isfinite(stored) & (abs(stored - computed) <= TOLERANCES[is_single] * size))


def sources_beside(schema: EER, taken: Columns, others: Sequence[str] | None) -> dict[str, Attribute]:
    """What the formulas of the model's columns read, however indirectly, and the model does not take.

    One that has a formula itself need not be in the data.
    """
    found: dict[str, Attribute] = {}
    for attribute in (pending := [attribute for attribute in taken.values() if attribute.formula]):
        for source in schema.parents(attribute):
            if source in taken.values() or source in found.values():
                continue
            left = [name for name in others or () if name not in taken and name not in found]
            column = column_of(schema, source, left)
            name = column or source.column or source.name
            if name in taken or name in found or not (column or source.formula or others is None):
                hint = suggestion(name, [*(own.name for own in taken.values()), *left])
                message = f"the formula of {attribute.name!r} reads {source.name!r}, which the data does not hold"
                raise schema.origin.error((*attribute.place, "formula"), f"{message}; {hint}")
            found[name] = source
            pending += [source] if source.formula else []
    return found


def constrained_formulas(schema: EER, columns: Columns) -> dict[str, Attribute]:
    """The further formulas that constraints name, and that can be computed from these columns."""
    named = {name for constraint in schema.constraints for name in names_in(constraint.condition)}
    found: dict[str, Attribute] = {}

    def is_computed(attribute: Attribute) -> bool:
        if attribute in columns.values() or attribute in found.values():
            return True
        name = attribute.column or attribute.name
        if attribute.formula is None or name in columns or not all(map(is_computed, schema.parents(attribute))):
            return False
        found[name] = attribute
        return True

    for attribute in schema.attributes:
        if attribute.formula and {attribute.name, attribute.qualified} & named:
            is_computed(attribute)
    return found


def formulas_of(schema: EER, columns: Columns) -> dict[str, Formula]:
    """Each column's formula, in which the names are those of columns. It comes after the formulas that it reads."""
    column, formulas, reads = {attribute: name for name, attribute in columns.items()}, {}, {}
    for name, attribute in columns.items():
        if attribute.formula:
            reads[name] = [column[source] for source in schema.parents(attribute)]
            formulas[name] = renamed(attribute.formula, dict(zip(attribute.derived_from, reads[name], strict=True)))
    return {name: formulas[name] for name in TopologicalSorter(reads).static_order() if name in formulas}

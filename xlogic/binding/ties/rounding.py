"""Ties hold of exact aggregates, and a table's are rounded: the mean of three times 0.1 is above their max."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.binding.ties.laws import Product
from xlogic.conditions import And, Compare, Condition, Or, names_in
from xlogic.errors import DataError
from xlogic.formulas import Apply, Formula, Number, apply, parse_formula
from xlogic.formulas import names_in as sources_in
from xlogic.model.domain import Domain
from xlogic.model.features import Layout
from xlogic.problem.polynomials import Bound
from xlogic.related.cells import meets
from xlogic.related.tables import ROUNDING, SINGLE_ROUNDING
from xlogic.schema.aggregates import Tie


def within_rounding(law: Product, layout: Layout) -> Formula:
    """The test that a law holds, or lacks a value. It allows for the rounding of the largest values in the data."""
    left, right = parse_formula(law.left), parse_formula(law.right)
    features = [layout.features[layout.index[name]] for name in (*sources_in(left), *sources_in(right))]
    largest = {feature.name: max(map(abs, feature.span)) for feature in features}
    size = _size(left, largest) + _size(right, largest)
    excess = apply("-", *((right, left) if law.op == ">=" else (left, right)))
    noise = size * (SINGLE_ROUNDING if any(feature.single for feature in features) else ROUNDING)
    # A power of two keeps the fractions of exact arithmetic short.
    return Bound(excess, 2.0 ** math.frexp(noise or ROUNDING)[1], law.op == "==").formula


def _size(formula: Formula, largest: dict[str, float]) -> float:
    """The most that a polynomial's terms can add up to, whatever their signs."""
    if isinstance(formula, Apply):
        return (math.prod if formula.operation == "*" else sum)(_size(one, largest) for one in formula.operands)
    return abs(formula.value) if isinstance(formula, Number) else largest[formula.name]


def require_obeyed(ties: Sequence[Tie], layout: Layout, rows: Floats) -> None:
    """Raise DataError, with a row, if the data breaks a tie by more than rounding."""
    index, rows = layout.flat.index, layout.completed(rows) if ties else rows
    for tie in ties:
        condition = _loosened(tie.condition, lambda atom: Fraction(_noise(atom, layout, rows)))
        is_broken = meets(condition, lambda name: pd.Series(rows[:, index[name]]), truth=False)
        for k in np.flatnonzero(is_broken):
            named = [layout.names[v] for v in layout.sources_of(names_in(condition))]
            shown = ", ".join(
                f"{name} = {rows[k, layout.index[name]]:.15g}".replace("= nan", "missing") for name in named
            )
            raise DataError(
                f"row {k} of the data has {shown}, which no records can give, since the schema's aggregates obey "
                f"`{tie.label}`; mend the columns or the schema. If records may lack a value, declare that"
            )


def forgiving(domain: Domain, layout: Layout, row: Floats) -> Domain:
    """The domain with each tie that a row misses through rounding loosened by just that much."""

    def slack(atom: Compare) -> Fraction:
        values = [row[layout.index[name]] for name, _ in atom.terms]
        if not np.isfinite(values).all():
            return Fraction(0)
        excess = sum(factor * Fraction(v) for (_, factor), v in zip(atom.terms, values, strict=True)) - atom.constant
        missed = {"<=": excess, ">=": -excess, "==": abs(excess)}[atom.op]
        return missed if 0 < missed <= _noise(atom, layout, row[None]) else Fraction(0)

    constraints = tuple(
        replace(one, condition=_loosened(one.condition, slack)) if isinstance(one, Tie) else one
        for one in domain.constraints
    )
    return domain if constraints == domain.constraints else replace(domain, constraints=constraints)


def _noise(atom: Compare, layout: Layout, rows: Floats) -> float:
    places = [layout.index[name] for name, _ in atom.terms]
    sizes = np.nan_to_num(abs(rows[:, places]), posinf=0.0).max(axis=0) @ [abs(float(f)) for _, f in atom.terms]
    return float(sizes) * (SINGLE_ROUNDING if any(layout.features[v].single for v in places) else ROUNDING)


def _loosened(condition: Condition, slack: Callable[[Compare], Fraction]) -> Condition:
    """A premise stays as it is, since it tests only counts and missing values."""
    match condition:
        case And(operands) | Or(operands):
            return type(condition)(tuple(_loosened(operand, slack) for operand in operands))
        case Compare(terms, op, constant) if room := slack(condition):
            sides = {"<=": Compare(terms, "<=", constant + room), ">=": Compare(terms, ">=", constant - room)}
            return sides.get(op) or And(tuple(sides.values()))
    return condition

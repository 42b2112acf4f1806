"""Constraints, lowered onto cells. Each becomes a tree whose leaves are the boxes in which it is not broken.

As in SQL, a test on a missing value is unknown, and only a false constraint is broken. A comparison between
columns cannot be said in cells, so it gets an indicator variable, and the box asks for that to be on.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

import numpy as np

from xlogic.arrays import Floats, below
from xlogic.conditions import TESTS, Compare, Constraint, Member, Missing, atoms
from xlogic.errors import SchemaError, suggestion
from xlogic.model.features import Feature, Layout
from xlogic.model.leaves import CellSets
from xlogic.model.space import Space
from xlogic.problem.boxes import boxes_of, either
from xlogic.problem.problem import Comparison
from xlogic.problem.variables import ON

# For a comparison and for its negation: alternatives, each of sides that must all hold, as (sign, strict).
SIDES = {
    ">=": ([[(1, False)]], [[(-1, True)]]),
    ">": ([[(1, True)]], [[(-1, False)]]),
    "<=": ([[(-1, False)]], [[(1, True)]]),
    "<": ([[(-1, True)]], [[(1, False)]]),
    "==": ([[(1, False), (-1, False)]], [[(1, True)], [(-1, True)]]),
}


def borders(constraints: Sequence[Constraint], layout: Layout) -> dict[int, list[float]]:
    """For each number, the values that constraints single out."""
    found: dict[int, list[float]] = {}
    for atom in (atom for constraint in constraints for atom in atoms(constraint.condition)):
        if isinstance(atom, Member) or (isinstance(atom, Compare) and len(atom.terms) == 1):
            name = atom.name if isinstance(atom, Member) else atom.terms[0][0]
            feature = layout.features[layout.index[name]]
            if feature.levels is None:
                values = atom.values if isinstance(atom, Member) else [atom.constant / atom.terms[0][1]]
                found.setdefault(layout.index[name], []).extend(_number(feature, value) for value in values)
    return found


def compared(constraints: Sequence[Constraint], layout: Layout) -> list[tuple[dict[int, Fraction], Fraction]]:
    """The factors and the constant of each comparison between columns."""
    found = (atom for constraint in constraints for atom in atoms(constraint.condition))
    return [
        ({layout.index[name]: factor for name, factor in atom.terms}, atom.constant)
        for atom in found
        if isinstance(atom, Compare) and len(atom.terms) > 1
    ]


def around(values: Sequence[float] | Floats) -> Floats:
    """The cuts that give each value a cell of its own."""
    return np.append(below(values), values)


def _number(feature: Feature, value: object) -> float:
    if isinstance(value, str) or value is None:
        raise SchemaError(f"the number {feature.name!r} is compared with {value!r}; give a number")
    return feature.encode(value)


class Lowering:
    """Lowers constraints one by one, and gathers the comparisons that they need."""

    def __init__(self, layout: Layout, space: Space) -> None:
        self.layout, self.space, self.grid = layout, space, space.grid
        self.comparisons: list[Comparison] = []

    def boxes(self, constraint: Constraint) -> list[CellSets]:
        try:
            return boxes_of(constraint.condition, self._atom_boxes)
        except SchemaError as error:
            raise SchemaError(f"in the {constraint.noun} `{constraint.label}`: {error}") from None

    def _atom_boxes(self, condition: Member | Missing | Compare, positive: bool) -> list[CellSets]:
        match condition:
            case Compare(terms=()):
                return [{}] if TESTS[condition.op](0, condition.constant) == positive else []
            case Compare(terms, op) if len(terms) > 1:
                boxes = ({self._indicator(condition, *side): ON for side in sides} for sides in SIDES[op][not positive])
                return reduce(either, ([box] for box in boxes))
        variable = self.layout.index[condition.terms[0][0] if isinstance(condition, Compare) else condition.name]
        feature = self.layout.features[variable]
        values = [*(feature.levels or self.grid.tops[self.grid.cells(variable)][:-1].tolist()), None]
        is_missing = np.array([value is None for value in values])
        if isinstance(condition, Missing):
            return [{variable: is_missing == positive}]
        holds = self._holds(condition, feature, [value for value in values if value is not None])
        allowed = is_missing.copy()
        allowed[~is_missing] = np.array(holds, bool) == positive
        return [{variable: allowed}]

    def _holds(self, atom: Member | Compare, feature: Feature, values: list) -> list[bool]:
        if isinstance(atom, Member):
            wanted = [_number(feature, value) for value in atom.values] if feature.levels is None else atom.values
            if feature.levels is not None and (unknown := [v for v in wanted if v not in feature.levels]):
                raise SchemaError(f"{feature.name!r} has no level {unknown[0]!r}; {suggestion(unknown[0], values)}")
            return [value in wanted for value in values]
        if any(isinstance(value, str) for value in values):
            raise SchemaError(f"{feature.name!r} holds text, so it cannot be compared with a number; quote the level")
        ((_, factor),) = atom.terms
        sign, exact = 1 if factor > 0 else -1, atom.constant / factor
        border = _number(feature, exact) if feature.levels is None else float(exact)
        return [TESTS[atom.op](sign * value, sign * border) for value in values]

    def _indicator(self, atom: Compare, sign: int, strict: bool) -> int:
        terms = tuple((self.layout.index[name], sign * factor) for name, factor in atom.terms)
        for variable, _ in terms:
            feature = self.layout.features[variable]
            if feature.levels is not None and feature.levels != tuple(range(len(feature.levels))):
                raise SchemaError(f"{feature.name!r} is a category, so it cannot be compared with another column")
        indicator = len(self.grid) + len(self.comparisons)
        epsilons = [2.0 ** (-23 if self.layout.features[v].single else -52) for v, _ in terms]
        # Rounding keeps the order of two numbers of one type.
        is_plain = not atom.constant and len(terms) == 2 and terms[0][1] == -terms[1][1] and len(set(epsilons)) == 1
        epsilons = [0.0 if is_plain else epsilon for epsilon in epsilons]
        error = sum(e * abs(factor) * self._largest_fraction(v) for e, (v, factor) in zip(epsilons, terms, strict=True))
        constant, form = -sign * atom.constant, atom.terms if error else None
        self.comparisons.append(Comparison(indicator, terms, constant, strict, tuple(epsilons), error, form))
        return indicator

    def _largest_fraction(self, variable: int) -> float:
        """The size of the largest number that may be rounded, in the data, the schema, the row and the thresholds."""
        space, cells = self.space, self.grid.cells(variable)
        sizes = abs(np.concatenate([space.low[cells], space.high[cells], self.layout.features[variable].span]))
        return 0.0 if space.unit[variable] else float(sizes[sizes < 2**52].max(initial=0))


def staircase(comparison: Comparison, space: Space) -> list[CellSets]:
    """The cells in which a comparison of two columns can hold, for solvers that know only cells."""
    (first, a), (second, b) = ((variable, float(factor)) for variable, factor in comparison.terms)
    xs, ys = (space.grid.cells(variable) for variable in (first, second))
    with np.errstate(over="ignore", invalid="ignore"):
        best_x, best_y = (np.maximum(f * space.low[cells], f * space.high[cells]) for f, cells in ((a, xs), (b, ys)))
        noise = 1e-14 * (abs(best_x) + abs(float(comparison.constant))) + comparison.max_rounding_error
        needed = -float(comparison.constant) - best_x - noise
    order = np.sort(np.nan_to_num(best_y, nan=np.inf, posinf=np.inf, neginf=-np.inf))
    stairs = np.searchsorted(order, np.nan_to_num(needed, nan=-np.inf, neginf=-np.inf))
    on = [{comparison.indicator: ON, first: stairs == k, second: ~(best_y < order[k])} for k in np.unique(stairs)]
    return [{comparison.indicator: ~ON}, *on]

"""Real points of a node: the one nearest to a programme's optimum, and better ones by coordinate ascent."""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import NEARLY, Atoms, Node, Variables, cost_at, term
from xlogic.solvers.simplex import add_multiple

PASSES = 3  # Of the ascent over all atoms. Later passes seldom find more.
NEGLIGIBLE = 1e-12  # Atoms with less weight than this leave a variable at its base.
AFFORDABLE = 1 + 1e-9  # A programme's optimum uses the whole budget, to within rounding.


class Decoded(NamedTuple):
    """A cell and a value for each variable."""

    cells: Ints
    values: Floats
    means: Floats  # The programme's own value of each number, which it may be unable to take.


@compiled
def decoded(forms: Forms, variables: Variables, node: Node, atoms: Atoms, weights: Floats) -> Decoded:
    """A number goes to the mean of its atoms, and anything else to its heaviest one."""
    point = Decoded(atoms.base_cells.copy(), atoms.base_values.copy(), atoms.base_values.copy())
    for v in range(len(point.cells)):
        left = 1.0
        for atom in range(atoms.starts[v], atoms.starts[v + 1]):
            left -= weights[atom]
        if left > 1 - NEGLIGIBLE:
            continue
        heaviest, present, moved = left, 1.0, 0.0
        for atom in range(atoms.starts[v], atoms.starts[v + 1]):
            if weights[atom] > heaviest:
                heaviest, point.cells[v], point.values[v] = weights[atom], atoms.cells[atom], atoms.values[atom]
            if variables.missing[atoms.cells[atom]]:
                present -= weights[atom]
            else:
                moved += weights[atom] * (atoms.values[atom] - atoms.base_values[v])
        point.means[v] = point.values[v]
        if variables.ordered[v] and not (forms.flat[forms.lines[point.cells[v]]] or variables.missing[point.cells[v]]):
            point.means[v] = atoms.base_values[v] + moved / (present - left * variables.missing[atoms.base_cells[v]])
            _place(variables, node, v, point)
    return point


@inlined
def _place(variables: Variables, node: Node, v: int, point: Decoded) -> None:
    """Put a number at the value that is nearest to its mean or, on a lattice, the next one that is no dearer."""
    wanted, unit, nearest = point.means[v], variables.unit[v], np.inf
    if unit > 0:
        lean = (0.5 - NEARLY) * np.sign(variables.origin[v] - wanted) * (variables.rates[v] > 0)
        wanted = variables.anchor[v] + unit * np.rint((wanted - variables.anchor[v]) / unit + lean)
    for cell in range(variables.starts[v], variables.starts[v + 1] - 1):
        value = min(max(wanted, node.low[cell]), node.high[cell])
        if node.box[cell] and abs(value - wanted) < nearest:
            nearest, point.cells[v], point.values[v] = abs(value - wanted), cell, value


@compiled
def evaluated(forms: Forms, cells: Ints, values: Floats) -> Floats:
    """Each form at a point."""
    totals = forms.constants.copy()
    for v, cell in enumerate(cells):
        _add_terms(forms, cell, values[v], 1.0, totals)
    _propagate(forms, totals)
    return totals


@inlined
def _add_terms(forms: Forms, cell: int, value: float, sign: float, totals: Floats) -> None:
    for form in range(len(totals)):
        totals[form] += sign * term(forms, cell, value, form)


@inlined
def _propagate(forms: Forms, totals: Floats) -> None:
    """Add to each form what it reads of the units."""
    for unit in range(forms.units):
        if totals[unit] > 0:
            first, end = forms.fed[unit, 0], forms.fed[unit, 1]
            add_multiple(totals[first:end], totals[unit], forms.feeds[unit, first:end])


@compiled
def ascend(forms: Forms, variables: Variables, atoms: Atoms, floors: Floats, cells: Ints, values: Floats) -> float:
    """Make a point affordable, and then move one variable at a time to an atom, until it reaches the floors.

    Returns its merit, which is at least 0 if it does.
    """
    shares, own, trial = np.empty(len(cells)), forms.constants.copy(), np.empty(len(floors))
    spent = _make_affordable(variables, atoms, cells, values, shares)
    for v, cell in enumerate(cells):
        _add_terms(forms, cell, values[v], 1.0, own)
    merit, before = _merit(forms, floors, own, cells[0], values[0], cells[0], values[0], trial), -np.inf
    for _ in range(PASSES):
        if merit >= 0 or merit == before:
            break
        before = merit
        for v in range(len(cells)):
            for atom in range(atoms.starts[v] - 1, atoms.starts[v + 1]):
                cell, value, share = atoms.base_cells[v], atoms.base_values[v], 0.0
                if atom >= atoms.starts[v]:
                    cell, value, share = atoms.cells[atom], atoms.values[atom], atoms.shares[atom]
                if spent - shares[v] + share > AFFORDABLE or (cell == cells[v] and value == values[v]):
                    continue
                reached = _merit(forms, floors, own, cells[v], values[v], cell, value, trial)
                if reached > merit:
                    _add_terms(forms, cells[v], values[v], -1.0, own)
                    _add_terms(forms, cell, value, 1.0, own)
                    merit, spent, cells[v], values[v], shares[v] = (
                        reached,
                        spent - shares[v] + share,
                        cell,
                        value,
                        share,
                    )
    return merit


@apart
def _make_affordable(variables: Variables, atoms: Atoms, cells: Ints, values: Floats, shares: Floats) -> float:
    """Take back the changes that cost least until the rest fit the budget. Returns the total of the shares."""
    for v in range(len(cells)):
        least = cost_at(variables, v, atoms.base_cells[v], atoms.base_values[v])
        shares[v] = (cost_at(variables, v, cells[v], values[v]) - least) / atoms.spare
    while True:
        spent, cheapest = 0.0, -1
        for v, share in enumerate(shares):
            spent += share
            cheapest = v if share > 0 and (cheapest < 0 or share < shares[cheapest]) else cheapest
        if not spent > AFFORDABLE:
            return spent
        cells[cheapest], values[cheapest], shares[cheapest] = (
            atoms.base_cells[cheapest],
            atoms.base_values[cheapest],
            0.0,
        )


@apart
def _merit(
    forms: Forms, floors: Floats, own: Floats, cell: int, value: float, new_cell: int, new_value: float, trial: Floats
) -> float:
    """The least surplus of a condition, as a share of its size, after one variable has moved."""
    for form in range(len(own)):
        trial[form] = own[form] + (term(forms, new_cell, new_value, form) - term(forms, cell, value, form))
    _propagate(forms, trial)
    least = 1.0
    for form in range(forms.units, len(own)):
        surplus = (trial[form] - floors[form]) / forms.sizes[form]
        if surplus < 0 or form < forms.units + forms.sums:
            least = min(least, surplus)
    return least

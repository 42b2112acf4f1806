"""A node of the search, and its points as convex combinations of a few *atoms*.

A *corner* of a cell is an end of its range, or the cost's origin if that lies inside. Between two corners every form
and the cost are linear. The cheapest corner of each variable is its *base*, and a corner's *share* is what it costs
beyond that, as a share of the budget that the bases leave. So the shares of an affordable point add up to at most 1.
The atoms are the other corners, without those that a mix of their neighbours equals at no more cost.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.compiled import compiled, inlined
from xlogic.solvers.relu.forms import Forms

SPARE = 1e-11  # The budget is raised by this share, which is far more than the rounding of costs and of shares.
NEARLY = 1e-9  # A bound within this many steps of a lattice's point is rounded to that point, and not past it.


class Variables(NamedTuple):
    """What all the nodes of a search share. With no budget, every fee and rate is 0."""

    starts: Ints
    missing: Bools
    ordered: Bools
    unit: Floats
    anchor: Floats
    fees: Floats  # For each cell.
    rates: Floats
    origin: Floats


class Node(NamedTuple):
    """Some cells, each with a range of values, and bounds on each unit's pre-activation. A missing value is 0."""

    box: Bools
    low: Floats
    high: Floats
    lower: Floats
    upper: Floats
    phases: Ints  # It is 1 for a unit that a split has made active, and -1 for one that a split has made inactive.
    hints: Ints  # The line of `programme` that each unit's output last lay on, from which the next one starts.

    def copied(self) -> "Node":
        return Node._make(map(np.copy, self))


class Atoms(NamedTuple):
    """The bases, and the atoms of each variable in turn."""

    spare: float  # What is left of the budget when every variable is at its base.
    base_cells: Ints
    base_values: Floats
    starts: Ints
    cells: Ints
    values: Floats
    shares: Floats
    at_base: Floats  # Each form at the bases, without what it reads of the units.
    moves: Floats  # (forms, atoms): what moving a variable from its base to an atom adds to that.


@inlined
def cost_at(variables: Variables, v: int, cell: int, value: float) -> float:
    return variables.fees[cell] + (
        0.0 if variables.missing[cell] else variables.rates[v] * abs(value - variables.origin[v])
    )


@inlined
def corners(variables: Variables, node: Node, v: int, cell: int) -> tuple[float, float, float]:
    """A cell's corners, rising. The middle one is the cheapest, and usually equals an end."""
    return node.low[cell], min(max(variables.origin[v], node.low[cell]), node.high[cell]), node.high[cell]


@inlined
def term(forms: Forms, cell: int, value: float, form: int) -> float:
    return forms.offsets[forms.lines[cell], form] + forms.slopes[forms.lines[cell], form] * value


@inlined
def confine(variables: Variables, node: Node, v: int, cell: int, low: float, high: float) -> None:
    """Narrow a cell's range, and close the cell if no value is left."""
    unit, anchor = variables.unit[v], variables.anchor[v]
    low, high = low - 4e-16 * abs(low), high + 4e-16 * abs(high)
    if unit > 0:
        # Only whole numbers lie exactly where this arithmetic puts them. Others are rounded to ten decimals.
        room = (
            1e-10 + 1e-15 * (abs(node.low[cell]) + abs(node.high[cell]) + abs(anchor))
            if unit % 1 or anchor % 1
            else 0.0
        )
        low = anchor + unit * np.ceil((low - room - anchor) / unit - NEARLY) - room
        high = anchor + unit * np.floor((high + room - anchor) / unit + NEARLY) + room
    node.low[cell], node.high[cell] = max(node.low[cell], low), min(node.high[cell], high)
    node.box[cell] = node.low[cell] <= node.high[cell]


@compiled
def atoms_of(forms: Forms, variables: Variables, node: Node, budget: float) -> Atoms:
    """It also cuts the node down to what is affordable. If nothing is, `spare` is negative and the rest is void."""
    count, room = len(variables.rates), 3 * len(node.box)
    base_cells, base_values, starts = np.zeros(count, np.int64), np.zeros(count), np.zeros(count + 1, np.int64)
    cells, values, shares = np.empty(room, np.int64), np.empty(room), np.empty(room)
    spare = budget * (1 + SPARE) + 1e-100
    for v in range(count):
        spare -= _find_base(variables, node, v, base_cells, base_values)
    for v in range(count if spare > 0 else 0):
        least = cost_at(variables, v, base_cells[v], base_values[v])
        _afford(variables, node, v, least + spare)
        end = _list_hull(forms, variables, node, v, base_cells[v], base_values[v], cells, values, shares, starts[v])
        starts[v + 1] = starts[v]
        for place in range(starts[v], end):
            if cells[place] != base_cells[v] or values[place] != base_values[v]:
                kept = starts[v + 1]
                cells[kept], values[kept], shares[kept] = cells[place], values[place], (shares[place] - least) / spare
                starts[v + 1] += 1
    size = starts[count]
    at_base, moves = forms.constants.copy(), np.empty((len(forms.constants), size))
    atoms = Atoms(spare, base_cells, base_values, starts, cells[:size], values[:size], shares[:size], at_base, moves)
    for v in range(count if spare > 0 else 0):
        _add_terms(forms, atoms, v)
    return atoms


@inlined
def _find_base(variables: Variables, node: Node, v: int, cells: Ints, values: Floats) -> float:
    """Returns its cost, which is infinite if the variable has no cell."""
    least = np.inf
    for cell in range(variables.starts[v], variables.starts[v + 1]):
        value = corners(variables, node, v, cell)[1]
        if node.box[cell] and cost_at(variables, v, cell, value) < least:
            least, cells[v], values[v] = cost_at(variables, v, cell, value), cell, value
    return least


@inlined
def _afford(variables: Variables, node: Node, v: int, most: float) -> None:
    for cell in range(variables.starts[v], variables.starts[v + 1]):
        if node.box[cell] and variables.fees[cell] > most:
            node.box[cell] = False
        elif node.box[cell] and variables.rates[v] > 0 and not variables.missing[cell]:
            reach = (most - variables.fees[cell]) / variables.rates[v]
            confine(variables, node, v, cell, variables.origin[v] - reach, variables.origin[v] + reach)


@inlined
def _list_hull(
    forms: Forms,
    variables: Variables,
    node: Node,
    v: int,
    base_cell: int,
    base_value: float,
    cells: Ints,
    values: Floats,
    costs: Floats,
    end: int,
) -> int:
    """List, from `end` on, the lower convex hull of the costs along each line. Returns the new end."""
    first = end  # The corners before this one stay: they are on another line, or before the base.
    for cell in range(variables.starts[v], variables.starts[v + 1]):
        for value in corners(variables, node, v, cell):
            if not node.box[cell] or (end > first and cells[end - 1] == cell and values[end - 1] == value):
                continue
            cost, line = cost_at(variables, v, cell, value), forms.lines[cell]
            is_base = cell == base_cell and value == base_value
            if end > first and forms.lines[cells[end - 1]] != line:
                first = end
            if forms.flat[line] and end > first:  # All its values are alike, so only the cheapest counts.
                if cost >= costs[first] and not is_base:
                    continue
                end = first
            while end > first + 1 and _lies_above(values, costs, end - 2, value, cost):
                end -= 1
            cells[end], values[end], costs[end] = cell, value, cost
            first, end = end if is_base else first, end + 1
    return end


@inlined
def _lies_above(values: Floats, costs: Floats, before: int, value: float, cost: float) -> bool:
    """Whether the corner after one lies on or above the chord from that one to a new one."""
    share = (values[before + 1] - values[before]) / (value - values[before])
    return costs[before + 1] >= costs[before] + share * (cost - costs[before]) - 1e-15 * (cost + costs[before])


@inlined
def _add_terms(forms: Forms, atoms: Atoms, v: int) -> None:
    cell, value = atoms.base_cells[v], atoms.base_values[v]
    for form in range(len(atoms.at_base)):
        atoms.at_base[form] += term(forms, cell, value, form)
    for atom in range(atoms.starts[v], atoms.starts[v + 1]):
        own, moved = atoms.cells[atom], atoms.values[atom]
        for form in range(len(atoms.at_base)):
            atoms.moves[form, atom] = term(forms, own, moved, form) - term(forms, cell, value, form)

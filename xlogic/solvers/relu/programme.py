"""A node's linear relaxation, and its answer in terms of the forms.

A column is the weight of an atom. The output h of a unit whose pre-activation z may have either sign lies above the
lines 0 and z, and below the chord between z's bounds. Under a budget, a first-layer unit also lies below the *budget
cut*. With z = z0 + sum_v d_v and shares t_v that add up to at most 1, the subadditivity of relu gives

    h <= relu(z0) + sum_v (relu(t_v * z0 + d_v) - t_v * relu(z0)),

which is exact wherever a single variable takes the whole budget. Each h is written as one of these lines plus a column
of its own, and the other lines are rows. A line or a column that cannot bind is left out, and so is a stable unit.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import Atoms, Node
from xlogic.solvers.simplex import Solution, add_multiple, solved

ZERO, IDENTITY, CHORD, CUT = range(4)  # The lines. An output lies above the first two, and below the others.
NONE = -1
FEASIBLE = 1e-11  # A scaled row may be broken by this much.
BALANCE = 0.1  # The weight of the last column, which lifts all conditions together. It outweighs any one of them.


class Programme(NamedTuple):
    """The table that `simplex` takes, and what its rows and columns stand for."""

    table: Floats  # Row 0 is the budget.
    bases: Ints  # The line that each unit's output is measured from.
    rows: Ints  # (forms, lines): the row of each line of a unit, or NONE. A condition's is that of ZERO.
    inputs: Floats  # Each form over the columns.
    outputs: Floats  # Each unit's output over the columns.

    def solved(self, cutoff: float = -np.inf) -> Solution:
        return solved(self.table, np.ones(self.table.shape[1] - 1), cutoff, FEASIBLE)


class Multipliers(NamedTuple):
    """What `dual_bound` takes."""

    forms: Floats  # On a unit's definition, with either sign; on a condition, at least 0.
    cuts: Floats  # On each unit's budget cut, and at least 0.
    price: float  # On the shares, and at least 0.


@inlined
def cut_term(at_base: float, move: float, share: float) -> float:
    return max(share * at_base + move, 0.0) - share * max(at_base, 0.0)


@compiled
def relaxed(forms: Forms, atoms: Atoms, node: Node, floors: Floats, cheapest: bool) -> Programme:
    """Each condition must reach its floor, unless that is minus infinity.

    The programme looks for the point that satisfies them most amply, or else for the `cheapest`.
    """
    count, units, size = len(floors), forms.units, len(atoms.cells)
    bases, own, rows = np.empty(units, np.int64), np.full(units, NONE), np.full((count, 4), NONE)
    height, width = _plan(forms, atoms, node, floors, bases, own, rows)
    table, line = np.zeros((height + len(atoms.base_cells) + 1, width + 2), np.float64), np.empty(width + 2)
    programme = Programme(table, bases, rows, np.zeros((count, width + 2)), np.zeros((units, width + 2)))
    for form in range(count):
        if form >= units or bases[form] != ZERO or own[form] != NONE or rows[form, IDENTITY] != NONE:
            _write_form(forms, atoms, programme, form)
            if form < units:
                _write_unit(atoms, node, programme, form, own[form], line)
    height = _write_choices(atoms, table, height)
    objective = table[height]
    for form in range(units, count):
        if rows[form, ZERO] != NONE:
            row = table[rows[form, ZERO]]
            add_multiple(row, 1.0, programme.inputs[form])
            row[-1] -= floors[form]
            add_multiple(objective, 0.0 if cheapest else _weight(forms, form), row)
            row[-2] = -forms.ample[form]
    if cheapest:
        add_multiple(objective[:size], -1.0, atoms.shares)
    else:
        objective[-2] = BALANCE
    return Programme(table[: height + 1], bases, rows, programme.inputs, programme.outputs)


@inlined
def _weight(forms: Forms, form: int) -> float:
    """A condition's weight in the objective."""
    return 1 / forms.sizes[form] if form < forms.units + forms.sums else 0.0


@apart
def _plan(
    forms: Forms, atoms: Atoms, node: Node, floors: Floats, bases: Ints, own: Ints, rows: Ints
) -> tuple[int, int]:
    """Choose each unit's base, and number the rows and the units' own columns. Returns how many of each there are."""
    height, width, has_budget = 1, len(atoms.cells), False
    for share in atoms.shares:
        has_budget |= share > 0
    for unit in range(forms.units):
        is_open = node.lower[unit] < 0 < node.upper[unit]
        helps, hurts = is_open and forms.helps[unit], is_open and forms.hurts[unit]
        has_cut = helps and has_budget and forms.reads[unit, 1] == 0
        if helps and (not hurts or node.hints[unit] == CHORD):
            bases[unit] = CUT if has_cut else CHORD
        else:
            bases[unit] = (node.hints[unit] == IDENTITY) if hurts else (node.upper[unit] > 0 and not is_open)
        is_held = hurts or node.phases[unit] != 0  # For a split unit, the other line below it is the split itself.
        for line, is_needed in enumerate((is_held, is_held, helps, has_cut)):
            if is_needed and line != bases[unit]:
                rows[unit, line], height = height, height + 1
        if hurts or has_cut:
            own[unit], width = width, width + 1
    for form in range(forms.units, len(floors)):
        if floors[form] > -np.inf:
            rows[form, ZERO], height = height, height + 1
    return height, width


@inlined
def _write_form(forms: Forms, atoms: Atoms, programme: Programme, form: int) -> None:
    row = programme.inputs[form]
    add_multiple(row, 1.0, atoms.moves[form])
    row[-1] = atoms.at_base[form]
    for unit in range(forms.reads[form, 0], forms.reads[form, 1]):
        add_multiple(row, forms.weights[form, unit], programme.outputs[unit])


@apart
def _write_unit(atoms: Atoms, node: Node, programme: Programme, unit: int, own: int, line: Floats) -> None:
    output, base = programme.outputs[unit], programme.bases[unit]
    _write_line(atoms, node, programme.inputs[unit], unit, base, output)
    if own != NONE:
        reach = node.upper[unit] - node.lower[unit]
        for coefficient in output if base == CUT else output[:0]:
            reach += max(coefficient, 0.0)
        output[own] = _side(base) * reach
    for other in range(4):
        if programme.rows[unit, other] != NONE:
            _write_line(atoms, node, programme.inputs[unit], unit, other, line)
            row = programme.table[programme.rows[unit, other]]
            for k in range(len(row)):
                row[k] = _side(other) * (output[k] - line[k])


@inlined
def _side(line: int) -> float:
    return 1.0 if line < CHORD else -1.0


@inlined
def _slope(node: Node, unit: int, line: int) -> float:
    return node.upper[unit] / (node.upper[unit] - node.lower[unit]) if line == CHORD else 1.0 * (line == IDENTITY)


@inlined
def _write_line(atoms: Atoms, node: Node, form: Floats, unit: int, line: int, row: Floats) -> None:
    slope = _slope(node, unit, line)
    for k in range(len(row)):
        row[k] = slope * form[k]
    if line == CHORD:
        row[-1] -= slope * node.lower[unit]
    if line == CUT:
        row[-1] = max(atoms.at_base[unit], 0.0)
        for atom in range(len(atoms.shares)):
            row[atom] = cut_term(atoms.at_base[unit], atoms.moves[unit, atom], atoms.shares[atom])


@inlined
def _write_choices(atoms: Atoms, table: Floats, height: int) -> int:
    """The shares add up to at most 1, and so do the weights of each variable's atoms. Returns the new height."""
    add_multiple(table[0], -1.0, atoms.shares)
    table[0, -1] = 1.0
    for v in range(len(atoms.base_cells)):
        if atoms.starts[v + 1] - atoms.starts[v] > 1:
            for atom in range(atoms.starts[v], atoms.starts[v + 1]):
                table[height, atom] = -1.0
            table[height, -1], height = 1.0, height + 1
    return height


@compiled
def multipliers_of(forms: Forms, node: Node, programme: Programme, solution: Solution) -> Multipliers:
    """Going back through the units, the weight on each one's output is shared out among its lines."""
    on_forms, cuts, pulls = np.zeros(len(programme.rows)), np.zeros(forms.units), np.zeros(forms.units)
    for form in range(len(on_forms) - 1, -1, -1):
        rows = programme.rows[form]
        if form >= forms.units and rows[ZERO] != NONE:
            on_forms[form] = solution.weight * _weight(forms, form) + solution.multipliers[rows[ZERO]]
        elif form < forms.units:
            left = pulls[form]
            for line in range(4):
                if rows[line] != NONE:
                    weight = -_side(line) * solution.multipliers[rows[line]]
                    on_forms[form] += weight * _slope(node, form, line)
                    cuts[form], left = weight if line == CUT else 0.0, left - weight
            on_forms[form] += left * _slope(node, form, programme.bases[form])
            cuts[form] = max(left, 0.0) if programme.bases[form] == CUT else cuts[form]
        first, end = forms.reads[form, 0], forms.reads[form, 1]
        add_multiple(pulls[first:end], on_forms[form], forms.weights[form, first:end])
    return Multipliers(on_forms, cuts, solution.multipliers[0])

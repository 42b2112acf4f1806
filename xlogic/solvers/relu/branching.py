"""Choosing a split by what the programme's optimum gains from its relaxation.

A unit's *gap* is how far its output lies from the ReLU of its input, times its pull. Splitting its phase removes that.
Splitting a variable narrows the bounds of every unit that it feeds, so it is credited with a part of all their gaps.
A variable also has a gap of its own, if the programme gives it a mix of atoms that no real value equals.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.dual_bound import Bound
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import Atoms, Node, Variables, cost_at, term
from xlogic.solvers.relu.points import Decoded
from xlogic.solvers.relu.programme import CHORD, IDENTITY, ZERO, Multipliers, Programme

NOISE = 1e-12  # As a share of a form's size, a smaller gap is only rounding.
IDLE = 1e-6  # As a share of the largest, every multiplier counts as at least this, so that no gap is overlooked.


class Gaps(NamedTuple):
    """What each split is expected to take off the bound."""

    phases: Floats  # For each unit.
    mixes: Floats  # For each variable, its own gap.
    widths: Floats  # For each variable, the part of the units' gaps that its range causes.
    inputs: Floats  # Each unit's pre-activation at the optimum.


@compiled
def gaps_of(
    forms: Forms,
    variables: Variables,
    node: Node,
    atoms: Atoms,
    programme: Programme,
    columns: Floats,
    multipliers: Multipliers,
    bound: Bound,
    point: Decoded,
) -> Gaps:
    """It also notes in the node which line each unit's output lies on."""
    count, units = len(point.cells), forms.units
    gaps, idle = Gaps(np.zeros(units), np.zeros(count), np.zeros(count), np.zeros(units)), 1e-100
    for form, multiplier in enumerate(multipliers.forms):
        idle = max(idle, IDLE * abs(multiplier) * forms.sizes[form])
    for unit in range(units):
        if node.lower[unit] < 0 < node.upper[unit]:
            gaps.inputs[unit] = value = _at(programme.inputs[unit], columns)
            gap = abs(_at(programme.outputs[unit], columns) - max(value, 0.0))
            if gap > NOISE * forms.sizes[unit] and (forms.helps[unit] or forms.hurts[unit]):
                gaps.phases[unit] = gap * (abs(bound.pulls[unit]) + idle / forms.sizes[unit])
            node.hints[unit] = CHORD if bound.pulls[unit] > 0 else IDENTITY if value > 0 else ZERO
    _share_out(forms, node, atoms, gaps, gaps.phases.copy(), np.empty(count))
    for v in range(count):
        if atoms.starts[v] < atoms.starts[v + 1]:
            gaps.mixes[v] = _own_gap(forms, variables, atoms, columns, multipliers, point, v, idle)
    return gaps


@inlined
def _at(row: Floats, columns: Floats) -> float:
    total = row[-1]
    for k, value in enumerate(columns):
        total += row[k] * value
    return total


@apart
def _share_out(forms: Forms, node: Node, atoms: Atoms, gaps: Gaps, blame: Floats, widths: Floats) -> None:
    """Going back through the layers, each unit's gap is blamed on its inputs, by how far each can move it."""
    for unit in range(forms.units - 1, -1, -1):
        if not blame[unit]:
            continue
        total = 1e-100
        for v in range(len(widths)):
            least = most = 0.0
            for atom in range(atoms.starts[v], atoms.starts[v + 1]):
                least, most = min(least, atoms.moves[unit, atom]), max(most, atoms.moves[unit, atom])
            widths[v], total = most - least, total + most - least
        for earlier in range(forms.reads[unit, 0], forms.reads[unit, 1]):
            total += abs(forms.weights[unit, earlier]) * _output_width(node, earlier)
        for v, width in enumerate(widths):
            gaps.widths[v] += blame[unit] * width / total
        for earlier in range(forms.reads[unit, 0], forms.reads[unit, 1]):
            blame[earlier] += blame[unit] * abs(forms.weights[unit, earlier]) * _output_width(node, earlier) / total


@inlined
def _output_width(node: Node, unit: int) -> float:
    return max(node.upper[unit], 0.0) - max(node.lower[unit], 0.0)


@apart
def _own_gap(
    forms: Forms,
    variables: Variables,
    atoms: Atoms,
    columns: Floats,
    multipliers: Multipliers,
    point: Decoded,
    v: int,
    idle: float,
) -> float:
    """How far a variable's real terms and share lie from the programme's, each times its multiplier."""
    first, end, cell, value = atoms.starts[v], atoms.starts[v + 1], point.cells[v], point.values[v]
    base_cell, base_value, total = atoms.base_cells[v], atoms.base_values[v], 0.0
    gap = (cost_at(variables, v, cell, value) - cost_at(variables, v, base_cell, base_value)) / atoms.spare
    is_mixed = False
    for atom in range(first, end):
        gap -= columns[atom] * atoms.shares[atom]
        is_mixed |= columns[atom] > 0
    for form in range(len(multipliers.forms) if is_mixed else 0):
        move = term(forms, cell, value, form) - term(forms, base_cell, base_value, form)
        for atom in range(first, end):
            move -= columns[atom] * atoms.moves[form, atom]
        if abs(move) > NOISE * forms.sizes[form]:
            total += abs(move) * (abs(multipliers.forms[form]) + idle / forms.sizes[form])
    return total + (gap * (multipliers.price + idle) if gap > 1e-10 else 0.0)

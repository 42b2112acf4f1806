"""The Lagrangian bound, on which every refutation rests. It is valid for any multipliers.

Give each form a multiplier m, and let pull_j = sum over forms (m * its weight on unit j). At any point

    sum over conditions (m * form) = sum over all forms (m * its own terms) + sum over units (pull * relu(z) - m * z),

since each unit's z is added once and taken off once. For a witness the left side is at least -sum(m * margin). It only
grows when the slack of the budget and of the budget cuts is added, each times its multiplier. The right side then has
one term for each unit and one for each variable, and each is highest at an end of its range or at a kink. If those
maxima add up to less than 0, with room for our own rounding, the node has no witness.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import SPARE, Atoms, Node, Variables, confine, corners, cost_at, term
from xlogic.solvers.relu.programme import Multipliers, cut_term
from xlogic.solvers.simplex import add_multiple


class Bound(NamedTuple):
    """The losses of a witness's values add up to at most `slack`."""

    slack: float
    losses: Floats  # (cells, corners): how far each falls short of its variable's best.
    pulls: Floats


@compiled
def bound_of(forms: Forms, variables: Variables, node: Node, atoms: Atoms, multipliers: Multipliers) -> Bound:
    pulls, losses = np.zeros(forms.units), np.zeros((len(node.box), 3))
    slack = multipliers.price * (1 + SPARE)
    for form, multiplier in enumerate(multipliers.forms):
        slack += multiplier * (atoms.at_base[form] + forms.margins[form]) + abs(multiplier) * forms.errors[form]
        first, end = forms.reads[form, 0], forms.reads[form, 1]
        add_multiple(pulls[first:end], multiplier, forms.weights[form, first:end])
    cut_units, count = np.empty(forms.units, np.int64), 0
    for unit, cut in enumerate(multipliers.cuts):
        slack += _unit_term(node.lower[unit], node.upper[unit], pulls[unit] - cut, multipliers.forms[unit])
        slack += cut * (max(atoms.at_base[unit], 0.0) + forms.errors[unit])
        cut_units[count], count = unit, count + (cut > 0)
    for v in range(len(variables.rates)):
        slack += _variable_term(forms, variables, node, atoms, multipliers, cut_units[:count], v, losses)
    return Bound(slack, losses, pulls)


@inlined
def _unit_term(lower: float, upper: float, pull: float, multiplier: float) -> float:
    most = max(pull * max(lower, 0.0) - multiplier * lower, pull * max(upper, 0.0) - multiplier * upper)
    return max(most, 0.0) if lower < 0 < upper else most


@apart
def _variable_term(
    forms: Forms,
    variables: Variables,
    node: Node,
    atoms: Atoms,
    multipliers: Multipliers,
    cut_units: Ints,
    v: int,
    losses: Floats,
) -> float:
    """The most that a variable adds, beyond what it adds at its base. It also fills in the losses."""
    base_cell, base_value = atoms.base_cells[v], atoms.base_values[v]
    line, least, best = forms.lines[base_cell], cost_at(variables, v, base_cell, base_value), 0.0
    offset, slope = _weighted_line(forms, multipliers.forms, line)
    at_base = offset + slope * base_value
    for cell in range(variables.starts[v], variables.starts[v + 1]):
        if not node.box[cell]:
            continue
        if forms.lines[cell] != line:
            line = forms.lines[cell]
            offset, slope = _weighted_line(forms, multipliers.forms, line)
        last, worth = np.nan, 0.0
        for corner, value in enumerate(corners(variables, node, v, cell)):
            if value != last:
                share = (cost_at(variables, v, cell, value) - least) / atoms.spare
                last, worth = value, offset + slope * value - at_base - multipliers.price * share
                for unit in cut_units:
                    move = term(forms, cell, value, unit) - term(forms, base_cell, base_value, unit)
                    worth += multipliers.cuts[unit] * cut_term(atoms.at_base[unit], move, share)
            losses[cell, corner], best = -worth, max(best, worth) if worth == worth else np.inf
    for cell in range(variables.starts[v], variables.starts[v + 1]):
        for corner in range(3):
            losses[cell, corner] += best
    return best


@inlined
def _weighted_line(forms: Forms, multipliers: Floats, line: int) -> tuple[float, float]:
    offset = slope = 0.0
    for form, multiplier in enumerate(multipliers):
        offset += multiplier * forms.offsets[line, form]
        slope += multiplier * forms.slopes[line, form]
    return offset, slope


@compiled
def drop_losers(variables: Variables, node: Node, bound: Bound) -> None:
    """Take from a node the values that lose more than the slack. Between two corners, the loss is above its chord."""
    for v in range(len(variables.rates)):
        for cell in range(variables.starts[v], variables.starts[v + 1]):
            low, middle, high = corners(variables, node, v, cell)
            at_low, at_middle, at_high = bound.losses[cell, 0], bound.losses[cell, 1], bound.losses[cell, 2]
            if not node.box[cell] or min(at_low, at_middle, at_high) > bound.slack:
                node.box[cell] = False
            elif not low < middle < high and max(at_low, at_high) > bound.slack:
                share = (bound.slack - at_low) / (at_high - at_low)
                edge, room = low + share * (high - low), 1e-9 * (high - low)
                low, high = (low, edge + room) if at_low < at_high else (edge - room, high)
                confine(variables, node, v, cell, low, high)

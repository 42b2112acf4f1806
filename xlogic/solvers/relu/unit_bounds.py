"""Bounds on each unit's pre-activation in a node, by back-substitution (CROWN).

Going back through the layers, each unit's output is replaced by a line above or below it, whichever keeps the bound
valid. What is left is linear in the atoms, and its maximum within the budget is bounded by pricing their shares.
"""

import numpy as np

from xlogic.arrays import Floats
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import Atoms, Node
from xlogic.solvers.simplex import add_multiple

LEAST_SHARE = 1e-9  # An atom with a smaller share does not set a price. The checker has this rule too.


@compiled
def tighten(forms: Forms, atoms: Atoms, node: Node) -> None:
    """Narrow the bounds of the units that may yet be either active or inactive."""
    pulls, gains = np.empty(forms.units), np.empty(len(atoms.cells))
    for unit in range(forms.units):
        if node.lower[unit] < 0 < node.upper[unit]:
            node.upper[unit] = min(node.upper[unit], _highest(forms, atoms, node, unit, 1.0, pulls, gains))
        if node.lower[unit] < 0 < node.upper[unit]:
            node.lower[unit] = max(node.lower[unit], -_highest(forms, atoms, node, unit, -1.0, pulls, gains))


@apart
def _highest(forms: Forms, atoms: Atoms, node: Node, form: int, sign: float, pulls: Floats, gains: Floats) -> float:
    """A bound on a form times a sign. `pulls` and `gains` are room for its coefficients on the units and the atoms."""
    end = forms.reads[form, 1]
    for unit in range(end):
        pulls[unit] = 0.0
    for atom in range(len(gains)):
        gains[atom] = 0.0
    constant = forms.errors[form] + _substitute(forms, atoms, form, sign, pulls, gains)
    for unit in range(end - 1, -1, -1):
        pull, lower, upper = pulls[unit], node.lower[unit], node.upper[unit]
        if pull == 0 or upper <= 0:
            continue
        if pull > 0 and lower < 0:  # The chord lies above it.
            pull *= upper / (upper - lower)
            constant -= pull * lower
        elif upper <= -lower:  # Of the two lines below it, 0 is nearer.
            continue
        constant += _substitute(forms, atoms, unit, pull, pulls, gains)
    return constant + _most(atoms, gains)


@inlined
def _substitute(forms: Forms, atoms: Atoms, form: int, factor: float, pulls: Floats, gains: Floats) -> float:
    """Add a multiple of a form to the coefficients. Returns what it adds to the constant."""
    first, end = forms.reads[form, 0], forms.reads[form, 1]
    add_multiple(pulls[first:end], factor, forms.weights[form, first:end])
    add_multiple(gains, factor, atoms.moves[form])
    return factor * atoms.at_base[form]


@inlined
def _most(atoms: Atoms, gains: Floats) -> float:
    """The most that an affordable point gains. Any price gives a bound, and none above the best ratio is of use."""
    ratio = 0.0
    for atom in range(len(gains)):
        if atoms.shares[atom] > LEAST_SHARE and gains[atom] > ratio * atoms.shares[atom]:
            ratio = gains[atom] / atoms.shares[atom]
    most = _priced(atoms, gains, 0.0)
    return min(most, _priced(atoms, gains, ratio / 2), _priced(atoms, gains, ratio)) if ratio else most


@inlined
def _priced(atoms: Atoms, gains: Floats, price: float) -> float:
    total = price
    for v in range(len(atoms.base_cells)):
        best = 0.0
        for atom in range(atoms.starts[v], atoms.starts[v + 1]):
            best = max(best, gains[atom] - price * atoms.shares[atom])
        total += best
    return total

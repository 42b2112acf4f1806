"""From a point that meets a disjunct's conditions to a witness of the problem, made as cheap as is easy."""

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.problem.cost import Cost
from xlogic.solvers.relu.nodes import NEARLY, atoms_of
from xlogic.solvers.relu.points import AFFORDABLE, decoded, evaluated
from xlogic.solvers.relu.programme import relaxed
from xlogic.solvers.relu.setting import Setting

HALVINGS = 27  # They find where a witness ends to within 1e-8 of its distance.


def witness_at(setting: Setting, box: Bools, cells: Ints, values: Floats, budget: float) -> Floats | None:
    """The point, or a cheaper one like it, if that is an affordable witness in the box."""
    space, cost = setting.space, setting.cost
    if not _is_witness(setting, box, point := real(setting, cells, values)):
        return None
    if cost is None:
        return point
    if (cost.rates[setting.problem.tied] > 0).any():
        point = _drawn_back(setting, box, point, cost)
    # Rounding to a lattice may cost more than a programme saves, so a second one leaves those values alone.
    is_paid, is_stepped = setting.is_read & (cost.rates > 0), space.unit > 0
    for held in setting.problem.tied, setting.problem.tied | is_stepped:
        if (is_paid & ~held).any():
            cells, paid = space.locate(point), cost.of(point, space)
            cheaper = real(setting, cells, _cheapest(setting, cells, np.nan_to_num(point), held, paid))
            point = cheaper if cost.of(cheaper, space) < paid and _is_witness(setting, box, cheaper) else point
        if not (is_paid & is_stepped).any():
            break
    return point if cost.of(point, space) <= budget * AFFORDABLE else None


def real(setting: Setting, cells: Ints, values: Floats) -> Floats:
    """The nearest point that the variables' types allow, with its defined variables worked out."""
    problem, point = setting.problem, setting.space.nearest(cells, setting.space.snapped(values))
    point = problem.mended(point) if problem.comparisons else point
    return problem.definitions.completed(point) if problem.definitions else point


def _is_witness(setting: Setting, box: Bools, point: Floats) -> bool:
    return bool(box[setting.space.locate(point)].all() and setting.problem.verdict(point))


def _cheapest(setting: Setting, cells: Ints, values: Floats, held: Bools, paid: float) -> Floats:
    """The cheapest values in a point's cells at which every unit keeps its phase, and some variables their values.

    Those on a lattice are then rounded away from the origin, and the others are solved for again.
    """
    space, forms, variables = setting.space, setting.forms, setting.priced
    node = setting.root(space.fixing(cells))
    node.low[cells[held]] = node.high[cells[held]] = values[held]
    node.phases[:] = np.where(evaluated(forms, cells, values)[: forms.units] > 0, 1, -1)
    node.lower[node.phases > 0] = node.upper[node.phases < 0] = 0.0
    for _ in range(2):
        if not (atoms := atoms_of(forms, variables, node, 2 * paid)).spare > 0:
            break
        programme = relaxed(forms, atoms, node, setting.binding(node, setting.enough), True)
        values = decoded(forms, variables, node, atoms, programme.solved().columns).means
        if not len(stepped := np.flatnonzero((space.unit > 0) & (node.low[cells] < node.high[cells]))):
            break
        away = np.where(values >= variables.origin, 1, -1)[stepped]
        rounded = space.rounded(stepped, values[stepped] - away * NEARLY * space.unit[stepped], away)
        node.low[cells[stepped]] = node.high[cells[stepped]] = rounded
    return values


def _drawn_back(setting: Setting, box: Bools, point: Floats, cost: Cost) -> Floats:
    """A witness with the operands of formulas moved towards the origin, by bisection. No programme can move those."""
    cells, is_moved = setting.space.locate(point), setting.problem.tied & (cost.rates > 0)
    near, best = np.where(is_moved, setting.space.nearest(cells, cost.origin), point), point
    for _ in range(HALVINGS if (near != point)[is_moved].any() else 0):
        middle = real(setting, cells, near / 2 + best / 2)
        near, best = (near, middle) if _is_witness(setting, box, middle) else (middle, best)
    return best

"""Boolean operations on sets of points. A set is a list of disjoint boxes, so a point lies in at most one."""

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from xlogic.conditions import And, Compare, Condition, Member, Missing, Not, Or
from xlogic.errors import SchemaError
from xlogic.model.grid import Grid
from xlogic.model.leaves import CellSets

MOST_BOXES = 5000  # A conjunction multiplies the numbers of boxes, so a short constraint could otherwise fill memory.


def both(left: list[CellSets], right: list[CellSets]) -> list[CellSets]:
    """The intersection of two sets."""
    if len(left) * len(right) > MOST_BOXES:
        raise SchemaError(f"it has over {MOST_BOXES} cases; split it into several constraints")
    merged = ({**a, **{v: a[v] & cells if v in a else cells for v, cells in b.items()}} for a in left for b in right)
    return [box for box in merged if all(cells.any() for cells in box.values())]


def either(left: list[CellSets], right: list[CellSets]) -> list[CellSets]:
    """The union of two sets."""
    return left + reduce(both, map(outside, left), right)


def outside(box: CellSets) -> list[CellSets]:
    """Disjoint boxes that hold every point outside this one."""
    items = list(box.items())
    return [{**dict(items[:k]), variable: ~cells} for k, (variable, cells) in enumerate(items) if not cells.all()]


def cell_box(cells: Iterable[int], grid: Grid) -> CellSets:
    """The box in which the variables of these cells are in them."""
    owners = ((int(grid.owners[cell]), cell) for cell in cells)
    return {v: np.arange(grid.starts[v], grid.starts[v + 1]) == cell for v, cell in owners}


def boxes_of(
    condition: Condition, of_atom: Callable[[Member | Missing | Compare, bool], list[CellSets]], truth: bool = True
) -> list[CellSets]:
    """The boxes in which a condition has a truth value. Negation is pushed down to the atoms by De Morgan's laws."""
    match condition:
        case Not(operand):
            return boxes_of(operand, of_atom, not truth)
        case And(operands) | Or(operands):
            join = both if isinstance(condition, And) == truth else either
            return reduce(join, (boxes_of(operand, of_atom, truth) for operand in operands))
    return of_atom(condition, truth)

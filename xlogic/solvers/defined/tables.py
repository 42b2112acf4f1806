"""A definition as a constraint on cells, so that the search over cells itself keeps a formula near its sources.

The operands' cells are divided into boxes by a tree of splits. Each box becomes a leaf, which allows the defined
variable the cells that interval arithmetic finds for it there. The leaves cover every point that obeys the definition.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, starts_of
from xlogic.model.definitions import Definition
from xlogic.model.leaves import Leaves
from xlogic.model.space import Space
from xlogic.problem.intervals import HIGH, LARGEST, LOW, MISSING
from xlogic.problem.tape import NO_NUMBER, Tape, hulls

MOST_LEAVES = 4000  # Of all the tables of a problem. With more, fewer candidates fail, but each node is dearer.
FEWEST_LEAVES = 30  # Of one table, however many there are.


class Table(NamedTuple):
    """The leaves of one definition, and the splits that they come from."""

    leaves: Leaves
    splits: Ints  # Breadth first, each node's variable and the first cell of its second side; -1 and -1 at a leaf.


class _Axis:
    """The cells that a box allows one variable. A part of it is a range of places among those."""

    def __init__(self, space: Space, box: Bools, variable: int) -> None:
        self.cells = space.grid.starts[variable] + np.flatnonzero(box[space.grid.cells(variable)])
        numbers = self.cells[~space.grid.missing[self.cells]]
        self.numbers, self.lows, self.highs = len(numbers), space.low[numbers], space.high[numbers]

    def intervals(self, firsts: Ints, ends: Ints) -> Floats:
        lows, highs = np.append(self.lows, NO_NUMBER[0]), np.append(self.highs, NO_NUMBER[1])
        last = np.where(firsts < self.numbers, np.minimum(ends, self.numbers) - 1, self.numbers)
        return np.column_stack([lows[firsts], highs[last], ends > self.numbers])

    def meeting(self, intervals: Floats) -> tuple[Ints, Ints, Bools]:
        """For each interval: the first and the end of the numbers' places that it meets, and whether missing is met."""
        firsts = np.searchsorted(self.highs, np.minimum(intervals[:, LOW], LARGEST))
        ends = np.searchsorted(self.lows, np.maximum(intervals[:, HIGH], -LARGEST), "right")
        ends = np.where(intervals[:, LOW] <= intervals[:, HIGH], np.maximum(firsts, ends), firsts)
        return firsts, ends, (intervals[:, MISSING] > 0) & (len(self.cells) > self.numbers)


def tables_of(definitions: tuple[Definition, ...], space: Space, box: Bools, own: Ints) -> list[Table]:
    """A table for each definition within a box. Each variable's `own` cell, where most points stay, is kept apart."""
    most = max(MOST_LEAVES // len(definitions), FEWEST_LEAVES)
    return [_table(definition, definitions, space, box, own, most) for definition in definitions]


def _table(
    definition: Definition, definitions: tuple[Definition, ...], space: Space, box: Bools, own: Ints, most: int
) -> Table:
    operands = sorted(definition.operands.values())
    variables = np.array([*operands, definition.variable])
    axes, result = [_Axis(space, box, v) for v in operands], _Axis(space, box, definition.variable)
    places = np.zeros(len(space), np.int64)
    places[variables] = np.arange(len(variables))
    defined = [one.moved(places) for one in definitions if one.variable in variables]
    tape, whole = Tape(defined[-1:], len(variables), defined), hulls(space, box)[variables]
    numbers = np.array([axis.numbers for axis in axes], np.int64)
    kept = np.array([np.searchsorted(axis.cells, own[v]) for axis, v in zip(axes, operands, strict=True)], np.int64)
    firsts, ends = np.zeros((1, len(axes)), np.int64), np.array([[len(axis.cells) for axis in axes]], np.int64)
    splits, done, count = [], [], 0
    while len(firsts):
        given = np.repeat(whole[None], len(firsts), axis=0)
        for k, axis in enumerate(axes):
            given[:, k] = axis.intervals(firsts[:, k], ends[:, k])
        low, high, missing = result.meeting(tape.enclosed(given)[:, -1])
        sizes, count = ends - firsts, count + len(firsts) // 2 + (not count)
        wide = (sizes > 1).sum(axis=1)
        # Along a line, where only one operand moves, the table is made exact if that is at all affordable.
        splitting = (high - low + missing > 1) & (wide > 0) & np.where(wide == 1, count < 2 * most, count < most)
        is_leaf = ~splitting & (high - low + missing > 0)
        done.append(np.column_stack([firsts, ends, low, high, missing])[is_leaf])
        firsts, ends = firsts[splitting], ends[splitting]
        axis_of, at = _cuts(firsts, ends, numbers, kept)
        level = np.full((len(splitting), 2), -1)
        for k, axis in enumerate(axes):
            level[np.flatnonzero(splitting)[axis_of == k]] = np.column_stack(
                [
                    np.full((axis_of == k).sum(), operands[k]),
                    axis.cells[at[axis_of == k]] - space.grid.starts[operands[k]],
                ]
            )
        splits.append(level)
        firsts, ends, sides = np.repeat(firsts, 2, axis=0), np.repeat(ends, 2, axis=0), 2 * np.arange(len(at))
        ends[sides, axis_of], firsts[sides + 1, axis_of] = at, at
    return Table(_leaves(np.vstack(done), axes, result), np.vstack(splits))


def _cuts(firsts: Ints, ends: Ints, numbers: Ints, kept: Ints) -> tuple[Ints, Ints]:
    """For each box, the axis to split and the place: before missing, else beside the own cell, else in the middle."""
    sizes = ends - firsts
    if not sizes.size:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    has_missing, has_own = (sizes > 1) & (ends > numbers), (sizes > 1) & (firsts <= kept) & (kept < ends)
    places = np.where(has_missing, numbers, np.where(has_own, kept + (firsts == kept), (firsts + ends) // 2))
    axes = (sizes + sizes.max() * (has_own + 2 * has_missing)).argmax(axis=1)
    return axes, places[np.arange(len(axes)), axes]


def _leaves(boxes: Ints, axes: list[_Axis], result: _Axis) -> Leaves:
    """Each has a run for each operand, one for the result's numbers, and one for its missing cell."""
    count, (low, high, missing) = len(axes), boxes[:, -3:].T
    runs = [
        np.column_stack([axis.cells[boxes[:, k]], axis.cells[boxes[:, count + k] - 1] + 1])
        for k, axis in enumerate(axes)
    ]
    cells = np.append(result.cells, 0)
    runs += [np.column_stack([cells[low], cells[high - 1] + 1]), np.tile(result.cells[-1] + [0, 1], (len(boxes), 1))]
    is_used = np.column_stack([np.ones((len(boxes), count), bool), high > low, missing > 0])
    stacked = np.stack(runs, axis=1)
    # Two runs that touch must be given as one.
    touches = is_used[:, -1] & is_used[:, -2] & (stacked[:, -2, 1] == stacked[:, -1, 0])
    stacked[touches, -2, 1], is_used[touches, -1] = stacked[touches, -1, 1], False
    order = np.argsort(stacked[:, :, 0], axis=1, kind="stable")
    stacked, is_used = np.take_along_axis(stacked, order[:, :, None], 1), np.take_along_axis(is_used, order, 1)
    return Leaves(np.array([0, len(boxes)]), starts_of(is_used.sum(axis=1)), stacked[is_used])

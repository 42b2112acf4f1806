"""Cells: the stretches of each variable that a model cannot tell apart.

Every value is a float: a number is itself, a level is its index, and missing is NaN. Cuts divide a variable
into intervals that are closed above, and one last cell holds missing. Cells are numbered across all variables.

>>> Grid.cut_at([np.array([2.5]), np.array([0.0, 1.0])]).locate(np.array([[2.5, 2.0], [np.nan, 0.0]]))
array([[0, 5],
       [2, 3]])
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, above, owners_of
from xlogic.compiled import compiled

LARGEST = float(np.finfo(np.float64).max)
HUGE = 1e30  # Near here, a model's steps or its float32 cast may overflow.


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells of all variables."""

    starts: Ints  # Each variable's first cell, then the number of cells.
    tops: Floats  # Each cell's largest value; NaN for a missing cell.

    @classmethod
    def cut_at(cls, cuts: Sequence[Floats]) -> "Grid":
        whole = cls(2 * np.arange(len(cuts) + 1), np.tile([LARGEST, np.nan], len(cuts)))
        return whole.split_at(dict(enumerate(cuts)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def cells(self, variable: int) -> slice:
        return slice(self.starts[variable], self.starts[variable + 1])

    def cuts(self, variable: int) -> Floats:
        return self.tops[self.cells(variable)][:-2]

    @cached_property
    def owners(self) -> Ints:
        """Each cell's variable."""
        return owners_of(self.starts)

    @cached_property
    def missing(self) -> Bools:
        return np.isnan(self.tops)

    @cached_property
    def bottoms(self) -> Floats:
        """Each cell's smallest value."""
        with np.errstate(over="ignore"):
            bottoms = above(np.roll(self.tops, 1))
        bottoms[self.starts[:-1]] = -LARGEST
        bottoms[self.missing] = np.nan
        return bottoms

    def holding(self, cells: Bools) -> Bools:
        """The variables that have any of these cells."""
        return np.logical_or.reduceat(cells, self.starts[:-1])

    def locate(self, rows: Floats) -> Ints:
        """The cell of each value of each row. Rows may leave out the last variables."""
        assert rows.shape[1] < len(self.starts)  # The kernel checks no index.
        _locate(self.starts, self.tops, np.ascontiguousarray(rows), cells := np.empty(rows.shape, np.int64))
        return cells

    def split_at(self, cuts: dict[int, Floats]) -> "Grid":
        owners = np.repeat(np.fromiter(cuts, np.int64), list(map(len, cuts.values())))
        added = np.concatenate([[], *cuts.values()])
        finite = abs(added) < LARGEST
        owners, tops = np.append(self.owners, owners[finite]), np.append(self.tops, added[finite])
        order = np.lexsort((tops, owners))
        owners, tops = owners[order], tops[order]
        is_new = np.append(True, tops[1:] != tops[:-1])  # The NaN of missing parts each variable from the next.
        return Grid(np.searchsorted(owners[is_new], np.arange(len(self) + 1)), tops[is_new])

    def parents_of(self, finer: "Grid") -> Ints:
        """For each cell of a finer grid, the cell of this one that it lies in."""
        return _parents(self.tops, finer.tops)


@compiled
def _parents(tops: Floats, finer: Floats) -> Ints:
    parents, parent = np.empty(len(finer), np.int64), 0
    for cell, top in enumerate(finer):
        parents[cell] = parent
        parent += not top < tops[parent]
    return parents


@compiled
def _locate(starts: Ints, tops: Floats, rows: Floats, cells: Ints) -> None:
    for row in range(rows.shape[0]):
        for variable in range(rows.shape[1]):
            value, missing = rows[row, variable], starts[variable + 1] - 1
            low, high = starts[variable], missing - 1
            while low < high:
                middle = (low + high) // 2
                if value <= tops[middle]:
                    high = middle
                else:
                    low = middle + 1
            cells[row, variable] = missing if np.isnan(value) else low

"""A grid together with the values that each of its cells may really take.

A *box* is a boolean for each cell; `Space.open` is the box of the whole domain.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, ranges, starts_of
from xlogic.model.grid import Grid


@dataclass(frozen=True, eq=False)
class Space:
    """The variables of a problem, and the values that each cell may take: those from `low` to `high` on a lattice."""

    grid: Grid
    open: Bools  # This and the next two have an entry for each cell, and the others for each variable.
    low: Floats
    high: Floats
    ordered: Bools  # Whether it is a number, not a category.
    single: Bools  # Whether it is stored as float32.
    unit: Floats  # If positive, it takes only the values `anchor + unit * k`.
    anchor: Floats

    @classmethod
    def everything(cls, grid: Grid, ordered: Bools, single: Bools) -> "Space":
        zeros = np.zeros(len(grid))
        return cls(grid, np.ones(len(grid.tops), bool), grid.bottoms, grid.tops, ordered, single, zeros, zeros)

    def __len__(self) -> int:
        return len(self.grid)

    def limited(self, low: Floats, high: Floats, unit: Floats, anchor: Floats) -> "Space":
        """The part of this space within bounds and on a lattice, each given per variable."""
        owners = self.grid.owners
        lattice = unit[owners], anchor[owners], self.single[owners]
        lows = _round_up(np.maximum(self.low, low[owners]), *lattice)
        highs = -_round_up(-np.minimum(self.high, high[owners]), lattice[0], -lattice[1], lattice[2])
        is_open = self.open & (self.grid.missing | (lows <= highs))
        return replace(self, open=is_open, low=lows + 0.0, high=highs + 0.0, unit=unit, anchor=anchor)

    def with_copies(self, variables: Ints) -> "Space":
        """This space followed by a copy of some of its variables."""
        grid = self.grid
        cells = np.append(np.arange(len(grid.tops)), ranges(grid.starts[variables], grid.starts[variables + 1]))
        every = np.append(np.arange(len(self)), variables)
        larger = Grid(starts_of(np.diff(grid.starts)[every]), grid.tops[cells])
        per_cell = self.open[cells], self.low[cells], self.high[cells]
        return Space(larger, *per_cell, self.ordered[every], self.single[every], self.unit[every], self.anchor[every])

    def with_indicators(self, count: int) -> "Space":
        """This space followed by variables that are off (0, their first cell) or on (1, their second)."""
        values = np.tile([0.0, 1.0, np.nan], count)
        starts = np.append(self.grid.starts, self.grid.starts[-1] + 3 * np.arange(1, count + 1))
        no, zeros = np.zeros(count, bool), np.zeros(count)
        return Space(
            Grid(starts, np.append(self.grid.tops, values)),
            np.append(self.open, ~np.isnan(values)),
            np.append(self.low, values),
            np.append(self.high, values),
            np.append(self.ordered, no),
            np.append(self.single, no),
            np.append(self.unit, zeros + 1),
            np.append(self.anchor, zeros),
        )

    def locate(self, values: Floats) -> Ints:
        return self.grid.locate(values[None])[0]

    def nearest(self, cells: Ints, values: Floats) -> Floats:
        """The point of these cells that is nearest to `values`. A missing value counts as 0."""
        return np.minimum(np.maximum(np.where(np.isnan(values), 0.0, values), self.low[cells]), self.high[cells])

    def snapped(self, values: Floats) -> Floats:
        """The nearest values that lie on the lattice and fit their types. The last variables may be left out."""
        given = slice(values.shape[-1])
        unit, anchor, single = self.unit[given], self.anchor[given], self.single[given]
        with np.errstate(all="ignore"):
            values = np.where(unit > 0, on_lattice(np.round((values - anchor) / unit), unit, anchor), values)
            return np.where(single, values.astype(np.float32), values)

    def rounded(self, variables: Ints, values: Floats, direction: Ints | int) -> Floats:
        """The nearest values that these variables can take, upwards for a direction of 1 and downwards for -1."""
        unit, anchor, single = self.unit[variables], self.anchor[variables], self.single[variables]
        return direction * _round_up(direction * values, unit, direction * anchor, single) + 0.0

    def fixing(self, cells: Ints, within: Bools | None = None) -> Bools:
        """The box in which the variables of these cells are fixed to them, and the others are free."""
        fixed = np.zeros(len(self), bool)
        fixed[self.grid.owners[cells]] = True
        box = (self.open if within is None else within) & ~fixed[self.grid.owners]
        box[cells] = True
        return box

    def distances(self, origin: Floats) -> Floats:
        """How far each cell is from the origin's value of its variable; 0 where either is missing."""
        values = origin[self.grid.owners]
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.maximum(0.0, np.maximum(self.low - values, values - self.high)))

    @cached_property
    def reach(self) -> Floats:
        """The largest magnitude in each open cell."""
        return np.where(self.open & ~self.grid.missing, np.maximum(abs(self.low), abs(self.high)), 0.0)


def _round_up(values: Floats, unit: Floats, anchor: Floats, single: Bools) -> Floats:
    """The smallest value at or above each that lies on the lattice and fits the variable's type."""
    with np.errstate(all="ignore"):
        steps = np.ceil((values - anchor) / unit) + np.array([[-1], [0], [1]])
        near = on_lattice(steps, unit, anchor)
        near = np.where(single, near.astype(np.float32), near)  # That is the value which the column then holds.
        on_grid = np.where(near >= values, near, np.inf).min(axis=0)
        values = np.where((unit > 0) & np.isfinite(on_grid), on_grid, values)
        narrow = values.astype(np.float32)
        narrow = np.where(narrow < values, np.nextafter(narrow, np.float32(np.inf)), narrow)
    return np.where(single, narrow, values)


def on_lattice(steps: Floats, unit: Floats, anchor: Floats) -> Floats:
    """`anchor + unit * steps`, without the noise that makes 0.1 + 0.2 differ from 0.3."""
    values = anchor + unit * steps
    return np.where((steps == 0) | (values == np.round(values)), values, np.round(values, 10))

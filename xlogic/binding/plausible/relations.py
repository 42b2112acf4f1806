"""The cells of a plausible region, and the relations that the data obeys exactly.

Trees only make an odd row score less, and other features can make up for that. A relation forbids it outright.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, below
from xlogic.model.features import Feature
from xlogic.model.grid import Grid
from xlogic.model.plausible import Relation, grid_of

QUANTILES = 32  # The cells of a number. More would let the trees learn noise, and would slow every query.
STEPS = 200  # A number that is a linear function of another is cut this finely too, since only cells are tied.
LINEAR = 0.99999  # The correlation of two such numbers, which leaves room for rounding to a few digits.
FEWEST_VALUES = 2 * QUANTILES  # With fewer values, the pairs of cells that occur already say as much as a line.
# Pairs of cells that never occur are a relation if shuffled rows would have them this many times as often as new real
# rows would.
CONTRAST = 100


class Line(NamedTuple):
    """Two numbers such that second - slope * first always lies between two bounds."""

    first: int
    second: int
    slope: float
    low: float
    high: float

    def relation(self, grid: Grid) -> Relation:
        """The pairs of cells that the line passes through. Either number may be missing."""
        xs, ys = grid.cells(self.first), grid.cells(self.second)
        with np.errstate(over="ignore"):
            least, most = np.sort(self.slope * np.array([grid.bottoms[xs], grid.tops[xs]]), axis=0)[..., None]
        is_apart = (grid.tops[ys] < least + self.low) | (grid.bottoms[ys] > most + self.high)
        return Relation((self.first, self.second), ~is_apart)


def lines_in(features: Sequence[Feature], rows: Floats) -> list[Line]:
    """Each number that is a linear function of an earlier one, as a charge is of the minutes."""
    numbers = [v for v, f in enumerate(features) if f.levels is None and len(_present(rows[:, v])) >= FEWEST_VALUES]
    lines: dict[int, Line] = {}
    with np.errstate(all="ignore"):
        for first, second in combinations(numbers, 2):
            x, y = rows[np.isfinite(rows[:, [first, second]]).all(axis=1)][:, [first, second]].T
            if second not in lines and len(x) >= FEWEST_VALUES and abs(np.corrcoef(x, y)[0, 1]) >= LINEAR:
                slope = float(np.cov(x, y)[0, 1] / np.var(x, ddof=1))
                lines[second] = Line(first, second, slope, (y - slope * x).min(), (y - slope * x).max())
    return list(lines.values())


def _present(values: Floats) -> Floats:
    return np.unique(values[np.isfinite(values)])


def grid_for(features: Sequence[Feature], sample: Floats, rows: Floats, lines: Sequence[Line]) -> Grid:
    """Each number is cut at quantiles of a sample, halfway between two values, and at the ends of its range."""
    finely = {v for line in lines for v in line[:2]}

    def cuts(v: int) -> Floats:
        distinct, every = _present(sample[:, v]), rows[np.isfinite(rows[:, v]), v]
        if not len(distinct):
            return distinct
        lower = np.arange(len(distinct) - 1)
        if len(distinct) > QUANTILES:
            # Half of the cuts follow the distinct values, so that a column which is mostly 0 still has a shape.
            levels = np.linspace(0, 1, QUANTILES // 2 + 1)
            marks = [np.quantile(some, levels, method="lower") for some in (every, distinct)]
            lower = lower[np.isin(lower, np.searchsorted(distinct, marks, "right") - 1)]
        steps = np.linspace(every.min(), every.max(), STEPS + 1)[1:] if v in finely else []
        return np.concatenate([distinct[lower] / 2 + distinct[lower + 1] / 2, [below(every.min()), every.max()], steps])

    return grid_of(features, [cuts(v) if f.levels is None else np.zeros(0) for v, f in enumerate(features)])


def extent_of(v: int, feature: Feature, grid: Grid, places: Ints) -> Relation:
    """The levels that occur, or the range of a number, and missing if that occurs."""
    seen = np.bincount(places[:, v], minlength=np.diff(grid.starts)[v]) > 0
    if feature.levels is None:
        seen[:-1] = np.logical_or.accumulate(seen[:-1]) & np.logical_or.accumulate(seen[-2::-1])[::-1]
    return Relation((v,), seen)


def pairs_in(grid: Grid, places: Ints) -> Iterator[Relation]:
    """The pairs of features of which some pairs of cells never occur, although chance would often bring them about.

    By Good and Turing's estimate, new rows have an unseen pair about as often as a pair was seen just once.
    """
    sizes, columns = np.diff(grid.starts), np.ascontiguousarray(places.T)
    for first, second in combinations(np.flatnonzero(np.ptp(places, axis=0)).tolist(), 2):
        if sizes[first] * sizes[second] <= len(places):  # Otherwise most pairs are unseen by chance.
            counts = np.bincount(
                columns[first] * sizes[second] + columns[second], minlength=sizes[[first, second]].prod()
            )
            counts = counts.reshape(sizes[first], sizes[second])
            by_chance = counts.sum(axis=1) @ (counts == 0) @ counts.sum(axis=0) / len(places)
            if by_chance >= CONTRAST * ((counts == 1).sum() + 0.25):
                yield Relation((first, second), counts > 0)


def needed(relations: Sequence[Relation], fakes: Ints) -> list[Relation]:
    """Of some relations, enough to reject all the fake rows that any of them rejects, the strongest first."""
    rejects, chosen = np.array([~one.holds(fakes) for one in relations]).reshape(-1, len(fakes)), []
    while rejects.any():
        chosen.append(best := int(rejects.sum(axis=1).argmax()))
        rejects = rejects[:, ~rejects[best]]
    return [relations[k] for k in chosen]


def admitting(relation: Relation, places: Ints) -> Relation:
    """The relation widened so that all these rows keep it."""
    allowed: Bools = relation.allowed.copy()
    allowed[tuple(places[:, relation.features].T)] = True
    return Relation(relation.features, allowed)

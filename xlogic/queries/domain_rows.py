"""Which of many rows lie in the domain."""

from collections.abc import Sequence

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.model.features import NEW_LEVEL
from xlogic.model.grid import LARGEST
from xlogic.model.leaves import CellSets
from xlogic.model.space import Space
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Comparison

CLEARLY = 1e-6  # Sides of a comparison that differ by this share of their size are further apart than float32 rounds.


def fitting(space: Space, rows: Floats) -> Bools:
    """For each value of each row, whether its feature may take it."""
    cells, count = space.grid.locate(rows), rows.shape[1]
    is_within = (space.low[cells] <= rows) & (rows <= space.high[cells]) & (space.snapped(rows) == rows)
    return space.open[cells] & (is_within | np.isnan(rows)) & (space.ordered[:count] | (rows != NEW_LEVEL))


def takes(model: ModelOnDomain, rows: Floats) -> Bools:
    """For each row, whether its features, and the columns that formulas derive from them, may take their values."""
    fits = np.asarray(fitting(model.space, rows).all(axis=1))
    return fits & model.layout.definitions.allow(rows, model.space) if model.layout.derived else fits


def in_domain(model: ModelOnDomain, rows: Floats) -> Bools:
    inside = takes(model, rows)
    if model.domain.region:
        inside &= model.domain.region.holds(rows)
    return inside & obeying(model, rows, model.constraint_boxes) if model.domain.constraints else inside


def obeying(model: ModelOnDomain, rows: Floats, constraints: Sequence[list[CellSets]]) -> Bools:
    """For each row, whether it obeys some of the model's `constraint_boxes`. Only their own columns are read."""
    grid, comparisons = model.space.grid, {comparison.indicator: comparison for comparison in model.comparisons}
    rows = np.clip(model.layout.completed(rows), -LARGEST, LARGEST) if model.layout.derived else rows

    def places(v: int) -> Ints:
        if v in comparisons:
            return _holding(comparisons[v], rows).astype(np.int64)
        return np.searchsorted(grid.tops[grid.cells(v)], rows[:, v])

    located = {v: places(v) for v in {v for boxes in constraints for box in boxes for v in box}}
    obeys = np.ones(len(rows), bool)
    for boxes in constraints:
        earlier, obeys = obeys, np.zeros(len(rows), bool)
        for box in boxes:
            obeys |= np.all([earlier, *(cells[located[v]] for v, cells in box.items())], axis=0)
    return obeys


@np.errstate(invalid="ignore", over="ignore")
def _holding(comparison: Comparison, rows: Floats) -> Bools:
    """Exact arithmetic is slow, so it is kept for the rows in which the two sides are nearly equal."""
    terms = np.array([float(factor) * rows[:, v] for v, factor in comparison.terms])
    constant = float(comparison.constant)
    total, size = constant + terms.sum(axis=0), abs(constant) + abs(terms).sum(axis=0)
    holds, close = ~(total < 0), np.flatnonzero(np.isfinite(size) & (abs(total) <= CLEARLY * size))
    holds[close] = [comparison.holds(row) for row in rows[close]]
    return holds

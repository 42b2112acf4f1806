"""A linear sum's rounding margin at each point. `Sum.margin` is the most of that over the whole domain."""

from dataclasses import dataclass

import numpy as np

from xlogic.arrays import Floats
from xlogic.model.classifier import Linear
from xlogic.model.space import Space
from xlogic.problem.problem import Sum


@dataclass(frozen=True, eq=False, kw_only=True)
class RoundedSum(Sum):
    """A difference of two scores of a linear model, which knows how much each term can be rounded."""

    terms: Linear
    original: Sum  # The terms say nothing of a copy whose tables or margin have been changed.


def margin_by_cell(total: Sum, space: Space) -> tuple[float, Floats, Floats]:
    """A constant, and each cell's offset and slope, which at any point add up to at least the sum's margin there."""
    offsets, slopes = np.zeros((2, len(space.open)))
    if not isinstance(total, RoundedSum):
        return total.margin, offsets, slopes
    original, terms = total.original, total.terms
    if total.slopes is not original.slopes or total.offsets is not original.offsets or total.margin != original.margin:
        return total.margin, offsets, slopes
    cells = np.flatnonzero((space.open)[: len(terms.offset_errors)])
    low, high = np.nan_to_num([space.low[cells], space.high[cells]]) * (terms.slope_errors[cells] > 0)
    # An error is convex in the value, so it lies below its chord. Both scores have one.
    at_low, at_high = 2 * terms.errors(cells, low), 2 * terms.errors(cells, high)
    slopes[cells] = np.divide(at_high - at_low, high - low, out=np.zeros(len(cells)), where=low < high)
    offsets[cells], most = at_low - slopes[cells] * low, np.zeros(len(space.open))
    most[cells] = np.maximum(at_low, at_high)
    own = np.maximum.reduceat(most, space.grid.starts[:-1]).sum()
    return total.margin - own + 1e-12 * own, offsets, slopes

"""A curved column before a linear model, as a chord in each of many cells with a proved bound on the gap.

The gap joins the rounding margin. So no answer is wrong, but one that hangs on less than the gap is not proved.
"""

import numpy as np

from xlogic.arrays import Floats, below
from xlogic.importers.columns import Column

CHORDS = SAMPLES = 256  # Each chord is a cell to search, and the gap shrinks as either number grows.
UNBOUNDED = 1e100  # This is the gap in a cell that has no chord.


def knots(column: Column, span: tuple[float, float]) -> Floats:
    """Cuts at equal rises of the curve within the span, and ever more widely spaced beyond it."""
    low, high = span
    heights = column.numbers(np.linspace(low, high, SAMPLES))
    heights = heights[abs(heights) < UNBOUNDED]
    rises = np.linspace(heights.min(), heights.max(), CHORDS) if len(heights) else heights
    # The cells widen by a tenth each, from 1% of the span to 10,000 times it.
    beyond = (high - low or max(abs(low), 1.0)) * 1.1 ** np.arange(-50.0, 100.0)
    # A curve is flat round its minimum, where equal rises alone would leave a few wide chords with large gaps.
    even = np.linspace(low, high, CHORDS * column.has_minimum)
    return np.concatenate([column.cuts(rises), even, [below(low), high], low - beyond, high + beyond])


def piecewise_linear(column: Column, bottoms: Floats, tops: Floats) -> tuple[Floats, Floats, Floats]:
    """For each cell, in which the curve is monotone: the offset and slope of its chord, and the largest gap."""
    with np.errstate(all="ignore"):
        points = np.clip(np.linspace(bottoms, tops, SAMPLES, axis=1), bottoms[:, None], tops[:, None])
        heights = column.numbers(points.ravel()).reshape(points.shape)
        width = tops - bottoms
        # The chord of a cell only a few floats wide would be all rounding.
        slopes = np.where(width > 1e-9 * np.maximum(abs(tops), 1e-30), (heights[:, -1] - heights[:, 0]) / width, 0.0)
        offsets = heights[:, 0] - slopes * np.nan_to_num(bottoms)
        line = offsets[:, None] + slopes[:, None] * np.nan_to_num(points)
        # Between two samples, both the curve and the chord stay between their own values there.
        gaps = np.maximum(abs(heights[:, 1:] - line[:, :-1]), abs(heights[:, :-1] - line[:, 1:])).max(axis=1)
    has_chord = (gaps < UNBOUNDED) & ~(width > UNBOUNDED)
    return np.where(has_chord, offsets, 0.0), np.where(has_chord, slopes, 0.0), np.where(has_chord, gaps, UNBOUNDED)

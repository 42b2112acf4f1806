"""Finding, to the last bit, the float at which a test changes its answer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats, below

Function = Callable[[Array], Array]
PROBES_AT_ONCE = 4096  # A call into a library costs as much as transforming about this many values.
WOBBLE = 64  # This many floats on either side of a cut are searched for more crossings.
_SIGN = np.uint64(1 << 63)


def at_most(thresholds: Any, dtype: Any) -> Floats:
    """For each threshold, the largest float64 that is at most it after being cast to `dtype`."""
    thresholds = np.asarray(thresholds, np.float64)
    if np.dtype(dtype) == np.float64:
        return thresholds
    with np.errstate(over="ignore", invalid="ignore"):
        near = thresholds.astype(dtype)
        low = np.where(near > thresholds, np.nextafter(near, near.dtype.type(-np.inf)), near)
        middle = (low.astype(np.float64) + np.nextafter(low, low.dtype.type(np.inf))) / 2
        return np.where(np.isinf(middle), thresholds, np.where(middle.astype(dtype) <= low, middle, below(middle)))


def last_where(holds: Function, lows: Floats, highs: Floats) -> Floats:
    """For each pair, the last float at which `holds` is true, given that it is at `low` and not at `high`."""
    if not len(lows):
        return lows
    low, high, rows = _rank(lows), _rank(highs), np.arange(len(lows))
    ways = int(np.clip(PROBES_AT_ONCE // len(lows), 2, 256))
    while ((gap := high - low) > 1).any():
        stride = np.maximum(gap // np.uint64(ways), np.uint64(1))
        steps = np.minimum(stride[:, None] * np.arange(ways + 1, dtype=np.uint64), gap[:, None])
        steps[:, -1] = gap
        probes = low[:, None] + steps
        passed = np.logical_and.accumulate(holds(_unrank(probes[:, 1:-1])), axis=1).sum(axis=1)
        low, high = probes[rows, passed], probes[rows, passed + 1]
    return _unrank(low)


def with_wobbles(holds: Function, cuts: Floats, dtype: Any) -> Floats:
    """Rounding can make a curve cross a threshold several times within a few floats of its cut."""
    with np.errstate(over="ignore", invalid="ignore"):
        middle = cuts.astype(dtype)[:, None]
        near = (middle + abs(np.spacing(middle)) * np.arange(-WOBBLE, WOBBLE + 1, dtype=dtype)).astype(float)
    return np.append(cuts, at_most(near[:, :-1][np.diff(holds(near), axis=1)], dtype))


def _rank(values: Floats) -> Array:
    """Each float's place among all floats."""
    bits = np.ascontiguousarray(values).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _unrank(ranks: Array) -> Floats:
    return np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)

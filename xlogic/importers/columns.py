"""A column part-way through preprocessing, as a function of the one raw feature that it comes from.

Between its *turns* the function is monotone, so the raw value at which it crosses a threshold can be found
to the last bit by bisection. An infinite result means that the model rejects the raw value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats, below, ranges
from xlogic.model.grid import LARGEST

Function = Callable[[Array], Array]
PROBES_AT_ONCE = 4096  # A call into a library costs as much as transforming about this many values.


def unchanged(values: Array) -> Array:
    return values


def flat(values: Array) -> Floats:
    return np.zeros(len(values))


@dataclass(frozen=True, eq=False)
class Column:
    source: int
    dtype: np.dtype
    apply: Function = unchanged  # Raw values to this column's.
    slope: Function | None = lambda values: np.ones(len(values))  # At raw values; None if it is curved.
    turns: Floats = field(default_factory=lambda: np.zeros(0))  # Each is the last raw value before a change.
    levels: tuple[Any, ...] | None = None  # If the source is read as a category: the levels that are known.
    raw: bool = True  # It equals its source, but for values that are or become missing.
    fill: Any = None  # What an imputer writes for missing, which is then no level of its own.
    sparse: bool = False
    curved_by: str = ""

    def numbers(self, values: Array) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.apply(values), np.float64)

    def then(
        self,
        function: Function,
        dtype: Any,
        slope: Function | None = flat,
        jumps: Sequence[float] | Floats = (),
    ) -> "Column":
        """This column after a function of numbers, which is monotone between `jumps` and has this slope."""

        def apply(values: Array) -> Array:
            given = self.numbers(values)
            rejected = np.isinf(given)
            return np.where(rejected, given, function(np.where(rejected, 0.0, given)))

        chained: Function | None = None
        if slope is flat or self.slope is flat:
            chained = flat
        elif slope is not None and (inner := self.slope) is not None:
            chained = lambda values: inner(values) * slope(self.numbers(values))  # noqa: E731
        turns = self.cuts(np.asarray(jumps, np.float64))
        return replace(
            self, apply=_remembering(apply), dtype=np.dtype(dtype), slope=chained, turns=turns, raw=False
        )

    def replacing(self, low: float, high: float, value: float) -> "Column":
        """This column with the numbers from `low` to `high` replaced by one value, which may be NaN."""
        inside = lambda given: (low <= given) & (given <= high)  # noqa: E731
        changed = self.then(
            lambda given: np.where(inside(given), value, given),
            self.dtype,
            slope=lambda given: np.where(inside(given), 0.0, 1.0),
            jumps=[float(below(low)), high],
        )
        return replace(changed, raw=self.raw and np.isnan(value))

    def looked_up(self, known: Sequence[Any], lookup: Function, dtype: Any) -> "Column":
        """This column read as a category with these known values, and turned into a number by `lookup`."""
        levels = self.levels
        if levels is None and self.slope is not flat:
            levels = tuple(v for v in known if v == v and (v is None or v != self.fill)) if self.raw else ()
        apply = _remembering(lambda values: lookup(self.apply(values)))
        return replace(self, apply=apply, dtype=np.dtype(dtype), slope=flat, levels=levels, raw=False)

    def cuts(self, thresholds: Floats) -> Floats:
        """Raw cuts between which the column is monotone and stays on one side of every threshold."""
        thresholds = np.unique(thresholds[np.isfinite(thresholds)])
        if self.levels is not None or self.slope is flat or not len(thresholds):
            return self.turns
        if self.raw:
            return np.union1d(self.turns, thresholds)
        lows = np.append(-LARGEST, np.nextafter(self.turns, np.inf))
        highs = np.append(self.turns, LARGEST)
        at_low, at_high = np.split(self.numbers(np.append(lows, highs)), 2)
        firsts = np.searchsorted(thresholds, np.minimum(at_low, at_high))
        ends = np.searchsorted(thresholds, np.maximum(at_low, at_high))
        piece = np.repeat(np.arange(len(lows)), ends - firsts)
        crossed = thresholds[ranges(firsts, ends)][:, None]
        side = at_low[piece][:, None] <= crossed

        def stays(probes: Floats) -> Array:
            return (self.numbers(probes.ravel()).reshape(probes.shape) <= crossed) == side

        found = last_where(stays, lows[piece], highs[piece])
        return np.union1d(self.turns, _with_wobbles(stays, found) if self.curved_by else found)


@dataclass(frozen=True, eq=False)
class Blend:
    """An affine mix of columns, such as a principal component."""

    parts: tuple[Column, ...]
    weights: Floats
    constant: float
    sizes: Floats  # The weights and, last, the constant as if nothing had cancelled. They bound its rounding.
    dtype: np.dtype
    made_by: str


def last_where(holds: Function, lows: Floats, highs: Floats) -> Floats:
    """For each pair, the last float at which `holds` is true, given that it is at `low` and is not at `high`."""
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


def _with_wobbles(stays: Function, cuts: Floats) -> Floats:
    """Rounding can make a curve cross a threshold several times within a few floats of its cut."""
    near = _unrank(_rank(cuts)[:, None] - np.uint64(64) + np.arange(129, dtype=np.uint64))
    return near[:, :-1][np.diff(stays(near), axis=1)]


_SIGN = np.uint64(1 << 63)


def _rank(values: Floats) -> Array:
    """Each float's place among all floats."""
    bits = np.ascontiguousarray(values).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _unrank(ranks: Array) -> Floats:
    return np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)


def _remembering(function: Function) -> Function:
    """Keep the last answer, since all the columns of one source are asked about the same array in turn."""
    last: list[Any] = [None, None]

    def remembered(values: Array) -> Array:
        if values is not last[0]:
            last[:] = values, function(values)
        return last[1]

    return remembered

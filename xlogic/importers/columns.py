"""A column part-way through preprocessing, as a function of the one raw feature that it comes from.

Between its *turns* the function is monotone, so the raw value at which it crosses a threshold can be found
to the last bit by bisection. An infinite result means that a step rejects the raw value. A step that really
returns an infinity, as the logarithm of 0 does, gives the largest float instead. A formula of several columns takes
the part of a raw feature for the steps that follow it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, above, below, ranges
from xlogic.formulas import Formula
from xlogic.importers.floats import Function, last_where, with_wobbles
from xlogic.model.features import is_missing
from xlogic.model.grid import LARGEST

STEP_ROUNDINGS = 32  # Steps of unknown arithmetic are taken to round a column at most this often.
Columns = list[Any]  # Each is a Column, or an AffineMix where a step allows that.


def flat(values: Array) -> Floats:
    """The slope of a column that is constant between its turns."""
    return np.zeros(len(values))


class Keys(NamedTuple):
    """What a model stores in place of a category's levels: hashes, codes, or values that an earlier step made.

    A key cannot be turned back into its level, so the data or the schema has to name the levels.
    """

    of: Function  # It maps raw levels to their keys.
    tested: frozenset[Any]  # The model tells these keys apart, and treats all others alike.
    others: bool = False  # Training may have had levels whose keys are not tested.
    positional: bool = False  # A key is a position among the categories of training, whose order must be given.

    def recognises(self, levels: Sequence[Any]) -> Bools:
        """For each level, whether the model tests for it."""
        return np.array([key in self.tested for key in self.of(np.array(levels, object)).tolist()], bool)


@dataclass(frozen=True, eq=False)
class Defined:
    """A value that a step computes from other columns."""

    formula: Formula
    operands: Mapping[str, "Column"]  # By their names in the formula.
    name: str = ""  # The step's own name for it, if it has one.


@dataclass(frozen=True, eq=False)
class Column:
    """One column between two steps. Its methods give the column that results from a further operation."""

    source: Any  # The place of the raw feature that it comes from, or a `Defined`.
    dtype: Any
    framed: bool = True  # It is in a DataFrame, where each column has a type of its own.
    zeros: "Column | None" = None  # In a sparse matrix, it has no entry where that column is 0.
    apply: Function = lambda values: values  # It maps raw values to this column's.
    traced: Function = lambda symbols: symbols  # The same without rejections, in a form that symbols can go through.
    slope: Function | None = lambda values: np.ones(len(values))  # It takes raw values. A curve has None.
    turns: Floats = field(default_factory=lambda: np.zeros(0))  # Each is the last raw value before a change.
    levels: tuple[Any, ...] | None = None  # The known levels, if the source is read as a category.
    raw: bool = True  # It equals its source, but for values that are or become missing.
    fill: Any = None  # An imputer writes this for a missing value, so it is no level of its own.
    coarse: bool = False  # Some step has computed it in float32.
    rounded: int = STEP_ROUNDINGS  # It errs by at most so many half-epsilons of the sizes of its offset and its term.
    marks: tuple[Any, ...] = ()  # An imputer reads these raw values, which are not numbers, as missing.
    curved_by: str = ""  # The name of the last curve that it went through.
    has_minimum: bool = False  # That curve, or an earlier one, falls and then rises.
    floats_only: bool = False  # Some step rejects its source if that has an integer type.
    arrays_only: bool = False  # Some step needs its source in an array, not in a DataFrame.
    cast_once: bool = False  # The estimator casts these integers straight to float32.
    categories: Any = None  # Their Index, if the estimator takes the source only as a pandas category.
    keys: Keys | None = None  # They are set if the source is a category whose levels the model cannot all name.
    is_guard: bool = False  # It is no output of its step, and only records which values the step rejects.

    def numbers(self, values: Array) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.apply(values), np.float64)

    def then(
        self,
        function: Function,
        dtype: Any,
        slope: Function | None = flat,
        jumps: Sequence[float] | Floats = (),
        falling: bool = False,
    ) -> "Column":
        """This column after a function of numbers, which is monotone between `jumps` and has this slope."""

        def apply(values: Array) -> Array:
            given = self.numbers(values)
            rejected = abs(given) >= LARGEST
            beyond = np.copysign(np.inf, -given if falling else given)
            return np.where(rejected, beyond, function(np.where(rejected, 0.0, given)))

        chained: Function | None = None
        if slope is flat or self.slope is flat:
            chained = flat
        elif slope is not None and (inner := self.slope) is not None:
            chained = lambda values: inner(values) * slope(self.numbers(values))  # noqa: E731
        return replace(
            self,
            apply=_remembering(apply),
            traced=lambda symbols: function(self.traced(symbols).astype(np.float64)),
            dtype=np.dtype(dtype),
            slope=chained,
            turns=self.cuts(np.asarray(jumps, np.float64)),
            raw=False,
            rounded=STEP_ROUNDINGS,
            coarse=chained is not flat and (self.coarse or np.dtype(dtype).itemsize < 8),
        )

    def checked(self, takes_missing: bool) -> "Column":
        """This column after a step that rejects infinities, and perhaps missing values."""

        def apply(values: Array) -> Array:
            given = self.apply(values)
            if given.dtype.kind == "f":
                given = np.where(abs(given) >= LARGEST, np.copysign(np.inf, given), given)
            return given if takes_missing else np.where(given != given, np.inf, given)

        return replace(self, apply=apply)

    def filled(self, is_gap: Function, value: Array) -> "Column":
        """This column with `value`, an array of one item, wherever `is_gap` holds."""

        def apply(values: Array) -> Array:
            given = self.apply(values)
            return np.where(is_gap(given), value, given)

        def slope(values: Array) -> Array:
            assert self.slope is not None
            return np.where(is_gap(self.apply(values)), 0.0, self.slope(values))

        def traced(symbols: Array) -> Array:
            given = self.traced(symbols)
            return np.where(np.isnan(given) if is_gap(np.array([np.nan]))[0] else is_gap(given), value, given)

        return replace(self, apply=apply, traced=traced, slope=self.slope if self.slope in (None, flat) else slope)

    def guard(self, rejects: Function | None = None) -> "Column":
        """A guard that rejects what earlier steps reject in this column, and the values that `rejects` marks."""

        def apply(values: Array) -> Array:
            given = self.apply(values)
            rejected = (given == np.inf) | (given == -np.inf)
            return np.where(rejected if rejects is None else rejected | rejects(given), np.inf, 0.0)

        return replace(self, apply=apply, slope=flat, raw=False, is_guard=True)

    def keyed(self, tested: Iterable[Any], others: bool = False, positional: bool = False) -> "Column":
        """This column, with a note that its values are the only trace that the model keeps of its levels."""
        return replace(self, keys=self.keys or Keys(self.apply, frozenset(tested), others, positional))

    def blanked(self, tested: "Column", low: float, high: float) -> "Column":
        """This column, but missing wherever another of the same source lies from `low` to `high`."""

        def apply(values: Array) -> Array:
            given = tested.numbers(values)
            return np.where((low <= given) & (given <= high), np.nan, self.numbers(values))

        turns = np.union1d(self.turns, tested.cuts(np.array([below(low), high])))
        return replace(self, apply=apply, turns=turns)

    def looked_up(self, known: Iterable[Any], lookup: Function, dtype: Any = float) -> "Column":
        """This column read as a category with these known values, and turned into a number by `lookup`."""

        def apply(values: Array) -> Array:
            given = self.apply(values)
            found = lookup(given)
            return (
                np.where((given == np.inf) | (given == -np.inf), np.inf, found) if given.dtype.kind in "fO" else found
            )

        levels = self.levels
        if levels is None and self.slope is not flat:
            real = (v for v in known if v is None or not (is_missing(v) or v == self.fill))
            levels = tuple(real) if self.raw else ()
        return replace(self, apply=_remembering(apply), dtype=dtype, slope=flat, levels=levels, raw=False, coarse=False)

    def numbered(self, known: Sequence[Any], unknown: float) -> "Column":
        """This column as each value's position among the known ones, which may include NaN and None."""

        def key(value: Any) -> Any:
            return _NAN if value is not None and is_missing(value) else value

        places = {key(value): place for place, value in enumerate(known)}
        return self.categorised(
            known, lambda values: np.array([places.get(key(v), unknown) for v in values.tolist()], float)
        )

    def categorised(self, known: Sequence[Any], lookup: Function, dtype: Any = float) -> "Column":
        """As `looked_up`. If earlier steps have altered the raw values, the known ones are only keys to them."""
        is_altered = not self.raw and not self.levels and self.slope is not flat
        column = self.keyed(v for v in known if not is_missing(v)) if is_altered else self
        return column.looked_up(known, lookup, dtype)

    def cuts(self, thresholds: Floats) -> Floats:
        """Raw cuts between which the column is monotone and stays on one side of every threshold."""
        thresholds = np.unique(thresholds[np.isfinite(thresholds)])
        if self.levels is not None or self.slope is flat or not len(thresholds):
            return self.turns
        if self.raw:
            return np.union1d(self.turns, thresholds)
        lows, highs = np.append(-LARGEST, above(self.turns)), np.append(self.turns, LARGEST)
        at_low, at_high = np.split(self.numbers(np.append(lows, highs)), 2)
        firsts = np.searchsorted(thresholds, np.minimum(at_low, at_high))
        ends = np.searchsorted(thresholds, np.maximum(at_low, at_high))
        piece = np.repeat(np.arange(len(lows)), ends - firsts)
        crossed = thresholds[ranges(firsts, ends)][:, None]
        side = at_low[piece][:, None] <= crossed

        def stays(probes: Floats) -> Array:
            return (self.numbers(probes.ravel()).reshape(probes.shape) <= crossed) == side

        found = last_where(stays, lows[piece], highs[piece])
        if self.curved_by and len(found):
            found = with_wobbles(stays, found, np.float32 if self.coarse else np.float64)
        return np.union1d(self.turns, found[abs(found) < LARGEST])


_NAN = object()


def _remembering(function: Function) -> Function:
    """Keep the last answer, since all the columns of one source are asked about the same array in turn."""
    last: list[Any] = [None, None]

    def remembered(values: Array) -> Array:
        if values is not last[0]:
            last[:] = values, function(values)
        return last[1]

    return remembered

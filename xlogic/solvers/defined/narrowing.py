"""Narrowing intervals by shaving, and finding a point in them by diving.

To *shave* a variable is to bisect for the longest part at one end of its interval on which interval arithmetic refutes
the demands, and to cut that off. No formula has to be inverted for this. With all but one source fixed, it pulls a
threshold back onto that source to the last float.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.compiled import apart, compiled, inlined
from xlogic.problem.intervals import (
    FIRST,
    HIGH,
    LOW,
    MISSING,
    RESULT,
    SECOND,
    THIRD,
    enclose,
    float_at,
    is_empty,
    ordinal,
)

ROUNDING = 1e-14  # As a share of the sizes of its terms, this is more than a bound's own arithmetic can lose.
MOST_ROUNDS = 4  # Formulas that share their sources in a cycle could be shaved for ever, a little at a time.
SHRUNK = 0.9  # Another round is worth while if some interval has narrowed to this share of its floats.
FEW_STEPS = 40  # A longer tape is shaved only to within ROUGH of an interval, except in a dive.
ROUGH = 2.0**-7
HALVINGS = 53  # They take two values of like size down to neighbouring floats.


class System(NamedTuple):
    """A tape, the values that each of its slots can take, and room to work in."""

    steps: Ints
    computed: Bools
    unit: Floats  # These three are as in a Space.
    anchor: Floats
    single: Bools
    trial: Floats
    changed: Bools


class Demands(NamedTuple):
    """Each of `constants + slopes @ x` is at least 0, and `rates @ abs(x - origin)` is at most `spare`."""

    slopes: Floats  # It has a column for each variable. A row holds if it reads a missing value.
    constants: Floats
    rates: Floats
    origin: Floats  # It has a value for each slot, which is also where a search prefers to be.
    spare: float
    rounding: float  # How much of a row's size its own arithmetic is given.


@inlined
def _on_lattice(s: System, slot: int, steps: float) -> float:
    value = s.anchor[slot] + s.unit[slot] * steps
    value = value if steps == 0 or value == np.rint(value) else np.rint(value * 1e10) / 1e10
    return float(np.float32(value)) if s.single[slot] else value


@apart
def rounded(s: System, slot: int, value: float, way: float) -> float:
    """The nearest value that a slot can take, upwards (1) or downwards (-1), as `Space.rounded` has it."""
    steps = np.rint((value - s.anchor[slot]) / s.unit[slot])
    if abs(steps) < 2.0**52:  # Without a unit, it is not finite.
        near = _on_lattice(s, slot, steps)
        value = near if way * (near - value) >= 0 else _on_lattice(s, slot, steps + way)
    if s.single[slot]:
        narrow = np.float32(value)
        value = float(narrow if way * (narrow - value) >= 0 else np.nextafter(narrow, np.float32(way * np.inf)))
    return value if s.computed[slot] else value + 0.0


@apart
def _breaks(demands: Demands, intervals: Floats) -> bool:
    """Whether a row, or the budget, fails throughout some intervals."""
    for row in range(len(demands.constants)):
        most = demands.constants[row]
        size = abs(most)
        for v in range(demands.slopes.shape[1]):
            slope = demands.slopes[row, v]
            if slope != 0:
                term = np.inf if intervals[v, MISSING] else slope * intervals[v, HIGH if slope > 0 else LOW]
                most, size = most + term, size + abs(term)
        if most < -demands.rounding * size:
            return True
    return least_cost(demands, intervals) > demands.spare


@inlined
def least_cost(demands: Demands, intervals: Floats) -> float:
    cost = 0.0
    for v in range(len(demands.rates)):
        if demands.rates[v] > 0 and not intervals[v, MISSING]:
            origin = demands.origin[v]
            cost += demands.rates[v] * max(0.0, intervals[v, LOW] - origin, origin - intervals[v, HIGH])
    return cost


@apart
def _propagate(s: System, demands: Demands, intervals: Floats) -> bool:
    """Run each step that reads a changed slot. Returns False if the intervals hold no solution."""
    for k in range(len(s.steps)):
        is_due = s.changed[s.steps[k, FIRST]] or s.changed[s.steps[k, SECOND]] or s.changed[s.steps[k, THIRD]]
        if is_due and enclose(s.steps, k, intervals):
            s.changed[s.steps[k, RESULT]] = True
            if is_empty(intervals, s.steps[k, RESULT]):
                return False
    return not _breaks(demands, intervals)


@apart
def _restrict(s: System, demands: Demands, intervals: Floats, slot: int, low: float, high: float) -> bool:
    """Confine a slot to some numbers. Returns False if no solution is left."""
    for other in range(len(intervals)):
        s.changed[other] = other == slot
    intervals[slot, LOW], intervals[slot, HIGH], intervals[slot, MISSING] = low, high, 0.0
    return ordinal(low) <= ordinal(high) and _propagate(s, demands, intervals)


@apart
def _admits(s: System, demands: Demands, intervals: Floats, slot: int, low: float, high: float) -> bool:
    """The same, without changing the intervals."""
    for other in range(len(intervals)):
        for part in range(3):
            s.trial[other, part] = intervals[other, part]
    return _restrict(s, demands, s.trial, slot, low, high)


@inlined
def _between(a: int, b: int) -> int:
    """The middle of two ordinals, whose sum could overflow."""
    return (a >> 1) + (b >> 1) + (a & b & 1)


@apart
def _shaved(s: System, demands: Demands, intervals: Floats, slot: int, way: int, precision: float) -> float:
    """A slot's new low end (1) or high end (-1). The slot's numbers must not be refuted as a whole."""
    end, far = intervals[slot, LOW if way > 0 else HIGH], intervals[slot, HIGH if way > 0 else LOW]
    if _admits(s, demands, intervals, slot, end, end):
        return end
    refuted, admitted = ordinal(end), ordinal(far)
    enough = precision * min(abs(float(admitted) - float(refuted)), 2.0**52)
    while refuted + way != admitted and abs(admitted // 2 - refuted // 2) >= enough:
        middle = _between(refuted, admitted)
        low, high = (end, float_at(middle)) if way > 0 else (float_at(middle), end)
        if _admits(s, demands, intervals, slot, low, high):
            admitted = middle
        else:
            refuted = middle
    return rounded(s, slot, float_at(refuted + way), float(way))


@apart
def _shave(s: System, demands: Demands, intervals: Floats, slot: int, precision: float) -> bool:
    """Shave both ends of a slot that cannot be missing. Returns False if no solution is left."""
    low = _shaved(s, demands, intervals, slot, 1, precision)
    high = _shaved(s, demands, intervals, slot, -1, precision)
    is_same = ordinal(low) == ordinal(intervals[slot, LOW]) and ordinal(high) == ordinal(intervals[slot, HIGH])
    return is_same or _restrict(s, demands, intervals, slot, low, high)


@inlined
def _floats_in(intervals: Floats, slot: int) -> float:
    return float(ordinal(intervals[slot, HIGH]) // 2 - ordinal(intervals[slot, LOW]) // 2)


@compiled
def narrow(s: System, demands: Demands, intervals: Floats) -> bool:
    """Narrow some intervals, and lose no solution. Returns False if they hold none."""
    s.changed[:] = True
    if not _propagate(s, demands, intervals):
        return False
    precision = 0.0 if len(s.steps) <= FEW_STEPS else ROUGH
    for _ in range(MOST_ROUNDS):
        has_shrunk = False
        for slot in range(len(intervals) - 1, -1, -1):
            if intervals[slot, LOW] < intervals[slot, HIGH] and not intervals[slot, MISSING]:
                before = _floats_in(intervals, slot)
                if not _shave(s, demands, intervals, slot, precision):
                    return False
                has_shrunk |= _floats_in(intervals, slot) < SHRUNK * before
        if not has_shrunk:
            break
    return True


@inlined
def _nearest_taken(s: System, intervals: Floats, slot: int, value: float) -> float:
    """The value nearest to this one that a slot can take in its interval."""
    value = min(max(value, intervals[slot, LOW]), intervals[slot, HIGH])
    up, down = rounded(s, slot, value, 1.0), rounded(s, slot, value, -1.0)
    return min(max(up if up - value < value - down else down, intervals[slot, LOW]), intervals[slot, HIGH])


@inlined
def _bisected(s: System, demands: Demands, intervals: Floats, slot: int, good: float, bad: float) -> float:
    """A value that is not refuted, next to one that is."""
    for _ in range(HALVINGS):
        middle = _nearest_taken(s, intervals, slot, good / 2 + bad / 2)
        if _admits(s, demands, intervals, slot, middle, middle):
            good = middle
        else:
            bad = middle
    return good


@apart
def _admitted_near(s: System, demands: Demands, intervals: Floats, slot: int, target: float) -> float:
    """A value near a target that is not refuted, or NaN. It tries ever further away, and then bisects back."""
    reach = min(intervals[slot, HIGH] - intervals[slot, LOW], 1e6 * (abs(target) + abs(demands.origin[slot]) + 1))
    for power in range(-52, 1, 2):
        for way in -1.0, 1.0:
            good = _nearest_taken(s, intervals, slot, target + way * reach * 2.0**power)
            if _admits(s, demands, intervals, slot, good, good):
                return _bisected(s, demands, intervals, slot, good, target)
    return np.nan


@compiled
def dive(s: System, demands: Demands, intervals: Floats, order: Ints, targets: Floats) -> bool:
    """Fix some variables in turn, each as near to its target as those before it allow. Returns False at a dead end."""
    s.changed[:] = True
    if not _propagate(s, demands, intervals):
        return False
    for v in order:
        value = _nearest_taken(s, intervals, v, targets[v])
        if not _admits(s, demands, intervals, v, value, value):
            if not _shave(s, demands, intervals, v, 0.0):
                return False
            value = _nearest_taken(s, intervals, v, value)
            if not _admits(s, demands, intervals, v, value, value):
                value = _admitted_near(s, demands, intervals, v, value)
        if value != value or not _restrict(s, demands, intervals, v, value, value):
            return False
    return True

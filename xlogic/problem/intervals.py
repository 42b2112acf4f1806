"""Interval arithmetic on floats, which encloses what a formula gives in floats, rounding and all.

An *interval* is a row of three numbers: its least value, its greatest, and 1 if the value may be missing. It holds no
number if the least is above the greatest. Its ends may be infinite, and -0 comes before 0, since a division shows that.

Correct rounding is monotone, so wherever an operation is monotone over the reals, it is over the floats too. Each
operation is monotone in each operand between two LANDMARKS. So the hull of its results at the landmarks within the
intervals, and at their ends, is exact. Only the functions that libraries round in their own ways are widened.
"""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined

# These are the operations of a step, in the order of their codes.
NAMES = (
    "copy", "+", "-", "*", "/", "square", "neg", "min", "max", "abs", "sqrt", "float32", "<", "<=", "==", "present",
    "and", "or", "not", "if", "log", "log1p", "log2", "log10", "exp", "expm1", "tanh", "**",
)  # fmt: skip
COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, SQUARE, NEGATE, LEAST, GREATEST, ABS, ROOT, FLOAT32 = range(12)
LESS, AT_MOST, EQUAL, PRESENT, AND, OR, NOT, IF, LOG, LOG1P, LOG2, LOG10, EXP, EXPM1, TANH, POWER = range(12, 28)
# A step is a row of these: its operation, the slots of its result and operands, and 1 if it computes in float32.
OPERATION, RESULT, FIRST, SECOND, THIRD, SINGLE = range(6)
LOW, HIGH, MISSING = range(3)

LARGEST, TINY = float(np.finfo(np.float64).max), 5e-324
LANDMARKS = (-LARGEST, -1.0, -TINY, -0.0, 0.0, TINY, LARGEST)
# A library's logarithm or power is within a few units in the last place. These are 18, in float64 and in float32, as a
# share of the result and, for the smallest numbers, outright.
ERRORS, SMALL_ERRORS = (4e-15, 2.2e-6), (1e-322, 3e-44)


@inlined
def ordinal(value: float) -> int:
    """A float's place among all floats."""
    bits = np.float64(value).view(np.int64)
    return int(bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF))


@inlined
def float_at(place: int) -> float:
    return float(np.int64(place ^ ((place >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.float64))


@inlined
def earlier(a: float, b: float) -> float:
    return a if ordinal(a) <= ordinal(b) else b


@inlined
def later(a: float, b: float) -> float:
    return b if ordinal(a) <= ordinal(b) else a


@apart
def result_of(operation: int, x: float, y: float) -> float:
    """Any operation but IF, at a point."""
    if operation <= SQUARE:
        return (x, x + y, x - y, x * y, x / y, x * x)[operation]
    if operation in (LEAST, GREATEST):
        return np.nan if x != x or y != y else earlier(x, y) if operation == LEAST else later(x, y)
    if operation == ROOT:
        return float(np.sqrt(x))
    if operation <= FLOAT32:
        return -x if operation == NEGATE else abs(x) if operation == ABS else float(np.float32(x))
    if operation <= NOT:
        tests = x < y, x <= y, x == y, x == x, (x != 0) & (y != 0), (x != 0) | (y != 0), x == 0
        return 1.0 if tests[operation - LESS] else 0.0
    return _function_at(operation, x, y)


@inlined
def _function_at(operation: int, x: float, y: float) -> float:
    if operation == LOG:
        return float(np.log(x))
    if operation == LOG1P:
        return float(np.log1p(x))
    if operation in (LOG2, LOG10):
        return float(np.log2(x) if operation == LOG2 else np.log10(x))
    if operation in (EXP, EXPM1):
        return float(np.exp(x) if operation == EXP else np.expm1(x))
    if operation == TANH:
        return float(np.tanh(x))
    return float(np.sqrt(x) if y == 0.5 else np.power(x, y))  # numpy does the same, which shows at -inf.


@inlined
def _first_in(intervals: Floats, slot: int) -> float:
    return intervals[slot, LOW] if intervals[slot, LOW] <= intervals[slot, HIGH] else np.nan


@inlined
def _next_in(intervals: Floats, slot: int, value: float) -> float:
    """The next landmark in an interval, then its end, and then NaN."""
    high = intervals[slot, HIGH]
    if ordinal(value) >= ordinal(high):
        return np.nan
    if value <= TINY or high > LARGEST:
        for landmark in LANDMARKS:
            if ordinal(value) < ordinal(landmark) < ordinal(high):
                return landmark
    return high


@inlined
def _hull(intervals: Floats, operation: int, first: int, second: int) -> tuple[float, float, bool]:
    low, high, missing, x = np.inf, -np.inf, False, _first_in(intervals, first)
    while x == x or intervals[first, MISSING]:
        y = _first_in(intervals, second)
        while y == y or intervals[second, MISSING]:
            value = result_of(operation, x, y)
            if value != value:
                missing = True
            else:
                low, high = earlier(low, value), later(high, value)
            if y != y:
                break
            y = _next_in(intervals, second, y)
        if x != x:
            break
        x = _next_in(intervals, first, x)
    return low, high, missing


@inlined
def may_hold(intervals: Floats, test: int) -> bool:
    low, high = intervals[test, LOW], intervals[test, HIGH]
    return bool(intervals[test, MISSING] or (low <= high and (low != 0 or high != 0)))


@inlined
def may_fail(intervals: Floats, test: int) -> bool:
    return bool(intervals[test, LOW] <= 0 <= intervals[test, HIGH])


@inlined
def _chosen(intervals: Floats, test: int, then: int, otherwise: int) -> tuple[float, float, bool]:
    low, high, missing = np.inf, -np.inf, False
    for slot, is_taken in (then, may_hold(intervals, test)), (otherwise, may_fail(intervals, test)):
        if is_taken:
            low, high = earlier(low, intervals[slot, LOW]), later(high, intervals[slot, HIGH])
            missing |= intervals[slot, MISSING] != 0
    return low, high, missing


@inlined
def _widened(value: float, way: float, single: int) -> float:
    """A result moved down (-1) or up (1) by more than any library's error. No library gets a sign wrong."""
    sign = np.copysign(1.0, value)
    return float(
        np.copysign(max(abs(value) * (1 + way * sign * ERRORS[single]) + way * sign * SMALL_ERRORS[single], 0.0), sign)
    )


@apart
def enclose(steps: Ints, k: int, intervals: Floats) -> bool:
    """Cut the interval of a step's result down to what its operands allow. Returns whether that changed it."""
    operation, result, first, second = steps[k, OPERATION], steps[k, RESULT], steps[k, FIRST], steps[k, SECOND]
    if operation == IF:
        low, high, missing = _chosen(intervals, first, second, steps[k, THIRD])
    else:
        low, high, missing = _hull(intervals, operation, first, second)
    if operation == EQUAL:  # It alone is not monotone.
        least = max(intervals[first, LOW], intervals[second, LOW])
        high = 1.0 if least <= min(intervals[first, HIGH], intervals[second, HIGH]) else high
    if operation >= LOG and low <= high:
        low, high = _widened(low, -1.0, steps[k, SINGLE]), _widened(high, 1.0, steps[k, SINGLE])
    low, high = later(low, intervals[result, LOW]), earlier(high, intervals[result, HIGH])
    if ordinal(low) > ordinal(high):
        low, high = np.inf, -np.inf
    is_changed = ordinal(low) != ordinal(intervals[result, LOW]) or ordinal(high) != ordinal(intervals[result, HIGH])
    is_changed |= intervals[result, MISSING] > missing
    intervals[result, LOW], intervals[result, HIGH] = low, high
    intervals[result, MISSING] *= missing
    return is_changed


@inlined
def is_empty(intervals: Floats, slot: int) -> bool:
    return bool(intervals[slot, LOW] > intervals[slot, HIGH] and not intervals[slot, MISSING])


@compiled
def enclose_each(steps: Ints, boxes: Floats) -> None:
    """Run all the steps on each of many sets of intervals."""
    for box in range(len(boxes)):
        for k in range(len(steps)):
            enclose(steps, k, boxes[box])

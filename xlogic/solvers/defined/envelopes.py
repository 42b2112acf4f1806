"""Linear inequalities that each step of a tape obeys within some intervals: its convex and concave envelopes.

Those of a product are McCormick's. A quotient x / y has those of the product x = z * y, and also says what is exact
once the sign of y is known: that z >= t is the linear test x - t * y >= 0. Each inequality is loosened by its rounding.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, inlined
from xlogic.problem import intervals as code
from xlogic.problem.intervals import ERRORS, HIGH, LARGEST, LOW, MISSING, may_fail, may_hold, result_of
from xlogic.solvers.defined.narrowing import ROUNDING

MOST_ROWS = 6  # Of one step.
UNDERFLOW = 1e-300  # This is more than a result that is too small for a float can lose.


class Rows(NamedTuple):
    """Each of the first `filled[0]` of `constants + slopes @ slots` is at least 0."""

    slopes: Floats
    constants: Floats
    steps: Ints  # The step that each comes from, or -1.
    filled: Ints


@inlined
def is_finite(intervals: Floats, slot: int) -> bool:
    return bool(-LARGEST <= intervals[slot, LOW] <= intervals[slot, HIGH] <= LARGEST and not intervals[slot, MISSING])


@inlined
def loosened(intervals: Floats, slot: int, slope: float, share: float) -> tuple[float, float]:
    """A slope and a constant that add at least `share * abs(slope * value)` to a term.

    If the value's sign is known, that needs no constant, and so serves in an interval without bounds too.
    """
    low, high = intervals[slot, LOW], intervals[slot, HIGH]
    if low >= 0 or high <= 0:
        return slope + share * abs(slope) * (1 if low >= 0 else -1), 0.0
    return slope, share * abs(slope) * max(-low, high)


@apart
def _add(
    rows: Rows, steps: Ints, k: int, intervals: Floats, slopes: tuple[float, float, float], constant: float
) -> None:
    """A row on a step's first operand, its second and its result, unless one that it reads may not be finite."""
    operation, row = steps[k, code.OPERATION], rows.filled[0]
    share = ERRORS[1] if steps[k, code.SINGLE] else 2.0**-24 if operation == code.FLOAT32 else ROUNDING
    slots = steps[k, code.FIRST], steps[k, code.SECOND], steps[k, code.RESULT]
    if operation == code.IF:
        slots = steps[k, code.SECOND], steps[k, code.THIRD], steps[k, code.RESULT]
    constant += share * abs(constant)
    for slot in range(len(intervals)):
        rows.slopes[row, slot] = 0.0
    for place in range(3):
        if slopes[place] != 0:
            slope, more = loosened(intervals, slots[place], slopes[place], share)
            rows.slopes[row, slots[place]] += slope
            constant += more if is_finite(intervals, slots[place]) and abs(slope) < 1e100 else np.nan
    if abs(constant) < 1e200:
        rows.constants[row], rows.steps[row], rows.filled[0] = constant, k, row + 1


@inlined
def _equate(rows: Rows, steps: Ints, k: int, intervals: Floats, x: float, y: float, slack: float) -> None:
    """The result is this linear function of the operands."""
    for sign in -1.0, 1.0:
        _add(rows, steps, k, intervals, (sign * x, sign * y, -sign), slack)


@inlined
def _product(rows: Rows, steps: Ints, k: int, intervals: Floats) -> None:
    """(x - a) * (y - b) has a known sign if a and b are ends of the intervals."""
    x, y = steps[k, code.FIRST], steps[k, code.SECOND]
    for i in LOW, HIGH:
        for j in LOW, HIGH:
            a, b, sign = intervals[x, i], intervals[y, j], 1.0 if i == j else -1.0
            _add(rows, steps, k, intervals, (-sign * b, -sign * a, sign), sign * a * b + UNDERFLOW)


@inlined
def _quotient(rows: Rows, steps: Ints, k: int, intervals: Floats) -> None:
    y, z = steps[k, code.SECOND], steps[k, code.RESULT]
    side = np.copysign(1.0, intervals[y, LOW])
    if side != np.copysign(1.0, intervals[y, HIGH]) or intervals[z, MISSING] or not is_finite(intervals, y):
        return
    for i in LOW, HIGH:
        t, sign = intervals[z, i], side if i == LOW else -side
        _add(rows, steps, k, intervals, (sign, side * UNDERFLOW - sign * t, 0.0), 0.0)
        for j in LOW, HIGH:
            b, sign = intervals[y, j], 1.0 if i == j else -1.0
            slack = UNDERFLOW * max(-intervals[y, LOW], intervals[y, HIGH], 1.0)
            _add(rows, steps, k, intervals, (sign, -sign * t, -sign * b), sign * t * b + slack)


@inlined
def _slope(operation: int, x: float, exponent: float) -> float:
    if operation in (code.LOG, code.LOG2, code.LOG10):
        return result_of(operation, np.e, 0.0) / x
    if operation in (code.EXP, code.EXPM1):
        return float(np.exp(x))
    if operation in (code.ABS, code.LOG1P):
        return float(np.sign(x)) if operation == code.ABS else 1 / (1 + x)
    power = 2.0 if operation == code.SQUARE else 0.5 if operation == code.ROOT else exponent
    return float(power * np.power(x, power - 1))


@inlined
def _curve(rows: Rows, steps: Ints, k: int, intervals: Floats, bend: float) -> None:
    """A convex (1) or concave (-1) function lies between its chord and its tangents."""
    operation, exponent = steps[k, code.OPERATION], intervals[steps[k, code.SECOND], LOW]
    low, high = intervals[steps[k, code.FIRST], LOW], intervals[steps[k, code.FIRST], HIGH]
    share, tiny = 4 * ROUNDING, 1e-40 if steps[k, code.SINGLE] else UNDERFLOW
    if not is_finite(intervals, steps[k, code.FIRST]):
        return
    for x in low, low / 2 + high / 2, high:
        value, slope = result_of(operation, x, exponent), _slope(operation, x, exponent)
        slack = share * (abs(value) + abs(slope * x)) + tiny
        _add(rows, steps, k, intervals, (-bend * slope, 0.0, bend), bend * (slope * x - value) + slack)
    first, last = result_of(operation, low, exponent), result_of(operation, high, exponent)
    slope = (last - first) / (high - low)
    slack = share * (abs(first) + abs(last) + abs(slope * low) + abs(slope * high)) + tiny
    most = max(bend * (first - slope * low), bend * (last - slope * high))
    _add(rows, steps, k, intervals, (bend * slope, 0.0, -bend), most + slack)


@inlined
def _extreme(rows: Rows, steps: Ints, k: int, intervals: Floats, sign: float) -> None:
    """The greatest (1) or the least (-1) of two is beyond both, and equals one that is surely ahead."""
    x, y = steps[k, code.FIRST], steps[k, code.SECOND]
    _add(rows, steps, k, intervals, (-sign, 0.0, sign), 0.0)
    _add(rows, steps, k, intervals, (0.0, -sign, sign), 0.0)
    x_above, y_above = intervals[x, LOW] >= intervals[y, HIGH], intervals[y, LOW] >= intervals[x, HIGH]
    if x_above or y_above:
        is_first = x_above == (sign > 0)
        _add(rows, steps, k, intervals, (sign * is_first, sign * (not is_first), -sign), 0.0)


@inlined
def _comparison(rows: Rows, steps: Ints, k: int, intervals: Floats) -> None:
    """A test whose outcome is known is an inequality between its operands."""
    operation, result = steps[k, code.OPERATION], steps[k, code.RESULT]
    if not may_fail(intervals, result):
        _add(rows, steps, k, intervals, (-1.0, 1.0, 0.0), 0.0)
    if not (may_fail(intervals, result) if operation == code.EQUAL else may_hold(intervals, result)):
        _add(rows, steps, k, intervals, (1.0, -1.0, 0.0), 0.0)


@apart
def add_envelopes(rows: Rows, steps: Ints, k: int, intervals: Floats) -> None:
    """Add the rows of one step."""
    operation, first, second = steps[k, code.OPERATION], steps[k, code.FIRST], steps[k, code.SECOND]
    exponent = intervals[second, LOW]
    if operation == code.IF:
        holds = may_hold(intervals, first)
        if holds != may_fail(intervals, first):
            _equate(rows, steps, k, intervals, 1.0 * holds, 1.0 - holds, 0.0)
    elif intervals[first, LOW] == intervals[first, HIGH] and exponent == intervals[second, HIGH]:
        return
    elif operation in (code.COPY, code.NEGATE, code.FLOAT32):
        _equate(
            rows,
            steps,
            k,
            intervals,
            -1.0 if operation == code.NEGATE else 1.0,
            0.0,
            1e-40 * (operation == code.FLOAT32),
        )
    elif operation in (code.ADD, code.SUBTRACT):
        _equate(rows, steps, k, intervals, 1.0, 1.0 if operation == code.ADD else -1.0, 0.0)
    elif operation == code.MULTIPLY:
        _product(rows, steps, k, intervals)
    elif operation == code.DIVIDE:
        _quotient(rows, steps, k, intervals)
    elif operation in (code.LEAST, code.GREATEST):
        _extreme(rows, steps, k, intervals, 1.0 if operation == code.GREATEST else -1.0)
    elif operation in (code.LESS, code.AT_MOST, code.EQUAL):
        _comparison(rows, steps, k, intervals)
    elif operation in (code.SQUARE, code.ABS, code.EXP, code.EXPM1):
        _curve(rows, steps, k, intervals, 1.0)
    elif operation == code.ROOT or code.LOG <= operation <= code.LOG10:
        _curve(rows, steps, k, intervals, -1.0)
    elif operation == code.POWER and intervals[first, LOW] >= 0:
        _curve(rows, steps, k, intervals, -1.0 if 0 < exponent < 1 else 1.0)

"""The linear relaxation of some intervals, which bounds them, proposes a point, and says where to split them.

Its rows are the demands and the envelopes of the steps. For any multipliers y >= 0 and price p >= 0, a solution has

    y @ (constants + slopes @ x) + p * (spare - cost(x)) >= 0.

Each slot has a term of its own in that, so its greatest value within the intervals is easily found. If that is below
0, they are refuted, however roughly the simplex method found y and p.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined
from xlogic.problem import intervals as code
from xlogic.problem.intervals import HIGH, LOW, MISSING, TINY, result_of
from xlogic.solvers.defined.envelopes import MOST_ROWS, Rows, add_envelopes, is_finite, loosened
from xlogic.solvers.defined.narrowing import ROUNDING, Demands, System, least_cost, rounded
from xlogic.solvers.simplex import solved

FEASIBLE = 1e-13  # A scaled row may be broken by this much.
WIDE = 1e3  # An interval that is this many times as wide as its values near the origin is measured by those.
SLIGHT = 1e-9  # The weight of a move that costs nothing, which keeps the simplex method from cycling.
AMPLE = 4.0  # Without a cost to minimise, the point is one at which the sums hold by up to this much, once scaled.
# In a wide interval, a slot's term must surely fall towards the far end. So the programme is loosened by this share.
TILT = 1e-11
# Without a budget, a value that is known only to be positive is taken to be at least this share of its scale.
SENSIBLE = 1e-4


class Outcome(NamedTuple):
    """What the relaxation says of intervals that it does not refute."""

    cost: float  # Roughly the least that a solution costs.
    point: Floats  # A value for each slot.
    order: Floats  # A dive should fix the variables in the order of these numbers.
    blame: Floats  # For each slot, roughly how much of the bound's slack is due to its width.
    rounding: Floats  # And how much to its value's lying off its lattice.


@compiled
def relax(s: System, demands: Demands, intervals: Floats, sums: int) -> tuple[bool, Outcome]:
    """Whether the intervals may hold a solution. The first `sums` demands are those to be met amply."""
    slots, rows = len(intervals), _rows_of(s, demands, intervals)
    count, is_priced = rows.filled[0], demands.spare < np.inf and bool(demands.rates.any())
    start, scales, ends = np.zeros(slots), np.ones(slots), np.zeros((slots, 2))
    moving = _measured(demands, intervals, rows, is_priced, start, scales, ends)
    table, sizes = _scaled(rows, intervals, moving, start, scales)

    objective, bounds, price = table[-1], np.zeros(table.shape[1] - 1), 0.0
    for v in moving:
        price = max(price, demands.rates[v] * scales[v] if is_priced and v < len(demands.rates) else 0.0)
    for j, v in enumerate(moving):
        weight = demands.rates[v] * scales[v] / price if price and v < len(demands.rates) else 0.0
        weight = max(weight, SLIGHT) if price else (1e-3 if s.computed[v] else 1.0) * (1e-4 if sums else 1.0)
        objective[2 * j] = objective[2 * j + 1] = -weight
        bounds[2 * j], bounds[2 * j + 1] = (ends[v, HIGH] - start[v]) / scales[v], (start[v] - ends[v, LOW]) / scales[v]
    for row in range(0 if price else sums):  # The last column is how far they fall short of being ample.
        table[row, -2], table[row, -1], objective[-2], bounds[-1] = 1.0, table[row, -1] - AMPLE, -1.0, AMPLE

    moves, multipliers, of_objective = solved(table, bounds, -np.inf, FEASIBLE)
    is_feasible = of_objective > 0
    point, order = start.copy(), np.zeros(slots)
    for j, v in enumerate(moving):
        move = moves[2 * j] - moves[2 * j + 1]
        point[v] = min(max(start[v] + move * scales[v], ends[v, LOW]), ends[v, HIGH])
        is_inside = move != 0 and -bounds[2 * j + 1] < move < bounds[2 * j]
        order[v] = is_inside * (1.0 + (s.unit[v] == 0)) + 0.5 * min(abs(move), 1.0)
    for row in range(count):
        multipliers[row] /= sizes[row] * (of_objective if is_feasible else 1.0)
    slack = _slack(rows, multipliers, 1 / price if price and is_feasible else 0.0, demands, intervals)
    cost = demands.spare - slack * price if price and is_feasible else least_cost(demands, intervals)
    blame, rounding = _blamed(s, rows, multipliers, intervals, point, scales)
    return not slack < 0, Outcome(cost, point, order, blame, rounding)


@compiled
def _rows_of(s: System, demands: Demands, intervals: Floats) -> Rows:
    most = len(demands.constants) + MOST_ROWS * len(s.steps) + 1
    rows = Rows(np.zeros((most, len(intervals))), np.zeros(most), np.full(most, -1), np.zeros(1, np.int64))
    for row in range(len(demands.constants)):
        is_usable = True
        for v in range(demands.slopes.shape[1]):
            is_usable &= demands.slopes[row, v] == 0 or is_finite(intervals, v)
        for v in range(demands.slopes.shape[1] if is_usable else 0):
            rows.slopes[row, v] = demands.slopes[row, v]
        rows.constants[row], rows.filled[0] = demands.constants[row] if is_usable else 1.0, row + 1
    for k in range(len(s.steps)):
        add_envelopes(rows, s.steps, k, intervals)
    return rows


@compiled
def _measured(
    demands: Demands, intervals: Floats, rows: Rows, is_priced: bool, start: Floats, scales: Floats, ends: Floats
) -> Ints:
    """The slots that the programme moves. It also sets each slot's start, its scale and the ends of its range."""
    moving, count = np.empty(len(intervals), np.int64), 0
    for v in range(len(intervals)):
        low, high, origin = intervals[v, LOW], intervals[v, HIGH], demands.origin[v]
        if low <= high:
            size = max(abs(min(max(origin, low), high)), abs(origin))
            size = size if size > 1e-30 else 1.0
            scales[v] = high - low if 0 < high - low <= WIDE * size else size
            least = 0.0 if is_priced or low == high else SENSIBLE * scales[v]
            ends[v, LOW], ends[v, HIGH] = least if 0 < low < least else low, -least if -least < high < 0 else high
            start[v] = min(max(origin, ends[v, LOW]), ends[v, HIGH])
        is_read = False
        for row in range(rows.filled[0]):
            is_read |= rows.slopes[row, v] != 0
        if is_read and low < high:
            moving[count], count = v, count + 1
    return moving[:count]


@compiled
def _scaled(rows: Rows, intervals: Floats, moving: Ints, start: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """The simplex method's table, over each slot's move up and its move down, and what each row was divided by."""
    count = rows.filled[0]
    table, sizes = np.zeros((count + 1, 2 * len(moving) + 2)), np.zeros(count)
    for row in range(count):
        surplus = rows.constants[row]
        for v in range(len(start)):
            surplus += rows.slopes[row, v] * start[v] if rows.slopes[row, v] else 0.0
        for j, v in enumerate(moving):
            slope, low, high = rows.slopes[row, v], intervals[v, LOW], intervals[v, HIGH]
            if scales[v] < high - low and (low >= 0 or high <= 0):
                slope = loosened(intervals, v, slope, TILT)[0]
                surplus += (slope - rows.slopes[row, v]) * start[v]
            table[row, 2 * j], table[row, 2 * j + 1] = slope * scales[v], -slope * scales[v]
            sizes[row] = max(sizes[row], abs(slope * scales[v]))
        is_usable = 1e-300 < sizes[row] < 1e300 and abs(surplus) < 1e300
        sizes[row] = sizes[row] if is_usable else np.inf
        table[row, -1] = surplus / sizes[row] if is_usable else 2 * AMPLE
        for j in range(2 * len(moving)):
            table[row, j] = table[row, j] / sizes[row] if is_usable else 0.0
    return table, sizes


@apart
def _slack(rows: Rows, multipliers: Floats, price: float, demands: Demands, intervals: Floats) -> float:
    """An upper bound on the weighted sum of the rows and the budget.

    Ratios that contradict each other leave it at 0 but for a term that is strictly negative, which may underflow.
    """
    total, is_strict = price * demands.spare if price else 0.0, False
    size = abs(total)
    for row in range(rows.filled[0]):
        total += multipliers[row] * rows.constants[row]
        size += multipliers[row] * abs(rows.constants[row])
    for v in range(len(intervals)):
        slope, error = 0.0, 0.0
        for row in range(rows.filled[0]):
            slope += multipliers[row] * rows.slopes[row, v]
            error += ROUNDING * multipliers[row] * abs(rows.slopes[row, v])
        rate = price * demands.rates[v] if v < len(demands.rates) and not intervals[v, MISSING] else 0.0
        if error or rate:
            low, high, origin = intervals[v, LOW], intervals[v, HIGH], demands.origin[v]
            best = -np.inf
            for x in low, min(max(origin, low), high), high:
                term = (slope + error * np.sign(x)) * x - rate * (1 - ROUNDING) * abs(x - origin)
                best = max(
                    best,
                    term + TINY * (term == 0 and (slope + error * np.sign(x)) * np.sign(x) > 0)
                    if term == term
                    else np.inf,
                )
            is_strict |= (low > 0 and slope + error < 0) or (high < 0 and slope - error > 0)
            total, size = total + best, size + abs(best)
    total += ROUNDING * size
    return -TINY if size == 0 and is_strict else total


@inlined
def _value_at(steps: Ints, k: int, values: Floats) -> float:
    x, y = values[steps[k, code.FIRST]], values[steps[k, code.SECOND]]
    if steps[k, code.OPERATION] == code.IF:
        return y if x != 0 else values[steps[k, code.THIRD]]
    return result_of(steps[k, code.OPERATION], x, y)


@compiled
def _blamed(
    s: System, rows: Rows, multipliers: Floats, intervals: Floats, point: Floats, scales: Floats
) -> tuple[Floats, Floats]:
    """A step is to blame for how far the point is from obeying it, and passes that on to its operands."""
    slots = len(point)
    blame, rounding, worth, values = np.zeros(slots), np.zeros(slots), np.zeros(slots), point.copy()
    for row in range(rows.filled[0]):
        for v in range(slots):
            worth[v] += multipliers[row] * abs(rows.slopes[row, v])
    for v in range(slots):
        values[v] = point[v] if intervals[v, LOW] <= intervals[v, HIGH] else np.nan
    for k in range(len(s.steps)):
        z = s.steps[k, code.RESULT]
        gap = abs(_value_at(s.steps, k, point) - point[z])
        if worth[z] and gap > ROUNDING * abs(point[z]):
            blame[z] = worth[z] * min(gap, scales[z])
        values[z] = value = _value_at(s.steps, k, values)
        if not (intervals[z, LOW] <= value <= intervals[z, HIGH] or (value != value and intervals[z, MISSING])):
            blame[z] += SLIGHT
    for k in range(len(s.steps) - 1, -1, -1):
        for operand in s.steps[k, code.FIRST], s.steps[k, code.SECOND], s.steps[k, code.THIRD]:
            blame[operand] += blame[s.steps[k, code.RESULT]]
    for v in range(slots):
        if s.unit[v] > 0 and not s.computed[v] and intervals[v, LOW] < intervals[v, HIGH]:
            off = min(rounded(s, v, point[v], 1.0) - point[v], point[v] - rounded(s, v, point[v], -1.0))
            rounding[v] = (worth[v] * off + SLIGHT / 2) * (off > 1e-7 * s.unit[v])
    return blame, rounding

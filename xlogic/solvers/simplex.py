"""The dual simplex method on a dense tableau, for the small linear programmes of a branch and bound:

    maximise  objective . (x, 1)   subject to   rows @ (x, 1) >= 0   and   0 <= x <= upper

Starting each column at its better end is dual feasible. The objective then only falls, so the method can stop as soon
as it is below a cut-off. The ratio test flips bounds for as long as that pays.

Nothing that is proved rests on this arithmetic. It only proposes a point, and multipliers that its caller checks. A
library's solver would take a hundred times as long to be set up as this takes to finish.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined

LEAST_PIVOT = 1e-11  # A smaller entry of the tableau counts as 0.
TIE = 1e-15  # This is added to each reduced cost in the ratio test, so that the larger pivot wins a tie.
MOST_PIVOTS = 12  # For each row. It usually takes one or two, so after this many the method is cycling.


class Solution(NamedTuple):
    """`weight * objective + multipliers @ rows` bounds the objective or, with a weight of 0, shows that no x exists."""

    columns: Floats
    multipliers: Floats
    weight: float


class _Tableau(NamedTuple):
    """Variables are numbered with the columns first, and then each row's slack. The last row is the objective."""

    entries: Floats  # How each basic variable changes with each other one.
    values: Floats  # Those of the basic variables.
    upper: Floats  # For each variable.
    basic: Ints
    other: Ints
    ways: Floats  # It is 1 for a variable at 0, which can rise, and -1 for one at its upper bound, which can fall.


@compiled
def solved(table: Floats, upper: Floats, cutoff: float, tolerance: float) -> Solution:
    """`table` holds the rows and then the objective, each with its constant last.

    A row, once scaled to a largest entry of 1, may be broken by `tolerance`. A column that the objective rewards must
    have a finite upper bound.
    """
    rows, columns = table.shape[0] - 1, table.shape[1] - 1
    tableau = _Tableau(
        np.empty((rows + 1, columns)),
        np.empty(rows + 1),
        np.empty(columns + rows),
        np.arange(columns, columns + rows),
        np.arange(columns),
        np.empty(columns),
    )
    scales, point, multipliers = np.empty(rows + 1), np.zeros(columns), np.zeros(rows)
    _start(table, upper, tableau, scales)
    last, sign = _iterate(tableau, cutoff, tolerance, np.empty((2, columns)), np.empty(columns, np.int64))
    _read(tableau, last, sign, scales, point, multipliers)
    return Solution(point, multipliers, scales[rows] if last == rows else 0.0)


@inlined
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for place in range(len(source)):
        target[place] += factor * source[place]


@apart
def _start(table: Floats, upper: Floats, tableau: _Tableau, scales: Floats) -> None:
    columns = len(upper)
    for variable in range(len(tableau.upper)):
        tableau.upper[variable] = upper[variable] if variable < columns else np.inf
    for k in range(columns):
        tableau.ways[k] = -1.0 if table[-1, k] > 0 else 1.0
    for row in range(len(scales)):
        largest, value = 1e-12 * abs(table[row, columns]) + 1e-100, table[row, columns]
        for k in range(columns):
            largest = max(largest, abs(table[row, k]))
            value += table[row, k] * _resting(tableau, k)
        scales[row] = scale = 1 / largest
        tableau.values[row] = value * scale
        for k in range(columns):
            tableau.entries[row, k] = table[row, k] * scale


@inlined
def _resting(tableau: _Tableau, column: int) -> float:
    """The value of a variable that is not basic."""
    return tableau.upper[tableau.other[column]] if tableau.ways[column] < 0 else 0.0


@apart
def _iterate(tableau: _Tableau, cutoff: float, tolerance: float, room: Floats, listed: Ints) -> tuple[int, float]:
    """Returns the row that holds the multipliers, with its sign: the objective, or a row that cannot be mended."""
    rows = len(tableau.basic)
    for _ in range(MOST_PIVOTS * rows):
        row = _leaving(tableau, tolerance)
        if row < 0 or tableau.values[rows] < cutoff:
            break
        sign = np.sign(_shortfall(tableau, row))
        count = _list_eligible(tableau, row, sign, room[0], room[1], listed)
        flips = _select(room[0], room[1], listed, count, abs(_shortfall(tableau, row)) - tolerance)
        if flips == count:
            return row, sign
        for k in listed[:flips]:
            _move(tableau, k, tableau.ways[k] * tableau.upper[tableau.other[k]])
            tableau.ways[k] = -tableau.ways[k]
        _pivot(tableau, row, listed[flips], sign)
    return rows, 1.0


@inlined
def _shortfall(tableau: _Tableau, row: int) -> float:
    """How far a basic variable must rise to lie within its bounds. It is negative if the variable must fall."""
    value = tableau.values[row]
    return min(max(value, 0.0), tableau.upper[tableau.basic[row]]) - value


@inlined
def _leaving(tableau: _Tableau, tolerance: float) -> int:
    """The row whose variable lies furthest outside its bounds, for the length of the row. It is -1 if none does."""
    furthest, leaving = 0.0, -1
    for row in range(len(tableau.basic)):
        shortfall = _shortfall(tableau, row)
        if abs(shortfall) > tolerance:
            length = 1e-30
            for entry in tableau.entries[row]:
                length += entry * entry
            if shortfall * shortfall / length > furthest:
                furthest, leaving = shortfall * shortfall / length, row
    return leaving


@inlined
def _list_eligible(tableau: _Tableau, row: int, sign: float, ratios: Floats, gains: Floats, listed: Ints) -> int:
    """List the columns that can mend a row, with the price of each and the most that it gains. Returns how many."""
    count = 0
    for k, way in enumerate(tableau.ways):
        rate = sign * tableau.entries[row, k] * way
        if rate > LEAST_PIVOT:
            ratios[k] = (max(-tableau.entries[-1, k] * way, 0.0) + TIE) / rate
            gains[k], listed[count], count = rate * tableau.upper[tableau.other[k]], k, count + 1
    return count


@apart
def _select(ratios: Floats, gains: Floats, listed: Ints, count: int, needed: float) -> int:
    """Put first the columns of least ratio that together gain less than is needed, and return their number.

    The column after them is the one that enters. This is quickselect, so it takes linear time.
    """
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        listed[middle], listed[high - 1] = listed[high - 1], listed[middle]
        pivot, end, gained = listed[high - 1], low, 0.0
        for place in range(low, high - 1):
            if ratios[listed[place]] < ratios[pivot]:
                gained += gains[listed[place]]
                listed[place], listed[end], end = listed[end], listed[place], end + 1
        listed[end], listed[high - 1] = pivot, listed[end]
        if end > low and gained >= needed:
            high = end
        elif gained + gains[pivot] >= needed:
            return end
        else:
            low, needed = end + 1, needed - gained - gains[pivot]
    return low


@inlined
def _move(tableau: _Tableau, column: int, step: float) -> None:
    for row in range(len(tableau.values)):
        tableau.values[row] += step * tableau.entries[row, column]


@apart
def _pivot(tableau: _Tableau, row: int, column: int, sign: float) -> None:
    """A row's variable goes to the bound that it broke, and a column's takes its place."""
    entries, own, pivot = tableau.entries, tableau.entries[row], tableau.entries[row, column]
    step = ((tableau.upper[tableau.basic[row]] if sign < 0 else 0.0) - tableau.values[row]) / pivot
    _move(tableau, column, step)
    tableau.values[row], tableau.ways[column] = _resting(tableau, column) + step, sign
    tableau.basic[row], tableau.other[column] = tableau.other[column], tableau.basic[row]
    own[column], factor = -1.0, -1 / pivot
    for k in range(len(own)):
        own[k] *= factor
    for other in range(len(entries)):
        factor = entries[other, column]
        if other != row and factor != 0:
            entries[other, column] = 0.0
            add_multiple(entries[other], factor, own)


@apart
def _read(tableau: _Tableau, last: int, sign: float, scales: Floats, point: Floats, multipliers: Floats) -> None:
    """The `last` row is a combination of the given ones, with a weight for each slack in it."""
    columns = len(point)
    for k, variable in enumerate(tableau.other):
        if variable < columns:
            point[variable] = _resting(tableau, k)
        else:
            multipliers[variable - columns] = max(0.0, -sign * tableau.entries[last, k]) * scales[variable - columns]
    for row, variable in enumerate(tableau.basic):
        if variable < columns:
            point[variable] = min(max(tableau.values[row], 0.0), tableau.upper[variable])
        elif row == last:
            multipliers[variable - columns] = scales[variable - columns]

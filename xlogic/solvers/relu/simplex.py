"""The dual simplex method on a dense tableau, for small programmes:

    maximise  objective . (x, 1)   subject to   rows @ (x, 1) >= 0   and   0 <= x <= 1

Every column is bounded, so starting each at its better end is dual feasible. The objective then only falls, and the
method can stop as soon as it is below a cut-off. The ratio test flips bounds for as long as that pays. Nothing that is
proved rests on this arithmetic.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.unit_bounds import add_multiple

FEASIBLE = 1e-11  # A row, scaled to a largest entry of 1, may be broken by this much.
LEAST_PIVOT = 1e-9
TIE = 1e-13  # This is added to each reduced cost in the ratio test, so that the larger pivot wins a tie.
MOST_PIVOTS = 4  # For each row and column. Only a method that cycles needs more.


class Solution(NamedTuple):
    """`weight * objective + multipliers @ rows` bounds the objective or, with a weight of 0, shows that no x exists."""

    columns: Floats
    multipliers: Floats
    weight: float


class _Tableau(NamedTuple):
    """Variables are numbered with the columns first, and then each row's slack. The last row is the objective."""

    entries: Floats  # How each basic variable changes with each other one.
    values: Floats  # Those of the basic variables.
    basic: Ints
    other: Ints
    ways: Floats  # It is 1 for a variable at 0, which can rise, and -1 for one at 1, which can fall.
    ratios: Floats  # This and the next are room for the ratio test.
    eligible: Ints


@compiled
def solved(table: Floats, cutoff: float) -> Solution:
    """`table` holds the rows and then the objective, each with its constant last."""
    rows, columns = table.shape[0] - 1, table.shape[1] - 1
    tableau = _Tableau(
        np.empty((rows + 1, columns)),
        np.empty(rows + 1),
        np.arange(columns, columns + rows),
        np.arange(columns),
        np.empty(columns),
        np.empty(columns),
        np.empty(columns, np.int64),
    )
    scales, point, multipliers = np.empty(rows + 1), np.zeros(columns), np.zeros(rows)
    _start(table, tableau, scales)
    last, sign = _iterate(tableau, cutoff)
    for k in range(columns):
        if tableau.other[k] < columns:
            point[tableau.other[k]] = tableau.ways[k] < 0
        else:
            row = tableau.other[k] - columns
            multipliers[row] = max(0.0, -sign * tableau.entries[last, k]) * scales[row]
    for place in range(rows):
        if tableau.basic[place] < columns:
            point[tableau.basic[place]] = min(max(tableau.values[place], 0.0), 1.0)
        elif place == last:
            multipliers[tableau.basic[place] - columns] = scales[tableau.basic[place] - columns]
    return Solution(point, multipliers, scales[rows] if last == rows else 0.0)


@apart
def _start(table: Floats, tableau: _Tableau, scales: Floats) -> None:
    columns = len(tableau.ways)
    for k in range(columns):
        tableau.ways[k] = -1.0 if table[-1, k] > 0 else 1.0
    for row in range(len(scales)):
        largest, value = 0.0, table[row, columns]
        for k in range(columns):
            largest = max(largest, abs(table[row, k]))
            value += table[row, k] * (tableau.ways[k] < 0)
        scales[row] = scale = 1 / max(largest, abs(table[row, columns]), 1e-100)
        tableau.values[row] = value * scale
        for k in range(columns):
            tableau.entries[row, k] = table[row, k] * scale


@apart
def _iterate(tableau: _Tableau, cutoff: float) -> tuple[int, float]:
    """Returns the row that holds the multipliers, with its sign: the objective, or a row that cannot be mended."""
    rows = len(tableau.basic)
    for _ in range(MOST_PIVOTS * (rows + len(tableau.other))):
        row = _leaving(tableau)
        if row < 0 or tableau.values[rows] < cutoff:
            break
        sign = 1.0 if tableau.values[row] < 0 else -1.0
        column = _entering(tableau, row, sign)
        if column < 0:
            return row, sign
        _pivot(tableau, row, column, sign)
    return rows, 1.0


@inlined
def _excess(tableau: _Tableau, row: int) -> float:
    value = tableau.values[row]
    return max(-value, value - 1) if tableau.basic[row] < len(tableau.other) else -value


@inlined
def _leaving(tableau: _Tableau) -> int:
    """The basic variable that lies furthest outside its bounds, or -1."""
    worst, leaving = FEASIBLE, -1
    for row in range(len(tableau.basic)):
        if _excess(tableau, row) > worst:
            worst, leaving = _excess(tableau, row), row
    return leaving


@apart
def _entering(tableau: _Tableau, row: int, sign: float) -> int:
    """The variable that takes a row's place, or -1. Those with smaller ratios go to their other bounds first."""
    entries, ways, ratios, eligible, count = tableau.entries, tableau.ways, tableau.ratios, tableau.eligible, 0
    for k in range(len(ways)):
        if sign * entries[row, k] * ways[k] > LEAST_PIVOT:
            ratios[count], eligible[count] = (max(-entries[-1, k] * ways[k], 0.0) + TIE) / abs(entries[row, k]), k
            count += 1
    while count:
        best = 0
        for place in range(1, count):
            best = place if ratios[place] < ratios[best] else best
        k = eligible[best]
        if tableau.other[k] >= len(ways) or abs(entries[row, k]) >= _excess(tableau, row) - FEASIBLE:
            return k
        _move(tableau, k, ways[k])
        ways[k], count = -ways[k], count - 1
        ratios[best], eligible[best] = ratios[count], eligible[count]
    return -1


@inlined
def _move(tableau: _Tableau, column: int, step: float) -> None:
    for row in range(len(tableau.values)):
        tableau.values[row] += step * tableau.entries[row, column]


@apart
def _pivot(tableau: _Tableau, row: int, column: int, sign: float) -> None:
    entries, own, pivot = tableau.entries, tableau.entries[row], tableau.entries[row, column]
    step = ((sign < 0) - tableau.values[row]) / pivot
    _move(tableau, column, step)
    tableau.values[row], tableau.ways[column] = (tableau.ways[column] < 0) + step, sign
    tableau.basic[row], tableau.other[column] = tableau.other[column], tableau.basic[row]
    own[column], factor = -1.0, -1 / pivot
    for k in range(len(own)):
        own[k] *= factor
    for other in range(len(entries)):
        factor = entries[other, column]
        if other != row and factor != 0:
            entries[other, column] = 0.0
            add_multiple(entries[other], factor, own)

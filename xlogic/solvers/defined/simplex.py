"""The dual simplex method, for the small dense programmes of a branch and bound.

It minimises `weights @ u` subject to `surpluses + matrix @ u >= 0` and `0 <= u <= bounds`. No weight is negative, so
u = 0 is a dual feasible start. Nothing rests on its accuracy: its multipliers are only ever used in a bound that is
valid for any. A library's solver would take a hundred times as long to be set up as this takes to finish.
"""

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.compiled import compiled, inlined

TOLERANCE = 1e-13  # Rows and columns are scaled to about 1.
LEAST_PIVOT = 1e-11


@compiled
def solve(matrix: Floats, surpluses: Floats, weights: Floats, bounds: Floats) -> tuple[bool, Floats, Floats]:
    """Whether it is feasible, its optimum, and each row's multiplier: the dual's optimum, or else a ray of the dual.

    Row i of the table gives basic variable i in terms of the others, which are all 0, and the last row the objective.
    The variables are the columns and then each row's slack. One that is `flipped` is counted down from its bound.
    """
    rows, columns = matrix.shape
    table = np.zeros((rows + 1, columns + 1))
    for i in range(rows + 1):
        for j in range(columns + 1):
            if i < rows:
                table[i, j] = matrix[i, j] if j < columns else surpluses[i]
            elif j < columns:
                table[i, j] = weights[j]
    basic, others, flipped = np.arange(columns, columns + rows), np.arange(columns), np.zeros(columns, np.bool_)
    point, multipliers, stuck = np.zeros(columns), np.zeros(rows), -1
    for _ in range(4 * (rows + columns)):
        row = _leaving(table, basic, bounds, flipped)
        column = -1 if row < 0 else _entering(table, row)
        if column < 0:
            stuck = row
            break
        _pivot(table, row, column)
        basic[row], others[column] = others[column], basic[row]
    for i in range(rows):
        if basic[i] < columns:
            point[basic[i]] = table[i, columns]
        elif i == stuck:
            multipliers[basic[i] - columns] = 1.0
    for j in range(columns):
        point[j] = bounds[j] - point[j] if flipped[j] else point[j]
        if others[j] >= columns:
            multipliers[others[j] - columns] = max(0.0, table[rows, j] if stuck < 0 else -table[stuck, j])
    return stuck < 0, point, multipliers


@inlined
def _leaving(table: Floats, basic: Ints, bounds: Floats, flipped: Bools) -> int:
    """The row whose variable is furthest beyond its bounds, flipped so that it is below 0. It is -1 if none is."""
    columns, worst, chosen = len(bounds), TOLERANCE, -1
    for i in range(len(basic)):
        value = table[i, columns]
        excess = max(-value, value - bounds[basic[i]] if basic[i] < columns else 0.0)
        if excess > worst:
            worst, chosen = excess, i
    if chosen >= 0 and table[chosen, columns] > 0:
        for j in range(columns + 1):
            table[chosen, j] = -table[chosen, j]
        table[chosen, columns] += bounds[basic[chosen]]
        flipped[basic[chosen]] = not flipped[basic[chosen]]
    return chosen


@inlined
def _entering(table: Floats, i: int) -> int:
    """The column that raises a row most cheaply, or -1 if none raises it."""
    cheapest, chosen = np.inf, -1
    for j in range(table.shape[1] - 1):
        price = (max(table[-1, j], 0.0) + 1e-18) / table[i, j]  # Of equal prices, the largest pivot is taken.
        if table[i, j] > LEAST_PIVOT and price < cheapest:
            cheapest, chosen = price, j
    return chosen


@inlined
def _pivot(table: Floats, i: int, j: int) -> None:
    pivot, table[i, j] = table[i, j], -1.0
    for column in range(table.shape[1]):
        table[i, column] /= -pivot
    for row in range(len(table)):
        factor = table[row, j]
        if row != i and factor != 0:
            table[row, j] = 0.0
            for column in range(table.shape[1]):
                table[row, column] += factor * table[i, column]

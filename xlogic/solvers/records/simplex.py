"""The dual simplex method with bound flipping, for linear programmes that have few rows and many columns.

    minimise costs . y    subject to    row . y + constant >= 0 for each row,    0 <= y <= upper

Nothing rests on its arithmetic. It only proposes a point, or multipliers that its caller checks.
"""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import apart

FEASIBLE = 1e-9  # A row is met if it falls short by less than this. Rows are scaled to a largest entry of 1.
PIVOT = 1e-10  # A smaller entry of the tableau counts as 0.
MOST_PIVOTS = 8  # For each row. It usually takes one or two, so after this many the method is cycling.


@apart
def dual_simplex(
    tableau: Floats, values: Floats, upper: Floats, costs: Floats, names: Ints, room: Floats, listed: Ints
) -> int:
    """Pivot until every row is met, and return -1, or until one cannot be, and return that row.

    The variables are the columns and then a slack for each row. `values` starts with y = 0 and the constants. `names`
    gives the variable of each column of the tableau, and then the basic variable of each row.
    """
    rows, columns = tableau.shape
    for _ in range(MOST_PIVOTS * rows):
        row, shortfall = _most_violated(tableau, values, upper, names)
        if row < 0:
            break
        sign, count = np.sign(shortfall), 0
        for j in range(columns):
            gain = sign * tableau[row, j] * (1.0 if values[names[j]] == 0 else -1.0)
            if gain > PIVOT:
                room[0, j], room[1, j] = abs(costs[j]) / gain, gain * upper[names[j]]
                listed[count], count = j, count + 1
        flips = _select(room[0], room[1], listed, count, abs(shortfall) - FEASIBLE)
        if flips == count:
            return row
        for place in range(flips):
            j = listed[place]
            step = upper[names[j]] if values[names[j]] == 0 else -upper[names[j]]
            shortfall -= tableau[row, j] * step
            _move(tableau, values, names, j, step)
        entering, leaving = listed[flips], names[columns + row]
        _move(tableau, values, names, entering, shortfall / tableau[row, entering])
        values[leaving] = 0.0 if sign > 0 else upper[leaving]
        _pivot(tableau, costs, row, entering)
        names[columns + row], names[entering] = names[entering], leaving
    return -1


@apart
def _most_violated(tableau: Floats, values: Floats, upper: Floats, names: Ints) -> tuple[int, float]:
    """The row whose basic variable is furthest out of bounds for its length, and how far that must move."""
    worst, shortfall, furthest = -1, 0.0, 0.0
    for row in range(len(tableau)):
        basic = names[tableau.shape[1] + row]
        move = min(max(values[basic], 0.0), upper[basic]) - values[basic]
        if abs(move) > FEASIBLE:
            length = 1e-30
            for entry in tableau[row]:
                length += entry * entry
            if move * move / length > furthest:
                worst, shortfall, furthest = row, move, move * move / length
    return worst, shortfall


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


@apart
def _move(tableau: Floats, values: Floats, names: Ints, column: int, step: float) -> None:
    values[names[column]] += step
    for row in range(len(tableau)):
        values[names[tableau.shape[1] + row]] += tableau[row, column] * step


@apart
def _pivot(tableau: Floats, costs: Floats, row: int, column: int) -> None:
    own, inverse = tableau[row], 1.0 / tableau[row, column]
    for j in range(len(own)):
        own[j] *= -inverse
    own[column] = inverse
    for other in range(len(tableau) + 1):
        line = costs if other == len(tableau) else tableau[other]
        factor = line[column]
        if other != row and factor:
            line[column] = 0.0
            for j in range(len(own)):
                line[j] += factor * own[j]

"""The linear relaxation of a node, which sees that all the aggregates are taken over the same records.

With p_k records of kind k present, each end of a range is a *row*: an inequality `row . p + constant >= 0`.

| Aggregate | At least `low` | At most `high` |
|---|---|---|
| count, sum | sum(v p) - low | high - sum(v p) |
| mean | sum((v - low) p) | sum((high - v) p) |
| min | -sum(p for v < low) | sum(p for v <= high) - 1, if it is not missing |

A maximum mirrors a minimum, and the budget is one more row. The simplex method looks for a fractional point that
meets them all. If there is none it gives multipliers, and by Farkas' lemma the node is empty if the rows, so weighted,
add up to less than 0 for every choice of records. That is checked here, with room for all rounding.
"""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.compiled import Held, apart, compiled
from xlogic.problem.aggregates import EPSILON, MEAN, MIN, NOBODY, SUM
from xlogic.solvers.records.simplex import FEASIBLE, dual_simplex
from xlogic.solvers.records.tables import Tables

MOST_LINKS = 48  # Rows that tie a record to its ancestors are added only where they are broken, and only so many.


@compiled
def relax(
    held: Held[Tables], ends: Floats, keep: Ints, budget: float, more: Floats, kept: Floats, multipliers: Floats
) -> bool:
    """Whether a node may hold a point that also meets some `more` rows.

    If so, `kept` is a cheap fractional one. If not, `multipliers` has one for each end of each aggregate, then for the
    budget, and then for the other rows; and `kept` has what a record of each kind, with its family, adds to their sum.
    """
    t = held.value
    kinds, own = len(t.parents), 2 * len(t.aggregates) + 1
    rows = np.zeros((own + len(more), kinds + 1))
    _write_rows(t, ends, budget, more, rows)
    free = np.flatnonzero(keep[0] < keep[1])
    # Its columns are how many of each undecided kind are deleted although their parent is present.
    matrix, origins = np.zeros((len(rows) + MOST_LINKS, len(free) + 1)), np.full(len(rows) + MOST_LINKS, NOBODY)
    scales, totals = np.ones(len(origins)), np.zeros(kinds + 1)
    count = _write_matrix(t, keep, rows, free, matrix, origins, scales, totals)
    while True:
        tableau, names = np.zeros((count, len(free))), np.arange(len(free) + count)
        values, upper, costs = np.zeros(len(names)), np.full(len(names), np.inf), np.zeros(len(free))
        _set_up(t, keep, free, matrix, tableau, values, upper, costs)
        failed = dual_simplex(tableau, values, upper, costs, names, np.zeros((2, len(free))), free.copy())
        for kind in range(kinds):
            kept[kind] = keep[1, kind]
        for j in range(len(free)):
            kept[free[j]] -= min(max(values[j], 0.0), upper[j])
        if failed >= 0:
            _read_multipliers(tableau, values, names, failed, origins, scales, multipliers)
            if not _refutes(t, keep, rows, multipliers, totals):
                return True
            for kind in range(kinds):
                kept[kind] = totals[kind]
            return False
        count, before = _add_links(t, keep, free, kept, matrix, count), count
        if count == before:
            return True


@apart
def _write_rows(t: Tables, ends: Floats, budget: float, more: Floats, rows: Floats) -> None:
    for q in range(len(t.aggregates)):
        one = t.aggregates[q]
        for side in range(2):
            row, end, sign = rows[2 * q + side], ends[side, q], 1.0 - 2 * side
            is_reached = one.function >= MIN and (one.function == MIN) == (side == 1)  # Some record must reach it.
            if abs(end) == np.inf or (is_reached and ends[0, one.counter] < 1):
                continue
            row[-1] = -sign * end if one.function <= SUM else -1.0 if is_reached else 0.0
            for place in range(one.members):
                kind = t.order[q, place]
                value = sign * (t.values[q, kind] - (0.0 if one.function <= SUM else end))
                row[kind] = value if one.function <= MEAN else (1.0 if is_reached else 0.0) - (value < 0)
    row = rows[2 * len(t.aggregates)]
    if budget < np.inf:
        row[-1] = budget
        for kind in range(len(t.parents)):
            row[kind] += t.prices[kind]
            row[t.parents[kind]] -= t.prices[kind] * t.sizes[kind]  # NOBODY is the place of the constant.
    for r in range(len(more)):
        for kind in range(more.shape[1]):
            rows[len(rows) - len(more) + r, kind] = more[r, kind]


@apart
def _write_matrix(
    t: Tables, keep: Ints, rows: Floats, free: Ints, matrix: Floats, origins: Ints, scales: Floats, totals: Floats
) -> int:
    """Restate in the columns, and scale, each row that some choice breaks. Returns how many those are."""
    count = 0
    for r in range(len(rows)):
        for kind in range(len(totals)):
            totals[kind] = rows[r, kind]
        for kind in range(len(t.parents) - 1, -1, -1):  # A record is worth itself and all that is kept below it.
            totals[t.parents[kind]] += keep[1, kind] * totals[kind]
        lowest, scale = totals[-1], 0.0
        for kind in free:
            lowest -= max(totals[kind], 0.0) * (keep[1, kind] - keep[0, kind])
            scale = max(scale, abs(totals[kind]))
        if lowest < 0:
            origins[count], scales[count] = r, scale or -lowest
            for j in range(len(free)):
                matrix[count, j] = -totals[free[j]] / scales[count]
            matrix[count, -1], count = totals[-1] / scales[count], count + 1
    return count


@apart
def _set_up(
    t: Tables, keep: Ints, free: Ints, matrix: Floats, tableau: Floats, values: Floats, upper: Floats, costs: Floats
) -> None:
    for j in range(len(free)):
        # Equal costs would tie in every ratio test, so the golden ratio spreads them a little.
        upper[j], spread = keep[1, free[j]] - keep[0, free[j]], free[j] * 0.6180339887 % 1
        costs[j] = (t.prices[free[j]] + 1e-6) * (1 + 1e-4 * spread)
    for r in range(len(tableau)):
        values[len(free) + r] = matrix[r, -1]
        for j in range(len(free)):
            tableau[r, j] = matrix[r, j]


@apart
def _add_links(t: Tables, keep: Ints, free: Ints, kept: Floats, matrix: Floats, count: int) -> int:
    """Add a row for each kind that goes more than once: by itself, and with its ancestors. Returns the rows' number."""
    for j in range(len(free)):
        kind = free[j]
        if t.parents[kind] == NOBODY or count == len(matrix):
            continue
        share = 1.0 / (keep[1, kind] - keep[0, kind])
        gone, ancestor = (keep[1, kind] - kept[kind]) * share, t.parents[kind]
        while ancestor != NOBODY:
            gone, ancestor = gone + keep[1, ancestor] - kept[ancestor], t.parents[ancestor]
        if gone > 1 + 1000 * FEASIBLE:
            matrix[count, j], matrix[count, -1], ancestor = -share, 1.0, t.parents[kind]
            for earlier in range(j - 1, -1, -1):
                while ancestor > free[earlier]:
                    ancestor = t.parents[ancestor]
                matrix[count, earlier] = -1.0 if ancestor == free[earlier] else 0.0
            count += 1
    return count


@apart
def _read_multipliers(
    tableau: Floats, values: Floats, names: Ints, failed: int, origins: Ints, scales: Floats, multipliers: Floats
) -> None:
    """The row that failed is a combination of the given ones, with a weight for each slack in it."""
    columns = tableau.shape[1]
    sign = 1.0 if values[names[columns + failed]] < 0 else -1.0
    for r in range(len(multipliers)):
        multipliers[r] = 0.0
    for j in range(columns + 1):
        slack = names[j if j < columns else columns + failed] - columns
        if slack >= 0 and origins[slack] != NOBODY:
            multipliers[origins[slack]] = max(0.0, -sign * tableau[failed, j] if j < columns else 1.0) / scales[slack]


@apart
def _refutes(t: Tables, keep: Ints, rows: Floats, multipliers: Floats, totals: Floats) -> bool:
    """Whether the weighted rows add up to less than 0 at their best. Each family's best is found from its leaves up."""
    size = 0.0
    for kind in range(len(totals)):
        totals[kind] = 0.0
        for r in range(len(rows)):
            totals[kind] += multipliers[r] * rows[r, kind]
            size += multipliers[r] * abs(rows[r, kind]) * (keep[1, kind] if kind < len(t.parents) else 1)
    for kind in range(len(t.parents) - 1, -1, -1):
        totals[t.parents[kind]] += max(keep[0, kind] * totals[kind], keep[1, kind] * totals[kind])
    return totals[-1] < -4 * EPSILON * (len(totals) + len(rows)) * size

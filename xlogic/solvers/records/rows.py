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
from xlogic.solvers.records.tables import Tables
from xlogic.solvers.simplex import solved

FEASIBLE = 1e-9  # A scaled row may be broken by this much.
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
    matrix, origins = np.zeros((len(rows) + MOST_LINKS + 1, len(free) + 1)), np.full(len(rows) + MOST_LINKS, NOBODY)
    upper, totals = np.zeros(len(free)), np.zeros(kinds + 1)
    count = _write_matrix(t, keep, rows, free, matrix, origins, totals)
    while True:
        _write_objective(t, keep, free, matrix[count], upper)
        solution = solved(matrix[: count + 1], upper, -np.inf, FEASIBLE)
        for kind in range(kinds):
            kept[kind] = keep[1, kind]
        for j in range(len(free)):
            kept[free[j]] -= solution.columns[j]
        if not solution.weight:
            _spread(solution.multipliers, origins, multipliers)
            if not _refutes(t, keep, rows, multipliers, totals):
                return True
            for kind in range(kinds):
                kept[kind] = totals[kind]
            return False
        count, before = _add_links(t, keep, free, kept, matrix[:-1], count), count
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
    t: Tables, keep: Ints, rows: Floats, free: Ints, matrix: Floats, origins: Ints, totals: Floats
) -> int:
    """Restate in the columns each row that some choice breaks. Returns how many those are."""
    count = 0
    for r in range(len(rows)):
        for kind in range(len(totals)):
            totals[kind] = rows[r, kind]
        for kind in range(len(t.parents) - 1, -1, -1):  # A record is worth itself and all that is kept below it.
            totals[t.parents[kind]] += keep[1, kind] * totals[kind]
        lowest = totals[-1]
        for kind in free:
            lowest -= max(totals[kind], 0.0) * (keep[1, kind] - keep[0, kind])
        if lowest < 0:
            for j in range(len(free)):
                matrix[count, j] = -totals[free[j]]
            origins[count], matrix[count, -1], count = r, totals[-1], count + 1
    return count


@apart
def _write_objective(t: Tables, keep: Ints, free: Ints, objective: Floats, upper: Floats) -> None:
    for j in range(len(free)):
        # Equal costs would tie in every ratio test, so the golden ratio spreads them a little.
        upper[j], spread = keep[1, free[j]] - keep[0, free[j]], free[j] * 0.6180339887 % 1
        objective[j] = -(t.prices[free[j]] + 1e-6) * (1 + 1e-4 * spread)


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
            matrix[count] = 0.0  # The objective may have stood here.
            matrix[count, j], matrix[count, -1], ancestor = -share, 1.0, t.parents[kind]
            for earlier in range(j - 1, -1, -1):
                while ancestor > free[earlier]:
                    ancestor = t.parents[ancestor]
                matrix[count, earlier] = -1.0 if ancestor == free[earlier] else 0.0
            count += 1
    return count


@apart
def _spread(found: Floats, origins: Ints, multipliers: Floats) -> None:
    """Give each multiplier to the row that it came from. Links need none, since `_refutes` respects the families."""
    multipliers[:] = 0.0
    for r, multiplier in enumerate(found):
        if origins[r] != NOBODY:
            multipliers[origins[r]] = multiplier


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

"""Propagation between the cells of the aggregates, their ranges, and the records that are kept.

A range comes from sorting. To raise a sum, a mean or a minimum as far as possible with `d` deletions, delete the `d`
lowest values; the budget and the aggregate's counter say what `d` may be.
"""

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.compiled import Held, apart, compiled
from xlogic.problem.aggregates import COUNT, MAX, MEAN, MIN, NOBODY, SUM
from xlogic.solvers.records.tables import Tables

ROUNDS = 4  # Each round is valid by itself, and later ones seldom gain.
UNBOUNDED = 1e300  # The outer cells of a variable reach beyond this.


@compiled
def narrow(held: Held[Tables], box: Bools, ends: Floats, keep: Ints, budget: float, by_records: bool) -> bool:
    """Tighten a node in place, and return whether it may still hold a point.

    Unless `by_records`, the ranges are only set to what the cells say.
    """
    t = held.value
    for _ in range(ROUNDS):
        if not _ranges_from_cells(t, box, ends):
            return False
        if not by_records:
            return True
        if not _delete_outliers(t, ends, keep):
            return False
        deletions = _affordable(t, keep, budget)
        if deletions < 0:
            return False
        was_emptied = False
        for q in range(len(t.aggregates)):
            counter = t.aggregates[q].counter
            if not (_range_from_records(t, q, ends, deletions) and _follow_base(t, q, ends)):
                if t.aggregates[q].function <= SUM or ends[0, counter] > 0:
                    return False
                ends[1, counter], was_emptied = 0.0, True
        closed = _cells_from_ranges(t, box, ends)
        if not (closed or was_emptied):
            return True
    return _ranges_from_cells(t, box, ends)


@apart
def _ranges_from_cells(t: Tables, box: Bools, ends: Floats) -> bool:
    for q in range(len(t.aggregates)):
        one = t.aggregates[q]
        if one.variable == NOBODY:
            continue
        low, high = np.inf, -np.inf
        for cell in range(one.first_cell, one.missing_cell):
            if box[cell]:
                low, high = min(low, t.bottoms[cell] - one.noise), t.tops[cell] + one.noise
        if low > high:
            if one.function <= SUM or not box[one.missing_cell]:
                return False
            ends[1, one.counter] = 0.0
            continue
        if one.function > SUM and not box[one.missing_cell]:
            ends[0, one.counter] = max(ends[0, one.counter], 1.0)
        if low > -UNBOUNDED:
            ends[0, q] = max(ends[0, q], np.ceil(low) if one.is_whole else low)
        if high < UNBOUNDED:
            ends[1, q] = min(ends[1, q], np.floor(high) if one.is_whole else high)
    return True


@apart
def _delete_outliers(t: Tables, ends: Floats, keep: Ints) -> bool:
    """Delete the records below a minimum's range, those above a maximum's, and all those of an empty count."""
    for q in range(len(t.aggregates)):
        one = t.aggregates[q]
        for place in range(one.members):
            kind = t.order[q, one.members - 1 - place if one.function == MAX else place]
            is_below = one.function == MIN and t.values[q, kind] < ends[0, q]
            is_above = one.function == MAX and t.values[q, kind] > ends[1, q]
            if not (is_below or is_above or (one.function == COUNT and ends[1, q] < 1)):
                break
            while kind != NOBODY and keep[0, kind] > 0:  # One that is kept can only go with its parent.
                kind = t.parents[kind]
            if kind == NOBODY:
                return False
            keep[1, kind] = 0
    return True


@apart
def _affordable(t: Tables, keep: Ints, budget: float) -> float:
    """Count what is present, and return how many more records can go within the budget, or -1 if it is spent."""
    for kind in range(len(t.parents)):
        if t.parents[kind] == NOBODY or t.present[0, t.parents[kind]]:
            budget -= t.prices[kind] * (t.sizes[kind] - keep[1, kind])
            t.present[0, kind] = keep[0, kind]
        else:
            t.present[0, kind] = 0
    cheapest, family = np.inf, 0
    for kind in range(len(t.parents)):
        parent = t.parents[kind]
        is_gone = parent != NOBODY and t.present[1, parent] == 0
        if is_gone or t.prices[kind] > budget:
            keep[0, kind] = keep[1, kind]
        t.present[0, kind] = keep[0, kind] * (1 if parent == NOBODY else t.present[0, parent])
        t.present[1, kind] = 0 if is_gone else keep[1, kind]
        if keep[0, kind] < keep[1, kind]:
            cheapest, family = min(cheapest, t.prices[kind]), max(family, t.families[kind])
    if budget < 0:
        return -1.0
    if family == 0:
        return 0.0
    return np.floor(budget / cheapest + 1e-9) * family if cheapest > 0 else np.inf


@apart
def _range_from_records(t: Tables, q: int, ends: Floats, deletions: float) -> bool:
    """Narrow an aggregate's range. False if it can have no value."""
    one, count, least, total = t.aggregates[q], 0.0, 0.0, 0.0
    for place in range(one.members):
        kind = t.order[q, place]
        count, least = count + t.present[1, kind], least + t.present[0, kind]
        total += t.present[1, kind] * t.values[q, kind]
    fewest = max(0.0, count - ends[1, one.counter])
    most = min(deletions, count - max(least, ends[0, one.counter], 1.0 if one.function > SUM else 0.0))
    if fewest > most:
        return False
    slack = one.noise if one.function == MEAN or (one.function == SUM and not one.is_whole) else 0.0
    ends[0, q] = max(ends[0, q], -_highest(t, q, -1, -total, count, fewest, most) - slack)
    ends[1, q] = min(ends[1, q], _highest(t, q, 1, total, count, fewest, most) + slack)
    return ends[0, q] <= ends[1, q]


@apart
def _highest(t: Tables, q: int, sign: int, total: float, count: float, fewest: float, most: float) -> float:
    """The highest that `sign` times an aggregate can be, once from `fewest` to `most` of its records are deleted."""
    one = t.aggregates[q]
    is_highest_value = one.function == (MAX if sign > 0 else MIN)
    for place in range(one.members):
        kind = t.order[q, place if (sign > 0) != is_highest_value else one.members - 1 - place]
        value, free = sign * t.values[q, kind], float(t.present[1, kind] - t.present[0, kind])
        if one.function >= MIN:
            taken = 0.0 if is_highest_value else min(free, most)
            if taken < t.present[1, kind]:
                return value
        elif value < (total / count if one.function == MEAN else 0.0):
            taken = min(free, most)
        elif fewest > 0:
            taken = min(free, fewest)
        else:
            break
        total, count, fewest, most = total - taken * value, count - taken, fewest - taken, most - taken
    return total / count if one.function == MEAN else total


@apart
def _follow_base(t: Tables, q: int, ends: Floats) -> bool:
    """An aggregate that is another with one more record stays within what that record can add."""
    one = t.aggregates[q]
    if one.base == NOBODY:
        return True
    base = t.aggregates[one.base]
    if one.function > SUM and ends[0, base.counter] < 1:
        return True
    low, high = one.added, one.added
    if one.function > SUM:
        low, high = one.added - ends[1, one.base], one.added - ends[0, one.base]
    if one.function == MEAN:
        fewest, most = ends[0, base.counter] + 1, ends[1, base.counter] + 1
        low, high = min(low / fewest, low / most), max(high / fewest, high / most)
    elif one.function == MIN:
        low, high = min(low, 0.0), min(high, 0.0)
    elif one.function == MAX:
        low, high = max(low, 0.0), max(high, 0.0)
    if not one.is_whole:
        slack = 1e-14 * (abs(one.added) + abs(ends[0, one.base]) + abs(ends[1, one.base]))
        low, high = low - slack, high + slack
    ends[0, q], ends[1, q] = max(ends[0, q], ends[0, one.base] + low), min(ends[1, q], ends[1, one.base] + high)
    ends[0, one.base] = max(ends[0, one.base], ends[0, q] - high)
    ends[1, one.base] = min(ends[1, one.base], ends[1, q] - low)
    return ends[0, q] <= ends[1, q]


@apart
def _cells_from_ranges(t: Tables, box: Bools, ends: Floats) -> int:
    """Close the cells that the ranges do not reach, and return how many those are."""
    closed = 0
    for q in range(len(t.aggregates)):
        one = t.aggregates[q]
        is_missing = one.function > SUM and ends[1, one.counter] < 1
        for cell in range(one.first_cell, one.missing_cell + 1):
            if cell == one.missing_cell:
                is_out = one.function <= SUM or ends[0, one.counter] > 0
            else:
                is_out = is_missing or t.tops[cell] < ends[0, q] - one.noise or t.bottoms[cell] > ends[1, q] + one.noise
            if is_out and box[cell]:
                box[cell], closed = False, closed + 1
    return closed


@compiled
def measure(held: Held[Tables], kept: Ints, points: Floats, costs: Floats) -> None:
    """For each choice of how many of each kind to keep, write its aggregates into a point, and its cost."""
    t = held.value
    present = t.present[1]
    for choice in range(len(kept)):
        costs[choice] = 0.0
        for kind in range(len(t.parents)):
            parent = 1 if t.parents[kind] == NOBODY else present[t.parents[kind]]
            present[kind] = parent * kept[choice, kind]
            costs[choice] += parent * t.prices[kind] * (t.sizes[kind] - kept[choice, kind])
        for q in range(len(t.aggregates)):
            if t.aggregates[q].variable != NOBODY:
                points[choice, t.aggregates[q].variable] = _aggregate(t, q, present)


@apart
def _aggregate(t: Tables, q: int, present: Ints) -> float:
    one, count, total = t.aggregates[q], 0, 0.0
    for place in range(one.members):
        kind = t.order[q, one.members - 1 - place if one.function == MAX else place]
        if one.function >= MIN and present[kind]:
            return t.values[q, kind]
        count, total = count + present[kind], total + present[kind] * t.values[q, kind]
    return total if one.function <= SUM else total / count if count else np.nan

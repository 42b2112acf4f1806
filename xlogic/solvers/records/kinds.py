"""Sorting a problem's records into kinds, and filling in the search's tables."""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.problem.aggregates import COUNT, NOBODY, SUM, Aggregate
from xlogic.problem.records import RecordProblem
from xlogic.solvers.records.tables import AGGREGATE, Tables


def kinds_of(problem: RecordProblem, prices: Floats) -> Ints:
    """Each record's kind. Kinds are numbered by their first records, so that a parent comes before its children."""
    records = np.arange(len(problem.parents))
    own = np.where(np.isin(records, problem.parents), records, NOBODY)
    values = (np.nan_to_num(one.values, nan=np.inf) + 0.0 for one in (*problem.counts_of_spared, *problem.aggregates))
    traits = np.stack([own, problem.parents, prices, *values], axis=1)
    _, firsts, kinds = np.unique(traits, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[kinds.ravel()]


def tables_for(problem: RecordProblem, kinds: Ints, prices: Floats, apart: bool) -> Tables:
    listed, counters = _with_counters((*problem.counts_of_spared, *problem.aggregates), apart)
    space = problem.features.space
    firsts = np.unique(kinds, return_index=True)[1]
    places = {one.variable: q for q, one in enumerate(listed)}
    aggregates = np.zeros(len(listed), AGGREGATE)
    for q, one in enumerate(listed):
        cells = space.grid.cells(one.variable) if one.variable != NOBODY else slice(0, 0)
        base, added = (places[one.extends[0]], one.values[one.extends[1]]) if one.extends else (NOBODY, 0.0)
        counted = counters[q], one.members[firsts].sum()
        is_whole = one.function <= SUM and one.is_whole
        aggregates[q] = (
            one.function,
            one.variable,
            *counted,
            cells.start,
            cells.stop - 1,
            base,
            added,
            one.noise,
            is_whole,
        )
    values = np.array([one.values[firsts] for one in listed]).reshape(len(listed), len(firsts))
    parents = np.where(problem.parents == NOBODY, NOBODY, kinds[problem.parents])[firsts]
    families, sizes = np.ones(len(firsts), np.int64), np.bincount(kinds)
    for kind in np.flatnonzero(parents != NOBODY)[::-1]:
        families[parents[kind]] += sizes[kind] * families[kind]
    order, room = np.argsort(values, axis=1, kind="stable"), np.zeros((2, len(firsts)), np.int64)
    fixed = aggregates, np.nan_to_num(values), order, parents, families, space.low, space.high
    return Tables(*fixed, sizes, prices[firsts], room)


def _with_counters(aggregates: tuple[Aggregate, ...], apart: bool) -> tuple[list[Aggregate], list[int]]:
    """The counts, then the other aggregates, and the place among them of each one's counter."""
    counts, others = ([one for one in aggregates if (one.function == COUNT) == is_count] for is_count in (True, False))
    places, counters = {one.members.tobytes(): q for q, one in reversed(list(enumerate(counts)))}, []
    for one in others:
        if apart or one.members.tobytes() not in places:
            places[one.members.tobytes()] = len(counts)
            counts.append(Aggregate(COUNT, np.where(one.members, 1.0, np.nan)))
        counters.append(places[one.members.tobytes()])
    return [*counts, *others], [*range(len(counts)), *counters]

"""The search's tables, and its nodes.

Records that no aggregate and no cost tells apart are of one *kind*, and the search only decides how many of a kind to
keep. A record that has children is a kind of its own. Each aggregate has a *counter*: a count of the same records,
which is added if the model reads none. So an aggregate is missing exactly when its counter is 0.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.problem.records import COUNT, NOBODY, SUM, Aggregate, RecordProblem

# An aggregate's variable has the cells from `first_cell` to `missing_cell`. It is `base` with one more value, `added`.
AGGREGATE = np.dtype(
    [
        *(
            (name, "i8")
            for name in ("function", "variable", "counter", "members", "first_cell", "missing_cell", "base")
        ),
        *((name, "f8") for name in ("added", "noise")),
        ("is_whole", "?"),
    ],
    align=True,
)


class Tables(NamedTuple):
    """What the kernels know of a problem. `sizes` and `prices` are filled in for each search."""

    aggregates: Array  # Counts come first, and the first of those are of the sets that must be spared.
    values: Floats  # (aggregates, kinds). It is 0 for a kind that does not count.
    order: Ints  # (aggregates, kinds): the kinds that count, by rising value.
    parents: Ints
    families: Ints  # For each kind: the most records that go when one of its own is deleted.
    bottoms: Floats  # The least and the greatest value of each cell.
    tops: Floats
    sizes: Ints  # How many records of each kind the box lets be kept.
    prices: Floats  # What it costs to delete one.
    present: Ints  # (2, kinds): working room for the fewest and the most that are present.


class Node(NamedTuple):
    """A part of the search space. Each pair of rows holds lower and upper bounds."""

    box: Bools  # The cells that the features may be in.
    ends: Floats  # (2, aggregates): bounds on each true aggregate, which hold unless it is missing.
    keep: Ints  # (2, kinds): how many of a kind are kept, if their parent is present.

    def copy(self) -> "Node":
        return Node(self.box.copy(), self.ends.copy(), self.keep.copy())


def kinds_of(problem: RecordProblem, prices: Floats) -> Ints:
    """Each record's kind. Kinds are numbered by their first records, so that a parent comes before its children."""
    records = np.arange(len(problem.parents))
    own = np.where(np.isin(records, problem.parents), records, NOBODY)
    values = (np.nan_to_num(one.values, nan=np.inf) + 0.0 for one in (*problem.counts_of_spared, *problem.aggregates))
    traits = np.stack([own, problem.parents, prices, *values], axis=1)
    _, firsts, kinds = np.unique(traits, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[kinds.ravel()]


def tables_for(problem: RecordProblem, kinds: Ints, prices: Floats) -> Tables:
    listed, space = _with_counters((*problem.counts_of_spared, *problem.aggregates)), problem.features.space
    firsts = np.unique(kinds, return_index=True)[1]
    counters = {one.members.tobytes(): q for q, one in reversed(list(enumerate(listed))) if one.function == COUNT}
    places = {one.variable: q for q, one in enumerate(listed)}
    aggregates = np.zeros(len(listed), AGGREGATE)
    for q, one in enumerate(listed):
        cells = space.grid.cells(one.variable) if one.variable != NOBODY else slice(0, 0)
        base, added = (places[one.extends[0]], one.values[one.extends[1]]) if one.extends else (NOBODY, 0.0)
        counted = counters[one.members.tobytes()], one.members[firsts].sum()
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


def _with_counters(aggregates: tuple[Aggregate, ...]) -> list[Aggregate]:
    counts = [one for one in aggregates if one.function == COUNT]
    for one in aggregates:
        if not any((one.members == count.members).all() for count in counts):
            counts.append(Aggregate(COUNT, np.where(one.members, 1.0, np.nan)))
    return [*counts, *(one for one in aggregates if one.function != COUNT)]

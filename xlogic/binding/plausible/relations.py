"""The cells of a plausible region, and the relations that the data obeys exactly.

Trees only make an odd row score less, and other features can make up for that. A relation forbids it outright.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, below
from xlogic.binding.plausible.laws import Law
from xlogic.model.features import Feature
from xlogic.model.grid import Grid
from xlogic.model.plausible import Relation, grid_of

QUANTILES = 32  # The cells of a number. More would let the trees learn noise, and would slow every query.
TAILS = 0.01, 0.03, 0.97, 0.99  # A solver favours the ends of a range, so the trees must be able to tell those apart.
MOST_PAIRS = 200  # Each is one more constraint in every problem, so only the clearest are kept.
# Pairs of cells that never occur are a relation if shuffled rows would have them this many times as often as new real
# rows would.
CONTRAST = 100
FEWEST_SINGLE = 0.25  # Even if no pair occurs just once, chance must have been due to bring some 25 unseen ones about.


def _present(values: Floats) -> Floats:
    return np.unique(values[np.isfinite(values)])


def grid_for(features: Sequence[Feature], sample: Floats, rows: Floats, laws: Sequence[Law]) -> Grid:
    """Each number is cut at quantiles of a sample, halfway between two values, at its ends, and for its laws."""

    def cuts(v: int) -> Floats:
        distinct, every = _present(sample[:, v]), rows[np.isfinite(rows[:, v]), v]
        if not len(distinct):
            return distinct
        lower = np.arange(len(distinct) - 1)
        if len(distinct) > QUANTILES:
            # Half of the cuts follow the distinct values, so that a column which is mostly 0 still has a shape.
            levels = np.linspace(0, 1, QUANTILES // 2 + 1)
            present = sample[np.isfinite(sample[:, v]), v]
            marks = np.append(np.quantile(present, [*levels, *TAILS]), np.quantile(distinct, levels))
            lower = lower[np.isin(lower, np.searchsorted(distinct, marks, "right") - 1)]
        steps = np.concatenate([[], *(law.steps(v, every) for law in laws if v in law.features)])
        # The sample's ends are cuts too, so that a held-out row beyond them counts as a new row would.
        ends = [below(every.min()), below(distinct[0]), distinct[-1], every.max()]
        return np.concatenate([distinct[lower] / 2 + distinct[lower + 1] / 2, ends, steps])

    return grid_of(features, [cuts(v) if f.levels is None else np.zeros(0) for v, f in enumerate(features)])


class Candidate(NamedTuple):
    """A relation, and about how many rows would break it in a new sample of the same size."""

    relation: Relation
    breaks: float


def relations_in(
    features: Sequence[Feature], grid: Grid, sample: Floats, laws: Sequence[Law], allowance: float
) -> list[Relation]:
    """The sample's relations, the most useful first, as far as they leave out at most this share of new rows.

    That is estimated from the sample itself. A choice made on the held-out rows would flatter the region on them.
    """
    places = grid.locate(sample) - grid.starts[:-1]
    found = [Candidate(one, (~one.holds(places)).sum()) for one in (law.relation(grid) for law in laws)]
    found += [_extent(v, feature, grid, sample[:, v], places[:, v]) for v, feature in enumerate(features)]
    kept, left = [], allowance * len(sample)
    for relation, breaks in *found, *_pairs(grid, places):
        if breaks <= left and not relation.allowed.all():
            kept.append(relation)
            left -= breaks
    return kept


def _extent(v: int, feature: Feature, grid: Grid, values: Floats, places: Ints) -> Candidate:
    """The levels that occur, or the range of a number, and missing if that occurs.

    A new row lies beyond it about as often as a row is alone at one of its edges.
    """
    counts = np.bincount(places, minlength=np.diff(grid.starts)[v])
    seen = counts > 0
    if feature.levels is None:
        seen[:-1] = np.logical_or.accumulate(seen[:-1]) & np.logical_or.accumulate(seen[-2::-1])[::-1]
        each = np.unique(values[np.isfinite(values)], return_counts=True)[1]
        counts = np.concatenate([each[:1], each[-1:], counts[-1:]])
    return Candidate(Relation((v,), seen), (counts == 1).sum())


def _pairs(grid: Grid, places: Ints) -> list[Candidate]:
    """The pairs of features of which some pairs of cells never occur, although chance would often bring them about.

    By Good and Turing's estimate, new rows have an unseen pair about as often as a pair was seen just once.
    """
    sizes, columns = np.diff(grid.starts), np.ascontiguousarray(places.T)
    found: list[tuple[float, Candidate]] = []
    for first, second in combinations(np.flatnonzero(np.ptp(places, axis=0)).tolist(), 2):
        if sizes[first] * sizes[second] <= len(places):  # Otherwise most pairs are unseen by chance.
            counts = np.bincount(
                columns[first] * sizes[second] + columns[second], minlength=sizes[[first, second]].prod()
            )
            counts = counts.reshape(sizes[first], sizes[second])
            by_chance = counts.sum(axis=1) @ (counts == 0) @ counts.sum(axis=0) / len(places)
            if by_chance >= CONTRAST * (breaks := (counts == 1).sum() + FEWEST_SINGLE):
                found.append((by_chance / breaks, Candidate(Relation((first, second), counts > 0), breaks)))
    return [candidate for _, candidate in sorted(found, key=lambda pair: -pair[0])[:MOST_PAIRS]]


def admitting(relation: Relation, places: Ints) -> Relation:
    """The relation widened so that all these rows keep it."""
    allowed: Bools = relation.allowed.copy()
    allowed[tuple(places[:, relation.features].T)] = True
    return Relation(relation.features, allowed)

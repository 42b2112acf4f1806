"""Learning a plausible region: a small boosted ensemble that tells real rows from rows with some columns redrawn.

A solver looks for the cheapest row that passes, and so finds an ensemble's weak spots. The ensemble is therefore
learnt again against the fakes that the last one let through. Part of the data is held out, and only sets the floor.
All the work is on *places*: each value is the number of its cell within its feature.
"""

from collections.abc import Generator, Sequence
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.binding.plausible.relations import admitting, extent_of, grid_for, lines_in, needed, pairs_in
from xlogic.clock import Deadline
from xlogic.errors import DataError, QueryError, TooLittleData
from xlogic.model.features import Feature
from xlogic.model.grid import Grid
from xlogic.model.plausible import UNIT, Node, Region, Relation, trees_of
from xlogic.model.trees import LEAF

DEFAULT_SHARE = 0.95
SEED = 0
HELD_OUT = 4  # One row in so many.
FEWEST_ROWS = 200  # Fewer teach the trees nothing but the rows themselves.
MOST_ROWS = 12_000  # A larger sample hardly improves so small an ensemble. Ranges and relations still fit every row.
MOST_FEATURES = 200  # Relations are sought among all pairs.
FAKES = 12_000  # Of each kind, in each round. Small data is repeated, so that the trees see many fakes of each row.
TREES, LEAVES, RATE = 60, 16, 0.3  # Each query solves these trees beside the model's, so they are few and small.
ROUNDS = 2  # Of learning again. A third no longer made counterfactuals look more real.
CANDIDATES = 4  # For each fake that a round keeps, so many are drawn.
MOST_CODES = 255  # scikit-learn's limit on the levels of a category. The rarest share the last code.

Steps = Generator[None, None, Region]


def require_share(share: Any) -> float:
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 < float(share) < 1:
        raise QueryError(
            f"plausible is {share!r}; give the share of real rows that the region is to hold, above 0 and below 1, "
            "such as 0.95, or a region that was saved"
        )
    return float(share)


class Learner:
    """The region of some rows. It is learnt when it is first wanted, and a call that runs out of time is resumed."""

    def __init__(self, features: Sequence[Feature], rows: Floats, share: float = DEFAULT_SHARE) -> None:
        self.features, self.rows, self.share = tuple(features), rows, share
        self._steps: Steps | None = None
        self._region: Region | None = None

    def __call__(self, deadline: Deadline) -> Region:
        """Raises a DataError if the data does not suit, and OutOfTime."""
        self._require_suitable()
        while self._region is None:
            deadline.check()
            steps, self._steps = self._steps or _steps(self.features, self.rows, self.share), None
            try:
                next(steps)
            except StopIteration as end:
                self._region = end.value
            else:  # After an error, such as Ctrl-C, the next call starts afresh.
                self._steps = steps
        return self._region

    def _require_suitable(self) -> None:
        # With fewer, even a floor at the lowest held-out score would keep less than the share of new rows.
        fewest = max(FEWEST_ROWS, HELD_OUT * ceil(round(1 / (1 - self.share), 6)))
        if len(self.rows) < fewest:
            remedy = "give more data" + ", or a smaller share" * (fewest > FEWEST_ROWS)
            raise TooLittleData(
                f"a plausible region that holds {100 * self.share:g}% of real rows needs at least {fewest:,} rows of "
                f"data, and there are {len(self.rows):,}; {remedy}"
            )
        if (read := sum(not feature.unread for feature in self.features)) > MOST_FEATURES:
            raise DataError(f"a plausible region can have at most {MOST_FEATURES} features, and the model reads {read}")


def _steps(features: tuple[Feature, ...], rows: Floats, share: float) -> Steps:
    """It pauses after each step, none of which takes much over half a second."""
    random = np.random.default_rng(SEED)
    order = random.permutation(len(rows))
    held, taught = order[: len(rows) // HELD_OUT], order[len(rows) // HELD_OUT :][:MOST_ROWS]
    lines = lines_in(features, rows[taught])
    grid = grid_for(features, rows[taught], rows, lines)
    places = grid.locate(rows) - grid.starts[:-1]
    forger = _Forger(places[taught], random)
    yield
    exact = [extent_of(v, feature, grid, places[taught]) for v, feature in enumerate(features)]
    exact += [line.relation(grid) for line in lines]
    exact += needed(list(pairs_in(grid, places[taught])), forger.edited(FAKES))
    exact = _within_allowance([one for one in exact if not one.allowed.all()], places[held], (1 - share) / 2)
    fakes = _keeping(exact, np.vstack([forger.redrawn(FAKES), forger.edited(FAKES)]))
    for done in range(ROUNDS + 1):
        yield
        nodes = _fitted(features, grid, places[taught], fakes)
        if done < ROUNDS:
            fakes = np.vstack([fakes, _hardest(nodes, grid, _keeping(exact, forger.edited(CANDIDATES * FAKES)))])
    # A new real row ranks among the held-out ones at random, so it reaches this floor with at least the wanted chance.
    scores = np.sort(_scores(nodes, grid, _keeping(exact, places[held])))[::-1]
    floor = scores[min(ceil(round(share * (len(held) + 1), 6)), len(scores)) - 1]
    relations = tuple(admitting(relation, places) for relation in exact)
    return Region(features, grid, nodes, float(floor), relations, share, len(rows))


class _Forger:
    """Makes fake rows from real ones."""

    def __init__(self, real: Ints, random: np.random.Generator) -> None:
        self.real, self.random = real, random
        self.occurring = [np.unique(column) for column in real.T]
        self.varies = np.array([len(cells) > 1 for cells in self.occurring])

    def redrawn(self, count: int) -> Ints:
        """Rows in which any number of columns come from other rows."""
        rows, width = self._some(count), self.real.shape[1]
        others = self.real[self.random.integers(len(self.real), size=rows.shape), np.arange(width)]
        return self._mixed(rows, others, self.random.integers(1, max(self.varies.sum() // 2, 1) + 1, count))

    def edited(self, count: int) -> Ints:
        """Rows changed as a solver changes them: in up to three columns, to any cell, however rare."""
        others = np.stack([self.random.choice(cells, count) for cells in self.occurring], axis=1)
        return self._mixed(self._some(count), others, self.random.integers(1, 4, count))

    def _some(self, count: int) -> Ints:
        return self.real[self.random.integers(len(self.real), size=count)]

    def _mixed(self, rows: Ints, others: Ints, counts: Ints) -> Ints:
        turns = np.where(rows != others, self.random.random(rows.shape), 2).argsort(axis=1).argsort(axis=1)
        return np.where(turns < counts[:, None], others, rows)


def _keeping(relations: Sequence[Relation], places: Ints) -> Ints:
    return places[np.all([np.ones(len(places), bool), *(relation.holds(places) for relation in relations)], axis=0)]


def _within_allowance(relations: list[Relation], held: Ints, allowance: float) -> list[Relation]:
    """The relations less those that held-out rows break most, until few enough of those rows break any."""
    breaks = np.array([~relation.holds(held) for relation in relations]).reshape(-1, len(held))
    is_kept = np.ones(len(relations), bool)
    while breaks[is_kept].any(axis=0).mean() > allowance:
        is_kept[(breaks.sum(axis=1) * is_kept).argmax()] = False
    return [relation for relation, kept in zip(relations, is_kept, strict=True) if kept]


def _scores(nodes: Sequence[Sequence[Node]], grid: Grid, places: Ints) -> Floats:
    return trees_of(nodes, grid).scores(places + grid.starts[:-1], np.zeros(1))[:, 0]


def _hardest(nodes: Sequence[Sequence[Node]], grid: Grid, candidates: Ints) -> Ints:
    """The fakes that look most real."""
    return candidates[np.argsort(-_scores(nodes, grid, candidates), kind="stable")[: len(candidates) // CANDIDATES]]


def _fitted(features: Sequence[Feature], grid: Grid, real: Ints, fakes: Ints) -> tuple[tuple[Node, ...], ...]:
    """Trees whose sum is high for the real rows and low for the fakes."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # It is slow to load, and most runs never need it.

    from xlogic.importers.sklearn_boosting import read_histogram_boosting

    # scikit-learn puts the categories first and numbers their levels, so here both change nothing.
    columns = sorted((v for v, f in enumerate(features) if not f.unread), key=lambda v: features[v].levels is None)
    codes = [_codes(features[v], np.bincount(real[:, v], minlength=np.diff(grid.starts)[v])) for v in columns]
    table = np.stack([own[np.append(real[:, v], fakes[:, v])] for v, own in zip(columns, codes, strict=True)], axis=1)
    if not len(fakes) or not columns:
        return ((Node(),),)
    booster = HistGradientBoostingClassifier(
        learning_rate=RATE,
        max_iter=TREES,
        max_leaf_nodes=LEAVES,
        l2_regularization=1.0,
        categorical_features=[features[v].levels is not None for v in columns],
        early_stopping=False,
        random_state=SEED,
    )
    repeated = np.tile(np.arange(len(real)), max(FAKES // len(real), 1))
    booster.fit(np.vstack([table[repeated], table[len(real) :]]), np.arange(len(repeated) + len(fakes)) < len(repeated))
    read: Any = read_histogram_boosting(booster).body

    def node(k: int, root: int) -> Node:
        if (j := read.column[k]) == LEAF:
            return Node(units=round(read.values[k, 0] / UNIT))
        passed = (codes[j][:, None] > read.thresholds[read.threshold_nodes == k]).sum(axis=1)
        return Node(columns[j], passed % 2 == 1, tuple((read.children[k] - root).tolist()))

    spans = zip(read.starts[:-1], read.starts[1:], strict=True)
    return tuple(tuple(node(k, root) for k in range(root, end)) for root, end in spans)


def _codes(feature: Feature, counts: Ints) -> Ints:
    """What the booster reads for each cell: its place or, for a level, its rank by frequency."""
    if feature.levels is None:
        return np.arange(len(counts))
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, min(np.count_nonzero(counts), MOST_CODES) - 1)

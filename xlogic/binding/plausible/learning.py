"""Learning a plausible region: a small boosted ensemble that tells real rows from rows with some columns redrawn.

A solver looks for the cheapest row that passes, and so finds an ensemble's weak spots. The ensemble is therefore
learnt again, also against rows that wander about inside the last one's region. Part of the data is held out, and only
sets the floor. All the work is on *places*: each value is the number of its cell within its feature.
"""

from collections.abc import Callable, Generator, Sequence
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.binding.plausible.laws import laws_in
from xlogic.binding.plausible.ranges import range_trees
from xlogic.binding.plausible.relations import admitting, grid_for, relations_in
from xlogic.clock import Deadline, OutOfTime
from xlogic.errors import DataError, QueryError, TooLittleData
from xlogic.model.features import Feature
from xlogic.model.grid import Grid
from xlogic.model.plausible import UNIT, Node, Region, Relation, keeping, trees_of
from xlogic.model.trees import LEAF, Trees

DEFAULT_SHARE = 0.95
SEED = 0
HELD_OUT = 4  # One row in so many.
FEWEST_ROWS = 200  # Fewer teach the trees nothing but the rows themselves.
MOST_ROWS = 12_000  # A larger sample hardly improves so small an ensemble. Ranges and relations still fit every row.
MOST_FEATURES = 200  # Relations are sought among all pairs.
RELATIONS_SHARE = 0.5  # Of the real rows that may be left out. The trees need the rest, and the estimates are rough.
FAKES = 12_000  # Of each kind, in each round. Small data is repeated, so that the trees see many fakes of each row.
TREES, LEAVES, RATE = 60, 16, 0.3  # Each query solves these trees beside the model's, so they are few and small.
ROUNDS = 2  # Of learning again. Each takes a third of the time, and a query that needs the region waits for it.
MOST_EDITS = 2  # Most counterfactuals change a few features, and a walk adds more.
STRIDES = 6  # Longer walks end so far from the data that the trees learn little about its edge.
MOST_CODES = 255  # scikit-learn's limit on the levels of a category. The rarest share the last code.
# A step cannot be stopped, so it is begun only if it should end in time. These are about twice what one takes.
STEP_SECONDS, SECONDS_A_FEATURE = 0.4, 0.03
SHRINKAGE, FEWEST_IN_LEAF = 10.0, 10  # These keep a leaf from learning a few real rows by heart.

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
            if deadline.remaining < STEP_SECONDS + SECONDS_A_FEATURE * len(self.features):
                raise OutOfTime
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
            remedy = "give more reference data" + ", or a smaller share" * (fewest > FEWEST_ROWS)
            raise TooLittleData(
                f"a plausible region that holds {100 * self.share:g}% of real rows needs at least {fewest:,} rows of "
                f"data, and there are {len(self.rows):,}; {remedy}"
            )
        if (read := sum(not feature.unread for feature in self.features)) > MOST_FEATURES:
            raise DataError(f"a plausible region can have at most {MOST_FEATURES} features, and the model reads {read}")


def _steps(features: tuple[Feature, ...], rows: Floats, share: float) -> Steps:
    """It pauses after each step."""
    random = np.random.default_rng(SEED)
    order = random.permutation(len(rows))
    held, taught = order[: len(rows) // HELD_OUT], order[len(rows) // HELD_OUT :][:MOST_ROWS]
    laws = laws_in(features, rows[taught])
    grid = grid_for(features, rows[taught], rows, laws)
    places = grid.locate(rows) - grid.starts[:-1]
    real, forger = places[taught], _Forger(places[taught], random)
    yield
    exact = relations_in(features, grid, rows[taught], laws, RELATIONS_SHARE * (1 - share))
    fakes = np.vstack([forger.redrawn(forger.sample()), forger.edited(forger.sample())])
    fakes = fakes[keeping(exact, fakes)]
    yield
    ranges = range_trees(features, grid, real)
    for done in range(ROUNDS + 1):
        yield
        trees = trees_of(nodes := (*_fitted(features, grid, real, fakes), *ranges), grid)
        if done < ROUNDS:
            fakes = np.vstack([fakes, forger.wandered(_test_of(trees, grid, exact, real, share))])
    # A new real row ranks among the held-out ones at random, so it reaches this floor with at least the wanted chance.
    scores = np.sort(_scores(trees, grid, places[held][keeping(exact, places[held])]))[::-1]
    floor = scores[min(ceil(round(share * (len(held) + 1), 6)), len(scores)) - 1]
    relations = tuple(admitting(relation, places) for relation in exact)
    return Region(features, grid, nodes, float(floor), relations, share, len(rows))


class _Forger:
    """Makes fake rows from real ones."""

    def __init__(self, real: Ints, random: np.random.Generator) -> None:
        self.real, self.random = real, random
        self.occurring = [np.unique(column) for column in real.T]

    def sample(self) -> Ints:
        return self.real[self.random.integers(len(self.real), size=FAKES)]

    def redrawn(self, rows: Ints) -> Ints:
        """Up to half of each row's values come from other rows."""
        others = self.real[self.random.integers(len(self.real), size=rows.shape), np.arange(rows.shape[1])]
        return self._mixed(rows, others, sum(len(cells) > 1 for cells in self.occurring) // 2)

    def edited(self, rows: Ints) -> Ints:
        """A few values are changed as a solver changes them: to any cell, however rare."""
        others = np.stack([self.random.choice(cells, len(rows)) for cells in self.occurring], axis=1)
        return self._mixed(rows, others, MOST_EDITS)

    def wandered(self, passes: Callable[[Ints], Bools]) -> Ints:
        """The ends of random walks that never leave the rows which pass. They reach the parts that no real row does."""
        start = rows = self.sample()
        for _ in range(STRIDES):
            rows = np.where(passes(edited := self.edited(rows))[:, None], edited, rows)
        return rows[(rows != start).any(axis=1)]

    def _mixed(self, rows: Ints, others: Ints, most: int) -> Ints:
        """Each row with from one to `most` of the other row's values that differ from its own."""
        turns = np.where(rows != others, self.random.random(rows.shape), 2)
        counts = self.random.integers(min(max(most, 1), rows.shape[1]), size=(len(rows), 1))
        return np.where(turns <= np.take_along_axis(np.sort(turns), counts, axis=1), others, rows)


def _test_of(trees: Trees, grid: Grid, exact: list[Relation], real: Ints, share: float) -> Callable[[Ints], Bools]:
    """Which rows lie in the region so far. It is only a draft, so its floor is set on the rows it was taught."""
    floor = np.quantile(_scores(trees, grid, real), 1 - share)
    return lambda places: keeping(exact, places) & (_scores(trees, grid, places) >= floor)


def _scores(trees: Trees, grid: Grid, places: Ints) -> Floats:
    return trees.scores(places + grid.starts[:-1], np.zeros(1))[:, 0]


def _fitted(features: Sequence[Feature], grid: Grid, real: Ints, fakes: Ints) -> tuple[tuple[Node, ...], ...]:
    """Trees whose sum is high for the real rows and low for the fakes."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # It is slow to load, and most runs never need it.
    from threadpoolctl import threadpool_limits

    from xlogic.importers.sklearn_boosting import read_histogram_boosting

    # scikit-learn puts the categories first and numbers their levels, so here both change nothing.
    columns = sorted((v for v, f in enumerate(features) if not f.unread), key=lambda v: features[v].levels is None)
    codes = [_codes(features[v], np.bincount(real[:, v], minlength=np.diff(grid.starts)[v])) for v in columns]
    table = np.stack([own[np.append(real[:, v], fakes[:, v])] for v, own in zip(columns, codes, strict=True)], axis=1)
    if not len(fakes) or not columns:
        return ((Node(),),)
    repeats = max(FAKES // len(real), 1)
    booster = HistGradientBoostingClassifier(
        learning_rate=RATE,
        max_iter=TREES,
        max_leaf_nodes=LEAVES,
        l2_regularization=SHRINKAGE,
        min_samples_leaf=FEWEST_IN_LEAF * repeats,
        categorical_features=[features[v].levels is not None for v in columns],
        early_stopping=False,
        random_state=SEED,
    )
    repeated = np.tile(np.arange(len(real)), repeats)
    is_real = np.arange(len(repeated) + len(fakes)) < len(repeated)
    with threadpool_limits(1, "openmp"):  # The rounding of its sums must not depend on the number of cores.
        booster.fit(np.vstack([table[repeated], table[len(real) :]]), is_real)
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
    return np.minimum(ranks, min(int(np.count_nonzero(counts)), MOST_CODES) - 1)

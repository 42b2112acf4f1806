"""Seeded random problems, with no model behind them, and their witnesses by plain evaluation of every point."""

from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np

from xlogic.model.grid import Grid
from xlogic.model.leaves import Leaves
from xlogic.model.space import Space
from xlogic.problem.problem import Comparison, Problem, Sum

VARIABLES, VALUES = 5, 4  # Each variable takes the whole numbers from 0 to 3.
POINTS = np.array(list(product(range(VALUES), repeat=VARIABLES)), float)
MARGIN = 0.01  # Weights are multiples of 0.1, so only an exact tie lies within it.


def random_tree(random, cells, depth):
    """Disjoint boxes that cover the space, each as the values that it allows some variables."""
    if not depth or random.random() < 0.15:
        return [{}]
    v = int(random.integers(VARIABLES))
    left = random.random(cells[v].max() + 1)[cells[v]] < 0.5
    boxes = [
        {**box, v: side & box.get(v, True)} for side in (left, ~left) for box in random_tree(random, cells, depth - 1)
    ]
    return [box for box in boxes if all(allowed.any() for allowed in box.values())]


def meets(box, points):
    return np.all(
        [np.ones(len(points), bool), *(allowed[points[:, v].astype(int)] for v, allowed in box.items())], axis=0
    )


class RandomProblem:
    """`kind` is "cells", "linear" (with slopes inside cells) or "compared" (with x0 <= x1 + 1 as a comparison)."""

    def __init__(self, seed, kind):
        self.random = random = np.random.default_rng(seed)
        # The first two variables have two values to a cell, except where values inside cells do not matter.
        cells = [np.arange(VALUES) // (2 if v < 2 and kind != "cells" else 1) for v in range(VARIABLES)]
        grid = Grid.cut_at([np.flatnonzero(np.diff(own)).astype(float) for own in cells])
        ones, zeros = np.ones(VARIABLES), np.zeros(VARIABLES)
        space = Space.everything(grid, random.random(VARIABLES) < 0.7, zeros > 0).limited(zeros, 3 * ones, ones, zeros)
        space.open[grid.missing] = False
        trees = [random_tree(random, cells, 3) for _ in range(random.integers(1, 9))]
        constraints = [tree[1:] for tree in [random_tree(random, cells, 2)] if len(tree) > 1 and seed % 2]
        self.obeys = np.all(
            [np.ones(len(POINTS), bool), *(sum(meets(b, POINTS) for b in c) for c in constraints)], axis=0
        )
        reached = np.array([meets(box, POINTS) for tree in trees for box in tree])

        def by_cell(boxes):
            firsts = [np.unique(own, return_index=True)[1] for own in cells]
            return [{v: np.append(allowed[firsts[v]], False) for v, allowed in box.items()} for box in boxes]

        constraints, comparisons = list(map(by_cell, constraints)), ()
        if kind == "compared":
            space, terms = space.with_indicators(1), ((0, Fraction(-1)), (1, Fraction(1)))
            comparisons = (Comparison(VARIABLES, terms, Fraction(1), False, (0.0, 0.0), 0.0),)
            constraints.append([{VARIABLES: np.array([False, True, False])}])
            self.obeys &= POINTS[:, 0] <= POINTS[:, 1] + 1

        def random_sum():
            weights, slope = random.integers(-9, 10, len(reached)), random.integers(-4, 5, 2) * (kind == "linear")
            tenths = weights @ reached + POINTS[:, :2] @ slope
            least = np.quantile(tenths, random.uniform(0.5, 1), method="lower")
            slopes = np.pad(slope / 10, (0, len(space) - 2))[space.grid.owners] if kind == "linear" else None
            offsets = None if slopes is None else 0 * slopes
            # Half of the sums fail at a tie, which only the judge can tell. Between values, no tie is left open.
            strict, shift = random.random() < 0.5, 0.5 * (kind != "cells")
            total = Sum((shift - least) / 10, np.arange(len(trees)), weights / 10, MARGIN, False, offsets, slopes)
            return total, tenths + shift > least if strict else tenths + shift >= least

        disjuncts = [[random_sum() for _ in range(1 + (seed % 3 == 0))] for _ in range(random.integers(1, 4))]
        holds = np.any([np.all([truth for _, truth in sums], axis=0) for sums in disjuncts], axis=0)
        self.is_witness = holds & self.obeys
        leaves = Leaves.from_boxes(list(map(by_cell, trees)), space.grid)
        self.problem = Problem(
            space,
            leaves,
            np.zeros(len(leaves)),
            tuple(tuple(total for total, _ in sums) for sums in disjuncts),
            Leaves.from_boxes(constraints, space.grid),
            comparisons,
            lambda values: bool(holds[place_of(values)]),
            np.append(zeros, np.ones(len(space) - VARIABLES)),
        )
        self.cells = grid.starts[:-1] + np.array([own[POINTS[:, v].astype(int)] for v, own in enumerate(cells)]).T

    def witnesses_in(self, box):
        return self.is_witness & box[self.cells].all(axis=1)

    def boxes(self, count, seed=0):
        space, random = self.problem.space, np.random.default_rng(seed)
        is_feature = space.grid.owners < VARIABLES
        return [space.open & ~(is_feature & (random.random(len(is_feature)) < k / count / 2)) for k in range(count)]


def place_of(values):
    return np.ravel_multi_index(values[:VARIABLES].astype(int), (VALUES,) * VARIABLES)


random_problem = cache(RandomProblem)

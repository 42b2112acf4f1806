"""Contingencies found without a solver: where the class only just holds, almost any feature can flip it."""

from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from xlogic.arrays import Floats, Ints, same
from xlogic.clock import Deadline
from xlogic.model.classifier import Classifier
from xlogic.queries.context import QueryContext

# Each round classifies FOLLOWED points with TRIED values of each feature, which must cost less than one oracle call.
TRIED, FOLLOWED, ROUNDS = 48, 6, 3


def pairs_near(context: QueryContext, flip: Floats, deadline: Deadline) -> Iterator[tuple[int, Floats, Floats]]:
    """Features, each with a point that keeps the class and one that differs from it only there and does not.

    The second may break a constraint. The first points vary a flip's own changes, and each round allows
    one change more.
    """
    model, row = context.model.classifier, context.row
    values = [_spread_of_values(context, v) for v in range(len(row))]
    points, _, _ = _varied(flip[None], np.flatnonzero(~same(flip, row)), values)
    classes, closeness = _judged(model, points)
    for _ in range(ROUNDS):
        keeps = classes == context.label
        closest = points[keeps][np.unique(closeness[keeps], return_index=True)[1][: 4 * FOLLOWED]]
        bases = np.array(list(islice(filter(context.obeys, closest), FOLLOWED)))
        if not (len(bases) and deadline.remaining):
            return
        points, base, feature = _varied(bases, range(len(row)), values)
        (classes, closeness), is_new = _judged(model, points), same(bases, row)[base, feature]
        flips = np.flatnonzero(is_new & (classes != context.label) & (classes >= 0))
        for place in flips[np.unique((base * len(row) + feature)[flips], return_index=True)[1]]:
            yield int(feature[place]), bases[base[place]], points[place]


def _judged(model: Classifier, points: Floats) -> tuple[Ints, Floats]:
    """Each point's class, and how near it is to a tie."""
    scores, margins = model.scores(points, model.grid.locate(points))
    return model.decided(scores, margins), model.rule.closest_call(scores)


def _spread_of_values(context: QueryContext, v: int) -> Floats:
    space = context.space
    cells = space.grid.starts[v] + np.flatnonzero(space.open[space.grid.cells(v)])
    cells = cells[np.unique(np.linspace(0, len(cells) - 1, TRIED).astype(int))]
    return space.nearest(cells, np.full(len(cells), context.values[v]))


def _varied(bases: Floats, features: Collection[int] | Ints, values: list[Floats]) -> tuple[Floats, Ints, Ints]:
    """Each base with each value of each feature, and the base and the feature of each."""
    feature = np.tile(np.repeat(np.array(features, int), [len(values[v]) for v in features]), len(bases))
    base = np.repeat(np.arange(len(bases)), len(feature) // len(bases))
    points = bases[base]
    points[np.arange(len(points)), feature] = np.tile(np.concatenate([[], *(values[v] for v in features)]), len(bases))
    return points, base, feature

"""The classes that trees give rows under many settings of a few features, from one walk down each tree.

A walk carries a bit for each setting, and forks only where a node tests one of those features.
"""

import numpy as np

from xlogic.arrays import Array, Floats, Ints, owners_of
from xlogic.clock import Deadline
from xlogic.compiled import compiled
from xlogic.model.classifier import UNSURE, Classifier
from xlogic.model.trees import LEAF

BITS = 62  # Settings in one walk.
STRIDE = 256  # Rows that go down a tree while it is in the cache.
PLAIN = -1  # In place of bits, at a node that tests another feature.


def clear_classes(model: Classifier, rows: Floats, features: Ints, settings: Ints, deadline: Deadline) -> Array:
    """For each row and each setting of the features' cells: its class, or UNSURE if rounding might decide it.

    Scores are added in another order than the library's, so it takes a lead of twice the margin.
    """
    trees, lead = model.trees, 2 * model.margin + model.rule.blur
    nodes = owners_of(trees.toggle_starts)
    classes = np.empty((len(rows), len(settings)), np.int16)
    for first in range(0, len(settings), BITS):
        some = settings[first : first + BITS]
        rightward = np.where(np.isin(trees.variable, features), 0, PLAIN)
        for v, cells in zip(features, some.T, strict=True):
            own = np.flatnonzero(trees.variable[nodes] == v)
            np.bitwise_xor.at(rightward, nodes[own], (trees.toggles[own, None] <= cells) @ (1 << np.arange(len(some))))
        body = trees.starts, trees.tests, rightward, trees.values, trees.first_score, model.start.astype(float)
        for top in range(0, len(rows), STRIDE):
            deadline.check()
            located = model.grid.locate(rows[top : top + STRIDE])
            classes[top : top + STRIDE, first : first + BITS] = _winners(located, len(some), lead, *body)
    return classes


@compiled
def _winners(
    cells: Ints,
    count: int,
    lead: float,
    roots: Ints,
    tests: tuple[Ints, Ints, Ints, Ints],
    rightward: Ints,
    values: Floats,
    first_score: Ints,
    start: Floats,
) -> Array:
    children, variable, toggle_starts, toggles = tests
    shared, own = np.zeros((len(cells), len(start))), np.zeros((len(cells), len(start), count))
    forks, every = np.empty((count, 2), np.int64), (1 << count) - 1  # Each fork has a setting of its own.
    for tree in range(len(first_score)):
        for row in range(len(cells)):
            node, bits, waiting = roots[tree], every, 0
            while waiting >= 0:
                while variable[node] != LEAF:
                    side, right = 0, bits & rightward[node]
                    if rightward[node] == PLAIN:
                        for toggle in range(toggle_starts[node], toggle_starts[node + 1]):
                            side ^= toggles[toggle] <= cells[row, variable[node]]
                    elif right == bits:
                        side = 1
                    elif right:
                        forks[waiting, 0], forks[waiting, 1] = children[node, 1], right
                        bits, waiting = bits - right, waiting + 1
                    node = children[node, side]
                for place in range(values.shape[1]):
                    k, value = first_score[tree] + place, values[node, place]
                    if bits == every:
                        shared[row, k] += value
                    else:
                        for setting in range(count):
                            own[row, k, setting] += value * (bits >> setting & 1)
                waiting -= 1
                node, bits = forks[waiting, 0], forks[waiting, 1]
    winners = np.empty((len(cells), count), np.int16)
    for row in range(len(cells)):
        for setting in range(count):
            winner, best, second = UNSURE, -np.inf, -np.inf
            for k in range(len(start)):
                score = start[k] + shared[row, k] + own[row, k, setting]
                winner, best, second = k if score > best else winner, max(best, score), max(second, min(best, score))
            winners[row, setting] = winner if best - second > lead else UNSURE
    return winners

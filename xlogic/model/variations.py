"""The classes that trees give rows under many settings of a few features, from one walk down each tree.

A walk carries a bit for each setting, and forks only where a node tests one of those features.
"""

import numpy as np

from xlogic.arrays import Array, Floats, Ints, owners_of
from xlogic.clock import Deadline
from xlogic.compiled import compiled, inlined, unsigned
from xlogic.model.classifier import Classifier
from xlogic.model.decision import UNSURE
from xlogic.model.ensembles import Ensemble
from xlogic.model.trees import LEAF, Tests, side_of

BITS = 62  # The settings in one walk must fit a signed word.
STRIDE = 256  # This many rows go down a tree while it is in the cache.
PLAIN = -1  # It stands in place of bits at a node that tests another feature.


def clear_classes(model: Classifier, rows: Floats, features: Ints, settings: Ints, deadline: Deadline) -> Array:
    """For each row and each setting of the features' cells: its class, or UNSURE if rounding might decide it.

    Scores are added in another order than the library's, so it takes a lead of twice the margin.
    """
    if isinstance(model, Ensemble):  # Its totals are not sums of leaves.
        return np.full((len(rows), len(settings)), UNSURE, np.int16)
    trees, lead = model.trees, np.array(2 * model.margin + model.rule.softmax_tolerance)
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
            scores = _scores(located, len(some), *body).reshape(-1, len(model.start))
            classes[top : top + STRIDE, first : first + BITS] = model.decided(scores, lead).reshape(-1, len(some))
    return classes


@compiled
def _scores(
    cells: Ints,
    count: int,
    roots: Ints,
    tests: Tests,
    rightward: Ints,
    values: Floats,
    first_score: Ints,
    start: Floats,
) -> Floats:
    """The scores of each row under each setting."""
    shared, own = np.zeros((len(cells), len(start))), np.zeros((len(cells), len(start), count))
    ends, scores = np.empty((count, 2), np.int64), np.empty((len(cells), count, len(start)))
    for tree, first in enumerate(first_score):
        for row in range(len(cells)):
            forks = _walk(tests, rightward, roots[tree], cells[row], ends)
            for place in range(values.shape[1]):
                if forks == 1:
                    shared[row, first + place] += values[ends[0, 0], place]
                else:
                    _add_by_setting(values, place, ends[:forks], own[row, first + place])
    for row in range(len(cells)):
        for setting in range(count):
            for k in range(len(start)):
                scores[row, setting, k] = start[k] + shared[row, k] + own[row, k, setting]
    return scores


@inlined
def _walk(tests: Tests, rightward: Ints, root: int, cells: Ints, ends: Ints) -> int:
    """List each leaf that some setting reaches, with those settings as bits. Returns how many there are."""
    children, variable, toggle_starts, toggles = tests
    ends[0, 0], ends[0, 1], done, listed = root, (1 << len(ends)) - 1, 0, 1
    while done < listed:
        node, bits = unsigned(ends[done, 0]), ends[done, 1]
        while variable[node] != LEAF:
            right = bits & rightward[node]
            if rightward[node] == PLAIN:
                side = side_of(toggles, toggle_starts[node], toggle_starts[node + 1], cells[unsigned(variable[node])])
            else:
                side = unsigned(right == bits)
                if 0 < right < bits:
                    ends[listed, 0], ends[listed, 1], listed, bits = children[node, 1], right, listed + 1, bits - right
            node = unsigned(children[node, side])
        ends[done, 0], ends[done, 1], done = node, bits, done + 1
    return listed


@inlined
def _add_by_setting(values: Floats, place: int, ends: Ints, totals: Floats) -> None:
    for k in range(len(ends)):
        value, bits = values[ends[k, 0], place], ends[k, 1]
        for setting in range(len(totals)):
            totals[setting] += value * (bits >> setting & 1)

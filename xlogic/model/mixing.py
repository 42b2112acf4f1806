"""The scores of *mixes*: rows that have taken some of their values from one other row, the *donor*.

Many mixes of a row are scored at once. All of them take the same *shared* features, and mix `k` takes some more of
its own. The rows go down a tree together, as lists that each node partitions, and mix `k` leaves their path only where
a node sends the donor the other way on one of its own features.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.compiled import apart, compiled, inlined, signed, unsigned
from xlogic.model.classifier import Classifier
from xlogic.model.decision import UNSURE, DecisionRule, FirstMaximum
from xlogic.model.network import Network
from xlogic.model.trees import LEAF, Tests, Trees, side_of

KEPT, SHARED = -1, 0  # In place of a mix's number: no mix takes the feature; every mix does, and mix 0 takes no other.
BLOCK_ROWS = 2048  # Long enough lists to pay for a visit to a node, with cells that still fit the cache.
BLOCK_SCORES = 4_000_000  # Blocks are shorter where their scores would take more than these 32 MB.
# A mix's score is a shared sum and a sum of differences, so it is rounded more often than the library's.
ROUNDINGS = 4


class Mixing(NamedTuple):
    """The donor, and for each feature the number of the mix that takes its value, or KEPT or SHARED."""

    donor: Floats
    takers: Ints
    size: int  # The number of mixes of each row, with mix 0.

    def taken(self, mixes: Ints) -> Bools:
        """For each of these mixes, the features that it takes."""
        return np.asarray((self.takers == SHARED) | (self.takers == mixes[:, None]))

    def of(self, rows: Floats, mixes: Ints) -> Floats:
        """One mix of each row."""
        return np.where(self.taken(mixes), self.donor, rows)


def blocks(model: Classifier, rows: int, mixes: int) -> Iterator[slice]:
    """Parts of the rows that are small enough to be mixed at once."""
    size = min(BLOCK_ROWS, 1 + BLOCK_SCORES // (mixes * len(model.start)))
    return (slice(first, first + size) for first in range(0, rows, size))


def mixed_classes(model: Classifier, label: int, rows: Floats, mixing: Mixing) -> tuple[Bools, Bools, Floats]:
    """By mix and row: whether it has a class, whether the library's rounding leaves that sure, and the class's lead."""
    leads, margins = mixed_leads(model, label, rows, mixing)
    has_class, is_sure = leads > 0, np.ones(leads.shape, bool)
    if (close := abs(leads) <= margins + model.rule.softmax_tolerance).any():
        mixes, places = np.nonzero(close)
        classes = model.classify(mixing.of(rows[places], mixes))
        has_class[close], is_sure[close] = classes == label, classes != UNSURE
    return has_class, is_sure, leads


def mixed_leads(model: Classifier, label: int, rows: Floats, mixing: Mixing) -> tuple[Floats, Floats]:
    """By mix and row: how far a class's score is ahead (below 0, behind), and how far rounding may move that."""
    if isinstance(model, Network) and not model.definitions:
        scores, margins = _through_network(model, rows, mixing)
    else:
        is_plain = type(model) is Classifier and not model.definitions
        scores, margins = (_added_up if is_plain else _one_by_one)(model, rows, mixing)
    return _leads(model.rule, scores, label), margins


def leads_of(model: Classifier, label: int, rows: Floats) -> Floats:
    """The same lead for each of some rows as they are."""
    return _leads(model.rule, model.scores(rows := model.completed(rows), model.grid.locate(rows))[0].T, label)


def _leads(rule: DecisionRule, scores: Floats, label: int) -> Floats:
    if isinstance(rule, FirstMaximum):
        return scores[label] - np.delete(scores, label, axis=0).max(axis=0, initial=-np.inf)
    needed = ([scores[ahead] - scores[behind] for ahead, behind, _ in some] for some in rule.disjuncts_for(label))
    return np.max([np.min(differences, axis=0) for differences in needed], axis=0)


def _one_by_one(model: Classifier, rows: Floats, mixing: Mixing) -> tuple[Floats, Floats]:
    """A classifier that is made of others has scores that are not plain sums, and a formula joins features."""
    mixes = (model.completed(mixing.of(rows, np.array([mix]))) for mix in range(mixing.size))
    scores, margins = map(np.array, zip(*(model.scores(some, model.grid.locate(some)) for some in mixes), strict=True))
    return np.moveaxis(scores, 2, 0), np.maximum(
        margins, model.margin if type(model) is Classifier else model.rule.margin
    )


def _through_network(model: Network, rows: Floats, mixing: Mixing) -> tuple[Floats, Floats]:
    """The mixes of a row share most of what its features add to the first layer."""
    rows, donor = mixing.of(rows, np.array([SHARED])), mixing.donor[None]
    cells, donor_cells = model.grid.locate(rows), model.grid.locate(donor)
    values, given = np.nan_to_num(rows), np.nan_to_num(donor)
    shared = model.terms(cells, values)
    scores = [model.onward(shared)]
    for own in (mixing.takers == mix for mix in range(1, mixing.size)):
        change = model.terms(donor_cells[:, own], given[:, own]) - model.terms(cells[:, own], values[:, own])
        scores.append(model.onward(shared + change))
    margins = model.margin + model.errors(cells, values) + model.errors(donor_cells, given)
    return np.moveaxis(np.array(scores), 2, 0), ROUNDINGS * margins


def _added_up(model: Classifier, rows: Floats, mixing: Mixing) -> tuple[Floats, Floats]:
    """The scores by score, mix and row, and a margin for each row."""
    trees, donor, takers = model.trees, mixing.donor[None], mixing.takers
    cells, donor_cells = model.grid.locate(rows), model.grid.locate(donor)
    scores, margins = np.zeros((len(model.start), mixing.size, len(rows))), np.full(len(rows), model.margin)
    _add(scores, trees, cells, donor_cells[0], takers)
    if linear := model.linear:
        values, given = np.nan_to_num(rows), np.nan_to_num(donor)
        for v, mix in enumerate(takers.tolist()):
            own = linear.scores(cells[:, [v]], values[:, [v]]).T
            scores[:, 0] += own
            if mix != KEPT:
                scores[:, mix] += linear.scores(donor_cells[:, [v]], given[:, [v]]).T - own
        margins += 2 * (linear.errors(cells, values) + linear.errors(donor_cells, given)).sum(axis=1)
    scores[:, 0] += model.start[:, None]
    scores[:, 1:] += scores[:, :1]
    return scores, ROUNDINGS * margins


@cache
def warm_up() -> None:
    """Compile the kernel, or load it from the cache."""
    none = np.zeros(0, np.int64)
    _add(np.zeros((0, 0, 0)), Trees.none(), none.reshape(0, 0), none, none)


def _add(scores: Floats, trees: Trees, cells: Ints, donor: Ints, takers: Ints) -> None:
    columns, most = np.ascontiguousarray(cells.T, np.int32), int(np.diff(trees.starts).max(initial=0))
    lists = np.tile(np.arange(len(cells), dtype=np.uint32), (5, 1))
    body = trees.starts, trees.tests, trees.values, trees.first_score
    _add_trees(scores, columns, donor, takers, *body, lists, np.empty((2, most, 5), np.int64))


@compiled
def _add_trees(
    scores: Floats,
    columns: Array,
    donor: Ints,
    takers: Ints,
    starts: Ints,
    tests: Tests,
    values: Floats,
    first_score: Ints,
    lists: Array,
    logs: Ints,
) -> None:
    """Add each tree's leaf to mix 0, and to each other mix the difference that its own leaf makes.

    `lists` and `logs` are room to work in. The first list holds the numbers of all the rows.
    """
    children, variable, _, _ = tests
    rows, forked, spare, leaves, fork_leaves = lists[0], lists[1], lists[2], lists[3], lists[4]
    count, visits, fork_visits = len(rows), logs[0], logs[1]
    for tree, first in enumerate(first_score):
        visited = _descend(tests, columns, donor, takers, signed(SHARED), starts[tree], rows, spare, visits, leaves)
        for place in range(values.shape[1]):
            totals = scores[first + place, 0]
            for row in range(count):
                totals[row] += values[leaves[row], place]
        for visit in range(1, visited):
            low, high, parent, mix = visits[visit, 1], visits[visit, 2], visits[visit, 3], visits[visit, 4]
            if mix > SHARED and _is_first_fork(visits, visit):
                node, some = visits[parent, 0], forked[: high - low]
                for place in range(len(some)):
                    some[place] = rows[low + place]
                child = children[node, _side(tests, node, donor[variable[node]])]
                _descend(tests, columns, donor, takers, mix, child, some, spare, fork_visits, fork_leaves)
                for place in range(values.shape[1]):
                    totals = scores[first + place, mix]
                    for row in some:
                        totals[row] += values[fork_leaves[row], place] - values[leaves[row], place]


@apart
def _descend(
    tests: Tests,
    columns: Array,
    donor: Ints,
    takers: Ints,
    mix: int,
    root: int,
    rows: Array,
    spare: Array,
    visits: Ints,
    leaves: Array,
) -> int:
    """Find the leaf of one mix of each row, and list the visits to nodes. Returns how many there are.

    A visit is a node, the stretch of `rows` that reach it, the parent's visit, and the mix that would have gone to the
    parent's other child, if there is one. `rows` is reordered to make those stretches.
    """
    children, variable, _, _ = tests
    done, listed = signed(0), _listed(visits, signed(0), root, 0, len(rows), -1, KEPT)
    while done < listed:
        node, low, high = visits[done, 0], visits[done, 1], visits[done, 2]
        v = variable[node]
        if v == LEAF:
            for place in range(low, high):
                leaves[rows[place]] = node
        else:
            side = _side(tests, node, donor[v])
            if takers[v] == SHARED or takers[v] == mix:
                middle = low if side else high
            else:
                middle = low + signed(_partition(tests, node, columns[v], rows[low:high], spare))
            listed = _listed(visits, listed, children[node, 0], low, middle, done, takers[v] if side else KEPT)
            listed = _listed(visits, listed, children[node, 1], middle, high, done, KEPT if side else takers[v])
        done += 1
    return listed


@inlined
def _listed(visits: Ints, count: int, node: int, low: int, high: int, parent: int, mix: int) -> int:
    """List a visit if any row makes it. Returns how many are listed."""
    if low < high:
        visits[count, 0], visits[count, 1], visits[count, 2] = node, low, high
        visits[count, 3], visits[count, 4] = parent, mix
    return count + (low < high)


@inlined
def _partition(tests: Tests, node: int, cells: Array, rows: Array, spare: Array) -> int:
    """Put first the rows that go left, and count them. Each is written to both sides, so nothing is mispredicted."""
    _, _, toggle_starts, toggles = tests
    first, end, left, right = toggle_starts[node], toggle_starts[node + 1], unsigned(0), unsigned(0)
    for place in range(len(rows)):
        row = rows[place]
        side = side_of(toggles, first, end, cells[row])
        rows[left], spare[right] = row, row
        left, right = unsigned(left + 1 - side), unsigned(right + side)
    for place in range(right):
        rows[unsigned(left + place)] = spare[place]
    return left


@inlined
def _side(tests: Tests, node: int, cell: int) -> int:
    _, _, toggle_starts, toggles = tests
    return side_of(toggles, toggle_starts[node], toggle_starts[node + 1], cell)


@inlined
def _is_first_fork(visits: Ints, visit: int) -> bool:
    """False if this visit's mix has left the path of these rows further up."""
    earlier = visits[visit, 3]
    while earlier >= 0 and visits[earlier, 4] != visits[visit, 4]:
        earlier = visits[earlier, 3]
    return earlier < 0

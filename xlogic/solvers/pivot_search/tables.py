"""The sets of leaves that do not depend on the row. A set has a word for each tree, and then for each constraint."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats, Ints, starts_of
from xlogic.compiled import compiled, inlined
from xlogic.model.leaves import Leaves
from xlogic.problem.problem import Problem, Sum, floor_of
from xlogic.solvers.bitset_search.parts import ONE, halved, leaf_sizes

BITS = 64
LANES = 16  # A set is padded to a multiple of so many words, since loops over it take that many at once.
NOTHING, EVERYTHING = np.uint64(0), np.uint64(2**64 - 1)
UNITS = 2**28  # Weights are rounded to whole units, of which the largest possible sum has so many.
HUGE = 2**31 - 1  # A tree without a leaf weighs this much, on whichever side refutes the node.
MOST_WORDS = 10_000_000  # The tables for one class take at most 80 MB.


class Tables(NamedTuple):
    """A variable's open cells are halved again and again into parts. Parts 0, 1, ... are the variables."""

    parts: Array  # Their firsts and ends are places in `cells`.
    cells: Ints
    meeting: Array  # For each part, the leaves that allow some of its cells ...
    divided: Array  # ... and those of them that do not allow all.
    merits: Floats  # For each part, how much a leaf that divides it matters, on average.
    weights: Array  # (sums, trees, 66): HUGE, the leaves' weights falling, and -HUGE.
    floors: Ints  # Each rival class has a sum. A point that it wins has at least the floor ...
    ceilings: Ints  # ... and one that keeps the class has at most the ceiling.
    fitting: Array  # (constraints, 64, words): the leaves that share a point with each leaf of a constraint.
    group_of: Ints
    sizes: Ints  # Each group's number of variables ...
    group_merits: Floats  # ... and their mean merit.
    testing: Array  # For each group, the leaves that test it.
    partners: Array  # (groups, trees, 64): the leaves of its tree that a change of the group can lead to from a leaf.


def suits(problem: Problem, groups: Sequence[Sequence[int]]) -> bool:
    """Whether each rival class wins by one sum of small trees, and each variable is in one group."""
    if {len(sums) for sums in problem.disjuncts} != {1} or problem.continuous.any():
        return False
    is_plain = all(len(one.trees) and one.offsets is None and not one.arguments for one in problem.sums)
    sizes = np.append(np.diff(problem.leaves.starts), np.diff(problem.constraints.starts))
    is_small = sizes.max(initial=0) <= BITS and words_for(problem, groups) <= MOST_WORDS
    is_grouped = sorted(v for group in groups for v in group) == list(range(len(problem.space)))
    return is_plain and is_small and is_grouped and _rank_alike(problem.leaves, _weights(problem, problem.leaves))


def words_for(problem: Problem, groups: Sequence[Sequence[int]]) -> int:
    """About how many the tables take."""
    trees, constraints = problem.leaves.tree_count, problem.constraints.tree_count
    sets = 4 * int(problem.space.open.sum()) + BITS * (len(groups) + constraints + len(problem.sums))
    return sets * (trees + constraints + LANES)


def _weights(problem: Problem, leaves: Leaves) -> Floats:
    """Each leaf's weight in each sum."""
    weights = np.zeros((len(problem.sums), len(leaves)))
    for own, total in zip(weights, problem.sums, strict=True):
        own[leaves.of_trees(total.trees)] = total.weights
    return weights


def _ranking(leaves: Leaves, weights: Floats) -> Ints:
    """The leaves, tree by tree, with the heaviest first."""
    return np.lexsort((*-weights, leaves.owners))


def _rank_alike(leaves: Leaves, weights: Floats) -> bool:
    """Whether one order of each tree's leaves serves all sums, as it does if a tree adds to only one class."""
    rises = np.diff(weights[:, _ranking(leaves, weights)], axis=1) > 0
    return not (rises & (np.diff(leaves.owners) == 0)).any()


def tables_for(problem: Problem, groups: Sequence[Sequence[int]]) -> Tables:
    space, trees = problem.space, problem.leaves.tree_count
    constraints = problem.constraints.only(problem.constraints.meeting(space.open, space.grid))
    leaves = Leaves.joined([problem.leaves, constraints])
    weights, bits = _weights(problem, leaves), np.empty(len(leaves), np.int64)
    bits[_ranking(leaves, weights)] = np.arange(len(leaves)) - leaves.starts[leaves.owners]
    # Closed cells are left out, and the runs are told in places among the open ones.
    cells, places = np.flatnonzero(space.open), starts_of(space.open)
    runs = np.column_stack([places[leaves.runs], space.grid.owners[leaves.runs[:, 0]]])
    boxes, starts = Boxes(leaves.owners, bits, leaves.run_starts, runs), places[space.grid.starts]
    parts, merits = _parts(boxes, starts, leaf_sizes(leaves, weights.sum(axis=0))[leaves.run_owners])
    meeting, divided = _sets_of_parts(boxes, parts, starts, -(-leaves.tree_count // LANES) * LANES)
    sizes = np.array(list(map(len, groups)))
    group_of = np.repeat(np.arange(len(groups)), sizes)[np.argsort([v for group in groups for v in group])]
    by_group = group_of, sizes, np.bincount(group_of, merits[: len(space)], len(groups)) / np.maximum(sizes, 1)
    fitting, testing, partners = _sets_of_leaves(boxes, parts, meeting, group_of, len(groups), trees)
    fitting = fitting[: constraints.tree_count].copy()  # The padding is no constraint.
    sums = (_in_units(problem, total, own, bits) for total, own in zip(problem.sums, weights, strict=True))
    tables, floors, ceilings = map(np.array, zip(*sums, strict=True))
    of_sums = tables, floors, ceilings
    return Tables(parts, cells, meeting, divided, merits, *of_sums, fitting, *by_group, testing, partners)


class Boxes(NamedTuple):
    """Each leaf's word, its bit and its runs. A run is a first place, an end and a variable."""

    words: Ints
    bits: Ints
    run_starts: Ints
    runs: Ints


def _in_units(problem: Problem, total: Sum, weights: Floats, bits: Ints) -> tuple[Array, int, int]:
    """A sum's weights, floor and ceiling. The last two allow a unit for the rounding of each tree."""
    leaves, quantum = problem.leaves, problem.quanta.min(initial=1.0)
    unit, table = total.scale(leaves) / UNITS, np.full((leaves.tree_count, BITS + 2), -HUGE, np.int32)
    table[:, 0], table[leaves.owners, bits[: len(leaves)] + 1] = HUGE, np.round(weights[: len(leaves)] / unit)
    floor = floor_of(total, quantum)
    ends = np.clip(np.array([floor, floor if quantum else total.margin - total.constant]) / unit, -2 * UNITS, 2 * UNITS)
    return table, int(ends[0]) - leaves.tree_count - 1, int(ends[1]) + leaves.tree_count + 1


def _parts(boxes: Boxes, starts: Ints, sizes: Floats) -> tuple[Array, Floats]:
    """The parts, and the mean size of the leaves that have an end within each."""
    ends = boxes.runs[:, :2].ravel()
    cuts, counts = (np.bincount(ends, amounts, starts[-1] + 1) for amounts in (sizes.repeat(2), None))
    parts = halved(starts, cuts + cuts.mean() / 100 + 1e-100)
    cuts, counts = (np.cumsum(one)[parts["end"] - 1] - np.cumsum(one)[parts["first"]] for one in (cuts, counts))
    return parts, np.maximum(cuts, 1e-100) / np.maximum(counts, 1)


@compiled
def _sets_of_parts(boxes: Boxes, parts: Array, starts: Ints, words: int) -> tuple[Array, Array]:
    """Each cell's set comes from the one before it, by the bits that change there. A part's comes from its halves."""
    changes, untested = np.zeros((starts[-1] + 1, words), np.uint64), np.zeros((len(starts) - 1, words), np.uint64)
    for leaf, word in enumerate(boxes.words):
        bit = ONE << np.uint64(boxes.bits[leaf])
        for v in range(len(untested)):
            untested[v, word] |= bit
        for run in range(boxes.run_starts[leaf], boxes.run_starts[leaf + 1]):
            untested[boxes.runs[run, 2], word] &= ~bit
            changes[boxes.runs[run, 0], word] ^= bit
            changes[boxes.runs[run, 1], word] ^= bit
    for place in range(1, len(changes)):
        for word in range(words):
            changes[place, word] ^= changes[place - 1, word]
    meeting, divided = np.empty((len(parts), words), np.uint64), np.zeros((len(parts), words), np.uint64)
    for p in range(len(parts) - 1, -1, -1):
        half, v = parts[p].halves, np.searchsorted(starts, parts[p].first, side="right") - 1
        for word in range(words):
            if half:
                one, other = meeting[half, word], meeting[half + 1, word]
                meeting[p, word] = one | other
                divided[p, word] = (one ^ other) | divided[half, word] | divided[half + 1, word]
            else:
                meeting[p, word] = changes[parts[p].first, word] | untested[v, word]
    return meeting, divided


@compiled
def _sets_of_leaves(
    boxes: Boxes, parts: Array, meeting: Array, group_of: Ints, groups: int, trees: int
) -> tuple[Array, Array, Array]:
    """The tables `fitting`, `testing` and `partners`."""
    words = meeting.shape[1]
    fitting, testing = np.full((words - trees, BITS, words), EVERYTHING), np.zeros((groups, words), np.uint64)
    partners, overlaps = np.full((groups, trees, BITS), EVERYTHING), np.empty(len(boxes.runs), np.uint64)
    for leaf, own in enumerate(boxes.words):
        first, end, bit = boxes.run_starts[leaf], boxes.run_starts[leaf + 1], boxes.bits[leaf]
        for word in range(own, own + 1) if own < trees else range(words):
            _find_overlaps(boxes.runs[first:end], parts, meeting, word, overlaps)
            for run in range(first, end):
                group = group_of[boxes.runs[run, 2]]
                testing[group, own] |= ONE << np.uint64(bit)
                if own >= trees:
                    fitting[own - trees, bit, word] &= overlaps[run - first]
                for other in range(first, end if own < trees else first):
                    if group_of[boxes.runs[other, 2]] != group:
                        partners[group, own, bit] &= overlaps[other - first]
    return fitting, testing, partners


@inlined
def _find_overlaps(runs: Ints, parts: Array, meeting: Array, word: int, overlaps: Array) -> None:
    """For each run of one leaf, the leaves of a word that share a cell with that leaf in the run's variable."""
    opening, found = 0, NOTHING
    for run in range(len(runs)):
        place, end, v = runs[run, 0], runs[run, 1], runs[run, 2]
        while place < end:  # The run is covered by the largest parts that fit in it.
            part = v
            while parts[part].first < place or parts[part].end > end:
                half = np.int64(parts[part].halves)
                part = half + (parts[half].end <= place)
            found, place = found | meeting[part, word], np.int64(parts[part].end)
        if run + 1 == len(runs) or runs[run + 1, 2] != v:
            for own in range(opening, run + 1):
                overlaps[own] = found
            opening, found = run + 1, NOTHING

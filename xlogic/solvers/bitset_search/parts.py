"""Each variable's cells, halved again and again into *parts*, and the leaves that each part allows."""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, starts_of
from xlogic.compiled import compiled, inlined
from xlogic.model.leaves import Leaves
from xlogic.model.space import Space
from xlogic.problem.problem import ALWAYS, OWN_ROUNDING, Problem, floor_of

# Parts 0, 1, ... are the variables. `halves` is the first of two parts, or 0 for a single cell.
PART = np.dtype([("first", "u4"), ("end", "u4"), ("halves", "u4"), ("merit", "f8")], align=True)
ONE = np.uint64(1)
FEW_HALVINGS = 64


class Tables(NamedTuple):
    """The parts and the leaves.

    A set of leaves has bits for each sum, where each tree has its own words, best leaf first.
    """

    parts: Array
    ends: Array
    end_starts: Ints
    bits: Array  # (leaves, sums): where each leaf is.
    tree_words: Array
    weights: Floats  # (sums, bits)
    floors: Floats
    possible: Bools  # The cells that the constraints leave.


def has_few_points(space: Space) -> bool:
    """The plain bound loosens with each number that is free, and this is about where it stops being of use."""
    return bool(np.log2(np.add.reduceat(space.open, space.grid.starts[:-1]).clip(1)).sum() <= FEW_HALVINGS)


def tables_for(problem: Problem) -> Tables:
    disjunct, grid, leaves = (
        problem.disjuncts[0] or (ALWAYS,),
        problem.space.grid,
        Leaves.joined([problem.leaves, problem.constraints]),
    )
    weights, floors, quantum = (
        np.zeros((len(disjunct), len(leaves))),
        np.empty(len(disjunct)),
        problem.quanta.min(initial=1.0),
    )
    for j, total in enumerate(disjunct):
        weights[j, leaves.of_trees(total.trees)] = total.weights
        floors[j] = floor_of(total, quantum) - OWN_ROUNDING * total.scale(leaves)
    sizes, possible = leaf_sizes(leaves, weights[0]), problem.constraints.supporting(problem.space.open, grid)
    if problem.constraints.tree_count:
        dead = ~leaves.meeting(possible, grid)
        weights[:, dead], sizes[dead] = -np.inf, 0.0
    ends, end_starts = leaves.ends(grid)
    cuts = np.diff(np.append(0.0, sizes[ends["leaf"]].cumsum())[end_starts])
    parts = halved(grid.starts, cuts + cuts.mean() / 100 + 1e-100)
    return Tables(parts, ends, end_starts, *_ranked(leaves, weights), floors, possible)


def leaf_sizes(leaves: Leaves, weights: Floats) -> Floats:
    """How much each leaf matters: more if its weight is unusual, and less if its box is small."""
    trees = leaves.owners
    spreads = abs(weights - np.bincount(trees, weights)[trees] / np.diff(leaves.starts)[trees])
    return (spreads + spreads.sum() / (2 * len(spreads) + 1)) * 0.5 ** np.diff(leaves.run_starts)


def _ranked(leaves: Leaves, weights: Floats) -> tuple[Array, Array, Floats]:
    """Each leaf's bits, each tree's first word, and each bit's weight. A tree has at least one bit to spare."""
    tree_words = starts_of(np.diff(leaves.starts) // 64 + 1)
    places = np.arange(len(leaves)) + (64 * tree_words - leaves.starts)[leaves.owners]
    trees = leaves.owners.astype(np.min_scalar_type(leaves.tree_count))  # Small integers sort fastest.
    bits, ranked = np.empty(weights.shape[::-1], np.uint32), np.full((len(weights), 64 * tree_words[-1]), -np.inf)
    for j, own in enumerate(weights):
        order = np.argsort(-own)
        order = order[np.argsort(trees[order], kind="stable")]
        bits[order, j], ranked[j, places] = places, own[order]
    return bits, tree_words[:-1].astype(np.uint32), ranked


@compiled
def halved(starts: Ints, cuts: Floats) -> Array:
    """Halve each part at the median of its cuts, weighted by size.

    Its merit is their total, a little less if it is wide.
    """
    variables, passed = len(starts) - 1, np.cumsum(cuts)
    parts, count = np.zeros(2 * starts[-1] - variables, PART), variables
    for p in range(len(parts)):
        part = parts[p]
        if p < variables:
            part.first, part.end = starts[p], starts[p + 1]
        first, end = np.int64(part.first), np.int64(part.end)
        if end - first > 1:
            cut = first + 1 + np.searchsorted(passed[first + 1 : end - 1], (passed[first] + passed[end - 1]) / 2)
            part.halves, part.merit = count, (passed[end - 1] - passed[first]) * (end - first - 1) ** -0.1
            parts[count].first, parts[count].end = first, cut
            parts[count + 1].first, parts[count + 1].end = cut, end
            count += 2
    return parts


@inlined
def narrow(t: Tables, whole: int, half: int, allowed: Array) -> None:
    """Turn the leaves that a part allows into those of its half. Only leaves with an end inside it can differ."""
    first, end = t.parts[half].first, t.parts[half].end
    inside = t.ends[t.end_starts[t.parts[whole].first + 1] : t.end_starts[t.parts[whole].end]]
    for j in range(len(allowed)):
        words = allowed[j]
        for run in inside:
            bit = np.uint64(t.bits[run.leaf, j])
            words[bit >> 6] &= ~(ONE << (bit & 63))
        for run in inside:
            bit = np.uint64(t.bits[run.leaf, j])
            words[bit >> 6] |= np.uint64((run.low < end) & (first < run.high)) << (bit & 63)

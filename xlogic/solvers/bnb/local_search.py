"""Local search for witnesses, by coordinate ascent (hill climbing), with one point for each disjunct.

Each leaf has a count of the variables that keep the point out of it, held as bit-sliced counters. The leaves that one
move of v can reach are those that only v keeps it out of, so the sum's value at every cell of v takes one pass over
those.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.compiled import apart, inlined, unsigned
from xlogic.solvers.bnb.decoding import REWARD, floor_of
from xlogic.solvers.bnb.index import ONE, Index, fetch, packed
from xlogic.solvers.bnb.range_maximum import clear, copy
from xlogic.solvers.bnb.state import Disjuncts

CLOSING = 0.05  # A round that closes less than this share of the gap is not worth another.
GAP = np.dtype([("gap", "f8"), ("risen", "f8")])  # How far a sum is below its floor, and its gain in the last round.


class Points(NamedTuple):
    """Each disjunct's sum, and its point. After those points comes the instance, where they all start."""

    sums: Array
    members: Array  # (disjuncts, words): the leaves of its trees.
    shifts: Ints  # (disjuncts, trees): leaf + shift is the leaf's place in `weights`.
    weights: Floats
    cells: Ints  # (disjuncts + 1, variables)
    allowed: Array  # (disjuncts + 1, variables, words): a point has its own only where it has moved.
    misses: Array  # (disjuncts + 1, digits, words): in binary, how many variables keep the point out of each leaf.
    gaps: Array
    scratch: Array  # (2, words)
    profile: Floats


def points_for(index: Index, disjuncts: Disjuncts) -> Points:
    """Each disjunct must have one sum."""
    count, (variables, words), trees = len(disjuncts.disjuncts), index.ranks.shape, index.leaves["tree"]
    shifts = np.zeros((count, trees.max(initial=0) + 1), np.int64)
    members = np.zeros((count, len(trees)), bool)
    for w, disjunct in enumerate(disjuncts.disjuncts):
        terms = disjuncts.terms[disjunct["first_term"] : disjunct["end_term"]]
        shifts[w, terms["tree"]], members[w] = terms["shift"], np.isin(trees, terms["tree"])
    return Points(
        *(disjuncts.sums[:, 0].copy(), packed(members), shifts),
        weights=disjuncts.disjunct_weights[0],
        cells=np.full((count + 1, variables), -1),
        allowed=np.full((count + 1, variables, words), ~np.uint64(0)),
        misses=np.zeros((count + 1, index.digits, words), np.uint64),
        gaps=np.zeros(count + 1, GAP),
        scratch=np.zeros((2, words), np.uint64),
        profile=np.zeros(index.starts[-1] + 1),
    )


@intrinsic
def ones_in(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, given: builder.ctpop(given[0])


@inlined
def _keeper(p: Points, disjunct: int, v: int) -> int:
    """The point whose bit set for a variable is current: the instance's, unless this one has moved in it."""
    return len(p.cells) - 1 if p.cells[disjunct, v] == p.cells[len(p.cells) - 1, v] else disjunct


@inlined
def move(index: Index, p: Points, disjunct: int, v: int, cell: int) -> None:
    before, changed, entered = p.allowed[_keeper(p, disjunct, v), v], p.scratch[0], p.scratch[1]
    fetch(index.snapshots, cell, entered)
    for word in range(len(changed)):
        changed[word] = before[word] ^ entered[word]
    copy(entered, p.allowed[disjunct, v])
    p.cells[disjunct, v] = cell
    _recount(p.misses[disjunct], changed, entered)


@apart
def go_to(index: Index, p: Points, disjunct: int, cells: Ints, variables: Ints) -> bool:
    """Returns whether the point moved."""
    moved = False
    for v in variables:
        if p.cells[disjunct, v] != cells[v]:
            move(index, p, disjunct, v, cells[v])
            moved = True
    return moved


@inlined
def go_to_instance(index: Index, p: Points, instance: Ints) -> None:
    """Put the instance at these cells, and every disjunct's point there too."""
    last = len(p.sums)
    for v in range(len(instance)):
        if p.cells[last, v] != instance[v]:
            move(index, p, last, v, instance[v])
    for disjunct in range(last):
        copy(instance, p.cells[disjunct])
        for place in range(p.misses.shape[1]):
            copy(p.misses[last, place], p.misses[disjunct, place])
        is_witness(index, p, disjunct)
        p.gaps[disjunct].risen = np.inf


@inlined
def _recount(misses: Array, carry: Array, entered: Array) -> None:
    """Of the leaves in `carry`, those entered have one miss fewer, and the others one more."""
    for place in range(len(misses)):
        digit = misses[place]
        for word in range(len(carry)):
            old, carried = digit[word], carry[word]
            digit[word], carry[word] = old ^ carried, carried & (old ^ entered[word])


@inlined
def _missed_at_most_once(p: Points, disjunct: int) -> None:
    near = p.scratch[0]
    copy(p.members[disjunct], near)
    for place in range(1, p.misses.shape[1]):
        digit = p.misses[disjunct, place]
        for word in range(len(near)):
            near[word] &= ~digit[word]


@inlined
def is_witness(index: Index, p: Points, disjunct: int) -> bool:
    """Measure a disjunct's point afresh. Only this must be right, since all else here merely proposes points."""
    _missed_at_most_once(p, disjunct)
    total, quantum, constraints, goal = 0.0, 1.0, 0, p.sums[disjunct]
    for word in range(p.scratch.shape[1]):
        reached = p.scratch[0, word] & ~p.misses[disjunct, 0, word]
        while reached:
            member = unsigned(64 * word + trailing_zeros(reached))  # type: ignore[call-arg]
            leaf, reached = index.leaves[member], reached & (reached - ONE)
            total += p.weights[unsigned(member + p.shifts[disjunct, leaf.tree])]
            quantum, constraints = min(quantum, leaf.quantum), constraints + (leaf.tree >= index.constraints)
    p.gaps[disjunct].gap = floor_of(goal, quantum) + (0.0 if quantum else 2 * goal.margin) - total
    return p.gaps[disjunct].gap <= 0 and constraints == index.trees - index.constraints


@inlined
def _list_along(index: Index, p: Points, disjunct: int, v: int) -> bool:
    """Leave in the scratch the leaves that test a variable and that all the others allow. False if there are none."""
    _missed_at_most_once(p, disjunct)
    near, once, tested, allowed = (
        p.scratch[0],
        p.misses[disjunct, 0],
        index.tested[v],
        p.allowed[_keeper(p, disjunct, v), v],
    )
    some = np.uint64(0)
    for word in range(len(near)):
        near[word] &= tested[word] & (once[word] ^ allowed[word])
        some |= near[word]
    return some != 0


@inlined
def _add_differences(index: Index, p: Points, disjunct: int, v: int, reward: float) -> None:
    """Note by how much the sum changes on entering each cell. A constraint's leaf is worth the reward."""
    tested, ranks = index.tested[v], index.ranks[v]
    near, shifts, profile = p.scratch[0], p.shifts[disjunct], p.profile
    for word in range(len(near)):
        left = near[word]
        while left:
            span = index.spans[ranks[word] + ones_in(tested[word] & ~left & (left - ONE))]  # type: ignore[call-arg]
            place = 64 * word + np.int64(trailing_zeros(left)) + shifts[span.tree]  # type: ignore[call-arg]
            weight, left = p.weights[unsigned(place)] + reward * (span.tree >= index.constraints), left & (left - ONE)
            while True:
                profile[span.low] += weight
                profile[span.high] -= weight
                if not span.next:
                    break
                span = index.spans[span.next]


@inlined
def improve(index: Index, p: Points, disjunct: int, v: int, box: Bools) -> float:
    """Move a variable to its best cell that keeps the constraints, and return the gain."""
    if not _list_along(index, p, disjunct, v):
        return 0.0
    first, end, reward = index.starts[v], index.starts[v + 1], REWARD * p.sums[disjunct].scale
    profile, is_open = p.profile[first:end], box[first:end]
    clear(profile)
    _add_differences(index, p, disjunct, v, reward)
    value, top, best = 0.0, -np.inf, 0
    for place in range(len(profile)):
        value += profile[place]
        profile[place] = value
        if value > top and is_open[place]:
            top, best = value, place
    gain = top - p.profile[p.cells[disjunct, v]]
    if not gain > 1e-12 * reward:
        return 0.0
    move(index, p, disjunct, v, first + best)
    p.gaps[disjunct].gap -= gain
    return gain


@apart
def hill_climb(index: Index, p: Points, disjunct: int, free: Ints, box: Bools, widest: float) -> bool:
    """Go round the free variables while the gap is closing and not too wide. Returns whether a witness is reached."""
    own = p.gaps[disjunct]
    while 0 < own.gap < min(own.risen / CLOSING, widest):
        own.risen = 0.0
        for v in free:
            own.risen += improve(index, p, disjunct, v, box) if own.gap > 0 else 0.0
    return own.gap <= 0 and is_witness(index, p, disjunct)

"""For each way, a good point of a box, improved one variable at a time."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.compiled import step, unsigned
from xlogic.engines.search.index import ONE, Index, fetch, packed
from xlogic.engines.search.points import floor_of
from xlogic.engines.search.segments import clear, copy
from xlogic.engines.search.state import Ways

CLOSING = 0.05  # The least gain, as a share of the gap, that is worth another round.
CLIMBER = np.dtype([("gap", "f8"), ("risen", "f8")])  # How far its sum is from 0, and its gain since the last climb.


class Points(NamedTuple):
    """Each way's sum, and its point. After the ways' points comes the origin, where they all start."""

    sums: Array
    members: Array  # (ways, words): the leaves of its trees.
    shifts: Ints  # (ways, trees): leaf + shift is the leaf's place in `weights`.
    weights: Floats
    cells: Ints  # (ways + 1, variables)
    allowed: Array  # (ways + 1, variables, words): a way has its own only away from the origin.
    misses: Array  # (ways + 1, digits, words): in binary, how many variables keep the point out of each leaf.
    climbers: Array
    scratch: Array  # (2, words)
    profile: Floats


def points_for(index: Index, ways: Ways) -> Points:
    """Each way must have one sum."""
    count, (variables, words), trees = len(ways.ways), index.ranks.shape, index.leaves["tree"]
    shifts = np.zeros((count, trees.max(initial=0) + 1), np.int64)
    members = np.zeros((count, len(trees)), bool)
    for w, way in enumerate(ways.ways):
        terms = ways.terms[way["first_term"] : way["end_term"]]
        shifts[w, terms["tree"]], members[w] = terms["shift"], np.isin(trees, terms["tree"])
    return Points(
        *(ways.sums[:, 0].copy(), packed(members), shifts),
        weights=ways.way_weights[0],
        cells=np.full((count + 1, variables), -1),
        allowed=np.full((count + 1, variables, words), ~np.uint64(0)),
        misses=np.zeros((count + 1, index.digits, words), np.uint64),
        climbers=np.zeros(count + 1, CLIMBER),
        scratch=np.zeros((2, words), np.uint64),
        profile=np.zeros(index.starts[-1] + 1),
    )


@intrinsic
def ones_in(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, given: builder.ctpop(given[0])


@step
def _keeper(p: Points, way: int, v: int) -> int:
    return len(p.cells) - 1 if p.cells[way, v] == p.cells[len(p.cells) - 1, v] else way


@step
def move(index: Index, p: Points, way: int, v: int, cell: int) -> None:
    before, changed, entered = p.allowed[_keeper(p, way, v), v], p.scratch[0], p.scratch[1]
    fetch(index.snapshots, cell, entered)
    for word in range(len(changed)):
        changed[word] = before[word] ^ entered[word]
    copy(entered, p.allowed[way, v])
    p.cells[way, v] = cell
    _recount(p.misses[way], changed, entered)


@step
def go_to(index: Index, p: Points, way: int, cells: Ints, variables: Ints) -> bool:
    """Returns whether the point moved."""
    moved = False
    for v in variables:
        if p.cells[way, v] != cells[v]:
            move(index, p, way, v, cells[v])
            moved = True
    return moved


@step
def go_home(index: Index, p: Points, home: Ints) -> None:
    """Put every way's point at the origin, and that at these cells."""
    origin = len(p.sums)
    for v in range(len(home)):
        if p.cells[origin, v] != home[v]:
            move(index, p, origin, v, home[v])
    for way in range(origin):
        copy(home, p.cells[way])
        for place in range(p.misses.shape[1]):
            copy(p.misses[origin, place], p.misses[way, place])
        is_witness(index, p, way)
        p.climbers[way].risen = np.inf


@step
def _recount(misses: Array, carry: Array, entered: Array) -> None:
    """Of the leaves in `carry`, those entered have one miss fewer, and the others one more."""
    for place in range(len(misses)):
        digit = misses[place]
        for word in range(len(carry)):
            old, carried = digit[word], carry[word]
            digit[word], carry[word] = old ^ carried, carried & (old ^ entered[word])


@step
def _missed_at_most_once(p: Points, way: int) -> None:
    near = p.scratch[0]
    copy(p.members[way], near)
    for place in range(1, p.misses.shape[1]):
        digit = p.misses[way, place]
        for word in range(len(near)):
            near[word] &= ~digit[word]


@step
def is_witness(index: Index, p: Points, way: int) -> bool:
    """Measure a way's point afresh. Only this needs to be right: all else is guesswork."""
    _missed_at_most_once(p, way)
    total, grain, rules, goal = 0.0, 1.0, 0, p.sums[way]
    for word in range(p.scratch.shape[1]):
        reached = p.scratch[0, word] & ~p.misses[way, 0, word]
        while reached:
            member = unsigned(64 * word + trailing_zeros(reached))  # type: ignore[call-arg]
            leaf, reached = index.leaves[member], reached & (reached - ONE)
            total += p.weights[unsigned(member + p.shifts[way, leaf.tree])]
            grain, rules = min(grain, leaf.grain), rules + (leaf.tree >= index.rules)
    p.climbers[way].gap = floor_of(goal, grain) + (0.0 if grain else 2 * goal.margin) - total
    return p.climbers[way].gap <= 0 and rules == index.trees - index.rules


@step
def _list_along(index: Index, p: Points, way: int, v: int) -> bool:
    """Leave in the scratch the leaves that test a variable and that all the others allow. Are there any?"""
    _missed_at_most_once(p, way)
    near, once, tested, allowed = p.scratch[0], p.misses[way, 0], index.tested[v], p.allowed[_keeper(p, way, v), v]
    some = np.uint64(0)
    for word in range(len(near)):
        near[word] &= tested[word] & (once[word] ^ allowed[word])
        some |= near[word]
    return some != 0


@step
def _add_steps(index: Index, p: Points, way: int, v: int, bonus: float) -> None:
    """Note by how much the sum changes on entering each cell. A leaf of a rule is worth a bonus."""
    tested, ranks = index.tested[v], index.ranks[v]
    near, shifts, profile = p.scratch[0], p.shifts[way], p.profile
    for word in range(len(near)):
        left = near[word]
        while left:
            span = index.spans[ranks[word] + ones_in(tested[word] & ~left & (left - ONE))]  # type: ignore[call-arg]
            place = 64 * word + np.int64(trailing_zeros(left)) + shifts[span.tree]  # type: ignore[call-arg]
            weight, left = p.weights[unsigned(place)] + bonus * (span.tree >= index.rules), left & (left - ONE)
            while True:
                profile[span.low] += weight
                profile[span.high] -= weight
                if not span.next:
                    break
                span = index.spans[span.next]


@step
def improve(index: Index, p: Points, way: int, v: int, box: Bools) -> float:
    """Move a variable to its best cell that keeps the rules, and return the gain."""
    if not _list_along(index, p, way, v):
        return 0.0
    first, end, bonus = index.starts[v], index.starts[v + 1], 4 * p.sums[way].scale
    profile, is_open = p.profile[first:end], box[first:end]
    clear(profile)
    _add_steps(index, p, way, v, bonus)
    value, top, best = 0.0, -np.inf, 0
    for place in range(len(profile)):
        value += profile[place]
        profile[place] = value
        if value > top and is_open[place]:
            top, best = value, place
    gain = top - p.profile[p.cells[way, v]]
    if not gain > 1e-12 * bonus:
        return 0.0
    move(index, p, way, v, first + best)
    p.climbers[way].gap -= gain
    return gain


@step
def climb(index: Index, p: Points, way: int, free: Ints, box: Bools, widest: float) -> bool:
    """Go round the free variables while the gap is closing and not too wide. Is a witness reached?"""
    climber = p.climbers[way]
    while 0 < climber.gap < min(climber.risen / CLOSING, widest):
        climber.risen = 0.0
        for v in free:
            climber.risen += improve(index, p, way, v, box) if climber.gap > 0 else 0.0
    return climber.gap <= 0 and is_witness(index, p, way)

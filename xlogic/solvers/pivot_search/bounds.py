"""What refutes a node: the constraints, the plain bound on each point's sum, and the one on their difference."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from xlogic.arrays import Array, Ints
from xlogic.compiled import inlined, signed, unsigned
from xlogic.solvers.bitset_search.parts import ONE
from xlogic.solvers.pivot_search.state import FLIPS, KEEPS, NO_GROUP, State, intersect
from xlogic.solvers.pivot_search.tables import BITS, HUGE, NOTHING


@inlined
def propagate(s: State, depth: int) -> tuple[bool, bool]:
    """Keep the leaves that fit each constraint. Returns whether every one still has a leaf, and if any has lost one."""
    t, trees, is_changed = s.tables, s.gains.shape[1], False
    for point in range(2):
        live, seen, is_due = s.live[depth, point], s.seen, True
        for k in range(len(seen)):
            seen[k] = s.live[depth - 1, point, trees + k] if depth > 1 else NOTHING
        while is_due:
            is_due = False
            for k in range(len(seen)):
                if not live[trees + k]:
                    return False, True
                if live[trees + k] != seen[k]:
                    seen[k], is_due, is_changed = live[trees + k], True, True
                    _keep_fitting(live, t.fitting[k], seen[k])
    return True, is_changed


@inlined
def _keep_fitting(live: Array, fitting: Array, leaves: int) -> None:
    """It only tightens the bounds, and is worth its time once a constraint is down to two leaves."""
    first, last = fitting[_first(leaves)], fitting[_after_last(leaves) - ONE]
    others = leaves & (leaves - ONE)
    if not others & (others - ONE):
        for word in range(len(live)):
            live[word] &= first[word] | last[word]


@inlined
def count_owed(s: State, depth: int) -> int:
    """How many of the unpaid groups some constraint does not let stay."""
    owed = 0
    for group in range(len(s.staying)):
        is_broken = False
        for word in range(s.gains.shape[1], s.gains.shape[1] + len(s.seen)):
            is_broken |= (s.live[depth, FLIPS, word] & s.staying[group, word]) == 0
            is_broken |= (s.live[depth, KEEPS, word] & s.staying[group, word]) == 0
        owed += is_broken and not s.paid[depth, group]
    return owed


@inlined
def may_hold(s: State, depth: int) -> bool:
    """Whether the bounds leave room for a pair."""
    t, progress = s.tables, s.progress[0]
    if _highest(s, depth) < t.floors[progress.rival]:
        return False
    return progress.group == NO_GROUP or (_may_keep(s, depth, t.ceilings) and _may_rise(s, depth))


@inlined
def is_sure(s: State, depth: int) -> bool:
    """Whether the points of a node with one leaf in each tree are a pair, however the library rounds."""
    t, progress = s.tables, s.progress[0]
    flips = _highest(s, depth) > t.ceilings[progress.rival]
    return flips and (progress.group == NO_GROUP or _may_keep(s, depth, t.floors))


@inlined
def _highest(s: State, depth: int) -> int:
    weights, flips, total = s.tables.weights[s.progress[0].rival], s.live[depth, FLIPS], 0
    for tree in range(len(weights)):
        total += weights[tree, _first(flips[tree]) + ONE]
    return total


@inlined
def _may_keep(s: State, depth: int, limits: Ints) -> bool:
    """Whether each sum's lowest value is within its limit."""
    keeps = s.live[depth, KEEPS]
    for rival in range(len(limits)):
        weights, total = s.tables.weights[rival], 0
        for tree in range(len(weights)):
            total += weights[tree, _after_last(keeps[tree])]
        if total > limits[rival]:
            return False
    return True


@inlined
def _may_rise(s: State, depth: int) -> bool:
    """The difference cut. A tree's best pair of leaves is sought again only once one of the two is lost."""
    t, keeps, flips = s.tables, s.live[depth, KEEPS], s.live[depth, FLIPS]
    kept, flipped, gains = s.best[depth, KEEPS], s.best[depth, FLIPS], s.gains[depth]
    doubt = t.ceilings[s.progress[0].rival] - t.floors[s.progress[0].rival]
    epsilon, rise, count = 2 * doubt, 0, 0
    above = s.frames[depth - 1].bounded
    intersect(kept, s.best[above, KEEPS], keeps)
    intersect(flipped, s.best[above, FLIPS], flips)
    for tree in range(len(gains)):
        gains[tree] = s.gains[above, tree]
        rise += gains[tree]
    for tree in range(len(gains)):
        s.stale[unsigned(count)] = tree
        count += (kept[tree] == 0) | (flipped[tree] == 0)
    for tree in s.stale[:count]:
        rise -= gains[tree]
        gains[tree], kept[tree], flipped[tree] = _best_pair(s, tree, keeps[tree], flips[tree], epsilon)
        rise += gains[tree]
        if rise < epsilon - doubt:
            return False
    return True


@inlined
def _best_pair(s: State, tree: int, keeps: int, flips: int, epsilon: int) -> tuple[int, int, int]:
    """The most that a tree gains by a change of the group, and the leaves. Two leaves gain an epsilon more than one."""
    t, group = s.tables, unsigned(s.progress[0].group)
    weights, testing = t.weights[unsigned(s.progress[0].rival), tree], keeps & t.testing[group, tree]
    kept = flipped = keeps & ~testing
    best = 0 if kept else -HUGE
    while testing:
        bit = _first(testing)
        reached = flips & t.partners[group, tree, bit]
        gain = signed(weights[_first(reached) + ONE]) - weights[bit + ONE]
        gain += epsilon if reached != ONE << bit else 0
        if gain > best:
            best, kept, flipped = gain, ONE << bit, reached & ~(reached - ONE)
        testing &= testing - ONE
        s.progress[0].work += 1
    return best, kept, flipped


@inlined
def _first(leaves: int) -> int:
    """The bit of the heaviest leaf, or 64 if there is none."""
    return np.uint64(trailing_zeros(leaves))  # type: ignore[call-arg, return-value]


@inlined
def _after_last(leaves: int) -> int:
    """One more than the bit of the lightest leaf, or 0 if there is none."""
    return np.uint64(BITS) - np.uint64(leading_zeros(leaves))  # type: ignore[call-arg, return-value]

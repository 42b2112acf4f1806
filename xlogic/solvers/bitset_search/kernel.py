"""The depth-first loop. It stops after a set amount of work and can be resumed."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xlogic.arrays import Array, Floats, Ints
from xlogic.compiled import compiled, inlined, signed, unsigned
from xlogic.solvers.bitset_search.parts import Tables, narrow

EXHAUSTED, FOUND, PAUSED, FULL = range(4)
FRAME = np.dtype([("spent", "f8"), ("variable", "i8"), ("tried", "i8")])
PROGRESS = np.dtype([("depth", "i8"), ("work", "i8"), ("stored", "i8"), ("sharpest", "i8")])
UNDECIDED_COST = 2.0  # A part whose halves differ in cost is halved sooner, since one of them uses up budget.


class Memory(NamedTuple):
    """The stack of boxes, and the bit sets that have been worked out so far."""

    costs: Floats  # For each part, that of its cheapest open cell.
    slots: Array  # For each part, where `allowed` has its leaves; 0, which holds every leaf, until they are needed.
    allowed: Array
    frames: Array
    at: Array  # (depths, variables): the part that each is in.
    live: Array  # (depths, sums, words)
    entered: Array  # The slots of the parts that the newest frame moved to.
    progress: Array


@compiled
def part_costs(parts: Array, cell_costs: Floats) -> Floats:
    costs = np.empty(len(parts))
    for p in range(len(parts) - 1, -1, -1):
        half = parts[p].halves
        costs[p] = min(costs[half], costs[half + 1]) if half else cell_costs[parts[p].first]
    return costs


@compiled
def store_all(t: Tables, m: Memory) -> None:
    """Work out the leaves of every part. There must be room for them."""
    for whole in range(len(t.parts)):
        first = signed(t.parts[whole].halves)
        for half in range(first, first + 2 if first else 0):
            _stored(t, m, whole, half)


@compiled
def advance(t: Tables, m: Memory, budget: float, work_limit: int) -> int:
    """Search until something stops it. Frame 0 has only one child, which is the whole box."""
    progress = m.progress[0]
    while progress.depth >= 0:
        depth = progress.depth
        frame, below = m.frames[depth], m.frames[depth + 1]
        if progress.work >= work_limit:
            return PAUSED
        if frame.tried == 2:
            progress.depth -= 1
            continue
        count = _enter_next_half(t, m, depth, budget)
        if progress.stored == len(m.allowed) or depth + 2 == len(m.frames):
            return FULL
        if count >= 0 and _may_hold(t, m, depth, count):
            below.variable, below.tried = _most_telling(t, m, m.at[depth + 1]), 0
            if below.variable < 0:
                return FOUND
            progress.depth += 1
    return EXHAUSTED


@inlined
def _enter_next_half(t: Tables, m: Memory, depth: int, budget: float) -> int:
    """Fill the frame below, the cheaper half first. Returns how many variables moved, or -1 past the budget."""
    frame, below, above, at = m.frames[depth], m.frames[depth + 1], m.at[depth], m.at[depth + 1]
    for v in range(len(at)):
        at[v] = above[v]
    below.spent, frame.tried = frame.spent, frame.tried + 1
    if depth:
        whole = above[frame.variable]
        first = t.parts[whole].halves
        half = first + ((m.costs[first + 1] < m.costs[first]) == (frame.tried == 1))
        at[frame.variable], below.spent = _stored(t, m, whole, half), frame.spent + m.costs[half] - m.costs[whole]
    if not below.spent <= budget:
        return -1
    count = 0
    for v in range(len(at)):
        at[v] = _affordable(t, m, at[v], budget - below.spent)
        m.entered[count] = m.slots[at[v]]
        count += at[v] != above[v]
    return count


@inlined
def _affordable(t: Tables, m: Memory, part: int, spare: float) -> int:
    """Go down for as long as only one half is within the budget."""
    half = t.parts[part].halves
    while half and abs(m.costs[half] - m.costs[half + 1]) > spare:
        part = _stored(t, m, part, half + (m.costs[half + 1] < m.costs[half]))
        half = t.parts[part].halves
    return unsigned(part)


@inlined
def _stored(t: Tables, m: Memory, whole: int, half: int) -> int:
    """A half, with the leaves that it allows worked out from those of the whole part."""
    progress = m.progress[0]
    if not m.slots[half] and progress.stored < len(m.allowed):
        allowed, source = m.allowed[progress.stored], m.allowed[m.slots[whole]]
        for j in range(len(allowed)):
            _intersect(allowed[j], source[j], source[j])
        narrow(t, signed(whole), signed(half), allowed)
        m.slots[half], progress.stored = progress.stored, progress.stored + 1
    return unsigned(half)


@inlined
def _may_hold(t: Tables, m: Memory, depth: int, count: int) -> bool:
    """Narrow each sum's leaves and bound it, beginning with the sum that failed last."""
    progress, sums = m.progress[0], len(t.floors)
    for _ in range(sums):
        j = progress.sharpest
        live = m.live[depth + 1, j]
        _intersect(live, m.live[depth, j], m.allowed[m.entered[0], j])
        for k in range(1, count):
            allowed = m.allowed[m.entered[k], j]
            for word in range(len(live)):
                live[word] &= allowed[word]
        progress.work += len(live)
        if _bound(live, t.tree_words, t.weights[j]) < t.floors[j]:
            return False
        progress.sharpest = j + 1 if j + 1 < sums else 0
    return True


@inlined
def _intersect(target: Array, first: Array, second: Array) -> None:
    for word in range(len(target)):
        target[word] = first[word] & second[word]


@inlined
def _bound(live: Array, tree_words: Array, weights: Floats) -> float:
    """Each tree's last bit is always live, and weighs minus infinity."""
    bound = 0.0
    for first in tree_words:
        word = np.uint64(first)
        while not live[word]:
            word += np.uint64(1)
        bound += weights[np.uint64(64) * word + trailing_zeros(live[word])]  # type: ignore[call-arg]
    return bound


@inlined
def _most_telling(t: Tables, m: Memory, at: Ints) -> int:
    """The variable to halve, or -1 if each is down to one cell."""
    most, choice = -1.0, -1
    for v in range(len(at)):
        part = t.parts[at[v]]
        merit = part.merit * (1.0 if m.costs[part.halves] == m.costs[part.halves + 1] else UNDECIDED_COST)
        if part.halves and merit > most:
            most, choice = merit, v
    return choice

"""The depth-first loop. It stops after a set amount of work and can be resumed, also with a lower budget."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from xlogic.arrays import Array
from xlogic.compiled import Held, compiled, inlined, signed
from xlogic.solvers.pivot_search.bounds import count_owed, is_sure, may_hold, propagate
from xlogic.solvers.pivot_search.state import (
    EMPTY,
    FEW,
    FLIPS,
    KEEPS,
    UNCHARTED,
    WIDE,
    State,
    intersect,
    set_order,
    set_root,
)

EXHAUSTED, FOUND, CLOSE, PAUSED = range(4)  # A pair that is close to a tie must be replayed.
QUOTA = 5_000_000  # Work is counted in words. This much is done between two looks at the clock, in some 15 ms.
NEXT_GROUP, NO_BRANCH = -1, -2  # In place of a variable.
# A variable's merit is the weight of the live leaves that it divides. That of these two kinds is multiplied.
DECIDING, OWN = 5.0, 8.0


@compiled
def advance(held: Held[State], atlas: Array, group: int, rival: int, budget: int, resume: bool, work_limit: int) -> int:
    """Search until something stops it. After a pair it goes on without the points that reach the same leaves."""
    s = held.value
    progress = s.progress[0]
    if not resume:
        set_root(s, group, rival)
    while progress.depth >= 0:
        depth = progress.depth
        if progress.work >= work_limit:
            return PAUSED
        if s.frames[depth].tried == 2:
            progress.depth -= 1
        elif visit_next_child(s, atlas, depth, budget):
            if s.frames[depth + 1].branch == NO_BRANCH:
                _read_pair(s, depth + 1)
                return FOUND if is_sure(s, depth + 1) else CLOSE
            progress.depth += 1
    return EXHAUSTED


@inlined
def visit_next_child(s: State, atlas: Array, depth: int, budget: int) -> bool:
    """Fill the frame below, and choose its branch. False if it is refuted."""
    frame, below = s.frames[depth], s.frames[depth + 1]
    halves = atlas[frame.place].halves
    below.place = halves + (frame.first == (frame.tried == 0)) if halves else UNCHARTED
    region = atlas[below.place]
    if region.halves == EMPTY:
        frame.tried += 1
        return False
    if not _enter_next_child(s, depth, budget):
        return False
    is_charted = region.halves > 0 and below.spent < budget
    if not _narrow(s, depth + 1, budget, is_charted):
        return False
    if is_charted:
        below.branch, below.bounded = region.branch, frame.bounded
    elif may_hold(s, depth + 1):
        below.place, below.bounded = UNCHARTED, depth + 1
        _choose_branch(s, depth + 1, budget)
    else:
        return False
    below.tried, t = 0, s.tables
    if below.branch >= 0:
        below.first = t.cells[t.parts[t.parts[s.at[depth + 1, below.branch]].halves].end] <= s.origin[below.branch]
    return True


@inlined
def _enter_next_child(s: State, depth: int, budget: int) -> bool:
    """Fill the frame below. False if it is past the budget."""
    t, frame, below = s.tables, s.frames[depth], s.frames[depth + 1]
    below.decided, below.spent, below.owed = frame.decided, frame.spent, frame.owed
    is_first, frame.tried = frame.tried == 0, frame.tried + 1
    allowed, group, moves, part = t.meeting[0], s.progress[0].group, False, 0
    if depth and frame.branch == NEXT_GROUP:
        group, moves, below.decided = s.order[frame.decided], is_first, frame.decided + 1
        allowed = s.leaving[group] if moves else s.staying[group]
    elif depth:
        part = signed(t.parts[s.at[depth, frame.branch]].halves) + (frame.first == is_first)
        allowed, group = t.meeting[part], t.group_of[frame.branch]
        moves = not (is_first or s.paid[depth, group])
    if below.spent + moves > budget:
        return False
    _copy(s.at[depth + 1], s.at[depth])
    _copy(s.paid[depth + 1], s.paid[depth])
    if part:
        s.at[depth + 1, frame.branch] = part
    if moves:
        s.paid[depth + 1, group], below.spent = True, frame.spent + 1
    intersect(s.live[depth + 1, FLIPS], s.live[depth, FLIPS], allowed)
    intersect(s.live[depth + 1, KEEPS], s.live[depth, KEEPS], t.meeting[0] if group == s.progress[0].group else allowed)
    s.progress[0].work += len(allowed)
    s.progress[0].nodes += 1
    return True


@inlined
def _copy(target: Array, source: Array) -> None:
    for place in range(len(target)):
        target[place] = source[place]


@inlined
def _narrow(s: State, depth: int, budget: int, is_charted: bool) -> bool:
    """Drop the leaves that are out of reach, or that the constraints rule out. False if that refutes the node."""
    frame = s.frames[depth]
    spare = budget - frame.spent
    if frame.decided == WIDE and spare <= FEW and not is_charted:
        set_order(s, depth, spare)
    if frame.decided != WIDE:
        for point in range(2):
            intersect(s.live[depth, point], s.live[depth, point], s.reach[frame.decided, spare])
    is_met, is_changed = propagate(s, depth)
    if is_met and (is_changed or frame.owed):
        frame.owed = count_owed(s, depth)
    return is_met and frame.owed <= spare


@inlined
def _choose_branch(s: State, depth: int, budget: int) -> None:
    """Take the split that divides the most live leaves, by their weight. There may be none."""
    t, frame, progress = s.tables, s.frames[depth], s.progress[0]
    keeps, flips = s.live[depth, KEEPS], s.live[depth, FLIPS]
    frame.branch, most = NO_BRANCH, 0.0
    if frame.decided != WIDE and frame.spent == budget:
        frame.decided = progress.others
    while WIDE < frame.decided < progress.others and not most:  # A group that no live leaf needs changed simply stays.
        group, count = s.order[frame.decided], 0
        staying = s.staying[group]
        for word in range(len(keeps)):
            count += _count((keeps[word] | flips[word]) & ~staying[word])
        if count:
            frame.branch, most = NEXT_GROUP, DECIDING * count * t.group_merits[group]
        else:
            frame.decided += 1
    for v in range(s.at.shape[1]):
        part, group, count = s.at[depth, v], t.group_of[v], 0
        if t.parts[part].halves and (frame.decided == WIDE or s.paid[depth, group]):
            divided, other = t.divided[part], flips if group == progress.group else keeps
            for word in range(len(keeps)):
                count += _count((flips[word] | other[word]) & divided[word])
            merit = count * t.merits[part] * (OWN if group == progress.group else 1.0)
            if merit > most:
                frame.branch, most = v, merit


@inlined
def _read_pair(s: State, depth: int) -> None:
    """Each variable takes the cell of its part that is nearest to the row's."""
    t = s.tables
    for v in range(len(s.origin)):
        part = t.parts[s.at[depth, v]]
        s.pair[FLIPS, v] = min(max(s.origin[v], t.cells[part.first]), t.cells[part.end - 1])
        s.pair[KEEPS, v] = s.origin[v] if t.group_of[v] == s.progress[0].group else s.pair[FLIPS, v]


def _population(_: Any, leaves: Any) -> Any:
    """The number of bits that are set, which numba has no function for."""
    return types.int64(leaves), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


_count: Any = intrinsic(_population)

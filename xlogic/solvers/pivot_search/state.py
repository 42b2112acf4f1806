"""The search's stack, and the sets of leaves that one row gives.

While many changes are to spare, a node is *wide*: any variable may be halved, and a group is paid for once it has lost
the row's cell. With few to spare, the unpaid groups are put in an order and *decided* in turn: each either stays as in
the row or is paid for, and only then halved.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Ints
from xlogic.compiled import Held, compiled, inlined, signed
from xlogic.solvers.pivot_search.tables import EVERYTHING, HUGE, NOTHING, Tables

KEEPS, FLIPS = range(2)  # The two points.
FEW = 3  # A node with more changes to spare is wide.
NO_GROUP = -1  # In place of the own group, the search is for one point, which flips.
WIDE = -1  # In place of the number of groups that are decided.
# A frame has `spent` so many changes, and constraints make it `owe` so many more. It splits the variable `branch`.
# Its `first` child is that half. It has a `place` in the atlas, and its best leaves are those at the depth `bounded`.
FRAME = np.dtype(
    [(name, "i8") for name in ("decided", "spent", "owed", "branch", "first", "tried", "place", "bounded")]
)
# An atlas is a tree of regions. One that is split at the variable `branch` has the place of the first of its `halves`.
REGION = np.dtype([("halves", "i4"), ("branch", "i4")])
EMPTY = -1  # In place of the halves of a region that holds no pivot. Nothing is known of one that has 0.
UNCHARTED, ABOVE_ALL = range(2)  # Two places in every atlas: that of each node beyond it, and that of frame 0.
# The own `group` is that of the pivot, the `rival` is the class that is to win, and so many `others` are in the order.
PROGRESS = np.dtype([(name, "i8") for name in ("group", "rival", "others", "depth", "work", "nodes")])


class State(NamedTuple):
    """All that the kernel works on."""

    tables: Tables
    ranking: Ints  # The groups, most telling first.
    origin: Ints  # The row's cells.
    staying: Array  # For each group, the leaves that allow the row's cells ...
    leaving: Array  # ... and those that allow any others.
    order: Ints  # The groups that were unpaid when the search stopped being wide.
    reach: Array  # (decided, changes, words): the leaves that so many changes of the undecided groups can reach.
    frames: Array
    at: Array  # (depths, variables): the part that each is in.
    paid: Bools  # (depths, groups). The own group counts as paid.
    live: Array  # (depths, points, words)
    best: Array  # The same for the leaves with which each tree gains most by a change of the own group ...
    gains: Ints  # ... and (depths, trees): how much that is.
    stale: Array  # The trees whose best leaves a node has lost.
    seen: Array  # Each constraint's live leaves, when it was last propagated.
    pair: Ints  # (points, variables): the cells that were found.
    progress: Array


def state_for(tables: Tables) -> State:
    groups, variables, words = len(tables.testing), len(tables.group_of), tables.meeting.shape[1]
    depths = groups + _halvings(tables.parts, variables) + 3
    return State(
        tables=tables,
        ranking=np.argsort(-np.bincount(tables.group_of, tables.parts["merit"][:variables], groups), kind="stable"),
        origin=np.zeros(variables, np.int64),
        staying=np.empty((groups, words), np.uint64),
        leaving=np.empty((groups, words), np.uint64),
        order=np.empty(groups, np.int64),
        reach=np.empty((groups + 1, FEW + 1, words), np.uint64),
        frames=np.zeros(depths, FRAME),
        at=np.tile(np.arange(variables, dtype=np.uint32), (depths, 1)),
        paid=np.zeros((depths, groups), bool),
        live=np.empty((depths, 2, words), np.uint64),
        best=np.zeros((depths, 2, words), np.uint64),
        gains=np.full((depths, tables.weights.shape[1]), HUGE),
        stale=np.empty(words + 1, np.uint32),
        seen=np.empty(len(tables.fitting), np.uint64),
        pair=np.zeros((2, variables), np.int64),
        progress=np.zeros(1, PROGRESS),
    )


@compiled
def _halvings(parts: Array, variables: int) -> int:
    """The most that can be made on the way to one point."""
    heights = np.zeros(len(parts), np.int64)
    for p in range(len(parts) - 1, -1, -1):
        half = parts[p].halves
        heights[p] = 1 + max(heights[half], heights[half + 1]) if half else 0
    return int(heights[:variables].sum())


@compiled
def set_row(held: Held[State], cells: Ints) -> None:
    """Find each group's sets. If it has several variables, any leaf counts as allowing it to leave."""
    s, t = held.value, held.value.tables
    for group in range(len(s.staying)):
        for word in range(s.staying.shape[1]):
            s.staying[group, word], s.leaving[group, word] = EVERYTHING, NOTHING if t.sizes[group] == 1 else EVERYTHING
    for v in range(len(cells)):
        s.origin[v], staying = cells[v], s.staying[t.group_of[v]]
        intersect(staying, staying, t.meeting[_descend(t, v, cells[v], s.leaving[t.group_of[v]])])


@inlined
def _descend(t: Tables, part: int, cell: int, passed: Array) -> int:
    """The part that is one cell. The leaves of the halves that do not hold it are added to `passed`."""
    while t.parts[part].halves:
        half = signed(t.parts[part].halves)
        is_second = t.cells[t.parts[half].end] <= cell
        part = half + is_second
        for word in range(len(passed)):
            passed[word] |= t.meeting[half + 1 - is_second, word]
    return part


@inlined
def set_root(s: State, own: int, rival: int) -> None:
    """Make frame 0, whose only child is the whole question about a group and a rival."""
    progress, root, whole = s.progress[0], s.frames[0], s.tables.meeting[0]
    progress.group, progress.rival, progress.depth = own, rival, 0
    root.decided, root.tried, root.place = WIDE, 1, ABOVE_ALL
    for group in range(s.paid.shape[1]):
        s.paid[0, group] = group == own
    intersect(s.live[0, KEEPS], whole, whole if own == NO_GROUP else s.staying[own])
    intersect(s.live[0, FLIPS], whole, whole if own == NO_GROUP else s.leaving[own])


@inlined
def set_order(s: State, depth: int, spare: int) -> None:
    """End the wide part of the search at a node. All nodes below it share the order and the reach."""
    count = 0
    for group in s.ranking:
        if not s.paid[depth, group]:
            s.order[count], count = group, count + 1
    s.progress[0].others, s.frames[depth].decided = count, 0
    for changes in range(spare + 1):
        for word in range(s.reach.shape[2]):
            s.reach[count, changes, word] = EVERYTHING
    for decided in range(count - 1, -1, -1):
        staying, later = s.staying[s.order[decided]], s.reach[decided + 1]
        intersect(s.reach[decided, 0], later[0], staying)
        for changes in range(1, spare + 1):
            own, same, fewer = s.reach[decided, changes], later[changes], later[changes - 1]
            for word in range(len(own)):
                own[word] = same[word] & staying[word] | fewer[word]


@inlined
def intersect(target: Array, first: Array, second: Array) -> None:
    for word in range(len(target)):
        target[word] = first[word] & second[word]

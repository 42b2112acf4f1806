"""An atlas: the regions that hold no pivot of a group, at any budget. It can serve all rows with the group's cells.

Where a group nearly always pushes one way, its pivots are rare and far from most rows, and each budget and each row
would refute the same regions again. A *survey* searches once with no budget, and keeps the top of its tree.
"""

import numpy as np

from xlogic.arrays import Array, Ints
from xlogic.clock import Deadline
from xlogic.compiled import Held, compiled, hold
from xlogic.solvers.pivot_search.kernel import NO_BRANCH, QUOTA, visit_next_child
from xlogic.solvers.pivot_search.state import ABOVE_ALL, EMPTY, REGION, State, set_root, set_row, state_for

BLANK = np.zeros(4, REGION)  # The atlas that knows nothing.
WHOLE = 3  # The place of the whole space. It is a second half, since frame 0 counts its first child as tried.
NO_BUDGET = 2**40
DEPTH = 14  # A region that has been halved so often is left alone once it shows a pivot.
MOST_REGIONS = 2**16
FIRST_CREDIT = 3_000_000  # No survey gets far with less work.


class Atlas:
    """Its survey may do as much work as the searches that it serves have done, so it at most doubles their time."""

    def __init__(self) -> None:
        self.regions, self.size, self.credit = BLANK, 0, 0
        self.surveyor: tuple[State, Held[State], Ints] | None = None

    @property
    def is_empty(self) -> bool:
        return bool(self.size and self.regions[WHOLE]["halves"] == EMPTY)

    def extend(self, searcher: State, group: int, rival: int, deadline: Deadline) -> None:
        """Spend the credit. No search may be under way, since regions move."""
        if not self.size and self.credit >= FIRST_CREDIT:
            state, self.regions = state_for(searcher.tables), np.zeros(MOST_REGIONS, REGION)
            self.regions["halves"][ABOVE_ALL] = WHOLE - 1
            self.surveyor = state, hold(state), np.full(len(state.frames), ABOVE_ALL)
            set_row(self.surveyor[1], searcher.origin)
        while self.surveyor and self.credit > 0 and deadline.remaining:
            (state, held, places), work = self.surveyor, min(self.credit, QUOTA)
            self.size = survey(held, self.regions, places, group, rival, self.size, work, DEPTH)
            self.credit -= work
            if state.progress["depth"][0] < 0 or self.size == MOST_REGIONS:
                self.regions, self.surveyor = self.regions[: max(self.size, WHOLE + 1)].copy(), None


@compiled
def survey(
    held: Held[State], atlas: Array, places: Ints, group: int, rival: int, size: int, work: int, deepest: int
) -> int:
    """Go on with a survey that has `size` regions so far, or start one if that is 0. Returns the new size.

    It is depth-first, so the regions within any one are the last in the table, and can be dropped from its end.
    """
    s, blank = held.value, np.zeros(len(BLANK), REGION)
    progress = s.progress[0]
    progress.work = 0
    if not size:
        set_root(s, group, rival)
        size = WHOLE + 1
    while progress.depth >= 0 and progress.work < work and size < len(atlas):
        depth = progress.depth
        frame, region = s.frames[depth], atlas[places[depth]]
        if frame.tried == 2:
            progress.depth -= 1
            if atlas[region.halves].halves == atlas[region.halves + 1].halves == EMPTY:
                size, region.halves = region.halves, EMPTY
            continue
        place = region.halves + (frame.first == (frame.tried == 0))
        if not visit_next_child(s, blank, depth, NO_BUDGET):
            atlas[place].halves = EMPTY
        elif s.frames[depth + 1].branch != NO_BRANCH:
            atlas[place].halves, atlas[place].branch, places[depth + 1] = size, s.frames[depth + 1].branch, place
            atlas[size].halves = atlas[size + 1].halves = 0
            progress.depth, size = depth + 1, size + 2
        elif depth >= deepest:
            region = atlas[places[deepest]]
            progress.depth, size, region.halves = deepest - 1, region.halves, 0
    return size

"""The search's tables, and its nodes.

Records that no aggregate and no cost tells apart are of one *kind*, and the search only decides how many of a kind to
keep. A record that has children is a kind of its own. Each aggregate has a *counter*: a count of the same records,
which is added if the model reads none. So an aggregate is missing exactly when its counter is 0.
"""

from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints

# An aggregate's variable has the cells from `first_cell` to `missing_cell`. It is `base` with one more value, `added`.
AGGREGATE = np.dtype(
    [
        *(
            (name, "i8")
            for name in ("function", "variable", "counter", "members", "first_cell", "missing_cell", "base")
        ),
        *((name, "f8") for name in ("added", "noise")),
        ("is_whole", "?"),
    ],
    align=True,
)


class Tables(NamedTuple):
    """What the kernels know of a problem. `sizes` and `prices` are filled in for each search."""

    aggregates: Array  # Counts come first, and the first of those are of the sets that must be spared.
    values: Floats  # (aggregates, kinds). It is 0 for a kind that does not count.
    order: Ints  # (aggregates, kinds): the kinds that count, by rising value.
    parents: Ints
    families: Ints  # For each kind: the most records that go when one of its own is deleted.
    bottoms: Floats  # The least and the greatest value of each cell.
    tops: Floats
    sizes: Ints  # How many records of each kind the box lets be kept.
    prices: Floats  # What it costs to delete one.
    present: Ints  # (2, kinds): working room for the fewest and the most that are present.


class Node(NamedTuple):
    """A part of the search space. Each pair of rows holds lower and upper bounds."""

    box: Bools  # The cells that the features may be in.
    ends: Floats  # (2, aggregates): bounds on each true aggregate, which hold unless it is missing.
    keep: Ints  # (2, kinds): how many of a kind are kept, if their parent is present.
    halvings: int = 0  # How often a range has been split on the way here.

    def copy(self) -> "Node":
        return Node(self.box.copy(), self.ends.copy(), self.keep.copy(), self.halvings)

"""The search's tables: a stack of *nodes*, each the problem cut down to one box and to the changes that are left.

A node has a *current point*, which is a cheapest point of its box. A variable is *unpaid* while it is at the origin
and moving it would use up a change. Any other variable moves for free.
"""

from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats, Ints

Record = Any  # A row of one of the tables.
NONE = 2**32 - 1  # In place of an index.
CLOSED, OPEN, CHOSEN = range(3)  # The states of a cell. The next child keeps only the chosen cells of its variable.


def _record(indexes: str, **others: str) -> np.dtype:
    # Unsigned indexes spare numba its check for negative ones.
    return np.dtype([*others.items(), *((name, "u4") for name in indexes.split())], align=True)


# In every record, `first_x` and `end_x` delimit a range of the table x, and `id` is the item's index in the problem.
# A node may make `spare` more changes, and has had `tried` children since its gains were found.
NODE = _record(
    "first_tree end_tree end_leaf end_run first_variable end_variable end_cell tried", spare="i8", is_refuted="?"
)
TREE = _record("first_leaf end_leaf reached")  # The current point's leaf is `reached`.
# The current point `misses` a leaf in some variables, and the leaf `needs` a change in the unpaid ones among those.
LEAF = _record("id first_run end_run misses needs")
RUN = _record("low high", variable="u2", missed="?", last="?")  # `last` marks the end of a leaf's runs on a variable.
# The current point has a variable `at` a cell. `top` is its highest gain, and `best` the cell that has it.
# It has so many `runs`, and its gains were last `copied` for that tree.
VARIABLE = _record("id first_cell end_cell at best copied runs", top="f8", unpaid="?")
CELL = _record("id state slot", is_edge="?")  # `slot` is the cell's index in the child that is being made.
PROGRESS = np.dtype([("depth", "i8"), ("work", "i8")])


class State(NamedTuple):
    """All the tables. Node 0, the root, is one disjunct of the whole problem."""

    nodes: Array
    shortfalls: Floats  # (nodes, sums): what the node's trees must add up to, at the least.
    deficits: Floats  # (nodes, sums): by how much the current point falls short of that.
    trees: Array
    leaves: Array
    weights: Floats  # (the problem's leaves, sums)
    runs: Array
    variables: Array
    cells: Array
    gains: Floats  # (sums, cells)
    earlier: Floats  # One sum's gains, as they were before the tree that is being added.
    tallies: Ints  # For each cell and then for each variable of one node; see `nodes`.
    totals: Ints
    largest: Floats  # The highest tops of the unpaid variables, falling.
    point: Ints  # The cell of each variable, once a point is found.
    progress: Array

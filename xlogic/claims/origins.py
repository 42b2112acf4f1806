"""The most telling counterexample: a row of the data if one will do, else a plausible row, else any."""

from collections.abc import Callable
from functools import singledispatch

import numpy as np

from xlogic.arrays import Floats, same
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import DataError
from xlogic.queries.context import QueryContext
from xlogic.queries.plausible import within_region
from xlogic.results.origin import Origin

Points = tuple[Floats, ...]
Search = Callable[[QueryContext, Deadline], Points | None]  # It gives no points if it is proved that there are none.
# The verdict is settled by now, so these get only shares of the time that is left. The region is learnt just once.
LEARNING_SHARE, SEARCH_SHARE = 0.5, 0.2


@singledispatch
def most_telling(
    context: QueryContext, points: Points, deadline: Deadline, search: Search | None = None
) -> tuple[Points, Origin | None]:
    """A counterexample, or a plausible one that `search` finds in its place, and its origin.

    The caller has looked among the data's rows already. Without `search`, no other points would do.
    """
    if not points:
        return (), None
    if (position := _position_of(points[0], context.reference.rows)) is not None:
        return points, Origin("real", position)
    try:
        region = context.model.domain.region or context.reference.region(deadline.share(LEARNING_SHARE))
    except DataError:
        return points, Origin("any", note="the data has too few rows or too many features to tell if it is plausible")
    except Unsettled:
        return points, Origin("any", note="there was no time to tell if it is plausible")
    if region.holds(np.array([context.model.point.read(point) for point in points])).all():
        return points, Origin("plausible")
    if search is None:
        return points, Origin("any", note="is not plausible")
    try:
        found = search(within_region(context, deadline, holding_row=False), deadline.share(SEARCH_SHARE))
    except Unsettled:
        return points, Origin("any", note="is not plausible; it is undecided whether a plausible one exists")
    if not found:
        return points, Origin("any", note="is not plausible; it is proved that no plausible one exists")
    return most_telling(context, found, deadline)


def _position_of(point: Floats, rows: Floats) -> int | None:
    """The first row that equals a point. Each column is read only in the rows that are left."""
    left = np.flatnonzero(same(rows[:, 0], point[:1]))
    for v in range(1, rows.shape[1]):
        left = left[same(rows[left, v], point[v : v + 1])]
    return int(left[0]) if len(left) else None

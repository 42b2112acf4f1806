"""Why a question about the whole model was left open, and what its asker can do about that."""

from collections.abc import Callable, Sequence

from xlogic.claims.origins import Points
from xlogic.clock import Deadline, OutOfTime, Unsettled
from xlogic.queries.context import QueryContext

ROUNDING = (
    "the only rows that could settle it lie within rounding of a tie, where the model's own answer can vary; "
    "more time will not help, but a where that leaves them out may"
)
TOO_LARGE = "the problem is larger than the solver's limits on memory; try a where that narrows it"


def first_found(searches: Sequence[Callable[[Deadline], Points]], deadline: Deadline) -> Points:
    """The points of the first search that gives any, or none if all prove that. Raises Unsettled.

    One that cannot be settled must not hide another's points, so each has a turn, and then what time is left.
    """
    left, stop = list(searches), Unsettled()
    for is_first in True, False:
        for done, search in enumerate(waiting := left.copy()):
            try:
                if points := search(deadline.turn(len(waiting) - done, 1.5) if is_first else deadline):
                    return points
                left.remove(search)
            except Unsettled as error:
                stop = error
        if not (left and deadline.remaining and isinstance(stop, OutOfTime)):
            break
    if left:
        raise stop
    return ()


def why_undecided(stop: Unsettled, context: QueryContext, deadline: Deadline) -> str:
    """The solvers stop with `OutOfTime` at a limit of size too, and then time is left."""
    if not isinstance(stop, OutOfTime):
        return ROUNDING
    if deadline.remaining:
        return TOO_LARGE
    engine, own = context.answered(False)[1], getattr(context.model.classifier, "curved", False)
    other = "" if own else f", or the engine {'sat' if engine == 'search' else 'search'!r}"
    return f"time ran out; try a longer time limit, a where that narrows it{other}"

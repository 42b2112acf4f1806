"""Why a question about the whole model was left open, and what its asker can do about that."""

from xlogic.clock import Deadline, OutOfTime, Unsettled
from xlogic.queries.context import QueryContext

ROUNDING = (
    "the only rows that could settle it lie within rounding of a tie, where the model's own answer can vary; "
    "more time will not help, but a where that leaves them out may"
)
TOO_LARGE = "the problem is larger than the solver's limits on memory; try a where that narrows it"


def why_undecided(stop: Unsettled, context: QueryContext, deadline: Deadline) -> str:
    """The solvers stop with `OutOfTime` at a limit of size too, and then time is left."""
    if not isinstance(stop, OutOfTime):
        return ROUNDING
    if deadline.remaining:
        return TOO_LARGE
    engine, own = context.answered(False)[1], getattr(context.model.classifier, "curved", False)
    other = "" if own else f", or the engine {'sat' if engine == 'search' else 'search'!r}"
    return f"time ran out; try a longer time limit, a where that narrows it{other}"

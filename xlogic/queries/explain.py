"""The three main answers about one row, from one budget of time."""

from xlogic.clock import Deadline
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext, over_records
from xlogic.queries.counted_reasons import ranked_alone
from xlogic.queries.counterfactual import Request, counterfactuals
from xlogic.queries.inflation import inflated
from xlogic.queries.precision import after_compiling
from xlogic.queries.responsibility import responsibility
from xlogic.results import Explanation


@over_records
def explain(context: QueryContext, deadline: Deadline, request: Request) -> Explanation:
    # The answers come in order of use to a reader. Each may take about half of the time that is left,
    # but responsibility nearly all, since widening comes last and the reason is valid without it.
    reason = abductive(context, deadline.share(0.4))
    (counterfactual,) = counterfactuals(context, deadline.share(0.5), request, 1)
    scores = responsibility(context, deadline.share(0.95))
    by_data = context.level.names
    if not context.subject.records:  # No other row of the data has the same records.
        deadline = after_compiling(deadline)
        # One pass over a sample takes milliseconds. Ties that are left, as out of time, keep the order of the columns.
        by_data = ranked_alone(context, deadline.share(0.5)) or by_data
    ranking = tuple(sorted(by_data, key=lambda name: -scores.causes[name].score))
    if reason.proved and (wider := inflated(context, reason, deadline)).proved:
        reason = wider
    proved = reason.proved and counterfactual.proved and scores.proved
    return Explanation(*context.answered(proved), reason, counterfactual, scores, ranking)

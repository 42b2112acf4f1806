"""The three main answers about one row, from one budget of time."""

from xlogic.clock import Deadline
from xlogic.queries.abductive import abductive
from xlogic.queries.case import Case
from xlogic.queries.counterfactual import Request, counterfactuals
from xlogic.queries.inflation import inflated
from xlogic.queries.responsibility import responsibility
from xlogic.results.explanation import Explanation


def explain(case: Case, deadline: Deadline, request: Request) -> Explanation:
    reason = abductive(case, deadline.share(0.4))
    (counterfactual,) = counterfactuals(case, deadline.share(0.5), request, 1)
    scores = responsibility(case, deadline.share(0.95))
    if reason.proved and (wider := inflated(case, reason, deadline)).proved:
        reason = wider
    return Explanation(
        *case.answered(reason.proved and counterfactual.proved and scores.proved), reason, counterfactual, scores
    )

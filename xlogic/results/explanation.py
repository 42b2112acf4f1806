"""The three main answers about one row, together."""

from xlogic.results.base import Result
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.obligations import Obligations, Supporting
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility


class Explanation(Result):
    """The three main answers about one row. It is `proved` if they all are.

    Attributes:
        abductive: A sufficient reason, inflated if time allowed.
        counterfactual: The nearest counterfactual.
        responsibility: Each feature's responsibility.
    """

    abductive: Abductive
    counterfactual: Counterfactual
    responsibility: Responsibility

    reported = ("abductive", "counterfactual", "responsibility")

    @property
    def obligations(self) -> Obligations:
        return tuple(Supporting(getattr(self, part).obligations) for part in self.reported)

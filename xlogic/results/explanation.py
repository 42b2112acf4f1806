"""The three main answers about one row, together."""

from collections.abc import Sequence

from xlogic.results.base import Plotted, Result
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.obligations import Obligations, Supporting
from xlogic.results.reasons import Abductive
from xlogic.results.scores import Responsibility


class Explanation(Result, Plotted):
    """The three main answers about one row. It is `proved` if they all are. `str` gives only what matters most.

    Attributes:
        abductive: A sufficient reason, inflated if time allowed.
        counterfactual: The nearest counterfactual.
        responsibility: Each feature's responsibility.
        ranking: The names by responsibility, and those that tie by the precision that each has alone on the data.
    """

    abductive: Abductive
    counterfactual: Counterfactual
    responsibility: Responsibility
    ranking: tuple[str, ...]

    reported = ("abductive", "counterfactual", "responsibility", "ranking")

    @property
    def details(self) -> str:
        """The full text, with every condition, score and assumption."""
        from xlogic.presentation import text

        return text(self.abductive, self.counterfactual, self.responsibility)

    @property
    def _named(self) -> Sequence[str]:
        return list(dict.fromkeys((*(self.abductive.features or ()), *self.counterfactual.deleted)))

    @property
    def obligations(self) -> Obligations:
        return tuple(
            Supporting(part.obligations) for part in (self.abductive, self.counterfactual, self.responsibility)
        )

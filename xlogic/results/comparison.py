"""The verdict on whether two models are the same."""

from typing import Any

from xlogic.results.obligations import Obligations, Supporting
from xlogic.results.properties import Property


class Comparison(Property):
    """Whether two models give every row the same class.

    Its `counterexample` is one row, with the columns of both, and its `predictions` are this model's and the other's.

    Attributes:
        models: What kind of model each of the two is, in words.
        other_cuts: The other model's threshold, or its bands as a dict, or None.
        where: The condition that the rows meet, or None.
        ignore_ties: Whether the claim leaves out the rows on which both are within rounding of a tie.
        only_ties: Whether a search has proved that they differ on no other rows than those.
        compared: How many of the data's rows lie in the domain.
        affected: The positions of those to which the two give different classes.
        rules: Proved regions of disagreement. Each is a `Rule` whose `prediction` is the two models' classes, and
            whose `coverage` is a share of the affected rows.
        rejected: The values that only one of the models accepts, in words. They lie outside the domain.
    """

    models: tuple[str, str]
    other_cuts: Any
    where: str | None
    ignore_ties: bool
    only_ties: bool
    compared: int
    affected: tuple[int, ...]
    rules: tuple[Any, ...]
    rejected: tuple[str, ...]

    reported = (
        *("models", "where", "ignore_ties", "only_ties", "compared", "affected", "rules", "rejected"),
        *("other_cuts", "vacuous", "why"),
    )

    @property
    def obligations(self) -> Obligations:
        return (*self.basis, Supporting(tuple(rule.obligation for rule in self.rules)))

"""The explanations that an enumeration gave, as one answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlogic.results.base import Result, counted
from xlogic.results.reasons import FeatureSet


@dataclass(frozen=True, eq=False, repr=False)
class Listing(Result):
    """Proved only if they are all there are."""

    noun: str
    explanations: Sequence[FeatureSet]
    complete: bool

    reported = ("explanations", "complete")

    def lines(self) -> list[str]:
        whose = " for the surrogate" if self.subject.stand_in else ""
        extent = f"proved{whose} to be all" if self.complete else "there may be more"
        return [
            f"{counted(len(self.explanations), self.noun)} ({extent}){':' if self.explanations else '.'}",
            *(f"  {', '.join(one.features or ['(no feature)'])}" for one in self.explanations),
        ]

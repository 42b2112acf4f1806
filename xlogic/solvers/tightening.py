"""A back end that can go on with a search after its problem has been made harder, as an optimisation needs."""

from abc import ABC, abstractmethod

from xlogic.arrays import Floats


class Tightening(ABC):
    """What it has refuted so far stays refuted, so nothing is searched twice."""

    @abstractmethod
    def tighten(self, disjunct: int, amounts: Floats) -> None:
        """Between two candidates, take an amount, at least 0, off the constant of each sum of a disjunct."""

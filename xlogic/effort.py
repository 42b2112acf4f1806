"""What the query that a thread is working on has cost so far."""

from threading import local
from time import perf_counter
from typing import NamedTuple


class Statistics(NamedTuple):
    """What a call had cost when its result was made. Unlike the result, it can differ from one run to the next.

    Attributes:
        seconds: The time on the clock.
        oracle_calls: How often a solver was asked whether some set of rows holds another class.
        nodes: How many nodes the search over trees examined. Other solvers have none.
        engine: The engine that answered.
    """

    seconds: float
    oracle_calls: int
    nodes: int
    engine: str


class Effort(local):
    """Solvers lie many calls below a query, so they count here and pass nothing back up."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.began, self.oracle_calls, self.nodes = perf_counter(), 0, 0

    def so_far(self, engine: str) -> Statistics:
        return Statistics(perf_counter() - self.began, self.oracle_calls, self.nodes, engine)


EFFORT = Effort()

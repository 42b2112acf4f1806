"""The oracle: all that the algorithms and the queries may ask of a solver.

An oracle is opened on one problem, and is then asked about many boxes. It never guesses: when it can neither give a
witness nor prove that there is none, `solve` raises `Unsettled`, and `minimize` returns bounds that do not meet.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem

Proof = list[list[dict[str, Any]]]  # For each disjunct, the steps of its refutation, as docs/certificates.md has them.
GAP = {"gap": True}  # It stands for steps that are still to be found.


class Sat(NamedTuple):
    """The box holds this witness."""

    values: Floats


class Unsat(NamedTuple):
    """The box holds no witness."""

    core: Bools | None = None  # If it is known: the variables whose limits in the box were enough to refute it.
    proof: Proof | None = None


class Optimum(NamedTuple):
    """The cheapest witness that was found, and a proved lower bound on the cost of any."""

    values: Floats | None
    cost: float  # It is infinite if no witness was found.
    lower_bound: float
    precision: float

    @property
    def proved(self) -> bool:
        return self.lower_bound == np.inf or self.cost - self.lower_bound <= self.precision


class TooClose(Unsettled):
    """The only candidates lie where the library's answer depends on more than the row."""


class NoProof(Exception):
    """A proof was asked for, and the refutation cannot be put in the steps that the checker knows."""


class Oracle(Protocol):
    """A solver for one problem."""

    problem: Problem
    engine: str  # The engine that has answered. It becomes "smt" once a question has had to go there.

    def solve(self, box: Bools, deadline: Deadline, budget: Budget | None = None, prove: bool = False) -> Sat | Unsat:
        """Whether a box of the domain holds a witness within the budget. With `prove`, an Unsat has its proof."""

    def minimize(
        self, box: Bools, cost: Cost, deadline: Deadline, at_least: float = 0.0, known: Floats | None = None
    ) -> Optimum:
        """The cheapest witness in a box, given a lower bound and perhaps a witness. Out of time, the best so far."""

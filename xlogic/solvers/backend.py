"""What all back ends share. Each has only to list candidates, and this makes an oracle of it.

That is generate and test: a back end solves the sums over the reals, loosened by their rounding margins, and each of
its points is then replayed in the library's own arithmetic.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.effort import EFFORT
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.knapsack import FinalOptimum, linear_optimum
from xlogic.solvers.optimize import CostBounds
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import NoProof, Optimum, Oracle, Sat, TooClose, Unsat


class Candidate(NamedTuple):
    """A point that may be a witness. If it is sure to be one, it need not be replayed."""

    values: Floats
    is_sure: bool = False


class Backend(ABC):
    """An oracle that is made from a way to list candidates."""

    engine: str
    resumes = False  # Whether, when the budget is lowered between candidates, it goes on from where it was.

    def __init__(self, problem: Problem, options: Options, beside: Iterable[Oracle] = ()) -> None:
        self.problem, self.options = problem, options

    @abstractmethod
    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        """Candidates, and last an Unsat, which says that there are no others within the budget.

        The caller may lower the budget between candidates. If it asks again at the same budget, it has rejected the
        last candidate, and with it every point that reaches the same leaves.
        """

    def witnesses(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Sat | Unsat]:
        """The same without the candidates that fail their replay. It raises TooClose if one could not be replayed."""
        doubted = False
        EFFORT.oracle_calls += 1
        for found in self.candidates(box, budget, deadline):
            if isinstance(found, Unsat):
                if doubted:
                    raise TooClose
                yield found
            elif verdict := found.is_sure or self.problem.verdict(found.values):
                yield Sat(found.values)
            else:
                doubted |= verdict is None

    def solve(self, box: Bools, deadline: Deadline, budget: Budget | None = None, prove: bool = False) -> Sat | Unsat:
        if prove:
            raise NoProof
        return next(self.witnesses(box, budget or Budget(), deadline))

    def minimize(
        self, box: Bools, cost: Cost, deadline: Deadline, at_least: float = 0.0, known: Floats | None = None
    ) -> Optimum:
        is_linear = self.options.knapsack and self.options.engine != "smt" and cost.rates[self.problem.sloped].any()
        # Unless it settles the question, the knapsack gives only a start, so it may take half of the time.
        if is_linear and (found := linear_optimum(self.problem, box, cost, deadline.turn(2))):
            if found.proved or isinstance(found, FinalOptimum):
                return found
            at_least, known = max(at_least, found.lower_bound), known if found.values is None else found.values
        return CostBounds(self.problem, box, cost, at_least, known).closed(self, deadline)


class Refinement(Backend):
    """A back end for continuous problems. It starts from the candidates of `discrete`, which solves the relaxation."""

    def __init__(self, problem: Problem, discrete: Backend) -> None:
        super().__init__(problem, discrete.options)
        self.discrete, self.engine, self.resumes = discrete, discrete.engine, discrete.resumes

    def solve(self, box: Bools, deadline: Deadline, budget: Budget | None = None, prove: bool = False) -> Sat | Unsat:
        """The checker bounds a linear term by its best value in each cell too, so only the relaxation has proofs."""
        if not prove:
            return super().solve(box, deadline, budget)
        if isinstance(answer := self.discrete.solve(box, deadline, budget, prove), Sat):
            raise NoProof
        return answer

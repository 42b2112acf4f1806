"""The engine "sat", made to pay for all that it does in the search's units of work, and to stop when it cannot."""

from dataclasses import dataclass
from fractions import Fraction

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.problem.problem import Problem
from xlogic.solvers.incremental import DisjunctSolver, Sums
from xlogic.solvers.options import Options
from xlogic.solvers.sat import FEWEST_CONFLICTS, LazySolver, SatBackend, loosest_bounds
from xlogic.solvers.tightening import Tightening

# Each of these takes about as long as so many units of the search's work.
PRICES = {"propagations": 10, "conflicts": 1_000}
CALL_PRICE, VARIABLE_PRICE, RUN_PRICE = 10_000, 3, 170
LONGEST_CALL = 2_000_000  # CaDiCaL cannot be interrupted, so a call is meant to cost no more than this.


class OutOfCredit(Exception):
    """The turn is over. What the solver has learnt serves its next one."""


@dataclass
class Account:
    """The work that may still be done. It can be overdrawn, since a solver stops only after some conflicts."""

    credit: float


def runs_of(problem: Problem) -> int:
    """The size of a disjunct's formula, at most."""
    return len(problem.leaves.runs) + len(problem.constraints.runs) + len(problem.space.open)


class PayingBackend(SatBackend, Tightening):
    """Its first formula has been paid for in advance."""

    def __init__(self, problem: Problem, account: Account) -> None:
        super().__init__(problem, Options("sat"))
        self.account = account
        self.bounds = {disjunct: loosest_bounds(disjunct) for disjunct in self.problem.disjuncts}
        self.tightened = [list(loosest_bounds(disjunct).values()) for disjunct in problem.disjuncts]

    def tighten(self, disjunct: int, amounts: Floats) -> None:
        """An amount is a rounded difference, so a hair less is taken.

        A strict sum's bound may lie above the given one already, and the new one is the higher of the two. A disjunct
        that is listed twice is left alone, since both have one solver.
        """
        sums, tightened = self.problem.disjuncts[disjunct], self.tightened[disjunct]
        for k, amount in enumerate(amounts.tolist() if self.problem.disjuncts.count(sums) == 1 else ()):
            tightened[k] += Fraction(amount * (1 - 1e-15))
            self.bounds[sums][sums[k]] = max(self.bounds[sums][sums[k]], tightened[k])

    def open(self, disjunct: Sums) -> DisjunctSolver:
        if self.solvers:
            self.account.credit -= RUN_PRICE * runs_of(self.problem)
        solver = PayingSolver(self.problem, disjunct, self.account)
        solver.bounds = self.bounds[disjunct]
        return solver


class PayingSolver(LazySolver):
    """CaDiCaL, in the caller's thread, which must not be the main one."""

    def __init__(self, problem: Problem, disjunct: Sums, account: Account) -> None:
        super().__init__(problem, disjunct, "cadical195")
        self.account, self.paid, self.conflicts = account, 0, 0

    def is_satisfiable(self, assumed: list[int], deadline: Deadline) -> bool:
        while self.account.credit > 0:
            deadline.check()
            affordable = min(self.account.credit, LONGEST_CALL) * self.conflicts / (self.paid + 1)
            self.solver.conf_budget(max(FEWEST_CONFLICTS, int(affordable)))
            answer, counts = self.solver.solve_limited(assumed), self.solver.accum_stats()
            owed = sum(price * counts[name] for name, price in PRICES.items())
            self.account.credit -= owed - self.paid + CALL_PRICE + VARIABLE_PRICE * self.encoding.count
            self.paid, self.conflicts = owed, counts["conflicts"]
            if answer is not None:
                return bool(answer)
        raise OutOfCredit

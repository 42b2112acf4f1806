"""The SAT solver's side of a race: its credit, and its part in a round."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from threading import Event

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Candidate
from xlogic.solvers.incremental import LARGE, in_background
from xlogic.solvers.oracle import Unsat
from xlogic.solvers.race.paying import RUN_PRICE, Account, OutOfCredit, PayingBackend, runs_of

Answer = Candidate | Unsat | None
MOST_RUNS = 500_000  # In all its formulas together.


@dataclass(frozen=True)
class Stoppable(Deadline):
    """A deadline that another thread can bring forward to now."""

    stopped: Event = field(default_factory=Event)

    def check(self) -> None:
        if self.stopped.is_set():
            raise OutOfTime
        super().check()


class Rival:
    """It starts in debt for writing its formula, so a query that is easy for the search never wakes it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.account = Account(-self._entry_fee())
        self._backend: PayingBackend | None = None
        self._falls: list[tuple[int, Floats]] = []  # The tightenings that the back end has yet to be told of.
        self.last: Candidate | None = None  # Its latest candidate.
        self._answered: float | None = None  # The budget of that one, while the question is the same.
        self._waiting: Answer = None

    def _entry_fee(self) -> float:
        """SAT knows no curves, and a large formula, or one for each of many disjuncts, takes too much memory."""
        runs = runs_of(self.problem)
        is_out = self.problem.curved or runs > LARGE or runs * len(self.problem.disjuncts) > MOST_RUNS
        return float("inf") if is_out else RUN_PRICE * runs

    def begin(self) -> None:
        """Turn to another box."""
        self._answered = None

    def earn(self, work: float) -> None:
        """Credit pays off debt, but is not saved up, since the search would have to wait while it was spent."""
        self.account.credit = min(self.account.credit, 0) + work

    def tighten(self, disjunct: int, amounts: Floats) -> None:
        self._falls.append((disjunct, amounts))
        self._answered = None

    def round_with(
        self, other_turn: Callable[[], Answer], is_long: bool, box: Bools, budget: Budget, deadline: Deadline
    ) -> Answer:
        """The answer of a round in which it takes a turn, and then the other side does.

        A long round may run on two cores, so on one too the other side always takes its turn. If both then have a
        candidate, its own waits for the next round. Once that is rejected it sits out, since it would only repeat it.
        """
        if self._answered == budget.amount:
            waiting, self._waiting = self._waiting, None
            return waiting or other_turn()
        if self.account.credit <= 0:
            return other_turn()
        stoppable, others = Stoppable(deadline.end), list[Answer]()
        meanwhile = (lambda: others.append(other_turn())) if is_long and has_second_core() else None
        own = in_background(partial(self._turn, box, budget, stoppable), stoppable.stopped.set, deadline, meanwhile)
        other = others[0] if others else other_turn() if is_long or own is None else None
        if isinstance(own, Candidate):
            self.last, self._answered, self._waiting = own, budget.amount, other and own
        return own if isinstance(own, Unsat) else other or own

    def _turn(self, box: Bools, budget: Budget, deadline: Deadline) -> Answer:
        self._backend = self._backend or PayingBackend(self.problem, self.account)
        while self._falls:
            self._backend.tighten(*self._falls.pop())
        try:
            return next(filter(self._may_count, self._backend.candidates(box, budget, deadline)))
        except OutOfCredit:
            return None

    def _may_count(self, found: Candidate | Unsat) -> bool:
        """Ties that fail their replay are passed over. In a relaxation, which has an instance, no replay can tell."""
        problem = self.problem
        return isinstance(found, Unsat) or problem.instance is not None or problem.judge(found.values) is not False


def has_second_core() -> bool:
    """The workers of audits and batches have none, since joblib and Dask set this variable for them."""
    return os.environ.get("OMP_NUM_THREADS") != "1" and _cores() > 1


@cache
def _cores() -> int:
    from joblib import cpu_count  # It knows a container's quota, but is slow to load.

    return int(cpu_count())

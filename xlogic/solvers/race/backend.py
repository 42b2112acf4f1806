"""The rounds of a race, and the share of the work that the rival gets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.effort import EFFORT
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Candidate
from xlogic.solvers.bnb.backend import QUOTA, BranchAndBound
from xlogic.solvers.bnb.kernel import FOUND, PAUSED
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle, Unsat
from xlogic.solvers.race.rival import Rival

FIRST_TURN = 30_000  # The search first does this much work alone, which is about what the rival's shortest turn costs.
LONGEST_TURN = 4 * QUOTA  # Turns double up to this, so that little is lost in the last round or between threads.
LONG_TURN = QUOTA // 4  # In a round with a shorter turn, a second core would gain less than the threads lose.
CANDIDATE_PRICE = 5_000  # A replay counts as this much work, so that a flood of ties also ends a turn.
# The rival's work for each unit of the search's. On trees alone it seldom wins, and takes over twice what it pays.
SHARE, TANGLED_SHARE = 1 / 8, 2.0
TANGLED = 2  # A problem is tangled if it has more constraints than this for each variable.


class Race(BranchAndBound):
    """The search, whose hard boxes may be settled by its rival instead.

    The search's shortcuts run outside the race. So in a tangled problem they give up early, or are left out.
    """

    def __init__(self, problem: Problem, options: Options, beside: Iterable[Oracle] = ()) -> None:
        self.share, self._turn_ends = SHARE, 0
        if problem.constraints.tree_count > TANGLED * len(problem.space):
            self.share, self.efforts, self.guess_effort = TANGLED_SHARE, (FIRST_TURN,), 4 * FIRST_TURN
            options = replace(options, subsets=False, change_search=False, cut_first=False)
        super().__init__(problem, options, beside)
        self._rival, self._query = Rival(problem), EFFORT.began

    def _searched(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        if self._query != EFFORT.began:  # What the rival learnt in earlier queries would change its witnesses.
            self._rival, self._query = Rival(self.problem), EFFORT.began
        outcomes, rival = self._outcomes(box, budget, deadline, record=False), self._rival
        rival.begin()
        found = self._answer(next(outcomes, None))
        if found is None:
            began = self._work[0]
            self._allow(FIRST_TURN)
            found = self._turn(outcomes)
            rival.earn(self.share * (self._work[0] - began))
        work = FIRST_TURN
        while not isinstance(found, Unsat):
            if found is not None:
                yield found
                self._turn_ends -= CANDIDATE_PRICE
                work = FIRST_TURN if found is rival.last else work
                found = self._turn(outcomes)
            else:
                self._allow(work := min(2 * work, LONGEST_TURN))
                rival.earn(self.share * work)
                found = rival.round_with(partial(self._turn, outcomes), work >= LONG_TURN, box, budget, deadline)
        yield found

    def tighten(self, disjunct: int, amounts: Floats) -> None:
        super().tighten(disjunct, amounts)
        self._rival.tighten(disjunct, amounts)

    def _allow(self, work: int) -> None:
        """A turn ends at a set count of work, however often the search has had to stop for more room."""
        self._turn_ends = self._work[0] + work

    def _turn(self, outcomes: Iterator[int]) -> Candidate | Unsat | None:
        """The search's next answer, if it comes in what is left of the turn."""
        found = None
        while found is None and self._work[0] < self._turn_ends:
            found = self._answer(next(outcomes, None))
        return found

    def _quota(self) -> int:
        return left if 0 < (left := self._turn_ends - self._work[0]) < QUOTA else QUOTA

    def _answer(self, outcome: int | None) -> Candidate | Unsat | None:
        return Unsat() if outcome is None else None if outcome == PAUSED else Candidate(self._point, outcome == FOUND)

    @cached_property
    def _work(self) -> memoryview:
        return self.seat.state.progress["work"].data  # A single number is far quicker to reach this way.

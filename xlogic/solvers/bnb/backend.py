"""Branch and bound as an oracle. It drives the compiled kernels, keeps the clock, and chooses among shortcuts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline, OutOfTime
from xlogic.compiled import Held, hold
from xlogic.effort import EFFORT
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.problem.variables import VariableGroups
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.bnb.batched_deletion import POSTPONED, DeletionArrays, delete
from xlogic.solvers.bnb.kernel import CLOSE, DONE, FOUND, FULL, PAUSED, REFUTED, search
from xlogic.solvers.bnb.local_search import points_for
from xlogic.solvers.bnb.optimistic_deletion import Guesser, guess
from xlogic.solvers.bnb.proof import step_of
from xlogic.solvers.bnb.state import disjuncts_of, most_sums
from xlogic.solvers.bnb.workspace import Seat, Workspace
from xlogic.solvers.counting import search_for_counts
from xlogic.solvers.fast_deletion import UNDECIDED, Deletion, FastDeletion, Guess, KnownDuals
from xlogic.solvers.optimize import CostBounds
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import GAP, NoProof, Optimum, Oracle, Proof, Sat, Unsat
from xlogic.solvers.tightening import Tightening

# Work is counted in leaves and runs visited.
QUOTA = 2_000_000  # This much work is done between two looks at the clock, and takes some tens of milliseconds.
EFFORTS = 200_000, 2_000_000  # The work that a batched deletion spends on one group, in its first and second round.
CUT_EFFORT = 100  # The work for each run that a search from the difference cut gets. It succeeds soon or not at all.
MOST_GUESSES = 100  # An optimistic deletion that was corrected this often is no longer saving oracle calls.
MOST_GUESSED_RUNS = 2_000_000  # Its index takes 40 bytes for each run, so a larger problem goes without.
MANY_RUNS = 400_000  # The hard boxes of a fully grown forest leave so much free that wide branching suits them too.
GLANCE = 0.1  # The share of a minimisation's time for a first look.
SHORTCUT_SHARE = 0.8  # Of a minimisation's time. A shortcut nearly always stops sooner, on its limit of work.


class BranchAndBound(Backend, FastDeletion, Tightening):
    """The engine "search"."""

    engine, resumes = "search", True
    efforts: tuple[int, ...] = EFFORTS
    guess_effort = QUOTA  # The work for which the refutation of an optimistic deletion is tried.

    def __init__(self, problem: Problem, options: Options, beside: Iterable[Oracle] = ()) -> None:
        super().__init__(problem, options)
        self.lowered = problem.with_offsets_as_trees()
        known = (other.workspace for other in beside if isinstance(other, BranchAndBound) and other.options == options)
        shared = next((one for one in known if one.fits(self.lowered)), None)
        self.workspace: Workspace = shared or Workspace(self.lowered)
        self._counting: tuple[Cost, Backend | None] | None = None

    @cached_property
    def seat(self) -> Seat:
        is_deep = len(self.problem.leaves.runs) > MANY_RUNS and most_sums(self.problem) == 1
        self.workspace.state.progress["is_wide"] = self.options.whole_domain or is_deep
        return self.workspace.seat(disjuncts_of(self.lowered))

    def solve(self, box: Bools, deadline: Deadline, budget: Budget | None = None, prove: bool = False) -> Sat | Unsat:
        if prove:
            return self._recorded(box, budget or Budget(), deadline)
        return super().solve(box, deadline, budget)

    def minimize(
        self, box: Bools, cost: Cost, deadline: Deadline, at_least: float = 0.0, known: Floats | None = None
    ) -> Optimum:
        bounds = CostBounds(self.problem, box, cost, at_least, known)
        self._raise_by_shortcut(bounds, deadline)
        return bounds.closed(self, deadline)

    def _raise_by_shortcut(self, bounds: CostBounds, deadline: Deadline) -> None:
        """Rising budgets soon settle most questions. But if there is no witness at all, they are slow to show it."""
        if shortcut := self._shortcut(bounds.cost):
            if bounds.best is None:
                bounds.raise_budget(shortcut, deadline.share(GLANCE))
                bounds.find_any(self, deadline.share(GLANCE))
            bounds.raise_budget(shortcut, deadline.share(SHORTCUT_SHARE))

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        if budget.cost and budget.amount < np.inf and (shortcut := self._shortcut(budget.cost)):
            with suppress(OutOfTime):
                yield from shortcut.candidates(box, budget, deadline)
                return
            if deadline.remaining and len(self.problem.leaves.runs) > MANY_RUNS:
                shortcut, self._counting = None, (budget.cost, None)  # It gave up, and the search needs its memory.
        yield from self._searched(box, budget, deadline)

    def _searched(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        for outcome in self._outcomes(box, budget, deadline, record=False):
            if outcome != PAUSED:
                yield Candidate(self._point, outcome == FOUND)
        yield Unsat()

    def tighten(self, disjunct: int, amounts: Floats) -> None:
        self.seat.disjuncts.sums["constant"][disjunct, : len(amounts)] -= amounts

    @property
    def _point(self) -> Floats:
        return self.problem.space.low[self.seat.state.point]

    def _shortcut(self, cost: Cost) -> Backend | None:
        """Each cost gets a new one, so that an answer does not depend on earlier questions."""
        if not self._counting or self._counting[0] is not cost:
            self._counting = cost, search_for_counts(self.lowered, cost, self.options, self._searched)
        return self._counting[1]

    def _outcomes(self, box: Bools, budget: Budget, deadline: Deadline, record: bool) -> Iterator[int]:
        """Each point that the search stops at and, if it records, each step of its proof.

        PAUSED comes before the search starts and after each quota of work. It ends when all is refuted.
        """
        deadline.check()
        seat = self.seat
        self.workspace.charge(budget.cost)
        leads = self.options.whole_domain and self._has_cut
        settled = self._from_the_cut(box) if budget.amount == np.inf and not leads else None
        from_cut = leads or settled is not None
        outcome = None if record else settled  # A proof is recorded from its start.
        while outcome != REFUTED:
            if outcome == FULL and not self.workspace.enlarge():
                raise OutOfTime
            if outcome != FULL and not (record and outcome in (None, PAUSED)):
                yield PAUSED if outcome is None else outcome
            deadline.check()
            outcome = search(seat.held, box, outcome is not None, float(budget.amount), self._quota(), from_cut, record)
            self.workspace.report_nodes()

    def _quota(self) -> int:
        return QUOTA

    @property
    def _has_cut(self) -> bool:
        return any(sums[-1].implied for sums in self.problem.disjuncts if sums)

    def _from_the_cut(self, box: Bools) -> int | None:
        """A search whose multipliers start on the difference cut settles some boxes at once, and others far more
        slowly.
        """
        if not (self.options.cut_first and self._has_cut):
            return None
        outcome = self._attempt(box, min(CUT_EFFORT * len(self.lowered.leaves.runs), QUOTA), from_cut=True)
        return outcome if outcome in (REFUTED, FOUND) else None

    def _attempt(self, box: Bools, effort: int, from_cut: bool = False) -> int:
        """Search for a while.

        Out of room it starts afresh, so that the room which earlier questions left is no matter.
        """
        while (outcome := search(self.seat.held, box, False, np.inf, effort, from_cut, False)) == FULL:
            if not self.workspace.enlarge():
                break
        self.workspace.report_nodes()
        return outcome

    def _recorded(self, box: Bools, budget: Budget, deadline: Deadline) -> Sat | Unsat:
        proof: Proof = [[] for _ in self.problem.disjuncts]
        for outcome in self._outcomes(box, budget, deadline, record=True):
            if outcome == FOUND or (outcome == CLOSE and (verdict := self.problem.judge(self._point))):
                return Sat(self._point)
            if outcome == CLOSE and verdict is None:
                raise NoProof
            self._record(proof, outcome)
        return Unsat(proof=proof)

    def sketch(self, box: Bools, budget: Budget, deadline: Deadline) -> Proof:
        """A proof with a `GAP` for each branch that holds a candidate and that no leaf divides further."""
        proof: Proof = [[] for _ in self.problem.disjuncts]
        for outcome in self._outcomes(box, budget, deadline, record=True):
            state = self.seat.state
            if outcome not in (FOUND, CLOSE):
                self._record(proof, outcome)
            elif state.nodes[state.progress["depth"][0]]["stage"] == DONE:
                proof[state.progress["disjunct"][0]].append(GAP)
        return proof

    def _record(self, proof: Proof, outcome: int) -> None:
        state, tables = self.seat.state, range(self.problem.leaves.tree_count, self.lowered.leaves.tree_count)
        proof[state.progress["disjunct"][0]].append(step_of(state, self.problem, tables, outcome))

    def delete_in_batches(self, deletion: Deletion, deadline: Deadline) -> None:
        """Groups that prove hard wait for a later round: once others are dropped, most must plainly be kept."""
        space, groups, status, seat = self.problem.space, deletion.groups, deletion.status, self.seat
        witness = space.locate(deletion.evidence.values) if isinstance(deletion.evidence, Sat) else status[:0]
        listed = groups.starts, groups.all_variables, deletion.order
        arrays = DeletionArrays(deletion.box, deletion.goal, *listed, status, deletion.duals.bits, witness)
        self.workspace.charge(deletion.preference)
        for effort in self.efforts:
            place = 0
            while place < len(status) and deadline.remaining:
                outcome, place = delete(seat.held, arrays, place, effort, QUOTA)
                if outcome == FULL and not self.workspace.enlarge():
                    place += 1
            if POSTPONED not in status.tolist():
                break
            status[status == POSTPONED] = UNDECIDED
        self.workspace.report_nodes()
        EFFORT.oracle_calls += int(np.count_nonzero(status != UNDECIDED))
        if len(witness):
            deletion.evidence = Sat(space.low[witness])

    @cached_property
    def _guesser(self) -> tuple[Held[Guesser], Bools] | None:
        """It comes with the box that it fills in. With one tree or none the first bound is exact, so none is needed."""
        leaves, sums = self.problem.leaves, {len(disjunct) for disjunct in self.problem.disjuncts}
        if self.problem.curved or not (sums == {1} and leaves.tree_count > 1 and len(leaves.runs) < MOST_GUESSED_RUNS):
            return None
        index, domain = self.workspace.index, self.problem.space.open
        guesser = Guesser(index, points_for(index, self.seat.disjuncts), domain, domain.copy())
        return hold(guesser), guesser.box

    def delete_optimistically(
        self, groups: VariableGroups, order: Ints, fixed: Ints, cells: Ints, cxps: KnownDuals, deadline: Deadline
    ) -> Guess | None:
        """One refutation proves every drop at once. A witness instead corrects the guess, which is then tried again."""
        if not self._guesser:
            return None
        self.workspace.charge(None)
        (guesser, box), disjunct, witness = self._guesser, -1, np.empty(len(cells), np.int64)
        status, listed = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
        deletion = groups.starts, groups.all_variables, order, fixed, cells, cxps.bits, status
        for _ in range(MOST_GUESSES):
            if not deadline.remaining:
                break
            has_witness, count = guess(guesser, *deletion, disjunct, witness, listed)
            found = frozenset(listed[:count].tolist())
            if has_witness:
                return Guess(found, Sat(self.problem.space.low[witness]))
            EFFORT.oracle_calls += 1
            if (outcome := self._attempt(box, self.guess_effort)) == REFUTED:
                return Guess(found, None)
            if outcome != FOUND:
                break
            disjunct, witness[:] = int(self.seat.state.progress["disjunct"][0]), self.seat.state.point
        return None
